//! Malenia SGD: Tyurin and Richtárik (2023), *Optimal Time Complexities of Parallel Stochastic
//! Optimization Methods Under a Fixed Computation Model*.
//!
//! Every worker keeps computing gradients at the same w, and the server keeps the mean of each one's. Once
//! it has heard from all, and the harmonic mean of their counts is at least S / M, the rule gets the mean
//! of those means, weighted by the shards' sizes, and every worker starts again.

use super::{Method, Needs};
use crate::{Arrival, Fate, Result, Server, ServerHalf, Update, Vector};

#[derive(Default)]
pub(super) struct Malenia {
    /// S. None for M, which any counts satisfy.
    batch: Option<u64>,
    /// For each worker, the mean of its gradients and their count.
    means: Vec<(Vec<f32>, u64)>,
    heard_from: usize,
    /// The sum of one over each count.
    inverses: f64,
}

impl Malenia {
    pub fn new(batch: Option<u64>) -> Self {
        Self { batch, ..Self::default() }
    }

    fn has_enough(&self) -> bool {
        let workers = self.means.len();
        // The slack is for the rounding of a sum that should be exactly enough.
        let suffices =
            |batch| batch as f64 * self.inverses <= (workers as f64).powi(2) * (1.0 + 1e-9);
        self.heard_from == workers && self.batch.is_none_or(suffices)
    }
}

impl Method for Malenia {
    fn needs(&self) -> Needs {
        Needs::new().async_only().vectors_per_worker(1)
    }

    fn server(&self) -> Box<dyn ServerHalf> {
        Box::new(Self::new(self.batch))
    }
}

impl ServerHalf for Malenia {
    fn start(&mut self, server: &mut Server<'_>) -> Result<()> {
        self.means = vec![(vec![0.0; server.parameters()], 0); server.workers()];
        Ok(())
    }

    fn receive(&mut self, arrival: &mut Arrival<'_>, _: &mut Server<'_>) -> Result<Fate> {
        let (mean, count) = &mut self.means[arrival.worker()];
        match *count {
            0 => self.heard_from += 1,
            old => self.inverses -= (old as f64).recip(),
        }
        *count += 1;
        self.inverses += (*count as f64).recip();
        let (g, share) = (arrival.vectors()[0].values(), 1.0 / *count as f32);
        mean.iter_mut().zip(g).for_each(|(mean, g)| *mean += share * (g - *mean));
        arrival.set_weight(0.0);
        Ok(if self.has_enough() { Fate::Apply } else { Fate::Hold })
    }

    fn update(&mut self, _: &mut Update<'_>, server: &mut Server<'_>) -> Result<()> {
        let mut g = vec![0.0; server.parameters()];
        for (worker, (mean, count)) in self.means.iter_mut().enumerate() {
            let share = server.share(worker);
            g.iter_mut().zip(mean).for_each(|(g, mean)| *g += share * std::mem::take(mean));
            *count = 0;
            server.restart(worker);
        }
        (self.heard_from, self.inverses) = (0, 0.0);
        server.step(&mut Vector::dense(&g))
    }
}
