//! A run's curve, and the figures that are read from it.

use super::Logged;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;

/// The points whose mean must be at the target.
pub(super) const WINDOW: usize = 5;

/// The state of a run at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    /// Rows processed, over the rows of the training set.
    pub epoch: f64,
    /// Steps applied.
    pub updates: u64,
    /// The training clock.
    pub seconds: f64,
    /// The step size. None for Newton's method.
    pub lr: Option<f64>,
    /// The objective on all the training rows. Not finite only if the run diverged.
    #[serde(deserialize_with = "null_as_nan")]
    pub objective: f64,
    /// 0 at the optimum, and 1 for the best constant prediction. None if no optimum is known.
    pub gap: Option<f64>,
    /// What the workers have sent so far. Zero if they share their memory. The first release did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// If workers keep their own models, the mean squared distance of those from their mean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consensus: Option<f64>,
    /// The RMSE or the accuracy on the training rows, where held-out rows were scored too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub train: Option<f64>,
    /// Likewise on the validation rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation: Option<f64>,
    /// The mean loss on the validation rows, without any penalty. Early stopping goes by it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation_loss: Option<f64>,
    /// The RMSE or the accuracy on the test rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<f64>,
    /// The objective less its optimum, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excess: Option<f64>,
    /// The row gradients that all the workers have computed, whether or not they were used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub samples: Option<u64>,
    /// Under `--measure gradient`, the squared norm of the objective's gradient.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gradient: Option<f64>,
    /// Under `--measure distance`, the squared distance from the solution.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distance: Option<f64>,
    /// Your own [measures](crate::Measure), by name.
    #[serde(flatten)]
    pub measures: BTreeMap<String, Option<f64>>,
    /// The value of the target's measure, unless that is the gap.
    #[serde(skip)]
    pub(crate) aim: Option<Option<f64>>,
}

/// What only grows along a run.
pub(crate) const ALONG_A_RUN: [&str; 6] =
    ["epochs", "seconds", "updates", "samples", "bytes", "bits"];

/// A field of point number `at` by its name, or a figure that was logged there.
pub(crate) fn traced(trace: &[Point], logged: &Logged, at: usize, name: &str) -> Option<f64> {
    let point = &trace[at];
    match name {
        "epochs" => Some(point.epoch),
        "seconds" => Some(point.seconds),
        "updates" => Some(point.updates as f64),
        "bytes" => point.bytes.map(|bytes| bytes as f64),
        "gap" => point.gap,
        "objective" => Some(point.objective),
        "consensus" => point.consensus,
        "train" => point.train,
        "validation" => point.validation,
        "test" => point.test,
        _ if logged.contains_key(name) => *logged[name].get(at)?,
        "bits" => point.bytes.map(|bytes| 8.0 * bytes as f64),
        "lr" => point.lr,
        "validation_loss" | "validation-loss" => point.validation_loss,
        "excess" => point.excess,
        "samples" => point.samples.map(|samples| samples as f64),
        "gradient" => point.gradient,
        "distance" => point.distance,
        own => *point.measures.get(own)?,
    }
}

/// Makes the `measure`, if there is one, what the target is for at the points from `first` on.
pub(crate) fn aim_at(trace: &mut [Point], logged: &Logged, first: usize, measure: Option<&str>) {
    for at in first..trace.len() {
        trace[at].aim = measure.map(|name| traced(trace, logged, at, name));
    }
}

impl Point {
    /// The value that the target is for.
    pub(crate) fn level(&self) -> Option<f64> {
        self.aim.unwrap_or(self.gap)
    }

    /// Whether the step before it is a run's first or one of Newton's, which may fall by many decades.
    pub(crate) fn ends_a_leap(&self) -> bool {
        self.updates == 1 || (self.updates > 1 && self.lr.is_none())
    }
}

/// JSON has no NaN or infinity, so they are written as null.
pub(crate) fn null_as_nan<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or(f64::NAN))
}

/// When a run reached a gap.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reached {
    /// Epochs.
    pub epoch: f64,
    /// Seconds on the training clock.
    pub seconds: f64,
    /// The bytes that the workers had sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<f64>,
}

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Stop {
    /// It did all its epochs.
    Epochs,
    /// It reached the target gap, and was asked to stop there.
    Target,
    /// The objective stopped falling.
    Tolerance,
    /// Its time ran out.
    Time,
    /// The objective was not finite, or a million times both its start and a constant prediction's.
    Diverged,
    /// The observer asked it to stop.
    Interrupted,
    /// The validation loss had not fallen for `--early-stop` epochs.
    #[serde(rename = "early-stop")]
    #[strum(serialize = "early-stop")]
    EarlyStop,
    /// It made all its updates.
    Updates,
    /// Every worker had left.
    Left,
}

