//! Awkward files: those that are read, and those whose format or fault is named.

use crate::support::{Sandbox, assert_close, outcome};

#[test]
fn awkward_files_give_their_rows_and_optima() {
    const ARFF: &str = "% Toy set\n% Two columns, one class, six rows\n@relation toy\n@attribute a numeric\n\
        @ATTRIBUTE 'b b' numeric\n@attribute c {u,v}\n@data\n1,2,u\n2,1,v\n% more\n3,3,u\n4,1,v\n1,1,u\n2,3,v\n";
    const PADDED: &str =
        "0 1:1.00 2:1.00 3: .50\n1 1: .25 3:1.00\n2 2:1.00 3: .75\n1 1:1.00\n3 2: .50\n";
    const BROKEN: &str = "y,x,note\n1,2,\"two\nlines\"\n2,3,ok\n4,1,\"a, b\"\n3,7,z\n";
    let sandbox = Sandbox::new();
    for (text, flags, shape, optimum) in [
        (PADDED, "", (5, 3), Some(0.006_298_8)),
        ("1 1: .2 2: .3\n2 1: .4 2: .1\n", "", (2, 2), None),
        (BROKEN, "--drop note", (4, 1), Some(1.246_988)),
        (
            &BROKEN.replace('\n', "\r\n").replace("two", "a\r\n\r\n# \"\"b\"\" c d"),
            "--drop 3",
            (4, 1),
            Some(1.246_988),
        ),
        ("y;\"x\nin m\";n\n1;2;5\" nail\n2;3;6\" nail\n", "--drop n", (2, 1), None),
        ("BZ,x\n1,2\n2,3\n3,5\n", "", (3, 1), None),
        ("BZh1,PAR1\n1,2\n2,3\n3,5\n", "", (3, 1), None),
        (ARFF, "--label last --loss logistic --l2 0.1", (6, 2), None),
        (ARFF, "--label b b --one-hot text", (6, 3), None),
    ] {
        let outcome = outcome(&sandbox.write("data", text), &format!("--rule newton {flags}"));
        assert_eq!((outcome.data.rows, outcome.data.features), shape, "{text}");
        if let Some(optimum) = optimum {
            assert_close(&[outcome.end.objective], &[optimum], 1e-5 * optimum, text);
        }
    }
}

#[test]
fn pzstds_skippable_frames_are_skipped() {
    let mut packed = b"\x50\x2a\x4d\x18\x04\0\0\0size".to_vec();
    ruzstd::encoding::compress(
        &b"1,2\n2,3\n3,5\n"[..],
        &mut packed,
        ruzstd::encoding::CompressionLevel::Fastest,
    );
    let sandbox = Sandbox::new();
    assert_eq!(outcome(&sandbox.write("data", packed.repeat(2)), "--rule newton").data.rows, 6);
}

#[test]
fn ratings_may_be_matrix_market_or_have_further_columns() {
    let sandbox = Sandbox::new();
    let entries = "1 1 1\n1 2 2\n1 4 1\n2 1 2\n2 3 1\n3 2 2\n3 3 1\n3 4 2\n";
    let matrix = format!("%%MatrixMarket matrix coordinate integer general\n%\n3 4 8\n{entries}");
    let matrix = sandbox.write("r.mtx", matrix);
    let run = outcome(&matrix, &format!("--model mf --batch 1 --lr 0.1 --test {matrix}"));
    assert_eq!((run.data.rows, run.data.test_rows), (8, 8));
    assert_close(&[run.constant_objective], &[0.25], 1e-9, "");

    sandbox.write("train.csv", "a,p,5\na,q,3\nb,p,4\nb,q,1\n");
    sandbox.write("test.csv", "a,p,5,900\nB,q,2,901\n");
    let ran = sandbox.run("train train.csv --model mf --batch 1 --lr 0.1 --test test.csv --json");
    assert_eq!(ran.json()["data"]["test_rows"], 2);
    assert!(ran.out.contains("'B' in column 1"), "ids keep their case: {}", ran.out);
}

