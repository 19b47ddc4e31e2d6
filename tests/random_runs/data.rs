//! Small data sets with the oddities of real files.

use std::path::Path;

use rand::RngExt;
use rand::seq::IndexedRandom;
use sgdlab::Generator;

use crate::Random;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Format {
    #[default]
    Table,
    Libsvm,
    Ratings,
    Generated,
}

/// A line of a file.
#[derive(Clone)]
pub struct Row {
    pub text: String,
    /// None if it is missing.
    pub label: Option<String>,
    pub lacks_a_feature: bool,
    pub weight: f64,
}

#[derive(Default)]
pub struct Data {
    pub format: Format,
    /// What to train on, if not a file of `train`.
    pub generator: Option<String>,
    pub header: Option<String>,
    pub train: Vec<Row>,
    pub test: Vec<Row>,
    /// 0 if the label is a quantity.
    pub classes: usize,
    pub is_label_last: bool,
    pub columns: Vec<Column>,
    /// A bound on the size of every feature.
    pub largest: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Ordinary,
    Constant,
    /// Of the column before it.
    Duplicate,
    MostlyZero,
    Tiny,
    Wide,
    Timestamp,
    Date,
    Gappy,
    Empty,
    /// Categories, under the name `kind`.
    Kind,
    /// Free text, under the name `note`.
    Note,
    Weight,
}

fn pick<T: Copy>(random: &mut Random, values: &[T]) -> T {
    *values.choose(random).unwrap()
}

impl Column {
    fn name(self, at: usize) -> String {
        match self {
            Self::Kind => "kind".to_owned(),
            Self::Note => "note".to_owned(),
            Self::Weight => "weight".to_owned(),
            _ => format!("x{at}"),
        }
    }

    /// None for a missing value. `signal` is between -1 and 1.
    fn cell(self, random: &mut Random, signal: f64, previous: Option<String>) -> Option<String> {
        let x = (100.0 * (signal + random.random_range(-1.0..1.0))).round();
        let number = match self {
            Self::Duplicate => return previous,
            Self::Empty => return None,
            Self::Gappy if random.random_bool(0.2) => return None,
            Self::Kind => {
                let kinds = ["red", "\"dark, blue\"", "\"a \"\"b\"\"\"", "grün", "TRUE", "7"];
                return Some(pick(random, &kinds).to_owned());
            }
            Self::Note => return Some(pick(random, &["fine", "\"so; so, 1\"", "NA"]).to_owned()),
            Self::MostlyZero if random.random_bool(0.8) => 0.0,
            Self::Ordinary | Self::Gappy | Self::MostlyZero => x / 100.0,
            Self::Constant => 1.0,
            Self::Weight => pick(random, &[0.0, 0.1, 1.0, 1.0, 2.0, 2.0]),
            Self::Tiny => x / 1e8,
            Self::Wide => x * 10.0,
            Self::Timestamp => 1.7e9 + x,
            Self::Date => 20_240_115.0 + (x / 20.0).round(),
        };
        Some(number.to_string())
    }

    fn largest(self) -> f64 {
        match self {
            Self::Timestamp => 2e9,
            Self::Date => 3e7,
            Self::Wide => 2e3,
            _ => 2.0,
        }
    }
}

impl Data {
    pub fn draw(random: &mut Random, folder: &Path) -> Self {
        use Format::*;
        let format =
            pick(random, &[Table, Table, Table, Table, Libsvm, Libsvm, Ratings, Generated]);
        let rows = match random.random_bool(0.1) {
            true => random.random_range(1..4),
            false => random.random_range(8..48),
        };
        if format == Generated {
            return Self::generated(random, rows, folder);
        }
        let classes = match format {
            Ratings => 0,
            _ => pick(random, &[0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 2, 2, 2, 2, 3, 3]),
        };
        let mut data = Self { format, classes, largest: 1.0, ..Self::default() };
        data.draw_columns(random);
        let names = match format {
            Table if data.header.is_some() => {
                pick(random, &[["no", "yes", "maybe"], ["0", "1", "2"]])
            }
            _ => ["-1", "1", "3"],
        };
        let (offset, spread) = pick(
            random,
            &[(0.0, 1.0), (0.0, 1.0), (3.0, 2.0), (2e3, 9.0), (1.7e9, 50.0), (5.0, 0.0)],
        );
        let separator = pick(random, &[",", ",", ";", "\t"]);
        data.header = data.header.map(|header| header.replace(',', separator));
        let has_gaps = data.has(Column::Gappy);
        let mut row = |at: usize| {
            let signal: f64 = random.random_range(-1.0..1.0);
            let label = match classes {
                0 => (offset + spread * (signal * 64.0).round() / 64.0).to_string(),
                _ if at < classes => names[at].to_owned(),
                _ => names[((signal + 1.0) / 2.0 * classes as f64) as usize].to_owned(),
            };
            let label = (!has_gaps || random.random_bool(0.95)).then_some(label);
            data.row(random, signal, label, separator)
        };
        let (train, test) = ((0..rows).map(&mut row).collect(), (0..=rows / 4).map(row).collect());
        Self { train, test, ..data }
    }

