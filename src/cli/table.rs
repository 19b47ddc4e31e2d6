//! `sgdlab table`

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::{Exit, Result, print, report};
use crate::support::files::{Files, write_whole};

pub fn command() -> Command {
    let flag = |name: &'static str, value: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(value).help(help)
    };
    Command::new("table")
        .about("Print a study's results as a LaTeX, Markdown or CSV table")
        .args_override_self(true)
        .args(report::source())
        .args([
            flag("format", "FORMAT", "markdown, latex or csv.").default_value("markdown"),
            flag("columns", "NAMES", "Any settings, options and measured figures, such as name,lr,beta,epochs-to-target,test. Default: the main figures."),
            flag("only", "WHICH", "Only the run of exactly this name, or those with a value, as in rule=sgd,adam. Repeat it for more.").action(ArgAction::Append),
            flag("best", "NAMES", "Each method only at its best value of a swept setting, such as lr."),
            flag("out", "FILE", "Write the table to this file, and not to standard output.").value_parser(value_parser!(PathBuf)),
        ])
}

pub fn run(matches: &ArgMatches) -> Result<Exit> {
    let format = matches.get_one::<String>("format").expect("it has a default").parse()?;
    let [columns, best] = ["columns", "best"].map(|flag| {
        Vec::from_iter(matches.get_one::<String>(flag).into_iter().flat_map(|list| list.split(',')))
    });
    let (report, folder) = report::load(matches)?;
    let only: Vec<&str> =
        matches.get_many::<String>("only").into_iter().flatten().map(String::as_str).collect();
    let table = report.table_of(&only, &best, format, &columns)?;
    match matches.get_one::<PathBuf>("out") {
        Some(path) => {
            Files::of_results(folder).output("--out", path).check()?;
            write_whole(path, |out| out.write_all(table.as_bytes()))?;
        }
        None => print(|out| out.write_all(table.as_bytes()))?,
    }
    Ok(Exit::Done)
}
