//! Works out a run's scores again, from its saved model and the raw rows.

use std::path::Path;

use sgdlab::{Config, Fitted, Loss, Outcome, Prediction, Source, TestScore, Trained};

use crate::data::{Data, Format, Row};
use crate::text_of;

pub fn check(run: &Trained, data: &Data, folder: &Path) {
    let (outcome, saved) = (&run.outcome, folder.join("model.json"));
    run.model.save(&saved).unwrap();
    let model = Fitted::load(&saved).unwrap();
    assert_eq!((model.weights(), model.intercept()), (run.model.weights(), run.model.intercept()));

    let usable = |rows: &[Row]| {
        let fills = text_of(outcome, "missing") == "mean";
        let is_usable = |row: &&Row| row.label.is_some() && (fills || !row.lacks_a_feature);
        Vec::from_iter(rows.iter().filter(is_usable).cloned())
    };
    let [train, mut test] = split(outcome, &usable(&data.train), folder);
    if outcome.config.contains_key("test") {
        test = usable(&data.test);
    }
    assert_eq!((outcome.data.rows, outcome.data.test_rows), (train.len(), test.len()), "rows");
    assert_eq!(outcome.end.test.is_some(), !test.is_empty(), "a test score");

    let scorer = Scorer::new(outcome, model, data, folder);
    scorer.check_objective(&train);
    match outcome.end.test {
        Some(TestScore::Rmse(rmse)) => {
            let found = scorer.mean_loss(&test, Loss::Squared).sqrt();
            assert!((found - rmse).abs() <= scorer.slack(rmse), "test RMSE {found}, not {rmse}");
        }
        Some(TestScore::Accuracy(accuracy)) => scorer.check_accuracy(&test, accuracy),
        other => assert_eq!(other, None),
    }
}

/// The training rows and the test rows. A split depends only on the number of rows, so a run
/// that gives each row a feature of its own shows it: only a training row's weight moves.
fn split(outcome: &Outcome, rows: &[Row], folder: &Path) -> [Vec<Row>; 2] {
    let file = folder.join("split.svm");
    std::fs::write(&file, String::from_iter((1..=rows.len()).map(|at| format!("1 {at}:1\n"))))
        .unwrap();
    let partition = |fractions: &[&str]| -> (Vec<Row>, Vec<Row>) {
        let given: Vec<&str> =
            fractions.iter().copied().filter(|name| outcome.config.contains_key(*name)).collect();
        if given.is_empty() {
            return (rows.to_vec(), Vec::new());
        }
        let config = Config::new().data(Source::File(file.clone())).lr(0.1).epochs(1.0).batch(1);
        let config = given
            .iter()
            .chain(&["split-seed"])
            .try_fold(config, |config, name| config.set(name, &text_of(outcome, name)))
            .and_then(|config| config.no_intercept(true).set("prep", "none"));
        let model = sgdlab::train(&config.unwrap()).unwrap().model;
        let mut weights = model.weights().iter();
        rows.iter().cloned().partition(|_| weights.next().is_some_and(|w| *w != 0.0))
    };
    let mut train = partition(&["test-fraction", "validation-fraction"]).0;
    train.truncate(text_of(outcome, "limit").parse().unwrap_or(usize::MAX));
    [train, partition(&["test-fraction"]).1]
}

struct Scorer<'a> {
    outcome: &'a Outcome,
    data: &'a Data,
    folder: &'a Path,
    model: Fitted,
    /// The model as one that predicts numbers, if there is such a form.
    numeric: Option<Fitted>,
    /// The class of a positive score.
    positive: Option<String>,
}

impl<'a> Scorer<'a> {
    fn new(outcome: &'a Outcome, model: Fitted, data: &'a Data, folder: &'a Path) -> Self {
        // Without its classes, a linear classifier predicts its scores.
        let mut json = serde_json::to_value(&model).unwrap();
        let classes = json["schema"].as_object_mut().unwrap().remove("classes");
        let positive = classes.as_ref().and_then(|classes| classes[1].as_str()).map(str::to_owned);
        let is_numeric = classes.is_none() || json["model"] == "linear";
        let numeric = is_numeric.then(|| serde_json::from_value(json).unwrap());
        Self { outcome, data, folder, model, numeric, positive }
    }

