//! `sgdlab predict`

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::{Exit, Result, console, data, print};
use crate::support::text::{counted, significant};
use crate::{Fitted, Predictions};

pub fn command() -> Command {
    let model = Arg::new("model").value_name("MODEL").value_parser(value_parser!(PathBuf));
    let data = Arg::new("data").value_name("DATA");
    Command::new("predict").about("Apply a saved model to a file: one prediction a line").args([
        model.required(true).help("A file from train --save-model."),
        data.required(true)
            .help("Raw rows, with or without the label column, or - for standard input. With labels, the score goes to standard error."),
        Arg::new("probabilities").long("probabilities").action(ArgAction::SetTrue).help(
            "Print CSV with each row's probability of each class. It needs the logistic loss.",
        ),
    ])
}

pub fn run(matches: &ArgMatches) -> Result<Exit> {
    let model = Fitted::load(matches.get_one::<PathBuf>("model").expect("clap requires it"))?;
    let source = matches.get_one::<String>("data").expect("clap requires it").parse()?;
    data::fetch_if_named(matches)?;
    if matches.get_flag("probabilities") {
        let (rows, predictions) = model.probabilities(&source)?;
        say(&predictions);
        print(|out| {
            // The prefix keeps a spreadsheet from taking a class such as +1 for a formula.
            let mut header = csv::Writer::from_writer(Vec::new());
            header.write_record(model.classes().iter().map(|class| format!("p({class})")))?;
            header.flush()?;
            out.write_all(header.get_ref())?;
            rows.outer_iter().try_for_each(|row| {
                writeln!(
                    out,
                    "{}",
                    Vec::from_iter(row.iter().map(|p| format!("{:?}", *p as f32))).join(",")
                )
            })
        })?;
    } else {
        let predictions = model.predict(&source)?;
        say(&predictions);
        print(|out| write!(out, "{predictions}"))?;
    }
    Ok(Exit::Done)
}

fn say(Predictions { rows, notes, score, .. }: &Predictions<'_>) {
    notes.iter().for_each(|note| console::say(format_args!("note: {note}")));
    if let Some((score, labelled)) = score {
        let (name, value, all) =
            (score.name(), significant(score.value(), 5), counted(rows.len(), "row"));
        console::say(match *labelled == rows.len() {
            true => format!("{name} on {all}: {value}"),
            false => format!("{name} on the {labelled} of {all} that have a label: {value}"),
        });
    }
}
