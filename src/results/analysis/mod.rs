//! What a study's results show, in numbers and sentences.

mod bottleneck;
mod caveats;
mod cells;
mod findings;
mod naming;
mod scaling;
mod stability;
mod statistics;

pub use bottleneck::Bottleneck;
pub(crate) use cells::Cell;
pub(crate) use naming::{BARE, spell};
pub(crate) use scaling::Scaling;
pub(crate) use stability::{Column, Stability, exact_limit};
pub use statistics::MedianRange;
pub(crate) use statistics::Ratio;

use crate::results::{Contents, Manifest, RankBy, StudyKind, Surface};
use crate::support::groups::grouped;
use crate::support::machine::Machine;

pub(crate) struct Analysis {
    /// The study's kind, question, command and notes.
    pub manifest: Manifest,
    /// In the study's own order. Never empty.
    pub cells: Vec<Cell>,
    /// For a scaling study: a series for each strategy, batch and so on.
    pub scaling: Vec<Scaling>,
    /// For a staleness study: a map for each rule, compensation and kind of job time.
    pub stability: Vec<Stability>,
    pub surfaces: Vec<Surface>,
    /// Sentences, the main one first.
    pub findings: Vec<String>,
    /// Sentences on how far to trust them.
    pub caveats: Vec<String>,
    /// How many of the first of those put the main finding in doubt, and so stand beside it.
    pub doubts: usize,
    pub machines: Vec<Machine>,
}

impl Analysis {
    pub fn of(Contents { manifest, runs, timings, surfaces, notes }: Contents) -> Self {
        let mut machines: Vec<Machine> = Vec::new();
        for run in &runs {
            if !machines.contains(&run.outcome.machine) {
                machines.push(run.outcome.machine.clone());
            }
        }
        let mut cells = cells::group(runs, &timings, &machines, manifest.kind);
        let is_relative = cells::measure_against_the_best(&mut cells);
        let (scaling, stability) = match manifest.kind {
            StudyKind::Scale => (scaling::of(&cells), Vec::new()),
            StudyKind::Staleness => (Vec::new(), stability::of(&cells)),
            StudyKind::Compare => Default::default(),
        };
        let mut analysis = Self {
            manifest,
            cells,
            scaling,
            stability,
            surfaces,
            findings: Vec::new(),
            caveats: notes,
            doubts: 0,
            machines,
        };
        analysis.findings = findings::findings(&analysis);
        analysis.caveats.extend(caveats::doubts(&analysis));
        analysis.doubts = analysis.caveats.len();
        analysis.caveats.extend(caveats::caveats(&analysis, is_relative));
        analysis
    }

    /// Whether two cells belong in one ranking. A race to another gap, or down another loss, says nothing of this one,
    /// and an RMSE says nothing of an accuracy.
    fn are_rivals(&self, a: &Cell, b: &Cell) -> bool {
        // A model with a loss of its own records none.
        let loss = |cell: &Cell| {
            cell.setting("loss").or(cell
                .setting("model")
                .filter(|model| model == "softmax")
                .map(|_| "logistic".to_owned()))
        };
        let is_same_race = a.target_in_words() == b.target_in_words()
            && loss(a).zip(loss(b)).is_none_or(|(a, b)| a == b);
        a.score_name() == b.score_name()
            && match self.manifest.rank_by {
                RankBy::Validation => a.runs[0].data.label == b.runs[0].data.label,
                _ => is_same_race,
            }
    }

    /// The places of each group of rivals, best first: by their validation score if the study asks for that, and
    /// otherwise by how soon they reach the target. Those that miss it go by their tail gaps.
    fn ranked_groups(&self) -> Vec<Vec<usize>> {
        let (by_time, by_validation) =
            (self.can_compare_seconds(), self.manifest.rank_by == RankBy::Validation);
        let mut groups = grouped(0..self.cells.len(), |group, at| {
            group.iter().all(|own| self.are_rivals(&self.cells[*own], &self.cells[*at]))
        });
        let key = |at: &usize| {
            let cell = &self.cells[*at];
            let arrival = cell.arrival(cell.target_level());
            let cost = if by_time { arrival.seconds } else { arrival.epochs };
            // With a rare class many cells tie in accuracy.
            let loss = cell.over_runs(|run| run.end.validation_loss).median;
            let [first, second] = match &self.manifest.rank_by {
                RankBy::Target => [0.0; 2],
                RankBy::Validation => [cell.validation_error().median, loss],
                RankBy::Measure(name) => {
                    [cell.ending(name).map_or(f64::INFINITY, |end| end.median), 0.0]
                }
            };
            let aim = Some(cell.target_measure()).filter(|measure| *measure != "gap");
            let tail = aim.and_then(|aim| cell.ending(aim)).unwrap_or_else(|| cell.tail_gap());
            [first, second, cost.median, tail.median].map(|figure| {
                // These sort as the numbers do.
                let bits = figure.to_bits() as i64;
                bits ^ ((bits >> 63) & i64::MAX)
            })
        };
        groups.iter_mut().for_each(|group| group.sort_by_cached_key(key));
        groups.sort_by_key(|group| {
            (!by_validation).then(|| self.cells[group[0]].target_level().to_bits())
        });
        groups
    }

    /// The measure that it ranks by or races to, unless that is the gap.
    pub fn aim(&self) -> Option<&str> {
        match &self.manifest.rank_by {
            RankBy::Measure(name) => Some(name),
            _ => Some(self.cells[0].target_measure()).filter(|measure| *measure != "gap"),
        }
    }

    /// The measures that any cell was asked for, and its aim.
    pub fn measures(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for name in self.cells.iter().flat_map(Cell::measures).chain(self.aim()) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    /// The places of one ranking after another.
    pub fn ranking(&self) -> Vec<usize> {
        self.ranked_groups().concat()
    }

    pub fn ranked(&self) -> Vec<&Cell> {
        self.ranking().into_iter().map(|at| &self.cells[at]).collect()
    }

    pub fn rankings(&self) -> Vec<Vec<&Cell>> {
        let cells = |group: Vec<usize>| group.into_iter().map(|at| &self.cells[at]).collect();
        self.ranked_groups().into_iter().map(cells).collect()
    }

    /// What sets a ranking's task apart, if the study has others.
    pub fn among(&self, ranked: &[&Cell]) -> Option<String> {
        let first = ranked[0];
        let is_apart = |cell: &Cell| {
            cell.target_level() == first.target_level() && !self.are_rivals(first, cell)
        };
        let loss =
            ranked.iter().find_map(|cell| cell.setting("loss")).map(|loss| format!("{loss} loss"));
        let task = match self.manifest.rank_by {
            RankBy::Validation => first
                .score_name()
                .map(|score| format!("the {score} of {}", first.runs[0].data.label)),
            _ => loss.or(first.setting("model")),
        };
        task.filter(|_| self.cells.iter().any(is_apart))
    }

    /// Whether all the cells' seconds are on one clock, and a fair one: `--delay` adds workers.
    pub fn can_compare_seconds(&self) -> bool {
        self.cells
            .iter()
            .all(|cell| cell.shares_a_clock_with(&self.cells[0]) && cell.setting("delay").is_none())
    }
}
