//! Decentralized SGD. Each worker takes H steps of the rule on its own model w_i.
//!
//! - Under `sync` it then sets w_i = sum_j W_ij w_j. This is D-PSGD: Lian et al. (2017), *Can
//!   Decentralized Algorithms Outperform Centralized Algorithms?*
//! - Under `async` it averages its model with one random neighbour's, and then applies its steps. This is
//!   AD-PSGD: Lian et al. (2018), *Asynchronous Decentralized Parallel Stochastic Gradient Descent*.

use super::{Method, Needs};
use crate::{Job, Result, WorkerHalf};

pub(super) struct Gossip;

impl Method for Gossip {
    fn needs(&self) -> Needs {
        Needs::new().neighbours().local_steps()
    }

    fn worker(&self) -> Box<dyn WorkerHalf> {
        Box::new(Self)
    }
}

impl WorkerHalf for Gossip {
    fn work(&mut self, job: &mut Job<'_>) -> Result<()> {
        let mut w = job.read(0).to_vec();
        job.descend(&mut w)?;
        job.send(&w)
    }
}
