//! Trajectories against reference values, computed in f64 by optax, scikit-learn or the recurrence.

use serde::Deserialize;
use sgdlab::VectorLevel;

use crate::support::{Sandbox, assert_close, fixture, parameters};

#[derive(Deserialize)]
struct Case {
    data: String,
    flags: String,
    weights: Vec<f64>,
    intercept: f64,
    #[serde(default)]
    files: std::collections::BTreeMap<String, String>,
}

#[test]
fn every_case_matches_at_every_vector_level() {
    let lines = std::fs::read_to_string(fixture("cases.jsonl")).unwrap();
    let cases = lines.lines().map(|line| serde_json::from_str::<Case>(line).unwrap());
    let cases: Vec<_> = cases.collect();
    assert_eq!(cases.len(), 38);
    for Case { data, flags, mut weights, intercept, .. } in cases {
        weights.push(intercept);
        for level in VectorLevel::available() {
            let flags = format!("{flags} --vector-level {level}");
            assert_close(
                &parameters(&fixture(&format!("{data}.csv")), &flags),
                &weights,
                2e-4,
                &flags,
            );
        }
    }
}

#[test]
fn every_case_of_an_option_or_a_method_matches() {
    let lines = std::fs::read_to_string(fixture("methods.jsonl")).unwrap();
    let cases: Vec<Case> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(cases.len(), 28);
    for Case { data, flags, mut weights, intercept, .. } in cases {
        weights.push(intercept);
        assert_close(&parameters(&fixture(&format!("{data}.csv")), &flags), &weights, 2e-4, &flags);
    }
}

#[test]
fn every_case_of_a_penalty_a_budget_a_cluster_or_a_multicore_method_matches() {
    let lines = std::fs::read_to_string(fixture("problems.jsonl")).unwrap();
    let cases: Vec<Case> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(cases.len(), 17);
    for Case { data, mut flags, mut weights, intercept, files, .. } in cases {
        let sandbox = Sandbox::new();
        files
            .iter()
            .for_each(|(name, text)| flags = flags.replace(name, &sandbox.write(name, text)));
        weights.push(intercept);
        assert_close(&parameters(&fixture(&format!("{data}.csv")), &flags), &weights, 2e-4, &flags);
    }
}
