//! A run heads for the optimum of the f that it reports, whatever its shards, batches and storage.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::support::{SPARSE, Sandbox, assert_close, fixture, outcome, parameters};

fn case(name: &str) -> String {
    fixture(&format!("cases/{name}"))
}

#[test]
fn a_column_that_one_shard_has_to_itself_pays_its_whole_penalty() {
    let sim = "--engine sim --workers 4 --shard contiguous --strategy";
    let simulated = [
        "async",
        "async:buffer=2",
        "async:buffer=4 --compute exp",
        "async:max-staleness=2",
        "ssp:bound=1 --order blocks",
        "sync --order cyclic",
        "sync:spare=2",
        "sync --local-steps 2",
        "sync --sample 1",
        "sync --sample 2 --order replacement",
        "sync --method gossip",
        "async --method gossip",
        "sync --method easgd",
        "async --method easgd",
    ];
    let real = [
        "--strategy hogwild:write=cas --workers 4 --shard contiguous",
        "--strategy async --workers 4 --shard contiguous",
        "--order cyclic",
        "--order balanced",
    ];
    for flags in simulated.map(|at| format!("{sim} {at}")).into_iter().chain(real.map(String::from))
    {
        let all = format!("--prep none --l2 0.5 --lr 0.01 --epochs 3000 --schedule cosine {flags}");
        assert_close(&parameters(&case("site-columns.svm"), &all)[..4], &[1.0; 4], 0.02, &flags);
    }
}

#[test]
fn a_batch_that_is_most_of_its_shard_pays_the_right_penalty() {
    for order in ["shuffle", "cyclic", "replacement", "balanced"] {
        let flags = "--prep none --l2 0.1 --lr 0.05 --schedule cosine --epochs 3000 --batch 19";
        let w = parameters(&case("one-row-columns.svm"), &format!("{flags} --order {order}"));
        let size = w[..20].iter().map(|w| w.abs()).sum::<f64>() / 20.0;
        assert_close(&[size], &[1.0], 0.01, order);
    }
}

#[test]
fn workers_count_for_their_shards_whatever_their_batches_or_ties() {
    for (flags, tolerance) in [
        ("sync --total-batch 6", 0.01),
        ("async --total-batch 6", 0.01),
        ("async --total-batch 6 --latency 1us", 0.01),
        ("async --total-batch 6 --compute fixed:mean=1ms", 0.01),
        ("async:buffer=3 --total-batch 6", 0.01),
        ("ssp:bound=1 --total-batch 6", 0.01),
        ("hogwild --total-batch 6 --rule momentum", 0.01),
        ("async --total-batch 6 --method gossip", 0.02),
        ("sync:spare=1 --batch 4", 0.1),
        ("sync:spare=1:late=finish --batch 4", 0.1),
        ("async:max-staleness=2 --batch 4", 0.1),
    ] {
        let run =
            "--engine sim --workers 4 --shard contiguous --lr 0.01 --schedule cosine --epochs 2000";
        let w = parameters(&case("four-sites.csv"), &format!("{run} --strategy {flags}"));
        assert_close(&w[1..], &[3.0], tolerance, flags);
    }
}

#[test]
fn unequal_shards_count_by_their_rows() {
    for flags in [
        "sync --local-steps 2",
        "sync --local-steps 2 --merge sum",
        "sync --method easgd",
        "sync --method gossip",
        "sync --method tracking",
        "async",
        "async --method malenia",
        "async --method malenia:batch=12",
        "hogwild:write=cas --engine threads",
        "async --engine threads",
    ] {
        let run =
            "--engine sim --workers 4 --shard contiguous --batch full --lr 0.004 --epochs 20000";
        let all = format!("{run} --schedule cosine --strategy {flags}");
        assert_close(&parameters(&case("six-rows.csv"), &all)[1..], &[2.0], 0.02, flags);
    }
    for flags in [
        "--method scaffold --local-steps 4",
        "--method scaffold --local-steps 4 --sample 3",
        "--compress top-k:k=1 --feedback ef21",
        "--compress top-k:k=1 --feedback ef21 --sample 3",
        "--schedule armijo --lr 0.3",
    ] {
        let run =
            "--engine sim --strategy sync --shard by-label --batch full --lr 0.01 --epochs 5000";
        let gap = outcome("synth:gaussian:rows=43:features=5", &format!("{run} {flags}")).end.gap;
        assert!(gap.unwrap() < 1e-6, "{flags}: {gap:?}");
    }
}

