//! A fit depends on neither the data's storage, nor its units, nor its offsets.

use std::fmt::Write;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sgdlab::{Config, Error, Fitted, Observer, Prediction, Problem, TestScore, Trained};

use crate::support::{Sandbox, assert_close, config, fixture, outcome, parameters, train};

fn case(name: &str) -> String {
    fixture(&format!("cases/{name}.csv"))
}

/// Each row's label, then its features.
type Table = Vec<Vec<f64>>;

fn read(name: &str) -> Table {
    let text = std::fs::read_to_string(case(name)).unwrap();
    text.lines().skip(1).map(|line| line.split(',').map(|x| x.parse().unwrap()).collect()).collect()
}

fn csv(table: &Table) -> String {
    let line = |row: &Vec<f64>| Vec::from_iter(row.iter().map(f64::to_string)).join(",") + "\n";
    table.iter().map(line).collect()
}

fn libsvm(table: &Table) -> String {
    let mut text = String::new();
    for row in table {
        write!(text, "{}", row[0]).unwrap();
        for (at, x) in row.iter().enumerate().skip(1).filter(|(_, x)| **x != 0.0) {
            write!(text, " {at}:{x}").unwrap();
        }
        text.push('\n');
    }
    text
}

/// Uniform from 0 to 1.
fn uniform(mut state: u64) -> impl FnMut() -> f64 {
    move || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / (1_u64 << 53) as f64
    }
}

fn optimum(run: &Trained) -> f64 {
    run.outcome.optimum.unwrap().objective
}

/// Of the model as it is saved.
fn predictions(run: &Trained, data: &str) -> Vec<f64> {
    let sandbox = Sandbox::new();
    run.model.save(sandbox.path("m.json")).unwrap();
    let model = Fitted::load(sandbox.path("m.json")).unwrap();
    let number = |row: &Prediction| match row {
        Prediction::Value(value) => *value,
        class => class.to_string().parse().unwrap(),
    };
    model.predict(&data.parse().unwrap()).unwrap().rows.iter().map(number).collect()
}

/// The optimum, the run and the saved model must all have this mean squared error.
#[track_caller]
fn assert_fits(table: &Table, flags: &str, wanted: f64) {
    let sandbox = Sandbox::new();
    for (text, storage) in [(csv(table), "auto"), (csv(table), "sparse"), (libsvm(table), "auto")] {
        if storage == "sparse" && flags.contains("--prep") {
            continue;
        }
        let data = sandbox.write("rows", text);
        let flags = format!("--rule newton --storage {storage} {flags}");
        let run = train(&data, &flags);
        let errors = predictions(&run, &data).into_iter().zip(table).map(|(p, row)| p - row[0]);
        let error = errors.map(|it| it * it).sum::<f64>() / table.len() as f64;
        let found = [optimum(&run), run.outcome.end.objective, error];
        assert_close(&found, &[wanted; 3], 1e-3 * wanted, &flags);
        let again = sgdlab::train(&Config::from_json(&run.outcome.config).unwrap()).unwrap();
        assert_eq!(again.model.weights(), run.model.weights(), "{flags}");
    }
}

fn changed(table: &Table, change: impl Fn(usize, f64) -> f64) -> Table {
    table.iter().map(|row| row.iter().enumerate().map(|(at, x)| change(at, *x)).collect()).collect()
}

