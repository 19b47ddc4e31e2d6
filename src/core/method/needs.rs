//! What a method declares about itself, so that no other code needs its name.

/// What a [`Method`](super::Method) needs of a run. Settings that contradict it are refused, and a
/// study leaves those that could have no effect out of the method's cells.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Needs {
    pub(crate) vectors: usize,
    pub(crate) vectors_per_worker: usize,
    pub(crate) reads: bool,
    /// Whether it needs rounds, or their absence. None if it takes either.
    pub(crate) rounds: Option<bool>,
    pub(crate) sync_or_async: bool,
    pub(crate) neighbours: bool,
    pub(crate) own_models: bool,
    /// Without rounds, the server holds those models, and a job reads and sends as under `neighbours`.
    pub(crate) served_models: bool,
    pub(crate) local_steps: bool,
    pub(crate) sparse: bool,
    pub(crate) own_steps: bool,
    pub(crate) own_update: bool,
}

impl Needs {
    /// Its [`vectors`](Self::vectors) and [`vectors_per_worker`](Self::vectors_per_worker), for a method that adds to them.
    pub const fn counts(&self) -> (usize, usize) {
        (self.vectors, self.vectors_per_worker)
    }

    /// A job reads the parameters, has one batch, and sends a dense gradient, under any strategy and rule.
    pub fn new() -> Self {
        Self {
            vectors: 1,
            vectors_per_worker: 0,
            reads: false,
            rounds: None,
            sync_or_async: false,
            own_models: false,
            served_models: false,
            neighbours: false,
            local_steps: false,
            sparse: false,
            own_steps: false,
            own_update: false,
        }
    }

    /// Each job reads this many vectors. The first is the parameters, and the rest start at zero.
    pub fn vectors(self, count: usize) -> Self {
        Self { vectors: count.max(1), ..self }
    }

    /// Its halves keep this many vectors of their own for each worker, so that a run that would not
    /// fit in memory can be refused before it starts.
    pub fn vectors_per_worker(self, count: usize) -> Self {
        Self { vectors_per_worker: count, ..self }
    }

    /// The server sees [what each sender read](crate::Arrival::read). The simulator charges nothing
    /// for that, since a real server could have kept it.
    pub fn reads(self) -> Self {
        Self { reads: true, ..self }
    }

    /// It works in rounds, and so only under `--strategy sync`.
    pub fn sync_only(self) -> Self {
        Self { rounds: Some(true), ..self }
    }

    /// It is defined only under `--strategy sync` and `async`.
    pub fn sync_or_async(self) -> Self {
        Self { sync_or_async: true, ..self }
    }

    /// Each worker keeps a model of its own beside the server's, and [shows](crate::Job::show_model) it. The
    /// trace then has their `consensus`.
    pub fn own_models(self) -> Self {
        Self { own_models: true, ..self }
    }

    /// It takes arrivals one by one, and so only under `--strategy async` with no buffer.
    pub fn async_only(self) -> Self {
        Self { rounds: Some(false), ..self }
    }

    /// It has no server. Each worker reads its own vectors and sends their new values, which are mixed
    /// with those of its neighbours in `--topology`. The run reports the mean of the workers' first vectors.
    ///
    /// Under `sync`, each vector becomes the mean of what the worker and its neighbours sent. Under
    /// `async`, the sender and one random neighbour both take the mean of their vectors, and the sender
    /// then adds the change that its job made.
    pub fn neighbours(self) -> Self {
        Self { neighbours: true, ..self }.own_update()
    }

    /// It takes `--local-steps`, so a job may have several batches.
    ///
    /// A worker's half of your own then sends a difference of parameters, what it read less where it
    /// ended, even at one step. The plain update gives that to `--outer-rule`.
    pub fn local_steps(self) -> Self {
        Self { local_steps: true, ..self }
    }

    /// Its server's half copes with [sparse vectors](crate::Vector), so that a job on sparse rows costs
    /// only their non-zeros. A sparse gradient lacks the L2 term, which [`Server::step`](crate::Server::step) adds.
    pub fn sparse(self) -> Self {
        Self { sparse: true, ..self }
    }

    /// It computes its steps from gradients by itself, so `--rule` has no effect.
    pub fn own_steps(self) -> Self {
        Self { own_steps: true, ..self }
    }

    /// The server writes the parameters by itself, and never by [`Server::step`](crate::Server::step). So
    /// `--merge`, `--outer-rule`, `--outer-lr` and `--compensate` have no effect.
    pub fn own_update(self) -> Self {
        Self { own_update: true, ..self }
    }
}

impl Default for Needs {
    fn default() -> Self {
        Self::new()
    }
}
