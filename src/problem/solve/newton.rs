//! Newton's method. Conjugate gradients find each step, so no wide Hessian is ever formed.
//!
//! Under an L1 penalty it keeps to one orthant at a time: a weight that would cross zero stops there.

use super::LeastSquares;
use super::convex::{Convex, Expansion, add_scaled, dot};
use crate::core::objective::Penalty;
use crate::problem::data::{Dataset, Interrupt};
use crate::problem::model::Glm;
use crate::support::error::Result;
use crate::support::memory;
use crate::support::peers::agree;

const MOST_HALVINGS: i32 = 50;
/// A solution's squared gradient, each coordinate over its curvature, as a share of the objective.
const SOLVED: f64 = 1e-13;
/// A direction with less curvature than this, beside its columns' own, is the rounding of collinear columns.
const FLAT: f64 = 1e-10;
/// Vectors of parameters that a step needs at once, partial sums included.
const VECTORS: f64 = 12.0;

/// What a step found.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Convergence {
    /// The objective fell, and may fall further.
    Improved,
    /// The gradient is zero, to rounding.
    Solved,
    /// The classes are separated, so the objective falls for ever as the weights grow.
    Separable,
    /// No step lowers the objective, though the gradient is not zero.
    Stuck,
}

pub(crate) struct Newton<'a> {
    convex: Convex<'a>,
    pub w: Vec<f64>,
    pub value: f64,
    /// Passes over the rows so far.
    pub passes: usize,
    /// An error in the value that counts as solved, once the L2 term bounds the error by it.
    pub tolerance: f64,
    /// Cuts a step short.
    pub interrupt: Interrupt<'a>,
    scores: Vec<f64>,
    around: Option<Expansion>,
    damping: f64,
    /// Whether the latest step met a flat direction, whose gradient is left alone.
    is_flat: bool,
    /// The objective at the start, for judging a gradient when the least objective is near zero.
    start: f64,
}

impl<'a> Newton<'a> {
    /// Starts from zero.
    pub fn new(data: &'a Dataset, model: Glm, penalty: Penalty) -> Result<Self> {
        let convex = Convex { data, model, penalty };
        let floats =
            VECTORS * convex.len() as f64 + 4.0 * data.rows() as f64 * model.outputs as f64;
        check_memory(data, floats * size_of::<f64>() as f64 + LeastSquares::bytes(data, model))?;
        let (w, scores) = (vec![0.0; convex.len()], vec![0.0; data.rows() * model.outputs]);
        let value = convex.value(&w, |_| 0.0);
        Ok(Self {
            convex,
            w,
            value,
            passes: 0,
            tolerance: 0.0,
            interrupt: Interrupt::NEVER,
            scores,
            around: None,
            damping: 1.0,
            is_flat: false,
            start: value,
        })
    }

    /// Starts from `w` instead.
    pub fn move_to(&mut self, w: &[f32]) {
        self.w.iter_mut().zip(w).for_each(|(own, w)| *own = f64::from(*w));
        self.scores = self.convex.scores(&self.w);
        self.value = self.convex.value(&self.w, |at| self.scores[at]);
    }

    /// Takes one step, solved to rounding, or as nearly as `most_passes` allow.
    pub fn exact_step(&mut self, most_passes: usize) -> Convergence {
        let Convex { data, model, penalty } = self.convex;
        let solve = || LeastSquares::of(data, model, penalty.l2, self.interrupt);
        let Some(form) = penalty.is_linear().then(solve).flatten() else {
            return self.step(|_| 0.0, most_passes);
        };
        let mut direction = form.minimizer;
        add_scaled(&mut direction, -1.0, &self.w);
        // A whole step solves a quadratic.
        if self.search(&direction, &[]).is_some_and(|length| length < 1.0) {
            Convergence::Improved
        } else {
            Convergence::Solved
        }
    }

    /// Takes one step, solved roughly while the optimum is far. This is the fast way there.
    pub fn rough_step(&mut self, most_passes: usize) -> Convergence {
        self.step(|far| far.sqrt().min(0.05), most_passes)
    }

    pub fn gradient_norm(&self) -> f64 {
        self.around
            .as_ref()
            .map_or(f64::NAN, |around| dot(&around.gradient, &around.gradient).sqrt())
    }

    /// `slack` gives the share of the squared residual that may remain, from how far the optimum is.
    fn step(&mut self, slack: impl Fn(f64) -> f64, most_passes: usize) -> Convergence {
        self.is_flat = false;
        let around = self.around.take().unwrap_or_else(|| self.expand());
        let (size, enough) = (scaled_square(&around, &around.gradient), self.enough());
        let goal = (size * slack(size / self.value)).max(enough / 100.0);
        let direction = self.conjugate_gradients(&around, goal, most_passes);
        let length = self.search(&direction, &around.gradient);
        self.damping =
            if length == Some(1.0) { self.damping / 4.0 } else { (self.damping * 4.0).min(1.0) };
        let around = self.expand();
        let is_solved = scaled_square(&around, &around.gradient) <= self.enough()
            || self.is_tolerable(&around.gradient, 1.0);
        self.around = Some(around);
        if self.convex.penalty.is_none() && self.convex.separates(&self.scores) {
            Convergence::Separable
        } else if is_solved {
            Convergence::Solved
        } else {
            length.map_or(Convergence::Stuck, |_| Convergence::Improved)
        }
    }

