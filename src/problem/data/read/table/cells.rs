//! One line of text to its cells. All knowledge of separators and quotes is here.

use std::borrow::Cow;

use crate::problem::data::read::number;

/// As a separator this stands for any run of spaces and tabs.
pub(super) const SPACES: u8 = b' ';

/// As a separator this stands for `::`.
pub(super) const COLONS: u8 = b':';

/// A line's cells, without their quotes or the space around them.
#[derive(Clone)]
pub(super) struct Cells<'a> {
    /// Nothing once the last cell is taken.
    rest: Option<&'a [u8]>,
    separator: u8,
    /// Whether a cell so far opened a quote that the line does not close.
    pub unclosed: bool,
    /// Whether a cell so far went on after its closing quote.
    overran: bool,
}

impl<'a> Cells<'a> {
    #[inline]
    pub fn new(line: &'a [u8], separator: u8) -> Self {
        let line = if separator == SPACES { line.trim_ascii() } else { line };
        Self { rest: Some(line), separator, unclosed: false, overran: false }
    }

    /// Takes the next cell if it is a bare, finite number: the common case, in one pass.
    #[inline]
    pub fn plain_number(&mut self) -> Option<f64> {
        let (value, after) = number::leading(self.skip_padding(self.rest?))?;
        self.rest = match after {
            [first, rest @ ..] if *first == self.separator && *first != COLONS => Some(rest),
            [] => None,
            _ => return None,
        };
        Some(value)
    }

    #[inline]
    fn skip_padding(&self, mut text: &'a [u8]) -> &'a [u8] {
        while let [first @ (b' ' | b'\t'), rest @ ..] = text
            && (*first == b' ' || self.separator != b'\t')
        {
            text = rest;
        }
        text
    }

    fn separates(&self, text: &[u8]) -> bool {
        match self.separator {
            COLONS => text.starts_with(b"::"),
            separator => text[0] == separator || (separator == SPACES && text[0] == b'\t'),
        }
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let text = self.skip_padding(self.rest?);
        let mut quoted_len = 0;
        if text.starts_with(b"\"") {
            // A doubled quote closes the cell and at once opens it again.
            while text.get(quoted_len) == Some(&b'"') {
                let Some(len) = memchr::memchr(b'"', &text[quoted_len + 1..]) else {
                    (self.unclosed, self.rest) = (true, None);
                    return Some(text);
                };
                quoted_len += len + 2;
            }
        }
        let end = (quoted_len..text.len()).find(|&at| self.separates(&text[at..]));
        self.rest = end.map(|end| &text[end + 1 + usize::from(self.separator == COLONS)..]);
        let cell = text[..end.unwrap_or(text.len())].trim_ascii_end();
        let wholly_quoted = quoted_len > 0 && quoted_len == cell.len();
        self.overran |= quoted_len > 0 && !wholly_quoted;
        Some(if wholly_quoted { cell[1..quoted_len - 1].trim_ascii() } else { cell })
    }
}

/// Tells where a quoted cell goes on past the end of a line.
#[derive(Clone, Copy)]
pub(crate) struct Quoting {
    pub(super) separator: u8,
}

impl Quoting {
    /// Whether the line has an odd number of quotes, as the first and last of such a row have.
    pub fn is_odd(line: &[u8]) -> bool {
        memchr::memchr_iter(b'"', line).count() % 2 == 1
    }

    pub fn is_open(self, line: &[u8]) -> bool {
        Self::is_odd(line) && self.past_every_cell(line).unclosed
    }

    /// Whether these lines are one row, and were not joined by two stray quotes.
    pub fn is_whole(self, lines: &[u8]) -> bool {
        let cells = self.past_every_cell(lines);
        !cells.unclosed && !cells.overran
    }

    fn past_every_cell(self, text: &[u8]) -> Cells<'_> {
        let mut cells = Cells::new(text, self.separator);
        cells.by_ref().for_each(drop);
        cells
    }
}

/// A cell as a name or a category. Bytes that are not UTF-8 are escaped, so stay distinct.
pub(in crate::problem::data::read) fn text(cell: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(cell) {
        Ok(text) if !text.contains('"') => text.into(),
        _ => {
            let pieces = cell.utf8_chunks().map(|chunk| {
                format!("{}{}", chunk.valid().replace("\"\"", "\""), chunk.invalid().escape_ascii())
            });
            pieces.collect::<String>().into()
        }
    }
}
