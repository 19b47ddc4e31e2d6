//! The MPI engine, on this machine alone. All but the first need `--features mpi` and Open MPI.

#[cfg(not(feature = "mpi"))]
#[test]
fn a_build_without_mpi_says_how_to_get_it() {
    crate::support::Sandbox::new()
        .run("train --engine mpi --strategy sync")
        .assert_refused(2, &["--features mpi"]);
}

#[cfg(feature = "mpi")]
mod with_ranks {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    use serde_json::Value;
    use sgdlab::{AnyMethod, Fitted, Needs, Plain, Ranks, WorkerHalf};

    use crate::methods::values;
    use crate::own_methods::{named, own, work};
    use crate::support::{Ran, Sandbox, assert_close, config, real, settings};

    const SHARED_MEMORY: &str = "self,vader";
    const TCP: &str = "self,tcp --mca btl_tcp_if_include lo";
    const DENSE: &str = "synth:year:rows=1003:features=20";
    const TEXT: &str = "synth:sparse:rows=500:features=300:non-zeros=8 --loss logistic --l2 0.01";

    fn mpirun(transport: &str) -> std::process::Command {
        let options = format!(
            "--allow-run-as-root --oversubscribe --quiet --timeout 120 --mca pml ob1 --mca oob_tcp_if_include lo --mca btl {transport}"
        );
        let mut command = std::process::Command::new("mpirun");
        command.args(options.split(' '));
        command
    }

    #[test]
    fn an_objective_of_ones_own_ends_as_in_the_simulator() {
        let passed = |ran: Ran| {
            assert_eq!((ran.code, ran.out.matches("1 passed").count()), (0, 4), "{}", ran.err)
        };
        if !is_a_rank_of("an_objective_of_ones_own_ends_as_in_the_simulator", passed) {
            return;
        }
        let ranks = Ranks::join().unwrap();
        let [real, simulated] = ["mpi", "sim --workers 4"].map(|engine| {
            let flags = format!("--strategy sync --batch 1 --lr 0.1 --updates 20 --measure gradient --engine {engine}");
            sgdlab::train(&crate::objectives::centres(1.0, &flags)).unwrap()
        });
        assert_close(real.model.weights(), simulated.model.weights(), 1e-5, "sync");
        ranks.leave();
    }

    /// Whether this process is a rank. If not, it runs the test called `name` again, on four ranks.
    fn is_a_rank_of(name: &str, check: impl FnOnce(Ran)) -> bool {
        let is_a_rank = std::env::var_os("OMPI_COMM_WORLD_SIZE").is_some();
        if !is_a_rank {
            let mut command = mpirun(SHARED_MEMORY);
            command.args(["-n", "4"]).arg(std::env::current_exe().unwrap());
            command.args(["--nocapture", "--exact", &format!("mpi::with_ranks::{name}")]);
            check(Ran::of(&mut command.into()));
        }
        is_a_rank
    }

    #[test]
    fn methods_and_options_work_as_on_threads() {
        let passed = |ran: Ran| {
            assert_eq!((ran.code, ran.out.matches("1 passed").count()), (0, 4), "{}", ran.err)
        };
        if !is_a_rank_of("methods_and_options_work_as_on_threads", passed) {
            return;
        }
        let ranks = Ranks::join().unwrap();
        let options = "--init normal --clip 5 --warmup 1 --average poly";
        for (method, flags) in [
            (AnyMethod::default(), format!("sync {options}")),
            (AnyMethod::default(), format!("async {options}")),
            (named("fedac"), "sync --local-steps 4".into()),
            (named("fedac"), "sync:spare=1 --local-steps 2".into()),
            (named("scaffold"), "sync --local-steps 2".into()),
            (named("logging-gossip"), format!("sync {options}")),
            (named("tracking"), "sync --topology exponential".into()),
            (named("gossip"), "async".into()),
            (named("malenia"), "async --compute exp:mean=200us".into()),
        ] {
            for data in [DENSE, "synth:sparse:rows=500:features=300:non-zeros=8"] {
                let flags = format!("--l2 0.1 --lr 0.01 --batch 8 --epochs 2 --strategy {flags}");
                let on =
                    |more: &str| config(data, &format!("{flags} {more}")).method(method.clone());
                let real = sgdlab::train(&on("--engine mpi").keep_record(true)).unwrap();
                let is_lockstep = flags.contains("sync ") && !flags.contains("async");
                let reduced = is_lockstep.then(|| sgdlab::train(&on("--engine mpi")).unwrap());
                if !ranks.is_leader() {
                    continue;
                }
                let replay =
                    settings("").method(method.clone()).replay(real.record.clone().unwrap());
                let replay = sgdlab::train(&replay).unwrap();
                assert_eq!(
                    (values(&real), &real.outcome.logged),
                    (values(&replay), &replay.outcome.logged),
                    "{flags}"
                );
                if let Some(reduced) = reduced {
                    assert_close(
                        &values(&reduced),
                        &values(&sgdlab::train(&on("--workers 4")).unwrap()),
                        2e-3,
                        &flags,
                    );
                }
            }
        }
        ranks.leave();
    }

