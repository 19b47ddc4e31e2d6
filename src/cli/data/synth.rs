//! `sgdlab data synth`

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};

use crate::Generator;
use crate::cli::Result;

const PREFIX: &str = "synth:";

pub fn command() -> Command {
    let name = Arg::new("name").value_name("NAME").required(true).help(
        "The generator: year, gaussian, sparse or ratings, with options as in year:rows=10000:features=20.",
    );
    let out = Arg::new("out")
        .long("out")
        .value_name("FILE")
        .required(true)
        .value_parser(value_parser!(PathBuf))
        .help("The file to write: CSV with the label first, or LIBSVM for sparse.");
    Command::new("synth").about("Write a generated data set to a file").args([name, out])
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let name: &String = matches.get_one("name").expect("clap requires it");
    let out: &PathBuf = matches.get_one("out").expect("clap requires it");
    let recipe = name.strip_prefix(PREFIX).unwrap_or(name);
    Ok(format!("{PREFIX}{recipe}").parse::<Generator>()?.save(out)?)
}
