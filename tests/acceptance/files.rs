//! No command loses an input, an output, or a study's finished runs.

use std::fs;
use std::sync::OnceLock;

use sgdlab::{Event, Observer, Study, StudyKind};

use crate::support::Sandbox;

const ROWS: &str = "1,2\n2,3\n4,4\n";
const STUDY: &str = "compare d.csv --batch 1,2 --repeats 2 --out out --json";

fn with_rows() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("d.csv", ROWS);
    sandbox
}

fn names(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path(folder)).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display())).collect();
    names.sort();
    names
}

#[cfg(unix)]
#[test]
fn no_output_replaces_an_input_or_another_output() {
    let sandbox = with_rows();
    sandbox.write("t.csv", ROWS);
    sandbox.write("twice.toml", "command = 'train'\nrecord = 'z'\nsave-model = './z'");
    sandbox.write("e.toml", "command = 'train'\nsave-model = 'e.toml'");
    fs::create_dir(sandbox.path("sub")).unwrap();
    fs::hard_link(sandbox.path("d.csv"), sandbox.path("hard")).unwrap();
    for (target, link) in [("d.csv", "soft"), ("../z", "sub/dangling"), (".", "here")] {
        std::os::unix::fs::symlink(target, sandbox.path(link)).unwrap();
    }
    assert_eq!(sandbox.run("train d.csv --test t.csv --record r.json").code, 0);
    let record = sandbox.read("r.json");
    for (line, words) in [
        ("train d.csv --save-model d.csv", "the data"),
        ("train d.csv --record sub/../d.csv", "the data"),
        ("train d.csv --save-model soft", "the data"),
        ("train soft --save-model hard", "the data"),
        ("train d.csv --test t.csv --save-model here/t.csv", "--test"),
        ("train --replay r.json --record r.json", "--replay"),
        ("train --replay r.json --save-model d.csv", "the data"),
        ("train --replay r.json --save-model t.csv", "--test"),
        ("train d.csv --save-model z --record here/z", "same file"),
        ("train d.csv --save-model z --record sub/dangling", "same file"),
        ("run twice.toml", "same file"),
        ("run e.toml d.csv", "the experiment file"),
    ] {
        sandbox.run(line).assert_refused(2, &[words]);
    }
    sandbox.shell("sgdlab train - --save-model d.csv < d.csv").assert_refused(2, &["the data"]);
    sandbox.shell("sgdlab train d.csv --record /dev/stdout >> d.csv").assert_refused(2, &["data"]);
    sandbox.shell("sgdlab train d.csv --save-model f > f").assert_refused(2, &["standard output"]);
    assert_eq!(["d.csv", "t.csv", "r.json"].map(|name| sandbox.read(name)), [ROWS, ROWS, &record]);
    assert!(!sandbox.path("z").exists());
    assert_eq!(sandbox.run("train d.csv --save-model /dev/null --record /dev/null").code, 0);
}

#[test]
fn no_study_or_report_replaces_an_input() {
    let sandbox = with_rows();
    fs::create_dir(sandbox.path("figures")).unwrap();
    for name in ["summary.csv", "traces.csv", "study.json", "figures/gap-epochs.svg", "runs"] {
        sandbox.write(name, ROWS);
        sandbox.run(&format!("compare {name} --out .")).assert_refused(2, &[name, "the data"]);
        sandbox.run(&format!("scale d.csv --test {name} --out .")).assert_refused(2, &["--test"]);
        assert_eq!(sandbox.read(name), ROWS);
    }
    sandbox.run("compare d.csv --out d.csv").assert_refused(2, &["needs a folder"]);
    sandbox.write("report.html", "data = 'd.csv'\nout = '.'");
    sandbox.run("run report.html").assert_refused(2, &["the experiment file"]);

    let sandbox = Sandbox::new();
    sandbox.write("summary.csv", ROWS);
    fs::create_dir(sandbox.path("runs")).unwrap();
    sandbox.write("runs/one.json", sandbox.run("train summary.csv --json").out);
    sandbox.run("report .").assert_refused(2, &["summary.csv"]);
    assert_eq!(sandbox.read("summary.csv"), ROWS);
}

