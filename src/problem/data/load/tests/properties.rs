//! Seeded trials of the readers on many made-up files.

use std::io::{Cursor, Write};

use rand::Rng;

use super::*;
use crate::support::random::{self, Purpose, Random};

fn pick<T: Copy>(random: &mut Random, options: &[T]) -> T {
    options[random::below(random, options.len())]
}

fn chance(random: &mut Random) -> bool {
    pick(random, &[true, false, false])
}

/// The label is last, and the last feature is never all zero.
fn some_rows(random: &mut Random) -> Array2<f32> {
    let shape = (pick(random, &[1, 2, 7, 300]), pick(random, &[2, 3, 9]));
    let mut rows = Array2::from_shape_simple_fn(shape, || match random::below(random, 4) {
        0 => 0.0,
        1 => random::below(random, 2000) as f32 - 1000.0,
        2 => random::below(random, 4000) as f32 / 16.0,
        _ => f32::from_bits(random.next_u32() & !(1 << 23)),
    });
    rows[[0, shape.1 - 2]] = 0.5;
    rows
}

fn as_table(rows: &Array2<f32>, random: &mut Random) -> Vec<String> {
    let separator = pick(random, &[",", ", ", ";", "\t", " ", "   "]);
    let [quotes, commas, trailing, header, title, row_names] = [(); 6].map(|()| chance(random));
    let mark = if commas && separator == ";" { "," } else { "." };
    let row_names = row_names && header && (quotes || !separator.starts_with(' '));
    let line = |name: String, cells: Vec<String>| {
        let cells = row_names.then_some(name).into_iter().chain(cells);
        let cells = cells.map(|cell| if quotes { format!("\"{cell}\"") } else { cell });
        cells.collect::<Vec<_>>().join(separator) + if trailing { separator } else { "" }
    };
    let mut lines = Vec::new();
    if header {
        lines.extend(title.then(|| "Measurements".to_owned()));
        lines.push(line(String::new(), (0..rows.ncols()).map(|at| format!("é{at}")).collect()));
    }
    for (at, row) in rows.rows().into_iter().enumerate() {
        let cells = row.iter().map(|value| format!("{value:?}").replace('.', mark));
        lines.push(line(at.to_string(), cells.collect()));
    }
    lines
}

fn as_libsvm(rows: &Array2<f32>, random: &mut Random) -> Vec<String> {
    let (features, base) = (rows.ncols() - 1, pick(random, &[0, 1]));
    let line = |row: ndarray::ArrayView1<f32>| {
        let written = (0..features).filter(|&at| row[at] != 0.0 || at + base == 0);
        let mut entries: Vec<_> =
            written.map(|at| format!(" {}:{:e}", at + base, row[at])).collect();
        entries.sort_by_cached_key(|_| random.next_u32());
        let (query, end) = (pick(random, &["", " qid:7"]), pick(random, &["", " ", "\t# 1:1 1:1"]));
        format!("{}{query}{}{end}", row[features], entries.concat())
    };
    rows.rows().into_iter().map(line).collect()
}

fn as_bytes(lines: Vec<String>, random: &mut Random) -> Vec<u8> {
    let ending = pick(random, &["\n", "\r\n", "\r", "\n\n", "\r\r\n"]);
    let text = pick(random, &["", "# a comment\n"]).to_owned() + &lines.join(ending);
    let marked = format!("\u{feff}{text}{ending}");
    let bytes: Vec<u8> = match random::below(random, 5) {
        0 => marked.into(),
        1 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        2 => text.chars().map(|letter| letter as u8).collect(),
        _ => text.into(),
    };
    let mut packed = Vec::new();
    if random::below(random, 8) == 0 {
        let mut zip = zip::ZipWriter::new(Cursor::new(&mut packed));
        zip.start_file("rows", zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&bytes).unwrap();
        zip.finish().unwrap();
    } else {
        match random::below(random, 4) {
            0 => flate2::write::GzEncoder::new(&mut packed, flate2::Compression::fast())
                .write_all(&bytes),
            1 => bzip2::write::BzEncoder::new(&mut packed, bzip2::Compression::fast())
                .write_all(&bytes),
            2 => packed.write_all(&ruzstd::encoding::compress_to_vec(
                &bytes[..],
                ruzstd::encoding::CompressionLevel::Fastest,
            )),
            _ => packed.write_all(&bytes),
        }
        .unwrap();
    }
    packed
}

#[test]
fn any_rows_in_any_dialect_read_back_equal() {
    let random = &mut random::stream(0, Purpose::Generator, [0, 0]);
    for trial in 0..300 {
        let rows = some_rows(random);
        let (lines, label) = match chance(random) {
            true => (as_libsvm(&rows, random), Column::First),
            false => (as_table(&rows, random), Column::Last),
        };
        let case = format!("trial {trial}: {:?}", &lines[..lines.len().min(4)]);
        let storage = pick(random, &[Storage::Auto, Storage::Dense, Storage::Sparse]);
        let loading = Loading { label, storage, ..Loading::default() };
        let loaded = load_texts(&loading, as_bytes(lines, random), "");
        assert!(
            table(&loaded.unwrap_or_else(|error| panic!("{case}: {error}")).train) == rows,
            "{case}"
        );
    }
}

#[test]
fn arbitrary_bytes_give_finite_rows_or_one_line() {
    const PIECES: &[u8] = b"0|1|1|2|99|,|,|,|;|\t| | |\n|\n|\n|\r|.|e|-|\"|a|NA|#|:| 1:| 2:1|\0|\xff|\xff\xfe|\x1f\x8b|PK\x03\x04";
    let pieces: Vec<&[u8]> = PIECES.split(|&byte| byte == b'|').collect();
    let random = &mut random::stream(0, Purpose::Generator, [0, 0]);
    let loadings = [
        Loading::default(),
        Loading { missing: Missing::Mean, ..Loading::default() },
        Loading {
            missing: Missing::Mean,
            classes: true,
            one_hot: columns("2"),
            ..Loading::default()
        },
    ];
    let schemas = [Schema::unnamed(2), load_texts(&loadings[2], "a,b\n1,2", "").unwrap().schema];
    for trial in 0..4000 {
        let text: Vec<u8> =
            (0..random::below(random, 16)).flat_map(|_| pick(random, &pieces)).copied().collect();
        let outcome = match loadings.get(trial % 5) {
            Some(loading) => {
                let sparse = Loading { storage: Storage::Sparse, ..loading.clone() };
                load_texts(&sparse, &text, "").map(|loaded| {
                    let mut values = vec![loaded.train.label(0)];
                    (0..loaded.train.rows())
                        .for_each(|row| loaded.train.entries(row, |_, x| values.push(x)));
                    values
                })
            }
            None => unlabelled(&text, &schemas[trial % 2]).map(|rows| rows.into_iter().collect()),
        };
        match outcome {
            Ok(values) => assert!(values.iter().all(|value| value.is_finite()), "{text:?}"),
            Err(error) => assert!(!error.to_string().contains(char::is_control), "{text:?}"),
        }
    }
}
