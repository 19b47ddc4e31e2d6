//! A scene as PNG, with text drawn from the outlines of the built-in font.

use std::io;

use tiny_skia::{
    Color, FillRule, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, StrokeDash, Transform,
};
use ttf_parser::{GlyphId, OutlineBuilder};

use super::Colour;
use super::font::Font;
use super::scene::{Scene, Shape, Spot};

/// 288 dots to the inch, which is sharp on a slide and in print.
const DOTS_PER_PIXEL: f64 = 3.0;
/// A larger figure gets fewer dots to the inch, so that it takes at most 100 MB to draw.
const LONGEST_SIDE: f64 = 5000.0;

impl Scene {
    pub(crate) fn png(&self) -> io::Result<Vec<u8>> {
        let scale = DOTS_PER_PIXEL.min(LONGEST_SIDE / self.size.0.max(self.size.1));
        let [width, height] = [self.size.0, self.size.1].map(|side| (side * scale).ceil() as u32);
        let mut image =
            Pixmap::new(width, height).ok_or_else(|| io::Error::other("the figure has no area"))?;
        image.fill(Color::WHITE);
        let zoom = Transform::from_scale(scale as f32, scale as f32);
        self.shapes.iter().for_each(|shape| _ = draw(&mut image, shape, zoom));
        image.encode_png().map_err(io::Error::other)
    }
}

/// None if the shape is empty.
fn draw(image: &mut Pixmap, shape: &Shape, zoom: Transform) -> Option<()> {
    match shape {
        Shape::Line { spots, stroke } => {
            let dashes = stroke.dashes.iter().map(|length| (length * stroke.width) as f32);
            let pen = Stroke {
                width: stroke.width as f32,
                line_join: LineJoin::Round,
                dash: StrokeDash::new(dashes.collect(), 0.0),
                ..Stroke::default()
            };
            image.stroke_path(&through(spots)?, &paint(stroke.colour, 1.0), &pen, zoom, None);
        }
        Shape::Area { spots, fill, opacity } => image.fill_path(
            &through(spots)?,
            &paint(*fill, *opacity),
            FillRule::Winding,
            zoom,
            None,
        ),
        Shape::Text { at, text, font } => write(image, *at, text, *font, zoom),
    }
    Some(())
}

fn write(image: &mut Pixmap, (x, y): Spot, text: &str, font: Font, zoom: Transform) {
    let turn = Transform::from_rotate(if font.is_upright { -90.0 } else { 0.0 });
    let baseline = zoom.pre_translate(x as f32, y as f32).pre_concat(turn);
    let (face, paint) = (font.weight.face(), paint(font.colour, 1.0));
    let unit = font.size as f32 / f32::from(face.units_per_em());
    let mut along = -font.anchor * font.width(text);
    for (glyph, advance) in text.chars().map(|letter| font.weight.glyph(letter)) {
        let mut outline = Outline(PathBuilder::new());
        face.outline_glyph(GlyphId(glyph), &mut outline);
        if let Some(path) = outline.0.finish() {
            let place = baseline.pre_translate(along as f32, 0.0).pre_scale(unit, -unit);
            image.fill_path(&path, &paint, FillRule::Winding, place, None);
        }
        along += font.size * advance;
    }
}

fn paint(Colour(rgb): Colour, opacity: f64) -> Paint<'static> {
    let ([_, r, g, b], mut paint) = (rgb.to_be_bytes(), Paint::default());
    paint.set_color_rgba8(r, g, b, (255.0 * opacity).round() as u8);
    paint
}

fn through(spots: &[Spot]) -> Option<Path> {
    let (mut path, (first, rest)) = (PathBuilder::new(), spots.split_first()?);
    path.move_to(first.0 as f32, first.1 as f32);
    rest.iter().for_each(|(x, y)| path.line_to(*x as f32, *y as f32));
    path.finish()
}

struct Outline(PathBuilder);

impl OutlineBuilder for Outline {
    fn move_to(&mut self, x: f32, y: f32) {
        self.0.move_to(x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.0.line_to(x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.0.quad_to(x1, y1, x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.0.cubic_to(x1, y1, x2, y2, x, y);
    }

    fn close(&mut self) {
        self.0.close();
    }
}
