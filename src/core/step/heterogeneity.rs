//! How unequal the shards are.

use super::{Descent, Task, Vector};
use crate::core::kernel::Drawn;

impl Task<'_> {
    /// The mean squared distance of the workers' gradients at `w` from their mean, each over a whole shard.
    ///
    /// Under MPI every rank must call it, with the shard that it holds.
    pub fn heterogeneity(&self, shards: &[Vec<u32>], w: &[f32]) -> f64 {
        let (mut descent, mut g) = (Descent::new(self.shape), Vector::new(self.shape));
        // The sum of the gradients, and then of their squared lengths.
        let mut sums = vec![0.0; self.shape.parameters() + 1];
        for (worker, shard) in shards.iter().enumerate().filter(|(_, shard)| !shard.is_empty()) {
            descent.gradient(self, Drawn::alone(shard).from((worker, 0)), w, &mut g);
            for (at, value) in g.indices().zip(g.values()) {
                sums[at] += f64::from(*value);
                sums[self.shape.parameters()] += f64::from(*value).powi(2);
            }
        }
        self.outline.sum_over_ranks(&mut sums);
        let (workers, squares) = (self.workers as f64, sums.pop().unwrap_or_default());
        (squares / workers - sums.iter().map(|sum| (sum / workers).powi(2)).sum::<f64>()).max(0.0)
    }
}
