//! Numbering the distinct values of a column: classes, or categories for one-hot encoding.

use std::collections::HashMap;

use parking_lot::RwLock;

use super::column::{composed, folded, quoted, same_name};

/// Codes travel as `f32`, which is exact far beyond this.
pub(super) const MOST_VALUES: usize = 1_000_000;

/// Gives each value a code. Threads share it while they parse.
pub(in crate::problem::data) enum Vocabulary {
    /// Codes follow the order of arrival, which varies, until [`Self::sort`] replaces them.
    Growing(RwLock<HashMap<String, u32>>),
    /// The training data's values, and whether all are numbers.
    Known {
        codes: HashMap<String, u32>,
        numeric: bool,
        /// By lower case. No code where several values differ only in case.
        caseless: HashMap<String, Option<u32>>,
    },
}

/// Distinct values in order, and the place among them of each code that was handed out.
#[derive(Default)]
pub(in crate::problem::data) struct Sorted {
    pub values: Vec<String>,
    pub places: Vec<u32>,
}

impl Vocabulary {
    pub fn growing() -> Self {
        Self::Growing(RwLock::default())
    }

    /// Values that match in their own case alone, as ids must.
    pub fn known_ids(values: &[String]) -> Self {
        let respelt: HashMap<_, _> =
            values.iter().filter_map(|it| canonical(it)).zip(0..).collect();
        // Text in memory may hold one number in two spellings, which are then two values.
        let numeric = respelt.len() == values.len();
        let mut codes: HashMap<_, _> = values.iter().cloned().zip(0..).collect();
        if numeric {
            codes.extend(respelt);
        }
        // A stored model may have a value in both of its forms, and then each keeps its own code.
        for (value, code) in values.iter().zip(0..).filter(|(value, _)| !value.is_ascii()) {
            codes.entry(composed(value).into_owned()).or_insert(code);
        }
        Self::Known { codes, numeric, caseless: HashMap::new() }
    }

    /// Values that match in any case, and with or without a final point, where that leaves no doubt.
    pub fn known(values: &[String]) -> Self {
        let mut known = Self::known_ids(values);
        if let Self::Known { caseless, numeric: false, .. } = &mut known {
            for (value, code) in values.iter().zip(0..) {
                caseless.entry(folded(value)).and_modify(|it| *it = None).or_insert(Some(code));
            }
        }
        known
    }

    /// Nothing for a value that training never saw, or for one too many.
    pub fn code(&self, value: &str) -> Option<u32> {
        match self {
            Self::Known { codes, numeric, caseless } => {
                let respelt = || codes.get(&canonical(value).filter(|_| *numeric)?);
                let exact = |value: &str| codes.get(value).or_else(|| codes.get(&*composed(value)));
                let loose = |value: &str| {
                    exact(value).copied().or_else(|| *caseless.get(&folded(value))?)
                };
                // The labels of some test files end in a point, as those of UCI's Adult do.
                let repointed = || match value.strip_suffix('.') {
                    _ if caseless.is_empty() => None,
                    Some(bare) => loose(bare),
                    None => loose(&format!("{value}.")),
                };
                loose(value).or_else(|| respelt().copied()).or_else(repointed)
            }
            Self::Growing(codes) => {
                if let Some(&code) = codes.read().get(value) {
                    return Some(code);
                }
                let mut codes = codes.write();
                let next = codes.len();
                (next < MOST_VALUES).then(|| *codes.entry(value.to_owned()).or_insert(next as u32))
            }
        }
    }

    /// The code of a label, or why it has none.
    pub fn class(&self, label: &str) -> Result<f32, String> {
        self.code(label).map(|code| code as f32).ok_or_else(|| match self {
            Self::Growing(_) => format!("the label has more than {MOST_VALUES} distinct values"),
            Self::Known { .. } => format!("{} is no class of the training data", quoted(label)),
        })
    }

    /// Numbers sort by value. Equal ones merge under their shortest spelling, as do the Unicode forms of a word.
    ///
    /// Nothing for known values, whose codes are final.
    pub fn sort(self) -> Option<Sorted> {
        self.sort_merging(true)
    }

