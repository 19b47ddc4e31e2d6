//! Hogwild's `lost_writes`, as reported and as predicted, beside an exact count: `cargo bench --bench races`.
//!
//! Every feature equals its row's label, and the step is too small for the hinge loss ever to reach zero.
//! So each write adds the same amount, and the weights end as a count of the writes that were kept.

mod support;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{SeedableRng, seq::index};
use sgdlab::ndarray::Array2;
use sgdlab::{Config, Problem, Result, Rows};
use support::{in_turns, median, with};

const ROUNDS: usize = 5;
/// A power of two, so that no sum of steps is rounded.
const STEP: f64 = 1.0 / (1_u64 << 33) as f64;
/// Rows, columns, and non-zeros in a row.
const SHAPES: [[usize; 3]; 4] =
    [[400_000, 90, 90], [40_000, 784, 784], [128_000, 1_000, 20], [128_000, 50_000, 75]];

fn label(row: usize) -> f32 {
    [1.0, -1.0][row % 2]
}

fn generate([rows, columns, non_zeros]: [usize; 3]) -> Rows<'static> {
    let features = if non_zeros == columns {
        Rows::dense(Array2::from_shape_fn((rows, columns), |(row, _)| label(row)))
    } else {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let used = (0..rows).flat_map(|_| {
            let mut used = index::sample(&mut random, columns, non_zeros).into_vec();
            used.sort_unstable();
            used
        });
        let offsets = (0..=rows).map(|row| row * non_zeros);
        let values = (0..rows * non_zeros).map(|at| label(at / non_zeros));
        Rows::sparse(columns, Vec::from_iter(offsets), Vec::from_iter(used), Vec::from_iter(values))
    };
    features.labels((0..rows).map(label))
}

/// The share of writes that are missing from the weights, and the share that the run reports.
fn lost(problem: &Problem, config: &Config, non_zeros: usize) -> Result<[f64; 2]> {
    let run = problem.train(config)?;
    let written = STEP * non_zeros as f64 * run.outcome.end.updates as f64;
    let reported = run.outcome.staleness.and_then(|staleness| staleness.lost_writes);
    Ok([1.0 - run.model.weights().iter().sum::<f64>() / written, reported.unwrap_or(f64::NAN)])
}

fn main() -> Result<()> {
    let settings = "loss=hinge prep=none no-intercept=true optimum=none";
    let base = with(&Config::new(), &format!("{settings} lr={STEP}"))?;
    println!("\n{:<52}     exact  reported predicted", "% of writes lost, on two workers");
    for shape @ [_, columns, non_zeros] in SHAPES {
        let problem = Problem::from_rows(&generate(shape), &base)?;
        let machine = base.clone().machine(problem.calibrate(&base, &())?);
        let measure = |config: &Config, settings: &str| {
            lost(&problem, &with(config, &format!("workers=2 {settings}"))?, non_zeros)
        };
        let [control, _] = measure(&base, "strategy=hogwild:write=cas epochs=1")?;
        assert_eq!(control, 0.0, "compare-and-swap loses nothing, so the count is wrong");
        let cases = [1, 32].map(|batch| format!("strategy=hogwild batch={batch}"));
        let real = in_turns(ROUNDS, &cases, |case| measure(&base, &format!("{case} epochs=10")))?;
        for (case, real) in cases.iter().zip(real) {
            let [exact, reported] = [0, 1].map(|at| 100.0 * median(real.iter().map(|own| own[at])));
            let predicted = 100.0 * measure(&machine, &format!("{case} epochs=1"))?[1];
            let name = format!("{non_zeros} of {columns} columns, {case}");
            println!("  {name:<50} {exact:9.4} {reported:9.4} {predicted:9.4}");
        }
    }
    Ok(())
}
