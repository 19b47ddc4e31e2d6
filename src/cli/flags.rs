//! The library's settings, as flags.

use clap::{Arg, ArgAction, ArgMatches};

use crate::{Config, Setting};

pub fn for_settings() -> impl Iterator<Item = Arg> {
    Config::SETTINGS.iter().map(|setting| {
        let arg = Arg::new(setting.name).help(setting.help.trim().replace('`', ""));
        let flag = arg.clone().long(setting.name).help_heading(<&str>::from(setting.group));
        match setting.value {
            "DATA" => arg.value_name("DATA"),
            "" => flag.action(ArgAction::SetTrue),
            "FILE" => flag.value_name("FILE").value_hint(clap::ValueHint::FilePath),
            // So that the setting itself can say what is wrong with `--lr -1e-3`.
            value => flag.value_name(value).allow_hyphen_values(true),
        }
    })
}

/// The settings that were given, as typed.
pub fn given(matches: &ArgMatches) -> impl Iterator<Item = (&'static str, &str)> {
    Config::SETTINGS.iter().filter_map(|Setting { name, value, .. }| {
        let text = match *value {
            "" => matches.get_flag(name).then_some("true"),
            _ => matches.get_one::<String>(name).map(String::as_str),
        };
        Some((*name, text?))
    })
}

pub fn config(matches: &ArgMatches) -> crate::Result<Config> {
    given(matches).try_fold(Config::new(), |config, (name, text)| config.set(name, text))
}

pub fn json(help: &'static str) -> Arg {
    Arg::new("json").long("json").action(ArgAction::SetTrue).help(help).help_heading("Output")
}
