//! Models: the loss of some rows, and its gradient.

mod batch;
mod catalogue;
mod factors;
mod glm;
mod gradient_check;
mod linear;
mod network;
mod passes;
#[cfg(test)]
mod tests;

pub use batch::{Batch, Row};
pub(crate) use catalogue::Family;
pub use catalogue::{AnyModel, Setup};
pub(crate) use glm::{Glm, Link};
pub(crate) use gradient_check::check_gradient;
pub(crate) use passes::{over_chunks, sum_over_rows};
use rand::Rng;

use crate::core::kernel::{Drawn, Kernels};
use crate::core::objective::{Form, Shape, Touched};
use crate::problem::data::Dataset;
use crate::support::random::Random;

/// A differentiable model. It sees plain slices, whatever the rule, strategy and engine.
///
/// [`AnyModel::new`] makes it a setting. Slices of parameters may run on past the last one: leave
/// that padding alone. The L2 term is added for you.
/// [`Problem::check_gradient`](crate::Problem::check_gradient) tests the gradient against the loss.
#[allow(private_interfaces)]
pub trait Model: Send + Sync {
    /// Its parameters.
    fn shape(&self) -> Shape;

    /// Sets the starting parameters, which are zero if it does not.
    ///
    /// Blocks of a sparse shape that no training row touches are reset to zero afterwards.
    fn initialize(&self, _seed: u64, _w: &mut [f32]) {}

    /// Whether the L2 term covers this parameter.
    fn is_penalized(&self, _parameter: usize) -> bool {
        true
    }

    /// Names each block that the batch touches, as often as is convenient. For sparse shapes only.
    fn touch(&self, _batch: Batch<'_>, _touched: &mut Touched) {}

    /// Adds the gradient of the batch's mean loss to `g`, which starts as zeros.
    ///
    /// Under a sparse shape `w` and `g` hold the touched blocks alone: the block that was named
    /// k-th is block `slots[k]` of each.
    fn gradient(&self, batch: Batch<'_>, w: &[f32], slots: &[u32], g: &mut [f32]);

    /// The sum of the rows' losses, given all the parameters.
    fn loss_sum(&self, batch: Batch<'_>, w: &[f32]) -> f64;

    /// Pushes a prediction for each row: a value, or the number of a class.
    fn predict(&self, batch: Batch<'_>, w: &[f32], out: &mut Vec<f32>);

    /// Pushes equally many raw scores for each row, such as a margin, or one for each class.
    ///
    /// Without it, a classifier has no [`Fitted::scores`](crate::Fitted::scores), and those of any
    /// other model are its predictions.
    fn scores(&self, _batch: Batch<'_>, _w: &[f32], _out: &mut Vec<f32>) {}

    /// Which fused loops fit it.
    #[doc(hidden)]
    fn form(&self) -> Form {
        Form::General
    }

    /// The model as a smooth convex problem, if it is one.
    #[doc(hidden)]
    fn glm(&self) -> Option<Glm> {
        None
    }

    /// Turns trained parameters into saved ones, which need no divisor for the labels' units, or with
    /// `power` -1 turns them back.
    #[doc(hidden)]
    fn fold_unit(&self, _w: &mut [f64], _power: f64) {}
}

impl dyn Model + '_ {
    /// A built-in model's intercepts, which stay zero under `--no-intercept`.
    pub(crate) fn intercepts(&self) -> std::ops::Range<usize> {
        match (self.form(), self.glm()) {
            (Form::Linear(linear), _) => linear.features..linear.features + 1,
            (_, Some(Glm { features, outputs, .. })) => {
                features * outputs..(features + 1) * outputs
            }
            _ => 0..0,
        }
    }
}

/// For each block, the share of the rows that touch it.
pub(crate) fn block_use(kernels: Kernels, data: &Dataset, model: &dyn Model) -> Vec<f64> {
    let blocks = model.shape().blocks;
    let (mut touched, mut shares) = (Touched::among(blocks), vec![0.0; blocks]);
    for row in 0..data.rows() as u32 {
        touched.clear();
        model.touch(Batch { kernels, data, drawn: Drawn::alone(&[row]) }, &mut touched);
        touched.blocks().iter().for_each(|block| shares[*block as usize] += 1.0);
    }
    data.sum_over_ranks(&mut shares);
    shares.iter_mut().for_each(|count| *count /= data.all_rows() as f64);
    shares
}

/// Fills `w` with uniform values of mean zero and this deviation.
fn fill_uniform(random: &mut Random, deviation: f32, w: &mut [f32]) {
    let uniform = |bits: u64| (bits >> 40) as f32 / (1 << 23) as f32 - 1.0;
    w.fill_with(|| deviation * 3f32.sqrt() * uniform(random.next_u64()));
}
