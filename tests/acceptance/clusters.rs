//! Workers that differ, come and go; timeouts, sampling and cancelling; delays, shards and graphs from files.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sgdlab::{AnyObjective, Compute, Objective, Outcome, Result, Sample, Stop};

use crate::objectives::{Centres, centres};
use crate::support::{Sandbox, assert_close, config, fixture, outcome, parameters, settings};

/// On a quadratic, with this table as its cluster.
fn on(table: &str, flags: &str) -> Result<Outcome> {
    let config = config("quadratic:d=4:noise=0.1", &format!("--lr 0.01 {flags}"));
    Ok(sgdlab::train(&config.cluster(table.parse()?))?.outcome)
}

fn updates(run: &Outcome) -> Vec<u64> {
    run.staleness.as_ref().unwrap().workers.iter().map(|worker| worker.updates).collect()
}

#[test]
fn the_closed_forms_of_dutta_and_koloskova_hold() {
    let dutta = "--workers 8 --compute exp:mean=1s";
    let koloskova = "--workers 1000 --compute fixed:mean=10s --slow count=100:factor=6 --sample 10";
    for (flags, strategy, seconds) in [
        (dutta, "sync:spare=4", 1.0 / 5.0 + 1.0 / 6.0 + 1.0 / 7.0 + 1.0 / 8.0),
        (dutta, "async:buffer=4", 0.5),
        (koloskova, "async:buffer=10", 15.0),
        (koloskova, "sync", 42.5),
    ] {
        let run = outcome(
            "quadratic:d=1",
            &format!("--engine sim --lr 0.01 --updates 5000 {flags} --strategy {strategy}"),
        );
        assert_close(&[run.end.seconds / 5000.0], &[seconds], 0.025 * seconds, strategy);
    }
}

#[test]
fn fedavg_ends_where_fednova_says() {
    let steps = [1, 2, 3, 5, 8, 13, 21, 34, 55, 70, 80, 96];
    let table: String =
        steps.iter().fold("local-steps".to_owned(), |table, h| format!("{table}\n{h}"));
    let config =
        centres(1.0, "--strategy sync --shard contiguous --batch 1 --lr 0.05 --updates 60");
    let run = sgdlab::train(&config.cluster(table.parse().unwrap())).unwrap();
    let weights = steps.map(|h| 1.0 - 0.95f64.powi(h));
    let mean = (0..).zip(weights).map(|(i, weight)| f64::from(i) * weight).sum::<f64>()
        / weights.iter().sum::<f64>();
    assert_close(run.model.weights(), &[mean, -mean], 1e-4, "the weighted mean");
    assert_eq!(run.outcome.end.updates, 60);
}

#[test]
fn a_table_as_people_save_it_is_the_same_table() {
    let sandbox = Sandbox::new();
    let run = |content: &[u8]| {
        on(&sandbox.write("w.csv", content), "--strategy async --max-seconds 20").unwrap().trace
    };
    let clean = "time,leaves\n1.5s,\n2s,9s\n";
    let wide: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        "\u{feff}time,leaves\r\n1.5s,\r\n2s,9s\r\n\r\n".as_bytes(),
        b"sep=;\nTime;Leaves\n1,5 s;\n2s;9s",
        b"\"\",\"time\",\"leaves\"\n\"1\",\"1.5s\",NA\n\"2\",\"2s\",\"9s\"\n",
        b"# mine\rtime\tleaves\r1500ms\t\r2s\t9s # early\r",
        &wide,
    ] {
        assert_eq!(run(saved), run(clean.as_bytes()), "{}", String::from_utf8_lossy(saved));
    }
}

#[test]
fn a_bad_cell_is_refused_with_its_line() {
    for (table, words) in [
        ("time\n1s\nfast", "line 3: time: 'fast'"),
        ("time,rows\n1s,-1", "line 2: rows"),
        ("tme\n1s", "did you mean 'time'"),
        ("local-steps\n1.5", "line 2"),
        ("joins,leaves\n2s,1s", "leaves before it joins"),
        ("time\n1s\n\n2s", "line 4: the blank line"),
        ("time\n", "no worker"),
        ("time\n#DIV/0!\n1s", "line 2: time: '#DIV/0!'"),
        ("time,joins\n1s,\n,\n2s,", "line 3: this empty row"),
        ("leaves\n0\n0", "ever present"),
        ("time,leaves\n2s,1s", "long enough"),
    ] {
        let error = on(table, "--strategy async").unwrap_err().to_string();
        assert!(error.contains(words), "{table}: {error}");
    }
    let error = on("time\n100s", "--strategy sync --availability up=1ms:down=1ms").unwrap_err();
    assert!(error.to_string().contains("long enough"), "{error}");
}

