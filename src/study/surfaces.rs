//! The objective around the paths of a study's runs, for each problem that has two parameters.

use crate::core::kernel::{Floats, Kernels};
use crate::core::metrics::{Evaluator, Observer};
use crate::results::folder::FORMAT;
use crate::results::{Folder, StoredRun, Surface};
use crate::run::train::{Outcome, Problem};
use crate::support::error::Result;

/// The grid's side lies between these, and is as long as so many multiplications allow.
const SIDES: [f64; 2] = [21.0, 81.0];
const WORK: f64 = 2e8;
/// The room around the paths, as a share of their extent.
const MARGIN: f64 = 0.25;

/// `id` is the study's.
pub(super) fn save(
    problems: &[Problem],
    id: &str,
    folder: &Folder,
    observer: &dyn Observer,
) -> Result<()> {
    for problem in problems {
        if problem.objective(Kernels::best()).outline().shape.trained() != 2 {
            continue;
        }
        let key = Surface::key(&problem.data().fingerprint, problem.settings());
        let stored = folder.survey::<StoredRun>().sound.into_iter().map(|(_, run)| run);
        let own = stored.filter(|run| run.study.as_ref().is_some_and(|tag| tag.id == id));
        let runs = own.map(|run| run.outcome).filter(|run| Surface::key_of(run) == key);
        if let Some(surface) = around(&Vec::from_iter(runs), problem, observer) {
            folder.save(&key, &surface)?;
        }
    }
    Ok(())
}

/// None if there is no path, or after an interrupt.
fn around(runs: &[Outcome], problem: &Problem, observer: &dyn Observer) -> Option<Surface> {
    let objective = problem.objective(Kernels::best());
    let evaluator = Evaluator::new(&*objective);
    // A run that ends above its start would shrink all the others to a dot.
    let shown =
        |run: &Outcome| if run.end.objective <= run.trace[0].objective { usize::MAX } else { 1 };
    let paths = runs.iter().flat_map(|run| run.path.iter().take(shown(run)));
    let mut points = Vec::from_iter(paths.map(|point| point.map(f64::from)));
    let solution =
        objective.solution().map(|w| [w[0], w[1]]).filter(|w| w.iter().all(|w| w.is_finite()));
    points.first()?;
    points.extend(solution);
    let spans = [0, 1].map(|axis| {
        let values = || points.iter().map(|point| point[axis]);
        [values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max)]
    });
    let widest = spans.map(|[low, high]| high - low).into_iter().fold(0.0, f64::max);
    let ends = spans.map(|[low, high]| {
        // A parameter that only rounding has moved gets as much room as the other.
        let extent =
            [high - low, widest].into_iter().find(|extent| *extent > 1e-4 * widest).unwrap_or(1.0);
        [low - MARGIN * extent, high + MARGIN * extent]
    });

    let work = if evaluator.outline.is_cheap { 1.0 } else { evaluator.outline.epoch_work() };
    let side = (WORK / work).sqrt().clamp(SIDES[0], SIDES[1]) as usize;
    let values = vec![Vec::new(); side];
    let mut surface =
        Surface { format: FORMAT, problem: Surface::key_of(&runs[0]), ends, solution, values };
    let mut w = Floats::zeros(objective.parameters());
    for row in 0..side {
        if observer.is_interrupted() {
            return None;
        }
        let value = |column: usize| {
            w[..2].copy_from_slice(
                &surface.place([column, row].map(|at| at as f64)).map(|w| w as f32),
            );
            // The user's function may not be defined where no run went.
            evaluator.value(&w).ok().filter(|value| value.is_finite())
        };
        surface.values[row] = (0..side).map(value).collect();
    }
    Some(surface)
}
