//! The built-in distributed methods, compression, and workers and shards that differ.

use sgdlab::{Error, Trained};

use crate::methods::values;
use crate::support::{SPARSE, Sandbox, assert_close, config, outcome, parameters, settings, train};

const DENSE: &str = "synth:gaussian:rows=400:features=5";
const FEW_SPARSE: &str = "synth:sparse:rows=240:features=60:non-zeros=5";

/// The flags of each cell of the manual's table, and whether it says that they run.
pub fn table() -> Vec<(String, bool)> {
    let page =
        include_str!("../../docs/distributed.md").split_once("## What runs where").unwrap().1;
    let lines = page
        .lines()
        .skip_while(|line| !line.starts_with('|'))
        .take_while(|line| line.starts_with('|'));
    let rows: Vec<Vec<&str>> = lines
        .map(|line| line.split('|').skip(1).map(|cell| cell.trim().trim_matches('`')).collect())
        .collect();
    let cells = rows[2..].iter().flat_map(|row| {
        let strategies =
            rows[0][1..].iter().zip(&row[1..]).filter(|(strategy, _)| !strategy.is_empty());
        strategies
            .map(|(strategy, cell)| (format!("{} --strategy {strategy}", row[0]), *cell == "yes"))
    });
    cells.collect()
}

pub fn ending(run: &Trained) -> (Vec<f64>, Option<u64>, Option<f64>) {
    let last = run.outcome.trace.last().unwrap();
    (values(run), last.bytes, last.consensus)
}

#[test]
fn the_manuals_table_of_what_runs_where_is_true() {
    let problems = [
        (DENSE, ""),
        (FEW_SPARSE, "--loss logistic --l2 0.01"),
        (FEW_SPARSE, "--model softmax --l2 0.01"),
        (DENSE, "--model mlp:hidden=3"),
        ("synth:ratings:rows=300:features=30", "--model mf:rank=2"),
    ];
    assert!(table().len() >= 70);
    for ((flags, runs), (data, model)) in
        table().into_iter().flat_map(|cell| problems.map(|problem| (cell.clone(), problem)))
    {
        let workers = if flags.contains("serial") { "" } else { "--workers 4" };
        let flags = format!("{model} {workers} --lr 0.01 --batch 6 --epochs 1 --seed 5 {flags}");
        let on = |engine| {
            sgdlab::train(&config(data, &format!("{flags} --engine {engine}")).keep_record(true))
        };
        if !runs {
            assert!(matches!(on("threads"), Err(Error::Usage(_))), "{flags}");
            continue;
        }
        let [real, simulated] = ["threads", "sim"]
            .map(|engine| on(engine).unwrap_or_else(|cause| panic!("{flags}: {cause}")));
        if flags.ends_with("--strategy sync") {
            assert_eq!(ending(&real), ending(&simulated), "{flags}");
        }
        for run in [real, simulated].iter().skip(usize::from(flags.contains("hogwild"))) {
            let replay = sgdlab::train(&settings("").replay(run.record.clone().unwrap())).unwrap();
            assert_eq!(ending(run), ending(&replay), "{flags}");
        }
    }
}

#[test]
fn special_cases_coincide() {
    for (special, general) in [
        ("--local-steps 3 --method gossip --topology complete", "--local-steps 3"),
        ("--local-steps 3 --method fedprox:mu=0", "--local-steps 3"),
        ("--method scaffold", ""),
        ("--compress top-k:share=1", ""),
        ("--compress rand-k:share=1 --feedback ef21 --local-steps 2", "--local-steps 2"),
        ("--sample 8 --speeds lognormal", ""),
    ] {
        for data in [DENSE, SPARSE] {
            let run = |flags| {
                parameters(
                    data,
                    &format!("--engine sim --strategy sync --batch 5 --lr 0.02 --epochs 3 {flags}"),
                )
            };
            assert_close(&run(special), &run(general), 2e-5, special);
        }
    }
}

fn gap_on_unequal_shards(lr: f64, flags: &str) -> f64 {
    let epochs = 30.0 / lr;
    outcome(DENSE, &format!("--engine sim --batch full --shard by-label --lr {lr} --epochs {epochs} --strategy {flags}")).end.gap.unwrap()
}

