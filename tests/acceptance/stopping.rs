//! Every reason to stop, under every strategy.

use std::sync::atomic::{AtomicUsize, Ordering};

use sgdlab::{Event, Observer, Problem, Stop, WarningKind};

use crate::support::{config, outcome};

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
