use ndarray::{Array1, Array2, ArrayView2, Axis, array, s};

use super::*;
use crate::problem::data::{Dataset, Holdout, Loading, Moments, Rows, Source};
use crate::support::linalg::symmetric_eigen;

const ALL: [&str; 7] =
    ["auto", "none", "center", "standardize", "whiten", "whiten:keep=13", "whiten:keep=2"];

fn loading(source: Source, holdout: Holdout) -> Loading {
    Loading { source, holdout, ..Loading::default() }
}

fn year() -> Loaded {
    let source = "synth:year:rows=1000:features=30".parse().unwrap();
    loading(source, Holdout::Fraction { share: 0.2, seed: 0 }).load().unwrap()
}

/// The label is the last column.
fn load(table: ArrayView2<f32>) -> Loaded {
    let (features, labels) = table.split_at(Axis(1), table.ncols() - 1);
    loading(Source::default(), Holdout::None)
        .load_rows(&Rows::dense(features).labels(labels.iter().copied()))
        .unwrap()
}

fn prepare(loaded: &mut Loaded, prep: &Prep) -> Result<Transform> {
    let purpose = Purpose { intercept: true, ..Purpose::default() };
    super::prepare(loaded, prep, purpose, Interrupt::NEVER)
}

fn prepared(mut loaded: Loaded, prep: &str) -> (Loaded, Transform) {
    let transform = prepare(&mut loaded, &prep.parse().unwrap()).unwrap();
    (loaded, transform)
}

fn moments(loaded: &Loaded) -> Moments {
    ExactRows::of(&loaded.train).moments().unwrap()
}

fn small<'a>(values: impl IntoIterator<Item = &'a f64>) -> bool {
    values.into_iter().all(|value| value.abs() < 1e-4)
}

#[test]
fn spellings_and_transforms_round_trip() {
    for text in ALL {
        assert_eq!(text.parse::<Prep>().unwrap().to_string(), text);
        let (_, transform) = prepared(year(), text);
        assert_eq!(transform.applied().to_string(), text.replace("auto", "standardize"));
        let json = serde_json::to_string(&transform).unwrap();
        assert_eq!(serde_json::from_str::<Transform>(&json).unwrap(), transform);
    }
    assert!("standardise".parse::<Prep>().unwrap_err().to_string().contains("did you mean"));
    assert!("whiten:keep=0".parse::<Prep>().is_err());
}

#[test]
fn each_preparation_gives_the_moments_it_promises() {
    let raw = moments(&year());
    assert_eq!(moments(&prepared(year(), "none").0), raw);
    let [centred, standard, white] =
        ["center", "standardize", "whiten"].map(|prep| moments(&prepared(year(), prep).0));
    assert!(small(&centred.mean) && small(&standard.mean) && small(&white.mean));
    assert!(small(&(&centred.covariance.diag() / &raw.covariance.diag() - 1.0)));
    assert!(small(&(&standard.covariance.diag().slice(s![..30]) - 1.0)));
    assert!(small(&(&white.covariance.slice(s![..30, ..30]) - Array2::<f64>::eye(30))));
}

#[test]
fn whitening_keeps_the_largest_principal_components() {
    let (values, vectors) = symmetric_eigen(moments(&year()).covariance.slice(s![..30, ..30]));
    let (_, transform) = prepared(year(), "whiten:keep=2");
    for (weights, rank) in [([1.0, 0.0], 29), ([0.0, 1.0], 28)] {
        let axis = Array1::from(transform.fold(&weights, 0.0).0);
        assert!(small([&(axis.dot(&vectors.column(rank)).abs() * values[rank].sqrt() - 1.0)]));
    }
    let too_many = prepare(&mut year(), &Prep::Whiten { keep: Some(31) });
    assert!(matches!(too_many, Err(Error::Usage(_))));
}

#[test]
fn a_folded_model_has_the_same_residuals_on_raw_rows() {
    let residuals = |rows: &Dataset, weights: Vec<f64>, intercept: f64| {
        rows.table().mapv(f64::from).dot(&Array1::from_iter(weights.into_iter().chain([-1.0])))
            + intercept
    };
    let raw = year();
    for prep in ALL {
        let (loaded, transform) = prepared(year(), prep);
        let weights: Vec<f32> =
            (0..loaded.train.features()).map(|at| (at as f32).cos() / 100.0).collect();
        let (folded, intercept) = transform.fold(&weights, 0.5);
        let tests = (raw.test.as_ref().unwrap(), loaded.test.as_ref().unwrap());
        for (raw, rows) in [(&raw.train, &loaded.train), tests] {
            let wanted = residuals(rows, weights.iter().map(|&w| w.into()).collect(), 0.5);
            assert!(small(&(residuals(raw, folded.clone(), intercept) - wanted)), "{prep}");
        }
    }
}

#[test]
fn the_label_is_centred_only_if_it_is_a_quantity() {
    let table = array![[1.0, 10.0], [3.0, 20.0]];
    for (classes, offset, wanted) in [(0, 15.0, [-5.0, 5.0]), (2, 0.0, [10.0, 20.0])] {
        let mut loaded = load(table.view());
        loaded.schema.classes = vec![String::new(); classes];
        assert_eq!(prepare(&mut loaded, &Prep::Auto).unwrap().label_offset(), offset);
        assert_eq!(loaded.train.table(), array![[-1.0, wanted[0]], [1.0, wanted[1]]]);
    }
}

#[test]
fn constant_and_collinear_columns_become_zero_but_tiny_ones_survive() {
    let table = Array2::from_shape_fn((500, 6), |(row, column)| {
        let (a, b, c) = ((row as f32).sin(), (row as f32 * 0.3).cos(), (row % 7) as f32);
        [0.1, 1e6 * a, b + 100.0, 3.0 * a - b, 1e-9 * c, c][column]
    });
    let (standard, _) = prepared(load(table.view()), "standardize");
    assert!(standard.train.table().column(0).iter().all(|&x| x == 0.0));
    let (white, _) = prepared(load(table.view()), "whiten");
    let wanted = Array2::from_diag(&array![1.0, 1.0, 1.0, 0.0, 0.0]);
    assert!(small(&(&moments(&white).covariance.slice(s![..5, ..5]) - wanted)));
    assert!(
        ["1 of 5", "rank 3"]
            .iter()
            .all(|words| white.notes.iter().any(|note| note.contains(words)))
    );
    let (one_row, _) = prepared(load(table.slice(s![..1, ..])), "whiten");
    assert_eq!(one_row.train.table(), Array2::<f32>::zeros((1, 6)));
}

#[test]
fn a_value_that_overflows_is_an_error() {
    let mut loaded = load(array![[3e38, 0.0], [3e38, 0.0], [-3e38, 0.0]].view());
    let error = prepare(&mut loaded, &Prep::Center).unwrap_err().to_string();
    assert!(error.starts_with("training row 3: a value is too large"), "{error}");
}
