//! A study's table for a paper: LaTeX, Markdown or CSV.

use std::collections::BTreeSet;

use super::factors::{distinguishing, label, shared};
use super::quantities::{Datum, OF_A_DELAY, Quantities};
use super::selection::{self, Best};
use super::sheets::inert;
use crate::support::choice::words;
use crate::support::error::{Result, refuse};
use crate::support::text::{printable, significant};

words! {
    /// How [`Report::table`](crate::Report::table) writes its table.
    TableFormat, "table format" {
        /// With pipes, as GitHub reads it.
        Markdown,
        /// A `tabular` that needs no package.
        Latex,
        /// With all the digits, and the columns' own names.
        Csv,
    }
}

/// Those that no cell has are left out.
const USUAL_COLUMNS: &[&str] = &[
    "name",
    "lr",
    "epochs-to-target",
    "seconds-to-target",
    "bytes-to-target",
    "tail-gap",
    "validation",
    "test",
];
/// A speed-up has timings of its own, so the seconds to the target would not divide to give it.
const SCALING_COLUMNS: &[&str] =
    &["name", "speedup", "statistical-speedup", "hardware-speedup", "bottleneck"];

pub(crate) fn table(
    quantities: &Quantities<'_>,
    only: &[&str],
    best: &[&str],
    format: TableFormat,
    columns: &[&str],
) -> Result<String> {
    let analysis = quantities.analysis;
    let scaled: Vec<usize> =
        analysis.scaling.iter().flat_map(|series| &series.points).map(|point| point.cell).collect();
    let usual = if scaled.is_empty() { USUAL_COLUMNS } else { SCALING_COLUMNS };
    let names: Vec<String> = match columns {
        [] => usual
            .iter()
            .chain(&analysis.measures())
            .filter_map(|name| quantities.resolve("columns", name).ok())
            .collect(),
        _ => {
            columns.iter().map(|name| quantities.resolve("columns", name)).collect::<Result<_>>()?
        }
    };
    let apart = |name: String| match &*name {
        "test" | "validation" if quantities.has_both_scores() => {
            vec![format!("{name}-rmse"), format!("{name}-accuracy")]
        }
        _ => vec![name],
    };
    let names: Vec<String> = names.into_iter().flat_map(apart).collect();
    if quantities.has_both_scores() && names.iter().any(|name| name == "train") {
        refuse!(
            "--columns: train is an RMSE for some of these runs and an accuracy for others, which cannot share a column"
        );
    }
    let is_by_delay = names.iter().any(|name| OF_A_DELAY.contains(&name.as_str()));
    let cells: Vec<usize> = if is_by_delay {
        (0..analysis.cells.len()).collect()
    } else if !scaled.is_empty() && names.iter().any(|name| name.ends_with("speedup")) {
        scaled
    } else {
        analysis.ranking()
    };
    let chosen = selection::chosen(quantities, &cells, &[], only)?;
    let Best { cells, edge, .. } = selection::best(quantities, &chosen, best)?;
    let factors = distinguishing(quantities, &cells, &[]);
    let value = |place: usize, name: &str| match name {
        "name" => {
            let (cell, short) =
                (quantities.cell(cells[place]), label(&factors.iter().collect::<Vec<_>>(), place));
            Some(Datum::Text(if short.is_empty() {
                cell.title.clone().unwrap_or(cell.name.clone())
            } else {
                short
            }))
        }
        _ => quantities.value(cells[place], name),
    };
    let mut rows: Vec<Vec<Option<Datum>>> = (0..cells.len())
        .map(|place| names.iter().map(|name| value(place, name)).collect())
        .collect();
    if is_by_delay {
        // The cells of one delay differ only by step size, and share such a figure.
        let mut seen = BTreeSet::new();
        rows.retain(|row| {
            seen.insert(row.iter().map(|value| value.as_ref().map(Datum::text)).collect::<Vec<_>>())
        });
    }
    if format == TableFormat::Csv {
        return Ok(csv(&names, &rows));
    }
    let is_latex = format == TableFormat::Latex;
    let escape = if is_latex { latex } else { markdown };
    let spell = |(name, value): (&String, &Option<Datum>)| match value {
        None => "-".to_owned(),
        Some(Datum::Text(text)) => escape(text),
        Some(Datum::Number(range)) if !range.median.is_finite() => {
            if name.contains("target") || name == "speedup" { "missed" } else { "diverged" }
                .to_owned()
        }
        Some(Datum::Number(range)) => {
            let digits = if Quantities::is_given(name) {
                7
            } else if matches!(
                name.split('-').next(),
                Some("test" | "validation" | "train" | "objective")
            ) {
                4
            } else {
                3
            };
            let text = significant(range.median, digits);
            match text.split_once('e') {
                Some((lead, power)) if is_latex => format!("${lead} \\times 10^{{{power}}}$"),
                _ if is_latex => text.replace('-', "$-$"),
                _ => text,
            }
        }
    };
    let header: Vec<String> = names.iter().map(|name| escape(&quantities.label(name))).collect();
    let is_text = |at: usize| rows.iter().any(|row| matches!(row[at], Some(Datum::Text(_))));
    let body = rows.iter().map(|row| names.iter().zip(row).map(spell).collect::<Vec<_>>());
    let medians = format!(
        "Medians of the repeats. The target is {}.",
        quantities.cell(cells[0]).target_in_words()
    );
    let common = Some(shared(quantities, &cells))
        .filter(|shared| !shared.is_empty())
        .map(|shared| format!("All have {shared}."));
    let edge = edge.map(|edge| format!("Note that {edge}."));
    let notes =
        [medians].into_iter().chain(common).chain(edge).chain(analysis.caveats.iter().cloned());
    Ok(if is_latex {
        let line = |cells: Vec<String>| format!("{} \\\\\n", cells.join(" & "));
        let alignment: String =
            (0..names.len()).map(|at| if is_text(at) { 'l' } else { 'r' }).collect();
        let (header, body, notes) = (
            line(header),
            body.map(line).collect::<String>(),
            notes.map(|note| format!("% {}\n", latex(&note))).collect::<String>(),
        );
        format!(
            "{notes}\\begin{{tabular}}{{{alignment}}}\n\\hline\n{header}\\hline\n{body}\\hline\n\\end{{tabular}}\n"
        )
    } else {
        let rule =
            (0..names.len()).map(|at| if is_text(at) { "---" } else { "--:" }.to_owned()).collect();
        let lines: String = [header, rule]
            .into_iter()
            .chain(body)
            .map(|cells| format!("| {} |\n", cells.join(" | ")))
            .collect();
        format!("{lines}\n{}\n", markdown(&notes.collect::<Vec<_>>().join(" ")))
    })
}

