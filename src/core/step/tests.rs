//! The arithmetic of a step, on vectors small enough to check by hand.

use super::sum::Sum;
use super::*;
use crate::core::kernel::{Floats, Kernels};
use crate::core::objective::{Shape, Touched};
use crate::core::store::Part;

const SHAPE: Shape =
    Shape { blocks: 4, block_len: 1, sparse: true, fixed: 0, is_padded: true, lanes: 1 };

fn sparse(blocks: &[u32], values: &[f32]) -> Vector {
    let (mut vector, mut touched) = (Vector::new(SHAPE), Touched::among(4));
    touched.name(blocks);
    vector.set_blocks(&touched);
    vector.floats = Floats::copy_of(values);
    vector
}

fn spread(vector: &Vector) -> [f32; 4] {
    let mut dense = [0.0; 4];
    vector.add_to(&mut dense, 1.0);
    dense
}

#[test]
fn a_sparse_sum_covers_just_its_terms_blocks_and_starts_afresh() {
    let mut sum = Sum::new(SHAPE);
    for _ in 0..2 {
        sum.add(Kernels::best(), 0.5, &[sparse(&[3, 0], &[2.0, 4.0])]).unwrap();
        sum.add(Kernels::best(), 2.0, &[sparse(&[1, 3], &[1.0, 5.0])]).unwrap();
        let total = &sum.take()[0];
        assert_eq!((spread(total), total.bytes()), ([2.0, 2.0, 0.0, 11.0], 24));
    }
}

#[test]
fn a_sparse_difference_keeps_only_the_blocks_that_moved() {
    let (before, after) = (Floats::copy_of(&[1.0, 2.0, 3.0, 4.0]), [1.0, 0.5, 3.0, 5.0]);
    let mut difference = sparse(&[], &[]);
    difference.set_difference(SHAPE, &before, true, &after);
    assert!(matches!(difference.part(), Part::Blocks { blocks: [1, 3], .. }));
    assert_eq!(spread(&difference), [0.0, 1.5, 0.0, -1.0]);
}
