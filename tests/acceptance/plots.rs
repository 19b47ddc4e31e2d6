//! `sgdlab plot`, `sgdlab table` and `[[figure]]`.

use crate::support::Sandbox;

/// How a marker in the first colour ends.
const DOT: &str = "fill=\"#0072b2\"/>";
const DATA: &str = "synth:gaussian:rows=300:features=5";

fn study(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let ran = sandbox.run(&format!("{flags} {DATA} --repeats 1 --out out"));
    assert_eq!(ran.code, 0, "{}", ran.err);
    sandbox
}

fn plot(sandbox: &Sandbox, flags: &str) -> String {
    let ran = sandbox.run(&format!("plot out --out a.svg {flags}"));
    assert_eq!(ran.code, 0, "{flags}: {}", ran.err);
    sandbox.read("a.svg")
}

fn texts(svg: &str) -> Vec<&str> {
    svg.lines().filter_map(|line| line.strip_suffix("</text>")?.rsplit('>').next()).collect()
}

/// The colour of the line that the legend draws before `name`.
fn colour(svg: &str, name: &str) -> String {
    let before = svg.split_once(&format!(">{name}</text>")).unwrap().0;
    before.rsplit_once("stroke=\"").unwrap().1[..7].to_owned()
}

#[test]
fn every_rule_has_its_own_colour() {
    let rules = [&crate::support::RULES[..], &["newton"]].concat();
    let svg = plot(&study(&format!("compare --rule {} --lr 0.01 --epochs 1", rules.join(","))), "");
    let colours: std::collections::BTreeSet<_> =
        rules.iter().map(|rule| colour(&svg, rule)).collect();
    assert_eq!(colours.len(), rules.len());
}

#[test]
fn a_cell_of_zero_is_shown_or_named_on_a_log_axis() {
    let sandbox = study("compare --l2 0,0.001,0.1 --lr 0.01 --epochs 1");
    let svg = plot(&sandbox, "--x l2 --y objective --x-scale log");
    assert!(texts(&svg).contains(&"0") && svg.matches(DOT).count() == 3, "{svg}");
    let sandbox =
        study("compare --strategy serial,sync --workers 2 --engine sim --lr 0.01 --epochs 1");
    assert!(
        texts(&plot(&sandbox, "--y bytes --y-scale log"))
            .join(" ")
            .contains("off the log scale: serial")
    );
}

#[test]
fn an_rmse_and_an_accuracy_share_no_ranking_column_or_axis() {
    let (sandbox, data) = (Sandbox::new(), crate::support::fixture("cases/rare.csv"));
    let flags = "--loss squared,logistic --lr 0.1 --epochs 2 --repeats 1 --validation-fraction 0.2";
    for rank_by in ["target", "validation"] {
        let out = sandbox.run(&format!("compare {data} {flags} --rank-by {rank_by} --out out")).out;
        assert!(
            out.contains("validation rmse")
                && out.contains("validation accuracy")
                && !out.contains("Next is"),
            "{out}"
        );
    }
    assert!(sandbox.run("table out").out.contains("| validation RMSE | validation accuracy |"));
    sandbox.run("plot out --y validation --out a.svg").assert_refused(2, &["--only"]);
    assert!(texts(&sandbox.read("out/figures/held-out.svg")).contains(&"RMSE"));
    assert!(texts(&sandbox.read("out/figures/held-out-2.svg")).contains(&"accuracy"));
}

#[test]
fn newtons_line_crosses_the_target_where_the_table_says() {
    let svg =
        plot(&study("compare --rule newton,sgd --lr 0.05"), "--only rule=newton --x-scale linear");
    let xs = |ending: &str| -> Vec<f64> {
        let points = svg.lines().find(|line| line.contains(ending)).unwrap().split('"').nth(1);
        points.unwrap().split([' ', ',']).step_by(2).map(|x| x.parse().unwrap()).collect()
    };
    let (dot, line) = (xs(DOT), xs("stroke=\"#0072b2"));
    let centre = dot.iter().sum::<f64>() / dot.len() as f64;
    assert_eq!(line.iter().filter(|x| (*x - centre).abs() < 0.1).count(), 2, "{svg}");
}