/// Whether the first of `points` is at the target, and so is the mean of up to five from it.
pub(super) fn holds_from(points: &[Point], target: f64) -> bool {
    let window = &points[..points.len().min(WINDOW)];
    let sum: Option<f64> = window.iter().map(Point::level).sum();
    points[0].level().is_some_and(|gap| gap <= target)
        && sum.is_some_and(|sum| sum <= target * window.len() as f64)
}

/// When the gap first fell to `target` and stayed about there, by log interpolation.
pub(crate) fn reached(trace: &[Point], target: f64) -> Option<Reached> {
    let at = (0..trace.len()).find(|at| holds_from(&trace[*at..], target))?;
    let (before, point) = (&trace[at.saturating_sub(1)], &trace[at]);
    let share = match (before.level().unwrap_or(target), point.level()?) {
        (above, below) if above > target && below > 0.0 => {
            (above / target).ln() / (above / below).ln()
        }
        _ => 1.0,
    };
    let between = |from: f64, to: f64| from + share * (to - from);
    Some(Reached {
        epoch: between(before.epoch, point.epoch),
        seconds: between(before.seconds, point.seconds),
        bytes: before
            .bytes
            .zip(point.bytes)
            .map(|(from, to)| between(from as f64, to as f64).round()),
    })
}

/// What it cost a run to reach `target`, as both tuning and reports count it.
///
/// A run that diverged or ended worse than it began has not reached it. If a run's first step or one
/// of Newton's jumps past the target, that whole step counts: it may fall by so many decades that
/// interpolation would credit it with a small part of its cost.
pub(crate) fn cost_to_reach(trace: &[Point], stop: Stop, target: f64) -> Option<Reached> {
    let (start, tail) = (trace.iter().find_map(Point::level)?, tail_mean(trace, Point::level)?);
    let crossing =
        reached(trace, target).filter(|_| stop != Stop::Diverged && tail <= start.max(target))?;
    let after = trace.iter().find(|point| point.epoch >= crossing.epoch);
    let jump = after.filter(|after| after.ends_a_leap());
    Some(jump.map_or(crossing, |end| Reached {
        epoch: end.epoch,
        seconds: end.seconds,
        bytes: end.bytes.map(|bytes| bytes as f64),
    }))
}

/// The mean of `value` over the points in the last tenth of the run's rows.
pub(crate) fn tail_mean(trace: &[Point], value: impl Fn(&Point) -> Option<f64>) -> Option<f64> {
    let start = 0.9 * trace.last()?.epoch;
    let tail = &trace[trace.partition_point(|point| point.epoch < start)..];
    let mean = tail.iter().map(value).sum::<Option<f64>>()? / tail.len() as f64;
    mean.is_finite().then_some(mean)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trace(gaps: &[f64]) -> Vec<Point> {
        let point = |(at, gap): (usize, &f64)| Point {
            epoch: at as f64,
            updates: at as u64,
            seconds: 10.0 * at as f64,
            lr: None,
            objective: *gap,
            gap: Some(*gap),
            ..Point::default()
        };
        gaps.iter().enumerate().map(point).collect()
    }

    fn epoch(gaps: &[f64]) -> Option<f64> {
        reached(&trace(gaps), 0.01).map(|reached| (reached.epoch * 1e9).round() / 1e9)
    }

    #[test]
    fn the_crossing_is_interpolated_on_the_log_gap() {
        let reached = reached(&trace(&[1.0, 0.1, 0.001]), 0.01).unwrap();
        assert!((reached.epoch - 1.5).abs() < 1e-12 && (reached.seconds - 15.0).abs() < 1e-12);
    }

    #[test]
    fn a_lucky_dip_does_not_count() {
        assert_eq!(epoch(&[1.0, 0.001, 0.5, 0.5, 0.5, 0.1, 0.001, 0.001]), Some(5.5));
        assert_eq!(epoch(&[1.0, 0.001, 0.5]), None);
    }

    #[test]
    fn nothing_is_interpolated_from_a_point_below_the_target_or_to_a_gap_of_zero() {
        assert_eq!(epoch(&[1.0, 0.009, 0.001, 0.039, 0.001, 0.001, 0.001]), Some(2.0));
        assert_eq!(epoch(&[1.0, 0.0]), Some(1.0));
    }

    #[test]
    fn the_tail_is_the_last_tenth() {
        let gaps: Vec<f64> = (0..=20).map(f64::from).collect();
        assert_eq!(tail_mean(&trace(&gaps), |point| point.gap), Some(19.0));
    }
}
