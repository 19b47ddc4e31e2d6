//! The arithmetic of a step, on vectors small enough to check by hand.

use super::sum::Sum;
use super::*;
use crate::kernel::{Floats, Kernels};
use crate::model::{Linear, Loss, Shape, Touched};
use crate::store::Part;

const SHAPE: Shape = Shape { blocks: 4, block_len: 1, sparse: true, fixed: 0 };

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

#[test]
fn a_rare_column_is_penalized_harder_and_the_intercept_not_at_all() {
    let model = Linear { features: 3, intercept: true, loss: Loss::Squared, sparse: true };
    let penalty = Penalty::new(&model, 0.5, |block| [1.0, 0.25, 0.0, 1.0][block]);
    let (mut g, w) = (sparse(&[0, 1, 3], &[1.0; 3]), Floats::copy_of(&[2.0; 4]));
    penalty.add_if_sparse(&mut g, 1.0, &mut Floats::default(), |part, into| part.read(&w, into));
    // (g + k w) / (1 + lr k), where k is l2 over the chance of being touched.
    assert_eq!(spread(&g), [2.0 / 1.5, 5.0 / 3.0, 0.0, 1.0]);
}
