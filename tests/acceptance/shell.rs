//! Running the binary from a shell, for its redirections and limits.
#![cfg(unix)]

use assert_cmd::Command;

use crate::support::{Ran, Sandbox};

impl Sandbox {
    /// Runs `script`, in which `sgdlab` is the binary under test.
    pub fn shell(&self, script: &str) -> Ran {
        let script = format!("sgdlab() {{ \"$0\" \"$@\"; }}; {script}");
        let words = ["-c", &script, env!("CARGO_BIN_EXE_sgdlab")];
        Ran::of(Command::new("sh").current_dir(self.path("")).args(words))
    }
}