fn csv(names: &[String], rows: &[Vec<Option<Datum>>]) -> String {
    let spell = |value: &Option<Datum>| match value {
        Some(Datum::Text(text)) => inert(text),
        Some(Datum::Number(range)) if range.median.is_finite() => range.median.to_string(),
        _ => String::new(),
    };
    let header = names.iter().map(|name| inert(name.rsplit('.').next().unwrap_or(name))).collect();
    let mut sheet = csv::Writer::from_writer(Vec::new());
    for record in
        [header].into_iter().chain(rows.iter().map(|row| row.iter().map(spell).collect::<Vec<_>>()))
    {
        sheet.write_record(record).expect("it writes to memory");
    }
    String::from_utf8_lossy(&sheet.into_inner().unwrap_or_default()).into_owned()
}

fn markdown(text: &str) -> String {
    let escape = |letter: char| match letter {
        '<' => "&lt;".to_owned(),
        '&' => "&amp;".to_owned(),
        _ if "\\|*_[]`~$#".contains(letter) => format!("\\{letter}"),
        _ => letter.to_string(),
    };
    printable(text).chars().map(escape).collect()
}

/// LaTeX's names for α to ω.
pub(crate) const GREEK: [&str; 25] = [
    "\\alpha",
    "\\beta",
    "\\gamma",
    "\\delta",
    "\\epsilon",
    "\\zeta",
    "\\eta",
    "\\theta",
    "\\iota",
    "\\kappa",
    "\\lambda",
    "\\mu",
    "\\nu",
    "\\xi",
    "o",
    "\\pi",
    "\\rho",
    "\\varsigma",
    "\\sigma",
    "\\tau",
    "\\upsilon",
    "\\phi",
    "\\chi",
    "\\psi",
    "\\omega",
];

/// Plain LaTeX knows few letters beyond ASCII. The rest are written as their code points, so that it always compiles.
fn latex(text: &str) -> String {
    let escape = |letter: char| match letter {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{letter}"),
        '\\' => "\\textbackslash{}".to_owned(),
        '~' => "\\textasciitilde{}".to_owned(),
        '^' => "\\textasciicircum{}".to_owned(),
        '<' => "\\textless{}".to_owned(),
        '>' => "\\textgreater{}".to_owned(),
        '|' => "\\textbar{}".to_owned(),
        '"' => "''".to_owned(),
        // The first two would be read as part of the line break before them.
        '[' | '*' | '`' => format!("{{{letter}}}"),
        'α'..='ω' => format!("${}$", GREEK[letter as usize - 'α' as usize]),
        ' '..='~' | '–' | '—' | '‘' | '’' | '“' | '”' | 'µ' | '°' | '±' => {
            letter.to_string()
        }
        'À'..='ÿ' if !"ÐÞðþ".contains(letter) => letter.to_string(),
        _ => format!("{{[U+{:04X}]}}", u32::from(letter)),
    };
    printable(text).chars().map(escape).collect::<String>().replace("--", "-{}-")
}