#[test]
fn nobody_waits_for_an_absent_worker() {
    let table = "time,joins,leaves\n1s,,\n4s,,6s\n1s,7.5s,";
    for (strategy, wanted) in
        [("async", [10, 1, 2]), ("sync", [5, 1, 2]), ("ssp:bound=1", [7, 1, 2])]
    {
        let run = on(table, &format!("--strategy {strategy} --max-seconds 10")).unwrap();
        assert_eq!(updates(&run), wanted, "{strategy}");
        let staleness = run.staleness.unwrap();
        assert_eq!((staleness.lost, staleness.workers[1].absences[0].0), (1, 6.0), "{strategy}");
    }
    let run = on("time,leaves\n1s,3s\n1s,5s", "--strategy sync").unwrap();
    assert_eq!((run.stop, run.end.updates), (Stop::Left, 5));
}

#[test]
fn every_strategy_converges_while_workers_come_and_go() {
    for strategy in [
        "sync",
        "sync --sample 3",
        "sync:spare=2",
        "sync:spare=1:late=finish --sample 4",
        "sync:timeout=1s",
        "async",
        "async --sample 3",
        "async:buffer=3:max-staleness=1:late=cancel",
        "ssp:bound=1",
        "sync --local-steps 2 --method scaffold",
        "hogwild",
    ] {
        for (down, absent) in [(1, 0.2), (16, 0.8)] {
            let flags = format!(
                "--workers 6 --compute exp:mean=1s --availability up=4s:down={down}s --lr 0.05 --updates 1500 --strategy {strategy}"
            );
            let run = outcome("quadratic:d=4:condition=3", &flags);
            assert!(
                run.end.updates == 1500 && run.end.gap.unwrap() < 1e-6,
                "{flags}: {:?}",
                run.end
            );
            assert_close(&[run.staleness.unwrap().absent.unwrap()], &[absent], 0.06, &flags);
        }
    }
}

#[test]
fn a_round_ends_at_its_timeout_or_else_at_its_first_arrival() {
    for (timeout, seconds, wanted) in
        [("2s", 8.0, [4, 4, 0]), ("0.5s", 4.0, [4, 0, 0]), ("9s", 20.0, [4, 4, 4])]
    {
        let run = on("time\n1s\n2s\n5s", &format!("--strategy sync:timeout={timeout} --updates 4"))
            .unwrap();
        assert_eq!((run.end.seconds, updates(&run)), (seconds, wanted.to_vec()), "{timeout}");
    }
}

#[test]
fn a_link_is_a_workers_own_and_equal_ones_are_the_flags() {
    for strategy in ["sync", "async", "sync --method gossip"] {
        let flags = format!("--strategy {strategy} --updates 30");
        let own = on("latency,bandwidth\n1ms,1Mbit\n1ms,1Mbit\n1ms,1Mbit", &flags).unwrap();
        assert_eq!(
            own.trace,
            on("name\na\nb\nc", &format!("{flags} --latency 1ms --bandwidth 1Mbit")).unwrap().trace
        );
    }
    // A message is 128 bits.
    assert_eq!(
        updates(&on("time,bandwidth\n1s,\n1s,64bit", "--strategy async --max-seconds 10").unwrap()),
        [10, 2]
    );
}

