//! Where a trace has its points: on fractions of an epoch, denser early on.

/// Points lie on multiples of this fraction of an epoch.
const TICKS_PER_EPOCH: u128 = 1024;
/// The run's budget, over the widest spacing.
const POINTS_AT_WIDEST: u128 = 128;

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
}

impl Grid {
    /// The first point beyond `rows`.
    pub fn after(&self, rows: u64) -> u64 {
        let ticks = |rows: u64| u128::from(rows) * TICKS_PER_EPOCH / u128::from(self.epoch_rows);
        let (now, end) = (ticks(rows), ticks(self.budget));
        let widest = end / POINTS_AT_WIDEST;
        let spacing = match self.detail {
            Detail::Ends => return self.budget,
            Detail::Fine => (now / 16).min(widest),
            Detail::Coarse => {
                (now / 2).min(widest.max(TICKS_PER_EPOCH / 4)).max(TICKS_PER_EPOCH / 32)
            }
            Detail::Thin if now < TICKS_PER_EPOCH => now.max(TICKS_PER_EPOCH / 4).min(end / 2),
            Detail::Thin => (now / 2).min(end / 8).max(TICKS_PER_EPOCH),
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
        let next = (now / spacing + 1) * spacing * u128::from(self.epoch_rows);
        next.div_ceil(TICKS_PER_EPOCH).min(self.budget.into()) as u64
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
        let grid = Grid { epoch_rows, budget: epoch_rows * epochs, detail };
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
    fn any_run_has_a_bounded_number_of_rising_points() {
        for (detail, most) in [
            (Detail::Fine, 1000),
            (Detail::Coarse, 400),
            (Detail::Thin, 120),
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
