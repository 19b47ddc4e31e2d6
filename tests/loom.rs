//! The lock-free code's own source, under the interleavings and weak orderings that loom explores.

#![allow(dead_code, reason = "the included files have parts that only the library uses")]

use std::sync::Arc;

use loom::cell::Cell;
use loom::thread;

#[path = "../src/core/store/barrier.rs"]
mod barrier;
#[path = "../src/core/kernel/cells.rs"]
mod cells;
#[path = "../src/core/store/exchange.rs"]
mod exchange;
#[path = "../src/core/kernel/state.rs"]
mod state;

use barrier::Barrier;
use cells::{AtomicFloat, FloatCell};
use exchange::Exchange;
use state::{AtomicPair, SharedState, State};

mod primitives {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
}

mod prefetch {
    pub fn prefetch_at<T>(_: &[T], _: usize) {}
}

mod core {
    pub mod kernel {
        pub(crate) use crate::primitives;
    }
}

#[derive(Debug)]
struct Abandoned;

/// The real one spins and sleeps by the clock, and orders no memory either.
struct Waiting;

impl Waiting {
    fn until(&self, ready: impl Fn() -> bool) -> Result<(), Abandoned> {
        while !ready() {
            thread::yield_now();
        }
        Ok(())
    }

    fn blocks(&self) -> bool {
        false
    }

    fn wake_all(&self) {}

    fn idly_until(&self, ready: impl Fn() -> bool) -> Result<(), Abandoned> {
        self.until(ready)
    }
}

/// Runs `work` on a thread for each of `inputs`.
fn together<T: 'static>(inputs: impl IntoIterator<Item = T>, work: impl Fn(usize, T) + 'static) {
    let (work, mut inputs) = (Arc::new(work), inputs.into_iter().enumerate());
    let (_, own) = inputs.next().unwrap();
    let spawn = |(number, input)| {
        let work = work.clone();
        thread::spawn(move || work(number, input))
    };
    let others: Vec<_> = inputs.map(spawn).collect();
    work(0, own);
    others.into_iter().for_each(|other| other.join().unwrap());
}

/// loom's cells fail the test on any access that is not ordered after the latest write.
#[test]
fn a_meeting_orders_everything_before_it_and_its_leaders_task() {
    loom::model(|| {
        let (barrier, notes, total) = (Barrier::new(2), [0, 0].map(Cell::new), Cell::new(0));
        together([(); 2], move |worker, ()| {
            for meeting in 1..=3 {
                notes[worker].set(meeting);
                let leader_task = || total.set(total.get() + notes[0].get() + notes[1].get());
                barrier.meet(&Waiting, meeting == 2, leader_task).unwrap();
                assert_eq!(total.get(), meeting * (meeting + 1));
            }
        });
    });
}

/// The third round is the first to reuse a slot.
#[test]
fn every_worker_gathers_every_value_of_its_own_round() {
    loom::model(|| {
        together(Exchange::among(2, || (0, 0)), |worker, mut exchange| {
            for round in 1..=3 {
                let mut seen = Vec::new();
                let read = |author, value: &_| seen.push((author, *value));
                exchange.all_gather(&Waiting, |slot| *slot = (worker, round), || (), read).unwrap();
                assert_eq!(seen, [(0, (0, round)), (1, (1, round))]);
            }
        });
    });
}

fn after_three_subtractions(subtract: fn(&AtomicFloat, f32)) -> f32 {
    let w = Arc::new(AtomicFloat::default());
    let shared = w.clone();
    together([1.0, 2.0, 4.0], move |_, amount| subtract(&shared, amount));
    w.get()
}

#[test]
fn compare_and_swap_loses_no_write() {
    loom::model(|| {
        assert_eq!(after_three_subtractions(|w, amount| _ = w.subtract_exactly(amount)), -7.0);
    });
}

/// Three floats of one parameter's state, after two threads have each updated it once.
fn after_two_updates(update: fn(SharedState<'_>, f32)) -> [f32; 3] {
    fn state((pairs, odd): &([AtomicPair; 1], [AtomicFloat; 1])) -> SharedState<'_> {
        SharedState { pairs, odd, len: 1 }
    }
    let cells = Arc::default();
    let shared = Arc::clone(&cells);
    together([1.0, 2.0], move |_, g| update(state(&shared), g));
    state(&cells).get(0)
}

fn add_powers(g: f32, [m, v, cubes]: [f32; 3]) -> [f32; 3] {
    [m + g, v + g * g, cubes + g * g * g]
}

#[test]
fn swapping_state_changes_each_float_once_for_each_update() {
    loom::model(|| {
        let end = after_two_updates(|state, g| {
            state.update_exactly(0, &mut 0, |own| {
                *own = add_powers(g, *own);
                0.0
            });
        });
        assert_eq!(end, [3.0, 5.0, 9.0]);
    });
}

#[test]
fn a_lost_write_of_state_loses_both_moments() {
    loom::model(|| {
        let [m, v, _] = after_two_updates(|state, g| state.set(0, add_powers(g, state.get(0))));
        assert!([[1.0, 1.0], [2.0, 4.0], [3.0, 5.0]].contains(&[m, v]), "{m} {v}");
    });
}

#[test]
#[should_panic(expected = "a write was lost")]
fn load_and_store_can_lose_a_write() {
    loom::model(|| {
        let end = after_three_subtractions(|w, amount| w.set(w.get() - amount));
        assert_eq!(end, -7.0, "a write was lost");
    });
}
