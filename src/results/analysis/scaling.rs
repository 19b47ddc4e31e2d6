//! Speed-up over the best serial run, and what limits it.

use super::bottleneck::Factors;
use super::caveats::SHORTEST_TIME;
use super::{Cell, MedianRange, Ratio, naming};
use crate::core::cluster::{Compute, NANOS_PER_SECOND};
use crate::results::Timing;

/// A smaller gain from more workers does not pay.
const CLEARLY: f64 = 1.1;

pub(crate) struct Scaling {
    pub name: String,
    /// The index of the serial cell that it is measured against, if there is one on its clock.
    pub baseline: Option<usize>,
    /// By rising number of workers.
    pub points: Vec<ScalePoint>,
    /// Amdahl's law, fitted to its seconds per epoch. Above 1, workers slow an epoch down.
    pub serial_fraction: Option<f64>,
}

pub(crate) struct ScalePoint {
    /// Its index among the cells.
    pub cell: usize,
    pub workers: usize,
    /// In time to the target. None if either side missed the target.
    pub speedup: Option<Ratio>,
    /// If its budget ran out short of the target: the speed-up had it arrived just then.
    pub most_speedup: Option<f64>,
    /// Its two factors: the baseline's epochs over its own, and likewise seconds per epoch.
    pub statistical: Option<f64>,
    pub hardware: Option<f64>,
    /// The three parts of the hardware factor.
    pub factors: Option<Factors>,
    pub only_baseline_arrives: bool,
    pub seconds_per_epoch: f64,
    /// The seconds that merely reading an epoch's rows took on as many threads.
    pub roof: Option<f64>,
    /// The hardware factor that it would have at that roof.
    pub roof_speedup: Option<f64>,
    pub waiting: Option<f64>,
    /// How much longer an epoch took with the trace, as a share. None if the traced runs were too short to tell.
    pub tracing_cost: Option<f64>,
}

fn median(values: &[f64]) -> f64 {
    MedianRange::of(values.iter().copied()).median
}

fn epochs(cell: &Cell) -> Vec<f64> {
    cell.costs(cell.target_level()).0
}

fn is_serial(cell: &Cell) -> bool {
    cell.setting("strategy").as_deref() == Some("serial")
}

pub(super) fn of(cells: &[Cell]) -> Vec<Scaling> {
    let mut series: Vec<Vec<usize>> = Vec::new();
    for (at, cell) in cells.iter().enumerate().filter(|(_, cell)| !is_serial(cell)) {
        match series.iter_mut().find(|series| {
            cells[series[0]].differs_only_by(cell, &["workers"])
                && cells[series[0]].shares_a_clock_with(cell)
        }) {
            Some(series) => series.push(at),
            None => series.push(vec![at]),
        }
    }
    let firsts: Vec<&Cell> = series.iter().map(|series| &cells[series[0]]).collect();
    let names = naming::names(&firsts, &["workers"], &["strategy"]);
    let scaling = |(mut members, name): (Vec<usize>, String)| {
        members.sort_by_key(|at| cells[*at].workers());
        let first = &cells[members[0]];
        let baseline = best_serial(cells, first);
        let points: Vec<_> =
            members.iter().map(|at| point(cells, *at, baseline.map(|at| &cells[at]))).collect();
        let alone =
            points.iter().find(|point| point.workers == 1).map(|point| point.seconds_per_epoch);
        let alone = alone.or(baseline.map(|at| median(&cells[at].seconds_per_epoch())));
        let name = match &first.runs[0].predicted {
            Some(predicted) => format!("{name} ({})", predicted.label()),
            None if first.is_simulated() => name + " (simulated)",
            None => name,
        };
        Scaling {
            name,
            baseline,
            serial_fraction: alone.and_then(|alone| amdahl(&points, alone)),
            points,
        }
    };
    series.into_iter().zip(names).map(scaling).collect()
}

fn best_serial(cells: &[Cell], like: &Cell) -> Option<usize> {
    let fits = |cell: &Cell| {
        is_serial(cell)
            && cell.shares_a_clock_with(like)
            && cell.shares_a_problem_with(like)
            && cell.target_level() == like.target_level()
    };
    let cost = |cell: &Cell| {
        let pace = median(&cell.seconds_per_epoch());
        [median(&epochs(cell)) * pace, pace].map(f64::to_bits)
    };
    (0..cells.len()).filter(|at| fits(&cells[*at])).min_by_key(|at| cost(&cells[*at]))
}

