//! Dense linear algebra in f64. Single-threaded, so no result depends on the number of threads.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2};

/// Eigenvalues in ascending order, and their unit eigenvectors as columns.
///
/// Only the lower triangle is read. Each vector's largest entry is positive, so signs do not
/// depend on the solver. A matrix that is not finite gives NaN throughout.
pub(crate) fn symmetric_eigen(matrix: ArrayView2<f64>) -> (Array1<f64>, Array2<f64>) {
    let size = matrix.nrows();
    let lower = Mat::from_fn(size, size, |i, j| if i >= j { matrix[[i, j]] } else { 0.0 });
    let solved = lower.is_all_finite().then(|| lower.self_adjoint_eigen(Side::Lower));
    let Some(Ok(eigen)) = solved else {
        return (Array1::from_elem(size, f64::NAN), Array2::from_elem((size, size), f64::NAN));
    };
    let mut vectors = Array2::from_shape_fn((size, size), |(i, j)| eigen.U()[(i, j)]);
    for mut vector in vectors.columns_mut() {
        let largest = vector.fold(0.0_f64, |best, &x| if x.abs() > best.abs() { x } else { best });
        vector *= largest.signum();
    }
    (Array1::from_shape_fn(size, |i| eigen.S()[i]), vectors)
}

/// Adds `X'X` to the upper triangle of `gram`. Both are in row order.
pub(crate) fn add_upper_gram(gram: ArrayViewMut2<f64>, rows: ArrayView2<f64>) {
    let width = gram.nrows();
    let (gram, rows) = gram.into_slice().zip(rows.to_slice()).expect("matrices in row order");
    // faer works by columns, so it sees both matrices transposed.
    let transposed = MatRef::from_column_major_slice(rows, width, rows.len() / width);
    triangular::matmul(
        MatMut::from_column_major_slice_mut(gram, width, width),
        BlockStructure::TriangularLower,
        Accum::Add,
        transposed,
        BlockStructure::Rectangular,
        transposed.transpose(),
        BlockStructure::Rectangular,
        1.0,
        Par::Seq,
    );
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn eigenpairs_ascend_and_rebuild_the_matrix() {
        let matrix = array![[2.0, 1.0, 0.0], [1.0, 2.0, 0.0], [0.0, 0.0, -5.0]];
        let (values, vectors) = symmetric_eigen(matrix.view());
        assert!((&values - &array![-5.0, 1.0, 3.0]).iter().all(|error| error.abs() < 1e-12));
        let rebuilt = (&vectors * &values).dot(&vectors.t());
        assert!((rebuilt - matrix).iter().all(|error| error.abs() < 1e-12));
        assert!(vectors[[2, 0]] > 0.0 && vectors[[0, 2]] > 0.0);
    }

    #[test]
    fn degenerate_matrices_do_not_panic() {
        assert!(symmetric_eigen(Array2::zeros((0, 0)).view()).0.is_empty());
        assert_eq!(symmetric_eigen(Array2::zeros((3, 3)).view()).0, Array1::<f64>::zeros(3));
        assert!(symmetric_eigen(array![[1.0, 0.0], [f64::INFINITY, 1.0]].view()).0[0].is_nan());
    }

    #[test]
    fn the_gram_matrix_accumulates_above_the_diagonal() {
        let mut gram = Array2::ones((2, 2));
        add_upper_gram(gram.view_mut(), array![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]].view());
        assert_eq!(gram, array![[36.0, 45.0], [1.0, 57.0]]);
    }
}
