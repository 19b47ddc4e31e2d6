//! What each column of a training table is for, according to the flags.

use super::header::Head;
use crate::problem::data::read::column::same_name;
use crate::problem::data::read::lines::Block;
use crate::problem::data::schema::{Field, Role, describe};
use crate::problem::data::{Column, Loading};
use crate::support::error::{Error, Result, refuse};

/// In `--one-hot` this stands for every column of text, unless a column has that name.
pub(super) const TEXT: &str = "text";

/// A field for each column, and the place of any weights. One-hot columns have no categories yet.
pub(super) fn assign(
    head: &Head,
    first: &Block,
    loading: &Loading,
    table: &str,
    notes: &mut Vec<String>,
) -> Result<(Vec<Field>, Option<usize>)> {
    if head.columns < 2 {
        let cause = "there is one column, but a label and a feature are needed, separated by \
                     commas, semicolons, tabs or spaces";
        return Err(Error::data(&head.place, cause));
    }
    let shown = |at| describe(at, head.name(at));
    let find = |column: &Column| column.find(head.columns, head.names.as_deref(), table);
    let mut roles = vec![Role::Number; head.columns];
    if head.row_names {
        roles[0] = Role::RowNames;
    }
    for column in &loading.drop {
        roles[find(column)?] = Role::Dropped;
    }
    // A model needs no weights to predict, so its schema has them as a dropped column.
    let weight = loading.weight.as_ref().map(find).transpose()?;
    weight.into_iter().for_each(|at| roles[at] = Role::Dropped);
    let flag_of = |at: usize| if weight == Some(at) { "--weight" } else { "--drop" };
    let mut kept = (0..head.columns).filter(|&at| roles[at] == Role::Number);
    let label = match &loading.label {
        Column::First if loading.ratings => kept.nth(2).unwrap_or(0),
        Column::First => kept.next().unwrap_or(0),
        Column::Last => kept.next_back().unwrap_or(0),
        column => find(column)?,
    };
    if std::mem::replace(&mut roles[label], Role::Label) == Role::Dropped {
        refuse!("{table}: {} is the label, so {} cannot take it", shown(label), flag_of(label));
    }
    if loading.label == Column::Last && head.cells > head.columns {
        notes.push(format!(
            "{table}: the label is {}, because the lines end in a separator with nothing after it",
            shown(label)
        ));
    }
    let has_text_name = head.names.iter().flatten().any(|name| same_name(name, TEXT));
    for column in &loading.one_hot {
        if !has_text_name && matches!(column, Column::Name(name) if name == TEXT) {
            let mut found = head.text_columns(first, head.first_row);
            found.retain(|&at| roles[at].is_input());
            found.iter().for_each(|&at| roles[at] = Role::OneHot { categories: Vec::new() });
            notes.push(match found.len() {
                0 => format!("{table}: --one-hot text found no column of text"),
                _ => format!("{table}: --one-hot text took these columns: {}", head.list(&found)),
            });
            continue;
        }
        let at = find(column)?;
        match std::mem::replace(&mut roles[at], Role::OneHot { categories: Vec::new() }) {
            Role::Label => refuse!(
                "{table}: {} is the label, so --one-hot cannot take it; give another with --label",
                shown(at)
            ),
            Role::Dropped => {
                refuse!("{table}: {} is in both {} and --one-hot", shown(at), flag_of(at))
            }
            _ => {}
        }
    }
    if loading.ratings {
        let mut others = roles.iter_mut().filter(|role| role.is_input());
        let ids = others
            .by_ref()
            .take(2)
            .map(|role| *role = Role::OneHot { categories: Vec::new() })
            .count();
        others.for_each(|role| *role = Role::Dropped);
        if ids < 2 {
            return Err(Error::data(
                &head.place,
                "--model mf needs three columns: user, item and rating",
            ));
        }
    }
    if !roles.iter().any(Role::is_input) {
        refuse!("{table}: no column is left to be a feature");
    }
    if roles[0] == Role::RowNames {
        notes.push(format!("{table}: column 1 has no name, so was left out as row names"));
    }
    let field = |(at, role)| Field { name: head.name(at).to_owned(), role };
    Ok((roles.into_iter().enumerate().map(field).collect(), weight))
}
