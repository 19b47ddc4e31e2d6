//! Where each part of a chart goes.

use super::axis::Scale;
use super::font::Font;
use super::font::Weight;
use super::panel::Plotter;
use super::scene::{Frame, Scene};
use super::{Chart, Colour, Legend, Panel, Style, legend};

/// A panel is at least this many times as wide as the font is large.
const NARROWEST_PANEL: f64 = 11.5;
const CORNERS: [Legend; 4] =
    [Legend::TopRight, Legend::BottomLeft, Legend::TopLeft, Legend::BottomRight];

pub(crate) fn lay_out(chart: &Chart, style: Style) -> Scene {
    let mut layout = Layout { chart, style, font: Font::of(style.font_size) };
    let (scene, plots) = layout.draw();
    let Some(height) = style.height else { return scene };
    // The first drawing has shown how much room all but the plots need.
    layout.style.plot_height = Some(plots + height - scene.size.1);
    layout.draw().0
}

struct Layout<'a> {
    chart: &'a Chart,
    style: Style,
    font: Font,
}

impl<'a> Layout<'a> {
    fn scales(&self) -> [Scale<'a>; 2] {
        let Chart { panels, x, y, .. } = self.chart;
        let (series, tiles) = (
            || panels.iter().flat_map(|panel| &panel.series),
            || panels.iter().flat_map(|panel| &panel.tiles),
        );
        let data = series().filter(|series| !series.pen.is_guide);
        let xs = data
            .flat_map(|series| series.points.iter().map(|(x, _)| *x).chain(series.crosses.clone()));
        let ys =
            series().flat_map(|series| &series.points).flat_map(|(_, y)| [y.low, y.median, y.high]);
        let is_padded = tiles().next().is_none();
        [
            x.fit(xs.chain(tiles().flat_map(|tile| [tile.x.0, tile.x.1])), is_padded),
            y.fit(ys.chain(tiles().flat_map(|tile| [tile.y.0, tile.y.1])), is_padded),
        ]
    }

    /// Returns the figure, and the height of all its plots. An automatic legend has its place afterwards.
    fn draw(&mut self) -> (Scene, f64) {
        let (chart, Style { width, font_size: size, .. }, font) =
            (self.chart, self.style, self.font);
        let (mut scene, margin) =
            (Scene { title: chart.title.clone(), ..Scene::default() }, 0.4 * size);
        let top = scene.paragraph(
            (margin, margin),
            width - 2.0 * margin,
            &chart.title,
            Font { weight: Weight::Bold, ..font },
        ) + 0.5 * size;

        let [x, y] = self.scales();
        let keys_width = if self.style.legend == Legend::Right {
            (legend::widest(&chart.keys, font) + size).min(0.4 * width)
        } else {
            0.0
        };
        let bar = chart.colour_bar.as_ref().filter(|_| self.style.legend != Legend::None);
        let right = width
            - margin
            - keys_width
            - bar.map_or(0.8 * size, |bar| bar.width(0.5 * width, font));
        let count = chart.panels.len().max(1);
        let rows = count
            .div_ceil((((right - 4.0 * size) / (NARROWEST_PANEL * size)) as usize).clamp(1, 4));
        let (columns, gap) = (count.div_ceil(rows), 1.2 * size);
        let shape = if count == 1 { 0.6 } else { 0.85 };
        let usual = shape * (right - 4.0 * size) / columns as f64;
        let height = self.style.plot_height.map_or(usual, |all| all / rows as f64).max(3.0 * size);

        let y_ticks = y.over(height, 0.0).ticks(font, false);
        let y_label = font.wrap(&chart.y.label, rows as f64 * height + 3.0 * size);
        let widest_tick = y_ticks.iter().map(|(_, label)| font.width(label)).fold(0.0, f64::max);
        let left = (margin + y_label.len() as f64 * font.line_height() + widest_tick + 0.8 * size)
            .min(0.6 * right);
        let panel_width = ((right - left + gap) / columns as f64 - gap).max(size);

        let (mut bottom, mut frames) = (top, Vec::new());
        for row in chart.panels.chunks(columns) {
            let lefts = (0..columns).map(|column| left + column as f64 * (panel_width + gap));
            let heading = |(panel, left): (&Panel, f64)| {
                scene.paragraph(
                    (left + panel_width / 2.0, bottom),
                    panel_width,
                    &panel.title,
                    font.anchored(0.5),
                )
            };
            let top = row.iter().zip(lefts.clone()).map(heading).fold(bottom, f64::max)
                + if count > 1 { 0.3 * size } else { 0.0 };
            for (column, (panel, left)) in row.iter().zip(lefts).enumerate() {
                let frame = Frame { left, top, right: left + panel_width, bottom: top + height };
                let plotter = self.plotter([x, y], frame);
                bottom = bottom.max(self.axes(&mut scene, &plotter, column == 0) + 0.3 * size);
                plotter.draw(&mut scene, panel);
                frames.push(frame);
            }
        }
        let plots =
            Frame { left, top: frames[0].top, right, bottom: frames[frames.len() - 1].bottom };
        for (line, text) in (0..).zip(&y_label) {
            let at = (
                margin + size + f64::from(line) * font.line_height(),
                plots.top.midpoint(plots.bottom),
            );
            scene.text(at, text, Font { is_upright: true, ..font.anchored(0.5) });
        }
        bottom = scene.paragraph(
            (left.midpoint(right), bottom - 0.2 * size),
            right - left,
            &chart.x.label,
            font.anchored(0.5),
        );
        bar.inspect(|bar| bar.draw(&mut scene, plots, font));

        bottom = match self.place_legend(&self.plotter([x, y], frames[0])) {
            _ if chart.keys.is_empty() => bottom,
            Legend::Right => bottom.max(legend::column(
                &mut scene,
                &chart.keys,
                (width - margin - keys_width + size, plots.top),
                keys_width - size,
                font,
            )),
            Legend::Below => legend::rows(
                &mut scene,
                &chart.keys,
                (margin + size, bottom + 0.3 * size),
                width - 2.0 * margin - size,
                font,
            ),
            Legend::None | Legend::Auto => bottom,
            corner => {
                let area = self.corner(frames[0], corner);
                scene.area(area.corners(), Colour::WHITE, 0.85);
                legend::column(
                    &mut scene,
                    &chart.keys,
                    (area.left + 0.3 * size, area.top + 0.1 * size),
                    width,
                    font,
                );
                bottom
            }
        };
        let small = Font { colour: Colour::GREY, ..Font::of(0.85 * size) };
        if !chart.notes.is_empty() {
            bottom = scene.paragraph(
                (margin, bottom + 0.3 * size),
                width - 2.0 * margin,
                &chart.notes.join("; "),
                small,
            );
        }
        scene.size = (width, bottom + margin);
        (scene, rows as f64 * height)
    }

