//! Runs that differ only by seed, taken together.

use serde_json::{Map, Value};

use super::{MedianRange, naming};
use crate::core::metrics::{
    ALONG_A_RUN, Point, Stop, WarningKind, aim_at, cost_to_reach, reached, tail_mean, traced,
};
use crate::core::objective::Loss;
use crate::results::{StoredRun, StudyKind, Timing};
use crate::run::settings::DEFAULT_TARGET_GAP;
use crate::run::settings::{Config, text_of};
use crate::run::train::{Final, Outcome, TestScore};
use crate::support::machine::Machine;
use crate::support::text::significant;

pub(crate) struct Cell {
    /// For legends: what sets it apart, its batch size, and any caveat on its seconds. It may hold
    /// text from the user's files.
    pub name: String,
    /// The caveats at the end of its name, each with its space and brackets.
    pub marks: Vec<String>,
    /// The name that an experiment file gave it.
    pub title: Option<String>,
    /// Its runs' `config`, without the seed.
    pub settings: Map<String, Value>,
    /// At least one. Every point has a gap unless it is not finite, or the problem is trivial.
    pub runs: Vec<Outcome>,
    /// Untraced runs that were made only to be timed.
    pub timings: Vec<Timing>,
    /// The Hessian's largest eigenvalue, for least squares in a staleness study.
    pub curvature: Option<f64>,
    /// Of the user's own code, if it ran any.
    pub version: Option<String>,
}

/// When a cell's runs reached a gap.
pub(crate) struct Arrival {
    pub epochs: MedianRange,
    pub seconds: MedianRange,
    /// How many did.
    pub reached: usize,
}

impl Cell {
    pub fn setting(&self, name: &str) -> Option<String> {
        self.settings.get(name).map(text_of)
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.settings.get(name)?.as_f64()
    }

    pub fn workers(&self) -> usize {
        self.number("workers").map_or(1, |workers| workers as usize)
    }

    fn target(&self) -> Option<(&str, f64)> {
        let (measure, level) = self.settings.get("target")?.as_str()?.rsplit_once('=')?;
        Some((measure, level.parse().ok()?))
    }

    pub fn target_measure(&self) -> &str {
        self.target().map_or("gap", |(measure, _)| measure)
    }

    pub fn target_level(&self) -> f64 {
        self.target()
            .map(|(_, level)| level)
            .or(self.number("target-gap"))
            .unwrap_or(DEFAULT_TARGET_GAP)
    }

    pub fn target_in_words(&self) -> String {
        match self.target() {
            Some((measure, level)) => format!("{measure} = {}", significant(level, 6)),
            None => format!("a gap of {}", self.target_level()),
        }
    }

    /// Where a traced figure ended, if its runs have it. That is infinite if they diverged.
    pub fn ending(&self, name: &str) -> Option<MedianRange> {
        let last = |run: &Outcome| {
            let until = run.end.best_epoch.filter(|_| !ALONG_A_RUN.contains(&name));
            let kept = |at: &usize| until.is_none_or(|until| run.trace[*at].epoch <= until);
            (0..run.trace.len())
                .rev()
                .filter(kept)
                .find_map(|at| traced(&run.trace, &run.logged, at, name))
        };
        self.runs.iter().find_map(last)?;
        Some(self.over_runs(|run| {
            last(run).filter(|value| run.stop != Stop::Diverged && !value.is_nan())
        }))
    }

    /// The names of the measures that it was asked for, built in or the user's own.
    pub fn measures(&self) -> impl Iterator<Item = &str> {
        let listed = self.settings.get("measure").and_then(Value::as_str);
        listed.into_iter().flat_map(|list| list.split(','))
    }

    pub fn lr(&self) -> Option<f64> {
        self.runs[0].lr.map(|_| self.over_runs(|run| run.lr).median)
    }

    pub fn is_simulated(&self) -> bool {
        self.runs[0].simulated
    }

    /// Whether it was simulated with no machine, so that sharing the parameters cost nothing.
    pub fn shares_for_free(&self) -> bool {
        self.is_simulated() && self.runs[0].predicted.is_none()
    }