    #[test]
    fn the_manuals_table_of_what_runs_where_is_true() {
        let passed = |ran: Ran| {
            assert_eq!((ran.code, ran.out.matches("1 passed").count()), (0, 4), "{}", ran.err)
        };
        if !is_a_rank_of("the_manuals_table_of_what_runs_where_is_true", passed) {
            return;
        }
        let ranks = Ranks::join().unwrap();
        for (flags, runs) in
            crate::distributed::table().into_iter().filter(|(flags, _)| !flags.contains("serial"))
        {
            for data in [DENSE, "synth:sparse:rows=500:features=300:non-zeros=8"] {
                let flags = format!("--l2 0.1 --lr 0.01 --batch 8 --epochs 1 {flags}");
                let real = sgdlab::train(
                    &config(data, &format!("{flags} --engine mpi")).keep_record(true),
                );
                assert_eq!(
                    real.is_ok(),
                    runs && !flags.contains("hogwild") && !flags.contains("saga"),
                    "{flags}"
                );
                let Some(real) = real.ok().filter(|_| ranks.is_leader()) else { continue };
                let replay =
                    sgdlab::train(&settings("").replay(real.record.clone().unwrap())).unwrap();
                assert_eq!(
                    crate::distributed::ending(&real),
                    crate::distributed::ending(&replay),
                    "{flags}"
                );
                if flags.ends_with("--strategy sync") {
                    let workers = &real.outcome.config["workers"];
                    let local =
                        sgdlab::train(&config(data, &format!("{flags} --workers {workers}")))
                            .unwrap();
                    assert_close(&values(&real), &values(&local), 2e-3, &flags);
                    let [spread, wanted] =
                        [real, local].map(|run| run.outcome.heterogeneity.unwrap());
                    assert_close(&[spread / wanted], &[1.0], 1e-3, &flags);
                }
            }
        }
        ranks.leave();
    }

    #[test]
    fn a_compressed_message_travels_at_its_own_size() {
        for (compress, share) in [
            ("none", 1.0),
            ("top-k:k=100", 0.05),
            ("rand-k:k=100", 0.025),
            ("qsgd", 0.1875),
            ("sign", 0.03125),
        ] {
            let flags = format!(
                "synth:gaussian:rows=64:features=3999 --strategy sync --lr 1e-5 --epochs 2 --optimum none --compress {compress} --json"
            );
            let result = run(&Sandbox::new(), SHARED_MEMORY, &[(2, &flags)]).json();
            let traced =
                result["trace"].as_array().unwrap().last().unwrap()["bytes"].as_f64().unwrap();
            assert_close(&[traced / 4.0 / 16_000.0], &[share], 3e-4, compress);
            // Each of the four messages has a frame of a few numbers.
            assert_close(
                &[result["network"]["bytes_sent"].as_f64().unwrap()],
                &[traced],
                4.0 * 48.0,
                compress,
            );
        }
    }

