//! Fully connected layers. With no hidden one, this is softmax regression.

use std::cell::RefCell;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use super::{Batch, Glm, Link, Model, fill_uniform};
use crate::core::kernel::{Kernels, vectorized};
use crate::core::objective::{Shape, Touched};
use crate::support::choice::words;
use crate::support::random::{self, Purpose};

/// Larger batches go through in pieces of this many rows, which bounds the scratch memory.
const CHUNK: usize = 256;

words! {
    /// What follows each hidden layer.
    Activation, "activation" {
        /// `max(0, x)`
        Relu,
        /// `tanh(x)`
        Tanh,
    }
}

/// A layer's parameters are a row of weights for each input, then a row of biases.
///
/// On sparse data a block is one row of the first layer. What follows that layer's weights, the
/// "rest", is cut into blocks of the same length, which every batch touches.
pub(super) struct Network {
    /// The features, each hidden layer, then the outputs.
    pub widths: Vec<usize>,
    pub activation: Activation,
    pub link: Link,
    pub intercept: bool,
    pub sparse: bool,
    /// The labels' spread. Every parameter is in the labels' units, so each hidden layer's sums are
    /// divided by this. Then a step size and a penalty mean the same in any units.
    pub unit: f32,
}

#[derive(Default)]
struct Scratch {
    labels: Vec<f32>,
    /// A row for each example: the dense inputs, then each layer's outputs.
    levels: Vec<Vec<f32>>,
    slopes: Vec<f32>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

fn matrix(floats: &[f32], rows: usize, columns: usize) -> MatRef<'_, f32> {
    MatRef::from_row_major_slice(&floats[..rows * columns], rows, columns)
}

/// `out += a b`, on this thread alone.
fn add_product(out: &mut [f32], a: MatRef<'_, f32>, b: MatRef<'_, f32>) {
    // Transposed, because faer's kernels write columns.
    let out = MatMut::from_column_major_slice_mut(
        &mut out[..a.nrows() * b.ncols()],
        b.ncols(),
        a.nrows(),
    );
    matmul(out, Accum::Add, b.transpose(), a.transpose(), 1.0, Par::Seq);
    Kernels::clear_upper_halves();
}

#[inline(always)]
fn add_scaled(y: &mut [f32], scale: f32, x: &[f32]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += scale * x);
}

impl Network {
    fn layers(&self) -> usize {
        self.widths.len() - 1
    }

    fn first_weights(&self) -> usize {
        self.widths[0].saturating_mul(self.widths[1])
    }

    /// Where a layer's biases begin in the rest. Unless it is the first, its weights end there.
    fn biases(&self, layer: usize) -> usize {
        let sizes = (0..layer)
            .map(|below| self.widths[below + 1].saturating_mul(1 + self.widths[below + 2]));
        sizes.fold(0, usize::saturating_add)
    }

    fn rest_len(&self) -> usize {
        self.biases(self.layers() - 1).saturating_add(self.widths[self.layers()])
    }

    fn rest_blocks(&self) -> usize {
        self.rest_len().div_ceil(self.widths[1])
    }

