//! Methods, written as another crate would write them.

use sgdlab::{
    AnyMethod, Arrival, Fate, Job, Method, Needs, Plain, Result, Server, ServerHalf, Update,
    WorkerHalf,
};

#[allow(dead_code, reason = "its main is for running it as an example")]
#[path = "../../examples/fedac.rs"]
mod fedac;

/// A method whose halves start as copies of these.
struct Halves<W, S>(Needs, W, S);

impl<W: WorkerHalf + Clone + Sync, S: ServerHalf + Clone + Sync> Method for Halves<W, S> {
    fn needs(&self) -> Needs {
        self.0
    }
    fn worker(&self) -> Box<dyn WorkerHalf> {
        Box::new(self.1.clone())
    }
    fn server(&self) -> Box<dyn ServerHalf> {
        Box::new(self.2.clone())
    }
}

#[derive(Clone)]
pub struct Work<F>(F);

pub fn work<F: FnMut(&mut Job<'_>) -> Result<()>>(work: F) -> Work<F> {
    Work(work)
}

impl<F: FnMut(&mut Job<'_>) -> Result<()> + Send + 'static> WorkerHalf for Work<F> {
    fn work(&mut self, job: &mut Job<'_>) -> Result<()> {
        self.0(job)
    }
}

#[derive(Clone)]
pub struct Receive<F>(F);

pub fn receive<F: FnMut(&mut Arrival<'_>, &mut Server<'_>) -> Result<Fate>>(
    receive: F,
) -> Receive<F> {
    Receive(receive)
}

impl<F: FnMut(&mut Arrival<'_>, &mut Server<'_>) -> Result<Fate> + Send + 'static> ServerHalf
    for Receive<F>
{
    fn receive(&mut self, arrival: &mut Arrival<'_>, server: &mut Server<'_>) -> Result<Fate> {
        self.0(arrival, server)
    }
}

pub fn own(
    needs: Needs,
    worker: impl WorkerHalf + Clone + Sync,
    server: impl ServerHalf + Clone + Sync,
) -> AnyMethod {
    AnyMethod::new("own", Halves(needs, worker, server))
}

/// Takes the job's steps from the parameters. Returns the difference.
fn local_steps(job: &mut Job<'_>) -> Result<Vec<f32>> {
    let (mut y, mut g) = (job.read(0).to_vec(), vec![0.0; job.parameters()]);
    for step in 0..job.steps() {
        job.gradient(step, &y, &mut g)?;

        job.step(&mut y, &g)?;
    }
    Ok(job.read(0).iter().zip(&y).map(|(w, y)| w - y).collect())
}

/// Plain SGD, spelt out so that it takes no fast path.
pub fn spelt_out(has_local_steps: bool) -> AnyMethod {
    let worker = work(|job| {
        let mut sent = vec![0.0; job.parameters()];
        match job.sends_difference() {
            true => sent = local_steps(job)?,
            false => job.gradient(0, job.read(0), &mut sent)?,
        }
        job.send(&sent)
    });
    own(if has_local_steps { Needs::new().local_steps() } else { Needs::new() }, worker, Plain)
}

/// The plain halves, hidden so that they take no fast path.
pub fn disguised(has_local_steps: bool) -> AnyMethod {
    let needs = if has_local_steps { Plain.needs() } else { Needs::new().sparse() };
    own(
        needs,
        work(|job| Plain.work(job)),
        receive(|arrival, server| Plain.receive(arrival, server)),
    )
}

pub fn named(spelling: &str) -> AnyMethod {
    match spelling {
        "fedac" => AnyMethod::new("fedac", fedac::FedAc),
        "logging-gossip" => {
            let worker = work(|job| {
                let mut w = job.read(0).to_vec();
                job.descend(&mut w)?;
                job.log("worker", job.worker() as f64);
                job.send(&w)
            });
            own(Needs::new().neighbours().local_steps(), worker, Plain)
        }
        built_in => built_in.parse().unwrap(),
    }
}

/// A server that writes the parameters itself.
#[derive(Clone)]
pub struct Centre;

impl ServerHalf for Centre {
    fn update(&mut self, sum: &mut Update<'_>, server: &mut Server<'_>) -> Result<()> {
        sum.vectors()[0].add_to(server.vector_mut(0), 1.0);
        Ok(())
    }
}
