//! Methods: what a worker computes, keeps and sends, and what is done with it on arrival.

mod compensation;
mod easgd;
mod fedprox;
mod feedback;
mod gossip;
mod malenia;
mod mixing;
mod needs;
mod plain;
mod scaffold;
mod tracking;
mod worker_vector;

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;
use std::sync::Arc;

pub use compensation::Compensation;
pub(crate) use compensation::{Compensated, CompensationKind};
pub use feedback::Feedback;
pub(crate) use feedback::{Compressed, Ef21Server};
pub(crate) use mixing::Mixer;
pub use needs::Needs;
pub use plain::Plain;

use self::worker_vector::WorkerVector;
use crate::core::step::{ServerHalf, WorkerHalf};
use crate::support::choice::{Choice, NON_NEGATIVE, Range, Spelling, unknown};
use crate::support::error::{Error, Result, describe_panic};

/// A distributed method. It runs in the simulator, on threads and over MPI, under any rule and model.
///
/// It has two halves, and supplies whichever differs from [`Plain`] SGD. [`AnyMethod::new`] makes it
/// a setting.
///
/// ```
/// use sgdlab::{AnyMethod, Config, Job, Method, Result, WorkerHalf};
///
/// /// Extragradient: look one step ahead, and send the same batch's gradient from there.
/// struct Extragradient;
///
/// impl Method for Extragradient {
///     fn worker(&self) -> Box<dyn WorkerHalf> {
///         Box::new(Self)
///     }
/// }
///
/// impl WorkerHalf for Extragradient {
///     fn work(&mut self, job: &mut Job<'_>) -> Result<()> {
///         let (w, mut g) = (job.read(0), vec![0.0; job.parameters()]);
///         job.gradient(0, w, &mut g)?;
///         let ahead: Vec<f32> = w.iter().zip(&g).map(|(w, g)| w - job.lr(0) * g).collect();
///         job.gradient(0, &ahead, &mut g)?;
///         job.send(&g)
///     }
/// }
///
/// let config = Config::new().data("synth:gaussian:rows=2000:features=5".parse()?).delay(4);
/// let run = sgdlab::train(&config.method(AnyMethod::new("extragradient", Extragradient)))?;
/// assert!(run.outcome.end.gap.is_some_and(|gap| gap < 0.01));
/// # Ok::<(), sgdlab::Error>(())
/// ```
pub trait Method: Send + Sync + 'static {
    /// What it needs of a run. Settings that contradict this are refused.
    fn needs(&self) -> Needs {
        Needs::new()
    }

    /// A new half for one worker. It should allocate nothing until [`WorkerHalf::start`].
    fn worker(&self) -> Box<dyn WorkerHalf> {
        Box::new(Plain)
    }

    /// A new half for the server. It should allocate nothing until [`ServerHalf::start`].
    fn server(&self) -> Box<dyn ServerHalf> {
        Box::new(Plain)
    }
}

/// A method ready to run: a built-in one, parsed from its name, or your own.
///
/// Two are equal if they are spelt alike, and both are built in or neither is.
#[derive(Clone)]
pub struct AnyMethod {
    spelling: String,
    is_built_in: bool,
    pub(crate) method: Arc<dyn Method>,
}

/// What a method needs, and which of its halves are plain, as the fast paths require.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    pub needs: Needs,
    pub has_plain_worker: bool,
    pub has_plain_server: bool,
}

impl AnyMethod {
    /// Results record `method` as `name`, which should tell its settings apart.
    pub fn new(name: impl fmt::Display, method: impl Method) -> Self {
        Self { is_built_in: false, ..Self::built_in(name, method) }
    }

    fn built_in(name: impl fmt::Display, method: impl Method) -> Self {
        Self { spelling: name.to_string(), is_built_in: true, method: Arc::new(method) }
    }

    pub(crate) fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    pub(crate) fn is_fedprox(&self) -> bool {
        self.is_built_in && self.spelling.starts_with("fedprox")
    }

