//! `sgdlab calibrate`

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};

use super::console::Console;
use super::{Exit, Result, data, flags, print, repeated};
use crate::support::files::Files;
use crate::support::text::{counted, figure, printable};
use crate::{Config, Group, OptimumSearch, Problem};

pub fn command() -> Command {
    // The library explains why it does not take the rest.
    let is_hidden = |arg: &Arg| {
        let is_varied = |group| matches!(group, Group::Parallelism | Group::Cluster | Group::Run);
        Config::SETTINGS
            .iter()
            .any(|setting| arg.get_id() == setting.name && is_varied(setting.group))
    };
    let out = Arg::new("out").long("out").value_name("FILE").value_parser(value_parser!(PathBuf));
    Command::new("calibrate")
        .about(
            "Measure this machine and one worker's costs, so that --machine can predict more cores",
        )
        .args_override_self(true)
        .args(flags::for_settings().map(|arg| arg.clone().hide(is_hidden(&arg))))
        .arg(
            out.default_value("machine.json")
                .help("The machine file to write.")
                .help_heading("Output"),
        )
}

pub fn run(matches: &ArgMatches, args: &[OsString]) -> Result<Exit> {
    let out = matches.get_one::<PathBuf>("out").expect("it has a default");
    let config = flags::config(matches)?.optimum(OptimumSearch::None);
    config.check_calibration()?;
    crate::check_writable(out)?;
    Files::default().with_inputs_of(&config)?.output("--out", out).check()?;
    let is_named = matches.value_source("out") == Some(clap::parser::ValueSource::CommandLine);
    if !is_named && out.is_file() && crate::MachineModel::load(out).is_err() {
        let cause = format!("{} is not a machine file; move it, or give --out", out.display());
        return Err(crate::Error::usage(cause).into());
    }
    repeated::warn(args);
    data::fetch_if_named(matches)?;
    let console = Console::loading();
    let problem = Problem::load(&config)?;
    console.begin_timing("calibrating, for about 20 seconds");
    let model = problem.calibrate(&config, &console)?;
    drop(console);
    model.save(out)?;
    let (file, out) = (&model.file, out.display());
    let [transfer, lock, barrier, bandwidth] =
        [file.transfer_ns, file.lock_ns, file.barrier_ns, file.bandwidth_gb_per_s].map(figure);
    print(|to| {
        writeln!(
            to,
            "  machine  {}: {}, reading {bandwidth} GB/s",
            printable(&file.name),
            counted(file.cores, "core")
        )?;
        writeln!(
            to,
            "  sharing  a cache line takes {transfer} ns, a lock {lock} ns, and a barrier {barrier} ns"
        )?;
        writeln!(to, "     work  {}", file.work.description)?;
        for costs in &file.work.costs {
            let [serial, hogwild, sync, lock] =
                [costs.serial_ns, costs.hogwild_ns, costs.sync_ns, costs.async_ns].map(figure);
            let batch = format!("batch {}", costs.batch);
            writeln!(
                to,
                "{batch:>9}  ns a job on one worker: serial {serial}, hogwild {hogwild}, sync {sync}, async {lock}"
            )?;
        }
        if let Some(check) = model.check() {
            writeln!(
                to,
                "    check  predicted seconds per epoch: {check}, in {}",
                counted(check.cases, "case")
            )?;
        }
        writeln!(to, "    wrote  {out}; edit its cores, then try sgdlab scale --machine {out}")
    })?;
    Ok(Exit::Done)
}
