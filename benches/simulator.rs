//! The simulator's speed, memory and likeness to real threads:
//! `cargo bench --bench simulator [speed|memory|threads|gossip|sample]`.

mod support;

use std::alloc::System;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use sgdlab::{Config, Event, Observer, Outcome, Problem, Result};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use support::{forget_peak, in_turns, load, median, peak_megabytes, run_wanted, verdict, with};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const ROUNDS: usize = 7;
const YEAR: &str = "data=synth:year batch=1 lr=1e-7 epochs=3";
const ASYNC: &str = "engine=sim strategy=async";

fn speed() -> Result<()> {
    let (problem, serial) = load(YEAR)?;
    println!("\n{:<40} M updates/s  x serial", "1,024 async workers, synth:year");
    for compute in ["fixed", "exp"] {
        let simulated = with(&serial, &format!("{ASYNC} workers=1024 compute={compute}"))?;
        let (mut rates, mut ratios) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let baseline = problem.train(&serial)?.outcome.end;
            let began = std::time::Instant::now();
            let run = problem.train(&simulated)?.outcome;
            let seconds = began.elapsed().as_secs_f64() - run.overheads.evaluation;
            rates.push(run.end.updates as f64 / seconds / 1e6);
            ratios.push(seconds / run.end.epoch / (baseline.seconds / baseline.epoch));
        }
        let (rate, ratio) = (median(rates), median(ratios));
        let goal = verdict("3x", ratio <= 3.0);
        println!("  compute={compute:<30} {rate:11.1} {ratio:9.1}  {goal}");
    }
    Ok(())
}

/// The most bytes that were on the heap at any report of progress.
#[derive(Default)]
struct Peak(AtomicUsize);

