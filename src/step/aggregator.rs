//! From messages to updates: the one place that calls a server's half.

use std::ops::Range;

use super::armijo::Armijo;
use super::sum::Sum;
use super::{Arrival, Message, Sender, Server, ServerHalf, Task, Vector};
use crate::error::Result;
use crate::kernel::Floats;
use crate::metrics::Log;
use crate::schedule::StepSize;
use crate::strategy::Fate;

pub(crate) struct Aggregator<'a> {
    pub server: Server<'a>,
    half: Box<dyn ServerHalf>,
    sum: Sum,
    /// The arrivals that wait for the next update, and their rows.
    held: usize,
    held_rows: usize,
    /// The size of the latest sum.
    pub summed_bytes: usize,
    armijo: Option<Armijo>,
    /// A round's messages may be shared between threads, so the half is given a copy.
    copy: Message,
    reported: Floats,
}

/// How far a run is, and the point that it reports.
pub(crate) struct Status<'s> {
    pub rows: u64,
    pub updates: u64,
    /// The step size, if a line search chose it.
    pub searched: Option<f32>,
    pub point: &'s [f32],
    /// What the method has logged since the last status, which uses it up.
    pub log: Log,
}

impl<'s> Status<'s> {
    /// Of a run that has neither a line search nor a log.
    pub fn plain(rows: u64, updates: u64, point: &'s [f32]) -> Self {
        Self { rows, updates, searched: None, point, log: Log::default() }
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
            held: 0,
            held_rows: 0,
            summed_bytes: 0,
            armijo: Armijo::new(step_size.curve, task.shape),
            copy: Message::new(task.shape),
            reported: Floats::default(),
        })
    }

    /// The rows that count towards epochs. A round's count together, when it ends.
    #[inline]
    pub fn rows(&self) -> u64 {
        self.server.rows + self.held_rows as u64
    }

    pub fn searches(&self) -> bool {
        self.armijo.is_some()
    }

    /// Takes a message that is no part of a round, and uses it up.
    #[inline]
    pub fn receive(&mut self, sender: Sender, message: &mut Message) -> Result<Fate> {
        let task = self.server.task;
        self.server.log.merge(&message.log);
        let (fate, weight, scale) = judge(&mut *self.half, &mut self.server, sender, message)?;
        match fate {
            Fate::Drop => self.server.rows += sender.rows as u64,
            Fate::Apply if self.held == 0 => {
                let sum = if weight == 0.0 { &mut [] } else { message.vectors_mut() };
                sum.iter_mut().for_each(|vector| vector.scale(weight));
                update(&mut *self.half, &mut self.server, sum, sender.rows, scale)?;
            }
            Fate::Hold | Fate::Apply => {
                add(task, &mut self.sum, scale * weight, message)?;
                (self.held, self.held_rows) = (self.held + 1, self.held_rows + sender.rows);
                if fate == Fate::Apply {
                    let rows = std::mem::take(&mut self.held_rows);
                    self.held = 0;
                    update(&mut *self.half, &mut self.server, self.sum.take(), rows, 1.0)?;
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
        if task.fast.unseen_arrivals {
            return add(task, &mut self.sum, sender.weight, message).map(|()| true);
        }
        self.copy.assign(message);
        let (fate, weight, scale) =
            judge(&mut *self.half, &mut self.server, sender, &mut self.copy)?;
        if fate != Fate::Drop {
            add(task, &mut self.sum, scale * weight, &self.copy)?;
        }
        Ok(fate != Fate::Drop)
    }

    /// Makes a round's update. A line search gets the sum of the losses of its `rows` from `loss_sum`.
    #[inline]
    pub fn end_round(
        &mut self,
        rows: usize,
        mut loss_sum: impl FnMut(&[f32]) -> Result<f64>,
    ) -> Result<()> {
        let sum = self.sum.take();
        self.summed_bytes = sum.iter().map(Vector::bytes).sum();
        if let Some(armijo) = &mut self.armijo {
            let mean_loss = |w: &[f32]| Ok(loss_sum(w)? / rows as f64);
            self.server.searched = Some(armijo.search(&mut self.server, &sum[0], mean_loss)?);
        }
        update(&mut *self.half, &mut self.server, sum, rows, 1.0)
    }

    pub fn status(&mut self) -> Result<Status<'_>> {
        let (task, rows) = (self.server.task, self.rows());
        self.reported.resize(task.shape.parameters());
        let point = &mut self.reported[..task.shape.parameters()];
        task.guard(None, || self.half.report(&self.server, point))?;
        let Server { updates, searched, .. } = self.server;
        Ok(Status {
            rows,
            updates,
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
    if task.fast.unseen_arrivals {
        return Ok((sender.proposed, sender.weight, 1.0));
    }
    let (vectors, read) = message.vectors_and_read();
    let mut arrival = Arrival { sender, scale: 1.0, vectors, read };
    let fate = task.guard(None, || half.receive(&mut arrival, server))?;
    Ok((fate, arrival.weight(), arrival.scale))
}

#[inline]
fn add(task: &Task<'_>, sum: &mut Sum, weight: f32, message: &Message) -> Result<()> {
    if weight == 0.0 {
        return Ok(());
    }
    task.guard(None, || sum.add(task.kernels, weight, message.vectors()))
}

#[inline]
fn update(
    half: &mut dyn ServerHalf,
    server: &mut Server<'_>,
    sum: &mut [Vector],
    rows: usize,
    scale: f32,
) -> Result<()> {
    server.scale = scale;
    server.task.guard(None, || half.update(sum, server))?;
    (server.scale, server.rows, server.updates) =
        (1.0, server.rows + rows as u64, server.updates + 1);
    Ok(())
}
