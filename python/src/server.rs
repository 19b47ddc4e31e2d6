//! The server's half of a Python method, and what it sees.

use numpy::{PyArray1, PyArrayMethods};
use pyo3::exceptions::{PyIndexError, PyRuntimeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyList;
use scoped_tls_hkt::scoped_thread_local;
use sgdlab::{Fate, Plain, ServerHalf, Vector};

use crate::job::{Array, check_vector, misuse, values};
use crate::method::PythonMethod;

const FATES: [(Fate, &str); 3] =
    [(Fate::Apply, "apply"), (Fate::Hold, "hold"), (Fate::Drop, "drop")];

/// Hides a server's own lifetime, which a thread-local cannot name.
trait Lent {
    fn get(&self) -> &sgdlab::Server<'_>;

    /// It does nothing while the server only reports.
    fn lend(&mut self, _to: &mut dyn FnMut(&mut sgdlab::Server<'_>)) {}
}

impl Lent for sgdlab::Server<'_> {
    fn get(&self) -> &sgdlab::Server<'_> {
        self
    }

    fn lend(&mut self, to: &mut dyn FnMut(&mut sgdlab::Server<'_>)) {
        to(self);
    }
}

impl Lent for &sgdlab::Server<'_> {
    fn get(&self) -> &sgdlab::Server<'_> {
        self
    }
}

scoped_thread_local!(static mut RUNNING: for<'a> &'a mut (dyn Lent + 'a));

pub fn read<T>(code: impl FnOnce(&sgdlab::Server<'_>) -> T) -> PyResult<T> {
    match RUNNING.is_set() {
        true => Ok(RUNNING.with(|server| code(server.get()))),
        false => Err(PyRuntimeError::new_err(
            "a server can be used only during the call that it was given to",
        )),
    }
}

pub fn change<T>(code: impl FnOnce(&mut sgdlab::Server<'_>) -> T) -> PyResult<T> {
    let (mut code, mut result) = (Some(code), None);
    read(|_| ())?;
    RUNNING.with(|server| server.lend(&mut |server| result = code.take().map(|code| code(server))));
    result.ok_or_else(|| PyRuntimeError::new_err("report may not change the server"))
}

/// A call of the server's half that is under way, which a built-in half can be asked to make.
trait Call {
    fn make(&mut self, name: &str, half: &mut dyn ServerHalf) -> Option<PyResult<&'static str>>;
}

impl<F: FnMut(&mut dyn ServerHalf) -> PyResult<&'static str>> Call for (&str, F) {
    fn make(&mut self, name: &str, half: &mut dyn ServerHalf) -> Option<PyResult<&'static str>> {
        (name == self.0).then(|| self.1(half))
    }
}

scoped_thread_local!(static mut CALL: for<'a> &'a mut (dyn Call + 'a));

/// Has `half` make the call of this name. Returns any fate.
pub fn delegate(name: &str, half: &mut dyn ServerHalf) -> PyResult<&'static str> {
    let made = CALL.is_set().then(|| CALL.with(|call| call.make(name, half))).flatten();
    made.unwrap_or_else(|| {
        Err(PyRuntimeError::new_err(format!(
            "a built-in method's {name} can be called only from your own {name}"
        )))
    })
}

fn name_of(fate: Fate) -> &'static str {
    FATES.iter().find(|(own, _)| *own == fate).map_or("apply", |(_, name)| name)
}

/// Copies back the vectors that Python was shown.
fn take_back(shown: &Bound<'_, PyList>, vectors: &mut [Vector]) -> PyResult<()> {
    if shown.len() != vectors.len() {
        return Err(PyValueError::new_err(
            "a method may change a message's vectors, but not their number",
        ));
    }
    vectors
        .iter_mut()
        .zip(shown)
        .try_for_each(|(vector, shown)| overwrite(vector.values_mut(), &values(&shown)?))
}

pub fn overwrite(old: &mut [f32], new: &[f32]) -> PyResult<()> {
    if new.len() != old.len() {
        return Err(PyValueError::new_err(format!(
            "a vector has {} values, but the model has {} parameters",
            new.len(),
            old.len()
        )));
    }
    old.copy_from_slice(new);
    Ok(())
}

fn check_worker(worker: usize) -> PyResult<()> {
    match read(|server| server.workers())? {
        workers if worker < workers => Ok(()),
        workers => Err(PyIndexError::new_err(format!("there is no worker {worker} of {workers}"))),
    }
}

/// The vectors that workers read, the rule, and the workers themselves.
#[pyclass(frozen, module = "sgdlab")]
pub struct Server {
    vectors: usize,
}

#[pymethods]
impl Server {
    /// How many workers the run has.
    #[getter]
    fn workers(&self) -> PyResult<usize> {
        read(|server| server.workers())
    }

    /// How many parameters the model has.
    #[getter]
    fn parameters(&self) -> PyResult<usize> {
        read(|server| server.parameters())
    }

    /// The updates applied so far, not counting one that is being made.
    #[getter]
    fn updates(&self) -> PyResult<u64> {
        read(|server| server.updates())
    }

    /// The run's `l2`.
    #[getter]
    fn l2(&self) -> PyResult<f32> {
        read(|server| server.l2())
    }

    /// The run's seed.
    #[getter]
    fn seed(&self) -> PyResult<u64> {
        read(|server| server.seed())
    }

    /// The seconds on the training clock when the latest message arrived.
    #[getter]
    fn time(&self) -> PyResult<f64> {
        read(|server| server.time())
    }

    /// A worker's share of the rows.
    fn share(&self, worker: usize) -> PyResult<f32> {
        check_worker(worker).and_then(|()| read(|server| server.share(worker)))
    }

    /// The coin of the jobs that read the current parameters.
    #[pyo3(signature = (chance, number = 0))]
    fn coin(&self, chance: f64, number: u64) -> PyResult<bool> {
        read(|server| server.coin(chance, number))
    }

    /// The step size, after the schedule and the warm-up.
    fn lr(&self) -> PyResult<f32> {
        read(|server| server.lr())
    }

    /// A read-only copy of one of the vectors that workers read. Number 0 is the parameters.
    #[pyo3(signature = (number = 0))]
    fn vector<'py>(&self, py: Python<'py>, number: usize) -> PyResult<Array<'py>> {
        check_vector(number, self.vectors)?;
        let copy = read(|server| PyArray1::from_slice(py, server.vector(number)))?;
        // A change to the copy would otherwise be lost in silence.
        copy.readwrite().make_nonwriteable();
        Ok(copy)
    }

    /// Replaces one of those vectors. Replacing number 0 in `update` needs `Needs(own_update=True)`.
    fn set_vector(&self, number: usize, vector: &Bound<'_, PyAny>) -> PyResult<()> {
        check_vector(number, self.vectors)?;
        let vector = values(vector)?;
        change(|server| overwrite(server.vector_mut(number), &vector))?
    }

    /// Moves the parameters by one step of the run's rule, or of its outer rule if workers send differences.
    fn step(&self, gradient: &Bound<'_, PyAny>) -> PyResult<()> {
        let mut gradient = Vector::dense(&values(gradient)?);
        change(|server| server.step(&mut gradient))?.map_err(misuse)
    }

    /// Cancels any job of this worker, and has it start another from the newest vectors.
    fn restart(&self, worker: usize) -> PyResult<()> {
        check_worker(worker).and_then(|()| change(|server| server.restart(worker)))
    }

    /// Cancels any job of this worker, and keeps it idle until it is restarted.
    fn cancel(&self, worker: usize) -> PyResult<()> {
        check_worker(worker).and_then(|()| change(|server| server.cancel(worker)))
    }

    /// Adds a figure to the trace, as `Job.log` does.
    #[pyo3(signature = (name, value, latest = false))]
    fn log(&self, name: &str, value: f64, latest: bool) -> PyResult<()> {
        change(
            |server| if latest { server.log_latest(name, value) } else { server.log(name, value) },
        )
    }
}

