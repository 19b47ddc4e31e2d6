//! Sample values of every setting, and when each is worth drawing.

use rand::RngExt;
use rand::seq::IteratorRandom;

use crate::Random;
use crate::data::{Column, Data, Format};

/// A setting's name, its values, and the chance of drawing one after the flags drawn so far.
type Sample = (&'static str, &'static str, fn(&Flags<'_>) -> f64);

const RULES: &str = "sgd momentum nesterov adagrad adadelta rmsprop adam adam:beta1=0.8:eps=1e-6 \
                     adamax nadam amsgrad";

/// A new setting needs a row here. Of several rows for one setting, the first that is drawn counts.
pub const SAMPLES: &[Sample] = &[
    ("data", "DATA", |_| 1.0),
    // Any other label would be one whose values the test does not know.
    ("label", "last y", |f| f64::from(f.data.is_label_last)),
    ("label", "first 1", |f| 0.1 * f64::from(f.data.format == Format::Table)),
    ("weight", "weight", |f| when(f.data.has(Column::Weight), 0.9)),
    ("drop", "note", |f| when(f.data.has(Column::Note), 0.98)),
    ("one-hot", "kind", |f| when(f.data.has(Column::Kind), 0.98)),
    ("missing", "drop mean", |f| {
        when(f.data.has(Column::Gappy) || f.data.has(Column::Empty), 0.98)
    }),
    ("missing", "error", |_| 0.02),
    ("test", "TEST", |_| 0.4),
    ("test-fraction", "0.1 0.25 0.5", |f| when(!f.has("test"), 0.5)),
    ("validation", "TEST", |_| 0.1),
    ("validation-fraction", "0.2 0.5", |f| when(!f.has("validation"), 0.15)),
    ("split-seed", "1 77", |f| when(f.has("test-fraction"), 0.3)),
    ("limit", "1 7 20 1000", |_| 0.1),
    ("model", "mf mf:rank=1 mf:rank=3", |f| f64::from(f.data.format == Format::Ratings)),
    ("model", "mlp:hidden=3 mlp:hidden=4x2:activation=tanh", |_| 0.15),
    ("model", "softmax", |f| [0.0, 0.2, 0.2, 0.98][f.data.classes]),
    ("model", "linear", |_| 0.05),
    ("loss", "hinge", |f| when(f.data.classes > 0 && f.is("model", "linear"), 0.3)),
    ("loss", "logistic", |f| when(f.data.classes > 0, 0.98)),
    ("loss", "squared huber huber:delta=0.1", |f| when(f.data.classes == 0, 0.3)),
    ("l2", "0 1e-4 0.1", |_| 0.25),
    ("l1", "0 0.01", |_| 0.12),
    ("nonconvex", "0 0.05", |_| 0.06),
    ("no-intercept", "true", |f| when(f.is_convex(), 0.2)),
    ("optimum", "auto exact none", |_| 0.1),
    ("storage", "auto dense sparse", |f| when(!f.is("model", "mf"), 0.3)),
    ("prep", "center standardize whiten whiten:keep=1", |f| when(f.is_dense(), 0.3)),
    ("prep", "auto none scale unit-rows", |f| when(!f.is("model", "mf"), 0.25)),
    ("rule", "newton", |f| when(f.is_convex() && !f.is("loss", "hinge"), 0.12)),
    ("rule", RULES, |_| 0.6),
    ("delay", "0 1 5", |f| when(f.takes_steps(), 0.08)),
    ("engine", "sim sim sim threads", |f| when(f.takes_steps() && !f.has("delay"), 0.6)),
    (
        "strategy",
        "serial hogwild hogwild:write=cas hogwild:state=private sync sync sync:spare=1 sync:spare=1:late=finish async async:buffer=2 \
         async:max-staleness=1 ssp:bound=0 ssp:bound=2 round-robin",
        |f| when(f.takes_steps() && !f.has("delay"), 0.75),
    ),
    // Always given, because the default depends on the machine.
    ("workers", "1 2 2 2 3 3 5", |f| when(f.has_workers() && !f.has("delay"), 1.0)),
    ("shard", "random contiguous by-label shared dirichlet dirichlet:alpha=0.01", |f| {
        when(f.has("workers"), 0.5)
    }),
    ("pin", "none compact spread", |f| when(!f.is_simulated(), 0.08)),
    ("local-steps", "2 3", |f| when(f.has_workers(), 0.25)),
    ("merge", "mean sum", |f| when(f.has("local-steps"), 0.4)),
    ("outer-rule", "sgd nesterov adam", |f| when(f.has("local-steps"), 0.4)),
    ("outer-lr", "0.1 0.7", |f| when(f.has("local-steps"), 0.4)),
    ("compensate", "none inverse adaptive poly dc dc:lambda=1", |f| when(f.knows_staleness(), 0.4)),
    ("schedule", "armijo", |f| when(f.can_search(), 0.25)),
    (
        "schedule",
        "constant step step:factor=0.5:every=1 inverse inverse:steps=4 cosine bold-driver",
        |f| when(f.takes_steps(), 0.4),
    ),
    ("lr", "auto 1e-4 0.003 0.003 0.03 0.03 0.03 5", |f| when(f.takes_steps(), 0.85)),
    ("tune-for", "validation", |f| {
        when(f.is_validated() && f.takes_steps() && f.is("lr", "auto"), 0.5)
    }),
    ("tune-for", "final target", |f| when(f.takes_steps() && f.is("lr", "auto"), 0.4)),
    ("total-batch", "6 17", |f| when(f.takes_steps() && !f.has("delay"), 0.1)),
    ("batch", "1 1 2 5 100 full", |f| when(f.takes_steps() && !f.has("total-batch"), 0.9)),
    ("order", "shuffle cyclic replacement balanced blocks", |_| 0.4),
    ("method", "fedprox", |f| when(f.has("local-steps"), 0.1)),
    ("method", "gossip gossip easgd easgd:alpha=0.2", |f| {
        let has_neighbours = ["sync", "async"].iter().any(|it| f.given.contains(&("strategy", it)));
        when(has_neighbours && !f.is("schedule", "armijo"), 0.35)
    }),
    ("method", "saga svrg", |f| {
        let is_in_place = f.is("strategy", "serial") || f.is("strategy", "hogwild");
        when(
            is_in_place && !f.is_simulated() && f.is("model", "linear") && f.is("rule", "sgd"),
            0.5,
        )
    }),
    ("method", "scaffold tracking", |f| when(f.is("strategy", "sync") && f.is("rule", "sgd"), 0.4)),
    ("method", "malenia", |f| when(f.is("strategy", "async") && !f.has("local-steps"), 0.1)),
    ("method", "plain", |_| 0.03),
    ("topology", "ring torus complete exponential", |f| {
        when(f.is("method", "gossip") || f.is("method", "tracking"), 0.9)
    }),
    ("sample", "1 2", |f| {
        when(f.is("strategy", "sync") && !f.has("topology") && !f.has("total-batch"), 0.2)
    }),
    ("compress", "none top-k:k=1 top-k:share=0.5 rand-k qsgd qsgd:levels=1 sign", |f| {
        when(f.has_workers() && !f.is("strategy", "hogwild") && !f.has("topology"), 0.2)
    }),
    ("feedback", "ef21", |f| when(f.has("compress") && f.is("strategy", "sync"), 0.5)),
    ("feedback", "classic none", |f| when(f.has("compress"), 0.5)),
    ("speeds", "lognormal:sigma=0.5", |f| when(f.has("workers") && f.is_simulated(), 0.08)),
    ("speeds", "equal power", |f| when(f.has("workers"), 0.1)),
    // The other flags make the model.
    ("init", "model constant:value=0.5 normal normal:deviation=0.1 MODEL MODEL", |_| 0.25),
    ("intercept-step", "1 0.01 2", |f| when(f.takes_steps(), 0.1)),
    ("clip", "none 0.1 10", |f| when(f.takes_steps(), 0.2)),
    ("warmup", "0 0.5 3", |f| when(f.takes_steps(), 0.2)),
    ("average", "none uniform poly poly:power=1", |f| when(f.takes_steps(), 0.2)),
    ("machine", "MACHINE", |f| when(f.is("engine", "sim") && !f.has("method"), 0.3)),
    ("compute", "fixed exp lognormal pareto:shape=3 exp:mean=2ms", |f| {
        when(f.is("engine", "sim") && !f.has("machine"), 0.6)
    }),
    ("compute", "fixed:per-row=1us", |f| when(f.takes_steps(), 0.03)),
    ("slow", "count=1:factor=4", |f| when(f.has("workers"), 0.15)),
    ("availability", "up=10ms:down=1ms", |f| when(f.has("workers") && f.is_simulated(), 0.1)),
    ("cluster", "time\n1ms\n3ms rows\n1\n2", |f| when(f.is("workers", "2"), 0.15)),
    ("latency", "0 5us", |f| when(f.has_network(), 0.3)),
    ("bandwidth", "unlimited 1Gbit", |f| when(f.has_network(), 0.3)),
    ("vector-level", "auto portable", |_| 0.3),
    ("epochs", "0.3 1 2.5 6", |_| 0.9),
    ("updates", "1 17", |_| 0.1),
    ("max-seconds", "3e-5", |f| 0.1 * f64::from(f.is_simulated())),
    // Alone, it would run for that long.
    ("max-seconds", "1000", |f| 0.05 * f64::from(f.has("epochs"))),
    ("tol", "1e-9 0.1", |_| 0.15),
    ("early-stop", "0.5 2", |f| when(f.is_validated(), 0.5)),
    ("target-gap", "0.5 1e-4", |_| 0.25),
    ("target", "gradient=1e-3 objective=0.5", |f| when(!f.has("target-gap"), 0.1)),
    ("measure", "gradient excess", |_| 0.1),
    ("stop-at-target", "true", |f| when(f.is_convex() && !f.is("loss", "hinge"), 0.15)),
    ("seed", "1 42 18446744073709551615", |_| 0.6),
    // The other flags make the record.
    ("replay", "RECORD", |f| when(f.takes_steps(), 0.15)),
];

/// A flag that makes no sense is still drawn now and then, to be refused.
fn when(makes_sense: bool, chance: f64) -> f64 {
    if makes_sense { chance } else { 0.004 }
}

pub struct Flags<'a> {
    pub data: &'a Data,
    pub given: Vec<(&'static str, &'static str)>,
}

impl<'a> Flags<'a> {
    pub fn draw(random: &mut Random, data: &'a Data) -> Self {
        let mut flags = Self { data, given: Vec::new() };
        for (name, values, chance) in SAMPLES {
            if !flags.has(name) && random.random_bool(chance(&flags)) {
                flags.given.push((name, values.split(' ').choose(random).unwrap()));
            }
        }
        flags
    }

    pub fn has(&self, name: &str) -> bool {
        self.given.iter().any(|flag| flag.0 == name)
    }

    /// Whether a setting is `choice`, with any options.
    fn is(&self, name: &str, choice: &str) -> bool {
        let defaults =
            [("model", "linear"), ("rule", "sgd"), ("strategy", "serial"), ("lr", "auto")];
        let flag = self.given.iter().chain(&defaults).find(|flag| flag.0 == name);
        flag.is_some_and(|flag| flag.1.split(':').next() == Some(choice))
    }

    fn is_convex(&self) -> bool {
        self.is("model", "linear") || self.is("model", "softmax")
    }

    fn is_dense(&self) -> bool {
        let is_table = self.data.format == Format::Table;
        self.is("storage", "dense") || (is_table && !self.is("storage", "sparse"))
    }

    fn is_validated(&self) -> bool {
        self.has("validation") || self.has("validation-fraction")
    }

    fn takes_steps(&self) -> bool {
        !self.is("rule", "newton")
    }

    fn is_simulated(&self) -> bool {
        self.is("engine", "sim") || self.has("delay")
    }

    fn has_workers(&self) -> bool {
        !self.is("strategy", "serial") || self.has("delay")
    }

    fn has_network(&self) -> bool {
        self.is_simulated() && self.has_workers() && !self.has("machine")
    }

    fn knows_staleness(&self) -> bool {
        self.has("delay") || self.is("strategy", "async") || self.is("strategy", "ssp")
    }

    fn can_search(&self) -> bool {
        let is_lockstep = !self.has_workers() || self.given.contains(&("strategy", "sync"));
        self.is("rule", "sgd") && is_lockstep && !self.has("local-steps")
    }
}
