//! Optimization: the update, rules, methods, strategies and engines. It knows a problem only as an
//! [`Objective`](objective::Objective).

pub(crate) mod cluster;
pub(crate) mod compress;
pub(crate) mod engine;
pub(crate) mod kernel;
pub(crate) mod method;
pub(crate) mod metrics;
pub(crate) mod objective;
pub(crate) mod plan;
pub(crate) mod rule;
pub(crate) mod sampling;
pub(crate) mod schedule;
pub(crate) mod step;
pub(crate) mod store;
pub(crate) mod strategy;
