//! Which core holds each cache line of the parameters, and what it costs to fetch one from another.

use crate::core::cluster::MachineFile;
use crate::core::kernel::LANES;
use crate::core::store::Part;

pub(super) const LINE_BYTES: f64 = (LANES * size_of::<f32>()) as f64;

#[derive(Clone, Copy, Default)]
struct Line {
    /// A bit for each core that has a copy. Beyond 128 cores they share bits.
    holders: u128,
    /// The core that used it last, and how many lines had gone through that core's cache by then.
    user: u32,
    used_at: u64,
    /// When the latest change of its owner ends.
    free_at: f64,
}

pub(super) struct Caches<'a> {
    machine: &'a MachineFile,
    lines: Vec<Line>,
    /// For each core, the lines that have gone through its cache.
    traffic: Vec<u64>,
    capacity: u64,
}

/// The transfers of one read or write.
#[derive(Clone, Copy, Default)]
pub(super) struct Transfers {
    /// The slowest; the slowest with any wait for its turn; and the sum of them all.
    pub slowest: f64,
    longest: f64,
    pub sum: f64,
}

impl Transfers {
    pub fn add(&mut self, nanos: f64, lines: f64) {
        self.slowest = self.slowest.max(nanos);
        (self.longest, self.sum) = (self.longest.max(nanos), self.sum + nanos * lines);
    }

    /// They overlap, as far as the core can wait for several at once.
    pub fn nanos(self, machine: &MachineFile) -> f64 {
        self.longest.max(self.sum / machine.lines_in_flight)
    }

    /// Likewise, with no wait for any other writer.
    pub fn overlapped(self, machine: &MachineFile) -> f64 {
        self.slowest.max(self.sum / machine.lines_in_flight)
    }

    /// Adds `later` ones, which do not overlap at all.
    pub fn then(&mut self, later: Self, machine: &MachineFile) {
        self.longest = self.nanos(machine) + later.longest.max(later.sum);
    }
}

/// Calls `each` with the lines of `part`, of which a vector has `whole`. It may repeat some.
#[inline]
pub(super) fn each_line(part: Part<'_>, whole: usize, mut each: impl FnMut(usize)) {
    let Part::Blocks { blocks, block_len } = part else { return (0..whole).for_each(each) };
    for start in blocks.iter().map(|block| *block as usize * block_len) {
        (start / LANES..=(start + block_len - 1) / LANES).for_each(&mut each);
    }
}

impl<'a> Caches<'a> {
    pub fn new(machine: &'a MachineFile, lines: usize, cores: usize) -> Self {
        let capacity = (machine.cache_kb * 1024.0 / LINE_BYTES) as u64;
        Self { machine, lines: vec![Line::default(); lines], traffic: vec![0; cores], capacity }
    }

    /// So many other lines, such as rows, go through a core's cache.
    pub fn stream(&mut self, core: usize, lines: u64) {
        self.traffic[core] += lines;
    }

    #[inline]
    pub fn read(&mut self, core: usize, line: usize, transfers: &mut Transfers) {
        let (holders, other) = self.take(core, line);
        if let Some(other) = other.filter(|_| holders & bit(core) == 0) {
            transfers.add(self.machine.transfer_between(core, other), 1.0);
        }
    }

    /// A write takes the line from every other core. Writers of one line must take turns.
    #[inline]
    pub fn write(&mut self, core: usize, line: usize, now: f64, transfers: &mut Transfers) {
        let others = self.take(core, line).0 & !bit(core);
        let line = &mut self.lines[line];
        line.holders = bit(core);
        if others != 0 {
            let ends = [others.trailing_zeros(), others.ilog2()];
            let [first, last] =
                ends.map(|other| self.machine.transfer_between(core, other as usize));
            transfers.add(first.max(last), 1.0);
            line.free_at = line.free_at.max(now) + first.max(last);
            transfers.longest = transfers.longest.max(line.free_at - now);
        }
    }

    /// The time to take a line from another core, if any still has it.
    pub fn transfer_to(&self, core: usize, line: usize) -> Option<f64> {
        let line = &self.lines[line];
        let others = line.holders & !bit(core);
        let is_held =
            others != 0 && self.traffic[line.user as usize] - line.used_at <= self.capacity;
        is_held.then(|| self.machine.transfer_between(core, others.trailing_zeros() as usize))
    }

    /// Gives `core` a copy. Returns who held the line, and who used it last if that was another core.
    ///
    /// A line that has left its last user's cache comes from memory, as it does for a lone worker.
    #[inline]
    fn take(&mut self, core: usize, line: usize) -> (u128, Option<usize>) {
        let line = &mut self.lines[line];
        let user = line.user as usize;
        let holders =
            if self.traffic[user] - line.used_at > self.capacity { 0 } else { line.holders };
        self.traffic[core] += u64::from(holders & bit(core) == 0);
        (line.holders, line.user, line.used_at) =
            (holders | bit(core), core as u32, self.traffic[core]);
        (holders, (holders != 0 && user != core).then_some(user))
    }
}

fn bit(core: usize) -> u128 {
    1 << (core % u128::BITS as usize)
}
