//! Which colour a name gets. It never depends on how the runs rank.

use crate::report::draw::Colour;

/// Okabe and Ito's colours, without the yellow that is faint on white, then four of Paul Tol's, and a grey.
const COLOURS: [u32; 11] = [
    0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x882255, 0x999933, 0x332288,
    0x44aa99, 0x444444,
];

/// A built-in choice has the colour of its place in its list, in every study.
const USUAL: [&[&str]; 5] = [
    &[
        "sgd", "adam", "adagrad", "momentum", "rmsprop", "nesterov", "adadelta", "adamax", "nadam",
        "amsgrad", "newton",
    ],
    &["serial", "hogwild", "sync", "async", "ssp", "round-robin", "conflict-free"],
    &["plain", "scaffold", "fedprox", "gossip", "easgd", "tracking", "malenia", "saga", "svrg"],
    &["none", "top-k", "sign", "qsgd", "rand-k"],
    &["training", "test", "validation"],
];

/// A colour for each name. They all differ.
pub(super) fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<Colour> {
    let mut is_taken = [false; COLOURS.len()];
    let mut usual = |name: &str| {
        let word = name.split([':', ',', ' ']).next().unwrap_or_default().to_lowercase();
        let place = USUAL.iter().find_map(|list| list.iter().position(|own| *own == word))?;
        (!std::mem::replace(&mut is_taken[place], true)).then_some(place)
    };
    let places: Vec<Option<usize>> = names.into_iter().map(&mut usual).collect();
    let spare = (0..COLOURS.len()).filter(|place| !is_taken[*place]).map(|place| COLOURS[place]);
    // Multiples of the golden ratio never come back to a hue.
    let hues = (0..).map(|at| {
        let [r, g, b] =
            colorous::RAINBOW.eval_continuous((f64::from(at) * 0.618_034).fract()).into_array();
        u32::from_be_bytes([0, r, g, b])
    });
    let mut free = spare.chain(hues);
    let colour = |place: Option<usize>| place.map(|at| COLOURS[at]).or_else(|| free.next());
    places.into_iter().filter_map(colour).map(Colour).collect()
}
