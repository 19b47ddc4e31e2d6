//! Armijo's backtracking, in a bounded number of evaluations.

/// Here the search gives up, and takes the tiny step that it has reached.
const SMALLEST_SHARE_OF_LR: f64 = 1e-18;
/// So many steps are tried in turn. A `shrink` near 1 could need trillions more.
const TRIED_IN_TURN: usize = 64;

/// The first of `lr`, `lr shrink`, `lr shrink^2`... that `is_accepted`.
///
/// A long search ends by bisection. That finds the same step if every smaller one is accepted too,
/// as under a convex objective.
pub(crate) fn backtrack<E>(
    lr: f64,
    shrink: f64,
    mut is_accepted: impl FnMut(f64) -> Result<bool, E>,
) -> Result<f64, E> {
    let (mut step, smallest) = (lr, lr * SMALLEST_SHARE_OF_LR);
    for _ in 0..TRIED_IN_TURN {
        if step <= smallest || is_accepted(step)? {
            return Ok(step);
        }
        step *= shrink;
    }
    let after = |shrinks: u64| step * shrink.powf(shrinks as f64);
    let (mut low, mut high) = (0, (smallest / step).log(shrink).ceil() as u64);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if is_accepted(after(middle))? { (low, middle) } else { (middle + 1, high) };
    }
    Ok(after(low))
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    #[test]
    fn any_shrink_finds_the_first_accepted_step_in_few_evaluations() {
        for shrink in [0.1, 0.5, 0.9, 0.99, 0.999_999_999_999] {
            let mut evaluations = 0;
            let Ok(step) = backtrack(1000.0, shrink, |step| {
                evaluations += 1;
                Ok::<_, Infallible>(step <= 0.3)
            });
            assert!(step <= 0.3 && step / shrink > 0.3, "{shrink}: {step}");
            assert!(evaluations <= 128, "{shrink}: {evaluations}");
        }
    }
}
