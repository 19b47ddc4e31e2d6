//! Shards of equal size whose shares of the classes differ, as in Hsu, Qi and Brown (2019), *Measuring the
//! Effects of Non-Identical Data Distribution for Federated Visual Classification*.

use crate::support::random::{self, Random};

/// The rows of each shard in turn. `rows` come in strata of these `sizes`.
pub(super) fn deal(
    mut rows: &[u32],
    sizes: &[usize],
    shards: &[usize],
    alpha: f64,
    random: &mut Random,
) -> Vec<u32> {
    let (total, mut dealt) = (rows.len(), Vec::new());
    let mut strata: Vec<Vec<u32>> =
        sizes.iter().filter_map(|size| Some(rows.split_off(..*size)?.to_vec())).collect();
    for stratum in &mut strata {
        random::shuffle(random, stratum);
    }
    // So that a worker's mean share of each stratum is the whole set's.
    let parameter = |size: &usize| alpha * ((sizes.len() * size) as f64 / total as f64);
    let mut parameters: Vec<f64> = sizes.iter().map(parameter).collect();
    for size in shards {
        let mut logs: Vec<f64> =
            parameters.iter().map(|parameter| random::log_gamma(random, *parameter)).collect();
        let mut bounds = cumulative(&logs);
        for _ in 0..*size {
            let point = random::uniform(random) * bounds[bounds.len() - 1];
            let at = bounds.partition_point(|bound| *bound < point);
            dealt.extend(strata[at].pop());
            // The worker's other shares grow to make up for a stratum that has run out.
            if strata[at].is_empty() {
                strata.swap_remove(at);
                logs.swap_remove(at);
                parameters.swap_remove(at);
                bounds = cumulative(&logs);
            }
        }
    }
    dealt
}

/// The running sums of the weights that have these logarithms, scaled so that the largest weight is 1.
fn cumulative(logs: &[f64]) -> Vec<f64> {
    let (largest, mut sum) = (logs.iter().copied().fold(f64::MIN, f64::max), 0.0);
    let add = |log: &f64| {
        sum += (log - largest).exp();
        sum
    };
    logs.iter().map(add).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::random::Purpose;

    #[test]
    fn shares_have_the_dirichlet_distributions_variance_and_every_row_is_dealt_once() {
        let rows: Vec<u32> = (0..400_000).collect();
        for alpha in [0.1, 0.5, 5.0] {
            let mut dealt = deal(
                &rows,
                &[100_000; 4],
                &crate::Shard::Random.even_sizes(rows.len(), 2000),
                alpha,
                &mut random::stream(1, Purpose::Sharding, [0, 0]),
            );
            // No stratum runs out among the first three quarters of the shards.
            let shares = dealt
                .chunks(200)
                .take(1500)
                .map(|shard| shard.iter().filter(|row| **row < 100_000).count() as f64 / 200.0);
            let variance = shares.map(|share| (share - 0.25).powi(2)).sum::<f64>() / 1500.0;
            let wanted = 0.25 * 0.75 * (200.0 + 4.0 * alpha) / (200.0 * (1.0 + 4.0 * alpha));
            assert!((variance / wanted - 1.0).abs() < 0.12, "{alpha}: {variance}, not {wanted}");
            dealt.sort_unstable();
            assert_eq!(dealt, rows);
        }
    }
}
