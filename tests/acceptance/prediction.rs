//! Machine files: calibrating one, simulating its cores, and refusing a damaged one.

use serde_json::{Value, json};
use sgdlab::{Config, MachineModel, Outcome, Record, WarningKind};

use crate::multicore::assert_factors_multiply;
use crate::support::{SPARSE, Sandbox, assert_close, config, fixture, outcome, parameters};

/// The work of the fixture's machine, on which a serial job of one row takes 100 ns.
const DATA: &str = "synth:gaussian:rows=4000:features=31";

fn on_machine(data: &str, flags: &str) -> Outcome {
    outcome(
        data,
        &format!("--machine {} --lr 1e-3 --epochs 1 --batch 1 {flags}", fixture("machine.json")),
    )
}

fn edited(sandbox: &Sandbox, edit: impl FnOnce(&mut Value)) -> String {
    let mut file =
        serde_json::from_str(&std::fs::read_to_string(fixture("machine.json")).unwrap()).unwrap();
    edit(&mut file);
    sandbox.write("machine.json", file.to_string())
}

#[test]
fn one_worker_takes_the_files_times_and_gives_the_serial_model() {
    let serial = parameters(DATA, "--lr 1e-3 --epochs 1 --batch 1 --rule adam");
    for (strategy, nanos) in
        [("serial", 100.0), ("hogwild", 150.0), ("sync", 120.0), ("async", 200.0)]
    {
        let flags = format!("--strategy {strategy} --workers 1");
        let run = on_machine(DATA, &flags);
        assert_close(&[run.end.seconds * 1e9 / 4000.0], &[nanos], 1e-6, strategy);
        assert!(run.simulated && run.warnings.is_empty() && run.predicted.unwrap().cores == 8);
        assert!(run.staleness.is_none_or(|own| own.waiting < Some(1e-9) && own.lost_writes.unwrap_or(0.0) == 0.0));
        let flags = format!(
            "--machine {} --lr 1e-3 --epochs 1 --batch 1 --rule adam {flags}",
            fixture("machine.json")
        );
        assert_close(&parameters(DATA, &flags), &serial, 1e-5, strategy);
    }
    // Between the measured batches of 1 and 101 rows, and beyond them.
    for (batch, nanos) in [(50, 2550.0), (202, 10_200.0)] {
        let end = on_machine(DATA, &format!("--batch {batch}")).end;
        assert_close(&[end.seconds * 1e9 / end.updates as f64], &[nanos], 1e-6, "a batch");
    }
}

#[test]
fn hogwild_races_on_the_lines_that_its_rows_really_share() {
    let hogwild = |data: &str, flags: &str| {
        on_machine(data, &format!("--workers 4 --strategy hogwild{flags}"))
    };
    let (dense, swapped) = (hogwild(DATA, ""), hogwild(DATA, ":write=cas").staleness.unwrap());
    assert_eq!(dense.trace, hogwild(DATA, "").trace);
    let races = dense.staleness.unwrap();
    assert!(races.lost_writes > Some(0.05) && races.torn_reads > Some(0.1), "{races:?}");
    assert!(swapped.lost_writes == Some(0.0) && swapped.torn_reads > Some(0.1));

    // Each of two workers has a line of the parameters to itself, or else both use the same one.
    let sandbox = Sandbox::new();
    let [apart, together] = [17, 2].map(|column| {
        let rows = sandbox
            .write("rows.svm", "1 1:1\n".repeat(500) + &format!("1 {column}:1\n").repeat(500));
        on_machine(
            &rows,
            "--strategy hogwild --workers 2 --shard contiguous --no-intercept --storage sparse",
        )
    });
    assert_close(
        &[apart.end.seconds / apart.predicted.unwrap().independent],
        &[1.0],
        0.01,
        "apart",
    );
    assert!(together.end.seconds > 2.0 * apart.end.seconds);
    assert_eq!(together.staleness.unwrap().lost_writes, Some(0.0));
}

#[test]
fn distance_between_cores_and_bandwidth_both_cost_time() {
    let sandbox = Sandbox::new();
    for (data, strategy) in [(DATA, "hogwild"), (DATA, "sync"), (DATA, "async"), (SPARSE, "sync")] {
        let seconds = |edit: fn(&mut Value)| {
            let flags = format!(
                "--machine {} --strategy {strategy} --workers 4 --lr 1e-3 --epochs 1",
                edited(&sandbox, edit)
            );
            outcome(data, &flags).end.seconds
        };
        let near = seconds(|_| ());
        assert!(seconds(|file| file["groups"] = json!([])) > near, "{strategy}");
        assert!(seconds(|file| file["bandwidth_gb_per_s"] = json!(0.1)) > 2.0 * near, "{strategy}");
    }
}

