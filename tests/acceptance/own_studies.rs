//! Studies from the library, with the user's own rules, models, methods and rows.

use sgdlab::ndarray::{Array1, Array2};
use sgdlab::{
    AnyMethod, AnyModel, AnyRule, Batch, Error, Job, Method, Model, Needs, Report, Result, Rows,
    Rule, Shape, Study, StudyKind, WorkerHalf,
};

use crate::support::{Sandbox, config};

const DATA: &str = "synth:gaussian:rows=256:features=4";

/// SGD at twice the step size.
struct Twice;

impl Rule<0> for Twice {
    type Coefficients = f32;

    fn prepare(&self, lr: f32, _t: u64) -> f32 {
        2.0 * lr
    }

    fn step(lr: f32, g: f32, _state: &mut [f32; 0]) -> f32 {
        lr * g
    }
}

/// Predicts one number for every row.
struct Constant;

impl Model for Constant {
    fn shape(&self) -> Shape {
        Shape::dense(1)
    }

    fn gradient(&self, batch: Batch<'_>, w: &[f32], _slots: &[u32], g: &mut [f32]) {
        g[0] += batch.rows().map(|row| 2.0 * (w[0] - row.label)).sum::<f32>() / batch.size() as f32;
    }

    fn loss_sum(&self, batch: Batch<'_>, w: &[f32]) -> f64 {
        batch.rows().map(|row| f64::from(w[0] - row.label).powi(2)).sum()
    }

    fn predict(&self, batch: Batch<'_>, w: &[f32], out: &mut Vec<f32>) {
        out.extend(batch.rows().map(|_| w[0]));
    }
}

