//! The `sgdlab` command. Only what concerns the whole process is here.

use std::env;
use std::process::{self, ExitCode};

fn main() -> ExitCode {
    // If no handler can be set, Ctrl-C still ends the process.
    let _ = ctrlc::set_handler(|| {
        if let Some(code) = sgdlab::cli::interrupt() {
            process::exit(code.into());
        }
    });
    sgdlab::cli::run(env::args_os().skip(1)).into()
}
