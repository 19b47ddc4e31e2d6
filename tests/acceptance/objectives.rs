//! `quadratic`, a user's objective, measures, and what a method can do with them.

use sgdlab::{
    AnyObjective, Compressor, Config, Job, Measure, Needs, Objective, Plain, Problem, Result,
    Sample, Stop,
};

use crate::own_methods::{own, receive, work};
use crate::support::{Sandbox, assert_close, config, outcome, real, settings, train};

#[track_caller]
fn assert_near(found: f64, wanted: f64, share: f64) {
    assert!((found / wanted - 1.0).abs() < share, "{found} is not {wanted}");
}

/// The mean of |w - (i, -i)|^2 / 2 over rows i, with a factor on its gradient.
pub struct Centres(pub f32);

impl Objective for Centres {
    fn parameters(&self) -> usize {
        2
    }

    fn rows(&self) -> Option<usize> {
        Some(12)
    }

    fn solution(&self) -> Option<Vec<f64>> {
        Some(vec![5.5, -5.5])
    }

    fn value(&self, w: &[f32]) -> Result<f64> {
        let loss = |i: f64| (f64::from(w[0]) - i).powi(2) + (f64::from(w[1]) + i).powi(2);
        Ok((0..12).map(f64::from).map(loss).sum::<f64>() / 24.0)
    }

    fn gradient(&self, w: &[f32], sample: &Sample<'_>, g: &mut [f32]) -> Result<()> {
        let mean = sample.rows().unwrap().iter().sum::<u32>() as f32 / sample.size() as f32;
        g.copy_from_slice(&[self.0 * (w[0] - mean), w[1] + mean]);
        Ok(())
    }
}

pub fn centres(factor: f32, flags: &str) -> Config {
    settings(flags).data(AnyObjective::new("centres", Centres(factor)).into())
}

#[test]
fn exact_steps_on_the_chain_give_the_reference_figures() {
    for (steps, wanted) in [
        (10, [1.516414, 0.292932, 632.881]),
        (100, [0.02308754, 2.93505e-4, 576.630]),
        (1000, [0.003358933, 2.00792e-6, 553.813]),
    ] {
        let run = outcome(
            "quadratic:d=1729:shape=chain",
            &format!("--lr 1 --updates {steps} --measure gradient,distance"),
        );
        assert_near(run.optimum.unwrap().objective, -0.124927745665, 1e-10);
        assert_near(run.trace[0].excess.unwrap(), 442.770239, 1e-6);
        assert_eq!((run.stop, run.end.samples), (Stop::Updates, Some(steps)));
        for (found, wanted) in
            [run.end.excess, run.end.gradient, run.end.distance].into_iter().zip(wanted)
        {
            assert_near(found.unwrap(), wanted, 1e-4);
        }
    }
}

#[test]
fn noise_settles_at_its_stationary_level() {
    let eigenvalues = (0..20).map(|at| 10f64.powf(-f64::from(at) / 19.0));
    let level: f64 = eigenvalues.map(|e| 0.2 * 0.25 / (2.0 * (2.0 - 0.2 * e))).sum();
    for (flags, share) in [("--batch 1", 1.0), ("--batch 2 --strategy sync --workers 2", 0.25)] {
        let run = outcome(
            "quadratic:d=20:condition=10:noise=0.5",
            &format!("--lr 0.2 --updates 40000 {flags}"),
        );
        let late: Vec<f64> = run
            .trace
            .iter()
            .filter(|point| point.updates > 1000)
            .map(|point| point.excess.unwrap())
            .collect();
        assert_near(late.iter().sum::<f64>() / late.len() as f64, share * level, 0.1);
    }
}

#[test]
fn heterogeneous_workers_average_to_the_same_quadratic() {
    let flags = "--lr 0.5 --updates 30 --strategy sync --workers 5 --engine sim";
    let [alike, unlike] =
        ["0", "3"].map(|z| train(&format!("quadratic:d=6:heterogeneity={z}"), flags).model);
    assert_close(alike.weights(), unlike.weights(), 1e-5, flags);
}