#[test]
fn any_setting_option_or_figure_is_an_axis_a_colour_or_a_panel() {
    let sandbox = study(
        "compare --rule momentum:beta=0.5,momentum,sgd --lr 0.01,0.03 --batch 4,16 --test-fraction 0.2",
    );
    for (flags, wanted) in [
        (
            "--x beta --y test --color lr --panel batch",
            &["beta", "0.5", "0.9", "test RMSE", "lr 0.03", "batch 16"][..],
        ),
        (
            "--only batch=4 --only lr=1e-2",
            &["sgd", "momentum, beta 0.5", "momentum, beta 0.9", "target"],
        ),
        ("--x rule --y epochs_to_target --y-scale linear", &["rule", "sgd", "epochs to target"]),
        (
            "--y train,test --only rule=sgd --only batch=4 --only lr=0.01",
            &["training", "test", "RMSE"],
        ),
        (
            "--y objective --title Mine --x-label Passes --y-range 1:2 --legend right",
            &["optimum", "Mine", "Passes"],
        ),
        ("--x test --y tail-gap", &["test RMSE"]),
        ("--figure step-size --width 3.3in", &["0.01", "0.03"]),
    ] {
        let svg = plot(&sandbox, flags);
        assert!(
            wanted.iter().all(|text| texts(&svg).contains(text)) && !svg.contains("NaN"),
            "{flags}: {:?}",
            texts(&svg)
        );
    }
    assert!(
        plot(&sandbox, "--width 3.3in --height 2.5in --only rule=sgd")
            .contains(r#"width="316.8" height="240""#)
    );
    for (flags, words) in [
        ("--x betta", "did you mean 'beta'"),
        ("--y consensus", "none of these runs"),
        ("--only rule=adam", "'sgd'"),
        ("--width 3.3", "no unit"),
        ("--y-range 0:1", "log scale"),
        ("--x-range 2:1", "lower end"),
        ("--figure speed-up", "gap-epochs"),
        ("--out a.gif", ".pdf, .png or .svg"),
        ("--best tail-gap", "a setting or an option"),
    ] {
        sandbox.run(&format!("plot out {flags}")).assert_refused(2, &[words]);
    }
}

#[test]
fn a_pdf_is_vector_with_its_font_inside() {
    let sandbox = study("compare --rule sgd,adam --lr 0.03");
    assert_eq!(sandbox.run("plot out --width 3.3in --out a.pdf").code, 0);
    let pdf = String::from_utf8_lossy(&std::fs::read(sandbox.path("a.pdf")).unwrap()).into_owned();
    assert!(
        ["%PDF-", "/FontFile2", "/ToUnicode", "0 0 237."].iter().all(|part| pdf.contains(part))
            && !pdf.contains("/Subtype/Image")
    );
    assert!(sandbox.run("plot out --title 年 --out a.pdf").err.contains("lacks '年'"));
}

#[test]
fn a_rule_keeps_its_colour_and_a_legend_has_no_shared_words() {
    let [first, second] = ["sgd,adam --lr 0.03", "adagrad,rmsprop,sgd --lr 1e-4"]
        .map(|flags| plot(&study(&format!("compare --rule {flags}")), ""));
    assert_eq!(colour(&first, "sgd"), colour(&second, "sgd"));
    assert_ne!(colour(&first, "sgd"), colour(&first, "adam"));
}

#[test]
fn a_setting_that_some_cells_lack_does_not_split_a_series() {
    let sandbox = study(
        "compare --engine sim --strategy sync --workers 2 --shard random,by-label --local-steps 1,4,16 --batch 2 --lr 0.01",
    );
    let svg = plot(&sandbox, "--x local-steps --y tail-gap");
    assert_eq!(texts(&svg).iter().filter(|text| text.starts_with("shard")).count(), 2);
    assert!(["1", "4", "16"].iter().all(|tick| texts(&svg).contains(tick)));
}

#[test]
fn a_staleness_study_has_its_limits_and_a_timeline_its_stragglers() {
    let sandbox =
        study("staleness --rule momentum --delay 0,4 --compute fixed --batch full --epochs 200");
    assert!(
        texts(&plot(&sandbox, "--x delay --y largest-stable-step,theory-step")).contains(&"theory")
    );
    assert!(
        ["theory's limit", "tail gap (log scale)"]
            .iter()
            .all(|text| sandbox.read("out/figures/stability-1.svg").contains(text))
    );
    let sandbox = study(
        "compare --engine sim --strategy async --workers 64 --slow count=2 --batch 1 --lr 0.001",
    );
    assert!(
        texts(&plot(&sandbox, "--figure timeline-1")).iter().any(|text| text.starts_with("63 ("))
    );
}

#[test]
fn an_experiment_keeps_its_figures_and_its_runs_keep_their_names() {
    let sandbox = Sandbox::new();
    let file = format!(
        "data = '{DATA}'\nout = 'out'\nrepeats = 1\nlr = 0.03\n[[run]]\nname = 'GD'\nbatch = 'full'\n[[run]]\nname = 'SGD'\nbatch = 1\n\
         [[figure]]\nout = 'gd.svg'\nonly = ['GD']\ny-range = [0.001, 1]\n[[figure]]\nout = 'both.pdf'\n"
    );
    sandbox.write("e.toml", &file);
    assert_eq!(sandbox.run("run e.toml").code, 0);
    assert!(
        ["GD", "SGD"]
            .iter()
            .all(|name| texts(&sandbox.read("out/figures/gap-epochs.svg")).contains(name))
    );
    let own = sandbox.read("out/figures/gd.svg");
    assert!(
        own.contains("GD") && !own.contains("SGD") && sandbox.path("out/figures/both.pdf").exists()
    );
    std::fs::remove_dir_all(sandbox.path("out/figures")).unwrap();
    sandbox.run("report out");
    let page = sandbox.read("out/report.html");
    let places = ["Nothing reached a gap", &own, "<dfn>The gap</dfn>", "<details>"]
        .map(|part| page.find(part).unwrap());
    assert!(places.is_sorted());
    for (more, words) in [
        ("colr = 'lr'", "did you mean 'color'"),
        ("[[figure]]\nout = '../a.svg'", "no folder"),
        ("[[figure]]\nout = 'speed-up.svg'", "own figures"),
    ] {
        sandbox.write("e.toml", format!("{file}{more}"));
        sandbox.run("run e.toml").assert_refused(2, &["[[figure]] number", words]);
    }
}

#[test]
fn a_tables_names_stay_text_in_every_format() {
    let sandbox = Sandbox::new();
    let runs =
        "[[run]]\nname = '[a] & 5% _{$}\\ é β 年|'\nlr = 1e-5\n[[run]]\nname = '=1+1'\nlr = 1e30";
    sandbox.write("e.toml", format!("data = '{DATA}'\nout = 'out'\nrepeats = 1\n{runs}"));
    sandbox.run("run e.toml");
    let table = |format| {
        sandbox.run(&format!("table out --columns name,lr,epochs-to-target --format {format}")).out
    };
    let row = r"{[}a] \& 5\% \_\{\$\}\textbackslash{} é $\beta$ {[U+5E74]}\textbar{} & $1 \times 10^{-5}$ & missed \\";
    assert!(table("latex").contains(row), "{}", table("latex"));
    assert!(
        table("markdown").contains(r"| \[a\] &amp; 5% \_{\$}\\ é β 年\| | 1e-5 | missed |"),
        "{}",
        table("markdown")
    );
    assert!(
        table("csv").starts_with("name,lr,epochs-to-target\n") && table("csv").contains("\n'=1+1,")
    );
    sandbox.run("table out --columns nme").assert_refused(2, &["did you mean 'name'"]);
}

#[test]
fn a_table_has_a_row_for_each_delay_or_each_scaled_cell() {
    let sandbox = study("staleness --delay 0,4,16 --lr 0.003,0.01,0.03");
    let table =
        sandbox.run("table out --columns compute,delay,largest-stable-step --format csv").out;
    let delays: Vec<&str> = table
        .lines()
        .skip(1)
        .filter(|row| row.starts_with("exp"))
        .map(|row| row.split(',').nth(1).unwrap())
        .collect();
    assert_eq!((table.lines().count(), delays), (7, vec!["0", "4", "16"]), "{table}");
    let svg = plot(&sandbox, "--x delay --y largest-stable-step,theory-step");
    assert_eq!(texts(&svg).iter().filter(|text| text.ends_with("theory")).count(), 1);

    let sandbox = study("scale --engine sim --strategy sync --workers 1,2 --batch 4 --lr 0.01");
    let table = sandbox.run("table out --format csv").out;
    assert!(table.lines().count() == 3 && !table.contains("seconds"), "{table}");
    assert!(!plot(&sandbox, "--figure speed-up").contains("intervals"));
}

#[test]
fn best_keeps_each_methods_best_value() {
    let sandbox = study(
        "compare --rule sgd,momentum:beta=0.5,momentum:beta=0.9 --lr 1e-6,0.01 --epochs 1 --engine sim",
    );
    let words = |flags: &str| texts(&plot(&sandbox, &format!("--width 2000 {flags}"))).join(" ");
    let by_step = words("--best lr");
    assert!(by_step.matches("0.01 for").count() == 3 && !by_step.contains("1e-6"), "{by_step}");
    let by_both = words("--best lr,beta");
    assert!(by_both.contains("best step size: 0.01 for sgd; 0.01 for momentum"), "{by_both}");
    let ranked = sandbox.run("table out --format csv --columns beta --only rule=momentum").out;
    let beta = ranked.lines().nth(1).unwrap();
    let edge = "the best is at an end of the grid for 2 of the 2";
    let notes = format!("best beta: {beta} for momentum:beta={beta}; {edge}");
    assert!(by_both.ends_with(&notes), "{by_both}");
    assert!(by_step.contains("at an end of the grid for 3 of the 3"), "{by_step}");
}

#[test]
fn a_table_takes_best() {
    let sandbox = study("compare --rule sgd,adam --lr 1e-6,0.1,1000 --epochs 3 --engine sim");
    let table = sandbox.run("table out --best lr --format csv --columns lr").out;
    assert_eq!(table, "lr\n0.1\n0.1\n");
    assert!(!sandbox.run("table out --best lr").out.contains("end of the grid"));
    assert!(sandbox.run("table out --best lr --only lr=1e-6,0.1").out.contains("end of the grid"));
}

#[test]
fn every_lead_that_the_repeats_cannot_confirm_says_so() {
    let sandbox = study("compare --rule sgd,adam --lr 0.01 --epochs 1 --engine sim");
    let findings = sandbox.run("report out --json").json()["findings"].to_string();
    assert!(findings.contains("The repeats cannot tell it from sgd"), "{findings}");
}

#[test]
fn a_gap_against_the_best_run_does_not_fall_to_rounding() {
    let svg =
        plot(&study("compare --strategy serial --lr 0.01 --optimum none"), "--x epochs --y gap");
    let ticks = Vec::from_iter(texts(&svg).into_iter().filter(|text| text.starts_with("10⁻")));
    assert_eq!(ticks, ["10⁻⁴", "10⁻³", "10⁻²", "10⁻¹"]);
    // One leap from the start to the best point leaves no small gap to stop at.
    let svg = plot(&study("compare --rule newton --optimum none --epochs 1"), "--x epochs --y gap");
    assert!(texts(&svg).iter().any(|text| ["10⁻³", "0.001"].contains(text)), "{:?}", texts(&svg));
}

#[test]
fn a_tuned_step_is_at_no_end_of_a_grid() {
    let sandbox = study("compare --strategy serial --lr 1e-7,1e-6,auto --epochs 3 --engine sim");
    let words = texts(&plot(&sandbox, "--best lr --width 2000")).join(" ");
    assert!(words.contains("each at its best step size") && !words.contains("grid"), "{words}");
}

#[test]
fn epochs_are_drawn_under_any_budget() {
    let sandbox = study("compare --rule sgd,adam --lr 0.01 --batch 8,16 --updates 50");
    assert!(texts(&sandbox.read("out/figures/gap-epochs.svg")).contains(&"epochs"));
    assert!(texts(&plot(&sandbox, "--x epochs")).contains(&"epochs"));
    assert!(!sandbox.run("table out --format csv --columns name").out.contains("epochs"));
}

#[test]
fn a_table_takes_only() {
    let sandbox = study("compare --rule sgd,adam --lr 0.01,0.02 --epochs 1");
    let table =
        sandbox.run("table out --format csv --columns rule,lr --only rule=adam --only lr=0.02");
    assert_eq!(table.out, "rule,lr\nadam,0.02\n");
    sandbox.run("table out --only rule=nadam").assert_refused(2, &["no run has rule 'nadam'"]);
}

#[test]
fn a_png_has_the_figures_size_and_colours() {
    let sandbox = study("compare --rule sgd,adam --lr 0.01 --epochs 1");
    let label = r"$\|\nabla{f}(x_{k+1})\|^2$$a_{aehijklmnoprstuvx}^{ijkmntT}\ell$";
    let ran =
        sandbox.run(&format!("plot out --out a.png --width 4in --height 3in --y-label {label}"));
    assert!(ran.code == 0 && !ran.err.contains("warning"), "{}", ran.err);
    let image = tiny_skia::Pixmap::load_png(sandbox.path("a.png")).unwrap();
    assert_eq!((image.width(), image.height()), (4 * 288, 3 * 288));
    let drawn = Vec::from_iter(
        image
            .pixels()
            .iter()
            .map(|it| format!("#{:02x}{:02x}{:02x}", it.red(), it.green(), it.blue())),
    );
    let svg = plot(&sandbox, r"--y-label $\eta_t$");
    assert!(texts(&svg).contains(&"ηₜ"));
    for wanted in [colour(&svg, "sgd"), colour(&svg, "adam")] {
        assert!(drawn.iter().filter(|own| **own == wanted).count() > 500, "{wanted}");
    }
}

#[test]
fn a_staleness_study_opens_with_the_rule_that_ends_lowest() {
    let sandbox = study("staleness --rule sgd,adagrad --delay 0,16 --compute fixed --epochs 20");
    let table = sandbox.run("table out --format csv --columns rule,tail-gap --only delay=16").out;
    let rows = table.lines().filter_map(|row| row.split_once(','));
    let gaps = rows.filter_map(|(rule, gap)| Some((rule, gap.parse::<f64>().ok()?)));
    let (rule, _) = gaps.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    let answer = sandbox.run("report out --json").json()["findings"][0].to_string();
    assert!(
        answer.contains(&format!("Best under a delay of 16: {rule}"))
            && answer.contains("too few repeats"),
        "{answer}"
    );
}
