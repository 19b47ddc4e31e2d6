//! Studies: their grids, their folders, and what they conclude.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;
use sgdlab::{Event, Observer, Report, Study, StudyKind};

use crate::support::{Sandbox, real};

const DATA: &str = "synth:gaussian:rows=600:features=8";

/// Each result file's name and content.
fn results(sandbox: &Sandbox, folder: &str) -> BTreeMap<String, String> {
    let names = std::fs::read_dir(sandbox.path(folder).join("runs"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.map(|name| (name.clone(), sandbox.read(&format!("{folder}/runs/{name}")))).collect()
}

fn cells(report: &Value) -> &[Value] {
    report["cells"].as_array().unwrap()
}

#[test]
fn meaningless_cells_are_skipped_and_flags_that_affect_none_are_refused() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run("compare absent.csv --strategy serial,sync --workers 2,4 --rule sgd,newton --lr 0.1 --dry-run");
    assert_eq!((ran.code, ran.out.lines().count()), (0, 4), "{}{}", ran.out, ran.err);
    assert!(
        ran.err.contains("Skipped 2 combination(s): --rule newton")
            && ran.err.contains("repeat another")
    );
    assert_eq!(sandbox.run("compare --dry-run").out.lines().count(), 3);
    assert_eq!(sandbox.run("compare --workers 1,2 --dry-run").out.lines().count(), 5);
    assert!(!sandbox.path("results").exists());
    assert!(!sandbox.run("compare --method mine").err.contains("Study::"));
    for (line, words) in [
        ("compare --strategy serial --workers 2,4", "--workers"),
        ("compare --strategy serial,sync --merge sum", "--merge"),
        ("compare --rule sgd,adma", "adam"),
        ("compare --part 3/2", "--part"),
        ("scale --delay 3", "--delay"),
        ("scale --strategy serial", "baseline"),
        ("staleness --workers 4", "in place of --workers"),
        ("staleness --compute exp --strategy sync", "--strategy"),
    ] {
        sandbox.run(line).assert_refused(2, &[words]);
    }
}

#[test]
fn runs_that_miss_or_diverge_stay_in_the_table() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run(&format!("compare {DATA} --lr 1e-6,0.01,50 --repeats 3 --out out"));
    let rows: Vec<&str> = ran.out.lines().skip(2).take(3).collect();
    assert_eq!(ran.code, 0);
    assert!(rows[0].contains("lr 0.01, batch 32") && !rows[0].contains("reached"), "{}", ran.out);
    assert!(
        rows[1].contains(">20 (0 of 3 reached)") && rows[2].contains("3 of 3 diverged"),
        "{}",
        ran.out
    );

    let points: usize = results(&sandbox, "out")
        .values()
        .map(|run| serde_json::from_str::<Value>(run).unwrap()["trace"].as_array().unwrap().len())
        .sum();
    let summary = sandbox.read("out/summary.csv");
    assert_eq!(
        (summary.lines().count(), sandbox.read("out/traces.csv").lines().count()),
        (4, 1 + points)
    );
    std::fs::remove_file(sandbox.path("out/summary.csv")).unwrap();
    assert_eq!(
        (sandbox.run("report out").out, sandbox.read("out/summary.csv")),
        (ran.out, summary)
    );
}

#[test]
fn a_stored_run_is_repeated_exactly_by_its_config() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!(
        "compare {DATA} --prep none,whiten --test-fraction 0.2 --repeats 2 --seed 7 --out out"
    ));
    let runs = results(&sandbox, "out");
    assert_eq!(runs.len(), 4);
    for run in runs.values() {
        let stored: sgdlab::Outcome = serde_json::from_str(run).unwrap();
        let again =
            sgdlab::train(&sgdlab::Config::from_json(&stored.config).unwrap()).unwrap().outcome;
        assert_eq!((again.end.objective, again.end.test), (stored.end.objective, stored.end.test));
        assert_eq!(stored.tuning.unwrap().tuned_for, "target");
    }
}

#[test]
fn only_what_is_missing_or_changed_is_run_again() {
    let sandbox = Sandbox::new();
    sandbox.write("d.csv", "1,2\n2,3\n4,4\n");
    let line = "compare d.csv --batch 1,2 --repeats 2 --out out --json";
    sandbox.run(line);
    let first = results(&sandbox, "out");
    let names: Vec<&String> = first.keys().collect();
    std::fs::remove_file(sandbox.path(&format!("out/runs/{}", names[0]))).unwrap();
    sandbox.write(&format!("out/runs/{}", names[1]), &first[names[1]][..100]);
    let report = sandbox.run("report out");
    assert!(report.out.contains(names[1]) && report.out.contains("lacks 2 of 4"), "{}", report.out);
    assert_eq!(sandbox.run(line).code, 0);
    let second = results(&sandbox, "out");
    assert!(
        second.keys().eq(first.keys())
            && names[2..].iter().all(|name| second[*name] == first[*name])
    );

    sandbox.write("d.csv", "1,2\n2,3\n5,4\n");
    assert_eq!((cells(&sandbox.run(line).json()).len(), results(&sandbox, "out").len()), (2, 8));
    assert_eq!(
        (
            cells(&sandbox.run(&format!("{line} --epochs 3")).json()).len(),
            results(&sandbox, "out").len()
        ),
        (2, 12)
    );
    assert_eq!(cells(&sandbox.run("report out --all --json").json()).len(), 6);
}

