//! What a profile means for training, in plain words. The thresholds are rules of thumb.

use super::Profile;

/// Shares of the pairs of rows that overlap.
const RARE_OVERLAP: f64 = 0.05;
const COMMON_OVERLAP: f64 = 0.5;
/// Below so many non-zeros an epoch takes well under a millisecond.
const LITTLE_WORK: u64 = 200_000;
const UNEVEN_SCALES: f64 = 10.0;
const ILL_CONDITIONED: f64 = 1000.0;
const OUTLYING_NORM: f64 = 100.0;
const RARE_CLASS: f64 = 0.1;

pub(super) fn on(profile: &Profile) -> Vec<String> {
    let topics = [strategy, size, storage, scales, conditioning, outliers, classes];
    topics.into_iter().filter_map(|topic| topic(profile)).map(String::from).collect()
}

fn strategy(profile: &Profile) -> Option<&'static str> {
    Some(match profile.sparsity.overlap {
        _ if !profile.sparse => {
            "The rows are stored dense, so every step writes every weight, and Hogwild at --batch 1 \
             is likely to be slower than serial. Give hogwild or sync a --batch of 16 or more; \
             on large data, memory bandwidth then limits the speed-up."
        }
        ..RARE_OVERLAP => {
            "Rows seldom share a column, so workers seldom write the same weight. This is the case \
             that Hogwild was made for: try --strategy hogwild, even at --batch 1."
        }
        ..COMMON_OVERLAP => {
            "Some rows share columns, and more share cache lines. Expect --strategy hogwild to \
             converge like serial but to gain less than its cores; --local-steps cuts the traffic."
        }
        _ => {
            "Most pairs of rows share a column, so Hogwild's workers contend for the busiest \
             weights, and may gain nothing over serial. Let each work on a private copy with \
             --local-steps, or use a larger --batch."
        }
    })
}

fn size(profile: &Profile) -> Option<&'static str> {
    (profile.sparsity.nonzeros < LITTLE_WORK).then_some(
        "There is so little work in an epoch that serial is likely to be the fastest strategy.",
    )
}

fn storage(profile: &Profile) -> Option<&'static str> {
    (!profile.sparse && profile.sparsity.density < 0.25)
        .then_some("Most values are zero: with --storage sparse a step costs only its non-zeros.")
}

fn scales(profile: &Profile) -> Option<&'static str> {
    let scales = &profile.scales;
    let advice = "The columns differ widely in scale. Keep the default --prep, which standardizes.";
    let are_uneven = scales.largest_deviation > UNEVEN_SCALES * scales.smallest_deviation;
    (are_uneven && !profile.sparse).then_some(advice)
}

fn conditioning(profile: &Profile) -> Option<&'static str> {
    let conditioning = profile.conditioning.as_ref()?;
    if conditioning.rank < profile.features - profile.scales.constant_columns {
        return Some(
            "Some columns are combinations of others, so the best weights are unique only with --l2.",
        );
    }
    (conditioning.standardized > ILL_CONDITIONED && !profile.sparse).then_some(
        "The columns are so correlated that SGD will be slow even once they are standardized. \
         --prep whiten removes the correlation.",
    )
}

fn outliers(profile: &Profile) -> Option<&'static str> {
    let (median, largest) =
        (profile.scales.median_squared_norm, profile.scales.largest_squared_norm);
    (median > 0.0 && largest > OUTLYING_NORM * median).then_some(
        "A few rows are far longer than the rest, and they limit the stable step size. A larger \
         --batch dilutes them.",
    )
}

fn classes(profile: &Profile) -> Option<&'static str> {
    match profile.labels.classes[..] {
        [_] => Some("Every row has the same label, so there is nothing to learn. Check --label."),
        [(_, one), (_, other)] if (one.min(other) as f64) < RARE_CLASS * profile.rows as f64 => {
            Some(
                "There are two classes, one of them rare. Use --loss logistic; --order balanced \
                 spreads the rare class evenly over the batches.",
            )
        }
        [_, _] => Some("There are two classes: --loss logistic or hinge trains a classifier."),
        _ => None,
    }
}
