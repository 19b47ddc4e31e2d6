//! From what a reader stored to final features and labels, which depend on the whole file.

/// The code of a category that training never saw.
pub(in crate::problem::data) const UNSEEN: f32 = -1.0;

/// By default, nothing changes.
#[derive(Default)]
pub(in crate::problem::data) struct Recode {
    /// For each input of a table that is one-hot encoded: each code's place among its categories.
    pub places: Vec<Option<Vec<u32>>>,
    pub label: Relabel,
    /// What to subtract from a sparse row's indices.
    pub first_index: u32,
}

#[derive(Default, PartialEq)]
pub(in crate::problem::data) enum Relabel {
    #[default]
    Keep,
    /// The class of each code.
    Classes(Vec<u32>),
    Zero,
}

impl Relabel {
    /// No places means that labels are quantities.
    pub fn by(places: Vec<u32>) -> Self {
        if places.is_empty() { Self::Keep } else { Self::Classes(places) }
    }

    #[inline]
    pub fn apply(&self, stored: f32) -> f32 {
        match self {
            Self::Keep => stored,
            Self::Classes(places) => places[stored as usize] as f32,
            Self::Zero => 0.0,
        }
    }
}

/// Turns a dense row of inputs into features.
pub(super) struct Expansion<'a> {
    places: &'a [Option<Vec<u32>>],
    /// Each input's first feature, and then the number of features.
    starts: Vec<usize>,
    /// One for each feature, or none.
    means: &'a [f32],
}

impl Recode {
    pub fn has_categories(&self) -> bool {
        self.places.iter().any(Option::is_some)
    }

    /// Nothing if the inputs are the features already.
    pub(super) fn expansion<'a>(&'a self, means: &'a [f32]) -> Option<Expansion<'a>> {
        let mut starts = vec![0];
        for (input, places) in self.places.iter().enumerate() {
            let categories = |places: &Vec<u32>| places.iter().max().map_or(0, |last| last + 1);
            starts.push(starts[input] + places.as_ref().map_or(1, categories) as usize);
        }
        (self.has_categories() || !means.is_empty()).then_some(Expansion {
            places: &self.places,
            starts,
            means,
        })
    }
}

impl Expansion<'_> {
    /// Calls `each` with rising features and their values. The others are zero.
    #[inline]
    pub fn entries(&self, inputs: &[f32], mut each: impl FnMut(usize, f32)) {
        for ((&value, places), ends) in inputs.iter().zip(self.places).zip(self.starts.windows(2)) {
            match places {
                _ if value.is_nan() => (ends[0]..ends[1]).for_each(|at| each(at, self.means[at])),
                None => each(ends[0], value),
                Some(_) if value == UNSEEN => {}
                Some(places) => each(ends[0] + places[value as usize] as usize, 1.0),
            }
        }
    }
}

/// Each feature's weighted mean over the rows that have a value for it, or else the first input with none.
pub(in crate::problem::data) fn means<'a>(
    recode: &Recode,
    rows: impl Iterator<Item = (&'a [f32], f64)>,
    features: usize,
    ranks: Option<crate::support::peers::Ranks>,
) -> Result<Vec<f32>, usize> {
    let zeros = vec![0.0; features];
    let expansion = recode.expansion(&zeros).ok_or(0_usize)?;
    let (mut sums, mut counts) = (vec![0.0; features], vec![0.0; recode.places.len()]);
    for (row, weight) in rows {
        expansion.entries(row, |feature, value| sums[feature] += weight * f64::from(value));
        counts
            .iter_mut()
            .zip(row)
            .for_each(|(count, value)| *count += weight * f64::from(!value.is_nan()));
    }
    if let Some(ranks) = ranks {
        ranks.0.total(&mut sums);
        ranks.0.total(&mut counts);
    }
    if let Some(empty) = counts.iter().position(|&count| count == 0.0) {
        return Err(empty);
    }
    let inputs = expansion.starts.windows(2).zip(counts);
    let means = inputs.flat_map(|(ends, count)| {
        sums[ends[0]..ends[1]].iter().map(move |sum| (sum / count) as f32)
    });
    Ok(means.collect())
}
