//! `sgdlab report`

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::{Exit, Result, console, flags, print, print_json};
use crate::files::Files;
use crate::report::CUSTOM;
use crate::{Report, View};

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
    let figure = |name: &'static str, value, help| {
        Arg::new(name).long(name).value_name(value).help(help).help_heading("Figures")
    };
    Command::new("report")
        .about("Rebuild a study's tables, figures and page from its result files")
        .args(source()).args([
            figure("x", "AXIS", "Add figures/custom.svg, against epochs, seconds, updates, bytes, or a setting such as lr."),
            figure("y", "AXIS", "What it shows: gap, objective or consensus; against a setting, tail-gap, or epochs-, seconds- or bytes-to-target."),
            figure("x-scale", "SCALE", "The scale of the curves' x axis. Default: log if the target comes early.").value_parser(["linear", "log"]),
            figure("series", "TEXT", "Show only the cells whose names have this text. Repeat it for more.").action(ArgAction::Append),
            figure("size", "WxH", "Each plot's size in pixels. Default: 560x340.").value_parser(size),

            flags::json("Print the findings and the summary's rows as JSON."),
        ])
}

fn size(text: &str) -> std::result::Result<(u32, u32), &'static str> {
    let pixels = text
        .split_once('x')
        .and_then(|(width, height)| Some((width.parse().ok()?, height.parse().ok()?)));
    pixels.ok_or("it needs the form WxH, as in 800x500")
}

fn view(matches: &ArgMatches) -> crate::Result<View> {
    let text = |name| matches.get_one::<String>(name);
    let series = matches.get_many::<String>("series").into_iter().flatten();
    let mut view = series.fold(View::default(), |view, text| view.series(text));
    if let Some(scale) = text("x-scale") {
        view = view.log_x(scale == "log");
    }
    if let Some(name) = text("x") {
        view = view.x(name)?;
    }
    if let Some(name) = text("y") {
        view = view.y(name)?;
    }
    if let Some(&(width, height)) = matches.get_one("size") {
        view = view.size(width, height)?;
    }
    Ok(view)
}

pub fn run(matches: &ArgMatches) -> Result<Exit> {
    let (report, folder) = load(matches)?;
    Files::of_report(folder).check()?;
    let view = view(matches)?;
    write(&report, &view)?;
    show(&report, folder, matches)?;
    if view.asks_for_a_figure() {
        let figure = folder.join("figures").join(CUSTOM);
        console::say(format_args!("Your figure is {}", figure.display()));
    }
    Ok(Exit::Done)
}

pub fn write(report: &Report, view: &View) -> Result<()> {
    report
        .write_noting(view)?
        .iter()
        .for_each(|note| console::say(format_args!("warning: {note}")));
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
