//! Every fast path against the general one. The MPI tests cover the all-reduce.

use super::*;
use crate::core::step::{FastPaths, Fused, RoundPath};
use crate::run::settings::Config;

/// The parameters after a short run, and the paths that it would choose.
fn ending(runner: &Runner<'_>, is_fast: bool) -> (Floats, FastPaths) {
    let (plan, evaluator) = (&runner.plan, Evaluator::new(&*runner.objective));
    let (initial, rows) = (runner.initial(plan).unwrap(), evaluator.outline.rows);
    let chosen = runner.task(plan, plan.rule.compiled().unwrap(), &initial);
    let fast = chosen.fast;
    let task = Task { fast: if is_fast { fast } else { FastPaths::default() }, ..chosen };
    let grid = Grid {
        epoch_rows: rows as u64,
        budget: 2 * rows as u64,
        detail: Detail::Coarse,
        is_cyclic: false,
    };
    let monitor =
        Monitor::new(evaluator, grid, plan.limits, &plan.measures, false, Scored::None, &());
    let step_size = runner.batch_plan.step_size(plan, rows, 0.02);
    (
        Run { plan, batch_plan: &runner.batch_plan, task: &task, step_size }
            .execute(monitor)
            .unwrap()
            .w,
        fast,
    )
}

#[test]
fn every_fast_path_equals_the_general_path() {
    let problems = [
        "data=synth:gaussian:rows=200:features=70",
        "data=synth:sparse:rows=200:features=90:non-zeros=6",
        "data=synth:ratings:rows=200 model=mf:rank=3",
    ];
    let penalties = ["l2=0", "l2=0.05", "l2=0.01 l1=0.01", "nonconvex=0.05"];
    let strategies = [
        "strategy=serial",
        "strategy=hogwild workers=1",
        "strategy=hogwild:write=cas workers=1",
        "strategy=sync workers=2",
        "strategy=sync workers=4",
        "strategy=async workers=3 engine=sim",
        "strategy=async:max-staleness=1 workers=3 engine=sim compute=exp",
    ];
    let steps = [
        "batch=1",
        "batch=5",
        "batch=1 rule=adam",
        "batch=2 local-steps=3",
        "batch=1 method=saga",
        "batch=4 method=saga",
    ];
    let set = |config: Config, word: &str| {
        word.split_once('=').map(|(name, value)| config.set(name, value).unwrap()).unwrap()
    };
    let mut seen = Vec::new();
    for data in problems
        .iter()
        .flat_map(|data| penalties.map(|penalty| format!("{data} {penalty} optimum=none")))
    {
        let problem = Problem::load(&data.split(' ').fold(Config::new(), set)).unwrap();
        for run in strategies.iter().flat_map(|strategy| {
            steps.map(|step| format!("{data} {strategy} {step} epochs=2 schedule=cosine"))
        }) {
            let Ok(plan) = Checked::new(&run.split(' ').fold(Config::new(), set)) else { continue };
            let runner = Runner::new(&problem, plan).unwrap();
            let ((fast, paths), (general, _)) = (ending(&runner, true), ending(&runner, false));
            let size = general.iter().fold(1.0, |size: f32, w| size.max(w.abs()));
            assert!(fast.iter().zip(&*general).all(|(a, b)| (a - b).abs() < 1e-4 * size), "{run}");
            seen.push(paths);
        }
    }
    // A new field must join this list.
    let FastPaths {
        in_place: _,
        fused: _,
        direct_gradient: _,
        partial_reads: _,
        unseen_arrivals: _,
        deferred: _,
        rounds: _,
    } = seen[0];
    let all: [fn(&FastPaths) -> bool; 9] = [
        |fast| fast.in_place,
        |fast| fast.fused == Fused::Rows,
        |fast| fast.fused == Fused::Batches,
        |fast| fast.direct_gradient,
        |fast| fast.partial_reads,
        |fast| fast.unseen_arrivals,
        |fast| fast.deferred,
        |fast| fast.rounds == RoundPath::Direct,
        |fast| fast.rounds == RoundPath::Scattered,
    ];
    assert!(all.iter().all(|is_taken| seen.iter().any(is_taken)));
}
