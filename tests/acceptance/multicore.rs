//! What real threads report of their races, their waits and their work, and the causes that `scale` names.

use serde_json::Value;
use sgdlab::Staleness;

use crate::support::{SPARSE, Sandbox, assert_close, fixture, outcome, parameters, train};

const DENSE: &str = "synth:gaussian:rows=2000:features=100";

fn staleness(data: &str, flags: &str) -> Staleness {
    outcome(data, &format!("--lr 1e-4 --optimum none {flags}")).staleness.unwrap()
}

#[test]
fn one_worker_never_races_or_waits_and_swaps_lose_nothing() {
    for (data, batch) in [(DENSE, 1), (DENSE, 32), (SPARSE, 1), (SPARSE, 32)] {
        let alone = staleness(data, &format!("--strategy hogwild --workers 1 --batch {batch}"));
        assert_eq!([alone.lost_writes, alone.torn_reads, alone.waiting], [Some(0.0); 3]);
        let swapped = staleness(
            data,
            &format!("--strategy hogwild:write=cas --workers 2 --batch {batch} --epochs 2"),
        );
        assert!(swapped.lost_writes == Some(0.0) && swapped.torn_reads.is_some());
        for strategy in ["sync", "async", "ssp:bound=1"] {
            let alone = staleness(
                data,
                &format!("--strategy {strategy} --workers 1 --batch {batch} --epochs 2"),
            );
            assert_eq!([alone.waiting, alone.lost_writes], [Some(0.0), None], "{strategy}");
        }
    }
}

#[test]
fn private_state_is_each_workers_own() {
    // AdaGrad's first step from an empty sum is the whole step size, however large the gradient.
    let sandbox = Sandbox::new();
    let rows = sandbox.write("rows.csv", "1000,1\n1000,1\n");
    let flags =
        "--rule adagrad --lr 0.001 --batch 1 --epochs 1 --workers 2 --prep none --no-intercept";
    for engine in ["threads", "sim"] {
        let moved = parameters(
            &rows,
            &format!("{flags} --strategy hogwild:write=cas:state=private --engine {engine}"),
        );
        assert_close(&moved[..1], &[0.002], 1e-8, engine);
    }
    let shared = parameters(&rows, &format!("{flags} --strategy hogwild --engine sim"));
    assert_close(&shared[..1], &[0.001 * (1.0 + 0.5f64.sqrt())], 1e-8, "shared");
    for data in [DENSE, SPARSE] {
        let adam = |flags: &str| {
            parameters(data, &format!("--rule adam --lr 1e-3 --batch 4 --epochs 1 {flags}"))
        };
        assert_close(&adam("--strategy hogwild:state=private --workers 1"), &adam(""), 1e-5, data);
    }
    sandbox
        .run("train --strategy hogwild:state=private")
        .assert_refused(2, &["state=private", "sgd"]);
}

#[test]
fn a_sync_workers_part_in_a_round_does_not_grow_with_the_workers() {
    for data in ["synth:gaussian:rows=512:features=4095", "synth:sparse:rows=8192:features=20000"] {
        let [few, many] = [64, 256].map(|workers| {
            let flags = format!("--strategy sync --workers {workers} --batch 32 --epochs 1");
            staleness(data, &flags).operations_per_round.unwrap()
        });
        println!("{data}: {few} operations at 64 workers, and {many} at 256");
        // Each worker's piece is one operation to open, and the values in them all do not grow.
        assert!(
            many - 256.0 < 1.01 * (few - 64.0) && many < 1.2 * few,
            "{data}: {few}, then {many}"
        );
    }
    let narrow =
        staleness("synth:gaussian:rows=512:features=9", "--strategy sync --workers 8 --epochs 1");
    assert_eq!(narrow.operations_per_round, Some(8.0 * 11.0));
}

#[test]
fn few_workers_on_sparse_rows_give_the_simulators_bits_and_bytes() {
    let narrow = "synth:sparse:rows=600:features=30:non-zeros=6";
    for (data, flags) in [
        (SPARSE, "--workers 1 --batch 1"),
        (SPARSE, "--workers 2 --l2 1e-2 --schedule cosine --warmup 0.5"),
        (SPARSE, "--workers 3 --total-batch 17 --l2 1e-3 --intercept-step 0.1"),
        (SPARSE, "--workers 3 --batch 1 --no-intercept --shard shared --average poly"),
        (SPARSE, "--workers 2 --batch 256"),
        (SPARSE, "--workers 2 --total-batch 513"),
        (narrow, "--workers 6 --batch 2 --l2 0.1"),
    ] {
        let flags = format!("--strategy sync --lr 0.05 --epochs 2 --optimum none {flags}");
        let [threads, simulated] = ["threads", "sim"].map(|engine| {
            let run = train(data, &format!("{flags} --engine {engine}"));
            let trace = run.outcome.trace.iter().map(|point| (point.objective, point.bytes));
            (trace.collect::<Vec<_>>(), run.model.weights().to_vec())
        });
        assert_eq!(threads, simulated, "{flags}");
    }
}

