//! SCAFFOLD: Karimireddy et al. (2020), *SCAFFOLD: Stochastic Controlled Averaging for Federated
//! Learning*, with its option II.
//!
//! ```text
//! worker i:  y = w;  H times: y -= lr (g(y) - c_i + c)
//!            dc_i = (w - y) / (H lr) - c;  c_i += dc_i;  it sends w - y and dc_i
//! server:    merges the differences;  c += sum((n_i / n) dc_i)
//! ```
//!
//! Those weights are not renormalized if only some took part, so that c stays the mean of the c_i.

use super::{Method, Needs, WorkerVector};
use crate::{Arrival, Fate, Job, Result, Server, ServerHalf, Update, WorkerHalf};

#[derive(Default)]
pub(super) struct Scaffold {
    own_c: WorkerVector,
}

impl Method for Scaffold {
    fn needs(&self) -> Needs {
        Needs::new().vectors(2).vectors_per_worker(2).sync_only().local_steps().own_steps()
    }

    fn worker(&self) -> Box<dyn WorkerHalf> {
        Box::<Self>::default()
    }

    fn server(&self) -> Box<dyn ServerHalf> {
        Box::<Self>::default()
    }
}

impl WorkerHalf for Scaffold {
    fn work(&mut self, job: &mut Job<'_>) -> Result<()> {
        let (w, c) = (job.read(0), job.read(1));
        let own_c = self.own_c.for_job(job, || vec![0.0; w.len()]);
        let [mut y, mut g, mut moved, mut dc] = [(); 4].map(|()| vec![0.0; w.len()]);
        for step in 0..job.steps() {
            (0..w.len()).for_each(|j| y[j] = w[j] - moved[j]);
            job.gradient(step, &y, &mut g)?;
            let (lr, share) = (job.lr(step), 1.0 / job.steps() as f32);
            for j in 0..w.len() {
                moved[j] += lr * (g[j] - own_c[j] + c[j]);
                // This equals the recurrence's dc_i, and needs no division by a step size that may be zero.
                dc[j] += share * (g[j] - own_c[j]);
            }
        }
        own_c.iter_mut().zip(&dc).for_each(|(own_c, dc)| *own_c += dc);
        job.send(&moved)?;
        job.send(&dc)
    }
}

impl ServerHalf for Scaffold {
    fn receive(&mut self, arrival: &mut Arrival<'_>, server: &mut Server<'_>) -> Result<Fate> {
        let share = server.share(arrival.worker());
        arrival.vectors()[1].add_to(server.vector_mut(1), share);
        Ok(arrival.proposed())
    }

    fn update(&mut self, merged: &mut Update<'_>, server: &mut Server<'_>) -> Result<()> {
        server.step(&mut merged.vectors_mut()[0])
    }
}
