//! A machine file's predictions beside real runs on two workers: `cargo bench --bench prediction`.
//!
//! The file is calibrated on one worker. Its own check of two plays no part in a prediction.

mod support;

use sgdlab::{Config, Problem, Result};
use support::{in_turns, load, median, verdict, with};

const ROUNDS: usize = 5;
/// Two workers and one count as level within this share.
const LEVEL: f64 = 0.15;

const SUITES: [(&str, &[usize]); 2] = [
    ("data=synth:year lr=1e-5 optimum=none", &[1, 32]),
    ("data=synth:sparse:skew=0:rows=200000 loss=logistic lr=0.01 optimum=none", &[1]),
];

/// The seconds per epoch, and the share of writes that were lost.
fn measure(problem: &Problem, config: &Config, settings: &str) -> Result<[f64; 2]> {
    let run = problem.train(&with(config, settings)?)?.outcome;
    let lost = run.staleness.and_then(|staleness| staleness.lost_writes);
    Ok([run.end.seconds / run.end.epoch, lost.unwrap_or(f64::NAN)])
}

fn main() -> Result<()> {
    let (mut errors, mut ranks_all, mut counts_all) = (Vec::new(), true, true);
    for (data, batches) in SUITES {
        let (problem, base) = load(data)?;
        let machine = base.clone().machine(problem.calibrate(&base, &())?);
        let case = |strategy| {
            batches.iter().map(move |batch| format!("strategy={strategy} batch={batch}"))
        };
        let cases: Vec<String> = ["hogwild", "sync", "async"].into_iter().flat_map(case).collect();
        let on_one_and_two = |config: &Config, settings: &str| -> Result<[f64; 3]> {
            let [one, _] = measure(&problem, config, &format!("{settings} workers=1"))?;
            let [two, lost] = measure(&problem, config, &format!("{settings} workers=2"))?;
            Ok([two, one / two, lost])
        };
        let real = in_turns(ROUNDS, &cases, |case| {
            on_one_and_two(&base, &format!("{case} max-seconds=0.3"))
        })?;
        println!(
            "\n{data}\n{:<28} ms an epoch on two  error   two over one   lost writes",
            "real; predicted"
        );
        for (case, real) in cases.iter().zip(real) {
            let real = [0, 1, 2].map(|at| median(real.iter().map(|round| round[at])));
            let predicted = on_one_and_two(&machine, &format!("{case} epochs=0.5"))?;
            let error = predicted[0] / real[0] - 1.0;
            errors.push(error.abs());
            ranks_all &= (real[1] > 1.0) == (predicted[1] > 1.0) || (real[1] - 1.0).abs() <= LEVEL;
            counts_all &= real[2].is_nan() || (1.0 / 3.0..=3.0).contains(&(predicted[2] / real[2]));
            let lost = if real[2].is_nan() {
                String::new()
            } else {
                format!("{:.2e}; {:.2e}", real[2], predicted[2])
            };
            println!(
                "  {case:<26} {:8.1};{:8.1} {:+6.0}% {:7.2};{:6.2}   {lost}",
                1e3 * real[0],
                1e3 * predicted[0],
                100.0 * error,
                real[1],
                predicted[1]
            );
        }
    }
    let error = median(errors);
    println!("\nmedian error {:.0}%  {}", 100.0 * error, verdict("25%", error <= 0.25));
    println!("{}", verdict("right about whether two beat one", ranks_all));
    println!("{}", verdict("lost writes within a factor of 3", counts_all));
    Ok(())
}
