//! Formats that are not read: how to recognize each, and how to convert it.

use super::lines::Block;
use super::number;

const SPREADSHEET: &str = "a spreadsheet; save the sheet as CSV";
const NUMPY: &str = "a NumPy file; write the array with numpy.savetxt";
const PICKLE: &str = "a Python pickle; load it in Python, and write it with pandas' to_csv";
const MATLAB: &str = "a MATLAB file; write the matrix with writematrix";
const R_DATA: &str = "an R data file; load it in R, and write it with write.csv";
const JSON: &str = "JSON; convert it with pandas' read_json (lines=True for JSON lines) and to_csv";
const MARKUP: &str =
    "HTML or XML, perhaps a web page in place of a download; save the table as CSV";
const ARCHIVE: &str =
    "an archive, or compressed by other than gzip, bzip2, xz, zstd or zip; unpack it";

/// How each format starts.
const SIGNATURES: [(&[&[u8]], &str); 16] = [
    (&[b"\xd0\xcf\x11\xe0"], "an Excel or other Office file; save the sheet as CSV"),
    (&[b"PAR1\x15"], "a Parquet file; convert it with pandas' read_parquet and to_csv"),
    (&[b"ARROW1\0"], "an Arrow or Feather file; convert it with pandas' read_feather and to_csv"),
    (&[b"\x93NUMPY"], NUMPY),
    (&[b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"], PICKLE),
    (&[b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"], MATLAB),
    (&[b"\x89HDF"], "an HDF5 file; read it with h5py, and write the array with numpy.savetxt"),
    (&[b"RDX2\n", b"RDX3\n", b"X\n\0\0\0"], R_DATA),
    (&[b"SQLite format 3\0"], "an SQLite database; export a table with sqlite3 -csv -header"),
    (&[b"<stata_dta>"], "a Stata file; convert it with pandas' read_stata and to_csv"),
    (&[b"$FL2@", b"$FL3@"], "an SPSS file; convert it with pandas' read_spss and to_csv"),
    (&[b"%PDF-"], "a PDF file; save the table as CSV"),
    (&[b"{\"", b"{\n", b"{\r", b"[{", b"[[", b"[\n", b"[\r"], JSON),
    (&[b"<?xml", b"<!DOCTYPE", b"<!doctype", b"<html"], MARKUP),
    (&[b"7z\xbc\xaf", b"Rar!\x1a", b"\x04\x22\x4d\x18", b"\x1f\x9d"], ARCHIVE),
    (&[b"version https://git-lfs"], "a Git LFS pointer, not the data; run git lfs pull"),
];

/// How a member's name ends, in the formats that are zips.
const MEMBERS: [(&[u8], &str); 5] = [
    (b"xl/workbook.xml", "an Excel workbook (.xlsx); save the sheet as CSV"),
    (b"xl/workbook.bin", SPREADSHEET),
    (b"META-INF/manifest.xml", SPREADSHEET),
    (b".npy", NUMPY),
    (b"/data.pkl", PICKLE),
];

fn refusal(format: &str) -> String {
    format!("this is {format}")
}

/// Why a file that starts with these bytes is not read, if its format is known.
pub(super) fn by_signature(bytes: &[u8]) -> Option<String> {
    const TAR_MAGIC_AT: usize = 257;
    if matches!(bytes.get(TAR_MAGIC_AT..), Some([b'u', b's', b't', b'a', b'r', rest @ ..])
        if rest.starts_with(b"\0") || rest.starts_with(b"  \0"))
    {
        return Some(refusal("a tar archive; unpack it, and name one file"));
    }
    let fits = |starts: &[&[u8]]| starts.iter().any(|start| bytes.starts_with(start));
    SIGNATURES.iter().find(|(starts, _)| fits(starts)).map(|(_, format)| refusal(format))
}

/// Likewise, for a zip that has a member of this name.
pub(super) fn by_member(name: &[u8]) -> Option<String> {
    MEMBERS.iter().find(|(end, _)| name.ends_with(end)).map(|(_, format)| refusal(format))
}

/// What text that could not be read looks like. A table may look so too, so this refuses nothing.
pub(super) fn by_lines(first: &Block) -> Option<&'static str> {
    let lines = || first.lines().take(20).map(<[u8]>::trim_ascii);
    let has_only_bars =
        |line: &[u8]| line.contains(&b'|') && !line.iter().any(|byte| b",;\t".contains(byte));
    let has_namespace = |line: &[u8]| {
        let mut parts = line.split(|&byte| byte == b'|').map(<[u8]>::trim_ascii);
        let label = parts.next().and_then(|part| part.split(|&byte| byte == b' ').next());
        label.is_some_and(number::is_number)
            && parts.any(|part| part.contains(&b':') || part.contains(&b' '))
    };
    let is_bracketed = |line: &[u8]| matches!(line, [b'[', .., b']'] | [b'{', .., b'}']);
    if lines().all(is_bracketed) {
        Some("this looks like JSON lines; convert it with pandas' read_json(lines=True) and to_csv")
    } else if !lines().all(has_only_bars) {
        None
    } else if lines().next().is_some_and(has_namespace) {
        Some(
            "this looks like Vowpal Wabbit's format; for LIBSVM, remove each | with its namespace, \
             and write every feature as index:value",
        )
    } else {
        Some("its cells seem to be separated by |; change that to commas, as with tr '|' ','")
    }
}
