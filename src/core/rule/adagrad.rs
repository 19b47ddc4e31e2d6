//! Rules that divide each coordinate by the size of its past gradients.
//!
//! eps sits under the root, as in optax. PyTorch adds it outside for AdaGrad and RMSProp.

use super::{Decay, Rule};

/// `v += g^2; lr g / sqrt(v + eps)` (Duchi, Hazan and Singer, 2011).
///
/// An f32 sum of 2^24 like terms would stop growing. So a long run adds up to half of the sum's last
/// digit to each term, or takes it away, which makes the rounding unbiased and needs no more state.
pub(super) struct AdaGrad {
    pub eps: f32,
}

/// Up to this update, rounding to the nearest loses nothing that matters.
const UNDITHERED: u64 = 1 << 16;
/// 2^64 over the golden ratio, whose multiples spread evenly over the `i64`s.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
const EXPONENT: u32 = 0x7f80_0000;

impl Rule<1> for AdaGrad {
    /// The third is the dither, as a share of the power of two below the sum.
    type Coefficients = (f32, f32, f32);

    #[inline(always)]
    fn prepare(&self, lr: f32, t: u64) -> (f32, f32, f32) {
        let draw = if t > UNDITHERED { t.wrapping_mul(GOLDEN).cast_signed() } else { 0 };
        (lr, self.eps, draw as f32 * (f32::EPSILON / u64::MAX as f32))
    }

    #[inline(always)]
    fn step((lr, eps, dither): (f32, f32, f32), g: f32, [v]: &mut [f32; 1]) -> f32 {
        *v += g * g + dither * f32::from_bits(v.to_bits() & EXPONENT);
        lr * g / (*v + eps).sqrt()
    }

    #[inline(always)]
    fn step_size((lr, eps, _): Self::Coefficients, [v]: &[f32; 1]) -> Option<f32> {
        Some(lr / (v + eps).sqrt())
    }
}

/// `v = beta v + (1 - beta) g^2; lr g / sqrt(v + eps)` (Tieleman and Hinton, 2012).
#[derive(Clone, Copy)]
pub(super) struct RmsProp {
    pub decay: Decay,
    pub eps: f32,
}

impl Rule<1> for RmsProp {
    type Coefficients = (f32, Self);

    fn prepare(&self, lr: f32, _t: u64) -> (f32, Self) {
        (lr, *self)
    }

    #[inline(always)]
    fn step((lr, rule): (f32, Self), g: f32, [v]: &mut [f32; 1]) -> f32 {
        lr * g / (rule.decay.update(v, g * g) + rule.eps).sqrt()
    }

    #[inline(always)]
    fn step_size((lr, rule): Self::Coefficients, [v]: &[f32; 1]) -> Option<f32> {
        Some(lr / (v + rule.eps).sqrt())
    }
}

/// `v` as RMSProp; `d = g sqrt((u + eps) / (v + eps)); u = beta2 u + (1 - beta2) d^2; lr d`
/// (Zeiler, 2012, where lr is 1).
#[derive(Clone, Copy)]
pub(super) struct AdaDelta {
    pub gradients: Decay,
    pub steps: Decay,
    pub eps: f32,
}

impl Rule<2> for AdaDelta {
    type Coefficients = (f32, Self);

    fn prepare(&self, lr: f32, _t: u64) -> (f32, Self) {
        (lr, *self)
    }

    #[inline(always)]
    fn step((lr, rule): (f32, Self), g: f32, [v, u]: &mut [f32; 2]) -> f32 {
        let d = g * ((*u + rule.eps) / (rule.gradients.update(v, g * g) + rule.eps)).sqrt();
        rule.steps.update(u, d * d);
        lr * d
    }

    #[inline(always)]
    fn step_size((lr, rule): Self::Coefficients, [v, u]: &[f32; 2]) -> Option<f32> {
        Some(lr * ((u + rule.eps) / (v + rule.eps)).sqrt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adagrads_sum_keeps_growing_where_an_f32_would_stop() {
        const START: u64 = 1 << 26;
        let (rule, mut v) = (AdaGrad { eps: 0.0 }, [START as f32]);
        for t in START..START + 1_000_000 {
            AdaGrad::step(rule.prepare(1.0, t), if t % 2 == 0 { 1.0 } else { 0.0 }, &mut v);
        }
        assert!(((v[0] - START as f32) / 500_000.0 - 1.0).abs() < 0.01, "{v:?}");
    }
}
