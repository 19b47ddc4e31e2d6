//! Evaluating the objective for the trace, with any other ranks that hold its rows.

use super::Measure;
use super::MeasureKind;
use super::Point;
use crate::core::kernel::{Drawn, Floats};
use crate::core::objective::{Objective, Outline, Sample, Touched};
use crate::core::store::Part;
use crate::support::error::{Result, guarded, refuse};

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
    Gradient,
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

    /// Fills in a `point`'s `measures`. `solution` is the objective's.
    pub fn measure(
        &self,
        measures: &[Measure],
        solution: &[f64],
        w: &[f32],
        point: &mut Point,
    ) -> Result<()> {
        let (w, finite) = (self.unpadded(w), |value: f64| value.is_finite().then_some(value));
        for measure in measures {
            match &measure.0 {
                MeasureKind::Gradient => point.gradient = finite(self.squared_gradient(w)?),
                MeasureKind::Distance => {
                    point.distance = finite(
                        w.iter()
                            .zip(solution)
                            .map(|(w, best)| (f64::from(*w) - best).powi(2))
                            .sum(),
                    )
                }
                MeasureKind::Always(_) => {}
                MeasureKind::Own(own) => {
                    let value = guarded(format_args!("the measure {measure}"), || (own.code)(w))?;
                    point.measures.insert(own.name.clone(), finite(value));
                }
            }
        }
        Ok(())
    }

    /// The squared norm of f's gradient, or of its smallest subgradient.
    fn squared_gradient(&self, w: &[f32]) -> Result<f64> {
        self.announce(Pass::Gradient, w);
        let g = match self.objective.full_gradient(self.unpadded(w))? {
            Some(g) => g,
            None if self.outline.has_rows => self.gradient_by_rows(w)?,
            None => refuse!(
                "--measure gradient needs an objective with rows or a full_gradient, and this has neither"
            ),
        };
        let whole = |(at, g): (usize, f64)| match self.objective.is_penalized(at) {
            true => self.outline.penalty.subgradient(g, w[at].into()),
            false => g,
        };
        Ok(g.into_iter().enumerate().map(|entry| whole(entry).powi(2)).sum())
    }

    fn gradient_by_rows(&self, w: &[f32]) -> Result<Vec<f64>> {
        let Outline { shape, rows: all, .. } = self.outline;
        let rows = self
            .outline
            .rank_shard
            .map_or_else(|| Vec::from_iter(0..all as u32), |(_, own)| own.to_vec());
        let (mut touched, mut sums, padded) =
            (Touched::for_shape(shape), vec![0.0; shape.parameters()], Floats::copy_of(w));
        let (mut read, mut g) = (Floats::default(), Vec::new());
        // Stored rows are summed in f32, which is accurate only for so many.
        for piece in rows.chunks(if self.outline.stored.is_some() { 256 } else { all }) {
            let drawn = Drawn::alone(piece);
            touched.clear();
            if shape.sparse {
                self.objective.touch(drawn, &mut touched);
            }
            let part = Part::of(shape.sparse.then(|| touched.blocks()), shape.block_len);
            part.read(&padded, &mut read);
            g.clear();
            g.resize(if shape.is_padded { read.len() } else { shape.parameters() }, 0.0);
            let sample =
                Sample { drawn, slots: touched.slots(), has_rows: true, workers: 1, run_seed: 0 };
            self.objective.gradient(&read[..g.len()], &sample, &mut g)?;
            part.indices(shape.parameters())
                .zip(&g)
                .for_each(|(at, g)| sums[at] += f64::from(*g) * piece.len() as f64 / all as f64);
        }
        self.outline.sum_over_ranks(&mut sums);
        Ok(sums)
    }

    /// Joins in a pass that another rank has announced.
    pub fn join(&self, pass: Pass, w: &[f32]) {
        match pass {
            Pass::Value => _ = self.value_by_pass(w),
            Pass::ValidationScore => _ = self.scores(w, false),
            Pass::Gradient => _ = self.squared_gradient(w),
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
