//! Validation rows, early stopping, and what the test rows may not do.

use sgdlab::{Fitted, Prediction, Stop, TestScore, WarningKind};

use crate::support::{SPARSE, Sandbox, assert_close, outcome, real, train};

/// Few noisy rows of many features, which are easy to overfit.
const FEW: &str = "synth:gaussian:rows=200:features=80:noise=2";
const OVERFITTING: &str =
    "--validation-fraction 0.3 --test-fraction 0.2 --batch 8 --lr 0.003 --epochs 200";

#[test]
fn points_have_scores_and_the_last_has_the_final_ones() {
    for (data, flags) in [
        (FEW, "--l2 0.1"),
        (SPARSE, "--loss logistic --l2 0.01 --strategy async --workers 2"),
        (FEW, "--model mlp:hidden=3"),
    ] {
        let run = outcome(
            data,
            &format!(
                "{flags} --validation-fraction 0.25 --test-fraction 0.2 --lr 0.001 --epochs 3"
            ),
        );
        assert_eq!([3 * run.data.validation_rows, 3 * run.data.test_rows], [run.data.rows; 2]);
        assert!(
            run.trace.iter().all(|point| point
                .train
                .and(point.validation)
                .and(point.test)
                .is_some()),
            "{flags}"
        );
        let last = run.trace.last().unwrap();
        assert_eq!(
            [last.validation, last.test],
            [run.end.validation, run.end.test].map(|score| score.map(TestScore::value))
        );
    }
    let plain = outcome(FEW, "--test-fraction 0.2 --lr 0.001");
    assert_close(
        &[plain.trace[9].train.unwrap().powi(2)],
        &[plain.trace[9].objective],
        1e-9,
        "training",
    );
    let costly = outcome(
        "synth:gaussian:rows=20000:features=50",
        "--test-fraction 0.5 --lr 0.001 --epochs 3",
    );
    let scored = costly.trace.iter().filter(|point| point.test.is_some()).count();
    assert!(
        scored >= 12
            && 4 * scored < costly.trace.len()
            && costly.trace.last().unwrap().test.is_some()
    );
}

#[test]
fn early_stopping_keeps_the_best_model() {
    let sandbox = Sandbox::new();
    sandbox.run("data synth gaussian:rows=60:features=80:noise=2:seed=9 --out held.csv");
    let held = sandbox.path("held.csv").display().to_string();
    for strategy in ["serial", "hogwild --workers 2", "async --workers 2", "sync --engine sim"] {
        let run = train(
            FEW,
            &format!(
                "--validation {held} --batch 8 --lr 0.003 --epochs 500 --early-stop 3 --strategy {strategy}"
            ),
        );
        let (end, trace) = (run.outcome.end, &run.outcome.trace);
        let (epoch, best) = (end.best_epoch.unwrap(), end.validation.unwrap().value());
        assert!(
            run.outcome.stop == Stop::EarlyStop
                && end.epoch >= epoch + 3.0
                && end.epoch < epoch + 5.5,
            "{strategy}: {end:?}"
        );
        assert!(
            trace
                .iter()
                .filter(|point| point.epoch <= epoch + 3.0)
                .all(|point| point.validation >= Some(best))
        );
        assert_eq!(
            trace.iter().find(|point| point.epoch == epoch).unwrap().objective,
            end.objective
        );
        let labels = sandbox
            .read("held.csv")
            .lines()
            .map(|line| line.split(',').next().unwrap().parse().unwrap())
            .collect::<Vec<f64>>();
        let error = |(row, label): (&Prediction<'_>, &f64)| {
            if let Prediction::Value(value) = row { (value - label).powi(2) } else { f64::NAN }
        };
        let squares: f64 = run
            .model
            .predict(&held.parse().unwrap())
            .unwrap()
            .rows
            .iter()
            .zip(&labels)
            .map(error)
            .sum();
        assert_close(&[(squares / 60.0).sqrt()], &[best], 1e-4, strategy);
    }
}