    fn plotter(&self, [x, y]: [Scale<'a>; 2], frame: Frame) -> Plotter<'a> {
        let (x, y) = (x.over(frame.left, frame.right), y.over(frame.bottom, frame.top));
        Plotter { frame, x, y, size: self.font.size, higher_is_better: self.chart.higher_is_better }
    }

    /// Draws a panel's grid and ticks. Returns where their labels end.
    fn axes(
        &self,
        scene: &mut Scene,
        Plotter { frame, x, y, size, .. }: &Plotter<'_>,
        has_y_labels: bool,
    ) -> f64 {
        let (font, faint, thin) = (self.font, Colour(0xe8e8e8), 0.06 * size);
        for (y, label) in y.ticks(font, false) {
            scene.line(vec![(frame.left, y), (frame.right, y)], faint, thin);
            scene.line(vec![(frame.left - 0.25 * size, y), (frame.left, y)], Colour::BLACK, thin);
            if has_y_labels {
                scene.text((frame.left - 0.4 * size, y + 0.35 * size), &label, font.anchored(1.0));
            }
        }
        let (ticks, top) = (x.ticks(font, true), frame.bottom + 0.3 * size);
        let room = (x.place(1.0) - x.place(0.0)).abs() - 0.2 * size;
        let longest_word = ticks
            .iter()
            .flat_map(|(_, label)| label.split(' '))
            .map(|word| font.width(word))
            .fold(0.0, f64::max);
        let mut bottom = top + font.line_height();
        for (x, label) in &ticks {
            scene.line(vec![(*x, frame.top), (*x, frame.bottom)], faint, thin);
            scene.line(
                vec![(*x, frame.bottom), (*x, frame.bottom + 0.25 * size)],
                Colour::BLACK,
                thin,
            );
            let end = if self.chart.x.has_names && longest_word > room {
                scene.text(
                    (x + 0.35 * size, top + 0.2 * size),
                    label,
                    Font { is_upright: true, ..font.anchored(1.0) },
                );
                top + font.width(label) + 0.5 * size
            } else {
                scene.paragraph(
                    (*x, top),
                    if self.chart.x.has_names { room } else { self.style.width },
                    label,
                    font.anchored(0.5),
                )
            };
            bottom = bottom.max(end);
        }
        bottom
    }

    fn corner(&self, frame: Frame, corner: Legend) -> Frame {
        let (keys, size) = (&self.chart.keys, self.font.size);
        let (width, height) = (
            legend::widest(keys, self.font) + 0.6 * size,
            keys.len() as f64 * self.font.line_height() + 0.3 * size,
        );
        let left = if matches!(corner, Legend::TopLeft | Legend::BottomLeft) {
            frame.left + 0.3 * size
        } else {
            frame.right - 0.3 * size - width
        };
        let top = if matches!(corner, Legend::TopLeft | Legend::TopRight) {
            frame.top + 0.4 * size
        } else {
            frame.bottom - 0.4 * size - height
        };
        Frame { left, top, right: left + width, bottom: top + height }
    }

    fn place_legend(&mut self, first: &Plotter<'_>) -> Legend {
        if self.style.legend == Legend::Auto {
            let is_free = |corner: &Legend| {
                let area = self.corner(first.frame, *corner);
                let is_inside = area.corners().into_iter().all(|spot| first.frame.holds(spot));
                self.chart.panels.len() == 1
                    && is_inside
                    && !first.covers(&self.chart.panels[0], area)
            };
            self.style.legend = CORNERS.into_iter().find(is_free).unwrap_or(Legend::Below);
        }
        self.style.legend
    }
}
