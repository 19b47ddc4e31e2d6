//! The calls to MPI itself.

use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use parking_lot::Mutex;

use super::{Link, launcher};

struct Mpi {
    /// Dropping it finalizes MPI.
    universe: Mutex<Option<Universe>>,
    rank: usize,
    size: usize,
}

pub(super) fn open() -> Result<Box<dyn Link>, String> {
    // Asked first, since MPI may set the same variables.
    let objection = launcher::objection_to_one_rank(|name| std::env::var(name).ok());
    // One call is under way at a time, though not always on the same thread.
    let (universe, threading) = mpi::initialize_with_threading(mpi::Threading::Serialized)
        .ok_or("MPI was initialized by something other than sgdlab")?;
    if threading < mpi::Threading::Serialized {
        return Err("this MPI library was built without support for threads".to_owned());
    }
    let (rank, size) = (world().rank() as usize, world().size() as usize);
    if let Some(objection) = objection.filter(|_| size == 1) {
        return Err(objection);
    }
    Ok(Box::new(Mpi { universe: Mutex::new(Some(universe)), rank, size }))
}

fn world() -> SimpleCommunicator {
    SimpleCommunicator::world()
}

impl Link for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn host(&self) -> String {
        mpi::environment::processor_name().unwrap_or_default()
    }

    fn barrier(&self) {
        world().barrier();
    }

    fn total(&self, values: &mut [f64]) {
        let (world, own) = (world(), values.to_vec());
        let leader = world.process_at_rank(0);
        match self.rank {
            0 => leader.reduce_into_root(&own[..], values, SystemOperation::sum()),
            _ => leader.reduce_into(&own[..], SystemOperation::sum()),
        }
        leader.broadcast_into(values);
    }

    fn all_reduce(&self, own: &[f32], sum: &mut [f32]) {
        world().all_reduce_into(own, sum, SystemOperation::sum());
    }

    fn all_gather(&self, own: &[u32], all: &mut Vec<u32>, lens: &mut Vec<i32>) {
        // The second half of `lens` lends its room to the offsets.
        lens.resize(2 * self.size, 0);
        let (counts, offsets) = lens.split_at_mut(self.size);
        world().all_gather_into(&(own.len() as i32), counts);
        let mut total = 0;
        for (offset, count) in offsets.iter_mut().zip(&*counts) {
            (*offset, total) = (total, total + count);
        }
        all.resize(total as usize, 0);
        world().all_gather_varcount_into(
            own,
            &mut PartitionMut::new(&mut all[..], &*counts, &*offsets),
        );
        lens.truncate(self.size);
    }

    fn send(&self, to: usize, words: &[u32]) {
        world().process_at_rank(to as i32).send(words);
    }

    fn receive(&self, from: Option<usize>, words: &mut Vec<u32>) -> usize {
        let (message, status) = match from {
            Some(rank) => world().process_at_rank(rank as i32).matched_probe(),
            None => world().any_process().matched_probe(),
        };
        words.resize(status.count(u32::equivalent_datatype()) as usize, 0);
        message.matched_receive_into(&mut words[..]);
        status.source_rank() as usize
    }

    fn swap(&self, own: &[u32], to: &[usize], from: &[usize], all: &mut Vec<u32>) {
        /// Sets these messages apart from those of `send`, which have tag 0.
        const TAG: i32 = 1;
        let world = world();
        all.clear();
        // Sends that blocked could wait for each other all the way round a ring.
        mpi::request::scope(|scope| {
            let send = |rank: &usize| {
                world.process_at_rank(*rank as i32).immediate_send_with_tag(scope, own, TAG)
            };
            let sends: Vec<_> = to.iter().map(send).collect();
            for rank in from {
                let (message, status) =
                    world.process_at_rank(*rank as i32).matched_probe_with_tag(TAG);
                let start = all.len();
                all.resize(start + status.count(u32::equivalent_datatype()) as usize, 0);
                message.matched_receive_into(&mut all[start..]);
            }
            sends.into_iter().for_each(|send| send.wait_without_status());
        });
    }

    fn has_message(&self, from: usize) -> bool {
        world().process_at_rank(from as i32).immediate_probe().is_some()
    }

    fn finalize(&self) {
        self.universe.lock().take();
    }

    fn abort(&self, code: u8) -> ! {
        world().abort(code.into())
    }
}
