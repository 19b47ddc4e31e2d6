//! What the workers of a run share: how a gradient is computed, and how a rule applies it.

use super::long_sum::{LongSum, MOST_TERMS};
use super::{Penalty, Saga, Vector, Weights};
use crate::choice::words;
use crate::compress::Codec;
use crate::data::Dataset;
use crate::kernel::{Drawn, Floats, InPlace, Kernels, LANES, vectors};
use crate::model::{Batch, Model, Shape, Touched};
use crate::rule::{Compiled, Step};
use crate::store::{Part, Store};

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
    pub clip: Option<f32>,
    /// What multiplies the gradient of a linear model's intercept, unless that is 1.
    pub intercept_step: Option<f32>,
    pub rule: &'a dyn Compiled,
    pub local: Option<LocalSteps<'a>>,
    /// The parameters that the run starts from.
    pub initial: &'a [f32],
    pub workers: usize,
    pub weights: &'a Weights,
    /// The rows of one batch from every worker of a round.
    pub total_batch: usize,
    pub seed: u64,
    pub protocol: &'a Protocol,
    pub fast: FastPaths,
    /// Under `--method saga`, its memory. Every step is then its own.
    pub saga: Option<Saga>,
}

/// Jobs that send a difference of parameters, which an outer rule applies.
#[derive(Clone, Copy)]
pub(crate) struct LocalSteps<'a> {
    pub steps: usize,
    pub merge: Merge,
    pub outer_rule: &'a dyn Compiled,
    pub outer_lr: f32,
}

/// What passes between a method's two halves.
#[derive(Clone)]
pub(crate) struct Protocol {
    /// The method's name, for errors.
    pub method: String,
    /// How many times a message is sent. Zero if workers share their memory.
    pub recipients: usize,
    /// Whether each worker shows a model of its own beside its message.
    pub keeps_models: bool,
    /// What compresses a message's first vector.
    pub codec: Option<Codec>,
    /// How many vectors a job reads.
    pub vectors: usize,
    /// Whether a message also carries the parameters as its job read them.
    pub keeps_reads: bool,
    /// Whether each worker reads vectors of its own, which are mixed with its neighbours' or a centre.
    pub mixes: bool,
    /// Whether the run reports the mean of those, since it has no server.
    pub reports_mean: bool,
    /// Whether a sparse model's rule passes over the entries that a compressor left out.
    pub skips_zeros: bool,
    /// Whether a message holds what was sent less what was read, since that may have moved meanwhile.
    pub sends_changes: bool,
    /// Whether every vector must be dense, since the server's half may not cope with sparse ones.
    pub is_dense: bool,
    /// Whether the server's half writes the parameters itself, in place of a rule.
    pub own_update: bool,
}

impl Protocol {
    #[inline]
    pub fn has_own_models(&self) -> bool {
        self.mixes || self.keeps_models
    }
}

/// The shortcuts that a run may take. Each gives the general path's result, to rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct FastPaths {
    /// A step is applied where it is computed, with no message in between.
    pub in_place: bool,
    /// A linear model at batch 1 runs in one loop with the rule, and stores no gradient.
    pub fused: bool,
    /// Under `sgd`, a small batch of sparse rows or of ratings goes straight into the parameters.
    pub fused_batches: bool,
    /// A serial run takes those on every engine, so that a replay ends on the same bits.
    pub serial_batches: bool,
    /// A dense gradient goes straight into its message, without the worker's half.
    pub direct_gradient: bool,
    /// A job on sparse rows reads only the blocks that they touch.
    pub partial_reads: bool,
    /// Messages go straight into their sum or to the rule, unseen by the server's half.
    pub unseen_arrivals: bool,
    /// On threads, a round's gradients go straight into their sum, with no message or server.
    pub direct_rounds: bool,
    /// On threads, each worker sums and steps only its own share of the parameters.
    pub scattered_rounds: bool,
    /// MPI itself sums a round's messages.
    pub all_reduce: bool,
}

/// The memory that computing a gradient needs.
pub(crate) struct GradientSpace {
    pub touched: Touched,
    total: LongSum,
}

