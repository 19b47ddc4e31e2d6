//! Numbers and names for people to read.

use unit_prefix::NumberPrefix;

/// `value` to so many significant digits, without trailing zeros.
pub fn significant(value: f64, digits: usize) -> String {
    let scientific = format!("{value:.*e}", digits - 1);
    match scientific.parse::<f64>() {
        Ok(rounded) if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) => {
            rounded.to_string()
        }
        Ok(rounded) => format!("{rounded:e}"),
        Err(_) => scientific,
    }
}

pub fn figure(value: f64) -> String {
    significant(value, 3)
}

/// To the three digits that a measurement deserves.
pub fn roughly(value: f64) -> f64 {
    figure(value).parse().unwrap_or(value)
}

/// A share, to the nearest whole percent.
pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{} us", figure(seconds * 1e6)),
        ..1.0 => format!("{} ms", figure(seconds * 1e3)),
        _ => format!("{} s", figure(seconds)),
    }
}

/// `1 row`, `11,536 rows`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    format!("{digits} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `12 B`, `1.50 MB`.
pub fn bytes(count: u64) -> String {
    match NumberPrefix::decimal(count as f64) {
        NumberPrefix::Standalone(count) => format!("{count} B"),
        NumberPrefix::Prefixed(prefix, count) => format!("{count:.2} {prefix}B"),
    }
}

/// `text` without the control characters that could command a terminal, or break XML.
pub fn printable(text: &str) -> String {
    text.replace(
        |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'),
        " ",
    )
}

/// The start of some text from a file, for a message.
pub fn excerpt(text: &str) -> String {
    const LETTERS: usize = 40;
    let start: String = text.chars().take(LETTERS).collect();
    printable(&start) + if start.len() < text.len() { "..." } else { "" }
}

/// `text` as the content of an HTML or SVG element.
pub(crate) fn escaped(text: &str) -> String {
    html_escape::encode_text(&printable(text)).into_owned()
}

/// Quoted for a shell, unless it needs no quotes.
pub(crate) fn shell_word(word: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || ",:=./_-+".contains(letter);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => shlex::try_quote(word).unwrap_or_default().into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_leading_digits_at_any_size() {
        let figures = [87.0118, 0.005812, 5e-5, 1.234e9, 0.0, f64::NAN].map(figure);
        assert_eq!(figures, ["87", "0.00581", "5e-5", "1.23e9", "0", "NaN"]);
        assert_eq!([0.00004, 0.0123, 75.0].map(duration), ["40 us", "12.3 ms", "75 s"]);
        let counts = [1, 999, 1000, 1_234_567].map(|count| counted(count, "row"));
        assert_eq!(counts, ["1 row", "999 rows", "1,000 rows", "1,234,567 rows"]);
        assert_eq!([12, 1_500_000].map(bytes), ["12 B", "1.50 MB"]);
    }
}
