//! The public API of release 0.1.0, as assertions that the compiler checks: every type with its
//! traits, fields and variants, every constant and every signature. If this file stops compiling,
//! so will someone's program. Add to it at each release, and never change what it has.

#![allow(dead_code, reason = "nothing here runs")]

use std::any::Any;
use std::fmt::{Debug, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use sgdlab::ndarray::{ArrayView1, ArrayView2};
use sgdlab::*;
use strum::VariantArray;

trait Threadsafe: Send + Sync + Unpin {}
impl<T: Send + Sync + Unpin> Threadsafe for T {}

/// Has every auto trait.
trait Plain: Threadsafe + UnwindSafe + RefUnwindSafe {}
impl<T: Threadsafe + UnwindSafe + RefUnwindSafe> Plain for T {}

trait Stored: Serialize + DeserializeOwned {}
impl<T: Serialize + DeserializeOwned> Stored for T {}

trait Spelt: FromStr<Err = Error> + Display {}
impl<T: FromStr<Err = Error> + Display> Spelt for T {}

macro_rules! implements {
    ($type:ty: $($trait:path),+) => {$(
        const _: () = {
            const fn has<T: $trait + ?Sized>() {}
            has::<$type>()
        };
    )+};
}

macro_rules! fields {
    ($type:ty: $($name:ident: $field:ty),+) => {
        $(const _: fn($type) -> $field = |value| value.$name;)+
    };
}

/// Variants without fields, in order, since a program may cast them to numbers.
macro_rules! numbered {
    ($type:ident: $($variant:ident),+) => {
        const _: () = {
            enum Released { $($variant),+ }
            $(assert!($type::$variant as usize == Released::$variant as usize);)+
        };
    };
}

/// A variant with named fields. Unless `..` follows, a program may also build it.
macro_rules! variant {
    ($type:ident::$variant:ident { $($name:ident: $field:ty),+ } ..) => {
        const _: fn($type) = |value| {
            if let $type::$variant { $($name,)+ .. } = value {
                $(let _: $field = $name;)+
            }
        };
    };
    ($type:ident::$variant:ident { $($name:ident: $field:ty),+ }) => {
        const _: fn($($field),+) = |$($name),+| _ = $type::$variant { $($name),+ };
    };
}

/// Calls each function from one with its released signature. Generic parameters are in brackets.
macro_rules! functions {
    ($owner:ident: $(
        $name:ident $([$($generics:tt)+])? ($($argument:ident: $type:ty),*) -> $result:ty;
    )+) => {$(
        const _: () = {
            fn released<$($($generics)+)?>($($argument: $type),*) -> $result {
                $owner::$name($($argument),*)
            }
        };
    )+};
}

implements!(AnyModel: Threadsafe, Clone, Debug, Default, PartialEq, Spelt);
functions! { AnyModel:
    new[M: Model](
        name: impl Display, build: impl Fn(&Setup) -> M + Send + Sync + 'static
    ) -> AnyModel;
    classifier[M: Model](
        name: impl Display, build: impl Fn(&Setup) -> M + Send + Sync + 'static
    ) -> AnyModel;
}

implements!(AnyRule: Threadsafe, Clone, Debug, Default, PartialEq, Spelt);
functions! { AnyRule:
    new[const STATE: usize](name: impl Display, rule: impl Rule<STATE>) -> AnyRule;
}

implements!(Bandwidth: Plain, Copy, Debug, Default, PartialEq, Spelt);

implements!(Batch<'static>: Threadsafe, Copy);
functions! { Batch:
    size['a](this: &Batch<'a>) -> usize;
    rows['a](this: Batch<'a>) -> impl Iterator<Item = Row<'a>>;
}

implements!(BatchSize: Plain, Copy, Debug, Default, Eq, Spelt, From<usize>);
const _: fn(usize) -> BatchSize = BatchSize::Rows;
const _: BatchSize = BatchSize::Full;

implements!(Column: Plain, Clone, Debug, Default, Eq, Spelt);
const _: Column = Column::First;
const _: Column = Column::Last;
const _: fn(usize) -> Column = Column::Number;
const _: fn(String) -> Column = Column::Name;

implements!(Compensation: Plain, Clone, Debug, Default, PartialEq, Spelt);

implements!(Compute: Plain, Copy, Debug, Default, PartialEq, Spelt);

implements!(Conditioning: Plain, Clone, Debug, PartialEq, Serialize);
fields!(Conditioning: centered: Option<f64>, standardized: f64, rank: usize);

implements!(Config: Threadsafe, Clone, Debug, Default, PartialEq);
const _: &[Setting] = Config::SETTINGS;
functions! { Config:
    data(this: Config, value: Source) -> Config;
    label(this: Config, value: Column) -> Config;
    drop(this: Config, value: impl Into<Vec<Column>>) -> Config;
    one_hot(this: Config, value: impl Into<Vec<Column>>) -> Config;
    missing(this: Config, value: Missing) -> Config;
    test(this: Config, value: impl Into<PathBuf>) -> Config;
    test_fraction(this: Config, value: f64) -> Config;
    split_seed(this: Config, value: u64) -> Config;
    limit(this: Config, value: usize) -> Config;
    storage(this: Config, value: Storage) -> Config;
    prep(this: Config, value: Prep) -> Config;
    model(this: Config, value: AnyModel) -> Config;
    loss(this: Config, value: Loss) -> Config;
    l2(this: Config, value: f64) -> Config;
    no_intercept(this: Config, value: bool) -> Config;
    rule(this: Config, value: AnyRule) -> Config;
    schedule(this: Config, value: Schedule) -> Config;
    lr(this: Config, value: impl Into<Lr>) -> Config;
    tune_for(this: Config, value: TuneFor) -> Config;
    batch(this: Config, value: impl Into<BatchSize>) -> Config;
    total_batch(this: Config, value: usize) -> Config;
    order(this: Config, value: Order) -> Config;
    strategy(this: Config, value: Strategy) -> Config;
    workers(this: Config, value: usize) -> Config;
    shard(this: Config, value: Shard) -> Config;
    pin(this: Config, value: Pin) -> Config;
    local_steps(this: Config, value: usize) -> Config;
    merge(this: Config, value: Merge) -> Config;
    outer_rule(this: Config, value: AnyRule) -> Config;
    outer_lr(this: Config, value: f64) -> Config;
    compensate(this: Config, value: Compensation) -> Config;
    engine(this: Config, value: Engine) -> Config;
    delay(this: Config, value: usize) -> Config;
    compute(this: Config, value: Compute) -> Config;
    slow(this: Config, value: Slow) -> Config;
    latency(this: Config, value: Latency) -> Config;
    bandwidth(this: Config, value: Bandwidth) -> Config;
    replay(this: Config, value: Record) -> Config;
    vector_level(this: Config, value: VectorLevel) -> Config;
    epochs(this: Config, value: f64) -> Config;
    max_seconds(this: Config, value: f64) -> Config;
    tol(this: Config, value: f64) -> Config;
    target_gap(this: Config, value: f64) -> Config;
    stop_at_target(this: Config, value: bool) -> Config;
    seed(this: Config, value: u64) -> Config;
    set(this: Config, name: &str, text: &str) -> Result<Config>;
    new() -> Config;
    keep_record(this: Config, keeps_record: bool) -> Config;
    from_json(config: &Map<String, Value>) -> Result<Config>;
    check(this: &Config) -> Result<()>;
}

implements!(DataSummary: Plain, Clone, Debug, Eq, Stored);
fields! { DataSummary:
    rows: usize, features: usize, test_rows: usize, label: String, prep: String, sparse: bool,
    synthetic: bool, fingerprint: String
}

implements!(Distribution: Plain, Clone, Debug, PartialEq, Stored);
fields!(Distribution: mean: f64, p50: u64, p99: u64, max: u64, histogram: Vec<(u64, u64)>);

implements!(Engine: Plain, Copy, Debug, Default, Eq, Spelt, VariantArray);
numbered!(Engine: Threads, Sim, Mpi);

implements!(Error: Threadsafe, Debug, std::error::Error, Display);
const _: fn(String) -> Error = Error::Usage;
const _: fn(String) -> Error = Error::Data;
variant!(Error::Io { path: PathBuf, source: std::io::Error }..);
const _: fn(String) -> Error = Error::Worker;

implements!(Event<'static>: Plain, Copy, Debug);
const _: fn(&'static Warning) -> Event<'static> = Event::Warning;
const _: fn(&'static Trial) -> Event<'static> = Event::Trial;
variant!(Event::Progress { point: &Point, done: f64 }..);
variant!(Event::Study { stage: &str, done: usize, total: usize }..);

implements!(Final: Plain, Copy, Debug, PartialEq, Stored);
fields! { Final:
    epoch: f64, updates: u64, seconds: f64, objective: f64, gap: Option<f64>, tail_gap: Option<f64>,
    test: Option<TestScore>
}

implements!(Fitted: Threadsafe, Clone, Debug, Stored);
functions! { Fitted:
    weights(this: &Fitted) -> &[f64];
    intercept(this: &Fitted) -> f64;
    load(path: impl AsRef<Path>) -> Result<Fitted>;
    load_as(path: impl AsRef<Path>, model: AnyModel) -> Result<Fitted>;
    save(this: &Fitted, path: impl AsRef<Path>) -> Result<()>;
    predict['s](this: &'s Fitted, source: &Source) -> Result<Predictions<'s>>;
}

implements!(Generator: Plain, Clone, Debug, PartialEq, Spelt);
functions! { Generator:
    save(this: &Generator, path: impl AsRef<Path>) -> Result<()>;
}

implements!(Group: Plain, Copy, Debug, Eq);
numbered!(Group: Data, Model, Optimizer, Parallelism, Cluster, Run);
implements!(&'static str: From<Group>);
implements!(&'static str: From<&'static Group>);
functions! { Group:
    defines_the_problem(this: Group) -> bool;
}

implements!(Labels: Plain, Clone, Debug, PartialEq, Serialize);
fields! { Labels:
    column: String, classes: Vec<(String, usize)>, smallest: Option<f64>, largest: Option<f64>,
    mean: Option<f64>, deviation: Option<f64>
}

implements!(Latency: Plain, Copy, Debug, Default, PartialEq, Spelt);

implements!(Loss: Plain, Copy, Debug, Default, PartialEq, Spelt);
const _: Loss = Loss::Squared;
const _: Loss = Loss::Logistic;
const _: Loss = Loss::Hinge;
variant!(Loss::Huber { delta: f64 }..);

implements!(Lr: Plain, Copy, Debug, Default, PartialEq, Spelt, From<f64>);
const _: Lr = Lr::Auto;
const _: fn(f64) -> Lr = Lr::Fixed;

implements!(Machine: Plain, Clone, Debug, PartialEq, Stored);
fields! { Machine:
    cpu: String, vector_level: String, sockets: usize, physical_cores: usize, logical_cores: usize,
    system: String, sgdlab: String
}

implements!(Merge: Plain, Copy, Debug, Default, Eq, Spelt, VariantArray);
numbered!(Merge: Mean, Sum);

implements!(Missing: Plain, Copy, Debug, Default, Eq, Spelt, VariantArray);
numbered!(Missing: Error, Drop, Mean);

implements!(Network: Plain, Clone, Debug, PartialEq, Stored);
fields! { Network:
    ranks: usize, bytes_sent: u64, computing: f64, communicating: f64, waiting: f64,
    compute: String, latency: String, bandwidth: String
}
functions! { Network:
    simulator_flags(this: &Network) -> String;
}

implements!(Optimum: Plain, Copy, Debug, PartialEq, Stored);
fields!(Optimum: objective: f64, baseline: Option<f64>, gradient_norm: Option<f64>);

implements!(Order: Plain, Copy, Debug, Default, Eq, Spelt, VariantArray);
numbered!(Order: Shuffle, Cyclic, Replacement, Balanced);

implements!(Outcome: Plain, Clone, Debug, PartialEq, Stored);
fields! { Outcome:
    format: u32, config: Map<String, Value>, machine: Machine, lr: Option<f64>, data: DataSummary,
    optimum: Option<Optimum>, constant_objective: f64, stop: Stop, end: Final,
    to_target: Option<Reached>, staleness: Option<Staleness>, network: Option<Network>,
    simulated: bool, tuning: Option<Tuning>, overheads: Overheads, warnings: Vec<Warning>,
    trace: Vec<Point>
}

implements!(Overheads: Plain, Copy, Debug, Default, PartialEq, Stored);
fields!(Overheads: loading: f64, optimum: f64, tuning: f64, evaluation: f64);

implements!(Pin: Plain, Copy, Debug, Default, Eq, Spelt, VariantArray);
numbered!(Pin: None, Compact, Spread);

implements!(Point: Plain, Copy, Debug, PartialEq, Stored);
fields! { Point:
    epoch: f64, updates: u64, seconds: f64, lr: Option<f64>, objective: f64, gap: Option<f64>
}

implements!(Prediction<'static>: Plain, Copy, Debug, PartialEq, Display);
const _: fn(f64) -> Prediction<'static> = Prediction::Value;
const _: fn(&'static str) -> Prediction<'static> = Prediction::Class;

implements!(Predictions<'static>: Plain, Clone, Debug);
fields!(Predictions<'static>: rows: Vec<Prediction<'static>>, notes: Vec<String>);

implements!(Prep: Plain, Clone, Debug, Default, Eq, Spelt);
const _: Prep = Prep::Auto;
const _: Prep = Prep::None;
const _: Prep = Prep::Center;
const _: Prep = Prep::Standardize;
variant!(Prep::Whiten { keep: Option<usize> } ..);
const _: Prep = Prep::UnitRows;

implements!(Preview: Plain, Clone, Debug);
fields!(Preview: cells: Vec<String>, repeats: usize, notes: Vec<String>);

implements!(Problem: Threadsafe);
functions! { Problem:
    load(config: &Config) -> Result<Problem>;
    from_arrays(
        features: ArrayView2<'_, f32>, labels: ArrayView1<'_, f32>, config: &Config
    ) -> Result<Problem>;
    train(this: &Problem, config: &Config) -> Result<Trained>;
    train_observed(this: &Problem, config: &Config, observer: &dyn Observer) -> Result<Trained>;
    memory_roof(this: &Problem, config: &Config) -> Result<f64>;
    data(this: &Problem) -> DataSummary;
    optimum(this: &Problem) -> Option<Optimum>;
}

implements!(Profile: Plain, Clone, Debug, PartialEq, Serialize);
fields! { Profile:
    format: u32, data: String, synthetic: bool, sparse: bool, rows: usize, features: usize,
    test_rows: Option<usize>, labels: Labels, scales: Scales, conditioning: Option<Conditioning>,
    sparsity: Sparsity, advice: Vec<String>, notes: Vec<String>
}
functions! { Profile:
    load(config: &Config) -> Result<Profile>;
}

implements!(Ranks: Threadsafe, Copy);
functions! { Ranks:
    join() -> Result<Ranks>;
    is_leader(this: Ranks) -> bool;
    agree[T](this: Ranks, own: Result<T>) -> Result<T>;
    failed_together(this: Ranks) -> bool;
    leave(this: Ranks) -> ();
}

implements!(Reached: Plain, Copy, Debug, PartialEq, Stored);
fields!(Reached: epoch: f64, seconds: f64);

implements!(Record: Plain, Clone, Debug, PartialEq, Display);
functions! { Record:
    load(path: impl AsRef<Path>) -> Result<Record>;
    save(this: &Record, path: impl AsRef<Path>) -> Result<()>;
}

implements!(Report: Plain, Display, Serialize);
functions! { Report:
    load(folder: impl AsRef<Path>) -> Result<Report>;
    load_all(folder: impl AsRef<Path>) -> Result<Report>;
    findings(this: &Report) -> &[String];
    caveats(this: &Report) -> &[String];
    write(this: &Report) -> Result<()>;
    write_with(this: &Report, view: &View) -> Result<()>;
}

implements!(Row<'static>: Plain, Copy, Debug);
fields!(Row<'static>: label: f32, values: &'static [f32], columns: Option<&'static [u32]>);
functions! { Row:
    entries['a](this: Row<'a>) -> impl Iterator<Item = (usize, f32)> + 'a;
}

implements!(Scales: Plain, Clone, Debug, PartialEq, Serialize);
fields! { Scales:
    constant_columns: usize, smallest_deviation: f64, median_deviation: f64, largest_deviation: f64,
    largest_mean: f64, median_squared_norm: f64, largest_squared_norm: f64
}

implements!(Schedule: Plain, Clone, Debug, Default, PartialEq, Spelt);

implements!(Setting: Plain, Copy, Debug);
fields!(Setting: name: &'static str, value: &'static str, help: &'static str, group: Group);

implements!(Setup: Plain, Clone, Debug, PartialEq, Stored);
fields!(Setup: features: usize, classes: usize, sparse: bool, label_mean: f32, intercept: bool);

implements!(Shape: Plain, Copy, Debug);
functions! { Shape:
    dense(parameters: usize) -> Shape;
    sparse(blocks: usize, block_len: usize) -> Shape;
}

implements!(Shard: Plain, Copy, Debug, Default, Eq, Spelt, VariantArray);
numbered!(Shard: Random, Contiguous, ByLabel, Shared);

implements!(Slow: Plain, Copy, Debug, Default, PartialEq, Spelt);

implements!(Source: Plain, Clone, Debug, Default, PartialEq, Spelt);
const _: fn(PathBuf) -> Source = Source::File;
const _: Source = Source::Year;
const _: fn(Generator) -> Source = Source::Synthetic;
functions! { Source:
    is_synthetic(this: &Source) -> bool;
}

implements!(Sparsity: Plain, Clone, Debug, PartialEq, Serialize);
fields! { Sparsity:
    nonzeros: u64, density: f64, largest_row: usize, busiest_column: f64, unused_columns: usize,
    overlap: f64, largest_overlap: f64, sampled_rows: usize
}

implements!(Staleness: Plain, Clone, Debug, PartialEq, Stored);
fields! { Staleness:
    distribution: Distribution, sampled: bool, dropped: u64, cancelled: u64, retries: Option<u64>,
    waiting: Option<f64>, workers: Vec<WorkerReport>
}

implements!(Stop: Plain, Copy, Debug, Eq, Stored, Display);
numbered!(Stop: Epochs, Target, Tolerance, Time, Diverged, Interrupted);

implements!(Storage: Plain, Copy, Debug, Default, Eq, Spelt, VariantArray);
numbered!(Storage: Auto, Dense, Sparse);

implements!(Strategy: Plain, Copy, Debug, Default, Eq, Spelt);
const _: () = assert!(matches!(Strategy::SERIAL, Strategy::SERIAL));
const _: () = assert!(matches!(Strategy::HOGWILD, Strategy::HOGWILD));
const _: () = assert!(matches!(Strategy::SYNC, Strategy::SYNC));
const _: () = assert!(matches!(Strategy::ASYNC, Strategy::ASYNC));

implements!(Study: Plain, Clone, Debug);
functions! { Study:
    new(kind: StudyKind) -> Study;
    set(this: Study, name: &str, values: &str) -> Result<Study>;
    add_run['a](
        this: Study, title: &str, settings: impl IntoIterator<Item = (&'a str, &'a str)>
    ) -> Result<Study>;
    repeats(this: Study, repeats: usize) -> Result<Study>;
    part(this: Study, number: usize, parts: usize) -> Result<Study>;
    question(this: Study, question: impl Into<String>) -> Study;
    command(this: Study, command: impl Into<String>) -> Study;
    preview(this: &Study) -> Result<Preview>;
    run(this: &Study, folder: impl AsRef<Path>, observer: &dyn Observer) -> Result<usize>;
}

implements!(StudyKind: Plain, Copy, Debug, Default, Eq, Spelt, Stored, VariantArray);
numbered!(StudyKind: Compare, Scale, Staleness);

implements!(TestScore: Plain, Copy, Debug, PartialEq, Stored);
const _: fn(f64) -> TestScore = TestScore::Rmse;
const _: fn(f64) -> TestScore = TestScore::Accuracy;

implements!(Touched: Plain);
functions! { Touched:
    name(this: &mut Touched, blocks: &[u32]) -> ();
}

implements!(Trained: Threadsafe, Clone, Debug);
fields!(Trained: outcome: Outcome, model: Fitted, record: Option<Record>);

implements!(Trial: Plain, Clone, Debug, PartialEq, Stored);
fields! { Trial:
    lr: f64, epochs: f64, runs: usize, tail_objective: Option<f64>, epochs_to_target: Option<f64>
}

implements!(TuneFor: Plain, Copy, Debug, Default, Eq, Spelt, VariantArray);
numbered!(TuneFor: Final, Target);

implements!(Tuning: Plain, Clone, Debug, PartialEq, Stored);
fields!(Tuning: tuned_for: String, epochs: f64, seconds: f64, trials: Vec<Trial>);

implements!(VectorLevel: Plain, Copy, Debug, Default, Eq, Spelt, VariantArray);
numbered!(VectorLevel: Auto, Avx512, Avx2, Neon, Portable);
functions! { VectorLevel:
    available() -> Vec<VectorLevel>;
}

implements!(View: Plain, Clone, Debug, Default);
functions! { View:
    x(this: View, name: &str) -> Result<View>;
    y(this: View, name: &str) -> Result<View>;
    log_x(this: View, is_log: bool) -> View;
    series(this: View, text: &str) -> View;
    size(this: View, width: u32, height: u32) -> Result<View>;
}

implements!(Warning: Plain, Clone, Debug, Eq, Stored, Display);
fields!(Warning: kind: WarningKind, message: String);

implements!(WarningKind: Plain, Copy, Debug, Eq, Stored);
numbered! { WarningKind:
    Data, Oversubscribed, BatchCut, NoGap, Tuning, Substitution, Skipped, Diverged, Unstable
}

implements!(WorkerReport: Plain, Clone, Debug, PartialEq, Stored);
fields! { WorkerReport:
    updates: u64, dropped: u64, cancelled: u64, waiting: Option<f64>,
    staleness: Option<Distribution>, timeline: Vec<(f64, f64)>
}

functions! { sgdlab:
    check_writable(path: impl AsRef<Path>) -> Result<()>;
    fetch_year(progress: impl FnMut(u64, u64)) -> Result<PathBuf>;
    train(config: &Config) -> Result<Trained>;
    verify_year() -> Result<()>;
}

const _: fn(Result<u8>) -> std::result::Result<u8, Error> = |result| result;
const _: fn(Result<u8, u16>) -> std::result::Result<u8, u16> = |result| result;

implements!(dyn Model: Any, Send, Sync);
implements!(dyn Observer: Sync);
implements!((): Observer);

/// Implements only what each trait requires.
struct Least;

/// Also replaces every default.
struct Most;

macro_rules! model {
    ($type:ty { $($defaults:tt)* }) => {
        impl Model for $type {
            fn shape(&self) -> Shape {
                Shape::dense(1)
            }
            fn gradient(&self, _: Batch<'_>, _: &[f32], _: &[u32], _: &mut [f32]) {}
            fn loss_sum(&self, _: Batch<'_>, _: &[f32]) -> f64 {
                0.0
            }
            fn predict(&self, _: Batch<'_>, _: &[f32], _: &mut Vec<f32>) {}
            $($defaults)*
        }
    };
}

model!(Least {});
model!(Most {
    fn initialize(&self, _: u64, _: &mut [f32]) {}
    fn is_penalized(&self, _: usize) -> bool {
        true
    }
    fn touch(&self, _: Batch<'_>, _: &mut Touched) {}
});

impl Observer for Least {}

impl Observer for Most {
    fn on(&self, _: Event<'_>) {}
    fn is_interrupted(&self) -> bool {
        false
    }
}

/// An observer may borrow, and need not be `Send`.
struct Borrowing<'a>(std::sync::MutexGuard<'a, u8>);

impl Observer for Borrowing<'_> {}

/// They need only be `Copy`.
#[derive(Clone, Copy)]
struct Coefficients(*const u8);

impl<const STATE: usize> Rule<STATE> for Least {
    type Coefficients = Coefficients;

    fn prepare(&self, _: f32, _: u64) -> Coefficients {
        Coefficients(std::ptr::null())
    }
    fn step(_: Coefficients, g: f32, _: &mut [f32; STATE]) -> f32 {
        g
    }
}

fn a_rule_implies<R: Rule<1>>() {
    fn bounds<R: Send + Sync + 'static, Coefficients: Copy>() {}
    bounds::<R, R::Coefficients>();
}
