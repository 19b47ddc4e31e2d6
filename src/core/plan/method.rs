//! A method as it runs: its halves, and what is wrapped around them.

use crate::core::cluster::Graph;
use crate::core::compress::Compressor;
use crate::core::method::{
    AnyMethod, Compensated, CompensationKind, Compressed, Ef21Server, Feedback, Mixer, Traits,
};
use crate::core::objective::Shape;
use crate::core::rule::AnyRule;
use crate::core::step::{Merge, Protocol, ServerHalf, WorkerHalf};
use crate::core::strategy::Kind;
#[derive(Clone)]
pub(crate) struct MethodPlan {
    pub method: AnyMethod,
    pub traits: Traits,
    /// Set if there is no server.
    pub graph: Option<Graph>,
    pub compensation: CompensationKind,
    pub compression: Option<(Compressor, Feedback)>,
    /// Set if workers send differences.
    pub local: Option<LocalPlan>,
    pub protocol: Protocol,
    pub has_rounds: bool,
}

#[derive(Clone)]
pub(crate) struct LocalPlan {
    /// The most of any worker, and those of a worker that has no number of its own.
    pub steps: usize,
    pub usual_steps: usize,
    pub merge: Merge,
    pub outer_rule: AnyRule,
    pub outer_lr: f64,
}

impl MethodPlan {
    /// Fails if the compressor asks for more entries than the model has. If it keeps them all, a
    /// sparse vector is shorter than its code, and is sent as it is.
    pub fn fit_to(&mut self, shape: Shape, strategy: Kind) -> crate::Result<()> {
        let Some((compressor, feedback)) = self.compression.clone() else { return Ok(()) };
        let keeps_all = compressor.keeps_all(shape.trained())?;
        let uses_old_estimates = feedback == Feedback::Ef21 && !strategy.is_lockstep();
        if keeps_all && shape.sparse && self.protocol.skips_zeros && !uses_old_estimates {
            (self.compression, self.traits.has_plain_server) = (None, true);
            let protocol = &mut self.protocol;
            (protocol.codec, protocol.is_dense, protocol.skips_zeros) = (None, false, false);
        }
        Ok(())
    }

    pub fn is_plain(&self) -> bool {
        self.traits.has_plain_worker && self.traits.has_plain_server && self.compression.is_none()
    }

    /// Under a barrier no update is stale, so there is nothing to compensate.
    pub fn compensates(&self) -> bool {
        self.compensation != CompensationKind::None && !self.has_rounds
    }

    pub fn worker_half(&self) -> Box<dyn WorkerHalf> {
        let half = self.method.method.worker();
        match self.compression.clone() {
            Some((compressor, feedback)) => Box::new(Compressed::new(half, compressor, feedback)),
            None => half,
        }
    }

    pub fn server_half(&self) -> Box<dyn ServerHalf> {
        match self.graph.clone() {
            Some(graph) => Box::new(Mixer::new(graph, self.has_rounds)),
            None if self.compensates() => Box::new(Compensated {
                kind: self.compensation,
                inner: self.method.method.server(),
            }),
            None if matches!(self.compression, Some((_, Feedback::Ef21))) => {
                Box::new(Ef21Server::new(self.method.method.server()))
            }
            None => self.method.method.server(),
        }
    }
}