fn heap_bytes() -> usize {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

impl Observer for Peak {
    fn on(&self, _: Event<'_>) {
        self.0.fetch_max(heap_bytes(), Relaxed);
    }
}

fn peak_bytes(problem: &Problem, base: &Config, workers: usize) -> Result<f64> {
    let peak = Peak::default();
    problem
        .train_observed(&with(base, &format!("{ASYNC} compute=exp workers={workers}"))?, &peak)?;
    Ok(peak.0.into_inner() as f64)
}

fn memory() -> Result<()> {
    {
        let (problem, base) = load(YEAR)?;
        // The rows are mapped, and so not on the heap.
        let data = (problem.data().rows * problem.data().features * size_of::<f32>()) as f64 / 1e6;
        let heap = peak_bytes(&problem, &base, 100_000)? / 1e6;
        println!("\n100,000 async workers, synth:year");
        println!(
            "  {heap:.0} MB beside {data:.0} MB of rows  {}",
            verdict("1 GB", heap + data < 1e3)
        );
    }
    println!("\n{:<40} bytes for each added worker", "synth:sparse, 20 non-zeros a row");
    for features in [10_000, 1_000_000] {
        let data = format!("data=synth:sparse:rows=50000:features={features}:non-zeros=20");
        let (problem, base) = load(&format!("{data} batch=1 lr=1e-6 epochs=2"))?;
        let added = peak_bytes(&problem, &base, 11_000)? - peak_bytes(&problem, &base, 1_000)?;
        println!("  features={features:<29} {:.0}", added / 10_000.0);
    }
    Ok(())
}

fn total_variation(runs: [&Outcome; 2]) -> f64 {
    let mut differences = BTreeMap::<u64, f64>::new();
    for (run, sign) in runs.into_iter().zip([1.0, -1.0]) {
        for (staleness, count) in run.staleness.iter().flat_map(|s| &s.distribution.histogram) {
            *differences.entry(*staleness).or_default() +=
                sign * *count as f64 / run.end.updates as f64;
        }
    }
    differences.values().map(|difference| difference.abs()).sum::<f64>() / 2.0
}

fn threads() -> Result<()> {
    let (problem, base) = load("data=synth:year:rows=20000 batch=1 lr=1e-5 epochs=1 workers=16")?;
    println!("\n{:<40} distance  real s  simulated s", "16 threads, exp:mean=2ms");
    for strategy in ["async", "ssp:bound=2"] {
        let config = with(&base, &format!("strategy={strategy} compute=exp:mean=2ms"))?;
        let real = problem.train(&config)?.outcome;
        let simulated = problem.train(&with(&config, "engine=sim")?)?.outcome;
        let distance = total_variation([&real, &simulated]);
        let (real, simulated) = (real.end.seconds, simulated.end.seconds);
        let is_on_time = (real / simulated - 1.0).abs() <= 0.25;
        let goals = [verdict("0.1", distance < 0.1), verdict("25%", is_on_time)].join(", ");
        println!("  {strategy:<38} {distance:8.3} {real:7.2} {simulated:12.2}  {goals}");
    }
    Ok(())
}

/// The real seconds that simulating a run takes, without its trace.
fn real_seconds(problem: &Problem, config: &Config) -> Result<f64> {
    let began = std::time::Instant::now();
    let run = problem.train(config)?.outcome;
    Ok(began.elapsed().as_secs_f64() - run.overheads.evaluation)
}

fn gossip() -> Result<()> {
    let (problem, base) = load(&format!("{YEAR} optimum=none engine=sim strategy=sync"))?;
    println!("\n{:<40} x plain sync  ns a job", "gossip under sync, synth:year");
    for settings in [
        "workers=1024 batch=32",
        "workers=1024",
        "workers=1024 topology=torus",
        "workers=1024 topology=exponential",
        "workers=256",
        "workers=4096",
    ] {
        let shared = settings.split(" topology").next().unwrap_or_default();
        let cases = [with(&base, &format!("{settings} method=gossip"))?, with(&base, shared)?];
        let times = in_turns(ROUNDS, &cases, |case| real_seconds(&problem, case))?;
        let ratio = median(times[0].iter().zip(&times[1]).map(|(gossip, plain)| gossip / plain));
        let jobs =
            3.0 * problem.data().rows as f64 / if settings.contains("batch") { 32.0 } else { 1.0 };
        println!(
            "  {settings:<38} {ratio:12.2} {:9.0}  {}",
            1e9 * median(times[0].clone()) / jobs,
            verdict("3x", ratio <= 3.0)
        );
    }
    Ok(())
}

fn sample() -> Result<()> {
    let (problem, base) = load(&format!(
        "{YEAR} optimum=none engine=sim strategy=sync batch=4 local-steps=4 epochs=12"
    ))?;
    println!("\n{:<40} x 100 workers  peak MB", "100,000 workers with --sample 100");
    for method in ["plain", "scaffold"] {
        let cases = [
            with(&base, &format!("method={method} workers=100000 sample=100"))?,
            with(&base, &format!("method={method} workers=100"))?,
        ];
        forget_peak();
        let times = in_turns(3, &cases, |case| real_seconds(&problem, case))?;
        let (ratio, peak) = (
            median(times[0].iter().zip(&times[1]).map(|(many, few)| many / few)),
            peak_megabytes(),
        );
        println!("  {method:<38} {ratio:13.2} {peak:8.0}  {}", verdict("1 GB", peak < 1e3));
    }
    Ok(())
}

fn ringmaster() -> Result<()> {
    // Worker i takes i seconds, and on average 0.8 times the root of that more.
    let time = |i: u32| format!("\n{}s", f64::from(i) + 0.8 * f64::from(i).sqrt());
    let table = (1..=6174).map(time).fold("time".to_owned(), |table, row| table + &row);
    let (problem, base) = load("data=quadratic:d=1729:shape=chain:noise=0.01 max-seconds=2000")?;
    println!("\n{:<52} seconds", "Ringmaster's 6,174 workers");
    for run in [
        "strategy=async:max-staleness=5 lr=0.2",
        "strategy=async:buffer=6:max-staleness=0 lr=1",
        "strategy=async compensate=adaptive lr=3.2e-4",
    ] {
        let seconds = real_seconds(&problem, &with(&base, run)?.cluster(table.parse()?))?;
        println!("  {run:<50} {seconds:7.2}  {}", verdict("10 s", seconds < 10.0));
    }
    Ok(())
}

fn main() -> Result<()> {
    run_wanted(&[
        ("speed", speed),
        ("memory", memory),
        ("threads", threads),
        ("gossip", gossip),
        ("sample", sample),
        ("ringmaster", ringmaster),
    ])
}
