//! Finding the training table's columns in another table.

use std::collections::{HashMap, VecDeque};

use super::ReadFor;
use super::header::Head;
use crate::problem::data::read::column::{composed, folded, quoted};
use crate::problem::data::schema::{Field, Role};
use crate::support::error::{Error, Result};

/// For each column of a file, the index of the training column that it is, if any.
type Matches = Vec<Option<usize>>;

/// By name where both tables have names, and otherwise by position.
pub(super) fn match_columns(
    head: &Head,
    training: &[Field],
    purpose: ReadFor,
    notes: &mut Vec<String>,
) -> Result<Matches> {
    let (place, needs_label) = (&head.place, purpose.test.is_some());
    if head.names.is_none() || training.iter().all(|field| field.name.is_empty()) {
        return by_position(head, training, purpose, notes);
    }
    let named = by_name(head, training);
    let mut found = vec![false; training.len()];
    named.iter().flatten().for_each(|&at| found[at] = true);
    let needed = |role: &Role| role.is_input() || (needs_label && *role == Role::Label);
    let Some(absent) = (0..training.len()).find(|&at| needed(&training[at].role) && !found[at])
    else {
        let mut unknown =
            (usize::from(head.row_names)..head.columns).filter(|&at| named[at].is_none());
        if let Some(first) = unknown.next() {
            let (name, count) = (quoted(head.name(first)), unknown.count() + 1);
            notes.push(format!(
                "{place}: columns unknown in training were ignored: {count}, first {name}"
            ));
        }
        return Ok(named);
    };
    // Names may be respelt, as by another encoding, but none may contradict the positions.
    let agrees =
        |placed: &Matches| named.iter().zip(placed).all(|(by, at)| by.is_none() || by == at);
    let absence =
        format!("there is no column {}, as in the training data", quoted(&training[absent].name));
    match by_position(head, training, purpose, &mut Vec::new()) {
        Ok(placed) if agrees(&placed) => {
            notes.push(format!("{place}: {absence}, so columns were matched by position"));
            Ok(placed)
        }
        _ => Err(Error::data(place, absence)),
    }
}

/// Exact names pair up first. Columns of one name pair up in order.
fn by_name(head: &Head, training: &[Field]) -> Matches {
    let mut matches = vec![None; head.columns];
    let mut taken: Vec<bool> = training.iter().map(|field| field.role == Role::RowNames).collect();
    for key in [|name: &str| composed(name).into_owned(), folded] {
        let mut free: HashMap<String, VecDeque<usize>> = HashMap::new();
        for (at, field) in training.iter().enumerate().filter(|(at, _)| !taken[*at]) {
            free.entry(key(&field.name)).or_default().push_back(at);
        }
        for (column, matched) in matches.iter_mut().enumerate().skip(head.row_names.into()) {
            if matched.is_none() {
                *matched = free.get_mut(&key(head.name(column))).and_then(VecDeque::pop_front);
                if let Some(at) = *matched {
                    taken[at] = true;
                }
            }
        }
    }
    matches
}

/// The file may lack the row names, the dropped columns and, if it is not needed, the label.
fn by_position(
    head: &Head,
    training: &[Field],
    purpose: ReadFor,
    notes: &mut Vec<String>,
) -> Result<Matches> {
    use Role::{Dropped, Label, RowNames};
    let needs_label = purpose.test.is_some();
    const SHAPES: [(&[Role], &str); 5] = [
        (&[RowNames], "with no row names"),
        (&[RowNames, Label], "without the label"),
        (&[], "with row names"),
        (&[RowNames, Dropped], "without the dropped ones"),
        (&[RowNames, Dropped, Label], "without the label and the dropped ones"),
    ];
    let without = |absent: &[Role]| -> Vec<usize> {
        (0..training.len()).filter(|&at| !absent.contains(&training[at].role)).collect()
    };
    let found = head.columns - usize::from(head.row_names);
    let shapes = SHAPES.iter().filter(|(absent, _)| !(needs_label && absent.contains(&Label)));
    let mut fitting =
        shapes.map(|(absent, said)| (without(absent), said)).filter(|(it, _)| it.len() == found);
    let Some((columns, said)) = fitting.next() else {
        let columns = without(&[RowNames]);
        let expected = columns.len();
        // As in training, whatever follows the user, the item and the rating is ignored.
        if purpose.ratings && columns.iter().skip(found).all(|&at| training[at].role == Dropped) {
            let placed = (0..found).map(|at| columns.get(at).copied());
            return Ok(head.row_names.then_some(None).into_iter().chain(placed).collect());
        }
        let or = if needs_label {
            String::new()
        } else {
            format!(" or {} without the label,", expected.saturating_sub(1))
        };
        let cause =
            format!("expected {expected} columns, as in the training data,{or} but found {found}");
        return Err(Error::data(&head.place, cause));
    };
    if fitting.any(|(other, _)| other != columns) {
        notes.push(format!(
            "{}: the columns were taken for the training data's, {said}; a header would settle it",
            head.place
        ));
    }
    Ok(head.row_names.then_some(None).into_iter().chain(columns.into_iter().map(Some)).collect())
}
