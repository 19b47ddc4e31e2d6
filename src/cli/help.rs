//! What `-h` and `--help` say of the commands that make runs.

use clap::{Arg, Command};

/// The flags that most runs need, each in few enough words for one line.
const COMMON: [(&str, &str); 15] = [
    ("file", "The experiment file"),
    ("data", "A table or LIBSVM file, or year. Default: synth:year"),
    ("label", "The label's column. Default: the first"),
    ("loss", "squared, huber, logistic or hinge"),
    ("l2", "The L2 penalty"),
    ("rule", "sgd, momentum, adagrad, adam and others"),
    ("lr", "The step size. Default: found by trial runs"),
    ("batch", "Rows for each worker's step. Default: 32"),
    ("strategy", "serial, hogwild, sync, async and others"),
    ("workers", "The number of workers"),
    ("engine", "threads, sim for the simulator, or mpi"),
    ("delay", "Simulate this much staleness"),
    ("epochs", "Passes over the rows"),
    ("out", "The folder for results and the report"),
    ("help", "This summary. --help has every flag"),
];

const EXAMPLES: [(&str, [&str; 3]); 5] = [
    (
        "train",
        ["--rule adam", "--strategy hogwild --workers 2", "synth:sparse --loss logistic --l2 1e-4"],
    ),
    (
        "compare",
        [
            "--rule sgd,adagrad,adam",
            "--strategy serial,hogwild --batch 1,32",
            "--lr 0.001,0.003,0.01",
        ],
    ),
    (
        "scale",
        [
            "--workers 1,2",
            "--engine sim --workers 1,16,256",
            "synth:sparse --loss logistic --l2 1e-4",
        ],
    ),
    (
        "staleness",
        [
            "synth:year:rows=5000",
            "synth:year:rows=5000 --rule sgd,adam",
            "quadratic --delay 0,8,64",
        ],
    ),
    ("run", ["study.toml", "study.toml songs.csv", "study.toml --repeats 10 --out results/more"]),
];

const TUNE_FOR: (&str, &str) = ("tune-for", "target, or what --rank-by or --early-stop goes by");

/// The defaults of a study that differ from those of one run.
const DEFAULTS: [(&str, &[(&str, &str)]); 3] = [
    (
        "compare",
        &[
            TUNE_FOR,
            (
                "strategy",
                "serial,hogwild,sync if --workers is given or no flag has a list (sync,async with --cluster or --availability), and otherwise serial",
            ),
        ],
    ),
    (
        "scale",
        &[
            TUNE_FOR,
            ("strategy", "hogwild,sync; async,sync with --engine sim; all three with --machine"),
            (
                "workers",
                "1,2,4 and so on up to the cores of this machine or of --machine; up to 1,024 with --engine sim",
            ),
            ("epochs", "as many as the target takes, up to 160"),
        ],
    ),
    (
        "staleness",
        &[
            ("lr", "a grid of step sizes for each rule"),
            ("delay", "0,4,16,32,64,128,256"),
            ("compute", "fixed,exp"),
            ("strategy", "async"),
            ("workers", "the delay plus one"),
            ("shard", "shared"),
            ("engine", "sim"),
        ],
    ),
];

/// `command` with its examples and its own defaults. If `is_brief`, its help fits one screen.
pub fn describe(mut command: Command, is_brief: bool) -> Command {
    let name = command.get_name().to_owned();
    let Some((_, examples)) = EXAMPLES.iter().find(|(own, _)| *own == name) else { return command };
    let examples = examples.map(|flags| format!("  sgdlab {name} {flags}")).join("\n");
    if is_brief {
        let help = Arg::new("help").short('h').long("help").action(clap::ArgAction::Help);
        return command
            .disable_help_flag(true)
            .arg(help)
            .mut_args(|arg| match COMMON.iter().find(|(own, _)| arg.get_id() == own) {
                Some((_, help)) => arg.help(help).help_heading(None),
                None => arg.hide(true),
            })
            .help_template("{about}\n{usage-heading} {usage}\n{positionals}\n{options}{after-help}")
            .after_help(format!("Examples:\n{examples}"));
    }
    for (flag, default) in DEFAULTS.iter().filter(|(own, _)| *own == name).flat_map(|(_, own)| *own)
    {
        command = command
            .mut_args(|arg| if arg.get_id() == flag { with_default(arg, default) } else { arg });
    }
    let more = command.get_after_help().map(|more| format!("{more}\n\n")).unwrap_or_default();
    command.after_help(format!("{more}Examples:\n{examples}"))
}

fn with_default(arg: Arg, default: &str) -> Arg {
    let help =
        arg.get_help().map(ToString::to_string).unwrap_or_default().replace(" (the default)", "");
    let meaning = help.split(" Default:").next().unwrap_or_default();
    arg.help(format!("{meaning} Default: {default}."))
}
