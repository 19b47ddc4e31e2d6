//! A file or standard input as UTF-8 text, whatever its compression and byte-order mark.

use std::fs::{File, Metadata};
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use zip::ZipArchive;

use super::foreign;
use super::lines::Lines;
use super::zstd::ZstdFrames;
use crate::support::error::{Error, Result};

/// The path that stands for standard input.
pub(in crate::problem::data) const STANDARD_INPUT: &str = "-";
/// The bytes that tell compressed formats apart.
const MAGIC_BYTES: usize = 10;

/// An input that is open, but not yet read.
pub(in crate::problem::data) struct Input<'a> {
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
            let (plain, is_compressed) = decompress(&magic, bytes);
            let mut text = DecodeReaderBytes::new(plain);
            let mut lines = Lines::new(&mut text, self.name);
            lines.bytes = size.filter(|_| !is_compressed);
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

/// Each decoder reads on through streams that were joined. Also returns whether there is one.
fn decompress<'a>(magic: &[u8], bytes: impl Read + Send + 'a) -> (Box<dyn Read + Send + 'a>, bool) {
    let decoder: Box<dyn Read + Send> = match magic {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
        // A table's header may start with BZ, but not with a block or an end after it.
        [b'B', b'Z', b'h', _, next @ ..] if next == b"1AY&SY" || next == b"\x17rE8P\x90" => {
            Box::new(bzip2::read::MultiBzDecoder::new(bytes))
        }
        [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            Box::new(lzma_rust2::XzReader::new(io::BufReader::new(bytes), true))
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(ZstdFrames::new(io::BufReader::new(bytes)))
        }
        _ => return (Box::new(bytes), false),
    };
    (decoder, true)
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
