//! A data set's profile, for people.

use std::io::{self, Write};

use crate::support::text::{counted, figure, significant};
use crate::{Labels, Profile, Scales, Sparsity};

const SHOWN_CLASSES: usize = 10;
const ADVICE_WIDTH: usize = 96;

pub fn write(out: &mut dyn Write, profile: &Profile) -> io::Result<()> {
    let lines = [
        ("data", shape(profile)),
        ("labels", labels(&profile.labels)),
        ("classes", classes(profile)),
        ("columns", columns(&profile.scales)),
        ("rows", norms(&profile.scales)),
        ("condition", conditioning(profile)),
        ("non-zeros", nonzeros(profile)),
        ("overlap", overlap(&profile.sparsity)),
    ];
    for (heading, line) in lines.iter().filter(|(_, line)| !line.is_empty()) {
        writeln!(out, "{heading:>9}  {line}")?;
    }
    for advice in &profile.advice {
        writeln!(out, "\n{}", textwrap::fill(advice, wrapping()))?;
    }
    Ok(())
}

/// Flags are not to be broken at their hyphens.
fn wrapping() -> textwrap::Options<'static> {
    textwrap::Options::new(ADVICE_WIDTH).word_splitter(textwrap::WordSplitter::NoHyphenation)
}

fn percent(share: f64) -> String {
    format!("{}%", figure(100.0 * share))
}

fn shape(profile: &Profile) -> String {
    format!(
        "{}{}: {}, {}, stored {}{}",
        profile.data,
        if profile.synthetic { " (synthetic)" } else { "" },
        counted(profile.rows, "row"),
        counted(profile.features, "feature"),
        if profile.sparse { "sparse" } else { "dense" },
        profile
            .test_rows
            .map(|rows| format!("; {}", counted(rows, "test row")))
            .unwrap_or_default()
    )
}

fn labels(labels: &Labels) -> String {
    // Labels with a large offset need more digits before they differ.
    let shared_digits = labels.mean.zip(labels.deviation).filter(|(_, deviation)| *deviation > 0.0);
    let shared_digits =
        shared_digits.map_or(0, |(mean, deviation)| (mean.abs() / deviation).log10() as usize);
    let digits = (shared_digits + 4).clamp(6, 17);
    let figures = [
        (labels.smallest, digits),
        (labels.largest, digits),
        (labels.mean, digits),
        (labels.deviation, 6),
    ];
    match figures.map(|(value, digits)| value.map(|value| significant(value, digits))) {
        [Some(smallest), Some(largest), Some(mean), Some(deviation)] => format!(
            "{}: from {smallest} to {largest}, mean {mean}, deviation {deviation}",
            labels.column
        ),
        _ => format!("{}: text", labels.column),
    }
}

fn classes(profile: &Profile) -> String {
    let classes = &profile.labels.classes;
    let spell = |(name, rows): &(String, usize)| {
        format!("{} ({})", name.escape_debug(), percent(*rows as f64 / profile.rows as f64))
    };
    let mut shown: Vec<String> = classes.iter().take(SHOWN_CLASSES).map(spell).collect();
    if classes.len() > SHOWN_CLASSES {
        shown.push(format!("and {} more", classes.len() - SHOWN_CLASSES));
    }
    shown.join(", ")
}

fn columns(scales: &Scales) -> String {
    format!(
        "deviations from {} to {}, median {}; largest mean {}; {}",
        figure(scales.smallest_deviation),
        figure(scales.largest_deviation),
        figure(scales.median_deviation),
        figure(scales.largest_mean),
        counted(scales.constant_columns, "constant column")
    )
}

fn norms(scales: &Scales) -> String {
    let (median, largest) = (scales.median_squared_norm, scales.largest_squared_norm);
    format!("squared norms: median {}, largest {}", figure(median), figure(largest))
}

fn conditioning(profile: &Profile) -> String {
    match &profile.conditioning {
        Some(conditioning) => format!(
            "the condition number is {} once centered, and {} once standardized; rank {}",
            conditioning.centered.map_or("over 1e14".to_owned(), figure),
            figure(conditioning.standardized),
            conditioning.rank
        ),
        None if profile.scales.constant_columns == profile.features => "no column varies".into(),
        None => "not measured at this size".into(),
    }
}

fn nonzeros(profile: &Profile) -> String {
    let sparsity = &profile.sparsity;
    format!(
        "{} of the values; {} a row, {} in the largest; the busiest column is in {} of the rows",
        percent(sparsity.density),
        figure(sparsity.nonzeros as f64 / profile.rows as f64),
        sparsity.largest_row,
        percent(sparsity.busiest_column)
    )
}

fn overlap(sparsity: &Sparsity) -> String {
    format!(
        "a row shares a column with {} of the others, at worst {} (among {})",
        percent(sparsity.overlap),
        percent(sparsity.largest_overlap),
        counted(sparsity.sampled_rows, "sampled row")
    )
}
