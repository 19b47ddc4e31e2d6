//! The `sgdlab` command.

mod cli;
mod text;
mod ulimit;

fn main() -> std::process::ExitCode {
    cli::main()
}
