//! Which step sizes survive which delays.

use std::f64::consts::PI;

use serde_json::Value;

use super::cells::unrecorded_defaults;
use super::{Cell, naming};
use crate::support::groups::grouped;

/// A map over delay and step size.
pub(crate) struct Stability {
    pub name: String,
    /// By rising delay.
    pub columns: Vec<Column>,
}

/// One delay.
pub(crate) struct Column {
    /// The mean staleness.
    pub delay: usize,
    /// Each step size, rising, with its index among the cells.
    pub steps: Vec<(f64, usize)>,
    /// The stable step with the least tail gap, with its cell.
    pub best: Option<(f64, usize)>,
    /// The largest step up to which all from the best are stable.
    pub largest_stable: Option<f64>,
    /// The step after that. None if the grid ends first.
    pub first_unstable: Option<f64>,
    /// The step that reaches the target in the fewest epochs, with those epochs.
    pub soonest: Option<(f64, f64)>,
    /// The limit for exact gradients, where theory has one: sgd or momentum on least squares at a fixed delay.
    pub theory: Option<f64>,
    /// The updates of its longest run.
    updates: f64,
}

impl Column {
    /// Whether its runs may have ended before an unstable step showed itself.
    pub fn is_too_short(&self) -> bool {
        /// An oscillation takes about four delays, so this many allow it five swings.
        const DELAYS: f64 = 20.0;
        self.largest_stable.is_some_and(|stable| {
            self.updates < DELAYS * self.delay as f64
                || self.theory.is_some_and(|theory| stable > theory)
        })
    }

    /// Whether a step that exact gradients would survive was unstable, which only sampling explains.
    pub fn is_bound_by_noise(&self) -> bool {
        self.first_unstable.zip(self.theory).is_some_and(|(unstable, theory)| unstable < theory)
    }
}

pub(super) fn of(cells: &[Cell]) -> Vec<Stability> {
    const AXES: [&str; 3] = ["delay", "workers", "lr"];
    let entries = cells
        .iter()
        .enumerate()
        .filter_map(|(at, cell)| Some((cell.workers() - 1, cell.lr()?, at)));
    let maps =
        grouped(entries, |map, entry| cells[map[0].2].differs_only_by(&cells[entry.2], &AXES));
    let firsts: Vec<&Cell> = maps.iter().map(|map| &cells[map[0].2]).collect();
    let ignored = [&AXES[..], &["strategy", "shard"]].concat();
    let names = naming::names(&firsts, &ignored, &["rule", "compute"]);
    let map = |(mut entries, name): (Vec<(usize, f64, usize)>, String)| {
        entries.sort_by_key(|(delay, lr, _)| (*delay, lr.to_bits()));
        let steps =
            |same: &[(usize, f64, usize)]| same.iter().map(|(_, lr, at)| (*lr, *at)).collect();
        let columns =
            entries.chunk_by(|a, b| a.0 == b.0).map(|same| column(cells, same[0].0, steps(same)));
        Stability { name, columns: columns.collect() }
    };
    maps.into_iter().zip(names).map(map).collect()
}

fn column(cells: &[Cell], delay: usize, steps: Vec<(f64, usize)>) -> Column {
    let cell = |step: usize| &cells[steps[step].1];
    let stable = (0..steps.len()).filter(|step| cell(*step).is_stable());
    let best = stable.min_by_key(|step| cell(*step).tail_gap().median.to_bits());
    let unstable = (best.unwrap_or(0)..steps.len()).find(|step| !cell(*step).is_stable());
    let epochs = (0..steps.len())
        .map(|step| (steps[step].0, cell(step).arrival(cell(step).target_level()).epochs.median));
    Column {
        delay,
        best: best.map(|step| steps[step]),
        largest_stable: best.map(|_| steps[unstable.unwrap_or(steps.len()) - 1].0),
        first_unstable: unstable.map(|step| steps[step].0),
        soonest: epochs.filter(|(_, epochs)| epochs.is_finite()).min_by(|a, b| a.1.total_cmp(&b.1)),
        theory: exact_limit(cell(0), delay as f64),
        updates: (0..steps.len())
            .map(|step| cell(step).over_runs(|run| Some(run.end.updates as f64)).high)
            .fold(0.0, f64::max),
        steps,
    }
}

/// It holds for a fixed delay only, never for the mean of a random one.
pub(crate) fn exact_limit(cell: &Cell, delay: f64) -> Option<f64> {
    let beta = match cell.setting("rule")?.as_str() {
        "sgd" => 0.0,
        "momentum" => crate::core::rule::USUAL_MOMENTUM,
        rule => rule.strip_prefix("momentum:beta=")?.parse().ok()?,
    };
    let plain = [("schedule", "constant"), ("compensate", "none"), ("local-steps", "1")];
    let is_default = |(name, default): (&String, &Value)| {
        cell.settings.get(name).is_none_or(|value| value == default)
    };
    let is_plain = plain.iter().all(|(name, value)| cell.setting(name).as_deref() == Some(value))
        && unrecorded_defaults().iter().all(is_default)
        && cell.setting("compute").is_some_and(|compute| compute.starts_with("fixed"));
    cell.number("delay")?;
    Some(unit_limit(delay, beta) / cell.curvature.filter(|_| is_plain)?)
}

/// The largest stable step of momentum on a quadratic of curvature 1. At `beta` = 0 it is 2 sin(pi / (4 delay + 2)).
///
/// Its characteristic equation is z^delay (z - 1) (z - beta) + lr (1 - beta) z = 0. A root lies at e^(i t) if the phase
/// below is a multiple of 2 pi, and the sizes then give lr. The least such lr is at the first t or at the last.
fn unit_limit(delay: f64, beta: f64) -> f64 {
    let phase = |t: f64| (delay - 0.5) * t + t.sin().atan2(t.cos() - beta) + 1.5 * PI;
    let step_at = |turns: f64| {
        let (mut low, mut high) = (0.0, PI);
        for _ in 0..60 {
            let middle = f64::midpoint(low, high);
            *(if phase(middle) < 2.0 * PI * turns { &mut low } else { &mut high }) = middle;
        }
        2.0 * (high / 2.0).sin() * high.sin().hypot(high.cos() - beta) / (1.0 - beta)
    };
    step_at(1.0).min(step_at((delay / 2.0 + 1.0).floor()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn momentum_converges_just_below_its_limit_and_diverges_just_above() {
        for (delay, beta) in [0, 1, 2, 7]
            .into_iter()
            .flat_map(|delay| [-0.9, -0.4, 0.0, 0.5, 0.9].map(|beta| (delay, beta)))
        {
            let ends_small = |share: f64| {
                let (lr, mut w, mut m) =
                    (share * unit_limit(delay as f64, beta), vec![1.0; delay + 1], 0.0);
                for k in 0..100_000 {
                    m = beta * m + (1.0 - beta) * w[k];
                    w.push(w[k + delay] - lr * m);
                }
                w[99_000..].iter().all(|w: &f64| w.abs() < 1e-3)
            };
            assert!(ends_small(0.97) && !ends_small(1.03), "delay {delay}, beta {beta}");
        }
    }
}
