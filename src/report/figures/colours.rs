//! Which colour a name gets. It never depends on how the runs rank.

use crate::report::draw::Colour;

/// Okabe and Ito's colours, without the yellow that is faint on white, and then four of Paul Tol's.
const COLOURS: [u32; 10] = [
    0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x882255, 0x999933, 0x332288,
    0x44aa99,
];

/// A built-in choice has the colour of its place in its list, in every study.
const USUAL: [&[&str]; 5] = [
    &[
        "sgd", "adam", "adagrad", "momentum", "rmsprop", "nesterov", "adadelta", "adamax", "nadam",
        "amsgrad",
    ],
    &["serial", "hogwild", "sync", "async", "ssp"],
    &["plain", "scaffold", "fedprox", "gossip", "easgd", "tracking", "malenia", "saga"],
    &["none", "top-k", "sign", "qsgd", "rand-k"],
    &["training", "test", "validation"],
];

/// A colour for each name. They differ, unless there are more than ten.
pub(super) fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<Colour> {
    let mut is_taken = [false; COLOURS.len()];
    let mut usual = |name: &str| {
        let word = name.split([':', ',', ' ']).next().unwrap_or_default().to_lowercase();
        let place = USUAL.iter().find_map(|list| list.iter().position(|own| *own == word))?;
        (!std::mem::replace(&mut is_taken[place], true)).then_some(place)
    };
    let places: Vec<Option<usize>> = names.into_iter().map(&mut usual).collect();
    let mut free =
        (0..COLOURS.len()).filter(|place| !is_taken[*place]).chain((0..COLOURS.len()).cycle());
    places
        .into_iter()
        .map(|place| Colour(COLOURS[place.or_else(|| free.next()).unwrap_or(0)]))
        .collect()
}
