//! Methods from outside the crate, on every engine but MPI, which has its own tests.

use sgdlab::{
    AnyMethod, Error, Fate, Needs, Plain, Problem, Result, Server, ServerHalf, Trained,
    WarningKind, WorkerHalf,
};

use crate::own_methods::{Centre, disguised, named, own, receive, spelt_out, work};
use crate::support::{SPARSE, assert_close, config, fixture, real, settings, train};

const DENSE: &str = "synth:gaussian:rows=400:features=5";

fn attempt(data: &str, flags: &str, method: &AnyMethod) -> Result<Trained> {
    sgdlab::train(&config(data, flags).method(method.clone()).keep_record(true))
}

#[track_caller]
fn run(data: &str, flags: &str, method: &AnyMethod) -> Trained {
    attempt(data, flags, method).unwrap_or_else(|error| panic!("{flags}: {error}"))
}

pub fn values(run: &Trained) -> Vec<f64> {
    run.model.weights().iter().copied().chain([run.model.intercept()]).collect()
}

/// The Python example is held to the same file.
#[test]
fn the_fedac_example_ends_at_its_stored_parameters() {
    let case: serde_json::Value =
        serde_json::from_str(include_str!("../fixtures/fedac.json")).unwrap();
    let flag = |(name, value): (&String, &serde_json::Value)| {
        format!("--{} {} ", name.replace('_', "-"), value.to_string().trim_matches('"'))
    };
    let flags: String = case["settings"].as_object().unwrap().iter().map(flag).collect();
    let wanted: Vec<f64> = serde_json::from_value(case["parameters"].clone()).unwrap();
    assert_close(
        &values(&run(&fixture("regression.csv"), &flags, &named("fedac"))),
        &wanted,
        1e-6,
        "fedac",
    );
}

#[test]
fn plain_sgd_spelt_out_as_a_method_is_the_built_in_one() {
    let hogwild = "--strategy hogwild --workers 1";
    let sync = "--strategy sync --workers 3";
    let queue = "--engine sim --strategy async:buffer=2 --workers 3 --compute exp --compensate dc";
    for (strategy, extra) in ["", hogwild, sync, queue].into_iter().flat_map(|strategy| {
        ["--batch 1", "--batch 7 --clip 0.3", "--batch 1 --local-steps 3", "--model mlp:hidden=3"]
            .map(|extra| (strategy, extra))
    }) {
        if strategy.is_empty() && extra.contains("local") {
            continue;
        }
        let base =
            format!("--lr 0.02 --epochs 2 --schedule cosine --warmup 0.5 {strategy} {extra}");
        // Dense steps on sparse rows are another algorithm if the rule has state, or under L2.
        for (data, flags) in
            [(DENSE, format!("{base} --rule adam --l2 0.1")), (SPARSE, base.clone())]
        {
            let plain = values(&train(data, &flags));
            assert_close(
                &values(&run(data, &flags, &spelt_out(extra.contains("local")))),
                &plain,
                2e-5,
                &flags,
            );
            if strategy != hogwild {
                assert_close(
                    &values(&run(data, &flags, &disguised(extra.contains("local")))),
                    &plain,
                    2e-5,
                    &flags,
                );
            }
        }
    }
}

#[test]
fn any_method_on_sparse_rows_reaches_the_optimum_of_the_penalized_objective() {
    let flags = "--l2 0.05 --engine sim --strategy async --workers 4 --batch 100 --lr 0.1 --schedule cosine --epochs 300";
    let watching = own(Needs::new(), Plain, receive(|arrival, _| Ok(arrival.proposed())));
    for method in [spelt_out(false), disguised(false), watching.clone(), named("malenia")] {
        let gap = run(SPARSE, flags, &method).outcome.end.gap.unwrap();
        assert!(gap < 0.01, "{gap}");
    }
    for (method, strategy) in
        [(watching, "sync"), (disguised(false), "sync"), (named("malenia"), "async")]
    {
        let flags = format!(
            "--l2 0.1 --engine sim --strategy {strategy} --batch full --lr 0.3 --epochs 400"
        );
        let gap = run(SPARSE, &flags, &method).outcome.end.gap.unwrap();
        assert!(gap < 1e-6, "{strategy}: {gap}");
    }
    let flags = "--l2 0.1 --engine sim --strategy async --rule adam --lr 0.01 --epochs 2";
    assert_eq!(values(&run(SPARSE, flags, &disguised(false))), values(&train(SPARSE, flags)));
}

