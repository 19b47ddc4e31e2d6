//! Rows from memory: they give what a file of them gives, and bad ones are refused.

use sgdlab::ndarray::{Array2, ShapeBuilder, array, s};
use sgdlab::{Config, Prediction, Problem, Profile, Rows, Source, Trained};

use crate::support::{Sandbox, assert_close, settings};

const ROWS: usize = 60;
const FLAGS: &str = "--lr 0.01 --epochs 3 --batch 4";

/// The second column is a timestamp, which f32 would round to a multiple of 128.
fn features(first: usize) -> Array2<f64> {
    Array2::from_shape_fn((ROWS, 3), |(row, column)| {
        let row = (first + row) as f64;
        [(row * 0.7).sin(), 1.7e9 + row * 37.0 % 101.0, row % 7.0 - 2.5][column]
    })
}

/// These have a large offset too.
fn labels(x: &Array2<f64>) -> Vec<f64> {
    x.rows().into_iter().map(|row| 3e9 + row[0] + 0.5 * (row[1] - 1.7e9) - row[2]).collect()
}

fn csv(x: &Array2<f64>, labels: &[impl ToString]) -> String {
    let line = |(at, label): (usize, String)| {
        x.row(at).iter().fold(label, |line, value| format!("{line},{value}")) + "\n"
    };
    labels.iter().map(ToString::to_string).enumerate().map(line).collect()
}

/// Trains on both, asserts that they agree to the bit, and returns the run on `rows`.
#[track_caller]
fn same_as_files(rows: &Rows<'_>, [train, test]: [&str; 2], flags: &str) -> Trained {
    let (sandbox, config) = (Sandbox::new(), settings(&format!("{FLAGS} {flags}")));
    let mut on_files = config.clone().data(Source::File(sandbox.write("train", train).into()));
    if !test.is_empty() {
        on_files = on_files.test(sandbox.write("test", test));
    }
    let wanted = sgdlab::train(&on_files).unwrap();
    let found = Problem::from_rows(rows, &config).unwrap().train(&config).unwrap();
    let facts = |run: &Trained| {
        let (end, model) = (&run.outcome.end, &run.model);
        let model = (model.weights(), model.intercept(), model.classes());
        format!("{:?}", (&run.outcome.data, end.objective, end.test, model))
    };
    assert_eq!(facts(&found), facts(&wanted), "{flags}");
    found
}

fn values(predictions: Vec<Prediction<'_>>) -> Vec<f64> {
    let value = |prediction| match prediction {
        Prediction::Value(value) => value,
        other => panic!("{other} is not a value"),
    };
    predictions.into_iter().map(value).collect()
}

#[test]
fn dense_rows_of_any_order_and_stride_equal_a_file() {
    let (x, test) = (features(0), features(ROWS));
    let (y, test_y) = (labels(&x), labels(&test));
    let files = [csv(&x, &y), csv(&test, &test_y)];
    let mut by_column = Array2::zeros((ROWS, 3).f());
    by_column.assign(&x);
    let mut spaced = Array2::from_elem((2 * ROWS, 6), f64::NAN);
    spaced.slice_mut(s![..;-2, ..;2]).assign(&x);
    for view in [x.view(), by_column.view(), spaced.slice(s![..;-2, ..;2])] {
        let rows = Rows::dense(view).labels(y.clone());
        same_as_files(&rows, [&files[0], ""], "--test-fraction 0.25 --limit 30");
        let rows = rows.test(Rows::dense(&test).labels(test_y.clone()));
        for flags in [
            "",
            "--prep whiten",
            "--limit 20",
            "--storage sparse --prep scale",
            "--model mlp:hidden=3",
        ] {
            same_as_files(&rows, [&files[0], &files[1]], flags);
        }
    }
    let narrow = x.mapv(|value| value as f32);
    let file = csv(&narrow.mapv(f64::from), &y);
    same_as_files(&Rows::dense(narrow).labels(y), [&file, ""], "");
}

#[test]
fn large_offsets_survive_training_and_prediction() {
    let (x, new) = (features(0), features(ROWS));
    let rows = Rows::dense(x.clone()).labels(labels(&x));
    let model = sgdlab::train(&settings("--rule newton").data(rows.into())).unwrap().model;
    assert_close(model.weights(), &[1.0, 0.5, -1.0], 1e-4, "weights");
    let predicted = values(model.predict_rows(&Rows::dense(&new)).unwrap().rows);
    assert_close(&predicted, &labels(&new), 1e-3, "predictions");
    assert_eq!(model.scores(&Rows::dense(&new)).unwrap().column(0).to_vec(), predicted);
    assert_eq!(values(model.predict(&Rows::dense(new).into()).unwrap().rows), predicted);
}

