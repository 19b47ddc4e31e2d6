//! Telling a header that has numbers, such as wavelengths or years, from a row.

use std::collections::HashSet;

use super::sample::Sample;
use crate::problem::data::read::number;

/// Fewer rows than this say nothing of what is usual in a column.
const LEAST_ROWS: usize = 4;

impl Sample<'_> {
    /// Whether line `at` differs from the rows below it as names would.
    pub fn stands_out(&self, at: usize) -> bool {
        let (cells, below) = (&self.rows[at], &self.rows[at + 1..]);
        let numbers: Vec<f64> = self.values(cells).collect();
        let is_distinct =
            numbers.iter().map(|it| it.to_bits()).collect::<HashSet<_>>().len() == numbers.len();
        let recurs = |column| {
            self.is_word(cells[column]) && self.column(at, column).contains(&cells[column])
        };
        if below.len() < LEAST_ROWS || !is_distinct || (0..cells.len()).any(recurs) {
            return false;
        }
        let unusual = || (0..cells.len()).filter(|&column| self.is_unusual(at, column)).count();
        if self.stray_word(at).is_some() {
            return is_series(&numbers) || 2 * unusual() > numbers.len();
        }
        // With no word to go by, the numbers must leave no doubt.
        let is_only_series =
            || !below.iter().any(|row| is_series(&Vec::from_iter(self.values(row))));
        numbers.len() > 2
            && is_series(&numbers)
            && (unusual() == numbers.len()
                || (numbers.len() > 4 && numbers[0] == 0.0 && is_only_series()))
    }

    /// A column whose word in line `at` does not recur below, though the column holds numbers, or
    /// words that do recur. With it, whether it holds numbers.
    pub fn stray_word(&self, at: usize) -> Option<(usize, bool)> {
        let mut words = self.rows[at].iter().enumerate().filter(|(_, cell)| self.is_word(cell));
        words.find_map(|(column, word)| {
            let below = self.column(at, column);
            let is_numeric = below.iter().all(|cell| self.dialect.is_number(cell));
            let distinct: HashSet<_> = below.iter().collect();
            let is_regular = is_numeric || 2 * distinct.len() <= below.len();
            (below.len() >= LEAST_ROWS && is_regular && !distinct.contains(word))
                .then_some((column, is_numeric))
        })
    }

    /// Whether a cell is a number far outside its column's range, or a whole one among fractions.
    fn is_unusual(&self, at: usize, column: usize) -> bool {
        let (cell, below) = (self.rows[at][column], self.column(at, column));
        let Some(value) = self.dialect.number(cell) else { return false };
        let least = self.values(&below).fold(f64::INFINITY, f64::min);
        let most = self.values(&below).fold(f64::NEG_INFINITY, f64::max);
        let range = most - least;
        let is_whole = |cell: &[u8]| cell.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-'));
        let wholes = below.iter().filter(|cell| is_whole(cell)).count();
        !(least - range..=most + range).contains(&value)
            || (is_whole(cell) && 10 * wholes < below.len())
    }

    /// A column's cells below line `at`, without the missing ones.
    fn column(&self, at: usize, column: usize) -> Vec<&[u8]> {
        let cells = self.rows[at + 1..].iter().filter_map(|row| row.get(column).copied());
        cells.filter(|cell| !number::is_missing(cell)).collect()
    }

    fn values(&self, cells: &[&[u8]]) -> impl Iterator<Item = f64> {
        cells.iter().filter_map(|cell| self.dialect.number(cell))
    }
}

/// Whether the numbers are in an order that measurements would hardly fall into.
fn is_series(numbers: &[f64]) -> bool {
    let steps: Vec<f64> = numbers.windows(2).map(|pair| pair[1] - pair[0]).collect();
    match steps[..] {
        [] => false,
        // Indices, or years.
        [step] => step == 1.0 && (numbers[0] == 0.0 || numbers[0] >= 1000.0),
        [first, ..] => {
            let is_even = steps.iter().all(|step| (step / first - 1.0).abs() < 1e-6);
            is_even || (numbers.len() > 5 && steps.iter().all(|step| step * first > 0.0))
        }
    }
}
