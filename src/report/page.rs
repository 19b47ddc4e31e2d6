//! The report as one HTML file, with no script and nothing to fetch.

use std::io::{self, Write};

use super::explanations;
use super::figures::kind_of;
use crate::results::analysis::Analysis;
use crate::results::tables::{self, Table};
use crate::support::text::{counted, escaped};

/// A figure's file in `figures/`, and its SVG.
pub(super) struct Figure {
    pub file: String,
    pub svg: String,
    pub is_own: bool,
}

pub(super) fn write(
    out: &mut dyn Write,
    analysis: &Analysis,
    figures: &[Figure],
) -> io::Result<()> {
    let manifest = &analysis.manifest;
    let title = escaped(manifest.question.as_deref().unwrap_or(explanations::question(analysis)));
    writeln!(out, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">")?;
    writeln!(
        out,
        "<meta name=\"viewport\" content=\"width=device-width\">\n<title>{title}</title>"
    )?;
    writeln!(out, "<style>\n{}</style>\n<h1>{title}</h1>", include_str!("page.css"))?;

    let usual = format!("{}.svg", explanations::main_figure(analysis));
    let main = figures
        .iter()
        .position(|figure| figure.is_own)
        .or(figures.iter().position(|figure| figure.file == usual))
        .unwrap_or(0);
    let (answer, more) = analysis.findings.split_at(analysis.findings.len().min(1));
    answer
        .iter()
        .try_for_each(|answer| writeln!(out, "<p class=\"answer\">{}</p>", escaped(answer)))?;
    let (doubts, caveats) = analysis.caveats.split_at(analysis.doubts);
    doubts
        .iter()
        .try_for_each(|doubt| writeln!(out, "<p class=\"doubt\">{}</p>", escaped(doubt)))?;
    writeln!(out, "<div class=\"figures\">")?;
    figures.get(main).into_iter().try_for_each(|one| figure(out, one))?;
    writeln!(out, "<div class=\"terms\">")?;
    for (term, meaning) in explanations::terms(analysis) {
        writeln!(out, "<p><dfn>{term}</dfn> {}</p>", escaped(&meaning))?;
    }
    writeln!(out, "</div></div>")?;
    list(out, "findings", more)?;

    if !caveats.is_empty() {
        fold(
            out,
            &format!(
                "How far to trust this: {}",
                crate::support::text::counted(caveats.len(), "note")
            ),
            |out| list(out, "caveats", caveats),
        )?;
    }
    fold(out, "Tables", |out| {
        tables::main(analysis)
            .iter()
            .chain(&tables::further(analysis))
            .try_for_each(|one| table(out, one))
    })?;
    fold(out, "More figures", |out| {
        writeln!(out, "<div class=\"figures\">")?;
        figures
            .iter()
            .enumerate()
            .filter(|(at, _)| *at != main)
            .try_for_each(|(_, one)| figure(out, one))?;
        writeln!(out, "</div>")
    })?;
    fold(out, "Data, machine and command", |out| {
        list(out, "setting", &setting(analysis))?;
        if manifest.command.is_empty() {
            Ok(())
        } else {
            writeln!(out, "<pre>{}</pre>", escaped(&manifest.command))
        }
    })?;
    writeln!(out, "</html>")
}

fn fold(
    out: &mut dyn Write,
    heading: &str,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    writeln!(out, "<details><summary>{heading}</summary>")?;
    content(out)?;
    writeln!(out, "</details>")
}

fn figure(out: &mut dyn Write, Figure { file, svg, .. }: &Figure) -> io::Result<()> {
    let caption = explanations::caption(kind_of(file.trim_end_matches(".svg")));
    writeln!(
        out,
        "<figure>{svg}<figcaption>{caption} <code>figures/{}</code></figcaption></figure>",
        escaped(file)
    )
}

fn setting(analysis: &Analysis) -> Vec<String> {
    let mut lines = Vec::new();
    for cell in &analysis.cells {
        let (data, source) =
            (&cell.runs[0].data, cell.setting("data").unwrap_or("arrays".to_owned()));
        let features = data.features;
        let line = match &*data.label {
            "" => format!("{source}: an objective of {}", counted(features, "parameter")),
            label => format!(
                "{source}: {} of {}, with the label in {label}",
                counted(data.rows, "row"),
                counted(features, "feature")
            ),
        };
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines.extend((1..).zip(&analysis.machines).map(|(number, machine)| {
        format!(
            "Machine {number}: {}, {}; {} socket(s), {} physical and {} logical cores; {}; sgdlab {}",
            machine.cpu, machine.vector_level, machine.sockets, machine.physical_cores, machine.logical_cores, machine.system, machine.sgdlab
        )
    }));
    lines
}

fn list(out: &mut dyn Write, class: &str, items: &[String]) -> io::Result<()> {
    writeln!(out, "<ul class=\"{class}\">")?;
    items.iter().try_for_each(|item| writeln!(out, "<li>{}</li>", escaped(item)))?;
    writeln!(out, "</ul>")
}

fn table(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    let row = |tag: &str, cells: &[String]| {
        cells.iter().map(|cell| format!("<{tag}>{}</{tag}>", escaped(cell))).collect::<String>()
    };
    writeln!(
        out,
        "<table>\n<caption>{}</caption>\n<tr>{}</tr>",
        escaped(&table.title),
        row("th", &table.header)
    )?;
    table.rows.iter().try_for_each(|cells| writeln!(out, "<tr>{}</tr>", row("td", cells)))?;
    writeln!(out, "</table>")
}
