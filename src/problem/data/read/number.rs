//! Numbers in text, and what stands in their place when they are missing.

use super::column::quoted;

/// How other programs write a value that is missing, in any case.
const MISSING: [&str; 9] = ["", "?", ".", "na", "n/a", "#n/a", "<na>", "nan", "null"];

/// The number that `text` starts with, if it is finite as an f32, and what follows it.
#[inline]
pub(super) fn leading(text: &[u8]) -> Option<(f64, &[u8])> {
    // Signs are as good as random, and the parser branches on them.
    let is_negative =
        matches!(text, [first, second, ..] if (*first == b'-') & second.is_ascii_digit());
    let text = &text[usize::from(is_negative)..];
    let (value, len) = fast_float2::parse_partial::<f64, _>(text).ok()?;
    let value = f64::from_bits(value.to_bits() | u64::from(is_negative) << 63);
    (value as f32).is_finite().then(|| (value, &text[len..]))
}

/// The finite number that is the whole of `text`.
#[inline]
pub(in crate::problem::data) fn whole(text: &[u8]) -> Option<f64> {
    leading(text).and_then(|(value, rest)| rest.is_empty().then_some(value))
}

/// NaN and infinity count: they are bad values, not names.
pub(super) fn is_number(text: &[u8]) -> bool {
    fast_float2::parse::<f64, _>(text).is_ok()
}

pub(super) fn is_missing(text: &[u8]) -> bool {
    MISSING.iter().any(|mark| text.eq_ignore_ascii_case(mark.as_bytes()))
}

/// Why [`whole`] found nothing.
pub(super) fn complaint(text: &[u8]) -> String {
    let cause = match (is_number(text), text.iter().any(u8::is_ascii_digit)) {
        (true, true) => "is too large for a 32-bit float, which ends at 3.4e38",
        (true, false) => "is not a finite number",
        (false, _) => "is not a number",
    };
    format!("{} {cause}", shown(text))
}

/// What to do about a cell that would be a number but for how it is written.
pub(super) fn respelling(text: &[u8]) -> Option<&'static str> {
    let text = String::from_utf8_lossy(text);
    let is_number_without = |marks: &str| {
        let digits =
            text.replace(|it| marks.contains(it) || "., '\u{a0}\u{202f}\u{fffd}".contains(it), "");
        digits.contains(|it: char| it.is_ascii_digit()) && is_number(digits.as_bytes())
    };
    [
        ("", "write numbers with one kind of decimal mark, and no thousands separators"),
        ("%", "remove the percent signs from the column"),
        ("$€£¥", "remove the currency signs from the column"),
        ("−", "write its minus sign as a plain -"),
    ]
    .into_iter()
    .find_map(|(marks, advice)| is_number_without(marks).then_some(advice))
}

/// Whether a cell starts as 2024-01-31, 31/01/2024 or 23:59 does.
pub(super) fn is_date_or_time(text: &[u8]) -> bool {
    let start = text.split(|byte| b" T".contains(byte)).next().unwrap_or_default();
    [(b'-', 3..=3), (b'/', 3..=3), (b':', 2..=3)].into_iter().any(|(mark, counts)| {
        let mut parts = start.split(|byte| *byte == mark);
        counts.contains(&parts.clone().count()) && parts.all(is_number)
    })
}

/// Follows the complaint about a label that is text.
pub(super) const CLASSES_HINT: &str = "if the labels are classes, give --loss logistic";

pub(super) fn shown(text: &[u8]) -> String {
    quoted(&String::from_utf8_lossy(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_at_most_one_sign() {
        let read = ["-2.5", "+2.5", "-.5", "-1e-2", "--2", "-+2", "-", "-inf"]
            .map(|text| whole(text.as_bytes()));
        assert_eq!(read, [Some(-2.5), Some(2.5), Some(-0.5), Some(-0.01), None, None, None, None]);
    }
}