    /// As [`sort`](Self::sort). Without `merges`, "1" and "01" stay two values.
    pub fn sort_merging(self, merges: bool) -> Option<Sorted> {
        let Self::Growing(codes) = self else { return None };
        let codes = codes.into_inner();
        let numeric = codes.keys().all(|value| number(value).is_some());
        let mut entries: Vec<_> = codes
            .into_iter()
            .map(|(value, code)| (number(&value).filter(|_| numeric), value, code))
            .collect();
        entries.sort_by(|(x, one, _), (y, other, _)| {
            match x.zip(*y) {
                Some((x, y)) => x.total_cmp(&y),
                None if merges => composed(one).cmp(&composed(other)),
                None => one.cmp(other),
            }
            .then((one.len(), one).cmp(&(other.len(), other)))
        });
        let mut sorted = Sorted { values: Vec::new(), places: vec![0; entries.len()] };
        let mut previous = None;
        for (number, value, code) in entries {
            let is_respelt =
                sorted.values.last().is_some_and(|last| composed(last) == composed(&value));
            if !merges || (!is_respelt && (number.is_none() || number != previous)) {
                sorted.values.push(value);
            }
            previous = number;
            sorted.places[code as usize] = sorted.values.len() as u32 - 1;
        }
        Some(sorted)
    }
}

/// The note for a column with two values that may be one in two spellings, if it has any.
pub(super) fn spelling_note(values: &[String]) -> Option<String> {
    let key = |value: &str| folded(value.trim_end_matches(|it: char| it == '.' || it.is_control()));
    let mut seen = HashMap::new();
    let (one, other) =
        values.iter().find_map(|value| Some((seen.insert(key(value), value)?, value)))?;
    let how = if same_name(one, other) { "in case" } else { "slightly" };
    Some(format!("{} and {} differ only {how}, and were kept apart", quoted(one), quoted(other)))
}

/// Beyond 2^53 distinct whole numbers would merge, so such ids count as text.
fn number(value: &str) -> Option<f64> {
    // Adding zero turns -0 into 0.
    value.parse().ok().filter(|x: &f64| x.abs() < 9e15).map(|x| x + 0.0)
}

fn canonical(value: &str) -> Option<String> {
    number(value).map(|number| number.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(values: &[&str]) -> Sorted {
        let vocabulary = Vocabulary::growing();
        values.iter().for_each(|value| assert!(vocabulary.code(value).is_some()));
        vocabulary.sort().unwrap()
    }

    #[test]
    fn numbers_sort_by_value_and_merge_unless_there_is_text() {
        let numbers = sorted(&["10", "+1", "1.0", "9", "1", "-0", "0"]);
        assert_eq!(numbers.values, ["0", "1", "9", "10"]);
        assert_eq!(numbers.places, [3, 1, 1, 2, 1, 0, 0]);
        assert_eq!(sorted(&["9", "b", "10", "9.0"]).values, ["10", "9", "9.0", "b"]);
    }

    #[test]
    fn near_spellings_are_noted() {
        let note = |values: &[&str]| spelling_note(&sorted(values).values);
        assert!(note(&["red", "blue", "red."]).unwrap().starts_with("'red' and 'red.' differ"));
        assert_eq!(note(&["A+", "A-", "A"]), None);
    }

    #[test]
    fn a_known_word_is_found_in_its_nearest_spelling() {
        let values = ["e\u{301}", "\u{e9}", "u\u{308}", "a", "a.", "b", "c."].map(String::from);
        let found = ["e\u{301}", "\u{e9}", "\u{dc}", "a.", "B.", "c", "d."]
            .map(|value| Vocabulary::known(&values).code(value));
        assert_eq!(found, [Some(0), Some(1), Some(2), Some(4), Some(5), Some(6), None]);
        assert_eq!(Vocabulary::known_ids(&values).code("b."), None);
    }

    #[test]
    fn a_known_number_is_found_in_any_spelling() {
        let known = Vocabulary::known(&["-1".into(), "+1".into()]);
        assert_eq!(["1.0", "-1", "2"].map(|value| known.code(value)), [Some(1), Some(0), None]);
    }
}
