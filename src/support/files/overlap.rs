//! Refusing a command that would write over its own input, or write one file twice.

use std::path::{Path, PathBuf};

use super::target::{STDERR, STDIN, STDOUT, Target, is_same_file};
use crate::support::error::{Result, refuse};

/// The files that a command reads and writes, each with its role, such as "--test".
#[derive(Clone, Debug, Default)]
pub(crate) struct Files {
    pub(crate) inputs: Vec<(String, PathBuf)>,
    outputs: Vec<(String, PathBuf)>,
}

impl Files {
    /// Adds a file that is read. The path `-` is standard input.
    #[must_use]
    pub fn input(mut self, role: &str, path: impl AsRef<Path>) -> Self {
        let path = if path.as_ref() == Path::new("-") { Path::new(STDIN) } else { path.as_ref() };
        if self.inputs.iter().all(|(_, known)| known != path) {
            self.inputs.push((role.to_owned(), path.to_owned()));
        }
        self
    }

    /// Adds a file that is written.
    #[must_use]
    pub fn output(mut self, role: &str, path: impl AsRef<Path>) -> Self {
        self.outputs.push((role.to_owned(), path.as_ref().to_owned()));
        self
    }

    /// Fails if an output is the same file as an input, as another output, or as the file that
    /// standard output or standard error goes to. Links are followed, and outputs need not exist yet.
    pub fn check(&self) -> Result<()> {
        let named = |(role, path): &(String, PathBuf)| match path.to_str() {
            Some(STDIN | STDOUT | STDERR) => role.clone(),
            _ => format!("{role} ({})", path.display()),
        };
        let printed = [("standard output", STDOUT), ("standard error", STDERR)]
            .map(|(role, path)| (role.to_owned(), PathBuf::from(path)));
        // A path that cannot be written at all gets its own error when that is tried.
        let targets: Vec<_> = self.outputs.iter().map(|(_, path)| Target::of(path).ok()).collect();
        for (at, output) in self.outputs.iter().enumerate() {
            let is_output =
                |(_, path): &&(String, PathBuf)| path.is_file() && is_same_file(path, &output.1);
            if let Some(input) = self.inputs.iter().find(is_output) {
                let (output, input) = (named(output), named(input));
                refuse!("{output} would overwrite {input}; write to another path");
            }
            // Devices and descriptors take one output after another, and lose neither.
            let Some(Target::File(file)) = &targets[at] else { continue };
            let others =
                self.outputs.iter().zip(&targets).enumerate().filter(|(own, _)| *own != at);
            let mut clashes = others.filter_map(|(_, (other, target))| {
                let is_same_path = matches!(target, Some(Target::File(path)) if path == file);
                (is_same_path || is_output(&other)).then_some(other)
            });
            if let Some(other) = clashes.next().or(printed.iter().find(is_output)) {
                let (output, other) = (named(output), named(other));
                refuse!("{output} and {other} are the same file; give each its own path");
            }
        }
        Ok(())
    }
}
