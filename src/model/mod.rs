//! Models: the loss of some rows, and its gradient.

mod batch;
mod catalogue;
mod factors;
mod glm;
mod gradient_check;
mod linear;
mod loss;
mod network;
#[cfg(test)]
mod tests;
mod touched;

use std::any::Any;

pub use batch::{Batch, Row};
pub(crate) use catalogue::Family;
pub use catalogue::{AnyModel, Setup};
pub(crate) use factors::Factors;
pub(crate) use glm::{Glm, Link};
pub(crate) use gradient_check::check_gradient;
pub(crate) use linear::Linear;
pub use loss::Loss;
use rand::Rng;
pub use touched::Touched;

use self::network::Network;
use crate::data::Dataset;
use crate::kernel::{Drawn, Kernels, padded};
use crate::random::Random;

/// A model's parameters: blocks of equally many floats, one after another.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub(crate) blocks: usize,
    pub(crate) block_len: usize,
    pub(crate) sparse: bool,
    /// How many of the last parameters stay zero: the intercepts, under `--no-intercept`.
    pub(crate) fixed: usize,
}

impl Shape {
    /// Every batch touches all the parameters.
    pub fn dense(parameters: usize) -> Self {
        Self { blocks: parameters, block_len: 1, sparse: false, fixed: 0 }
    }

    /// A batch touches only the blocks that [`Model::touch`] names, and a step costs only those.
    pub fn sparse(blocks: usize, block_len: usize) -> Self {
        Self { blocks, block_len, sparse: true, fixed: 0 }
    }

    pub(crate) fn parameters(self) -> usize {
        self.blocks.saturating_mul(self.block_len)
    }

    /// The parameters that a run can change.
    pub(crate) fn trained(self) -> usize {
        self.parameters() - self.fixed
    }

    /// Roughly the parameters that one row of `data` touches.
    pub(crate) fn touched_by_a_row(self, data: &Dataset) -> usize {
        let blocks = if self.sparse { data.values_per_row() + 1 } else { self.blocks };
        blocks * self.block_len
    }

    /// The length of a stored vector of parameters.
    pub(crate) fn padded(self) -> usize {
        padded(self.parameters())
    }
}

/// A differentiable model. It sees plain slices, whatever the rule, strategy and engine.
///
/// [`AnyModel::new`] makes it a setting. Slices of parameters may run on past the last one: leave
/// that padding alone. The L2 term is added for you.
/// [`Problem::check_gradient`](crate::Problem::check_gradient) tests the gradient against the loss.
pub trait Model: Any + Send + Sync {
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
}

impl dyn Model {
    #[inline]
    pub(crate) fn as_factors(&self) -> Option<&Factors> {
        (self as &dyn Any).downcast_ref()
    }

    /// The linear model alone has loops fused with every rule, and weights in the file's units.
    #[inline]
    pub(crate) fn as_linear(&self) -> Option<&Linear> {
        (self as &dyn Any).downcast_ref()
    }

    /// A built-in model's intercepts, which stay zero under `--no-intercept`.
    pub(crate) fn intercepts(&self) -> std::ops::Range<usize> {
        match (self.as_linear(), self.as_glm()) {
            (Some(linear), _) => linear.features..linear.features + 1,
            (_, Some(Glm { features, outputs, .. })) => {
                features * outputs..(features + 1) * outputs
            }
            _ => 0..0,
        }
    }

    /// The model as a smooth convex problem, if it is one.
    pub(crate) fn as_glm(&self) -> Option<Glm> {
        match self.as_linear() {
            Some(linear) => linear.glm(),
            None => (self as &dyn Any).downcast_ref::<Network>()?.glm(),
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
