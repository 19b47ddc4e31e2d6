//! The legend and the colour bar.

use super::font::Font;
use super::panel::DOT;
use super::scene::{Frame, Scene, Shape, Spot};
use super::{Colour, ColourBar, Key};

/// The room for a key's mark, in sizes of the font.
const MARK: f64 = 2.2;

impl Key {
    fn text(&self) -> &str {
        let (Self::Line(_, text) | Self::Swatch(_, text)) = self;
        text
    }

    fn width(&self, font: Font) -> f64 {
        MARK * font.size + font.width(self.text())
    }

    /// Returns where it ends.
    fn draw(&self, scene: &mut Scene, (left, top): Spot, width: f64, font: Font) -> f64 {
        let (y, right) = (top + 0.65 * font.size, left + (MARK - 0.4) * font.size);
        match self {
            Self::Line(pen, _) => {
                scene.shapes.extend(
                    pen.stroke(font.size)
                        .map(|stroke| Shape::Line { spots: vec![(left, y), (right, y)], stroke }),
                );
                if pen.has_dots {
                    scene.dot((left.midpoint(right), y), DOT * font.size, pen.colour);
                }
            }
            Self::Swatch(fill, _) => scene.area(
                Frame { left, top: y - 0.4 * font.size, right, bottom: y + 0.4 * font.size }
                    .corners(),
                *fill,
                1.0,
            ),
        }
        scene.paragraph((left + MARK * font.size, top), width - MARK * font.size, self.text(), font)
    }
}

pub(super) fn widest(keys: &[Key], font: Font) -> f64 {
    keys.iter().map(|key| key.width(font)).fold(0.0, f64::max)
}

/// Draws the keys one below another. Returns where they end.
pub(super) fn column(
    scene: &mut Scene,
    keys: &[Key],
    (left, top): Spot,
    width: f64,
    font: Font,
) -> f64 {
    keys.iter().fold(top, |top, key| key.draw(scene, (left, top), width, font))
}

/// Draws the keys in rows, as words are set. Returns where they end.
pub(super) fn rows(
    scene: &mut Scene,
    keys: &[Key],
    (left, mut top): Spot,
    width: f64,
    font: Font,
) -> f64 {
    let (mut x, mut bottom) = (left, top);
    for key in keys {
        if x > left && x + key.width(font) > left + width {
            (x, top) = (left, bottom);
        }
        bottom = bottom.max(key.draw(scene, (x, top), left + width - x, font));
        x += key.width(font) + font.size;
    }
    bottom
}

impl ColourBar {
    /// The room that it needs to the right of plots of this `height`.
    pub(super) fn width(&self, height: f64, font: Font) -> f64 {
        let ticks = self.axis.fit(std::iter::empty(), false).over(height, 0.0).ticks(font, false);
        3.6 * font.size + ticks.iter().map(|(_, label)| font.width(label)).fold(0.0, f64::max)
    }

    pub(super) fn draw(&self, scene: &mut Scene, beside: Frame, font: Font) {
        const STEPS: u32 = 64;
        let Frame { top, bottom, .. } = beside;
        let (left, right) = (beside.right + 0.8 * font.size, beside.right + 1.7 * font.size);
        for share in (0..STEPS).map(|step| f64::from(step) / f64::from(STEPS)) {
            // Each reaches the top, so that no hairline shows between two.
            let fill = Colour::ramp(self.ends[0] + share * (self.ends[1] - self.ends[0]));
            scene.area(
                Frame { left, top, right, bottom: bottom + share * (top - bottom) }.corners(),
                fill,
                1.0,
            );
        }
        for (y, label) in
            self.axis.fit(std::iter::empty(), false).over(bottom, top).ticks(font, false)
        {
            scene.line(
                vec![(right, y), (right + 0.25 * font.size, y)],
                Colour::BLACK,
                0.07 * font.size,
            );
            scene.text((right + 0.4 * font.size, y + 0.35 * font.size), &label, font);
        }
        let x = beside.right + self.width(bottom - top, font) - 0.3 * font.size;
        scene.text(
            (x, top.midpoint(bottom)),
            &self.axis.label,
            Font { is_upright: true, ..font.anchored(0.5) },
        );
    }
}
