//! Every model's gradient against finite differences.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::core::kernel::Floats;
use crate::core::objective::Loss;
use crate::core::store::Part;
use crate::problem::data::{Loading, Storage};
use crate::support::random::{Purpose, stream};

const TEXT: &str = "synth:sparse:rows=300:features=9:non-zeros=3";
/// The model, its loss, its data, and its classes. Labels name two classes, but there may be more.
const CASES: [(&str, &str, &str, usize); 9] = [
    ("linear", "squared", TEXT, 0),
    ("linear", "logistic", TEXT, 2),
    ("softmax", "logistic", TEXT, 5),
    ("mlp:hidden=6", "logistic", TEXT, 3),
    ("mlp:hidden=5x4", "squared", TEXT, 0),
    ("mlp:hidden=3:activation=tanh", "squared", TEXT, 0),
    ("mlp:hidden=4x7x3:activation=tanh", "logistic", TEXT, 4),
    ("mf:rank=3", "squared", "synth:ratings:rows=300:features=15", 0),
    ("mf:rank=1", "huber", "synth:ratings:rows=300:features=15", 0),
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 120, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn gradients_agree_with_finite_differences(
        (name, loss, source, classes) in prop::sample::select(&CASES[..]),
        is_sparse: bool,
        rows in prop_oneof![prop::collection::vec(0..300u32, 1..9), Just((0..300).collect())],
        seed: u64,
    ) {
        let sparse = is_sparse || name.starts_with("mf");
        let storage = if sparse { Storage::Sparse } else { Storage::Dense };
        let data = Loading { source: source.parse().unwrap(), storage, classes: classes > 0, ..Loading::default() }.load().unwrap().train;
        let setup = Setup { features: data.features(), classes, sparse, label_mean: 3.0, intercept: true, label_unit: Some(1.5) };
        let model = name.parse::<AnyModel>().unwrap().build(&setup, loss.parse().unwrap());
        let (shape, batch) = (model.shape(), Batch { kernels: Kernels::best(), data: &data, drawn: Drawn::alone(&rows) });
        let mut w = Floats::zeros(shape.parameters());
        fill_uniform(&mut stream(seed, Purpose::Initial, [0, 0]), 0.5, &mut w[..shape.parameters()]);

        let (mut touched, mut seen) = (Touched::among(shape.blocks), Floats::default());
        model.touch(batch, &mut touched);
        let part = if sparse { Part::Blocks { blocks: touched.blocks(), block_len: shape.block_len } } else { Part::All };
        part.read(&w, &mut seen);
        let (mut compact, mut g) = (Floats::zeros(seen.len()), Floats::zeros(w.len()));
        model.gradient(batch, &seen, if sparse { touched.slots() } else { &[] }, &mut compact);
        part.write(&mut g, &compact);

        for at in 0..shape.parameters() {
            let moved = |by: f32| {
                let mut w = w.clone();
                w[at] += by;
                model.loss_sum(batch, &w) / rows.len() as f64
            };
            let (below, here, above) = (moved(-2e-3), moved(0.0), moved(2e-3));
            // At a corner of ReLU the gradient need only lie between the two one-sided slopes.
            let (left, right) = ((here - below) / 2e-3, (above - here) / 2e-3);
            let slack = (right - left).abs() / 2.0 + 1e-3 * (1.0 + here);
            prop_assert!((f64::from(g[at]) - left.midpoint(right)).abs() <= slack, "{at}: {} against {left}, {right}", g[at]);
        }
        prop_assert_eq!(check_gradient(&*model, &data, 0..0, seed), Ok(()));
    }
}

#[test]
fn biases_start_at_zero_and_go_unpenalized_and_weights_shrink_with_the_fan_in() {
    let setup = Setup {
        features: 400,
        classes: 50,
        sparse: false,
        label_mean: 0.0,
        intercept: true,
        label_unit: Some(1.5),
    };
    for (name, spans) in [
        ("mlp:hidden=100", [(0..40_000, 0.05), (40_100..45_100, 0.1)]),
        ("mf:rank=400", [(0..400, 0.01), (401..801, 0.01)]),
    ] {
        let model = name.parse::<AnyModel>().unwrap().build(&setup, Loss::Squared);
        let mut w = vec![0.0; model.shape().parameters()];
        model.initialize(0, &mut w);
        assert!((0..w.len()).all(|at| model.is_penalized(at) == (w[at] != 0.0)), "{name}");
        for (span, deviation) in spans {
            let variance = w[span.clone()].iter().map(|w| w * w).sum::<f32>() / span.len() as f32;
            assert!((variance.sqrt() / (1.5 * deviation) - 1.0).abs() < 0.07, "{name}");
        }
    }
}
