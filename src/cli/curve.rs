//! A run's curve, in a few lines of text.

use std::io::{self, Write};

use crate::Point;
use crate::support::text::{figure, significant};

const COLUMNS: usize = 60;
const LINES: usize = 8;
/// A Braille character is two dots wide and four high. These are its bits, by line and column.
const DOTS: [[u32; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];
const BLANK: u32 = 0x2800;
/// Smaller gaps are rounding, and would flatten the rest of the curve.
const LEAST_GAP: f64 = f64::EPSILON;

/// Draws the gap, or the objective if there is no gap, on a log scale against epochs.
pub fn draw(out: &mut dyn Write, trace: &[Point]) -> io::Result<()> {
    let has_gap = trace.first().is_some_and(|point| point.gap.is_some());
    let height = |point: &Point| {
        if has_gap { point.gap.map(|gap| gap.max(LEAST_GAP)) } else { Some(point.objective) }
    };
    let logs = trace.iter().filter_map(|point| Some((point.epoch, height(point)?.ln())));
    let curve: Vec<(f64, f64)> = logs.filter(|(_, log)| log.is_finite()).collect();
    let top = curve.iter().map(|point| point.1).fold(f64::MIN, f64::max);
    let bottom = curve.iter().map(|point| point.1).fold(f64::MAX, f64::min);
    let Some(&(end, _)) = curve.last().filter(|_| top > bottom) else { return Ok(()) };

    let place = |&(epoch, log): &(f64, f64)| {
        (
            epoch / end * (2 * COLUMNS - 1) as f64,
            (top - log) / (top - bottom) * (4 * LINES - 1) as f64,
        )
    };
    let mut canvas = [[BLANK; COLUMNS]; LINES];
    for pair in curve.windows(2) {
        let ((x0, y0), (x1, y1)) = (place(&pair[0]), place(&pair[1]));
        let dots = (x1 - x0).max((y1 - y0).abs()).ceil().max(1.0);
        for along in (0..=dots as usize).map(|dot| dot as f64 / dots) {
            let (x, y) = (
                (x0 + along * (x1 - x0)).round() as usize,
                (y0 + along * (y1 - y0)).round() as usize,
            );
            canvas[y / 4][x / 2] |= DOTS[y % 4][x % 2];
        }
    }

    writeln!(out, "\n{:>9} (log scale)", if has_gap { "gap" } else { "objective" })?;
    for (number, line) in canvas.iter().enumerate() {
        let level = [(0, top), (LINES - 1, bottom)].into_iter().find(|(line, _)| *line == number);
        let label = level.map(|(_, log)| figure(log.exp())).unwrap_or_default();
        let dots: String = line.iter().filter_map(|dots| char::from_u32(*dots)).collect();
        writeln!(out, "{label:>9} │{dots}")?;
    }
    writeln!(out, "{:>9} └{}", "", "─".repeat(COLUMNS))?;
    writeln!(out, "{:>10}0{:^50}{:>9}", "", "epochs", significant(end, 3))
}
