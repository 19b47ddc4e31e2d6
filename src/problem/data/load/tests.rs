use std::fs;

use ndarray::{Array1, Array2, array, s};

use super::*;

mod properties;

fn loading(source: &str, holdout: Holdout, limit: Option<usize>) -> Loading {
    Loading { source: source.parse().unwrap(), holdout, limit, ..Loading::default() }
}

fn columns(list: &str) -> Vec<Column> {
    list.split(',').map(|column| column.parse().unwrap()).collect()
}

fn file(content: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    file
}

/// An empty `test` means no test file.
fn load_texts(loading: &Loading, train: impl AsRef<[u8]>, test: &str) -> Result<Loaded> {
    let (train_file, test_file) = (file(train), file(test));
    let mut loading = Loading { source: Source::File(train_file.path().into()), ..loading.clone() };
    if !test.is_empty() {
        loading.holdout = Holdout::File(test_file.path().into());
    }
    loading.load()
}

fn load_pair(train: &str, test: &str) -> Result<Loaded> {
    load_texts(&Loading { label: Column::Name("y".into()), ..Loading::default() }, train, test)
}

fn unlabelled(text: impl AsRef<[u8]>, schema: &Schema) -> Result<Array2<f32>> {
    let file = file(text);
    Unlabelled::Source(&Source::File(file.path().into()))
        .read(schema, crate::problem::data::Storage::Auto, false, &mut Vec::new())
        .map(|(data, ..)| table(&data))
}

/// Features, then the label, from either storage.
fn table(data: &Dataset) -> Array2<f32> {
    let mut table = Array2::zeros((data.rows(), data.features() + 1));
    for row in 0..data.rows() {
        data.entries(row, |feature, value| table[[row, feature]] = value);
        table[[row, data.features()]] = data.label(row);
    }
    table
}

fn failure<T>(outcome: Result<T>) -> String {
    outcome.err().expect("it should fail").to_string()
}

#[test]
fn a_test_file_takes_the_training_layout() {
    for (test, notes) in [
        ("4,5,6", 0),
        ("A,Y,B\n4,5,6", 0),
        ("y;b;a\n5;6;4", 0),
        ("p,q,r\n4,5,6", 1),
        ("b,id,a,y\n6,x,4,5", 1),
    ] {
        let loaded = load_pair("a,y,b\n1,2,3", test).unwrap();
        assert_eq!(loaded.train.table(), array![[1.0, 3.0, 2.0]]);
        assert_eq!(loaded.test.unwrap().table(), array![[4.0, 6.0, 5.0]]);
        assert_eq!(loaded.notes.len(), notes);
    }
}

#[test]
fn a_test_file_of_another_layout_is_refused() {
    for (test, wanted) in [
        ("4,5", "line 1: expected 3 columns, as in the training data, but found 2"),
        ("y,a,c\n4,5,6", "line 1: there is no column 'b'"),
        ("4 1:5", "this is LIBSVM, but the training data was a table"),
    ] {
        let error = failure(load_pair("a,y,b\n1,2,3", test));
        assert!(error.contains(wanted), "{error}");
    }
}

const SHOP: &str =
    "id,y,colour,size\nk1,yes,red,1\nk2,no,blue,NA\nk3,no,?,5\nk4,,green,9\nk5,no,red,3";

fn shop(missing: Missing, storage: Storage) -> Loading {
    let (drop, one_hot) = (columns("ID"), columns("3"));
    Loading { drop, one_hot, missing, storage, classes: true, ..Loading::default() }
}

#[test]
fn columns_are_dropped_encoded_and_filled_alike_in_either_storage() {
    for storage in [Storage::Dense, Storage::Sparse] {
        let loaded = load_texts(&shop(Missing::Mean, storage), SHOP, "k,yes,pink,").unwrap();
        let filled = array![
            [0.0, 1.0, 1.0, 1.0],
            [1.0, 0.0, 3.0, 0.0],
            [1.0 / 3.0, 2.0 / 3.0, 5.0, 0.0],
            [0.0, 1.0, 3.0, 0.0]
        ];
        assert_eq!(table(&loaded.train), filled);
        assert_eq!(table(&loaded.test.unwrap()), array![[0.0, 0.0, 3.0, 1.0]]);
        assert_eq!(loaded.train.is_sparse(), storage == Storage::Sparse);
        assert_eq!(loaded.schema.classes(), ["no", "yes"]);

        let two_whole_rows = Loading { limit: Some(2), ..shop(Missing::Drop, storage) };
        let loaded = load_texts(&two_whole_rows, SHOP, "").unwrap();
        assert_eq!(table(&loaded.train), array![[1.0, 1.0, 1.0], [1.0, 3.0, 0.0]]);
        assert!(loaded.notes[0].ends_with("left out for a missing value: 3, first at line 3"));
    }
    let unseen = failure(load_texts(&shop(Missing::Drop, Storage::Auto), SHOP, "\nk,maybe,red,1"));
    assert!(unseen.contains("line 2, column 2: 'maybe' is no class"), "{unseen}");
}

