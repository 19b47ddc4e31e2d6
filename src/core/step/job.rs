//! One job, as a worker's half sees it.

use super::halves::misuse;
use super::{Descent, Message, StepCounter, Task, Vector};
use crate::core::kernel::{Drawn, Floats};
use crate::core::schedule::{Progress, StepSize};
use crate::core::store::{Part, Plain};
use crate::support::error::Result;

/// What a worker is told as a job starts.
#[derive(Clone, Copy)]
pub(crate) struct Start {
    pub step_size: StepSize,
    pub done: Progress,
    /// Whether this worker's last job was dropped or cancelled.
    pub was_discarded: bool,
}

impl Start {
    /// Where no job is ever discarded.
    #[inline]
    pub fn at(counter: &StepCounter) -> Self {
        Self { step_size: counter.step_size, done: counter.done, was_discarded: false }
    }
}

/// The rule's state on one worker, and how many steps it has taken there.
#[derive(Clone, Default)]
pub(crate) struct LocalRule {
    pub(super) state: Floats,
    pub(super) steps: u64,
}

/// Memory that a job needs only while it runs.
pub(crate) struct JobSpace {
    pub descent: Descent,
    /// A padded copy of the point that a job is working at.
    point: Floats,
    g: Vector,
}

impl JobSpace {
    pub(super) fn new(task: &Task<'_>) -> Self {
        Self {
            descent: Descent::new(task.shape),
            point: Floats::default(),
            g: Vector::new(task.shape),
        }
    }

    /// What a plain worker sends, if the model is dense and there are no local steps.
    #[inline(always)]
    pub fn dense_gradient(&mut self, task: &Task<'_>, drawn: Drawn<'_>, w: &[f32], g: &mut Vector) {
        task.gradient(drawn, w, &mut self.descent.space, g);
        task.clip(g);
    }
}

/// One job: the vectors that the worker has read, its next batches of rows, and its message.
///
/// Every slice has one value for each parameter of the model, the intercept included.
pub struct Job<'a> {
    pub(super) task: &'a Task<'a>,
    pub(super) worker: usize,
    pub(super) drawn: Drawn<'a>,
    pub(super) batch: usize,
    pub(super) read: &'a [Floats],
    /// Whether `read` holds only the blocks that `space` has touched. The plain worker alone gets that.
    pub(super) is_partial: bool,
    pub(super) start: Start,
    /// The steps of the rule that it has taken.
    pub(super) steps_taken: usize,
    pub(super) rule: &'a mut LocalRule,
    pub(super) message: &'a mut Message,
    pub(super) space: &'a mut JobSpace,
    /// The row gradients that it has computed.
    pub(super) samples: usize,
    /// The worker's rows, unless it shares them all.
    pub(super) shard: Option<&'a [u32]>,
    pub(super) is_skipped: bool,
}

/// What a job knows.
impl<'a> Job<'a> {
    /// This worker's number, from 0.
    pub fn worker(&self) -> usize {
        self.worker
    }

    /// How many workers the run has.
    pub fn workers(&self) -> usize {
        self.task.workers
    }

    /// How many parameters the model has.
    pub fn parameters(&self) -> usize {
        self.task.shape.parameters()
    }

    /// The job's batches, which is `--local-steps`, or this worker's own under `--cluster`.
    pub fn steps(&self) -> usize {
        self.drawn.rows.len() / self.batch
    }

    /// Whether the server expects a difference of parameters and not a gradient. See
    /// [`Needs::local_steps`](crate::Needs::local_steps).
    pub fn sends_difference(&self) -> bool {
        self.task.local.is_some()
    }

    /// The step size for the job's batch number `step`, after the schedule and the warm-up.
    pub fn lr(&self, step: usize) -> f32 {
        let mut step_size = self.start.step_size;
        step_size.at(self.progress_at(step))
    }

    fn progress_at(&self, step: usize) -> Progress {
        self.start.done.after(step as u64, self.per_step())
    }

    fn per_step(&self) -> Progress {
        Progress { rows: self.task.total_batch as u64, steps: 1 }
    }

    /// `--l2`.
    pub fn l2(&self) -> f32 {
        self.task.penalty.l2
    }

