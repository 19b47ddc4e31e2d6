//! Whether sparse rows need preparing, and preparing them so that they stay sparse.

use std::collections::HashMap;

use crate::problem::data::{ExactRows, Residuals, SparseRows};
use crate::support::error::Result;

/// For each column, the means over the rows of its non-zeros' count, squares and logarithms.
pub(super) struct Usage(Vec<f64>);

impl Usage {
    pub fn of(rows: ExactRows<'_>) -> Self {
        // A float's bits are its logarithm, nearly enough.
        let log2 = |x: f32| f64::from(x.abs().to_bits()) / f64::from(1 << 23) - 127.0;
        Self(rows.mean_of(3 * rows.data.features(), |range, sums| {
            let sums = sums.as_chunks_mut::<3>().0;
            for row in range {
                let weight = rows.data.weight(row);
                rows.data.entries(row, |column, x| {
                    let [count, squares, logs] = &mut sums[column];
                    (*count, *squares, *logs) = (
                        *count + weight,
                        *squares + weight * f64::from(x).powi(2),
                        *logs + weight * log2(x),
                    );
                });
            }
        }))
    }

    /// Centring such a column at most doubles what it stores.
    pub fn is_mostly_full(&self, column: usize) -> bool {
        self.0[3 * column] > 0.5
    }

    /// Whether one step size suits all the columns and the intercept, as it does for text or 0/1.
    pub fn are_alike(&self, rows: ExactRows<'_>, intercept: bool) -> bool {
        let columns = self.0.as_chunks::<3>().0;
        let [values, squares, logs] =
            [0, 1, 2].map(|at| columns.iter().map(|it| it[at]).sum::<f64>());
        let is_odd = |&[share, _, own_logs]: &[f64; 3]| {
            let (size, usual) = ((own_logs / share).exp2(), (logs / values).exp2());
            // In text of unit length, a word that only very long documents use is small too.
            let is_common = share >= 0.01 && share * rows.data.all_rows() as f64 >= 10.0;
            // It outweighs a whole row of ones, or is lost among the others.
            share * size * size > 4.0 * (values + 1.0)
                || (is_common && size * size * values.max(1.0) < usual * usual / 16.0)
        };
        // Geometric means forgive a count's long tail, but also miss values that are often huge.
        let is_huge = |[_, squares, _]: &[f64; 3]| *squares > 100.0 * (values + 1.0);
        let is_tiny = squares < 1e-3 * values.min(1.0);
        if is_tiny || columns.iter().any(|column| is_odd(column) || is_huge(column)) {
            return false;
        }
        // Values far from zero beside their spread are nearly a second intercept.
        let full: Vec<usize> =
            (0..columns.len()).filter(|at| columns[*at][0] > 1.0 - 1e-10).collect();
        if full.is_empty() || !intercept {
            return true;
        }
        let (mean, variance) = rows.means_and_variances();
        !full.into_iter().any(|at| variance[at] > 0.0 && mean[at].powi(2) > 25.0 * variance[at])
    }
}

/// Subtracts each `mean`, and multiplies by each `scale`, where those are not empty. Returns the first
/// row that is then not finite.
pub(super) fn rescale(
    sparse: &mut SparseRows,
    residuals: &[Residuals],
    [mean, scale]: [&[f64]; 2],
    label_offset: f64,
) -> Result<Option<usize>> {
    sparse
        .fill_in(&Vec::from_iter((0..mean.len() as u32).filter(|at| mean[*at as usize] != 0.0)))?;
    let residuals: HashMap<_, _> =
        residuals.iter().map(|it| (it.offset.column, &it.values)).collect();
    let label_column = sparse.features();
    Ok((0..sparse.rows()).find(|&row| {
        let lost = |column| residuals.get(&column).map_or(0.0, |values| values[row]);
        let (label, columns, values) = sparse.row_mut(row);
        *label = (f64::from(*label) - label_offset + lost(label_column)) as f32;
        for (x, at) in values.iter_mut().zip(columns.iter().map(|at| *at as usize)) {
            let centred = f64::from(*x) - mean.get(at).unwrap_or(&0.0) + lost(at);
            *x = (centred * scale.get(at).unwrap_or(&1.0)) as f32;
        }
        !(label.is_finite() && values.iter().all(|x| x.is_finite()))
    }))
}