    #[test]
    fn a_method_that_fails_on_one_rank_ends_the_job() {
        let said = |ran: Ran| {
            assert!(ran.code == 7 && ran.err.contains("worker 2 panicked: a slip"), "{}", ran.err)
        };
        if is_a_rank_of("a_method_that_fails_on_one_rank_ends_the_job", said) {
            let worker =
                work(|job| if job.worker() == 2 { panic!("a slip") } else { Plain.work(job) });
            let config = config(DENSE, "--engine mpi --strategy sync --lr 0.01").method(own(
                Needs::new(),
                worker,
                Plain,
            ));
            eprintln!("{}", sgdlab::train(&config).unwrap_err());
            Ranks::join().unwrap().abort(7);
        }
    }

    /// `mpirun` for groups of ranks, each with its own flags. A shell command and `;` may come first.
    fn launch(
        sandbox: &Sandbox,
        transport: &str,
        groups: &[(usize, &str)],
    ) -> std::process::Command {
        let mut command = mpirun(transport);
        command.current_dir(sandbox.path(""));
        for (at, (ranks, flags)) in groups.iter().enumerate() {
            command.args((at > 0).then_some(":")).args(["-n", &ranks.to_string()]);
            let (setup, flags) = flags.split_once(';').unwrap_or(("", flags));
            if !setup.is_empty() {
                command.args(["sh", "-c", &format!("{setup}; exec \"$0\" \"$@\"")]);
            }
            command.arg(env!("CARGO_BIN_EXE_sgdlab"));
            command.args(["train", "--engine", "mpi"]).args(flags.split_whitespace());
        }
        command
    }

    fn run(sandbox: &Sandbox, transport: &str, groups: &[(usize, &str)]) -> Ran {
        Ran::of(&mut launch(sandbox, transport, groups).into())
    }

    fn weights(sandbox: &Sandbox, name: &str) -> Vec<f64> {
        let model = Fitted::load(sandbox.path(name)).unwrap();
        model.weights().iter().copied().chain([model.intercept()]).collect()
    }

    fn assert_like_threads(sandbox: &Sandbox, transport: &str, ranks: usize, flags: &str) {
        let flags = format!("{flags} --strategy sync --json");
        let spread =
            run(sandbox, transport, &[(ranks, &format!("{flags} --save-model mpi.json"))]).json();
        let local = sandbox
            .run(&format!("train {flags} --workers {ranks} --save-model threads.json"))
            .json();
        let size = weights(sandbox, "threads.json").iter().fold(0.0, |most, w| w.abs().max(most));
        assert_close(
            &weights(sandbox, "mpi.json"),
            &weights(sandbox, "threads.json"),
            2e-5 * size,
            &flags,
        );
        for pointer in [
            "/final/objective",
            "/optimum/objective",
            "/constant_objective",
            "/final/test/rmse",
            "/final/test/accuracy",
            "/final/validation/rmse",
            "/trace/5/test",
            "/trace/5/validation",
        ] {
            let [found, wanted] = [&spread, &local]
                .map(|result| result.pointer(pointer).and_then(Value::as_f64).unwrap_or(1.0));
            assert_close(&[found / wanted], &[1.0], 1e-5, &format!("{pointer} {flags}"));
        }
        assert_eq!(
            (&spread["data"], &spread["final"]["updates"]),
            (&local["data"], &local["final"]["updates"])
        );
    }

    #[test]
    fn sync_agrees_with_threads() {
        let sandbox = Sandbox::new();
        let row = |at: usize| {
            format!(
                "{},{},{},7\n",
                ["b", "c", "a"][at * at % 7 % 3],
                if at.is_multiple_of(9) { "NA".into() } else { (at % 5).to_string() },
                ["x", "y"][at % 2]
            )
        };
        sandbox.write("t.csv", (0..99).map(row).collect::<String>());
        sandbox.run("data synth sparse:rows=300:features=99:non-zeros=5 --out t.svm");
        crate::weighted_rows::tables(&sandbox, |y| y, true);
        for (ranks, flags) in [
            (1, format!("{DENSE} --rule adam")),
            (3, "weighted.csv --weight w --missing mean --l2 0.1 --test-fraction 0.2".to_owned()),
            (2, format!("{DENSE} --prep whiten --test-fraction 0.2 --limit 700 --shard by-label")),
            (4, format!("{DENSE} --shard shared --schedule armijo")),
            (3, format!("{DENSE} --validation-fraction 0.3 --test-fraction 0.1 --early-stop 1")),
            (3, format!("{DENSE} --local-steps 3 --schedule bold-driver --total-batch 10")),
            (2, format!("{TEXT} --rule adagrad --test-fraction 0.1 --order balanced")),
            (3, "t.svm --loss huber --local-steps 2 --shard contiguous".to_owned()),
            (
                3,
                "t.csv --model softmax --l2 0.1 --one-hot 3 --missing mean --shard by-label"
                    .to_owned(),
            ),
            (
                2,
                "synth:ratings:rows=900 --model mf:rank=2 --l2 1e-3 --test-fraction 0.2".to_owned(),
            ),
        ] {
            assert_like_threads(
                &sandbox,
                SHARED_MEMORY,
                ranks,
                &format!("{flags} --lr 0.01 --epochs 3"),
            );
        }
        assert_like_threads(&sandbox, TCP, 2, &format!("{DENSE} --lr 0.01"));
    }

