//! Sparse rows, classification, and prediction.

use sgdlab::{Stop, TestScore, WarningKind};

use crate::support::{RULES, Sandbox, assert_close, fixture, outcome, parameters};

const TEXT: &str = "synth:sparse:rows=600:features=200:non-zeros=8";

#[test]
fn dense_and_sparse_storage_give_the_same_sgd_model() {
    for flags in [
        "--batch 1",
        "--batch 7 --loss logistic --no-intercept",
        "--loss huber:delta=0.3 --schedule armijo",
        "--loss hinge --strategy sync --workers 3 --order balanced",
        "--strategy sync --workers 2 --batch 1 --local-steps 3",
        "--strategy sync --workers 2 --batch 2 --local-steps 50 --merge sum",
        "--strategy hogwild:write=cas --workers 1 --batch 1 --schedule bold-driver",
    ] {
        let run = |storage| {
            parameters(
                TEXT,
                &format!("--prep none --lr 0.05 --epochs 3 {flags} --storage {storage}"),
            )
        };
        assert_close(&run("sparse"), &run("dense"), 2e-5, flags);
    }
}

#[test]
fn every_rule_steps_alike_on_every_sparse_path() {
    for rule in RULES {
        let run = |flags: &str| {
            let common =
                "--loss logistic --l2 0.01 --lr 0.02 --epochs 2 --order cyclic --shard shared";
            parameters(TEXT, &format!("{common} --rule {rule} {flags}"))
        };
        for other in ["hogwild", "hogwild:write=cas", "sync"]
            .map(|name| format!("--batch 1 --workers 1 --strategy {name}"))
        {
            assert_close(&run(&other), &run("--batch 1"), 1e-4, &format!("{rule} {other}"));
        }
        assert_close(&run("--strategy sync --workers 3 --batch 4"), &run("--batch 12"), 1e-4, rule);
    }
}

#[test]
fn a_step_leaves_untouched_columns_alone_and_damps_the_penalty_on_rare_ones() {
    let sandbox = Sandbox::new();
    let data = sandbox.write("rare.svm", "1 1:1\n1 2:1\n1 2:1\n1 2:1\n");
    let flags = "--storage sparse --no-intercept --order cyclic --batch 1 --lr 0.5 --l2 1";
    // Column 1 is in a quarter of the rows, so k = 4 and its first step is 0.5 * 2 / (1 + 0.5 * 4).
    assert_close(
        &parameters(&data, &format!("{flags} --epochs 1"))[..1],
        &[1.0 / 3.0],
        1e-6,
        "sgd",
    );
    let momentum =
        |epochs| parameters(&data, &format!("{flags} --rule momentum --epochs {epochs}"))[0];
    assert_eq!(momentum(0.25), momentum(1.0));
}

#[test]
fn the_penalty_on_sparse_rows_leads_to_the_true_optimum() {
    for flags in [
        "--batch 1",
        "--rule adagrad",
        "--strategy sync --workers 2 --batch 4",
        "--batch full --epochs 200",
    ] {
        let common = "--loss logistic --l2 0.01 --schedule cosine --epochs 60";
        let gap = outcome(TEXT, &format!("{common} {flags}")).end.gap.unwrap();
        assert!(gap < 0.005, "{flags}: {gap}");
    }
}

#[test]
fn the_iterative_optimum_is_the_closed_forms_and_newtons() {
    let optimum = |flags: &str| {
        let outcome = outcome(TEXT, &format!("--rule newton --prep none {flags}"));
        let optimum = outcome.optimum.unwrap();
        assert_eq!(outcome.stop, Stop::Tolerance, "{flags}");
        assert!(
            outcome.end.gap.unwrap() < 1e-6 && optimum.gradient_norm.unwrap_or(0.0) < 1e-6,
            "{flags}"
        );
        [optimum.objective, optimum.baseline.unwrap()]
    };
    for flags in ["", "--l2 0.01", "--no-intercept"] {
        let exact = optimum(&format!("--storage dense {flags}"));
        assert_close(&optimum(flags), &exact, 1e-9, flags);
        assert_close(&optimum(&format!("--loss huber:delta=99 {flags}")), &exact, 1e-9, flags);
    }
    optimum("--loss huber:delta=0.1 --l2 1e-4");
    optimum("--loss logistic --l2 1e-4");
}