    fn predict<'m>(&self, model: &'m Fitted, rows: &[Row]) -> Vec<Prediction<'m>> {
        let file = self.folder.join("rows");
        // Under a model of one feature, labels alone read as a table of that feature. A last row with
        // an index shows that they are LIBSVM.
        let is_ambiguous = self.data.format == Format::Libsvm && self.outcome.data.features == 1;
        let last = if is_ambiguous { "1 1:0\n" } else { "" };
        std::fs::write(&file, self.data.text(rows) + last).unwrap();
        let mut predictions = model.predict(&Source::File(file)).unwrap().rows;
        predictions.truncate(predictions.len() - usize::from(is_ambiguous));
        assert_eq!(predictions.len(), rows.len(), "predictions");
        predictions
    }

    fn scores(&self, rows: &[Row]) -> Vec<f64> {
        let score = |prediction| match prediction {
            Prediction::Value(score) => score,
            other => panic!("{other} is not a number"),
        };
        let of = |model| self.predict(model, rows).into_iter().map(score);
        self.numeric.iter().flat_map(of).collect()
    }

    fn mean_loss(&self, rows: &[Row], loss: Loss) -> f64 {
        let of_row = |(score, row): (f64, &Row)| {
            let margin = if row.label == self.positive { score } else { -score };
            let miss = || (score - row.label.as_ref().unwrap().parse::<f64>().unwrap()).abs();
            match loss {
                Loss::Squared => miss().powi(2),
                Loss::Huber { delta, .. } => miss().powi(2) - (miss() - delta).max(0.0).powi(2),
                Loss::Hinge => (1.0 - margin).max(0.0),
                Loss::Logistic => (-margin).max(0.0) + (-margin.abs()).exp().ln_1p(),
                _ => panic!("add the formula of {loss}"),
            }
        };
        self.mean(rows, self.scores(rows).into_iter().zip(rows).map(of_row))
    }

    fn mean(&self, rows: &[Row], values: impl Iterator<Item = f64>) -> f64 {
        let weight =
            |row: &Row| if self.outcome.config.contains_key("weight") { row.weight } else { 1.0 };
        values.zip(rows).map(|(value, row)| value * weight(row)).sum::<f64>()
            / rows.iter().map(weight).sum::<f64>()
    }

    /// How far rounding may move a score of this size. Training is in f32, so where nothing is
    /// centred, the rounding is in proportion to the raw values.
    fn slack(&self, size: f64) -> f64 {
        let prep = self.outcome.data.prep.as_str();
        let labels = self.data.train.iter().filter_map(|row| row.label.as_ref()?.parse().ok());
        let (low, high) = labels.fold((f64::MAX, 0.0), |(low, high), y| (low.min(y), y.max(high)));
        let raw = if ["center", "standardize", "whiten"].iter().any(|name| prep.starts_with(name)) {
            (high - low).max(0.0)
        } else {
            let largest = if prep == "unit-rows" { 1.0 } else { self.data.largest };
            let is_linear = text_of(self.outcome, "model") == "linear";
            let weights = self.model.weights().iter().filter(|_| is_linear);
            high + weights.fold(0.0, |most, w| w.abs().max(most)) * largest
        };
        1e-5 * (1.0 + size) + 1e-6 * raw
    }

    fn check_objective(&self, rows: &[Row]) {
        if self.numeric.is_none() {
            return;
        }
        let [loss, l2, model] = ["loss", "l2", "model"].map(|name| text_of(self.outcome, name));
        let (loss, l2): (Loss, f64) = (loss.parse().unwrap(), l2.parse().unwrap());
        // The penalty is on the weights of prepared rows, which these are only if none was scaled.
        let is_unscaled = ["none", "center", "unit-rows"].contains(&&*self.outcome.data.prep);
        let [l1, nonconvex] = ["l1", "nonconvex"].map(|name| {
            self.outcome.config.get(name).and_then(|size| size.as_f64()).unwrap_or(0.0)
        });
        let knows_penalty = l2 + l1 + nonconvex == 0.0 || (model == "linear" && is_unscaled);
        let term = |w: &f64| l2 / 2.0 * w * w + l1 * w.abs() + nonconvex * w * w / (1.0 + w * w);
        let penalty: f64 = self.model.weights().iter().map(term).sum();
        let found = self.mean_loss(rows, loss) + if knows_penalty { penalty } else { 0.0 };
        let wanted = self.outcome.end.objective;
        let in_units = |value: f64| if self.positive.is_some() { value } else { value.sqrt() };
        let (excess, slack) = (in_units(found) - in_units(wanted), self.slack(in_units(wanted)));
        assert!(
            excess <= slack && (excess >= -slack || !knows_penalty),
            "the objective is {found}, not {wanted}"
        );
    }

    fn check_accuracy(&self, rows: &[Row], accuracy: f64) {
        let predictions = self.predict(&self.model, rows);
        let is_right =
            |(class, row): (&Prediction<'_>, &Row)| f64::from(Some(class.to_string()) == row.label);
        let right = self.mean(rows, predictions.iter().zip(rows).map(is_right));
        let ties =
            self.scores(rows).into_iter().map(|score| f64::from(score.abs() <= self.slack(0.0)));
        assert!(
            (right - accuracy).abs() <= self.mean(rows, ties) + 1e-9,
            "the accuracy is {right}, not {accuracy}"
        );
    }
}