#[test]
fn a_round_with_a_dropped_message_is_the_mean_of_the_rest() {
    let server = receive(|arrival, server| {
        // A restart undoes a cancellation on every engine.
        server.cancel(0);
        server.restart(0);
        Ok(if arrival.worker() == 3 { Fate::Drop } else { Fate::Apply })
    });
    let method = own(Needs::new(), Plain, server);
    for engine in ["sim", "threads"] {
        // Every worker's batch is all the rows, so any mean of their gradients is the same.
        let flags = format!(
            "--engine {engine} --strategy sync --workers 4 --shard shared --batch full --lr 0.1"
        );
        let run = run(DENSE, &flags, &method);
        assert_close(&values(&run), &values(&train(DENSE, &flags)), 1e-6, engine);
        assert_eq!(run.outcome.staleness.unwrap().dropped, 5);
    }
}

#[test]
fn under_sync_every_method_has_the_same_bits_on_threads_in_the_simulator_and_in_a_replay() {
    for (name, flags) in [
        ("fedac", "--local-steps 3"),
        ("fedprox:mu=1", "--local-steps 2 --rule adam"),
        ("scaffold", "--local-steps 3 --outer-rule nesterov --outer-lr 0.1"),
        ("easgd", "--local-steps 2 --average poly"),
        ("logging-gossip", "--rule momentum --topology ring --average uniform"),
        ("gossip", "--local-steps 2 --topology exponential --schedule bold-driver"),
        ("tracking", "--topology torus"),
    ] {
        for data in [DENSE, SPARSE] {
            let flags = format!(
                "--strategy sync --workers 6 --l2 0.1 --lr 0.02 --batch 5 --epochs 2 {flags}"
            );
            let (method, sim) =
                (named(name), format!("{flags} --engine sim --compute exp --latency 1us"));
            let (real, simulated) = (run(data, &flags, &method), run(data, &sim, &method));
            let replay = settings("").method(method).replay(real.record.clone().unwrap());
            assert_eq!(values(&real), values(&simulated), "{name} {flags}");
            assert_eq!(values(&real), values(&sgdlab::train(&replay).unwrap()), "{name} {flags}");
            assert_eq!(real.outcome.logged, simulated.outcome.logged, "{name} {flags}");
            assert!(real.outcome.end.objective < real.outcome.trace[0].objective, "{name} {flags}");
        }
    }
}

/// Keeps half of the workers idle, and changes which at each arrival that it applies.
fn taking_turns() -> AnyMethod {
    let server = receive(|arrival, server| {
        if arrival.staleness() > 1 {
            return Ok(Fate::Drop);
        }
        let turn = server.updates() as usize / 3;
        for worker in 0..server.workers() {
            match (worker + turn) % 2 {
                0 if worker == arrival.worker() || server.updates() % 3 == 0 => {
                    server.restart(worker)
                }
                0 => {}
                _ => server.cancel(worker),
            }
        }
        Ok(Fate::Apply)
    });
    own(Needs::new(), Plain, server)
}

#[test]
fn async_methods_on_threads_replay_to_the_same_bits() {
    for method in [named("easgd"), named("gossip"), named("malenia"), taking_turns()] {
        for (data, engine) in [
            (DENSE, "threads"),
            (SPARSE, "threads"),
            (DENSE, "sim --latency 9us --bandwidth 1Gbit"),
        ] {
            let flags = format!(
                "--strategy async --workers 4 --lr 0.02 --batch 8 --epochs 3 --compute exp:mean=20us --engine {engine}"
            );
            let real = run(data, &flags, &method);
            let replay = settings("").method(method.clone()).replay(real.record.clone().unwrap());
            let replay = sgdlab::train(&replay).unwrap();
            assert_eq!(values(&real), values(&replay), "{data} {engine}");
            let moved = real.outcome.end.objective < real.outcome.trace[0].objective;
            let [real, replay] = [real, replay]
                .map(|run| run.outcome.staleness.map(|own| (own.distribution, own.cancelled)));
            assert_eq!(real, replay);
            // Real threads may leave one worker unscheduled for the whole run, and Malenia waits for all.
            assert!(engine == "threads" || (moved && real.is_some()));
        }
    }
}

