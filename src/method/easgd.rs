//! Elastic averaging: Zhang, Choromanska and LeCun (2015), *Deep learning with Elastic Averaging SGD*.
//!
//! ```text
//! worker i:  H steps of the rule on its own w_i;  e = alpha (w_i - z);  w_i -= e;  it sends e
//! server:    z += e, for each e
//! ```
//!
//! The run reports the centre z.

use super::{Method, Needs, WorkerVector};
use crate::{Arrival, Fate, Job, Result, Server, ServerHalf, Update, WorkerHalf};

#[derive(Clone)]
pub(super) struct Easgd {
    /// None for the paper's 0.9 / M.
    alpha: Option<f32>,
    model: WorkerVector,
}

impl Easgd {
    pub fn new(alpha: Option<f32>) -> Self {
        Self { alpha, model: WorkerVector::default() }
    }
}

impl Method for Easgd {
    fn needs(&self) -> Needs {
        Needs::new().own_models().vectors_per_worker(2).sync_or_async().local_steps().own_update()
    }

    fn worker(&self) -> Box<dyn WorkerHalf> {
        Box::new(self.clone())
    }

    fn server(&self) -> Box<dyn ServerHalf> {
        Box::new(self.clone())
    }
}

impl WorkerHalf for Easgd {
    fn work(&mut self, job: &mut Job<'_>) -> Result<()> {
        let alpha = self.alpha.unwrap_or(0.9 / job.workers() as f32);
        let w = self.model.for_job(job, || job.initial().to_vec());
        job.descend(w)?;
        let e: Vec<f32> = w.iter().zip(job.read(0)).map(|(w, z)| alpha * (w - z)).collect();
        w.iter_mut().zip(&e).for_each(|(w, e)| *w -= e);
        job.show_model(w)?;
        job.send(&e)
    }
}

impl ServerHalf for Easgd {
    fn receive(&mut self, arrival: &mut Arrival<'_>, _: &mut Server<'_>) -> Result<Fate> {
        arrival.set_weight(1.0);
        Ok(arrival.proposed())
    }

    fn update(&mut self, sum: &mut Update<'_>, server: &mut Server<'_>) -> Result<()> {
        sum.vectors()[0].add_to(server.vector_mut(0), 1.0);
        Ok(())
    }
}
