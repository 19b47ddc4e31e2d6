//! Rows of identity covariance: the case that theory has closed forms for.

use ndarray::ArrayViewMut2;
use rand_distr::{Distribution, StandardNormal};

use super::signal;
use crate::support::random::Random;

pub(super) fn fill(noise: f64, streams: Vec<Random>, mut table: ArrayViewMut2<f32>) {
    for (mut random, row) in streams.into_iter().zip(table.rows_mut()) {
        let row = row.into_slice().and_then(<[f32]>::split_last_mut);
        let (label, features) = row.expect("a row is contiguous, and has a label");
        features.fill_with(|| StandardNormal.sample(&mut random));
        let error: f64 = StandardNormal.sample(&mut random);
        *label = (signal(features) + noise * error) as f32;
    }
}
