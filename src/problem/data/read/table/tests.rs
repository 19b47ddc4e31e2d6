use std::fmt::Write;
use std::path::Path;

use ndarray::{Array2, array};
use rand::Rng;

use super::*;
use crate::problem::data::Storage;
use crate::support::random::{self, Purpose};

fn read_noting(
    mut text: &[u8],
    label: &str,
    wanted: usize,
    notes: &mut Vec<String>,
) -> Result<(Array2<f32>, Schema)> {
    let loading = Loading { label: label.parse()?, ..Loading::default() };
    let mut lines = Lines::new(&mut text, Path::new("t.csv"));
    let start = Start { block: lines.first_block()?, preamble: None, least_columns: 0 };
    let raw = read(lines, start, &loading, wanted, notes)?;
    let schema = raw.schema.clone();
    Ok((raw.into_dataset(Storage::Auto)?.table().to_owned(), schema))
}

fn read_some(text: impl AsRef<[u8]>, label: &str, wanted: usize) -> Result<(Array2<f32>, Schema)> {
    read_noting(text.as_ref(), label, wanted, &mut Vec::new())
}

fn read_all(text: impl AsRef<[u8]>, label: &str) -> Result<(Array2<f32>, Schema)> {
    read_some(text, label, usize::MAX)
}

#[test]
fn every_spelling_of_a_table_reads_alike() {
    for text in [
        "1,2,3\n4,5,6\n",
        "1,2,3\n4,5,6",
        "y,a,b\r\n1,2,3\r\n4,5,6\r\n",
        "\n  \r\ny,a,b\n\n1,2,3\n\t\n4,5,6\n\n",
        " 1 , 2.0,\t+3 \n.4e1,50E-1,6.",
        "\"y\",\"a, or not\",b\n\"1\",2,3\n4,5,\"6\"",
        "1,2,3\r4,5,6\r",
        "y;a;b\n1,0;2,0;3\n4;5;6,0",
        "y\ta b\tc\t\n1\t2\t3\t\n4\t5\t6\t\n\t\t\t\n",
        "  1   2\t3 \n  4   5   6",
        "Three word title\n\n\"the y\" a b\n1 2 3\n4 5 6",
        "# made by hand\n#twice\nSales, by region\nRows,2\ny,a,b\n1,2,3\n# no row\n4,5,6\n,,\n",
        "\"\",\"y\",\"a\",\"b\"\n\"1\",1,2,3\n\"2\",4,5,6",
        "\"y\" \"a\" \"b\"\n\"one \"\"1\"\"\" 1 2 3\n\"two\" 4 5 6",
        ",0,1,2\n0,1,2,3\n1,4,5,6",
    ] {
        let (rows, _) = read_all(text, "first").unwrap();
        assert_eq!(rows, array![[2.0, 3.0, 1.0], [5.0, 6.0, 4.0]], "{text:?}");
    }
}

#[test]
fn the_label_moves_last_and_the_features_keep_their_order() {
    for (label, row, described) in [
        ("2", [1.0, 3.0, 2.0], "column 2 (b)"),
        ("last", [1.0, 2.0, 3.0], "column 3 (c)"),
        ("A", [2.0, 3.0, 1.0], "column 1 (a)"),
    ] {
        let (rows, schema) = read_all("a,b,c\n1,2,3", label).unwrap();
        assert_eq!((rows, schema.describe_label().as_str()), (array![row], described));
    }
    assert_eq!(read_all("1,2", "first").unwrap().1.describe_label(), "column 1");
}

#[test]
fn a_header_with_numbers_and_no_other_sign_needs_its_label_named() {
    let text = "price,1990,1991\n1,2,3";
    assert!(read_all(text, "first").unwrap_err().to_string().contains("give --label by name"));
    assert_eq!(read_all(text, "price").unwrap().0, array![[2.0, 3.0, 1.0]]);
}