#[test]
fn a_run_that_makes_no_update_says_so_and_replays() {
    let flags = "--engine sim --strategy async --workers 2 --lr 0.02 --batch 8 --epochs 2";
    let warns = |run: &Trained| {
        run.outcome.warnings.iter().any(|warning| warning.kind == WarningKind::NoUpdate)
    };
    assert!(!warns(&run(DENSE, flags, &named("malenia"))));
    let waiting = run(DENSE, &format!("{flags} --slow count=1:factor=1000"), &named("malenia"));
    let replay = sgdlab::train(&settings("").replay(waiting.record.clone().unwrap())).unwrap();
    for run in [waiting, replay] {
        assert!(warns(&run) && run.outcome.staleness.is_none());
        assert_eq!(run.model.weights(), [0.0; 5]);
    }
}

#[test]
fn the_simulator_charges_for_each_vector_gradient_and_neighbour() {
    // A job takes 1 ms, and a vector of six floats holds a link for 1 ms.
    let millis = |method: &AnyMethod, flags: &str| {
        let flags = format!(
            "--engine sim --workers 4 --batch full --l2 1 --lr 0.01 --epochs 1 --compute fixed:mean=1ms \
             --latency 10ms --bandwidth 0.192Mbit --strategy {flags}"
        );
        (1e3 * run(DENSE, &flags, method).outcome.end.seconds * 1e6).round() / 1e6
    };
    let twice = work(|job| {
        job.gradient(0, job.read(0), &mut [0.0; 6])?;
        Plain.work(job)
    });
    assert_eq!(millis(&disguised(false), "sync"), 1.0 + 6.0 * (10.0 + 0.25));
    let keeping = receive(|arrival, _| {
        arrival.set_weight(0.0);
        Ok(Fate::Apply)
    });
    assert_eq!(millis(&own(Needs::new(), Plain, keeping), "sync"), 1.0 + 3.0 * (10.0 + 1.0));
    assert_eq!(millis(&own(Needs::new(), twice, Plain), "sync"), 2.0 + 6.0 * (10.0 + 0.25));
    assert_eq!(millis(&named("fedac"), "sync"), 1.0 + 6.0 * (10.0 + 0.5));
    assert_eq!(millis(&named("gossip"), "sync"), 1.0 + 10.0 + 2.0);
    assert_eq!(millis(&named("tracking"), "sync --topology exponential"), 1.0 + 10.0 + 2.0);
    assert_eq!(millis(&named("gossip"), "async"), 1.0 + 10.0 + 1.0);
}

#[test]
fn with_no_server_a_worker_waits_only_for_its_neighbours() {
    let flags = "--engine sim --strategy sync --workers 8 --batch 10 --lr 0.01 --epochs 2 --compute fixed:mean=1s --slow count=1:factor=100";
    let workers = run(DENSE, flags, &named("gossip")).outcome.staleness.unwrap().workers;
    // Worker 3 is four steps round the ring from the slow one.
    let begins: Vec<f64> = workers[3].timeline.iter().map(|span| span.0).take(5).collect();
    assert_eq!(begins, [0.0, 1.0, 2.0, 3.0, 103.0]);
}

#[derive(Clone)]
struct Doubled;

impl ServerHalf for Doubled {
    fn report(&self, server: &Server<'_>, point: &mut [f32]) -> Result<()> {
        point.iter_mut().zip(server.vector(0)).for_each(|(point, w)| *point = 2.0 * w);
        Ok(())
    }
}

#[test]
fn the_server_names_the_point_that_is_reported() {
    for strategy in ["serial", "sync --workers 2", "async --engine sim"] {
        let flags = format!("--prep none --lr 0.01 --epochs 1 --strategy {strategy}");
        let doubled: Vec<f64> = values(&train(DENSE, &flags)).iter().map(|w| 2.0 * w).collect();
        assert_close(
            &values(&run(DENSE, &flags, &own(Needs::new(), Plain, Doubled))),
            &doubled,
            1e-6,
            strategy,
        );
    }
}

const EVERYWHERE: [&str; 6] = [
    "--strategy sync --workers 2",
    "--strategy sync:spare=1 --workers 3",
    "--strategy async --workers 2",
    "--engine sim --strategy sync --workers 2",
    "--engine sim --strategy ssp:bound=1 --workers 2",
    "--engine sim --strategy async --workers 2",
];

