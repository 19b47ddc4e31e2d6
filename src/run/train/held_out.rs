//! The final model's scores on held-out rows, beside those of a constant prediction.

use super::{Final, RowProblem, TestScore};
use crate::core::metrics::{Warning, WarningKind};
use crate::core::plan::Plan;
use crate::problem::data::Dataset;
use crate::problem::model::Batch;
use crate::support::text::significant;

impl RowProblem {
    fn score(
        &self,
        plan: &Plan,
        data: &Dataset,
        predict: impl Fn(Batch<'_>, &mut Vec<f32>) + Sync,
    ) -> TestScore {
        let objective = self.objective(plan.kernels);
        let kind = if objective.classifies() { TestScore::Accuracy } else { TestScore::Rmse };
        kind(objective.score(data, predict))
    }

    /// On the validation rows and on the test rows. Under MPI every rank must call it.
    pub(super) fn held_out_scores(&self, plan: &Plan, w: &[f32]) -> [Option<TestScore>; 2] {
        let (loaded, model) = (&self.loaded, self.model());
        [&loaded.validation, &loaded.test].map(|data| {
            Some(self.score(plan, data.as_ref()?, |batch, out| model.predict(batch, w, out)))
        })
    }

    /// The mean training label, or the commonest training class.
    fn constant_prediction(&self) -> (f32, &'static str) {
        let (data, setup) = (&self.loaded.train, &self.setup);
        if setup.classes == 0 {
            return (setup.label_mean, "the mean training label");
        }
        let mut counts = vec![0.0; setup.classes];
        (0..data.rows()).for_each(|row| counts[data.label(row) as usize] += data.weight(row));
        data.sum_over_ranks(&mut counts);
        let commonest = (0..counts.len()).max_by(|a, b| counts[*a].total_cmp(&counts[*b]));
        (commonest.unwrap_or(0) as f32, "the commonest training class")
    }

    /// A warning, if the model that ended so does worse on held-out rows than a constant. Every rank must call it.
    pub(super) fn on_held_out(&self, plan: &Plan, end: &Final, w: &[f32]) -> Option<Warning> {
        end.test.or(end.validation)?;
        let (loaded, (constant, what)) = (&self.loaded, self.constant_prediction());
        let objective = self.objective(plan.kernels);
        let sets =
            [("test", &loaded.test, end.test), ("validation", &loaded.validation, end.validation)];
        let (name, own, theirs) = sets.into_iter().find_map(|(name, data, own)| {
            let data = data.as_ref()?;
            let theirs = self.score(plan, data, |batch, out| out.resize(batch.size(), constant));
            // With a rare class, a good model can be a little less accurate than a constant.
            let has_worse_loss = || objective.loss_on(data, w) > self.known.constant;
            let own = own.filter(|own| own.error() > theirs.error())?;
            (!objective.classifies() || has_worse_loss()).then_some((name, own, theirs))
        })?;
        let [own_value, their_value] = [own, theirs].map(|score| significant(score.value(), 4));
        let remedy = match (end.objective < self.known.constant, &loaded.validation) {
            (false, _) => {
                "It is no better than a constant on the training rows either: try more --epochs, or --lr auto"
            }
            _ if plan.limits.early_stop.is_some() => {
                "It beats a constant on the training rows, so it overfits, or the rows differ: try --l2"
            }
            (_, Some(_)) => {
                "It beats a constant on the training rows, so it overfits, or the rows differ: try --early-stop 3, or --l2"
            }
            (_, None) => {
                "It beats a constant on the training rows, so it overfits, or the rows differ: try --validation-fraction 0.15 --early-stop 3, or --l2"
            }
        };
        let message = format!(
            "on the {name} rows the model is worse than a constant: its {} is {own_value}, and always predicting {what} gives {their_value}. {remedy}",
            own.name()
        );
        Some(Warning::new(WarningKind::HeldOut, message))
    }
}
