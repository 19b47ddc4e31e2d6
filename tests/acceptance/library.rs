//! What only the library can do, and the figures that it derives.

use sgdlab::ndarray::{Array1, Array2, array};
use sgdlab::{AnyRule, Config, Error, Outcome, Problem, Rule, Strategy, WarningKind};

use crate::support::{assert_close, config, outcome, parameters};

const DATA: &str = "synth:year:rows=2000:features=12";

/// SGD that panics at one update.
struct FailsAt(u64);

impl Rule<0> for FailsAt {
    type Coefficients = f32;

    fn prepare(&self, lr: f32, t: u64) -> f32 {
        assert!(t != self.0, "the rule gave up");
        lr
    }

    fn step(lr: f32, g: f32, _: &mut [f32; 0]) -> f32 {
        lr * g
    }
}

#[test]
fn a_rule_from_outside_runs_like_a_built_in_one() {
    for flags in ["--batch 1", "--strategy sync --workers 2", "--strategy hogwild --workers 1"] {
        let flags = format!("{flags} --lr 0.001");
        let own = config(DATA, &flags).rule(AnyRule::new("mine", FailsAt(0)));
        let run = sgdlab::train(&own).unwrap();
        assert_eq!(run.model.weights(), &parameters(DATA, &flags)[..12]);
        assert_eq!(run.outcome.config["rule"], "mine");
    }
}

#[test]
fn a_worker_that_panics_ends_the_run_with_an_error() {
    for strategy in [Strategy::HOGWILD, Strategy::SYNC] {
        let config = config(DATA, "--lr 0.001 --workers 3").strategy(strategy);
        let error = sgdlab::train(&config.rule(AnyRule::new("fails", FailsAt(31)))).unwrap_err();
        assert!(matches!(&error, Error::Worker(cause) if cause.contains("gave up")), "{error}");
    }
}

#[test]
fn newton_solves_collinear_and_constant_columns_in_one_step_in_the_files_units() {
    let features = Array2::from_shape_fn((50, 4), |(row, column)| {
        let (a, b) = (row as f32, (row * row % 7) as f32);
        [a, 1000.0 * b, 2.0 * a, 5.0][column]
    });
    let labels: Array1<f32> = features.dot(&array![3.0, 0.002, 0.0, 0.0]) + 7.0;
    for prep in ["none", "center", "standardize", "whiten"] {
        let config = Config::new().rule("newton".parse().unwrap()).prep(prep.parse().unwrap());
        let problem = Problem::from_rows(
            &sgdlab::Rows::dense(features.view()).labels(labels.iter().copied()),
            &config,
        )
        .unwrap();
        let run = problem.train(&config).unwrap();
        assert_eq!(run.outcome.end.updates, 1);
        let (w, intercept) = (run.model.weights(), run.model.intercept());
        assert_close(
            &[w[0] + 2.0 * w[2], 1000.0 * w[1], intercept + 5.0 * w[3]],
            &[3.0, 2.0, 7.0],
            1e-3,
            prep,
        );
    }
}

#[test]
fn the_optimum_and_the_gap_follow_their_definitions() {
    // f = (w - 2)^2 + (b - 1)^2 + w^2 under l2 = 2, so w = 1, and a constant leaves 4.
    let (features, labels) = (array![[1.0], [-1.0]], array![3.0, -1.0]);
    for (no_intercept, optimum, baseline) in [(false, 2.0, 4.0), (true, 3.0, 5.0)] {
        let config = Config::new().l2(2.0).no_intercept(no_intercept).set("prep", "none").unwrap();
        let problem = Problem::from_rows(
            &sgdlab::Rows::dense(features.view()).labels(labels.iter().copied()),
            &config,
        )
        .unwrap();
        let outcome = problem.train(&config.lr(0.1).batch(2)).unwrap().outcome;
        let known = outcome.optimum.unwrap();
        let found = [known.objective, known.baseline.unwrap(), outcome.trace[0].gap.unwrap()];
        assert_close(&found, &[optimum, baseline, (5.0 - optimum) / 2.0], 1e-12, "optimum");
        assert!(outcome.end.gap.unwrap() < 1e-3);
    }
}

