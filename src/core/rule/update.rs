//! What one step does to one coordinate. Every fused loop and the general path inline this.

use std::array::from_fn;

use super::Rule;
use crate::core::objective::Penalty;

/// What all the coordinates of one step share.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub lr: f32,
    /// The update's number, from 1.
    pub t: u64,
    /// Multiplies the rule's step, which an adaptive rule cannot cancel as it would a factor on the gradient.
    pub scale: f32,
    /// The terms that the gradient lacks.
    pub penalty: Penalty<f32>,
    /// Whether the penalty is applied implicitly. On sparse rows a rare coordinate pays it seldom, and so
    /// at a rate that would overshoot.
    pub is_damped: bool,
}

/// A step of one rule.
pub(crate) struct Updater<R: Rule<STATE>, const STATE: usize> {
    step: Step,
    coefficients: R::Coefficients,
}

impl<R: Rule<STATE>, const STATE: usize> Updater<R, STATE> {
    #[inline(always)]
    pub fn new(rule: &R, step: Step) -> Self {
        Self { step, coefficients: rule.prepare(step.lr, step.t) }
    }

    /// What to subtract from `N` parameters, whose gradients are `g`.
    ///
    /// `factors` multiply their step sizes, which differ if they are lanes. Only a built-in rule is known to be
    /// linear in that. `penalized` has their values, and the rate at which each pays the penalty. Every branch is outside the
    /// loops over `N`, and the arrays cannot alias, so that each loop becomes vector instructions.
    #[inline(always)]
    pub fn steps<const N: usize>(
        &self,
        mut g: [f32; N],
        factors: [f32; N],
        penalized: Option<([f32; N], [f32; N])>,
        planes: &mut [[f32; N]; STATE],
    ) -> [f32; N] {
        let Step { lr, scale, penalty, is_damped, .. } = self.step;
        let mut damping = [1.0; N];
        if let Some((w, rates)) = penalized {
            penalty.add_gradient(&mut g, w, rates);
            if is_damped {
                for at in 0..N {
                    // The division does not wait for the parameter, which may only just have been written.
                    damping[at] /= penalty.damping(lr * factors[at], rates[at]);
                    g[at] *= damping[at];
                }
            }
        }
        for at in 0..N {
            let mut state = from_fn(|plane| planes[plane][at]);
            g[at] = scale * factors[at] * R::step(self.coefficients, g[at], &mut state);
            for (plane, value) in planes.iter_mut().zip(state) {
                plane[at] = value;
            }
        }
        if let Some((w, rates)) = penalized
            && penalty.l1 > 0.0
        {
            for at in 0..N {
                let size = R::step_size(self.coefficients, &from_fn(|plane| planes[plane][at]))
                    .unwrap_or(lr);
                g[at] = penalty.shrink(
                    g[at],
                    w[at],
                    scale * factors[at] * size * rates[at] * damping[at],
                );
            }
        }
        g
    }

    /// As [`steps`](Self::steps), for one parameter.
    #[inline(always)]
    pub fn step(&self, g: f32, penalized: Option<(f32, f32)>, state: &mut [f32; STATE]) -> f32 {
        let mut planes = from_fn(|plane| [state[plane]]);
        let [step] = self.steps([g], [1.0], penalized.map(|(w, rate)| ([w], [rate])), &mut planes);
        *state = from_fn(|plane| planes[plane][0]);
        step
    }
}
