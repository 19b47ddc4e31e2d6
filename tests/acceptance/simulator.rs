//! The simulator's clock, its books, and what it refuses.

use sgdlab::{Outcome, Staleness, Stop};

use crate::support::{SPARSE, Sandbox, assert_close, outcome, parameters};

/// An epoch is 12 jobs of 10 us. A message is 100 bytes, which is 1 us at 800 Mbit.
fn clockwork(flags: &str) -> Outcome {
    let flags = format!("--engine sim --batch 10 --lr 0.001 --epochs 1 {flags}");
    outcome("synth:gaussian:rows=120:features=24", &flags)
}

fn books(flags: &str) -> Staleness {
    clockwork(&format!("--workers 4 {flags}")).staleness.unwrap()
}

#[test]
fn the_cost_model_gives_exact_times() {
    assert_close(&[clockwork("").end.seconds], &[120e-6], 1e-15, "serial");
    for (flags, micros) in [
        ("sync", 3.0 * 10.0),
        ("sync --compute fixed:per-row=2us", 3.0 * 20.0),
        ("sync --compute fixed:mean=7us", 3.0 * 7.0),
        ("sync --latency 2us", 3.0 * (10.0 + 6.0 * 2.0)),
        ("sync --bandwidth 800Mbit", 3.0 * (10.0 + 6.0 / 4.0)),
        ("sync --latency 2us --bandwidth 800Mbit", 3.0 * (10.0 + 6.0 * 2.25)),
        ("sync --latency 2us --local-steps 3", 30.0 + 6.0 * 2.0),
        ("sync --slow count=1:factor=3", 3.0 * 30.0),
        ("sync:spare=1 --slow count=1:factor=3", 4.0 * 10.0),
        // A pass over the rows before each epoch.
        ("sync --schedule bold-driver --epochs 2", 2.0 * (30.0 + 30.0)),
        // The objective where it stands, and after the first step tried.
        ("sync --schedule armijo", 3.0 * (10.0 + 2.0 * 10.0)),
        ("async", 3.0 * 10.0),
        ("async --latency 2us", 3.0 * (2.0 + 10.0 + 2.0)),
        // The last worker queues behind three others, once.
        ("async --bandwidth 800Mbit", 3.0 + 3.0 * (1.0 + 10.0 + 1.0)),
        // The link is never idle: twelve messages out, then the last job and its reply.
        ("async --bandwidth 80Mbit", 12.0 * 10.0 + 10.0 + 10.0),
        ("async --slow count=1:factor=3", 40.0),
        ("ssp:bound=0 --slow count=1:factor=3", 3.0 * 30.0),
        ("ssp:bound=1 --slow count=1:factor=3", 2.0 * 30.0 + 10.0),
    ] {
        let run = clockwork(&format!("--workers 4 --strategy {flags}"));
        assert_close(&[run.end.seconds * 1e6], &[micros], 1e-9, flags);
        assert!(run.simulated);
    }
}

#[test]
fn waiting_is_all_but_computing() {
    for (flags, wanted) in [
        ("async", [0.0; 4]),
        ("sync --slow count=1:factor=4", [0.75, 0.75, 0.75, 0.0]),
        ("sync --latency 5us", [0.75; 4]),
        ("sync:spare=1 --slow count=1:factor=4", [0.0; 4]),
        ("async --latency 5us", [0.5; 4]),
        ("ssp:bound=0 --slow count=1:factor=4", [0.75, 0.75, 0.75, 0.0]),
    ] {
        let workers = books(&format!("--strategy {flags}")).workers;
        let found: Vec<_> = workers.iter().map(|worker| worker.waiting.unwrap()).collect();
        assert_close(&found, &wanted, 1e-9, flags);
    }
}

#[test]
fn a_timeline_ends_with_its_run() {
    let workers = books("--strategy async --latency 5us --slow count=1:factor=100").workers;
    let micros = |worker: usize| -> Vec<_> {
        workers[worker].timeline.iter().flat_map(|span| [span.0 * 1e6, span.1 * 1e6]).collect()
    };
    assert_close(&micros(0), &[5.0, 15.0, 25.0, 35.0, 45.0, 55.0, 65.0, 75.0], 1e-9, "fast");
    assert_close(&micros(3), &[5.0, 80.0], 1e-9, "slow");
}

