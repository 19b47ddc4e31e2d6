//! A worker: it draws rows, reads the parameters, and has its half of the method make a message.

use super::Fused;
use super::job::{JobSpace, LocalRule};
use super::{Job, Message, Server, Start, StepCounter, Task, WorkerHalf};
use crate::core::kernel::Floats;
use crate::core::sampling::{Cursor, RowSource};
use crate::core::store::{Part, Plain};
use crate::support::error::Result;

/// What a worker keeps from one job to the next.
pub(crate) struct Worker {
    pub rows: RowSource,
    /// What its latest job made.
    pub message: Message,
    pub batch: usize,
    /// The batches of a job.
    steps: usize,
    number: usize,
    half: Box<dyn WorkerHalf>,
    has_started: bool,
    rule: LocalRule,
}

/// Memory that a job needs only while it runs, so that workers on one thread can share it.
pub(crate) struct Workspace {
    /// The vectors that the job read, if it has copies of them.
    read: Vec<Floats>,
    pub job: JobSpace,
    /// The rows that those workers share, if nobody else draws from them.
    pub stream: Option<Cursor>,
}

impl Workspace {
    pub fn new(task: &Task<'_>) -> Self {
        Self {
            read: vec![Floats::default(); task.protocol.vectors],
            job: JobSpace::new(task),
            stream: None,
        }
    }
}

impl Worker {
    pub fn new(
        task: &Task<'_>,
        number: usize,
        half: Box<dyn WorkerHalf>,
        rows: RowSource,
        batch: usize,
        steps: usize,
    ) -> Self {
        let (message, rule) = (Message::new(task.shape), LocalRule::default());
        Self { rows, message, batch, steps, number, half, has_started: false, rule }
    }

    #[inline]
    pub fn job_rows(&self) -> usize {
        self.batch * self.steps
    }

    /// How many times the usual work its latest job did, by asking for more gradients than batches.
    #[inline]
    pub fn effort(&self) -> f64 {
        match self.message.counts().extra_samples {
            extra @ 1.. => 1.0 + extra as f64 / self.job_rows() as f64,
            _ => 1.0,
        }
    }

    /// The size of what its latest job read. A sparse read is taken to be as large as the message.
    pub fn bytes_read(&self, task: &Task<'_>) -> usize {
        let whole = task.protocol.vectors * task.shape.trained() * size_of::<f32>();
        if task.fast.partial_reads { self.message.bytes() } else { whole }
    }

    /// A whole job on the vectors of a server in the same memory, which it borrows if it can.
    #[inline(always)]
    pub fn job(
        &mut self,
        server: &mut Server<'_>,
        was_discarded: bool,
        space: &mut Workspace,
    ) -> Result<()> {
        let task = server.task;
        // A serial run takes the same fused steps on every engine, so that a replay ends on the same bits.
        if task.fast.fused == Fused::Batches && task.is_serial {
            self.step_in_place(server, space);
            return Ok(());
        }
        let (vectors, start) =
            (server.vectors_for(self.number), || server.job_start(was_discarded));
        self.draw(task, space);
        self.work_on(task, vectors, start, space)
    }

    /// Does the job that it has just drawn for, on whole `vectors`.
    #[inline(always)]
    pub fn work_on(
        &mut self,
        task: &Task<'_>,
        vectors: &[Floats],
        start: impl FnOnce() -> Start,
        space: &mut Workspace,
    ) -> Result<()> {
        if task.fast.direct_gradient {
            self.send_gradient(task, &vectors[0], &mut space.job);
            return Ok(());
        } else if !self.reads_part(task) {
            return self.work(task, vectors, start(), &mut space.job);
        }
        self.read(task, space, |number, part, copy| part.read(&vectors[number], copy));
        self.compute(task, start(), space)
    }

    #[inline(always)]
    fn send_gradient(&mut self, task: &Task<'_>, w: &[f32], space: &mut JobSpace) {
        self.message.clear();
        space.dense_gradient(task, self.rows.drawn(), w, self.message.push(false));
    }

    /// Takes the step at once, as the serial engine does, and leaves an empty message to be counted.
    #[inline(never)]
    fn step_in_place(&mut self, server: &mut Server<'_>, space: &mut Workspace) {
        let first = StepCounter::start(server.step_size, self.batch, 1);
        let mut counter = StepCounter { done: server.progress(), updates: server.updates, ..first };
        let mut store = Plain { w: &mut server.vectors[0], state: &mut [] };
        self.rows.advance(self.batch);
        space.job.descent.run(server.task, &mut store, self.rows.drawn(), self.batch, &mut counter);
        self.message.clear();
        self.message.push(true);
    }

    /// Draws the next job's rows. The latest job's message is left alone.
    #[inline(always)]
    pub fn draw(&mut self, task: &Task<'_>, space: &mut Workspace) {
        self.rows.advance_with(self.job_rows(), space.stream.as_mut());
        if self.reads_part(task) {
            task.touch(self.rows.drawn(), &mut space.job.descent.space.touched);
        }
    }

    /// Has `copy` fetch, from each vector by its number, the part that the drawn rows need.
    #[inline]
    pub fn read(
        &self,
        task: &Task<'_>,
        space: &mut Workspace,
        mut copy: impl FnMut(usize, Part<'_>, &mut Floats),
    ) {
        let blocks = self.reads_part(task).then(|| space.job.descent.space.touched.blocks());
        let part = Part::of(blocks, task.shape.block_len);
        space.read.iter_mut().enumerate().for_each(|(number, into)| copy(number, part, into));
    }

    /// The blocks that [`read`](Self::read) will fetch, unless it is all of them.
    pub fn blocks_to_read<'s>(&self, task: &Task<'_>, space: &'s Workspace) -> Option<&'s [u32]> {
        self.reads_part(task).then(|| space.job.descent.space.touched.blocks())
    }

    /// Does the job that it has drawn and read for, leaving the result in `message`.
    #[inline]
    pub fn compute(&mut self, task: &Task<'_>, start: Start, space: &mut Workspace) -> Result<()> {
        if task.fast.direct_gradient {
            self.send_gradient(task, &space.read[0], &mut space.job);
            return Ok(());
        }
        self.work(task, &space.read, start, &mut space.job)
    }

    #[inline(never)]
    fn work(
        &mut self,
        task: &Task<'_>,
        read: &[Floats],
        start: Start,
        space: &mut JobSpace,
    ) -> Result<()> {
        self.message.clear();
        let mut job = Job {
            task,
            worker: self.number,
            is_partial: self.reads_part(task),
            drawn: self.rows.drawn(),
            batch: self.batch,
            read,
            start,
            steps_taken: 0,
            rule: &mut self.rule,
            message: &mut self.message,
            space,
            samples: 0,
            shard: self.rows.shard(),
            is_skipped: false,
        };
        task.guard(Some(self.number), || {
            if !std::mem::replace(&mut self.has_started, true) {
                self.half.start(&job)?;
            }
            self.half.work(&mut job)?;
            job.finish()
        })
    }

    /// Long local jobs touch so much that copying it all costs less than finding out what.
    #[inline]
    fn reads_part(&self, task: &Task<'_>) -> bool {
        let values = || self.job_rows() * task.outline.values_per_row;
        task.fast.partial_reads && (task.local.is_none() || values() < task.shape.blocks)
    }
}