#[test]
fn both_halves_log_into_the_trace_and_a_worker_learns_of_a_drop() {
    let worker = work(|job| {
        job.log("discarded", f64::from(job.was_discarded()));
        Plain.work(job)
    });
    let server = receive(|arrival, server| {
        server.log("rows", arrival.rows() as f64);
        Ok(Fate::Drop)
    });
    let method = own(Needs::new(), worker.clone(), server);
    for flags in EVERYWHERE {
        let outcome =
            run(DENSE, &format!("--lr 0.01 --batch 4 --epochs 5 {flags}"), &method).outcome;
        let rows = &outcome.logged["rows"];
        assert!(rows.len() == outcome.trace.len() && rows[0].is_none(), "{flags}");
        assert!(rows[1..].iter().all(|rows| *rows == Some(4.0)), "{flags}");
        assert!(outcome.logged["discarded"].iter().flatten().any(|share| *share == 1.0), "{flags}");
        assert_eq!(outcome.end.objective, outcome.trace[0].objective, "{flags}");
        let stored = serde_json::to_string(&outcome).unwrap();
        assert_eq!(
            serde_json::from_str::<sgdlab::Outcome>(&stored).unwrap().logged,
            outcome.logged
        );
    }
    let hogwild =
        run(DENSE, "--lr 0.01 --strategy hogwild --workers 2", &own(Needs::new(), worker, Plain));
    assert!(hogwild.outcome.logged["discarded"].contains(&Some(0.0)));
}

#[test]
fn a_faulty_method_ends_the_run_with_a_clear_error() {
    let worker = |work: fn(&mut sgdlab::Job<'_>) -> Result<()>| {
        own(Needs::new(), crate::own_methods::work(work), Plain)
    };
    let stop_all = receive(|_, server| {
        (0..server.workers()).for_each(|worker| server.cancel(worker));
        Ok(Fate::Apply)
    });
    let shortening = receive(|arrival, _| {
        arrival.vectors_mut()[0] = sgdlab::Vector::dense(&[1.0; 2]);
        Ok(Fate::Hold)
    });
    let faults = [
        (worker(|_| panic!("a slip")), "panicked: a slip"),
        (worker(|_| Err(Error::Worker("no good".into()))), "failed: no good"),
        (worker(|job| job.send(&[0.0; 5])), "has 5 values, but the model has 6 parameters"),
        (worker(|job| job.gradient(1, &[0.0; 6], &mut [0.0; 6])), "no batch 1"),
        (worker(|job| job.send(job.read(1))), "no vector 1"),
        (worker(|_| Ok(())), "sent no vector"),
        (worker(|job| job.send_local_steps()), "expects a gradient"),
        (worker(|job| job.send(job.read(0)).and(job.send(job.read(0)))), "its own update"),
        (own(Needs::new(), Plain, receive(|_, _| panic!("a slip"))), "the server panicked: a slip"),
        (own(Needs::new(), Plain, stop_all), "would deadlock"),
        (own(Needs::new(), Plain, shortening), "has 2 values"),
        (own(Needs::new(), Plain, Centre), "must declare own_update"),
    ];
    for (at, (method, words)) in faults.iter().enumerate() {
        let hogwild = (at < 8).then_some("--strategy hogwild --workers 2");
        for flags in EVERYWHERE.into_iter().chain(hogwild).chain([""]) {
            match attempt(DENSE, &format!("--lr 0.01 {flags}"), method).map(|run| run.outcome.stop)
            {
                Err(Error::Worker(cause)) => {
                    assert!(cause.contains(words) && cause.contains("--method own"), "{cause}")
                }
                other => panic!("{words}, {flags}: {other:?}"),
            }
        }
    }
}

