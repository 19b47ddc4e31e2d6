//! `--init`, `--clip`, `--warmup` and `--average`, under every strategy and engine.

use crate::methods::values;
use crate::support::{SPARSE, Sandbox, assert_close, config, fixture, outcome, parameters, train};

const DENSE: &str = "synth:year:rows=600:features=6";

#[test]
fn each_option_gives_serials_result_wherever_the_steps_are_serials() {
    let run = |data, flags: &str| {
        parameters(data, &format!("--order cyclic --lr 0.01 --epochs 2 {flags}"))
    };
    for option in [
        "--init normal",
        "--init constant:value=-1",
        "--clip 0.5",
        "--warmup 1.5",
        "--average poly",
        "--average uniform",
    ] {
        for (data, batch) in [(DENSE, 1), (DENSE, 12), (SPARSE, 1), (SPARSE, 12)] {
            let flags = format!("{option} --batch {batch}");
            let serial = run(data, &flags);
            assert_ne!(serial, run(data, &format!("--batch {batch}")), "{flags}");
            for strategy in ["hogwild", "sync", "async", "ssp:bound=0"] {
                for engine in ["threads", "sim"] {
                    let flags =
                        format!("{flags} --strategy {strategy} --engine {engine} --workers 1");
                    assert_close(&run(data, &flags), &serial, 2e-3, &flags);
                }
            }
            // Each worker clips its own part of a batch.
            if batch == 12 && !option.contains("clip") {
                let flags =
                    format!("{option} --strategy sync --workers 3 --batch 4 --shard shared");
                assert_close(&run(data, &flags), &serial, 2e-3, &flags);
            }
        }
    }
}

#[test]
fn averaging_removes_the_noise_of_a_large_step_under_real_parallelism() {
    for strategy in ["hogwild", "async", "sync", "sync:spare=1", "sync --local-steps 4"] {
        let flags = format!("--workers 2 --shard shared --batch 1 --lr 0.01 --strategy {strategy}");
        let gap = |average| {
            outcome("synth:gaussian:rows=2000:features=10", &format!("{flags} --average {average}"))
                .end
                .tail_gap
                .unwrap()
        };
        assert!(gap("poly") < gap("none") / 5.0, "{strategy}");
    }
}

#[test]
fn clipping_bounds_a_step_and_warm_up_follows_its_line() {
    let flags = "--prep none --batch full --lr 1 --epochs 1 --clip 0.25";
    let length = parameters(DENSE, flags).iter().map(|w| w * w).sum::<f64>().sqrt();
    assert!((length - 0.25).abs() < 1e-6, "{length}");
    for point in
        outcome(DENSE, "--batch 6 --lr 0.01 --warmup 2 --schedule inverse --epochs 4").trace
    {
        let wanted = 0.01 * ((point.epoch + 0.01) / 2.0).min(1.0) / (1.0 + point.epoch).sqrt();
        assert!((point.lr.unwrap() / wanted - 1.0).abs() < 3e-3, "{point:?}");
    }
}

#[test]
fn a_run_continues_exactly_where_a_saved_model_ended() {
    let (sandbox, classes) = (Sandbox::new(), fixture("classification.csv"));
    let path = sandbox.path("m.json");
    for (data, model) in [
        (DENSE, ""),
        (DENSE, "--prep whiten:keep=4"),
        (DENSE, "--no-intercept"),
        (DENSE, "--model mlp:hidden=3"),
        (SPARSE, "--prep unit-rows --loss logistic"),
        (&classes, "--model softmax"),
        ("synth:ratings:rows=600", "--model mf"),
    ] {
        let flags = format!("{model} --batch full --lr 0.01");
        let first = train(data, &format!("{flags} --epochs 3"));
        first.model.save(&path).unwrap();
        let second = train(data, &format!("{flags} --epochs 2 --init {}", path.display()));
        assert_close(
            &values(&second),
            &parameters(data, &format!("{flags} --epochs 5")),
            1e-3,
            model,
        );
        assert!(
            (second.outcome.trace[0].objective / first.outcome.end.objective - 1.0).abs() < 1e-6,
            "{model}"
        );
    }
}

#[test]
fn a_linear_model_continues_under_another_preparation_and_a_misfit_is_refused() {
    let sandbox = Sandbox::new();
    let saved = |data, flags: &str| {
        let run = train(data, &format!("{flags} --lr 0.001 --epochs 1"));
        run.model.save(sandbox.path("m.json")).unwrap();
        (run.outcome.end.objective, format!("--init {}", sandbox.path("m.json").display()))
    };
    let (objective, init) = saved(DENSE, "");
    for flags in ["--prep whiten --lr 0.001", "--prep center --lr 1e-9", "--rule newton"] {
        let start = outcome(DENSE, &format!("{init} {flags}")).trace[0].objective;
        assert!((start / objective - 1.0).abs() < 1e-5, "{flags}");
    }
    let refusal = |data, flags: &str| sgdlab::train(&config(data, flags)).unwrap_err().to_string();
    assert!(refusal(SPARSE, &init).contains("it has 6 features"));
    assert!(refusal(DENSE, &format!("{init} --model mlp")).contains("it is linear"));
    assert!(refusal(DENSE, &format!("{init} --prep unit-rows")).contains("unit-rows"));
    saved(DENSE, "--model mlp:hidden=2");
    assert!(
        refusal(DENSE, &format!("{init} --model mlp:hidden=2 --limit 99")).contains("other rows")
    );
    sandbox.run("train --init nomral").assert_refused(2, &["did you mean 'normal'"]);
    sandbox.run("train --init absent.json").assert_refused(1, &["absent.json"]);
    sandbox.run("train --init m.json --record m.json").assert_refused(2, &["--init"]);
}

#[test]
fn no_start_gives_a_model_an_intercept_that_it_should_not_have() {
    let data = fixture("classification.csv");
    let flags = "--no-intercept --init constant:value=2 --lr 0.01 --epochs 1";
    assert_eq!(train(&data, flags).model.intercept(), 0.0);
    assert!(
        train(&data, &format!("{flags} --model softmax")).model.weights().ends_with(&[0.0, 0.0])
    );
}
