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
    /// The first vector as it travels, unless no built-in code was made of it.
    code: Vec<u32>,
    counts: Counts,
    /// The worker's own model, until the server has taken it.
    model: Floats,
}

/// Where a message differs from one plain gradient.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Counts {
    /// The bits that its first vector, and all of them, have fewer than their floats.
    saved_bits: [i64; 2],
    /// The row gradients behind it, less its job's rows.
    pub extra_samples: i64,
    /// In a round on real workers, its sender's clock.
    pub seconds: f64,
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
        if let Some(extras) = &mut self.extras {
            extras.counts = Counts::default();
            extras.code.clear();
        }
    }

    #[inline]
    pub fn counts(&self) -> Counts {
        self.extras.as_ref().map_or_else(Counts::default, |extras| extras.counts)
    }

    pub fn counts_mut(&mut self) -> &mut Counts {
        &mut self.extras.get_or_insert_default().counts
    }

    /// Says how many `bits` its vector of this `number` takes.
    pub fn set_bits(&mut self, number: usize, bits: u64) {
        let saved = 8 * self.vectors[number].bytes() as i64 - bits.min(1 << 50) as i64;
        let [first, all] = &mut self.counts_mut().saved_bits;
        *all += saved - if number == 0 { std::mem::replace(first, saved) } else { 0 };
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
    pub fn bits(&self) -> u64 {
        let whole: usize = self.vectors().iter().map(Vector::bytes).sum();
        (8 * whole as u64).saturating_add_signed(-self.counts().saved_bits[1])
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.bits().div_ceil(8) as usize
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
        self.set_bits(0, 8 * coded as u64);
    }

    /// The values of its first vector, which is dense, that a compressor sees.
    pub fn compressible(&mut self) -> &mut [f32] {
        self.vectors[0].sent_values()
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
        if self.counts() != other.counts() {
            *self.counts_mut() = other.counts();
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
        let Counts { saved_bits: [first, all], extra_samples, seconds } = self.counts();
        // Most are zero, and are left out. A code implies its own bits.
        let own_first = if code.is_some() { 0 } else { first };
        let numbers =
            [seconds.to_bits(), extra_samples as u64, own_first as u64, (all - first) as u64];
        let count = numbers.iter().rposition(|number| *number != 0).map_or(0, |last| last + 1);
        packet.run(bytemuck::cast_slice::<u64, u32>(&numbers[..count]));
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
        let (mut numbers, words) = ([0i64; 4], message.run::<u32>());
        bytemuck::cast_slice_mut(&mut numbers)[..words.len()].copy_from_slice(words);
        let [seconds, extra_samples, first, rest] = numbers;
        let first = if codec.is_some() { self.counts().saved_bits[0] } else { first };
        let counts = Counts {
            saved_bits: [first, first + rest],
            extra_samples,
            seconds: f64::from_bits(seconds as u64),
        };
        if counts != self.counts() {
            *self.counts_mut() = counts;
        }
    }
}
