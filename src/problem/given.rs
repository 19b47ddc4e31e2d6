//! An objective that is given as a function: its answers are checked, and any penalty is added.

use rand_distr::{Distribution, StandardNormal};

use crate::core::kernel::Drawn;
use crate::core::objective::{AnyObjective, Objective, Outline, Penalty, Sample};
use crate::support::error::{Error, Result, guarded, refuse};
use crate::support::memory;
use crate::support::random::{self, Purpose};

#[derive(Clone)]
pub(crate) struct Given {
    pub inner: AnyObjective,
    outline: Outline<'static>,
}

impl Given {
    pub fn new(inner: AnyObjective, penalty: Penalty, wants_optimum: bool) -> Result<Self> {
        let code = &inner.named.code;
        let (parameters, rows, optimum) =
            guarded(&inner, || Ok((code.parameters(), code.rows(), code.optimum())))?;
        if parameters == 0 || rows.is_some_and(|rows| !(1..=u32::MAX as usize).contains(&rows)) {
            refuse!(
                "{inner} needs at least one parameter, and if it has rows, from 1 to {} of them",
                u32::MAX
            );
        }
        memory::check(48.0 * parameters as f64, || {
            format!("{inner}, with its {parameters} parameters,")
        })?;
        // A penalty moves the optimum.
        let optimum = optimum.filter(|_| wants_optimum && penalty.is_none());
        let mut given = Self {
            inner,
            outline: Outline { penalty, ..Outline::plain(parameters, rows, optimum) },
        };
        let start = given.value(&given.start()?)?;
        if !start.is_finite() {
            refuse!("{}: its value at the start is {start}, and must be finite", given.inner);
        } else if let Some(optimum) =
            optimum.filter(|optimum| !optimum.is_finite() || optimum - start > 1e-6 * start.abs())
        {
            refuse!(
                "{}: its optimum, {optimum}, cannot be its least value, since it starts at {start}",
                given.inner
            );
        }
        given.outline.constant = start;
        given.outline.baseline = optimum.filter(|optimum| *optimum < start).map(|_| start);
        Ok(given)
    }

    fn start(&self) -> Result<Vec<f32>> {
        let mut w = vec![0.0; self.parameters()];
        self.initialize(0, &mut w).map(|()| w)
    }

    fn call<T>(&self, code: impl FnOnce(&dyn Objective) -> Result<T>) -> Result<T> {
        guarded(&self.inner, || code(&*self.inner.named.code))
    }

    fn checked(&self, what: &str, vector: Vec<f64>) -> Result<Vec<f64>> {
        if vector.len() != self.parameters() {
            refuse!(
                "{}: its {what} has {} values, but it has {} parameters",
                self.inner,
                vector.len(),
                self.parameters()
            );
        }
        Ok(vector)
    }

    /// Compares the gradients with finite differences of the value, at random points near the start.
    pub fn check_gradient(&self) -> Result<()> {
        const COORDINATES: usize = 30;
        let (d, random) = (self.parameters(), &mut random::stream(0, Purpose::Init, [0, 1]));
        for _ in 0..3 {
            let mut w = self.start()?;
            w.iter_mut().for_each(|w| {
                *w += 0.1 * w.abs().max(0.3) * Distribution::<f32>::sample(&StandardNormal, random)
            });
            let (mean, errors) = self.mean_gradient(&w)?;
            let (full, size) = (self.full_gradient(&w)?, self.call(|inner| inner.value(&w))?.abs());
            let mut places: Vec<usize> = (0..d).collect();
            random::choose(random, &mut places, COORDINATES.min(d));
            for &at in &places[..COORDINATES.min(d)] {
                let slope = |step: f32| -> Result<f64> {
                    let (mut above, mut below) = (w.clone(), w.clone());
                    (above[at], below[at]) = (w[at] + step, w[at] - step);
                    Ok(self.call(|inner| Ok(inner.value(&above)? - inner.value(&below)?))?
                        / f64::from(above[at] - below[at]))
                };
                let step = 4e-3 * w[at].abs().max(1.0);
                let (rough, fine) = (slope(step)?, slope(step / 4.0)?);
                // The value may itself have been computed in f32.
                let slack =
                    4.0 * (rough - fine).abs() + 2e-3 * fine.abs() + 1e-6 * size / f64::from(step);
                let claims = [
                    ("gradient", Some(mean[at]), 6.0 * errors[at]),
                    ("full_gradient", full.as_ref().map(|full| full[at]), 0.0),
                ];
                for (name, claim, noise) in claims {
                    if let Some(claim) = claim
                        .filter(|claim| !claim.is_finite() || (claim - fine).abs() > slack + noise)
                    {
                        return Err(Error::usage(format!(
                            "{}: its {name} gives {claim:.6e} for parameter {at} (counting from 0), but the slope of its value there is {fine:.6e}",
                            self.inner
                        )));
                    }
                }
            }
        }
        Ok(())
    }

    /// The mean of many gradients at `w`, each of all the rows or of one sample, and its standard errors.
    fn mean_gradient(&self, w: &[f32]) -> Result<(Vec<f64>, Vec<f64>)> {
        let (has_rows, mut sums) = (self.outline.has_rows, vec![[0.0; 2]; w.len()]);
        let (rows, draws) = if has_rows {
            (Vec::from_iter(0..self.outline.rows as u32), 8)
        } else {
            (vec![0], 1000)
        };
        for draw in 0..draws {
            let sample = Sample {
                drawn: Drawn::alone(&rows).from((0, draw)),
                slots: &[],
                has_rows,
                workers: 1,
                run_seed: 0,
            };
            let mut g = vec![0.0; w.len()];
            self.gradient(w, &sample, &mut g)?;
            sums.iter_mut().zip(g).for_each(|([sum, squares], g)| {
                (*sum, *squares) = (*sum + f64::from(g), *squares + f64::from(g).powi(2))
            });
        }
        let draws = draws as f64;
        Ok(sums
            .iter()
            .map(|[sum, squares]| {
                (
                    sum / draws,
                    ((squares - sum * sum / draws).max(0.0) / draws / (draws - 1.0)).sqrt(),
                )
            })
            .unzip())
    }
}

impl Objective for Given {
    fn parameters(&self) -> usize {
        self.outline.shape.parameters()
    }

    fn outline(&self) -> Outline<'_> {
        self.outline
    }

    fn initialize(&self, seed: u64, w: &mut [f32]) -> Result<()> {
        self.call(|inner| inner.initialize(seed, w))
    }

    fn value(&self, w: &[f32]) -> Result<f64> {
        let penalized = if self.outline.penalty.is_none() { &[] } else { w };
        Ok(self.call(|inner| inner.value(w))?
            + penalized.iter().map(|w| self.outline.penalty.value(f64::from(*w))).sum::<f64>())
    }

    fn gradient(&self, w: &[f32], sample: &Sample<'_>, g: &mut [f32]) -> Result<()> {
        self.call(|inner| inner.gradient(w, sample, g))
    }

    fn solution(&self) -> Option<Vec<f64>> {
        let solution = self.inner.named.code.solution().filter(|_| self.outline.penalty.is_none());
        solution.filter(|solution| solution.len() == self.parameters())
    }

    fn full_gradient(&self, w: &[f32]) -> Result<Option<Vec<f64>>> {
        self.call(|inner| inner.full_gradient(w))?
            .map(|g| self.checked("full_gradient", g))
            .transpose()
    }

    fn expected_gradient(&self, w: &[f32], sample: &Sample<'_>) -> Result<Vec<f64>> {
        self.checked("full_gradient", self.call(|inner| inner.expected_gradient(w, sample))?)
    }
}
