//! `--weight`: a row of weight k counts as k rows.

use sgdlab::ndarray::array;
use sgdlab::{Config, Problem, Rows};

use crate::support::{Sandbox, assert_close, outcome, parameters, train};

/// A table with weights from 0 to 3, and one that repeats its rows instead.
pub fn tables(sandbox: &Sandbox, label: fn(u32) -> u32, gaps: bool) -> [String; 2] {
    let mut texts = [(); 2].map(|()| "y,w,a,b,same\n".to_owned());
    for at in 0..60 {
        let (weight, a, b) = (at * 7 % 11 % 4, at * 5 % 13, at * at % 7 * (at % 2));
        let gappy = if at % 9 == 4 && gaps { String::new() } else { a.to_string() };
        let line = format!("{},{weight},{gappy},{b},0.1\n", label(a + 2 * b + at * 3 % 8));
        texts[1] += &line.repeat(weight as usize);
        texts[0] += &line;
    }
    [sandbox.write("weighted.csv", &texts[0]), sandbox.write("repeated.csv", &texts[1])]
}

#[test]
fn weights_give_the_objective_the_optimum_and_the_steps_of_repeated_rows() {
    let sandbox = Sandbox::new();
    let [number, two, three]: [fn(u32) -> u32; 3] =
        [|y| y, |y| u32::from(y > 12), |y| (y / 9).min(2)];
    for (label, flags) in [
        (number, "--l2 0.3"),
        (number, "--missing mean"),
        (number, "--loss huber --l1 0.1"),
        (number, "--prep whiten --l2 0.3"),
        (number, "--storage sparse --prep scale --no-intercept"),
        (number, "--model mlp:hidden=3"),
        (number, "--schedule armijo"),
        (two, "--loss logistic --l2 0.1"),
        (two, "--loss hinge"),
        (three, "--model softmax --l2 0.1"),
        (three, "--model softmax --storage sparse --prep scale"),
    ] {
        let [weighted, repeated] = tables(&sandbox, label, flags.contains("missing"));
        let figures = |data: &str, column: &str| {
            let test = format!("--test {data} --measure gradient");
            let run = train(
                data,
                &format!("{flags} {column} w {test} --batch full --lr 0.05 --epochs 9"),
            );
            let (outcome, end) = (&run.outcome, &run.outcome.end);
            let optimum = outcome.optimum.map_or(0.0, |optimum| optimum.objective);
            let own = [
                outcome.constant_objective,
                optimum,
                end.objective,
                end.gradient.unwrap(),
                end.test.unwrap().value(),
            ];
            [&own, run.model.weights()].concat()
        };
        assert_close(&figures(&weighted, "--weight"), &figures(&repeated, "--drop"), 1e-4, flags);
    }
}

#[test]
fn every_strategy_and_method_heads_for_the_weighted_optimum() {
    let sandbox = Sandbox::new();
    let [weighted, repeated] = tables(&sandbox, |y| y, false);
    let common = "--prep scale --no-intercept --l2 0.1";
    let exact = parameters(&repeated, &format!("{common} --drop w --rule newton"));
    let unweighted = parameters(&weighted, &format!("{common} --drop w --rule newton"));
    assert!((exact[2] - unweighted[2]).abs() > 0.5, "{exact:?} {unweighted:?}");
    for storage in ["dense", "sparse"] {
        for (flags, tolerance) in [
            ("--rule newton", 1e-3),
            ("--method saga --batch 1 --lr 0.01 --epochs 300", 1e-2),
            ("--method svrg --batch 2 --lr 0.02 --epochs 600", 1e-2),
            ("--method saga --strategy hogwild --workers 2 --batch 1 --lr 0.01 --epochs 300", 1e-2),
            (
                "--strategy conflict-free --workers 2 --batch 1 --lr 0.003 --schedule cosine --epochs 900",
                0.1,
            ),
            (
                "--strategy sync --workers 2 --batch 1 --lr 0.005 --schedule cosine --epochs 900",
                0.1,
            ),
            ("--delay 3 --batch 1 --lr 0.003 --schedule cosine --epochs 900", 0.1),
        ] {
            let flags = format!("{common} --weight w --storage {storage} {flags}");
            assert_close(&parameters(&weighted, &flags), &exact, tolerance, &flags);
        }
    }
}

