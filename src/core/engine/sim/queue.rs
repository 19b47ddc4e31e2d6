//! The simulator's coming events, soonest first. Those at the same instant go in worker order,
//! which may start at any worker and wrap around.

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
    /// The worker at which the order starts, from the next instant on.
    pub first: usize,
    /// The latest event's time, and the rest of that instant if its order had to be turned.
    now: f64,
    tied: VecDeque<Event>,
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
        let mut event = self.tied.pop_front().or_else(|| self.pop_least())?;
        if worker_of(event) < self.first && time_of(event) != self.now {
            event = self.turn_instant(event);
        }
        self.now = time_of(event);
        Some((self.now, worker_of(event)))
    }

    /// The next event's time, which is infinite if there is none.
    #[inline]
    pub fn next_time(&self) -> f64 {
        let later = || {
            self.in_order
                .front()
                .copied()
                .into_iter()
                .chain(self.others.peek().map(|other| other.0))
                .min()
        };
        self.tied
            .front()
            .or(self.soon.front())
            .copied()
            .or_else(later)
            .map_or(f64::INFINITY, time_of)
    }

    pub fn len(&self) -> usize {
        self.in_order.len() + self.others.len()
    }

    /// Drops most of the events that are not `wanted`, by their time and worker.
    pub fn prune(&mut self, wanted: impl Fn(f64, usize) -> bool) {
        self.in_order.retain(|event| wanted(time_of(*event), worker_of(*event)));
        self.others.retain(|event| wanted(time_of(event.0), worker_of(event.0)));
    }

    /// Puts the events that tie with `least` in their order, and takes the first.
    fn turn_instant(&mut self, least: Event) -> Event {
        self.tied.push_back(least);
        while self.soon.front().is_some_and(|next| time_of(*next) == time_of(least)) {
            let next = self.pop_least();
            self.tied.extend(next);
        }
        self.tied.rotate_left(self.tied.partition_point(|event| worker_of(*event) < self.first));
        self.tied.pop_front().unwrap_or(least)
    }

    #[inline]
    fn pop_least(&mut self) -> Option<Event> {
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
        self.soon.pop_front()
    }

    /// The worker whose turn is so many events after the next, unless a new event comes between.
    #[inline]
    pub fn foresee(&self, events: usize) -> Option<usize> {
        self.soon.get(events).copied().map(worker_of)
    }

    pub fn clear(&mut self) {
        self.tied.clear();
        self.soon.clear();
        self.in_order.clear();
        self.others.clear();
    }
}

#[inline]
fn time_of(event: Event) -> f64 {
    f64::from_bits((event >> 64) as u64)
}

#[inline]
fn worker_of(event: Event) -> usize {
    event as u32 as usize
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::support::random::{self, Purpose};

    #[test]
    fn a_new_first_worker_holds_from_the_next_instant() {
        let mut queue = EventQueue::default();
        (0..80).for_each(|at| queue.push((1 + at / 40) as f64, at % 40));
        assert_eq!(queue.pop(), Some((1.0, 0)));
        queue.first = 30;
        let workers = std::iter::from_fn(|| queue.pop()).map(|(_, worker)| worker);
        assert!(workers.eq((1..40).chain(30..40).chain(0..30)));
    }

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
