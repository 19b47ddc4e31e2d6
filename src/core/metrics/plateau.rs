//! `--tol`: telling an objective that has stopped falling from one that is rising or swinging.

use super::Point;

/// Epochs without progress that stop a stochastic run.
const PATIENCE: u32 = 5;
/// How far sampling noise may lift the objective above its best, as a share of its fall so far.
const NOISE: f64 = 0.05;

/// Follows the objective from one epoch's end to the next.
pub(crate) struct Plateau {
    tol: f64,
    /// Whether every step sees all the rows, so that nothing is put down to noise.
    is_exact: bool,
    start: f64,
    best: f64,
    previous: (f64, u64, f64),
    /// The latest epochs in a row that stayed near the best, and that rose by more than `tol`.
    flat: u32,
    rising: u32,
}

impl Plateau {
    pub fn new(tol: f64, is_exact: bool, first: &Point) -> Self {
        let start = first.objective;
        Self {
            tol,
            is_exact,
            start,
            best: start,
            previous: (first.epoch, first.updates, start),
            flat: 0,
            rising: 0,
        }
    }

    /// Takes the trace's next point, and returns whether the run has converged there.
    pub fn is_reached(&mut self, point: &Point) -> bool {
        let (epoch, updates, objective) = self.previous;
        if point.epoch.floor() == epoch.floor() || point.updates == updates {
            return false;
        }
        let (above_best, change) = (point.objective - self.best, point.objective - objective);
        let is_flat = match self.is_exact {
            true => above_best.abs() < self.tol && change.abs() < self.tol,
            false => {
                above_best > -self.tol && above_best < self.tol + NOISE * (self.start - self.best)
            }
        };
        self.flat = if is_flat { self.flat + 1 } else { 0 };
        self.rising = if change >= self.tol { self.rising + 1 } else { 0 };
        (self.best, self.previous) =
            (self.best.min(point.objective), (point.epoch, point.updates, point.objective));
        self.flat >= if self.is_exact { 1 } else { PATIENCE } && self.rising < PATIENCE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The epoch at which a run with these objectives stops.
    fn stop(is_exact: bool, objectives: &[f64]) -> Option<usize> {
        let point = |at: usize| Point {
            bytes: None,
            consensus: None,
            train: None,
            validation: None,
            validation_loss: None,
            test: None,
            epoch: at as f64,
            updates: at as u64,
            seconds: 0.0,
            lr: None,
            objective: objectives[at],
            ..Point::default()
        };
        let mut plateau = Plateau::new(0.01, is_exact, &point(0));
        (1..objectives.len()).find(|at| plateau.is_reached(&point(*at)))
    }

    #[test]
    fn noise_about_the_best_is_convergence_but_a_rise_or_a_swing_is_not() {
        assert_eq!(stop(false, &[10.0, 1.0, 1.1, 1.05, 1.2, 0.995, 1.1]), Some(6));
        assert_eq!(stop(false, &[10.0, 1.0, 1.02, 1.04, 1.08, 1.16, 1.32, 1.64]), None);
        assert_eq!(stop(false, &[10.0, 1.0, 2.0, 3.0, 2.0, 1.5, 1.1, 0.5]), None);
        assert_eq!(stop(false, &[10.0, 12.0, 11.0, 13.0, 12.0, 14.0, 13.0]), None);
        assert_eq!(stop(true, &[10.0, 1.0, 1.1, 1.001, 0.5, 0.499]), Some(5));
    }
}