/// A method whose worker is one function.
#[derive(Clone, Copy)]
struct Worker(Needs, fn(&mut Job<'_>) -> Result<()>);

impl Method for Worker {
    fn needs(&self) -> Needs {
        self.0
    }

    fn worker(&self) -> Box<dyn WorkerHalf> {
        Box::new(*self)
    }
}

impl WorkerHalf for Worker {
    fn work(&mut self, job: &mut Job<'_>) -> Result<()> {
        self.1(job)
    }
}

/// Also SGD at twice the step size.
fn doubled(job: &mut Job<'_>) -> Result<()> {
    let mut g = vec![0.0; job.parameters()];
    job.gradient(0, job.read(0), &mut g)?;
    job.log("=factor", 2.0);
    job.log("lr", 7.0);
    job.send(&g.iter().map(|g| 2.0 * g).collect::<Vec<_>>())
}

fn method(name: &str, needs: Needs) -> AnyMethod {
    AnyMethod::new(name, Worker(needs, doubled))
}

/// A short study that knows every name above, with flags as they are typed.
fn study(kind: StudyKind, flags: &str) -> Result<Study> {
    let study = Study::new(kind)
        .with_rule(AnyRule::new("twice", Twice))?
        .with_model(AnyModel::new("constant", |_| Constant))?
        .with_method(method("doubled", Needs::new()))?
        .with_method(method("rounds", Needs::new().sync_only()))?
        .version("1")
        .repeats(1)?;
    flags.split("--").skip(1).try_fold(study.set("data", DATA)?, |study, flag| {
        let (name, values) = flag.trim().split_once(' ').unwrap();
        study.set(name, values)
    })
}

fn execute(kind: StudyKind, flags: &str) -> Result<(Report, Sandbox)> {
    let sandbox = Sandbox::new();
    Ok((study(kind, flags)?.execute(sandbox.path("out"), &())?, sandbox))
}

fn names(report: &Report) -> Vec<&str> {
    report.cells().iter().map(|cell| cell.name).collect()
}

#[track_caller]
fn assert_near(found: f64, wanted: f64) {
    assert!((found / wanted - 1.0).abs() < 1e-5, "{found} against {wanted}");
}

#[test]
fn own_rules_and_methods_run_beside_the_built_in_ones() -> Result<()> {
    let flags = "--method plain,doubled --rule sgd,twice --lr 0.01,0.02 --epochs 2";
    let (report, _sandbox) = execute(StudyKind::Compare, flags)?;
    let objective = |name: &str| {
        let name = format!("{name}, batch 32");
        report.cells().iter().find(|cell| cell.name == name).expect(&name).objective
    };
    let wanted = objective("plain, sgd, lr 0.02");
    assert_near(objective("plain, twice, lr 0.01"), wanted);
    assert_near(objective("doubled, sgd, lr 0.01"), wanted);
    assert!(objective("plain, sgd, lr 0.01") > 1.01 * wanted);
    Ok(())
}

#[test]
fn named_runs_take_own_models_and_outer_rules() -> Result<()> {
    let sandbox = Sandbox::new();
    let report =
        study(StudyKind::Compare, "--strategy sync --workers 2 --local-steps 2 --lr 0.01")?
            .add_run("mine", [("outer-rule", "twice")])?
            .add_run("theirs", [("outer-lr", "2")])?
            .add_run("mean", [("model", "constant")])?
            .execute(sandbox.path("out"), &())?;
    let cells = report.cells();
    assert_near(cells[0].objective, cells[1].objective);
    assert_eq!(cells[2].settings["model"], "constant");
    assert!(cells[2].objective > 0.99 * cells[2].runs[0].constant_objective);
    Ok(())
}

#[test]
fn names_that_clash_or_are_not_registered_are_refused() -> Result<()> {
    let refusal = |study: Result<Study>| study.unwrap_err().to_string();
    let known = study(StudyKind::Compare, "")?;
    for (name, words) in [
        ("sgd", "built in"),
        ("adam:mine", "built in"),
        ("a,b", "comma"),
        ("", "empty"),
        ("x ", "space"),
        ("twice", "already"),
    ] {
        assert!(refusal(known.clone().with_rule(AnyRule::new(name, Twice))).contains(words));
    }
    assert!(refusal(known.clone().with_method(method("plain", Needs::new()))).contains("built in"));
    assert!(
        refusal(known.clone().with_model(AnyModel::new("mlp", |_| Constant))).contains("built")
    );
    let unknown = refusal(known.clone().set("method", "plain,twice"));
    assert!(unknown.contains("your doubled, rounds") && unknown.contains("Study::with_method"));
    assert!(!refusal(known.set("rule", "adam:beta1=2")).contains("Study"));
    Ok(())
}

#[test]
fn a_new_version_makes_only_the_runs_of_own_code_again() -> Result<()> {
    let sandbox = Sandbox::new();
    let out = sandbox.path("out");
    sandbox.run(&format!("compare {DATA} --strategy serial --repeats 1 --out out"));
    let study = study(StudyKind::Compare, "--rule sgd,twice --method plain,doubled")?;
    let made = ["1", "1", "2", "1"]
        .map(|text| crate::support::runs_made(&study.clone().version(text), out.clone(), &()));
    assert_eq!(made, [3, 0, 3, 0]);
    assert_eq!(Report::load(&out)?.cells().len(), 4);
    assert!(names(&Report::load_all(&out)?).contains(&"doubled, sgd, batch 32 (version 2)"));
    Ok(())
}

/// The test runs itself as a program, and then as a copy with one more byte.
#[test]
#[cfg(target_os = "linux")]
fn without_a_version_own_runs_last_as_long_as_the_program() -> Result<()> {
    const FOLDER: &str = "SGDLAB_TEST_FOLDER";
    if let Ok(folder) = std::env::var(FOLDER) {
        let study = Study::new(StudyKind::Compare).with_rule(AnyRule::new("twice", Twice))?;
        let study = study.set("data", DATA)?.set("rule", "sgd,twice")?.repeats(1)?;
        println!("made {}", crate::support::runs_made(&study, folder.into(), &()));
        return Ok(());
    }
    let sandbox = Sandbox::new();
    let name = "own_studies::without_a_version_own_runs_last_as_long_as_the_program";
    let run = format!("{FOLDER}=out ./program --exact {name} --nocapture | grep -o 'made .'");
    let program = std::env::current_exe().unwrap();
    let ran = sandbox.shell(&format!(
        "cp '{}' program; {run}; {run}; echo >> program; {run}",
        program.display()
    ));
    assert_eq!(ran.out, "made 2\nmade 0\nmade 1\n", "{}", ran.err);
    Ok(())
}

#[test]
fn a_method_that_needs_workers_scales_against_plain_serial_runs() -> Result<()> {
    let flags = "--method rounds --engine sim --strategy sync --workers 1,4 --batch 8";
    let (report, _sandbox) = execute(StudyKind::Scale, flags)?;
    let cells = report.cells();
    let baseline = cells.iter().find(|cell| cell.baseline).unwrap();
    let four = cells.last().unwrap();
    assert_eq!([&baseline.settings["method"], &four.settings["method"]], ["plain", "rounds"]);
    assert_near(four.hardware_speedup.unwrap(), 4.0);
    assert_near(four.speedup.unwrap(), 4.0 * four.statistical_speedup.unwrap());
    assert!(report.findings()[0].starts_with("rounds, sync"), "{report}");
    assert!(!report.caveats().concat().contains("--method"), "{report}");
    Ok(())
}

#[test]
fn theory_gives_a_stability_limit_only_to_plain_runs() -> Result<()> {
    let sandbox = Sandbox::new();
    let mut study = study(StudyKind::Staleness, "--delay 0,4 --compute fixed --epochs 4")?;
    for (name, value) in [
        ("batch", "32"),
        ("method", "doubled"),
        ("rule", "twice"),
        ("clip", "1"),
        ("warmup", "1"),
        ("average", "uniform"),
        ("init", "normal"),
    ] {
        study = study.add_run(name, [(name, value)])?;
    }
    let report = study.execute(sandbox.path("out"), &())?;
    let (answer, maps) = report.findings().split_first().unwrap();
    assert!(answer.starts_with("Best under a delay of 4"), "{report}");
    let has_theory: Vec<bool> = maps.iter().map(|f| f.contains("theory")).collect();
    assert_eq!(has_theory, [true, false, false, false, false, false, false], "{report}");
    Ok(())
}

#[test]
fn a_replay_finds_the_own_code_that_its_record_names() -> Result<()> {
    let sandbox = Sandbox::new();
    let run = sgdlab::train(
        &config(DATA, "--delay 3 --lr 0.005 --epochs 2")
            .method(method("doubled", Needs::new()))
            .rule(AnyRule::new("twice", Twice))
            .model(AnyModel::new("constant", |_| Constant))
            .keep_record(true),
    )?;
    let record = sandbox.path("record.json");
    run.record.unwrap().save(&record)?;
    let replay = format!("--replay {} --lr 0.005", record.display());
    assert_eq!(
        execute(StudyKind::Compare, &replay)?.0.cells()[0].objective,
        run.outcome.end.objective
    );
    let (report, _sandbox) = execute(StudyKind::Compare, &format!("{replay} --rule sgd,twice"))?;
    let same: Vec<bool> =
        report.cells().iter().map(|cell| cell.objective == run.outcome.end.objective).collect();
    assert_eq!(same, [false, true]);
    Ok(())
}

#[test]
fn an_error_in_a_method_ends_the_study() -> Result<()> {
    let fails = Worker(Needs::new(), |_| Err(Error::Usage("out of ideas".to_owned())));
    for (kind, flags) in [
        (StudyKind::Compare, "--strategy sync --workers 2"),
        (StudyKind::Compare, "--delay 2 --lr 0.01"),
        (StudyKind::Scale, "--engine sim --workers 2"),
        (StudyKind::Staleness, "--delay 2 --epochs 2"),
    ] {
        let study = study(kind, flags)?.with_method(AnyMethod::new("fails", fails))?;
        let failure =
            study.set("method", "plain,fails")?.execute(Sandbox::new().path("out"), &()).map(drop);
        assert!(failure.unwrap_err().to_string().contains("out of ideas"), "{flags}");
    }
    Ok(())
}

#[test]
fn logged_figures_are_columns_of_the_traces() -> Result<()> {
    let (_, sandbox) = execute(StudyKind::Compare, "--method plain,doubled --lr 0.01")?;
    let traces = sandbox.read("out/traces.csv");
    let lines: Vec<&str> = traces.lines().collect();
    assert_eq!(
        lines[0],
        "name,seed,epoch,updates,seconds,lr,objective,gap,bytes,consensus,train,validation,test,'=factor,logged_lr,excess,samples"
    );
    assert!(
        lines[2].starts_with("\"plain")
            && lines[2].split(',').rev().skip(2).take(2).all(str::is_empty),
        "{}",
        lines[2]
    );
    assert!(lines[lines.len() - 1].contains(",2.0,7.0,"), "{traces}");
    Ok(())
}

#[test]
fn a_default_that_results_leave_out_is_named_beside_other_values() -> Result<()> {
    for (flags, wanted) in [
        ("--method plain,doubled", ["plain", "doubled"]),
        ("--method doubled --rule sgd,adam", ["doubled, sgd", "doubled, adam"]),
        ("--average none,uniform", ["average none", "average uniform"]),
        ("--warmup 0,1", ["warmup 0", "warmup 1"]),
        ("--clip none,0.5", ["clip none", "clip 0.5"]),
        ("--init model,normal", ["init model", "init normal"]),
    ] {
        let (report, _sandbox) = execute(StudyKind::Compare, &format!("{flags} --lr 0.01"))?;
        assert_eq!(names(&report), wanted.map(|name| format!("{name}, batch 32")));
    }
    Ok(())
}

#[test]
fn typed_results_are_the_summarys_figures() -> Result<()> {
    let flags = "--lr 1e-6,0.05 --delay 2 --test-fraction 0.2";
    let (report, sandbox) = execute(StudyKind::Compare, flags)?;
    let (cells, json) = (report.cells(), serde_json::to_value(&report).unwrap());
    assert_eq!((cells[0].reached, cells[0].epochs_to_target.median), (0, f64::INFINITY));
    assert!(json["cells"][0]["epochs_to_target"].is_null());
    let (cell, run, row) = (&cells[1], &cells[1].runs[0], &json["cells"][1]);
    assert_eq!((cell.lr, cell.test, cell.objective), (Some(0.05), run.end.test, run.end.objective));
    assert_eq!(cell.epochs_to_target.median, run.to_target.unwrap().epoch);
    assert_eq!(row["staleness_mean"], run.staleness.as_ref().unwrap().distribution.mean);
    assert!(sandbox.read("out/summary.csv").contains(&row["tail_gap"].to_string()));
    Ok(())
}

/// Rows on a line through the origin.
fn line(name: &str, slope: f32) -> Rows<'static> {
    let x = Array2::from_shape_fn((64, 1), |(row, _)| row as f32);
    let y = Array1::from_shape_fn(64, |row| slope * row as f32);
    Rows::dense(x).labels(y).named(name)
}

#[test]
fn rows_in_memory_are_known_by_name_and_stored_by_content() -> Result<()> {
    let sandbox = Sandbox::new();
    let out = sandbox.path("out");
    let study = |slope| {
        let study = Study::new(StudyKind::Compare).set("strategy", "serial")?.repeats(1)?;
        study.with_data(line("gentle", 1.0))?.with_data(line("steep", slope))
    };
    let report = study(3.0)?.execute(&out, &())?;
    assert_eq!(names(&report), ["<gentle>, batch 32", "<steep>, batch 32"]);
    let spread = |cell: usize| report.cells()[cell].runs[0].constant_objective;
    assert_near(spread(1), 9.0 * spread(0));
    assert_eq!(
        crate::support::runs_made(
            &study(3.0)?.set("data", "steep,gentle")?.version("2"),
            out.clone(),
            &()
        ),
        0
    );
    assert_eq!(crate::support::runs_made(&study(4.0)?.set("data", "gentle")?, out.clone(), &()), 0);
    assert_eq!(crate::support::runs_made(&study(4.0)?, out.clone(), &()), 1);
    for name in ["year", "-", "synth:year", "a,b", "steep"] {
        assert!(study(3.0)?.with_data(line(name, 1.0)).is_err(), "{name}");
    }
    Ok(())
}

#[test]
fn rows_in_memory_serve_every_kind_of_study_and_replays() -> Result<()> {
    let (sandbox, rows) = (Sandbox::new(), line("line", 2.0));
    let study = |kind| Study::new(kind).with_data(rows.clone())?.set("lr", "0.01")?.repeats(1);
    for kind in [StudyKind::Scale, StudyKind::Staleness] {
        let axis = if kind == StudyKind::Scale { "workers" } else { "delay" };
        let study = study(kind)?.set("engine", "sim")?.set(axis, "2")?;
        let report = study.execute(sandbox.path(axis), &())?;
        assert!(report.cells().iter().all(|cell| cell.settings["data"] == "<line>"));
    }
    let recorded = config(DATA, "--delay 2 --lr 0.01").data(rows.clone().into()).keep_record(true);
    let (run, record) = (sgdlab::train(&recorded)?, sandbox.path("record.json"));
    run.record.unwrap().save(&record)?;
    let replay = study(StudyKind::Compare)?.set("replay", record.to_str().unwrap())?;
    let report = replay.execute(sandbox.path("replay"), &())?;
    assert_eq!(report.cells()[0].objective, run.outcome.end.objective);
    Ok(())
}
