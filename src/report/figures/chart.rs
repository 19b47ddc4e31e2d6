//! What a figure shows, apart from how it is drawn.

use crate::report::analysis::MedianRange;
use crate::text::figure;

#[derive(Default)]
pub(super) struct Chart {
    pub title: String,
    /// Caveats, which must stay with the figure wherever it is pasted.
    pub notes: Vec<String>,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    /// Crosses stand on the worse edge, which is the top unless this is set.
    pub higher_is_better: bool,
    pub tiles: Vec<Tile>,
    /// What the tiles' colours mean.
    pub swatches: Vec<(&'static str, String)>,
}

#[derive(Default)]
pub(super) struct Axis {
    pub label: String,
    pub is_log: bool,
    /// Values beyond this are drawn at the edge.
    pub ceiling: Option<f64>,
    /// Values to make room for, though nothing is drawn there.
    pub covers: Vec<f64>,
    /// In place of round numbers.
    pub ticks: Vec<(f64, String)>,
}

pub(super) struct Series {
    pub name: String,
    pub pen: Pen,
    /// A line through the medians, over a band from the lows to the highs.
    pub points: Vec<(f64, MedianRange)>,
    /// Where along x runs diverged.
    pub crosses: Vec<f64>,
}

#[derive(Clone, Copy)]
pub(super) enum Pen {
    /// The n-th colour, with a dash pattern once the colours run out.
    Line(usize),
    /// Likewise, with a dot and a whisker at each point in place of the band.
    Dots(usize),
    /// Black, with this dash pattern.
    Guide(&'static str),
}

pub(super) struct Tile {
    pub x: (f64, f64),
    pub y: (f64, f64),
    pub fill: &'static str,
}

impl Series {
    pub fn through(
        name: impl Into<String>,
        pen: Pen,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        Self::with_spread(name, pen, points.into_iter().map(|(x, y)| (x, MedianRange::of([y]))))
    }

    pub fn with_spread(
        name: impl Into<String>,
        pen: Pen,
        points: impl IntoIterator<Item = (f64, MedianRange)>,
    ) -> Self {
        Self { name: name.into(), pen, points: points.into_iter().collect(), crosses: Vec::new() }
    }
}

impl Axis {
    pub fn linear(label: impl Into<String>) -> Self {
        Self { label: label.into(), ..Self::default() }
    }

    pub fn log(label: impl Into<String>) -> Self {
        Self { is_log: true, ..Self::linear(label) }
    }

    /// Fits the axis to `values`, and to the pixels from `from` to `to`.
    pub fn fit(
        &self,
        values: impl Iterator<Item = f64>,
        (from, to): (f64, f64),
        is_padded: bool,
    ) -> Scale {
        let warp = |value: f64| if self.is_log { value.log10() } else { value };
        let warped = values
            .chain(self.covers.iter().copied())
            .filter(|value| value.is_finite())
            .map(|value| warp(value.min(self.ceiling.unwrap_or(f64::MAX))));
        let origin = (!self.is_log && self.ticks.is_empty()).then_some(0.0);
        let (low, high) = warped
            .filter(|value| value.is_finite())
            .chain(origin)
            .fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = match high - low {
            span if span > 1e-9 * high.abs() && span > 0.0 => (low, high),
            _ if low <= high => (low - if origin.is_some() { 0.0 } else { 0.5 }, high + 0.5),
            _ => (0.0, 1.0),
        };
        let pad = if is_padded { (high - low) / 25.0 } else { 0.0 };
        let low = if origin == Some(low) { low } else { low - pad };
        let mut scale = Scale {
            is_log: self.is_log,
            low,
            high: high + pad,
            from,
            to,
            ticks: self.ticks.clone(),
        };
        if scale.ticks.is_empty() {
            scale.ticks =
                scale.round_numbers().into_iter().map(|value| (value, figure(value))).collect();
        }
        scale
    }
}

/// An axis, fitted. `low` and `high` are logarithms if it is logarithmic.
pub(super) struct Scale {
    is_log: bool,
    low: f64,
    high: f64,
    from: f64,
    to: f64,
    pub ticks: Vec<(f64, String)>,
}

impl Scale {
    /// Anything beyond the axis lands on its edge.
    pub fn place(&self, value: f64) -> f64 {
        let warped = if self.is_log { value.max(f64::MIN_POSITIVE).log10() } else { value };
        self.from
            + (self.to - self.from) * ((warped - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    fn round_numbers(&self) -> Vec<f64> {
        let span = self.high - self.low;
        if self.is_log && span >= 0.7 {
            let within: &[f64] = if span < 2.5 { &[1.0, 2.0, 5.0] } else { &[1.0] };
            let decades = (self.low.floor() as i32..=self.high.ceil() as i32)
                .filter(|decade| decade % (span / 8.0).ceil() as i32 == 0);
            let all =
                decades.flat_map(|decade| within.iter().map(move |lead| lead * 10f64.powi(decade)));
            return all
                .filter(|value| (self.low - 1e-9..=self.high + 1e-9).contains(&value.log10()))
                .collect();
        }
        let [low, high] =
            [self.low, self.high].map(|end| if self.is_log { 10f64.powf(end) } else { end });
        let unit = 10f64.powf(((high - low) / 7.0).log10().floor());
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .find(|lead| (high - low) / (lead * unit) <= 7.0)
            .unwrap_or(10.0)
            * unit;
        (0..8)
            .map(|at| ((low / step).ceil() + f64::from(at)) * step)
            .filter(|value| *value <= high + step * 1e-9)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_any_values_make_an_axis() {
        let ticks = |axis: Axis, values: &[f64]| {
            let scale = axis.fit(values.iter().copied(), (0.0, 100.0), false);
            assert!(values.iter().all(|value| (0.0..=100.0).contains(&scale.place(*value))));
            scale.ticks.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(ticks(Axis::linear(""), &[3.0, 20.0]), "0 5 10 15 20");
        assert_eq!(ticks(Axis::log(""), &[0.0, 5e-4, 1.0, f64::INFINITY]), "0.001 0.01 0.1 1");
        assert_eq!(ticks(Axis::log(""), &[2.0]), "1 2 5");
        assert!(
            !ticks(Axis::log(""), &[]).is_empty() && !ticks(Axis::linear(""), &[0.0]).is_empty()
        );
    }
}
