//! What one job sends.

use smallvec::{SmallVec, smallvec};

use super::Vector;
use crate::kernel::Floats;
use crate::metrics::Log;
use crate::model::Shape;
use crate::peers::{Packet, Unpacker};

/// It keeps its memory from one job to the next.
#[derive(Clone)]
pub(crate) struct Message {
    /// The first `sent` are in use. One is inline, so that it takes the simulator no further miss.
    vectors: SmallVec<[Vector; 1]>,
    sent: usize,
    /// If the protocol keeps reads: the parameters that the job read, for the first vector's values.
    pub(super) read: Floats,
    pub log: Log,
}

impl Message {
    pub fn new(shape: Shape) -> Self {
        let (read, log) = Default::default();
        Self { vectors: smallvec![Vector::new(shape)], sent: 0, read, log }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.sent = 0;
        self.log.clear();
    }

    #[inline]
    pub fn vectors(&self) -> &[Vector] {
        &self.vectors[..self.sent]
    }

    #[inline]
    pub fn vectors_mut(&mut self) -> &mut [Vector] {
        &mut self.vectors[..self.sent]
    }

    #[inline]
    pub(super) fn vectors_and_read(&mut self) -> (&mut [Vector], &mut Floats) {
        (&mut self.vectors[..self.sent], &mut self.read)
    }

    /// Adds a vector, whose values are for the caller to set.
    #[inline]
    pub fn push(&mut self, is_sparse: bool) -> &mut Vector {
        self.set_count(self.sent + 1);
        let vector = &mut self.vectors[self.sent - 1];
        vector.set_sparse(is_sparse);
        vector
    }

    #[inline]
    fn set_count(&mut self, count: usize) {
        while self.vectors.len() < count {
            self.vectors.push(self.vectors[0].clone());
        }
        self.sent = count;
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.vectors().iter().map(Vector::bytes).sum()
    }

    #[inline]
    pub fn values(&self) -> usize {
        self.vectors().iter().map(|vector| vector.values().len()).sum()
    }

    /// As `clone_from`. It writes nothing needlessly, since another core may have it in its cache.
    #[inline]
    pub fn assign(&mut self, other: &Self) {
        if self.sent != other.sent {
            self.set_count(other.sent);
        }
        self.vectors.iter_mut().zip(other.vectors()).for_each(|(own, other)| own.assign(other));
        if !other.read.is_empty() {
            self.read.assign(&other.read);
        }
        if !(self.log.is_empty() && other.log.is_empty()) {
            self.log.clone_from(&other.log);
        }
    }

    pub fn pack(&self, packet: &mut Packet) {
        packet.number(self.sent as u64);
        self.vectors().iter().for_each(|vector| vector.pack(packet));
        self.log.pack(packet.run(&self.read));
    }

    pub fn unpack(&mut self, message: &mut Unpacker<'_>) {
        self.set_count(message.number() as usize);
        self.vectors_mut().iter_mut().for_each(|vector| vector.unpack(message));
        self.read.assign(message.run());
        self.log.unpack(message);
    }
}
