//! The built-in font, DejaVu Sans Condensed. It is about as wide as Helvetica, which SVG asks for first.

use std::sync::LazyLock;

use skrifa::instance::{LocationRef, Size};
use skrifa::{FontRef, MetadataProvider};

use super::scene::Font;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Weight {
    Regular,
    Bold,
}

impl Weight {
    pub fn file(self) -> &'static [u8] {
        match self {
            Self::Regular => dejavu::sans_condensed::regular(),
            Self::Bold => dejavu::sans_condensed::bold(),
        }
    }

    /// Each letter's glyph, which is 0 if the font lacks it, and its advance at size 1.
    pub fn glyphs(self, text: &str) -> Vec<(u32, f64)> {
        static FACES: LazyLock<[FontRef<'static>; 2]> = LazyLock::new(|| {
            [Weight::Regular, Weight::Bold]
                .map(|weight| FontRef::new(weight.file()).expect("the font is built in"))
        });
        const SIZE: f32 = 1024.0;
        let face = &FACES[self as usize];
        let (letters, metrics) =
            (face.charmap(), face.glyph_metrics(Size::new(SIZE), LocationRef::default()));
        let glyph = |letter: char| match letters.map(letter) {
            Some(glyph) => {
                (glyph.to_u32(), f64::from(metrics.advance_width(glyph).unwrap_or(SIZE) / SIZE))
            }
            None => (0, 1.0),
        };
        text.chars().map(glyph).collect()
    }
}

impl Font {
    pub fn width(self, text: &str) -> f64 {
        self.size * self.weight.glyphs(text).iter().map(|(_, advance)| advance).sum::<f64>()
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
