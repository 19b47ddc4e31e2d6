//! The commands in the README and the manual.

use std::path::Path;

use assert_cmd::Command;

use crate::support::{Ran, Sandbox, files_under};

/// Each `sgdlab` command in a block of code, with the lines shown below it.
fn commands(page: &str) -> Vec<(String, Vec<&str>)> {
    let mut commands: Vec<(String, Vec<&str>)> = Vec::new();
    for block in page
        .split("```")
        .skip(1)
        .step_by(2)
        .filter(|block| block.starts_with("sh") || block.starts_with("console"))
    {
        let (mut is_continued, before) = (false, commands.len());
        for line in block.lines().skip(1) {
            let words = line.split(" # ").next().unwrap().trim_end_matches('\\');
            match (
                words.trim_start_matches("$ ").strip_prefix("sgdlab "),
                commands[before..].last_mut(),
            ) {
                (_, Some(last)) if is_continued => last.0 += words,
                (Some(command), _) => commands.push((command.to_owned(), Vec::new())),
                (None, Some(last)) if block.starts_with("console") => last.1.push(line),
                _ => {}
            }
            is_continued = line.ends_with('\\');
        }
    }
    commands
}

/// The figures shown depend on the machine, but the words around them must be the program's.
fn check(page: &str, fewest: usize) {
    let (sandbox, root) = (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    for folder in ["examples", "experiments"] {
        for name in files_under(&root.join(folder)) {
            std::fs::create_dir_all(sandbox.path(folder).join(&name).parent().unwrap()).unwrap();
            std::fs::copy(root.join(folder).join(&name), sandbox.path(folder).join(&name)).unwrap();
        }
    }
    let commands = commands(page);
    assert!(commands.len() >= fewest, "{commands:?}");
    for (line, shown) in commands {
        let line = line.replace(" --repeats 3", "");
        let mut command: Command = sandbox.command("");
        command.args(line.split('"').enumerate().flat_map(|(at, part)| {
            if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }
        }));
        // The slow studies are cut down.
        let is_cut = line.starts_with("scale") || line.starts_with("run");
        command.args(if is_cut {
            &["--repeats", "1", "--limit", "2000", "--epochs", "3"][..]
        } else {
            &[]
        });
        let ran = Ran::of(&mut command);
        assert_eq!(ran.code, 0, "{line}: {}", ran.err);
        let said = ran.out + &ran.err;
        let first_words = shown
            .iter()
            .filter_map(|line| line.split_whitespace().next())
            .filter(|word| word.chars().all(char::is_alphabetic));
        first_words
            .for_each(|word| assert!(said.contains(word), "{line}: '{word}' is not in {said}"));
    }
}

#[test]
fn the_readmes_commands_run() {
    check(include_str!("../../README.md"), 4);
}

#[test]
fn the_tutorials_commands_run() {
    check(include_str!("../../docs/tutorial.md"), 10);
}

#[test]
fn the_commands_of_the_pages_that_teach_run() {
    check(include_str!("../../docs/measurement.md"), 3);
    check(include_str!("../../docs/optimizers.md"), 7);
    check(include_str!("../../docs/strategies.md"), 5);
    check(include_str!("../../docs/studies.md"), 3);
    check(include_str!("../../docs/reports.md"), 3);
}