#[test]
fn nearly_collinear_columns_give_their_optimum() {
    let cubic = read("cubic");
    for flags in ["", "--loss huber", "--prep whiten"] {
        assert_fits(&cubic, flags, 0.004_67);
    }
    assert_fits(&changed(&cubic, |at, x| x / 1000_f64.powi(at as i32)), "", 0.004_67);
    let with_ones = cubic.iter().map(|row| [&row[..], &[1.0]].concat()).collect();
    assert_fits(&with_ones, "--no-intercept", 0.004_67);
    assert!(outcome(&case("cubic"), "").end.gap.unwrap() < 1e-3);
    let rounded = outcome(&case("cubic"), "--prep standardize --rule newton");
    assert!(rounded.optimum.unwrap().objective < 0.01);
    assert!(rounded.warnings.iter().any(|it| it.message.contains("nearly collinear")));
    let twins = |at: usize| {
        let (x, z) = ((at as f64).sin(), (at % 3) as f64);
        vec![z + 0.1 * (at % 2) as f64, x, x + 1e-8 * z]
    };
    assert_fits(&(0..600).map(twins).collect(), "", 0.0025);

    let mut trips = read("zero-timestamp");
    assert_fits(&trips, "", 0.008_508);
    trips.sort_by(|a, b| a[1].total_cmp(&b[1]));
    assert_fits(&changed(&trips, |at, x| if at > 0 { 1000.0 * x } else { x }), "", 0.008_508);
}

#[test]
fn a_run_continues_from_a_model_of_nearly_collinear_columns() {
    let sandbox = Sandbox::new();
    let (data, saved) = (case("cubic"), sandbox.path("m.json"));
    train(&data, "--rule newton").model.save(&saved).unwrap();
    let run = outcome(&data, &format!("--init {} --lr 1e-9 --epochs 1", saved.display()));
    assert_close(&[run.end.objective], &[0.004_67], 1e-5, "");
}

#[test]
fn a_rounded_sum_of_other_columns_gets_no_huge_weight() {
    let mut random = uniform(1);
    let row = |_| {
        let [a, b] = [random() as f32, random() as f32];
        let cells = [a - b + random() as f32, a, b, a + b];
        cells.map(|x| x.to_string().parse().unwrap()).to_vec()
    };
    let sandbox = Sandbox::new();
    let run = train(&sandbox.write("sum.csv", csv(&(0..200).map(row).collect())), "--rule newton");
    assert_eq!(run.outcome.data.prep, "standardize");
    assert!(run.model.weights().iter().all(|w| w.abs() < 2.0), "{:?}", run.model.weights());
}

#[test]
fn timestamps_keep_their_digits_in_sparse_rows() {
    let table = read("timestamps");
    assert_fits(&table, "", 0.006_82);
    // The labels are the timestamps, and the features are all 0 or 1.
    let row = |at: usize| {
        let mut row = vec![0.0; 6];
        (row[0], row[1 + at % 5]) = (1.7e9 + (10 * (at % 5) + at % 2) as f64, 1.0);
        row
    };
    assert_fits(&(0..40).map(row).collect(), "", 0.25);
}

#[test]
fn a_column_that_varies_only_by_rounding_is_constant() {
    let sandbox = Sandbox::new();
    let single = |at, x: f64| match at {
        2 if x < 1.0 => 0.999_999_94,
        2 if x > 1.0 => 1.000_000_1,
        _ => x,
    };
    let in_f32 = format!("y,x,total\n{}", csv(&changed(&read("almost-one"), single)));
    for data in [case("almost-one"), sandbox.write("f32.csv", in_f32)] {
        for flags in ["", "--prep center", "--prep whiten", "--prep none"] {
            let run = train(&data, &format!("--rule newton {flags}"));
            let found = [&[optimum(&run), run.model.intercept()], run.model.weights()].concat();
            assert_close(&found, &[0.273_411, 0.065_57, 1.9459, 0.0], 1e-4, flags);
        }
        for storage in ["dense", "sparse"] {
            let run = train(&data, &format!("--rule newton --storage {storage}"));
            assert_close(
                &predictions(&run, &case("almost-one-new")),
                &[0.065_57; 2],
                1e-4,
                storage,
            );
        }
    }
}

#[test]
fn huber_starts_from_its_own_best_constant() {
    let data = case("sentinel");
    for storage in ["dense", "sparse"] {
        let flags = format!("--loss huber --storage {storage}");
        assert_close(
            &parameters(&data, &format!("{flags} --rule newton")),
            &[2.029, 3.01],
            1e-3,
            "",
        );
        assert_close(&parameters(&data, &flags), &[2.029, 3.01], 0.05, storage);
    }
}