#[test]
fn no_gradient_is_computed_for_a_job_that_does_not_count() {
    struct Counted(Arc<AtomicU64>);

    impl Objective for Counted {
        fn parameters(&self) -> usize {
            2
        }

        fn rows(&self) -> Option<usize> {
            Some(12)
        }

        fn value(&self, w: &[f32]) -> Result<f64> {
            Centres(1.0).value(w)
        }

        fn gradient(&self, w: &[f32], sample: &Sample<'_>, g: &mut [f32]) -> Result<()> {
            self.0.fetch_add(1, Relaxed);
            Centres(1.0).gradient(w, sample, g)
        }
    }

    for strategy in ["async:max-staleness=2", "async:max-staleness=2:late=cancel", "sync:spare=7"] {
        let (calls, flags) = (
            Arc::default(),
            format!(
                "--engine sim --workers 12 --compute exp --batch 1 --lr 0.1 --updates 50 --strategy {strategy}"
            ),
        );
        let config =
            settings(&flags).data(AnyObjective::new("counted", Counted(Arc::clone(&calls))).into());
        let run = sgdlab::train(&config).unwrap();
        assert_eq!(calls.load(Relaxed), updates(&run.outcome).iter().sum::<u64>(), "{strategy}");
        // A method that is not plain computes each job as it starts.
        let eager = sgdlab::train(&config.method(crate::own_methods::spelt_out(false))).unwrap();
        assert_close(run.model.weights(), eager.model.weights(), 1e-5, strategy);
        assert_eq!(
            run.outcome.trace.last().unwrap().bytes,
            eager.outcome.trace.last().unwrap().bytes
        );
        let staleness = run.outcome.staleness.unwrap();
        assert!(
            staleness.distribution.max <= 2
                && (staleness.dropped == 0) != (staleness.cancelled == 0)
        );
    }
}

#[test]
fn job_times_can_come_from_code() {
    let compute =
        Compute::new("growing", |worker, job, _| Ok((1 + worker) as f64 * (1 + job) as f64));
    let config = config("quadratic:d=2", "--strategy sync --workers 2 --lr 0.1 --updates 3")
        .compute(compute);
    assert_eq!(sgdlab::train(&config).unwrap().outcome.end.seconds, 12.0);
}

#[test]
fn a_file_of_equal_delays_is_that_fixed_delay() {
    let (sandbox, data) = (Sandbox::new(), fixture("regression.csv"));
    let run = |delay: &str| {
        parameters(
            &data,
            &format!("--order cyclic --batch 4 --lr 0.02 --updates 30 --delay {delay}"),
        )
    };
    assert_close(&run(&sandbox.write("delays", "3.0e+00\r\n3\r\n")), &run("3"), 1e-6, "delay");
}

#[test]
fn a_column_makes_the_shards_and_is_no_feature() {
    let sandbox = Sandbox::new();
    let line = |row: usize| {
        format!("{},{},{}\n", row * row % 7, ["a", "b", "b", "c", "c", "c"][row / 4], row % 5)
    };
    let data =
        sandbox.write("sites.csv", format!("y,site,x\n{}", (0..24).map(line).collect::<String>()));
    let flags = "--engine sim --strategy sync --local-steps 3 --batch 2 --order cyclic --lr 0.05 --updates 9";
    let rows = sandbox.write("rows.csv", "rows\n1\n2\n3\n");
    let wanted =
        parameters(&data, &format!("{flags} --drop site --shard contiguous --cluster {rows}"));
    assert_eq!(parameters(&data, &format!("{flags} --shard column=site")), wanted);
    let ran = sandbox
        .run("compare sites.csv --shard column=site --engine sim --batch 2 --repeats 1 --json");
    assert_eq!(ran.json()["cells"][1]["workers"], 3, "{}", ran.out);
}

#[test]
fn a_topology_can_be_an_edge_list_or_a_matrix() {
    let run = |topology: &str, engine: &str| {
        let flags = format!(
            "--engine {engine} --workers 4 --strategy sync --method gossip --lr 0.3 --updates 20"
        );
        let run = sgdlab::train(
            &config("quadratic:d=3:heterogeneity=1", &flags).topology(topology.parse()?),
        )?;
        let last = run.outcome.trace.last().unwrap();
        Ok::<_, sgdlab::Error>([
            last.consensus.unwrap(),
            last.objective,
            last.bytes.unwrap() as f64,
        ])
    };
    assert_close(
        &run("0 1\n1 2\n2 3\n3 0", "sim").unwrap(),
        &run("ring", "sim").unwrap(),
        1e-6,
        "ring",
    );
    let star = run("source,target\n0,1\n0,2\n0,3", "threads").unwrap();
    let matrix = ".25,.25,.25,.25\n.25,.75,0,0\n.25,0,.75,0\n.25,0,0,.75";
    assert_close(&star, &run(matrix, "sim").unwrap(), 1e-6, "star");
    assert_eq!(star[2], 20.0 * 6.0 * 12.0);
    for (bad, words) in [
        ("0 1\n2 3", "no path"),
        ("0 1\n1 2", "3 worker(s)"),
        ("1 0 0\n.5 .5 0\n0 .5 .5", "column 1"),
    ] {
        assert!(run(bad, "sim").unwrap_err().to_string().contains(words), "{bad}");
    }
}