#[test]
fn ratings_take_weights() {
    let sandbox = Sandbox::new();
    let data = sandbox.write("r.csv", "w,user,item,y\n3,a,x,1\n1,a,x,5\n1,b,y,3\n");
    let run = train(&data, "--model mf --weight w --batch full --lr 0.2 --epochs 300");
    // The pair that was rated twice is best at 2, which leaves (3 x 1 + 1 x 9) / 5.
    assert_close(&[run.outcome.end.objective], &[2.4], 1e-3, "mf");
}

#[test]
fn equal_weights_change_no_bit_and_others_change_the_fingerprint() {
    let sandbox = Sandbox::new();
    let [data, _] = tables(&sandbox, |y| y, false);
    assert_eq!(parameters(&data, "--weight same"), parameters(&data, "--drop same"));
    let fingerprint = |flags| outcome(&data, flags).data.fingerprint;
    assert_ne!(fingerprint("--weight w"), fingerprint("--drop w"));
}

#[test]
fn a_bad_weight_is_refused_by_its_place() {
    let sandbox = Sandbox::new();
    for (cell, words) in
        [("-1", "no weight"), ("heavy", "no weight"), ("1e999", "no weight"), ("", "empty")]
    {
        sandbox.write("t.csv", format!("y,w,x\n1,1,2\n2,{cell},3\n3,2,5\n"));
        sandbox.run("train t.csv --weight w").assert_refused(1, &["line 3", "column 2 (w)", words]);
    }
    assert_eq!(
        sandbox.run("train t.csv --weight w --missing mean --json").json()["data"]["rows"],
        2
    );
    sandbox.run("train t.csv --weight y --label y").assert_refused(2, &["--weight cannot"]);
    sandbox.run("train --weight 2").assert_refused(2, &["--weight", "generated"]);
    sandbox.write("t.csv", "y,w,x\n1,0,2\n2,0,3\n");
    sandbox.run("train t.csv --weight w").assert_refused(1, &["every weight is zero"]);

    let rows = Rows::dense(array![[1.0], [2.0]]).labels([1.0, 2.0]);
    for (weights, words) in [(vec![1.0], "1 weights"), (vec![1.0, f64::NAN], "row 1, weight")] {
        let error =
            Problem::from_rows(&rows.clone().weights(weights), &Config::new()).err().unwrap();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn predict_needs_no_weights_and_scores_the_rows_that_have_labels() {
    let sandbox = Sandbox::new();
    let said = |file: &str, text: &str| {
        sandbox.write(file, text);
        let ran = sandbox.run(&format!("predict m.json {file}"));
        assert_eq!((ran.code, ran.out.lines().count()), (0, 3), "{}", ran.err);
        ran.err
    };
    sandbox.write("t.csv", "y,w,x\n1700000001,1,1\n1700000002,2,2\n1700000004,1,4\n");
    sandbox.run("train t.csv --weight w --rule newton --save-model m.json");
    assert_eq!(said("p.csv", "x\n1\n2\n3\n"), "");
    assert_eq!(said("p.csv", "x,y\n1,?\n2,later\n3,\n"), "");
    let score = said("p.csv", "x,y\n1,1700000002\n2,NA\n3,1699999996\n");
    assert_eq!(score, "RMSE on the 2 of 3 rows that have a label: 5\n");

    sandbox.write("t.svm", "-1 1:-1 2:1\n+1 1:1\n-1 1:-2\n+1 1:2\n");
    sandbox.run("train t.svm --loss logistic --save-model m.json");
    assert_eq!(said("p.svm", "1 1:3\n1 1:-3\n7 1:3\n"), "accuracy on 3 rows: 0.33333\n");
    assert_eq!(
        sandbox.run("predict m.json p.svm --probabilities").err,
        "accuracy on 3 rows: 0.33333\n"
    );
    assert_eq!(said("p.svm", "0 1:3\n0 1:-3\n1:3\n"), "");
}
