//! Columns with large offsets, such as timestamps, and models with no intercept.

use std::fmt::Write;

use sgdlab::{Config, Fitted, Outcome, Prediction, Profile, TestScore};

use crate::support::{Sandbox, assert_close, config, fixture, outcome, parameters, train};

const EPOCH: i64 = 1_700_000_000;

/// A header, then rows whose label is `3 a - 2 b + 5 kind` above its offset. `a` has some gaps.
fn table(offset: i64, rows: std::ops::Range<i64>, gaps: bool) -> String {
    let mut text = "y,kind,a,b\n".to_owned();
    for row in rows {
        // The first rows give no sign that `a` is rounded.
        let (a, b, kind) = (if row < 600 { 0 } else { row * 7 % 101 }, row * row % 53, row % 2);
        let cell = if gaps && row % 9 == 0 { String::new() } else { (offset + a).to_string() };
        let y = offset + 3 * a - 2 * b + 5 * kind;
        writeln!(text, "{y},k{kind},{cell},{}", b - offset).unwrap();
    }
    text
}

fn as_libsvm(table: &str) -> String {
    let line = |row: &str| {
        let cells: Vec<_> = row.split(',').collect();
        format!("{} 1:{} 2:{} 4:{}\n", cells[0], &cells[1][1..], cells[2], cells[3])
    };
    table.lines().skip(1).map(line).collect()
}

fn predictions(model: &Fitted, data: &str) -> Vec<f64> {
    let printed = model.predict(&data.parse().unwrap()).unwrap().to_string();
    printed.lines().map(|line| line.parse().unwrap()).collect()
}

fn warns(outcome: &Outcome, words: &str) -> bool {
    outcome.warnings.iter().any(|warning| warning.message.contains(words))
}

#[test]
fn timestamps_and_dates_give_their_exact_optima() {
    let sandbox = Sandbox::new();
    let fares = fixture("timestamps.csv");
    let run = train(&fares, "--rule newton");
    assert_close(&[run.outcome.optimum.unwrap().objective], &[0.0], 1e-5, "fares");
    assert_close(run.model.weights(), &[-0.1, 0.1], 2e-5, "fares");
    let wanted = [5.0, 12.0, 7.0, 19.0, 4.0, 16.0, 9.0, 13.0];
    assert_close(&predictions(&run.model, &fares), &wanted, 0.01, "fares");

    let days: String = (0..6).map(|day| format!("{day},{}\n", 20_240_101 + day)).collect();
    let run = train(&sandbox.write("days.csv", days), "--rule newton");
    assert_close(&[run.outcome.end.objective, run.model.weights()[0]], &[0.0, 1.0], 1e-6, "days");

    let rows = [0, 12, 19, 33, 40].iter().zip(0..).map(|(y, x)| format!("{},{x}\n", EPOCH + y));
    let run = train(&sandbox.write("arrivals.csv", rows.collect::<String>()), "--rule newton");
    let found = [run.outcome.end.objective, run.model.weights()[0], run.outcome.constant_objective];
    assert_close(&found, &[2.14, 10.1, 206.16], 1e-4, "arrivals");
    run.model.save(sandbox.path("m.json")).unwrap();
    let printed = sandbox.run("predict m.json arrivals.csv").out;
    assert_close(&[printed.lines().next().unwrap().parse().unwrap()], &[1_700_000_000.6], 1e-4, "");
}

#[test]
fn an_offset_changes_no_result() {
    let sandbox = Sandbox::new();
    for (libsvm, flags) in [
        (false, "--one-hot kind --rule newton --test TEST"),
        (false, "--one-hot kind --rule newton --missing mean --test TEST"),
        (false, "--drop kind --rule newton --missing mean --test-fraction 0.3 --limit 700"),
        (false, "--drop kind --rule newton --missing drop --prep center --test-fraction 0.3"),
        (false, "--drop kind --rule newton --prep whiten --test TEST"),
        (
            false,
            "--one-hot kind --model mlp:hidden=4 --missing mean --lr 0.0001 --epochs 1 --test TEST",
        ),
        (false, "--drop kind --strategy sync --workers 2 --shard by-label --lr 0.01 --test TEST"),
        (true, "--rule newton --test TEST"),
        (true, "--rule newton --storage dense --test-fraction 0.3"),
    ] {
        let [plain, near, far] = [0, EPOCH, 1000 * EPOCH].map(|offset| {
            let write = |name, rows| {
                let text = table(offset, rows, flags.contains("--missing"));
                sandbox.write(name, if libsvm { as_libsvm(&text) } else { text })
            };
            let (data, test) = (write("train", 1..1500), write("test", 1500..1550));
            let run = train(&data, &flags.replace("TEST", &test));
            assert!(!warns(&run.outcome, "offset"), "{flags}");
            run.model.save(sandbox.path("m.json")).unwrap();
            let saved = Fitted::load(sandbox.path("m.json")).unwrap();
            let whole = if flags.contains("mean") { test } else { write("test", 1504..1511) };
            let Some(TestScore::Rmse(rmse)) = run.outcome.end.test else { panic!("{flags}") };
            let figures = [run.outcome.constant_objective.sqrt(), rmse];
            let said = predictions(&saved, &whole).into_iter().map(|it| it - offset as f64);
            figures.into_iter().chain(said).collect::<Vec<_>>()
        });
        assert_close(&near, &plain, 1e-3, flags);
        assert_close(&far, &plain, 1e-2, flags);
    }
}

