//! `sgdlab train`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, value_parser};

use super::console::{self, Console};
use super::{Exit, Result, flags, print, print_json, ranks, repeated, summary};
use crate::support::files::Files;
use crate::{Config, Problem, Stop};

pub fn command() -> Command {
    let file = |name, help| {
        Arg::new(name)
            .long(name)
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf))
            .help(help)
            .help_heading("Output")
    };
    Command::new("train")
        .about("Make one run, and show how it converged")
        .args_override_self(true)
        .args(flags::for_settings())
        .args([
            flags::json("Print the whole result as JSON, instead of a summary."),
            file("save-model", "Write the model as JSON, in the units of the data file."),
            file("record", "Write the order of reads and commits, for --replay."),
        ])
}

const OUTPUTS: [&str; 2] = ["save-model", "record"];

/// Fails now if an output could not be written, or would take the place of another file of the run.
fn check_outputs(
    config: &Config,
    matches: &ArgMatches,
    experiment: Option<&Path>,
) -> crate::Result<()> {
    let mut files = Files::default().with_inputs_of(config)?;
    if let Some(path) = experiment {
        files = files.input("the experiment file", path);
    }
    for name in OUTPUTS {
        if let Some(path) = matches.get_one::<PathBuf>(name) {
            crate::check_writable(path)?;
            files = files.output(&format!("--{name}"), path);
        }
    }
    files.check()
}

/// `experiment` is the file that the flags came from, if any.
pub fn run(matches: &ArgMatches, experiment: Option<&Path>, args: &[OsString]) -> Result<Exit> {
    let [destination, record] = OUTPUTS.map(|name| matches.get_one::<PathBuf>(name));
    ranks::join_if_asked(matches)?;
    let config = ranks::agree(flags::config(matches).and_then(|config| {
        let config = config.keep_record(record.is_some());
        config.check()?;
        if ranks::is_leader() {
            check_outputs(&config, matches, experiment)?;
        }
        Ok(config)
    }))?;
    repeated::warn(args);

    super::data::fetch_if_named(matches)?;
    let console = Console::loading();
    let problem = Problem::load(&config)?;
    console.begin_training();
    let run = problem.train_observed(&config, &console)?;
    drop(console);
    if !ranks::is_leader() {
        return Ok(Exit::Done);
    }

    // No output may be lost because another could not be written.
    let outcome = &run.outcome;
    let is_worthless = outcome.stop == Stop::Diverged || outcome.end.updates == 0;
    let is_spared = |path: &Path| {
        let is_spared = outcome.stop == Stop::Interrupted
            && path.metadata().is_ok_and(|about| about.is_file() && about.len() > 0);
        if is_spared {
            let path = path.display();
            console::say(format_args!(
                "warning: {path} is left as it was, since the run was interrupted"
            ));
        }
        is_spared
    };
    let saved = match destination {
        Some(path) if is_worthless => {
            let path = path.display();
            console::say(format_args!(
                "warning: {path} is not written, since the run learnt nothing"
            ));
            Ok(())
        }
        Some(path) if !is_spared(path) => run.model.save(path),
        _ => Ok(()),
    };
    let recorded = match (&run.record, record) {
        (Some(record), Some(path)) if !is_spared(path) => record.save(path),
        _ => Ok(()),
    };
    let given: Vec<&str> = flags::given(matches).map(|(name, _)| name).collect();
    if given.contains(&"target-gap") && outcome.optimum.is_none() {
        console::say("note: with no known optimum, --target-gap has an effect only in a study");
    }
    let printed = match matches.get_flag("json") {
        true => print_json(outcome),
        false => print(|out| summary::write(out, outcome, &given)),
    };
    saved.and(recorded)?;
    printed?;
    Ok(match outcome.stop {
        Stop::Diverged => Exit::Diverged,
        Stop::Interrupted => Exit::Interrupted,
        _ => Exit::Done,
    })
}
