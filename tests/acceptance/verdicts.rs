//! Verdicts that a user would publish: converged, diverged, tuned, faster.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::Value;
use sgdlab::ndarray::{Array1, Array2};
use sgdlab::{Event, Observer, Outcome, Problem, Stop, VectorLevel, WarningKind};

use crate::support::{SPARSE, Sandbox, config, fixture, outcome, parameters, settings};

const GAUSSIAN: &str = "synth:gaussian:rows=200:features=5";
/// Correlated columns, on which momentum swings.
const YEAR: &str = "synth:year:rows=256:features=12";

fn warns(outcome: &Outcome, words: &str) -> bool {
    outcome.warnings.iter().any(|warning| warning.message.contains(words))
}

#[test]
fn a_rise_a_swing_or_an_epoch_without_an_update_is_not_convergence() {
    let run = |flags: &str| outcome(YEAR, &format!("--epochs 10000 --tol 1e-7 {flags}"));
    for flags in ["--batch full --lr 0.6", "--batch 200 --lr 0.6"] {
        assert_eq!(run(flags).stop, Stop::Diverged, "{flags}");
    }
    for flags in [
        "--lr 0.1",
        "--rule momentum --lr 0.3",
        "--rule adam --lr 0.3",
        "--engine sim --strategy async:buffer=16 --lr 0.05",
    ] {
        let outcome = run(&format!("--batch full {flags}"));
        assert_eq!(outcome.stop, Stop::Tolerance, "{flags}");
        assert!(outcome.end.gap.unwrap() < 1e-4, "{flags}: {:?}", outcome.end);
    }
}

#[test]
fn a_step_tuned_for_the_target_does_not_diverge_after_it() {
    let (sandbox, data) = (Sandbox::new(), fixture("contrast.csv"));
    let line =
        format!("compare {data} --batch full --rule sgd,nesterov --epochs 200 --repeats 1 --json");
    let report = sandbox.run(&line).json();
    for cell in report["cells"].as_array().unwrap() {
        assert_eq!((&cell["reached"], &cell["stable"]), (&1.into(), &true.into()), "{cell}");
    }
}

#[test]
fn a_run_that_stops_at_the_target_is_tuned_for_it_whatever_its_budget() {
    for (data, most_epochs) in [(GAUSSIAN, 10.0), (YEAR, 400.0)] {
        let outcome = outcome(data, "--stop-at-target --epochs 1e9");
        let tuning = outcome.tuning.unwrap();
        assert_eq!((outcome.stop, &*tuning.tuned_for), (Stop::Target, "target"));
        assert!(outcome.end.epoch < most_epochs && tuning.epochs < 20_000.0, "{:?}", outcome.end);
    }
}

#[test]
fn a_speed_up_has_no_interval_without_enough_repeats() {
    let scale = |flags: &str| {
        Sandbox::new()
            .run(&format!("scale {GAUSSIAN} --engine sim --strategy sync --workers 4 {flags}"))
    };
    let last = |flags| scale(flags).json()["cells"].as_array().unwrap().last().unwrap().clone();
    let (few, enough) = (last("--repeats 2 --json"), last("--repeats 3 --json"));
    assert!(few["speedup"].is_f64() && few["speedup_low"].is_null(), "{few}");
    assert!(enough["speedup_low"].is_f64() && enough["speedup_high"].is_f64(), "{enough}");
    let text = scale("--repeats 1").out;
    assert!(!text.contains("90%") && text.contains("fewer than 3 --repeats"), "{text}");
}

#[test]
fn a_staleness_table_says_which_step_each_figure_belongs_to() {
    let line = format!(
        "staleness {GAUSSIAN} --delay 0 --compute fixed --epochs 100 --lr 0.01,0.05 --repeats 1"
    );
    let text = Sandbox::new().run(&line).out;
    let header = text.lines().nth(1).unwrap();
    let under = |heading: &str| {
        text.lines().nth(2).unwrap()[header.find(heading).unwrap()..].split(' ').next().unwrap()
    };
    assert_eq!([under("step with the least"), under("step soonest")], ["0.01", "0.05"], "{text}");
}