#[test]
fn sparse_rows_equal_a_libsvm_file() {
    // Every row has the timestamp. Three columns make the rows over half full, and so dense.
    for width in [3, 12] {
        let x = features(0);
        let (y, mut file) = (labels(&x), String::new());
        let (mut offsets, mut columns, mut stored) = (vec![0_i32], Vec::new(), Vec::new());
        for (at, row) in x.rows().into_iter().enumerate() {
            file += &y[at].to_string();
            for (column, value) in [(0, row[1]), (1 + at % (width - 1), row[2])] {
                file += &format!(" {}:{value}", column + 1);
                columns.push(column);
                stored.push(value);
            }
            offsets.push(stored.len() as i32);
            file += "\n";
        }
        let rows = Rows::sparse(width, &offsets, &columns, &stored).labels(y);
        let rows = rows.clone().test(rows);
        let run = same_as_files(&rows, [&file, &file], "--prep scale");
        assert_eq!(run.outcome.data.sparse, width == 12);
        let model = same_as_files(&rows, [&file, &file], "--storage dense").model;
        let sandbox = Sandbox::new();
        let of_file = model.predict(&Source::File(sandbox.write("new", &file).into())).unwrap();
        assert_eq!(model.predict_rows(&rows).unwrap().rows, of_file.rows);
    }
}

#[test]
fn classes_equal_a_file_and_scores_explain_the_predictions() {
    let x = features(0);
    let three: Vec<_> =
        x.column(2).iter().map(|it| ["rock", "jazz", "pop"][(it + 2.5) as usize / 3]).collect();
    let two: Vec<_> = x.column(0).iter().map(|it| if *it > 0.0 { "10" } else { "9" }).collect();
    for (classes, flags, sorted, columns) in [
        (&two, "--loss logistic", &["9", "10"][..], 1),
        (&two, "--loss logistic --model mlp:hidden=4", &["9", "10"], 2),
        (&three, "--model softmax", &["jazz", "pop", "rock"], 3),
    ] {
        let (rows, file) = (Rows::dense(&x).classes(classes), csv(&x, classes));
        let model = same_as_files(&rows.clone().test(rows), [&file, &file], flags).model;
        assert_eq!(model.classes(), sorted);
        let scores = model.scores(&Rows::dense(&x)).unwrap();
        assert_eq!(scores.dim(), (ROWS, columns));
        let likeliest = scores.rows().into_iter().map(|row| match columns {
            1 => usize::from(row[0] > 0.0),
            _ => (0..columns).max_by(|a, b| row[*a].total_cmp(&row[*b])).unwrap(),
        });
        let wanted: Vec<_> = likeliest.map(|class| Prediction::Class(sorted[class])).collect();
        assert_eq!(model.predict_rows(&Rows::dense(&x)).unwrap().rows, wanted, "{flags}");
        if columns == 1 {
            let margins = x.dot(&sgdlab::ndarray::aview1(model.weights())) + model.intercept();
            assert_close(&scores.column(0).to_vec(), &margins.to_vec(), 1e-6, "margins");
        }
    }
    let numbers = Rows::dense(&x).labels(two.iter().map(|class| class.parse::<u8>().unwrap()));
    same_as_files(&numbers, [&csv(&x, &two), ""], "--loss hinge");
    let rows = Rows::dense(x.clone()).classes(three).named("songs");
    let profile = Profile::load(&Config::new().data(rows.into())).unwrap();
    assert_eq!((&*profile.data, profile.rows, profile.features), ("<songs>", ROWS, 3));
}

#[test]
fn ratings_equal_a_file() {
    let rated = |users: Vec<usize>| {
        let items: Vec<_> = (0..users.len()).map(|at| ["b", "a", "c"][at % 3]).collect();
        let ratings: Vec<_> = users.iter().map(|user| (user % 5) as f32 + 0.5).collect();
        let line = |at: usize| format!("{},{},{}\n", users[at], items[at], ratings[at]);
        let file: String = (0..users.len()).map(line).collect();
        (Rows::pairs(users, items).labels(ratings), file)
    };
    let (train, train_file) = rated((0..ROWS).map(|row| row * 7 % 13).collect());
    let (test, test_file) = rated(vec![3, 99, 12]);
    let rows = train.test(test.clone());
    let model = same_as_files(&rows, [&train_file, &test_file], "--model mf:rank=2").model;
    let sandbox = Sandbox::new();
    let of_file = model.predict(&Source::File(sandbox.write("new", test_file).into())).unwrap();
    let found = model.predict_rows(&Rows::pairs([3, 99, 12], ["b", "a", "c"])).unwrap();
    assert_eq!(found.rows, of_file.rows);
    assert!(found.notes[0].ends_with("1, first user '99' in row 1"), "{:?}", found.notes);
}

