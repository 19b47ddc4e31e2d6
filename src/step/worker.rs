//! A job: draw rows, read the parameters, compute an update.

use super::{Descent, StepCounter, Task, Update};
use crate::data::RowSource;
use crate::kernel::Floats;
use crate::peers::{Packet, Unpacker};
use crate::schedule::StepSize;
use crate::store::{Part, Plain};
use crate::strategy::CompensationKind;

/// What a worker keeps from one job to the next.
pub(crate) struct Worker {
    pub row_source: RowSource,
    pub batch: usize,
    /// What its latest job made.
    pub update: Update,
    /// The parameters as it read them.
    seen: Floats,
    /// The rule's state and count of updates, under local steps.
    local_state: Floats,
    local_updates: u64,
}

/// Memory that a job needs only while it runs, so that workers on one thread can share it.
pub(crate) struct Workspace {
    pub descent: Descent,
    /// The copy that local steps move. Only the part that the job read is meaningful.
    private: Floats,
}

impl Workspace {
    pub fn new(task: &Task<'_>) -> Self {
        let private = Floats::zeros(task.local.map_or(0, |_| task.shape.padded()));
        Self { descent: Descent::new(task.shape), private }
    }
}

impl Worker {
    pub fn new(task: &Task<'_>, row_source: RowSource, batch: usize) -> Self {
        let planes = task.local.map_or(0, |_| task.rule.planes());
        Self {
            row_source,
            batch,
            update: Update::new(task.shape),
            seen: Floats::default(),
            local_state: Floats::zeros(planes * task.shape.padded()),
            local_updates: 0,
        }
    }

    #[inline]
    pub fn job_rows(&self, task: &Task<'_>) -> usize {
        self.batch * task.batches_per_job()
    }

    /// A whole job on plain parameters, which it borrows if it can. `rows` are done so far.
    #[inline]
    pub fn job(
        &mut self,
        task: &Task<'_>,
        w: &[f32],
        lr: StepSize,
        rows: u64,
        space: &mut Workspace,
    ) {
        self.draw(task, space);
        if task.shape.sparse
            || task.local.is_some()
            || matches!(task.compensation, CompensationKind::Dc { .. })
        {
            self.read(task, space, |part, seen| part.read(w, seen));
            self.compute(task, lr, rows, space);
        } else {
            task.gradient(self.row_source.drawn(), w, &mut space.descent.space, &mut self.update);
        }
    }

    /// Draws the next job's rows. The latest job's update is left alone.
    #[inline]
    pub fn draw(&mut self, task: &Task<'_>, space: &mut Workspace) {
        self.row_source.advance(self.job_rows(task));
        if !self.reads_everything(task) {
            task.touch(self.row_source.drawn(), &mut space.descent.space.touched);
        }
    }

    /// Has `copy` fetch the parameters that the drawn rows need.
    #[inline]
    pub fn read(
        &mut self,
        task: &Task<'_>,
        space: &Workspace,
        copy: impl FnOnce(Part<'_>, &mut Floats),
    ) {
        if self.reads_everything(task) {
            return copy(Part::All, &mut self.seen);
        }
        self.update.aim(&space.descent.space.touched);
        copy(self.update.part(), &mut self.seen);
    }

    /// The blocks that [`read`](Self::read) will fetch, unless it is all of them.
    pub fn blocks_to_read<'s>(&self, task: &Task<'_>, space: &'s Workspace) -> Option<&'s [u32]> {
        (!self.reads_everything(task)).then(|| space.descent.space.touched.blocks())
    }

    /// All that a server in another process needs of the latest job.
    pub fn pack(&self, task: &Task<'_>, packet: &mut Packet) {
        self.update.pack(packet);
        if matches!(task.compensation, CompensationKind::Dc { .. }) {
            packet.run(&self.seen);
        }
    }

    pub fn unpack(&mut self, task: &Task<'_>, message: &mut Unpacker<'_>) {
        self.update.unpack(message);
        if matches!(task.compensation, CompensationKind::Dc { .. }) {
            self.seen.assign(message.run());
        }
    }

    /// Delay compensation: `g += lambda g^2 (w - w as read)`.
    pub fn correct_for_delay(&mut self, lambda: f32, w: &[f32], now: &mut Floats) {
        let (part, g) = self.update.open();
        part.read(w, now);
        for ((g, now), read) in g.iter_mut().zip(now.iter()).zip(self.seen.iter()) {
            *g += lambda * *g * *g * (now - read);
        }
    }

    /// Leaves the job's result in `update`. `rows` were done when it read.
    #[inline]
    pub fn compute(&mut self, task: &Task<'_>, lr: StepSize, rows: u64, space: &mut Workspace) {
        let drawn = self.row_source.drawn();
        if task.local.is_none() {
            return task.gradient(drawn, &self.seen, &mut space.descent.space, &mut self.update);
        }
        let whole = self.reads_everything(task);
        let part = if whole { Part::All } else { self.update.part() };
        part.write(&mut space.private, &self.seen);
        let mut counter = StepCounter {
            rows,
            updates: self.local_updates,
            ..StepCounter::start(lr, task.total_batch, 1)
        };
        let mut private = Plain { w: &mut space.private, state: &mut self.local_state };
        space.descent.run(task, &mut private, drawn, self.batch, &mut counter);
        self.local_updates = counter.updates;
        self.update.set_difference(task.shape, &self.seen, whole, &space.private);
        if task.shape.sparse && matches!(task.compensation, CompensationKind::Dc { .. }) {
            // The update has kept only the blocks that moved, and what was read must match it.
            self.update.part().read(&space.private, &mut self.seen);
            task.kernels.add_scaled(&mut self.seen, 1.0, &self.update.values);
        }
    }

    /// Long local jobs touch so much that copying it all costs less than finding out what.
    #[inline]
    fn reads_everything(&self, task: &Task<'_>) -> bool {
        let values = || self.job_rows(task) * task.data.values_per_row();
        !task.shape.sparse || (task.local.is_some() && values() >= task.shape.blocks)
    }
}
