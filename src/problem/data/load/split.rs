//! Which rows train, which are held out, and which are left out.

use crate::support::choice::FRACTION;
use crate::support::error::{Result, refuse};
use crate::support::random::{self, Purpose};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Train,
    Test,
    Validation,
    Unused,
}

/// Moves `share` of the training rows, to the nearest row, to the `held_out` side.
///
/// It depends on nothing in the rows, so separate processes agree on it without talking.
pub(super) fn hold_out(sides: &mut [Side], held_out: Side, share: f64, seed: u64) -> Result<()> {
    let (flag, work, purpose) = match held_out {
        Side::Validation => ("--validation-fraction", "validation", Purpose::ValidationSplit),
        _ => ("--test-fraction", "testing", Purpose::TestSplit),
    };
    if !(FRACTION.holds)(share) {
        refuse!("{flag} {share} is not {}", FRACTION.wanted);
    }
    let rows = sides.iter().filter(|side| **side == Side::Train).count();
    let mut wanted = (share * rows as f64).round() as usize;
    if wanted == 0 || wanted == rows {
        let empty = if wanted == 0 { work } else { "training" };
        refuse!("{flag} {share} of {rows} rows leaves none for {empty}");
    }
    // Selection sampling: every subset of this size is equally likely.
    let mut random = random::stream(seed, purpose, [0, 0]);
    for (row, side) in sides.iter_mut().filter(|side| **side == Side::Train).enumerate() {
        if random::below(&mut random, rows - row) < wanted {
            (*side, wanted) = (held_out, wanted - 1);
        }
    }
    Ok(())
}

/// Leaves out all training rows but the first `limit`.
pub(super) fn limit_training(sides: &mut [Side], limit: usize) {
    let training = sides.iter_mut().filter(|side| **side == Side::Train);
    training.skip(limit).for_each(|side| *side = Side::Unused);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draw(rows: usize, share: f64, seed: u64) -> Result<Vec<Side>> {
        let mut sides = vec![Side::Train; rows];
        hold_out(&mut sides, Side::Test, share, seed).map(|()| sides)
    }

    fn test_rows(rows: usize, share: f64, seed: u64) -> Vec<usize> {
        let sides = draw(rows, share, seed).unwrap();
        (0..rows).filter(|&row| sides[row] == Side::Test).collect()
    }

    /// Stored results depend on these rows.
    #[test]
    fn the_split_is_pinned() {
        assert_eq!(test_rows(20, 0.25, 0), [1, 3, 9, 12, 15]);
    }

    #[test]
    fn every_row_is_equally_likely_to_be_tested() {
        let mut times = [0; 10];
        for seed in 0..2000 {
            let rows = test_rows(10, 0.3, seed);
            assert_eq!(rows.len(), 3);
            rows.into_iter().for_each(|row| times[row] += 1);
        }
        assert!(times.iter().all(|count| (530..670).contains(count)), "{times:?}");
    }

    #[test]
    fn an_empty_side_is_refused() {
        assert!(draw(3, 0.1, 0).unwrap_err().to_string().ends_with("none for testing"));
        assert!(draw(3, 0.9, 0).unwrap_err().to_string().ends_with("none for training"));
        assert!(draw(3, f64::NAN, 0).is_err());
    }
}
