//! Gradient tracking: Pu and Nedić (2021), *Distributed Stochastic Gradient Tracking Methods*.
//!
//! ```text
//! worker i:  y_i += g(w_i) - its previous g;  it sends w_i - lr y_i and y_i
//! ```
//!
//! Mixing both by W gives its new w_i and y_i. The mean of the y_i is always the mean gradient.

use super::{Method, Needs};
use crate::{Job, Result, WorkerHalf};

#[derive(Default)]
pub(super) struct Tracking {
    previous: Vec<f32>,
}

impl Method for Tracking {
    fn needs(&self) -> Needs {
        Needs::new().neighbours().vectors(2).vectors_per_worker(1).sync_only().own_steps()
    }

    fn worker(&self) -> Box<dyn WorkerHalf> {
        Box::<Self>::default()
    }
}

impl WorkerHalf for Tracking {
    fn work(&mut self, job: &mut Job<'_>) -> Result<()> {
        let (mut w, mut y, lr) = (job.read(0).to_vec(), job.read(1).to_vec(), job.lr(0));
        let mut g = vec![0.0; w.len()];
        job.gradient(0, &w, &mut g)?;
        self.previous.resize(w.len(), 0.0);
        for j in 0..w.len() {
            y[j] += g[j] - self.previous[j];
            w[j] -= lr * y[j];
        }
        self.previous = g;
        job.send(&w)?;
        job.send(&y)
    }
}