    /// Fills `scratch` with every layer's outputs. `slots` finds sparse columns' rows in `first`,
    /// unless it is None and `first` has them all.
    fn forward(
        &self,
        batch: Batch<'_>,
        (first, rest): (&[f32], &[f32]),
        mut slots: Option<&[u32]>,
        scratch: &mut Scratch,
    ) {
        let (rows, Scratch { labels, levels, .. }) = (batch.size(), scratch);
        levels.resize_with(levels.len().max(self.widths.len()), Vec::new);
        labels.clear();
        levels[0].clear();
        for row in batch.rows() {
            labels.push(row.label);
            levels[0].extend_from_slice(if self.sparse { &[] } else { row.values });
        }
        for layer in 0..self.layers() {
            let ([inputs, width], biases) =
                ([self.widths[layer], self.widths[layer + 1]], self.biases(layer));
            let [below, out] =
                levels.get_disjoint_mut([layer, layer + 1]).expect("the levels differ");
            out.clear();
            (0..rows).for_each(|_| out.extend_from_slice(&rest[biases..][..width]));
            if layer == 0 && self.sparse {
                vectorized!(batch.kernels, |_| {
                    for (row, out) in batch.rows().zip(out.chunks_exact_mut(width)) {
                        let own =
                            slots.as_mut().and_then(|slots| slots.split_off(..row.values.len()));
                        for (at, x) in
                            own.or(row.columns).unwrap_or_default().iter().zip(row.values)
                        {
                            add_scaled(out, *x, &first[*at as usize * width..][..width]);
                        }
                    }
                });
            } else {
                let weights = if layer == 0 { first } else { &rest[biases - inputs * width..] };
                add_product(out, matrix(below, rows, inputs), matrix(weights, inputs, width));
            }
            let per_unit = self.unit.recip();
            match self.activation {
                _ if layer + 1 == self.layers() => {}
                // Not `max`, which would hide a NaN.
                Activation::Relu => {
                    out.iter_mut().for_each(|x| *x = if *x < 0.0 { 0.0 } else { *x * per_unit })
                }
                Activation::Tanh => out.iter_mut().for_each(|x| *x = (*x * per_unit).tanh()),
            }
        }
    }

    /// Adds to the gradient of the rest, turning each level into the slopes of its layer's sums.
    fn backward(
        &self,
        rest: &[f32],
        g: &mut [f32],
        share: impl Fn(usize) -> f32,
        scratch: &mut Scratch,
    ) {
        let (rows, Scratch { labels, levels, slopes }) = (scratch.labels.len(), scratch);
        for (at, (scores, label)) in levels[self.layers()]
            .chunks_exact_mut(self.widths[self.layers()])
            .zip(labels)
            .enumerate()
        {
            self.link.to_slopes(scores, *label, share(at));
        }
        for layer in (0..self.layers()).rev() {
            let ([inputs, width], biases) =
                ([self.widths[layer], self.widths[layer + 1]], self.biases(layer));
            let [below, above] =
                levels.get_disjoint_mut([layer, layer + 1]).expect("the levels differ");
            if self.intercept {
                above.chunks_exact(width).for_each(|row| add_scaled(&mut g[biases..], 1.0, row));
            }
            if layer > 0 {
                let (weights, above) = (biases - inputs * width, matrix(above, rows, width));
                add_product(&mut g[weights..], matrix(below, rows, inputs).transpose(), above);
                slopes.clear();
                slopes.resize(rows * inputs, 0.0);
                add_product(slopes, above, matrix(&rest[weights..], inputs, width).transpose());
                let per_unit = self.unit.recip();
                let pairs = below.iter_mut().zip(slopes.iter().map(|slope| slope * per_unit));
                match self.activation {
                    Activation::Relu => {
                        pairs.for_each(|(x, slope)| *x = if *x > 0.0 { slope } else { 0.0 })
                    }
                    Activation::Tanh => pairs.for_each(|(x, slope)| *x = slope * (1.0 - *x * *x)),
                }
            }
        }
    }

    /// Calls `each` with every row's scores and label.
    fn score(&self, batch: Batch<'_>, w: &[f32], mut each: impl FnMut(&[f32], f32)) {
        SCRATCH.with_borrow_mut(|scratch| {
            for chunk in batch.chunks(CHUNK) {
                self.forward(chunk, w.split_at(self.first_weights()), None, scratch);
                let scores = scratch.levels[self.layers()].chunks_exact(self.widths[self.layers()]);
                scores.zip(&scratch.labels).for_each(|(scores, label)| each(scores, *label));
            }
        });
    }
}

impl Model for Network {
    fn glm(&self) -> Option<Glm> {
        let [features, outputs] = self.widths[..] else { return None };
        Some(Glm { features, outputs, intercept: self.intercept, link: self.link })
    }

    fn fold_unit(&self, w: &mut [f64], power: f64) {
        let last = self.layers() - 1;
        let hidden =
            self.first_weights() + self.biases(last) - self.widths[last] * self.widths[last + 1];
        w[..hidden].iter_mut().for_each(|w| *w *= f64::from(self.unit).powf(-power));
    }

