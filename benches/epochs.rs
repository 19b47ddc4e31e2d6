//! Whole epochs beside the memory roof: `cargo bench --bench epochs [FILTER]`.

mod support;

use sgdlab::Result;
use support::{filter, in_turns, load, median, seconds_per_epoch, verdict, with};

const ROUNDS: usize = 7;

#[derive(Clone, Copy)]
enum Goal {
    None,
    /// At most this many times the roof.
    Roof(f64),
    /// At least this many times the speed of the suite's first case.
    Speed(f64),
}

/// Each data set's settings, then its cases.
type Suite = (&'static str, &'static [(&'static str, Goal)]);

const SUITES: &[Suite] = &[
    (
        "data=synth:sparse:skew=0:rows=500000:features=2000000:non-zeros=20 loss=logistic no-intercept=true l2=1e-6 batch=1 lr=0.1 epochs=3 optimum=none",
        &[
            ("method=plain", Goal::None),
            ("strategy=conflict-free workers=1", Goal::None),
            ("strategy=conflict-free workers=2", Goal::Speed(1.0)),
            ("strategy=hogwild workers=2", Goal::None),
            ("strategy=round-robin workers=2", Goal::None),
            ("method=saga", Goal::None),
            ("method=saga strategy=conflict-free workers=2", Goal::None),
            ("method=saga strategy=hogwild workers=2", Goal::None),
        ],
    ),
    (
        "data=synth:year lr=1e-5 epochs=5",
        &[
            ("batch=1", Goal::Roof(1.6)),
            ("batch=1 rule=adagrad", Goal::Speed(1.0 / 2.0)),
            ("batch=1 rule=adam", Goal::Speed(1.0 / 3.0)),
            ("batch=1 order=blocks", Goal::Speed(1.6)),
            ("batch=32", Goal::None),
            ("strategy=sync workers=1 batch=1", Goal::Speed(1.0 / 1.5)),
            ("strategy=hogwild workers=1 batch=1", Goal::Speed(1.0 / 2.0)),
            ("strategy=async workers=1 batch=1", Goal::Speed(1.0 / 2.5)),
            ("strategy=hogwild workers=2 batch=1", Goal::None),
            ("strategy=hogwild workers=2 batch=32", Goal::Roof(1.2)),
            ("strategy=sync workers=2 batch=32", Goal::Roof(1.2)),
            ("strategy=async workers=2 batch=32", Goal::None),
            ("strategy=ssp:bound=3 workers=2 batch=32", Goal::None),
        ],
    ),
    (
        "data=synth:sparse loss=logistic optimum=none l2=1e-4 lr=0.02 epochs=2",
        &[
            ("batch=1", Goal::None),
            ("batch=1 rule=adagrad", Goal::None),
            ("batch=1 method=saga", Goal::None),
            ("batch=32", Goal::None),
            ("strategy=hogwild workers=2 batch=1", Goal::None),
            ("strategy=hogwild workers=2 batch=1 local-steps=4096 merge=sum", Goal::None),
            ("strategy=sync workers=2 batch=32", Goal::None),
        ],
    ),
    (
        "data=synth:sparse:skew=0:features=1000000 loss=logistic optimum=none no-intercept=true l2=1e-5 lr=0.05 epochs=2 batch=1",
        &[("strategy=serial", Goal::None), ("strategy=hogwild workers=2", Goal::Speed(1.6))],
    ),
    (
        "data=synth:ratings model=mf lr=0.2 epochs=1",
        &[
            ("strategy=serial", Goal::None),
            ("strategy=hogwild workers=2", Goal::Speed(1.6)),
            ("batch=1 lr=0.02", Goal::None),
        ],
    ),
];

fn main() -> Result<()> {
    for (data, cases) in SUITES {
        let is_wanted = |case: &&(&str, _)| format!("{data} {}", case.0).contains(&filter());
        let cases: Vec<_> = cases.iter().filter(is_wanted).collect();
        if cases.is_empty() {
            continue;
        }
        let (problem, base) = load(data)?;
        let times = in_turns(ROUNDS, &cases, |(settings, _)| {
            let config = with(&base, settings)?;
            Ok([seconds_per_epoch(&problem, &config)?, problem.memory_roof(&config)?])
        })?;
        println!("\n{data}\n{:<64} ms/epoch   roof  ratio  speed over the first", "");
        for ((settings, goal), own) in cases.iter().zip(&times) {
            let ratio = median(own.iter().map(|[epoch, roof]| epoch / roof));
            let speed = median(times[0].iter().zip(own).map(|(first, own)| first[0] / own[0]));
            let [epoch, roof] = [0, 1].map(|at| 1e3 * median(own.iter().map(|pair| pair[at])));
            let verdict = match *goal {
                Goal::None => String::new(),
                Goal::Roof(most) => verdict(format!("ratio {most}"), ratio <= most),
                Goal::Speed(least) => verdict(format!("speed {least:.2}"), speed >= least),
            };
            println!("  {settings:<62} {epoch:8.2} {roof:6.2} {ratio:6.2} {speed:6.2}  {verdict}");
        }
    }
    Ok(())
}
