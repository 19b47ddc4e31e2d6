//! What a strategy does when workers come and go, and when a round runs out of time.

use super::{Coordinator, State};

impl Coordinator {
    pub fn is_absent(&self, worker: usize) -> bool {
        self.is_absent.get(worker) == Some(&true)
    }

    /// Before any job has started, these workers turn out not to be there.
    pub fn start_without(&mut self, absent: &[usize]) {
        for worker in absent {
            self.leave(*worker);
        }
        self.released =
            (0..self.states.len()).filter(|at| self.is_ready(*at)).map(|at| at as u32).collect();
    }

    /// A present worker goes. Any job that it is running is among those `cancelled`.
    pub fn leave(&mut self, worker: usize) {
        self.forget_event();
        self.is_absent.resize(self.states.len(), false);
        (self.is_absent[worker], self.absent) = (true, self.absent + 1);
        let state = self.states[worker];
        self.cancelled.extend(self.is_running(worker).then_some(worker as u32));
        self.active -= usize::from(matches!(state, State::Ready | State::Running(_)));
        // One that waits has either sent its part of the round, or is among those to be drawn.
        if state != State::Waiting || self.lead.is_some() {
            let is_in_round = self.is_in_round(worker);
            self.missing += usize::from(is_in_round);
            self.states[worker] =
                if self.policy.barrier && !is_in_round { State::Waiting } else { State::Idle };
        }
        if let Some(lead) = &mut self.lead {
            lead.leave(worker, &mut self.released);
        }
        if self.policy.barrier && self.policy.sample.is_some() && self.missing == self.size {
            self.redraws += 1;
            self.end_round();
        }
        self.release();
    }

    /// An absent worker comes. It starts at once, also in the middle of a round that has room for it.
    pub fn join(&mut self, worker: usize) {
        self.forget_event();
        (self.is_absent[worker], self.absent) = (false, self.absent - 1);
        self.lead.iter_mut().for_each(|lead| lead.join(worker));
        let is_idle = self.states[worker] == State::Idle;
        match (self.policy.barrier, self.round.binary_search(&(worker as u32))) {
            (true, Ok(_)) if !is_idle => {}
            (true, Err(_)) if self.missing == 0 => {}
            (true, place) => {
                if let Err(at) = place {
                    self.round.insert(at, worker as u32);
                    let is_gone = |own: &u32| {
                        self.is_absent[*own as usize] && self.states[*own as usize] == State::Idle
                    };
                    // It takes the place of one that has left.
                    if let Some(at) =
                        self.round.iter().position(is_gone).filter(|_| self.round.len() > self.size)
                    {
                        self.states[self.round.remove(at) as usize] = State::Waiting;
                    }
                }
                self.missing -= 1;
                self.released.push(worker as u32);
            }
            (false, _) if is_idle => self.free(worker),
            (false, _) => {}
        }
        self.release();
    }

    /// The round takes no more than one further arrival, and none if it has any.
    pub fn time_out(&mut self) {
        self.forget_event();
        self.is_timed_out = true;
    }

    /// Ends the round if it has all that it can wait for. Returns whether it did, and then its update is due.
    pub fn close_round(&mut self) -> bool {
        let closes = self.policy.barrier && self.held >= self.quorum();
        if closes {
            (self.held, self.applied) = (0, self.applied + 1);
            self.end_round();
            self.release();
        }
        closes
    }
}
