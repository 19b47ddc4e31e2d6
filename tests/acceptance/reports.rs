//! Figures and the page.

use crate::support::Sandbox;

const DATA: &str = "synth:gaussian:rows=300:features=5";

fn figures(sandbox: &Sandbox) -> String {
    let mut names: Vec<_> = std::fs::read_dir(sandbox.path("out/figures"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    let page = sandbox.read("out/report.html");
    for svg in names.iter().map(|name| sandbox.read(&format!("out/figures/{name}"))) {
        assert!(
            page.contains(&svg)
                && svg.contains("synthetic data")
                && !svg.contains("NaN")
                && !svg.contains("inf"),
            "{svg}"
        );
    }
    assert!(["<script", "src=", "href=", "url("].iter().all(|fetch| !page.contains(fetch)));
    names.join(" ").replace(".svg", "")
}

#[test]
fn each_kind_of_study_gets_its_own_figures_and_no_stale_ones() {
    let sandbox = Sandbox::new();
    for (line, wanted) in [
        (
            "scale --engine sim --strategy async --workers 1,4",
            "gap-epochs gap-seconds speed-up staleness timeline-1",
        ),
        (
            "staleness --delay 0,5",
            "delay gap-epochs gap-seconds stability-1 stability-2 staleness timeline-1",
        ),
        ("compare --lr 0.01,1e30", "gap-epochs gap-seconds step-size"),
    ] {
        assert_eq!(sandbox.run(&format!("{line} {DATA} --repeats 2 --out out")).code, 0);
        assert_eq!(figures(&sandbox), wanted);
    }
    assert!(sandbox.read("out/figures/gap-epochs.svg").contains("2 of 2 diverged"));
}

#[test]
fn names_from_files_stay_text() {
    let sandbox = Sandbox::new();
    sandbox.write("<i>.csv", "<b>,x\n1,2\n2,3\n4,4\n");
    sandbox.write("e.toml", "question = '</title><b>'\ndata = '<i>.csv'\nout = 'out'\n[[run]]\nname = \"<b>&\\u001b[2J\"\nbatch = 1");
    let ran = sandbox.run("run e.toml");
    for text in [sandbox.read("out/report.html"), sandbox.read("out/figures/gap-epochs.svg")] {
        assert!(
            text.contains("&lt;b&gt;&amp;")
                && ["<b>", "<i>", "\u{1b}"].iter().all(|markup| !text.contains(markup))
        );
    }
    assert!(ran.out.contains("<b>&") && !ran.out.contains('\u{1b}'));
}

#[test]
fn lone_results_of_different_engines_share_a_figure() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path("out/runs")).unwrap();
    for (at, flags) in ["--seed 1", "--seed 2", "--engine sim"].iter().enumerate() {
        sandbox.write(
            &format!("out/runs/{at}.json"),
            sandbox.run(&format!("train {DATA} --strategy sync --workers 1 --json {flags}")).out,
        );
    }
    assert_eq!(sandbox.run("report out --json").json()["cells"].as_array().unwrap().len(), 2);
    assert_eq!(sandbox.read("out/figures/gap-epochs.svg").matches("(simulated)").count(), 1);
}

#[test]
fn an_early_target_gets_a_logarithmic_axis_unless_overruled() {
    let sandbox = Sandbox::new();
    let is_log = || sandbox.read("out/figures/gap-epochs.svg").contains("epochs (log scale)");
    sandbox
        .run(&format!("compare {DATA} --lr 0.1 --epochs 100 --repeats 1 --batch 32,64 --out out"));
    assert!(is_log());
    sandbox.run("plot out --x-scale linear");
    assert!(!sandbox.read("out/figures/custom.svg").contains("epochs (log scale)"));
}

#[test]
fn findings_say_where_scaling_ends() {
    let sandbox = Sandbox::new();
    let flags =
        "--engine sim --strategy sync --workers 2,300 --shard shared --repeats 1 --latency 5us";
    let said = sandbox.run(&format!("scale {DATA} {flags}")).out;
    assert!(said.contains("Adding workers stops paying at 2,"), "{said}");
}

#[test]
fn a_budget_that_ran_out_is_no_finding_on_scaling() {
    let scale = |budget: &str| {
        let flags =
            "--engine sim --strategy sync --workers 1,4,16 --batch 8 --lr 0.004 --repeats 1";
        Sandbox::new()
            .run(&format!("scale synth:gaussian:rows=2000:features=5 {flags} {budget}"))
            .out
    };
    let (short, default) = (scale("--epochs 4"), scale(""));
    assert!(short.contains("budget ran out") || short.contains("too late"), "{short}");
    assert!(default.contains("on 16 workers is") && !default.contains("missed"), "{default}");
}

#[test]
fn a_busy_machine_is_named_beside_the_answer() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.run("train synth:gaussian:rows=100 --lr 0.01 --json").json();
    run["warnings"] = serde_json::json!([{"kind": "busy", "message": ""}]);
    std::fs::create_dir(sandbox.path("runs")).unwrap();
    sandbox.write("runs/a.json", run.to_string());
    sandbox.run("report .");
    let page = sandbox.read("report.html");
    assert!(page.split("<figure>").next().unwrap().contains("Other programs were using the cores"));
}

#[test]
fn a_step_that_leaps_past_the_target_is_charged_whole() {
    let report = Sandbox::new().run(&format!("compare {DATA} --rule newton,sgd --json")).json();
    assert_eq!(report["cells"][0]["epochs_to_target"], 1.0);
    assert!(report["caveats"].to_string().contains("charged whole"));
}

#[test]
fn only_like_is_ranked_with_like() {
    let said = |flags: &str| Sandbox::new().run(&format!("compare {DATA} --lr 0.05 {flags}")).out;
    let targets = said("--target-gap 0.5,0.05");
    assert!(
        targets.contains("First to a gap of 0.5:") && targets.contains("First to a gap of 0.05:")
    );
    assert!(said("--l2 0,1").contains("different objectives"));
    assert!(!said("--prep none,standardize").contains("different objectives"));
    let seeds = said("--seed 1,20");
    assert!(seeds.contains("(from seed 1)") && seeds.contains("(from seed 20)"), "{seeds}");
}

#[test]
fn random_job_times_keep_their_delay_and_short_runs_are_doubted() {
    let sandbox = Sandbox::new();
    let line = format!("staleness {DATA} --compute exp --delay 2,64 --lr 0.001 --json --out out");
    let report = sandbox.run(&line).json();
    assert!(report["cells"][0]["delay"] == 2 && report["cells"][1]["delay"] == 64);
    assert!(report["caveats"].to_string().contains("At delay 64, runs may end"));
    assert_eq!(sandbox.run("plot out --x delay").code, 0);
}
