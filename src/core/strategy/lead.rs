//! How far each worker is ahead of the slowest, for a strategy that bounds that.

use std::collections::VecDeque;

pub(super) struct Lead {
    bound: u64,
    /// The jobs that count as one.
    stride: u64,
    /// Each worker's finished strides, and the jobs of its unfinished one.
    finished: Vec<(u64, u64)>,
    slowest: u64,
    /// How many present workers are 0, 1, 2... strides ahead of the slowest.
    ahead_by: VecDeque<usize>,
    pub waiting: Vec<u32>,
}

impl Lead {
    pub fn new(bound: u64, stride: u64, workers: usize) -> Self {
        Self {
            bound,
            stride,
            finished: vec![(0, 0); workers],
            slowest: 0,
            ahead_by: VecDeque::from([workers]),
            waiting: Vec::new(),
        }
    }

    /// `worker` has finished a job. Adds to `released` those that may now start.
    #[inline]
    pub fn finish(&mut self, worker: usize, released: &mut Vec<u32>) {
        let (strides, jobs) = &mut self.finished[worker];
        *jobs += 1;
        if *jobs < self.stride {
            return released.push(worker as u32);
        }
        let was_ahead = (*strides - self.slowest) as usize;
        (*strides, *jobs) = (*strides + 1, 0);
        self.count(was_ahead + 1);
        self.uncount(was_ahead, released);
        let may_go_on = self.finished[worker].0 - self.slowest <= self.bound;
        if may_go_on { &mut *released } else { &mut self.waiting }.push(worker as u32);
        released.sort_unstable();
    }

    /// Nobody waits for it from now on.
    pub fn leave(&mut self, worker: usize, released: &mut Vec<u32>) {
        self.waiting.retain(|own| *own as usize != worker);
        self.uncount((self.finished[worker].0 - self.slowest) as usize, released);
        released.sort_unstable();
    }

    /// It is level with the slowest, and may start.
    pub fn join(&mut self, worker: usize) {
        self.finished[worker] = (self.slowest, 0);
        self.count(0);
    }

    fn count(&mut self, ahead: usize) {
        self.ahead_by.resize(self.ahead_by.len().max(ahead + 1), 0);
        self.ahead_by[ahead] += 1;
    }

    fn uncount(&mut self, ahead: usize, released: &mut Vec<u32>) {
        self.ahead_by[ahead] -= 1;
        while self.ahead_by.front() == Some(&0) {
            // Those waiting were all exactly one stride too far ahead.
            self.ahead_by.pop_front();
            self.slowest += 1;
            released.append(&mut self.waiting);
        }
    }
}
