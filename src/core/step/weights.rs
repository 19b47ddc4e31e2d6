//! What each worker counts for, so that a run heads for the optimum of f, which weights rows equally.

use super::{Merge, Task};

#[derive(Clone)]
pub(crate) struct Weights {
    /// Each worker's share of all the jobs, if none is slower than another.
    pub arrivals: Vec<f64>,
    /// Each worker's share of f.
    pub shares: Vec<f64>,
}

impl Weights {
    /// What multiplies a worker's updates, so that in the long run it counts for its share.
    #[inline]
    pub fn scale(&self, worker: usize) -> f64 {
        self.shares[worker] / self.arrivals[worker]
    }
}

impl Task<'_> {
    /// What multiplies a worker's gradients as it computes them. Only a worker with a model of its
    /// own needs that: any other's message is weighted on arrival.
    #[inline]
    pub fn gradient_weight(&self, worker: usize) -> f32 {
        if self.protocol.has_own_models() { self.weights.scale(worker) as f32 } else { 1.0 }
    }

    /// The weight of a worker's message outside a round, where `buffer` of them make an update.
    pub fn weight_in_buffer(&self, worker: usize, buffer: usize) -> f32 {
        let weight = match self.local.map(|local| local.merge) {
            // The message may be a model, which must not be scaled.
            _ if self.protocol.own_update => 1.0 / buffer as f64,
            Some(Merge::Mean) if buffer == 1 => self.message_scale(worker) / self.workers as f64,
            Some(Merge::Sum) => self.message_scale(worker),
            _ => self.message_scale(worker) / buffer as f64,
        };
        weight as f32
    }

    /// The weights of these `workers`' messages, in a round of just them.
    ///
    /// Dividing by the sum of their scales would be biased where only some take part. It is done only
    /// for a server that writes the parameters itself, which may be averaging models.
    pub fn weights_in_round(
        &self,
        workers: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> impl Iterator<Item = f32> {
        let divisor = match self.local.map(|local| local.merge) {
            _ if self.protocol.own_update => workers.clone().map(|at| self.message_scale(at)).sum(),
            Some(Merge::Sum) => 1.0,
            _ => workers.len() as f64,
        };
        workers.map(move |worker| (self.message_scale(worker) / divisor) as f32)
    }

    #[inline]
    fn message_scale(&self, worker: usize) -> f64 {
        if self.protocol.has_own_models() { 1.0 } else { self.weights.scale(worker) }
    }
}
