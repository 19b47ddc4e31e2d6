//! Flags that are given more than once. The last value counts, so that a script can override its own.

use std::ffi::OsString;

use clap::{ArgAction, Command};

use super::{console, ranks};
use crate::support::text::printable;

/// Names each value on the command line that a later one replaces.
pub fn warn(args: &[OsString]) {
    let Ok(matches) = super::parse(keeping_all(super::command()), args) else { return };
    let (mut command, mut matches) = (&super::command(), &matches);
    while let Some((name, inner)) = matches.subcommand() {
        (command, matches) = (command.find_subcommand(name).expect("clap matched it"), inner);
    }
    for flag in command.get_arguments().filter(|_| ranks::is_leader()) {
        let (Some(name), Some(values)) = (flag.get_long(), matches.get_raw(flag.get_id().as_str()))
        else {
            continue;
        };
        let values: Vec<_> = values.map(|value| printable(&value.to_string_lossy())).collect();
        if let [dropped @ .., last] = &values[..]
            && !dropped.is_empty()
        {
            console::say(format_args!(
                "warning: --{name} is given {} times, and only the last counts: '{last}' replaces '{}'",
                values.len(),
                dropped.join("' and '")
            ));
        }
    }
}

fn keeping_all(command: Command) -> Command {
    let command = command.mut_args(|arg| match arg.get_action() {
        ArgAction::Set if !arg.is_positional() => arg.action(ArgAction::Append),
        _ => arg,
    });
    command.mut_subcommands(keeping_all)
}
