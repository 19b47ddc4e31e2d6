//! The binary's contract: its output, its errors and its exit codes.

use serde_json::{Value, json};

use crate::support::Sandbox;

const TRAIN: &str = "train synth:year:rows=500:features=5";

#[test]
fn json_has_the_fields_of_the_contract() {
    let ran = Sandbox::new()
        .run(&format!("{TRAIN} --lr 0.01 --test-fraction 0.2 --target-gap 0.5 --json"));
    let result = ran.json();
    assert_eq!((ran.code, &*ran.err), (0, ""));
    for (pointer, value) in [
        ("/format", json!(1)),
        ("/lr", json!(0.01)),
        ("/data/rows", json!(400)),
        ("/data/features", json!(5)),
        ("/data/synthetic", json!(true)),
        ("/stop", json!("epochs")),
        ("/final/updates", json!(250)),
        ("/staleness", Value::Null),
        ("/config/batch", json!(32)),
        ("/trace/0/lr", json!(0.01)),
    ] {
        assert_eq!(result.pointer(pointer), Some(&value), "{pointer}");
    }
    for pointer in [
        "/optimum/objective",
        "/final/tail_gap",
        "/final/test/rmse",
        "/to_target/seconds",
        "/machine/physical_cores",
    ] {
        assert!(result.pointer(pointer).is_some_and(Value::is_number), "{pointer}");
    }
    assert!(result["config"].get("workers").is_none() && result["config"].get("merge").is_none());
}

#[test]
fn the_summary_says_what_was_read_and_found() {
    let sandbox = Sandbox::new();
    sandbox.write("sales.csv", "tv,radio,sales\n1,0,3\n2,1,4\n3,5,9\n4,2,8\n");
    let out = sandbox.run("train sales.csv --label sales --batch 2").out;
    for words in
        ["4 rows, 2 features", "column 3 (sales)", "tuned for final", "optimum", "log scale"]
    {
        assert!(out.contains(words), "{words} in {out}");
    }
    assert!(sandbox.run(TRAIN).out.contains("(synthetic)"));
}

#[test]
fn bad_data_gets_one_line_with_the_place_and_the_cause() {
    let sandbox = Sandbox::new();
    for (content, words) in [
        ("1,2,3\n4,5\n", &["line 2", "3"][..]),
        ("1,2,3\n4,five,6\n", &["line 2", "column 2", "five"]),
        ("1,2,3\n4,5,NaN\n", &["line 2", "column 3", "NaN"]),
        ("1,2,3\n4,-inf,6\n", &["line 2", "column 2", "inf"]),
        ("", &["empty"]),
    ] {
        sandbox.write("bad.csv", content);
        sandbox.run("train bad.csv").assert_refused(1, &[words, &["bad.csv"]].concat());
    }
    sandbox.run("train absent.csv").assert_refused(1, &["absent.csv"]);
}

#[test]
fn bad_usage_gets_one_line_before_any_data_is_read() {
    for (flags, words) in [
        ("--batch 0", &["--batch", "at least 1"][..]),
        ("--lr -1e-3", &["--lr", "positive"]),
        ("--rule adam:bta1=0.5", &["bta1", "beta1, beta2, eps"]),
        ("--rule adma", &["did you mean 'adam'"]),
        ("--workers 4", &["--workers", "--strategy"]),
        ("--strategy sync --merge sum", &["--merge", "--local-steps"]),
        ("--rule newton --lr 0.1", &["--lr", "newton"]),
        ("--rule newton --strategy sync", &["serial"]),
        ("--schedule armijo --rule adam", &["--rule sgd"]),
        ("--schedule armijo --strategy hogwild", &["serial or sync"]),
        ("--lr 0.1 --tune-for target", &["--tune-for"]),
        ("--batch 8 --total-batch 16", &["--total-batch"]),
        ("--test a.csv --test-fraction 0.1", &["choose one"]),
        ("--strategy sync --workers 99999", &["limit"]),
    ] {
        Sandbox::new().run(&format!("train absent.csv {flags}")).assert_refused(2, words);
    }
}

#[test]
fn defaults_are_accepted_where_they_have_no_effect() {
    let flags = "--rule newton --lr auto --batch 32 --workers 1 --merge mean --order cyclic --shard by-label";
    assert_eq!(Sandbox::new().run(&format!("{TRAIN} {flags}")).code, 0);
}

#[test]
fn shards_that_are_too_small_point_to_the_shared_mode() {
    let sandbox = Sandbox::new();
    let ran =
        sandbox.run(&format!("{TRAIN} --strategy sync --workers 2 --batch 300 --lr 0.1 --json"));
    assert!(ran.err.contains("--shard shared") && ran.json()["final"]["updates"] == 20);
    let few = "train synth:gaussian:rows=2:features=1 --strategy sync --workers 3 --lr 0.1";
    sandbox.run(few).assert_refused(2, &["--shard shared"]);
    assert_eq!(sandbox.run(&format!("{few} --shard shared")).code, 0);
}

