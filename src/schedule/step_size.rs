//! A schedule in use.

use std::f64::consts::PI;

use super::Curve;

const REFRESHES_PER_EPOCH: u64 = 256;

/// The cosine schedule's factor, once this share of the budget is spent.
pub(crate) fn cosine(spent: f64) -> f64 {
    (1.0 + (PI * spent.min(1.0)).cos()) / 2.0
}

/// The step size as a function of the rows done, and of nothing else, so that every copy agrees.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StepSize {
    pub curve: Curve,
    base: f64,
    epoch_rows: u64,
    epochs: f64,
    /// The rows of the warm-up, and of one step.
    warmup_rows: f64,
    step_rows: f64,
    /// `cached` holds for rows from `from` to below `until`.
    cached: f32,
    from: u64,
    until: u64,
}

impl StepSize {
    pub fn new(curve: Curve, base: f64, epoch_rows: usize, epochs: f64) -> Self {
        let (warmup_rows, step_rows) = (0.0, 0.0);
        Self {
            curve,
            base,
            epoch_rows: epoch_rows as u64,
            epochs,
            warmup_rows,
            step_rows,
            cached: 0.0,
            from: 0,
            until: 0,
        }
    }

    /// Rises from zero over so many `epochs`, counting the `step_rows` of each step as done.
    pub fn with_warmup(self, epochs: f64, step_rows: f64) -> Self {
        Self { warmup_rows: epochs * self.epoch_rows as f64, step_rows, until: 0, ..self }
    }

    /// The step size after `rows` rows.
    #[inline]
    pub fn at(&mut self, rows: u64) -> f32 {
        if !(self.from..self.until).contains(&rows) {
            self.refresh(rows);
        }
        self.cached
    }

    /// The rows at which the latest answer of [`at`](Self::at) stops holding.
    #[inline]
    pub fn holds_until(&self) -> u64 {
        self.until
    }

    /// What the curve multiplies. The bold driver changes it, and so does a cosine over seconds.
    pub fn base(&self) -> f64 {
        self.base
    }

    pub fn set_base(&mut self, base: f64) {
        (self.base, self.until) = (base, 0);
    }

    fn refresh(&mut self, rows: u64) {
        let interval = (self.epoch_rows / REFRESHES_PER_EPOCH).max(1);
        let into_epoch = rows % self.epoch_rows;
        self.from = rows - into_epoch % interval;
        self.until = (self.from + interval).min(rows - into_epoch + self.epoch_rows);
        let e = self.from as f64 / self.epoch_rows as f64;
        let factor = match self.curve {
            Curve::Constant | Curve::BoldDriver { .. } | Curve::Armijo { .. } => {
                (self.from, self.until) = (0, u64::MAX);
                1.0
            }
            // The nudge keeps 0.3 / 0.1 from rounding down to 2.
            Curve::Step { factor, every } => factor.powf((e / every + 1e-9).floor()),
            Curve::Inverse { power } => (1.0 + e).powf(-power),
            Curve::Cosine => cosine(e / self.epochs),
        };
        let warm_from = (self.warmup_rows - self.step_rows).ceil() as u64;
        let mut warmth = 1.0;
        if rows < warm_from {
            (self.from, self.until, warmth) =
                (rows, rows + 1, (rows as f64 + self.step_rows) / self.warmup_rows);
        } else {
            self.from = self.from.max(warm_from);
        }
        self.cached = (self.base * factor * warmth) as f32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_falls_exactly_at_the_end_of_an_epoch() {
        let mut lr = StepSize::new(Curve::Step { factor: 0.5, every: 1.0 }, 1.0, 100_003, 5.0);
        assert_eq!([100_002, 100_003, 200_006, 0].map(|rows| lr.at(rows)), [1.0, 0.5, 0.25, 1.0]);
    }

    #[test]
    fn the_value_does_not_depend_on_earlier_questions() {
        let fresh = StepSize::new(Curve::Cosine, 1.0, 5_000, 2.0);
        let mut used = fresh;
        let values: Vec<f32> = (0..10_000).map(|rows| used.at(rows)).collect();
        assert!((0..10_000).all(|rows| { fresh }.at(rows) == values[rows as usize]));
        assert!(values[..5_000].chunk_by(|a, b| a == b).count() >= 100);
    }
}
