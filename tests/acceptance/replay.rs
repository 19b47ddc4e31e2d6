//! Records of real threads, followed in the simulator.

use serde_json::{Value, json};
use sgdlab::{Record, Trained};

use crate::support::{SPARSE, Sandbox, config, train};

const DENSE: &str = "synth:year:rows=1003:features=21";

fn recorded(data: &str, flags: &str) -> (Trained, Record) {
    let flags = format!("--workers 4 --batch 4 --lr 0.002 --l2 0.01 --epochs 3 {flags}");
    let mut real = sgdlab::train(&config(data, &flags).keep_record(true)).unwrap();
    let record = real.record.take().unwrap();
    (real, record)
}

fn replayed(data: &str, flags: &str, record: &Record) -> Trained {
    sgdlab::train(&config(data, flags).replay(record.clone()).keep_record(true)).unwrap()
}

fn bits(run: &Trained) -> Vec<u64> {
    run.model.weights().iter().chain([&run.model.intercept()]).map(|w| w.to_bits()).collect()
}

/// Short pauses make the threads overlap, however few the cores.
#[track_caller]
fn assert_replays(flags: &str) {
    for data in [DENSE, SPARSE] {
        let (real, record) = recorded(data, &format!("--compute exp:mean=5us {flags}"));
        let again = replayed(data, "", &record);
        assert!(bits(&real) == bits(&again), "{data} {flags}");
        let books = |run: Trained| {
            let books = run.outcome.staleness.unwrap();
            (run.outcome.end.updates, books.distribution, books.dropped, books.cancelled)
        };
        assert_eq!(books(real), books(again), "{data} {flags}");
    }
}

#[test]
fn a_replay_ends_on_the_same_bits() {
    for strategy in
        ["async", "async:buffer=3:max-staleness=1", "ssp:bound=1", "sync", "sync:spare=1"]
    {
        for flags in [
            "--batch 1",
            "--rule adam --schedule cosine --shard shared",
            "--schedule bold-driver",
            "--local-steps 3 --rule adagrad --outer-rule nesterov --outer-lr 0.1",
            "--local-steps 16 --shard shared --schedule bold-driver",
        ] {
            assert_replays(&format!("--strategy {strategy} {flags}"));
        }
    }
}

#[test]
fn a_replay_ends_on_the_same_bits_under_each_compensation() {
    for compensation in ["inverse", "adaptive", "poly", "dc"] {
        for crew in ["async", "async:buffer=2", "ssp:bound=2 --local-steps 3"] {
            assert_replays(&format!("--strategy {crew} --compensate {compensation}"));
        }
    }
}

#[test]
fn a_run_that_stopped_early_replays_to_its_end() {
    for strategy in ["async", "sync", "sync:spare=1"] {
        assert_replays(&format!("--strategy {strategy} --stop-at-target --target-gap 0.9"));
        assert_replays(&format!("--strategy {strategy} --tol 1000 --epochs 9"));
        assert_replays(&format!(
            "--strategy {strategy} --validation-fraction 0.3 --early-stop 0.05 --epochs 9"
        ));
    }
}

#[test]
fn a_changed_rule_meets_the_same_schedule() {
    // With fixed job times the schedule is known, so the changed run can be made directly too.
    let crew = "--engine sim --strategy async --slow count=1:factor=5";
    let (_, record) = recorded(DENSE, crew);
    for change in ["--rule adam", "--lr 0.001", "--schedule cosine", "--compensate inverse"] {
        let (direct, _) = recorded(DENSE, &format!("{crew} {change}"));
        assert_eq!(bits(&replayed(DENSE, change, &record)), bits(&direct), "{change}");
    }
    let (real, record) = recorded(DENSE, "--strategy async --compute exp:mean=5us");
    let other = replayed(DENSE, "--rule adam --lr auto", &record);
    assert_ne!(bits(&real), bits(&other));
    let staleness = |run: Trained| run.outcome.staleness.unwrap().distribution;
    assert_eq!(staleness(real), staleness(other));
}

