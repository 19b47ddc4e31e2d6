//! The MPI engine. Rank 0 samples the run; the others follow its messages whenever the clock is stopped.

mod collective;
mod meter;
mod served;

use self::meter::Meter;
use super::{Instructions, Run, RunControl};
use crate::core::kernel::Floats;
use crate::core::metrics::{Evaluator, Measured, Pass};
use crate::core::sampling::{RowSource, Supply};
use crate::support::error::Result;
use crate::support::peers::{Packet, Ranks, Unpacker};

/// What a message from rank 0 is. It is the first number in it.
mod kind {
    /// Join in a pass over the rows, at these parameters.
    pub const EVALUATE: u64 = 0;
    pub const INSTRUCTIONS: u64 = 1;
    /// Start a job, from these parameters.
    pub const START: u64 = 2;
    pub const CANCEL: u64 = 3;
}

pub(super) fn run(run: &Run<'_>, ranks: Ranks, control: RunControl<'_>) -> Result<Measured> {
    let mut meter = Meter::new(run, ranks);
    let led = match run.plan.strategy.is_lockstep() {
        true => collective::run(run, ranks, control, &mut meter),
        false if ranks.is_leader() => served::serve(run, ranks, control, &mut meter),
        false => served::work(run, ranks, control, &mut meter),
    }?;
    // Every rank needs the curve to follow the search for a step size, and w to score its test rows.
    let bits: Vec<u32> = bytemuck::cast_slice(&led.w).to_vec();
    let shared = ranks.gather(
        &ranks
            .is_leader()
            .then(|| (led.trace.clone(), led.stop, led.best.clone(), led.logged.clone(), bits)),
    );
    let (trace, stop, best, logged, bits) =
        shared.into_iter().flatten().next().expect("there is a leader");
    let mut measured = Measured {
        trace,
        stop,
        best,
        logged,
        w: Floats::copy_of(bytemuck::cast_slice(&bits)),
        ..led
    };
    measured.aim_at(run.plan.measures.target.as_deref());
    meter.finish(&mut measured);
    Ok(measured)
}

impl Run<'_> {
    fn rows_on_rank(&self, worker: usize) -> RowSource {
        match self.task.outline.rank_shard {
            Some((_, shard)) => RowSource::new(
                worker,
                Supply::Own(self.batch_plan.cursor(
                    self.plan,
                    &self.task.outline,
                    worker,
                    shard.to_vec(),
                    crate::core::sampling::Ahead::Streaming,
                )),
            ),
            None => self.row_sources().swap_remove(worker),
        }
    }
}

fn tell_all(ranks: Ranks, packet: &Packet) {
    (1..ranks.0.size()).for_each(|rank| ranks.0.send(rank, &packet.0));
}

/// Has the other ranks, which must be listening, join in the pass that rank 0 is about to make.
fn request_evaluation(ranks: Ranks, pass: Pass, w: &[f32]) {
    tell_all(ranks, Packet::default().number(kind::EVALUATE).number(pass as u64).run(w));
}

/// Ends a pause. Unless the run is over, it returns once every rank is ready.
fn instruct(ranks: Ranks, instructions: &Instructions) {
    let numbers = [
        kind::INSTRUCTIONS,
        instructions.stop.into(),
        instructions.until,
        instructions.step_size.base().to_bits(),
        instructions.seconds.to_bits(),
    ];
    let mut packet = Packet::default();
    numbers.into_iter().for_each(|number| _ = packet.number(number));
    tell_all(ranks, &packet);
    ranks.0.barrier();
}

/// Does as rank 0 says, until it gives instructions or starts a job. Returns whether it started one, whose
/// message is then in `inbox`.
fn follow(
    ranks: Ranks,
    evaluator: &Evaluator<'_>,
    instructions: &mut Instructions,
    inbox: &mut Vec<u32>,
) -> bool {
    loop {
        ranks.0.receive(Some(0), inbox);
        let mut message = Unpacker(inbox);
        match message.number() {
            kind::EVALUATE => {
                let pass = Pass::from_repr(message.number() as usize).expect("rank 0 names a pass");
                evaluator.join(pass, message.run());
            }
            kind::INSTRUCTIONS => {
                (instructions.stop, instructions.until) = (message.number() != 0, message.number());
                instructions.step_size.set_base(f64::from_bits(message.number()));
                instructions.seconds = f64::from_bits(message.number());
                ranks.0.barrier();
                return false;
            }
            kind::START => return true,
            // The job that it cancels has ended anyway.
            _ => {}
        }
    }
}