#[test]
fn means_come_from_the_training_rows_alone() {
    let text: String = (0..20).map(|row| format!("{row},{}\n", row * row)).collect();
    let holdout = Holdout::Fraction { share: 0.5, seed: 1 };
    let loaded =
        load_texts(&Loading { missing: Missing::Mean, holdout, ..Loading::default() }, text, "");
    let Loaded { train, schema, .. } = loaded.unwrap();
    assert_eq!(
        unlabelled("0,NA", &schema).unwrap()[[0, 0]],
        train.table().column(0).mean().unwrap()
    );
}

/// Saved models depend on this form.
#[test]
fn the_schema_is_pinned_and_enough_for_prediction() {
    let text = "id,y,colour,size\nk1,yes,red,1\nk2,no,blue,NA";
    let schema = load_texts(&shop(Missing::Mean, Storage::Auto), text, "").unwrap().schema;
    let stored = serde_json::json!({
        "kind": "table",
        "columns": [
            {"name": "id", "role": "dropped"},
            {"name": "y", "role": "label"},
            {"name": "colour", "role": "one-hot", "categories": ["blue", "red"]},
            {"name": "size", "role": "number"}
        ],
        "means": [0.5, 0.5, 1.0],
        "classes": ["no", "yes"]
    });
    assert_eq!(serde_json::to_value(&schema).unwrap(), stored);
    let schema: Schema = serde_json::from_value(stored).unwrap();
    for text in
        ["k,?,red,7\nk,?,blue,", "k,red,7\nk,blue,", "red,7\nblue,?", "Size,COLOUR\n7,red\n,blue"]
    {
        let wanted = array![[0.0, 1.0, 7.0, 0.0], [1.0, 0.0, 1.0, 0.0]];
        assert_eq!(unlabelled(text, &schema).unwrap(), wanted, "{text}");
    }
    let dropping = load_texts(&shop(Missing::Drop, Storage::Auto), text, "").unwrap().schema;
    assert!(failure(unlabelled("red,1\nred,NA", &dropping)).contains("line 2, column 2"));
}

#[test]
fn libsvm_keeps_the_training_base_and_width() {
    let classes = Loading { classes: true, ..Loading::default() };
    let train = "# c\n+1 qid:3 2:5 0:1 # 0:2\n-1\n1.0 1:0";
    let loaded = load_texts(&classes, train, "-1.0 1:4 4000000000:1").unwrap();
    let wanted = array![[1.0, 0.0, 5.0, 1.0], [0.0; 4], [0.0, 0.0, 0.0, 1.0]];
    assert_eq!((table(&loaded.train), loaded.train.is_sparse()), (wanted, true));
    assert_eq!(table(&loaded.test.unwrap()), array![[0.0, 4.0, 0.0, 0.0]]);
    assert!(loaded.notes[0].ends_with("ignored: 1, first index 4000000000 at line 1"));
    assert_eq!(loaded.schema.classes(), ["-1", "+1"]);
    for text in ["1:4", "x 1:4", "0,4,0", "9 0 4 0"] {
        assert_eq!(unlabelled(text, &loaded.schema).unwrap(), array![[0.0, 4.0, 0.0, 0.0]]);
    }
    assert!(!load_texts(&classes, "1 1:1 2:1\n2 2:1", "").unwrap().train.is_sparse());
}

#[test]
fn libsvm_errors_name_the_line_and_the_cause() {
    for (row, wanted) in [
        ("1 3:1 2:1 3:1", "index 3 is given twice"),
        ("1 4000000000:1", "index 4000000000 is beyond the limit"),
        ("1 2:x", "in '2:x', 'x' is not a number"),
        ("1 2:nan", "in '2:nan', 'nan' is not a finite"),
        ("1 -2:1", "in '-2:1', '-2' is not an index"),
        ("1 2:1 3", "'3' is not of the form"),
        ("2:1 3:1", "the row has no label"),
        ("1,2 3:1", "'1,2' is a list of labels"),
        ("cat 3:1", "the label 'cat' is not a number; if the labels are classes, give --loss"),
    ] {
        let error = failure(load_texts(&Loading::default(), "1 1:1\n".repeat(2000) + row, ""));
        assert!(error.contains(&format!("line 2001: {wanted}")), "{error}");
    }
}

