//! Resuming a study of the first release, some of whose runs were wrong.

use std::fs;

use crate::support::{Sandbox, fixture};

/// Resumes a stored study of two runs, and checks that just one is made again, for `reason`.
#[track_caller]
fn assert_redoes_one(study: &str, flags: &str, reason: &str) {
    let (sandbox, stored) = (Sandbox::new(), fixture(&format!("outdated/{study}")));
    let files = |folder: String| {
        let entries = fs::read_dir(folder).into_iter().flatten();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap())
    };
    for shelf in ["runs", "tuning"] {
        fs::create_dir_all(sandbox.path(shelf)).unwrap();
        for file in files(format!("{stored}/{shelf}")) {
            fs::copy(format!("{stored}/{shelf}/{file}"), sandbox.path(shelf).join(file)).unwrap();
        }
    }
    fs::copy(format!("{stored}/study.json"), sandbox.path("study.json")).unwrap();
    let line =
        format!("compare {} --batch full --repeats 1 --out . {flags}", fixture("contrast.csv"));

    let said = sandbox.run(&line).err;
    let superseded: Vec<String> = files(sandbox.path("superseded").display().to_string()).collect();
    assert!(
        superseded.len() == 1 && said.contains(&superseded[0]) && said.contains(reason),
        "{said}"
    );
    for file in files(format!("{stored}/runs")) {
        let trace =
            |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap()["trace"].take();
        let old = trace(&fs::read_to_string(format!("{stored}/runs/{file}")).unwrap());
        let shelf = if superseded.contains(&file) { "superseded" } else { "runs" };
        assert_eq!(trace(&sandbox.read(&format!("{shelf}/{file}"))), old);
        assert_eq!(trace(&sandbox.read(&format!("runs/{file}"))) == old, shelf == "runs");
    }
    assert!(!sandbox.run(&line).err.contains("made again"));
}

#[test]
fn a_run_that_tol_stopped_as_it_rose_is_made_again() {
    assert_redoes_one("tol", "--lr 0.1,2 --tol 1e-3", "--tol");
}

#[test]
fn a_cell_whose_tuned_step_lost_the_target_is_tuned_again() {
    assert_redoes_one("tuned", "--rule sgd,nesterov --epochs 40", "tuned anew");
}

#[test]
fn a_run_on_data_that_changed_only_beyond_f32_is_made_again() {
    let sandbox = Sandbox::new();
    let study = |last: u32| {
        sandbox.write("t.csv", format!("1,1700000001\n2,1700000002\n4,170000000{last}\n"));
        sandbox.run("compare t.csv --strategy serial --batch 1 --repeats 1")
    };
    study(3);
    assert!(study(9).err.contains("last digits") && !study(9).err.contains("made again"));
}
