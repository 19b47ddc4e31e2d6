//! Summaries of repeats. A run that missed counts as infinite, and is never left out.

use crate::support::random::{self, Purpose};

const RESAMPLES: usize = 2000;
/// With two repeats, a 90% bootstrap interval holds the true value only two times in three.
pub(crate) const FEWEST_REPEATS: usize = 3;

/// A middle value, and the ends of its range. Any may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct MedianRange {
    /// The median.
    pub median: f64,
    /// The least.
    pub low: f64,
    /// The greatest.
    pub high: f64,
}

impl MedianRange {
    /// The median, least and greatest of at least one value. NaN counts as infinite.
    pub(crate) fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let sorted = sorted(values);
        let (last, middle) = (sorted.len() - 1, sorted.len() / 2);
        Self {
            median: (sorted[middle] + sorted[last - middle]) / 2.0,
            low: sorted[0],
            high: sorted[last],
        }
    }
}

/// The product of the medians of some samples, over that of some others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Ratio {
    pub value: f64,
    /// Its 90% bootstrap interval. None if any sample has too few repeats.
    pub interval: Option<[f64; 2]>,
}

impl Ratio {
    pub fn of(above: &[&[f64]], below: &[&[f64]]) -> Self {
        let ratio = |median: &mut dyn FnMut(&[f64]) -> f64| {
            let mut product =
                |samples: &[&[f64]]| samples.iter().map(|sample| median(sample)).product::<f64>();
            product(above) / product(below)
        };
        let random = &mut random::stream(0, Purpose::Bootstrap, [0, 0]);
        let mut resampled = |sample: &[f64]| {
            MedianRange::of(sample.iter().map(|_| sample[random::below(random, sample.len())]))
                .median
        };
        let has_repeats = above.iter().chain(below).all(|sample| sample.len() >= FEWEST_REPEATS);
        let interval = has_repeats.then(|| {
            let ratios = sorted((0..RESAMPLES).map(|_| ratio(&mut resampled)));
            [ratios[RESAMPLES / 20], ratios[RESAMPLES - 1 - RESAMPLES / 20]]
        });
        Self {
            value: ratio(&mut |sample| MedianRange::of(sample.iter().copied()).median),
            interval,
        }
    }
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> =
        values.into_iter().map(|x| if x.is_nan() { f64::INFINITY } else { x }).collect();
    values.sort_by(f64::total_cmp);
    values
}

#[cfg(test)]
mod tests {
    use rand_distr::{Distribution, LogNormal};

    use super::*;

    #[test]
    fn misses_pull_the_median_up_until_it_is_a_miss_too() {
        let miss = f64::INFINITY;
        assert_eq!(
            MedianRange::of([3.0, miss, 1.0, f64::NAN, 2.0]),
            MedianRange { median: 3.0, low: 1.0, high: miss }
        );
        assert_eq!(MedianRange::of([1.0, 2.0, miss, miss, miss]).median, miss);
        assert_eq!(MedianRange::of([1.0, 2.0]).median, 1.5);
    }

    #[test]
    fn a_ratio_has_an_interval_only_with_three_repeats() {
        let ratio = Ratio::of(&[&[5.0, 6.0, 7.0], &[2.0; 3]], &[&[3.0; 3]]);
        assert_eq!(ratio, Ratio { value: 4.0, interval: Some([10.0 / 3.0, 14.0 / 3.0]) });
        assert_eq!(
            Ratio::of(&[&[5.0, 6.0, 7.0]], &[&[2.0, 4.0]]),
            Ratio { value: 2.0, interval: None }
        );
    }

    /// A speed-up is epochs times seconds per epoch on each side, and there are three timings.
    #[test]
    fn a_90_percent_interval_holds_the_true_ratio_about_nine_times_in_ten() {
        const STUDIES: usize = 200;
        let random = &mut random::stream(1, Purpose::Bootstrap, [0, 0]);
        for (repeats, epoch_noise, timing_noise) in [(3, 0.2, 0.1), (5, 0.2, 0.02), (10, 0.02, 0.2)]
        {
            let mut sample = |len, noise| -> Vec<f64> {
                LogNormal::new(0.0, noise).unwrap().sample_iter(&mut *random).take(len).collect()
            };
            let covers = |_: &usize| {
                let [a, b] =
                    [(); 2].map(|()| [sample(repeats, epoch_noise), sample(3, timing_noise)]);
                let [low, high] = Ratio::of(&[&a[0], &a[1]], &[&b[0], &b[1]]).interval.unwrap();
                (low..=high).contains(&1.0)
            };
            let share = (0..STUDIES).filter(covers).count() as f64 / STUDIES as f64;
            assert!((0.84..=0.97).contains(&share), "{repeats} repeats: {share}");
        }
    }
}
