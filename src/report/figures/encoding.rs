//! How a figure's series are told apart: by panel, by colour and by dashes.

use super::colours;
use crate::report::draw::{Axis, Chart, Colour, ColourBar, Key, Panel, Pen, Warp};
use crate::results::factors::{Factor, label, number};
use crate::results::quantities::Quantities;
use crate::support::error::{Result, refuse};

/// Up to this many series share a panel, and each has its own entry in the legend.
const FEW_SERIES: usize = 6;
const MOST_PANELS: usize = 24;
/// A ramp of more colours than this gets a colour bar.
const MOST_KEYS: usize = 12;
/// The rest of the ramp is too faint on white.
const LIGHTEST: f64 = 0.88;

/// The items of a figure are its cells, once for each figure on its y axis.
pub(super) struct Encoding {
    panel: Vec<Factor>,
    colour: Vec<Factor>,
    dashes: Vec<Factor>,
    items: usize,
    /// The names of all the study's runs, so that each has one colour in every figure.
    titles: Vec<String>,
}

/// The items of one series, its panel, and its pen.
pub(super) struct Group {
    pub items: Vec<usize>,
    pub panel: usize,
    pub pen: Pen,
}

/// The first item of each combination of the factors' values, in order, and each item's place among those.
fn combinations(factors: &[&Factor], items: usize) -> (Vec<usize>, Vec<usize>) {
    let levels: Vec<_> = factors.iter().map(|factor| factor.levels()).collect();
    let key = |item: usize| -> Vec<_> {
        factors
            .iter()
            .zip(&levels)
            .map(|(factor, levels)| levels.iter().position(|level| *level == factor.values[item]))
            .collect()
    };
    let keys: Vec<_> = (0..items).map(key).collect();
    let mut firsts: Vec<usize> = (0..items).collect();
    firsts.sort_by_key(|item| &keys[*item]);
    firsts.dedup_by_key(|item| &keys[*item]);
    let places =
        keys.iter().map(|key| firsts.partition_point(|first| keys[*first] < *key)).collect();
    (firsts, places)
}

fn all(factors: &[Factor]) -> Vec<&Factor> {
    factors.iter().collect()
}

impl Encoding {
    /// The user may have chosen the `colour` and the `panel`. `rest` are the other factors that tell items apart.
    pub fn new(
        quantities: &Quantities<'_>,
        colour: Option<Factor>,
        panel: Option<Factor>,
        mut rest: Vec<Factor>,
        items: usize,
    ) -> Self {
        let count = |factors: &[&Factor]| combinations(factors, items).0.len();
        let is_crowded = count(&colour.iter().chain(&rest).collect::<Vec<_>>()) > FEW_SERIES;
        let (mut panel, mut colour) = (Vec::from_iter(panel), Vec::from_iter(colour));
        if colour.is_empty() && !rest.is_empty() {
            let ordered = (0..rest.len())
                .rev()
                .filter(|at| rest[*at].is_ordered())
                .max_by_key(|at| rest[*at].levels().len());
            colour.push(rest.remove(ordered.filter(|_| is_crowded).unwrap_or(0)));
        }
        if is_crowded
            && panel.is_empty()
            && let Some(at) = rest
                .iter()
                .position(|factor| factor.name != "measure" && factor.levels().len() <= MOST_PANELS)
        {
            panel.push(rest.remove(at));
        }
        // There are few kinds of dash, so further factors make more panels, or else more colours.
        while count(&all(&rest)) > Pen::DASHES.len() {
            let next = rest.remove(0);
            let has_room =
                count(&panel.iter().chain([&next]).collect::<Vec<_>>()) <= MOST_PANELS / 2;
            if has_room { &mut panel } else { &mut colour }.push(next);
        }
        let cells: Vec<usize> = (0..quantities.analysis.cells.len()).collect();
        let titles = Factor::of(quantities, &cells, "run").levels().into_iter().flatten().collect();
        Self { panel, colour, dashes: rest, items, titles }
    }

