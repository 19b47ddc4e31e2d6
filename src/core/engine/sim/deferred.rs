//! Jobs that are computed only when they arrive, so that one that is dropped or cancelled costs nothing.

use std::collections::BTreeMap;

use crate::core::kernel::Floats;
use crate::core::step::{Message, Server, Start, Task, Worker, Workspace};
use crate::core::strategy::Policy;
use crate::support::error::Result;

pub(super) struct Deferred {
    /// For each worker, the update that its job read, and where the schedule was.
    jobs: Vec<Option<(u64, Box<Start>)>>,
    /// The vectors after each update that a job which may still count has read, and how many have.
    versions: BTreeMap<u64, (Vec<Floats>, usize)>,
    /// Staler jobs cannot count.
    most_staleness: u64,
    /// The one message that is in use at a time.
    pub message: Message,
}

impl Deferred {
    pub fn new(task: &Task<'_>, policy: Policy) -> Self {
        Self {
            jobs: vec![None; task.workers],
            versions: BTreeMap::new(),
            most_staleness: if policy.barrier {
                0
            } else {
                policy.max_staleness.unwrap_or(u64::MAX)
            },
            message: Message::new(task.shape),
        }
    }

    pub fn start(&mut self, number: usize, server: &Server<'_>, was_discarded: bool) {
        self.forget(number);
        let (version, start) = (server.updates, server.job_start(was_discarded));
        while let Some(oldest) = self
            .versions
            .first_entry()
            .filter(|oldest| version - oldest.key() > self.most_staleness)
        {
            oldest.remove();
        }
        self.versions.entry(version).or_insert_with(|| (server.vectors.clone(), 0)).1 += 1;
        self.jobs[number] = Some((version, Box::new(start)));
    }

    /// Lends the worker a message, with the job's result if it `counts`, and else only of the right size.
    pub fn finish(
        &mut self,
        number: usize,
        worker: &mut Worker,
        counts: bool,
        task: &Task<'_>,
        space: &mut Workspace,
    ) -> Result<()> {
        std::mem::swap(&mut worker.message, &mut self.message);
        match self.jobs[number].as_ref().filter(|_| counts) {
            Some((version, start)) => {
                worker.work_on(task, &self.versions[version].0, || **start, space)?
            }
            None => {
                worker.message.clear();
                worker.message.push(false).floats.resize(task.initial.len());
            }
        }
        self.forget(number);
        Ok(())
    }

    pub fn forget(&mut self, number: usize) {
        let Some((version, _)) = self.jobs[number].take() else { return };
        if let Some((_, readers)) = self.versions.get_mut(&version) {
            *readers -= 1;
            if *readers == 0 {
                self.versions.remove(&version);
            }
        }
    }
}