#[test]
fn sparse_columns_of_unlike_size_train_as_dense_ones_do() {
    let sandbox = Sandbox::new();
    for [age, income] in [[1.0, 1.0], [1.0, 0.0], [1e-4, 0.0], [0.0, 1e-9]] {
        let mut random = uniform(2);
        let row = |_| {
            let (years, pay) = (20.0 + 50.0 * random(), 1e5 * random());
            let (mut row, kind) = (vec![0.0; 23], (20.0 * random()) as usize);
            (row[1], row[2], row[3 + kind]) = (age * years, income * pay, 1.0);
            row[0] = years / 20.0 + pay / 3e4 + (kind % 3) as f64 + random();
            row
        };
        let data = sandbox.write("people.svm", libsvm(&(0..1000).map(row).collect()));
        for l2 in [0.0, 0.1] {
            let [sparse, dense] =
                ["auto", "dense"].map(|it| train(&data, &format!("--storage {it} --l2 {l2}")));
            assert!(
                sparse.outcome.data.sparse && sparse.outcome.end.gap.unwrap() < 0.02,
                "{age} {income}"
            );
            assert_close(&[optimum(&sparse)], &[optimum(&dense)], 1e-5, "");
        }
    }
    assert_eq!(outcome(crate::support::SPARSE, "--lr 0.1 --epochs 1").data.prep, "none");
}

#[test]
fn one_hot_ids_are_stored_sparse_and_keep_their_objective() {
    let sandbox = Sandbox::new();
    let rows: String =
        (0..600).map(|at| format!("{},u{},{}\n", at % 7, at % 150, at % 11)).collect();
    let data = sandbox.write("ids.csv", rows);
    let [auto, dense, centred] = ["", "--storage dense", "--prep standardize"]
        .map(|flags| train(&data, &format!("--one-hot 2 --l2 0.1 --rule newton {flags}")));
    assert_eq!([&auto, &dense, &centred].map(|run| run.outcome.data.sparse), [true, false, false]);
    assert_close(&predictions(&auto, &data), &predictions(&dense, &data), 1e-4, "");
    let objective = |line| sandbox.run(line).json()["final"]["objective"].as_f64().unwrap();
    let made = objective(
        "train ids.csv --one-hot 2 --strategy async --workers 2 --lr 0.001 --record r --json",
    );
    assert_eq!(objective("train --replay r --json"), made);
}

#[test]
fn a_factorization_is_the_same_in_other_units() {
    let sandbox = Sandbox::new();
    for flags in ["--lr 0.1 --l2 1e-3", "", "--rule momentum --lr 0.1"] {
        let [plain, others @ ..] =
            [(1.0, 0.0), (20.0, 0.0), (0.1, 0.0), (1.0, 1.7e9)].map(|(unit, zero)| {
                let mut random = uniform(3);
                let line = |_| {
                    let [user, item] = [30.0, 20.0].map(|ids| (ids * random()).floor());
                    let rating = 3.0 + 2.0 * user.sin() * item.cos() + random() / 4.0;
                    format!("u{user},i{item},{}\n", zero + unit * rating)
                };
                let data = sandbox.write("r.csv", (0..1000).map(line).collect::<String>());
                let run =
                    train(&data, &format!("--model mf:rank=2 --batch 4 --test {data} {flags}"));
                let Some(TestScore::Rmse(rmse)) = run.outcome.end.test else { panic!("{flags}") };
                let said = predictions(&run, &data).into_iter().map(|it| (it - zero) / unit);
                Vec::from_iter([rmse / unit].into_iter().chain(said))
            });
        assert!(plain[0] < 0.3, "{flags}: {}", plain[0]);
        others.iter().for_each(|other| assert_close(other, &plain, 2e-3, flags));
    }
}