    fn draw_columns(&mut self, random: &mut Random) {
        use Column::*;
        if self.format == Format::Ratings {
            self.header = Some("user,item,y".to_owned());
            return;
        }
        let odd = [Constant, Duplicate, MostlyZero, Tiny, Wide, Timestamp, Date];
        let usual = if self.format == Format::Libsvm { MostlyZero } else { Ordinary };
        for _ in 0..pick(random, &[1, 2, 3, 5, 9, 18]) {
            let column = if random.random_bool(0.2) { pick(random, &odd) } else { usual };
            self.columns.push(if self.columns.is_empty() && column == Duplicate {
                usual
            } else {
                column
            });
            self.largest = self.largest.max(column.largest());
        }
        if self.format == Format::Table && random.random_bool(0.85) {
            let extras = [(Gappy, 0.3), (Empty, 0.04), (Kind, 0.3), (Note, 0.2), (Weight, 0.4)];
            let extras = extras.into_iter().filter(|(_, chance)| random.random_bool(*chance));
            self.columns.extend(extras.map(|(column, _)| column));
            self.is_label_last = random.random_bool(0.3);
            let names = self.columns.iter().enumerate().map(|(at, column)| column.name(at));
            self.header = Some(self.with_label(names.collect(), "y".to_owned()).join(","));
        }
    }

    fn with_label(&self, mut cells: Vec<String>, label: String) -> Vec<String> {
        cells.insert(if self.is_label_last { cells.len() } else { 0 }, label);
        cells
    }

    fn row(&self, random: &mut Random, signal: f64, label: Option<String>, separator: &str) -> Row {
        let mut cells: Vec<Option<String>> = Vec::new();
        for column in &self.columns {
            cells.push(column.cell(random, signal, cells.last().cloned().flatten()));
        }
        let missing = pick(random, &["", "NA", "?"]);
        let spelt = |cell: &Option<String>| cell.as_deref().unwrap_or(missing).to_owned();
        let text = match self.format {
            Format::Ratings => {
                let (user, item) = (random.random_range(0..6), random.random_range(100..105));
                [format!("u{user}"), item.to_string(), spelt(&label)].join(separator)
            }
            Format::Libsvm => {
                let entries = (1..).zip(cells.iter().map(spelt)).filter(|(_, value)| value != "0");
                entries.fold(spelt(&label), |line, (at, value)| format!("{line} {at}:{value}"))
            }
            _ => self.with_label(cells.iter().map(spelt).collect(), spelt(&label)).join(separator),
        };
        let weight = self.columns.iter().position(|column| *column == Column::Weight);
        let weight = weight.map_or(1.0, |at| spelt(&cells[at]).parse().unwrap());
        Row { text, label, lacks_a_feature: cells.contains(&None), weight }
    }

    fn generated(random: &mut Random, rows: usize, folder: &Path) -> Self {
        let (family, classes, largest) =
            pick(random, &[("gaussian", 0, 5.0), ("year", 0, 1e4), ("sparse:non-zeros=3", 2, 1.0)]);
        let generator = format!("synth:{family}:rows={rows}:features={}", pick(random, &[6, 17]));
        let file = folder.join("generated");
        generator.parse::<Generator>().unwrap().save(&file).unwrap();
        let row = |line: &str| {
            let label = line.split([',', ' ']).next()?.parse::<f64>().ok()?.to_string();
            Some(Row {
                text: line.to_owned(),
                label: Some(label),
                lacks_a_feature: false,
                weight: 1.0,
            })
        };
        let train: Vec<_> =
            std::fs::read_to_string(file).unwrap().lines().filter_map(row).collect();
        let (format, generator, test) =
            (Format::Generated, Some(generator), train[rows / 2..].to_vec());
        Self { format, generator, train, test, classes, largest, ..Self::default() }
    }

    pub fn has(&self, column: Column) -> bool {
        self.columns.contains(&column)
    }

    /// A file of `rows`.
    pub fn text(&self, rows: &[Row]) -> String {
        let lines = self.header.iter().chain(rows.iter().map(|row| &row.text));
        lines.flat_map(|line| [line, "\n"]).collect()
    }
}