#[test]
fn no_gap_is_claimed_without_an_optimum() {
    let sandbox = Sandbox::new();
    let data = sandbox.write("apart.csv", "no,1\nno,2\nyes,3\nyes,5\n");
    for (flags, why) in [("--loss logistic", "separable"), ("--loss hinge --l2 0.1", "smooth")] {
        let outcome = outcome(&data, &format!("{flags} --batch 2 --lr 0.1"));
        assert_eq!((outcome.optimum, outcome.end.gap, outcome.to_target), (None, None, None));
        assert!(
            outcome
                .warnings
                .iter()
                .any(|w| w.kind == WarningKind::NoGap && w.message.contains(why))
        );
    }
    let optimum = outcome(&data, "--loss logistic --l2 0.1 --batch 2 --lr 0.1").optimum.unwrap();
    assert_close(&[optimum.baseline.unwrap()], &[2f64.ln()], 1e-12, "an even split");
}

#[test]
fn a_two_class_loss_needs_two_labels() {
    let sandbox = Sandbox::new();
    sandbox.write("three.csv", "a,1\nb,2\nc,3\n");
    sandbox.run("train three.csv --loss logistic").assert_refused(1, &["two", "3"]);
}

#[test]
fn predictions_on_raw_rows_give_the_test_score_that_training_reported() {
    let sandbox = Sandbox::new();
    for (name, loss) in [("regression.csv", "squared"), ("classification.csv", "logistic --l2 0.1")]
    {
        for prep in ["none", "standardize", "whiten:keep=5", "unit-rows"] {
            let data = fixture(name);
            let line = format!(
                "train {data} --test {data} --loss {loss} --prep {prep} --lr 0.02 --save-model m.json --json"
            );
            let score: TestScore =
                serde_json::from_value(sandbox.run(&line).json()["final"]["test"].take()).unwrap();
            let (rows, out) = (
                std::fs::read_to_string(&data).unwrap(),
                sandbox.run(&format!("predict m.json {data}")).out,
            );
            let number = |line: &str| line.split(',').next().unwrap().parse::<f64>().unwrap();
            let errors: Vec<f64> = rows
                .lines()
                .zip(out.lines())
                .map(|(row, said)| number(row) - number(said))
                .collect();
            let mean = |of: fn(&f64) -> f64| errors.iter().map(of).sum::<f64>() / 48.0;
            match score {
                TestScore::Rmse(rmse) => {
                    assert_close(&[mean(|e| e * e).sqrt()], &[rmse], 1e-5, prep)
                }
                TestScore::Accuracy(share) => assert_eq!(mean(|e| f64::from(*e == 0.0)), share),
                other => panic!("{other:?}"),
            }
        }
    }
}

#[test]
fn predict_matches_columns_by_name_and_answers_in_the_files_own_words() {
    let sandbox = Sandbox::new();
    sandbox.write("pets.csv", "kg,kind,cm\n4,cat,25\n30,dog,60\n3,cat,22\n22,dog,50\n");
    assert_eq!(
        sandbox
            .run("train pets.csv --label kind --loss hinge --batch 1 --lr 0.1 --save-model m.json")
            .code,
        0
    );
    sandbox.write("new.csv", "CM,kg\n58,28\n24,4\n");
    assert_eq!(sandbox.run("predict m.json new.csv").out, "dog\ncat\n");

    let model = sandbox.read("m.json");
    for (damaged, words) in [
        (model.replace("\"format\":1", "\"format\":9"), "format 9"),
        (model.replace("\"weights\":[", "\"weights\":[1,"), "3 weights"),
        (model[..40].to_owned(), "not an sgdlab model"),
    ] {
        sandbox.write("m.json", damaged);
        sandbox.run("predict m.json new.csv").assert_refused(1, &["m.json", words]);
    }
}

#[test]
fn text_is_not_rescaled_for_a_word_that_only_long_documents_use() {
    let line = |row: usize| {
        let faint = if row < 12 { " 50:0.001" } else { "" };
        format!("{} {}:0.6 {}:0.8{faint}\n", row % 2, 1 + row % 7, 10 + row % 11)
    };
    let sandbox = crate::support::Sandbox::new();
    let file = sandbox.write("text.svm", String::from_iter((0..2000).map(line)));
    assert_eq!(
        crate::support::outcome(&file, "--loss logistic --l2 1e-3 --lr 0.1").data.prep,
        "none"
    );
}