#[test]
fn methods_that_correct_for_unequal_shards_reach_the_optimum() {
    for flags in [
        "sync --method scaffold --local-steps 10",
        "sync --method scaffold --local-steps 10 --sample 3",
        "sync:spare=2 --method scaffold --local-steps 10 --compute exp",
        "sync --method tracking",
        "sync --compress top-k:k=1 --feedback ef21",
        "async --method malenia --speeds power:exponent=0.3",
    ] {
        let gap = gap_on_unequal_shards(0.01, flags);
        assert!(gap < 1e-6, "{flags}: {gap}");
    }
}

#[test]
fn the_others_stall_short_of_it() {
    for (flags, near) in [("sync --local-steps 10", 5e-3), ("sync --method gossip", 2e-3)] {
        let [coarse, fine, finer] = [0.01, 0.002, 0.001].map(|lr| gap_on_unequal_shards(lr, flags));
        assert!((near / 4.0..4.0 * near).contains(&coarse), "{flags}: {coarse}");
        assert!((3.5..4.5).contains(&(fine / finer)), "{flags}: {fine}, then {finer}");
    }
    for flags in ["sync --method easgd", "async --speeds power", "async --method gossip"] {
        let gap = gap_on_unequal_shards(0.01, flags);
        assert!((1e-5..0.5).contains(&gap), "{flags}: {gap}");
    }
}

#[test]
fn top_1_diverges_without_feedback_and_converges_with_ef21() {
    let sandbox = Sandbox::new();
    let rows = sandbox.write("rows.csv", "0,-3,2,2\n0,2,-3,2\n0,2,2,-3\n");
    let run = |more| {
        let flags = "--prep none --l2 0.5 --no-intercept --init constant:value=1 --engine sim --strategy sync --workers 3 --batch 1";
        parameters(&rows, &format!("{flags} --lr 0.005 --compress top-k:k=1 {more}"))
    };
    assert_close(
        &run("--feedback none --epochs 50")[..3],
        &[(1.0 + 11.0 * 0.005 / 6.0f64).powi(50); 3],
        1e-4,
        "none",
    );
    assert_close(&run("--feedback ef21 --epochs 3000"), &[0.0; 4], 1e-5, "ef21");
}

#[test]
fn messages_have_their_true_sizes_in_the_trace_and_on_the_clock() {
    // A job takes 1 ms, a crossing 10 ms, and a byte holds a link for 1 ms. A vector has 24 bytes.
    for (flags, bytes, millis) in [
        ("", 4 * 24, 1.0 + 6.0 * (10.0 + 6.0)),
        ("--sample 2 --epochs 0.5", 2 * 24, 1.0 + 2.0 * (10.0 + 12.0)),
        ("--compress top-k:k=2", 4 * 16, 1.0 + 3.0 * (10.0 + 16.0)),
        ("--compress rand-k:share=0.5", 4 * 12, 1.0 + 3.0 * (10.0 + 12.0)),
        ("--compress qsgd", 4 * 9, 1.0 + 3.0 * (10.0 + 9.0)),
        ("--compress sign --method scaffold", 4 * 29, 1.0 + 3.0 * (10.0 + 29.0)),
        ("--method gossip", 8 * 24, 1.0 + 10.0 + 48.0),
        ("--method easgd", 4 * 24, 1.0 + 6.0 * (10.0 + 6.0)),
    ] {
        let network = "--engine sim --compute fixed:mean=1ms --latency 10ms --bandwidth 8kbit";
        let run = outcome(
            DENSE,
            &format!(
                "{network} --strategy sync --workers 4 --batch full --lr 0.01 --epochs 1 {flags}"
            ),
        );
        let last = run.trace.last().unwrap();
        assert_eq!((last.updates, last.bytes), (1, Some(bytes)), "{flags}");
        assert_close(&[1e3 * last.seconds], &[millis], 1e-6, flags);
    }
}

#[test]
fn consensus_and_heterogeneity_are_variances_over_the_workers() {
    // The optimum is w = 2, where the two gradients are -2 and 2. From zero they are -6 and -2.
    let sandbox = Sandbox::new();
    let rows = sandbox.write("rows.csv", "3,1\n1,1\n");
    for engine in ["sim", "threads"] {
        let flags =
            "--prep none --no-intercept --strategy sync --workers 2 --batch 1 --lr 0.5 --epochs 1";
        let run = outcome(&rows, &format!("{flags} --method easgd:alpha=0.5 --engine {engine}"));
        assert_eq!((run.trace[0].consensus, run.trace[1].consensus), (Some(0.0), Some(0.25)));
        assert_close(&[run.heterogeneity.unwrap()], &[4.0], 1e-6, engine);
    }
    for data in [DENSE, SPARSE] {
        let spread = |shard| {
            outcome(
                data,
                &format!(
                    "--engine sim --strategy sync --lr 0.01 --l2 0.1 --epochs 0.1 --shard {shard}"
                ),
            )
            .heterogeneity
        };
        let [random, mild, strong] = ["random", "dirichlet:alpha=3", "dirichlet:alpha=0.05"]
            .map(|shard| spread(shard).unwrap());
        assert!(
            random < mild && mild < strong && spread("shared").is_none(),
            "{random} {mild} {strong}"
        );
    }
}

