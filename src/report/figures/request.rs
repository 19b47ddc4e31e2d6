//! From a plot's recipe to the cells and the names that it means.

use super::encoding::Encoding;
use super::{curves, paths, summaries};
use crate::report::Plot;
use crate::report::draw::Chart;
use crate::results::factors::{Factor, distinguishing, label, shared};
use crate::results::quantities::{OF_A_DELAY, Quantities, SCORES};
use crate::results::selection;
use crate::support::error::{Result, refuse};

pub(super) struct Request<'a> {
    pub quantities: &'a Quantities<'a>,
    /// In the study's own order. Never empty.
    pub cells: Vec<usize>,
    pub x: String,
    pub ys: Vec<String>,
    pub is_log: [Option<bool>; 2],
    /// The settings at whose best values the cells were chosen.
    best: Vec<String>,
    /// A note, if any of those values is at an end of its grid.
    edge: Option<String>,
    colour: Option<String>,
    panel: Option<String>,
}

/// The chart that `plot` asks for, of some of `cells`.
pub(super) fn chart(quantities: &Quantities<'_>, cells: &[usize], plot: &Plot) -> Result<Chart> {
    let chosen = selection::chosen(quantities, cells, &plot.all("series"), &plot.all("only"))?;
    let names = Vec::from_iter(plot.get("best").into_iter().flat_map(|names| names.split(',')));
    let selection::Best { names: best, mut cells, edge } =
        selection::best(quantities, &chosen, &names)?;
    let name = |flag: &str| {
        plot.get(flag)
            .filter(|name| *name != "none")
            .map(|name| quantities.resolve(flag, name))
            .transpose()
    };
    let (colour, panel) = (name("color")?, name("panel")?);
    let is_log = ["x-scale", "y-scale"].map(|flag| plot.get(flag).map(|scale| scale == "log"));
    // The user's own measures may have those names.
    let is_parameter =
        |flag| plot.get(flag).is_some_and(|own| paths::AXES.contains(&own)) && name(flag).is_err();
    if is_parameter("x") || is_parameter("y") {
        if [plot.get("x"), plot.get("y")] != paths::AXES.map(Some) {
            refuse!("the paths over the contours need both --x w1 and --y w2");
        }
        let (surface, [x, y]) =
            (paths::surface(quantities, &mut cells)?, paths::AXES.map(String::from));
        let request =
            Request { quantities, cells, x, ys: vec![y], is_log, best, edge, colour, panel };
        return paths::over_contours(&request, surface);
    }
    let x = name("x")?.unwrap_or("epochs".to_owned());
    let is_progress = quantities.is_progress(&x);
    let has_gaps = cells.iter().all(|at| quantities.cell(*at).runs[0].trace[0].gap.is_some());
    let usual = if let Some(aim) = quantities.analysis.aim() {
        aim
    } else if !has_gaps {
        "objective"
    } else if is_progress {
        "gap"
    } else {
        "tail-gap"
    };
    let ys: Vec<String> = plot
        .get("y")
        .unwrap_or(usual)
        .split(',')
        .map(|y| quantities.resolve("y", y))
        .collect::<Result<_>>()?;
    let is_curve = is_progress && ys.iter().all(|y| quantities.is_traced(y));
    if !is_curve && x == "epochs" && Factor::of(quantities, &cells, "epochs").levels().len() == 1 {
        refuse!(
            "--y {} is one number for each cell, so --x must be a setting, such as lr",
            ys.join(",")
        );
    }
    if ys.iter().chain([&x]).any(|name| OF_A_DELAY.contains(&&**name)) {
        let columns = quantities.analysis.stability.iter().flat_map(|map| &map.columns);
        cells = columns
            .filter_map(|column| {
                column
                    .best
                    .iter()
                    .chain(&column.steps)
                    .map(|(_, at)| *at)
                    .find(|at| cells.contains(at))
            })
            .collect();
    }
    cells.retain(|at| {
        quantities.value(*at, &x).is_some() && ys.iter().any(|y| quantities.value(*at, y).is_some())
    });
    if cells.is_empty() {
        refuse!("none of the chosen runs has a value for both {x} and {}", ys.join(","));
    }
    let is_score = |name: &String| SCORES.contains(&&**name);
    if ys.iter().chain([&x]).any(is_score) && quantities.score_of(&cells).is_none() {
        refuse!(
            "some of these runs have an RMSE and some an accuracy, which cannot share an axis: choose with --only"
        );
    }
    let request = Request { quantities, cells, x, ys, is_log, best, edge, colour, panel };
    if is_curve { curves::along_runs(&request) } else { summaries::of_cells(&request) }
}