    pub fn is_tuned(&self) -> bool {
        self.runs[0].tuning.is_some()
    }

    pub fn diverged(&self) -> usize {
        self.runs.iter().filter(|run| run.stop == Stop::Diverged).count()
    }

    /// A run with no value counts as infinite.
    pub fn over_runs(&self, value: impl Fn(&Outcome) -> Option<f64>) -> MedianRange {
        MedianRange::of(self.runs.iter().map(|run| value(run).unwrap_or(f64::INFINITY)))
    }

    /// Each run's epochs and seconds to `gap`. Both are infinite if it missed, or later diverged.
    pub fn costs(&self, gap: f64) -> (Vec<f64>, Vec<f64>) {
        let cost = |run: &Outcome| {
            cost_to_reach(&run.trace, run.stop, gap).map(|at| (at.epoch, at.seconds))
        };
        self.runs.iter().map(|run| cost(run).unwrap_or((f64::INFINITY, f64::INFINITY))).unzip()
    }

    /// Whether a step that passed the target is charged whole, in place of the interpolated crossing.
    pub fn leaps(&self) -> bool {
        let gap = self.target_level();
        self.runs.iter().any(|run| {
            cost_to_reach(&run.trace, run.stop, gap)
                .is_some_and(|cost| Some(cost) != reached(&run.trace, gap))
        })
    }

    pub fn arrival(&self, gap: f64) -> Arrival {
        let (epochs, seconds) = self.costs(gap);
        let reached = epochs.iter().filter(|epochs| epochs.is_finite()).count();
        Arrival { epochs: MedianRange::of(epochs), seconds: MedianRange::of(seconds), reached }
    }

    /// The bytes that were sent on the way to the target. None if its workers send none.
    pub fn bytes_to_target(&self) -> Option<MedianRange> {
        self.runs[0].trace.last()?.bytes.filter(|bytes| *bytes > 0)?;
        Some(self.over_runs(|run| cost_to_reach(&run.trace, run.stop, self.target_level())?.bytes))
    }

    pub fn tail_gap(&self) -> MedianRange {
        self.over_runs(|run| run.end.tail_gap.filter(|_| run.stop != Stop::Diverged))
    }

    pub fn is_stable(&self) -> bool {
        self.tail_gap().median < self.over_runs(|run| run.trace[0].gap).median
    }

    /// The median score on some held-out rows. A run that diverged counts as the worst.
    pub fn score(&self, of: fn(&Final) -> Option<TestScore>) -> Option<TestScore> {
        let read = |run: &Outcome| of(&run.end).filter(|_| run.stop != Stop::Diverged);
        // Negated so that more is worse for both.
        let (kind, sign): (fn(f64) -> TestScore, f64) = match self.runs.iter().find_map(read)? {
            TestScore::Rmse(_) => (TestScore::Rmse, 1.0),
            TestScore::Accuracy(_) => (TestScore::Accuracy, -1.0),
        };
        let median = self.over_runs(|run| Some(sign * read(run)?.value())).median;
        median.is_finite().then(|| kind(median.abs()))
    }

