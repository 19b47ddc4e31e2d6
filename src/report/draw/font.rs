//! The built-in font, DejaVu Sans Condensed. It is about as wide as Helvetica, which SVG asks for first.

use std::sync::LazyLock;

use ttf_parser::Face;

use super::Colour;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Weight {
    Regular,
    Bold,
}

impl Weight {
    pub const ALL: [Self; 2] = [Self::Regular, Self::Bold];

    pub fn file(self) -> &'static [u8] {
        match self {
            Self::Regular => dejavu::sans_condensed::regular(),
            Self::Bold => dejavu::sans_condensed::bold(),
        }
    }

    pub fn face(self) -> &'static Face<'static> {
        static FACES: LazyLock<[Face<'static>; 2]> = LazyLock::new(|| {
            Weight::ALL.map(|weight| Face::parse(weight.file(), 0).expect("the font is built in"))
        });
        &FACES[self as usize]
    }

    /// A letter's glyph, which is 0 if the font lacks it, and its advance at size 1.
    pub fn glyph(self, letter: char) -> (u16, f64) {
        let face = self.face();
        let Some(glyph) = face.glyph_index(letter) else { return (0, 1.0) };
        (
            glyph.0,
            f64::from(face.glyph_hor_advance(glyph).unwrap_or(0)) / f64::from(face.units_per_em()),
        )
    }
}

#[derive(Clone, Copy)]
pub(super) struct Font {
    pub size: f64,
    pub weight: Weight,
    pub colour: Colour,
    /// The share of the text that comes before its place: 0, 0.5 or 1.
    pub anchor: f64,
    /// Whether it reads upwards.
    pub is_upright: bool,
}

impl Font {
    pub fn width(self, text: &str) -> f64 {
        self.size * text.chars().map(|letter| self.weight.glyph(letter).1).sum::<f64>()
    }

    pub fn wrap(self, text: &str, width: f64) -> Vec<String> {
        if self.width(text) <= width {
            return Vec::from_iter((!text.is_empty()).then(|| text.to_owned()));
        }
        let mut letters =
            (text.chars().count() as f64 * width / self.width(text).max(width)).ceil() as usize;
        loop {
            let options = textwrap::Options::new(letters.max(1))
                .word_splitter(textwrap::WordSplitter::NoHyphenation);
            let lines = textwrap::wrap(text, options);
            if letters <= 1 || lines.iter().all(|line| self.width(line) <= width + 0.01) {
                return lines.into_iter().filter(|line| !line.is_empty()).map(Into::into).collect();
            }
            letters -= 1;
        }
    }
}