impl GradientSpace {
    pub fn new(shape: Shape) -> Self {
        Self { touched: Touched::for_shape(shape), total: LongSum::default() }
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

    #[inline]
    pub fn batches_per_job(&self) -> usize {
        self.local.map_or(1, |local| local.steps)
    }

    /// The rows of one job from every worker.
    pub fn round_rows(&self) -> usize {
        self.total_batch * self.batches_per_job()
    }

    /// The floats of state that the store keeps for each parameter.
    pub fn store_planes(&self) -> usize {
        self.local.map_or(self.rule, |local| local.outer_rule).planes()
    }

    /// Applies what jobs sent, using it up: a gradient by the rule, a difference by the outer rule.
    #[inline(always)]
    pub fn commit(
        &self,
        store: &mut impl Store,
        sent: &mut Vector,
        at: Commit,
        scratch: &mut Floats,
    ) {
        self.commit_with(&self.penalty, store, sent, at, scratch);
    }

    /// As [`commit`](Self::commit), with a server's own rates for the L2 term.
    #[inline(always)]
    pub(super) fn commit_with(
        &self,
        penalty: &Penalty,
        store: &mut impl Store,
        sent: &mut Vector,
        mut at: Commit,
        scratch: &mut Floats,
    ) {
        let mut rule = self.rule;
        match self.local {
            None => penalty.add_if_sparse(sent, at.lr, scratch, |part, w| store.read(part, w)),
            Some(local) => (rule, at.lr) = (local.outer_rule, local.outer_lr),
        }
        if self.protocol.skips_zeros && self.shape.sparse && rule.planes() > 0 {
            sent.keep_nonzero_blocks();
        }
        self.apply(rule, store, sent, at, scratch);
    }

    #[inline]
    pub(super) fn apply_gradient(
        &self,
        store: &mut impl Store,
        g: &mut Vector,
        at: Commit,
        scratch: &mut Floats,
    ) {
        self.penalty.add_if_sparse(g, at.lr, scratch, |part, w| store.read(part, w));
        self.apply(self.rule, store, g, at, scratch);
    }

    #[inline(always)]
    fn apply(
        &self,
        rule: &dyn Compiled,
        store: &mut impl Store,
        g: &mut Vector,
        at: Commit,
        scratch: &mut Floats,
    ) {
        let (part, g) = g.open();
        let step = Step { kernels: self.kernels, lr: at.lr, t: at.t };
        if let (Part::All, InPlace::Plain { w, state }) = (part, store.in_place()) {
            return rule.move_by_steps(step, g, state, w, at.scale);
        }
        store.steps(rule, step, part, g, scratch);
        store.subtract(self.kernels, part, at.scale, g);
    }

    /// Finds the blocks that `drawn` touches, if not all.
    #[inline]
    pub(super) fn touch(&self, drawn: Drawn<'_>, touched: &mut Touched) {
        if self.shape.sparse {
            touched.clear();
            self.model.touch(self.batch(drawn), touched);
        }
    }

    /// Writes the gradient of `drawn` at `w` into `g`. Both cover the blocks that were last touched.
    #[inline(always)]
    pub(super) fn gradient(
        &self,
        drawn: Drawn<'_>,
        w: &[f32],
        space: &mut GradientSpace,
        g: &mut Vector,
    ) {
        let g = &mut g.floats;
        g.resize(w.len());
        g.fill(0.0);
        let batch = self.batch(drawn);
        if batch.size() <= MOST_TERMS {
            self.model.gradient(batch, w, space.touched.slots(), g);
        } else {
            self.long_gradient(batch, w, space, g);
        }
        self.penalty.add_if_dense(self.kernels, w, g);
        if let Some(factor) = self.intercept_step {
            // The intercept is the last parameter, and the last that a batch names.
            g[space.touched.slots().last().map_or(self.shape.blocks - 1, |slot| *slot as usize)] *=
                factor;
        }
    }

    /// Follows `--clip`.
    #[inline]
    pub(super) fn clip(&self, g: &mut Vector) {
        if let Some(most) = self.clip {
            clip(&mut g.floats, most);
        }
    }

    /// A large batch goes to the model in pieces, whose gradients are summed in f64.
    #[inline(never)]
    fn long_gradient(&self, batch: Batch<'_>, w: &[f32], space: &mut GradientSpace, g: &mut [f32]) {
        let GradientSpace { touched, total } = space;
        for piece in batch.chunks(MOST_TERMS) {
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
            total.absorb(piece.size() as f64 / batch.size() as f64, g, part);
        }
        total.finish(g);
    }
}

/// Shortens `g` to a length of `most`, if it is longer. The squares are f64, where they cannot overflow.
fn clip(g: &mut [f32], most: f32) {
    let mut sums = [0.0; LANES];
    for lanes in vectors(g) {
        sums.iter_mut().zip(lanes).for_each(|(sum, g)| *sum += f64::from(*g).powi(2));
    }
    let scale = f64::from(most) / sums.iter().sum::<f64>().sqrt();
    if scale < 1.0 {
        g.iter_mut().for_each(|g| *g *= scale as f32);
    }
}
