//! The two halves of a step, which every engine drives: a worker turns parameters into a message,
//! and a server turns messages into an update. A method supplies what each half does.

mod aggregator;
mod armijo;
mod arrival;
mod commit;
mod descent;
mod fused;
mod halves;
mod heterogeneity;
mod job;
mod long_sum;
mod message;
mod model_mean;
mod parameter_server;
mod rates;
mod replica;
mod scatter;
mod server;
mod sum;
mod task;
#[cfg(test)]
mod tests;
mod vector;
mod weights;
mod worker;

pub(crate) use aggregator::{Aggregator, Status, Traffic};
pub(crate) use arrival::Sender;
pub use arrival::{Arrival, Update};
pub(crate) use descent::{Descent, StepCounter};
pub(crate) use fused::{Keeps, Saga};
pub use halves::{ServerHalf, WorkerHalf};
pub use job::Job;
pub(crate) use job::{LocalRule, Start};
pub(crate) use long_sum::MOST_TERMS;
pub(crate) use message::Message;
pub(crate) use model_mean::ModelMean;
pub(crate) use parameter_server::ParameterServer;
pub(crate) use rates::Rates;
pub(crate) use replica::{DenseReplica, Replica, SparseReplica};
pub(crate) use scatter::{Owner, Pieces, owner_of_block};
pub use server::Server;
pub use task::Merge;
pub(crate) use task::{FastPaths, Fused, LocalSteps, Protocol, RoundPath, Task};
pub use vector::Vector;
pub(crate) use weights::Weights;
pub(crate) use worker::{Worker, Workspace};