#[test]
fn a_replay_of_hogwild_says_what_it_leaves_out() {
    for flags in ["", "--shard shared --local-steps 2"] {
        let (real, record) = recorded(DENSE, &format!("--strategy hogwild {flags}"));
        let again = replayed(DENSE, "", &record).outcome;
        assert_eq!(again.end.updates, real.outcome.end.updates);
        assert!(again.warnings.iter().any(|warning| warning.message.contains("torn reads")));
    }
    let (alone, record) = recorded(DENSE, "--strategy hogwild --workers 1");
    assert_eq!(bits(&alone), bits(&replayed(DENSE, "", &record)));
}

#[test]
fn sync_on_threads_is_the_simulator_to_the_bit() {
    for data in [DENSE, SPARSE] {
        for order in ["shuffle", "cyclic", "replacement", "balanced"] {
            for shard in ["random", "contiguous", "by-label", "shared"] {
                for flags in ["--rule adam", "--local-steps 3", "--schedule armijo --lr 0.1"] {
                    let flags = format!(
                        "--strategy sync --workers 3 --total-batch 50 --lr 0.002 --l2 0.01 \
                         --epochs 1.5 --order {order} --shard {shard} {flags}"
                    );
                    let simulated = train(data, &format!("{flags} --engine sim --compute exp"));
                    assert!(bits(&train(data, &flags)) == bits(&simulated), "{data} {flags}");
                }
            }
        }
    }
}

#[test]
fn a_record_that_does_not_fit_is_refused() {
    let sandbox = Sandbox::new();
    let flags = "--strategy async --workers 2 --lr 0.002 --epochs 2";
    let real = sandbox.run(&format!("train {DENSE} {flags} --record good.json --json")).json();
    let replay = |line: &str| sandbox.run(&format!("train {line}"));
    for line in [String::new(), DENSE.to_owned(), format!("{DENSE} {flags} --engine sim")] {
        let again = replay(&format!("{line} --replay good.json --json")).json();
        assert_eq!(again["final"]["objective"], real["final"]["objective"], "{line}");
    }

    replay("synth:year:rows=1004:features=21 --replay good.json")
        .assert_refused(1, &["other rows"]);
    for flag in [
        "--workers 3",
        "--batch 8",
        "--seed 1",
        "--epochs 1",
        "--strategy sync",
        "--order cyclic",
        "--l2 0.1",
        "--prep none",
        "--local-steps 2",
        "--compute exp",
    ] {
        replay(&format!("{DENSE} --replay good.json {flag}")).assert_refused(2, &[flag, "not fit"]);
    }

    let text = sandbox.read("good.json");
    let good: Value = serde_json::from_str(&text).unwrap();
    let events = good["events"].as_str().unwrap();
    let edited = |pointer: &str, value: Value| {
        let mut record = good.clone();
        *record.pointer_mut(pointer).unwrap() = value;
        record.to_string()
    };
    let first_half = events[..events.len() / 2].rsplit_once(' ').unwrap().0;
    for (content, words) in [
        (text[..text.len() / 2].to_owned(), "not an sgdlab record"),
        (real.to_string(), "not an sgdlab record"),
        (edited("/format", json!(2)), "format 2"),
        (edited("/events", json!(first_half)), "cut short"),
        (edited("/events", json!("")), "cut short"),
        (edited("/events", json!(format!("a0 {events}"))), "event 1"),
        (edited("/events", json!("s0 s0")), "event 2"),
        (edited("/events", json!("s0 s1 c1")), "event 3"),
        (edited("/events", json!("s0 s2")), "event 2"),
        (edited("/events", json!("s0 x1")), "malformed"),
        (edited("/config/workers", json!(0)), "workers"),
        (edited("/config/strategy", json!("gossip")), "gossip"),
    ] {
        sandbox.write("bad.json", content);
        replay(&format!("{DENSE} --replay bad.json")).assert_refused(1, &["bad.json", words]);
    }
    replay(&format!("{DENSE} --replay absent.json")).assert_refused(1, &["absent.json"]);
}
