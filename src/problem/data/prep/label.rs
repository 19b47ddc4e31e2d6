//! Where the labels lie, as the loss sees it.

use crate::problem::data::ExactRows;

pub(super) struct Location {
    /// The best constant prediction.
    pub centre: f64,
    /// The root mean square of the labels' distances from it, each cut to Huber's `delta`.
    pub spread: f64,
}

impl Location {
    /// Under the squared loss, or Huber's with this `delta`. Every rank must call it.
    pub fn of(rows: ExactRows<'_>, delta: Option<f64>) -> Self {
        let data = rows.data;
        let exact = rows.residuals.iter().find(|it| it.offset.column == data.features());
        let label = |row| exact.map_or_else(|| data.label(row).into(), |it| it.value(data, row));
        // The mean of the distances, and of their squares.
        let about = |centre: f64, delta: f64| {
            rows.mean_of(2, |rows, sums| {
                let add = |[sum, squares]: [f64; 2], row: usize| {
                    let (it, weight) =
                        ((label(row) - centre).clamp(-delta, delta), data.weight(row));
                    [sum + weight * it, squares + weight * it * it]
                };
                sums.copy_from_slice(&rows.fold([0.0; 2], add));
            })
        };
        let mut centre = about(0.0, f64::MAX)[0];
        let rest = about(centre, f64::MAX);
        centre += rest[0];
        let Some(delta) = delta else { return Self { centre, spread: rest[1].sqrt() } };
        // The median is within a deviation of the mean, and the answer within delta of a median.
        let mut reach = rest[1].sqrt() + delta;
        let least = 1e-7 * delta.min(rest[1].sqrt());
        while reach > least.max(f64::EPSILON * centre.abs()) && least > 0.0 {
            reach /= 2.0;
            let slope = about(centre, delta)[0];
            if slope == 0.0 {
                break;
            }
            centre += reach.copysign(slope);
        }
        Self { centre, spread: about(centre, delta)[1].sqrt() }
    }
}