    fn shape(&self) -> Shape {
        match self.sparse {
            true => {
                Shape::sparse(self.widths[0].saturating_add(self.rest_blocks()), self.widths[1])
            }
            false => Shape::dense(self.first_weights().saturating_add(self.rest_len())),
        }
    }

    fn initialize(&self, seed: u64, w: &mut [f32]) {
        for layer in (0..self.layers()).filter(|_| self.layers() > 1) {
            let (inputs, end) = (self.widths[layer], self.first_weights() + self.biases(layer));
            let random = &mut random::stream(seed, Purpose::Initial, [layer as u64, 0]);
            fill_uniform(
                random,
                (inputs as f32).sqrt().recip() * self.unit,
                &mut w[end - inputs * self.widths[layer + 1]..end],
            );
        }
    }

    fn is_penalized(&self, parameter: usize) -> bool {
        let Some(at) = parameter.checked_sub(self.first_weights()) else { return true };
        (1..self.layers()).any(|layer| {
            (self.biases(layer - 1) + self.widths[layer]..self.biases(layer)).contains(&at)
        })
    }

    /// The rest comes first, so that it stays in one piece at the head of the compact vector.
    fn touch(&self, batch: Batch<'_>, touched: &mut Touched) {
        (0..self.rest_blocks()).for_each(|block| touched.name(&[(self.widths[0] + block) as u32]));
        batch.rows().for_each(|row| touched.name(row.columns.unwrap_or_default()));
    }

    fn gradient(&self, batch: Batch<'_>, w: &[f32], slots: &[u32], g: &mut [f32]) {
        let (share, [features, width]) =
            (1.0 / batch.size() as f32, [self.widths[0], self.widths[1]]);
        let rest = if self.sparse { 0 } else { self.first_weights() };
        let mut slots = slots.get(self.rest_blocks()..).unwrap_or_default();
        SCRATCH.with_borrow_mut(|scratch| {
            for chunk in batch.chunks(CHUNK) {
                self.forward(chunk, (w, &w[rest..]), Some(slots), scratch);
                self.backward(
                    &w[rest..],
                    &mut g[rest..],
                    |at| share * chunk.weight(at) as f32,
                    scratch,
                );
                let (inputs, slopes) = (&scratch.levels[0], &scratch.levels[1]);
                if !self.sparse {
                    add_product(
                        g,
                        matrix(inputs, chunk.size(), features).transpose(),
                        matrix(slopes, chunk.size(), width),
                    );
                    continue;
                }
                vectorized!(batch.kernels, |_| {
                    for (row, slopes) in chunk.rows().zip(slopes.chunks_exact(width)) {
                        for (at, x) in slots
                            .split_off(..row.values.len())
                            .unwrap_or_default()
                            .iter()
                            .zip(row.values)
                        {
                            add_scaled(&mut g[*at as usize * width..][..width], *x, slopes);
                        }
                    }
                });
            }
        });
    }

    fn loss_sum(&self, batch: Batch<'_>, w: &[f32]) -> f64 {
        let (mut sum, mut at) = (0.0, 0);
        self.score(batch, w, |scores, label| {
            let loss = self.link.value(scores.iter().map(|score| f64::from(*score)), label);
            (sum, at) = (sum + batch.weight(at) * loss, at + 1);
        });
        sum
    }

    fn scores(&self, batch: Batch<'_>, w: &[f32], out: &mut Vec<f32>) {
        self.score(batch, w, |scores, _| out.extend_from_slice(scores));
    }

    fn predict(&self, batch: Batch<'_>, w: &[f32], out: &mut Vec<f32>) {
        self.score(batch, w, |scores, _| {
            let likeliest = || {
                (0..scores.len())
                    .rev()
                    .max_by(|a, b| scores[*a].total_cmp(&scores[*b]))
                    .unwrap_or(0)
            };
            out.push(if self.link == Link::Softmax { likeliest() as f32 } else { scores[0] });
        });
    }
}