    #[test]
    fn every_strategy_replays_to_the_same_bits() {
        let sandbox = Sandbox::new();
        for flags in [
            format!("{DENSE} --strategy async --prep whiten --compensate dc"),
            format!("{DENSE} --strategy sync --rule adam"),
            format!("{DENSE} --strategy async --validation-fraction 0.3 --early-stop 1"),
            format!("{DENSE} --strategy sync:spare=1 --compute exp:mean=300us --shard shared"),
            format!("{TEXT} --strategy async:buffer=2:max-staleness=1 --schedule bold-driver"),
            format!(
                "{TEXT} --strategy ssp:bound=1 --local-steps 2 --compensate dc --slow count=1:factor=3"
            ),
            format!("{TEXT} --strategy async --shard shared --batch 3 --tol 1e-9"),
        ] {
            let line = format!(
                "{flags} --lr 0.01 --epochs 3 --record r.json --save-model mpi.json --json"
            );
            let real = run(&sandbox, SHARED_MEMORY, &[(4, &line)]).json();
            let replayed = sandbox.run("train --replay r.json --save-model sim.json --json").json();
            assert_eq!(weights(&sandbox, "mpi.json"), weights(&sandbox, "sim.json"), "{flags}");
            assert_eq!(
                real["staleness"]["histogram"], replayed["staleness"]["histogram"],
                "{flags}"
            );
        }
    }

    #[test]
    fn a_tuned_run_reports_its_traffic_and_flags_that_simulate_it() {
        let sandbox = Sandbox::new();
        let bytes = |features: usize, strategy: &str| {
            let data = format!("synth:sparse:rows=200:features={features}:non-zeros=4:skew=0");
            let result = run(
                &sandbox,
                SHARED_MEMORY,
                &[(
                    2,
                    &format!("{data} --l2 0.1 --batch 2 --epochs 2 --strategy {strategy} --json"),
                )],
            )
            .json();
            let network: sgdlab::Network =
                serde_json::from_value(result["network"].clone()).unwrap();
            let parts = network.computing + network.communicating + network.waiting;
            assert_close(
                &[parts],
                &[result["final"]["seconds"].as_f64().unwrap()],
                1e-9,
                "the time's parts",
            );
            assert!(result["tuning"].is_object() && result["final"]["gap"].as_f64().unwrap() < 1.0);
            let simulated = sandbox.run(&format!(
                "train {data} --strategy async --workers 100 --lr 0.01 --batch 1 {}",
                network.simulator_flags()
            ));
            assert_eq!(simulated.code, 0, "{}", simulated.err);
            network.bytes_sent
        };
        for strategy in ["sync", "async"] {
            assert!(
                bytes(20_000, strategy) < 2 * bytes(200, strategy),
                "{strategy} sends dense updates"
            );
        }
    }