#[test]
fn a_reduce_scatter_gives_the_simulators_bits() {
    for (data, flags) in [
        (DENSE, "--workers 5 --rule adam --l2 0.1 --schedule cosine --warmup 0.5"),
        (DENSE, "--workers 4 --total-batch 18 --clip 1 --shard shared --average poly"),
        (DENSE, "--workers 6 --local-steps 3 --outer-rule nesterov --schedule bold-driver"),
        (SPARSE, "--workers 7 --rule adagrad --l2 1e-3 --batch 2"),
        (
            SPARSE,
            "--workers 4 --local-steps 2 --batch 1 --rule momentum --outer-rule adam --outer-lr 0.01",
        ),
        ("synth:ratings:rows=2000:features=80", "--workers 5 --model mf --l2 1e-3"),
        ("synth:gaussian:rows=300:features=4200", "--workers 260 --batch 1"),
    ] {
        let flags = format!("--strategy sync --lr 1e-3 --epochs 2 --optimum none {flags}");
        let [threads, simulated] = ["threads", "sim"].map(|engine| {
            let run = train(data, &format!("{flags} --engine {engine}"));
            (
                run.outcome.trace.iter().map(|point| point.objective).collect::<Vec<_>>(),
                run.model.weights().to_vec(),
            )
        });
        assert_eq!(threads, simulated, "{flags}");
    }
}

#[test]
fn races_are_reported_on_threads_and_in_a_prediction() {
    let line = "train synth:gaussian:rows=4000:features=31 --strategy hogwild --workers 2 --batch 1 --lr 1e-3 --epochs 1";
    let predicted = format!("--machine {}", fixture("machine.json"));
    for flags in ["", "--record run.json", "--method saga", &predicted] {
        let summary = Sandbox::new().run(&format!("{line} {flags}")).out;
        assert!(summary.contains("of writes were lost"), "{summary}");
        assert_eq!(summary.contains("of reads were torn"), !flags.contains("saga"), "{summary}");
    }
}

pub fn assert_factors_multiply(cell: &Value) {
    let [overhead, independent, sharing, hardware] =
        ["overhead_factor", "independent_factor", "sharing_factor", "hardware_speedup"]
            .map(|name| cell[name].as_f64().unwrap());
    assert!((overhead * independent * sharing / hardware - 1.0).abs() < 1e-12, "{cell}");
}

#[test]
fn a_real_cells_hardware_factor_is_the_product_of_three_measured_ones() {
    let sandbox = Sandbox::new();
    let line = format!(
        "scale {DENSE} --strategy hogwild --workers 1,2 --lr 0.003 --repeats 1 --out out --json"
    );
    let report = sandbox.run(&line).json();
    let cells = report["cells"].as_array().unwrap();
    let [.., one, two] = &cells[..] else { panic!("{report}") };
    [one, two].into_iter().for_each(assert_factors_multiply);
    assert!(
        one["independent_factor"] == 1.0
            && one["sharing_factor"] == 1.0
            && two["lost_writes"].is_number()
    );
    assert!(
        sandbox
            .read("out/summary.csv")
            .contains("overhead_factor,independent_factor,sharing_factor,bottleneck")
    );
    assert!(sandbox.read("out/figures/losses.svg").contains("hogwild on 2 workers"));
}

#[test]
fn a_simulation_without_a_machine_says_that_sharing_is_free() {
    let line = "scale synth:gaussian:rows=4000:features=5 --engine sim --strategy async --workers 1,2,...,4 --batch 1 --repeats 1 --epochs 2 --json";
    let report = Sandbox::new().run(line).json();
    let findings = report["findings"].to_string();
    assert!(
        findings.contains("Sharing and messages are free") && !findings.contains("--workers"),
        "{findings}"
    );
    let workers: Vec<_> = report["cells"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|cell| cell["workers"].as_u64())
        .collect();
    assert_eq!(workers, [1, 2, 3, 4]);
}

#[test]
fn dots_continue_a_list_by_its_factor_or_its_step() {
    let sandbox = Sandbox::new();
    let listed = |list: &str| sandbox.run(&format!("compare --batch {list} --dry-run"));
    for (list, wanted) in
        [("1,2,4,...,48", "1 2 4 8 16 32 48"), ("10,20,...,40,7", "10 20 30 40 7")]
    {
        assert_eq!(listed(list).out.replace("--batch ", "").trim().replace('\n', " "), wanted);
    }
    for list in ["1,...,8", "1,2,5,...,64", "1,2,4,...", "4,2,...,1", "1,2,...,99999999999"] {
        listed(list).assert_refused(2, &["--batch"]);
    }
}
