//! Runs that share their passes, one to a vector lane, against the same runs alone.

use sgdlab::{Config, Outcome, Problem, Stop, Study, StudyKind};

use crate::support::{RULES, SPARSE, config, outcome};

const DENSE: &str = "synth:gaussian:rows=600:features=21";

/// Makes a simulated grid, repeats each of its runs alone, and returns them.
#[track_caller]
fn assert_equal_alone(data: &str, flags: &str, lrs: &str) -> Vec<Outcome> {
    let set = |study: Study, flag: &str| {
        let (name, value) = flag.trim().split_once(' ').unwrap_or((flag.trim(), "true"));
        study.set(name, value).unwrap()
    };
    let all = format!("--data {data} --epochs 2 {flags} --lr {lrs}");
    let study = all.split("--").skip(1).fold(Study::new(StudyKind::Compare), set);
    let folder = tempfile::tempdir().unwrap();
    let report = study.repeats(1).unwrap().execute(&folder, &()).unwrap();
    let runs: Vec<Outcome> = report.cells().iter().map(|cell| cell.runs[0].clone()).collect();
    assert_eq!(runs.len(), lrs.split(',').count(), "{flags}");
    for run in &runs {
        let alone = sgdlab::train(&Config::from_json(&run.config).unwrap()).unwrap().outcome;
        let case = format!("{data} {flags} at {:?}", run.lr);
        assert_eq!(
            (run.stop, run.trace.len(), &run.staleness),
            (alone.stop, alone.trace.len(), &alone.staleness),
            "{case}"
        );
        for (own, theirs) in run.trace.iter().zip(&alone.trace) {
            assert_eq!(
                (own.updates, own.seconds, own.bytes),
                (theirs.updates, theirs.seconds, theirs.bytes),
                "{case}"
            );
            let is_close =
                |a: f64, b: f64| (a - b).abs() <= 1e-4 * b.abs() || run.stop == Stop::Diverged;
            assert!(is_close(own.objective, theirs.objective), "{case}: {own:?} {theirs:?}");
            assert!(is_close(own.lr.unwrap(), theirs.lr.unwrap()), "{case}");
        }
    }
    runs
}

#[test]
fn each_lane_equals_its_lone_run_under_every_rule() {
    for rule in RULES {
        assert_equal_alone(
            DENSE,
            &format!("--rule {rule} --delay 3 --batch 13 --l2 0.1 --l1 0.01"),
            "1e-3,2e-3,5e-3",
        );
        assert_equal_alone(
            SPARSE,
            &format!("--rule {rule} --delay 3 --batch 5 --l2 0.01 --loss logistic"),
            "1e-3,2e-3,5e-3",
        );
    }
}

#[test]
fn each_lane_equals_its_lone_run_on_every_cluster() {
    for flags in [
        "--strategy serial --batch 1 --l2 0.01",
        "--strategy serial --batch 300 --no-intercept --schedule cosine",
        "--strategy sync --workers 3 --bandwidth 1Gbit --average poly --loss huber",
        "--strategy sync:spare=1 --workers 4 --compute exp --warmup 1",
        "--strategy sync --workers 3 --local-steps 4 --outer-rule momentum --batch 2",
        "--strategy async:max-staleness=2 --workers 5 --compute exp --compensate inverse --batch 3",
        "--strategy async:buffer=2 --workers 5 --availability up=1ms:down=0.1ms --l2 0.01 --intercept-step 0.3",
        "--strategy async --workers 3 --compensate dc --max-seconds 0.0003 --nonconvex 0.01",
    ] {
        for (data, lrs) in [
            (DENSE, "1e-3,2e-3,5e-3"),
            (SPARSE, "0.01,0.02,0.05"),
            (SPARSE, "0.01,0.02,0.03,0.05,0.07"),
        ] {
            assert_equal_alone(data, &format!("--engine sim {flags}"), lrs);
        }
    }
}

#[test]
fn a_lane_that_ends_leaves_the_others_alone() {
    let flags = "--strategy async --workers 4 --engine sim --compute exp --batch 2 --target-gap 0.1 --stop-at-target";
    let runs = assert_equal_alone(DENSE, flags, "1e-6,0.005,30,1e30");
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| run.stop)),
        [Stop::Epochs, Stop::Target, Stop::Diverged, Stop::Diverged]
    );
}

#[test]
fn a_grid_may_have_more_step_sizes_than_there_are_lanes() {
    let lrs = Vec::from_iter((1..=19).map(|at| format!("{at}e-4"))).join(",");
    assert_equal_alone(DENSE, "--delay 2 --vector-level portable", &lrs);
}

#[test]
fn the_tuner_finds_in_lanes_what_it_finds_one_by_one() {
    let wide = "synth:sparse:rows=3000:features=20000:non-zeros=10";
    for (data, flags) in
        [(DENSE, ""), (DENSE, "--strategy sync --workers 2"), (wide, "--loss logistic --l2 1e-3")]
    {
        let problem = Problem::load(&config(data, flags)).unwrap();
        let tuned =
            |more| problem.train(&config(data, &format!("{flags} {more}"))).unwrap().outcome;
        // Clipping, though it never binds, has each trial run by itself.
        let (together, alone) = (tuned("--epochs 5"), tuned("--epochs 5 --clip 1e30"));
        let finalists = |run: &Outcome| {
            let trials =
                run.tuning.clone().unwrap().trials.into_iter().filter(|trial| trial.epochs == 5.0);
            Vec::from_iter(
                trials.map(|trial| (trial.lr, trial.tail_objective.unwrap_or(f64::INFINITY))),
            )
        };
        let (together, alone, lr) = (finalists(&together), finalists(&alone), alone.lr.unwrap());
        let score = |trials: &[(f64, f64)]| trials.iter().rfind(|trial| trial.0 == lr).unwrap().1;
        assert!(
            together.len() > alone.len() && (score(&together) / score(&alone) - 1.0).abs() < 1e-5,
            "{data} {flags}"
        );
    }
}

#[test]
fn the_scan_follows_the_best_step_far_from_where_it_starts() {
    let lr = |l2| {
        outcome(DENSE, &format!("--prep none --epochs 3 --init constant:value=1 --l2 {l2}"))
            .lr
            .unwrap()
    };
    assert!((1e-13..2e-12).contains(&lr("1e12")));
}
