//! Axes: their ranges, and ticks that do not collide.

use super::font::Font;
use crate::support::text::significant;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Warp {
    #[default]
    Linear,
    Log,
    /// The logarithm of a half more, which has room for zero. Theory's limit against the delay is then straight.
    LogFromZero,
}

impl Warp {
    pub fn apply(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log => value.log10(),
            Self::LogFromZero => (value + 0.5).log10(),
        }
    }

    pub fn undo(self, warped: f64) -> f64 {
        match self {
            Self::Linear => warped,
            Self::Log => 10f64.powf(warped),
            Self::LogFromZero => 10f64.powf(warped) - 0.5,
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Axis {
    pub label: String,
    pub warp: Warp,
    /// Larger values do not stretch it.
    pub ceiling: Option<f64>,
    /// Values to make room for, though nothing is drawn there.
    pub covers: Vec<f64>,
    /// Its ends, if they do not follow the values.
    pub range: [Option<f64>; 2],
    /// In place of round numbers, and rising.
    pub ticks: Vec<(f64, String)>,
    /// Whether its ticks are names, none of which may be left out.
    pub has_names: bool,
}

impl Axis {
    /// A linear one starts at zero only if it covers that.
    pub fn new(label: &str, warp: Warp) -> Self {
        let label =
            if warp == Warp::Linear { label.to_owned() } else { format!("{label} (log scale)") };
        Self { label, warp, ..Self::default() }
    }

    /// With a tick at each of the values that were run.
    pub fn at(self, values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        Self { ticks: values.into_iter().map(|value| (value, plain(value))).collect(), ..self }
    }

    /// With these names at 0, 1 and so on.
    pub fn of_names(label: &str, names: Vec<String>) -> Self {
        let covers = vec![-0.4, names.len() as f64 - 0.6];
        Self {
            covers,
            ticks: (0..).map(f64::from).zip(names).collect(),
            has_names: true,
            ..Self::new(label, Warp::Linear)
        }
    }

    /// Fits it to `values`, with a margin if `is_padded`.
    pub(super) fn fit(&self, values: impl Iterator<Item = f64>, is_padded: bool) -> Scale<'_> {
        let values = values.chain(self.covers.iter().copied()).filter(|value| value.is_finite());
        let warped =
            values.map(|value| self.warp.apply(value.min(self.ceiling.unwrap_or(f64::MAX))));
        let (low, high) = warped
            .filter(|value| value.is_finite())
            .fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = match high - low {
            span if span > 1e-9 * high.abs() && span > 0.0 => (low, high),
            _ if low <= high => {
                (low - 0.5f64.max(0.01 * low.abs()), high + 0.5f64.max(0.01 * low.abs()))
            }
            _ => (0.0, 1.0),
        };
        let pad = if is_padded { (high - low) / 25.0 } else { 0.0 };
        let starts_at_zero = self.warp == Warp::Linear && low == 0.0 && self.ticks.is_empty();
        let [own_low, own_high] = self.range.map(|end| end.map(|end| self.warp.apply(end)));
        let (low, high) = (
            own_low.unwrap_or(if starts_at_zero { low } else { low - pad }),
            own_high.unwrap_or(high + pad),
        );
        // One end of the user's may lie beyond all the data.
        let (low, high) = match own_high {
            _ if low < high => (low, high),
            Some(_) => (high - high.abs().max(1.0), high),
            None => (low, low + low.abs().max(1.0)),
        };
        Scale { axis: self, low, high, from: 0.0, to: 1.0 }
    }
}

/// An axis, fitted to warped values from `low` to `high`, and to the pixels from `from` to `to`.
#[derive(Clone, Copy)]
pub(super) struct Scale<'a> {
    axis: &'a Axis,
    low: f64,
    high: f64,
    from: f64,
    to: f64,
}

