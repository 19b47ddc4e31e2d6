//! A model's gradient against finite differences of its loss.

use std::ops::Range;

use rayon::prelude::*;

use super::{Batch, Model, fill_uniform};
use crate::core::kernel::{Drawn, Floats, Kernels};
use crate::core::objective::Touched;
use crate::core::store::Part;
use crate::problem::data::Dataset;
use crate::support::random::{self, Purpose};
use crate::support::threads::in_pool;

/// A single row shows a wrong formula most clearly. Several show a sum that should be a mean.
const BATCH_SIZES: [usize; 3] = [1, 4, 16];
/// Of the random move away from the model's own start, where many gradients vanish.
const DEVIATION: f32 = 0.1;
/// The step that settles most parameters.
const USUAL_STEP: f32 = 1.0 / 128.0;
/// The others get steps from 4^-12 to 4^-2, since features and losses come in any scale.
const STEP_POWERS: Range<i32> = -12..-1;
/// The share of a derivative by which it may always be off.
const TOLERANCE: f64 = 1e-3;

/// Fails with what is wrong, and at which parameter. Those in `fixed` are never trained.
pub(crate) fn check_gradient(
    model: &dyn Model,
    data: &Dataset,
    fixed: Range<usize>,
    seed: u64,
) -> Result<(), String> {
    let parameters = model.shape().parameters();
    BATCH_SIZES.into_iter().try_for_each(|size| {
        let random = &mut random::stream(seed, Purpose::Initial, [size as u64, 1]);
        let rows: Vec<u32> = (0..size).map(|_| random::below(random, data.rows()) as u32).collect();
        let (mut w, mut moves) = (Floats::zeros(parameters), vec![0.0; parameters]);
        model.initialize(seed, &mut w[..parameters]);
        fill_uniform(random, DEVIATION, &mut moves);
        w.iter_mut().zip(moves).for_each(|(w, by)| *w += by);
        w[fixed.clone()].fill(0.0);
        let batch = Batch { kernels: Kernels::best(), data, drawn: Drawn::alone(&rows) };
        let loss = model.loss_sum(batch, &w) / size as f64;
        let check = Check { model, batch, w, loss }.run(&fixed);
        check.map_err(|fault| format!("on a batch of size {size}, {fault}"))
    })
}

/// One batch, at one point.
struct Check<'a> {
    model: &'a dyn Model,
    batch: Batch<'a>,
    w: Floats,
    /// The batch's mean loss there.
    loss: f64,
}

