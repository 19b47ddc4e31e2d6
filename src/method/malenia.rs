//! Malenia SGD: Tyurin and Richtárik (2023), *Optimal Time Complexities of Parallel Stochastic
//! Optimization Methods Under a Fixed Computation Model*.
//!
//! Every worker keeps computing gradients at the same w, and the server keeps the mean of each one's. Once
//! it has heard from all, the rule gets the mean of those means, and every worker starts again.

use super::{Method, Needs};
use crate::{Arrival, Fate, Result, Server, ServerHalf, Update, Vector};

#[derive(Default)]
pub(super) struct Malenia {
    /// For each worker, the mean of its gradients and their count.
    means: Vec<(Vec<f32>, u64)>,
    heard_from: usize,
}

impl Method for Malenia {
    fn needs(&self) -> Needs {
        Needs::new().async_only().vectors_per_worker(1)
    }

    fn server(&self) -> Box<dyn ServerHalf> {
        Box::<Self>::default()
    }
}

impl ServerHalf for Malenia {
    fn start(&mut self, server: &mut Server<'_>) -> Result<()> {
        self.means = vec![(vec![0.0; server.parameters()], 0); server.workers()];
        Ok(())
    }

    fn receive(&mut self, arrival: &mut Arrival<'_>, server: &mut Server<'_>) -> Result<Fate> {
        let (mean, count) = &mut self.means[arrival.worker()];
        self.heard_from += usize::from(*count == 0);
        *count += 1;
        let (g, share) = (arrival.vectors()[0].values(), 1.0 / *count as f32);
        mean.iter_mut().zip(g).for_each(|(mean, g)| *mean += share * (g - *mean));
        arrival.set_weight(0.0);
        Ok(if self.heard_from == server.workers() { Fate::Apply } else { Fate::Hold })
    }

    fn update(&mut self, _: &mut Update<'_>, server: &mut Server<'_>) -> Result<()> {
        let (mut g, workers) = (vec![0.0; server.parameters()], server.workers());
        for (worker, (mean, count)) in self.means.iter_mut().enumerate() {
            g.iter_mut()
                .zip(mean)
                .for_each(|(g, mean)| *g += std::mem::take(mean) / workers as f32);
            *count = 0;
            server.restart(worker);
        }
        self.heard_from = 0;
        server.step(&mut Vector::dense(&g))
    }
}