    /// Whether the L2 term covers this parameter. It leaves out intercepts.
    pub fn is_penalized(&self, parameter: usize) -> bool {
        self.task.objective.is_penalized(parameter)
    }

    /// The run's seed. Draw any random numbers from it and the worker's number, so that runs repeat.
    pub fn seed(&self) -> u64 {
        self.task.seed
    }

    /// A coin that is true with this `chance`. Every job that read the same update sees the same one, and so
    /// does [`Server::coin`](crate::Server::coin). Each `number` is another coin.
    pub fn coin(&self, chance: f64, number: u64) -> bool {
        self.task.coin(
            self.start.done.steps / self.start.step_size.span.steps_per_update,
            number,
            chance,
        )
    }

    /// Whether this worker's last job was dropped or cancelled, so that its message had no effect.
    pub fn was_discarded(&self) -> bool {
        self.start.was_discarded
    }

    /// The parameters that the run started from.
    pub fn initial(&self) -> &'a [f32] {
        &self.task.initial[..self.parameters()]
    }

    /// One of the server's vectors, as it was when this job began. Number 0 is the parameters.
    ///
    /// With no server these are the worker's own vectors, as mixing left them.
    ///
    /// # Panics
    ///
    /// If the method [needs](crate::Needs::vectors) fewer vectors.
    pub fn read(&self, number: usize) -> &'a [f32] {
        &self.read[self.task.vector_at(number)][..self.parameters()]
    }
}

/// What a job can compute.
impl Job<'_> {
    /// Writes into `g` the gradient at `point` of the job's batch number `step`, counting from 0.
    ///
    /// It includes the smooth penalties and `--clip`. If workers keep their own models, it is also weighted by
    /// the size of this worker's shard. A batch may be used any number of times; the simulator
    /// charges for each gradient.
    pub fn gradient(&mut self, step: usize, point: &[f32], g: &mut [f32]) -> Result<()> {
        let task = self.task;
        task.check_len("the point of a gradient", point.len())?;
        task.check_len("the room for a gradient", g.len())?;
        if step >= self.steps() {
            return Err(misuse(format_args!(
                "there is no batch {step} in a job of {}",
                self.steps()
            )));
        }
        self.gradient_of(Some(self.drawn.slice(step * self.batch, self.batch)), point, g)
    }

    /// As [`gradient`](Self::gradient), over this worker's whole shard. The simulator charges for all its rows.
    ///
    /// On an objective with no rows it is the worker's exact gradient, which costs as much as a batch.
    pub fn full_gradient(&mut self, point: &[f32], g: &mut [f32]) -> Result<()> {
        self.task.check_len("the point of a gradient", point.len())?;
        self.task.check_len("the room for a gradient", g.len())?;
        let outline = &self.task.outline;
        // A cursor shuffles its rows as it goes. Their order must not change the rounding.
        let mut rows =
            self.shard.map_or_else(|| Vec::from_iter(0..outline.rows as u32), <[u32]>::to_vec);
        rows.sort_unstable();
        self.gradient_of(
            outline.has_rows.then(|| Drawn::alone(&rows).from(self.drawn.origin)),
            point,
            g,
        )
    }

    /// With no rows `drawn`, the expected gradient.
    fn gradient_of(
        &mut self,
        drawn: Option<Drawn<'_>>,
        point: &[f32],
        g: &mut [f32],
    ) -> Result<()> {
        let (task, JobSpace { descent, point: padded, g: own }) = (self.task, &mut *self.space);
        self.samples += drawn.map_or(self.batch, |drawn| drawn.rows.len());
        padded.assign_padded(point);
        own.set_sparse(task.shape.sparse);
        if let Some(drawn) = drawn {
            descent.gradient(task, drawn, padded, own);
        } else {
            let exact = task.objective.expected_gradient(point, &task.sample(self.drawn, &[]))?;
            own.set_dense(&Vec::from_iter(exact.iter().map(|g| *g as f32)));
            task.add_penalty(padded, &mut own.floats);
        }
        make_exact(task, own, padded, &mut descent.scratch.w);
        own.scale(task.gradient_weight(self.worker));
        g.copy_from_slice(own.values());
        Ok(())
    }

    /// Moves `point` by one step of `--rule` for the gradient `g`. The worker keeps the rule's state.
    pub fn step(&mut self, point: &mut [f32], g: &[f32]) -> Result<()> {
        self.task.check_len("the point of a step", point.len())?;
        self.task.check_len("the gradient of a step", g.len())?;
        self.space.point.assign_padded(point);
        self.space.g.set_dense(g);
        self.step_locally(|task, store, (descent, g), counter| {
            task.apply_gradient(store, g, counter.commit(), &mut descent.scratch);
            counter.advance(1);
        });
        point.copy_from_slice(&self.space.point[..point.len()]);
        Ok(())
    }

    /// Moves `point` by one step of `--rule` for each of the job's batches.
    ///
    /// It is the fast way to call [`gradient`](Self::gradient) and [`step`](Self::step) in turn. On
    /// sparse rows each of its steps touches only its batch's parameters, as plain SGD's do.
    pub fn descend(&mut self, point: &mut [f32]) -> Result<()> {
        self.task.check_len("the point of a descent", point.len())?;
        self.space.point.assign_padded(point);
        self.descend_in_space();
        point.copy_from_slice(&self.space.point[..point.len()]);
        Ok(())
    }

    #[inline]
    fn descend_in_space(&mut self) {
        let (drawn, batch) = (self.drawn, self.batch);
        self.samples += drawn.rows.len();
        self.step_locally(|task, store, (descent, _), counter| {
            descent.run(task, store, drawn, batch, counter)
        });
    }

    /// Lets `steps` move the space's point, with this worker's rule state.
    #[inline]
    fn step_locally(
        &mut self,
        steps: impl FnOnce(&Task<'_>, &mut Plain<'_>, (&mut Descent, &mut Vector), &mut StepCounter),
    ) {
        let (task, done, per_step) =
            (self.task, self.progress_at(self.steps_taken), self.per_step());
        let JobSpace { descent, point, g } = &mut *self.space;
        self.rule.state.resize(task.rule.planes() * point.len());
        let first = StepCounter::start(self.start.step_size, task.total_batch, 1);
        let weight = task.gradient_weight(self.worker);
        let mut counter = StepCounter { done, per_step, updates: self.rule.steps, weight, ..first };
        steps(
            task,
            &mut Plain { w: point, state: &mut self.rule.state },
            (descent, g),
            &mut counter,
        );
        self.start.step_size = counter.step_size;
        self.steps_taken += (counter.updates - self.rule.steps) as usize;
        self.rule.steps = counter.updates;
    }
}