    #[test]
    fn a_fault_on_any_rank_ends_the_job_with_one_message() {
        let sandbox = Sandbox::new();
        sandbox.write("good.csv", "1,2\n2,3\n3,5\n");
        sandbox.write("bad.csv", "1,2\n2,x\n3,5\n");
        for (first, second, code, words) in [
            ("bad.csv", "bad.csv", 1, "line 2"),
            ("good.csv", "bad.csv", 1, "disagree on the data"),
            ("good.csv", "absent.csv", 1, "rank 1: absent.csv"),
            ("good.csv", "good.csv --epochs 3", 1, "disagree on --epochs"),
            ("good.csv", "good.csv --batch 0", 2, "rank 1: --batch"),
            ("good.csv --strategy hogwild", "good.csv --strategy hogwild", 2, "async"),
            ("good.csv --workers 3", "good.csv --workers 3", 2, "2 rank(s)"),
        ] {
            let [first, second] =
                [first, second].map(|flags| format!("--strategy sync --save-model m.json {flags}"));
            run(&sandbox, SHARED_MEMORY, &[(1, &first), (1, &second)])
                .assert_refused(code, &[words]);
            assert!(!sandbox.path("m.json").exists());
        }
    }

    #[test]
    fn ranks_agree_when_only_one_lacks_memory() {
        let sandbox = Sandbox::new();
        let with_one_limited = |flags: &str| {
            let flags = format!("{flags} --strategy sync --epochs 1 --json");
            run(&sandbox, SHARED_MEMORY, &[(1, &flags), (1, &format!("ulimit -d 150000; {flags}"))])
        };
        with_one_limited("synth:gaussian:rows=20:features=2000 --prep whiten")
            .assert_refused(1, &["rank 1: whitening"]);
        // The solver keeps several scores for each row and class, and training keeps none.
        let row = |at: usize| format!("{},{}\n", at % 200, at % 7);
        sandbox.write("t.csv", (0..50_000).map(row).collect::<String>());
        for flags in ["", "--shard shared --limit 25000"] {
            let ran = with_one_limited(&format!("t.csv --model softmax --l2 9 --lr 0.01 {flags}"));
            assert!(ran.json()["optimum"].is_null() && ran.code == 0, "{}", ran.err);
            assert!(ran.err.contains("rank 1: solving for the optimum needs"), "{}", ran.err);
        }
    }

    #[test]
    fn a_rank_that_fails_alone_aborts_the_job() {
        let sandbox = Sandbox::new();
        let flags = format!("{DENSE} --strategy sync --lr 0.01 --epochs 1 --save-model /dev/full");
        let ran = run(&sandbox, SHARED_MEMORY, &[(3, &flags)]);
        assert_eq!((ran.code, ran.err.matches("error: /dev/full").count()), (1, 1), "{}", ran.err);
    }

    #[test]
    fn a_lone_rank_is_refused_if_the_launcher_started_more() {
        let sandbox = Sandbox::new();
        let flags = format!("export OMPI_COMM_WORLD_SIZE=4; {DENSE} --strategy sync");
        run(&sandbox, SHARED_MEMORY, &[(1, &flags)]).assert_refused(2, &["4 tasks", "--mpi=pmix"]);
    }

    #[test]
    fn a_killed_rank_ends_the_job_and_leaves_no_file() {
        let sandbox = Sandbox::new();
        // The warning about the batch shows that training has begun.
        let flags = format!(
            "{DENSE} --strategy async --lr 0.01 --batch 9999 --epochs 1e12 --save-model m.json --json"
        );
        let mut job = launch(&sandbox, SHARED_MEMORY, &[(3, &flags)])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        BufReader::new(job.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let ranks =
            std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", job.id())).unwrap();
        std::process::Command::new("sh")
            .arg("-c")
            .arg(format!("kill -9 {}", ranks.split_whitespace().last().unwrap()))
            .status()
            .unwrap();
        let output = job.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(128 + 9), 0));
        assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 0);
    }

    #[test]
    #[ignore = "needs the real data"]
    fn sync_agrees_with_threads_on_real_data() {
        let sandbox = Sandbox::new();
        for flags in [
            real("year/train.txt") + " --lr 1e-3",
            real("sparse/a9a") + " --loss logistic --l2 1e-4 --lr 0.1",
        ] {
            for (transport, ranks) in [SHARED_MEMORY, TCP]
                .into_iter()
                .flat_map(|transport| [1, 2, 4].map(|ranks| (transport, ranks)))
            {
                assert_like_threads(&sandbox, transport, ranks, &format!("{flags} --epochs 3"));
            }
        }
    }
}