#[test]
fn a_study_on_a_machine_names_each_bottleneck_and_labels_its_predictions() {
    let sandbox = Sandbox::new();
    let study = |edit: fn(&mut Value), flags: &str| {
        let machine = edited(&sandbox, edit);
        sandbox
            .run(&format!(
                "scale {DATA} --machine {machine} --repeats 1 --epochs 8 --out out --json {flags}"
            ))
            .json()
    };
    let last = |report: &Value| report["cells"].as_array().unwrap().last().unwrap().clone();
    let shared = study(|_| (), "--strategy async --batch 1 --workers 1,2,4,...,8");
    let (cell, finding) = (last(&shared), shared["findings"][0].as_str().unwrap());
    assert_factors_multiply(&cell);
    assert!(
        cell["bottleneck"] == "sharing"
            && cell["predicted"] == true
            && cell["prediction_error"] == 0.2
    );
    for words in [
        "prediction; median error 20% on 2 real workers",
        "loss is sharing",
        "--batch 8",
        "stops paying at 1,",
    ] {
        assert!(finding.contains(words), "{words} in {finding}");
    }
    assert!(
        ["speed-up", "losses"].iter().all(|name| sandbox
            .read(&format!("out/figures/{name}.svg"))
            .contains("median error 20%"))
    );
    let tried =
        study(|_| (), "--strategy async --batch 1,8 --local-steps 1,2 --workers 8")["findings"][0]
            .to_string();
    assert!(tried.contains("--local-steps 32") && !tried.contains("--batch 8"), "{tried}");

    let cause = |edit, flags| last(&study(edit, flags))["bottleneck"].clone();
    assert_eq!(cause(|_| (), "--strategy async --batch 1 --workers 1"), "overhead");
    assert_eq!(
        cause(
            |file| file["bandwidth_gb_per_s"] = json!(1),
            "--strategy hogwild --batch 1 --workers 2"
        ),
        "memory"
    );
    assert_eq!(cause(|_| (), "--strategy sync --batch 128 --workers 8 --lr 0.003"), "epochs");
}

#[test]
fn a_run_on_a_machine_replays_once_the_file_is_gone() {
    let sandbox = Sandbox::new();
    let flags =
        format!("--machine {} --strategy async --lr 1e-3 --epochs 1", edited(&sandbox, |_| ()));
    let run = sgdlab::train(&config(DATA, &flags).keep_record(true)).unwrap();
    run.record.unwrap().save(sandbox.path("record")).unwrap();
    std::fs::remove_file(sandbox.path("machine.json")).unwrap();
    let replay =
        sgdlab::train(&Config::new().replay(Record::load(sandbox.path("record")).unwrap()))
            .unwrap();
    assert_eq!(replay.model.weights(), run.model.weights());
}

#[test]
fn a_damaged_or_impossible_machine_is_refused_with_the_place() {
    let sandbox = Sandbox::new();
    for (pointer, value, words) in [
        ("/cores", json!(0), "cores is 0"),
        ("/cores", json!(2), "group 1's cores"),
        ("/cores", json!(1e9 as u64), "4096"),
        ("/cores", json!("many"), "line 1"),
        ("/transfer_ns", json!(-3), "transfer_ns is -3"),
        ("/bandwidth_gb_per_s", json!(0), "bandwidth_gb_per_s"),
        ("/groups/0/cores", json!(0), "group 1"),
        (
            "/groups",
            json!([{"cores": 4, "transfer_ns": 1}, {"cores": 6, "transfer_ns": 2}]),
            "cannot fill",
        ),
        ("/groups/0", json!({"cores": 4, "transfer": 1}), "unknown field `transfer`"),
        ("/work/costs", json!([]), "at least one"),
        ("/work/costs/1/batch", json!(1), "rise"),
        ("/work/costs/1/sync_ns", json!(0), "sync_ns at batch 101"),
        ("/format", json!(2), "format 2"),
    ] {
        edited(&sandbox, |file| *file.pointer_mut(pointer).unwrap() = value);
        sandbox.run("train --machine machine.json").assert_refused(1, &["machine.json", words]);
    }
    edited(&sandbox, |_| ());
    sandbox.write("cut.json", &sandbox.read("machine.json")[..90]);
    sandbox
        .run("scale --machine cut.json")
        .assert_refused(1, &["cut.json", "not an sgdlab machine file"]);
    for (flags, words) in [
        ("--strategy sync --workers 9", "8 cores"),
        ("--engine threads", "--engine sim"),
        ("--compute exp", "--compute"),
        ("--delay 2", "--delay"),
        ("--strategy hogwild --compensate inverse", "Hogwild"),
        ("--save-model machine.json", "overwrite"),
    ] {
        sandbox.run(&format!("train --machine machine.json {flags}")).assert_refused(2, &[words]);
    }
    assert_eq!(on_machine(DATA, "--rule adam").warnings[0].kind, WarningKind::Substitution);
    assert!(
        MachineModel::load(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/epyc-64.json")).is_ok()
    );
}

#[test]
fn calibration_writes_a_file_that_predicts_its_own_work() {
    let sandbox = Sandbox::new();
    sandbox.run("calibrate --workers 2").assert_refused(2, &["--workers"]);
    let data = "synth:gaussian:rows=6:features=3";
    let ran = sandbox.run(&format!("calibrate {data} --batch 1 --out m.json"));
    if outcome(data, "--lr 0.1").machine.physical_cores < 2 {
        return ran.assert_refused(2, &["only one"]);
    }
    assert!(ran.code == 0 && ran.out.contains("median error"), "{}{}", ran.out, ran.err);
    let run =
        sandbox.run(&format!("train {data} --machine m.json --batch 1 --lr 0.01 --json")).json();
    let file: Value = serde_json::from_str(&sandbox.read("m.json")).unwrap();
    let nanos = run["final"]["seconds"].as_f64().unwrap() * 1e9 / 120.0;
    assert_close(
        &[nanos],
        &[file["work"]["costs"][0]["serial_ns"].as_f64().unwrap()],
        1e-6,
        "a job",
    );
    assert!(
        run["predicted"]["check"] == file["check"]
            && file["check"]["cases"] == 6
            && run["warnings"] == json!([])
    );
}
