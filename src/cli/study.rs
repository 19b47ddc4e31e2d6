//! `sgdlab compare`, `scale` and `staleness`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::console::{self, Console};
use super::{Exit, Result, data, flags, interrupt, print, repeated, report};
use crate::support::text::{counted, printable, shell_word, significant};
use crate::{Report, Stop, Study, StudyKind};

pub fn command(kind: StudyKind) -> Command {
    let about = match kind {
        StudyKind::Scale => {
            "Measure the speed-up over the best serial run, against the number of workers"
        }
        StudyKind::Staleness => "Map convergence over delay and step size, in the simulator",
        _ => "Rank a grid of runs, by time and epochs to the target",
    };
    let lists = "Any flag of a run takes a list, as in --rule sgd,adam --batch 1,32. Run the same command again to finish an interrupted study.";
    Command::new(kind.to_string())
        .about(about)
        .after_help(lists)
        .args_override_self(true)
        .args(flags::for_settings())
        .args(own_flags())
}

pub fn own_flags() -> [Arg; 7] {
    let flag = |name: &'static str, help: &'static str| {
        Arg::new(name).long(name).help(help).help_heading("Study")
    };
    [
        flag("repeats", "Seeds for each cell, counting up from --seed. Default: 5.")
            .value_name("N")
            .value_parser(value_parser!(usize)),
        flag(
            "out",
            "The folder for results and the report. Default: results/ and the study's name.",
        )
        .value_name("DIR")
        .value_parser(value_parser!(PathBuf)),
        flag(
            "part",
            "Run only part I of N. Copy the parts' folders together, then run sgdlab report.",
        )
        .value_name("I/N")
        .value_parser(part),
        flag("rank-by", "What ranks the cells: target (the default: the time to the target), validation (the validation score), or a measure such as gradient (its final value).").value_name("WHAT"),
flag("save-model", "Train the best cell's run again, and write its model as JSON.").value_name("FILE").value_parser(value_parser!(PathBuf)),
flag("dry-run", "List the cells, and run nothing.").action(ArgAction::SetTrue),
        flags::json("Print the findings and the summary's rows as JSON."),
    ]
}

fn part(text: &str) -> std::result::Result<(usize, usize), &'static str> {
    let numbers = text
        .split_once('/')
        .and_then(|(number, parts)| Some((number.parse().ok()?, parts.parse().ok()?)));
    numbers.ok_or("it needs the form I/N, as in 2/8")
}

/// Runs `study` with the flags in `matches` on top. `name` is its folder's, unless `--out` is given.
pub fn run(study: Study, name: &str, matches: &ArgMatches, args: &[OsString]) -> Result<Exit> {
    let mut study =
        flags::given(matches).try_fold(study, |study, (name, values)| study.set(name, values))?;
    if let Some(&repeats) = matches.get_one("repeats") {
        study = study.repeats(repeats)?;
    }
    if let Some(&(number, parts)) = matches.get_one::<(usize, usize)>("part") {
        study = study.part(number, parts)?;
    }
    if let Some(rank_by) = matches.get_one::<String>("rank-by") {
        study = study.rank_by(rank_by.parse()?);
    }
    let preview = study.preview()?;
    let model = matches.get_one::<PathBuf>("save-model");
    repeated::warn(args);
    if matches.get_flag("dry-run") || preview.cells.is_empty() {
        preview.notes.iter().for_each(|note| console::say(format_args!("note: {note}")));
        print(|out| {
            preview.cells.iter().try_for_each(|cell| writeln!(out, "{}", printable(cell)))
        })?;
        console::say(format_args!(
            "{}, each with {}",
            counted(preview.cells.len(), "cell"),
            counted(preview.repeats, "repeat")
        ));
        return Ok(Exit::Done);
    }

    let folder = matches
        .get_one::<PathBuf>("out")
        .cloned()
        .unwrap_or_else(|| ["results", name].iter().collect());
    if let Some(path) = model {
        study.check_model_path(path, &folder)?;
    }
    data::fetch_if_named(matches)?;
    let console = Console::loading();
    let study = study.default_command(typed_command(args));
    let made = study.make_runs(&folder, &console)?;
    drop(console);
    if interrupt::is_requested() {
        console::say(format_args!(
            "interrupted after {}: the same command does the rest",
            counted(made, "new run")
        ));
    } else if made == 0 {
        console::say("note: every run was already in the folder");
    }
    match Report::load(&folder) {
        Err(_) if interrupt::is_requested() => {}
        report => {
            let report = report?;
            report::write(&report)?;
            let shown = report::show(&report, &folder, matches);
            if let Some(path) = model.filter(|_| !interrupt::is_requested()) {
                save_winner(&study, &report, path)?;
            }
            shown?;
        }
    }
    Ok(if interrupt::is_requested() { Exit::Interrupted } else { Exit::Done })
}

fn save_winner(study: &Study, report: &Report, path: &Path) -> Result<()> {
    let run = study.train_winner(report, &Console::loading())?;
    if matches!(run.outcome.stop, Stop::Diverged | Stop::Interrupted) {
        console::say(format_args!(
            "warning: {} is not written, since the best run ended as {}",
            path.display(),
            run.outcome.stop
        ));
        return Ok(());
    }
    run.model.save(path)?;
    let score = run.outcome.end.validation.map(|score| {
        format!(", with a validation {} of {}", score.name(), significant(score.value(), 5))
    });
    console::say(format_args!("The best model is {}{}", path.display(), score.unwrap_or_default()));
    Ok(())
}

/// The command line without `--part`, so that every part's folder describes the whole study.
fn typed_command(args: &[OsString]) -> String {
    let typed: Vec<String> = args.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let is_part =
        |at: usize| typed[at].starts_with("--part") || (at > 0 && typed[at - 1] == "--part");
    let quoted = (0..typed.len()).filter(|at| !is_part(*at)).map(|at| shell_word(&typed[at]));
    quoted.fold("sgdlab".to_owned(), |line, word| line + " " + &word)
}