#[test]
fn divergence_names_its_remedy_and_spares_the_old_model() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(&format!("{TRAIN} --save-model m.json")).code, 0);
    let saved = sandbox.read("m.json");
    let model: Value = serde_json::from_str(&saved).unwrap();
    assert_eq!((&model["format"], model["weights"].as_array().unwrap().len()), (&json!(1), 5));

    let ran = sandbox.run(&format!("{TRAIN} --prep none --lr 0.1 --save-model m.json --json"));
    assert_eq!((ran.code, &ran.json()["stop"]), (3, &json!("diverged")));
    assert!(ran.err.contains("--lr auto") && ran.err.contains("--prep standardize"), "{}", ran.err);
    assert_eq!(sandbox.read("m.json"), saved);
    sandbox
        .run(&format!("{TRAIN} --save-model absent/m.json"))
        .assert_refused(1, &["absent/m.json"]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_prints_the_result_so_far() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    // The warning about the batch shows that training has begun.
    let line = format!("{TRAIN} --lr 0.01 --batch 999 --epochs 1e12 --json");
    let mut command = Command::new(env!("CARGO_BIN_EXE_sgdlab"));
    let mut child = command
        .args(line.split(' '))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())).status().unwrap();
    let output = child.wait_with_output().unwrap();
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &result["stop"]), (Some(130), &json!("interrupted")));
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Sandbox::new().run(&format!("completions {shell}")).out;
        assert!(script.contains("staleness") && script.contains("local-steps"), "{shell}");
    }
}

#[test]
fn a_job_longer_than_the_run_is_pointed_out() {
    let flags = "--strategy sync --workers 2 --lr 0.01 --batch 10 --local-steps 50 --epochs 2";
    let ran = Sandbox::new().run(&format!("train synth:gaussian:rows=100 {flags}"));
    assert!(ran.err.contains("the first update alone takes 10 epochs"), "{}", ran.err);
}

#[test]
fn a_program_can_run_the_command_line_many_times_in_its_own_process() {
    let sandbox = Sandbox::new();
    let out = sandbox.path("out").display().to_string();
    let study = "compare synth:gaussian:rows=99:features=2 --delay 1 --lr 0.01 --repeats 1 --out";
    let study = || study.split(' ').chain([out.as_str()]);
    assert_eq!(sgdlab::cli::run(["--version"]), 0);
    assert_eq!(sgdlab::cli::run(["--no-such-flag"]), 2);
    assert_eq!(sgdlab::cli::run(["report", &out]), 1);
    // It has nothing to keep, and must not stop the next command.
    assert_eq!(sgdlab::cli::interrupt(), Some(130));
    assert_eq!(sgdlab::cli::run(study()), 0);
    assert!(sandbox.read("out/study.json").contains("sgdlab compare synth:gaussian"));
}

#[test]
fn short_help_fits_a_screen_and_its_examples_are_valid() {
    let sandbox = Sandbox::new();
    for command in ["train", "compare", "scale", "staleness", "run"] {
        let help = sandbox.run(&format!("{command} -h")).out;
        assert!(help.lines().count() <= 24 && help.contains("--rule"), "{help}");
        let examples =
            Vec::from_iter(help.lines().filter_map(|line| line.strip_prefix("  sgdlab ")));
        assert_eq!(examples.len(), 3, "{help}");
        for example in examples.iter().filter(|_| command != "run") {
            let cut = if command == "train" { "--limit 200" } else { "--dry-run" };
            let ran = sandbox.run(&format!("{example} {cut}"));
            assert_eq!(ran.code, 0, "{example}: {}", ran.err);
        }
    }
}

#[test]
fn help_gives_the_defaults_of_a_staleness_study() {
    let sandbox = Sandbox::new();
    let help = Vec::from_iter(sandbox.run("staleness --help").out.split_whitespace()).join(" ");
    let default = |flag: &str| {
        let entry = help.split_once(&format!("--{flag} <")).unwrap().1;
        entry.split_once("Default: ").unwrap().1.split_once('.').unwrap().0
    };
    let given = format!("--delay {} --compute {}", default("delay"), default("compute"));
    let cells = sandbox.run("staleness --dry-run").out;
    assert_eq!(sandbox.run(&format!("staleness --dry-run {given}")).out, cells);
    for flag in ["strategy", "shard", "engine"] {
        assert!(cells.contains(&format!("--{flag} {}", default(flag))), "{flag}: {cells}");
    }
    assert!(!help.contains("serial (the default)"), "{help}");
}

#[test]
fn probabilities_are_the_classes_shares_at_the_optimum() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", "y,x\nno,0\nno,0\nno,0\nyes,0\nno,1\nyes,1\nyes,1\nyes,1\nyes,1\n");
    sandbox.write("new.csv", "x\n0\n1\n");
    let predict = |flags: &str| {
        let ran = sandbox.run(&format!(
            "train rows.csv {flags} --batch full --lr 0.3 --epochs 2000 --save-model m.json"
        ));
        assert_eq!(ran.code, 0, "{}", ran.err);
        sandbox.run("predict m.json new.csv --probabilities")
    };
    for flags in [
        "--loss logistic",
        "--model softmax",
        "--model mlp:hidden=4:activation=tanh --loss logistic",
    ] {
        let out = predict(flags).out;
        let rows = out.strip_prefix("p(no),p(yes)\n").unwrap();
        let found =
            Vec::from_iter(rows.trim().split([',', '\n']).map(|p| p.parse::<f64>().unwrap()));
        crate::support::assert_close(&found, &[0.75, 0.25, 0.2, 0.8], 1e-3, flags);
    }
    predict("--loss hinge").assert_refused(2, &["trained on hinge"]);
    sandbox.write("m.json", sandbox.read("m.json").replace("\"loss\":\"hinge\",", ""));
    sandbox
        .run("predict m.json new.csv --probabilities")
        .assert_refused(2, &["does not record its loss"]);
}
