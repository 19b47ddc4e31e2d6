//! `round-robin`, `conflict-free`, SVRG, and Hogwild's races.

use sgdlab::ndarray::Array2;
use sgdlab::{AnyRule, Problem, Rows, Rule, WarningKind};

use crate::support::{
    SPARSE, Sandbox, assert_close, config, fixture, outcome, parameters, real, settings,
};

const THIN: &str = "synth:sparse:rows=1500:features=20000:non-zeros=4:skew=0";
const DENSE: &str = "synth:gaussian:rows=500:features=20";
const MACHINE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/epyc-64.json");

#[test]
fn round_robin_equals_async_with_equal_job_times_whatever_the_real_ones() {
    for (data, flags) in
        [(DENSE, "--rule adam"), (DENSE, "--shard shared --local-steps 3"), (SPARSE, "--l2 0.01")]
    {
        for workers in [1, 2, 5] {
            let run = |more| {
                parameters(
                    data,
                    &format!("{flags} --batch 4 --lr 0.01 --epochs 2 --workers {workers} {more}"),
                )
            };
            let wanted = run("--strategy async --engine sim");
            assert_eq!(run("--strategy round-robin"), wanted, "{flags} {workers}");
            assert_eq!(
                run("--strategy round-robin --engine sim --compute exp --bandwidth 1Gbit"),
                wanted
            );
        }
    }
    let slow = outcome(
        DENSE,
        "--strategy round-robin --engine sim --workers 4 --slow count=1:factor=10 --lr 0.01",
    );
    let staleness = slow.staleness.unwrap();
    assert!(staleness.distribution.max == 3 && staleness.waiting > Some(0.6), "{staleness:?}");
}

#[test]
fn conflict_free_equals_serial_to_the_bit() {
    for (data, flags) in [
        (THIN, "--no-intercept --batch 1"),
        (THIN, "--no-intercept --batch 3 --l2 0.01 --schedule cosine --average poly"),
        (THIN, "--no-intercept --batch 1 --rule adam --l1 1e-4 --warmup 0.5"),
        (THIN, "--no-intercept --batch 2 --method saga --l1 1e-4 --order replacement"),
        (THIN, "--no-intercept --batch 1 --method svrg --l2 1e-3"),
        (THIN, "--no-intercept --batch 2 --model softmax --clip 0.5 --schedule bold-driver"),
        (SPARSE, "--no-intercept --batch 8 --loss logistic --rule adagrad"),
        ("synth:ratings:rows=1500", "--model mf:rank=3 --batch 2 --l2 0.01"),
        (DENSE, "--no-intercept --method saga"),
    ] {
        let run = |more: &str| {
            parameters(data, &format!("{flags} --lr 0.02 --epochs 4.5 --optimum none {more}"))
        };
        let serial = run("");
        // The simulator takes a dense model's steps by its general path, as it does serial ones.
        let simulated = if data == DENSE { run("--engine sim") } else { serial.clone() };
        assert_eq!(run("--strategy conflict-free --workers 7 --engine sim"), simulated, "{flags}");
        for more in ["--workers 1", "--workers 2", "--workers 5"] {
            assert_eq!(run(&format!("--strategy conflict-free {more}")), serial, "{flags} {more}");
        }
    }
}

#[test]
fn conflict_free_reports_its_largest_group_and_says_what_it_needs() {
    let run = |data| {
        outcome(
            data,
            "--strategy conflict-free --workers 2 --no-intercept --batch 1 --lr 0.01 --epochs 3",
        )
    };
    assert!(run(THIN).largest_group < Some(0.2) && run(SPARSE).largest_group > Some(0.8));
    let dense = run(DENSE);
    assert!(
        dense.largest_group == Some(1.0)
            && dense.warnings.iter().any(|it| it.kind == WarningKind::Substitution)
    );
    for (flags, words) in [
        ("--strategy conflict-free", "--no-intercept"),
        ("--strategy conflict-free --no-intercept --compress sign", "own columns"),
        ("--strategy round-robin --availability up=1s:down=1s", "in turn"),
    ] {
        Sandbox::new().run(&format!("train {THIN} {flags}")).assert_refused(2, &[words]);
    }
}

#[test]
fn svrg_and_saga_reach_the_optimum_under_hogwild() {
    for method in ["svrg", "saga"] {
        for (data, flags) in
            [(DENSE, "--lr 0.005 --l2 0.01"), (SPARSE, "--loss logistic --l2 1e-3 --lr 0.3")]
        {
            for more in ["", "--l1 1e-3", "--l1 1e-3 --engine sim"] {
                // Threads that share a core take their shards in turn, which slows SAGA severalfold.
                let flags = format!(
                    "--method {method} --strategy hogwild --workers 2 --batch 1 --epochs 400 {flags} {more}"
                );
                assert!(outcome(data, &flags).end.gap.unwrap() < 1e-6, "{flags}");
            }
        }
    }
}

#[test]
fn a_snapshot_counts_as_an_epoch_on_every_engine() {
    let flags = "--method svrg --prep none --lr 0.005 --batch 5 --epochs 6 --schedule cosine";
    let serial = parameters(DENSE, flags);
    for more in ["", "--strategy hogwild --workers 1", "--delay 0", "--storage sparse"] {
        let flags = format!("{flags} {more}");
        let run = outcome(DENSE, &flags);
        assert_eq!((run.end.epoch, run.end.updates), (6.0, 400), "{flags}");
        assert!(run.trace.last().unwrap().lr < Some(1e-3));
        assert_close(&parameters(DENSE, &flags), &serial, 1e-4, &flags);
    }
}

