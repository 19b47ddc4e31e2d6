//! Under `ulimit`, a model that cannot fit is refused.
#![cfg(target_os = "linux")]

use crate::support::Sandbox;

#[test]
fn a_model_beyond_the_limit_is_refused() {
    let line =
        "sgdlab train synth:gaussian:rows=200:features=5 --lr 0.01 --model mlp:hidden=9000x9000";
    for limit in ["ulimit -v", "ulimit -d"] {
        let ran = Sandbox::new().shell(&format!("{limit} 3000000; RAYON_NUM_THREADS=2 {line}"));
        ran.assert_refused(1, &["of memory", &format!("under {limit}")]);
    }
}
