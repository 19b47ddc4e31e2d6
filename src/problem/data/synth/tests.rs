use ndarray::{Array1, Array2, Axis};

use super::*;
use crate::problem::data::{Dataset, ExactRows, Moments};
use crate::support::linalg::symmetric_eigen;

fn generate(text: &str) -> DenseRows {
    text.parse::<Generator>()
        .unwrap()
        .generate(usize::MAX, &super::RowFilter::All)
        .unwrap()
        .into_matrix()
        .unwrap()
}

fn moments(spec: &str) -> Moments {
    ExactRows::of(&Dataset::Dense(generate(spec))).moments().unwrap()
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}

#[track_caller]
fn assert_near(value: f64, wanted: f64, share: f64) {
    assert!((value / wanted - 1.0).abs() < share, "{value} is not near {wanted}");
}

#[test]
fn year_has_the_statistics_of_the_real_set() {
    const REAL_SAMPLE_ROWS: usize = 11_536;
    let dense = generate("synth:year:rows=57680");
    let Moments { mean, covariance, .. } = moments("synth:year:rows=57680");
    let deviation = covariance.diag().sqrt();
    assert_near(mean[90], 1998.4, 1e-4);
    assert_near(deviation[90], 10.93, 0.02);
    let deviations = sorted(deviation.iter().copied().take(90));
    assert_near(deviations[0], 4.0, 0.05);
    assert_near(deviations[89], 1760.0, 0.05);

    let correlation: Array2<f64> = &covariance / &deviation / deviation.view().insert_axis(Axis(1));
    let (values, vectors) = symmetric_eigen(correlation.slice(s![..90, ..90]));
    assert_near(values[0], 0.053, 0.1);
    assert_near(values[45], 0.59, 0.1);
    assert_near(values[89], 10.5, 0.1);
    let with_label = correlation.row(90).slice_move(s![..90]);
    let explained = (vectors.t().dot(&with_label).pow2() / values).sum();
    assert_near(explained, 0.24, 0.06);

    let squares =
        ((dense.view().mapv(f64::from) - mean) / deviation).slice_move(s![.., ..90]).pow2();
    assert_near(sorted(squares.pow2().mean_axis(Axis(0)).unwrap())[45], 15.0, 0.25);
    let norms = squares.sum_axis(Axis(1)).to_vec();
    assert_near(sorted(norms.clone())[norms.len() / 2], 49.0, 0.1);
    let largest =
        norms.chunks(REAL_SAMPLE_ROWS).map(|sample| sample.iter().copied().fold(0.0, f64::max));
    assert_near(sorted(largest)[2], 6200.0, 0.4);
}

#[test]
fn year_keeps_its_label_at_any_width() {
    for features in [1, 2, 7, 200] {
        let moments = moments(&format!("synth:year:rows=10000:features={features}"));
        assert_near(moments.covariance[[features, features]].sqrt(), 10.93, 0.06);
        assert!(moments.covariance.diag().iter().all(|&variance| variance > 10.0));
    }
}

#[test]
fn gaussian_has_identity_covariance_and_the_noise_asked_for() {
    let moments = moments("synth:gaussian:rows=40000:features=4:noise=0.5");
    let mut wanted = Array2::eye(5);
    let label = Array1::from(vec![0.5, -0.5, 0.5, -0.5, 1.25]);
    wanted.row_mut(4).assign(&label);
    wanted.column_mut(4).assign(&label);
    assert!(
        (moments.covariance - wanted).iter().chain(&moments.mean).all(|error| error.abs() < 0.03)
    );
}

#[test]
fn rows_depend_on_the_seed_but_not_on_threads_or_the_row_count() {
    for name in ["year", "gaussian"] {
        let on = |threads, options: &str| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| generate(&format!("synth:{name}:{options}")).view().to_owned())
        };
        let rows = on(1, "rows=1000");
        assert!(rows == on(3, "rows=1000"));
        assert!(rows.slice(s![..333, ..]) == on(2, "rows=333"));
        assert!(rows != on(1, "rows=1000:seed=1"));
    }
}

/// Stored results depend on these values, which a new version of a dependency could change.
#[test]
fn the_first_rows_are_pinned() {
    for (name, wanted) in
        [("gaussian", [-0.464829, -0.232394, -0.0366685]), ("year", [26.3553, -3.8916, 1992.0])]
    {
        let dense = generate(&format!("synth:{name}:rows=1"));
        for (column, wanted) in [0, 89, 90].into_iter().zip(wanted) {
            assert_near(dense.view()[[0, column]].into(), wanted, 1e-4);
        }
    }
}