#[test]
fn a_recorded_hogwild_run_and_its_replay_have_the_same_staleness() {
    for flags in ["", "--shard shared", "--compute exp:mean=20us"] {
        let flags =
            format!("--strategy hogwild --workers 2 --batch 1 --lr 0.001 --epochs 30 {flags}");
        let real = sgdlab::train(&config(GAUSSIAN, &flags).keep_record(true)).unwrap();
        let replay = sgdlab::train(&settings("").replay(real.record.unwrap())).unwrap();
        let [real, replay] = [real.outcome, replay.outcome].map(|run| run.staleness.unwrap());
        assert_eq!((real.distribution, real.sampled), (replay.distribution, false), "{flags}");
    }
}

#[test]
fn a_replay_does_not_lend_its_step_size_or_change_its_rounding_in_silence() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!(
        "train {GAUSSIAN} --delay 2 --lr 0.00123 --vector-level portable --record r.json"
    ));
    let report = sandbox.run("compare --replay r.json --rule sgd,adam --json").json();
    for cell in report["cells"].as_array().unwrap() {
        assert!(cell["lr"].as_f64().unwrap() > 0.003, "{cell}");
    }
    assert!(sandbox.run("train --replay r.json --rule adam").err.contains("--lr auto"));
    assert_eq!(sandbox.run("train --replay r.json").err, "");

    let mut record: Value = serde_json::from_str(&sandbox.read("r.json")).unwrap();
    assert_eq!(record["vector_level"], "portable");
    record["config"].as_object_mut().unwrap().remove("vector-level");
    sandbox.write("r.json", record.to_string());
    let is_warned = sandbox.run("train --replay r.json").err.contains("--vector-level portable");
    assert_eq!(is_warned, VectorLevel::available().len() > 1);
}

#[test]
fn a_diverged_run_has_no_score_and_its_advice_can_be_followed() {
    for (data, flags) in [
        (SPARSE, ""),
        (GAUSSIAN, "--prep none"),
        (GAUSSIAN, "--strategy hogwild --workers 9 --shard shared"),
        ("synth:ratings:rows=2000", "--model mf"),
    ] {
        let flags = format!("--test-fraction 0.2 --lr 1000 {flags}");
        let outcome = outcome(data, &flags);
        assert_eq!((outcome.stop, outcome.end.test), (Stop::Diverged, None), "{data}");
        let warning = outcome.warnings.iter().find(|warning| warning.kind == WarningKind::Diverged);
        let words: Vec<&str> = warning.unwrap().message.split([' ', ';', ',']).collect();
        for advice in
            words.windows(2).filter(|pair| pair[0].starts_with("--") && !pair[1].is_empty())
        {
            let followed = config(data, &flags).set(&advice[0][2..], advice[1]).unwrap();
            assert!(sgdlab::train(&followed).is_ok(), "{data}: {advice:?}");
        }
    }
}

#[test]
fn a_gradient_keeps_five_digits_however_many_rows_or_workers_it_sums() {
    const ROWS: usize = 300_000;
    let x = Array2::from_shape_fn((ROWS, 1), |(row, _)| 1.0 + (row % 7) as f32);
    let y = Array1::from_shape_fn(ROWS, |row| 1990.0 + (row % 21) as f32);
    let mean = |term: &dyn Fn(usize) -> f64| (0..ROWS).map(term).sum::<f64>() / ROWS as f64;
    let exact =
        [mean(&|row| 2.0 * f64::from(x[[row, 0]] * y[row])), mean(&|row| 2.0 * f64::from(y[row]))];
    for storage in ["dense", "sparse"] {
        let problem = settings(&format!("--prep none --storage {storage}"));
        let problem =
            Problem::from_rows(&sgdlab::Rows::dense(x.view()).labels(y.iter().copied()), &problem)
                .unwrap();
        for workers in ["", "--engine sim --strategy sync --workers 100000"] {
            let run = settings(&format!("--batch full --lr 0.001 --epochs 1 {workers}"));
            let model = problem.train(&run).unwrap().model;
            for (step, exact) in [model.weights()[0], model.intercept()].into_iter().zip(exact) {
                assert!((step / 0.001 / exact - 1.0).abs() < 1e-5, "{storage} {workers}: {step}");
            }
        }
    }
}

