//! Where a trace has its points: on fractions of an epoch, denser early on.
//!
//! The spacing follows the rows done and not the budget, since a run may end long before that.

/// Points lie on multiples of this fraction of an epoch.
const TICKS_PER_EPOCH: u128 = 1024;
/// Up to here, points are close enough to see all parts of an epoch, and every whole epoch has one.
const DENSE_TICKS: u128 = 32 * TICKS_PER_EPOCH;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    /// A point is almost free.
    Fine,
    /// A point costs a pass over the rows.
    Coarse,
    /// A point costs a long pass, so that all of them must cost much less than the run.
    Thin,
    /// Enough to catch divergence early and to measure the tail, for trials.
    Tail,
    /// The same tail, and only one point before it.
    ThinTail,
    /// The start and the end alone, for timing. Neither is evaluated.
    Ends,
}

/// It depends on nothing about the strategy, so that all are measured alike.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub epoch_rows: u64,
    /// The rows after which the run ends.
    pub budget: u64,
    pub detail: Detail,
    /// Whether each epoch has the same batches, so that the objective swings with that period.
    pub is_cyclic: bool,
}

impl Grid {
    /// The first point beyond `rows`.
    pub fn after(&self, rows: u64) -> u64 {
        let ticks = |rows: u64| u128::from(rows) * TICKS_PER_EPOCH / u128::from(self.epoch_rows);
        let (now, end) = (ticks(rows), ticks(self.budget));
        let spacing = match self.detail {
            Detail::Ends => return self.budget,
            Detail::Fine => (now / 16).min((now / 128).max(TICKS_PER_EPOCH / 8)),
            Detail::Coarse => {
                (now / 2).min((now / 64).max(TICKS_PER_EPOCH / 4)).max(TICKS_PER_EPOCH / 32)
            }
            Detail::Thin if now < TICKS_PER_EPOCH => now.max(TICKS_PER_EPOCH / 4).min(end / 2),
            Detail::Thin => (now / 2).min((now / 8).max(2 * TICKS_PER_EPOCH)).max(TICKS_PER_EPOCH),
            Detail::ThinTail => {
                let (tail, mut next) = (Self { detail: Detail::Tail, ..*self }, rows);
                loop {
                    next = tail.after(next);
                    if rows == 0 || next as f64 >= 0.9 * self.budget as f64 {
                        return next;
                    }
                }
            }
            Detail::Tail => ((end - now.min(end)) / 2).max(end / 24).min(now.max(end / 8)),
        };
        let spacing = 1 << spacing.max(1).ilog2();
        let (here, beyond) =
            (self.tick(now / spacing, spacing), self.tick(now / spacing + 1, spacing));
        let next = if here > now { here } else { beyond } * u128::from(self.epoch_rows);
        next.div_ceil(TICKS_PER_EPOCH).min(self.budget.into()) as u64
    }

    /// The point in the interval of this `number`.
    ///
    /// Even spacing would see only a few moments of an epoch, or only its end, and draw a swing as a flat line.
    /// Multiples of the golden ratio spread the points over all of it.
    fn tick(&self, number: u128, spacing: u128) -> u128 {
        const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
        let start = number * spacing;
        let is_epoch_end = start.is_multiple_of(TICKS_PER_EPOCH) && spacing < TICKS_PER_EPOCH;
        if start < TICKS_PER_EPOCH || (start <= DENSE_TICKS && (is_epoch_end || !self.is_cyclic)) {
            return start;
        }
        start
            + ((u128::from((number as u64).wrapping_mul(GOLDEN)) * spacing.min(TICKS_PER_EPOCH))
                >> 64)
    }

    /// The end of the epoch that is under way at `rows`, or of the run.
    pub fn end_of_epoch(&self, rows: u64) -> u64 {
        (rows / self.epoch_rows + 1).saturating_mul(self.epoch_rows).min(self.budget)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn points(epoch_rows: u64, epochs: u64, detail: Detail) -> Vec<u64> {
        let grid = Grid { epoch_rows, budget: epoch_rows * epochs, detail, is_cyclic: false };
        let next = |rows: &u64| (*rows < grid.budget).then(|| grid.after(*rows));
        std::iter::successors(Some(0), next).collect()
    }

    #[test]
    fn the_first_epoch_and_the_tail_both_have_many_points() {
        let points = points(463_715, 20, Detail::Fine);
        assert!(points.iter().filter(|rows| **rows <= 463_715).count() > 100);
        assert!(points.iter().filter(|rows| **rows >= 18 * 463_715).count() > 10);
        assert!((1..=20).all(|epoch| points.contains(&(epoch * 463_715))));
    }

    #[test]
    fn thin_grids_keep_the_tail() {
        assert_eq!(
            points(4, 20, Detail::Thin),
            [0, 1, 2, 4, 8, 12, 16, 24, 32, 40, 48, 56, 64, 72, 80]
        );
        let tail = |detail| points(1000, 20, detail).into_iter().filter(|rows| *rows >= 18_000);
        assert!(tail(Detail::ThinTail).eq(tail(Detail::Tail)));
    }

    #[test]
    fn a_budget_that_is_not_reached_moves_no_point() {
        for detail in [Detail::Fine, Detail::Coarse, Detail::Thin] {
            let (short, long) = (points(1000, 3, detail), points(1000, 1_000_000, detail));
            assert!(long.starts_with(&short));
        }
    }

    #[test]
    fn late_points_fall_in_every_part_of_an_epoch() {
        for detail in [Detail::Fine, Detail::Coarse] {
            let points = points(1000, 5000, detail);
            let last = &points[points.len() - 12..];
            assert!((0..5).all(|fifth| last.iter().any(|rows| rows % 1000 / 200 == fifth)));
        }
    }

    #[test]
    fn any_run_has_a_bounded_number_of_rising_points() {
        for (detail, most) in [
            (Detail::Fine, 4000),
            (Detail::Coarse, 2000),
            (Detail::Thin, 250),
            (Detail::Tail, 25),
            (Detail::ThinTail, 6),
        ] {
            for (rows, epochs) in [(1, 1), (3, 7), (1000, 1), (1000, 1_000_000_000), (1 << 31, 20)]
            {
                let points = points(rows, epochs, detail);
                assert!(points.is_sorted_by(|a, b| a < b) && points.len() <= most);
                assert_eq!(points.last(), Some(&(rows * epochs)));
            }
        }
    }
}
