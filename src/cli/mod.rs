//! Flags in, text out.

mod completions;
mod console;
mod data;
mod experiment;
mod flags;
mod interrupt;
mod limits;
mod plot;
mod predict;
mod ranks;
mod repeated;
mod report;
mod study;
mod summary;
mod train;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Command;
use sgdlab::{Study, StudyKind};

/// How the process ends.
#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    BadData = 1,
    BadUsage = 2,
    Diverged = 3,
    Panicked = 101,
    Interrupted = 130,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Library(#[from] sgdlab::Error),
    #[error("standard output: {0}")]
    Output(#[from] io::Error),
}

type Result<T> = std::result::Result<T, Failure>;

fn command() -> Command {
    Command::new("sgdlab")
        .version(env!("CARGO_PKG_VERSION"))
        .about("A laboratory for parallel SGD")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .max_term_width(110)
        .subcommand(train::command())
        .subcommands(
            [StudyKind::Compare, StudyKind::Scale, StudyKind::Staleness].map(study::command),
        )
        .subcommand(experiment::command())
        .subcommand(report::command())
        .subcommand(predict::command())
        .subcommand(data::command())
        .subcommand(completions::command())
}

pub fn main() -> ExitCode {
    let result = std::panic::catch_unwind(run).unwrap_or_else(|panic| {
        ranks::abort(Exit::Panicked);
        std::panic::resume_unwind(panic)
    });
    let has_failed = result.is_err();
    let exit = result.unwrap_or_else(explain);
    ranks::leave(has_failed.then_some(exit));
    // A launcher kills the job when any rank fails, so only the rank that explains it does.
    ExitCode::from(if ranks::owns_the_error() || !has_failed { exit } else { Exit::Done } as u8)
}

fn run() -> Result<Exit> {
    let matches = command().get_matches();
    limits::prepare()?;
    match matches.subcommand() {
        Some(("train", matches)) => train::run(matches, None),
        Some(("completions", matches)) => completions::run(matches),
        Some(("data", matches)) => {
            repeated::warn();
            data::run(matches)
        }
        Some(("predict", matches)) => predict::run(matches),
        Some(("run", matches)) => experiment::run(matches),
        Some(("report", matches)) => report::run(matches),
        Some((name, matches)) => {
            study::run(Study::new(name.parse().expect("the rest are studies")), name, matches)
        }
        None => unreachable!("clap requires a subcommand"),
    }
}

fn explain(failure: Failure) -> Exit {
    // The reader has seen enough, as in `sgdlab train | head`.
    if matches!(&failure, Failure::Output(cause) if cause.kind() == io::ErrorKind::BrokenPipe) {
        return Exit::Done;
    }
    if ranks::owns_the_error() {
        console::say(format_args!("error: {failure}"));
    }
    match failure {
        Failure::Library(sgdlab::Error::Usage(_)) => Exit::BadUsage,
        _ => Exit::BadData,
    }
}

/// Gives `write` a buffered standard output.
fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    write(&mut out)?;
    Ok(out.flush()?)
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(|out| {
        serde_json::to_writer(&mut *out, value)?;
        writeln!(out)
    })
}