/// One job's message, which has just reached the server.
#[pyclass(module = "sgdlab")]
pub struct Arrival {
    /// The sender's number, from 0.
    #[pyo3(get)]
    worker: usize,
    /// The updates that have been applied since the sender read the parameters.
    #[pyo3(get)]
    staleness: u64,
    /// The rows behind it.
    #[pyo3(get)]
    rows: usize,
    /// What the strategy would do with it: "apply", "hold" or "drop".
    #[pyo3(get)]
    proposed: &'static str,
    /// The vectors that were sent. They may be changed or replaced before they are summed.
    #[pyo3(get, set)]
    vectors: Py<PyList>,
    /// The parameters that the sender read, under `Needs(reads=True)`, and otherwise None.
    #[pyo3(get)]
    read: Option<Py<PyArray1<f32>>>,
    /// Its weight in the sum, which may be changed. At zero it is left out.
    #[pyo3(get, set)]
    weight: f32,
    scale: f32,
}

#[pymethods]
impl Arrival {
    /// Multiplies the step that it causes, which a rule such as Adam cannot cancel as it would a weight.
    fn scale_step(&mut self, factor: f32) {
        self.scale *= factor;
    }
}

/// The arrivals that make one update, summed by their weights.
#[pyclass(frozen, get_all, module = "sgdlab")]
pub struct Update {
    /// A sum for each vector of a message. There are none if every weight was zero.
    vectors: Py<PyList>,
    /// How many arrivals it stands for.
    arrivals: usize,
    /// The sum of their weights.
    weight: f32,
    /// What a lone arrival's step is to be scaled by. `Server.step` does that.
    step_scale: f32,
}

