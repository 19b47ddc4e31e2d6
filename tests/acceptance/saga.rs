//! SAGA, whose constant step reaches the optimum.

use crate::support::{SPARSE, assert_close, config, outcome, parameters};

const DENSE: &str = "synth:gaussian:rows=500:features=20";

#[test]
fn a_constant_step_reaches_the_optimum_where_sgd_stalls() {
    for (data, flags) in [(DENSE, "--lr 0.005"), (SPARSE, "--loss logistic --l2 1e-3 --lr 0.3")] {
        assert!(
            outcome(data, &format!("{flags} --batch 1 --epochs 150")).end.tail_gap.unwrap() > 1e-3
        );
        for more in [
            "--batch 1",
            "--batch 1 --no-intercept --init normal",
            "--batch 4 --order replacement",
            "--batch 1 --strategy hogwild --workers 2",
            "--batch 3 --strategy hogwild:write=cas --workers 3 --shard shared --order replacement",
        ] {
            let gap = outcome(data, &format!("--method saga {flags} --epochs 150 {more}"))
                .end
                .gap
                .unwrap();
            assert!(gap < 1e-6, "{data} {more}: {gap}");
        }
    }
}

#[test]
fn the_dense_the_sparse_and_the_lock_free_loop_agree() {
    for batch in [1, 7] {
        let run = |flags| {
            parameters(
                DENSE,
                &format!("--method saga --prep none --lr 0.003 --epochs 3 --batch {batch} {flags}"),
            )
        };
        for flags in ["--storage sparse", "--strategy hogwild --workers 1"] {
            assert_close(&run(flags), &run(""), 1e-5, flags);
        }
    }
}

#[test]
fn what_it_cannot_do_is_refused_with_the_reason() {
    for (flags, words) in [
        ("--model softmax", "--model linear"),
        ("--strategy sync", "shared memory"),
        ("--engine sim --strategy sync", "by itself"),
        ("--rule adam", "--rule has no effect"),
        ("--clip 1", "--clip has no effect"),
        ("--compute exp", "no jobs"),
        ("--schedule armijo", "armijo"),
    ] {
        let error =
            config(DENSE, &format!("--method saga {flags}")).check().unwrap_err().to_string();
        assert!(error.contains(words), "{flags}: {error}");
    }
}
