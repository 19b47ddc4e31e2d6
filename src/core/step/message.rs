//! What one job sends.

use smallvec::{SmallVec, smallvec};

use super::{Task, Vector};
use crate::core::compress::Codec;
use crate::core::kernel::Floats;
use crate::core::metrics::Log;
use crate::core::objective::Shape;
use crate::support::peers::{Packet, Unpacker};

/// It keeps its memory from one job to the next.
#[derive(Clone)]
pub(crate) struct Message {
    /// The first `sent` are in use. One is inline, so that it takes the simulator no further miss.
    vectors: SmallVec<[Vector; 1]>,
    sent: usize,
    /// If the protocol keeps reads: the parameters that the job read, for the first vector's values.
    pub(super) read: Floats,
    pub log: Log,
    /// Boxed, since most messages have none and the simulator's should be small.
    extras: Option<Box<Extras>>,
}

#[derive(Clone, Default)]
struct Extras {
    /// The first vector as it travels, unless it is not compressed, and the bytes that this saves.
    code: Vec<u32>,
    saved_bytes: isize,
    /// The worker's own model, until the server has taken it.
    model: Floats,
}

impl Message {
    pub fn new(shape: Shape) -> Self {
        let (read, log) = Default::default();
        Self { vectors: smallvec![Vector::new(shape)], sent: 0, read, log, extras: None }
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
        let whole: usize = self.vectors().iter().map(Vector::bytes).sum();
        self.extras
            .as_ref()
            .map_or(whole, |extras| whole.saturating_add_signed(-extras.saved_bytes))
    }

    /// Replaces its first vector, which is dense, by what the receiver will decode.
    pub fn compress(&mut self, codec: Codec, seed: u64, label: [u64; 2]) {
        codec.encode(
            self.vectors[0].sent_values(),
            seed,
            label,
            &mut self.extras.get_or_insert_default().code,
        );
        self.decode(codec, seed);
    }

    fn decode(&mut self, codec: Codec, seed: u64) {
        let (first, extras) = (&mut self.vectors[0], self.extras.get_or_insert_default());
        codec.decode(&extras.code, seed, first.sent_values());
        let coded = codec.bytes(first.sent_values().len());
        extras.saved_bytes = first.bytes() as isize - coded as isize;
    }

    /// Where a worker leaves its own model for the server.
    pub(super) fn model(&mut self) -> &mut Floats {
        &mut self.extras.get_or_insert_default().model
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
        if let Some(others) = &other.extras {
            self.extras.get_or_insert_default().saved_bytes = others.saved_bytes;
        }
        if !other.read.is_empty() {
            self.read.assign(&other.read);
        }
        if !(self.log.is_empty() && other.log.is_empty()) {
            self.log.clone_from(&other.log);
        }
    }

    /// A compressed vector travels as its code.
    pub fn pack(&self, packet: &mut Packet) {
        let code =
            self.extras.as_ref().map(|extras| &extras.code[..]).filter(|code| !code.is_empty());
        packet.number(self.sent as u64).run(code.unwrap_or_default());
        self.vectors().iter().skip(code.iter().len()).for_each(|vector| vector.pack(packet));
        packet.run(self.extras.as_ref().map_or(&[], |extras| &*extras.model));
        self.log.pack(packet.run(&self.read));
    }

    pub fn unpack(&mut self, task: &Task<'_>, message: &mut Unpacker<'_>) {
        self.set_count(message.number() as usize);
        let code: &[u32] = message.run();
        let codec = task.protocol.codec.filter(|_| !code.is_empty());
        if let Some(codec) = codec {
            code.clone_into(&mut self.extras.get_or_insert_default().code);
            self.vectors[0].set_sparse(false);
            self.vectors[0].floats.resize(0);
            self.vectors[0].floats.resize(task.shape.parameters());
            self.decode(codec, task.seed);
        }
        self.vectors_mut()
            .iter_mut()
            .skip(codec.iter().len())
            .for_each(|vector| vector.unpack(message));
        match message.run() {
            [] => {}
            model => self.model().assign(model),
        }
        self.read.assign(message.run());
        self.log.unpack(message);
    }
}
