//! The part of a plan that depends on the data: each worker's batch and rows.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Batching;
use super::{Engine, Plan};
use crate::core::kernel::LOOKAHEAD;
use crate::core::method::CompensationKind;
use crate::core::metrics::{Warning, WarningKind};
use crate::core::objective::Outline;
use crate::core::sampling::{Ahead, Cursor, Order, RowSource, Shard, Supply, share, stratify};
use crate::core::schedule::{Span, StepSize};
use crate::core::strategy::Kind;
use crate::support::error::{Result, refuse};
use crate::support::machine::topology;
use crate::support::memory;
use crate::support::text::figure;

/// Up to this many rows, a worker that must wait for others fetches its whole next job meanwhile.
const SHORT_JOB: usize = 64;

/// The rows of each worker's batch.
pub(crate) struct BatchPlan {
    pub batches: Vec<usize>,
    pub shard_sizes: Vec<usize>,
    pub warnings: Vec<Warning>,
    /// The rows of a lone worker, if not all.
    pub only_rows: Option<Vec<u32>>,
}

impl BatchPlan {
    pub fn new(plan: &Plan, outline: &Outline<'_>) -> Result<Self> {
        let (workers, shards, rows) = (plan.workers, plan.shard.count(plan.workers), outline.rows);
        if !outline.has_rows && matches!(plan.batching, Batching::Full) {
            refuse!(
                "--batch full needs rows, and this objective has none: for exact gradients, give it no noise"
            );
        } else if outline.has_rows && shards > rows {
            refuse!(
                "{workers} workers cannot each have a shard of {rows} rows: use --shard shared"
            );
        }
        let given = plan.cluster.shard_sizes(rows);
        if given.is_some() && !outline.has_rows {
            refuse!("--cluster gives each worker a share of the rows, and this objective has none");
        } else if let Some(worker) = given.iter().flatten().position(|size| *size == 0) {
            refuse!("--cluster leaves worker {worker} (counting from 0) none of the {rows} rows");
        }
        let shard_sizes = match (&plan.shard, outline.groups) {
            (Shard::Column(_), groups) => groups.iter().map(Vec::len).collect(),
            _ => given.unwrap_or_else(|| plan.shard.even_sizes(rows, workers)),
        };
        let shard_rows = |worker: usize| {
            if outline.has_rows { shard_sizes[worker % shards] } else { usize::MAX }
        };
        let asked = |worker| match plan.batching {
            Batching::Each(batch) => batch,
            Batching::Total(total) => share(total, workers, worker),
            Batching::Full => shard_rows(worker),
        };
        let batches: Vec<_> = (0..workers).map(|at| asked(at).min(shard_rows(at))).collect();
        let mut warnings = plan.warnings.clone();
        if let Some(worker) = (0..workers).rfind(|at| batches[*at] < asked(*at)) {
            let (asked, cut) = (asked(worker), batches[worker]);
            let remedy = match shards {
                1 => "the training set has no more rows",
                _ => "--shard shared lets each worker draw from every row",
            };
            let message = format!("a batch of {asked} rows is cut to its shard of {cut}; {remedy}");
            warnings.push(Warning::new(WarningKind::BatchCut, message));
        }
        let cores = topology().logical_cores;
        if plan.threads() > cores && plan.engine == Engine::Threads {
            let workers = plan.threads();
            let message = format!(
                "{workers} workers take turns on {cores} core(s), so the times say nothing about \
                 scaling; use --workers {cores} or fewer for that"
            );
            warnings.push(Warning::new(WarningKind::Oversubscribed, message));
        }
        warnings
            .extend(plan.substitution().map(|what| Warning::new(WarningKind::Substitution, what)));
        let speeds = plan.cluster.speeds.as_ref().and_then(|speeds| speeds.listed());
        if let Some(speeds) = speeds.filter(|speeds| speeds.len() > workers) {
            let message = format!(
                "{} has {} speeds, of which only the first {workers} are used",
                speeds.name(),
                speeds.len()
            );
            warnings.push(Warning::new(WarningKind::Substitution, message));
        }
        let mut batch_plan = Self { batches, shard_sizes, warnings, only_rows: None };
        let queued = batch_plan.total_batch() as f64 * plan.batches_per_job() as f64;
        let copies = if plan.draws_in_turn() { workers as f64 } else { 1.0 };
        memory::check(copies * (queued + rows as f64) * size_of::<u32>() as f64, || {
            "the order of the rows, for these --workers, --batch and --local-steps,".to_owned()
        })?;
        let jobs = batch_plan.jobs(plan, plan.limits.epochs * rows as f64);
        if let Kind::Async { buffer, .. } = plan.strategy
            && buffer as f64 > jobs
        {
            refuse!(
                "a buffer of {buffer} could never apply an update: the whole run has {jobs} jobs"
            );
        }
        let quorum = plan.strategy.policy(workers).quorum;
        let first_update = queued * quorum as f64 / workers as f64 / rows as f64;
        if plan.method.local.is_some() && first_update > plan.limits.epochs {
            let message = format!(
                "the first update alone takes {} epochs, more than the whole run: give fewer \
                 --local-steps or more --epochs",
                figure(first_update)
            );
            batch_plan.warnings.push(Warning::new(WarningKind::Substitution, message));
        }
        Ok(batch_plan)
    }