#[test]
fn a_constant_label_has_no_gap() {
    let (features, labels) = (array![[1.0], [2.0]], array![3.0, 3.0]);
    let problem = Problem::from_rows(
        &sgdlab::Rows::dense(features.view()).labels(labels.iter().copied()),
        &Config::new(),
    )
    .unwrap();
    let outcome = problem.train(&Config::new()).unwrap().outcome;
    assert_eq!((outcome.end.gap, outcome.to_target), (None, None));
    assert!(outcome.warnings.iter().any(|warning| warning.kind == WarningKind::NoGap));
}

#[test]
fn values_built_in_code_are_checked_like_flags() {
    for config in [Config::new().lr(-1.0), Config::new().batch(0), Config::new().epochs(f64::NAN)] {
        assert!(matches!(config.check(), Err(Error::Usage(_))), "{config:?}");
    }
    let problem = Problem::load(&config(DATA, "")).unwrap();
    assert!(problem.train(&Config::new().l2(1.0)).unwrap_err().to_string().contains("l2 is fixed"));
}

#[test]
fn the_search_brackets_the_step_size_on_any_scale() {
    for flags in
        ["", "--prep none", "--rule adadelta", "--batch full", "--tune-for target --target-gap 0.1"]
    {
        let outcome = outcome(DATA, &format!("--epochs 8 {flags}"));
        let (lr, tuning) = (outcome.lr.unwrap(), outcome.tuning.unwrap());
        let finalists: Vec<_> = tuning.trials.iter().filter(|trial| trial.epochs == 8.0).collect();
        assert!(
            finalists.iter().any(|trial| trial.lr < lr)
                && finalists.iter().any(|trial| trial.lr > lr)
        );
        assert_eq!(tuning.tuned_for == "target", flags.contains("target"));
        assert!(outcome.end.tail_gap.unwrap() < 0.9 * outcome.trace[0].gap.unwrap(), "{flags}");
    }
}

#[test]
fn a_result_reads_back_equal_even_if_it_diverged() {
    for flags in ["--test-fraction 0.1", "--lr 1e30 --test-fraction 0.1"] {
        let text = serde_json::to_string(&outcome(DATA, flags)).unwrap();
        assert_eq!(
            serde_json::to_string(&serde_json::from_str::<Outcome>(&text).unwrap()).unwrap(),
            text
        );
    }
}

#[test]
fn a_run_on_arrays_names_them_and_repeats_on_nothing_else() {
    let (features, labels) = (array![[1.0], [2.0], [4.0]], array![1.0, 3.0, 4.0]);
    let load = |labels: &Array1<f32>, config: &Config| {
        Problem::from_rows(
            &sgdlab::Rows::dense(features.view()).labels(labels.iter().copied()),
            config,
        )
    };
    let config = Config::new().lr(0.1).batch(1).keep_record(true);
    let problem = load(&labels, &config).unwrap();
    let run = problem.train(&config).unwrap();
    let again = Config::from_json(&run.outcome.config).unwrap();
    let replay = Config::new().replay(run.record.unwrap());
    for config in [again, replay] {
        assert!(sgdlab::train(&config).unwrap_err().to_string().contains("Problem::from_rows"));
        let repeated = load(&labels, &config).unwrap().train(&config).unwrap();
        assert_eq!(repeated.model.weights(), run.model.weights());
    }
    for (config, words) in [
        (Config::new().set("loss", "logistic"), "<arrays>, labels: every row has the same label"),
        (Config::new().set("label", "2"), "--label has no effect on arrays"),
    ] {
        let error = load(&array![1.0, 1.0, 1.0], &config.unwrap()).err().unwrap().to_string();
        assert!(error.contains(words), "{error}");
    }
}