#[test]
fn sampled_workers_take_part_equally_often() {
    let run = outcome(
        DENSE,
        "--engine sim --strategy sync --workers 10 --sample 3 --batch 1 --lr 0.001 --epochs 30",
    );
    assert_eq!(run.end.updates, 4000);
    assert!(
        run.staleness.unwrap().workers.iter().all(|worker| worker.updates.abs_diff(1200) < 100)
    );
}

#[test]
fn a_late_job_is_cancelled_or_else_finished_and_dropped() {
    let flags = "--engine sim --workers 3 --batch 1 --lr 0.001 --epochs 1 --slow count=1:factor=4.5 --strategy sync:spare=1";
    let [cancel, finish] =
        ["", ":late=finish"].map(|late| outcome(DENSE, &format!("{flags}{late}")));
    let [cancelled, finished] =
        [&cancel, &finish].map(|run| run.staleness.clone().unwrap().workers.remove(2));
    assert_eq!((cancelled.cancelled, cancelled.dropped), (200, 0));
    assert_eq!(
        (finish.end.updates, finished.cancelled, finished.dropped, finished.updates),
        (180, 0, 40, 0)
    );
}

#[test]
fn real_work_cannot_be_made_faster() {
    let sandbox = Sandbox::new();
    sandbox.write("faster", "0.5\n1\n");
    sandbox.write("slower", "1\n2\n0.5\n");
    let run = |flags: &str| {
        sandbox.run(&format!(
            "train {DENSE} --strategy async --workers 2 --lr 0.01 --epochs 1 {flags}"
        ))
    };
    for speeds in ["faster", "lognormal"] {
        run(&format!("--speeds {speeds}")).assert_refused(2, &["below 1", "--compute"]);
        assert_eq!(run(&format!("--speeds {speeds} --compute fixed")).code, 0);
    }
    assert_eq!(run("--speeds slower").code, 0);
}

#[test]
fn a_file_of_speeds_is_read_as_people_save_it_and_a_bad_one_names_its_line() {
    let sandbox = Sandbox::new();
    let flags = "--engine sim --strategy async --batch 2 --lr 0.01 --epochs 2";
    let wanted = parameters(DENSE, &format!("{flags} --workers 3 --speeds power:exponent=2"));
    for text in ["1\n4\n9", "\u{feff}# factors\r\n1.0\r\n 4 \r\n\r\n9e0 # slow\r\n", "1\r4\r9\r"] {
        assert_eq!(
            parameters(DENSE, &format!("{flags} --speeds {}", sandbox.write("speeds", text))),
            wanted
        );
    }
    let recorded = sgdlab::train(
        &config(DENSE, &format!("{flags} --speeds {}", sandbox.path("speeds").display()))
            .keep_record(true),
    );
    sandbox
        .run(&format!("train {flags} --speeds speeds --workers 4"))
        .assert_refused(2, &["3 speed", "4 workers"]);
    sandbox
        .run(&format!("train {flags} --speeds speeds --save-model speeds"))
        .assert_refused(2, &["overwrite"]);
    for (text, words) in [
        ("1\n\n0\n", "line 3"),
        ("speed\n1\n", "line 1"),
        ("1\n2,5\n", "line 2"),
        ("1\nnan", "line 2"),
        ("\n", "no speeds"),
    ] {
        sandbox.write("speeds", text);
        sandbox
            .run(&format!("train {flags} --speeds speeds"))
            .assert_refused(1, &["speeds", words]);
    }
    let replay = sgdlab::train(&settings("").replay(recorded.unwrap().record.unwrap())).unwrap();
    assert_eq!(values(&replay), wanted);
    assert_eq!(train(DENSE, &format!("{flags} --speeds equal")).outcome.config.get("speeds"), None);
}

