//! Files as the first release wrote them. They must always open: never regenerate or edit them.

use serde::Serialize;
use serde_json::Value;
use sgdlab::{Config, Fitted, Outcome, Record, Report};

use crate::support::{Ran, Sandbox, assert_close, files_under, fixture, released_commands, stored};

fn stored_json(name: &str) -> Value {
    serde_json::from_str(&stored(name)).unwrap()
}

fn stored_files(ending: &str) -> Vec<String> {
    let mut names = files_under(fixture("format-1").as_ref());
    names.retain(|name| name.ends_with(ending));
    assert!(!names.is_empty(), "{ending}");
    names
}

/// The files name their data by a relative path.
fn run_beside_them(line: &str) -> Ran {
    Ran::of(Sandbox::new().command(line).current_dir(fixture("format-1")))
}

fn assert_keeps(now: &Value, then: &Value, place: &str) {
    match then {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, then)| assert_keeps(&now[name], then, &format!("{place}.{name}"))),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, then)| assert_keeps(&now[at], then, place))
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

#[test]
fn models_predict_as_they_did() {
    let plain = [("linear", "rows"), ("mlp", "rows"), ("softmax", "rows"), ("mf", "ratings")]
        .map(|(model, rows)| (format!("predict {model}.json {rows}.csv"), format!("{model}.txt")));
    for (command, output) in released_commands().into_iter().chain(plain) {
        if !command.starts_with("predict") {
            continue;
        }
        let (ran, wanted) = (run_beside_them(&command), stored(&output));
        let numbers = |text: &str| text.lines().map(str::parse).collect::<Result<Vec<f64>, _>>();
        match numbers(&wanted) {
            Ok(wanted) => assert_close(&numbers(&ran.out).unwrap(), &wanted, 1e-4, &command),
            Err(_) => assert_eq!(ran.out, wanted, "{}", ran.err),
        }
    }
}

#[test]
fn results_models_and_records_open_whole() {
    fn assert_whole(opened: impl Serialize, name: &str) {
        let now = serde_json::from_str(&serde_json::to_string(&opened).unwrap()).unwrap();
        assert_keeps(&now, &stored_json(name), name);
    }
    let path = |name: &str| fixture(&format!("format-1/{name}"));
    for name in stored_files("result.json") {
        let outcome: Outcome = serde_json::from_str(&stored(&name)).unwrap();
        Config::from_json(&outcome.config).unwrap().check().unwrap();
        assert_whole(outcome, &name);
    }
    let plain = ["linear", "mlp", "softmax", "mf"].map(|model| format!("{model}.json"));
    for name in stored_files("model.json").into_iter().chain(plain) {
        assert_whole(Fitted::load(path(&name)).unwrap(), &name);
    }
    for name in stored_files("record.json") {
        let sandbox = Sandbox::new();
        Record::load(path(&name)).unwrap().save(sandbox.path("copy")).unwrap();
        assert_whole(serde_json::from_str::<Value>(&sandbox.read("copy")).unwrap(), &name);
    }
}

fn assert_same_end(now: &Value, then: &Value, is_replay: bool, case: &str) {
    for field in ["/staleness/histogram", "/final/updates", "/data"] {
        assert_keeps(now.pointer(field).unwrap(), then.pointer(field).unwrap(), case);
    }
    // A network ignores `--vector-level`, and the functions of other systems round differently.
    // Only a record keeps its preparation, which has since come to keep more digits.
    let is_exact = is_replay
        && then["config"]["vector-level"] == "portable"
        && then["config"]["model"] == "linear"
        && then["config"]["loss"] == "squared";
    let [now, then] = [now, then].map(|result| result["final"]["objective"].as_f64().unwrap());
    assert_close(&[now], &[then], then * if is_exact { 1e-12 } else { 1e-5 }, case);
}

#[test]
fn records_replay_to_their_runs_results() {
    for record in stored_files("record.json") {
        // A replay of Hogwild has no races, so it is held to the release's replay.
        let result = if record.contains("hogwild") { "replay" } else { "result" };
        let now = run_beside_them(&format!("train --replay {record} --json")).json();
        assert_same_end(&now, &stored_json(&record.replace("record", result)), true, &record);
    }
}

#[test]
fn the_settings_of_a_deterministic_result_repeat_it() {
    // These have since been corrected: unequal shards, sparse L2, and a network's units. Their records still replay.
    let corrected =
        ["ssp", "sparse", "ratings", "local-steps"].map(|run| format!("runs/{run}.result.json"));
    for name in stored_files("result.json").into_iter().filter(|name| !corrected.contains(name)) {
        let then = stored_json(&name);
        if then["simulated"] == false && then["config"]["strategy"] != "sync" {
            continue;
        }
        let mut config = then["config"].as_object().unwrap().clone();
        for (_, file) in
            config.iter_mut().filter(|(name, _)| ["data", "test"].contains(&name.as_str()))
        {
            *file = fixture(&format!("format-1/{}", file.as_str().unwrap())).into();
        }
        let now = sgdlab::train(&Config::from_json(&config).unwrap()).unwrap().outcome;
        assert_same_end(&serde_json::to_value(now).unwrap(), &then, false, &name);
    }
}

/// Reports on a stored study, then repeats the command that made it.
fn assert_resumes(command: &str, folder: &str) {
    let sandbox = Sandbox::with_released_files();
    let cells = || Report::load(sandbox.path(folder)).unwrap().cells().len();
    let runs = files_under(&sandbox.path(folder).join("runs"));
    assert_eq!(
        (sandbox.run(&format!("report {folder}")).code, cells()),
        (0, runs.len()),
        "{folder}"
    );
    let ran = sandbox.run(command);
    assert_eq!((ran.code, cells()), (0, runs.len()), "{command}: {}", ran.err);
    assert!(
        ran.err.contains("made again") && !ran.out.contains("Outdated"),
        "{command}: {}",
        ran.err
    );
    for run in runs {
        let old = sandbox.read(&format!("{folder}/superseded/{run}"));
        assert_eq!(old, stored(&format!("{folder}/runs/{run}")));
    }
    assert!(sandbox.run(command).err.contains("every run was already in the folder"));
}

fn command_of(folder: &str) -> String {
    let mut commands = released_commands().into_iter();
    commands.find(|(_, output)| *output == format!("{folder}.json")).unwrap().0
}

#[test]
fn studies_open_whole_and_resume_with_new_runs() {
    let made_by_flags =
        ["studies/compare", "studies/scale", "studies/staleness", "studies/no-intercept"]
            .map(|folder| (command_of(folder), folder));
    let made_by_a_file = ("run experiment.toml --out study".to_owned(), "study");
    for (command, folder) in made_by_flags.into_iter().chain([made_by_a_file]) {
        assert_resumes(&command, folder);
    }
    let report = Report::load(fixture("format-1/study")).unwrap().to_string();
    assert!(report.contains("GD") && report.contains("delayed"), "{report}");
}

#[test]
fn files_that_a_windows_shell_or_editor_saved_open_too() {
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for encode in [utf16, String::into_bytes] as [fn(String) -> Vec<u8>; 2] {
        let sandbox = Sandbox::new();
        for name in ["softmax.json", "experiment.toml", "rows.csv"] {
            sandbox.write(name, encode(format!("\u{feff}{}", stored(name).replace('\n', "\r\n"))));
        }
        assert_eq!(sandbox.run("predict softmax.json rows.csv").out, stored("softmax.txt"));
        assert_eq!(sandbox.run("run experiment.toml --dry-run").out.lines().count(), 3);
    }
}
