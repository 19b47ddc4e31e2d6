//! `--compress` and `--feedback`, around any method's halves.

use super::WorkerVector;
use crate::core::compress::Compressor;
use crate::core::step::{Arrival, Job, Merge, Server, ServerHalf, Update, WorkerHalf};
use crate::core::strategy::Fate;
use crate::support::choice::words;
use crate::support::error::Result;
use crate::support::random::{self, Purpose};

words! {
    /// What a worker does about the part of a vector v that its compressor Q leaves out.
    Feedback, "kind of feedback" {
        /// It sends Q(v + e), and keeps the rest as e.
        Classic,
        /// It sends Q(v - h), and adds that to h. The server uses h in place of v.
        Ef21,
        /// It sends Q(v).
        None,
    }
}

/// A worker's half that compresses the first vector that `inner` sends.
pub(crate) struct Compressed {
    inner: Box<dyn WorkerHalf>,
    compressor: Compressor,
    feedback: Feedback,
    /// e, or h.
    memory: WorkerVector,
    jobs: u64,
}

impl Compressed {
    pub fn new(inner: Box<dyn WorkerHalf>, compressor: Compressor, feedback: Feedback) -> Self {
        Self { inner, compressor, feedback, memory: WorkerVector::default(), jobs: 0 }
    }
}

impl WorkerHalf for Compressed {
    fn start(&mut self, job: &Job<'_>) -> Result<()> {
        self.inner.start(job)
    }

    fn work(&mut self, job: &mut Job<'_>) -> Result<()> {
        self.inner.work(job)?;
        self.jobs += 1;
        let (seed, label) = (job.seed(), [job.worker() as u64, self.jobs]);
        let memory = match self.feedback {
            Feedback::None => &mut [],
            _ => self.memory.for_job(job, || vec![0.0; job.parameters()]),
        };
        let message = job.message();
        let Some(first) = message.vectors_mut().first_mut() else { return Ok(()) };
        for (v, kept) in first.values_mut().iter_mut().zip(&mut *memory) {
            match self.feedback {
                Feedback::Ef21 => *v -= *kept,
                _ => (*v, *kept) = (*v + *kept, *v + *kept),
            }
        }
        match &self.compressor.own {
            None => message.compress(
                self.compressor.codec(self.feedback != Feedback::None),
                seed,
                label,
            ),
            Some(own) => {
                let bits = (own.code)(
                    message.compressible(),
                    random::key(seed, Purpose::Compression, label),
                )?;
                message.set_bits(0, bits);
            }
        }
        let sign = if self.feedback == Feedback::Ef21 { 1.0 } else { -1.0 };
        memory
            .iter_mut()
            .zip(message.vectors()[0].values())
            .for_each(|(kept, q)| *kept += sign * q);
        Ok(())
    }
}

/// A server's half that follows each worker's h, and shows that to `inner` in place of what was sent.
/// If a round lacks some workers, its update is still the mean of every worker's h.
pub(crate) struct Ef21Server {
    inner: Box<dyn ServerHalf>,
    /// Empty for a worker that has sent nothing.
    estimates: Vec<Vec<f32>>,
    next: Vec<f32>,
    /// The weighted mean of the estimates.
    mean: Vec<f64>,
}

impl Ef21Server {
    pub fn new(inner: Box<dyn ServerHalf>) -> Self {
        Self { inner, estimates: Vec::new(), next: Vec::new(), mean: Vec::new() }
    }
}

impl ServerHalf for Ef21Server {
    fn start(&mut self, server: &mut Server<'_>) -> Result<()> {
        self.estimates.resize(server.workers(), Vec::new());
        self.mean.resize(server.parameters(), 0.0);
        self.inner.start(server)
    }

    fn receive(&mut self, arrival: &mut Arrival<'_>, server: &mut Server<'_>) -> Result<Fate> {
        let h = &mut self.estimates[arrival.worker()];
        let sent = arrival.vectors_mut()[0].values_mut();
        sent.iter_mut().zip(&*h).for_each(|(sent, h)| *sent += h);
        (*sent).clone_into(&mut self.next);
        let fate = self.inner.receive(arrival, server)?;
        if fate != Fate::Drop {
            let share = server.task.weights.shares[arrival.worker()];
            h.resize(self.next.len(), 0.0);
            for ((mean, new), old) in self.mean.iter_mut().zip(&self.next).zip(&*h) {
                *mean += share * (f64::from(*new) - f64::from(*old));
            }
            std::mem::swap(h, &mut self.next);
        }
        Ok(fate)
    }

    fn update(&mut self, update: &mut Update<'_>, server: &mut Server<'_>) -> Result<()> {
        let is_partial = update.arrivals() < server.workers();
        if let Some(sum) = update.vectors_mut().first_mut().filter(|_| is_partial) {
            let is_summed = server.task.local.is_some_and(|local| local.merge == Merge::Sum);
            let scale = if is_summed { server.workers() as f64 } else { 1.0 };
            sum.for_each_mut(|at, value| *value = (scale * self.mean[at]) as f32);
        }
        self.inner.update(update, server)
    }

    fn report(&self, server: &Server<'_>, point: &mut [f32]) -> Result<()> {
        self.inner.report(server, point)
    }
}