#[test]
fn generated_sparse_rows_split_alike_in_either_storage() {
    let holdout = Holdout::Fraction { share: 0.25, seed: 3 };
    let base = loading("synth:sparse:rows=200:features=40:non-zeros=4", holdout, Some(100));
    let [sparse, dense] = [Storage::Auto, Storage::Dense]
        .map(|storage| Loading { storage, ..base.clone() }.load().unwrap());
    assert!(sparse.train.is_sparse() && sparse.train.rows() == 100);
    assert_eq!(table(&sparse.train), dense.train.table());
    assert_eq!(table(&sparse.test.unwrap()), dense.test.unwrap().table());
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for bad in [folder.path().join("absent.csv"), folder.path().to_owned()] {
        let as_training = loading(bad.to_str().unwrap(), Holdout::None, None);
        let as_test = loading("synth:gaussian:rows=1", Holdout::File(bad.clone()), None);
        for loading in [as_training, as_test] {
            assert!(matches!(loading.load(), Err(Error::Io { path, .. }) if path == bad));
        }
    }
}

#[test]
fn a_split_uses_every_row_once_and_the_limit_follows_it() {
    const ROWS: usize = 50_000;
    let features = Array2::from_shape_fn((ROWS, 2), |(row, column)| (row + column) as f32);
    let labels = Array1::from_shape_fn(ROWS, |row| row as f32);
    let load = |limit| {
        let loading = loading("unused", Holdout::Fraction { share: 0.3, seed: 7 }, limit);
        let loaded = loading.load_rows(&Rows::dense(&features).labels(labels.clone())).unwrap();
        (loaded.train.table().to_owned(), loaded.test.unwrap().table().to_owned())
    };
    let (train, test) = load(None);
    assert_eq!((train.nrows(), test.nrows()), (35_000, 15_000));
    let mut seen = Vec::new();
    for side in [&train, &test] {
        assert!(side.column(2).iter().is_sorted());
        assert!(side.rows().into_iter().all(|row| row[0] == row[2] && row[1] == row[2] + 1.0));
        seen.extend(side.column(2).iter().copied());
    }
    seen.sort_by(f32::total_cmp);
    assert!(seen == labels.to_vec());
    assert!(load(Some(100)) == (train.slice(s![..100, ..]).to_owned(), test));
}

#[test]
fn a_limit_beyond_the_rows_is_noted_and_zero_is_refused() {
    let load = |limit| loading("synth:gaussian:rows=5", Holdout::None, Some(limit)).load();
    assert_eq!(load(9).unwrap().notes, ["--limit is 9, but there are only 5 training rows"]);
    assert!(load(5).unwrap().notes.is_empty());
    assert!(matches!(load(0), Err(Error::Usage(_))));
}

#[test]
fn arrays_are_checked_whatever_their_order_in_memory() {
    let load = |features: Array2<f32>, labels: Array1<f32>| {
        loading("unused", Holdout::None, None).load_rows(&Rows::dense(features.t()).labels(labels))
    };
    let loaded = load(array![[1.0, 2.0], [3.0, 4.0]], array![5.0, 6.0]).unwrap();
    assert_eq!(loaded.train.table(), array![[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]]);
    assert!(
        failure(load(array![[1.0, f32::NAN]], array![5.0, 6.0]))
            .starts_with("<arrays>, row 1, column 0 (counting from 0): 'NaN'")
    );
    assert!(
        failure(load(array![[1.0]], array![f32::INFINITY]))
            .starts_with("<arrays>, row 0, label (counting from 0): 'inf'")
    );
    assert!(failure(load(array![[1.0]], array![5.0, 6.0])).contains("but 2 labels"));
    assert!(failure(load(Array2::zeros((3, 0)), array![])).contains("0 rows of 3"));
}

#[test]
fn an_absurd_size_is_refused_before_allocating() {
    for source in
        ["synth:year:rows=4e9:features=1e6", "synth:gaussian:features=18446744073709551615"]
    {
        assert!(
            failure(loading(source, Holdout::None, None).load()).starts_with("a dense table of")
        );
    }
}
