//! The simulator's coming events, soonest first. Those at the same instant go in worker order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// How many events can be foreseen, so that their workers are in the cache in time.
pub(super) const FORESIGHT: usize = 12;

/// The time's bits, which sort as it does, then the worker.
type Event = u128;

/// Every event in `soon` comes before the rest.
#[derive(Default)]
pub(super) struct EventQueue {
    soon: VecDeque<Event>,
    /// Events that were added in order, as all are when job times are fixed.
    in_order: VecDeque<Event>,
    others: BinaryHeap<Reverse<Event>>,
}

impl EventQueue {
    /// `time` is not negative.
    #[inline(always)]
    pub fn push(&mut self, time: f64, worker: usize) {
        let event = Event::from(time.to_bits()) << 64 | worker as Event;
        if self.soon.back().is_some_and(|last| event < *last) {
            self.soon.insert(self.soon.partition_point(|sooner| *sooner < event), event);
            if self.soon.len() > FORESIGHT {
                self.others.extend(self.soon.pop_back().map(Reverse));
            }
        } else if self.in_order.back().is_none_or(|last| *last < event) {
            self.in_order.push_back(event);
        } else {
            self.others.push(Reverse(event));
        }
    }

    /// The next event's time and worker.
    #[inline]
    pub fn pop(&mut self) -> Option<(f64, usize)> {
        while self.soon.len() <= FORESIGHT {
            let next = match (self.in_order.front(), self.others.peek()) {
                (None, None) => break,
                (Some(first), other) if other.is_none_or(|other| *first < other.0) => {
                    self.in_order.pop_front()
                }
                _ => self.others.pop().map(|other| other.0),
            };
            self.soon.push_back(next?);
        }
        self.soon.pop_front().map(|event| (f64::from_bits((event >> 64) as u64), worker_of(event)))
    }

    /// The worker whose turn is so many events after the next, unless a new event comes between.
    #[inline]
    pub fn foresee(&self, events: usize) -> Option<usize> {
        self.soon.get(events).copied().map(worker_of)
    }

    pub fn clear(&mut self) {
        self.soon.clear();
        self.in_order.clear();
        self.others.clear();
    }
}

#[inline]
fn worker_of(event: Event) -> usize {
    event as u32 as usize
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::random::{self, Purpose};

    #[test]
    fn events_leave_by_time_then_worker() {
        let random = &mut random::stream(0, Purpose::Timing, [0, 0]);
        for (workers, longest) in [(1, 5), (5, 3), (40, 1), (40, 4), (300, 1000)] {
            let (mut queue, mut sorted) = (EventQueue::default(), BTreeSet::new());
            let (mut now, mut idle) = (0, Vec::from_iter(0..workers));
            for _ in 0..3000 {
                if sorted.is_empty() || random::below(random, 3) > 0 {
                    for worker in idle.drain(..) {
                        let time = now + random::below(random, longest);
                        queue.push(time as f64, worker);
                        sorted.insert((time, worker));
                    }
                }
                let (time, worker) = sorted.pop_first().unwrap();
                assert_eq!(queue.pop(), Some((time as f64, worker)));
                idle.push(worker);
                now = time;
            }
        }
    }
}
