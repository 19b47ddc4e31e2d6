//! Tables that follow a description of themselves: ARFF, and MatrixMarket's lists of entries.

use super::cells;
use crate::problem::data::read::lines::{Block, Lines};
use crate::support::error::{Error, Result};

/// What a preamble says of the rows below it.
pub(crate) struct Preamble {
    pub names: Option<Vec<String>>,
}

impl Preamble {
    /// Removes the preamble from `first`, if there is one, and `%` comments from all the lines.
    pub fn take(lines: &mut Lines, first: &mut Block, ratings: bool) -> Result<Option<Self>> {
        let file = lines.name();
        let refused = |cause| Err(Error::data(&file, cause));
        let banner = after_keyword(first.line(0), "%%MatrixMarket").map(<[u8]>::to_ascii_lowercase);
        let top = first.lines().find(|line| !matches!(line.trim_ascii_start(), [b'%' | b'#', ..]));
        if banner.is_none() && top.and_then(|line| after_keyword(line, "@relation")).is_none() {
            return Ok(None);
        }
        lines.skip_percent_comments(first);
        let (len, names) = if let Some(banner) = banner {
            let says =
                |word: &str| banner.split(u8::is_ascii_whitespace).any(|it| it == word.as_bytes());
            if !(ratings && says("coordinate") && says("general"))
                || says("pattern")
                || says("complex")
            {
                return refused(
                    "this is a MatrixMarket file, which is read only under --model mf, and only if it is \
                     'coordinate real general' or 'coordinate integer general'; convert it with \
                     scipy.io.mmread, and write it as CSV or LIBSVM",
                );
            }
            // The one line that is not a comment gives the sizes.
            (1, None)
        } else {
            let Some(data) = first.lines().position(|line| after_keyword(line, "@data").is_some())
            else {
                return refused("this starts as ARFF, but no @data line follows within 2 MiB");
            };
            let attributes =
                first.lines().take(data).filter_map(|line| after_keyword(line, "@attribute"));
            (data + 1, Some(attributes.map(attribute_name).collect::<Vec<_>>()))
        };
        lines.skip(first, len)?;
        if first.len() == 0 || names.as_ref().is_some_and(Vec::is_empty) {
            return refused("the file has a header but no rows");
        }
        if first.line(0).trim_ascii_start().starts_with(b"{") {
            return refused("this is sparse ARFF; save it from Weka as LIBSVM or CSV");
        }
        Ok(Some(Self { names }))
    }
}

/// The rest of a line whose first word is `keyword`, in any case.
fn after_keyword<'a>(line: &'a [u8], keyword: &str) -> Option<&'a [u8]> {
    let (word, rest) = line.trim_ascii().split_at_checked(keyword.len())?;
    let is_whole = rest.first().is_none_or(u8::is_ascii_whitespace);
    (is_whole && word.eq_ignore_ascii_case(keyword.as_bytes())).then(|| rest.trim_ascii_start())
}

fn attribute_name(declaration: &[u8]) -> String {
    let name = match declaration {
        [quote @ (b'\'' | b'"'), rest @ ..] => rest.split(|byte| byte == quote).next(),
        _ => declaration.split(|byte| byte.is_ascii_whitespace() || *byte == b'{').next(),
    };
    cells::text(name.unwrap_or_default()).into_owned()
}