#[test]
#[ignore = "needs the real data"]
fn gradient_descent_on_nonconvex_a9a_gives_the_reference_figures() {
    for (steps, objective, gradient, share) in
        [(10, 0.507863768, 1.192975e-3, 1e-3), (100, 0.505791259, 1.23e-10, 0.05)]
    {
        let flags = format!(
            "--loss logistic --no-intercept --nonconvex 0.1 --batch full --lr 0.5 --measure gradient --updates {steps}"
        );
        let run = outcome(&real("sparse/a9a"), &flags);
        assert_near(run.trace[0].gradient.unwrap(), 0.453966, 1e-5);
        assert_near(run.end.objective, objective, 1e-6);
        assert_near(run.end.gradient.unwrap(), gradient, share);
    }
}

#[test]
fn the_trace_follows_a_run_below_a_gap_of_1e_11() {
    for loss in ["squared", "logistic"] {
        let run = outcome(
            "synth:sparse:rows=300:features=10:non-zeros=4",
            &format!(
                "--storage dense --loss {loss} --l2 0.1 --batch full --lr 0.2 --epochs 3000 --measure gradient"
            ),
        );
        assert!(
            run.end.gap.unwrap().abs() < 1e-11 && run.end.gradient.unwrap() < 1e-11,
            "{:?}",
            run.end
        );
    }
}

#[test]
fn an_objective_of_ones_own_runs_everywhere_with_a_tuned_step() {
    for flags in [
        "",
        "--rule adam",
        "--strategy hogwild --workers 2",
        "--strategy sync --workers 3 --local-steps 2 --method scaffold",
        "--strategy async --workers 2",
        "--delay 3",
        "--strategy sync --workers 4 --engine sim --method gossip",
        "--strategy sync --workers 2 --compress top-k:k=1",
    ] {
        let run = sgdlab::train(&centres(
            1.0,
            &format!("--batch 1 --schedule cosine --epochs 200 --measure distance {flags}"),
        ))
        .unwrap();
        assert!(run.outcome.end.distance.unwrap() < 0.2, "{flags}: {:?}", run.outcome.end);
    }
}

#[test]
fn a_wrong_gradient_is_found_and_a_nan_diverges() {
    let check = |factor| Problem::load(&centres(factor, "")).unwrap().check_gradient();
    check(1.0).unwrap();
    assert!(check(1.1).unwrap_err().to_string().contains("parameter 0"));
    assert_eq!(
        sgdlab::train(&centres(f32::NAN, "--batch 1 --lr 0.1")).unwrap().outcome.stop,
        Stop::Diverged
    );
}

#[test]
fn a_measure_of_ones_own_is_a_target_and_the_tuners_aim() {
    let miss = Measure::new("miss", |w| Ok(f64::from(1.0 - w[9]).abs())).unwrap();
    let flags = "--target miss=1e-3 --tune-for miss --stop-at-target --updates 5000";
    let run = sgdlab::train(&config("quadratic:d=10", flags).measure([miss])).unwrap().outcome;
    assert_eq!((run.stop, &*run.tuning.unwrap().tuned_for), (Stop::Target, "miss"));
    assert!(run.end.measures["miss"].unwrap() <= 1e-3);
}

#[test]
fn a_measure_is_an_axis_a_column_a_target_and_a_ranking() {
    let sandbox = Sandbox::new();
    let study = "compare quadratic:d=8:condition=4 --lr 0.01,0.5 --updates 200 --repeats 1";
    let ranked = sandbox.run(&format!("{study} --rank-by distance --out a --json")).json();
    assert!(
        ranked["findings"][0].as_str().unwrap().starts_with("Lowest distance at the end: lr 0.5"),
        "{ranked}"
    );
    assert!(ranked["cells"][1]["distance"].as_f64().unwrap() < 1e-9);
    let raced = sandbox.run(&format!("{study} --target gradient=1e-8 --out b"));
    assert!(raced.out.contains("First to gradient = 1e-8: lr 0.5"), "{}{}", raced.out, raced.err);
    assert!(
        sandbox.read("b/traces.csv").lines().next().unwrap().ends_with("excess,samples,gradient")
    );
    assert_eq!(sandbox.run("plot b --x samples --y excess --out b.svg").code, 0);
    assert!(sandbox.run("table b --columns lr,gradient,samples --format csv").out.contains(",200"));
    for command in [
        "scale quadratic:d=8:noise=0.01 --workers 1,2 --engine sim",
        "staleness quadratic:d=8 --delay 0,4",
    ] {
        let ran = sandbox.run(&format!("{command} --updates 300 --repeats 1"));
        assert_eq!(ran.code, 0, "{}", ran.err);
    }
}

