//! `sgdlab data info`

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

use super::{description, fetch_if_named};
use crate::cli::Result;
use crate::cli::console::{self, Console};
use crate::cli::{flags, print, print_json};
use crate::{Config, Group, Profile};

/// The settings that decide which raw rows are read.
fn settings() -> impl Iterator<Item = &'static str> {
    let of_data = Config::SETTINGS.iter().filter(|setting| setting.group == Group::Data);
    of_data.map(|setting| setting.name).filter(|&name| name != "prep").chain(["loss"])
}

pub fn command() -> Command {
    Command::new("info")
        .about("Describe a data set's raw rows, and what they mean for the choice of strategy")
        .args_override_self(true)
        .args(flags::for_settings().filter(|flag| settings().any(|name| flag.get_id() == name)))
        .mut_arg("data", |data| data.required(true))
        .arg(flags::json("Print the figures as JSON."))
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let config = config(matches)?;
    fetch_if_named(matches)?;
    let spinner = Console::loading();
    let profile = Profile::load(&config)?;
    drop(spinner);
    profile.notes.iter().for_each(|note| console::say(format_args!("note: {note}")));
    match matches.get_flag("json") {
        true => print_json(&profile),
        false => print(|out| description::write(out, &profile)),
    }
}

fn config(matches: &ArgMatches) -> crate::Result<Config> {
    let mut given = settings()
        .filter(|name| matches.value_source(name) == Some(ValueSource::CommandLine))
        .filter_map(|name| Some((name, matches.get_raw(name)?.next()?.to_str()?)));
    given.try_fold(Config::new(), |config, (name, text)| config.set(name, text))
}
