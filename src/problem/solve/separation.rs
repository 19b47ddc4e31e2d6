//! Seeing in one pass that a classifier has no optimum.

use super::convex::Convex;
use crate::problem::model::Link;

impl Convex<'_> {
    /// A feature whose weight can grow for ever, lowering the loss of some rows and raising that of
    /// none. If there is one, no weights are optimal. If there is none, that proves nothing.
    ///
    /// It looks for a class whose rows are all on one side of a feature's threshold or at it, while all
    /// other rows are on the other side or at it. A word that only one class uses is such a feature.
    pub fn separating_feature(&self) -> Option<usize> {
        let (data, features, classes) = (self.data, self.model.features, self.model.outputs.max(2));
        if !self.penalty.is_none()
            || matches!(self.model.link, Link::Single(loss) if !loss.classifies())
        {
            return None;
        }
        // Centring moves a rare feature's zeros, but any one row is likely to show where to.
        let mut thresholds = vec![0.0; features];
        if self.model.intercept && !data.is_sparse() {
            data.entries(0, |at, x| thresholds[at] = x);
            thresholds = data.gather_from_ranks(thresholds).swap_remove(0);
        }
        // For each feature and class, the shares of the rows that are below and above.
        let shares = self.mean(2 * classes * features, |row, sums, _| {
            let class = data.label(row) as usize;
            data.entries(row, |at, x| {
                sums[2 * (at * classes + class) + usize::from(x > thresholds[at])] +=
                    data.weight(row) * f64::from(x != thresholds[at]);
            });
        });
        shares.as_chunks::<2>().0.chunks(classes).position(|by_class| {
            let [below, above] =
                [0, 1].map(|side| by_class.iter().filter(|own| own[side] > 0.0).count());
            let is_apart = |own: &[f64; 2]| {
                let [is_below, is_above] = own.map(|share| usize::from(share > 0.0));
                (is_above == 0 && below == is_below) || (is_below == 0 && above == is_above)
            };
            below + above > 0 && by_class.iter().any(is_apart)
        })
    }
}
