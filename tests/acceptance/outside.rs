//! Published methods, written as another crate would write them.

use sgdlab::{
    AnyMethod, Arrival, Fate, Job, Method, Needs, Plain, Result, Server, ServerHalf, Update,
    Vector, WorkerHalf,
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

fn zip(a: &[f32], b: &[f32], of: impl Fn(f32, f32) -> f32) -> Vec<f32> {
    a.iter().zip(b).map(|(a, b)| of(*a, *b)).collect()
}

/// Takes the job's steps from the parameters, with `correct` applied to each gradient. Returns the difference.
fn local_steps(job: &mut Job<'_>, correct: impl Fn(usize, f32) -> f32) -> Result<Vec<f32>> {
    let (mut y, mut g) = (job.read(0).to_vec(), vec![0.0; job.parameters()]);
    for step in 0..job.steps() {
        job.gradient(step, &y, &mut g)?;
        (0..g.len()).for_each(|at| g[at] += correct(at, y[at]));
        job.step(&mut y, &g)?;
    }
    Ok(zip(job.read(0), &y, |w, y| w - y))
}

/// Plain SGD, spelt out so that it takes no fast path.
pub fn spelt_out(has_local_steps: bool) -> AnyMethod {
    let worker = work(|job| {
        let mut sent = vec![0.0; job.parameters()];
        match job.sends_difference() {
            true => sent = local_steps(job, |_, _| 0.0)?,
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
    let option = spelling.split_once('=').map(|(_, value)| value.parse::<f32>().unwrap());
    match spelling.split(':').next().unwrap() {
        "fedac" => AnyMethod::new("fedac", fedac::FedAc),
        "fedprox" => fedprox(option.unwrap()),
        "scaffold" => scaffold(),
        "easgd" => easgd(option),
        "gossip" => gossip(),
        "tracking" => tracking(),
        "malenia" => {
            own(Needs::new().async_only().vectors_per_worker(1), Plain, Malenia::default())
        }
        built_in => built_in.parse().unwrap(),
    }
}

fn fedprox(mu: f32) -> AnyMethod {
    let worker = work(move |job| {
        let w = job.read(0);
        let difference = local_steps(job, |at, y| mu * (y - w[at]))?;
        job.send(&difference)
    });
    own(Needs::new().local_steps(), worker, Plain)
}

#[derive(Clone)]
struct ScaffoldServer;

impl ServerHalf for ScaffoldServer {
    fn update(&mut self, means: &mut Update<'_>, server: &mut Server<'_>) -> Result<()> {
        means.vectors()[1].add_to(server.vector_mut(1), 1.0);
        server.step(&mut means.vectors_mut()[0])
    }
}

fn scaffold() -> AnyMethod {
    let mut own_c = Vec::new();
    let worker = work(move |job| {
        own_c.resize(job.parameters(), 0.0);
        let (c, span) = (job.read(1), job.steps() as f32 * job.lr(0));
        let difference = local_steps(job, |at, _| c[at] - own_c[at])?;
        let change = zip(&difference, c, |moved, c| moved / span - c);
        own_c = zip(&own_c, &change, |c, change| c + change);
        job.send(&difference)?;
        job.send(&change)
    });
    own(
        Needs::new().vectors(2).vectors_per_worker(1).sync_only().local_steps().own_steps(),
        worker,
        ScaffoldServer,
    )
}

#[derive(Clone)]
pub struct Centre;

impl ServerHalf for Centre {
    fn receive(&mut self, arrival: &mut Arrival<'_>, _: &mut Server<'_>) -> Result<Fate> {
        arrival.set_weight(1.0);
        Ok(arrival.proposed())
    }
    fn update(&mut self, sum: &mut Update<'_>, server: &mut Server<'_>) -> Result<()> {
        sum.vectors()[0].add_to(server.vector_mut(0), 1.0);
        Ok(())
    }
}

fn easgd(alpha: Option<f32>) -> AnyMethod {
    let mut model = None;
    let worker = work(move |job| {
        let (w, alpha) = (
            model.get_or_insert_with(|| job.initial().to_vec()),
            alpha.unwrap_or(0.9 / job.workers() as f32),
        );
        job.descend(w)?;
        let pull = zip(w, job.read(0), |w, z| alpha * (w - z));
        *w = zip(w, &pull, |w, pull| w - pull);
        job.send(&pull)
    });
    own(Needs::new().vectors_per_worker(1).local_steps().own_update(), worker, Centre)
}

fn gossip() -> AnyMethod {
    let worker = work(|job| {
        let mut w = job.read(0).to_vec();
        job.descend(&mut w)?;
        job.log("worker", job.worker() as f64);
        job.send(&w)
    });
    own(Needs::new().neighbours().local_steps(), worker, Plain)
}

fn tracking() -> AnyMethod {
    let mut previous = Vec::new();
    let worker = work(move |job| {
        previous.resize(job.parameters(), 0.0);
        let (mut g, lr) = (previous.clone(), job.lr(0));
        job.gradient(0, job.read(0), &mut g)?;
        let y = zip(job.read(1), &zip(&g, &previous, |g, old| g - old), |y, change| y + change);
        previous = g;
        job.send(&zip(job.read(0), &y, |w, y| w - lr * y))?;
        job.send(&y)
    });
    own(Needs::new().neighbours().vectors(2).sync_only().own_steps(), worker, Plain)
}

/// Each worker's sum of gradients, and their count.
#[derive(Clone, Default)]
struct Malenia(Vec<(Vec<f32>, f32)>);

impl ServerHalf for Malenia {
    fn start(&mut self, server: &mut Server<'_>) -> Result<()> {
        self.0 = vec![(vec![0.0; server.parameters()], 0.0); server.workers()];
        Ok(())
    }
    fn receive(&mut self, arrival: &mut Arrival<'_>, _: &mut Server<'_>) -> Result<Fate> {
        let (sum, count) = &mut self.0[arrival.worker()];
        arrival.vectors()[0].add_to(sum, 1.0);
        *count += 1.0;
        arrival.set_weight(0.0);
        Ok(if self.0.iter().all(|(_, count)| *count > 0.0) { Fate::Apply } else { Fate::Hold })
    }
    fn update(&mut self, _: &mut Update<'_>, server: &mut Server<'_>) -> Result<()> {
        let mut mean = vec![0.0; server.parameters()];
        for (sum, count) in &self.0 {
            mean = zip(&mean, sum, |mean, sum| mean + sum / count / server.workers() as f32);
        }
        (0..server.workers()).for_each(|worker| server.restart(worker));
        self.start(server)?;
        server.step(&mut Vector::dense(&mean))
    }
}
