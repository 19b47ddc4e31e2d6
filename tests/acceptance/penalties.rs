//! `--l1` and `--nonconvex`, under every strategy, engine and storage.

use crate::support::{Sandbox, assert_close, fixture, outcome, parameters, real};

const SPARSE: &str = "synth:sparse:rows=240:features=30:non-zeros=5";
const RUNS: [&str; 15] = [
    "--batch 1",
    "--batch 6 --rule momentum",
    "--batch 6 --rule nesterov --lr 0.003",
    "--batch 1 --method saga",
    "--batch 6 --method saga",
    // Lost writes keep plain SGD off the optimum of so few rows, so only swaps race here.
    "--strategy hogwild --workers 1 --batch 1",
    "--strategy hogwild:write=cas --workers 2 --batch 1",
    "--strategy hogwild:write=cas --workers 2 --batch 6",
    "--strategy sync --workers 2 --batch 3",
    "--strategy sync --workers 4 --batch 3 --local-steps 2",
    "--strategy async --workers 2 --batch 3",
    "--engine sim --strategy async:buffer=2 --compensate poly --batch 2",
    "--engine sim --strategy sync --method gossip --batch 1",
    "--engine sim --strategy sync --method fedprox --local-steps 2 --batch 1",
    "--engine sim --strategy sync --compress top-k:share=0.5 --batch 1",
];

#[test]
fn every_run_ends_at_the_optimum_under_l1() {
    for storage in ["sparse", "dense"] {
        for run in RUNS {
            let flags = format!(
                "--loss logistic --prep none --storage {storage} --l1 0.004 --l2 0.01 --lr 0.1 --schedule cosine --epochs 400 {run}"
            );
            let end = outcome(SPARSE, &flags).end;
            assert!(end.gap.unwrap() < 3e-3, "{flags}: {end:?}");
        }
    }
}

#[test]
fn every_run_ends_at_the_same_point_under_the_nonconvex_penalty() {
    // With this much L2 there is only one minimum.
    let problem = "--loss logistic --prep none --nonconvex 0.015 --l2 0.01";
    let least =
        outcome(SPARSE, &format!("{problem} --storage dense --batch full --lr 2 --epochs 2000"));
    assert!(least.optimum.is_none());
    for storage in ["sparse", "dense"] {
        for run in RUNS {
            let flags = format!(
                "{problem} --storage {storage} --lr 0.1 --schedule cosine --epochs 400 {run}"
            );
            assert_close(
                &[outcome(SPARSE, &flags).end.objective],
                &[least.end.objective],
                2e-4,
                &flags,
            );
        }
    }
}

#[test]
fn exact_gradients_find_the_exact_zeros_under_every_rule() {
    let problem = "--loss logistic --prep none --storage dense --l1 0.01";
    let exact = outcome(SPARSE, &format!("{problem} --rule newton")).end;
    assert!(exact.gap.unwrap() < 1e-9 && (1..20).contains(&exact.nonzeros.unwrap()), "{exact:?}");
    for rule in crate::support::RULES {
        let lr = match rule {
            "sgd" | "momentum" | "adadelta" => 3.0,
            "nesterov" | "adagrad" => 0.5,
            _ => 0.02,
        };
        let flags = format!(
            "{problem} --rule {rule} --batch full --lr {lr} --schedule cosine --epochs 6000"
        );
        let end = outcome(SPARSE, &flags).end;
        assert!(end.gap.unwrap() < 1e-4 && end.nonzeros == exact.nonzeros, "{rule}: {end:?}");
    }
}

#[test]
fn the_lasso_of_uncorrelated_columns_is_a_soft_threshold() {
    let sandbox = Sandbox::new();
    let data = sandbox.write("rows.csv", "8.25,1,1\n7.75,1,-1\n2.25,-1,1\n1.75,-1,-1\n");
    assert_close(&parameters(&data, "--rule newton --l1 1"), &[2.5, 0.0, 5.0], 1e-6, "lasso");
}

#[test]
fn l1_is_refused_where_no_step_would_shrink() {
    for (flags, words) in [
        ("--strategy sync --method scaffold", "takes its own steps"),
        ("--clip 1", "moves the optimum"),
        ("--schedule armijo", "corner"),
    ] {
        let ran =
            Sandbox::new().run(&format!("train {} --l1 0.1 {flags}", fixture("regression.csv")));
        ran.assert_refused(2, &[words]);
    }
}

#[test]
fn a_budget_of_updates_is_met_exactly() {
    for flags in RUNS.into_iter().chain([
        "--engine sim --strategy async:max-staleness=1",
        "--strategy hogwild --workers 3 --total-batch 7",
    ]) {
        let run = outcome(SPARSE, &format!("--lr 0.01 --updates 1237 {flags}"));
        assert_eq!((run.end.updates, run.stop), (1237, sgdlab::Stop::Updates), "{flags}");
    }
}

#[test]
#[ignore = "needs the real data"]
fn the_optima_of_a9a_are_the_published_ones() {
    for (penalty, optimum, nonzeros) in [
        ("--l2 1e-3", 0.333_340_752_069, None),
        ("--l1 1e-3 --l2 1e-3", 0.353_986_954_894, Some(45)),
        ("--l1 1e-2", 0.437_518_463_337, Some(14)),
    ] {
        let run = outcome(
            &real("sparse/a9a"),
            &format!("--loss logistic --no-intercept --rule newton {penalty}"),
        );
        assert_close(&[run.optimum.unwrap().objective], &[optimum], 1e-10, penalty);
        assert_eq!(run.end.nonzeros, nonzeros, "{penalty}");
    }
}