#[test]
fn rows_of_one_name_are_not_confused_and_a_result_does_not_repeat_without_them() {
    let named =
        |first| Rows::dense(features(first)).labels(labels(&features(first))).named("songs");
    let (rows, other) = (named(0), named(1));
    assert!(rows == rows.clone() && rows != other && rows != rows.clone().labels([0.0; ROWS]));
    let config = settings(FLAGS).data(rows.clone().into());
    for problem in [Problem::load(&config), Problem::from_rows(&rows, &Config::new())] {
        let problem = problem.unwrap();
        let run = problem.train(&config).unwrap();
        assert_eq!(run.outcome.config["data"], "<songs>");
        let error = problem.train(&config.clone().data(other.clone().into())).unwrap_err();
        assert!(error.to_string().contains("other rows called <songs>"), "{error}");

        let again = Config::from_json(&run.outcome.config).unwrap();
        let error = sgdlab::train(&again).unwrap_err().to_string();
        assert!(error.starts_with("<songs> names rows in memory"), "{error}");
        assert_eq!(problem.train(&again).unwrap().model.weights(), run.model.weights());
        let repeated = sgdlab::train(&again.data(rows.clone().into())).unwrap();
        assert_eq!(repeated.model.weights(), run.model.weights());
    }
}

#[test]
fn bad_rows_are_refused_with_their_place() {
    let two = || Rows::dense(array![[1.0, 2.0], [3.0, 5.0]]);
    let good = || two().labels([1.0, 2.0]);
    let dense = |last: f64| Rows::dense(array![[1.0, 2.0], [last, 5.0]]).labels([1.0, 2.0]);
    let csr = |offsets: &[i64], columns: &[i64], values: &[f32]| {
        Rows::sparse(4, offsets.to_vec(), columns.to_vec(), values.to_vec()).labels([1.0, 2.0])
    };
    let columns = |columns: [i64; 3]| csr(&[0, 1, 3], &columns, &[1.0; 3]);
    for (rows, flags, words) in [
        (dense(f64::NAN), "", "<arrays>, row 1, column 0 (counting from 0): 'NaN' is not a finite"),
        (dense(1e39), "", "row 1, column 0 (counting from 0): '1e39' is too large"),
        (two().labels([1.0, f64::INFINITY]), "", "row 1, label (counting from 0): 'inf'"),
        (two().labels([f32::NAN, 1.0]), "--loss logistic", "row 0, label"),
        (
            two().classes(["a", ""]),
            "--loss logistic",
            "row 1, label (counting from 0): '' is a missing",
        ),
        (two().labels([1.0]), "", "2 rows of features but 1 labels"),
        (two(), "", "there are no labels"),
        (two().classes(["a", "b"]), "", "give --loss logistic"),
        (Rows::dense(Array2::<f32>::zeros((0, 2))), "", "0 rows of 2 columns"),
        (columns([0, 2, 1]), "", "row 1, column 1 (counting from 0): it follows column 2"),
        (
            columns([0, 2, 2]),
            "",
            "row 1, column 2 (counting from 0): the row has this column twice",
        ),
        (columns([4, 1, 2]), "", "row 0, column 4 (counting from 0): the rows have only 4"),
        (columns([0, -1, 2]), "", "row 1, column -1"),
        (
            csr(&[0, 1, 2], &[0, 3], &[1.0, f32::NAN]),
            "",
            "row 1, column 3 (counting from 0): 'NaN'",
        ),
        (csr(&[0, 1, 2], &[0], &[1.0; 2]), "", "2 values but 1 columns"),
        (csr(&[], &[], &[]), "", "no offsets"),
        (csr(&[1, 1, 2], &[0, 1], &[1.0; 2]), "", "run from 1 to 2"),
        (csr(&[0, 1, 3], &[0, 1], &[1.0; 2]), "", "run from 0 to 3"),
        (
            csr(&[0, -1, 2], &[0, 1], &[1.0; 2]),
            "",
            "row 0 (counting from 0) runs from offset 0 to -1",
        ),
        (
            csr(&[0, 2, 1, 2], &[0, 1], &[1.0; 2]),
            "",
            "row 1 (counting from 0) runs from offset 2 to 1",
        ),
        (Rows::pairs([1, 2], [1]), "--model mf", "2 users but 1 items"),
        (Rows::pairs([1.0, f64::NAN], [1, 2]).labels([1, 2]), "--model mf", "row 1, user"),
        (good(), "--model mf", "Rows::pairs"),
        (good().test(dense(f64::NAN)), "", "the test rows of <arrays>, row 1, column 0"),
        (good().test(two()), "", "the test rows of <arrays>: there are no labels"),
        (good().test(columns([0, 1, 2])), "", "there are 4 features, but training had 2"),
        (good().test(Rows::pairs([1], [1]).labels([1])), "", "no such ids"),
        (good().test(two().labels([1, 3])), "--loss logistic", "'3' is no class"),
        (good().test(good()), "--test-fraction 0.5", "has test rows"),
        (good().test(good().test(good())), "", "of their own"),
        (good(), "--engine mpi", "one process's memory"),
    ] {
        let error =
            Problem::load(&settings(flags).data(rows.into())).err().expect(words).to_string();
        assert!(error.contains(words), "{words} in {error}");
    }
    let model = sgdlab::train(&settings(FLAGS).data(good().into())).unwrap().model;
    for (rows, words) in [(dense(f64::NAN), "row 1, column 0"), (columns([0, 1, 2]), "4 features")]
    {
        assert!(model.scores(&rows).unwrap_err().to_string().contains(words), "{words}");
    }
}
