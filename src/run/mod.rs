//! One run: its settings are checked, its step size is found, and its result is written up.

pub(crate) mod settings;
pub(crate) mod train;
