//! Every setting of a run.

use std::path::PathBuf;

use serde_json::{Map, Value};

use super::setting::DelayOrFile;
use super::setting::{
    Bound, Count, File, List, MachineFile, RecordFile, Spelt, Switch, Syntax, Trusted, settings,
    text_of, within,
};
use super::{BatchSize, Group, Init, Lr, Setting, TuneFor};
use crate::core::cluster::{
    Availability, Bandwidth, Compute, Delay, Latency, MachineModel, Slow, Speeds, Topology, Workers,
};
use crate::core::compress::Compressor;
use crate::core::kernel::VectorLevel;
use crate::core::method::{AnyMethod, Compensation, Feedback};
use crate::core::metrics::{Average, Measure, Record, Target};
use crate::core::objective::Loss;
use crate::core::plan::Engine;
use crate::core::rule::AnyRule;
use crate::core::sampling::{Order, Shard};
use crate::core::schedule::Schedule;
use crate::core::step::Merge;
use crate::core::strategy::Strategy;
use crate::problem::data::{Column, Missing, Prep, Source, Storage};
use crate::problem::model::AnyModel;
use crate::problem::solve::OptimumSearch;
use crate::support::choice::{FRACTION, NON_NEGATIVE, POSITIVE, unknown};
use crate::support::error::Result;
use crate::support::machine::Pin;

/// Rows are numbered by `u32`.
const ROWS: Count = Count(1, u32::MAX as u64);
const SEED: Count = Count(0, u64::MAX);

