//! Adam and its variants.
//!
//! `m` and `v` are moving averages of `g` and `g^2`. Their corrections for starting at zero are
//! `m' = m / (1 - beta1^t)` and `v' = v / (1 - beta2^t)`. NAdam and AMSGrad follow optax, not PyTorch.

use super::{Decay, Rule};

/// A moving average, with what its correction needs.
#[derive(Clone, Copy)]
pub(super) struct Average {
    decay: Decay,
    log_beta: f64,
    /// From this update on, the correction rounds to 1.
    settled: u64,
}

impl Average {
    pub fn new(beta: f64) -> Self {
        let settled = (f64::from(f32::EPSILON / 4.0).ln() / beta.ln()).ceil() as u64;
        Self { decay: Decay::new(beta), log_beta: beta.ln(), settled }
    }

    /// `1 / (1 - beta^t)`. Computing the power at every step would nearly double an epoch.
    #[inline(always)]
    fn correction(&self, t: u64) -> f32 {
        if t >= self.settled { 1.0 } else { (-1.0 / (t as f64 * self.log_beta).exp_m1()) as f32 }
    }
}

/// The options that the family shares.
pub(super) struct Moments {
    pub first: Average,
    pub second: Average,
    pub eps: f32,
}

#[derive(Clone, Copy)]
pub(super) struct Corrected {
    first: Decay,
    second: Decay,
    /// lr, times the correction of `m`.
    lr: f32,
    steady_lr: f32,
    second_correction: f32,
    eps: f32,
}

impl Moments {
    #[inline(always)]
    fn at(&self, lr: f32, t: u64) -> Corrected {
        Corrected {
            first: self.first.decay,
            second: self.second.decay,
            lr: lr * self.first.correction(t),
            steady_lr: lr,
            second_correction: self.second.correction(t),
            eps: self.eps,
        }
    }
}

impl Corrected {
    /// Updates `v`, and returns `v'`.
    #[inline(always)]
    fn variance(self, v: &mut f32, g: f32) -> f32 {
        self.second.update(v, g * g) * self.second_correction
    }
}

/// `lr m' / (sqrt(v') + eps)` (Kingma and Ba, 2015).
pub(super) struct Adam(pub Moments);

impl Rule<2> for Adam {
    type Coefficients = Corrected;

    #[inline(always)]
    fn prepare(&self, lr: f32, t: u64) -> Corrected {
        self.0.at(lr, t)
    }

    #[inline(always)]
    fn step(c: Corrected, g: f32, [m, v]: &mut [f32; 2]) -> f32 {
        c.lr * c.first.update(m, g) / (c.variance(v, g).sqrt() + c.eps)
    }

    #[inline(always)]
    fn step_size(c: Self::Coefficients, [_, v]: &[f32; 2]) -> Option<f32> {
        Some(c.steady_lr / ((v * c.second_correction).sqrt() + c.eps))
    }
}

/// `v = max(beta2 v, |g| + eps); lr m' / v` (Kingma and Ba, 2015).
pub(super) struct AdaMax(pub Moments);

impl Rule<2> for AdaMax {
    type Coefficients = Corrected;

    #[inline(always)]
    fn prepare(&self, lr: f32, t: u64) -> Corrected {
        self.0.at(lr, t)
    }

    #[inline(always)]
    fn step(c: Corrected, g: f32, [m, v]: &mut [f32; 2]) -> f32 {
        *v = (c.second.old * *v).max(g.abs() + c.eps);
        c.lr * c.first.update(m, g) / *v
    }

    #[inline(always)]
    fn step_size(c: Self::Coefficients, [_, v]: &[f32; 2]) -> Option<f32> {
        Some(c.steady_lr / v)
    }
}

/// Adam with `m' = beta1 m / (1 - beta1^(t+1)) + (1 - beta1) g / (1 - beta1^t)` (Dozat, 2016).
pub(super) struct NAdam(pub Moments);

impl Rule<2> for NAdam {
    /// The second is lr times the next update's correction of `m`.
    type Coefficients = (Corrected, f32);

    #[inline(always)]
    fn prepare(&self, lr: f32, t: u64) -> (Corrected, f32) {
        (self.0.at(lr, t), lr * self.0.first.correction(t + 1))
    }

    #[inline(always)]
    fn step((c, next_lr): (Corrected, f32), g: f32, [m, v]: &mut [f32; 2]) -> f32 {
        let ahead = next_lr * c.first.old * c.first.update(m, g) + c.lr * c.first.new * g;
        ahead / (c.variance(v, g).sqrt() + c.eps)
    }

    #[inline(always)]
    fn step_size((c, _): Self::Coefficients, state: &[f32; 2]) -> Option<f32> {
        Adam::step_size(c, state)
    }
}

/// Adam with the running maximum of `v'` (Reddi, Kale and Kumar, 2018).
pub(super) struct AmsGrad(pub Moments);

impl Rule<3> for AmsGrad {
    type Coefficients = Corrected;

    #[inline(always)]
    fn prepare(&self, lr: f32, t: u64) -> Corrected {
        self.0.at(lr, t)
    }

    #[inline(always)]
    fn step(c: Corrected, g: f32, [m, v, peak]: &mut [f32; 3]) -> f32 {
        *peak = peak.max(c.variance(v, g));
        c.lr * c.first.update(m, g) / (peak.sqrt() + c.eps)
    }

    #[inline(always)]
    fn step_size(c: Self::Coefficients, [.., peak]: &[f32; 3]) -> Option<f32> {
        Some(c.steady_lr / (peak.sqrt() + c.eps))
    }
}
