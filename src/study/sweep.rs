//! A staleness study's grid of step sizes, widened until it brackets every delay's limit and best.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use super::executor::{Ending, Executor, LoadedCell};
use super::grid::CellPlan;
use crate::core::metrics::Observer;
use crate::run::settings::{Config, Lr, TuneFor};
use crate::run::train::{lr_at, rung_of};
use crate::support::error::Result;

/// Three step sizes to a decade.
const STRIDE: i32 = 2;
/// The first grid, in strides from the best step at the least delay, and the widest.
const FIRST: (i32, i32) = (-3, 5);
const WIDEST: (i32, i32) = (-15, 15);

fn is_swept(map: &[LoadedCell<'_>]) -> bool {
    map.iter().any(|cell| cell.config.tune_for.is_some())
}

/// How many step sizes a map has before any widening.
pub(super) fn first_steps(map: &[LoadedCell<'_>]) -> usize {
    if is_swept(map) { (FIRST.0..=FIRST.1).count() } else { 1 }
}

/// `maps` holds a cell for each delay of each map. Those with no step size get a grid of them.
pub(super) fn all(executor: &Executor<'_>, mut maps: Vec<Vec<LoadedCell<'_>>>) -> Result<()> {
    let steps = |map: &Vec<LoadedCell<'_>>| map.len() * executor.repeats() * first_steps(map);
    executor.total.store(maps.iter().map(steps).sum(), Relaxed);
    for map in &mut maps {
        let curvature = map[0].problem.largest_curvature();
        map.iter_mut().for_each(|cell| cell.tag.curvature = curvature);
        map.sort_by_key(|cell| {
            cell.config
                .delay
                .as_ref()
                .and_then(crate::core::cluster::Delay::fixed)
                .or(cell.config.workers)
        });
        if is_swept(map) {
            sweep(executor, map)?
        } else {
            executor.run_in_parallel(map).map(drop)?
        }
    }
    Ok(())
}

fn sweep(executor: &Executor<'_>, delays: &[LoadedCell<'_>]) -> Result<()> {
    let changed = |cell: &LoadedCell<'_>, lr, tune_for| {
        let mut config = Config { lr: Some(lr), tune_for, ..cell.config.clone() };
        // The grid's step sizes are given ones, which move the intercept in full.
        config.intercept_step = config.intercept_step.or((lr == Lr::Auto).then_some(1.0));
        let (title, version) = (cell.tag.title.clone(), cell.tag.version.clone());
        let plan = CellPlan { title, choices: Vec::new(), config, version };
        let mut changed = executor.load(delays[0].problem, &plan, cell.tag.place)?;
        changed.tag.curvature = cell.tag.curvature;
        Ok(changed)
    };
    let mut anchor = changed(&delays[0], Lr::Auto, Some(TuneFor::Final))?;
    executor.total.fetch_add(1, Relaxed);
    executor.tune(&mut anchor)?;
    let Some(centre) = anchor.tuned_lr().map(|lr| rung_of(lr) / STRIDE) else { return Ok(()) };

    // For each step size, the median rise of the objective at each delay.
    let mut rises: BTreeMap<i32, Vec<f64>> = BTreeMap::new();
    let mut wanted: Vec<i32> = (FIRST.0..=FIRST.1).collect();
    while !wanted.is_empty() && !executor.is_interrupted() {
        let lrs = wanted.iter().map(|stride| Lr::Fixed(lr_at((centre + stride) * STRIDE)));
        let cells = lrs.flat_map(|lr| delays.iter().map(move |cell| changed(cell, lr, None)));
        let endings = executor.run_in_parallel(&cells.collect::<Result<Vec<_>>>()?)?;
        for (stride, endings) in
            wanted.into_iter().zip(endings.chunks(delays.len() * executor.repeats()))
        {
            let median = |repeats: &[Option<Ending>]| {
                let mut rises: Vec<f64> = repeats
                    .iter()
                    .map(|ending| ending.map_or(f64::INFINITY, |ending| ending.rise))
                    .collect();
                rises.sort_by(f64::total_cmp);
                rises[rises.len() / 2]
            };
            rises.insert(stride, endings.chunks(executor.repeats()).map(median).collect());
        }
        wanted = widening(&rises);
        executor.total.fetch_add(wanted.len() * delays.len() * executor.repeats(), Relaxed);
    }
    Ok(())
}

/// One more step at the top if any delay is stable there, and at the bottom if any is best there.
fn widening(rises: &BTreeMap<i32, Vec<f64>>) -> Vec<i32> {
    let (Some((low, lowest)), Some((high, highest))) =
        (rises.first_key_value(), rises.last_key_value())
    else {
        return Vec::new();
    };
    let is_best_at_bottom =
        |delay: usize| rises.values().all(|row| row[delay] >= lowest[delay].min(0.0));
    let down = (*low > WIDEST.0 && (0..lowest.len()).any(is_best_at_bottom)).then_some(low - 1);
    let up = (*high < WIDEST.1 && highest.iter().any(|rise| *rise < 0.0)).then_some(high + 1);
    down.into_iter().chain(up).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grid_grows_only_at_an_edge_that_matters() {
        let widen = |rises: [f64; 3]| widening(&(0..).zip(rises.map(|rise| vec![rise])).collect());
        assert!(widen([-1.0, -2.0, 5.0]).is_empty());
        assert_eq!(widen([-2.0, -1.0, 5.0]), [-1]);
        assert_eq!(widen([9.0, 3.0, f64::INFINITY]), [-1]);
        assert_eq!(widen([-1.0, -2.0, -0.5]), [3]);
    }
}