#[test]
fn state_that_cannot_fit_is_refused_before_it_is_allocated() {
    let flags = "--engine sim --workers 5000000 --shard shared --batch 1 --lr 0.01 --optimum none --strategy sync";
    for more in [
        "--method scaffold --sample 2",
        "--method gossip",
        "--method easgd --sample 2",
        "--compress sign --sample 2",
    ] {
        let wide = config("synth:gaussian:rows=4:features=200000", &format!("{flags} {more}"));
        assert!(sgdlab::train(&wide).unwrap_err().to_string().contains("of memory"), "{more}");
    }
}

#[test]
fn a_study_reports_bytes_and_draws_consensus() {
    let sandbox = Sandbox::new();
    let flags = "--engine sim --strategy sync --lr 0.02 --batch 10 --repeats 1 --out out";
    let ran =
        sandbox.run(&format!("compare {DENSE} {flags} --method plain,gossip --compress none,sign"));
    assert!(
        ran.out.contains("bytes sent") && ran.out.contains("Fewest bytes: plain, compress sign"),
        "{}",
        ran.out
    );
    assert!(sandbox.read("out/summary.csv").contains("bytes_to_target,heterogeneity"));
    assert_eq!(sandbox.run("plot out --x bytes --y consensus --series gossip").code, 0);
    assert!(sandbox.read("out/figures/custom.svg").contains("consensus"));
}

#[test]
fn without_rounds_the_exponential_graph_mixes_nearly_as_the_complete_one_does() {
    let [ring, exponential, complete] = ["ring", "exponential", "complete"].map(|topology| {
        let flags = "--engine sim --strategy async --workers 16 --method gossip --shard by-label";
        let run = outcome(
            DENSE,
            &format!("{flags} --batch 5 --lr 0.01 --epochs 200 --topology {topology}"),
        );
        let tail = &run.trace[run.trace.len() - 20..];
        tail.iter().map(|point| point.consensus.unwrap()).sum::<f64>()
    });
    assert!(
        exponential < 1.5 * complete && 2.0 * exponential < ring,
        "{ring} {exponential} {complete}"
    );
}

#[test]
fn asynchronous_easgd_pulls_towards_the_centre_as_it_is() {
    let flags = "--engine sim --strategy async --workers 16 --method easgd:alpha=0.2 --batch 5";
    let gap = outcome(DENSE, &format!("{flags} --lr 0.01 --epochs 200")).end.gap.unwrap();
    assert!(gap < 1e-3, "{gap}");
}

#[test]
fn malenia_waits_until_its_workers_counts_have_the_harmonic_mean_asked_for() {
    let flags = "--engine sim --strategy async --workers 4 --batch 10 --lr 0.01 --epochs 3";
    let updates = |method| outcome(DENSE, &format!("{flags} --method {method}")).end.updates;
    assert_eq!(["malenia", "malenia:batch=4", "malenia:batch=12"].map(updates), [30, 30, 10]);
}

#[test]
fn a_huge_dirichlet_alpha_deals_unequal_classes_as_at_random() {
    let sandbox = Sandbox::new();
    let row = |at: usize| format!("{},{}\n", u8::from(at.is_multiple_of(10)), (at as f64).sin());
    let rows = sandbox.write("rows.csv", (0..4000).map(row).collect::<String>());
    let flags = "--loss logistic --engine sim --strategy sync --lr 0.1 --epochs 0.1";
    let spread = outcome(&rows, &format!("{flags} --shard dirichlet:alpha=1e6")).heterogeneity;
    assert!(spread.unwrap() < 0.002, "{spread:?}");
}

#[test]
fn without_an_intercept_none_is_compressed_or_paid_for() {
    for (model, parameters) in [("linear", 5), ("softmax", 10)] {
        let data = "synth:sparse:rows=200:features=5:non-zeros=3";
        let flags = format!(
            "--model {model} --storage dense --no-intercept --engine sim --strategy sync --workers 2 --lr 0.01"
        );
        let [plain, whole] = [String::new(), format!("--compress rand-k:k={parameters}")]
            .map(|more| train(data, &format!("{flags} {more}")));
        assert_eq!(ending(&plain), ending(&whole));
        assert_eq!(ending(&plain).1, Some(2 * 4 * parameters * plain.outcome.end.updates));
    }
}

#[test]
fn fedprox_with_one_local_step_is_refused() {
    let refusal =
        sgdlab::train(&config(DENSE, "--strategy sync --method fedprox:mu=1")).unwrap_err();
    assert!(refusal.to_string().contains("no effect"), "{refusal}");
}
