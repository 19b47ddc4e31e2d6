//! `sgdlab report`

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::{Exit, Result, console, flags, print, print_json};
use crate::Report;
use crate::support::files::Files;

/// The arguments that say which results to read.
pub fn source() -> [Arg; 2] {
    [
        Arg::new("folder")
            .value_name("DIR")
            .value_parser(value_parser!(PathBuf))
            .required(true)
            .help("A study's folder, or any folder whose runs/ holds the output of train --json."),
        Arg::new("all")
            .long("all")
            .action(ArgAction::SetTrue)
            .help("Include the results of earlier studies that used the folder."),
    ]
}

pub fn load(matches: &ArgMatches) -> crate::Result<(Report, &Path)> {
    let folder = matches.get_one::<PathBuf>("folder").expect("clap requires it");
    Ok((
        if matches.get_flag("all") { Report::load_all(folder) } else { Report::load(folder) }?,
        folder,
    ))
}

pub fn command() -> Command {
    Command::new("report")
        .about("Rebuild a study's tables, figures and page from its result files")
        .args(source())
        .arg(flags::json("Print the findings and the summary's rows as JSON."))
}

pub fn run(matches: &ArgMatches) -> Result<Exit> {
    let (report, folder) = load(matches)?;
    Files::of_report(folder).check()?;
    write(&report)?;
    show(&report, folder, matches)?;
    Ok(Exit::Done)
}

pub fn write(report: &Report) -> Result<()> {
    report.write_noting()?.iter().for_each(|note| console::say(format_args!("warning: {note}")));
    Ok(())
}

/// Prints the tables of a report that has been written.
pub fn show(report: &Report, folder: &Path, matches: &ArgMatches) -> Result<()> {
    let printed = if matches.get_flag("json") {
        print_json(report)
    } else {
        print(|out| write!(out, "{report}"))
    };
    console::say(format_args!("The report is {}", folder.join("report.html").display()));
    printed
}
