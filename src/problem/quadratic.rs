//! `quadratic`: f(w) = w'Aw / 2 - b'w, with Gaussian noise and workers that differ, in O(d).

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;

use parking_lot::Mutex;
use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};

use crate::core::objective::{Objective, Sample};
use crate::support::choice::{Choice, NON_NEGATIVE, Range, Spelling, words};
use crate::support::error::{Error, Result, refuse};
use crate::support::memory;
use crate::support::random::{self, Purpose, Random};

pub(crate) const NAME: &str = "quadratic";
const CONDITION: Range = Range { holds: |x| (1.0..=1e30).contains(&x), wanted: "from 1 to 1e30" };
const MOST_DIMENSIONS: u64 = 1_000_000_000;

words! {
    /// The matrix A.
    Matrix, "shape" {
        /// Diagonal, with eigenvalues from 1 down to 1 / condition. The solution is all ones.
        Spectrum,
        /// Nesterov's worst case, tridiag(-1, 2, -1) / 4.
        Chain,
    }
}

pub(crate) struct Quadratic {
    pub spelling: String,
    d: usize,
    matrix: Matrix,
    condition: f64,
    noise: f64,
    heterogeneity: f64,
    eigenvalues: std::sync::OnceLock<Vec<f64>>,
    /// For each seed and number of workers: the mean of the workers' draws, and the factor that scales the rest.
    centres: Mutex<HashMap<(u64, usize), Centre>>,
}

type Centre = Arc<(Vec<f64>, f64)>;

impl FromStr for Quadratic {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut choice = Choice::parse(text)?;
        let d = choice.count("d", 1)?.unwrap_or(100);
        let matrix: Matrix = choice.take("shape", str::parse)?.unwrap_or_default();
        let condition = choice.number("condition", 100.0, CONDITION)?;
        let (noise, heterogeneity) = (
            choice.number("noise", 0.0, NON_NEGATIVE)?,
            choice.number("heterogeneity", 0.0, NON_NEGATIVE)?,
        );
        if d > MOST_DIMENSIONS {
            refuse!("quadratic:d: {d} is more than the limit, {MOST_DIMENSIONS}");
        } else if matrix == Matrix::Chain && condition != 100.0 {
            refuse!(
                "quadratic:condition has no effect with shape=chain, whose condition follows from d"
            );
        }
        memory::check(60.0 * d as f64, || format!("a quadratic of {d} dimensions"))?;
        let spelling = Spelling::of(NAME)
            .option("d", d, 100)
            .option("shape", matrix, Matrix::Spectrum)
            .option("condition", condition, 100.0)
            .option("noise", noise, 0.0)
            .option("heterogeneity", heterogeneity, 0.0);
        let (eigenvalues, centres) = Default::default();
        choice.finish(Self {
            spelling: spelling.to_string(),
            d: d as usize,
            matrix,
            condition,
            noise,
            heterogeneity,
            eigenvalues,
            centres,
        })
    }
}

impl Quadratic {
    fn eigenvalues(&self) -> &[f64] {
        let at = |at: usize| self.condition.powf(-(at as f64) / (self.d - 1).max(1) as f64);
        self.eigenvalues.get_or_init(|| (0..self.d).map(at).collect())
    }

    fn solution_at(&self, at: usize) -> f64 {
        if self.matrix == Matrix::Spectrum {
            1.0
        } else {
            -((self.d - at) as f64) / (self.d + 1) as f64
        }
    }

    /// Gives `each` every entry of Aw - b.
    #[inline(always)]
    fn slopes(&self, w: &[f32], mut each: impl FnMut(usize, f64)) {
        if self.matrix == Matrix::Spectrum {
            return w
                .iter()
                .zip(self.eigenvalues())
                .enumerate()
                .for_each(|(at, (w, e))| each(at, e * (f64::from(*w) - 1.0)));
        }
        // With these ends, the first entry includes b.
        let neighbour =
            |at: usize| w.get(at).map_or(if at == self.d { 0.0 } else { -1.0 }, |w| f64::from(*w));
        (0..self.d).for_each(|at| {
            each(
                at,
                (2.0 * neighbour(at) - neighbour(at.wrapping_sub(1)) - neighbour(at + 1)) / 4.0,
            )
        });
    }

