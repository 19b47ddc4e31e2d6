//! What the workers of a run share: how a gradient is computed, and how a rule applies it.

use super::long_sum::{LongSum, MOST_TERMS};
use super::{Rates, Saga, Vector, Weights};
use crate::core::compress::Codec;
use crate::core::kernel::{Drawn, Kernels, LANES, Lanes, RowView, vectors};
use crate::core::objective::{Form, Objective, Outline, Penalty, Sample, Shape, Touched};
use crate::core::rule::Compiled;
use crate::core::store::Part;
use crate::support::choice::words;
use crate::support::error::Error;
use crate::support::random::{self, Purpose};
use std::sync::OnceLock;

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
    pub objective: &'a dyn Objective,
    pub outline: Outline<'a>,
    pub shape: Shape,
    pub penalty: Penalty<f32>,
    pub rates: Rates,
    /// The objective's first failure. Its gradients are NaN from then on, until the run notices.
    pub failure: OnceLock<Error>,
    pub clip: Option<f32>,
    /// What multiplies the gradient of a linear model's intercept, unless that is 1.
    pub intercept_step: Option<f32>,
    pub rule: &'a dyn Compiled,
    pub is_sgd: bool,
    /// What multiplies the step size in each lane. All are 1 unless the shape has lanes.
    pub factors: Lanes,
    pub local: Option<LocalSteps<'a>>,
    /// The parameters that the run starts from.
    pub initial: &'a [f32],
    pub workers: usize,
    /// Whether it is one worker's plain steps, with nothing sent.
    pub is_serial: bool,
    pub weights: &'a Weights,
    /// The rows of one batch from every worker of a round.
    pub total_batch: usize,
    pub seed: u64,
    pub protocol: &'a Protocol,
    pub fast: FastPaths,
    /// Under `--method saga` or `svrg`, its memory. Every step is then its own.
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
    /// That for each worker, where they differ.
    pub degrees: Option<Vec<usize>>,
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
    pub fused: Fused,
    /// A dense gradient goes straight into its message, without the worker's half.
    pub direct_gradient: bool,
    /// A job on sparse rows reads only the blocks that they touch.
    pub partial_reads: bool,
    /// Messages go straight into their sum or to the rule, unseen by the server's half.
    pub unseen_arrivals: bool,
    /// The simulator computes a job only when it has arrived and will count.
    pub deferred: bool,
    pub rounds: RoundPath,
}

/// Which steps run as one loop with the rule, and store no gradient.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) enum Fused {
    #[default]
    None,
    /// Those of a linear model at batch 1.
    Rows,
    /// Also small batches of sparse rows or of ratings, under `sgd`.
    Batches,
}

/// How a round of `sync` is summed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum RoundPath {
    /// By each worker's own copy of the server.
    #[default]
    General,
    /// On threads, straight into each worker's copy of the parameters.
    Direct,
    /// On threads, each worker sums and steps only its own share of the parameters.
    Scattered,
    /// By MPI itself.
    AllReduce,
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

impl Task<'_> {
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

    /// Finds the blocks that `drawn` touches, if not all.
    #[inline]
    pub(super) fn touch(&self, drawn: Drawn<'_>, touched: &mut Touched) {
        if self.shape.sparse {
            touched.clear();
            self.objective.touch(drawn, touched);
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
        if let Some(saga) = &self.saga {
            g.fill(0.0);
            saga.gradient(self, drawn, w, &space.touched, g);
        } else if drawn.rows.len() <= MOST_TERMS || self.outline.stored.is_none() {
            self.short_gradient(&drawn, w, space.touched.slots(), g);
        } else {
            g.fill(0.0);
            self.long_gradient(drawn, w, space, g);
        }
        if !self.shape.sparse {
            self.add_penalty(w, g);
        }
        if let Some(factor) = self.intercept_step {
            // The intercept is the last parameter, and the last that a batch names.
            let at =
                space.touched.slots().last().map_or(self.shape.blocks - 1, |slot| *slot as usize);
            g[at * self.shape.lanes..][..self.shape.lanes].iter_mut().for_each(|g| *g *= factor);
        }
    }

    /// Sets `g`. A dense linear model's takes so little time that a call through the objective would show.
    #[inline(always)]
    fn short_gradient(&self, drawn: &Drawn<'_>, w: &[f32], slots: &[u32], g: &mut [f32]) {
        match (&self.outline.form, &self.outline.stored) {
            (Form::Linear(model), Some(RowView::Dense(rows))) => {
                model.dense_gradient(self.kernels, rows, drawn, w, g)
            }
            (Form::Lanes(model), Some(rows)) => {
                model.lane_gradient(self.kernels, (rows, drawn), (slots, self.shape.lanes), w, g)
            }
            _ => {
                g.fill(0.0);
                self.ask_gradient(*drawn, w, slots, g);
            }
        }
    }

    /// Adds to `g`, which is zeros.
    #[inline(always)]
    fn ask_gradient(&self, drawn: Drawn<'_>, w: &[f32], slots: &[u32], g: &mut [f32]) {
        let len = if self.shape.is_padded { w.len() } else { self.shape.parameters() };
        if self.failure.get().is_some() {
            g.fill(f32::NAN);
        } else if let Err(cause) =
            self.objective.gradient(&w[..len], &self.sample(drawn, slots), &mut g[..len])
        {
            self.failure.get_or_init(|| cause);
            g.fill(f32::NAN);
        }
    }

    #[inline(always)]
    pub(super) fn sample<'s>(&self, drawn: Drawn<'s>, slots: &'s [u32]) -> Sample<'s> {
        Sample {
            drawn,
            slots,
            has_rows: self.outline.has_rows,
            workers: self.workers,
            run_seed: self.seed,
        }
    }

    /// The coin of this `number` that every worker and the server share during an `update`.
    pub(super) fn coin(&self, update: u64, number: u64, chance: f64) -> bool {
        random::uniform(&mut random::stream(self.seed, Purpose::Coin, [update, number])) <= chance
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
    fn long_gradient(&self, drawn: Drawn<'_>, w: &[f32], space: &mut GradientSpace, g: &mut [f32]) {
        let GradientSpace { touched, total } = space;
        for start in (0..drawn.rows.len()).step_by(MOST_TERMS) {
            let piece = drawn.slice(start, MOST_TERMS.min(drawn.rows.len() - start));
            let mut part = Part::All;
            if self.shape.sparse {
                touched.clear_mentions();
                self.objective.touch(piece, touched);
                if touched.slots().len() < touched.blocks().len() {
                    part =
                        Part::Blocks { blocks: touched.slots(), block_len: self.shape.block_len };
                }
            }
            match self.outline.form {
                Form::Lanes(_) => self.short_gradient(&piece, w, touched.slots(), g),
                _ => self.ask_gradient(piece, w, touched.slots(), g),
            }
            total.absorb(piece.rows.len() as f64 / drawn.rows.len() as f64, g, part);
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
