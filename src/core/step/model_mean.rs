//! The mean of the workers' own models, and how far they are from it.

/// Every engine adds the models in worker order, and so gets the same bits.
#[derive(Default)]
pub(crate) struct ModelMean {
    sums: Vec<f64>,
    /// Of each parameter, so that the loop has no sum that it must wait for.
    squares: Vec<f64>,
    models: usize,
}

impl ModelMean {
    pub fn add(&mut self, model: &[f32]) {
        self.sums.resize(model.len(), 0.0);
        self.squares.resize(model.len(), 0.0);
        for ((sum, square), w) in self.sums.iter_mut().zip(&mut self.squares).zip(model) {
            *sum += f64::from(*w);
            *square += f64::from(*w).powi(2);
        }
        self.models += 1;
    }

    pub fn write(&self, mean: &mut [f32]) {
        mean.iter_mut()
            .zip(&self.sums)
            .for_each(|(mean, sum)| *mean = (sum / self.models as f64) as f32);
    }

    /// The mean squared distance from the mean. None if there are no models, or they are not finite.
    pub fn consensus(&self) -> Option<f64> {
        let models = self.models as f64;
        let variances = self
            .sums
            .iter()
            .zip(&self.squares)
            .map(|(sum, square)| square / models - (sum / models).powi(2));
        let total: f64 = variances.sum();
        (self.models > 0 && total.is_finite()).then_some(total.max(0.0))
    }
}
