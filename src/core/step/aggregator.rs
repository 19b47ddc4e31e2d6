//! From messages to updates: the one place that calls a server's half.

use std::ops::Range;

use super::RoundPath;
use super::armijo::Armijo;
use super::halves::misuse;
use super::sum::Sum;
use super::{Arrival, Merge, Message, ModelMean, Sender, Server, ServerHalf, Task, Update, Vector};
use crate::core::kernel::Floats;
use crate::core::metrics::{Log, Stamp};
use crate::core::schedule::StepSize;
use crate::core::strategy::Fate;
use crate::support::error::Result;

pub(crate) struct Aggregator<'a> {
    pub server: Server<'a>,
    half: Box<dyn ServerHalf>,
    sum: Sum,
    held: Held,
    /// What the workers have sent. With no server, only what the hosted ones have.
    bits: u64,
    /// What the latest round had to move between the workers.
    pub traffic: Traffic,
    armijo: Option<Armijo>,
    /// A round's messages may be shared between threads, so the half is given a copy.
    copy: Message,
    reported: Floats,
}

/// The arrivals that wait for the next update.
#[derive(Default)]
struct Held {
    arrivals: usize,
    /// Unless they belong to a round.
    rows: usize,
    weight: f32,
    /// What that would be without compensation.
    uncompensated: f32,
    /// In a round: how many were dropped, the size of the largest message, and whether
    /// the half changed any weight, or set any to zero.
    dropped: usize,
    largest_bytes: usize,
    is_reweighted: bool,
    is_unsummed: bool,
}

/// A round's collective, with the size of a message in it.
#[derive(Clone, Copy)]
pub(crate) enum Traffic {
    AllReduce(usize),
    AllGather(usize),
}

/// How far a run is, and the point that it reports.
pub(crate) struct Status<'s> {
    pub rows: u64,
    pub updates: u64,
    pub bytes: u64,
    pub extra_samples: i64,
    pub consensus: Option<f64>,
    /// The step size, if a line search chose it.
    pub searched: Option<f32>,
    pub point: &'s [f32],
    /// What the method has logged since the last status, which uses it up.
    pub log: Log,
}

impl<'s> Status<'s> {
    /// Of a run that has no messages, line search or log.
    pub fn plain(rows: u64, updates: u64, point: &'s [f32]) -> Self {
        Self {
            rows,
            updates,
            bytes: 0,
            extra_samples: 0,
            consensus: None,
            searched: None,
            point,
            log: Log::default(),
        }
    }

    /// Its clock and step size are for the caller to fill in.
    pub fn stamp(&self) -> Stamp {
        let Self { rows, updates, bytes, extra_samples, consensus, .. } = *self;
        Stamp { rows, updates, bytes, extra_samples, consensus, ..Stamp::default() }
    }
}

impl<'a> Aggregator<'a> {
    /// `hosted` are the workers that read from this copy of the server.
    pub fn new(
        task: &'a Task<'a>,
        mut half: Box<dyn ServerHalf>,
        step_size: StepSize,
        hosted: Range<usize>,
    ) -> Result<Self> {
        let mut server = Server::new(task, step_size, hosted);
        task.guard(None, || half.start(&mut server))?;
        Ok(Self {
            server,
            half,
            sum: Sum::new(task.shape),
            held: Held::default(),
            bits: 0,
            traffic: Traffic::AllReduce(0),
            armijo: Armijo::new(step_size.curve, task.shape),
            copy: Message::new(task.shape),
            reported: Floats::default(),
        })
    }

    /// The rows that count towards epochs. A round's count together, when it ends.
    #[inline]
    pub fn rows(&self) -> u64 {
        self.server.rows + self.held.rows as u64
    }

    pub fn searches(&self) -> bool {
        self.armijo.is_some()
    }

    /// Takes the model that a hosted worker has shown, if any.
    #[inline]
    pub fn take_model(&mut self, worker: usize, message: &mut Message) {
        if self.server.task.protocol.keeps_models && !message.model().is_empty() {
            std::mem::swap(
                &mut self.server.models[worker - self.server.hosted.start],
                message.model(),
            );
            message.model().resize(0);
        }
    }

    #[inline]
    fn count_bytes(&mut self, message: &Message) {
        self.bits += message.bits() * self.server.task.protocol.recipients as u64;
        self.server.extra_samples += message.counts().extra_samples;
    }