impl Check<'_> {
    fn run(&self, fixed: &Range<usize>) -> Result<(), String> {
        if !self.loss.is_finite() {
            return Err(format!("the loss near the starting parameters is {}", self.loss));
        }
        let (g, is_touched) = self.gradient();
        let (touched, untouched): (Vec<_>, Vec<_>) = (0..self.model.shape().parameters())
            .filter(|at| !fixed.contains(at))
            .partition(|at| is_touched[at / self.model.shape().block_len]);
        if let Some(&at) = touched.iter().find(|at| !g[**at].is_finite()) {
            return Err(format!("the gradient of {} is {}", self.describe(at), g[at]));
        }
        let noise = self.noise(&g);
        if let Some(at) = self.first_that_matters(&untouched, noise) {
            let parameter = self.describe(at);
            return Err(format!("the loss depends on {parameter}, but touch does not name it"));
        }
        let compare = |w: &mut Floats, &at: &usize| {
            Some((at, self.contradiction(w, at, g[at].into(), noise)?))
        };
        let wrong: Vec<_> =
            in_pool(|| touched.par_iter().map_init(|| self.w.clone(), compare).flatten().collect());
        let Some(&(at, slope)) = wrong.first() else { return Ok(()) };
        Err(format!(
            "the gradient of {} is {:.4e}, but the slope of the mean loss is {slope:.4e}; wrong parameters: {} of {}",
            self.describe(at),
            g[at],
            wrong.len(),
            touched.len()
        ))
    }

    /// The gradient of all the parameters, as a step asks for it, and whether each block is touched.
    fn gradient(&self) -> (Floats, Vec<bool>) {
        let shape = self.model.shape();
        let (mut touched, mut is_touched) =
            (Touched::for_shape(shape), vec![!shape.sparse; shape.blocks]);
        let mut part = Part::All;
        if shape.sparse {
            self.model.touch(self.batch, &mut touched);
            touched.blocks().iter().for_each(|block| is_touched[*block as usize] = true);
            part = Part::Blocks { blocks: touched.blocks(), block_len: shape.block_len };
        }
        let mut seen = Floats::default();
        part.read(&self.w, &mut seen);
        let (mut compact, mut g) = (Floats::zeros(seen.len()), Floats::zeros(self.w.len()));
        self.model.gradient(self.batch, &seen, touched.slots(), &mut compact);
        part.write(&mut g, &compact);
        (g, is_touched)
    }

    /// How far 32-bit rounding may move the loss: in itself, in the scores, and in scores the size of a label.
    fn noise(&self, g: &[f32]) -> f64 {
        let of_scores: f64 = self.w.iter().zip(g).map(|(w, g)| f64::from(w * g).abs()).sum();
        let label = self.batch.rows().map(|row| f64::from(row.label.abs())).fold(0.0, f64::max);
        let loss = self.loss.abs();
        4.0 * f64::from(f32::EPSILON) * (1.0 + loss + of_scores + label * loss.sqrt())
    }

    fn loss_at(&self, w: &[f32]) -> f64 {
        self.model.loss_sum(self.batch, w) / self.batch.size() as f64
    }

    /// One of these parameters that moves the loss, found by bisection, since they may be millions.
    fn first_that_matters(&self, parameters: &[usize], noise: f64) -> Option<usize> {
        let is_idle = |count: usize| {
            let mut w = self.w.clone();
            // Not by equal amounts, which a softmax would not notice.
            parameters[..count].iter().for_each(|at| w[*at] *= -2.0);
            (self.loss_at(&w) - self.loss).abs() <= noise
        };
        if is_idle(parameters.len()) {
            return None;
        }
        let counts: Vec<usize> = (1..parameters.len()).collect();
        parameters.get(counts.partition_point(|count| is_idle(*count))).copied()
    }

    /// The mean of the slopes on either side of a parameter, and how far each is from it.
    fn slope(&self, w: &mut [f32], at: usize, step: f32) -> (f64, f64) {
        let here = self.w[at];
        let [left, right] = [-step, step].map(|step| {
            w[at] = here + step * here.abs().max(1.0);
            (self.loss_at(w) - self.loss) / (f64::from(w[at]) - f64::from(here))
        });
        w[at] = here;
        (left.midpoint(right), (right - left).abs() / 2.0)
    }

    /// The loss's slope along a parameter, if `claimed` cannot be it.
    fn contradiction(&self, w: &mut [f32], at: usize, claimed: f64, noise: f64) -> Option<f64> {
        let allows = |slope: f64, error| (claimed - slope).abs() <= TOLERANCE * slope.abs() + error;
        if allows(self.slope(w, at, USUAL_STEP).0, noise / f64::from(USUAL_STEP)) {
            return None;
        }
        // As the step grows, rounding matters less and curvature more. Stop where the error is least.
        let (mut slope, mut error) = (None, f64::INFINITY);
        for step in STEP_POWERS.map(|power| 4_f32.powi(power)) {
            // At a corner, as of ReLU, the gradient may be the slope of either side.
            let (next, corner) = self.slope(w, at, step);
            let Some(last) = slope else {
                slope = Some(next).filter(|next| next.is_finite());
                continue;
            };
            let next_error = corner + (next - last).abs() + noise / f64::from(step);
            if next_error.is_nan() || next_error > error {
                break;
            }
            (slope, error) = (Some(next), next_error);
        }
        slope.filter(|slope| !allows(*slope, 2.0 * error))
    }

    fn describe(&self, parameter: usize) -> String {
        let shape = self.model.shape();
        let (block, place) = (parameter / shape.block_len, parameter % shape.block_len);
        match shape.sparse {
            true => format!("parameter {parameter} (number {place} of block {block})"),
            false => format!("parameter {parameter}"),
        }
    }
}
