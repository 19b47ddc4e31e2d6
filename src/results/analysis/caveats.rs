//! The sentences on how far to trust a report.

use std::collections::BTreeSet;

use super::naming::listing;
use super::{Analysis, Cell, MedianRange};
use crate::core::metrics::WarningKind;

/// Shorter times are mostly the timer's and the scheduler's noise.
pub(super) const SHORTEST_TIME: f64 = 0.01;
/// A run whose epochs take this many times its cell's median was probably disturbed.
const OUTLIER: f64 = 1.5;

/// The caveats on timings that may overturn the main finding.
pub(super) fn doubts(analysis: &Analysis) -> Vec<String> {
    let cells = &analysis.cells;
    let is_timed_by_trace =
        |cell: &Cell| !cell.is_simulated() && cell.timings.is_empty() && cell.diverged() == 0;
    let is_brief = |cell: &Cell| {
        let to_target = cell.arrival(cell.target_level()).seconds.median;
        is_timed_by_trace(cell) && to_target.min(cell.traced_seconds()) < SHORTEST_TIME
    };
    let has_outlier = |cell: &Cell| {
        let pace = MedianRange::of(cell.traced_seconds_per_epoch());
        is_timed_by_trace(cell) && pace.high > OUTLIER * pace.median
    };
    let mut warnings = cells.iter().flat_map(|cell| &cell.runs[0].warnings);
    let doubts = [
        listing(cells, Cell::was_disturbed).map(|names| format!("Other programs were using the cores, so the timings are suspect in: {names}. Repeat the study in a new folder, on an idle machine.")),
        warnings.rfind(|warning| warning.kind == WarningKind::Oversubscribed).map(ToString::to_string),
        listing(cells, is_brief).map(|names| format!("Too short to time well (under 10 ms): {names}. Trust the epochs, or use sgdlab scale.")),
        listing(cells, has_outlier).map(|names| format!("An outlier ran far slower than its repeats in: {names}. Was the machine busy?")),
    ];
    doubts.into_iter().flatten().collect()
}

pub(super) fn caveats(analysis: &Analysis, is_relative: bool) -> Vec<String> {
    let cells = &analysis.cells;
    let any = |holds: fn(&Cell) -> bool| cells.iter().any(holds);
    let general = [
        (any(|cell| cell.runs[0].data.synthetic), "The data is synthetic."),
        (
            any(Cell::shares_for_free),
            "Simulated seconds come from a cost model, not from this machine.",
        ),
        (
            is_relative,
            "No optimum is known, so gaps are measured against the best objective that any run or tuning trial of this study reached.",
        ),
        (
            any(|cell| cell.setting("delay").is_some()),
            "Runs with --delay are compared by epochs: their seconds reward the extra workers.",
        ),
        (
            cells.iter().any(|cell| !cell.shares_a_clock_with(&cells[0])),
            "Seconds from different machines or engines' clocks are not pooled, and the ranking is by epochs.",
        ),
        (
            cells.iter().any(|cell| !cell.shares_a_yardstick_with(&cells[0])),
            "The cells minimize different objectives, and each one's gap is against its own. Arriving sooner does not mean a better model.",
        ),
        (
            !analysis.scaling.is_empty(),
            "A speed-up is the saving in epochs (statistical) times the gain in speed per epoch (hardware). Half the epochs, each run 3 times as fast, would give 6. The hardware factor is the product of one worker's speed beside the serial run (overhead), the gain from workers that share nothing (independent), and what is left of that when they share the parameters (sharing).",
        ),
        (
            any(|cell| !cell.timings.is_empty()),
            "Seconds per epoch come from separate, untraced runs, so a speed-up can differ from the ranking's times. The memory roof is the time to merely read the rows.",
        ),
    ];
    let mut caveats: Vec<String> =
        general.iter().filter(|(applies, _)| *applies).map(|(_, text)| text.to_string()).collect();
    if let Some(predicted) = cells.iter().find_map(|cell| cell.runs[0].predicted.as_ref()) {
        let check = predicted.check.map_or("They were never checked against real runs".to_owned(), |check| {
        format!("On the machine that was calibrated they were checked ({check}); on more workers or other hardware the error is unknown")
    });
        caveats.push(format!("Times and speed-ups marked as predicted are predictions for {}, not measurements. {check}.", predicted.machine));
    }
    let is_worse = |cell: &Cell| {
        cell.runs
            .iter()
            .flat_map(|run| &run.warnings)
            .any(|warning| warning.kind == WarningKind::HeldOut)
    };
    caveats.extend(listing(cells, is_worse).map(|names| {
        format!("On held-out rows, a model scored worse than a constant prediction in: {names}.")
    }));
    caveats.extend(listing(cells, Cell::leaps).map(|names| {
        format!(
            "If one step jumps past the target, it is charged whole: the time to the target includes all of it. That happened in: {names}."
        )
    }));
    let columns = analysis.stability.iter().flat_map(|map| &map.columns);
    let short: BTreeSet<usize> =
        columns.filter(|column| column.is_too_short()).map(|column| column.delay).collect();
    caveats.extend((!short.is_empty()).then(|| {
        let delays = short.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        format!("At delay {delays}, runs may end before instability shows, which overstates the limit: give more --epochs or a smaller --batch.")
    }));
    let is_general = |kind| {
        !matches!(
            kind,
            WarningKind::Diverged
                | WarningKind::Unstable
                | WarningKind::NoGap
                | WarningKind::Busy
                | WarningKind::HeldOut
        )
    };
    let warnings = cells
        .iter()
        .flat_map(|cell| &cell.runs[0].warnings)
        .filter(|warning| is_general(warning.kind));
    for caveat in warnings.map(ToString::to_string).chain(analysis.manifest.notes.iter().cloned()) {
        if !caveats.contains(&caveat) && !analysis.caveats.contains(&caveat) {
            caveats.push(caveat);
        }
    }
    caveats
}