    /// Gives `chart` its panels and its legend, and returns the series. Each pen is like `base`.
    pub fn apply(&self, chart: &mut Chart, base: Pen) -> Result<Vec<Group>> {
        let [panel, colour, dashes] =
            [&self.panel, &self.colour, &self.dashes].map(|factors| all(factors));
        let [(panels, panel_of), (shades, shade_of), (patterns, pattern_of)] =
            [&panel, &colour, &dashes].map(|factors| combinations(factors, self.items));
        if panels.len() > MOST_PANELS {
            refuse!(
                "--panel would make {} panels, and the limit is {MOST_PANELS}: choose fewer runs with --only",
                panels.len()
            );
        }
        let named = |factors: &[&Factor], item: usize| match (label(factors, item), factors) {
            (text, [first, ..]) if text.is_empty() => {
                match first.name.rsplit('.').next().unwrap_or_default() {
                    "lr" => "lr tuned".to_owned(),
                    "caveat" => "measured".to_owned(),
                    "workers" => "serial".to_owned(),
                    name => format!("{name} not used"),
                }
            }
            (text, _) => text,
        };
        chart.panels = panels
            .iter()
            .map(|item| Panel { title: named(&panel, *item), ..Panel::default() })
            .collect();
        let palette = self.palette(&shades, chart);
        // The commonest kind of line is the solid one.
        let mut by_use: Vec<usize> = (0..patterns.len()).collect();
        by_use.sort_by_key(|pattern| pattern_of.iter().filter(|own| *own != pattern).count());
        let dashes_of = |item: usize| {
            by_use.iter().position(|pattern| *pattern == pattern_of[item]).unwrap_or(0)
        };
        let pen =
            |item: usize| Pen { colour: palette[shade_of[item]], ..base }.dashed(dashes_of(item));

        let in_panel = [&colour[..], &dashes].concat();
        let (series, _) = combinations(&in_panel, self.items);
        if series.len() <= FEW_SERIES || base.dashes.is_none() {
            chart.keys = series
                .iter()
                .filter(|_| !in_panel.is_empty())
                .map(|item| Key::Line(pen(*item), named(&in_panel, *item)))
                .collect();
        } else {
            let by_colour = shades
                .iter()
                .filter(|_| chart.colour_bar.is_none())
                .map(|item| Key::Line(pen(*item).dashed(0), named(&colour, *item)));
            let by_dashes = patterns.iter().filter(|_| patterns.len() > 1).map(|item| {
                Key::Line(
                    Pen { colour: Colour::GREY, has_dots: false, ..pen(*item) },
                    named(&dashes, *item),
                )
            });
            chart.keys = by_colour.chain(by_dashes).collect();
        }
        let (firsts, group_of) = combinations(&[panel, in_panel].concat(), self.items);
        let mut groups: Vec<Group> = firsts
            .iter()
            .map(|item| Group { items: Vec::new(), panel: panel_of[*item], pen: pen(*item) })
            .collect();
        (0..self.items).for_each(|item| groups[group_of[item]].items.push(item));
        Ok(groups)
    }

    /// A colour for each of the `shades`: along a ramp, if they are the values of one ordered setting.
    fn palette(&self, shades: &[usize], chart: &mut Chart) -> Vec<Colour> {
        let numbers = match &self.colour[..] {
            [factor] if factor.is_ordered() => {
                shades.iter().map(|item| number(&factor.values[*item])).collect()
            }
            _ => Vec::new(),
        };
        let known: Vec<f64> = numbers.iter().flatten().copied().collect();
        let [low, _, .., high] = known[..] else {
            let names: Vec<String> =
                shades.iter().map(|item| label(&all(&self.colour), *item)).collect();
            let known = if names.iter().all(|name| self.titles.contains(name)) {
                &self.titles
            } else {
                &names
            };
            let colours = colours::of(known.iter().map(String::as_str));
            return names
                .iter()
                .map(|name| colours[known.iter().position(|own| own == name).unwrap_or(0)])
                .collect();
        };
        let warp = if low > 0.0 && high > 8.0 * low { Warp::Log } else { Warp::Linear };
        if known.len() > MOST_KEYS {
            let axis = Axis {
                covers: vec![low, high],
                ..Axis::new(self.colour[0].name.rsplit('.').next().unwrap_or_default(), warp)
            };
            chart.colour_bar = Some(ColourBar { axis, ends: [0.0, LIGHTEST] });
        }
        let share = |value: f64| match chart.colour_bar {
            Some(_) => (warp.apply(value) - warp.apply(low)) / (warp.apply(high) - warp.apply(low)),
            None => known.partition_point(|other| *other < value) as f64 / (known.len() - 1) as f64,
        };
        numbers
            .into_iter()
            .map(|value| {
                value.map_or(Colour(0xd55e00), |value| Colour::ramp(LIGHTEST * share(value)))
            })
            .collect()
    }
}
