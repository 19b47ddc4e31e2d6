//! A scene as PDF: vector shapes, and real text in an embedded font.

use std::collections::BTreeSet;
use std::io;

use krilla::color::rgb;
use krilla::geom::{Path, PathBuilder, Point, Transform};
use krilla::num::NormalizedF32;
use krilla::page::PageSettings;
use krilla::paint::{Fill, LineJoin, Paint, Stroke, StrokeDash};
use krilla::surface::Surface;
use krilla::text::{Font, GlyphId, KrillaGlyph};

use super::Colour;
use super::font::Weight;
use super::scene::{Scene, Shape, Spot};

const POINTS_PER_PIXEL: f32 = 0.75;

impl Scene {
    pub(crate) fn pdf(&self) -> io::Result<Vec<u8>> {
        let fonts = [Weight::Regular, Weight::Bold]
            .map(|weight| Font::new(weight.file().into(), 0).expect("the font is built in"));
        let [width, height] =
            [self.size.0, self.size.1].map(|length| length as f32 * POINTS_PER_PIXEL);
        let mut document = krilla::Document::new();
        let mut page = document
            .start_page_with(PageSettings::from_wh(width, height).expect("a figure has a size"));
        let mut surface = page.surface();
        surface.push_transform(&Transform::from_scale(POINTS_PER_PIXEL, POINTS_PER_PIXEL));
        self.shapes.iter().for_each(|shape| draw(&mut surface, shape, &fonts));
        surface.pop();
        surface.finish();
        page.finish();
        document
            .finish()
            .map_err(|cause| io::Error::other(format!("the PDF could not be made: {cause:?}")))
    }

    /// The letters that the PDF's font lacks.
    pub(crate) fn missing_letters(&self) -> String {
        let mut missing = BTreeSet::new();
        for shape in &self.shapes {
            if let Shape::Text { text, font, .. } = shape {
                missing.extend(
                    text.chars()
                        .zip(font.weight.glyphs(text))
                        .filter(|(_, (glyph, _))| *glyph == 0)
                        .map(|(letter, _)| letter),
                );
            }
        }
        missing.into_iter().collect()
    }
}

fn paint(Colour(colour): Colour) -> Paint {
    let [_, r, g, b] = colour.to_be_bytes();
    rgb::Color::new(r, g, b).into()
}

fn path(spots: &[Spot]) -> Option<Path> {
    let (mut path, (first, rest)) = (PathBuilder::new(), spots.split_first()?);
    path.move_to(first.0 as f32, first.1 as f32);
    rest.iter().for_each(|(x, y)| path.line_to(*x as f32, *y as f32));
    path.finish()
}

fn draw(surface: &mut Surface<'_>, shape: &Shape, fonts: &[Font; 2]) {
    surface.set_fill(None);
    surface.set_stroke(None);
    match shape {
        Shape::Line { spots, stroke } => {
            let array: Vec<f32> =
                stroke.dashes.iter().map(|length| (length * stroke.width) as f32).collect();
            let dash = (!array.is_empty()).then_some(StrokeDash { array, offset: 0.0 });
            surface.set_stroke(Some(Stroke {
                paint: paint(stroke.colour),
                width: stroke.width as f32,
                line_join: LineJoin::Round,
                dash,
                ..Stroke::default()
            }));
            path(spots).inspect(|path| surface.draw_path(path));
        }
        Shape::Area { spots, fill, opacity } => {
            let opacity = NormalizedF32::new(*opacity as f32).unwrap_or(NormalizedF32::ONE);
            surface.set_fill(Some(Fill { paint: paint(*fill), opacity, ..Fill::default() }));
            path(spots).inspect(|path| surface.draw_path(path));
        }
        Shape::Text { at: (x, y), text, font } => {
            let glyph = |((at, letter), (glyph, advance)): ((usize, char), (u32, f64))| {
                KrillaGlyph::new(
                    GlyphId::new(glyph),
                    advance as f32,
                    0.0,
                    0.0,
                    0.0,
                    at..at + letter.len_utf8(),
                    None,
                )
            };
            let glyphs: Vec<KrillaGlyph> =
                text.char_indices().zip(font.weight.glyphs(text)).map(glyph).collect();
            let (sin, cos) = if font.is_upright { (-1.0, 0.0) } else { (0.0, 1.0) };
            surface.push_transform(&Transform::from_row(cos, sin, -sin, cos, *x as f32, *y as f32));
            surface.set_fill(Some(Fill { paint: paint(font.colour), ..Fill::default() }));
            let start = Point::from_xy((-font.anchor * font.width(text)) as f32, 0.0);
            surface.draw_glyphs(
                start,
                &glyphs,
                fonts[font.weight as usize].clone(),
                text,
                font.size as f32,
                false,
            );
            surface.pop();
        }
    }
}
