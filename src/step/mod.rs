//! The two halves of a step, which every engine drives: a worker turns parameters into an update,
//! and a server commits it.

mod descent;
mod hub;
mod long_sum;
mod penalty;
mod server;
#[cfg(test)]
mod tests;
mod update;
mod worker;

pub(crate) use descent::{Descent, StepCounter};
pub(crate) use hub::ParameterServer;
pub(crate) use penalty::Penalty;
pub(crate) use server::Server;
pub(crate) use update::{Sum, Update};
pub(crate) use worker::{Worker, Workspace};

use self::long_sum::{LongSum, MOST_TERMS};
use crate::choice::words;
use crate::data::Dataset;
use crate::kernel::{Drawn, Floats, Kernels};
use crate::model::{Batch, Model, Shape, Touched};
use crate::rule::{Compiled, Step};
use crate::store::{Part, Store};
use crate::strategy::CompensationKind;

words! {
    /// How the differences that local steps make are combined.
    Merge, "merge mode" {
        /// Differences applied together are averaged. One applied alone is divided by the workers.
        Mean,
        /// Differences are added whole.
        Sum,
    }
}

/// What all the workers of a run share, and none changes.
pub(crate) struct Task<'a> {
    pub kernels: Kernels,
    pub data: &'a Dataset,
    pub model: &'a dyn Model,
    pub shape: Shape,
    pub penalty: Penalty,
    pub rule: &'a dyn Compiled,
    pub local: Option<LocalSteps<'a>>,
    pub compensation: CompensationKind,
    /// The rows of one batch from every worker.
    pub total_batch: usize,
}

/// Jobs that run the rule on a private copy, and send the difference to an outer rule.
#[derive(Clone, Copy)]
pub(crate) struct LocalSteps<'a> {
    pub steps: usize,
    pub merge: Merge,
    pub outer_rule: &'a dyn Compiled,
    pub outer_lr: f32,
}

/// The memory that computing a gradient needs.
pub(crate) struct GradientSpace {
    pub touched: Touched,
    total: LongSum,
}

impl GradientSpace {
    fn new(shape: Shape) -> Self {
        let touched = Touched::among(if shape.sparse { shape.blocks } else { 0 });
        Self { touched, total: LongSum::default() }
    }
}

/// One application of a rule.
#[derive(Clone, Copy)]
pub(crate) struct Commit {
    pub lr: f32,
    /// The update's number, from 1.
    pub t: u64,
    /// Multiplies the step.
    pub scale: f32,
}

impl<'a> Task<'a> {
    #[inline]
    pub fn batch(&self, drawn: Drawn<'a>) -> Batch<'a> {
        Batch { kernels: self.kernels, data: self.data, drawn }
    }

    pub fn batches_per_job(&self) -> usize {
        self.local.map_or(1, |local| local.steps)
    }

    /// The floats of state that the store keeps for each parameter.
    pub fn store_planes(&self) -> usize {
        self.local.map_or(self.rule, |local| local.outer_rule).planes()
    }

    /// The weight of a job of `rows` rows, among `jobs` jobs of `all_rows` that merge into one.
    #[inline]
    pub fn weight(&self, rows: usize, jobs: usize, all_rows: usize) -> f32 {
        match self.local.map(|local| local.merge) {
            None => rows as f32 / all_rows as f32,
            Some(Merge::Mean) => 1.0 / jobs as f32,
            Some(Merge::Sum) => 1.0,
        }
    }

    /// Applies what jobs sent, using it up: a gradient by the rule, a difference by the outer rule.
    #[inline]
    pub fn commit(
        &self,
        store: &mut impl Store,
        sent: &mut Update,
        at: Commit,
        scratch: &mut Floats,
    ) {
        match self.local {
            None => self.apply_gradient(store, sent, at, scratch),
            Some(local) => {
                self.apply(
                    local.outer_rule,
                    store,
                    sent,
                    Commit { lr: local.outer_lr, ..at },
                    scratch,
                );
            }
        }
    }

    #[inline]
    fn apply_gradient(
        &self,
        store: &mut impl Store,
        g: &mut Update,
        at: Commit,
        scratch: &mut Floats,
    ) {
        self.penalty.add_if_sparse(store, g, at.lr, scratch);
        self.apply(self.rule, store, g, at, scratch);
    }

    #[inline]
    fn apply(
        &self,
        rule: &dyn Compiled,
        store: &mut impl Store,
        update: &mut Update,
        at: Commit,
        scratch: &mut Floats,
    ) {
        let (part, g) = update.open();
        store.steps(rule, Step { kernels: self.kernels, lr: at.lr, t: at.t }, part, g, scratch);
        store.subtract(self.kernels, part, at.scale, g);
    }

    /// Finds the blocks that `drawn` touches, if not all.
    #[inline]
    fn touch(&self, drawn: Drawn<'_>, touched: &mut Touched) {
        if self.shape.sparse {
            touched.clear();
            self.model.touch(self.batch(drawn), touched);
        }
    }

    /// Writes the gradient of `drawn` at `w` into `g`, which has been aimed at the same part as `w`.
    #[inline]
    fn gradient(&self, drawn: Drawn<'_>, w: &[f32], space: &mut GradientSpace, g: &mut Update) {
        g.values.resize(w.len());
        g.values.fill(0.0);
        if drawn.rows.len() <= MOST_TERMS {
            self.model.gradient(self.batch(drawn), w, space.touched.slots(), &mut g.values);
        } else {
            self.long_gradient(drawn, w, space, &mut g.values);
        }
        self.penalty.add_if_dense(self.kernels, w, &mut g.values);
    }

    /// A large batch goes to the model in pieces, whose gradients are summed in f64.
    fn long_gradient(&self, drawn: Drawn<'_>, w: &[f32], space: &mut GradientSpace, g: &mut [f32]) {
        let GradientSpace { touched, total } = space;
        for piece in self.batch(drawn).chunks(MOST_TERMS) {
            let mut part = Part::All;
            if self.shape.sparse {
                touched.clear_mentions();
                self.model.touch(piece, touched);
                if touched.slots().len() < touched.blocks().len() {
                    part =
                        Part::Blocks { blocks: touched.slots(), block_len: self.shape.block_len };
                }
            }
            self.model.gradient(piece, w, touched.slots(), g);
            total.absorb(piece.size() as f64 / drawn.rows.len() as f64, g, part);
        }
        total.finish(g);
    }
}
