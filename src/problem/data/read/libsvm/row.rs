//! One line of LIBSVM text to a label and its entries.

use crate::problem::data::read::number::{self, CLASSES_HINT, shown};
use crate::problem::data::read::truth;
use crate::problem::data::read::vocabulary::Vocabulary;

/// How to read the token that starts a line.
pub(super) enum LabelKind {
    Quantities,
    Classes(Vocabulary),
    /// It may be there or not, and only scores the predictions. These are the classes, if there are any.
    Optional(Option<Vocabulary>),
}

/// The line up to any comment.
pub(super) fn uncommented(line: &[u8]) -> &[u8] {
    line[..memchr::memchr(b'#', line).unwrap_or(line.len())].trim_ascii()
}

/// Returns the label, and leaves the entries in rising order of their indices.
pub(super) fn parse(
    line: &[u8],
    labels: &LabelKind,
    entries: &mut Vec<(u64, f64)>,
) -> Result<f64, String> {
    let line = uncommented(line);
    let first = token(line);
    let (label, mut rest) = match labels {
        LabelKind::Optional(_) if first.contains(&b':') => (f64::NAN, line),
        _ => (label(first, labels)?, &line[first.len()..]),
    };
    entries.clear();
    while let text @ [_, ..] = rest.trim_ascii_start() {
        rest = match entry(text) {
            Some((entry, after)) => {
                entries.push(entry);
                after
            }
            None if text.starts_with(b"qid:") => &text[token(text).len()..],
            None => return Err(complaint(token(text))),
        };
    }
    if !entries.is_sorted_by(|one, next| one.0 < next.0) {
        entries.sort_unstable_by_key(|(index, _)| *index);
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(format!("index {} is given twice", pair[0].0));
        }
    }
    Ok(label)
}

/// Whether the line is a few whole numbers, as some collections put above their rows.
pub(super) fn is_counts(line: &[u8]) -> bool {
    let mut tokens = line.split(u8::is_ascii_whitespace).filter(|token| !token.is_empty());
    (2..=3).contains(&tokens.clone().count()) && tokens.all(|it| it.iter().all(u8::is_ascii_digit))
}

fn token(text: &[u8]) -> &[u8] {
    &text[..text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len())]
}

fn label(token: &[u8], labels: &LabelKind) -> Result<f64, String> {
    match labels {
        LabelKind::Optional(classes) => Ok(truth::of(token, classes.as_ref())),
        _ if token.contains(&b':') => Err(format!("the row has no label before {}", shown(token))),
        _ if token.contains(&b',') => {
            Err(format!("{} is a list of labels, but a row may have only one", shown(token)))
        }
        _ if number::is_missing(token) => {
            Err(format!("the label {} is a missing value", shown(token)))
        }
        LabelKind::Classes(vocabulary) => {
            vocabulary.class(&String::from_utf8_lossy(token)).map(f64::from)
        }
        LabelKind::Quantities => number::whole(token).ok_or_else(|| {
            let hint = if number::is_number(token) { "" } else { CLASSES_HINT };
            format!("the label {}; {hint}", number::complaint(token)).trim_end_matches("; ").into()
        }),
    }
}

/// The `index:value` that `text` starts with, and what follows it.
#[inline]
fn entry(text: &[u8]) -> Option<((u64, f64), &[u8])> {
    let (mut index, mut digits) = (0_u64, 0);
    while let Some(digit @ b'0'..=b'9') = text.get(digits) {
        index = index.checked_mul(10)?.checked_add(u64::from(digit - b'0'))?;
        digits += 1;
    }
    let value = text[digits..].strip_prefix(b":")?;
    // Fixed-width output pads a value with spaces.
    let (value, after) = number::leading(value.trim_ascii_start())?;
    (digits > 0 && after.first().is_none_or(u8::is_ascii_whitespace))
        .then_some(((index, value), after))
}

#[cold]
fn complaint(token: &[u8]) -> String {
    let Some(colon) = memchr::memchr(b':', token) else {
        return format!("{} is not of the form index:value", shown(token));
    };
    let (index, value) = (&token[..colon], &token[colon + 1..]);
    match number::whole(value) {
        None if value.is_empty() => format!("{} has no value", shown(token)),
        None if value.contains(&b':') => format!(
            "{} has more than one colon; if these are several entries, put spaces between them",
            shown(token)
        ),
        None => format!("in {}, {}", shown(token), number::complaint(value)),
        Some(_) => {
            format!("in {}, {} is not an index: 0, 1, 2 and so on", shown(token), shown(index))
        }
    }
}
