//! A machine file's predictions beside real runs on two workers: `cargo bench --bench prediction`.
//!
//! The file is calibrated on one worker. Its own check of two plays no part in a prediction.

mod support;

use sgdlab::{Config, Problem, Result};
use support::{in_turns, load, median, verdict, with};

const ROUNDS: usize = 5;
/// Two strategies must be in the right order if they differ by this factor.
const APART: f64 = 1.25;

/// None of these was used to choose the model's constants.
const SUITES: [&str; 4] = [
    "data=synth:gaussian:rows=100000:features=300 lr=1e-5",
    "data=synth:sparse:skew=0:rows=200000:features=200000:non-zeros=30 loss=logistic lr=0.01",
    "data=synth:sparse:skew=0.7:rows=100000:features=10000:non-zeros=40 loss=hinge lr=0.01",
    "data=synth:year:rows=100000:features=40 rule=adagrad lr=0.01",
];
const STRATEGIES: [&str; 4] = ["hogwild", "sync", "async", "round-robin"];

/// The seconds per epoch, and the share of writes that were lost.
fn measure(problem: &Problem, config: &Config, settings: &str) -> Result<[f64; 2]> {
    let run = problem.train(&with(config, settings)?)?.outcome;
    let lost = run.staleness.and_then(|staleness| staleness.lost_writes);
    Ok([run.end.seconds / run.end.epoch, lost.unwrap_or(f64::NAN)])
}

fn main() -> Result<()> {
    let (mut errors, mut pairs) = (Vec::new(), Vec::new());
    for data in SUITES {
        let (problem, base) = load(&format!("{data} optimum=none"))?;
        let machine = base.clone().machine(problem.calibrate(&base, &())?);
        println!("\n{data}\n{:<34} ms an epoch  error   lost writes", "real; predicted");
        for batch in [1, 32] {
            let cases = STRATEGIES.map(|name| format!("strategy={name} batch={batch} workers=2"));
            let real = in_turns(ROUNDS, &cases, |case| {
                measure(&problem, &base, &format!("{case} max-seconds=0.15"))
            })?;
            let mut times = Vec::new();
            for (case, real) in cases.iter().zip(real) {
                let [real, real_lost] = [0, 1].map(|at| median(real.iter().map(|round| round[at])));
                let [predicted, lost] = measure(&problem, &machine, &format!("{case} epochs=1"))?;
                let error = predicted / real - 1.0;
                let lost = if lost.is_nan() {
                    String::new()
                } else {
                    format!("{real_lost:.2e}; {lost:.2e}")
                };
                println!(
                    "  {case:<40} {:6.1};{:6.1} {:+5.0}%   {lost}",
                    1e3 * real,
                    1e3 * predicted,
                    100.0 * error
                );
                errors.push(error.abs());
                times.push([real, predicted]);
            }
            for slow in &times {
                pairs.extend(
                    times
                        .iter()
                        .filter(|fast| slow[0] > APART * fast[0])
                        .map(|fast| slow[1] > fast[1]),
                );
            }
        }
    }
    let (error, right) = (median(errors), pairs.iter().filter(|is_right| **is_right).count());
    println!("\nmedian error {:.0}%  {}", 100.0 * error, verdict("12%", error <= 0.12));
    println!("{right} of {} pairs in order  {}", pairs.len(), verdict("all", right == pairs.len()));
    Ok(())
}
