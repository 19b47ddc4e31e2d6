//! The settings of a run on an objective, which has no table of rows and no model.

use super::{Config, Refusal, unused};
use crate::core::objective::AnyObjective;
use crate::core::sampling::{Order, Shard};
use crate::core::schedule::Curve;
use crate::problem::data::Source;
use crate::support::error::refuse;

impl Config {
    pub(crate) fn objective(&self) -> Option<&AnyObjective> {
        if let Some(Source::Objective(objective)) = &self.data { Some(objective) } else { None }
    }
}

/// Refuses what only data has a use for, and fills in the defaults that differ.
pub(super) fn fit(c: &mut Config) -> Result<(), Refusal> {
    let Some(objective) = c.objective().cloned() else { return Ok(()) };
    let why = &format!("on {objective}, which is an objective and not a table of rows");
    macro_rules! of_data {
        ($($field:ident $name:literal),+) => { $(unused(&mut c.$field, Default::default(), $name, why)?;)+ };
    }
    of_data!(label "label", drop "drop", one_hot "one-hot", missing "missing", test "test", test_fraction "test-fraction");
    of_data!(validation "validation", validation_fraction "validation-fraction", limit "limit", storage "storage");
    of_data!(prep "prep", model "model", loss "loss", no_intercept "no-intercept");
    if c.weight.is_some() {
        refuse!("--weight has no effect {why}");
    }
    unused(&mut c.intercept_step, 1.0, "intercept-step", why)?;
    if c.rule.as_ref().is_some_and(|rule| rule.is_newton()) {
        refuse!("--rule newton needs a Hessian, which {objective} does not give");
    } else if let Some(method) = c.method.as_ref().filter(|method| method.keeps_slopes()) {
        refuse!(
            "--method {method} keeps a slope for each row of a linear model, which {objective} is not"
        );
    } else if c
        .schedule
        .as_ref()
        .is_some_and(|schedule| matches!(schedule.curve, Curve::Armijo { .. }))
    {
        refuse!("--schedule armijo needs a batch's own loss, which {objective} does not give");
    } else if c.order == Some(Order::Balanced)
        || matches!(c.shard, Some(Shard::ByLabel | Shard::Dirichlet { .. }))
    {
        refuse!(
            "--order balanced, --shard by-label and --shard dirichlet need labels, which {objective} does not have"
        );
    }
    if objective.named.code.rows().is_none() && c.total_batch.is_none() {
        c.batch.get_or_insert(1.into());
    }
    Ok(())
}
