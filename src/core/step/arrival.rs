//! A message and a sum of messages, as a server's half sees them.

use super::Vector;
use crate::core::strategy::Fate;

/// Where a message comes from, and what the strategy would do with it.
#[derive(Clone, Copy)]
pub(crate) struct Sender {
    pub worker: usize,
    pub rows: usize,
    pub staleness: u64,
    pub weight: f32,
    pub proposed: Fate,
}

/// One job's message, which has just reached the server.
pub struct Arrival<'a> {
    pub(super) sender: Sender,
    pub(super) scale: f32,
    pub(super) vectors: &'a mut [Vector],
    pub(super) read: &'a [f32],
}

impl<'a> Arrival<'a> {
    /// The sender's number, from 0.
    pub fn worker(&self) -> usize {
        self.sender.worker
    }

    /// The updates that have been applied since the sender read the parameters.
    pub fn staleness(&self) -> u64 {
        self.sender.staleness
    }

    /// The rows behind it.
    pub fn rows(&self) -> usize {
        self.sender.rows
    }

    /// What `--strategy` would do with it.
    pub fn proposed(&self) -> Fate {
        self.sender.proposed
    }

    /// The vectors, in the order that they were sent.
    pub fn vectors(&self) -> &[Vector] {
        self.vectors
    }

    /// As [`vectors`](Self::vectors), to change them before they are summed.
    pub fn vectors_mut(&mut self) -> &mut [Vector] {
        self.vectors
    }

    /// The parameters that the sender read, one for each of the first vector's values.
    ///
    /// It is empty unless the method [needs](crate::Needs::reads) it.
    pub fn read(&self) -> &'a [f32] {
        &self.read[..self.read.len().min(self.vectors[0].values().len())]
    }

    /// Its weight in the sum. Unless it is set, that is its share of the round or the buffer, and 1
    /// for a gradient that is applied alone, times a factor that makes up for unequal shards. A
    /// difference follows `--merge`, if the method takes that.
    pub fn weight(&self) -> f32 {
        self.sender.weight
    }

    /// Sets its [`weight`](Self::weight). At zero it is left out of the sum, but does not count as dropped:
    /// that suits a server that keeps messages itself, and the simulator then charges for an all-gather.
    pub fn set_weight(&mut self, weight: f32) {
        self.sender.weight = weight;
    }

    /// Multiplies the step that it causes, which a rule such as Adam cannot cancel as it would a weight.
    ///
    /// If it is summed with other arrivals, this multiplies its weight instead.
    pub fn scale_step(&mut self, factor: f32) {
        self.scale *= factor;
    }
}

/// The arrivals that make one update, summed by their weights.
pub struct Update<'a> {
    pub(super) vectors: &'a mut [Vector],
    pub(super) arrivals: usize,
    pub(super) weight: f32,
    pub(super) scale: f32,
}

impl Update<'_> {
    /// A sum for each vector of a message. There are none if every weight was zero.
    pub fn vectors(&self) -> &[Vector] {
        self.vectors
    }

    /// As [`vectors`](Self::vectors), to change them or to [step](super::Server::step) by one.
    pub fn vectors_mut(&mut self) -> &mut [Vector] {
        self.vectors
    }

    /// How many arrivals it stands for: at least one.
    pub fn arrivals(&self) -> usize {
        self.arrivals
    }

    /// The sum of their weights.
    pub fn weight(&self) -> f32 {
        self.weight
    }

    /// What a lone arrival's step is [to be scaled](Arrival::scale_step) by. `Server::step` does that.
    pub fn step_scale(&self) -> f32 {
        self.scale
    }
}
