//! What lies inside one panel's frame.

use super::axis::Scale;
use super::font::Font;
use super::scene::{Frame, Scene, Shape, Spot, Stroke};
use super::{Colour, Panel, Pen, Series};

pub(super) struct Plotter<'a> {
    pub frame: Frame,
    pub x: Scale<'a>,
    pub y: Scale<'a>,
    /// The font's size, which lines and dots follow.
    pub size: f64,
    pub higher_is_better: bool,
}

impl Pen {
    pub(super) fn stroke(self, font_size: f64) -> Option<Stroke> {
        let width = font_size * if self.is_guide { 0.085 } else { 0.135 };
        Some(Stroke { colour: self.colour, width, dashes: self.dashes? })
    }
}

pub(super) const DOT: f64 = 0.24;

impl Plotter<'_> {
    fn spot(&self, x: f64, y: f64) -> Spot {
        (self.x.place(x), self.y.place(y))
    }

    pub fn draw(&self, scene: &mut Scene, panel: &Panel) {
        for tile in &panel.tiles {
            let [(left, bottom), (right, top)] =
                [self.spot(tile.x.0, tile.y.0), self.spot(tile.x.1, tile.y.1)]
                    .map(|spot| self.frame.clamp(spot));
            // Tiles overlap a little, so that no hairline shows between two.
            let (right, top) = self.frame.clamp((right + 0.4, top - 0.4));
            scene.area(Frame { left, top, right, bottom }.corners(), tile.fill, 1.0);
            if let Some(text) = &tile.text {
                scene.line(vec![(left, top), (left, bottom)], Colour::WHITE, 0.07 * self.size);
                let colour = if tile.fill.is_dark() { Colour::WHITE } else { Colour::BLACK };
                let font = Font { colour, ..Font::of(0.75 * self.size).anchored(0.5) };
                if font.width(text) + 0.2 * font.size < right - left && font.size < bottom - top {
                    scene.text(
                        (left.midpoint(right), top.midpoint(bottom) + 0.35 * font.size),
                        text,
                        font,
                    );
                }
            }
        }
        // Every band goes under every line.
        for series in panel.series.iter().filter(|series| {
            !series.pen.has_dots && series.points.iter().any(|(_, y)| y.low < y.high)
        }) {
            let lows = series.points.iter().map(|(x, y)| self.spot(*x, y.low));
            let highs = series.points.iter().rev().map(|(x, y)| self.spot(*x, y.high));
            scene.area(
                lows.chain(highs).map(|spot| self.frame.clamp(spot)).collect(),
                series.pen.colour,
                0.15,
            );
        }
        panel.series.iter().for_each(|series| self.series(scene, series));
        scene.line(self.frame.corners(), Colour(0x333333), 0.07 * self.size);
    }

    fn medians(&self, series: &Series) -> Vec<Spot> {
        series.points.iter().map(|(x, y)| self.spot(*x, y.median)).collect()
    }

    /// Whether any of the panel's marks lies in `area`.
    pub fn covers(&self, panel: &Panel, area: Frame) -> bool {
        let crosses = |series: &Series| {
            let (medians, marks) = (
                self.medians(series),
                series.crosses.iter().map(|x| (self.x.place(*x), self.worse_edge())),
            );
            medians
                .windows(2)
                .any(|pair| series.pen.dashes.is_some() && area.clip(pair[0], pair[1]).is_some())
                || series
                    .points
                    .iter()
                    .any(|(x, y)| area.clip(self.spot(*x, y.low), self.spot(*x, y.high)).is_some())
                || marks.into_iter().any(|spot| area.holds(spot))
        };
        !panel.tiles.is_empty() || panel.series.iter().any(crosses)
    }

    fn worse_edge(&self) -> f64 {
        if self.higher_is_better { self.frame.bottom } else { self.frame.top }
    }

    fn series(&self, scene: &mut Scene, series: &Series) {
        let (Series { pen, points, crosses }, thin) = (series, 0.09 * self.size);
        let mut pieces: Vec<Vec<Spot>> = Vec::new();
        for [from, to] in
            self.medians(series).windows(2).filter_map(|pair| self.frame.clip(pair[0], pair[1]))
        {
            match pieces.last_mut().filter(|piece| piece.last() == Some(&from)) {
                Some(piece) => piece.push(to),
                None => pieces.push(vec![from, to]),
            }
        }
        scene.shapes.extend(
            pieces
                .into_iter()
                .filter_map(|spots| Some(Shape::Line { spots, stroke: pen.stroke(self.size)? })),
        );
        for (x, y) in points.iter().filter(|_| pen.has_dots || points.len() == 1) {
            if let Some(whisker) = self
                .frame
                .clip(self.spot(*x, y.low), self.spot(*x, y.high))
                .filter(|_| y.low < y.high)
            {
                scene.line(whisker.into(), pen.colour, thin);
            }
            if self.frame.holds(self.spot(*x, y.median)) {
                scene.dot(self.spot(*x, y.median), DOT * self.size, pen.colour);
            }
        }
        let (y, arm) = (self.worse_edge(), 0.28 * self.size);
        for x in crosses.iter().map(|x| self.x.place(*x)).filter(|x| self.frame.holds((*x, y))) {
            for slope in [arm, -arm] {
                scene.line(
                    vec![(x - arm, y - slope), (x + arm, y + slope)],
                    pen.colour,
                    1.3 * thin,
                );
            }
        }
    }
}
