//! Rows that are loaded and prepared, with their model and their exact optimum.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use serde::Deserialize;

use super::fitted::Content;
use super::lineage::Split;
use super::{DataSummary, Fitted, Overheads};
use crate::core::kernel::Kernels;
use crate::core::metrics::{Observer, Warning, WarningKind};
use crate::problem::data::{
    Dataset, Fingerprints, Interrupt, Loaded, Prep, Source, Transform, prepare, prepare_as,
};
use crate::problem::empirical::EmpiricalRisk;
use crate::problem::model::{Model, Setup, sum_over_rows};
use crate::problem::solve::{Known, largest_curvature};
use crate::run::settings::ProblemPlan;
use crate::support::error::{Result, refuse};
use crate::support::peers::{Ranks, agree};

use super::Problem;
use super::lr_at;
use super::problem::Subject;
use super::rung_of;

pub(crate) struct RowProblem {
    pub(super) plan: Arc<ProblemPlan>,
    pub(super) loaded: Loaded,
    pub(super) split: Split,
    pub(super) transform: Transform,
    pub(super) setup: Setup,
    model: Arc<dyn Model>,
    pub(super) known: Known,
    fingerprint: String,
    curvature: OnceLock<Option<f64>>,
    intercept_step: Option<f64>,
    block_use: OnceLock<Vec<f64>>,
}

impl RowProblem {
    pub(super) fn prepare(
        mut plan: ProblemPlan,
        mut loaded: Loaded,
        began: Instant,
        observer: &dyn Observer,
    ) -> Result<Problem> {
        let classes = loaded.schema.classes().len();
        let place = match &plan.loading.source {
            Source::Memory(rows) => format!("{rows}, labels"),
            source => format!("{source}, {}", loaded.schema.describe_label()),
        };
        let ranks = plan.sharding.as_ref().map(|_| Ranks::join()).transpose()?;
        // Ranks must take the same path, so none may stop by itself.
        let is_interrupted = || ranks.is_none() && observer.is_interrupted();
        let interrupt = Interrupt(&is_interrupted);
        agree(ranks, plan.model.check_classes(classes, loaded.train.all_rows(), place))?;
        let sets = [Some(&loaded.train), loaded.validation.as_ref(), loaded.test.as_ref()];
        if !plan.model.kind.is_built_in()
            && sets.iter().flatten().any(|set| set.weights().is_some())
        {
            refuse!(
                "only a built-in model takes weighted rows, and --model {} is your own",
                plan.model.kind
            );
        }
        let split = Split::of(&loaded, &plan.loading);
        let mut fingerprints = Fingerprints::of(&loaded);
        let recorded = plan.replay.as_ref().and_then(|record| {
            let (record, transform) =
                (&record.content, Transform::deserialize(&record.content.transform).ok()?);
            let is_same =
                [&fingerprints.exact, &fingerprints.rounded].contains(&&record.fingerprint);
            (is_same && transform.width_after(loaded.train.features()).is_some())
                .then_some((record, transform))
        });
        let was_sparse = loaded.train.is_sparse();
        let prep = plan.prep.resolved(was_sparse, plan.model.intercept);
        let transform = match recorded {
            Some((record, transform)) => {
                // A record that was made on the rounded rows is replayed on them.
                let rounded = record.fingerprint != fingerprints.exact;
                prepare_as(&mut loaded, &transform, rounded, interrupt)?;
                fingerprints.exact.clone_from(&record.fingerprint);
                transform
            }
            None => agree(ranks, prepare(&mut loaded, &plan.prep, plan.purpose(), interrupt))?,
        };
        if prep.centres() && !plan.model.intercept {
            loaded.notes.push(format!(
                "--prep {prep} subtracts the means, which adds an intercept in the data's own units \
                 despite --no-intercept; --prep scale adds none"
            ));
        }
        // What only `auto` does has no other name by which to repeat it.
        let is_plain = transform.applied() == prep
            && (prep.centres()
                || plan.model.reads_ratings()
                || (transform.label_offset() == 0.0 && transform.label_units.is_none()));
        if is_plain || plan.prep != Prep::Auto {
            plan.record.insert("prep".to_owned(), transform.applied().to_string().into());
        }
        if was_sparse && !plan.loading.one_hot.is_empty() {
            plan.record.insert("storage".to_owned(), "sparse".into());
        }
        let (data, kind) = (&loaded.train, &plan.model);
        let label_sum = sum_over_rows(Kernels::best(), data, |batch| {
            batch
                .drawn
                .rows
                .iter()
                .map(|row| data.weight(*row as usize) * f64::from(data.label(*row as usize)))
                .sum()
        });
        let [label_mean, label_unit] = transform
            .label_units
            .unwrap_or([label_sum / data.all_rows() as f64, 1.0])
            .map(|it| it as f32);
        let setup = Setup {
            features: data.features(),
            classes,
            sparse: data.is_sparse(),
            label_mean,
            label_unit: Some(label_unit),
            intercept: kind.intercept,
        };
        let model = kind.kind.build(&setup, kind.loss);
        agree(ranks, kind.check_fits(model.shape()))?;
        let has_one_intercept =
            model.form().linear().is_some_and(|linear| linear.sparse && linear.intercept);
        let intercept_step = has_one_intercept.then(|| balance_intercept(data)).flatten();
        let loading = began.elapsed().as_secs_f64();
        let known = Known::solve(
            data,
            &*model,
            plan.penalty,
            kind.loss,
            kind.intercept,
            plan.optimum,
            interrupt,
        )
        .agreed(ranks);
        interrupt.check()?;
        let optimum = began.elapsed().as_secs_f64() - loading;
        let overheads = Overheads { loading, optimum, ..Overheads::default() };
        let plan = Arc::new(plan);
        let rows = Self {
            plan: plan.clone(),
            loaded,
            split,
            transform,
            setup,
            model,
            known,
            fingerprint: fingerprints.exact,
            curvature: OnceLock::new(),
            intercept_step,
            block_use: OnceLock::new(),
        };
        Ok(Problem { plan, overheads, content: Subject::Rows(Box::new(rows)) })
    }

