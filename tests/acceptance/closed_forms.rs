//! Simulated runs against results that can be derived on paper.

use sgdlab::ndarray::array;
use sgdlab::{Outcome, Problem, Stop, Trained};

use crate::support::{config, outcome, settings};

/// Exact gradients of f(w) = (w0 - 1)^2 + (w1 - 1)^2 / 4, whose largest eigenvalue is 2.
struct Bowl(Problem);

impl Bowl {
    const FLAGS: &str = "--prep none --no-intercept --batch full --shard shared --engine sim";

    fn new() -> Self {
        let rows = array![[1.0, 0.5], [1.0, -0.5], [-1.0, 0.5], [-1.0, -0.5]];
        let labels = array![1.5, 0.5, -0.5, -1.5];
        Self(
            Problem::from_rows(
                &sgdlab::Rows::dense(rows.view()).labels(labels.iter().copied()),
                &settings(Self::FLAGS),
            )
            .unwrap(),
        )
    }

    fn train(&self, flags: &str) -> Trained {
        self.0.train(&settings(&format!("{} {flags}", Self::FLAGS))).unwrap()
    }
}

#[track_caller]
fn assert_limit(run: impl Fn(f64) -> Outcome, case: &str) {
    let (below, above) = (run(0.97), run(1.03));
    assert!(below.end.objective < 1e-6, "{case}: {} below the limit", below.end.objective);
    assert_eq!(above.stop, Stop::Diverged, "{case}: {} above the limit", above.end.objective);
}

#[test]
fn a_fixed_delay_is_stable_up_to_its_limit() {
    let bowl = Bowl::new();
    for delay in [0, 1, 2, 5, 16, 40] {
        let limit = (std::f64::consts::PI / f64::from(4 * delay + 2)).sin();
        let flags = format!("--delay {delay} --epochs {}", 1000 * (delay + 1));
        assert_limit(
            |share| bowl.train(&format!("{flags} --lr {}", share * limit)).outcome,
            &flags,
        );
    }
}

#[test]
fn summed_local_differences_are_stable_up_to_their_limit() {
    let bowl = Bowl::new();
    let run = |workers: u32, steps: u32, a: f64| {
        let (lr, epochs) = (a / 2.0, 500 * workers * steps);
        let crew = format!("--strategy sync --workers {workers} --local-steps {steps}");
        bowl.train(&format!("{crew} --merge sum --lr {lr} --epochs {epochs}")).outcome
    };
    for (workers, steps) in [(3, 2), (4, 8), (16, 4)] {
        // The a at which M (1 - (1 - a)^H) is this share of 2.
        let a = |share| 1.0 - f64::powf(1.0 - 2.0 * share / workers as f64, 1.0 / steps as f64);
        assert_limit(|share| run(workers, steps, a(share)), &format!("{workers} x {steps}"));
    }
    assert!(run(2, 4, 0.6).end.objective < 1e-6);
}

#[test]
fn asynchrony_begets_momentum() {
    const SEEDS: u32 = 600;
    let (bowl, workers, lr) = (Bowl::new(), 8, 0.05);
    let beta = 1.0 - 1.0 / f64::from(workers);
    for updates in [10, 20, 40] {
        let crew = format!("--strategy async --workers {workers} --compute exp");
        let end = |seed| {
            let flags = format!("{crew} --lr {lr} --epochs {updates} --seed {seed}");
            bowl.train(&flags).model.weights()[0]
        };
        let ends: Vec<f64> = (0..SEEDS).map(end).collect();
        let mean = ends.iter().sum::<f64>() / f64::from(SEEDS);
        let error = ends.iter().map(|w| (w - mean).powi(2)).sum::<f64>().sqrt() / f64::from(SEEDS);
        let with_momentum = |beta: f64| {
            let step = |(w, m): (f64, f64), _| {
                let m = beta * m + (1.0 - beta) * 2.0 * (w - 1.0);
                (w - lr * m, m)
            };
            (0..updates).fold((0.0, -2.0), step).0
        };
        assert!((mean - with_momentum(beta)).abs() < 4.0 * error, "{updates}: {mean} +- {error}");
        assert!((mean - with_momentum(0.0)).abs() > 8.0 * error, "{updates}: {mean} +- {error}");
    }
}

const TINY_JOBS: &str = "synth:gaussian:rows=1000:features=2";

#[test]
fn exponential_jobs_give_geometric_staleness() {
    for workers in [2, 16, 300] {
        let flags = "--engine sim --strategy async --compute exp --batch 1 --lr 1e-5 --epochs 200";
        let run = outcome(TINY_JOBS, &format!("{flags} --workers {workers}"));
        let (found, chance) = (run.staleness.unwrap().distribution, 1.0 / f64::from(workers));
        let mut so_far = 0;
        for (staleness, count) in found.histogram {
            so_far += count;
            let wanted = 1.0 - (1.0 - chance).powi(staleness as i32 + 1);
            assert!((so_far as f64 / 2e5 - wanted).abs() < 0.005, "{workers}: {staleness}");
        }
        assert_eq!(so_far, 200_000);
        let median = (0.5f64.ln() / (1.0 - chance).ln()).ceil() - 1.0;
        assert!((found.p50 as f64 - median).abs() <= 1.0 + 0.01 * median, "{workers}");
    }
}

#[test]
fn mean_staleness_is_one_less_than_the_workers_for_any_job_times() {
    for times in ["fixed", "exp", "lognormal", "pareto", "fixed --slow count=3:factor=7"] {
        let flags = "--engine sim --strategy async --workers 12 --batch 1 --lr 1e-4 --epochs 50";
        let run = outcome(TINY_JOBS, &format!("{flags} --compute {times}"));
        let mean = run.staleness.unwrap().distribution.mean;
        // Jobs in flight at the end are the only ones not counted.
        assert!((10.95..=11.0).contains(&mean), "{times}: {mean}");
    }
}

#[test]
fn a_round_of_exponential_jobs_lasts_a_difference_of_harmonic_numbers() {
    for (workers, spare) in [(1, 0), (8, 0), (8, 2), (32, 8)] {
        let crew = format!("--strategy sync:spare={spare} --workers {workers}");
        let flags = "--engine sim --compute exp:mean=1s --batch 1 --lr 1e-4 --epochs 100";
        let end = outcome(TINY_JOBS, &format!("{flags} {crew}")).end;
        let wanted: f64 = (spare + 1..=workers).map(|k| 1.0 / f64::from(k)).sum();
        let found = end.seconds / end.updates as f64;
        assert!((found / wanted - 1.0).abs() < 0.015, "{crew}: {found}, not {wanted}");
    }
}

#[test]
fn gaussian_rows_are_stable_up_to_the_noise_limit() {
    let base = "--no-intercept --prep none --delay 0";
    let problem = Problem::load(&config("synth:gaussian:rows=20000:features=90", base)).unwrap();
    for batch in [1, 8] {
        let limit = f64::from(batch) / f64::from(batch + 91);
        let stop = |share: f64| {
            let flags = format!("{base} --batch {batch} --lr {} --epochs 3", share * limit);
            problem.train(&settings(&flags)).unwrap().outcome.stop
        };
        assert_eq!([stop(0.95), stop(1.05)], [Stop::Epochs, Stop::Diverged], "batch {batch}");
    }
}