#[test]
fn another_file_is_read_exactly_even_if_training_lost_nothing() {
    let sandbox = Sandbox::new();
    let data = sandbox.write("even.csv", "0,20240100\n2,20240102\n4,20240104\n");
    let model = train(&data, "--rule newton").model;
    let odd = sandbox.write("odd.csv", "20240103\n").parse().unwrap();
    let Prediction::Value(value) = model.predict(&odd).unwrap().rows[0] else { panic!() };
    assert_close(&[value], &[3.0], 1e-5, "");
}

#[test]
fn rounding_is_named_where_nothing_is_centred() {
    let fares = fixture("timestamps.csv");
    for flags in ["--prep none", "--prep unit-rows", "--prep scale"] {
        let outcome = outcome(&fares, &format!("--rule newton {flags}"));
        assert!(warns(&outcome, "has a large offset"), "{flags}");
    }
    let sandbox = Sandbox::new();
    let harmless = sandbox.write("h.csv", "2001,0.1,100000\n2002,0.1,100003\n2004,0.1,100001\n");
    assert!(!warns(&outcome(&harmless, "--rule newton --prep none"), "offset"));
}

#[test]
fn the_profile_and_the_fingerprint_see_every_digit() {
    let sandbox = Sandbox::new();
    let text = |last| format!("{EPOCH},{EPOCH}\n{},{}\n", EPOCH + 10, EPOCH + last);
    let [one, other] = [2, 4].map(|last| sandbox.write(&format!("{last}.csv"), text(last)));
    let profile = Profile::load(&config(&one, "")).unwrap();
    assert_eq!((profile.labels.mean, profile.labels.deviation), (Some(1_700_000_005.0), Some(5.0)));
    assert_eq!((profile.scales.largest_deviation, profile.scales.constant_columns), (1.0, 0));
    assert!(sandbox.run("data info 2.csv").out.contains("from 1.7e9 to 1.70000001e9"));
    let fingerprint =
        |data, prep| outcome(data, &format!("--rule newton --prep {prep}")).data.fingerprint;
    assert_ne!(fingerprint(&one, "center"), fingerprint(&other, "center"));
    assert_eq!(fingerprint(&one, "center"), fingerprint(&one, "none"));
}

#[test]
fn no_intercept_means_none() {
    let sandbox = Sandbox::new();
    let line = sandbox.write("line.csv", "y,x\n11,1\n12,2\n13,3\n14,4\n");
    for flags in ["", "--prep scale --storage sparse"] {
        let run = train(&line, &format!("--no-intercept --rule newton {flags}"));
        let found = [run.outcome.end.objective, run.model.weights()[0]];
        assert_close(&found, &[50.0 / 3.0, 13.0 / 3.0], 1e-5, flags);
        assert_eq!((run.model.intercept(), &*run.outcome.data.prep), (0.0, "scale"));
        let again = sgdlab::train(&Config::from_json(&run.outcome.config).unwrap()).unwrap();
        assert_eq!(again.model.weights(), run.model.weights());
    }
    let centred = train(&line, "--no-intercept --rule newton --prep standardize");
    assert!(warns(&centred.outcome, "adds an intercept"));
    assert_close(&[centred.model.intercept()], &[10.0], 1e-5, "");

    let ones = "y,one,x\n1,1,1\n1,1,2\n0,1,3\n1,1,4\n1,1,5\n1,1,6\n0,1,7\n1,1,8\n";
    let (ones, flags) =
        (sandbox.write("ones.csv", ones), "--loss logistic --no-intercept --rule newton");
    assert_close(&parameters(&ones, flags), &[1.69969, -0.128761, 0.0], 1e-4, "");
    assert_close(&[outcome(&ones, flags).end.objective], &[0.554344], 1e-6, "");
}

/// The two files are version 0.1.0's, which rounded before it centred, and centred with no intercept.
#[test]
fn records_replay_as_they_were_made() {
    let sandbox = Sandbox::new();
    sandbox.write("timestamps.csv", std::fs::read(fixture("timestamps.csv")).unwrap());
    let objective = |line: &str| sandbox.run(line).json()["final"]["objective"].as_f64().unwrap();
    for (record, wanted) in
        [("rounded.record", 24.202954543829758), ("centred.record", 24.297067712598256)]
    {
        sandbox.write(record, std::fs::read(fixture(record)).unwrap());
        assert_close(
            &[objective(&format!("train --replay {record} --json"))],
            &[wanted],
            1e-5,
            record,
        );
    }
    for flags in ["", "--no-intercept"] {
        let run = "timestamps.csv --strategy async --workers 2 --batch 1 --lr 0.01";
        let made = objective(&format!("train {run} {flags} --record new --json"));
        assert_eq!(objective("train --replay new --json"), made, "{flags}");
    }
}

#[test]
fn a_constant_label_keeps_its_digits() {
    let sandbox = Sandbox::new();
    sandbox.write("c.csv", "y,x\n1700000028.125,1\n1700000028.125,2\n");
    sandbox.run("train c.csv --rule newton --save-model c.json");
    assert_eq!(sandbox.run("predict c.json c.csv").out, "1700000028.125\n1700000028.125\n");
}
