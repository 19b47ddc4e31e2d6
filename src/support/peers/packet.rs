//! A message, as 32-bit words in the machine's own byte order.

use bytemuck::Pod;

#[derive(Default)]
pub(crate) struct Packet(pub Vec<u32>);

impl Packet {
    pub fn clear(&mut self) -> &mut Self {
        self.0.clear();
        self
    }

    pub fn number(&mut self, number: u64) -> &mut Self {
        self.0.extend([number as u32, (number >> 32) as u32]);
        self
    }

    /// Floats or words.
    pub fn run<T: Pod>(&mut self, values: &[T]) -> &mut Self {
        self.0.push(values.len() as u32);
        self.0.extend_from_slice(bytemuck::cast_slice(values));
        self
    }

    pub fn optional_run(&mut self, words: Option<&[u32]>) -> &mut Self {
        self.0.push(words.is_some().into());
        self.run(words.unwrap_or_default())
    }

    pub fn bytes(&self) -> u64 {
        size_of_val(&self.0[..]) as u64
    }
}

/// Reads a packet in the order that it was written.
pub(crate) struct Unpacker<'a>(pub &'a [u32]);

impl<'a> Unpacker<'a> {
    pub fn number(&mut self) -> u64 {
        let words = self.take(2);
        u64::from(words[0]) | u64::from(words[1]) << 32
    }

    pub fn run<T: Pod>(&mut self) -> &'a [T] {
        let len = self.take(1)[0];
        bytemuck::cast_slice(self.take(len as usize))
    }

    pub fn optional_run(&mut self) -> Option<&'a [u32]> {
        let is_there = self.take(1)[0] != 0;
        Some(self.run()).filter(|_| is_there)
    }

    fn take(&mut self, len: usize) -> &'a [u32] {
        self.0.split_off(..len).expect("every rank runs the same version")
    }
}
