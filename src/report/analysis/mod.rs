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

use crate::machine::Machine;
use crate::study::{Contents, Manifest, RankBy, StudyKind};

pub(crate) struct Analysis {
    /// The study's kind, question, command and notes.
    pub manifest: Manifest,
    /// In the study's own order. Never empty.
    pub cells: Vec<Cell>,
    /// For a scaling study: a series for each strategy, batch and so on.
    pub scaling: Vec<Scaling>,
    /// For a staleness study: a map for each rule, compensation and kind of job time.
    pub stability: Vec<Stability>,
    /// Sentences, the main one first.
    pub findings: Vec<String>,
    /// Sentences on how far to trust them.
    pub caveats: Vec<String>,
    pub machines: Vec<Machine>,
}

impl Analysis {
    pub fn of(Contents { manifest, runs, timings, notes }: Contents) -> Self {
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
            findings: Vec::new(),
            caveats: notes,
            machines,
        };
        analysis.findings = findings::findings(&analysis);
        analysis.caveats.extend(caveats::caveats(&analysis, is_relative));
        analysis
    }

    /// The cells' places, best first: by their validation error if the study asks for that, and otherwise by target and
    /// then by how soon they reach it. Those that miss it go by their tail gaps.
    pub fn ranking(&self) -> Vec<usize> {
        let by_time = self.can_compare_seconds();
        let mut places: Vec<usize> = (0..self.cells.len()).collect();
        places.sort_by_cached_key(|at| {
            let cell = &self.cells[*at];
            let arrival = cell.arrival(cell.target_gap());
            let cost = if by_time { arrival.seconds } else { arrival.epochs };
            let error = if self.manifest.rank_by == RankBy::Validation {
                cell.validation_error().median
            } else {
                0.0
            };
            // None of these is negative, so their bits sort as they do.
            [error, cell.target_gap(), cost.median, cell.tail_gap().median].map(f64::to_bits)
        });
        places
    }

    pub fn ranked(&self) -> Vec<&Cell> {
        self.ranking().into_iter().map(|at| &self.cells[at]).collect()
    }

    /// A ranking for each target, since the race to one gap says nothing of the race to another.
    pub fn rankings(&self) -> Vec<Vec<&Cell>> {
        self.ranked()
            .chunk_by(|a, b| {
                a.target_gap() == b.target_gap() || self.manifest.rank_by == RankBy::Validation
            })
            .map(Vec::from)
            .collect()
    }

    /// Whether all the cells' seconds are on one clock, and a fair one: `--delay` adds workers.
    pub fn can_compare_seconds(&self) -> bool {
        self.cells
            .iter()
            .all(|cell| cell.shares_a_clock_with(&self.cells[0]) && cell.setting("delay").is_none())
    }
}
