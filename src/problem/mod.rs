//! The built-in objectives: data, the models that are fitted to it, and their exact optima.

pub(crate) mod data;
pub(crate) mod empirical;
pub(crate) mod given;
pub(crate) mod model;
pub(crate) mod quadratic;
pub(crate) mod solve;
