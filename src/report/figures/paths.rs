//! The paths of runs over the contours of an objective with two parameters.

use super::{Request, contours};
use crate::report::draw::{Axis, Chart, Colour, Pen, Series, Warp};
use crate::results::Surface;
use crate::results::analysis::Cell;
use crate::results::quantities::Quantities;
use crate::support::error::{Result, refuse};

/// What `--x` and `--y` call the parameters.
pub(super) const AXES: [&str; 2] = ["w1", "w2"];
const LEVELS: usize = 14;
/// A path of up to so many points has a dot at each.
const FEW_POINTS: usize = 60;

/// The surface of the first of `cells` that has one. It leaves only the cells on that objective.
pub(super) fn surface<'a>(
    quantities: &Quantities<'a>,
    cells: &mut Vec<usize>,
) -> Result<&'a Surface> {
    let key = |at: &usize| Surface::key_of(&quantities.cell(*at).runs[0]);
    let of_cell =
        |at| quantities.analysis.surfaces.iter().find(|surface| surface.problem == key(at));
    let Some(surface) = cells.iter().find_map(of_cell) else {
        refuse!(
            "this study has no paths to draw: they need a problem with two parameters, such as quadratic:d=2. If it has two, run the study again"
        );
    };
    cells.retain(|at| key(at) == surface.problem);
    Ok(surface)
}

pub(super) fn over_contours(request: &Request<'_>, surface: &Surface) -> Result<Chart> {
    let first = &request.quantities.cell(request.cells[0]).runs[0];
    let axis = |label, at: usize| Axis {
        range: surface.ends[at].map(Some),
        ..Axis::new(label, Warp::Linear)
    };
    let mut chart = Chart {
        title: "The paths over the objective's contours".to_owned(),
        notes: request.notes(),
        x: axis("w₁", 0),
        y: axis("w₂", 1),
        ..Chart::default()
    };
    let is_other = |cell: &Cell| Surface::key_of(&cell.runs[0]) != surface.problem;
    let has_others = request.quantities.analysis.cells.iter().any(is_other);
    chart.notes.extend(has_others.then(|| "runs on other problems are left out".to_owned()));
    chart.notes.push("each run's first seed".to_owned());
    chart
        .notes
        .extend((first.data.prep != "none").then(|| format!("after --prep {}", first.data.prep)));
    let groups = request.encoding(&[]).apply(&mut chart, Pen::line(Colour::BLACK))?;

    let mut values = Vec::from_iter(surface.values.iter().flatten().flatten().copied());
    values.sort_by(f64::total_cmp);
    // Areas that grow as squares space a bowl's contours evenly, whatever its depth.
    let levels = (1..=LEVELS)
        .filter_map(|level| values.get(values.len() * level.pow(2) / (LEVELS.pow(2) + LEVELS)));
    let pen = Pen { colour: Colour(0xb5b5b5), ..Pen::guide(0) };
    for curve in levels.flat_map(|level| contours::at_level(&surface.values, *level)) {
        let series = Series::through(pen, curve.into_iter().map(|at| surface.place(at).into()));
        chart.panels.iter_mut().for_each(|panel| panel.series.push(series.clone()));
    }
    for group in groups {
        for (cell, _) in group.items.iter().map(|item| request.item(*item)) {
            let path = &request.quantities.cell(cell).runs[0].path;
            let mut points = path.iter().map(|point| point.map(f64::from).into());
            let series = &mut chart.panels[group.panel].series;
            series.push(Series::through(
                Pen { has_dots: path.len() <= FEW_POINTS, ..group.pen },
                points.clone(),
            ));
            series.push(Series::through(group.pen, points.next_back()));
        }
    }
    if let Some(solution) = surface.solution {
        let pen = Pen { dashes: None, ..Pen::dots(Colour::BLACK) };
        chart.add("optimum", Series::through(pen, [solution.into()]));
    }
    Ok(chart)
}
