//! The largest loss between the ideal speed-up and the real one, and what to try against it.

use serde::Serialize;

use super::Cell;
use super::scaling::ScalePoint;
use crate::support::text::{counted, figure, percent};

/// A smaller loss is not worth a remedy.
const SMALL_LOSS: f64 = 1.15;

/// The largest of the four losses between the ideal speed-up and the real one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Bottleneck {
    /// It needs more epochs than the serial baseline, or misses the target.
    Epochs,
    /// One worker under its strategy is slower than the serial baseline.
    Overhead,
    /// Its workers slow each other down even if they share no parameters.
    Memory,
    /// Sharing the parameters slows them further.
    Sharing,
    /// No loss is above 15%.
    None,
}

/// Three ratios of seconds per epoch, whose product is the hardware factor.
#[derive(Clone, Copy)]
pub(crate) struct Factors {
    /// The serial baseline's over one worker's.
    pub overhead: f64,
    /// One worker's over that of all the workers if they share nothing.
    pub independent: f64,
    /// That over the real run's.
    pub sharing: f64,
}

impl ScalePoint {
    /// Each loss as a factor of time. That of the epochs is missing if the baseline missed the target.
    pub fn losses(&self) -> Option<Vec<(Bottleneck, f64)>> {
        let Factors { overhead, independent, sharing } = self.factors?;
        let epochs = self
            .statistical
            .map(f64::recip)
            .or(self.only_baseline_arrives.then_some(f64::INFINITY));
        let hardware = [
            (Bottleneck::Overhead, 1.0 / overhead),
            (Bottleneck::Memory, self.workers as f64 / independent),
            (Bottleneck::Sharing, 1.0 / sharing),
        ];
        Some(hardware.into_iter().chain(epochs.map(|loss| (Bottleneck::Epochs, loss))).collect())
    }

    pub fn bottleneck(&self) -> Option<(Bottleneck, f64)> {
        let (cause, loss) = self.losses()?.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        // A budget that ran out shows only that the loss in epochs is at least so much.
        if let Some((hardware, most)) =
            self.hardware.zip(self.most_speedup).filter(|_| self.only_baseline_arrives)
        {
            let others =
                self.losses()?.into_iter().map(|(_, loss)| loss).filter(|loss| loss.is_finite());
            return (hardware / most > others.fold(SMALL_LOSS, f64::max)).then_some((cause, loss));
        }
        Some((if loss > SMALL_LOSS { cause } else { Bottleneck::None }, loss))
    }

    /// The bottleneck with its measurement, and the remedies that none of `cells` has tried.
    pub fn verdict(&self, cells: &[Cell]) -> String {
        let (cell, workers) = (&cells[self.cell], counted(self.workers, "worker"));
        let Some(factors) = self.factors else {
            return "Its stored timings do not split the loss into causes: delete timing/ and repeat the study.".to_owned();
        };
        let Some((cause, loss)) = self.bottleneck() else {
            return "Its budget ran out before the target, so its largest loss is unknown: give more --epochs.".to_owned();
        };
        let cores = cell.runs[0].machine.physical_cores;
        if !cell.is_simulated() && self.workers > cores {
            return format!(
                "The workers take turns on {}: try --workers {cores}.",
                counted(cores, "physical core")
            );
        }
        let times = figure(loss);
        let finding = match cause {
            Bottleneck::None => format!("No loss is above {}", percent(SMALL_LOSS - 1.0)),
            Bottleneck::Epochs if loss.is_infinite() => {
                "The largest loss is epochs: it misses the target, which the serial run reaches"
                    .to_owned()
            }
            Bottleneck::Epochs => {
                format!("The largest loss is epochs: it needs {times}x as many as the serial run")
            }
            Bottleneck::Overhead => format!(
                "The largest loss is overhead: on one worker, its epoch takes {times}x as long as the serial run's"
            ),
            Bottleneck::Memory => format!(
                "The largest loss is memory, or other hardware that the cores share: {workers} with models of their own are only {}x as fast as one",
                figure(factors.independent)
            ),
            Bottleneck::Sharing => format!(
                "The largest loss is sharing: an epoch takes {times}x as long as on {workers} that share nothing{}",
                self.evidence(cell)
            ),
        };
        let unknown = if self.statistical.is_none() && !self.only_baseline_arrives {
            " The serial run missed the target, so the loss in epochs is unknown: give more --epochs or a larger --target-gap."
        } else {
            ""
        };
        let advice = match &self.remedies(cause, cells)[..] {
            [] if cause == Bottleneck::None => String::new(),
            [] => " This study has tried the usual remedies.".to_owned(),
            remedies => format!(" Try {}.", remedies[..remedies.len().min(2)].join(", or ")),
        };
        format!("{finding}.{advice}{unknown}")
    }