fn list(py: Python<'_>, vectors: &[Vector]) -> PyResult<Py<PyList>> {
    PyList::new(py, vectors.iter().map(|vector| PyArray1::from_slice(py, vector.values())))
        .map(Bound::unbind)
}

pub struct PythonServer {
    method: PythonMethod,
    /// This server's copy of the method, and the server to give it.
    own: Option<(Py<PyAny>, Py<Server>)>,
}

impl PythonServer {
    pub fn new(method: PythonMethod) -> Self {
        Self { method, own: None }
    }

    fn call<T>(
        &self,
        server: &mut dyn Lent,
        code: impl FnOnce(&Bound<'_, PyAny>, &Py<Server>) -> PyResult<T>,
    ) -> sgdlab::Result<T> {
        let (own, handle) = self.own.as_ref().expect("start comes first");
        RUNNING.set(server, || self.method.attach(|py| code(own.bind(py), handle)))
    }
}

impl ServerHalf for PythonServer {
    fn start(&mut self, server: &mut sgdlab::Server<'_>) -> sgdlab::Result<()> {
        let method = &self.method;
        self.own = Some((
            method.copy()?,
            method.attach(|py| Py::new(py, Server { vectors: method.vectors() }))?,
        ));
        self.call(server, |own, server| own.call_method1("start_server", (server,)).map(drop))
    }

    fn receive(
        &mut self,
        arrival: &mut sgdlab::Arrival<'_>,
        server: &mut sgdlab::Server<'_>,
    ) -> sgdlab::Result<Fate> {
        if !self.method.defines("receive") {
            return Plain.receive(arrival, server);
        }
        self.call(server, |own, server| {
            let py = own.py();
            let shown = Arrival {
                worker: arrival.worker(),
                staleness: arrival.staleness(),
                rows: arrival.rows(),
                proposed: name_of(arrival.proposed()),
                vectors: list(py, arrival.vectors())?,
                read: (!arrival.read().is_empty()).then(|| PyArray1::from_slice(py, arrival.read()).unbind()),
                weight: arrival.weight(),
                scale: 1.0,
            };
            let shown = Bound::new(py, shown)?;
            let settle = |arrival: &mut sgdlab::Arrival<'_>| {
                let mut shown = shown.borrow_mut();
                arrival.set_weight(shown.weight);
                arrival.scale_step(std::mem::replace(&mut shown.scale, 1.0));
                take_back(shown.vectors.bind(py), arrival.vectors_mut())
            };
            let by_built_in = |half: &mut dyn ServerHalf| {
                settle(arrival)?;
                let fate = change(|server| half.receive(arrival, server))?.map_err(misuse)?;
                let mut shown = shown.borrow_mut();
                (shown.vectors, shown.weight) = (list(py, arrival.vectors())?, arrival.weight());
                Ok(name_of(fate))
            };
            let answer = CALL.set(&mut ("receive", by_built_in), || own.call_method1(intern!(py, "receive"), (&shown, server)))?;
            settle(arrival)?;
            let name = answer.extract::<&str>().ok();
            let fate = FATES.iter().find(|(_, own)| Some(*own) == name).map(|(fate, _)| *fate);
            fate.ok_or_else(|| PyValueError::new_err(format!("receive must return 'apply', 'hold' or 'drop', such as arrival.proposed, not {answer:?}")))
        })
    }

    fn update(
        &mut self,
        update: &mut sgdlab::Update<'_>,
        server: &mut sgdlab::Server<'_>,
    ) -> sgdlab::Result<()> {
        if !self.method.defines("update") {
            return Plain.update(update, server);
        }
        self.call(server, |own, server| {
            let (py, step_scale) = (own.py(), update.step_scale());
            let shown = Update {
                vectors: list(py, update.vectors())?,
                arrivals: update.arrivals(),
                weight: update.weight(),
                step_scale,
            };
            let vectors = shown.vectors.bind(py).clone();
            let by_built_in = |half: &mut dyn ServerHalf| {
                take_back(&vectors, update.vectors_mut())?;
                change(|server| half.update(update, server))?.map(|()| "").map_err(misuse)
            };
            match CALL
                .set(&mut ("update", by_built_in), || {
                    own.call_method1(intern!(py, "update"), (shown, server))
                })?
                .is_none()
            {
                true => Ok(()),
                false => Err(PyValueError::new_err(
                    "update must return nothing: call server.step or server.set_vector",
                )),
            }
        })
    }

    fn report(&self, mut server: &sgdlab::Server<'_>, point: &mut [f32]) -> sgdlab::Result<()> {
        if !self.method.defines("report") {
            return Plain.report(server, point);
        }
        self.call(&mut server, |own, server| {
            overwrite(point, &values(&own.call_method1("report", (server,))?)?)
        })
    }
}