    /// Counts a message that came too late for its round.
    pub fn discard(&mut self, sender: Sender, message: &Message) {
        self.count_bytes(message);
        self.server.rows += sender.rows as u64;
    }

    /// Takes a message that is no part of a round, and uses it up.
    #[inline(always)]
    pub fn receive(&mut self, sender: Sender, message: &mut Message) -> Result<Fate> {
        self.count_bytes(message);
        let server = &mut self.server;
        let is_alone = sender.proposed == Fate::Apply && self.held.arrivals == 0;
        if message.vectors().is_empty()
            || !(is_alone && server.task.fast.direct_gradient && server.task.fast.unseen_arrivals)
        {
            return self.receive_by_half(sender, message);
        }
        let gradient = &mut message.vectors_mut()[0];
        gradient.scale(sender.weight);
        server.apply_rule(gradient);
        (server.rows, server.updates) = (server.rows + sender.rows as u64, server.updates + 1);
        Ok(Fate::Apply)
    }

    fn receive_by_half(&mut self, sender: Sender, message: &mut Message) -> Result<Fate> {
        let task = self.server.task;
        self.server.log.merge(&message.log);
        let (fate, weight, scale) = judge(&mut *self.half, &mut self.server, sender, message)?;
        match fate {
            Fate::Drop => self.server.rows += sender.rows as u64,
            Fate::Apply if self.held.arrivals == 0 => {
                let vectors = if weight == 0.0 { &mut [] } else { message.vectors_mut() };
                vectors.iter_mut().for_each(|vector| vector.scale(weight));
                apply(
                    &mut *self.half,
                    &mut self.server,
                    Update { vectors, arrivals: 1, weight, scale },
                    sender.rows,
                )?;
            }
            Fate::Hold | Fate::Apply => {
                self.held.add(task, &mut self.sum, [scale, weight], message)?;
                self.held.rows += sender.rows;
                if fate == Fate::Apply {
                    let Held { arrivals, rows, weight, uncompensated, .. } =
                        std::mem::take(&mut self.held);
                    self.server.compensation =
                        if uncompensated == 0.0 { 1.0 } else { weight / uncompensated };
                    let update = Update { vectors: self.sum.take(), arrivals, weight, scale: 1.0 };
                    apply(&mut *self.half, &mut self.server, update, rows)?;
                }
            }
        }
        Ok(fate)
    }

    /// Takes the next message of a round, in worker order. Returns false if it was dropped.
    #[inline]
    pub fn add_to_round(&mut self, sender: Sender, message: &Message) -> Result<bool> {
        let task = self.server.task;
        self.server.log.merge(&message.log);
        let bytes = message.bytes();
        if !task.protocol.mixes || self.server.hosted.contains(&sender.worker) {
            // An all-reduce's one message stands for every worker's.
            let senders = if task.fast.rounds == RoundPath::AllReduce { task.workers } else { 1 };
            let recipients =
                task.protocol.degrees.as_ref().map_or(task.protocol.recipients, |degrees| {
                    // A thread that sees only its own message counts it for everyone's.
                    if self.server.hosted.len() == 1 {
                        degrees.iter().sum()
                    } else {
                        degrees[sender.worker]
                    }
                });
            self.bits += message.bits() * (senders * recipients) as u64;
            self.server.extra_samples += message.counts().extra_samples;
        }
        self.held.largest_bytes = self.held.largest_bytes.max(bytes);
        if message.vectors().is_empty() {
            self.held.dropped += 1;
            return Ok(true);
        } else if task.fast.unseen_arrivals {
            return self
                .held
                .add(task, &mut self.sum, [1.0, sender.weight], message)
                .map(|()| true);
        }
        self.copy.assign(message);
        let (fate, weight, scale) =
            judge(&mut *self.half, &mut self.server, sender, &mut self.copy)?;
        let held = &mut self.held;

        if fate == Fate::Drop {
            held.dropped += 1;
        } else {
            held.is_reweighted |= weight != sender.weight;
            held.add(task, &mut self.sum, [scale, weight], &self.copy)?;
        }
        Ok(fate != Fate::Drop)
    }