    /// "RMSE" or "accuracy", if it has held-out rows.
    pub fn score_name(&self) -> Option<&'static str> {
        let data = &self.runs[0].data;
        let by_loss = || {
            let loss: Loss = self.setting("loss").as_deref().unwrap_or("logistic").parse().ok()?;
            (data.test_rows + data.validation_rows > 0).then_some(if loss.classifies() {
                "accuracy"
            } else {
                "RMSE"
            })
        };
        // Runs that diverged have no score.
        self.runs
            .iter()
            .find_map(|run| run.end.test.or(run.end.validation))
            .map(TestScore::name)
            .or_else(by_loss)
    }

    /// Whether other programs were using the cores during any of its runs or timings.
    pub fn was_disturbed(&self) -> bool {
        let of_runs = self.runs.iter().flat_map(|run| &run.warnings);
        of_runs
            .chain(self.timings.iter().flat_map(|timing| &timing.warnings))
            .any(|warning| warning.kind == WarningKind::Busy)
    }

    pub fn validation_error(&self) -> MedianRange {
        self.over_runs(|run| Some(run.end.validation?.error()))
    }

    /// How long its median traced run took.
    pub fn traced_seconds(&self) -> f64 {
        self.over_runs(|run| Some(run.end.seconds)).median
    }

    /// From the untraced runs, if there are any.
    pub fn seconds_per_epoch(&self) -> Vec<f64> {
        match self.timings.is_empty() {
            true => self.traced_seconds_per_epoch(),
            false => self.timings.iter().map(|timing| timing.seconds_per_epoch).collect(),
        }
    }

    /// As the traced runs had it.
    pub fn traced_seconds_per_epoch(&self) -> Vec<f64> {
        self.runs.iter().map(|run| run.end.seconds / run.end.epoch).collect()
    }

    pub fn shares_a_clock_with(&self, other: &Self) -> bool {
        let is_same_machine = || self.runs[0].machine == other.runs[0].machine;
        self.is_simulated() == other.is_simulated()
            && self.setting("machine") == other.setting("machine")
            && (self.is_simulated() || is_same_machine())
    }

    /// Whether the two are points of one series along `axes`. A tuned step size is no difference.
    pub fn differs_only_by(&self, other: &Self, axes: &[&str]) -> bool {
        let is_free = |name: &str| {
            axes.contains(&name) || (name == "lr" && self.is_tuned() && other.is_tuned())
        };
        let agrees =
            |name: &String| is_free(name) || self.settings.get(name) == other.settings.get(name);
        self.title == other.title
            && self.version == other.version
            && self.runs[0].data.fingerprint == other.runs[0].data.fingerprint
            && self.settings.keys().chain(other.settings.keys()).all(agrees)
    }

    /// Whether a gap means the same in both, as it does when only the columns' scales differ.
    pub fn shares_a_yardstick_with(&self, other: &Self) -> bool {
        let optima = self.runs[0].optimum.zip(other.runs[0].optimum);
        let agree = |a: f64, b: f64| (a - b).abs() <= 1e-4 * a.abs();
        self.shares_a_problem_with(other)
            || optima.is_some_and(|(own, theirs)| agree(own.objective, theirs.objective))
    }

    /// Whether the two minimize the same function.
    pub fn shares_a_problem_with(&self, other: &Self) -> bool {
        self.runs[0].data.fingerprint == other.runs[0].data.fingerprint
            && Config::defining_the_function()
                .all(|name| self.settings.get(name) == other.settings.get(name))
    }
}