#[test]
fn a_network_is_the_same_in_other_units() {
    let sandbox = Sandbox::new();
    for model in ["mlp:hidden=8 --l2 1e-3", "mlp:hidden=6x3:activation=tanh --storage sparse"] {
        let [plain, others @ ..] = [1.0, 1e4, 1e-3].map(|unit| {
            let mut random = uniform(4);
            let row = |_| {
                let [a, b] = [random() - 0.5, random() - 0.5];
                vec![unit * a * b, a, b]
            };
            let data = sandbox.write("rows.csv", csv(&(0..300).map(row).collect()));
            let run = train(&data, &format!("--model {model} --lr 0.01"));
            Vec::from_iter(predictions(&run, &data).into_iter().map(|it| it / unit))
        });
        others.iter().for_each(|other| assert_close(other, &plain, 1e-3, model));
    }
}

#[test]
fn very_many_columns_can_have_large_offsets() {
    let sandbox = Sandbox::new();
    let row = |row: usize| (0..50_000).map(|at| 1.7e9 + ((row * at + row) % 97) as f64).collect();
    let data = sandbox.write("wide.csv", csv(&(0..4).map(row).collect()));
    let run = outcome(&data, "--optimum none --batch 1 --lr 1e-6 --epochs 1");
    assert_close(&[run.constant_objective], &[1.25], 1e-6, "");
}

#[test]
fn loading_can_be_interrupted_at_any_poll() {
    struct After(usize, AtomicUsize);
    impl Observer for After {
        fn is_interrupted(&self) -> bool {
            self.1.fetch_add(1, Relaxed) >= self.0
        }
    }
    for flags in ["--prep whiten", "--loss huber", "--storage sparse"] {
        let config = config("synth:year:rows=300:features=5", flags);
        let load = |polls| Problem::load_observed(&config, &After(polls, AtomicUsize::new(0)));
        let enough = (0..).find(|polls| !matches!(load(*polls), Err(Error::Interrupted))).unwrap();
        assert!(enough > 3, "{flags}");
        assert_eq!(load(enough).unwrap().optimum(), Problem::load(&config).unwrap().optimum());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn storage_shifts_and_scales_change_neither_the_optimum_nor_the_predictions(
        seed: u64,
        model in prop::sample::select(&["--loss squared", "--loss huber", "--loss logistic", "--model softmax"][..]),
        // For each feature: the share that is not zero, the power of its scale, and its shift in units of that.
        columns in prop::collection::vec((0.3..1.5, -9..9, prop::sample::select(&[0.0, 0.0, 3.0, -2e3, 1.7e9][..])), 1..6),
        label_shift in prop::sample::select(&[0.0, 2e3, 1.7e9][..]),
        is_collinear: bool,
        is_libsvm: bool,
        storage in prop::sample::select(&["auto", "dense", "sparse"][..]),
    ) {
        let (mut random, classifies) = (uniform(seed), model.contains("logistic") || model.contains("softmax"));
        let row = |_| {
            let mut row = vec![0.0];
            row.extend(columns.iter().map(|(share, ..)| f64::from(random() < *share) * (random() + 0.1)));
            let score = row.iter().sum::<f64>() / 2.0 + 4.0 * random();
            row[0] = if classifies { f64::from(score > 2.5) } else { score };
            row.push(if is_collinear { row[1] } else { random() });
            row
        };
        let plain: Table = (0..150).map(row).collect();
        let label_shift = if classifies { 0.0 } else { label_shift };
        let moved = changed(&plain, |at, x| match columns.get(at.wrapping_sub(1)) {
            Some((_, power, shift)) => (x + shift) * 10_f64.powi(*power),
            None if at == 0 => x + label_shift,
            None => x,
        });
        let sandbox = Sandbox::new();
        let [wanted, found] = [(csv(&plain), "dense", 0.0), (if is_libsvm { libsvm(&moved) } else { csv(&moved) }, storage, label_shift)]
            .map(|(text, storage, shift)| {
                let data = sandbox.write("rows", text);
                let run = train(&data, &format!("{model} --rule newton --storage {storage}"));
                (optimum(&run), Vec::from_iter(predictions(&run, &data).into_iter().map(|it| it - shift)))
            });
        assert_close(&[found.0], &[wanted.0], 1e-4, "the optimum");
        assert_close(&found.1, &wanted.1, 1e-3, "the predictions");
    }
}