settings! {
    /// The settings of a run. Each has the name of its command-line flag, and the same default.
    ///
    /// ```
    /// use sgdlab::{Config, Strategy};
    ///
    /// let typed = Config::new().strategy(Strategy::HOGWILD).rule("adam".parse()?).batch(8);
    /// let spelt = Config::new().set("strategy", "hogwild")?.set("rule", "adam")?.set("batch", "8")?;
    /// assert_eq!(typed, spelt);
    /// # Ok::<(), sgdlab::Error>(())
    /// ```
    Config;

    Data {
        /// The training data: a table or LIBSVM file, `-` for standard input, `year`, or generated:
        /// `synth:year` (the default), `synth:sparse`, `synth:gaussian` or `synth:ratings`. Generators
        /// take options, as in `synth:year:rows=10000:features=20`. In place of rows, the objective
        /// `quadratic[:d=100][:shape=spectrum|chain][:condition=100][:noise=0][:heterogeneity=0]`.
        data(Source): Source = "data" "DATA", Trusted;
        /// The label's column: `first` (the default), `last`, a header name, or a number from 1.
        label(Column): Column = "label" "COLUMN", Spelt;
        /// A column that gives each row's weight in the mean loss: a row of weight 2 counts as two rows.
        weight(Column): Column = "weight" "COLUMN", Spelt;
        /// Columns to leave out, by name or number, separated by commas.
        drop(impl Into<Vec<Column>>): Vec<Column> = "drop" "COLUMNS", List;
        /// Columns of categories, each to become one feature for each of its values. `text` stands
        /// for every column of text, unless a column has that name.
        one_hot(impl Into<Vec<Column>>): Vec<Column> = "one-hot" "COLUMNS", List;
        /// What to do about a missing value: `error` (the default), `drop` the row, or use the
        /// column's `mean`.
        missing(Missing): Missing = "missing" "MODE", Spelt;
        /// A file of test rows, with the training file's columns.
        test(impl Into<PathBuf>): PathBuf = "test" "FILE", File;
        /// Hold out this share of the rows for testing.
        test_fraction(f64): f64 = "test-fraction" "SHARE", FRACTION;
        /// A file of validation rows, on which --early-stop and --tune-for validation make their choices.
        validation(impl Into<PathBuf>): PathBuf = "validation" "FILE", File;
        /// Hold out this share of the training rows for validation, after any test split.
        validation_fraction(f64): f64 = "validation-fraction" "SHARE", FRACTION;
        /// The seed that chooses the held-out rows. Default: the run's seed.
        split_seed(u64): u64 = "split-seed" "N", SEED;
        /// Train on the first N training rows only.
        limit(usize): usize = "limit" "N", ROWS;
        /// How rows are kept: `auto` (the default: tables dense, LIBSVM sparse unless over half
        /// full), `dense` or `sparse`.
        storage(Storage): Storage = "storage" "STORAGE", Spelt;
        /// How to prepare the features: `auto` (the default, which standardizes dense rows, or scales
        /// them if there is no intercept), `none`, `center`, `standardize`, `whiten[:keep=K]`, `scale`
        /// or `unit-rows`.
        prep(Prep): Prep = "prep" "PREP", Spelt;
    }

    Model {
        /// The model: `linear` (the default), `softmax`, `mlp[:hidden=128x64][:activation=relu|tanh]`,
        /// or `mf[:rank=10]` for rows of user, item and rating.
        model(AnyModel): AnyModel = "model" "MODEL", Trusted;
        /// The loss: `squared` (the default), `huber[:delta=1]`, or for two classes `logistic` or
        /// `hinge`. Under `mlp`, `logistic` takes any number of classes.
        loss(Loss): Loss = "loss" "LOSS", Spelt;
        /// Add this times half the weights' squared norm to the objective. Default: 0.
        l2(f64): f64 = "l2" "X", NON_NEGATIVE;
        /// Add this times the sum of the weights' sizes, which sets many to zero. Default: 0.
        l1(f64): f64 = "l1" "X", NON_NEGATIVE;
        /// Add this times the sum of w^2 / (1 + w^2) over the weights. No optimum is then known. Default: 0.
        nonconvex(f64): f64 = "nonconvex" "X", NON_NEGATIVE;
        /// Fit no intercept.
        no_intercept(bool): bool = "no-intercept" "", Switch;
        /// How hard to look for the optimum, which gaps are measured against: `auto` (the default) gives
        /// up after a bounded effort, `exact` goes on, and `none` does not look.
        optimum(OptimumSearch): OptimumSearch = "optimum" "SEARCH", Spelt;
    }

    Optimizer {
        /// What a worker computes and sends, and what is done with it: `plain` SGD (the default),
        /// `fedprox[:mu=0.1]`, `scaffold`, `easgd[:alpha=X]`, `gossip`, `tracking`, `malenia[:batch=S]`, `saga` or `svrg`.
        /// The library takes methods of your own.
        method(AnyMethod): AnyMethod = "method" "METHOD", Trusted;
        /// The update rule: `sgd` (the default), `momentum`, `nesterov`, `adagrad`, `adadelta`,
        /// `rmsprop`, `adam`, `adamax`, `nadam`, `amsgrad` or `newton`. Options follow colons, as in
        /// `adam:beta1=0.8:eps=1e-6`.
        rule(AnyRule): AnyRule = "rule" "RULE", Trusted;
        /// How the step size changes: `constant` (the default), `step`, `inverse`, `cosine`,
        /// `bold-driver` or `armijo`, with options as in `step:factor=0.5:every=2` or `inverse:power=1:steps=100`.
        schedule(Schedule): Schedule = "schedule" "SCHEDULE", Spelt;
        /// The step size, or `auto` (the default) to find one by trial runs.
        lr(impl Into<Lr>): Lr = "lr" "X", Spelt;
        /// What the trials aim at: `final` (the lowest objective at the end),
        /// `target` (the fewest epochs to the target), `validation` (the best validation score), or the
        /// name of a measure to minimize, such as `gradient`. Default: `final`.
        tune_for(TuneFor): TuneFor = "tune-for" "AIM", Spelt;
        /// Rows for each worker's step, or `full` for gradient descent. Default: 32, or 1 on an objective with no rows.
        batch(impl Into<BatchSize>): BatchSize = "batch" "N", Spelt;
        /// Rows for one step of all the workers together, which they divide.
        total_batch(usize): usize = "total-batch" "N", ROWS;
        /// The order of a worker's rows: `shuffle` (the default), `cyclic`, `replacement`, `balanced` so that
        /// each batch has the classes' shares, or `blocks` to shuffle runs of rows, which is faster.
        order(Order): Order = "order" "ORDER", Spelt;
        /// Where the parameters start: `model` (the default: the model's own start), `constant:value=X`,
        /// `normal[:deviation=1]`, or the path of a saved model to continue from.
        init(Init): Init = "init" "START", Trusted;
        /// Shorten each batch's gradient to this length, if it is longer. Default: `none`.
        clip(f64): f64 = "clip" "X", Bound;
        /// Multiply the step of a linear model's intercept by this. Default: 1, but on sparse rows
        /// `--lr auto` chooses it too.
        intercept_step(f64): f64 = "intercept-step" "FACTOR", POSITIVE;
        /// Raise the step size from zero over this many epochs. Default: 0.
        warmup(f64): f64 = "warmup" "E", NON_NEGATIVE;
        /// Report and save a running average of the parameters: `none` (the default), `uniform`, or
        /// `poly[:power=3]`, which favours later ones.
        average(Average): Average = "average" "MODE", Spelt;
    }

    Parallelism {
        /// How workers share the parameters: `serial` (the default),
        /// `hogwild[:write=store|cas][:state=shared|private]`,
        /// `sync[:spare=K][:timeout=T][:late=cancel|finish]`, `async[:buffer=K][:max-staleness=R][:late=cancel]`, `ssp:bound=S`,
        /// `round-robin` or `conflict-free`.
        strategy(Strategy): Strategy = "strategy" "STRATEGY", Spelt;
        /// The number of workers. Default: the physical cores, 8 in the simulator, or 1 for `serial`.
        workers(usize): usize = "workers" "N", Count(1, 10_000_000);
        /// How rows are split among workers: `random` (the default), `contiguous`, `by-label`,
        /// `dirichlet[:alpha=0.5]` for unequal shares of the classes, `column=NAME` for a worker for each of
        /// its values, or `shared` for one stream that all draw from.
        shard(Shard): Shard = "shard" "MODE", Spelt;
        /// Let only this many workers, drawn at random, take part in each round of `sync`, or run at once under `async`.
        /// Default: all.
        sample(usize): usize = "sample" "K", Count(1, 10_000_000);
        /// Tie each worker to a CPU: `none` (the default), `compact` or `spread` over sockets.
        pin(Pin): Pin = "pin" "MODE", Spelt;
        /// Steps that a worker takes on a private copy before it sends the difference. Default: 1.
        local_steps(usize): usize = "local-steps" "H", ROWS;
        /// How those differences combine: `mean` (the default) or `sum`.
        merge(Merge): Merge = "merge" "MODE", Spelt;
        /// The rule that applies them. Default: `sgd`.
        outer_rule(AnyRule): AnyRule = "outer-rule" "RULE", Trusted;
        /// Its step size. Default: 1.
        outer_lr(f64): f64 = "outer-lr" "X", POSITIVE;
        /// What to do about a stale update: `none` (the default), scale its step by `inverse`,
        /// `adaptive` or `poly[:power=0.5]`, or correct its gradient by `dc[:lambda=0.04]`.
        compensate(Compensation): Compensation = "compensate" "MODE", Spelt;
        /// Each worker's neighbours, for a method with no server: `ring` (the default), `torus`,
        /// `complete`, `exponential`, or a file with an edge list or a mixing matrix.
        topology(Topology): Topology = "topology" "GRAPH", Trusted;
        /// Compress what a worker sends: `none` (the default), `top-k:k=N`, `rand-k:k=N`, `qsgd[:levels=16]` or
        /// `sign`. `share=0.01` of the parameters can stand for `k`.
        compress(Compressor): Compressor = "compress" "HOW", Trusted;
        /// What a worker does about its compression error: `classic` (the default) adds it to the next message,
        /// `ef21` sends the change in an estimate, and `none` forgets it.
        feedback(Feedback): Feedback = "feedback" "MODE", Spelt;
    }

    Cluster {
        /// What runs the workers: `threads` (the default), `sim` for a simulator with a virtual clock,
        /// or `mpi` for the processes that mpirun started.
        engine(Engine): Engine = "engine" "ENGINE", Spelt;
        /// Simulate a fixed staleness of N: `async` on N + 1 equally fast workers that share one
        /// stream of rows. Compare such runs by epochs, since their seconds reward the extra workers.
        /// A file gives each update's staleness in turn, one on each line.
        delay(impl Into<Delay>): Delay = "delay" "N|FILE", DelayOrFile;
        /// A table with a row for each worker, and any of the columns time, rows, local-steps, latency, bandwidth,
        /// joins and leaves.
        cluster(Workers): Workers = "cluster" "FILE", Trusted;
        /// Make each simulated worker present and absent in turn, for random times with these means, as in
        /// `up=10s:down=2s`. Default: `always`.
        availability(Availability): Availability = "availability" "TIMES", Spelt;
        /// A batch's time: `fixed`, `exp`, `lognormal[:sigma=1]` or `pareto[:shape=2]`, with
        /// a mean of `:per-row=1us` unless you give another, or one for the whole batch such as `:mean=2ms`. Outside the
        /// simulator it is a real pause, and off unless given.
        compute(Compute): Compute = "compute" "TIME", Trusted;
        /// Make the last workers slower, as in `count=2:factor=10`. Default: `none`.
        slow(Slow): Slow = "slow" "WHO", Spelt;
        /// How many times as long each worker's jobs take: `equal` (the default), `power[:exponent=0.5]` for worker
        /// i to take i^exponent, `lognormal[:sigma=1]`, or a file with one factor on each line.
        speeds(Speeds): Speeds = "speeds" "SPEEDS", Trusted;
        /// The simulated time of a message, such as `50us`. Default: 0.
        latency(Latency): Latency = "latency" "TIME", Spelt;
        /// The simulated rate of a link, such as `10Gbit`. Default: `unlimited`.
        bandwidth(Bandwidth): Bandwidth = "bandwidth" "RATE", Spelt;
        /// Simulate the multicore machine in this file, which `sgdlab calibrate` writes. Job times then follow the
        /// cache lines that each job touches, and Hogwild has races.
        machine(MachineModel): MachineModel = "machine" "FILE", MachineFile;
        /// Follow a recorded order of reads and commits, in the simulator. Settings come from the
        /// record; the rule, step size, schedule and compensation may be changed.
        replay(Record): Record = "replay" "FILE", RecordFile;
        /// The vector instructions: `auto` (the default), `avx512`, `avx2`, `neon` or `portable`.
        vector_level(VectorLevel): VectorLevel = "vector-level" "LEVEL", Spelt;
    }

    Run {
        /// Passes over the training rows, by all the workers together. Default: 20, unless
        /// `updates` or `max-seconds` is given.
        epochs(f64): f64 = "epochs" "E", POSITIVE;
        /// Stop after this many updates, which under `sync` are rounds.
        updates(u64): u64 = "updates" "N", Count(1, 1 << 40);
        /// Stop after this long on the training clock.
        max_seconds(f64): f64 = "max-seconds" "S", POSITIVE;
        /// Stop when five epochs in a row (one, with full batches) lower the best objective by less.
        tol(f64): f64 = "tol" "X", POSITIVE;
        /// Stop after this many epochs with no lower validation loss, and keep the best model.
        early_stop(f64): f64 = "early-stop" "N", POSITIVE;
        /// The gap whose time and epochs are reported: 0 is optimal, and 1 no better than a
        /// constant prediction. Default: 0.01.
        target_gap(f64): f64 = "target-gap" "GAP", FRACTION;
        /// A target for another measure than the gap, as in `gradient=1e-8`.
        target(Target): Target = "target" "NAME=X", Spelt;
        /// Add to the trace the squared `gradient` norm, or the squared `distance` from the solution. Separate
        /// them by commas.
        measure(impl Into<Vec<Measure>>): Vec<Measure> = "measure" "MEASURES", List;
        /// Stop once the target is reached.
        stop_at_target(bool): bool = "stop-at-target" "", Switch;
        /// The seed of every random choice. Default: 0.
        seed(u64): u64 = "seed" "N", SEED;
    }
}

impl Config {
    /// Every setting at its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks the run to return the order of its reads and commits, as a [`Record`].
    #[must_use]
    pub fn keep_record(self, keeps_record: bool) -> Self {
        Self { keeps_record, ..self }
    }

    /// The settings that decide what is minimized, beyond the rows' content.
    pub(crate) fn defining_the_function() -> impl Iterator<Item = &'static str> {
        let defining = Self::SETTINGS.iter().filter(|setting| setting.group.defines_the_problem());
        defining
            .map(|setting| setting.name)
            .filter(|name| !matches!(*name, "data" | "test" | "validation"))
    }

    /// The settings that repeat a run, from the `config` of its [`Outcome`](crate::Outcome).
    pub fn from_json(config: &Map<String, Value>) -> Result<Self> {
        config
            .iter()
            .try_fold(Self::new(), |config, (name, value)| config.set(name, &text_of(value)))
    }
}