#[test]
fn no_study_or_report_replaces_a_sheet_or_page_of_the_users() {
    for name in ["summary.csv", "traces.csv", "report.html"] {
        let sandbox = with_rows();
        sandbox.write(name, "name,lr\n");
        sandbox.run("compare d.csv --out .").assert_refused(2, &[name, "did not write"]);
        assert_eq!((names(&sandbox, ".").len(), &*sandbox.read(name)), (2, "name,lr\n"));

        sandbox.run(STUDY);
        sandbox.write(&format!("out/{name}"), "mine");
        sandbox.run("report out").assert_refused(2, &[name]);
        assert_eq!(sandbox.read(&format!("out/{name}")), "mine");
    }
    let sandbox = with_rows();
    sandbox.write("machine.json", "{}");
    sandbox.run("calibrate d.csv").assert_refused(2, &["not a machine file"]);
}

#[test]
fn a_report_replaces_and_removes_only_its_own_figures() {
    let sandbox = with_rows();
    sandbox.run(STUDY);
    sandbox.run("plot out --out out/figures/losses.svg");
    let figure = |name: &str| sandbox.read(&format!("out/figures/{name}.svg"));
    let own = [
        ("speed-up", "<svg/>".to_owned()),
        ("custom", "<svg/>".to_owned()),
        ("gap-epochs-2", figure("gap-epochs")),
        ("gap-seconds", figure("gap-seconds").replace("white", "ivory")),
        ("losses", figure("losses")),
    ];
    own.iter().for_each(|(name, svg)| _ = sandbox.write(&format!("out/figures/{name}.svg"), svg));
    fs::remove_file(sandbox.path("out/report.html")).unwrap();
    let ran = sandbox.run("report out");
    assert!(ran.code == 0 && ran.err.contains("gap-seconds.svg"), "{}", ran.err);
    assert!(figure("gap-epochs").contains("sgdlab report"));
    sandbox.run("plot out --x seconds").assert_refused(2, &["custom.svg"]);
    sandbox.run("plot out").assert_refused(2, &["custom.svg"]);
    own.iter().for_each(|(name, svg)| assert_eq!(&figure(name), svg, "{name}"));
}

#[test]
fn the_figures_of_an_earlier_release_are_known_by_its_page() {
    let sandbox = with_rows();
    sandbox.run(&format!("{STUDY} --lr 0.01,0.1"));
    for name in names(&sandbox, "out/figures").into_iter().chain(["out/report.html".to_owned()]) {
        let text = sandbox.read(&name);
        let lines = text.split_inclusive('\n').filter(|line| !line.starts_with("<!-- sgdlab"));
        sandbox.write(&name, lines.collect::<String>());
    }
    sandbox.write("out/figures/step-size-2.svg", sandbox.read("out/figures/step-size.svg"));
    assert!(!sandbox.run(STUDY).err.contains("not replaced"));
    let wanted = ["gap-epochs", "gap-seconds", "paths", "step-size-2"]
        .map(|it| format!("out/figures/{it}.svg"));
    assert_eq!(names(&sandbox, "out/figures"), wanted);
}

