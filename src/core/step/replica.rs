//! One worker's own copy of the parameters, for rounds of plain SGD that need no server.

use super::commit::Commit;
use super::job::JobSpace;
use super::{Task, Vector};
use crate::core::kernel::{Drawn, Floats, RowView};
use crate::core::objective::Form;
use crate::core::rule::{Sgd, Step, Updater};
use crate::core::store::Plain;

/// Every copy makes the same update from the same messages, to the bit, as a server would.
pub(crate) trait Replica {
    type Message: Send + Sync;

    /// `weights` has each worker's weight in a round's sum.
    fn new(task: &Task<'_>, worker: usize, weights: Vec<f32>) -> Self;

    fn blank_message(task: &Task<'_>) -> Self::Message;

    fn parameters(&mut self) -> &[f32];

    /// Makes this worker's message from its rows.
    fn compute(&mut self, task: &Task<'_>, drawn: Drawn<'_>, message: &mut Self::Message);

    /// Takes the round's next message, in worker order. Returns how many values it has, and its bytes.
    fn add(&mut self, task: &Task<'_>, author: usize, message: &Self::Message) -> [usize; 2];

    /// Applies the round's sum.
    fn commit(&mut self, task: &Task<'_>, at: Commit);
}

/// For any model on dense rows, under any rule.
pub(crate) struct DenseReplica {
    weights: Vec<f32>,
    space: JobSpace,
    sum: Vector,
    w: Floats,
    state: Floats,
}

impl Replica for DenseReplica {
    type Message = Vector;

    fn new(task: &Task<'_>, _: usize, weights: Vec<f32>) -> Self {
        Self {
            weights,
            space: JobSpace::new(task),
            sum: Self::blank_message(task),
            w: Floats::copy_of(task.initial),
            state: Floats::zeros(task.store_planes() * task.initial.len()),
        }
    }

    fn blank_message(task: &Task<'_>) -> Vector {
        Vector::dense(&task.initial[..task.shape.parameters()])
    }

    fn parameters(&mut self) -> &[f32] {
        &self.w
    }

    #[inline(always)]
    fn compute(&mut self, task: &Task<'_>, drawn: Drawn<'_>, g: &mut Vector) {
        self.space.dense_gradient(task, drawn, &self.w, g);
    }

    #[inline(always)]
    fn add(&mut self, task: &Task<'_>, author: usize, g: &Vector) -> [usize; 2] {
        let (sum, weight) = (&mut self.sum.floats, self.weights[author]);
        match author {
            0 => task.kernels.set_scaled(sum, weight, &g.floats),
            _ => task.kernels.add_scaled(sum, weight, &g.floats),
        }
        [self.sum.parameters(), self.sum.bytes()]
    }

    #[inline(always)]
    fn commit(&mut self, task: &Task<'_>, at: Commit) {
        let Self { space, sum, w, state, .. } = self;
        task.commit(&mut Plain { w, state }, sum, at, &mut space.descent.scratch);
    }
}

/// For the linear model on sparse rows, under `sgd`. A gradient is summed beside its parameter, so that
/// nothing is gathered into a compact vector.
pub(crate) struct SparseReplica {
    weight: f32,
    worker: usize,
    columns: Vec<Column>,
    /// Its first `count` are the columns that have a sum.
    touched: Vec<u32>,
    count: usize,
    reported: Floats,
}

#[derive(Clone, Copy)]
struct Column {
    w: f32,
    sum: f32,
}

/// The sum of a column that no row has touched. Adding 0.0 to every real sum keeps them from it.
const UNTOUCHED: f32 = -0.0;

impl SparseReplica {
    #[inline(always)]
    fn add_terms(&mut self, terms: impl ExactSizeIterator<Item = (u32, f32)>) {
        if self.touched.len() < self.count + terms.len() {
            self.touched.resize(self.count + terms.len(), 0);
        }
        let (columns, touched, mut count) = (&mut *self.columns, &mut *self.touched, self.count);
        // Whether a column is new is as good as random, so this avoids branching on it.
        for (at, term) in terms {
            let sum = &mut columns[at as usize].sum;
            touched[count] = at;
            count += usize::from(sum.to_bits() == UNTOUCHED.to_bits());
            *sum = (*sum + term) + 0.0;
        }
        self.count = count;
    }

    /// The first two terms of a sum may change places, so these workers start from their own.
    fn starts_sum(&self) -> bool {
        self.worker < 2
    }
}

impl Replica for SparseReplica {
    /// Each column's gradient, times the worker's weight.
    type Message = Vec<(u32, f32)>;

    fn new(task: &Task<'_>, worker: usize, weights: Vec<f32>) -> Self {
        Self {
            weight: weights[worker],
            worker,
            columns: task.initial.iter().map(|&w| Column { w, sum: UNTOUCHED }).collect(),
            touched: Vec::new(),
            count: 0,
            reported: Floats::default(),
        }
    }

    fn blank_message(_: &Task<'_>) -> Self::Message {
        Vec::new()
    }

    fn parameters(&mut self) -> &[f32] {
        self.reported.resize(self.columns.len());
        self.reported.iter_mut().zip(&self.columns).for_each(|(w, column)| *w = column.w);
        &self.reported
    }

    fn compute(&mut self, task: &Task<'_>, drawn: Drawn<'_>, message: &mut Self::Message) {
        let (Form::Linear(model), Some(RowView::Sparse(rows))) =
            (task.outline.form, task.outline.stored)
        else {
            unreachable!("the plan chose this for the linear model on sparse rows")
        };
        let intercept = if model.intercept { self.columns[model.features].w } else { 0.0 };
        let (share, mut slopes) = (1.0 / drawn.rows.len() as f32, 0.0);
        rows.for_each(drawn, |row| {
            let prediction = row.dot(|at| self.columns[at].w) + intercept;
            let slope = share * model.loss.slope(prediction, row.label);
            self.add_terms(row.columns.iter().zip(row.values).map(|(at, x)| (*at, slope * x)));
            slopes += slope;
        });
        if model.intercept {
            let g = slopes * task.intercept_step.unwrap_or(1.0);
            self.add_terms([(model.features as u32, g)].into_iter());
        }
        let (starts_sum, weight, columns) = (self.starts_sum(), self.weight, &mut *self.columns);
        message.clear();
        message.extend(self.touched[..self.count].iter().map(|&at| {
            let sum = &mut columns[at as usize].sum;
            let term = weight * *sum + 0.0;
            *sum = if starts_sum { term } else { UNTOUCHED };
            (at, term)
        }));
        if !starts_sum {
            self.count = 0;
        }
    }

    fn add(&mut self, _: &Task<'_>, author: usize, message: &Self::Message) -> [usize; 2] {
        if !(author == self.worker && self.starts_sum()) {
            self.add_terms(message.iter().copied());
        }
        [message.len(), size_of_val(message.as_slice())]
    }

    fn commit(&mut self, task: &Task<'_>, at: Commit) {
        let (columns, rates) = (&mut *self.columns, task.rates.values());
        let updater =
            Updater::new(&Sgd, Step { scale: 1.0, is_damped: true, ..task.step(at, true) });
        for at in self.touched[..std::mem::take(&mut self.count)].iter().map(|at| *at as usize) {
            let Column { w, sum } = columns[at];
            let step = updater.step(sum, rates.map(|rates| (w, rates[at])), &mut []);
            columns[at] = Column { w: w - step, sum: UNTOUCHED };
        }
    }
}