#[test]
fn every_thread_of_a_short_async_run_does_its_share() {
    for (workers, seed) in [2, 5].into_iter().flat_map(|at| (0..10).map(move |seed| (at, seed))) {
        let flags = format!("--strategy async --workers {workers} --lr 0.01 --seed {seed}");
        let run = outcome("synth:gaussian:rows=506:features=13", &flags);
        for worker in run.staleness.unwrap().workers {
            assert!((worker.updates * workers).abs_diff(run.end.updates) < 32, "{worker:?}");
        }
    }
}

#[test]
fn sparse_and_dense_storage_agree_where_speeds_differ() {
    let flags = "--prep none --l2 0.5 --lr 0.01 --epochs 3000 --schedule cosine --engine sim \
                 --workers 4 --shard contiguous --strategy async --slow count=2:factor=3";
    let [sparse, dense] = ["sparse", "dense"].map(|storage| {
        parameters(&case("site-columns.svm"), &format!("{flags} --storage {storage}"))
    });
    assert_close(&sparse, &dense, 0.02, "slow");
}

#[test]
fn a_compressor_that_drops_nothing_changes_nothing_on_sparse_rows() {
    for (problem, compress) in [
        ("--rule adam", "top-k:share=1 --feedback none"),
        ("--rule adam --l2 0.01", "top-k:share=1 --feedback none"),
        ("--rule momentum --l2 0.01", "rand-k:k=501 --feedback ef21"),
        ("--rule momentum", "top-k:share=0.5"),
        ("--local-steps 2 --outer-rule nesterov --l2 0.01", "top-k:share=0.5"),
    ] {
        let flags =
            format!("--engine sim --strategy sync --batch 5 --lr 0.01 --epochs 2 {problem}");
        let compressed = parameters(SPARSE, &format!("{flags} --compress {compress}"));
        assert_close(&compressed, &parameters(SPARSE, &flags), 1e-5, problem);
    }
}

/// Rows in runs that share a column and a level, so that contiguous shards differ in both.
fn skewed_rows() -> impl Strategy<Value = String> {
    let row = (-2..=2i32, 0..5usize, select(vec![-1.0, -0.5, 0.5, 1.0]));
    proptest::collection::vec(row, 9..20).prop_map(|rows| {
        let line = |(at, (noise, other, x)): (usize, &(i32, usize, f64))| {
            let site = 3 * at / rows.len();
            let label = (2 * site) as f64 + 2.0 * x + f64::from(*noise) / 4.0;
            let common = if *other < 2 { format!(" {}:1", 4 + other) } else { String::new() };
            format!("{label} {}:{x}{common}\n", 1 + site)
        };
        rows.iter().enumerate().map(line).collect()
    })
}

/// Left out are those that are biased by definition: compression without feedback, EF21 on noisy gradients, adaptive rules
/// under local steps, and dropping the jobs of workers that differ in speed.
const UNBIASED: [&str; 21] = [
    "sync",
    "sync --rule momentum",
    "sync --engine threads",
    "sync --sample 2",
    "sync:spare=1 --compute fixed:mean=1ms",
    "sync --local-steps 3",
    "sync --local-steps 2 --method fedprox",
    "sync --local-steps 2 --method scaffold",
    "sync --method easgd",
    "sync --method gossip",
    "sync --method tracking",
    "sync --compress top-k:k=2",
    "async",
    "async --compute exp",
    "async:buffer=2",
    "async --local-steps 2",
    "async --method gossip --topology exponential",
    "async --method easgd",
    "async --method malenia",
    "ssp:bound=1",
    "hogwild:write=cas --engine threads",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        max_shrink_iters: 0,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn with_a_falling_step_any_run_ends_at_the_optimum(
        rows in skewed_rows(),
        workers in 2..6usize,
        extra_rows in 0..9usize,
        shard in select(vec!["contiguous", "by-label", "random", "dirichlet", "shared"]),
        order in select(vec!["shuffle", "cyclic", "replacement", "balanced", "blocks"]),
        strategy in select(UNBIASED.to_vec()),
    ) {
        // Which rows meet in a batch would then be up to the operating system, and sparse L2 depends on that.
        prop_assume!(!(strategy.starts_with("hogwild") && shard == "shared" && !["shuffle", "replacement"].contains(&order)));
        let sandbox = Sandbox::new();
        let data = sandbox.write("rows.svm", rows);
        let batch = match strategy.contains("--sample") {
            true => format!("--batch {}", 1 + extra_rows / 3),
            false => format!("--total-batch {}", workers + extra_rows),
        };
        for storage in ["sparse", "dense"] {
            let flags = format!(
                "--prep none --l2 0.3 --lr 0.004 --schedule cosine --epochs 8000 --engine sim {batch} \
                 --workers {workers} --shard {shard} --order {order} --storage {storage} --strategy {strategy}"
            );
            let gap = outcome(&data, &flags).end.gap.unwrap();
            prop_assert!(gap < 1e-3, "{flags}: {gap}");
        }
    }
}
