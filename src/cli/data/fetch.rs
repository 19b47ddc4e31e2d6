//! `sgdlab data fetch`

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::cli::Result;
use crate::cli::{console, print};
use crate::support::text;

const YEAR: &str = "year";

pub fn command() -> Command {
    let name = Arg::new("name").value_name("NAME").required(true).value_parser([YEAR]);
    Command::new("fetch")
        .about("Download a known data set to the cache folder, check it, and print its path")
        .arg(name.help("The set: year is YearPredictionMSD, 211 MB."))
        .after_help("SGDLAB_CACHE names another folder, and SGDLAB_YEAR_URL a mirror.")
}

pub fn run() -> Result<()> {
    let path = fetch_with_bar()?;
    crate::verify_year()?;
    print(|out| writeln!(out, "{}", path.display()))
}

/// Call before loading DATA, which would otherwise download a known set in silence.
pub fn fetch_if_named(matches: &ArgMatches) -> Result<()> {
    if matches.get_one::<String>("data").is_some_and(|data| data == YEAR) {
        fetch_with_bar()?;
    }
    Ok(())
}

fn fetch_with_bar() -> crate::Result<PathBuf> {
    let mut bar = None;
    crate::fetch_year(|received, expected| {
        bar.get_or_insert_with(|| announce(expected)).set_position(received);
    })
}

fn announce(bytes: u64) -> ProgressBar {
    console::say(format_args!("note: downloading YearPredictionMSD ({})", text::bytes(bytes)));
    let template = "{bar:30} {eta:>3} left  {decimal_bytes} at {decimal_bytes_per_sec}";
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(bytes).with_style(style).with_finish(ProgressFinish::AndClear)
}
