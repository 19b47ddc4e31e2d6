//! The figures of a scaling study.

use std::collections::BTreeMap;

use super::colours;
use crate::report::draw::{Axis, Chart, Pen, Series, Warp};
use crate::results::analysis::{MedianRange, Ratio, Scaling};
use crate::results::factors::{Factor, distinguishing, label, shared};
use crate::results::quantities::Quantities;
use crate::support::text::counted;

/// Each series with its label and its pen, and what they all share.
fn styled<'a>(quantities: &Quantities<'a>) -> (Vec<(&'a Scaling, String, Pen)>, String) {
    let scaling = &quantities.analysis.scaling;
    let firsts: Vec<usize> = scaling.iter().map(|series| series.points[0].cell).collect();
    let strategy = [Factor::of(quantities, &firsts, "strategy")];
    let rest = distinguishing(quantities, &firsts, &strategy);
    let factors: Vec<&Factor> = strategy.iter().chain(&rest).collect();
    let labels: Vec<String> = (0..firsts.len()).map(|at| label(&factors, at)).collect();
    let pens = colours::of(labels.iter().map(String::as_str))
        .into_iter()
        .enumerate()
        .map(|(at, colour)| Pen::dots(colour).dashed(at / 10));
    let cells: Vec<usize> =
        scaling.iter().flat_map(|series| &series.points).map(|point| point.cell).collect();
    (
        scaling
            .iter()
            .zip(labels.clone())
            .zip(pens)
            .map(|((series, label), pen)| (series, label, pen))
            .collect(),
        shared(quantities, &cells),
    )
}

pub(super) fn speedup(quantities: &Quantities<'_>) -> Option<Chart> {
    let points = || quantities.analysis.scaling.iter().flat_map(|series| &series.points);
    let most = points().map(|point| point.workers as f64).reduce(f64::max)?;
    let (all, shared) = styled(quantities);
    let has_intervals =
        points().any(|point| point.speedup.is_some_and(|ratio| ratio.interval.is_some()));
    let intervals = if has_intervals { ", with 90% intervals" } else { "" };
    let mut chart = Chart {
        title: "Speed-up over the best serial run".to_owned(),
        notes: vec![shared, format!("in time to the target{intervals}")],
        x: Axis::new("workers", Warp::Log).at(points().map(|point| point.workers as f64)),
        y: Axis::new("speed-up", Warp::Log),
        higher_is_better: true,
        ..Chart::default()
    };
    for (series, label, pen) in all {
        let found = series.points.iter().filter_map(|point| {
            let Ratio { value, interval } = point.speedup?;
            let [low, high] = interval.unwrap_or([value; 2]);
            Some((point.workers as f64, MedianRange { median: value, low, high }))
        });
        let missed = series
            .points
            .iter()
            .filter(|point| point.speedup.is_none())
            .map(|point| point.workers as f64);
        chart.add(label, Series { pen, points: found.collect(), crosses: missed.collect() });
    }
    chart.notes.extend(
        points().any(|point| point.speedup.is_none()).then(|| "× marks a missed target".to_owned()),
    );
    chart.add("ideal", Series::through(Pen::guide(1), [(1.0, 1.0), (most, most)]));
    let roofs: BTreeMap<usize, f64> =
        points().filter_map(|point| Some((point.workers, point.roof_speedup?))).collect();
    if !roofs.is_empty() {
        chart.add(
            "only reading the rows",
            Series::through(
                Pen::guide(2),
                roofs.into_iter().map(|(count, roof)| (count as f64, roof)),
            ),
        );
    }
    Some(chart)
}

/// None without a cost for sharing.
pub(super) fn losses(quantities: &Quantities<'_>) -> Option<Chart> {
    quantities.analysis.scaling.first()?;
    let (all, shared) = styled(quantities);
    let mut chart = Chart {
        title: "From the ideal speed-up to the real one".to_owned(),
        notes: vec![shared, "the steepest fall is the bottleneck".to_owned()],
        x: Axis::of_names(
            "after each loss in turn",
            ["ideal", "overhead", "memory", "sharing", "epochs"].map(str::to_owned).into(),
        ),
        y: Axis::new("speed-up", Warp::Log),
        higher_is_better: true,
        ..Chart::default()
    };
    for (series, label, pen) in all {
        let point = &series.points[series.last_to_arrive()];
        let Some(losses) =
            point.losses().filter(|_| !quantities.cell(point.cell).shares_for_free())
        else {
            continue;
        };
        let (mut left, mut line) = (point.workers as f64, Vec::new());
        for loss in [1.0]
            .into_iter()
            .chain(losses.iter().map(|(_, loss)| *loss))
            .filter(|loss| loss.is_finite())
        {
            left /= loss;
            line.push((line.len() as f64, left));
        }
        let crosses = Vec::from_iter(point.only_baseline_arrives.then_some(4.0));
        chart.add(
            format!("{label} on {}", counted(point.workers, "worker")),
            Series { crosses, ..Series::through(pen, line) },
        );
    }
    chart.keys.first()?;
    chart.add("best serial run", Series::through(Pen::guide(1), [(-1.0, 1.0), (5.0, 1.0)]));
    Some(chart)
}