#[cfg(unix)]
#[test]
fn a_run_that_is_interrupted_or_diverges_spares_the_saved_model() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let sandbox = with_rows();
    sandbox.run("train d.csv --save-model m.json");
    let model = sandbox.read("m.json");
    assert_eq!(sandbox.run("train d.csv --lr 1e9 --save-model m.json").code, 3);
    // The warning about the batch shows that training has begun.
    let mut child = Command::new(env!("CARGO_BIN_EXE_sgdlab"))
        .args("train d.csv --lr 0.01 --batch 999 --epochs 1e12 --save-model m.json".split(' '))
        .current_dir(sandbox.path(""))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    sandbox.shell(&format!("kill -INT {}", child.id()));
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(130));
    assert_eq!((sandbox.read("m.json"), names(&sandbox, ".").len()), (model, 2));
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_that_is_ended_as_it_writes_leaves_no_draft() {
    let sandbox = with_rows();
    sandbox
        .shell("ulimit -c 0; ulimit -f 8; sgdlab data synth gaussian:rows=900 --out d.csv; true");
    assert_eq!((&*sandbox.read("d.csv"), names(&sandbox, ".").len()), (ROWS, 1));
}

#[test]
fn an_empty_experiment_is_refused() {
    let sandbox = Sandbox::new();
    for text in ["", "\n# data = 'd.csv'\n", "format = 1\nquestion = 'Why?'\nrun = []"] {
        sandbox.write("e.toml", text);
        sandbox.run("run e.toml").assert_refused(2, &["e.toml", "is empty"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_descriptor_is_written_after_what_it_holds() {
    let sandbox = with_rows();
    let rows = sandbox.run("data synth gaussian:rows=2 --out /dev/stdout").out;
    assert_eq!(rows.lines().count(), 2);
    std::os::unix::fs::symlink("/dev/stdout", sandbox.path("link")).unwrap();
    for out in ["/dev/stdout ", "link ", "/dev/stderr 2", "/dev/fd/7 7", "/proc/self/fd/7 7"] {
        sandbox.write("old", "old\n");
        let ran = sandbox.shell(&format!("sgdlab data synth gaussian:rows=2 --out {out}>> old"));
        assert_eq!((ran.code, sandbox.read("old")), (0, format!("old\n{rows}")), "{out}");
    }
    let ran = sandbox.shell("sgdlab data synth gaussian:rows=2 --out /dev/stdin < d.csv");
    ran.assert_refused(1, &["reading only"]);

    sandbox.shell("sgdlab train d.csv --json --save-model /dev/stdout --record /dev/fd/3 > f 3>&1");
    let text = sandbox.read("f");
    let objects: Vec<serde_json::Value> =
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(objects.len(), 3);
    assert!(objects.iter().zip(["weights", "events", "trace"]).all(|(it, key)| !it[key].is_null()));
}

#[test]
fn a_running_study_admits_its_parts_and_its_report_but_no_other_study() {
    struct Meanwhile<'a>(&'a Sandbox, OnceLock<()>);
    impl Observer for Meanwhile<'_> {
        fn on(&self, event: Event<'_>) {
            let Event::Study { stage: "running", .. } = event else { return };
            self.1.get_or_init(|| {
                // Other settings, and then the same settings on other rows of the same size.
                for other in ["scale absent.csv --out out", &STUDY.replace("d.csv", "e.csv")] {
                    self.0.run(other).assert_refused(1, &["out: a different study is running"]);
                }
                assert_eq!(self.0.run("report out").code, 0);
                let part =
                    self.0.run(&format!("{} --part 2/2", STUDY.replace("d.csv", "copy.csv")));
                assert_eq!(part.code, 0, "{}", part.err);
                self.0.run("scale d.csv --out out").assert_refused(1, &["a different study"]);
            });
        }
    }
    let sandbox = with_rows();
    sandbox.write("copy.csv", ROWS);
    sandbox.write("e.csv", ROWS.replace('1', "7"));
    let study = Study::new(StudyKind::Compare).set("data", &sandbox.write("d.csv", ROWS)).unwrap();
    let study = study.set("batch", "1,2").unwrap().repeats(2).unwrap().part(1, 2).unwrap();
    let meanwhile = Meanwhile(&sandbox, OnceLock::new());
    assert_eq!(crate::support::runs_made(&study, sandbox.path("out"), &meanwhile), 4);
    assert!(meanwhile.1.get().is_some() && names(&sandbox, "out/runs").len() == 4);
    assert!(names(&sandbox, "out").iter().all(|name| !name.ends_with(".lock")));

    // A killed study leaves its files, but not its locks.
    sandbox.write("out/.settings.lock", "killed");
    sandbox.write("out/.study.lock", "killed");
    assert_eq!(sandbox.run("compare e.csv --batch 1 --repeats 1 --out out").code, 0);
    assert_eq!(sandbox.run("compare absent.csv --out new/out").code, 1);
    assert!(!sandbox.path("new").exists());
}

#[test]
fn damaged_foreign_and_copied_files_are_named_and_left_out() {
    let sandbox = with_rows();
    sandbox.run(&format!("{STUDY} --epochs 3"));
    let earlier = names(&sandbox, "out/runs");
    let cells = sandbox.run(STUDY).json()["cells"].clone();
    let run = names(&sandbox, "out/runs").into_iter().find(|run| !earlier.contains(run)).unwrap();
    let mut bare: serde_json::Value = serde_json::from_str(&sandbox.read(&run)).unwrap();
    bare["study"].take();
    let copy = run.replace(".json", " copy.json");
    fs::create_dir(sandbox.path("out/timing")).unwrap();
    fs::create_dir(sandbox.path("out/runs/folder.json")).unwrap();
    let files = [
        ("out/runs/empty.json", String::new()),
        ("out/runs/foreign.json", "{\"format\": 1}".to_owned()),
        ("out/runs/0.json", sandbox.read(&run)),
        (&copy, sandbox.read(&run)),
        ("out/runs/bare.json", bare.to_string()),
        ("out/timing/foreign.json", "[]".to_owned()),
    ];
    files.iter().for_each(|(name, text)| _ = sandbox.write(name, text));
    for line in [STUDY, "report out --json"] {
        let report = sandbox.run(line).json();
        assert_eq!(report["cells"], cells);
        for name in files.iter().map(|file| file.0).chain(["out/runs/folder.json"]) {
            assert!(report["caveats"].to_string().contains(&format!("Ignored {name}:")), "{name}");
        }
    }

    for (number, text) in [(1, ""), (2, "{\"mine\": true}")] {
        sandbox.write("out/study.json", text);
        assert!(sandbox.run("report out").out.contains("Ignored out/study.json"));
        let ran = sandbox.run(STUDY);
        assert!(ran.err.contains("out/study.json") && ran.err.contains("already in the folder"));
        assert_eq!(ran.json()["cells"], cells);
        assert_eq!(sandbox.read(&format!("out/study.json.ignored-{number}")), text);
    }
    sandbox.write("out/study.json", "{\"format\": 99}");
    sandbox.run(STUDY).assert_refused(1, &["format 99"]);
}

#[test]
fn a_value_that_a_later_flag_replaces_is_named() {
    let sandbox = with_rows();
    sandbox.write("e.toml", "data = 'd.csv'\nlr = 0.3");
    let slow = "--slow count=2:factor=10 --slow=count=2:factor=3";
    let train = format!("train d.csv --engine sim --strategy async --workers 3 --batch 1 {slow}");
    for (line, words) in [
        (
            &*train,
            "--slow is given 2 times, and only the last counts: 'count=2:factor=3' replaces 'count=2:factor=10'",
        ),
        ("compare --dry-run --out a --out b --out c", "'c' replaces 'a' and 'b'"),
        ("run e.toml --dry-run --lr 1 --lr 2", "'2' replaces '1'"),
        ("data info d.csv --limit 1 --limit 2", "'2' replaces '1'"),
    ] {
        let ran = sandbox.run(line);
        assert_eq!((ran.code, ran.err.matches(words).count()), (0, 1), "{}", ran.err);
    }
    assert!(!sandbox.run("run e.toml --dry-run --lr 1").err.contains("replaces"));
}
