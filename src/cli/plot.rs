//! `sgdlab plot`

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::{Exit, Result, console, report};
use crate::Plot;
use crate::report::{CUSTOM, PLOT_OPTIONS, check_redrawable};
use crate::support::files::Files;

pub fn command() -> Command {
    let option = |(name, value, help): &(&'static str, &'static str, &'static str)| {
        Arg::new(name)
            .long(name)
            .value_name(value)
            .help(help)
            .allow_hyphen_values(true)
            .action(ArgAction::Append)
    };
    let out = Arg::new("out").long("out").value_name("FILE").value_parser(value_parser!(PathBuf));
    Command::new("plot")
        .about("Draw a figure from a study's results, as PDF, PNG or SVG")
        .after_help("For example: sgdlab plot results/compare --x lr --y tail-gap --color rule --width 3.3in --out lr.pdf")
        .args(report::source())
        .arg(out.help("The file to write, ending in .pdf, .png or .svg. Default: figures/custom.svg in DIR."))
        .args(PLOT_OPTIONS.iter().map(option))
}

pub fn run(matches: &ArgMatches) -> Result<Exit> {
    let mut plot = Plot::new();
    for (name, ..) in PLOT_OPTIONS {
        plot = matches
            .get_many::<String>(name)
            .into_iter()
            .flatten()
            .try_fold(plot, |plot, text| plot.set(name, text))?;
    }
    let (report, folder) = report::load(matches)?;
    let out = match matches.get_one::<PathBuf>("out") {
        Some(out) => out.clone(),
        None => {
            let out = report.figures_folder()?.join(CUSTOM);
            check_redrawable(&out)?;
            out
        }
    };
    Files::of_results(folder).output("--out", &out).check()?;
    for warning in report.plot(&plot, &out)? {
        console::say(format_args!("warning: {warning}"));
    }
    console::say(format_args!("Your figure is {}", out.display()));
    Ok(Exit::Done)
}
