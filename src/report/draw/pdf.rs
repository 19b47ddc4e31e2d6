//! A scene as PDF: vector shapes, and real text in an embedded font.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use pdf_writer::types::{CidFontType, FontFlags, LineJoinStyle, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Name, Pdf, Rect, Ref, Str};
use subsetter::GlyphRemapper;

use super::Colour;
use super::font::Weight;
use super::scene::{Scene, Shape, Spot};

const POINTS_PER_PIXEL: f32 = 0.75;
const FONTS: [Name<'_>; 2] =
    [Name(b"SGDLAB+DejaVuSansCondensed"), Name(b"SGDLAB+DejaVuSansCondensed-Bold")];
const IDENTITY: SystemInfo<'_> =
    SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };

/// The glyphs of one weight that a page uses, and the letter behind each by its new number.
#[derive(Default)]
struct Subset {
    glyphs: GlyphRemapper,
    letters: BTreeMap<u16, char>,
}

impl Scene {
    pub(crate) fn pdf(&self) -> io::Result<Vec<u8>> {
        let [width, height] =
            [self.size.0, self.size.1].map(|length| length as f32 * POINTS_PER_PIXEL);
        let (mut content, mut subsets, mut opacities) =
            (Content::new(), <[Subset; 2]>::default(), BTreeSet::new());
        content.transform([POINTS_PER_PIXEL, 0.0, 0.0, -POINTS_PER_PIXEL, 0.0, height]);
        content.set_line_join(LineJoinStyle::RoundJoin);
        for shape in &self.shapes {
            draw(content.save_state(), shape, &mut subsets, &mut opacities);
            content.restore_state();
        }

        let (mut pdf, mut next) = (Pdf::new(), Ref::new(1));
        let [catalog, pages, page, stream] = [(); 4].map(|()| next.bump());
        pdf.catalog(catalog).pages(pages);
        pdf.pages(pages).kids([page]).count(1);
        pdf.stream(stream, &content.finish());
        let mut fonts = Vec::new();
        for weight in Weight::ALL {
            fonts.push(embed(&mut pdf, &mut next, weight, &subsets[weight as usize])?);
        }
        let states: Vec<(String, Ref)> =
            opacities.iter().map(|percent| (format!("A{percent}"), next.bump())).collect();
        for (percent, (_, state)) in opacities.iter().zip(&states) {
            pdf.ext_graphics(*state).non_stroking_alpha(f32::from(*percent) / 100.0);
        }
        let mut page = pdf.page(page);
        page.parent(pages).media_box(Rect::new(0.0, 0.0, width, height)).contents(stream);
        let mut resources = page.resources();
        resources.fonts().pairs(FONTS.into_iter().zip(fonts));
        resources
            .ext_g_states()
            .pairs(states.iter().map(|(name, state)| (Name(name.as_bytes()), *state)));
        drop(resources);
        drop(page);
        Ok(pdf.finish())
    }

    /// The letters that the built-in font lacks.
    pub(crate) fn missing_letters(&self) -> String {
        let mut missing = BTreeSet::new();
        for shape in &self.shapes {
            if let Shape::Text { text, font, .. } = shape {
                missing.extend(text.chars().filter(|letter| font.weight.glyph(*letter).0 == 0));
            }
        }
        missing.into_iter().collect()
    }
}

fn draw(
    content: &mut Content,
    shape: &Shape,
    subsets: &mut [Subset; 2],
    opacities: &mut BTreeSet<u8>,
) {
    let rgb =
        |Colour(colour): Colour| [16, 8, 0].map(|shift| f32::from((colour >> shift) as u8) / 255.0);
    let path = |content: &mut Content, spots: &[Spot]| {
        for (at, &(x, y)) in spots.iter().enumerate() {
            if at == 0 {
                content.move_to(x as f32, y as f32)
            } else {
                content.line_to(x as f32, y as f32)
            };
        }
    };
    match shape {
        Shape::Line { spots, stroke } => {
            let [r, g, b] = rgb(stroke.colour);
            content.set_stroke_rgb(r, g, b).set_line_width(stroke.width as f32);
            content.set_dash_pattern(
                stroke.dashes.iter().map(|length| (length * stroke.width) as f32),
                0.0,
            );
            path(content, spots);
            content.stroke();
        }
        Shape::Area { spots, fill, opacity } => {
            let ([r, g, b], percent) = (rgb(*fill), (opacity * 100.0).round() as u8);
            opacities.insert(percent);
            content.set_fill_rgb(r, g, b).set_parameters(Name(format!("A{percent}").as_bytes()));
            path(content, spots);
            content.fill_nonzero();
        }
        Shape::Text { at: (x, y), text, font } => {
            let (subset, [r, g, b]) = (&mut subsets[font.weight as usize], rgb(font.colour));
            let code = |letter: char| {
                let number = subset.glyphs.remap(font.weight.glyph(letter).0);
                subset.letters.insert(number, letter);
                number.to_be_bytes()
            };
            let codes: Vec<u8> = text.chars().flat_map(code).collect();
            let (sin, cos) = if font.is_upright { (-1.0, 0.0) } else { (0.0, 1.0) };
            content
                .set_fill_rgb(r, g, b)
                .begin_text()
                .set_font(FONTS[font.weight as usize], font.size as f32);
            content.set_text_matrix([cos, sin, sin, -cos, *x as f32, *y as f32]);
            content
                .next_line((-font.anchor * font.width(text)) as f32, 0.0)
                .show(Str(&codes))
                .end_text();
        }
    }
}

/// Writes a CID font, with the map that lets a reader copy its text.
fn embed(pdf: &mut Pdf, next: &mut Ref, weight: Weight, subset: &Subset) -> io::Result<Ref> {
    let [font, glyphs, descriptor, file, to_unicode] = [(); 5].map(|()| next.bump());
    let name = FONTS[weight as usize];
    pdf.type0_font(font)
        .base_font(name)
        .encoding_predefined(Name(b"Identity-H"))
        .descendant_font(glyphs)
        .to_unicode(to_unicode);
    let mut cid = pdf.cid_font(glyphs);
    cid.subtype(CidFontType::Type2)
        .base_font(name)
        .system_info(IDENTITY)
        .font_descriptor(descriptor);
    cid.cid_to_gid_map_predefined(Name(b"Identity"));
    let (mut widths, mut letters) = (cid.widths(), UnicodeCmap::new(Name(b"Custom"), IDENTITY));
    for (&number, &letter) in &subset.letters {
        widths.same(number, number, 1000.0 * weight.glyph(letter).1 as f32);
        letters.pair(number, letter);
    }
    drop(widths);
    drop(cid);
    pdf.cmap(to_unicode, &letters.finish());
    let face = weight.face();
    let (bounds, scaled) = (face.global_bounding_box(), |units: i16| {
        1000.0 * f32::from(units) / f32::from(face.units_per_em())
    });
    pdf.font_descriptor(descriptor)
        .name(name)
        .flags(FontFlags::SYMBOLIC)
        .bbox(Rect::new(
            scaled(bounds.x_min),
            scaled(bounds.y_min),
            scaled(bounds.x_max),
            scaled(bounds.y_max),
        ))
        .italic_angle(0.0)
        .ascent(scaled(face.ascender()))
        .descent(scaled(face.descender()))
        .cap_height(scaled(face.ascender()))
        .stem_v(80.0)
        .font_file2(file);
    pdf.stream(
        file,
        &subsetter::subset(weight.file(), 0, &subset.glyphs).map_err(io::Error::other)?,
    );
    Ok(font)
}