impl Request<'_> {
    /// Each cell counts once for each figure on the y axis.
    pub fn items(&self) -> usize {
        self.cells.len() * self.ys.len()
    }

    pub fn item(&self, item: usize) -> (usize, &str) {
        (self.cells[item / self.ys.len()], &self.ys[item % self.ys.len()])
    }

    pub fn label(&self, name: &str) -> String {
        self.quantities.label_among(&self.cells, name)
    }

    /// What the labels of all the figures on the y axis end with, or else all of them.
    pub fn y_label(&self) -> String {
        let labels: Vec<String> = self.ys.iter().map(|y| self.label(y)).collect();
        let last = labels[0].rsplit(' ').next().unwrap_or_default();
        if labels.len() > 1 && labels.iter().all(|label| label.ends_with(last)) {
            last.to_owned()
        } else {
            labels.join(", ")
        }
    }

    /// With its title and its notes.
    pub fn chart(&self) -> Chart {
        let title = format!("The {} against {}", self.y_label(), self.label(&self.x));
        let runs =
            self.cells.iter().map(|at| self.quantities.cell(*at).runs.len()).max().unwrap_or(0);
        let spread = (runs > 1 && !OF_A_DELAY.contains(&&*self.ys[0]))
            .then(|| format!("median and range of {runs} seeds"));
        Chart { title, notes: self.notes().into_iter().chain(spread).collect(), ..Chart::default() }
    }

    /// What the cells share, and how they were chosen.
    pub fn notes(&self) -> Vec<String> {
        let best = self.best.iter().map(|name| self.best_values(name));
        [shared(self.quantities, &self.cells)]
            .into_iter()
            .chain(best)
            .chain(self.edge.clone())
            .collect()
    }

    fn best_values(&self, name: &str) -> String {
        const MOST_LISTED: usize = 6;
        let (setting, values) =
            (self.label(name), Factor::of(self.quantities, &self.cells, name).values);
        if self.cells.len() > MOST_LISTED || values.iter().all(Option::is_none) {
            return format!("each at its best {setting}");
        }
        let factors = distinguishing(self.quantities, &self.cells, &[]);
        let factors: Vec<&Factor> = factors.iter().filter(|factor| factor.name != name).collect();
        let listed = values.into_iter().enumerate().filter_map(|(at, value)| {
            Some(
                format!("{} for {}", value?, label(&factors, at))
                    .trim_end_matches(" for ")
                    .to_owned(),
            )
        });
        format!("best {setting}: {}", listed.collect::<Vec<_>>().join("; "))
    }

    /// The x axis tells apart the cells that differ in what is `known`.
    pub fn encoding(&self, known: &[Factor]) -> Encoding {
        let [colour, panel] = [&self.colour, &self.panel]
            .map(|name| Some(Factor::of(self.quantities, &self.cells, name.as_ref()?)));
        let known: Vec<Factor> = known.iter().chain(&colour).chain(&panel).cloned().collect();
        let for_items = |factor: Factor| Factor {
            values: (0..self.items())
                .map(|item| factor.values[item / self.ys.len()].clone())
                .collect(),
            ..factor
        };
        let mut rest: Vec<Factor> = distinguishing(self.quantities, &self.cells, &known)
            .into_iter()
            .map(for_items)
            .collect();
        if self.ys.len() > 1 {
            let ending = format!(" {}", self.y_label());
            let value =
                |item| Some(self.label(self.item(item).1).trim_end_matches(&ending).to_owned());
            rest.push(Factor {
                name: "measure".to_owned(),
                values: (0..self.items()).map(value).collect(),
            });
        }
        Encoding::new(
            self.quantities,
            colour.map(for_items),
            panel.map(for_items),
            rest,
            self.items(),
        )
    }
}