#[test]
fn other_formats_and_faults_are_named() {
    let zip = |name: &str| {
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.finish().unwrap().into_inner()
    };
    let sandbox = Sandbox::new();
    for (bytes, words) in [
        (&b"5 3 6\n1 1:1 2:2\n2 1:2 3:1\n"[..], "line 1: '5 3 6' looks like a line of counts"),
        (b"1 1:0.5 2:1.5e-013:2\n0 1:0.25 2:6.5e-013:8.5e-01\n", "put spaces between"),
        (b"1 1:1\n2 1: 2:1\n", "line 2: '1:' has no value"),
        (b"1 | 1:0.5 2:1\n0 |f a b\n", "Vowpal Wabbit"),
        (b"y|x\n1|2\n", "separated by |"),
        (b"y,rate\n1,10.5%\n2,3%\n", "remove the percent signs"),
        (b"y,price\n1,\"$1,200\"\n", "remove the currency signs"),
        (b"y,day\n1,2024-01-31\n", "a date or a time"),
        (b"{\"y\": 1, \"x\": 2}\n", "JSON"),
        (b"[1, 2]\n[3, 4]\n", "JSON lines"),
        (b"\x93NUMPY\x01\0", "numpy.savetxt"),
        (b"PAR1\x15\x04", "Parquet"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"\x80\x04\x95", "pickle"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Excel"),
        (b"MATLAB 5.0 MAT-file", "writematrix"),
        (b"@relation r\n@attribute a real\n@data\n{0 1}\n", "sparse ARFF"),
        (b"%%MatrixMarket matrix array real general\n2 1\n1\n2\n", "scipy.io.mmread"),
        (&zip("xl/workbook.xml"), "Excel workbook"),
        (&zip("x.npy"), "NumPy"),
    ] {
        sandbox.write("data", bytes);
        let ran = sandbox.run("train data");
        ran.assert_refused(1, &["data", words]);
        assert!(!ran.err.contains("--one-hot"), "{}", ran.err);
    }
}

#[test]
fn columns_of_text_are_listed_and_taken_together() {
    let sandbox = Sandbox::new();
    let rows = "1,a,1,NA,u\n2,b,3,p,v\n4,a,2,q,u\n";
    let data = sandbox.write("t.csv", format!("y,one,x,two,three\n{rows}"));
    sandbox
        .run("train t.csv")
        .assert_refused(1, &["--one-hot text", "3 columns of text: one, two, three"]);
    let features =
        |data, flags| outcome(data, &format!("--rule newton --missing mean {flags}")).data.features;
    assert_eq!(features(&data, "--one-hot text"), 7);
    assert_eq!(features(&data, "--one-hot text --drop two"), 5);
    sandbox.write("t.csv", format!("y,text,x,two,three\n{rows}"));
    sandbox
        .run("train t.csv --one-hot text --missing mean")
        .assert_refused(1, &["column 5 (three)"]);
}

#[test]
fn categories_match_in_any_case_and_every_filled_row_is_counted() {
    let sandbox = Sandbox::new();
    let predict = |training: &str, flags: &str, rows: &str| {
        sandbox.write("train.csv", training);
        sandbox.write("new.csv", rows);
        let trained =
            sandbox.run(&format!("train train.csv --rule newton --save-model m.json {flags}"));
        (trained.err, sandbox.run("predict m.json new.csv"))
    };
    let (_, ran) =
        predict("y,member\n10,TRUE\n0,FALSE\n", "--one-hot member", "member\nTrue\nFalse\nmaybe\n");
    let said: Vec<f64> = ran.out.lines().map(|line| line.parse().unwrap()).collect();
    assert_close(&said, &[10.0, 0.0, 5.0], 1e-5, "");
    assert!(ran.err.contains("1, first at line 4: 'maybe' in column 1 (member)"), "{}", ran.err);

    let (notes, ran) = predict("y,k\n1,ab\n2,AB\n", "--one-hot k", "k\nAB\nAb\n");
    assert!(notes.contains("column 2 (k): 'AB' and 'ab' differ only in case"), "{notes}");
    assert!(ran.out.starts_with("2\n") && ran.err.contains("'Ab' in column 1"), "{}", ran.err);

    let training = "y,x,kind\n1,1,a\n2,2,b\n4,3,a\n3,4,b\n";
    let (_, ran) = predict(training, "--one-hot kind --missing mean", "x,kind\n,c\n,c\n,a\n");
    assert!(ran.err.contains("training means: 3, first at line 2"), "{}", ran.err);
    assert!(ran.err.contains("no feature: 2, first at line 2"), "{}", ran.err);
}

#[test]
fn a_last_column_is_a_column_wherever_its_values_start() {
    let sandbox = Sandbox::new();
    let empty =
        outcome(&sandbox.write("t.csv", "1,2,\n2,5,\n3,4,\n"), "--label last --rule newton");
    assert!(
        empty.warnings[0]
            .message
            .contains("the label is column 2, because the lines end in a separator")
    );
    // The larger is more than one block of text.
    for gaps in [600, 500_000] {
        let data = sandbox.write("t.csv", "1,2,\n".repeat(gaps) + "1,2,3\n2,5,4\n3,4,9\n");
        let late = outcome(&data, "--label last --missing drop --rule newton").data;
        assert_eq!((late.rows, late.features, &*late.label), (3, 2, "column 3"));
    }
}