#[test]
fn settings_that_contradict_a_methods_needs_are_refused() {
    for (name, flags, words) in [
        ("fedac", "--strategy async", "needs --strategy sync"),
        ("fedac", "--strategy sync --rule adam", "--rule has no effect"),
        ("fedac", "--strategy sync --local-steps 2 --merge sum", "--merge has no effect"),
        ("fedac", "--strategy sync --topology torus", "has a server"),
        ("fedprox:mu=1", "--strategy sync --local-steps 2 --schedule armijo", "armijo"),
        ("fedprox:mu=1", "--strategy sync --local-steps 2 --rule newton", "newton"),
        ("malenia", "--strategy ssp:bound=1", "needs --strategy async"),
        ("easgd", "--strategy hogwild", "sync or async"),
        ("malenia", "--strategy async:buffer=2", "no buffer"),
        ("gossip", "--strategy async:buffer=2", "no server"),
        ("tracking", "--strategy sync --local-steps 2", "--local-steps has no effect"),
    ] {
        let error = config(DENSE, flags).method(named(name)).check().unwrap_err().to_string();
        assert!(error.contains(words), "{name} {flags}: {error}");
    }
    assert!(
        matches!(attempt(DENSE, "--strategy sync", &named("fedac")), Err(Error::Usage(why)) if why.contains("--l2"))
    );
    let hogwild = config(DENSE, "--strategy hogwild").method(own(Needs::new(), Plain, Centre));
    assert!(hogwild.check().unwrap_err().to_string().contains("needs a server"));
    let greedy = own(Needs::new().vectors_per_worker(1 << 40), Plain, Plain);
    assert!(attempt(DENSE, "--delay 3", &greedy).unwrap_err().to_string().contains("of memory"));
    assert_ne!(AnyMethod::new("plain", Plain), AnyMethod::default());
}

/// Yuan and Ma (2020), Federated Accelerated Stochastic Gradient Descent. `--nocapture` shows the figures.
#[test]
#[ignore = "needs the real data"]
fn the_published_table_of_fedac_is_reproduced() {
    let data = "--loss logistic --l2 1e-3 --no-intercept --storage dense --prep none";
    let problem = Problem::load(&config(&real("sparse/a9a"), data)).unwrap();
    let optimum = problem.optimum().unwrap().objective;
    assert!((optimum - 0.33334075).abs() < 1e-7);
    let epochs = 64.0 * 4096.0 / problem.data().rows as f64;
    for (name, method, flags, published) in [
        (
            "mini-batch SGD",
            AnyMethod::default(),
            "--batch",
            [(3.9e-3, 2.0), (4.2e-2, 2.0), (1.6e-1, 2.0)],
        ),
        (
            "local SGD",
            AnyMethod::default(),
            "--batch 1 --local-steps",
            [(5.6e-3, 0.2), (7.5e-3, 0.2), (9.8e-3, 0.2)],
        ),
        (
            "FedAc",
            named("fedac"),
            "--batch 1 --local-steps",
            [(1.5e-3, 0.01), (1.4e-3, 0.05), (3.0e-3, 0.1)],
        ),
    ] {
        for (rows, (wanted, lr)) in [8, 64, 256].into_iter().zip(published) {
            let flags = format!(
                "--init normal --shard shared --order replacement --engine sim --strategy sync \
                 --workers 64 --lr {lr} {flags} {rows}"
            );
            let run = settings(&flags).method(method.clone()).epochs(epochs);
            let excess = |seed| {
                problem.train(&run.clone().seed(seed)).unwrap().outcome.end.objective - optimum
            };
            let mut found = [0, 1, 2, 3, 4].map(excess);
            found.sort_by(f64::total_cmp);
            println!("{name}, {rows} rows: {:.1e}, against {wanted:.1e}", found[2]);
            assert!(
                (1.0 / 1.7..=1.7).contains(&(found[2] / wanted)),
                "{name}, {rows} rows: {found:?}"
            );
        }
    }
}

#[test]
fn fused_batches_equal_the_general_path() {
    for (data, model) in [
        (SPARSE, "linear"),
        ("synth:ratings:rows=900", "mf"),
        ("synth:ratings:rows=900", "mf:rank=20"),
    ] {
        for flags in [
            "--batch 1",
            "--batch 32",
            "--batch 1 --l2 0.1",
            "--batch 32 --l2 0.1 --schedule cosine",
        ] {
            let flags = format!("--model {model} --lr 0.05 --epochs 3 {flags}");
            let general = values(&run(data, &flags, &disguised(false)));
            for strategy in ["serial", "hogwild --workers 1", "hogwild:write=cas --workers 1"] {
                let flags = format!("{flags} --strategy {strategy}");
                assert_close(&values(&train(data, &flags)), &general, 2e-5, &flags);
            }
        }
    }
}
