//! `sgdlab predict`

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};

use super::{Exit, Result, console, data, print};
use crate::Fitted;

pub fn command() -> Command {
    let model = Arg::new("model").value_name("MODEL").value_parser(value_parser!(PathBuf));
    let data = Arg::new("data").value_name("DATA");
    Command::new("predict").about("Apply a saved model to a file: one prediction a line").args([
        model.required(true).help("A file from train --save-model."),
        data.required(true)
            .help("Raw rows, with or without the label column, or - for standard input."),
    ])
}

pub fn run(matches: &ArgMatches) -> Result<Exit> {
    let model = Fitted::load(matches.get_one::<PathBuf>("model").expect("clap requires it"))?;
    let source = matches.get_one::<String>("data").expect("clap requires it").parse()?;
    data::fetch_if_named(matches)?;
    let predictions = model.predict(&source)?;
    predictions.notes.iter().for_each(|note| console::say(format_args!("note: {note}")));
    print(|out| write!(out, "{predictions}"))?;
    Ok(Exit::Done)
}
