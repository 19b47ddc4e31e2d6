//! Models whose scores are linear and whose loss is smooth and convex: those with an exact optimum.

use crate::core::objective::Loss;

/// Its parameters are `outputs` weights for each feature, then `outputs` intercepts.
#[derive(Clone, Copy)]
pub(crate) struct Glm {
    pub features: usize,
    pub outputs: usize,
    pub intercept: bool,
    pub link: Link,
}

/// The loss of one row's scores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Link {
    Single(Loss),
    /// Cross-entropy, with a score for each class.
    Softmax,
}

impl Link {
    #[inline]
    pub fn value(self, scores: impl Iterator<Item = f64> + Clone, label: f32) -> f64 {
        let score = |at: usize| scores.clone().nth(at).unwrap_or(f64::NAN);
        match self {
            Self::Single(loss) => loss.value(score(0), label),
            Self::Softmax => {
                let top = scores.clone().fold(f64::MIN, f64::max);
                top - score(label as usize)
                    + scores.clone().map(|score| (score - top).exp()).sum::<f64>().ln()
            }
        }
    }

    /// Replaces the scores by the loss's slopes, times `share`.
    #[inline]
    pub fn to_slopes(self, scores: &mut [f32], label: f32, share: f32) {
        let Self::Single(loss) = self else {
            let top = scores.iter().copied().fold(f32::MIN, f32::max);
            // The floor keeps denormal numbers, which are slow, out of the gradient.
            scores.iter_mut().for_each(|score| {
                *score = if *score - top < -30.0 { 0.0 } else { (*score - top).exp() }
            });
            let scale = share / scores.iter().sum::<f32>();
            scores.iter_mut().for_each(|weight| *weight *= scale);
            scores[label as usize] -= share;
            return;
        };
        scores[0] = share * loss.slope(scores[0], label);
    }

    /// Writes the slopes, and the curvatures that stand for the Hessian: the second derivative of a single
    /// score, or the classes' probabilities. See [`Loss::derivatives`] for `damping`.
    pub fn expand(
        self,
        scores: &[f64],
        label: f32,
        damping: f64,
        slopes: &mut [f64],
        curvatures: &mut [f64],
    ) {
        let Self::Single(loss) = self else {
            let log_sum = self.value(scores.iter().copied(), 0.0) + scores[0];
            curvatures
                .iter_mut()
                .zip(scores)
                .for_each(|(curvature, score)| *curvature = (score - log_sum).exp());
            slopes.copy_from_slice(curvatures);
            slopes[label as usize] -= 1.0;
            return;
        };
        (slopes[0], curvatures[0]) = loss.derivatives(scores[0], label, damping);
    }

    /// An entry of the Hessian's diagonal.
    #[inline]
    pub fn diagonal(self, curvature: f64) -> f64 {
        if self == Self::Softmax { curvature * (1.0 - curvature) } else { curvature }
    }

    /// Multiplies `v` by the Hessian.
    #[inline]
    pub fn curve(self, curvatures: &[f64], v: &mut [f64]) {
        let mean = if self == Self::Softmax {
            curvatures.iter().zip(&*v).map(|(p, v)| p * v).sum()
        } else {
            0.0
        };
        v.iter_mut().zip(curvatures).for_each(|(v, curvature)| *v = curvature * (*v - mean));
    }

    /// Whether the scores strictly favour the row's own class.
    pub fn is_right(self, scores: &[f64], label: f32) -> bool {
        match self {
            Self::Single(loss) => loss.classifies() && scores[0] * (f64::from(label) - 0.5) > 0.0,
            Self::Softmax => {
                scores.iter().filter(|score| **score >= scores[label as usize]).count() == 1
            }
        }
    }
}