    /// What was read.
    pub fn data(&self) -> DataSummary {
        let Loaded { train, test, validation, schema, .. } = &self.loaded;
        DataSummary {
            rows: train.all_rows(),
            features: train.features(),
            test_rows: test.as_ref().map_or(0, |test| test.all_rows()),
            validation_rows: validation.as_ref().map_or(0, |validation| validation.all_rows()),
            label: schema.describe_label(),
            prep: self.transform.applied().to_string(),
            sparse: train.is_sparse(),
            synthetic: self.plan.loading.source.is_synthetic(),
            fingerprint: self.fingerprint.clone(),
        }
    }

    /// The Hessian's largest eigenvalue, if it is the same everywhere.
    pub(crate) fn largest_curvature(&self) -> Option<f64> {
        *self
            .curvature
            .get_or_init(|| largest_curvature(&self.loaded.train, &*self.model, self.plan.penalty))
    }

    /// What should multiply the step of a sparse linear model's intercept, unless that is about 1.
    pub(super) fn intercept_step(&self) -> Option<f64> {
        self.intercept_step
    }

    pub(super) fn has_intercept(&self) -> bool {
        self.setup.intercept && !self.model().intercepts().is_empty()
    }

    pub(super) fn model(&self) -> &dyn Model {
        &*self.model
    }

    pub(super) fn objective(&self, kernels: Kernels) -> EmpiricalRisk<'_> {
        let Self { loaded, known, block_use, .. } = self;
        let (intercept, penalty) = (self.setup.intercept, self.plan.penalty);
        EmpiricalRisk { kernels, loaded, model: &*self.model, intercept, penalty, known, block_use }
    }

    pub(super) fn warnings(&self) -> Vec<Warning> {
        let notes = self.loaded.notes.iter().map(|note| Warning::new(WarningKind::Data, note));
        let no_gap = |why| Warning::new(WarningKind::NoGap, format!("no gap is reported: {why}"));
        notes.chain(self.known.shortfall.iter().map(no_gap)).collect()
    }

    pub(super) fn fitted(&self, w: &[f32]) -> Fitted {
        let content = match self.model.form().linear().map(|linear| linear.split(w)) {
            Some((weights, intercept)) => {
                let (weights, intercept) = self.transform.fold(weights, intercept);
                Content::Linear {
                    intercept,
                    weights,
                    unit_rows: self.transform.applied() == Prep::UnitRows,
                }
            }
            None => {
                let trained = &w[..self.model.shape().parameters()];
                let mut parameters: Vec<f64> = trained.iter().map(|w| f64::from(*w)).collect();
                self.model.fold_unit(&mut parameters, 1.0);
                let setup = Setup { label_unit: None, ..self.setup.clone() };
                Content::General { parameters, setup, transform: self.transform.clone() }
            }
        };
        Fitted::new(
            &self.plan.model.kind,
            self.plan.model.loss,
            content,
            self.loaded.schema.clone(),
            self.split.training.clone(),
        )
    }
}

/// The factor that makes the intercept move as fast as the fastest weight: the largest mean square of a column.
///
/// The intercept is a column of ones. Sparse rows spread their length over many rare columns, which need the large
/// step that this one would forbid. Every rank must call it.
fn balance_intercept(data: &Dataset) -> Option<f64> {
    const SAMPLED_ROWS: usize = 20_000;
    let rows = (0..data.rows()).step_by(data.all_rows().div_ceil(SAMPLED_ROWS).max(1));
    let mut squares = vec![0.0; data.features()];
    rows.clone().for_each(|row| data.entries(row, |at, x| squares[at] += f64::from(x).powi(2)));
    squares.push(rows.len() as f64);
    data.sum_over_ranks(&mut squares);
    let largest = squares.pop().map(|rows| squares.into_iter().fold(0.0, f64::max) / rows)?;
    (largest > 0.0 && largest < 0.25).then(|| lr_at(rung_of(largest)))
}
