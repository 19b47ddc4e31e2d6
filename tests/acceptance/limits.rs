//! Under `ulimit`, a run fits or is refused. It never aborts.
#![cfg(target_os = "linux")]

use crate::support::Sandbox;

const SMALL: &str = "synth:gaussian:rows=200:features=5 --lr 0.01 --epochs 1";

#[test]
fn a_model_or_a_team_beyond_the_limit_is_refused() {
    for limit in ["ulimit -v", "ulimit -d"] {
        for flags in
            ["--model mlp:hidden=3000x3000", "--strategy hogwild --workers 200 --shard shared"]
        {
            let ran =
                Sandbox::new().shell(&format!("{limit} 300000; sgdlab train {SMALL} {flags}"));
            ran.assert_refused(1, &["of memory", &format!("under {limit}")]);
        }
    }
}

#[test]
fn the_arenas_of_many_threads_do_not_use_up_the_limit() {
    let flags = "--strategy hogwild --workers 32 --shard shared";
    let ran = Sandbox::new().shell(&format!("ulimit -v 300000; sgdlab train {SMALL} {flags}"));
    assert_eq!(ran.code, 0, "{}", ran.err);
}

#[test]
fn no_limit_makes_the_solver_abort() {
    for megabytes in [10, 40, 60, 80] {
        for flags in ["--lr 1e-4", "--rule newton"] {
            let ran = Sandbox::new().shell(&format!(
                "ulimit -d {megabytes}000; sgdlab train synth:gaussian:rows=50:features=1000 --epochs 1 {flags}"
            ));
            assert!(ran.code <= 1 && ran.err.contains("under ulimit -d"), "{}", ran.err);
        }
    }
}
