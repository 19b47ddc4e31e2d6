//! What a stale update does to the parameters, against the recurrences written out in f64.

use sgdlab::Problem;
use sgdlab::ndarray::{Array1, Array2};

use crate::support::{assert_close, settings};

const XS: [f64; 5] = [1.0, -0.5, 2.0, 0.25, -1.5];
const YS: [f64; 5] = [2.0, 1.0, 3.0, -1.0, -4.0];
const LR: f64 = 0.03;
const JOBS: usize = 30;

/// The one weight after `JOBS` batches of one row, drawn in turn.
fn simulated(flags: &str) -> f64 {
    let fixed = "--prep none --no-intercept --engine sim --order cyclic --shard shared --batch 1";
    let config = settings(&format!("{fixed} --lr {LR} --epochs {} {flags}", JOBS / XS.len()));
    let rows = Array2::from_shape_fn((XS.len(), 1), |(row, _)| XS[row] as f32);
    let labels = Array1::from_iter(YS.map(|y| y as f32));
    let problem = Problem::from_rows(
        &sgdlab::Rows::dense(rows.view()).labels(labels.iter().copied()),
        &config,
    )
    .unwrap();
    problem.train(&config).unwrap().model.weights()[0]
}

fn gradient(batch: usize, w: f64) -> f64 {
    let (x, y) = (XS[batch % XS.len()], YS[batch % XS.len()]);
    2.0 * x * (w * x - y)
}

/// Three workers, the last four times as slow. `step` gets the gradient, staleness and drift.
fn with_a_straggler(buffer: usize, mut step: impl FnMut(f64, f64, f64) -> f64) -> f64 {
    let (mut w, mut applied, mut sum) = (0.0, 0.0, 0.0);
    let mut jobs = [0, 1, 2].map(|batch| (batch, w, applied));
    let arrivals = [0, 1, 0, 1, 0, 1, 0, 1, 2].into_iter().cycle();
    for (at, worker) in arrivals.take(JOBS).enumerate() {
        let (batch, read, applied_then) = jobs[worker];
        sum += step(gradient(batch, read), applied - applied_then, w - read);
        if (at + 1) % buffer == 0 {
            (w, applied, sum) = (w - LR * sum / buffer as f64, applied + 1.0, 0.0);
        }
        jobs[worker] = (at + 3, w, applied);
    }
    w
}

const STRAGGLER: &str = "--workers 3 --slow count=1:factor=4";

#[test]
fn a_delay_is_its_recurrence() {
    for delay in [0, 1, 4, 11] {
        let mut ws = vec![0.0];
        for k in 0..JOBS {
            ws.push(ws[k] - LR * gradient(k, ws[k.saturating_sub(delay)]));
        }
        let flags = format!("--delay {delay}");
        assert_close(&[simulated(&flags)], &[ws[JOBS]], 1e-5, &flags);
    }
}

#[test]
fn each_compensation_is_its_formula_alone_and_in_a_buffer() {
    type Step = fn(f64, f64, f64) -> f64;
    let formulas: [(&str, Step); 6] = [
        ("none", |g, _, _| g),
        ("inverse", |g, tau, _| g / tau.max(1.0)),
        ("adaptive", |g, tau, _| g * 3.0 / tau.max(3.0)),
        ("poly", |g, tau, _| g / (1.0 + tau).sqrt()),
        ("poly:power=2", |g, tau, _| g / (1.0 + tau).powi(2)),
        ("dc", |g, _, drift| g + 0.04 * g * g * drift),
    ];
    for (name, step) in formulas {
        for buffer in [1, 2] {
            let flags = format!("{STRAGGLER} --strategy async:buffer={buffer} --compensate {name}");
            assert_close(&[simulated(&flags)], &[with_a_straggler(buffer, step)], 1e-5, &flags);
        }
    }
}

#[test]
fn compensation_scales_the_step_and_not_the_gradient() {
    let mut squares = 0.0;
    let wanted = with_a_straggler(1, |g, tau, _| {
        squares += g * g;
        g / (squares + 1e-7).sqrt() / tau.max(1.0)
    });
    let flags = format!("{STRAGGLER} --strategy async --rule adagrad --compensate inverse");
    assert_close(&[simulated(&flags)], &[wanted], 1e-5, &flags);
}

#[test]
fn a_difference_that_is_applied_alone_is_divided_by_the_workers_unless_summed() {
    for (merge, share) in [("mean", 1.0 / 3.0), ("sum", 1.0)] {
        let mut ws = vec![0.0];
        for k in 0..JOBS / 2 {
            let read = ws[k.saturating_sub(2)];
            let moved = (2 * k..2 * k + 2).fold(read, |w, batch| w - LR * gradient(batch, w));
            ws.push(ws[k] + share * (moved - read));
        }
        let flags = format!("--delay 2 --local-steps 2 --merge {merge}");
        assert_close(&[simulated(&flags)], &[ws[JOBS / 2]], 1e-5, &flags);
    }
}