    /// Makes a round's update. A line search gets the weighted loss of its `rows` from `mean_loss`.
    #[inline]
    pub fn end_round(
        &mut self,
        rows: usize,
        mean_loss: impl FnMut(&[f32]) -> Result<f64>,
    ) -> Result<()> {
        let (sum, held) = (self.sum.take(), std::mem::take(&mut self.held));
        self.traffic = match held.is_unsummed || self.server.task.protocol.codec.is_some() {
            true => Traffic::AllGather(held.largest_bytes),
            false => {
                Traffic::AllReduce(held.largest_bytes.max(sum.iter().map(Vector::bytes).sum()))
            }
        };
        let is_mean = self.server.task.local.is_none_or(|local| local.merge == Merge::Mean);
        let mut weight = held.weight;
        if held.dropped > 0 && held.arrivals > 0 && is_mean && !held.is_reweighted {
            let growth = match self.server.task.protocol.own_update {
                true => weight.recip(),
                false => (held.arrivals + held.dropped) as f32 / held.arrivals as f32,
            };
            sum.iter_mut().for_each(|vector| vector.scale(growth));
            weight *= growth;
        }
        if let Some(armijo) = &mut self.armijo {
            self.server.searched = Some(armijo.search(&mut self.server, &sum[0], mean_loss)?);
        }
        apply(
            &mut *self.half,
            &mut self.server,
            Update { vectors: sum, arrivals: held.arrivals, weight, scale: 1.0 },
            rows,
        )
    }

    pub fn status(&mut self) -> Result<Status<'_>> {
        let (task, rows) = (self.server.task, self.rows());
        self.reported.resize(task.shape.parameters());
        let point = &mut self.reported[..task.shape.parameters()];
        let mut mean = ModelMean::default();
        self.server
            .hosted
            .clone()
            .map_while(|worker| self.server.model_of(worker))
            .for_each(|model| mean.add(model));
        match task.protocol.reports_mean {
            true => mean.write(point),
            false => task.guard(None, || self.half.report(&self.server, point))?,
        }
        let Server { updates, searched, .. } = self.server;
        Ok(Status {
            rows,
            updates,
            bytes: self.bits.div_ceil(8),
            extra_samples: self.server.extra_samples,
            consensus: mean.consensus(),
            searched,
            point: &self.reported,
            log: std::mem::take(&mut self.server.log),
        })
    }
}

/// A message's fate, its weight, and the factor on its step.
#[inline]
fn judge(
    half: &mut dyn ServerHalf,
    server: &mut Server<'_>,
    sender: Sender,
    message: &mut Message,
) -> Result<(Fate, f32, f32)> {
    let task = server.task;
    if message.vectors().is_empty() {
        return Ok((Fate::Drop, 0.0, 1.0));
    } else if task.fast.unseen_arrivals {
        return Ok((sender.proposed, sender.weight, 1.0));
    }
    let (vectors, read) = message.vectors_and_read();
    let mut arrival = Arrival { sender, scale: 1.0, vectors, read };
    let fate = task.guard(None, || {
        let fate = half.receive(&mut arrival, server)?;
        let check = |vector: &Vector| {
            task.check_len("a vector that it put in an arrival", vector.parameters())
        };
        arrival.vectors.iter().try_for_each(check).map(|()| fate)
    })?;
    Ok((fate, arrival.weight(), arrival.scale))
}

impl Held {
    #[inline]
    fn add(
        &mut self,
        task: &Task<'_>,
        sum: &mut Sum,
        [scale, weight]: [f32; 2],
        message: &Message,
    ) -> Result<()> {
        self.uncompensated += weight;
        let weight = scale * weight;
        (self.arrivals, self.weight) = (self.arrivals + 1, self.weight + weight);
        if weight == 0.0 {
            self.is_unsummed = true;
            return Ok(());
        }
        task.guard(None, || sum.add(task.kernels, weight, message.vectors()))
    }
}

/// A round whose arrivals were all dropped still counts, but the half hears nothing of it.
#[inline]
fn apply(
    half: &mut dyn ServerHalf,
    server: &mut Server<'_>,
    mut update: Update<'_>,
    rows: usize,
) -> Result<()> {
    let (task, steps) = (server.task, server.steps);
    (server.scale, server.is_written) = (update.scale, false);
    if update.arrivals > 0 {
        task.guard(None, || {
            half.update(&mut update, server)?;
            match server.is_written && server.steps == steps && !task.protocol.own_update {
                true => Err(misuse("it wrote the parameters without the server's step, so it must declare own_update")),
                false => Ok(()),
            }
        })?;
    }
    server.compensation = 1.0;
    (server.scale, server.rows, server.updates) =
        (1.0, server.rows + rows as u64, server.updates + 1);
    Ok(())
}
