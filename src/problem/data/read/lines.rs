//! A stream of bytes as blocks of whole lines, which end in LF, CRLF or CR.

use std::io::Read;
use std::ops::{ControlFlow, Range};
use std::path::Path;

use super::foreign;
use super::table::Quoting;
use crate::support::error::{Error, Result};

/// Both are small under test, so that small tables span many blocks.
const BLOCK_BYTES: usize = if cfg!(test) { 1 << 12 } else { 2 << 20 };
const LONGEST_LINE: usize = if cfg!(test) { 1 << 20 } else { 64 << 20 };

/// Some whole lines of a file.
#[derive(Default)]
pub(super) struct Block {
    text: Vec<u8>,
    /// The lines that are not blank.
    spans: Vec<Span>,
    lines_before: usize,
}

#[derive(Clone)]
struct Span {
    /// Where the line lies in the block's text, without its ending.
    bytes: Range<u32>,
    /// Its number in the block, from 1, counting blank lines.
    number: u32,
}

impl Block {
    /// The lines that are not blank. They are indexed from 0.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    #[inline]
    pub fn line(&self, index: usize) -> &[u8] {
        let bytes = &self.spans[index].bytes;
        &self.text[bytes.start as usize..bytes.end as usize]
    }

    pub fn lines(&self) -> impl Iterator<Item = &[u8]> + Clone {
        (0..self.len()).map(|index| self.line(index))
    }

    /// That line's number in the file, as an editor shows it.
    pub fn line_number(&self, index: usize) -> usize {
        self.lines_before + self.spans[index].number as usize
    }

    /// Returns how many lines there are, blank ones included.
    fn find_lines(&mut self) -> usize {
        let (mut start, mut number) = (0, 0);
        for end in memchr::memchr2_iter(b'\n', b'\r', &self.text) {
            // Windows turns a written CRLF into CR CR LF, which is still one ending.
            let line = &self.text[start..end];
            let continues_ending = line.is_empty()
                && self.text[..end].ends_with(b"\r")
                && matches!(self.text[end..], [b'\n', ..] | [b'\r', b'\n', ..]);
            number += u32::from(!continues_ending);
            if !line.trim_ascii_end().is_empty() {
                self.spans.push(Span { bytes: start as u32..end as u32, number });
            }
            start = end + 1;
        }
        number as usize
    }
}

pub(super) struct Lines<'a> {
    input: &'a mut (dyn Read + Send),
    path: &'a Path,
    /// The start of a line whose end is not yet read.
    unfinished: Vec<u8>,
    lines_read: usize,
    ended: bool,
    skips_percent_comments: bool,
    /// Set if a quoted cell may hold line breaks. All the lines of such a row then count as one.
    quoting: Option<Quoting>,
    /// About the length of all the text, if that is known.
    pub bytes: Option<u64>,
}

impl<'a> Lines<'a> {
    pub fn new(input: &'a mut (dyn Read + Send), path: &'a Path) -> Self {
        Self {
            input,
            path,
            unfinished: Vec::new(),
            lines_read: 0,
            ended: false,
            skips_percent_comments: false,
            quoting: None,
            bytes: None,
        }
    }

    /// What to call the input in a message.
    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    /// The first block that holds more than comments.
    pub fn first_block(&mut self) -> Result<Block> {
        let (mut block, mut cause) = (Block::default(), "the file is empty");
        loop {
            self.refill(&mut block)?;
            if block.len() == 0 {
                return Err(Error::data(self.name(), cause));
            }
            if let Some(cause) = foreign::by_signature(&block.text) {
                return Err(Error::data(self.name(), cause));
            }
            if block.line(0).contains(&0) {
                let cause = "this is not text; save it as CSV in UTF-8, or as LIBSVM";
                return Err(Error::data(self.name(), cause));
            }
            if !block.lines().all(is_comment) {
                return Ok(block);
            }
            cause = "the file has only comments";
        }
    }

    /// Leaves out lines that start with `%`, from `block` on.
    pub fn skip_percent_comments(&mut self, block: &mut Block) {
        self.skips_percent_comments = true;
        let Block { text, spans, .. } = block;
        spans
            .retain(|span| !text[span.bytes.start as usize..].trim_ascii_start().starts_with(b"%"));
    }

