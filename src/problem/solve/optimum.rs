//! What is known of an objective before any run: its least value, and that of a constant.

use super::convex::Convex;
use super::newton::check_memory;
use super::{Convergence, LeastSquares, Newton};
use crate::core::objective::{Loss, Penalty};
use crate::problem::data::{Dataset, Interrupt};
use crate::problem::model::{Glm, Model};
use crate::support::choice::words;
use crate::support::peers::Ranks;

/// For runs that need the gap, the solver may read this many values, within these numbers of passes.
const MOST_VALUES: f64 = 2e10;
const PASSES: (f64, f64) = (200.0, 50_000.0);
/// For any other run it may read this many, or make so many passes in all, or for each epoch.
const USUAL_VALUES: f64 = 5e9;
const USUAL_PASSES: f64 = 100.0;
const PASSES_PER_EPOCH: f64 = 5.0;
/// With no optimum, it may read this many values to find the objective's limit, if that makes so many passes.
const LIMIT_VALUES: f64 = 5e8;
const LIMIT_PASSES: f64 = 50.0;
/// On a large problem the search stops at this share of the gap's scale, unless a run may come as close.
const FINEST_GAP: f64 = 1e-9;
/// Where a pass reads fewer values, solving to rounding takes no time worth saving.
const COSTLY_PASS: f64 = 1e7;

words! {
    /// How hard to look for the optimum, against which gaps are measured.
    OptimumSearch, "search for the optimum" {
        /// Give up after a bounded effort.
        Auto,
        /// Go on however long it takes, up to 50,000 passes over the rows.
        Exact,
        /// Do not look, and report no gap.
        None,
    }
}

/// How much the optimum is worth to the runs that will be made.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    pub search: OptimumSearch,
    /// Roughly the epochs that will be trained, trials included. None if the gap decides something.
    pub epochs: Option<f64>,
    /// Whether a run may converge until its weights stall.
    pub is_precise: bool,
}