    /// What was seen of the sharing.
    fn evidence(&self, cell: &Cell) -> String {
        let lost = cell.over_runs(|run| run.staleness.as_ref()?.lost_writes).median;
        let group = cell.over_runs(|run| run.largest_group).median;
        match self.waiting {
            _ if group.is_finite() && group * self.workers as f64 > SMALL_LOSS => format!(
                ", and {} of the steps are in one group, which only one worker can take",
                percent(group)
            ),
            Some(share) if share >= 0.1 => {
                format!(", and the workers are waiting {} of the time", percent(share))
            }
            _ if (0.01..=1.0).contains(&lost) => {
                format!(", and {} of the writes are lost", percent(lost))
            }
            _ => String::new(),
        }
    }

    fn remedies(&self, cause: Bottleneck, cells: &[Cell]) -> Vec<String> {
        let cell = &cells[self.cell];
        let kind = |cell: &Cell| Some(cell.setting("strategy")?.split(':').next()?.to_owned());
        let siblings = || cells.iter().filter(|other| kind(other) == kind(cell));
        let is_untried = |name: &str, value: &str| {
            siblings().all(|other| other.setting(name).as_deref() != Some(value))
        };
        let range = |name: &str| {
            let values =
                || siblings().filter_map(|other| other.number(name)).map(|value| value as usize);
            values().min().zip(values().max())
        };
        let (batches, steps, run) = (range("batch"), range("local-steps"), &cell.runs[0]);
        let is_real = !cell.is_simulated();
        let fewer_meetings = [
            batches
                .map(|(_, most)| 8 * most)
                .filter(|batch| batch * self.workers * 16 <= run.data.rows)
                .map(|batch| format!("--batch {batch}")),
            steps.map(|(_, most)| format!("--local-steps {}", 16 * most)),
        ];
        let flag = |applies: bool, name: &str, value: &str| {
            (applies && is_untried(name, value)).then(|| format!("--{name} {value}"))
        };
        let has_sockets = is_real && run.machine.sockets > 1;
        let remedies = match cause {
            Bottleneck::Overhead => Vec::from(fewer_meetings),
            Bottleneck::Sharing => {
                [&fewer_meetings[..], &[flag(has_sockets, "pin", "compact")]].concat()
            }
            Bottleneck::Memory => vec![
                flag(has_sockets, "pin", "spread"),
                flag(is_real, "order", "blocks"),
                Some("fewer features".to_owned()),
            ],
            Bottleneck::Epochs => vec![
                batches
                    .filter(|(least, _)| *least > 1)
                    .map(|(least, _)| format!("--batch {}", least.div_ceil(8))),
                steps
                    .filter(|(least, _)| *least > 1)
                    .map(|(least, _)| format!("--local-steps {}", least.div_ceil(8))),
                self.only_baseline_arrives.then(|| "more --epochs".to_owned()),
                flag(cell.setting("rule").as_deref() == Some("sgd"), "rule", "adagrad"),
            ],
            Bottleneck::None => {
                let cores = run
                    .predicted
                    .as_ref()
                    .map(|predicted| predicted.cores)
                    .or(is_real.then_some(run.machine.physical_cores));
                let most = siblings().map(Cell::workers).max();
                vec![cores.filter(|_| cores > most).map(|cores| format!("--workers {cores}"))]
            }
        };
        remedies.into_iter().flatten().collect()
    }
}