#[test]
fn the_test_rows_steer_nothing() {
    let sandbox = Sandbox::new();
    let runs = [1, 2].map(|seed| {
        sandbox.run(&format!(
            "data synth gaussian:rows=50:features=80:noise={seed}0:seed={seed} --out test.csv"
        ));
        train(
            FEW,
            &format!(
                "--test {} --validation-fraction 0.3 --early-stop 2",
                sandbox.path("test.csv").display()
            ),
        )
    });
    assert_eq!(runs[0].model.weights(), runs[1].model.weights());
    let (tuning, lr) = (runs[0].outcome.tuning.as_ref().unwrap(), runs[0].outcome.lr);
    let best = tuning
        .trials
        .iter()
        .filter(|trial| trial.validation.is_some())
        .min_by(|a, b| a.validation.partial_cmp(&b.validation).unwrap());
    assert_eq!((&*tuning.tuned_for, best.map(|trial| trial.lr)), ("validation", lr));
    for line in
        ["train --early-stop 2", "train --tune-for validation", "compare --rank-by validation"]
    {
        sandbox
            .run(&format!("{line} {FEW} --test test.csv"))
            .assert_refused(2, &["--validation-fraction"]);
    }
}

#[test]
fn a_model_that_is_worse_than_a_constant_is_warned_of() {
    let warned = |data, flags: &str| {
        outcome(data, flags)
            .warnings
            .into_iter()
            .find(|warning| warning.kind == WarningKind::HeldOut)
    };
    let message = warned(FEW, OVERFITTING).unwrap().message;
    assert!(
        message.contains("mean training label") && message.contains("--early-stop"),
        "{message}"
    );
    assert_eq!(warned("synth:gaussian:rows=2000:features=5", "--test-fraction 0.2"), None);
    let sandbox = Sandbox::new();
    let (rows, test) =
        (sandbox.write("a.csv", "1,1\n1,2\n0,-3\n"), sandbox.write("b.csv", "1,-3\n1,1\n"));
    let message =
        warned(&rows, &format!("--loss logistic --l2 0.01 --test {test}")).unwrap().message;
    assert!(
        message.contains("accuracy is 0.5") && message.contains("commonest training class gives 1"),
        "{message}"
    );
}

#[test]
fn a_study_ranks_by_validation_and_saves_its_winner() {
    let sandbox = Sandbox::new();
    let line =
        format!("compare {FEW} {OVERFITTING} --l2 0,3 --repeats 2 --rank-by validation --out out");
    let report = sandbox.run(&format!("{line} --save-model best.json --json")).json();
    assert!(
        report["findings"][0].as_str().unwrap().starts_with("Best on the validation rows: l2 3"),
        "{report}"
    );
    assert!(
        report["cells"][1]["validation_rmse"].as_f64()
            < report["cells"][0]["validation_rmse"].as_f64()
    );
    let runs = [0, 1]
        .map(|seed| train(FEW, &format!("{OVERFITTING} --l2 3 --split-seed 0 --seed {seed}")));
    let best = runs
        .iter()
        .min_by_key(|run| run.outcome.end.validation.unwrap().value().to_bits())
        .unwrap();
    assert_eq!(Fitted::load(sandbox.path("best.json")).unwrap().weights(), best.model.weights());
    assert!(sandbox.read("out/figures/held-out.svg").contains("validation"));
    sandbox
        .run(&format!("{line} --save-model out/summary.csv"))
        .assert_refused(2, &["summary.csv"]);
}

#[test]
#[ignore = "needs the real data"]
fn early_stopping_rescues_a_network_on_the_year_rows() {
    let flags = format!("--test {} --model mlp --rule adam", real("year/test.txt"));
    let overfitted = outcome(&real("year/train.txt"), &format!("{flags} --lr 0.003 --epochs 100"));
    assert!(
        overfitted.warnings.iter().any(|warning| warning.kind == WarningKind::HeldOut
            && warning.message.contains("gives 11.4."))
    );
    let stopped = outcome(
        &real("year/train.txt"),
        &format!("{flags} --validation-fraction 0.15 --early-stop 3 --tune-for validation"),
    );
    assert!(stopped.end.test.unwrap().value() <= 9.85, "{:?}", stopped.end);
}

