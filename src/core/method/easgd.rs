//! Elastic averaging: Zhang, Choromanska and LeCun (2015), *Deep learning with Elastic Averaging SGD*.
//!
//! ```text
//! worker i:  H steps of the rule on its own w_i;  e = alpha (w_i - z);  w_i -= e;  it sends e
//! server:    z += e, for each e
//! ```
//!
//! The run reports the centre z. Under `async`, e must come from z as it is when the job ends, since
//! many pulls towards a stale centre overshoot. So there the server holds each w_i, and computes e.

use super::{Method, Needs, WorkerVector};
use crate::{Arrival, Fate, Job, Result, Server, ServerHalf, Update, WorkerHalf};

#[derive(Clone)]
pub(super) struct Easgd {
    /// None for the paper's 0.9 / M.
    alpha: Option<f32>,
    /// A worker's w_i, under `sync`.
    model: WorkerVector,
    centre: Vec<f32>,
}

impl Easgd {
    pub fn new(alpha: Option<f32>) -> Self {
        Self { alpha, model: WorkerVector::default(), centre: Vec::new() }
    }

    fn alpha(&self, workers: usize) -> f32 {
        self.alpha.unwrap_or(0.9 / workers as f32)
    }
}

/// Pulls `w` towards the centre `z`, and writes the pull into `e`.
fn pull(alpha: f32, w: &mut [f32], z: &[f32], e: &mut [f32]) {
    for ((w, z), e) in w.iter_mut().zip(z).zip(e) {
        *e = alpha * (*w - z);
        *w -= *e;
    }
}

impl Method for Easgd {
    fn needs(&self) -> Needs {
        let needs = Needs::new().own_models().vectors_per_worker(2).sync_or_async();
        Needs { served_models: true, ..needs.local_steps().own_update() }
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
        if job.reads_own_vectors() {
            return super::gossip::Gossip.work(job);
        }
        let (alpha, mut e) = (self.alpha(job.workers()), vec![0.0; job.parameters()]);
        let w = self.model.for_job(job, || job.initial().to_vec());
        job.descend(w)?;
        pull(alpha, w, job.read(0), &mut e);
        job.show_model(w)?;
        job.send(&e)
    }
}

impl ServerHalf for Easgd {
    fn start(&mut self, server: &mut Server<'_>) -> Result<()> {
        self.centre = server.vector(0).to_vec();
        Ok(())
    }

    fn receive(&mut self, arrival: &mut Arrival<'_>, server: &mut Server<'_>) -> Result<Fate> {
        if server.task.protocol.mixes && arrival.proposed() != Fate::Drop {
            let (alpha, at) = (self.alpha(server.workers()), server.places_for(arrival.worker()));
            let (w, change) =
                (&mut server.vectors[at.start], arrival.vectors_mut()[0].values_mut());
            w.iter_mut().zip(&*change).for_each(|(w, change)| *w += change);
            pull(alpha, w, &self.centre, change);
        }
        arrival.set_weight(1.0);
        Ok(arrival.proposed())
    }

    fn update(&mut self, sum: &mut Update<'_>, server: &mut Server<'_>) -> Result<()> {
        sum.vectors()[0].add_to(&mut self.centre, 1.0);
        if !server.task.protocol.mixes {
            server.vector_mut(0).copy_from_slice(&self.centre);
        }
        Ok(())
    }

    fn report(&self, _: &Server<'_>, point: &mut [f32]) -> Result<()> {
        point.copy_from_slice(&self.centre);
        Ok(())
    }
}
