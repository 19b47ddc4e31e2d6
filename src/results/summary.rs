//! Each cell's figures. `summary.csv` and the JSON are made from these.

use serde_json::{Map, Value};

use super::analysis::{Analysis, Bottleneck, Cell, MedianRange};
use crate::core::metrics::ALWAYS_MEASURED;
use crate::run::settings::Config;
use crate::run::train::{Outcome, TestScore};

/// One cell of a study: runs that differ only by seed, and what they show together.
///
/// A single figure is the median of the runs. A run that missed the target, or diverged, counts as
/// infinite where it has no value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CellSummary<'a> {
    /// What sets it apart, as in the tables and legends.
    pub name: &'a str,
    /// Its settings by flag name, without the seed.
    pub settings: &'a Map<String, Value>,
    /// Its runs, by seed. With no known optimum, their traces have gaps against the study's best run.
    pub runs: &'a [Outcome],
    /// The step size, given or tuned. None for Newton's method.
    pub lr: Option<f64>,
    /// How many runs reached the target gap.
    pub reached: usize,
    /// How many diverged.
    pub diverged: usize,
    /// The epochs to the target gap.
    pub epochs_to_target: MedianRange,
    /// The seconds to it.
    pub seconds_to_target: MedianRange,
    /// The bytes that its workers sent on the way. None if they send none.
    pub bytes_to_target: Option<MedianRange>,
    /// How unequal its shards are. See [`Outcome::heterogeneity`].
    pub heterogeneity: Option<f64>,
    /// The mean gap over the last tenth of a run.
    pub tail_gap: MedianRange,
    /// Whether the tail gap is below the gap at the start.
    pub stable: bool,
    /// The final objective.
    pub objective: f64,
    /// The score on the test rows, if there are any.
    pub test: Option<TestScore>,
    /// Likewise on the validation rows.
    pub validation: Option<TestScore>,
    /// The mean staleness of an update. None for a serial run.
    pub staleness_mean: Option<f64>,
    /// Its 99th percentile.
    pub staleness_p99: Option<f64>,
    /// From the untraced runs of a scaling study, or else from the traces.
    pub seconds_per_epoch: f64,
    /// Whether a scaling study measures speed-ups against this cell.
    pub baseline: bool,
    /// In a scaling study, the baseline's time to the target over its own, if both reached it.
    pub speedup: Option<f64>,
    /// The speed-up's 90% interval, given three repeats.
    pub speedup_interval: Option<[f64; 2]>,
    /// The baseline's epochs to the target, over its own.
    pub statistical_speedup: Option<f64>,
    /// The baseline's seconds per epoch, over its own.
    pub hardware_speedup: Option<f64>,
    /// The baseline's seconds per epoch, over this cell's on one worker. With the next two, it multiplies to
    /// [`hardware_speedup`](Self::hardware_speedup).
    pub overhead_factor: Option<f64>,
    /// That worker's seconds per epoch, over those of all its workers if they share nothing.
    pub independent_factor: Option<f64>,
    /// Those seconds per epoch, over its own.
    pub sharing_factor: Option<f64>,
    /// In a scaling study, its largest loss against the ideal speed-up.
    pub bottleneck: Option<Bottleneck>,
    /// Under Hogwild, the share of writes that overwrote another worker's.
    pub lost_writes: Option<f64>,
    /// Under Hogwild, the share of reads during which another worker wrote.
    pub torn_reads: Option<f64>,
    /// In a scaling study, the seconds that merely reading an epoch's rows took on as many threads.
    pub roof_seconds_per_epoch: Option<f64>,
    /// In a scaling study, the share of its time that a worker waited.
    pub waiting: Option<f64>,
    /// Whether its seconds are the simulator's.
    pub simulated: bool,
    /// Whether its rows were generated.
    pub synthetic: bool,
}

pub(crate) fn cells(analysis: &Analysis) -> Vec<CellSummary<'_>> {
    (0..analysis.cells.len()).map(|at| CellSummary::of(analysis, at)).collect()
}

/// A row for each cell, all with the same keys. A value that is unknown or infinite is null.
pub(crate) fn rows(analysis: &Analysis) -> Vec<Map<String, Value>> {
    let cells = cells(analysis);
    let is_used =
        |name: &&str| *name != "lr" && cells.iter().any(|cell| cell.settings.contains_key(*name));
    let settings: Vec<&str> =
        Config::SETTINGS.iter().map(|setting| setting.name).filter(is_used).collect();
    let mut measures = Vec::from(["excess", "samples"]);
    measures.extend(analysis.measures().into_iter().filter(|name| !ALWAYS_MEASURED.contains(name)));
    measures.retain(|name| analysis.cells.iter().any(|cell| cell.ending(name).is_some()));
    let row = |(summary, cell): (&CellSummary<'_>, &Cell)| {
        let mut row = summary.row(!analysis.scaling.is_empty(), &settings);
        for name in &measures {
            let key = if row.contains_key(*name) {
                format!("measured_{name}")
            } else {
                (*name).to_owned()
            };
            row.insert(key, cell.ending(name).map(|end| end.median).into());
        }
        row
    };
    cells.iter().zip(&analysis.cells).map(row).collect()
}

