//! Plain SGD, and the rules that add momentum to it.

use super::{Decay, Rule};

/// `lr g`
pub(crate) struct Sgd;

impl Rule<0> for Sgd {
    type Coefficients = f32;

    fn prepare(&self, lr: f32, _t: u64) -> f32 {
        lr
    }

    #[inline(always)]
    fn step(lr: f32, g: f32, []: &mut [f32; 0]) -> f32 {
        lr * g
    }

    #[inline(always)]
    fn step_size(lr: Self::Coefficients, _: &[f32; 0]) -> Option<f32> {
        Some(lr)
    }
}

/// `m = beta m + (1 - beta) g; lr m` (Polyak, 1964).
///
/// The average keeps the best lr nearly independent of beta. PyTorch sums, so its lr is this one
/// times `1 - beta`.
pub(super) struct Momentum(pub Decay);

impl Rule<1> for Momentum {
    type Coefficients = (f32, Decay);

    fn prepare(&self, lr: f32, _t: u64) -> (f32, Decay) {
        (lr, self.0)
    }

    #[inline(always)]
    fn step((lr, decay): (f32, Decay), g: f32, [m]: &mut [f32; 1]) -> f32 {
        lr * decay.update(m, g)
    }

    #[inline(always)]
    fn step_size((lr, _): Self::Coefficients, _: &[f32; 1]) -> Option<f32> {
        Some(lr)
    }
}

/// `m = beta m + g; lr (g + beta m)` (Nesterov, 1983).
///
/// The parameters stand at the look-ahead point, so no second gradient is needed. `m` is a sum.
pub(super) struct Nesterov {
    pub beta: f32,
}

impl Rule<1> for Nesterov {
    type Coefficients = (f32, f32);

    fn prepare(&self, lr: f32, _t: u64) -> (f32, f32) {
        (lr, self.beta)
    }

    #[inline(always)]
    fn step((lr, beta): (f32, f32), g: f32, [m]: &mut [f32; 1]) -> f32 {
        *m = beta * *m + g;
        lr * (g + beta * *m)
    }

    #[inline(always)]
    fn step_size((lr, beta): Self::Coefficients, _: &[f32; 1]) -> Option<f32> {
        Some(lr / (1.0 - beta))
    }
}