/// What a job can send. Each call adds a vector to its message.
impl Job<'_> {
    /// Sends a copy of `vector`.
    pub fn send(&mut self, vector: &[f32]) -> Result<()> {
        self.task.check_len("a vector that it sent", vector.len())?;
        self.message.push(false).set_dense(vector);
        Ok(())
    }

    /// As [`send`](Self::send), for a vector whose code would take so many `bits`. The trace and the simulated
    /// network count those.
    pub fn send_bits(&mut self, vector: &[f32], bits: u64) -> Result<()> {
        self.send(vector)?;
        self.message.set_bits(self.message.vectors().len() - 1, bits);
        Ok(())
    }

    /// Sends nothing this time. The server's half hears nothing of the job, whose rows still count.
    ///
    /// A round is then the mean of the other messages. One with no message counts as an update that changes nothing.
    pub fn skip(&mut self) {
        self.is_skipped = true;
    }

    /// Sends the gradient of the job's batch at the parameters that it read, as plain SGD does.
    #[inline]
    pub fn send_gradient(&mut self) -> Result<()> {
        let (task, w) = (self.task, &self.read[0]);
        if self.sends_difference() && !task.protocol.own_update {
            return Err(misuse(
                "it sent a gradient, but under Needs::local_steps the server expects a difference",
            ));
        }
        let (g, descent) = (self.message.push(task.shape.sparse), &mut self.space.descent);
        self.samples += self.drawn.rows.len();
        if self.is_partial {
            g.set_blocks(&descent.space.touched);
            task.gradient(self.drawn, w, &mut descent.space, g);
        } else {
            descent.gradient(task, self.drawn, w, g);
        }
        if task.protocol.is_dense {
            make_exact(task, g, w, &mut descent.scratch.w);
        } else {
            task.clip(g);
        }
        g.scale(task.gradient_weight(self.worker));
        Ok(())
    }

    /// [Descends](Self::descend) from the parameters that it read, and sends those less where it ended,
    /// as local SGD does.
    pub fn send_local_steps(&mut self) -> Result<()> {
        let (shape, w, whole) = (self.task.shape, &self.read[0], !self.is_partial);
        if !self.sends_difference() {
            return Err(misuse(
                "it sent a difference, but without Needs::local_steps the server expects a gradient",
            ));
        }
        let difference = self.message.push(shape.sparse && !self.task.protocol.is_dense);
        difference.set_blocks(&self.space.descent.space.touched);
        self.space.point.resize(shape.parameters());
        if whole { Part::All } else { difference.part() }.write(&mut self.space.point, w);
        self.descend_in_space();
        let difference = self.message.vectors_mut().last_mut().expect("it was just pushed");
        difference.set_difference(shape, w, whole, &self.space.point);
        Ok(())
    }

    /// Shows the run this worker's own model, for the trace's `consensus`. The method must
    /// [declare](crate::Needs::own_models) that. The model does not count as sent.
    pub fn show_model(&mut self, model: &[f32]) -> Result<()> {
        self.task.check_len("the model that it showed", model.len())?;
        if !self.task.protocol.keeps_models {
            return Err(misuse("it showed a model, which needs Needs::own_models and a server"));
        }
        self.message.model().assign_padded(model);
        Ok(())
    }

    /// Whether the vectors that it read are this worker's own.
    pub(crate) fn reads_own_vectors(&self) -> bool {
        self.task.protocol.mixes
    }

    pub(crate) fn message(&mut self) -> &mut Message {
        self.message
    }

    /// Adds a figure to the trace. Each point gets the mean of those logged since the point before.
    pub fn log(&mut self, name: &str, value: f64) {
        self.message.log.add(name, value);
    }

    /// As [`log`](Self::log), but each point gets the latest value.
    pub fn log_latest(&mut self, name: &str, value: f64) {
        self.message.log.set(name, value);
    }

    /// Checks the message, and completes it as the protocol asks.
    #[inline]
    pub(super) fn finish(&mut self) -> Result<()> {
        let (task, protocol) = (self.task, self.task.protocol);
        if self.samples != self.drawn.rows.len() {
            self.message.counts_mut().extra_samples =
                self.samples as i64 - self.drawn.rows.len() as i64;
        }
        let (sent, kept) = self.message.vectors_and_read();
        let first = match (sent.first(), self.is_skipped) {
            (Some(first), false) => first,
            (None, false) => return Err(misuse("its job sent no vector: call skip to send none")),
            (Some(_), true) => return Err(misuse("its job both sent a vector and skipped")),
            (None, true) if protocol.mixes => {
                return Err(misuse(
                    "with no server a job cannot skip, since its neighbours need its vectors",
                ));
            }
            (None, true) => return Ok(()),
        };
        if protocol.keeps_reads {
            match (self.is_partial, task.local) {
                (false, _) => first.part().read(&self.read[0], kept),
                (true, None) => kept.assign(&self.read[0]),
                // The difference has kept only the blocks that moved, and what was read must match it.
                (true, Some(_)) => {
                    first.part().read(&self.space.point, kept);
                    task.kernels.add_scaled(kept, 1.0, &first.floats);
                }
            }
        }
        if protocol.mixes && (sent.len() != protocol.vectors || sent.iter().any(Vector::is_sparse))
        {
            return Err(misuse(format_args!(
                "with no server, a job must call send once for each of the {} vector(s) that it reads",
                protocol.vectors
            )));
        }
        if protocol.sends_changes {
            for (sent, read) in sent.iter_mut().zip(self.read) {
                task.kernels.add_scaled(&mut sent.floats, -1.0, read);
            }
        }
        Ok(())
    }
}

/// Makes a batch's gradient at `w` dense, with the penalty's whole gradient, and then clips it.
fn make_exact(task: &Task<'_>, g: &mut Vector, w: &[f32], spare: &mut Floats) {
    g.spread(spare);
    if task.shape.sparse {
        task.add_penalty(w, &mut g.floats);
    }
    task.clip(g);
}
