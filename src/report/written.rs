//! Telling the files that a report wrote from the user's own, which it must not replace or remove.
//!
//! Each file is known by its own content, so folders can be copied, merged and shared.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use crate::support::error::{Result, refuse};

pub(super) const PAGE: &str = "report.html";
const STAMP: &str = "<!-- sgdlab report ";

/// How each of these files starts, in every release.
pub(crate) const REPORT_FILES: [(&str, &str); 3] = [
    ("summary.csv", "name,lr,runs,reached,diverged,"),
    ("traces.csv", "name,seed,epoch,updates,seconds,lr,objective,gap"),
    (
        PAGE,
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<title>",
    ),
];

/// Fails if a report on `folder` would replace a sheet or a page that is not a report's.
pub(crate) fn check_replaceable(folder: &Path) -> Result<()> {
    for (name, opening) in REPORT_FILES {
        let (path, mut start) = (folder.join(name), Vec::new());
        if !path.is_file() {
            continue;
        }
        let read = File::open(&path).and_then(|file| file.take(1024).read_to_end(&mut start));
        // Git may have changed the line ends.
        start.retain(|byte| *byte != b'\r');
        if read.is_err() || !(start.is_empty() || start.starts_with(opening.as_bytes())) {
            refuse!(
                "the report would overwrite {}, which sgdlab did not write; move it, or use another folder",
                path.display()
            );
        }
    }
    Ok(())
}

/// Fails if `path` holds anything but a figure that sgdlab drew.
#[cfg(feature = "cli")]
pub(crate) fn check_redrawable(path: &Path) -> Result<()> {
    let is_drawn =
        |svg: String| svg.contains("role=\"img\">\n<title>") && svg.ends_with("</svg>\n");
    if path.is_file() && !text(path).is_some_and(is_drawn) {
        refuse!(
            "the figure would overwrite {}, which sgdlab did not draw; move it",
            path.display()
        );
    }
    Ok(())
}

/// `svg` with a hash of itself and its file's name, which an edited or renamed copy fails.
pub(super) fn stamped(file: &str, svg: &str) -> String {
    let (body, hash) = (svg.trim_end_matches("</svg>\n"), xxh3_64([file, svg].concat().as_bytes()));
    format!("{body}{STAMP}{hash:016x} -->\n</svg>\n")
}

/// Whether a report wrote the figure at `path` as it is now. `page` is the folder's last report.
pub(super) fn is_reports_figure(path: &Path, page: &str) -> bool {
    let (Some(svg), Some(file)) = (text(path), path.file_name().and_then(|it| it.to_str())) else {
        return false;
    };
    if let Some((body, _)) = svg.rsplit_once(STAMP) {
        return stamped(file, &format!("{body}</svg>\n")) == svg;
    }
    // Earlier releases left no stamp, but their page holds each figure whole, above its name.
    let mut captions = page.split("<figure>").filter_map(|figure| {
        Some(
            figure.strip_prefix(&svg)?.strip_prefix("<figcaption>")?.split_once("</figcaption>")?.0,
        )
    });
    captions.any(|caption| {
        caption.contains(&format!("figures/{}", crate::support::text::escaped(file)))
    })
}

pub(super) fn text(path: &Path) -> Option<String> {
    // Opening a named pipe would wait for ever.
    Some(path.is_file().then(|| fs::read_to_string(path))?.ok()?.replace("\r\n", "\n"))
}
