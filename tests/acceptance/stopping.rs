//! Every reason to stop, under every strategy.

use std::sync::atomic::{AtomicUsize, Ordering};

use sgdlab::{Event, Observer, Problem, Stop, WarningKind};

use crate::support::{Sandbox, config, fixture, outcome, train};

const DATA: &str = "synth:gaussian:rows=4000:features=10";
const STRATEGIES: [&str; 3] = ["", "--strategy hogwild --workers 2", "--strategy sync --workers 2"];

#[test]
fn each_limit_ends_the_run_with_its_reason() {
    for strategy in STRATEGIES {
        for (flags, reason) in [
            ("--lr 0.002 --epochs 2.5", Stop::Epochs),
            ("--lr 0.002 --epochs 1e6 --stop-at-target", Stop::Target),
            ("--lr 0.002 --epochs 1e6 --tol 1e-3", Stop::Tolerance),
            ("--lr 0.002 --epochs 1e12 --max-seconds 0.02", Stop::Time),
            ("--lr 1e-6 --max-seconds 0.02", Stop::Time),
            ("--lr 50 --epochs 1e6", Stop::Diverged),
        ] {
            let outcome = outcome(DATA, &format!("{flags} {strategy}"));
            assert_eq!(outcome.stop, reason, "{flags} {strategy}");
            let trace = &outcome.trace;
            assert!(trace.is_sorted_by(|a, b| a.epoch < b.epoch && a.seconds <= b.seconds));
            assert_eq!((trace[0].epoch, trace[0].seconds), (0.0, 0.0));
            assert_eq!(trace.last().unwrap().updates, outcome.end.updates);
        }
    }
}

#[test]
fn stopping_at_the_target_waits_for_five_points_and_changes_no_figure() {
    let whole = outcome(DATA, "--lr 0.002");
    let cut = outcome(DATA, "--lr 0.002 --stop-at-target");
    let epoch = cut.to_target.unwrap().epoch;
    assert_eq!(whole.to_target.unwrap().epoch, epoch);
    assert_eq!(cut.trace.iter().filter(|point| point.epoch >= epoch).count(), 5);
}

#[test]
fn a_run_from_the_optimum_has_not_diverged_when_it_moves_off() {
    let (sandbox, line) = (Sandbox::new(), fixture("cases/line.csv"));
    sandbox.run(&format!("train {line} --rule newton --save-model exact.json"));
    let from_there = |flags| sandbox.run(&format!("train {line} --init exact.json {flags}")).code;
    assert_eq!([from_there("--rule adam --lr 0.01"), from_there("--lr 10")], [0, 3]);
}

/// 50 epochs.
const TIMED: &str = "--engine sim --strategy async --workers 4 --max-seconds 0.05";

#[test]
fn seconds_replace_the_default_epochs_and_the_config_repeats_the_run() {
    let first = outcome(DATA, TIMED);
    assert_eq!((first.stop, first.end.epoch.round()), (Stop::Time, 50.0));
    assert!(first.end.gap.unwrap() < 0.01 && !first.config.contains_key("epochs"));
    let again = sgdlab::train(&sgdlab::Config::from_json(&first.config).unwrap()).unwrap();
    assert_eq!(again.outcome.trace, first.trace);
    assert_eq!(outcome(DATA, &format!("{TIMED} --lr 0.01 --epochs 3")).stop, Stop::Epochs);
}

#[test]
fn the_tuner_ends_if_no_job_fits_in_the_seconds() {
    for strategy in ["serial", "sync", "async"] {
        let flags = "--engine sim --compute fixed:mean=1s --max-seconds 0.1 --strategy";
        let run = outcome(DATA, &format!("{flags} {strategy}"));
        assert_eq!((run.stop, run.end.updates), (Stop::Time, 0));
    }
    for study in ["staleness --delay 0,2", "scale --engine sim --workers 1,2"] {
        crate::support::Sandbox::new()
            .run(&format!("{study} {DATA} --max-seconds 1e-7"))
            .assert_refused(2, &["before its first update"]);
    }
}

#[test]
fn a_cosine_spans_the_seconds_and_its_record_replays() {
    let flags = format!("{TIMED} --lr 0.01 --schedule cosine");
    let run = sgdlab::train(&config(DATA, &flags).keep_record(true)).unwrap();
    for point in &run.outcome.trace {
        let wanted = 0.005 * (1.0 + (std::f64::consts::PI * point.seconds / 0.05).cos());
        assert!((point.lr.unwrap() - wanted).abs() < 1e-6, "{point:?}");
    }
    let replay = sgdlab::train(&sgdlab::Config::new().replay(run.record.unwrap())).unwrap();
    assert_eq!(replay.model.weights(), run.model.weights());
    for strategy in STRATEGIES {
        let run =
            outcome(DATA, &format!("--lr 0.01 --schedule cosine --max-seconds 0.02 {strategy}"));
        assert_eq!(run.trace.last().unwrap().lr, Some(0.0));
    }
}

