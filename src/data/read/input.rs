//! A file or standard input as UTF-8 text, whatever its compression and byte-order mark.

use std::fs::{File, Metadata};
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use liblzma::read::XzDecoder;
use niffler::send::compression::Format;
use zip::ZipArchive;

use super::foreign;
use super::lines::Lines;
use crate::error::{Error, Result};

/// The path that stands for standard input.
pub(in crate::data) const STANDARD_INPUT: &str = "-";
/// The bytes that tell compressed formats apart.
const MAGIC_BYTES: usize = 10;

/// An input that is open, but not yet read.
pub(in crate::data) struct Input<'a> {
    name: &'a Path,
    file: Option<File>,
}

impl<'a> Input<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        if path == Path::new(STANDARD_INPUT) {
            return Ok(Self { name: Path::new("standard input"), file: None });
        }
        Ok(Self { name: path, file: Some(File::open(path).map_err(Error::io(path))?) })
    }

    /// Lends the lines to `read`, since a zip's member cannot outlive its archive.
    pub(super) fn with_lines<T>(self, read: impl FnOnce(Lines) -> Result<T>) -> Result<T> {
        let failed = Error::io(self.name);
        let mut bytes: Box<dyn Read + Send> = match &self.file {
            Some(file) => Box::new(file),
            None => Box::new(io::stdin()),
        };
        let mut magic = Vec::new();
        bytes.by_ref().take(MAGIC_BYTES as u64).read_to_end(&mut magic).map_err(&failed)?;
        let zipped = magic.starts_with(b"PK\x03\x04");
        magic.resize(MAGIC_BYTES, b'\n');
        let mut bytes = Cursor::new(magic.clone()).chain(bytes);
        let about = self.file.as_ref().and_then(|file| file.metadata().ok());
        let size = about.filter(Metadata::is_file).map(|about| about.len());
        if !zipped {
            let (plain, format) = decompress(&magic, bytes)
                .map_err(|cause| Error::data(self.name.display(), cause))?;
            let mut text = DecodeReaderBytes::new(plain);
            let mut lines = Lines::new(&mut text, self.name);
            lines.bytes = size.filter(|_| format == Format::No);
            return read(lines);
        }
        match &self.file {
            Some(file) if size.is_some() => unzip(file, self.name, read),
            // A zip's directory is at its end, where a pipe cannot seek.
            _ => {
                let mut copy = tempfile::tempfile().map_err(&failed)?;
                io::copy(&mut bytes, &mut copy).map_err(&failed)?;
                unzip(copy, self.name, read)
            }
        }
    }
}

fn decompress<'a>(
    magic: &[u8],
    mut bytes: impl Read + Send + 'a,
) -> Result<(Box<dyn Read + Send + 'a>, Format), niffler::Error> {
    match *magic {
        // niffler asks only for BZ, with which a header may start. A block or the end must follow.
        [b'B', b'Z', b'h', b'1'..=b'9', ref next @ ..]
            if next == b"1AY&SY" || next == b"\x17rE8P\x90" => {}
        [b'B', b'Z', ..] => return Ok((Box::new(bytes), Format::No)),
        // pzstd starts with one of zstd's skippable frames, which niffler does not know.
        [0x50..=0x5f, 0x2a, 0x4d, 0x18, a, b, c, d, ..] => {
            let frame = 8 + u64::from(u32::from_le_bytes([a, b, c, d]));
            io::copy(&mut bytes.by_ref().take(frame), &mut io::sink())?;
        }
        _ => {}
    }
    Ok(match niffler::send::sniff(Box::new(bytes))? {
        // niffler's own decoder stops without a word after the first of several joined streams.
        (bytes, Format::Lzma) => (Box::new(XzDecoder::new_multi_decoder(bytes)), Format::Lzma),
        (bytes, _) => niffler::send::get_reader(bytes)?,
    })
}

fn unzip<T>(
    file: impl Read + Seek + Send,
    name: &Path,
    read: impl FnOnce(Lines) -> Result<T>,
) -> Result<T> {
    let broken = |cause| Error::data(name.display(), cause);
    let mut archive = ZipArchive::new(file).map_err(broken)?;
    let mut members = Vec::new();
    for at in 0..archive.len() {
        let member = archive.by_index_raw(at).map_err(broken)?;
        if let Some(cause) = foreign::by_member(member.name_raw()) {
            return Err(Error::data(name.display(), cause));
        }
        // The Finder adds a folder of its own to every zip that it makes.
        if member.is_file() && !member.name_raw().starts_with(b"__MACOSX/") {
            members.push(at);
        }
    }
    let [only] = members[..] else {
        let cause = format!("the zip holds {} files; unpack it, and name one", members.len());
        return Err(Error::data(name.display(), cause));
    };
    read(Lines::new(&mut DecodeReaderBytes::new(archive.by_index(only).map_err(broken)?), name))
}
