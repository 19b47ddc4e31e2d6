//! Resuming a study that an earlier revision stored.

use std::fs;

use serde_json::Value;

use crate::support::{Sandbox, files_under};

#[test]
fn every_outdated_file_is_kept_and_made_again() {
    let sandbox = Sandbox::new();
    let line = "staleness synth:gaussian:rows=40:features=2 --delay 0,1 --compute fixed --epochs 2 --repeats 1 --out .";
    let stored = || {
        let mut names = files_under(&sandbox.path(""));
        names.retain(|name| name.starts_with("runs/") || name.starts_with("tuning/"));
        names
    };
    sandbox.run(line);
    let names = stored();
    for round in 1..=2 {
        for name in &names {
            sandbox.write(
                name,
                sandbox.read(name).replace("\"revision\":", "\"revision\":1,\"was\":"),
            );
        }
        // A step size that the sweep no longer tries.
        let mut stray: Value = serde_json::from_str(&sandbox.read(&names[0])).unwrap();
        stray["study"]["cell"] = "stray".into();
        sandbox.write("runs/stray-0.json", stray.to_string());
        assert!(sandbox.run("report .").out.contains("Outdated"));

        let ran = sandbox.run(line);
        assert!(
            ran.err.matches("made again").count() == 1 && !ran.out.contains("Outdated"),
            "{}",
            ran.err
        );
        assert_eq!(stored(), names);
        assert!(names.iter().all(|name| !sandbox.read(name).contains("\"was\"")));
        let kept = fs::read_dir(sandbox.path("superseded")).unwrap().count();
        assert_eq!(kept, round * (names.len() + 1));
    }
    assert!(sandbox.run(line).err.contains("already in the folder"));
}

#[test]
fn a_run_on_data_that_changed_only_beyond_f32_is_made_again() {
    let sandbox = Sandbox::new();
    let study = |last: u32| {
        sandbox.write("t.csv", format!("1,1700000001\n2,1700000002\n4,170000000{last}\n"));
        sandbox.run("compare t.csv --strategy serial --batch 1 --repeats 1")
    };
    study(3);
    assert_eq!([9, 9].map(|last| study(last).err.contains("already in the folder")), [false, true]);
}