#[test]
fn every_job_is_accounted_for() {
    let fates = |flags| -> Vec<_> {
        books(flags).workers.iter().map(|w| [w.updates, w.dropped, w.cancelled]).collect()
    };
    assert_eq!(
        fates("--strategy sync:spare=1 --slow count=1"),
        [[4, 0, 0], [4, 0, 0], [4, 0, 0], [0, 0, 4]]
    );
    // The last of four tied workers is too stale, and after each drop the order is drawn anew.
    assert_eq!(
        fates("--strategy async:max-staleness=2"),
        [[1, 2, 0], [2, 1, 0], [3, 0, 0], [2, 1, 0]]
    );
    assert_eq!(books("--delay 3").distribution.histogram, [(0, 1), (1, 1), (2, 1), (3, 9)]);
    assert_eq!(clockwork("--strategy async:buffer=3").end.updates, 4);
}

#[test]
fn the_clock_can_end_a_run() {
    // The last arrival before the limit ends it.
    for strategy in ["sync", "async"] {
        let flags =
            format!("--strategy {strategy} --workers 4 --epochs 100 --max-seconds 0.000095");
        let run = clockwork(&flags);
        assert_eq!((run.stop, run.end.seconds), (Stop::Time, 90e-6), "{strategy}");
    }
}

#[test]
fn a_run_depends_on_its_settings_alone() {
    let run = |seed| {
        let crew = "--engine sim --strategy ssp:bound=2 --compute pareto --bandwidth 1Gbit";
        let run = outcome(SPARSE, &format!("{crew} --lr 0.05 --epochs 2 --seed {seed}"));
        (run.trace, run.staleness)
    };
    assert_eq!(run(1), run(1));
    assert_ne!(run(1).1, run(2).1);
}

#[test]
fn timing_does_not_disturb_the_order_of_the_rows() {
    let run =
        |flags| parameters(SPARSE, &format!("--engine sim --strategy sync --lr 0.05 {flags}"));
    assert_eq!(run("--epochs 2"), run("--epochs 2 --compute lognormal --slow count=2"));
}

#[test]
fn every_method_of_the_literature_learns_on_both_engines() {
    for method in [
        "hogwild --batch 1 --lr 0.002",
        "sync",
        "sync:spare=1",
        "sync --local-steps 4",
        "sync --local-steps 4 --rule adam --outer-rule nesterov --outer-lr 0.7 --lr 0.005",
        "async",
        "async --compensate dc",
        "async:max-staleness=3",
        "async:buffer=4:max-staleness=0",
        "async:buffer=2 --local-steps 4 --compensate poly",
        "ssp:bound=2",
    ] {
        for engine in ["threads", "sim --compute exp"] {
            let flags = format!(
                "--engine {engine} --workers 4 --batch 8 --lr 0.01 --epochs 20 --strategy {method}"
            );
            let run = outcome("synth:gaussian:rows=2000:features=10", &flags);
            assert!(run.end.tail_gap.unwrap() < 0.05, "{flags}: {:?}", run.end.tail_gap);
            assert_eq!(run.staleness.unwrap().workers.len(), 4, "{flags}");
        }
    }
}

#[test]
fn combinations_without_a_meaning_are_refused() {
    let sandbox = Sandbox::new();
    for (flags, words) in [
        ("--strategy sync:spare=4 --workers 4", "could never apply"),
        ("--strategy async:buffer=1000 --epochs 1", "could never apply"),
        ("--strategy async:buffer=0", "buffer"),
        ("--strategy ssp", "needs its bound"),
        ("--strategy sync --latency 1ms", "--engine sim"),
        ("--strategy async --bandwidth 1Gbit", "--engine sim"),
        ("--engine sim --latency 1ms", "serial"),
        ("--engine sim --strategy async --pin compact", "--pin"),
        ("--engine sim --strategy async --bandwidth 0", "carry nothing"),
        ("--engine sim --strategy async --latency 5", "unit"),
        ("--engine sim --strategy async --slow count=9", "--slow"),
        ("--engine sim --strategy async --workers 101", "--shard shared"),
        ("--engine sim --compute exp:mean=1ms:per-row=1us", "choose one"),
        ("--engine sim --compute pareto:shape=1", "finite mean"),
        ("--engine sim --rule newton", "newton"),
        ("--strategy sync --compensate inverse", "no update is stale"),
        ("--strategy hogwild --compensate dc", "Hogwild"),
        ("--strategy async --schedule armijo", "armijo"),
        ("--strategy async --workers 5000", "--engine sim"),
        ("--delay 2 --workers 4", "contradicts"),
        ("--delay 2 --engine threads", "contradicts"),
        ("--delay 2 --strategy sync", "contradicts"),
        ("--delay 2 --shard random", "contradicts"),
        ("--delay 2 --compute exp", "contradicts"),
        ("--delay 2 --slow count=1", "equal length"),
        ("--delay 18446744073709551615", "delay"),
    ] {
        let line = format!("train synth:gaussian:rows=100:features=2 --batch 1 {flags}");
        sandbox.run(&line).assert_refused(2, &[words]);
    }
}
