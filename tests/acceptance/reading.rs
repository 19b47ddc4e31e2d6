//! Files as people have them, through the binary.

use std::io::Write;

use crate::support::{Ran, Sandbox, assert_close, fixture, outcome, parameters, real, train};

const ROWS: &str = "1,2,0\n2,0,1\n4,3,4\n3,0,0\n7,1,9\n";

fn compress(text: &str, format: &str) -> Vec<u8> {
    let (mut packed, text) = (Vec::new(), text.as_bytes());
    match format {
        "gzip" => flate2::write::GzEncoder::new(&mut packed, Default::default()).write_all(text),
        "bzip2" => bzip2::write::BzEncoder::new(&mut packed, Default::default()).write_all(text),
        "zstd" => packed.write_all(&ruzstd::encoding::compress_to_vec(
            text,
            ruzstd::encoding::CompressionLevel::Fastest,
        )),
        // The library has no encoder for xz.
        _ if text == ROWS.as_bytes() => packed.write_all(include_bytes!("../fixtures/rows.csv.xz")),
        _ => unreachable!(),
    }
    .unwrap();
    packed
}

fn zip(names: &[&str]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for name in names {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(ROWS.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn pipe(bytes: impl Into<Vec<u8>>) -> Ran {
    Ran::of(Sandbox::new().command("train - --rule newton --json").write_stdin(bytes))
}

#[test]
fn standard_input_may_be_compressed_or_zipped() {
    let wanted = pipe(ROWS).json()["optimum"].clone();
    assert_eq!(pipe(compress(ROWS, "gzip")).json()["optimum"], wanted);
    assert_eq!(pipe(zip(&["rows.csv", "__MACOSX/._rows.csv"])).json()["optimum"], wanted);
    pipe(zip(&["one.csv", "two.csv"])).assert_refused(1, &["standard input", "holds 2 files"]);
}

#[test]
fn no_compressed_row_is_lost_in_silence() {
    for format in ["gzip", "bzip2", "xz", "zstd"] {
        let packed = compress(ROWS, format);
        pipe(&packed[..packed.len() - 6]).assert_refused(1, &["standard input"]);
        assert_eq!(pipe(packed.repeat(2)).json()["data"]["rows"], 10, "{format:?}");
    }
}

#[test]
fn what_cannot_fit_or_apply_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("wide.svm", "1 4000000000:1\n");
    sandbox.write("big.svm", "1 9000000:1\n".repeat(100_000));
    sandbox.write("small.svm", "1 9:1\n2 1:1\n");
    sandbox.write("rows.csv", ROWS);
    for (flags, code, words) in [
        ("wide.svm", 1, &["line 1", "limit of 100000000"][..]),
        ("big.svm --storage dense", 1, &["of memory", "--storage sparse"]),
        ("small.svm --prep center", 2, &["--storage dense"]),
        ("small.svm --drop 2", 2, &["--drop", "LIBSVM"]),
        ("synth:year --missing mean", 2, &["--missing", "generated"]),
        ("rows.csv --drop 2,3", 2, &["no column is left"]),
        ("rows.csv --label 2 --drop 2", 2, &["column 2 is the label"]),
        ("- --test -", 2, &["both be standard input"]),
    ] {
        sandbox.run(&format!("train {flags}")).assert_refused(code, words);
    }
}

#[test]
fn a_header_of_numbers_is_no_row() {
    for (file, label) in [("wavelengths", "first"), ("numbered", "last")] {
        let run = train(
            &fixture(&format!("cases/{file}.csv")),
            &format!("--loss logistic --label {label}"),
        );
        assert_eq!((run.outcome.data.rows, run.model.classes().len()), (30, 2), "{file}");
    }
    let sandbox = Sandbox::new();
    let rows = |row: fn(usize) -> String| (0..24).map(|at| row(at) + "\n").collect::<String>();
    let words = rows(|at| format!("{},{}.5,-{}.25", ["oat", "rye"][at % 2], at % 7, at % 5));
    let counts = rows(|at| format!("{},{},{},{}", at % 2, at % 7, at * at % 5, at % 3));
    let years = rows(|at| format!("{},{},{}", ["oat", "rye"][at % 2], 170 * at, 4000 - 99 * at));
    let spectra = rows(|at| format!("0.{},0.{},0.{}", at % 7 + 1, at % 5 + 1, at % 3 + 1));
    let pixels = rows(|at| format!("{},{},{},{},{}", at % 2, at % 7, at % 5, at % 3, at % 4));
    for (top, body, flags, is_header) in [
        ("kind,900.5,412.25", &words, "--loss logistic", true),
        ("kind,1,2", &words, "--one-hot 1 --label last", true),
        ("id,900,950", &words, "--drop 1", true),
        ("kind,2019,2020", &years, "--loss logistic", true),
        ("class,1,2,3", &counts, "--loss logistic", true),
        ("price,1990,1995,1991", &counts, "", true),
        ("400,410,420", &spectra, "", true),
        ("0,1,2,3,4", &pixels, "", true),
        ("spelt,2.5,-1.25", &words, "--model softmax", false),
        ("oat,900,950", &words, "--loss logistic", false),
        ("999,999,999", &spectra, "", false),
        ("0,1,2,3", &counts, "", false),
    ] {
        let data = sandbox.write("t.csv", format!("{top}\n{body}"));
        let found = outcome(&data, &format!("--lr 0.01 {flags}")).data.rows;
        assert_eq!(found, 25 - usize::from(is_header), "{top}");
    }
    sandbox.write("t.csv", format!("class,2,0,1\n{counts}"));
    sandbox.run("train t.csv --loss logistic").assert_refused(1, &["line 1", "--label by name"]);
}

#[test]
fn a_header_of_numbers_names_the_columns_to_predict_from() {
    let sandbox = Sandbox::new();
    let data = fixture("cases/wavelengths.csv");
    sandbox.run(&format!("train {data} --loss logistic --save-model m.json"));
    sandbox.write("bare.csv", "2,-3\n-2,3\n");
    sandbox.write("named.csv", "950,900\n-3,2\n3,-2\n");
    let [bare, named] =
        ["bare", "named"].map(|it| sandbox.run(&format!("predict m.json {it}.csv")).out);
    assert_eq!((named.lines().count(), &named), (2, &bare));
}

#[test]
fn a_test_label_may_end_in_a_point() {
    let [data, test] = ["train", "test"].map(|it| fixture(&format!("cases/point-{it}.csv")));
    let score = outcome(&data, &format!("--loss logistic --test {test}")).end.test;
    assert_eq!(score.unwrap().value(), 1.0);
}

#[test]
fn composed_and_decomposed_letters_are_the_same() {
    let sandbox = Sandbox::new();
    let rows = "thé,café,x\noui,fée,1\nnée,fz,2\noui,fée,2\nnée,fz,1\n";
    let apart = |text: &str| text.replace('é', "e\u{301}");
    sandbox.write("one.csv", rows);
    sandbox.write("two.csv", apart(rows));
    sandbox.write("both.csv", rows.to_owned() + &apart(rows.split_once('\n').unwrap().1));
    for (data, other) in [("one", "two"), ("two", "one"), ("both", "two")] {
        let flags = "--label thé --one-hot café --loss logistic --lr 0.1 --json";
        let result = sandbox
            .run(&format!("train {data}.csv {flags} --test {other}.csv --save-model m.json"))
            .json();
        assert_eq!(
            (&result["data"]["features"], &result["final"]["test"]["accuracy"]),
            (&3.into(), &1.0.into())
        );
        let ran = sandbox.run(&format!("predict m.json {other}.csv"));
        assert_eq!(
            (apart(&ran.out), &*ran.err),
            (apart("oui\nnée\noui\nnée\n"), "accuracy on 4 rows: 1\n")
        );
        assert_eq!(sandbox.run(&format!("train {other}.csv {flags} --init m.json")).code, 0);
    }
}

#[test]
fn lone_labels_are_never_taken_for_a_feature() {
    let sandbox = Sandbox::new();
    sandbox.write("one.svm", "1\n".repeat(200) + "3 1:1\n5 1:2\n");
    sandbox.run("train one.svm --rule newton --save-model m.json");
    let predict = |text: &str| {
        sandbox.write("new", text);
        sandbox.run("predict m.json new")
    };
    predict("7\n9\n").assert_refused(1, &["lone numbers"]);
    for (text, wanted) in [("x\n7\n9\n", [15.0, 19.0]), ("7\n9 1:0\n", [1.0, 1.0])] {
        let found: Vec<f64> = predict(text).out.lines().map(|it| it.parse().unwrap()).collect();
        assert_close(&found, &wanted, 1e-4, text);
    }
}

#[test]
fn unit_rows_are_the_rows_over_their_lengths() {
    let sandbox = Sandbox::new();
    let raw = sandbox.write("raw.csv", "1,3,4\n2,0,2e30\n4,0,0\n3,-5,0\n");
    let unit = sandbox.write("unit.csv", "1,0.6,0.8\n2,0,1\n4,0,0\n3,-1,0\n");
    let wanted = parameters(&unit, "--lr 0.1 --prep none");
    for storage in ["dense", "sparse"] {
        let found = parameters(&raw, &format!("--lr 0.1 --prep unit-rows --storage {storage}"));
        assert_close(&found, &wanted, 1e-5, storage);
    }
}

#[test]
fn year_has_its_official_split() {
    let sandbox = Sandbox::new();
    // With this file in the cache nothing is downloaded.
    let rows = "0,1\n0,2\n0,3\n0,4\n0,5\n";
    let cache = |text: String| sandbox.write("YearPredictionMSD.txt", text);
    let run = |flags: &str| {
        let mut command = sandbox.command(&format!("train year --rule newton --json {flags}"));
        Ran::of(command.env("SGDLAB_CACHE", sandbox.path("")).env("SGDLAB_YEAR_URL", "no address"))
    };
    cache(rows.repeat(463_715 / 5) + &rows.replace("0,", "3,").repeat(51_630 / 5));
    for (flags, training, rmse) in
        [("", 463_715, 3.0), ("--limit 10", 10, 3.0), ("--test-fraction 0.2", 370_972, 0.0)]
    {
        let result = run(flags).json();
        assert_eq!(result["data"]["rows"], training);
        assert_eq!(result["final"]["test"]["rmse"], rmse);
    }
    cache(rows.into());
    run("").assert_refused(1, &["has 5 rows", "515345"]);
}

#[test]
#[ignore = "needs the real data"]
fn public_files_give_their_optima() {
    for (file, flags, shape, optimum) in [
        ("bodyfat/bodyfat.txt", "--label 2", (252, 14), Some(1.527204)),
        ("bodyfat/bodyfat.txt", "--label 2 --drop 1", (252, 13), Some(17.50575)),
        ("formats/winequality-white.csv", "--label quality", (4898, 11), Some(0.5631541)),
        ("formats/housing.data", "--label last", (506, 13), Some(21.89483)),
        ("formats/Advertising.csv", "--label sales", (200, 3), Some(2.784126)),
        ("formats/abalone.csv", "--one-hot 1 --label last", (4177, 10), Some(4.802664)),
        ("formats/auto-mpg-commas.data", "--drop 9 --missing drop", (392, 7), Some(10.84748)),
        ("formats/iris.csv", "--one-hot last", (150, 6), None),
        ("formats/breast-cancer", "--loss logistic", (683, 10), None),
        ("formats/svmlight_classification.txt", "", (6, 21), None),
        ("formats/svmlight_invalid_order.txt", "", (1, 15), None),
        ("multiclass/news20.gz", "--l2 1 --prep unit-rows", (15_935, 62_061), None),
    ] {
        let outcome = outcome(&real(file), &format!("--rule newton {flags}"));
        assert_eq!((outcome.data.rows, outcome.data.features), shape, "{file}");
        if let Some(optimum) = optimum {
            assert_close(&[outcome.end.objective], &[optimum], 1e-6 * optimum, file);
        }
    }
}

#[test]
#[ignore = "needs the real data"]
fn public_files_give_their_errors() {
    for (file, words) in [
        ("svmlight_invalid.txt", ["line 1", "'python' is not a number"]),
        ("svmlight_multilabel.txt", ["line 2", "list of labels"]),
        ("r-all-NA.csv", ["line 2, column 2 (y)", "'NA' is a missing value"]),
        ("auto-mpg-commas.data", ["line 1, column 9", "--drop 9"]),
        ("iris.csv", ["line 1, column 5", "--label 5"]),
    ] {
        let ran = Ran::of(Sandbox::new().command("train").arg(real(&format!("formats/{file}"))));
        ran.assert_refused(1, &words);
    }
}

#[test]
fn a_first_row_that_spells_a_columns_name_is_still_a_row() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "y,g\n1,y\n2,n\n3,y\n4,n\n");
    let data = &sandbox.run("train t.csv --label y --one-hot g --test t.csv --json").json()["data"];
    assert_eq!((&data["rows"], &data["test_rows"]), (&4.into(), &4.into()));
}
