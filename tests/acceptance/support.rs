//! What the tests share.

use std::path::{Path, PathBuf};

use assert_cmd::Command;
use serde_json::Value;
use sgdlab::{Config, Outcome, Trained};

pub const RULES: [&str; 10] = [
    "sgd", "momentum", "nesterov", "adagrad", "adadelta", "rmsprop", "adam", "adamax", "nadam",
    "amsgrad",
];

pub const SPARSE: &str = "synth:sparse:rows=2000:features=500:non-zeros=10";

pub fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// A file that the first release wrote.
pub fn stored(name: &str) -> String {
    std::fs::read_to_string(fixture(&format!("format-1/{name}"))).unwrap()
}

/// The commands that wrote those files, each with the file that took its standard output.
pub fn released_commands() -> Vec<(String, String)> {
    let split = |line: &str| line.split_once(" > ").map(|(a, b)| (a.to_owned(), b.to_owned()));
    stored("commands.txt").lines().map(|line| split(line).unwrap()).collect()
}

/// The paths of all the files below `folder`, relative to it and in order.
pub fn files_under(folder: &Path) -> Vec<String> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        match path.is_dir() {
            true => files.extend(files_under(&path).iter().map(|file| format!("{name}/{file}"))),
            false => files.push(name.to_owned()),
        }
    }
    files.sort();
    files
}

/// A file of the public data sets, which are not part of the repository.
pub fn real(name: &str) -> String {
    let folder =
        std::env::var("SGDLAB_DATA").expect("SGDLAB_DATA must name the real data's folder");
    format!("{folder}/{name}")
}

/// `data`, with flags as they are typed.
pub fn config(data: &str, flags: &str) -> Config {
    with_flags(Config::new().data(data.parse().unwrap()), flags)
}

/// Flags as they are typed, for data that is already loaded.
pub fn settings(flags: &str) -> Config {
    with_flags(Config::new(), flags)
}

fn with_flags(config: Config, flags: &str) -> Config {
    let set = |config: Config, flag: &str| {
        let (name, value) = flag.trim().split_once(' ').unwrap_or((flag.trim(), "true"));
        config.set(name, value).unwrap()
    };
    flags.split("--").skip(1).fold(config, set)
}

pub fn train(data: &str, flags: &str) -> Trained {
    sgdlab::train(&config(data, flags)).unwrap_or_else(|error| panic!("{flags}: {error}"))
}

pub fn outcome(data: &str, flags: &str) -> Outcome {
    train(data, flags).outcome
}

/// The weights, then the intercept.
pub fn parameters(data: &str, flags: &str) -> Vec<f64> {
    let model = train(data, flags).model;
    model.weights().iter().copied().chain([model.intercept()]).collect()
}

#[track_caller]
pub fn assert_close(found: &[f64], wanted: &[f64], tolerance: f64, case: &str) {
    assert_eq!(found.len(), wanted.len(), "{case}");
    for (at, (found, wanted)) in found.iter().zip(wanted).enumerate() {
        assert!((found - wanted).abs() <= tolerance, "{case}: value {at} is {found}, not {wanted}");
    }
}

/// An empty folder to run the binary in.
pub struct Sandbox(tempfile::TempDir);

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a copy of the files that the first release wrote.
    pub fn with_released_files() -> Self {
        let sandbox = Self::new();
        for name in files_under(fixture("format-1").as_ref()) {
            std::fs::create_dir_all(sandbox.path(&name).parent().unwrap()).unwrap();
            sandbox.write(&name, stored(&name));
        }
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name).display().to_string()
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sgdlab"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}{}", self.out, self.err))
    }

    /// Asserts that it failed with this code, and one line that has all these words.
    #[track_caller]
    pub fn assert_refused(&self, code: i32, words: &[&str]) {
        assert_eq!(
            (self.code, self.err.lines().count(), &*self.out),
            (code, 1, ""),
            "{}",
            self.err
        );
        assert!(words.iter().all(|word| self.err.contains(word)), "{words:?} in {}", self.err);
    }
}

/// Executes a study, and returns how many results it added to its folder.
pub fn runs_made(study: &sgdlab::Study, folder: PathBuf, observer: &dyn sgdlab::Observer) -> usize {
    let count = || std::fs::read_dir(folder.join("runs")).map_or(0, Iterator::count);
    let before = count();
    study.execute(&folder, observer).unwrap();
    count() - before
}
