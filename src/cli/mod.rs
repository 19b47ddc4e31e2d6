//! The command line, for a program that offers the `sgdlab` command itself. It needs the `cli` feature.

mod calibrate;
mod completions;
mod console;
mod curve;
mod data;
mod experiment;
mod flags;
mod help;
mod interrupt;
mod plot;
mod predict;
mod ranks;
mod repeated;
mod report;
mod study;
mod summary;
mod table;
mod train;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{ArgMatches, Command};

pub use self::interrupt::interrupt;
use crate::{Study, StudyKind};

/// How a command ends.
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
    Library(#[from] crate::Error),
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
        .subcommand(calibrate::command())
        .subcommand(experiment::command())
        .subcommand(report::command())
        .subcommand(plot::command())
        .subcommand(table::command())
        .subcommand(predict::command())
        .subcommand(data::command())
        .subcommand(completions::command())
}

/// Runs the `sgdlab` command in this process, and returns its exit code. `args` follow the program's name.
///
/// It prints to the process's standard output and error. It sets no signal handler: pass Ctrl-C on
/// to [`interrupt()`]. Nor does it end the process, unless a rank fails alone and must abort its MPI job.
///
/// ```
/// assert_eq!(sgdlab::cli::run(["compare", "--rule", "sgd,adam", "--dry-run"]), 0);
/// assert_eq!(sgdlab::cli::run(["train", "--rule", "unheard-of"]), 2);
/// ```
pub fn run(args: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    run_with(&args.into_iter().map(Into::into).collect::<Vec<_>>()) as u8
}

fn run_with(args: &[OsString]) -> Exit {
    interrupt::reset();
    let Ok(result) = std::panic::catch_unwind(|| dispatch(args)) else {
        ranks::abort(Exit::Panicked);
        return Exit::Panicked;
    };
    let has_failed = result.is_err();
    let exit = result.unwrap_or_else(explain);
    // A launcher kills the job when any rank fails, so only the rank that explains it does.
    let is_silent = has_failed && !ranks::owns_the_error();
    ranks::leave(has_failed.then_some(exit));
    if is_silent { Exit::Done } else { exit }
}

fn parse(command: Command, args: &[OsString]) -> std::result::Result<ArgMatches, clap::Error> {
    let program = OsString::from(command.get_name());
    command.try_get_matches_from([&program].into_iter().chain(args))
}

fn dispatch(args: &[OsString]) -> Result<Exit> {
    let is_brief = args.iter().any(|arg| arg == "-h");
    let described = command().mut_subcommands(|command| help::describe(command, is_brief));
    let matches = match parse(described, args) {
        Ok(matches) => matches,
        // This is also how clap returns the help and the version.
        Err(message) => {
            let _ = message.print();
            return Ok(if message.use_stderr() { Exit::BadUsage } else { Exit::Done });
        }
    };
    match matches.subcommand() {
        Some(("train", matches)) => train::run(matches, None, args),
        Some(("calibrate", matches)) => calibrate::run(matches, args),
        Some(("completions", matches)) => completions::run(matches),
        Some(("data", matches)) => {
            repeated::warn(args);
            data::run(matches)
        }
        Some(("predict", matches)) => predict::run(matches),
        Some(("run", matches)) => experiment::run(matches, args),
        Some(("report", matches)) => report::run(matches),
        Some(("plot", matches)) => plot::run(matches),
        Some(("table", matches)) => table::run(matches),
        Some((name, matches)) => {
            let study = Study::built_in_only(name.parse().expect("the rest are studies"));
            study::run(study, name, matches, args)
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
        Failure::Library(crate::Error::Usage(_)) => Exit::BadUsage,
        Failure::Library(crate::Error::Interrupted) => Exit::Interrupted,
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
