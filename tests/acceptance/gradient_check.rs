//! A user's model: the check of its gradient, its scores, and its name.

use sgdlab::ndarray::Array2;
use sgdlab::{AnyModel, Batch, Config, Fitted, Model, Problem, Row, Rows, Shape, Touched};

use crate::support::{SPARSE, Sandbox, config, settings};

const DENSE: &str = "synth:gaussian:rows=200:features=6";
const NARROW: &str = "synth:sparse:rows=200:features=6:non-zeros=2";

#[derive(Clone, Copy, PartialEq)]
enum Bug {
    None,
    /// Feature 4's gradient is multiplied by this.
    Scaled(f32),
    SumsTheBatch,
    /// `touch` leaves out feature 4.
    Untouched,
}

/// Least squares, with a sparse shape on sparse rows.
struct Squares {
    features: usize,
    sparse: bool,
    bug: Bug,
}

impl Squares {
    fn named(&self, row: Row<'_>) -> Vec<(usize, f32)> {
        row.entries().filter(|(column, _)| self.bug != Bug::Untouched || *column != 4).collect()
    }
}

fn score(row: Row<'_>, w: &[f32]) -> f32 {
    row.entries().map(|(column, x)| w[column] * x).sum()
}

impl Model for Squares {
    fn shape(&self) -> Shape {
        if self.sparse { Shape::sparse(self.features, 1) } else { Shape::dense(self.features) }
    }

    fn touch(&self, batch: Batch<'_>, touched: &mut Touched) {
        for (column, _) in batch.rows().flat_map(|row| self.named(row)) {
            touched.name(&[column as u32]);
        }
    }

    fn gradient(&self, batch: Batch<'_>, w: &[f32], slots: &[u32], g: &mut [f32]) {
        let mut slots = slots.iter();
        let rows = if self.bug == Bug::SumsTheBatch { 1.0 } else { batch.size() as f32 };
        for row in batch.rows() {
            let place =
                |(column, x)| (slots.next().map_or(column, |slot| *slot as usize), column, x);
            let entries: Vec<_> = self.named(row).into_iter().map(place).collect();
            let residual = entries.iter().map(|(at, _, x)| w[*at] * x).sum::<f32>() - row.label;
            for (at, column, x) in entries {
                let scale = if let (Bug::Scaled(by), 4) = (self.bug, column) { by } else { 1.0 };
                g[at] += scale * 2.0 * residual * x / rows;
            }
        }
    }

    fn loss_sum(&self, batch: Batch<'_>, w: &[f32]) -> f64 {
        batch.rows().map(|row| f64::from(score(row, w) - row.label).powi(2)).sum()
    }

    fn predict(&self, batch: Batch<'_>, w: &[f32], out: &mut Vec<f32>) {
        out.extend(batch.rows().map(|row| score(row, w)));
    }
}

fn squares(name: &str, bug: Bug) -> AnyModel {
    AnyModel::new(name, move |setup| Squares {
        features: setup.features,
        sparse: setup.sparse,
        bug,
    })
}

fn check(config: &Config) -> Result<(), String> {
    Problem::load(config).unwrap().check_gradient().map_err(|error| error.to_string())
}

#[test]
fn the_check_names_the_parameter_that_is_wrong() {
    for (data, flags, parameter) in [
        (DENSE, "", "parameter 4 is"),
        ("synth:year:rows=200:features=6", "--prep none", "parameter 4 is"),
        (NARROW, "--storage sparse", "parameter 4 (number 0 of block 4) is"),
    ] {
        let check = |bug| check(&config(data, flags).model(squares("mine", bug)));
        assert_eq!(check(Bug::None), Ok(()), "{data}");
        for by in [0.0, -1.0, 1.05, 1e6, f32::NAN] {
            let error = check(Bug::Scaled(by)).expect_err(&format!("{data}, {by}"));
            assert!(error.starts_with("--model mine: ") && error.contains(parameter), "{error}");
        }
        assert!(check(Bug::SumsTheBatch).unwrap_err().contains("a batch of size 4,"), "{data}");
    }
    let error = check(&config(NARROW, "--storage sparse").model(squares("mine", Bug::Untouched)));
    assert!(error.unwrap_err().contains("block 4), but touch does not name it"));
}

#[test]
fn right_gradients_pass_at_corners_and_on_any_scale() {
    for (data, flags) in [
        (SPARSE, "--loss hinge"),
        (SPARSE, "--model softmax --no-intercept"),
        (SPARSE, "--model mlp:hidden=8x8 --loss logistic"),
        ("synth:ratings:rows=2000", "--model mf"),
    ] {
        assert_eq!(check(&config(data, flags)), Ok(()), "{flags}");
    }
    for (scale, offset) in [(1e-4, 0.0), (1.0, 0.0), (1.0, 1e5), (1e2, 0.0), (1e4, 1e3)] {
        let x = Array2::from_shape_fn((50, 5), |(row, at)| scale * ((row * 5 + at) as f64).sin());
        let rows = Rows::dense(x).labels((0..50).map(|row| offset + f64::from(row % 2)));
        for model in ["linear", "mlp:hidden=16x16", "mlp:hidden=16x16:activation=tanh"] {
            for loss in ["squared", "huber", "logistic"] {
                let flags = format!("--prep none --model {model} --loss {loss}");
                let config = settings(&flags).data(rows.clone().into());
                assert_eq!(check(&config), Ok(()), "{flags} at {scale} and {offset}");
            }
        }
    }
}

#[test]
fn a_model_with_no_scores_gives_its_predictions_unless_it_classifies() {
    let (run, rows) = (
        config(NARROW, "--lr 0.01 --epochs 1 --storage dense"),
        Rows::dense(Array2::<f32>::eye(6)),
    );
    let model = sgdlab::train(&run.clone().model(squares("mine", Bug::None))).unwrap().model;
    let scores = model.scores(&rows).unwrap().into_iter().map(sgdlab::Prediction::Value);
    assert_eq!(Vec::from_iter(scores), model.predict_rows(&rows).unwrap().rows);
    let classifier =
        AnyModel::classifier("mine", |_| Squares { features: 6, sparse: false, bug: Bug::None });
    let model = sgdlab::train(&run.model(classifier)).unwrap().model;
    assert!(model.scores(&rows).unwrap_err().to_string().contains("Model::scores must push"));
}

#[test]
fn a_model_does_not_pass_for_the_built_in_one_of_its_name() {
    let (own, built_in) = (squares("linear", Bug::None), AnyModel::default());
    assert!(own != built_in && own == own.clone() && built_in == "linear".parse().unwrap());
    let run = config(DENSE, "--lr 0.01 --epochs 1").model(own.clone());
    let problem = Problem::load(&run).unwrap();
    let error = problem.train(&run.clone().model(built_in)).unwrap_err();
    assert!(error.to_string().contains("another called linear"), "{error}");
    let sandbox = Sandbox::new();
    problem.train(&run).unwrap().model.save(sandbox.path("model")).unwrap();
    assert!(Fitted::load(sandbox.path("model")).unwrap_err().to_string().contains("load_as"));
    assert_eq!(Fitted::load_as(sandbox.path("model"), own).unwrap().weights().len(), 6);
}
