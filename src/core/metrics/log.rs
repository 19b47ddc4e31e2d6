//! The figures that a method logs into the trace.

use std::collections::BTreeMap;

use crate::support::peers::{Packet, Unpacker};

/// For each figure, a value at each point of the trace. None where nothing was logged.
pub(crate) type Logged = BTreeMap<String, Vec<Option<f64>>>;

/// Each figure's name, sum and count since the last point of the trace. A count of zero marks a latest value.
#[derive(Clone, Default)]
pub(crate) struct Log(Vec<(String, f64, u64)>);

impl Log {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn clear(&mut self) {
        if !self.is_empty() {
            self.0.clear();
        }
    }

    pub fn add(&mut self, name: &str, value: f64) {
        self.add_sum(name, value, 1);
    }

    pub fn set(&mut self, name: &str, value: f64) {
        self.add_sum(name, value, 0);
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(name, sum, count)| self.add_sum(name, *sum, *count));
    }

    fn add_sum(&mut self, name: &str, sum: f64, count: u64) {
        match self.0.iter_mut().find(|figure| figure.0 == name) {
            Some(figure) if count == 0 => (figure.1, figure.2) = (sum, 0),
            Some(figure) => (figure.1, figure.2) = (figure.1 + sum, figure.2 + count),
            None => self.0.push((name.to_owned(), sum, count)),
        }
    }

    /// Moves each figure's mean to this `point` of its series.
    pub fn flush(&mut self, point: usize, into: &mut Logged) {
        for (name, sum, count) in self.0.drain(..) {
            let series = into.entry(name).or_default();
            series.resize(point, None);
            series.push(Some(sum / count.max(1) as f64).filter(|mean| mean.is_finite()));
        }
    }

    pub fn pack(&self, packet: &mut Packet) {
        packet.number(self.0.len() as u64);
        for (name, sum, count) in &self.0 {
            let letters: Vec<u32> = name.chars().map(u32::from).collect();
            packet.run(&letters).number(sum.to_bits()).number(*count);
        }
    }

    pub fn unpack(&mut self, message: &mut Unpacker<'_>) {
        self.clear();
        for _ in 0..message.number() {
            let name = message.run().iter().copied().filter_map(char::from_u32).collect();
            self.0.push((name, f64::from_bits(message.number()), message.number()));
        }
    }
}
