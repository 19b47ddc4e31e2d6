//! How a file's rows become features and labels: all that is needed to read another file alike.

use serde::{Deserialize, Serialize};

use super::load::offset::Offset;
use super::read::column::{composed, excerpt, same_name};
use crate::support::error::{Error, Result};

/// The layout of the training data. Saved models store it, so its JSON form is a contract.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schema {
    #[serde(flatten)]
    pub(super) layout: Layout,
    /// Empty if the label is a quantity.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) classes: Vec<String>,
    /// The columns that must be read more exactly than f32 allows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) offsets: Vec<Offset>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(super) enum Layout {
    Table {
        columns: Vec<Field>,
        /// What fills each feature where it is missing. Empty if nothing does.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        means: Vec<f32>,
    },
    /// Features known by number alone: LIBSVM, generated rows and arrays.
    Indexed { first_index: u32, features: usize },
}

/// One column of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Field {
    /// Empty if it has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(flatten)]
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "kebab-case")]
pub(super) enum Role {
    Label,
    Number,
    /// One feature for each category, in the column's place.
    OneHot {
        categories: Vec<String>,
    },
    Dropped,
    RowNames,
}

impl Role {
    pub fn is_input(&self) -> bool {
        matches!(self, Self::Number | Self::OneHot { .. })
    }

    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::OneHot { categories: own }, Self::OneHot { categories }) => {
                same_words(own, categories)
            }
            _ => self == other,
        }
    }

    pub fn features(&self) -> usize {
        match self {
            Self::Number => 1,
            Self::OneHot { categories } => categories.len(),
            Self::Label | Self::Dropped | Self::RowNames => 0,
        }
    }
}

impl Schema {
    /// For rows that came from no file: as if they had been written with the label first.
    pub(super) fn unnamed(features: usize) -> Self {
        let layout = Layout::Indexed { first_index: 1, features };
        Self { layout, classes: Vec::new(), offsets: Vec::new() }
    }

    /// What fills each feature where it is missing. Empty if nothing does.
    pub(super) fn means(&self) -> &[f32] {
        match &self.layout {
            Layout::Table { means, .. } => means,
            Layout::Indexed { .. } => &[],
        }
    }

    /// The users and the items, if the features are two columns of ids.
    pub(super) fn ids(&self) -> Option<[&[String]; 2]> {
        let Layout::Table { columns, .. } = &self.layout else { return None };
        let inputs = columns.iter().map(|field| &field.role).filter(|role| role.is_input());
        match Vec::from_iter(inputs)[..] {
            [Role::OneHot { categories: users }, Role::OneHot { categories: items }] => {
                Some([users, items])
            }
            _ => None,
        }
    }

    /// The range of the training labels, if they have a large offset. It is 1 if they are all equal.
    pub fn range_of_offset_label(&self) -> Option<f64> {
        let label = self.features();
        let range = self.offsets.iter().find(|offset| offset.column == label)?.range;
        Some(if range > 0.0 { range } else { 1.0 })
    }

    /// After dropping and one-hot encoding.
    pub fn features(&self) -> usize {
        match &self.layout {
            Layout::Table { columns, .. } => columns.iter().map(|it| it.role.features()).sum(),
            Layout::Indexed { features, .. } => *features,
        }
    }

    /// The spellings of the labels that are stored as 0, 1 and so on. None for a quantity.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Why a model that was trained on this layout would mean something else on `other`, if it would.
    pub fn difference_from(&self, other: &Self) -> Option<String> {
        let inputs = |schema: &Self| match &schema.layout {
            Layout::Table { columns, .. } => {
                Some(Vec::from_iter(columns.iter().filter(|it| it.role.is_input()).cloned()))
            }
            Layout::Indexed { .. } => None,
        };
        let differ = |(own, theirs): &(Field, Field)| {
            let are_named = !own.name.is_empty() && !theirs.name.is_empty();
            !own.role.is_like(&theirs.role) || (are_named && !same_name(&own.name, &theirs.name))
        };
        let mut pairs = inputs(self).into_iter().flatten().zip(inputs(other).into_iter().flatten());
        if self.features() != other.features() {
            Some(format!(
                "it has {} features, and this data has {}",
                self.features(),
                other.features()
            ))
        } else if !same_words(&self.classes, &other.classes) {
            Some("its classes are not this data's".to_owned())
        } else {
            let (own, theirs) = pairs.find(differ)?;
            Some(match own.role.is_like(&theirs.role) {
                true => format!(
                    "it has the column '{}' where this data has '{}'",
                    excerpt(&own.name),
                    excerpt(&theirs.name)
                ),
                false => format!(
                    "the categories or ids in its column '{}' are not this data's",
                    excerpt(&own.name)
                ),
            })
        }
    }

    /// Fails for a schema that no training could have made, as from a model file that was edited.
    pub(super) fn check(&self) -> Result<()> {
        let features = self.features();
        let is_sound = match &self.layout {
            Layout::Table { columns, means } => {
                columns.iter().filter(|field| field.role == Role::Label).count() == 1
                    && [0, features].contains(&means.len())
                    && means.iter().all(|mean| mean.is_finite())
            }
            Layout::Indexed { first_index, .. } => *first_index <= 1,
        };
        let has_columns = self.offsets.iter().all(|it| it.column <= features && it.range >= 0.0);
        if is_sound && has_columns && (1..u32::MAX as usize).contains(&features) {
            return Ok(());
        }
        Err(Error::Data("the model's schema is damaged; save the model again".into()))
    }

    /// Where a feature is in the file, or the label if `column` is the number of features.
    pub(super) fn describe_column(&self, column: usize) -> String {
        match &self.layout {
            _ if column == self.features() => format!("the label in {}", self.describe_label()),
            Layout::Indexed { first_index, .. } => {
                format!("index {}", column + *first_index as usize)
            }
            Layout::Table { columns, .. } => {
                let mut end = 0;
                let at = columns.iter().position(|field| {
                    end += field.role.features();
                    end > column
                });
                at.map_or_else(String::new, |at| describe(at, &columns[at].name))
            }
        }
    }

    /// For example "column 1", or "column 12 (quality)".
    pub fn describe_label(&self) -> String {
        let columns = match &self.layout {
            Layout::Table { columns, .. } => &columns[..],
            Layout::Indexed { .. } => &[],
        };
        let label = columns.iter().enumerate().find(|(_, field)| field.role == Role::Label);
        label.map_or_else(|| describe(0, ""), |(at, field)| describe(at, &field.name))
    }
}

fn same_words(one: &[String], other: &[String]) -> bool {
    one.iter().map(|word| composed(word)).eq(other.iter().map(|word| composed(word)))
}

/// A column, from 0, as a message names it.
pub(super) fn describe(column: usize, name: &str) -> String {
    match name {
        "" => format!("column {}", column + 1),
        _ => format!("column {} ({})", column + 1, excerpt(name)),
    }
}