/// With 300 rows in `a.csv`, others in `b.csv`, and both in `ab.csv`.
fn with_two_samples() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, seed) in [("a", 1), ("b", 2)] {
        sandbox
            .run(&format!("data synth gaussian:rows=300:features=3:seed={seed} --out {name}.csv"));
    }
    sandbox.write("ab.csv", sandbox.read("a.csv") + &sandbox.read("b.csv"));
    sandbox
}

#[test]
fn only_the_same_split_or_other_rows_may_be_held_out() {
    let sandbox = with_two_samples();
    let train = |flags: &str| sandbox.run(&format!("train --lr 0.01 --epochs 1 {flags}"));
    let reversed: Vec<_> = sandbox.read("a.csv").lines().rev().map(str::to_owned).collect();
    sandbox.write("reversed.csv", reversed.join("\n"));
    train("a.csv --test-fraction 0.2 --validation-fraction 0.1 --seed 3 --save-model m.json");
    for flags in [
        "a.csv",
        "a.csv --test b.csv",
        "a.csv --test-fraction 0.2 --seed 3 --storage sparse",
        "a.csv --test-fraction 0.2 --validation-fraction 0.1 --split-seed 3 --seed 4 --limit 50",
        "b.csv --test-fraction 0.2",
    ] {
        let ran = train(&format!("{flags} --init m.json"));
        assert_eq!(ran.code, 0, "{flags}: {}", ran.err);
    }
    let split = "--test-fraction 0.2 --validation-fraction 0.1 --split-seed 3";
    for flags in [
        "a.csv --test-fraction 0.2",
        "a.csv --test-fraction 0.01 --storage sparse",
        "a.csv --test-fraction 0.3 --seed 3",
        "a.csv --validation-fraction 0.1 --seed 3",
        "a.csv --test-fraction 0.2 --validation-fraction 0.2 --seed 3",
        "reversed.csv --test-fraction 0.2 --seed 3",
        "ab.csv --test-fraction 0.2 --seed 3",
    ] {
        train(&format!("{flags} --init m.json")).assert_refused(1, &["was trained on", split]);
    }
    let study =
        "compare a.csv --lr 0.01,0.1 --epochs 1 --repeats 3 --init m.json --test-fraction 0.2";
    sandbox.run(study).assert_refused(1, &[split]);
    assert_eq!(sandbox.run(&format!("{study} --split-seed 3 --save-model best.json")).code, 0);
}

#[test]
fn a_model_remembers_every_training_that_led_to_it() {
    let sandbox = with_two_samples();
    let train = |flags: &str| sandbox.run(&format!("train --lr 0.01 --epochs 1 {flags}"));
    train("a.csv --save-model a.json");
    train("b.csv --init a.json --test-fraction 0.2 --save-model b.json");
    assert_eq!(train("b.csv --init b.json --test-fraction 0.2").code, 0);
    train("a.csv --init b.json --test-fraction 0.2").assert_refused(1, &["held none out"]);
}

#[test]
fn rows_that_recur_are_not_taken_for_the_same_data() {
    let sandbox = Sandbox::new();
    for (name, step) in [("a", 1), ("b", 7)] {
        let row = |at: usize| format!("{},{}\n", at * step % 3, at * step % 5);
        sandbox.write(&format!("{name}.csv"), (0..200).map(row).collect::<String>());
    }
    sandbox.run("train a.csv --save-model m.json");
    assert_eq!(sandbox.run("train b.csv --init m.json --test-fraction 0.2").code, 0);
}

#[test]
fn a_model_of_an_earlier_release_needs_its_split_named() {
    let sandbox = Sandbox::with_released_files();
    let line = "train rows.csv --one-hot colour --missing mean --init runs/spares.model.json";
    sandbox.run(&format!("{line} --test-fraction 0.25")).err.find("--split-seed").unwrap();
    for flags in ["", "--test-fraction 0.25 --split-seed 0"] {
        assert_eq!(sandbox.run(&format!("{line} {flags}")).code, 0);
    }
}
