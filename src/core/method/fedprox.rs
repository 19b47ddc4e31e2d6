//! FedProx: Li et al. (2020), *Federated Optimization in Heterogeneous Networks*.
//!
//! A worker reads w and sets y = w. Each local step gives the rule g(y) + mu (y - w), and the worker
//! sends w - y.

use super::{Method, Needs};
use crate::{Job, Result, WorkerHalf};

#[derive(Clone, Copy)]
pub(super) struct FedProx {
    pub mu: f32,
}

impl Method for FedProx {
    fn needs(&self) -> Needs {
        Needs::new().local_steps()
    }

    fn worker(&self) -> Box<dyn WorkerHalf> {
        Box::new(*self)
    }
}

impl WorkerHalf for FedProx {
    fn work(&mut self, job: &mut Job<'_>) -> Result<()> {
        let w = job.read(0);
        let (mut y, mut g) = (w.to_vec(), vec![0.0; w.len()]);
        for step in 0..job.steps() {
            job.gradient(step, &y, &mut g)?;
            g.iter_mut().zip(&y).zip(w).for_each(|((g, y), w)| *g += self.mu * (y - w));
            job.step(&mut y, &g)?;
        }
        y.iter_mut().zip(w).for_each(|(y, w)| *y = w - *y);
        job.send(&y)
    }
}
