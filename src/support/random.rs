//! Random streams. Each derives from the seed and a label, so none disturbs another.
//!
//! Stored results and records depend on these streams: the golden test below must never change.

use rand::{Rng, SeedableRng};

pub(crate) type Random = rand::rngs::Xoshiro256PlusPlus;

/// What a stream is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Sharding = 1,
    RowOrder = 2,
    TestSplit = 3,
    Generator = 4,
    Tuning = 5,
    Profile = 20,
    Timing = 6,
    Initial = 8,
    Bootstrap = 7,
    Gossip = 9,
    Init = 10,
    Compression = 11,
    Speeds = 12,
    Sampling = 13,
    ValidationSplit = 14,
    Ties = 15,
    Sample = 16,
    Coin = 17,
    Heterogeneity = 18,
    Availability = 19,
}

/// The stream for `purpose` that is numbered `label`, for example `[shard, pass]`.
pub(crate) fn stream(seed: u64, purpose: Purpose, label: [u64; 2]) -> Random {
    Random::seed_from_u64(key(seed, purpose, label))
}

/// That stream's own seed.
pub(crate) fn key(seed: u64, purpose: Purpose, label: [u64; 2]) -> u64 {
    [purpose as u64, label[0], label[1]].into_iter().fold(mix(seed), |k, x| mix(k ^ x))
}

/// SplitMix64's output function.
fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// A number below `bound`, biased by at most `bound / 2^64`.
///
/// rand's own ranges may change their values between its versions, which records cannot allow.
#[inline]
pub(crate) fn below(random: &mut Random, bound: usize) -> usize {
    ((u128::from(random.next_u64()) * bound as u128) >> 64) as usize
}

/// A number above 0 and at most 1.
#[inline]
pub(crate) fn uniform(random: &mut Random) -> f64 {
    ((random.next_u64() >> 11) + 1) as f64 / (1u64 << 53) as f64
}

/// A standard normal number, by Box and Muller's method.
pub(crate) fn normal(random: &mut Random) -> f64 {
    (-2.0 * uniform(random).ln()).sqrt() * (std::f64::consts::TAU * uniform(random)).cos()
}

/// The logarithm of a gamma variate, by Marsaglia and Tsang's method. With a small shape, the variate itself
/// would round to zero.
pub(crate) fn log_gamma(random: &mut Random, shape: f64) -> f64 {
    let d = shape + 2.0 / 3.0;
    loop {
        let x = normal(random);
        let v = (1.0 + x / (9.0 * d).sqrt()).powi(3);
        if v > 0.0 && uniform(random).ln() < x * x / 2.0 + d * (1.0 - v + v.ln()) {
            // That was a variate of shape + 1.
            return (d * v).ln() + uniform(random).ln() / shape;
        }
    }
}

/// Fisher and Yates's shuffle.
pub(crate) fn shuffle<T>(random: &mut Random, items: &mut [T]) {
    choose(random, items, items.len());
}

/// Moves `count` of the items, drawn without replacement, to the front.
pub(crate) fn choose<T>(random: &mut Random, items: &mut [T], count: usize) {
    for at in 0..count {
        items.swap(at, at + below(random, items.len() - at));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_streams_never_change() {
        assert_eq!(stream(7, Purpose::Generator, [1, 2]).next_u64(), 0x685fd91cf5f79f2c);
        let mut items = [0, 1, 2, 3, 4, 5];
        shuffle(&mut stream(3, Purpose::Sharding, [0, 0]), &mut items);
        assert_eq!(items, [5, 4, 3, 2, 1, 0]);
    }
}
