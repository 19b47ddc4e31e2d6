//! Tests of the library and the binary from outside. They share one program, which links once.

mod closed_forms;
mod command_line;
mod conclusions;
mod data_tools;
mod failures;
mod identities;
mod library;
mod limits;
mod lost_work;
mod models;
mod mpi;
mod oracles;
mod outdated;
mod reading;
mod real_data;
mod released_interface;
mod replay;
mod reports;
mod shell;
mod simulator;
mod sparse;
mod stale_updates;
mod stopping;
mod stored_formats;
mod studies;
mod support;