    pub(crate) fn keeps_slopes(&self) -> bool {
        self.is_svrg() || (self.is_built_in && self.spelling == "saga")
    }

    pub(crate) fn is_svrg(&self) -> bool {
        self.is_built_in && self.spelling == "svrg"
    }

    /// It calls the method's own code, which may panic.
    pub(crate) fn traits(&self) -> Result<Traits> {
        let is_plain = |half: Box<dyn Any>| half.is::<Plain>();
        let traits = || Traits {
            needs: self.method.needs(),
            has_plain_worker: is_plain(self.method.worker()),
            has_plain_server: is_plain(self.method.server()),
        };
        catch_unwind(AssertUnwindSafe(traits)).map_err(|panic| {
            Error::Worker(format!("--method {self} panicked: {}", describe_panic(&*panic)))
        })
    }
}

/// A method of your own can hold a built-in one, and call its halves from its own.
impl Method for AnyMethod {
    fn needs(&self) -> Needs {
        self.method.needs()
    }

    fn worker(&self) -> Box<dyn WorkerHalf> {
        if self.keeps_slopes() { Box::new(Saga) } else { self.method.worker() }
    }

    fn server(&self) -> Box<dyn ServerHalf> {
        self.method.server()
    }
}

impl WorkerHalf for Saga {
    fn work(&mut self, _: &mut crate::core::step::Job<'_>) -> Result<()> {
        Err(Error::usage(
            "saga and svrg keep a number for every row, outside any worker's half, so they cannot be wrapped",
        ))
    }
}

/// SAGA and SVRG keep a number for every row, which no worker's half can see. So they have no halves of their own,
/// and run as a fused loop of the linear model in their place.
struct Saga;

impl Method for Saga {
    fn needs(&self) -> Needs {
        Needs::new().own_steps()
    }
}

impl FromStr for AnyMethod {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const NAMES: [&str; 9] = [
            "plain", "fedprox", "scaffold", "easgd", "gossip", "tracking", "malenia", "saga",
            "svrg",
        ];
        const PULL: Range =
            Range { holds: |x| x > 0.0 && x <= 1.0, wanted: "above 0 and at most 1" };
        let mut choice = Choice::parse(text)?;
        let name = Spelling::of(choice.name);
        let method = match choice.name {
            "plain" => Self::default(),
            "fedprox" => {
                let mu = choice.number("mu", 0.1, NON_NEGATIVE)?;
                Self::built_in(name.option("mu", mu, 0.1), fedprox::FedProx { mu: mu as f32 })
            }
            "scaffold" => Self::built_in(name, scaffold::Scaffold::default()),
            "easgd" => {
                let given = |text: &str| (text != "0.9/M").then(|| PULL.parse(text)).transpose();
                let alpha = choice.take("alpha", given)?.flatten();
                Self::built_in(
                    name.maybe("alpha", alpha),
                    easgd::Easgd::new(alpha.map(|alpha| alpha as f32)),
                )
            }
            "gossip" => Self::built_in(name, gossip::Gossip),
            "tracking" => Self::built_in(name, tracking::Tracking::default()),
            "malenia" => {
                let batch = choice.count("batch", 1)?;
                Self::built_in(name.maybe("batch", batch), malenia::Malenia::new(batch))
            }
            "saga" | "svrg" => Self::built_in(name, Saga),
            other => return Err(unknown("method", other, &NAMES)),
        };
        choice.finish(method)
    }
}

/// [`Plain`].
impl Default for AnyMethod {
    fn default() -> Self {
        Self::built_in("plain", Plain)
    }
}

impl PartialEq for AnyMethod {
    fn eq(&self, other: &Self) -> bool {
        (&self.spelling, self.is_built_in) == (&other.spelling, other.is_built_in)
    }
}

impl fmt::Display for AnyMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.spelling)
    }
}

impl fmt::Debug for AnyMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyMethod").field(&self.spelling).finish()
    }
}