impl Scale<'_> {
    pub fn over(self, from: f64, to: f64) -> Self {
        Self { from, to, ..self }
    }

    /// It is finite, however far off the axis the value is.
    pub fn place(self, value: f64) -> f64 {
        let share = (self.axis.warp.apply(value) - self.low) / (self.high - self.low);
        self.from
            + (self.to - self.from) * if share.is_nan() { -1e3 } else { share.clamp(-1e3, 1e3) }
    }

    /// The place and label of each tick. `is_across` says that the labels stand side by side.
    pub fn ticks(self, font: Font, is_across: bool) -> Vec<(f64, String)> {
        let placed = |ticks: Vec<(f64, String)>| -> Vec<(f64, String)> {
            let is_inside = |value: f64| {
                (self.low - 1e-9..=self.high + 1e-9).contains(&self.axis.warp.apply(value))
            };
            ticks
                .into_iter()
                .filter(|(value, _)| is_inside(*value))
                .map(|(value, label)| (self.place(value), label))
                .collect()
        };
        let gap = if self.axis.ticks.is_empty() { 1.0 } else { 0.4 };
        let extent =
            |label: &str| gap * font.size + if is_across { font.width(label) } else { font.size };
        let are_apart = |a: &(f64, String), b: &(f64, String)| {
            (a.0 - b.0).abs() >= (extent(&a.1) + extent(&b.1)) / 2.0
        };
        let own = placed(self.axis.ticks.clone());
        if self.axis.has_names {
            return own;
        } else if !own.is_empty() {
            // One that would crowd another loses its label. On a log scale, powers of ten are the last to.
            let is_round = |at: &usize| match self.axis.warp {
                Warp::Linear => at.is_multiple_of(2),
                _ => own[*at].1.trim_matches(['0', '.']) == "1" || own[*at].1.starts_with("1e"),
            };
            let (round, rest): (Vec<usize>, Vec<usize>) = (0..own.len()).partition(is_round);
            let mut kept: Vec<usize> = Vec::new();
            for at in round.into_iter().chain(rest) {
                if kept.iter().all(|other| are_apart(&own[*other], &own[at])) {
                    kept.push(at);
                }
            }
            return own
                .iter()
                .enumerate()
                .map(|(at, (place, label))| {
                    (*place, if kept.contains(&at) { label.clone() } else { String::new() })
                })
                .collect();
        }
        let mut choices = self.round_numbers().into_iter().map(|values| placed(labelled(values)));
        choices.find(|ticks| ticks.len() <= 9 && ticks.is_sorted_by(are_apart)).unwrap_or_default()
    }

    /// Sets of round numbers, from the finest to the coarsest.
    fn round_numbers(self) -> Vec<Vec<f64>> {
        let warp = self.axis.warp;
        if warp != Warp::Linear && self.high - self.low >= 0.8 {
            let decades = self.low.floor() as i32..=self.high.ceil() as i32;
            let every = |step: i32, leads: &[f64]| {
                let decades = decades.clone().filter(|decade| decade % step == 0);
                decades
                    .flat_map(|decade| leads.iter().map(move |lead| lead * 10f64.powi(decade)))
                    .collect()
            };
            let coarse = [1, 2, 3, 5, 10, 20, 50].map(|step| every(step, &[1.0]));
            let fine = [every(1, &[1.0, 2.0, 5.0]), every(1, &[1.0, 3.0])]
                .into_iter()
                .filter(|_| self.high - self.low < 2.5);
            return fine.chain(coarse).collect();
        }
        let [low, high] = [self.low, self.high].map(|end| warp.undo(end));
        let unit = 10f64.powf(((high - low) / 10.0).log10().floor());
        let every = |step: f64| {
            (0..=101).map(|at| ((low / step).ceil() + f64::from(at)) * step).collect::<Vec<_>>()
        };
        [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0]
            .map(|lead| {
                every(lead * unit)
                    .into_iter()
                    .filter(|value| *value <= high + unit * 1e-6)
                    .collect()
            })
            .into()
    }
}

fn plain(value: f64) -> String {
    significant(value + 0.0, 7).replacen('-', if value < 0.0 { "−" } else { "-" }, 1)
}

/// Powers of ten are written as such, unless all are short.
fn labelled(values: Vec<f64>) -> Vec<(f64, String)> {
    let is_power = |value: &f64| (value.log10() - value.log10().round()).abs() < 1e-9;
    let as_powers =
        values.iter().all(is_power) && values.iter().any(|value| !(1e-4..=1e5).contains(value));
    let is_large = values.iter().any(|value| (1e5..1e15).contains(value));
    let short = |value: f64| match unit_prefix::NumberPrefix::decimal(value) {
        unit_prefix::NumberPrefix::Prefixed(prefix, value) if is_large => {
            format!("{}{prefix}", plain(value))
        }
        _ => plain(value),
    };
    let raised = |letter: char| {
        letter
            .to_digit(10)
            .and_then(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize))
            .unwrap_or('⁻')
    };
    let power = |value: f64| {
        format!(
            "10{}",
            (value.log10().round() as i32).to_string().chars().map(raised).collect::<String>()
        )
    };
    values
        .into_iter()
        .map(|value| (value, if as_powers { power(value) } else { short(value) }))
        .collect()
}