#[test]
fn a_large_batch_in_pieces_is_the_mean_of_small_ones_for_every_model() {
    for (data, model) in [
        ("synth:sparse:rows=2000:features=20000:non-zeros=5:skew=0", "linear"),
        (SPARSE, "mlp:hidden=4"),
        (SPARSE, "softmax"),
        ("synth:ratings:rows=2000", "mf"),
    ] {
        let run = |flags| {
            parameters(data, &format!("--model {model} --lr 0.1 --epochs 2 --order cyclic {flags}"))
        };
        let pieces = run("--strategy sync --engine sim --workers 5 --batch 200 --shard shared");
        crate::support::assert_close(&run("--batch 1000"), &pieces, 1e-5, model);
    }
}

#[test]
fn a_study_warns_that_local_steps_weigh_differently_without_a_buffer() {
    let warning = |strategies: &str| {
        let line = format!(
            "compare {GAUSSIAN} --engine sim --local-steps 2 --lr 0.01 --repeats 1 --strategy {strategies}"
        );
        Sandbox::new().run(&line).err.contains("1/K")
    };
    assert!(warning("async,async:buffer=2") && !warning("async:buffer=2,async:buffer=4"));
}

#[test]
fn a_parameter_server_evaluates_and_reports_with_the_clock_stopped() {
    struct Slow(Mutex<Duration>);
    impl Observer for Slow {
        fn on(&self, _: Event<'_>) {
            let began = Instant::now();
            std::thread::sleep(Duration::from_millis(5));
            *self.0.lock().unwrap() += began.elapsed();
        }
    }
    for flags in ["async", "ssp:bound=1", "async --stop-at-target"] {
        let config =
            config(GAUSSIAN, &format!("--workers 2 --batch 4 --lr 0.01 --strategy {flags}"));
        let (problem, slow, began) =
            (Problem::load(&config).unwrap(), Slow(Mutex::default()), Instant::now());
        let outcome = problem.train_observed(&config, &slow).unwrap().outcome;
        let parts = outcome.end.seconds
            + outcome.overheads.evaluation
            + slow.0.lock().unwrap().as_secs_f64();
        assert!(parts <= began.elapsed().as_secs_f64(), "{flags}: some time was counted twice");
    }
}

#[test]
fn a_thousand_threads_and_a_line_search_that_barely_shrinks_both_end() {
    for flags in [
        "--strategy hogwild --workers 1024 --shard shared --lr 0.01 --epochs 1",
        "--strategy sync --workers 512 --batch 1 --shard shared --lr 0.01 --epochs 1",
        "--schedule armijo:shrink=0.999999999999 --lr 1000 --epochs 2",
    ] {
        let outcome = outcome(GAUSSIAN, flags);
        assert!(outcome.stop == Stop::Epochs && outcome.end.gap.unwrap() < 1.0, "{flags}");
    }
}

#[test]
fn a_result_says_where_its_workers_were_pinned() {
    let run =
        |pin| outcome(GAUSSIAN, &format!("--strategy async --workers 2 --lr 0.01 --pin {pin}"));
    assert_eq!(run("none").pinned, None);
    let pinned = run("compact");
    let cpus = pinned.pinned.as_ref().unwrap();
    assert_eq!((cpus.len(), cpus.contains(&None)), (2, warns(&pinned, "--pin failed")));
}

#[test]
fn other_names_for_a_method_point_to_its_flags() {
    let sandbox = Sandbox::new();
    sandbox.run("train --rule gd").assert_refused(2, &["--batch full"]);
    sandbox.run("train --strategy locked").assert_refused(2, &["async"]);
}
