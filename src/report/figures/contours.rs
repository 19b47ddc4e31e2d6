//! The level curves of a function on a grid, by marching triangles, which have no ambiguous case.

use std::collections::{BTreeMap, BTreeSet};

/// Its ends, each a column and a row. The one below the level is first.
type Edge = [[usize; 2]; 2];

/// The curves on which `grid` is at `level`, as columns and rows. A closed one ends where it begins.
pub(super) fn at_level(grid: &[Vec<Option<f64>>], level: f64) -> Vec<Vec<[f64; 2]>> {
    let value = |[column, row]: [usize; 2]| grid[row][column];
    // Each triangle is walked the same way round, so a curve leaves one by the edge that it enters the next by.
    let mut next: BTreeMap<Edge, Edge> = BTreeMap::new();
    for (x, y) in (1..grid.len()).flat_map(|x| (1..grid.len()).map(move |y| (x, y))) {
        for [a, b, c] in
            [[[x - 1, y - 1], [x, y - 1], [x, y]], [[x - 1, y - 1], [x, y], [x - 1, y]]]
        {
            let is_below = |at| value(at).map(|value| value < level);
            let from = |is_rising: bool| {
                let crosses = |[from, to]: &Edge| {
                    (is_below(*from), is_below(*to)) == (Some(is_rising), Some(!is_rising))
                };
                [[a, b], [b, c], [c, a]].into_iter().find(crosses)
            };
            if let (Some(entry), Some([above, below])) = (from(true), from(false)) {
                next.insert(entry, [below, above]);
            }
        }
    }
    let crossing = |edge: Edge| {
        let [low, high] = edge.map(|at| value(at).unwrap_or(level));
        let [from, to] = edge.map(|at| at.map(|at| at as f64));
        [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * (level - low) / (high - low))
    };
    // Open curves go first, so that none is entered half-way.
    let exits: BTreeSet<Edge> = next.values().copied().collect();
    let mut starts = Vec::from_iter(next.keys().copied());
    starts.sort_by_key(|edge| exits.contains(edge));
    let curve = |start| {
        std::iter::successors(Some(start), |edge| next.remove(edge)).map(crossing).collect()
    };
    starts.into_iter().map(curve).filter(|curve: &Vec<_>| curve.len() > 1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cone_has_one_circle_until_the_grid_cuts_it() {
        let radius = |[x, y]: [f64; 2]| (x - 10.0).hypot(y - 10.0);
        let row = |y| (0..=20).map(|x| Some(radius([f64::from(x), f64::from(y)]))).collect();
        let grid: Vec<_> = (0..=20).map(row).collect();
        for (level, pieces) in [(5.0, 1), (12.0, 4), (20.0, 0)] {
            let curves = at_level(&grid, level);
            assert_eq!(curves.len(), pieces);
            assert!(curves.iter().all(|curve| (curve.first() == curve.last()) == (pieces == 1)));
            assert!(curves.concat().into_iter().all(|point| (radius(point) - level).abs() < 0.06));
        }
    }
}
