//! Timing how the cores of this machine pass cache lines and locks, and how they meet.

use std::hint::{black_box, spin_loop};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Instant;

use crossbeam::utils::CachePadded;
use parking_lot::Mutex;

use crate::core::cluster::{CoreGroup, Hardware};
use crate::core::store::{Exchange, Waiting};
use crate::support::error::Result;
use crate::support::machine::{Pin, pin, private_cache_kb, topology};
use crate::support::random::{self, Purpose};
use crate::support::threads::pool_of;

/// A figure is the median of so many stretches of so many turns.
const STRETCHES: usize = 41;
const TURNS: usize = 400;
/// The lines that change hands together, to see how many overlap.
const BURST: usize = 64;
/// A core is beyond a group if it is this many times as far away as those within it.
const FARTHER: f64 = 1.5;

/// It needs two cores.
pub(crate) fn measure_hardware() -> Result<Hardware> {
    let (cores, mut cpus) = (topology().physical_cores, topology().placement(Pin::Compact));
    cpus.resize(cores, usize::MAX);
    let from_first = |other: &usize| alternate([cpus[0], *other], |_| ());
    let (groups, transfer_ns) =
        group(&cpus[1..].iter().map(from_first).collect::<Result<Vec<_>>>()?);
    let farthest = [cpus[0], cpus[cores - 1]];

    // In a random order, as a sparse row's are, so that the hardware cannot fetch them early.
    let lines: Vec<CachePadded<AtomicUsize>> =
        (0..16 * BURST).map(|_| CachePadded::default()).collect();
    let mut burst: Vec<_> = lines.iter().collect();
    random::shuffle(&mut random::stream(0, Purpose::Timing, [0, 0]), &mut burst);
    let with_burst = alternate(farthest, |_| {
        let sum =
            burst[..BURST].iter().fold(0, |sum: usize, line| sum.wrapping_add(line.load(Relaxed)));
        burst[..BURST].iter().for_each(|line| line.store(sum, Relaxed));
    })?;
    // Each is fetched to be read, and then taken to be written.
    let lines_in_flight =
        (2.0 * BURST as f64 * transfer_ns / (with_burst - transfer_ns)).clamp(1.0, BURST as f64);

    let lock = CachePadded::new(Mutex::new(0));
    let lock_ns =
        (alternate(farthest, |turn| *black_box(&lock).lock() = turn)? - transfer_ns).max(1.0);

    let waiting = Waiting::new(false);
    let ends: Vec<_> = Exchange::among(2, || ()).into_iter().map(Mutex::new).collect();
    let barrier_ns = on_pair(farthest, |side, _| {
        ends[side]
            .lock()
            .all_gather(&waiting, |()| (), || (), |_, ()| ())
            .expect("nobody abandons it");
    })?;
    Ok(Hardware {
        cores,
        transfer_ns,
        groups,
        lines_in_flight,
        cache_kb: private_cache_kb(),
        lock_ns,
        barrier_ns,
    })
}

/// The nanoseconds of a turn, when two CPUs take turns at `work`.
fn alternate(cpus: [usize; 2], work: impl Fn(usize) + Sync) -> Result<f64> {
    let turn = CachePadded::new(AtomicUsize::new(0));
    let both = on_pair(cpus, |side, round| {
        let mut spins = 0u32;
        while turn.load(Acquire) != 2 * round + side {
            spins += 1;
            // The other thread may need this very CPU.
            if spins > 10_000 {
                std::thread::yield_now()
            } else if spins > 1000 {
                spin_loop()
            }
        }
        work(round);
        turn.store(2 * round + side + 1, Release);
    })?;
    Ok(both / 2.0)
}

/// The nanoseconds of a call of `round`, which each of two CPUs makes with its side and the round's number.
fn on_pair(cpus: [usize; 2], round: impl Fn(usize, usize) + Sync) -> Result<f64> {
    let mut times = pool_of(2)?.broadcast(|thread| {
        pin(&cpus, thread.index());
        let stretch = |stretch: usize| {
            let began = Instant::now();
            (stretch * TURNS..(stretch + 1) * TURNS)
                .for_each(|number| round(thread.index(), number));
            began.elapsed().as_nanos() as f64 / TURNS as f64
        };
        (0..STRETCHES).map(stretch).collect::<Vec<_>>()
    });
    times[0].sort_by(f64::total_cmp);
    Ok(times[0][STRETCHES / 2])
}

/// The groups of close cores and the transfer time beyond them, from the first core's time to each other's.
fn group(times: &[f64]) -> (Vec<CoreGroup>, f64) {
    let mean = |times: &[f64]| times.iter().sum::<f64>() / times.len() as f64;
    let (mut groups, mut start) = (Vec::<CoreGroup>::new(), 0);
    for end in 1..times.len() {
        let (cores, transfer_ns) = (end + 1, mean(&times[start..end]));
        let nests = groups.last().is_none_or(|inner| cores.is_multiple_of(inner.cores));
        if nests && times[end..].iter().all(|time| *time > FARTHER * transfer_ns) {
            groups.push(CoreGroup { cores, transfer_ns });
            start = end;
        }
    }
    (groups, mean(&times[start..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_are_grouped_where_the_time_to_all_the_rest_jumps() {
        let (groups, beyond) = group(&[20.0, 32.0, 20.0, 100.0, 110.0, 100.0, 110.0, 200.0, 200.0]);
        let group = |cores, transfer_ns| CoreGroup { cores, transfer_ns };
        assert_eq!((groups, beyond), (vec![group(4, 24.0), group(8, 105.0)], 200.0));
    }
}
