//! `sgdlab data`

mod description;
mod fetch;
mod info;
mod synth;

use clap::{ArgMatches, Command};
pub use fetch::fetch_if_named;

use super::{Exit, Result};

pub fn command() -> Command {
    Command::new("data")
        .about("Describe, download or generate a data set")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([info::command(), fetch::command(), synth::command()])
}

pub fn run(matches: &ArgMatches) -> Result<Exit> {
    match matches.subcommand() {
        Some(("info", matches)) => info::run(matches),
        Some(("fetch", _)) => fetch::run(),
        Some(("synth", matches)) => synth::run(matches),
        _ => unreachable!("clap accepts only the subcommands above"),
    }?;
    Ok(Exit::Done)
}
