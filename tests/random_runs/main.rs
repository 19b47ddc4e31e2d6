//! Random flags on small, odd data. Each case is either refused clearly, or runs to a result whose
//! `config` repeats it and whose saved model gives its scores.
//!
//! A case depends on its number alone. `SGDLAB_CASES=50000 cargo test --test random_runs` tries more.

mod data;
mod flags;

mod score;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus as Random;
use sgdlab::{Config, Error, Outcome, Result, Stop, Trained};

use self::data::Data;
use self::flags::{Flags, SAMPLES};

const CASES: u64 = 1500;

#[test]
fn every_setting_has_sample_values() {
    let settings = BTreeSet::from_iter(Config::SETTINGS.iter().map(|setting| setting.name));
    assert_eq!(settings, SAMPLES.iter().map(|sample| sample.0).collect());
}

#[test]
fn each_case_is_refused_clearly_or_repeats_and_scores_as_reported() {
    let cases = std::env::var("SGDLAB_CASES").map_or(CASES, |cases| cases.parse().unwrap());
    let values = |(name, values, _): &(&'static str, &'static str, _)| {
        Vec::from_iter(values.split(' ').map(|value| (*name, value)))
    };
    let mut untried: BTreeSet<_> = SAMPLES.iter().flat_map(values).collect();
    let (mut scored, mut failed) = (0, Vec::new());
    for case in 0..cases {
        let (mut random, folder) = (Random::seed_from_u64(case), tempfile::tempdir().unwrap());
        let data = Data::draw(&mut random, folder.path());
        let flags = Flags::draw(&mut random, &data);
        match catch_unwind(AssertUnwindSafe(|| check(&flags, folder.path()))) {
            Ok(true) => {
                scored += 1;
                untried.retain(|flag| !flags.given.contains(flag));
            }
            Ok(false) => {}
            Err(_) => {
                let folder = folder.keep();
                let spelt = |(name, value): &(&str, &str)| {
                    format!(" --{name} {}", filled_in(value, &data, &folder))
                };
                eprintln!("Case {case} was{}", String::from_iter(flags.given.iter().map(spelt)));
                failed.push(case);
            }
        }
    }
    println!("{scored} of {cases} cases ran to a model that was scored");
    assert!(failed.is_empty(), "these cases failed, and their files are kept: {failed:?}");
    assert!(scored * 100 >= cases * 60, "too many cases were refused or diverged");
    assert!(untried.is_empty(), "these were never part of a successful run: {untried:?}");
}

/// Whether the case ran to a model. It panics at any fault.
fn check(flags: &Flags<'_>, folder: &Path) -> bool {
    let data = flags.data;
    std::fs::write(folder.join("DATA"), data.text(&data.train)).unwrap();
    std::fs::write(folder.join("TEST"), data.text(&data.test)).unwrap();
    let mut run = match train(flags, folder) {
        Ok(run) => run,
        Err(Error::Usage(why) | Error::Data(why)) => {
            assert!(why.contains(' ') && !why.contains('\n'), "an unclear refusal: {why:?}");
            return false;
        }
        Err(other) => panic!("{other}"),
    };
    check_repeats(&run);
    if let Some(record) = run.record.take() {
        let file = folder.join("RECORD");
        record.save(&file).unwrap();
        let config = Config::new().set("replay", file.to_str().unwrap()).unwrap();
        let replay = sgdlab::train(&config).unwrap();
        // A replay has no races, and a run that diverged went on past its last point.
        let has_races = (!run.outcome.simulated || run.outcome.predicted.is_some())
            && text_of(&run.outcome, "strategy").starts_with("hogwild");
        if !has_races && run.outcome.stop != Stop::Diverged {
            assert_eq!(bits(&replay), bits(&run), "the replay's model");
        }
        check_repeats(&replay);
        run = replay;
    }
    let has_model = run.outcome.stop != Stop::Diverged;
    if has_model {
        score::check(&run, data, folder);
    }
    has_model
}

fn train(flags: &Flags<'_>, folder: &Path) -> Result<Trained> {
    let mut config = Config::new().keep_record(flags.has("replay"));
    for (name, value) in flags.given.iter().filter(|flag| !matches!(flag.0, "replay" | "init")) {
        config = config.set(name, &filled_in(value, flags.data, folder))?;
    }
    if let Some((name, value)) = flags.given.iter().find(|flag| flag.0 == "init") {
        if *value == "MODEL" {
            sgdlab::train(&config)?.model.save(folder.join(value))?;
        }
        config = config.set(name, &filled_in(value, flags.data, folder))?;
    }
    sgdlab::train(&config)
}

/// A value in capitals stands for a file in the case's folder.
fn filled_in(value: &str, data: &Data, folder: &Path) -> String {
    match (value, &data.generator) {
        ("DATA", Some(generator)) => generator.clone(),
        ("DATA" | "TEST" | "RECORD" | "MODEL", _) => folder.join(value).display().to_string(),
        ("MACHINE", _) => {
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/machine.json").to_owned()
        }
        _ => value.to_owned(),
    }
}

fn check_repeats(run: &Trained) {
    let first = &run.outcome;
    let stored: Outcome = serde_json::from_str(&serde_json::to_string(first).unwrap()).unwrap();

    let repeat = sgdlab::train(&Config::from_json(&stored.config).unwrap()).unwrap();
    let second = &repeat.outcome;
    assert_eq!(
        (&second.config, &second.data, second.optimum, second.lr),
        (&first.config, &first.data, first.optimum, first.lr),
        "the repeat's problem"
    );
    // Sampled threads draw from a shared stream in whatever order they start.
    let is_raced_for = first.config.contains_key("sample") && text_of(first, "shard") == "shared";
    let is_lockstep = ["serial", "sync"].contains(&&*text_of(first, "strategy")) && !is_raced_for;
    if first.simulated || is_lockstep {
        let curve = |outcome: &Outcome| {
            let points = outcome.trace.iter().map(|point| {
                (
                    point.epoch,
                    point.updates,
                    point.objective,
                    first.simulated.then_some(point.seconds),
                )
            });
            // As text, in which NaN equals itself.
            format!("{:?}", (outcome.stop, outcome.end.test, Vec::from_iter(points)))
        };
        assert_eq!(curve(second), curve(first), "the repeat's curve");
        assert_eq!(bits(&repeat), bits(run), "the repeat's model");
    }
}

fn bits(run: &Trained) -> String {
    format!("{:?}", (run.model.weights(), run.model.intercept()))
}

/// A setting of a result as it would be typed. Empty if it does not apply.
fn text_of(outcome: &Outcome, name: &str) -> String {
    let text = |value: &serde_json::Value| value.as_str().map_or(value.to_string(), str::to_owned);
    outcome.config.get(name).map(text).unwrap_or_default()
}
