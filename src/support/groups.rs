//! Grouping by a relation that gives no key to sort or hash.

/// Puts each item in the first group that it `joins`, or else in a new one. Their order is kept.
pub(crate) fn grouped<T>(
    items: impl IntoIterator<Item = T>,
    joins: impl Fn(&[T], &T) -> bool,
) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|group| joins(group, &item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}