    /// Leaves out the first `count` lines of `block`, which is replaced if it has no more.
    pub fn skip(&mut self, block: &mut Block, count: usize) -> Result<()> {
        block.spans.drain(..count.min(block.len()));
        if block.len() == 0 { self.refill(block) } else { Ok(()) }
    }

    /// Lets quoted cells hold line breaks, from `block` on.
    pub fn allow_line_breaks(&mut self, block: &mut Block, quoting: Quoting) -> Result<()> {
        self.quoting = Some(quoting);
        self.join_quoted_lines(block);
        self.skip(block, 0)
    }

    /// A row that is still open at the block's end is put back, to start the next block.
    fn join_quoted_lines(&mut self, block: &mut Block) {
        let has_quotes = |_: &Quoting| memchr::memchr(b'"', &block.text).is_some();
        let Some(quoting) = self.quoting.filter(has_quotes) else { return };
        let (mut joined, mut at) = (Vec::with_capacity(block.len()), 0);
        while at < block.len() {
            let mut span = block.spans[at].clone();
            let start = span.bytes.start as usize;
            if !is_comment(block.line(at)) && quoting.is_open(block.line(at)) {
                match (at + 1..block.len()).find(|&last| Quoting::is_odd(block.line(last))) {
                    Some(last) => {
                        let end = block.spans[last].bytes.end;
                        if quoting.is_whole(&block.text[start..end as usize]) {
                            (span.bytes.end, at) = (end, last);
                        }
                    }
                    None if !self.ended && block.text.len() - start < LONGEST_LINE / 2 => {
                        self.unfinished.splice(..0, block.text.drain(start..));
                        self.lines_read = block.line_number(at) - 1;
                        break;
                    }
                    None => {}
                }
            }
            joined.push(span);
            at += 1;
        }
        block.spans = joined;
    }

    /// Gives `take` this block and each later one, reading the next meanwhile.
    pub fn for_each_block(
        mut self,
        mut block: Block,
        mut take: impl FnMut(&Block) -> Result<ControlFlow<()>> + Send,
    ) -> Result<()> {
        let mut next = Block::default();
        while block.len() > 0 {
            let (refilled, taken) = rayon::join(|| self.refill(&mut next), || take(&block));
            if taken?.is_break() {
                break;
            }
            refilled?;
            std::mem::swap(&mut block, &mut next);
        }
        Ok(())
    }

    /// Replaces `block` by the next one. It is left without lines only at the end of the input.
    fn refill(&mut self, block: &mut Block) -> Result<()> {
        block.spans.clear();
        while block.spans.is_empty() && !self.ended {
            self.read_whole_lines(&mut block.text)?;
            block.lines_before = self.lines_read;
            self.lines_read += block.find_lines();
            if self.skips_percent_comments {
                self.skip_percent_comments(block);
            }
            self.join_quoted_lines(block);
        }
        Ok(())
    }

    /// Leaves `text` with a line ending last.
    fn read_whole_lines(&mut self, text: &mut Vec<u8>) -> Result<()> {
        text.clear();
        text.append(&mut self.unfinished);
        loop {
            let start = text.len();
            if start > LONGEST_LINE {
                let place = format!("{}, line {}", self.name(), self.lines_read + 1);
                let cause = format!("a line may be at most {} MiB long", LONGEST_LINE >> 20);
                return Err(Error::data(place, cause));
            }
            text.reserve(BLOCK_BYTES + 1);
            let mut more = Read::take(&mut *self.input, BLOCK_BYTES as u64);
            if more.read_to_end(text).map_err(Error::io(self.path))? < BLOCK_BYTES {
                self.ended = true;
                text.push(b'\n');
                return Ok(());
            }
            // A CR among the last two bytes may be only the start of an ending.
            let last = memchr::memrchr(b'\n', &text[start..])
                .or_else(|| memchr::memrchr(b'\r', &text[start..text.len() - 2]));
            if let Some(last) = last {
                self.unfinished.extend(text.drain(start + last + 1..));
                return Ok(());
            }
        }
    }
}

/// Whether the line is a comment in any format. A row may begin with `#N/A` or `#ff0000`.
pub(super) fn is_comment(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start(), [b'#'] | [b'#', b' ', ..] | [b'#', b'#', b' ', ..])
}