impl<'a> CellSummary<'a> {
    fn of(analysis: &'a Analysis, at: usize) -> Self {
        let cell = &analysis.cells[at];
        let arrival = cell.arrival(cell.target_level());
        let point = analysis.scaling.iter().flat_map(|s| &s.points).find(|point| point.cell == at);
        let speedup = point.and_then(|point| point.speedup);
        let factors = point.and_then(|point| point.factors);
        let staleness = |of: fn(&crate::Staleness) -> Option<f64>| {
            let range = cell.over_runs(|run| of(run.staleness.as_ref()?));
            Some(range.median).filter(|median| median.is_finite())
        };
        Self {
            name: &cell.name,
            settings: &cell.settings,
            runs: &cell.runs,
            lr: cell.lr(),
            reached: arrival.reached,
            diverged: cell.diverged(),
            epochs_to_target: arrival.epochs,
            seconds_to_target: arrival.seconds,
            bytes_to_target: cell.bytes_to_target(),
            heterogeneity: Some(cell.over_runs(|run| run.heterogeneity).median)
                .filter(|median| median.is_finite()),
            tail_gap: cell.tail_gap(),
            stable: cell.is_stable(),
            objective: cell.over_runs(|run| Some(run.end.objective)).median,
            test: cell.score(|end| end.test),
            validation: cell.score(|end| end.validation),
            staleness_mean: staleness(|all| Some(all.distribution.mean)),
            staleness_p99: staleness(|all| Some(all.distribution.p99 as f64)),
            seconds_per_epoch: MedianRange::of(cell.seconds_per_epoch()).median,
            baseline: analysis.scaling.iter().any(|series| series.baseline == Some(at)),
            speedup: speedup.map(|ratio| ratio.value),
            speedup_interval: speedup.and_then(|ratio| ratio.interval),
            statistical_speedup: point.and_then(|point| point.statistical),
            hardware_speedup: point.and_then(|point| point.hardware),
            overhead_factor: factors.map(|factors| factors.overhead),
            independent_factor: factors.map(|factors| factors.independent),
            sharing_factor: factors.map(|factors| factors.sharing),
            bottleneck: point.and_then(|point| point.bottleneck()).map(|(cause, _)| cause),
            lost_writes: staleness(|all| all.lost_writes),
            torn_reads: staleness(|all| all.torn_reads),
            roof_seconds_per_epoch: point.and_then(|point| point.roof),
            waiting: point.and_then(|point| point.waiting),
            simulated: cell.is_simulated(),
            synthetic: cell.runs[0].data.synthetic,
        }
    }

    fn row(&self, has_scaling: bool, settings: &[&str]) -> Map<String, Value> {
        let mut row = Map::new();
        let mut put = |name: &str, value: Value| _ = row.insert(name.to_owned(), value);
        put("name", self.name.into());
        put("lr", self.lr.into());
        put("runs", self.runs.len().into());
        put("reached", self.reached.into());
        put("diverged", self.diverged.into());
        for (name, range) in [
            ("epochs_to_target", self.epochs_to_target),
            ("seconds_to_target", self.seconds_to_target),
            ("tail_gap", self.tail_gap),
        ] {
            put(name, range.median.into());
            put(&format!("{name}_low"), range.low.into());
            put(&format!("{name}_high"), range.high.into());
        }
        put("stable", self.stable.into());
        put("objective", self.objective.into());
        let of_kind = |score: Option<TestScore>, name| {
            Value::from(score.filter(|score| score.name() == name).map(TestScore::value))
        };
        put("test_rmse", of_kind(self.test, "RMSE"));
        put("test_accuracy", of_kind(self.test, "accuracy"));
        put("staleness_mean", self.staleness_mean.into());
        put("staleness_p99", self.staleness_p99.into());
        put("seconds_per_epoch", self.seconds_per_epoch.into());
        if has_scaling {
            put("baseline", self.baseline.into());
            put("speedup", self.speedup.into());
            put("speedup_low", self.speedup_interval.map(|[low, _]| low).into());
            put("speedup_high", self.speedup_interval.map(|[_, high]| high).into());
            put("statistical_speedup", self.statistical_speedup.into());
            put("hardware_speedup", self.hardware_speedup.into());
            put("roof_seconds_per_epoch", self.roof_seconds_per_epoch.into());
            put("waiting", self.waiting.into());
            put("overhead_factor", self.overhead_factor.into());
            put("independent_factor", self.independent_factor.into());
            put("sharing_factor", self.sharing_factor.into());
            put("bottleneck", self.bottleneck.map(|cause| cause.to_string()).into());
        }
        put("validation_rmse", of_kind(self.validation, "RMSE"));
        put("validation_accuracy", of_kind(self.validation, "accuracy"));
        put("bytes_to_target", self.bytes_to_target.map(|bytes| bytes.median).into());
        put("heterogeneity", self.heterogeneity.into());
        put("lost_writes", self.lost_writes.into());
        put("torn_reads", self.torn_reads.into());
        if settings.contains(&"machine") {
            let predicted = self.runs[0].predicted.as_ref();
            put("predicted", predicted.is_some().into());
            put(
                "prediction_error",
                predicted
                    .and_then(|predicted| predicted.check)
                    .map(|check| check.median_error)
                    .into(),
            );
        }
        put("simulated", self.simulated.into());
        put("synthetic", self.synthetic.into());
        for name in settings {
            put(name, self.settings.get(*name).cloned().into());
        }
        row
    }
}