impl Effort {
    /// The passes allowed, if each reads so many `values`.
    fn passes(self, values: f64) -> f64 {
        let most = (MOST_VALUES / values).clamp(PASSES.0, PASSES.1);
        match (self.search, self.epochs) {
            (OptimumSearch::Exact, _) => PASSES.1,
            (_, None) => most,
            (_, Some(epochs)) => {
                (USUAL_VALUES / values).max(USUAL_PASSES).max(PASSES_PER_EPOCH * epochs).min(most)
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Known {
    /// The loss in closed form.
    pub least_squares: Option<LeastSquares>,
    pub optimum: Option<f64>,
    /// The parameters there.
    pub minimizer: Option<Vec<f64>>,
    /// The gradient's norm there, if it was found by iteration.
    pub gradient_norm: Option<f64>,
    /// The objective of the best constant prediction, if it is worse than the optimum.
    pub baseline: Option<f64>,
    /// That objective, whether or not an optimum is known.
    pub constant: f64,
    /// Why there is no gap, if there is none.
    pub shortfall: Option<String>,
}

impl Known {
    /// `loss` and `intercept` say what a constant prediction costs. After an interrupt it is of no use.
    pub fn solve(
        data: &Dataset,
        model: &dyn Model,
        penalty: Penalty,
        loss: Loss,
        intercept: bool,
        effort: Effort,
        interrupt: Interrupt<'_>,
    ) -> Self {
        let constant = || {
            best_constant(data, loss, intercept, model.glm().map_or(2, |glm| glm.outputs.max(2)))
        };
        let known = match model.glm() {
            _ if effort.search == OptimumSearch::None => {
                Self::without_gap("--optimum none was given")
            }
            Some(glm) if penalty.nonconvex == 0.0 => {
                Self::find_optimum(data, glm, penalty, effort, interrupt, constant)
            }
            _ => Self::without_gap(
                "the optimum is solved for only if the loss is smooth and the objective convex",
            ),
        };
        Self { constant: known.baseline.unwrap_or_else(constant), ..known }
    }

    /// Every rank must call it. Ranks that each hold every row solve alone, and one may lack the
    /// memory. Then none keeps its optimum, since a gap decides when a run and its tuning stop.
    pub fn agreed(self, ranks: Option<Ranks>) -> Self {
        let Some(ranks) = ranks else { return self };
        let all = ranks.gather(&self.shortfall.clone().filter(|_| self.optimum.is_none()));
        match all.iter().enumerate().find_map(|(rank, why)| Some((rank, why.as_ref()?))) {
            Some((rank, why)) if all.contains(&None) => {
                Self { constant: self.constant, ..Self::without_gap(format!("rank {rank}: {why}")) }
            }
            _ => self,
        }
    }

    fn find_optimum(
        data: &Dataset,
        model: Glm,
        penalty: Penalty,
        effort: Effort,
        interrupt: Interrupt<'_>,
        baseline: impl Fn() -> f64,
    ) -> Self {
        if let Err(cause) = check_memory(data, LeastSquares::bytes(data, model)) {
            return Self::without_gap(cause);
        }
        match LeastSquares::of(data, model, penalty.l2, interrupt) {
            Some(form) if penalty.is_linear() => {
                let known = Self::between(form.optimum(), form.baseline());
                Self { minimizer: Some(form.minimizer.clone()), least_squares: Some(form), ..known }
            }
            least_squares => Self {
                least_squares,
                ..Self::iterate(data, model, penalty, effort, interrupt, baseline)
            },
        }
    }

    fn iterate(
        data: &Dataset,
        model: Glm,
        penalty: Penalty,
        effort: Effort,
        interrupt: Interrupt<'_>,
        baseline: impl Fn() -> f64,
    ) -> Self {
        let mut newton = match Newton::new(data, model, penalty) {
            Ok(newton) => newton,
            Err(cause) => return Self::without_gap(cause),
        };
        newton.interrupt = interrupt;
        let values = model.outputs as f64
            * (data.values_per_row() * data.all_rows()).max(model.features) as f64;
        let (mut most, is_auto, baseline) =
            (effort.passes(values), effort.search == OptimumSearch::Auto, baseline());
        let may_give_up = is_auto && effort.epochs.is_some() && LIMIT_VALUES / values < most;
        let unbounded =
            may_give_up.then(|| Convex { data, model, penalty }.separating_feature()).flatten();
        let no_optimum = |feature: usize| {
            Self::without_gap(format!(
                "there is no optimum without --l2: feature {} tells some rows' class for certain, so its \
                 weight would grow for ever. --optimum exact looks for the value that the objective approaches",
                feature + 1
            ))
        };
        if let Some(feature) = unbounded {
            most = LIMIT_VALUES / values;
            if most < LIMIT_PASSES {
                return no_optimum(feature);
            }
        }
        let most = most as usize;
        let mut progress = Convergence::Improved;
        while progress == Convergence::Improved && newton.passes < most {
            if is_auto && !effort.is_precise && values >= COSTLY_PASS {
                newton.tolerance = FINEST_GAP * (baseline - newton.value).max(0.0);
            }
            progress = newton.rough_step((most - newton.passes).min(most / 4));
        }
        let (norm, passes) = (newton.gradient_norm(), newton.passes);
        match (progress, unbounded) {
            (Convergence::Solved, _) => Self {
                gradient_norm: Some(norm),
                minimizer: Some(newton.w),
                ..Self::between(newton.value, baseline)
            },
            (Convergence::Separable, _) => {
                Self::without_gap("the classes are separable, so there is no optimum without --l2")
            }
            (_, Some(feature)) => no_optimum(feature),
            (_, None) => Self::without_gap(format!(
                "the optimum was not found: after {passes} passes the gradient's norm is still \
                 {norm:.1e}. A larger --l2 makes it easier, --optimum exact looks for longer, and --optimum none \
                 saves the time"
            )),
        }
    }

    fn without_gap(why: impl ToString) -> Self {
        Self { shortfall: Some(why.to_string()), ..Self::default() }
    }

    fn between(optimum: f64, baseline: f64) -> Self {
        // Below this share, the difference is the rounding of f32 data.
        let known = match baseline - optimum > 1e-12 * baseline {
            true => Self { baseline: Some(baseline), ..Self::default() },
            false => Self::without_gap("a constant prediction is already optimal"),
        };
        Self { optimum: Some(optimum), ..known }
    }
}

/// The least mean loss of one prediction for every row, which is zero if there is no intercept.
fn best_constant(data: &Dataset, loss: Loss, intercept: bool, classes: usize) -> f64 {
    let totals = |mut labels: Vec<(f32, f64)>| -> Vec<(f32, f64)> {
        labels.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let total = |same: &[(f32, f64)]| (same[0].0, same.iter().map(|(_, weight)| weight).sum());
        labels.chunk_by(|a, b| a.0 == b.0).map(total).collect()
    };
    let own = totals((0..data.rows()).map(|row| (data.label(row), data.weight(row))).collect());
    let mut shares = totals(data.gather_from_ranks(own).concat());
    shares.retain(|(_, weight)| *weight > 0.0);
    shares.iter_mut().for_each(|(_, weight)| *weight /= data.all_rows() as f64);
    if !intercept && loss == Loss::Logistic {
        return (classes as f64).ln();
    } else if !intercept {
        return shares.iter().map(|(label, share)| share * loss.value(0.0, *label)).sum();
    } else if loss == Loss::Hinge {
        return 2.0 * (1.0 - shares.iter().map(|(_, share)| *share).fold(0.0, f64::max));
    } else if loss.classifies() {
        return shares.iter().map(|(_, share)| -share * share.ln()).sum();
    }
    let mean = |of: &dyn Fn(f32) -> f64| {
        shares.iter().map(|(label, share)| share * of(*label)).sum::<f64>()
    };
    if loss == Loss::Squared {
        let centre = mean(&f64::from);
        return mean(&|label| loss.value(centre, label));
    }
    let (mut low, mut high) = (f64::from(shares[0].0), f64::from(shares[shares.len() - 1].0));
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = low.midpoint(high);
        *(if mean(&|label| loss.derivatives(middle, label, 0.0).0) > 0.0 {
            &mut high
        } else {
            &mut low
        }) = middle;
    }
    mean(&|label| loss.value(low, label))
}