#[test]
fn epochs_that_are_never_reached_change_nothing() {
    let early = "--validation-fraction 0.2 --early-stop 2 --limit 200";
    for flags in ["--stop-at-target", "--loss huber --lr 0.01 --stop-at-target", TIMED, early] {
        let [few, many] = ["200", "1e9"].map(|epochs| {
            let run = outcome(DATA, &format!("{flags} --epochs {epochs}"));
            (run.lr, run.trace.iter().map(|point| (point.epoch, point.gap)).collect::<Vec<_>>())
        });
        assert_eq!(few, many, "{flags}");
    }
}

#[test]
fn the_trace_of_a_cyclic_run_sees_its_swing() {
    for flags in ["--epochs 20", "--epochs 1000", "--epochs 1000 --loss huber"] {
        let trace =
            outcome(DATA, &format!("--limit 100 --order cyclic --batch 1 --lr 0.01 {flags}")).trace;
        let mut gaps: Vec<f64> =
            trace.iter().rev().take(20).filter_map(|point| point.gap).collect();
        gaps.sort_by(f64::total_cmp);
        gaps.dedup_by(|a, b| *a < 1.0001 * *b);
        assert!(gaps.len() > 12, "{flags}: {gaps:?}");
    }
}

#[test]
fn early_stopping_learns_a_rare_class() {
    let flags = "--loss logistic --validation-fraction 0.2 --early-stop 3";
    let run = train(&fixture("cases/rare.csv"), flags);
    let (weights, intercept) = (run.model.weights(), run.model.intercept());
    // The optimum of all the rows. Seven validation rows are of the rare class, and they favour an early stop.
    crate::support::assert_close(
        &[weights[0], weights[1], intercept / 1.5],
        &[1.1, -0.1, -3.0],
        0.4,
        flags,
    );
    let at_optimum = train(
        &fixture("cases/rare.csv"),
        "--loss logistic --validation-fraction 0.2 --rule newton",
    );
    assert!(run.outcome.end.validation_loss <= at_optimum.outcome.end.validation_loss);
    let least = run.outcome.trace.iter().filter_map(|point| point.validation_loss).reduce(f64::min);
    assert_eq!(run.outcome.end.validation_loss, least);
    assert!(run.outcome.warnings.iter().all(|warning| warning.kind != WarningKind::HeldOut));
}

#[test]
fn tolerance_takes_five_epochs_of_small_batches_but_one_of_full_ones() {
    assert_eq!(outcome(DATA, "--lr 1e-9 --tol 0.1").end.epoch, 5.0);
    assert_eq!(outcome(DATA, "--lr 1e-9 --tol 0.1 --batch full").end.epoch, 1.0);
}

#[test]
fn an_interruption_keeps_the_result_so_far() {
    struct Impatient(AtomicUsize);
    impl Observer for Impatient {
        fn on(&self, event: Event<'_>) {
            self.0.fetch_add(matches!(event, Event::Progress { .. }).into(), Ordering::Relaxed);
        }
        fn is_interrupted(&self) -> bool {
            self.0.load(Ordering::Relaxed) > 5
        }
    }
    for strategy in STRATEGIES {
        let config = config(DATA, &format!("--lr 0.002 --epochs 1e9 {strategy}"));
        let problem = Problem::load(&config).unwrap();
        let outcome = problem.train_observed(&config, &Impatient(0.into())).unwrap().outcome;
        assert_eq!(outcome.stop, Stop::Interrupted);
        assert!(outcome.end.gap.unwrap() < 1.0);
    }
}

#[test]
fn far_more_workers_than_cores_finish_with_a_warning() {
    let workers = 4 * std::thread::available_parallelism().unwrap().get().max(16);
    for strategy in ["hogwild", "sync"] {
        let outcome = outcome(
            DATA,
            &format!("--strategy {strategy} --workers {workers} --batch 1 --lr 0.01 --epochs 3"),
        );
        assert_eq!(outcome.stop, Stop::Epochs);
        assert!(outcome.warnings.iter().any(|warning| warning.kind == WarningKind::Oversubscribed));
    }
}

#[test]
fn the_search_for_the_optimum_changes_the_gap_and_nothing_else() {
    let run =
        |search| outcome(DATA, &format!("--loss huber --lr 0.01 --epochs 1 --optimum {search}"));
    let [auto, exact, none] = ["auto", "exact", "none"].map(run);
    assert!(auto.end.gap.is_some() && auto.optimum == exact.optimum);
    assert_eq!((none.optimum, none.end.gap, none.end.objective), (None, None, auto.end.objective));
}