#[test]
fn an_interrupted_study_and_one_in_parts_end_as_the_whole_one_does() {
    struct StopsAfter(AtomicUsize);
    impl Observer for StopsAfter {
        fn on(&self, event: Event<'_>) {
            self.0.fetch_add(
                matches!(event, Event::Study { stage: "running", .. }).into(),
                Ordering::Relaxed,
            );
        }
        fn is_interrupted(&self) -> bool {
            self.0.load(Ordering::Relaxed) >= 2
        }
    }
    let sandbox = Sandbox::new();
    let study = Study::new(StudyKind::Compare)
        .set("data", DATA)
        .unwrap()
        .set("delay", "0,4,9")
        .unwrap()
        .repeats(100)
        .unwrap()
        .set("epochs", "2")
        .unwrap();
    assert_eq!(crate::support::runs_made(&study, sandbox.path("whole"), &()), 300);
    let early = crate::support::runs_made(&study, sandbox.path("resumed"), &StopsAfter(0.into()));
    assert!(
        early < 300
            && crate::support::runs_made(&study, sandbox.path("resumed"), &()) == 300 - early
    );
    crate::support::runs_made(&study.clone().part(2, 2).unwrap(), sandbox.path("half"), &());
    assert!(Report::load(sandbox.path("half")).unwrap().caveats()[0].contains("lacks 200 of 300"));
    let made = [1, 2].map(|part| {
        crate::support::runs_made(&study.clone().part(part, 2).unwrap(), sandbox.path("parts"), &())
    });
    assert_eq!(made, [200, 100]);
    let report =
        |folder| serde_json::to_value(Report::load(sandbox.path(folder)).unwrap()).unwrap();
    assert!(report("whole") == report("resumed") && report("whole") == report("parts"));
}

#[test]
fn parts_with_different_rows_can_share_a_folder() {
    let sandbox = Sandbox::new();
    let part = |part| sandbox.run(&format!("compare {DATA} --limit 50,90 --json --part {part}/2"));
    let [first, both] = [1, 2].map(|number| part(number).json());
    assert_eq!((cells(&first).len(), cells(&both).len()), (1, 2));
    assert!(!both["caveats"].to_string().contains("Incomplete"));
}

#[test]
fn seconds_from_different_machines_are_not_pooled() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("compare {DATA} --strategy serial --lr 0.01 --repeats 3 --out out"));
    let (name, run) = results(&sandbox, "out").pop_last().unwrap();
    sandbox.write(&format!("out/runs/{name}"), run.replace("\"cpu\":\"", "\"cpu\":\"Other "));
    let report = sandbox.run("report out --json").json();
    assert_eq!(
        cells(&report).iter().map(|cell| cell["runs"].as_u64().unwrap()).collect::<Vec<_>>(),
        [2, 1]
    );
    assert!(report["caveats"].to_string().contains("not pooled"));
}

#[test]
fn a_speed_up_is_its_two_factors_and_a_slow_down_is_said_plainly() {
    let sandbox = Sandbox::new();
    let line = format!(
        "scale {DATA} --engine sim --strategy sync --workers 1,4 --batch 8 --repeats 3 --json"
    );
    let report = sandbox.run(&line).json();
    let four = cells(&report).iter().find(|cell| cell["workers"] == 4).unwrap();
    let [speedup, statistical, hardware] = ["speedup", "statistical_speedup", "hardware_speedup"]
        .map(|name| four[name].as_f64().unwrap());
    assert!((hardware - 4.0).abs() < 1e-9 && (speedup - statistical * hardware).abs() < 1e-9);
    assert_eq!(
        cells(&report)
            .iter()
            .filter(|cell| cell["baseline"] == true && cell["strategy"] == "serial")
            .count(),
        1
    );

    let finding = sandbox.run(&format!("{line} --latency 1ms")).json()["findings"][0].to_string();
    assert!(
        ["slower than", "simulated", "waiting", "--local-steps"]
            .iter()
            .all(|words| finding.contains(words)),
        "{finding}"
    );
}

#[test]
fn the_measured_limit_brackets_the_theorys_unless_noise_binds_first() {
    let sandbox = Sandbox::new();
    let table = |flags: &str| {
        sandbox
            .run(&format!(
                "staleness synth:gaussian:rows=60:features=20 --compute fixed --repeats 1 {flags}"
            ))
            .out
    };
    let exact = table("--batch full --epochs 400 --delay 0,6");
    for row in exact.lines().skip(2).take(2) {
        let numbers: Vec<f64> =
            row.split_whitespace().take(3).map(|word| word.parse().unwrap()).collect();
        assert!((1.0..2.6).contains(&(numbers[2] / numbers[1])), "{exact}");
    }
    assert!(!exact.contains("noise") && table("--batch 1 --delay 0").contains("noise binds"));
}