fn point(cells: &[Cell], at: usize, baseline: Option<&Cell>) -> ScalePoint {
    let cell = &cells[at];
    let (own_epochs, own_pace) = (epochs(cell), cell.seconds_per_epoch());
    let (pace, base_pace) =
        (median(&own_pace), baseline.map(|baseline| median(&baseline.seconds_per_epoch())));
    let arrived = baseline.filter(|baseline| {
        (median(&epochs(baseline)) + median(&own_epochs)).is_finite() && median(&own_epochs) > 0.0
    });
    let roof = timed(cell, |timing| timing.roof);
    let traced_waiting = || {
        Some(cell.over_runs(|run| run.staleness.as_ref()?.waiting).median)
            .filter(|share| share.is_finite())
    };
    ScalePoint {
        cell: at,
        workers: cell.workers(),
        speedup: arrived.map(|base| {
            Ratio::of(&[&epochs(base), &base.seconds_per_epoch()], &[&own_epochs, &own_pace])
        }),
        most_speedup: baseline
            .filter(|_| median(&own_epochs).is_infinite() && cell.is_stable())
            .map(|base| median(&epochs(base)) * median(&base.seconds_per_epoch()))
            .map(|time| time / (cell.over_runs(|run| Some(run.end.epoch)).median * pace)),
        statistical: arrived.map(|base| median(&epochs(base)) / median(&own_epochs)),
        hardware: base_pace.map(|base| base / pace),
        factors: base_pace.zip(without_sharing(cell)).map(|(base, [alone, apart])| Factors {
            overhead: base / alone,
            independent: alone / apart,
            sharing: apart / pace,
        }),
        only_baseline_arrives: baseline.is_some_and(|base| median(&epochs(base)).is_finite())
            && median(&own_epochs).is_infinite(),
        seconds_per_epoch: pace,
        roof,
        roof_speedup: base_pace.zip(roof).map(|(base, roof)| base / roof),
        waiting: timed(cell, |timing| timing.waiting).or_else(traced_waiting),
        tracing_cost: (!cell.timings.is_empty() && cell.traced_seconds() >= SHORTEST_TIME)
            .then(|| median(&cell.traced_seconds_per_epoch()) / pace - 1.0),
    }
}

/// The least-squares `s` of `T(p) / T(1) = s + (1 - s) / p`.
fn amdahl(points: &[ScalePoint], alone: f64) -> Option<f64> {
    let (mut products, mut squares) = (0.0, 0.0);
    for point in points {
        let ideal = 1.0 / point.workers as f64;
        products += (point.seconds_per_epoch / alone - ideal) * (1.0 - ideal);
        squares += (1.0 - ideal).powi(2);
    }
    (squares > 0.0).then(|| (products / squares).max(0.0))
}

/// The seconds per epoch of one of a cell's workers, and of all of them if they shared nothing.
fn without_sharing(cell: &Cell) -> Option<[f64; 2]> {
    let run = &cell.runs[0];
    if let Some(predicted) = &run.predicted {
        return Some([predicted.alone, predicted.independent]);
    } else if !cell.is_simulated() {
        return Some([
            timed(cell, |timing| timing.alone)?,
            timed(cell, |timing| timing.independent)?,
        ]);
    }
    // A cost model without a machine charges for nothing but batches and messages.
    let (rows, workers) = (run.data.rows as f64, cell.workers() as f64);
    let shard =
        if cell.setting("shard").as_deref() == Some("shared") { rows } else { rows / workers };
    let batch = cell
        .number("batch")
        .or(cell.number("total-batch").map(|total| total / workers))
        .unwrap_or(shard)
        .min(shard)
        .ceil();
    let alone = cell.setting("compute")?.parse::<Compute>().ok()?.mean(batch as usize) * rows
        / batch
        / NANOS_PER_SECOND;
    Some([alone, alone / workers])
}

/// The median over a cell's untraced runs.
fn timed(cell: &Cell, value: fn(&Timing) -> Option<f64>) -> Option<f64> {
    let values: Vec<f64> = cell.timings.iter().filter_map(value).collect();
    (!values.is_empty()).then(|| median(&values))
}

impl Scaling {
    /// The last point that is clearly faster than every one before, if any reached the target.
    pub fn last_that_pays(&self) -> Option<&ScalePoint> {
        let arrived = self.points.iter().filter_map(|point| Some((point, point.speedup?.value)));
        arrived
            .reduce(|best, next| if next.1 > CLEARLY * best.1 { next } else { best })
            .map(|best| best.0)
    }

    /// Whether more workers might yet have been clearly faster than `best`, had their budget not run out.
    pub fn may_be_beaten(&self, best: &ScalePoint) -> bool {
        let bar = best.speedup.map(|speedup| CLEARLY * speedup.value);
        self.points.iter().any(|point| point.workers > best.workers && point.most_speedup > bar)
    }

    /// The point that its finding is about: the most workers that reached the target, or else the most.
    pub fn last_to_arrive(&self) -> usize {
        self.points
            .iter()
            .rposition(|point| point.speedup.is_some())
            .unwrap_or(self.points.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amdahls_law_is_recovered() {
        let point = |workers: usize| ScalePoint {
            cell: 0,
            workers,
            speedup: None,
            most_speedup: None,
            statistical: None,
            hardware: None,
            factors: None,
            only_baseline_arrives: false,
            seconds_per_epoch: 3.0 * (0.2 + 0.8 / workers as f64),
            roof: None,
            roof_speedup: None,
            waiting: None,
            tracing_cost: None,
        };
        assert!((amdahl(&[1, 2, 8, 64].map(point), 3.0).unwrap() - 0.2).abs() < 1e-12);
        assert_eq!(amdahl(&[point(1)], 3.0), None);
    }
}
