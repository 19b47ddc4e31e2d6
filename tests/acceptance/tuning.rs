//! The search for a step size, what shortens the wait for a result, and `--intercept-step`.

use sgdlab::{Problem, WarningKind};

use crate::support::{SPARSE, Sandbox, assert_close, config, outcome, parameters};

/// Just large enough for the thin trace and the shorter search.
const LARGE: &str = "synth:gaussian:rows=100000:features=200";

#[test]
fn trials_that_run_alone_drop_the_losers_early_and_bracket_the_best() {
    let problem = Problem::load(&config(LARGE, "")).unwrap();
    let tuned = |flags: &str| {
        // Clipping keeps the trials out of lanes.
        let outcome = problem
            .train(&config(LARGE, &format!("--epochs 2 --clip 1e30 {flags}")))
            .unwrap()
            .outcome;
        (outcome.lr.unwrap(), outcome.tuning.unwrap().trials)
    };
    // Pinning has each trial run by itself.
    let (lr, trials) = tuned("");
    assert_eq!((lr, trials.clone()), tuned("--pin compact"));

    let mut finalists: Vec<_> = trials.iter().filter(|trial| trial.epochs == 2.0).collect();
    finalists.sort_by(|a, b| a.lr.total_cmp(&b.lr));
    let at = finalists.iter().position(|trial| trial.lr == lr).unwrap();
    for neighbour in [at - 1, at + 1] {
        assert!(finalists[neighbour].tail_objective > finalists[at].tail_objective);
    }
    assert!(trials.iter().any(|trial| trial.epochs == 0.5));
}

#[test]
fn a_feature_of_one_class_shows_at_once_that_there_is_no_optimum() {
    let sandbox = Sandbox::new();
    // The first feature says nothing. The far one makes every pass over the parameters long.
    let rows: String = (0..60).map(|row| format!("{} 1:{}\n", row % 3, 1 + row % 5)).collect();
    let file = sandbox.write("rows.svm", rows + "0 1:1 3500000:1\n");
    let run = outcome(&file, "--model softmax --lr 0.1 --epochs 0.1");
    let why = run.warnings.iter().find(|warning| warning.kind == WarningKind::NoGap).unwrap();
    assert!(run.optimum.is_none() && why.message.contains("feature 3500000 tells"), "{why}");
}

#[test]
fn a_small_problem_with_such_a_feature_keeps_the_limit_as_its_optimum() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("rows.svm", "1 1:1\n0 1:1\n1 1:1\n0 1:1\n1 9:1\n");
    let optimum = outcome(&file, "--loss logistic --lr 0.1").optimum.unwrap();
    assert!((optimum.objective - 0.8 * 2f64.ln()).abs() < 1e-9);
}

#[test]
fn the_intercept_step_scales_that_one_step_on_every_path() {
    for (data, prep) in [(SPARSE, ""), ("synth:year:rows=2000:features=5", "--prep scale")] {
        for (path, rows) in [
            ("--batch 1", 1),
            ("--batch 8", 8),
            ("--batch 8 --rule momentum", 8),
            ("--batch 300", 300),
            ("--batch 1 --strategy hogwild --workers 1", 1),
            ("--batch 8 --strategy sync --workers 2 --engine sim", 16),
        ] {
            let flags = format!("{prep} {path} --lr 0.001 --epochs {}", f64::from(rows) / 2000.0);
            let mut wanted = parameters(data, &format!("{flags} --init constant:value=0.5"));
            let intercept = wanted.last_mut().unwrap();
            assert_ne!(*intercept, 0.5);
            *intercept = 0.5 + 4.0 * (*intercept - 0.5);
            let found =
                parameters(data, &format!("{flags} --init constant:value=0.5 --intercept-step 4"));
            assert_close(&found, &wanted, 1e-5, &flags);
        }
    }
}

#[test]
fn tuning_chooses_the_intercept_step_and_a_given_step_size_keeps_its_meaning() {
    let flags = "--loss logistic --l2 1e-3 --batch 1 --epochs 10";
    let (chosen, whole) =
        (outcome(SPARSE, flags), outcome(SPARSE, &format!("{flags} --intercept-step 1")));
    let factor = chosen.tuning.as_ref().unwrap().intercept_step.unwrap();
    assert!(factor < 0.1 && chosen.end.tail_gap < whole.end.tail_gap);
    assert!(chosen.advice.is_empty() && whole.advice.is_empty());
    let again = sgdlab::train(&sgdlab::Config::from_json(&chosen.config).unwrap()).unwrap();
    assert_eq!(again.outcome.end.objective, chosen.end.objective);

    let given = outcome(SPARSE, &format!("{flags} --lr {}", whole.lr.unwrap()));
    assert_eq!(given.end.objective, whole.end.objective);
    assert!(given.advice[0].contains(&format!("--intercept-step {factor}")));
    for other in ["--no-intercept", "--rule adagrad", "--storage dense"] {
        assert!(outcome(SPARSE, &format!("{flags} --lr 0.1 {other}")).advice.is_empty());
    }
    let sandbox = Sandbox::new();
    let study =
        sandbox.run(&format!("compare {SPARSE} {flags} --rule sgd,adagrad --repeats 1 --out s"));
    assert!(study.code == 0 && !study.out.contains("intercept-step"), "{}", study.out);
    let report = sgdlab::Report::load(sandbox.path("s")).unwrap();
    assert_eq!(report.cells()[0].runs[0].config["intercept-step"], factor);
    sandbox
        .run("train --rule adam --intercept-step 0.1")
        .assert_refused(2, &["--intercept-step", "sgd"]);
}

/// Its value falls with each step, so larger steps end lower. But past 0.004, most seeds are thrown off.
struct Unstable;

impl sgdlab::Objective for Unstable {
    fn parameters(&self) -> usize {
        // So many that a finalist has one seed.
        8000
    }

    fn rows(&self) -> Option<usize> {
        Some(10_000)
    }

    fn value(&self, w: &[f32]) -> sgdlab::Result<f64> {
        let (lr, draw) = (f64::from(w[0]) / 100.0, f64::from(w[1] / w[0].max(1e-30)));
        Ok(if lr > 0.012 || (lr > 0.004 && draw > 0.3) { 0.5 } else { 1.0 / (1.0 + 1e6 * lr) })
    }

    fn gradient(
        &self,
        w: &[f32],
        sample: &sgdlab::Sample<'_>,
        g: &mut [f32],
    ) -> sgdlab::Result<()> {
        // The ratio of the parameters keeps a number that the first row drew.
        let draw = if w[0] == 0.0 {
            (sample.rows().unwrap()[0] % 1000) as f32 / 1000.0
        } else {
            w[1] / w[0]
        };
        g.fill(0.0);
        (g[0], g[1]) = (-1.0, -draw);
        Ok(())
    }
}

#[test]
fn a_step_that_wins_on_one_lucky_seed_is_not_chosen() {
    let mut lucky = 0;
    for seed in 0..8 {
        let flags = format!("--batch 100 --updates 100 --seed {seed}");
        let config = crate::support::settings(&flags)
            .data(sgdlab::AnyObjective::new("unstable", Unstable).into());
        let outcome = sgdlab::train(&config).unwrap().outcome;
        let trials = outcome.tuning.unwrap().trials;
        lucky += trials
            .iter()
            .filter(|trial| trial.lr > 0.004 && trial.tail_objective < Some(1e-3))
            .count();
        assert_eq!(outcome.lr, Some(0.003), "{seed}: {trials:?}");
    }
    assert!(lucky > 0);
}
