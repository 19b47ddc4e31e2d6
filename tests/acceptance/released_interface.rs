//! The flags and the output fields of the first release are all still there.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sgdlab::Network;

use crate::support::{Sandbox, files_under, released_commands, stored};

/// `flags.txt` has a line for each subcommand. A flag that ends in `=` takes a value.
#[test]
fn every_flag_is_still_there() {
    for line in stored("flags.txt").lines() {
        let (command, flags) = line.split_once(':').unwrap();
        let ran = Sandbox::new().run(&format!("{command} --help"));
        assert_eq!(ran.code, 0, "{command}: {}", ran.err);
        let mut found = BTreeSet::new();
        // A description's further lines are indented more than a flag is.
        for line in ran.out.lines().filter(|line| !line.starts_with("       ")) {
            let usage = line.trim().split("  ").next().unwrap().replace(" <", "= <");
            found.extend(usage.split([' ', ',']).map(str::to_owned));
        }
        let lost = Vec::from_iter(flags.split_whitespace().filter(|flag| !found.contains(*flag)));
        assert!(lost.is_empty(), "sgdlab {command} has lost {lost:?}");
    }
}

/// The path of every field, with its type. Null stands for an unknown value of any type.
fn fields(value: &Value, path: &str) -> BTreeSet<(String, &'static str)> {
    let (kind, mut found) = match value {
        Value::Object(map) => {
            let inner =
                map.iter().flat_map(|(name, value)| fields(value, &format!("{path}.{name}")));
            ("object", inner.collect())
        }
        Value::Array(items) => {
            ("array", items.iter().flat_map(|item| fields(item, &format!("{path}[]"))).collect())
        }
        Value::String(_) => ("string", BTreeSet::new()),
        Value::Number(_) => ("number", BTreeSet::new()),
        Value::Bool(_) => ("boolean", BTreeSet::new()),
        Value::Null => ("null", BTreeSet::new()),
    };
    found.insert((path.to_owned(), kind));
    found
}

fn assert_has_fields(now: &str, then: &str, file: &str) {
    let [now, then] = [now, then].map(|text| fields(&serde_json::from_str(text).unwrap(), ""));
    for (path, kind) in then {
        let fits = |new: &(String, &str)| {
            new.0 == path && (new.1 == kind || [new.1, kind].contains(&"null"))
        };
        assert!(now.iter().any(fits), "{file} has lost the {kind} {path}");
    }
}

#[test]
fn the_same_commands_write_every_field_and_column() {
    let sandbox = Sandbox::with_released_files();
    let is_output =
        |name: &String| ["runs/", "studies/", "info-"].iter().any(|at| name.starts_with(at));
    let mut outputs = files_under(&sandbox.path(""));
    outputs.retain(is_output);
    // A timing takes over a second, so only one is made again.
    let slow = Vec::from_iter(outputs.iter().filter(|name| name.contains("/timing/")).skip(1));
    for name in outputs.iter().filter(|name| !slow.contains(name)) {
        std::fs::remove_file(sandbox.path(name)).unwrap();
    }
    for (command, output) in released_commands() {
        let ran = sandbox.run(&command);
        assert_eq!(ran.code, 0, "{command}: {}", ran.err);
        sandbox.write(&output, ran.out);
    }
    for name in &outputs {
        let (now, then) = (sandbox.read(name), stored(name));
        if name.ends_with(".json") {
            assert_has_fields(&now, &then, name);
        } else if name.ends_with(".csv") {
            let [now, then] = [&now, &then].map(|text| text.lines().next().unwrap().split(','));
            let now = Vec::from_iter(now);
            let lost = Vec::from_iter(then.filter(|column| !now.contains(column)));
            assert!(lost.is_empty(), "{name} has lost the columns {lost:?}");
        }
    }
}

/// Only a build with MPI writes them.
#[test]
fn the_fields_of_an_mpi_run_keep_their_names() {
    let then = json!({
        "ranks": 2, "bytes_sent": 640, "computing": 0.5, "communicating": 0.25, "waiting": 0.125,
        "compute": "fixed", "latency": "5us", "bandwidth": "1Gbit",
    });
    let network: Network = serde_json::from_value(then.clone()).unwrap();
    assert_has_fields(&serde_json::to_string(&network).unwrap(), &then.to_string(), "network");
}