    /// The jobs that it takes to process so many `rows`.
    pub fn jobs(&self, plan: &Plan, rows: f64) -> f64 {
        let queued = self.total_batch() as f64 * plan.batches_per_job() as f64;
        (rows * plan.workers as f64 / queued).ceil()
    }

    pub fn total_batch(&self) -> usize {
        self.batches.iter().sum()
    }

    /// The rows of one batch from each worker that takes part in a round, on average.
    pub fn round_batch(&self, plan: &Plan) -> usize {
        (self.total_batch() as u128 * plan.strategy.participants(plan.workers) as u128
            / plan.workers as u128) as usize
    }

    /// The rows behind one application of the rule, on average.
    pub fn rows_per_step(&self, plan: &Plan) -> f64 {
        let merged =
            if plan.method.local.is_none() { plan.strategy.policy(plan.workers).quorum } else { 1 };
        (merged * self.total_batch()) as f64 / plan.workers as f64
    }

    /// The rows after which a run has made so many `updates`, if its workers take turns.
    pub fn rows_of_updates(&self, plan: &Plan, updates: u64) -> Option<u64> {
        let (rounds, rest) = match plan.strategy {
            _ if plan.cluster.has(|row| row.local_steps.is_some()) => return None,
            strategy if strategy.is_lockstep() => (updates, 0),
            _ if plan.has_races && plan.engine == Engine::Threads => {
                (updates / plan.workers as u64, updates as usize % plan.workers)
            }
            _ => return None,
        };
        let rows = rounds
            .saturating_mul(self.total_batch() as u64)
            .saturating_add(self.batches[..rest].iter().sum::<usize>() as u64);
        Some(rows.saturating_mul(plan.batches_per_job() as u64))
    }

    /// The fewest rows that one update can take.
    pub fn least_rows_per_update(&self, plan: &Plan) -> u64 {
        let policy = plan.strategy.policy(plan.workers);
        let jobs =
            if plan.method.traits.has_plain_server || policy.barrier { policy.quorum } else { 1 };
        let is_cut_short = matches!(plan.strategy, Kind::Sync(rounds) if rounds.has_absences || rounds.timeout.is_some());
        let job_rows =
            self.batches.iter().enumerate().map(|(worker, batch)| batch * plan.steps_of(worker));
        (if is_cut_short { 1 } else { jobs } * job_rows.min().unwrap_or(1)) as u64
    }

    /// The run's schedule, from this step size.
    pub fn step_size(&self, plan: &Plan, rows: usize, lr: f64) -> StepSize {
        let span = Span {
            epoch_rows: rows as u64,
            epochs: plan.limits.epochs,
            updates: plan.limits.updates,
            steps_per_update: plan.batches_per_job() as u64,
            warmup_rows: plan.warmup * rows as f64,
            step_rows: self.schedule_rows_per_step(plan),
            has_snapshots: plan.method.method.is_svrg(),
        };
        StepSize::new(plan.curve, lr, span)
    }

    /// How far one step moves the schedule. A worker that steps by itself counts the others' steps too.
    fn schedule_rows_per_step(&self, plan: &Plan) -> f64 {
        if plan.has_races || plan.method.local.is_some() {
            self.round_batch(plan) as f64
        } else {
            self.rows_per_step(plan)
        }
    }

