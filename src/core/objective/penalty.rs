//! The penalties on the weights. Each has its value and its part in a step here, and nowhere else.

/// `l2 w^2 / 2 + l1 |w| + nonconvex w^2 / (1 + w^2)`, for each penalized parameter w.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Penalty<T = f64> {
    pub l2: T,
    pub l1: T,
    pub nonconvex: T,
}

impl Penalty {
    pub fn is_none(self) -> bool {
        self == Self::default()
    }

    /// Whether its part in a step is proportional to the parameter, so that a step can be taken in pieces.
    pub fn is_linear(self) -> bool {
        self.l1 == 0.0 && self.nonconvex == 0.0
    }

    pub fn value(self, w: f64) -> f64 {
        let square = w * w;
        self.l2 / 2.0 * square + self.l1 * w.abs() + self.nonconvex * square / (1.0 + square)
    }

    /// The smallest subgradient at `w` of a loss whose gradient is `g`, with the penalty.
    pub fn subgradient(self, g: f64, w: f64) -> f64 {
        let smooth = g + self.l2 * w + self.nonconvex * 2.0 * w / (1.0 + w * w).powi(2);
        if w == 0.0 {
            smooth - smooth.clamp(-self.l1, self.l1)
        } else {
            smooth + self.l1.copysign(w)
        }
    }

    /// For the loops.
    pub fn rounded(self) -> Penalty<f32> {
        Penalty { l2: self.l2 as f32, l1: self.l1 as f32, nonconvex: self.nonconvex as f32 }
    }
}

impl Penalty<f32> {
    #[inline(always)]
    pub fn times(self, factor: f32) -> Self {
        Self { l2: factor * self.l2, l1: factor * self.l1, nonconvex: factor * self.nonconvex }
    }

    /// What remains to be applied to a gradient that has the smooth terms already.
    pub fn unsmooth(self) -> Self {
        Self { l1: self.l1, ..Self::default() }
    }

    /// What divides the gradient of a coordinate that pays at this `rate`, so that a rare one does not overshoot.
    /// The nonconvex term is damped only for its rarity, so a full batch follows its exact gradient.
    #[inline(always)]
    pub fn damping(self, lr: f32, rate: f32) -> f32 {
        let by_l2 = 1.0 + lr * self.l2 * rate;
        if self.nonconvex > 0.0 {
            by_l2 + 2.0 * lr * self.nonconvex * (rate - 1.0).max(0.0)
        } else {
            by_l2
        }
    }

    /// Adds the smooth terms' gradient at `w`, times `rates`, to `g`.
    #[inline(always)]
    pub fn add_gradient<const N: usize>(self, g: &mut [f32; N], w: [f32; N], rates: [f32; N]) {
        for at in 0..N {
            g[at] += self.l2 * rates[at] * w[at];
        }
        if self.nonconvex > 0.0 {
            for at in 0..N {
                g[at] += self.nonconvex * rates[at] * 2.0 * w[at] / (1.0 + w[at] * w[at]).powi(2);
            }
        }
    }

    /// Lengthens a `step` from `w` by the proximal step of the rest, for this step `size`.
    #[inline(always)]
    pub fn shrink(self, step: f32, w: f32, size: f32) -> f32 {
        let (moved, threshold) = (w - step, self.l1 * size);
        // Whether a weight is at zero is as good as random, so this is written to compile to no branch.
        let below = if moved < threshold { moved } else { threshold };
        w - (moved - if below > -threshold { below } else { -threshold })
    }
}
