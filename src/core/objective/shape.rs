//! How parameters are laid out.

use crate::core::kernel::padded;

/// A model's parameters: blocks of equally many floats, one after another.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub(crate) blocks: usize,
    pub(crate) block_len: usize,
    pub(crate) sparse: bool,
    /// How many of the last parameters stay zero: the intercepts, under `--no-intercept`.
    pub(crate) fixed: usize,
    /// Whether a gradient is given whole vectors, which may run on past the last parameter.
    pub(crate) is_padded: bool,
    /// The runs that it holds side by side. If there are several, a block is one parameter of each.
    pub(crate) lanes: usize,
}

impl Shape {
    /// Every batch touches all the parameters.
    pub fn dense(parameters: usize) -> Self {
        Self {
            blocks: parameters,
            block_len: 1,
            sparse: false,
            fixed: 0,
            is_padded: true,
            lanes: 1,
        }
    }

    /// A batch touches only the blocks that [`Model::touch`](crate::Model::touch) names, and a step costs only those.
    pub fn sparse(blocks: usize, block_len: usize) -> Self {
        Self { blocks, block_len, sparse: true, fixed: 0, is_padded: true, lanes: 1 }
    }

    pub(crate) fn parameters(self) -> usize {
        self.blocks.saturating_mul(self.block_len)
    }

    /// The parameters that one run can change.
    pub(crate) fn trained(self) -> usize {
        self.parameters() / self.lanes - self.fixed
    }

    /// The length of a stored vector of parameters.
    pub(crate) fn padded(self) -> usize {
        padded(self.parameters())
    }
}