#[test]
fn hogwild_makes_exactly_the_updates_asked_for() {
    for method in ["plain", "svrg"] {
        for (workers, updates) in [(2, 60), (3, 61), (5, 3), (4, 1000)] {
            let flags = format!(
                "--method {method} --strategy hogwild --workers {workers} --lr 0.01 --batch 2 --updates {updates}"
            );
            assert_eq!(outcome(&fixture("regression.csv"), &flags).end.updates, updates, "{flags}");
        }
    }
}

#[test]
fn each_can_be_predicted_with_its_causes() {
    for flags in [
        "--strategy round-robin,conflict-free",
        "--strategy hogwild,conflict-free --method svrg,saga",
    ] {
        let line = format!(
            "scale {THIN} --no-intercept --l2 1e-3 --batch 1 --lr 0.3 --epochs 4 --repeats 1 --machine {MACHINE} --workers 1,8 {flags} --json"
        );
        let report = Sandbox::new().run(&line).json();
        let cells = Vec::from_iter(
            report["cells"].as_array().unwrap().iter().filter(|cell| cell["workers"] == 8),
        );
        assert_eq!(cells.len(), if flags.contains("svrg") { 4 } else { 2 });
        assert!(
            cells
                .iter()
                .all(|cell| cell["sharing_factor"].as_f64().is_some_and(|factor| factor < 1.0)),
            "{cells:?}"
        );
    }
}

#[test]
#[ignore = "needs the real data"]
fn the_proximal_methods_find_the_zeros_of_a9a_under_hogwild() {
    for method in ["svrg", "saga"] {
        let flags = "--loss logistic --no-intercept --l1 1e-3 --l2 1e-3 --strategy hogwild --workers 2 --batch 1 --lr 0.05 --epochs 90";
        let end = outcome(&real("sparse/a9a"), &format!("--method {method} {flags}")).end;
        assert!(end.gap < Some(1e-6) && end.nonzeros == Some(45), "{method}: {end:?}");
    }
}

/// Every feature equals its row's label, and the hinge loss never reaches zero. So each write adds the same
/// amount, and the weights of the timed run itself count the writes that were kept.
#[test]
#[ignore = "needs idle cores"]
fn lost_writes_agree_with_an_exact_count() {
    const STEP: f64 = 1.0 / (1_u64 << 33) as f64;
    let (rows, label) = (100_000, |row: usize| [1.0_f32, -1.0][row % 2]);
    let dense = Rows::dense(Array2::from_shape_fn((rows, 47), |(row, _)| label(row)));
    let columns =
        (0..20 * rows).map(|at| at % 20 * 20 + (at.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) % 20);
    let values = Vec::from_iter((0..20 * rows).map(|at| label(at / 20)));
    let sparse = Rows::sparse(
        400,
        Vec::from_iter((0..=rows).map(|row| 20 * row)),
        Vec::from_iter(columns),
        values,
    );
    for (features, non_zeros) in [(dense, 47.0), (sparse, 20.0)] {
        let flags = format!(
            "--loss hinge --prep none --no-intercept --optimum none --lr {STEP} --strategy hogwild --workers 2 --batch 1 --epochs 5"
        );
        let problem =
            Problem::from_rows(&features.labels((0..rows).map(label)), &settings(&flags)).unwrap();
        let (mut exact, mut reported) = (0.0, 0.0);
        for _ in 0..25 {
            let run = problem.train(&settings(&flags)).unwrap();
            exact += 1.0
                - run.model.weights().iter().sum::<f64>()
                    / (STEP * non_zeros * run.outcome.end.updates as f64);
            reported += run.outcome.staleness.unwrap().lost_writes.unwrap();
        }
        assert!(
            reported <= 1.5 * exact && exact <= 1.5 * reported,
            "{non_zeros}: {reported} and {exact}"
        );
    }
}

/// Keeps each gradient twice, and ruins its parameter on finding two that differ.
struct Twins;

impl Rule<2> for Twins {
    type Coefficients = f32;

    fn prepare(&self, lr: f32, _t: u64) -> f32 {
        lr
    }

    fn step(lr: f32, g: f32, state: &mut [f32; 2]) -> f32 {
        let [first, second] = std::mem::replace(state, [g, g]);
        if first == second { lr * g } else { f32::NAN }
    }
}

#[test]
fn hogwild_never_pairs_one_threads_first_moment_with_anothers_second() {
    for data in ["synth:gaussian:rows=20000:features=100", "synth:sparse:rows=20000:features=200"] {
        for flags in ["--batch 1", "--batch 4", "--batch 1 --strategy hogwild:write=cas"] {
            let strategy = if flags.contains("--strategy") { "" } else { "--strategy hogwild" };
            let config = config(
                data,
                &format!("{flags} {strategy} --workers 4 --lr 1e-4 --epochs 3 --optimum none"),
            );
            let run = sgdlab::train(&config.rule(AnyRule::new("twins", Twins))).unwrap();
            assert_eq!(run.outcome.stop, sgdlab::Stop::Epochs, "{data} {flags}");
        }
    }
}

#[test]
fn more_threads_than_cores_all_finish() {
    for strategy in ["round-robin", "conflict-free", "hogwild --method svrg"] {
        let flags = format!(
            "--strategy {strategy} --workers 24 --no-intercept --batch 8 --lr 0.01 --epochs 3"
        );
        assert!(sgdlab::train(&config(THIN, &flags)).unwrap().outcome.end.epoch >= 3.0);
    }
}