    pub fn cursor(
        &self,
        plan: &Plan,
        outline: &Outline<'_>,
        shard: usize,
        mut rows: Vec<u32>,
        ahead: Ahead,
    ) -> Cursor {
        // A batch that is a whole pass is the same set of rows in any order.
        let is_whole = matches!(plan.order, Order::Shuffle | Order::Blocks)
            && self.batches[shard] == rows.len();
        let order = if is_whole { Order::Cyclic } else { plan.order };
        let turns = (order == Order::Balanced)
            .then(|| stratify(&mut rows, |row| outline.label(row), outline.has_classes));
        Cursor::new(rows, order, plan.seed, shard, ahead)
            .in_turns(turns.unwrap_or_default())
            .with_row_bytes(outline.row_bytes())
    }

    /// The rows of each shard.
    pub fn shards(&self, plan: &Plan, outline: &Outline<'_>) -> Vec<Vec<u32>> {
        match &self.only_rows {
            Some(rows) => vec![rows.clone()],
            None if matches!(plan.shard, Shard::Column(_)) => outline.groups.to_vec(),
            None => plan.shard.split(
                &self.shard_sizes,
                |row| outline.label(row as u32),
                outline.has_classes,
                plan.seed,
            ),
        }
    }

    /// Each worker's supply of rows.
    pub fn row_sources(&self, plan: &Plan, outline: &Outline<'_>) -> Vec<RowSource> {
        let supplies = self.supplies(plan, outline).into_iter().enumerate();
        supplies.map(|(worker, supply)| RowSource::new(worker, supply)).collect()
    }

    fn supplies(&self, plan: &Plan, outline: &Outline<'_>) -> Vec<Supply> {
        if !outline.has_rows {
            return vec![Supply::Samples(Vec::new()); plan.workers];
        }
        let mut shards = self.shards(plan, outline);
        let cursor = |shard, rows, ahead| self.cursor(plan, outline, shard, rows, ahead);
        let steps = plan.batches_per_job();
        let waits_between_jobs = plan.engine == Engine::Sim || plan.strategy.is_lockstep();
        let is_shown =
            waits_between_jobs && plan.workers > 1 && self.batches[0] * steps <= SHORT_JOB;
        let ahead = |rows| if is_shown { Ahead::Shown(rows) } else { Ahead::Streaming };
        if shards.len() == plan.workers {
            let own = |(shard, rows)| {
                let job = self.batches[shard] * plan.steps_of(shard);
                let is_divided = is_shown && plan.engine == Engine::Threads;
                Supply::Own(cursor(
                    shard,
                    rows,
                    if is_divided { Ahead::Divided(job) } else { ahead(job) },
                ))
            };
            return shards.into_iter().enumerate().map(own).collect();
        }
        if !plan.draws_in_turn() {
            let cursor = Arc::new(Mutex::new(cursor(
                0,
                shards.remove(0),
                Ahead::Shown(if plan.engine == Engine::Sim { LOOKAHEAD } else { 0 }),
            )));
            let shared = |_| Supply::Shared { cursor: cursor.clone(), rows: Vec::new(), count: 0 };
            return self.batches.iter().map(shared).collect();
        }
        let round = self.total_batch() * steps;
        let (cursor, mut end) = (cursor(0, shards.remove(0), ahead(round)), 0);
        let in_turn = |batch: &usize| {
            let before = end;
            end += batch * steps;
            Supply::InTurn { cursor: cursor.clone(), before, round, count: 0 }
        };
        self.batches.iter().map(in_turn).collect()
    }
}

impl Plan {
    /// The batches of this worker's jobs.
    pub fn steps_of(&self, worker: usize) -> usize {
        self.cluster
            .row(worker)
            .local_steps
            .unwrap_or(self.method.local.as_ref().map_or(1, |local| local.usual_steps))
    }

    /// The most of any worker.
    pub fn batches_per_job(&self) -> usize {
        self.method.local.as_ref().map_or(1, |local| local.steps)
    }

    fn draws_in_turn(&self) -> bool {
        self.shard == Shard::Shared && self.strategy.is_lockstep() && self.engine != Engine::Sim
    }

    fn substitution(&self) -> Option<&'static str> {
        match (self.strategy, self.engine) {
            (Kind::Hogwild(_), Engine::Sim) if self.replay.is_some() => Some(
                "a replay of Hogwild leaves out torn reads and overwritten writes: its difference \
                 from the real run is what those races cost",
            ),
            (Kind::Hogwild(_), Engine::Sim) if !self.has_races => {
                Some("without --machine the simulator has no races, so hogwild runs as async")
            }
            (Kind::Sync(_), _) if self.method.compensation != CompensationKind::None => Some(
                "--compensate changes nothing under sync, where every update that counts is fresh",
            ),
            _ => None,
        }
    }
}
