//! The fused loop for sparse rows: one step for each row, in place.

use super::{FusedLoop, FusedSteps, Rule, Step, Updater, Writer};
use crate::core::kernel::sparse::Rows;
use crate::core::kernel::{FloatCell, State, prefetch_at};

/// Past this much in parameters, state and rates, the next row's are prefetched. The parameters
/// alone gain nothing, since the loads of a dot product overlap anyway.
const CACHE_BYTES: usize = 2 << 20;

pub(super) struct SparseRows<'a, R, const STATE: usize> {
    pub rule: &'a R,
    pub steps: FusedSteps<'a>,
    pub rows: Rows<'a>,
}

impl<R: Rule<STATE>, const STATE: usize> FusedLoop for SparseRows<'_, R, STATE> {
    fn run<W: Writer>(self, w: &[W::Cell], mut writer: W) {
        let Self { rule, steps, rows } = self;
        let FusedSteps { model, drawn, rates, first, weight, intercept_step, t_per_step, .. } =
            steps;
        let intercept = model.intercept.then_some(model.features);
        let vectors = 1 + STATE + usize::from(rates.is_some());
        let outgrows_cache = vectors > 1 && vectors * size_of_val(w) > CACHE_BYTES;
        let (mut later, mut t) = (drawn.rows.iter().skip(1), first.t);
        rows.for_each(drawn, |row| {
            if let Some(next) = outgrows_cache.then(|| later.next()).flatten() {
                for at in rows.row(*next).columns.iter().map(|at| *at as usize) {
                    prefetch_at(w, at);
                    writer.state().prefetch::<STATE>(at);
                    rates.into_iter().for_each(|rates| prefetch_at(rates, at));
                }
            }
            let p = row.dot(|at| w[at].get()) + intercept.map_or(0.0, |at| w[at].get());
            let slope = weight * model.loss.slope(p, row.label);
            let updater = Updater::new(rule, Step { t, scale: 1.0, is_damped: true, ..first });
            t += t_per_step;
            match rates.map(|rates| &rates[..w.len()]) {
                None => {
                    for (at, x) in row.entries() {
                        writer.update_at(&updater, slope * x, None, &w[at], at);
                    }
                }
                Some(rates) => {
                    for (at, x) in row.entries() {
                        writer.update_at(
                            &updater,
                            slope * x,
                            Some((w[at].get(), rates[at])),
                            &w[at],
                            at,
                        );
                    }
                }
            }
            if let Some(at) = intercept {
                writer.update_at(&updater, intercept_step * slope, None, &w[at], at);
            }
            writer.end_step(row.columns.len() + usize::from(model.intercept));
        });
    }
}
