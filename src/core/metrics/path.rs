//! The path of a run that has two parameters. It has many more points than the trace, since none is evaluated.

/// Every update is on the path at first. Later, points are this share of the run so far apart.
const SPACING: u64 = 200;

#[derive(Default)]
pub(super) struct Path {
    pub points: Vec<[f32; 2]>,
    /// The rows at which the next point is due.
    pub due: u64,
}

impl Path {
    pub fn add(&mut self, rows: u64, w: &[f32]) {
        let point = [w[0], w[1]];
        if point.iter().all(|w| w.is_finite()) && self.points.last() != Some(&point) {
            self.points.push(point);
        }
        self.due = rows + 1 + rows / SPACING;
    }
}
