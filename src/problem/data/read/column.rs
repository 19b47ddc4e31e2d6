//! How a user names a column of a table.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::str::FromStr;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::support::choice;
use crate::support::error::{Error, Result, refuse};

/// A column of a file: `first`, `last`, a number from 1, or a name in the header.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Column {
    /// The first column.
    #[default]
    First,
    /// The last column.
    Last,
    /// The column with this number, counting from 1.
    Number(usize),
    /// The column with this name. Case matters only between names that differ in nothing else.
    Name(String),
}

impl FromStr for Column {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match (text.trim(), text.trim().parse::<i128>()) {
            ("", _) => refuse!("a column is first, last, a number from 1, or a name"),
            ("first", _) => Self::First,
            ("last", _) => Self::Last,
            (_, Ok(number)) => match usize::try_from(number) {
                Ok(number @ 1..) => Self::Number(number),
                _ => refuse!("there is no column {number}: columns count from 1, or say last"),
            },
            (name, Err(_)) => Self::Name(name.to_owned()),
        })
    }
}

impl Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::First => f.pad("first"),
            Self::Last => f.pad("last"),
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => f.pad(name),
        }
    }
}

impl Column {
    /// This column's index, from 0. `table` names the file in an error.
    pub(in crate::problem::data) fn find(
        &self,
        columns: usize,
        names: Option<&[String]>,
        table: &str,
    ) -> Result<usize> {
        match (self, names) {
            (Self::First, _) => Ok(0),
            (Self::Last, _) => Ok(columns - 1),
            (Self::Number(number), _) if (1..=columns).contains(number) => Ok(number - 1),
            (Self::Number(number), _) => {
                refuse!("{table} has no column {number}: its columns are 1 to {columns}")
            }
            (Self::Name(name), Some(names)) => find_name(name, names, table),
            (Self::Name(name), None) => refuse!(
                "{table} has no header, so no column {}; give first, last or a number",
                quoted(name)
            ),
        }
    }
}

fn find_name(name: &str, names: &[String], table: &str) -> Result<usize> {
    const LISTED: usize = 20;
    let mut found: Vec<usize> =
        (0..names.len()).filter(|&at| same_name(&names[at], name)).collect();
    let is_exact = |at: &usize| composed(&names[*at]) == composed(name);
    if found.iter().any(is_exact) {
        found.retain(is_exact);
    }
    match found[..] {
        [at] => Ok(at),
        [one, other, ..] => refuse!(
            "{table}: columns {} and {} are both named {}; give a number",
            one + 1,
            other + 1,
            quoted(name)
        ),
        [] => {
            let valid: Vec<&str> = names.iter().map(String::as_str).collect();
            let hint = choice::nearest(name, &valid)
                .map(|near| format!(" (did you mean {}?)", quoted(near)));
            let listed: Vec<String> = valid.into_iter().take(LISTED).map(quoted).collect();
            refuse!(
                "{table} has no column {}{}; its columns are {}{}",
                quoted(name),
                hint.unwrap_or_default(),
                listed.join(", "),
                if names.len() > LISTED { ", ..." } else { "" }
            )
        }
    }
}

pub(in crate::problem::data) fn same_name(one: &str, other: &str) -> bool {
    folded(one) == folded(other)
}

/// In Unicode's NFC, where an accented letter is the same whether it was one code point or two.
pub(in crate::problem::data) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect() }
}

/// Composed, and in lower case.
pub(super) fn folded(text: &str) -> String {
    composed(text).to_lowercase()
}

/// Text from a file, made short and safe enough for a one-line message.
pub(in crate::problem::data) fn excerpt(text: &str) -> String {
    const SHOWN: usize = 40;
    let mut shown = String::new();
    for letter in text.chars().take(SHOWN) {
        if letter.is_control() { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    if text.chars().nth(SHOWN).is_some() { shown + "..." } else { shown }
}

pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", excerpt(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_round_trip() {
        for text in ["first", "last", "12", "fixed acidity"] {
            assert_eq!(text.parse::<Column>().unwrap().to_string(), text);
        }
        for text in ["", "0", "-1"] {
            assert!(matches!(text.parse::<Column>(), Err(Error::Usage(_))), "{text}");
        }
    }

    #[test]
    fn an_exact_name_wins_and_a_doubtful_one_is_refused() {
        let names = ["x", "X", "Sales", "id", "id"].map(String::from);
        let find = |text: &str| {
            text.parse::<Column>().unwrap().find(5, Some(&names), "t").map_err(|e| e.to_string())
        };
        assert_eq!([find("X"), find("sales"), find("last"), find("1")], [1, 2, 4, 0].map(Ok));
        assert!(find("id").unwrap_err().contains("columns 4 and 5"));
        assert!(find("sale").unwrap_err().contains("did you mean 'Sales'"));
        assert!(find("6").unwrap_err().contains("1 to 5"));
    }
}
