//! `sgdlab report`

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use sgdlab::{Files, Report, View};

use super::{Exit, Result, console, flags, print, print_json};

pub fn command() -> Command {
    let folder = Arg::new("folder").value_name("DIR").value_parser(value_parser!(PathBuf));
    let all = Arg::new("all").long("all").action(ArgAction::SetTrue);
    let figure = |name: &'static str, value, help| {
        Arg::new(name).long(name).value_name(value).help(help).help_heading("Figures")
    };
    Command::new("report")
        .about("Rebuild a study's tables, figures and page from its result files")
        .args([
            folder.required(true).help(
                "A study's folder, or any folder whose runs/ holds the output of train --json.",
            ),
            figure("x", "AXIS", "Add figures/custom.svg, against epochs, seconds, updates, or a setting such as lr."),
            figure("y", "AXIS", "What it shows: gap or objective; against a setting, tail-gap, epochs-to-target or seconds-to-target."),
            figure("x-scale", "SCALE", "The scale of the curves' x axis. Default: log if the target comes early.").value_parser(["linear", "log"]),
            figure("series", "TEXT", "Show only the cells whose names have this text. Repeat it for more.").action(ArgAction::Append),
            figure("size", "WxH", "Each plot's size in pixels. Default: 560x340.").value_parser(size),
            all.help("Include the results of earlier studies that used the folder."),
            flags::json("Print the findings and the summary's rows as JSON."),
        ])
}

fn size(text: &str) -> std::result::Result<(u32, u32), &'static str> {
    let pixels = text
        .split_once('x')
        .and_then(|(width, height)| Some((width.parse().ok()?, height.parse().ok()?)));
    pixels.ok_or("it needs the form WxH, as in 800x500")
}

fn view(matches: &ArgMatches) -> sgdlab::Result<View> {
    let texts = |name| matches.get_many::<String>(name).into_iter().flatten();
    let view = texts("series").fold(View::default(), |view, text| view.series(text));
    let view = texts("x-scale").fold(view, |view, scale| view.log_x(scale == "log"));
    let view = texts("x").try_fold(view, |view, name| view.x(name))?;
    let view = texts("y").try_fold(view, |view, name| view.y(name))?;
    matches
        .get_one("size")
        .into_iter()
        .try_fold(view, |view, &(width, height)| view.size(width, height))
}

pub fn run(matches: &ArgMatches) -> Result<Exit> {
    let folder = matches.get_one::<PathBuf>("folder").expect("clap requires it");
    let report =
        if matches.get_flag("all") { Report::load_all(folder) } else { Report::load(folder) }?;
    Files::of_report(folder).check()?;
    report.write_with(&view(matches)?)?;
    show(&report, folder, matches)?;
    if ["x", "y", "series"].iter().any(|name| matches.contains_id(name)) {
        let figure = folder.join("figures").join("custom.svg");
        console::say(format_args!("Your figure is {}", figure.display()));
    }
    Ok(Exit::Done)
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
