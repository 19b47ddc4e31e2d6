//! The paths of runs over the contours of an objective, and the staleness in a timeline.

use crate::support::{Sandbox, assert_close, files_under, outcome, train};

const BOWL: &str = "quadratic:d=2:condition=10";

#[test]
fn a_path_has_each_early_step_and_ends_at_the_model() {
    let run = train(BOWL, "--lr 0.5 --updates 5000");
    let path = Vec::from_iter(run.outcome.path.iter().map(|point| point.map(f64::from)));
    for (step, point) in (0..150).zip(&path) {
        assert_close(
            point,
            &[0.5, 0.95].map(|rate: f64| 1.0 - rate.powi(step)),
            1e-5,
            "gradient descent",
        );
    }
    assert_eq!(path[path.len() - 1], run.model.weights());
    assert!(outcome("quadratic:d=3", "--lr 0.5 --updates 10").path.is_empty());
}

#[test]
fn a_study_stores_the_objective_around_its_paths_and_draws_both() {
    let sandbox = Sandbox::new();
    let flags = "--rule sgd,momentum --lr 0.3,100 --updates 40 --repeats 1 --out s";
    assert_eq!(sandbox.run(&format!("compare {BOWL} {flags}")).code, 0);
    let [file] = &files_under(&sandbox.path("s/surfaces"))[..] else { panic!("one problem") };
    let surface: serde_json::Value =
        serde_json::from_str(&sandbox.read(&format!("s/surfaces/{file}"))).unwrap();
    let [x, y] = [&surface["ends"][0][1], &surface["ends"][1][0]].map(|end| end.as_f64().unwrap());
    let corner = surface["values"][0].as_array().unwrap().last().unwrap().as_f64().unwrap();
    let [own, least] = [[x, y], [1.0, 1.0]].map(|[x, y]| x * x / 2.0 - x + 0.1 * (y * y / 2.0 - y));
    assert!((1.0..3.0).contains(&x), "the runs that diverged stretch it to {x}");
    assert!((corner - own).abs() < 1e-5 && corner > least, "{corner}, not {own}");

    assert!(sandbox.read("s/figures/paths.svg").contains("optimum"));
    assert_eq!(sandbox.run("plot s --x w1 --y w2 --best lr --only rule=sgd --out p.svg").code, 0);
    assert!(!sandbox.read("p.svg").contains("momentum"));
    sandbox.run("compare quadratic:d=3 --lr 0.3 --updates 9 --out wide");
    sandbox.run("plot wide --x w1 --y w2").assert_refused(2, &["two parameters"]);
}

#[test]
fn a_timeline_has_the_staleness_of_each_job() {
    let flags = "--lr 0.01 --updates 400 --engine sim --workers 2 --slow count=1:factor=3.7";
    let jobs = |strategy: &str| {
        let staleness = outcome("quadratic", &format!("{flags} --strategy {strategy}")).staleness;
        staleness.unwrap().workers
    };
    let workers = jobs("async");
    for (own, other) in [(&workers[0], &workers[1]), (&workers[1], &workers[0])] {
        for (span, staleness) in own.timeline.iter().zip(&own.timeline_staleness).take(9) {
            let meanwhile = other.timeline.iter().filter(|job| span.0 < job.1 && job.1 < span.1);
            assert_eq!(*staleness, Some(meanwhile.count() as u64));
        }
        assert_eq!((own.timeline.len(), own.timeline_staleness.len()), (48, 48));
    }
    assert_eq!(jobs("async:max-staleness=2")[1].timeline_staleness[..3], [None; 3]);
}

#[test]
fn an_intercept_that_only_rounding_moves_gets_room() {
    let sandbox = Sandbox::new();
    let flags = "--strategy serial --batch full --lr 0.1 --repeats 1 --out s";
    sandbox.run(&format!("compare synth:gaussian:rows=50:features=1 {flags}"));
    let file = format!("s/surfaces/{}", files_under(&sandbox.path("s/surfaces"))[0]);
    let surface: serde_json::Value = serde_json::from_str(&sandbox.read(&file)).unwrap();
    assert!(surface["ends"][1][1].as_f64().unwrap() > 0.1, "{}", surface["ends"]);
}