    /// Gives `each` every entry of what a sample's worker adds to b. They are drawn again at each call, so
    /// that memory does not grow with the workers.
    fn shifts(&self, sample: &Sample<'_>, mut each: impl FnMut(usize, f64)) {
        let (seed, workers) = (sample.run_seed, sample.workers);
        if self.heterogeneity == 0.0 || workers == 1 {
            return;
        }
        let draws = |worker: usize| {
            let stream = random::stream(seed, Purpose::Heterogeneity, [worker as u64, 0]);
            Distribution::<f64>::sample_iter(StandardNormal, stream).take(self.d)
        };
        let find = || {
            let (mut mean, mut squares) = (vec![0.0; self.d], 0.0);
            for (at, x) in (0..workers).flat_map(|worker| draws(worker).enumerate()) {
                mean[at] += x / workers as f64;
                squares += x * x / workers as f64;
            }
            let spread = (squares - mean.iter().map(|mean| mean * mean).sum::<f64>()).sqrt();
            Arc::new((mean, self.heterogeneity / spread))
        };
        let centre = self.centres.lock().entry((seed, workers)).or_insert_with(find).clone();
        draws(sample.worker())
            .zip(&centre.0)
            .enumerate()
            .for_each(|(at, (x, mean))| each(at, centre.1 * (x - mean)));
    }
}

impl Objective for Quadratic {
    fn parameters(&self) -> usize {
        self.d
    }

    fn initialize(&self, _: u64, w: &mut [f32]) -> Result<()> {
        w[0] = if self.matrix == Matrix::Chain { (self.d as f32).sqrt() } else { 0.0 };
        Ok(())
    }

    /// As f* plus the excess, which keeps the excess's digits.
    fn value(&self, w: &[f32]) -> Result<f64> {
        let mut excess = 0.0;
        self.slopes(w, |at, slope| {
            excess += slope * (f64::from(w[at]) - self.solution_at(at)) / 2.0
        });
        Ok(self.optimum().unwrap_or_default() + excess)
    }

    fn gradient(&self, w: &[f32], sample: &Sample<'_>, g: &mut [f32]) -> Result<()> {
        self.slopes(w, |at, slope| g[at] = slope as f32);
        self.shifts(sample, |at, shift| g[at] -= shift as f32);
        if self.noise > 0.0 {
            let (random, deviation) = (
                &mut Random::seed_from_u64(sample.seed()),
                self.noise / (sample.size() as f64).sqrt(),
            );
            g.iter_mut().for_each(|g| {
                *g += (deviation * Distribution::<f64>::sample(&StandardNormal, random)) as f32
            });
        }
        Ok(())
    }

    fn optimum(&self) -> Option<f64> {
        Some(match self.matrix {
            Matrix::Spectrum => -self.eigenvalues().iter().sum::<f64>() / 2.0,
            Matrix::Chain => self.solution_at(0) / 8.0,
        })
    }

    fn solution(&self) -> Option<Vec<f64>> {
        Some((0..self.d).map(|at| self.solution_at(at)).collect())
    }

    fn full_gradient(&self, w: &[f32]) -> Result<Option<Vec<f64>>> {
        let mut g = vec![0.0; self.d];
        self.slopes(w, |at, slope| g[at] = slope);
        Ok(Some(g))
    }

    fn expected_gradient(&self, w: &[f32], sample: &Sample<'_>) -> Result<Vec<f64>> {
        let mut g = self.full_gradient(w)?.unwrap_or_default();
        self.shifts(sample, |at, shift| g[at] -= shift);
        Ok(g)
    }
}