    fn enough(&self) -> f64 {
        (if self.is_flat { FLAT } else { SOLVED }) * self.value.max(1e-9 * self.start)
    }

    /// With a curvature of at least `l2`, the error is at most `|gradient|^2 / (2 l2)`. An intercept has no
    /// penalty, so it is counted at half that curvature.
    fn is_tolerable(&self, gradient: &[f64], share: f64) -> bool {
        self.tolerance > 0.0
            && dot(gradient, gradient) < share * self.convex.penalty.l2 * self.tolerance
    }

    fn expand(&mut self) -> Expansion {
        self.passes += 1;
        self.convex.expand(&self.w, &self.scores, self.damping)
    }

    /// Solves Hessian x = -gradient, with the diagonal as preconditioner.
    fn conjugate_gradients(
        &mut self,
        around: &Expansion,
        goal: f64,
        most_passes: usize,
    ) -> Vec<f64> {
        let mut residual: Vec<f64> = around.gradient.iter().map(|g| -g).collect();
        let (mut x, mut direction) = (vec![0.0; residual.len()], vec![0.0; residual.len()]);
        let bound = self.bound(around);
        for &at in &bound {
            (x[at], residual[at]) = (-self.w[at], 0.0);
        }
        // Among collinear columns, L1 has a slope where the loss has no curvature.
        let ridge =
            if self.convex.penalty.l1 > 0.0 { (1e-2 * self.damping).max(10.0 * FLAT) } else { 0.0 };
        let mut previous = f64::INFINITY;
        for _ in 0..most_passes.min(10 * residual.len()) {
            let size = scaled_square(around, &residual);
            if size <= goal || self.is_tolerable(&residual, 0.5) || self.interrupt.is_requested() {
                break;
            }
            for ((direction, r), diagonal) in
                direction.iter_mut().zip(&residual).zip(&around.diagonal)
            {
                *direction = over(*r, *diagonal) + size / previous * *direction;
            }
            let mut curved = self.convex.curve(around, &direction);
            curved
                .iter_mut()
                .zip(&direction)
                .zip(&around.diagonal)
                .for_each(|((curved, d), own)| *curved += ridge * own * d);
            bound.iter().for_each(|at| curved[*at] = 0.0);
            self.passes += 1;
            let curvature = dot(&direction, &curved);
            let own: f64 = direction.iter().zip(&around.diagonal).map(|(d, own)| d * d * own).sum();
            self.is_flat = curvature < FLAT * own;
            let length = size / curvature;
            if self.is_flat || !(length.is_finite() && length > 0.0) {
                break;
            }
            add_scaled(&mut x, length, &direction);
            add_scaled(&mut residual, -length, &curved);
            previous = size;
        }
        x
    }

    /// The weights that L1 holds at zero, or that their own gradient would take there.
    fn bound(&self, around: &Expansion) -> Vec<usize> {
        let weights = if self.convex.penalty.l1 > 0.0 { self.convex.weights() } else { 0 };
        let is_bound = |&at: &usize| {
            let (w, step) = (self.w[at], over(around.gradient[at], around.diagonal[at]));
            if w == 0.0 { step == 0.0 } else { step / w >= 1.0 }
        };
        (0..weights).filter(is_bound).collect()
    }

    /// Moves along `direction`, halving until the objective falls. Returns the share that it took.
    fn search(&mut self, direction: &[f64], gradient: &[f64]) -> Option<f64> {
        let has_corners = self.convex.penalty.l1 > 0.0;
        let mut change = Vec::new();
        for length in (0..MOST_HALVINGS).map(|halvings| 0.5f64.powi(halvings)) {
            self.interrupt.check().ok()?;
            let mut w = self.w.clone();
            add_scaled(&mut w, length, direction);
            self.passes += usize::from(has_corners || change.is_empty());
            let scores = if has_corners {
                for ((new, old), g) in
                    w[..self.convex.weights()].iter_mut().zip(&self.w).zip(gradient)
                {
                    if *new * if *old == 0.0 { -g } else { *old } <= 0.0 {
                        *new = 0.0;
                    }
                }
                self.convex.scores(&w)
            } else {
                if change.is_empty() {
                    change = self.convex.scores(direction);
                }
                self.scores
                    .iter()
                    .zip(&change)
                    .map(|(score, change)| score + length * change)
                    .collect()
            };
            let value = self.convex.value(&w, |at| scores[at]);
            if value < self.value {
                (self.w, self.value, self.scores) = (w, value, scores);
                return Some(length);
            }
        }
        None
    }
}

/// The solver sums over the ranks, so it fails on all of them or on none.
pub(super) fn check_memory(data: &Dataset, bytes: f64) -> Result<()> {
    let fits = memory::check(bytes, || "solving for the optimum".to_owned());
    agree(data.rank_shard().map(|rank_shard| rank_shard.ranks), fits)
}

/// An unused column has no curvature, and no gradient either.
fn over(value: f64, curvature: f64) -> f64 {
    if curvature > 0.0 { value / curvature } else { value }
}

/// A squared norm that does not depend on the columns' units.
fn scaled_square(around: &Expansion, v: &[f64]) -> f64 {
    v.iter().zip(&around.diagonal).map(|(v, diagonal)| v * over(*v, *diagonal)).sum()
}
