//! Evaluating the objective for the trace, with any other ranks that hold its rows.

use crate::core::objective::{Objective, Outline};
use crate::support::error::Result;

#[derive(Clone, Copy)]
pub(crate) struct Evaluator<'a> {
    pub objective: &'a dyn Objective,
    pub outline: Outline<'a>,
    /// Calls on the other ranks to join in a pass, if they are waiting to be told.
    pub request: Option<&'a Request<'a>>,
}

type Request<'a> = dyn Fn(Pass, &[f32]) + Sync + 'a;

/// What a pass over the rows computes.
#[derive(Clone, Copy, strum::FromRepr)]
pub(crate) enum Pass {
    Value,
    ValidationScore,
    AllScores,
}

impl<'a> Evaluator<'a> {
    pub fn new(objective: &'a dyn Objective) -> Self {
        Self { objective, outline: objective.outline(), request: None }
    }

    pub fn value(&self, w: &[f32]) -> Result<f64> {
        if self.outline.is_cheap {
            self.objective.value(self.unpadded(w))
        } else {
            self.value_by_pass(w)
        }
    }

    pub fn value_by_pass(&self, w: &[f32]) -> Result<f64> {
        self.announce(Pass::Value, w);
        self.objective.value_by_pass(self.unpadded(w))
    }

    pub fn scores(&self, w: &[f32], all: bool) -> [Option<f64>; 4] {
        self.announce(if all { Pass::AllScores } else { Pass::ValidationScore }, w);
        self.objective.scores(self.unpadded(w), all)
    }

    /// Joins in a pass that another rank has announced.
    pub fn join(&self, pass: Pass, w: &[f32]) {
        match pass {
            Pass::Value => _ = self.value_by_pass(w),
            Pass::ValidationScore => _ = self.scores(w, false),
            Pass::AllScores => _ = self.scores(w, true),
        }
    }

    fn announce(&self, pass: Pass, w: &[f32]) {
        if let Some(request) = self.request.filter(|_| self.outline.rank_shard.is_some()) {
            request(pass, w);
        }
    }

    fn unpadded<'w>(&self, w: &'w [f32]) -> &'w [f32] {
        &w[..self.outline.shape.parameters()]
    }
}
