//! The balanced order: every batch has each class in about its share of the shard.

/// Numeric labels are stratified by cutting them, sorted, into this many equal parts.
const QUANTILES: usize = 10;

/// One turn of a pass: the place whose row is taken, and the end of that place's stratum.
pub(super) type Turn = [u32; 2];

/// Sorts `rows` into strata, which are the classes or the tenths of a numeric label. Returns their sizes.
pub(super) fn group(
    rows: &mut [u32],
    label: impl Fn(&u32) -> f32,
    has_classes: bool,
) -> Vec<usize> {
    rows.sort_by(|a, b| label(a).total_cmp(&label(b)));
    match has_classes {
        true => rows.chunk_by(|a, b| label(a) == label(b)).map(<[u32]>::len).collect(),
        false => rows.chunks(rows.len().div_ceil(QUANTILES)).map(<[u32]>::len).collect(),
    }
}

/// Groups `rows` by stratum, and returns turns that visit each stratum at even intervals.
pub(crate) fn stratify(
    rows: &mut [u32],
    label: impl Fn(u32) -> f32,
    has_classes: bool,
) -> Vec<Turn> {
    let sizes = group(rows, |row| label(*row), has_classes);
    let (mut timed, mut start) = (Vec::with_capacity(rows.len()), 0);
    for size in sizes {
        let turn =
            |at: usize| ((at as f64 + 0.5) / size as f64, [start + at as u32, start + size as u32]);
        timed.extend((0..size).map(turn));
        start += size as u32;
    }
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    timed.into_iter().map(|(_, turn)| turn).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::sampling::{Ahead, Cursor, Order};

    #[test]
    fn every_batch_has_the_classes_shares_and_every_pass_has_every_row() {
        let (label, mut rows) =
            (|row: u32| f32::from(row < 60 && row.is_multiple_of(3)), Vec::from_iter(0..100));
        let turns = stratify(&mut rows, label, true);
        let mut cursor = Cursor::new(rows, Order::Balanced, 0, 0, Ahead::Streaming).in_turns(turns);
        let mut seen = Vec::<u32>::new();
        for _ in 0..20 {
            cursor.advance(10);
            let batch = cursor.drawn().rows;
            assert_eq!(batch.iter().map(|row| label(*row)).sum::<f32>(), 2.0);
            seen.extend(batch);
        }
        assert_ne!(seen[..100], seen[100..]);
        assert!(seen.chunks(100).all(|pass| (0..100).all(|row| pass.contains(&row))));
    }
}
