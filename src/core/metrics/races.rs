//! What Hogwild's races did to the jobs that were watched.

#[derive(Clone, Copy, Default)]
pub(crate) struct Races {
    /// A read is one job's reading of all the parameters that it needs.
    reads: u64,
    torn: u64,
    /// A write is of one parameter.
    writes: u64,
    lost: u64,
}

impl Races {
    /// Counts a read, from the values at its start and at its end.
    pub fn count_read(&mut self, start: &[f32], end: &[f32]) {
        self.reads += 1;
        self.torn += u64::from(changes(start, end) > 0);
    }

    pub fn count_writes(&mut self, writes: u64, lost: u64) {
        self.writes += writes;
        self.lost += lost;
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            reads: self.reads + other.reads,
            torn: self.torn + other.torn,
            writes: self.writes + other.writes,
            lost: self.lost + other.lost,
        }
    }

    pub fn torn_reads(self) -> Option<f64> {
        (self.reads > 0).then(|| self.torn as f64 / self.reads as f64)
    }

    pub fn lost_writes(self) -> Option<f64> {
        (self.writes > 0).then(|| self.lost as f64 / self.writes as f64)
    }
}

/// How many values differ. They are compared by their bits, so that NaN equals itself.
pub(crate) fn changes(before: &[f32], after: &[f32]) -> u64 {
    before.iter().zip(after).filter(|(old, new)| old.to_bits() != new.to_bits()).count() as u64
}
