//! Cyclades' partition (Pan et al., 2016): batches that share a block form a group, and each group goes whole to one thread.

use crate::core::kernel::{Drawn, RowView, prefetch_at};
use crate::core::objective::{Form, Touched};
use crate::core::step::Task;

/// In a longer run the meetings would cost no less, and the rows would leave the cache.
const LONGEST_RUN: usize = 2048;
/// The others that a batch should conflict with. From 1 on, most batches fall into one group.
const CONFLICTS: f64 = 0.5;
const BLOCKS_AHEAD: usize = 24;

pub(super) struct Partition {
    threads: usize,
    /// The batches that are partitioned together.
    pub run_len: usize,
    /// For each block, the latest batch to touch it. Batches are numbered on from one run to the next.
    latest: Vec<u32>,
    first: u32,
    /// A forest in which each group's earliest batch is its root.
    parents: Vec<u32>,
    sizes: Vec<u32>,
    /// Each block that the run touches, with its batch.
    touches: Vec<[u32; 2]>,
    /// Only for a model whose blocks are not the rows' columns.
    touched: Option<Touched>,
    /// The batches in the largest group of each run so far, and in all.
    pub counts: [u64; 2],
}

impl Partition {
    pub fn new(task: &Task<'_>, threads: usize) -> Self {
        let batch = task.total_batch as f64;
        let chance: f64 =
            task.objective.block_use().iter().map(|used| (batch * used).min(1.0).powi(2)).sum();
        Self {
            threads,
            run_len: ((CONFLICTS / chance) as usize).min(LONGEST_RUN).max(8 * threads),
            latest: vec![0; task.shape.blocks],
            first: 1,
            parents: Vec::new(),
            sizes: Vec::new(),
            touches: Vec::new(),
            touched: matches!(task.outline.form, Form::General)
                .then(|| Touched::for_shape(task.shape)),
            counts: [0; 2],
        }
    }

    /// Sets the thread of each batch of `drawn`.
    pub fn assign(&mut self, task: &Task<'_>, drawn: Drawn<'_>, owners: &mut Vec<u32>) {
        let steps = drawn.rows.len() / task.total_batch;
        self.join(task, drawn, steps);
        let Self { parents, sizes, threads, .. } = self;
        sizes.clear();
        sizes.resize(steps, 0);
        for step in 0..steps {
            // A parent comes before its child, and so points at the root by now.
            parents[step] = parents[parents[step] as usize];
            sizes[parents[step] as usize] += 1;
        }
        owners.clear();
        let Some(largest) = (0..steps).max_by_key(|step| sizes[*step]) else { return };
        // The largest group goes to the first thread. The others fill each thread in turn.
        let (mut thread, mut dealt) = (0, sizes[largest] as usize);
        for step in 0..steps {
            let owner = match parents[step] as usize {
                root if root == largest => 0,
                root if root < step => owners[root],
                _ => {
                    thread += usize::from(dealt * *threads >= (thread + 1) * steps);
                    dealt += sizes[step] as usize;
                    thread as u32
                }
            };
            owners.push(owner);
        }
        self.counts = [self.counts[0] + u64::from(sizes[largest]), self.counts[1] + steps as u64];
    }

    fn join(&mut self, task: &Task<'_>, drawn: Drawn<'_>, steps: usize) {
        if self.first.checked_add(steps as u32).is_none() {
            self.latest.fill(0);
            self.first = 1;
        }
        let (first, batch) = (self.first, task.total_batch);
        self.first += steps as u32;
        let Self { latest, parents, touched, touches, .. } = self;
        touches.clear();
        let mut add = |step: usize, blocks: &[u32]| {
            touches.extend(blocks.iter().map(|block| [*block, step as u32]))
        };
        if let Some(touched) = touched {
            for step in 0..steps {
                touched.clear();
                task.objective.touch(drawn.slice(step * batch, batch), touched);
                add(step, touched.blocks());
            }
        } else if let Some(RowView::Sparse(rows)) = task.outline.stored {
            for step in 0..steps {
                rows.for_each(drawn.slice(step * batch, batch), |row| add(step, row.columns));
            }
        }
        parents.clear();
        parents.extend(0..steps as u32);
        for (at, &[block, step]) in touches.iter().enumerate() {
            if let Some([later, _]) = touches.get(at + BLOCKS_AHEAD) {
                prefetch_at(latest, *later as usize);
            }
            let before = std::mem::replace(&mut latest[block as usize], first + step);
            if before >= first {
                let [a, b] = [before - first, step].map(|step| root(parents, step));
                parents[a.max(b) as usize] = a.min(b);
            }
        }
    }
}

#[inline]
fn root(parents: &mut [u32], mut step: u32) -> u32 {
    while parents[step as usize] != step {
        parents[step as usize] = parents[parents[step as usize] as usize];
        step = parents[step as usize];
    }
    step
}

/// The share of the batches that were in the largest group of their run.
pub(super) fn largest_share([largest, all]: [u64; 2]) -> Option<f64> {
    (all > 0).then(|| largest as f64 / all as f64)
}
