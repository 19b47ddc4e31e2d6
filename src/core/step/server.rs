//! The owner of the parameters, the rule's state and the schedule.

use std::ops::Range;

use super::commit::{Commit, Gathered};
use super::halves::misuse;
use super::{LocalRule, Rates, Start, Task, Vector};
use crate::core::kernel::Floats;
use crate::core::metrics::Log;
use crate::core::schedule::{Progress, StepSize};
use crate::core::store::Plain;
use crate::core::strategy::Request;
use crate::support::error::Result;

/// What a server's half acts on: the vectors that workers read, the rule, and the workers themselves.
pub struct Server<'a> {
    pub(crate) task: &'a Task<'a>,
    /// The protocol's vectors. If they are mixed, one such set for each of `hosted` in turn.
    pub(crate) vectors: Vec<Floats>,
    /// The workers that read from this copy of the server.
    pub(crate) hosted: Range<usize>,
    /// If the protocol keeps them: each hosted worker's own model, as it last showed it.
    pub(super) models: Vec<Floats>,
    state: Floats,
    /// Its own copy of the task's, if the rates are counted.
    pub(super) counted: Option<Rates>,
    pub(crate) step_size: StepSize,
    /// Rows behind all the arrivals that have been applied or dropped, and updates applied.
    pub(crate) rows: u64,
    pub(crate) updates: u64,
    /// Applications of the rule.
    pub(super) steps: u64,
    /// Whether the half has asked to write the parameters during this update.
    pub(super) is_written: bool,
    /// What multiplies the steps of the update that is being made.
    pub(super) scale: f32,
    /// What compensation has multiplied its sum by.
    pub(super) compensation: f32,
    /// The step size that the latest line search found.
    pub(super) searched: Option<f32>,
    pub(crate) requests: Vec<Request>,
    pub(crate) log: Log,
    /// The training clock. Engines need not keep it for a plain server.
    pub(crate) time: f64,
    /// The row gradients that have been computed, less `rows`.
    pub(crate) extra_samples: i64,
    scratch: Gathered,
}

impl<'a> Server<'a> {
    /// How many workers the run has.
    pub fn workers(&self) -> usize {
        self.task.workers
    }

    /// A worker's share of the objective: its shard's rows over all the rows.
    ///
    /// # Panics
    ///
    /// If there is no such worker.
    pub fn share(&self, worker: usize) -> f32 {
        self.task.weights.shares[worker] as f32
    }

    /// How many parameters the model has.
    pub fn parameters(&self) -> usize {
        self.task.shape.parameters()
    }

    /// The updates applied so far, not counting one that is being made.
    pub fn updates(&self) -> u64 {
        self.updates
    }

    /// The seconds on the training clock when the latest message arrived.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The [coin](crate::Job::coin) of the jobs that read the current parameters.
    pub fn coin(&self, chance: f64, number: u64) -> bool {
        self.task.coin(self.updates, number, chance)
    }

    /// The step size, after the schedule and the warm-up.
    pub fn lr(&self) -> f32 {
        let mut step_size = self.step_size;
        step_size.at(self.progress())
    }

    #[inline]
    pub(crate) fn progress(&self) -> Progress {
        self.step_size.progress(self.rows, self.updates)
    }

    /// `--l2`.
    pub fn l2(&self) -> f32 {
        self.task.penalty.l2
    }

    /// The run's seed.
    pub fn seed(&self) -> u64 {
        self.task.seed
    }

    /// One of the vectors that workers read. Number 0 is the parameters, and any others start at zero.
    ///
    /// # Panics
    ///
    /// If the method [needs](crate::Needs::vectors) fewer vectors.
    pub fn vector(&self, number: usize) -> &[f32] {
        &self.vectors[self.task.vector_at(number)][..self.parameters()]
    }

    /// As [`vector`](Self::vector), to change it.
    pub fn vector_mut(&mut self, number: usize) -> &mut [f32] {
        self.is_written |= number == 0;
        &mut self.vectors[self.task.vector_at(number)][..self.task.shape.parameters()]
    }

