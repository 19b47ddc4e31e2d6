//! Defaults, and the combinations that are refused.

use serde_json::Value;

use super::{Checked, Config, TuneFor};
use crate::core::plan::BatchPlan;

fn config(flags: &str) -> Config {
    let pairs = flags.split_whitespace().map(|flag| flag.split_once('=').unwrap());
    pairs.fold(Config::new(), |config, (name, value)| config.set(name, value).unwrap())
}

fn plan(flags: &str) -> Checked {
    Checked::new(&config(flags)).unwrap()
}

/// Stored studies name their runs by this record, so a new setting must not appear in it by default.
#[test]
fn a_plan_records_the_settings_that_apply_and_no_others() {
    let names = |flags| Vec::from_iter(plan(flags).run_record().keys().cloned()).join(" ");
    assert_eq!(
        names(""),
        "rule schedule lr batch order strategy pin engine epochs target-gap stop-at-target seed"
    );
    assert_eq!(
        names("engine=sim strategy=async local-steps=2"),
        "rule schedule lr batch order strategy workers shard local-steps merge outer-rule outer-lr \
         compensate engine compute latency bandwidth epochs target-gap stop-at-target seed"
    );
    assert_eq!(
        names("rule=newton"),
        "rule strategy pin engine epochs target-gap stop-at-target seed"
    );
}

#[test]
fn a_delay_is_spelt_out() {
    let record = plan("delay=3").run_record();
    let settings = ["engine", "strategy", "workers", "shard"].map(|name| record[name].clone());
    assert_eq!(settings, [Value::from("sim"), "async".into(), 4.into(), "shared".into()]);
}

#[test]
fn only_a_search_for_a_run_that_stops_at_the_target_aims_there_unasked() {
    let aims = ["", "stop-at-target=true", "stop-at-target=true lr=0.1"]
        .map(|flags| plan(flags).tune_for.clone());
    assert_eq!(aims, [TuneFor::Final, TuneFor::Target, TuneFor::Final]);
}

#[test]
fn settings_with_no_meaning_together_are_refused_with_the_reason() {
    for (flags, reason) in [
        ("workers=2", "--workers has no effect on a serial run"),
        ("strategy=sync merge=sum", "--merge has no effect without --local-steps"),
        ("strategy=sync compensate=dc", "where no update is stale"),
        ("strategy=hogwild compensate=dc", "do not know their staleness"),
        ("strategy=sync:spare=2 workers=2", "could never apply an update"),
        ("strategy=async schedule=armijo", "parameters that hold still"),
        ("rule=newton lr=1", "--lr has no effect under --rule newton"),
        ("delay=2 workers=2", "contradicts"),
    ] {
        let error = config(flags).check().unwrap_err().to_string();
        assert!(error.contains(reason), "{flags}: {error}");
    }
}

#[test]
fn batches_are_divided_evenly_and_cut_to_their_shards() {
    let batches = |flags: &str| {
        let plan = plan(&format!("engine=sim strategy=sync workers=3 {flags}"));
        let made =
            BatchPlan::new(&plan, &crate::core::objective::Outline::plain(1, Some(20), None))
                .unwrap();
        (made.batches, made.warnings.len())
    };
    assert_eq!(batches("total-batch=10"), (vec![4, 3, 3], 0));
    assert_eq!(batches("batch=full"), (vec![7, 7, 6], 0));
    assert_eq!(batches("batch=7"), (vec![7, 7, 6], 1));
    assert_eq!(batches("batch=7 shard=shared"), (vec![7, 7, 7], 0));
}