#[test]
fn a_job_can_take_its_full_gradient_state_its_bits_and_skip() {
    let worker = work(|job: &mut Job<'_>| {
        let mut g = vec![0.0; 2];
        job.full_gradient(job.read(0), &mut g)?;
        if job.worker() == 0 {
            job.skip();
            return Ok(());
        }
        job.send_bits(&g, 12)
    });
    let flags =
        "--strategy sync --workers 2 --engine sim --shard contiguous --batch 1 --lr 1 --updates 4";
    let run = sgdlab::train(&centres(1.0, flags).method(own(Needs::new(), worker, Plain))).unwrap();
    assert_close(run.model.weights(), &[8.5, -8.5], 1e-6, "the second shard's mean");
    assert_eq!(
        (run.outcome.end.samples, run.outcome.trace.last().unwrap().bytes),
        (Some(48), Some(6))
    );
}

#[test]
fn workers_and_server_share_a_coin_and_the_server_reads_the_clock() {
    let worker = work(|job: &mut Job<'_>| job.send(&[f32::from(job.coin(0.5, 0))]));
    let server = receive(|arrival, server| {
        assert_eq!(arrival.vectors()[0].values()[0] == 1.0, server.coin(0.5, 0));
        server.log_latest("time", server.time());
        Ok(arrival.proposed())
    });
    let flags = "--strategy sync --workers 3 --engine sim --compute fixed:mean=1s --lr 0.01 --max-seconds 100";
    let run =
        sgdlab::train(&config("quadratic:d=1", flags).method(own(Needs::new(), worker, server)))
            .unwrap();
    assert_eq!(
        (run.outcome.end.updates, run.outcome.logged["time"].last()),
        (100, Some(&Some(100.0)))
    );
    assert_near(run.model.weights()[0], -0.5, 0.4);
}

#[test]
fn a_compressor_of_ones_own_equals_the_built_in_one_under_every_feedback() {
    let top = Compressor::new("top", |v, _| {
        let largest =
            (0..v.len()).rev().max_by(|a, b| v[*a].abs().total_cmp(&v[*b].abs())).unwrap();
        (0..v.len()).filter(|at| *at != largest).for_each(|at| v[at] = 0.0);
        Ok(64)
    });
    for feedback in ["none", "classic", "ef21"] {
        let flags = format!(
            "--strategy sync --workers 3 --engine sim --lr 0.1 --updates 50 --feedback {feedback}"
        );
        let with = |compressor| {
            sgdlab::train(&config("quadratic:d=5:heterogeneity=1", &flags).compress(compressor))
                .unwrap()
                .model
        };
        assert_close(
            with(top.clone()).weights(),
            with("top-k:k=1".parse().unwrap()).weights(),
            1e-6,
            feedback,
        );
    }
}

#[test]
fn with_no_known_optimum_a_study_still_tunes_for_the_target() {
    let sandbox = Sandbox::new();
    let flags = "compare synth:gaussian:rows=500:features=5 --engine sim --strategy serial --batch 1,8 --epochs 60 --target-gap 0.1";
    let epochs = |report: serde_json::Value| {
        let cells = report["cells"].as_array().unwrap().iter();
        Vec::from_iter(cells.map(|cell| cell["epochs_to_target"].as_f64().unwrap()))
    };
    let study = |more: &str| epochs(sandbox.run(&format!("{flags} {more} --json")).json());
    let (known, unknown) = (study("--out known"), study("--optimum none --out unknown"));
    let for_the_end = study("--optimum none --tune-for final --out final");
    for at in 0..2 {
        assert!(unknown[at] < 2.0 * known[at], "{unknown:?} against {known:?}");
        assert!(for_the_end[at] > 3.0 * known[at], "{for_the_end:?} against {known:?}");
    }
    assert_eq!(study("--optimum none --out unknown"), unknown, "resumed");
    study("--optimum none --out fewer --schedule constant,cosine");
    let fewer = sandbox.run(&format!("{flags} --optimum none --out fewer --json")).json();
    assert_eq!(epochs(fewer).len(), 2, "the cells that are left still arrive");
    study("--optimum none --out parts --part 1/2");
    study("--optimum none --out parts --part 2/2");
    assert_eq!(epochs(sandbox.run("report parts --json").json()), unknown, "in parts");
}