    /// Moves the parameters by one step of `--rule` for this gradient, and leaves that step in its place.
    ///
    /// If workers [send differences](super::Job::sends_difference), it is a step of `--outer-rule`.
    #[inline]
    pub fn step(&mut self, gradient: &mut Vector) -> Result<()> {
        self.task.check_len("the gradient of a step", gradient.parameters())?;
        if self.task.protocol.own_update {
            return Err(misuse("it called the server's step, but it declares own_update"));
        }
        self.apply_rule(gradient);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn apply_rule(&mut self, gradient: &mut Vector) {
        let done = self.progress();
        let lr = self.searched.unwrap_or_else(|| self.step_size.at(done));
        self.steps += 1;
        let mut store = Plain { w: &mut self.vectors[0], state: &mut self.state };
        let at = Commit { lr, t: self.steps, scale: self.scale, weight: self.compensation };
        if let Some(rates) = &mut self.counted {
            rates.count(gradient.part(), self.steps);
        }
        let rates = self.counted.as_ref().unwrap_or(&self.task.rates);
        self.task.commit_with(rates, &mut store, gradient, at, &mut self.scratch);
    }

    /// Has a worker start a new job from the newest vectors, as soon as the strategy allows. Any job
    /// that it is running is cancelled.
    ///
    /// # Panics
    ///
    /// If there is no such worker.
    pub fn restart(&mut self, worker: usize) {
        self.request(worker, true);
    }

    /// Cancels a worker's job, if it has one, and keeps that worker idle until it is
    /// [restarted](Self::restart). The run fails if no worker is left to end the wait.
    ///
    /// # Panics
    ///
    /// If there is no such worker.
    pub fn cancel(&mut self, worker: usize) {
        self.request(worker, false);
    }

    /// Adds a figure to the trace. Each point gets the mean of those logged since the point before.
    pub fn log(&mut self, name: &str, value: f64) {
        self.log.add(name, value);
    }

    /// As [`log`](Self::log), but each point gets the latest value.
    pub fn log_latest(&mut self, name: &str, value: f64) {
        self.log.set(name, value);
    }

    fn request(&mut self, worker: usize, restarts: bool) {
        assert!(worker < self.workers(), "there is no worker {worker} of {}", self.workers());
        self.requests.push(Request { worker, restarts });
    }

    pub(super) fn new(task: &'a Task<'a>, step_size: StepSize, hosted: Range<usize>) -> Self {
        let mut set = vec![Floats::zeros(task.initial.len()); task.protocol.vectors];
        set[0].assign(task.initial);
        let sets = if task.protocol.mixes { hosted.len() } else { 1 };
        Self {
            task,
            vectors: std::iter::repeat_n(set, sets).flatten().collect(),
            models: vec![
                Floats::copy_of(task.initial);
                if task.protocol.keeps_models { hosted.len() } else { 0 }
            ],
            hosted,
            state: Floats::zeros(task.store_planes() * task.initial.len()),
            counted: task.rates.is_counted().then(|| task.rates.clone()),
            step_size,
            rows: 0,
            updates: 0,
            steps: 0,
            is_written: false,
            scale: 1.0,
            compensation: 1.0,
            searched: None,
            requests: Vec::new(),
            log: Log::default(),
            time: 0.0,
            extra_samples: 0,
            scratch: Gathered::default(),
        }
    }

    /// A hosted worker's own model, if it has one.
    pub(crate) fn model_of(&self, worker: usize) -> Option<&Floats> {
        match self.task.protocol.mixes {
            true => self.vectors_for(worker).first(),
            false => self.models.get(worker - self.hosted.start),
        }
    }

    /// Trades the rule's state for a worker's own.
    pub(crate) fn swap_rule(&mut self, own: &mut LocalRule) {
        own.state.resize(self.state.len());
        std::mem::swap(&mut self.state, &mut own.state);
        std::mem::swap(&mut self.steps, &mut own.steps);
    }

    /// Where in `vectors` those that `worker` reads are.
    #[inline]
    pub(crate) fn places_for(&self, worker: usize) -> Range<usize> {
        let protocol = self.task.protocol;
        let first =
            if protocol.mixes { (worker - self.hosted.start) * protocol.vectors } else { 0 };
        first..first + protocol.vectors
    }

    #[inline]
    pub(crate) fn vectors_for(&self, worker: usize) -> &[Floats] {
        &self.vectors[self.places_for(worker)]
    }

    #[inline]
    pub(crate) fn job_start(&self, was_discarded: bool) -> Start {
        Start { step_size: self.step_size, done: self.progress(), was_discarded }
    }
}