#[test]
fn errors_name_the_place_and_the_cause() {
    for (text, wanted) in [
        ("1,2,3\n\n4,5\n", "t.csv, line 3, column 3: expected 3 columns, but the row has 2"),
        ("1,2\n4,5,6\n", "t.csv, line 2, column 3: expected 2 columns, but the row has 3"),
        ("y,x\n1,2kg\n", "t.csv, line 2, column 2 (x): '2kg' is not a number"),
        ("1,2\n3,4 5\n", "t.csv, line 2, column 2: '4 5' is not a number"),
        ("1,2\r\r\n3,4\r\r5\n", "t.csv, line 4, column 2: expected 2 columns"),
        ("1,2\n1,2,3\n4,5,6\n", "t.csv, line 1, column 3: expected 3 columns"),
        ("y,x\n1,5,2,5\n3,5,4,5\n", "t.csv, line 2, column 3: expected 2 columns"),
        ("1,2\n3,\"4\n5\"\n", "t.csv, line 2, column 2: '4\\n5' is not a number"),
        ("1,2\n3,\"4\n5,6\n", "t.csv, line 2, column 2: a quote is not closed"),
        ("1,2\n3,\"4\n5,\"6\n", "t.csv, line 2, column 2: a quote is not closed"),
        ("1,5;2,5\n1.234;2\n", "t.csv, line 2, column 1: '1.234' has a point"),
        ("1\t2\n3\t1,234\n", "t.csv, line 2, column 2: '1,234' is not a number; write"),
        ("a,b,NA\nc,d,1\n", "t.csv, line 1, column 1: 'a' is not a number"),
        ("1,2\n#N/A,3\n", "t.csv, line 2, column 1: '#N/A' is a missing value"),
        ("y,x\nkg,m\n1,2\n", "t.csv, line 2, column 1 (y): 'kg' is not a number"),
        ("1,2,3\n4,,6\n", "t.csv, line 2, column 2: the cell is empty"),
        ("NaN,NaN\n1,2\n", "t.csv, line 1, column 1: 'NaN' is a missing value"),
        ("NA,?\n1,2\n", "t.csv, line 1, column 1: 'NA' is a missing value"),
        ("1,oops\n1,2\n", "t.csv, line 1, column 2: 'oops' is not a number"),
        ("1,2\n1,-inf\n", "t.csv, line 2, column 2: '-inf' is not a finite number"),
        ("1,2\n1e39,2\n", "t.csv, line 2, column 1: '1e39' is too large for a 32-bit float"),
        ("1|2\n", "t.csv, line 1: there is one column"),
        ("", "t.csv: the file is empty"),
        (" \r\n\n", "t.csv: the file is empty"),
        ("y,x\n", "t.csv: the file has a header but no rows"),
    ] {
        let error = read_all(text, "first").unwrap_err();
        assert!(matches!(&error, Error::Data(line) if line.starts_with(wanted)), "{error}");
    }
}

#[test]
fn tables_of_many_blocks_read_back_exactly() {
    let mut random = random::stream(0, Purpose::Generator, [0, 0]);
    // The wide table's lines are each longer than a block.
    for shape in [(20_000, 2), (1500, 31), (5, 20_000)] {
        let finite = || f32::from_bits(random.next_u32() & !(1 << 23));
        let table = Array2::from_shape_simple_fn(shape, finite);
        let mut text = String::new();
        for (at, row) in table.rows().into_iter().enumerate() {
            let cells: Vec<String> = row.iter().map(|value| format!("{value:e}")).collect();
            write!(text, "{}{}", cells.join(","), ["\n", "\r\n", "\n\n"][at % 3]).unwrap();
        }
        assert!(read_all(&text, "last").unwrap().0 == table, "{shape:?}");
    }
}

#[test]
fn the_earliest_of_many_errors_is_reported() {
    for good in [1, 700, 1023, 1024, 9000] {
        let text = "1,2\n".repeat(good) + &"\n".repeat(5000) + &"1,x\n3,y\n".repeat(2000);
        let error = read_all(&text, "first").unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("t.csv, line {}, column 2: 'x'", good + 5001)),
            "{error}"
        );
        assert_eq!(read_some(&text, "first", good).unwrap().0.nrows(), good);
    }
}

#[test]
fn a_cell_with_line_breaks_may_span_blocks() {
    for breaks in [1, 7, 3000] {
        let row = format!("\"{}\",1,2\n", "some, \"\"more\"\"\n".repeat(breaks));
        let text = format!(",y,x\n{}", row.repeat(9000 / breaks));
        assert_eq!(read_all(&text, "y").unwrap().0.nrows(), 9000 / breaks);
        let error = read_all(text.clone() + "a,1,x\n", "y").unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("t.csv, line {},", text.lines().count() + 1)),
            "{error}"
        );
    }
}

#[test]
fn an_endless_line_is_refused() {
    let outcome = Lines::new(&mut std::io::repeat(b'1'), Path::new("t.csv")).first_block();
    assert!(outcome.err().unwrap().to_string().starts_with("t.csv, line 1: a line may be at most"));
}

#[test]
fn whatever_is_passed_over_is_noted() {
    for (text, wanted) in [
        ("Sales in 2024\ny,x\n1,2\n", "line 2 starts the table"),
        ("y,x\n1,2\n# 3,4\n", "skipped as comments: 1, first at line 3"),
        (",y,x\na,1,2\n", "left out as row names"),
        ("0,1,2\n1.5,2,3\n", "read as its header"),
        ("0,1,2\n1,2,3\n", "read as a row"),
    ] {
        let mut notes = Vec::new();
        read_noting(text.as_bytes(), "first", usize::MAX, &mut notes).unwrap();
        assert!(notes.iter().any(|note| note.contains(wanted)), "{text:?}: {notes:?}");
    }
}

#[test]
fn too_many_columns_are_refused() {
    let error = read_all("1,".repeat(MOST_COLUMNS) + "1", "first").unwrap_err();
    assert!(error.to_string().contains("at most 100000 columns"), "{error}");
}