#[test]
fn without_an_optimum_gaps_are_against_the_studys_best() {
    let report = Sandbox::new().run("compare synth:sparse:rows=300:features=50:non-zeros=5 --loss hinge --lr 0.01,1 --repeats 2 --json").json();
    let gaps: Vec<f64> =
        cells(&report).iter().map(|cell| cell["tail_gap"].as_f64().unwrap()).collect();
    assert!(
        report["caveats"].to_string().contains("best objective") && gaps[1] < 0.1 && gaps[0] > 0.5,
        "{gaps:?}"
    );
}

#[test]
fn an_experiment_file_finds_its_data_and_keeps_names_as_text() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("lab")).unwrap();
    sandbox.write("lab/d.csv", "1,2\n2,3\n4,4\n");
    let runs = "[[run]]\nname = '=GD'\nbatch = 'full'\n[[run]]\nname = 'SGD'\nbatch = 1\nlr = [0.1, 0.2]\n";
    sandbox.write(
        "lab/e.toml",
        format!("\u{feff}data = 'd.csv'\r\nrepeats = 1\r\nout = 'here'\r\n{runs}"),
    );
    let names = |line: &str| {
        cells(&sandbox.run(line).json())
            .iter()
            .map(|cell| cell["name"].to_string())
            .collect::<String>()
    };
    assert_eq!(
        names("run lab/e.toml --json"),
        r#""=GD, batch full""SGD, lr 0.1, batch 1""SGD, lr 0.2, batch 1""#
    );
    assert!(
        sandbox.read("lab/here/summary.csv").contains("\"'=GD")
            && !sandbox.read("lab/here/traces.csv").contains("\"=GD")
    );
    assert_eq!(
        cells(&sandbox.run(&format!("run lab/e.toml {DATA} --lr 0.01 --json")).json())[1]["data"],
        DATA
    );

    assert!(names("run lab/e.toml --total-batch 2 --json").contains("=GD (batch overridden)"));

    sandbox.write(
        "lab/one.toml",
        "command = 'train'\ndata = 'd.csv'\nno-intercept = true\nbatch = 2\njson = true",
    );
    assert_eq!(sandbox.run("run lab/one.toml").json()["config"]["no-intercept"], true);
    for (text, words) in [
        ("epoch = 3", "'epochs'"),
        ("[[run]]\nrlue = 'sgd'", "'rule'"),
        ("batch = 0", "--batch"),
        ("study = 'scale'", "'command'"),
        ("command = 'train'\nrepeats = 2", "needs a study"),
        ("lr = 1\nrule = sgd", "line 2"),
        ("format = 2", "format 1"),
    ] {
        sandbox.write("bad.toml", text);
        sandbox.run("run bad.toml").assert_refused(2, &["bad.toml", words]);
    }
}

#[test]
fn a_starting_model_is_found_beside_its_experiment_and_never_overwritten() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("lab")).unwrap();
    sandbox.run(&format!("train {DATA} --lr 0.05 --save-model lab/m.json"));
    for init in ["['model', 'm.json']", "'model, m.json'"] {
        sandbox.write("lab/e.toml", format!("data = '{DATA}'\ninit = {init}\nlr = 1e-6"));
        let report = sandbox.run("run lab/e.toml --repeats 1 --out out --json").json();
        let [cold, warm] = cells(&report) else { panic!("{report}") };
        assert_eq!([&cold["init"], &warm["init"]], ["model", "lab/m.json"]);
        assert!(warm["tail_gap"].as_f64() < Some(0.1) && cold["tail_gap"].as_f64() > Some(0.9));
    }

    let model = sandbox.read("lab/m.json");
    sandbox.write("out/summary.csv", &model);
    let flags = format!("{DATA} --lr 0.01 --init out/summary.csv");
    sandbox.run(&format!("compare {flags} --out out")).assert_refused(2, &["overwrite", "--init"]);
    sandbox.write("out/runs/own.json", sandbox.run(&format!("train {flags} --json")).out);
    sandbox.run("report out").assert_refused(2, &["overwrite"]);
    assert_eq!(sandbox.read("out/summary.csv"), model);
}

#[test]
#[ignore = "needs the real data"]
fn every_ready_experiment_runs_in_a_reduced_form() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/experiments")).unwrap();
    for path in folder.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()) {
        let text = std::fs::read_to_string(&path).unwrap();
        assert!(text.starts_with("question = "), "{path:?}");
        let data = match text
            .lines()
            .find_map(|line| line.strip_prefix("data = "))
            .unwrap()
            .trim_matches('"')
        {
            "year" => real("year/train.txt") + " --limit 1000",
            "bodyfat.txt" => real("bodyfat/bodyfat.txt"),
            "mnist.csv" => real("multiclass/mnist_5k.csv.gz") + " --limit 100",
            generated => generated.split(":rows").next().unwrap().to_owned() + ":rows=1000",
        };
        let ran = Sandbox::new()
            .run(&format!("run {} {data} --epochs 2 --repeats 1 --json", path.display()));
        assert!(ran.code == 0 && cells(&ran.json()).len() > 2, "{path:?}: {}", ran.err);
    }
}
