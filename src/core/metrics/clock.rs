//! The training clock.

use std::time::Instant;

/// A stopwatch that starts paused.
#[derive(Clone, Copy, Default)]
pub(crate) struct Clock {
    banked: f64,
    running_since: Option<Instant>,
    /// On a virtual clock, which never runs by itself: the seconds of a pass over the rows.
    virtual_pass: Option<f64>,
}

impl Clock {
    pub fn simulated(pass_seconds: f64) -> Self {
        Self { virtual_pass: Some(pass_seconds), ..Self::default() }
    }

    pub fn seconds(&self) -> f64 {
        self.banked + self.running_since.map_or(0.0, |since| since.elapsed().as_secs_f64())
    }

    pub fn is_running(&self) -> bool {
        self.running_since.is_some()
    }

    pub fn set(&mut self, seconds: f64) {
        (self.banked, self.running_since) = (seconds, None);
    }

    pub fn pause(&mut self) {
        self.set(self.seconds());
    }

    pub fn resume(&mut self) {
        if self.virtual_pass.is_none() {
            self.running_since.get_or_insert_with(Instant::now);
        }
    }

    /// Runs the paused clock for the length of `pass`, which reads every row.
    pub fn charge<T>(&mut self, pass: impl FnOnce() -> T) -> T {
        self.resume();
        let result = pass();
        self.set(self.seconds() + self.virtual_pass.unwrap_or(0.0));
        result
    }
}