/// Real seconds from different machines go into different cells, so that they are never pooled.
pub(super) fn group(
    mut runs: Vec<StoredRun>,
    timings: &[Timing],
    machines: &[Machine],
    kind: StudyKind,
) -> Vec<Cell> {
    runs.sort_by_key(|StoredRun { outcome, study }| {
        let count = |name| outcome.config.get(name).and_then(Value::as_u64);
        // The cells of one staleness map share a place.
        let place =
            study.as_ref().map(|tag| (tag.place, count("workers"), outcome.lr.map(f64::to_bits)));
        (place.is_none(), place, count("seed"))
    });
    let (mut cells, mut index) = (Vec::<Cell>::new(), std::collections::HashMap::new());
    for StoredRun { mut outcome, study } in runs {
        let mut settings = outcome.config.clone();
        settings.shift_remove("seed");
        // What tuning chose does not set a cell apart.
        let is_chosen =
            outcome.tuning.as_ref().is_some_and(|tuning| tuning.intercept_step.is_some());
        settings.retain(|name, _| !is_chosen || name != "intercept-step");
        for value in settings.values_mut() {
            // A table that was given in place of a file is too long to show.
            if let Some(table) = value.as_str().filter(|text| text.contains('\n')) {
                *value =
                    format!("table {:06x}", xxhash_rust::xxh3::xxh3_64(table.as_bytes()) >> 40)
                        .into();
            }
        }
        let identity = study.as_ref().map(|tag| tag.cell.clone()).unwrap_or_else(|| {
            let mut shared = settings.clone();
            shared.retain(|name, _| name != "lr" || outcome.tuning.is_none());
            format!("{} {}", outcome.data.fingerprint, Value::Object(shared))
        });
        let machine = machines
            .iter()
            .position(|machine| *machine == outcome.machine)
            .filter(|_| !outcome.simulated);
        let at = *index.entry((identity.clone(), machine)).or_insert_with(|| {
            let own = timings
                .iter()
                .filter(|timing| timing.cell == identity && timing.machine == outcome.machine);
            let (title, curvature, version) =
                study.map(|tag| (tag.title, tag.curvature, tag.version)).unwrap_or_default();
            cells.push(Cell {
                name: String::new(),
                marks: Vec::new(),
                title,
                settings,
                runs: Vec::new(),
                timings: own.cloned().collect(),
                curvature,
                version,
            });
            cells.len() - 1
        });
        let cell = &mut cells[at];
        aim_at(&mut outcome.trace, &outcome.logged, 0, cell.target().map(|(measure, _)| measure));
        cell.runs.push(outcome);
    }
    if kind == StudyKind::Staleness {
        // Under random job times the delay is a mean, which the runs know only as their workers.
        for cell in cells.iter_mut().filter(|cell| cell.is_simulated()) {
            let delay = cell.workers() - 1;
            cell.settings.entry("delay").or_insert(delay.into());
        }
    }
    for (name, default) in unrecorded_defaults() {
        if cells.iter().any(|cell| cell.settings.contains_key(&name)) {
            for cell in &mut cells {
                let is_chosen = name == "intercept-step" && cell.runs[0].config.contains_key(&name);
                cell.settings
                    .entry(&name)
                    .or_insert_with(|| if is_chosen { "auto".into() } else { default.clone() });
            }
        }
    }
    naming::name_cells(&mut cells, machines);
    cells
}

/// The defaults that a result's `config` leaves out. Beside any other value, they tell cells apart.
pub(super) fn unrecorded_defaults() -> Map<String, Value> {
    let config = Config::new().method(Default::default()).init(Default::default());
    let config = config
        .availability(Default::default())
        .compress(Default::default())
        .speeds(Default::default());
    config.intercept_step(1.0).clip(f64::INFINITY).warmup(0.0).average(Default::default()).record()
}

/// Gives gaps to runs with no known optimum, against the best objective that any run or trial of the same
/// problem reached. Returns whether there were any.
pub(super) fn measure_against_the_best(cells: &mut [Cell]) -> bool {
    let least = |cell: &Cell| {
        let points = cell.runs.iter().flat_map(|run| &run.trace).map(|point| point.objective);
        // Runs that were tuned for speed may end well above the trials that were tuned for their end.
        let tuning = cell.runs[0].tuning.iter().filter(|tuning| tuning.target_objective.is_some());
        let tails =
            tuning.flat_map(|tuning| &tuning.trials).filter_map(|trial| trial.tail_objective);
        points.chain(tails).fold(f64::INFINITY, f64::min)
    };
    let own: Vec<f64> = cells.iter().map(least).collect();
    let unsolved: Vec<usize> =
        (0..cells.len()).filter(|at| cells[*at].runs[0].optimum.is_none()).collect();
    for &at in &unsolved {
        let rivals =
            unsolved.iter().filter(|other| cells[**other].shares_a_problem_with(&cells[at]));
        let best = rivals.map(|other| own[*other]).fold(f64::INFINITY, f64::min);
        for run in &mut cells[at].runs {
            // If no run beat a constant, the start is the only other yardstick.
            let worst = if run.constant_objective > best {
                run.constant_objective
            } else {
                run.trace[0].objective
            };
            let gap = |point: &Point| {
                Some((point.objective - best) / (worst - best)).filter(|gap| gap.is_finite())
            };
            run.trace.iter_mut().for_each(|point| point.gap = gap(point));
            run.end.tail_gap = tail_mean(&run.trace, |point| point.gap);
        }
    }
    !unsolved.is_empty()
}
