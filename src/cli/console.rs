//! Standard error: notes, warnings, and progress: a bar on a terminal, else a line now and then.

use std::fmt::Display;
use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;

use super::interrupt;
use crate::support::text::figure;
use crate::{Event, Observer};

const BAR_STEPS: u64 = 1000;
const BETWEEN_LINES: Duration = Duration::from_secs(15);

/// Unlike `eprintln!`, this cannot panic.
pub fn say(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

pub struct Console {
    bar: ProgressBar,
    /// When a line of progress is next due, if there is no bar.
    next_line: Mutex<Instant>,
}

impl Console {
    /// Shows a spinner, for work of unknown length.
    pub fn loading() -> Self {
        let bar = ProgressBar::new(BAR_STEPS).with_finish(ProgressFinish::AndClear);
        bar.set_style(style("{spinner} {wide_msg}"));
        bar.set_message("loading the data");
        bar.enable_steady_tick(Duration::from_millis(100));
        Self { bar, next_line: Mutex::new(Instant::now() + BETWEEN_LINES) }
    }

    /// Ends the spinner's thread, which would compete with timed workers. Now Ctrl-C keeps results.
    pub fn begin_training(&self) {
        self.bar.disable_steady_tick();
        if !super::ranks::has_joined() {
            interrupt::defer();
        }
    }

    /// Ends the spinner's thread likewise, for work that has no result until it is done.
    pub fn begin_timing(&self, message: &'static str) {
        self.bar.disable_steady_tick();
        self.bar.set_message(message);
    }

    /// Whether progress is to be shown `now`: always on a bar, and otherwise once a line is due.
    fn is_due(&self, now: Instant) -> bool {
        let mut next = self.next_line.lock();
        let is_due = !self.bar.is_hidden() || now >= *next;
        if is_due {
            *next = now + BETWEEN_LINES;
        }
        is_due
    }

    fn tell(&self, message: String) {
        match self.bar.is_hidden() {
            true => say(format_args!("progress: {message}")),
            false => self.bar.set_message(message),
        }
    }

    fn show(&self, done: f64, message: String) {
        if self.bar.position() == 0 {
            self.bar.set_style(style("{bar:30} {eta:>3} left  {wide_msg}"));
            self.bar.reset_eta();
        }
        self.bar.set_position(((done * BAR_STEPS as f64) as u64).max(1));
        self.tell(message);
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates above are valid")
}

impl Observer for Console {
    fn on(&self, event: Event<'_>) {
        if let Event::Study { .. } = event {
            self.begin_training();
        }
        match event {
            _ if !super::ranks::is_leader() => {}
            Event::Warning(warning) => self.bar.suspend(|| say(format_args!("warning: {warning}"))),
            _ if !self.is_due(Instant::now()) => {}
            Event::Study { stage, done, total, .. } => {
                self.show(done as f64 / total.max(1) as f64, format!("{stage}: {done} of {total}"));
            }

            Event::Trial(trial) => self.tell(format!("tuning: tried lr {}", figure(trial.lr))),
            Event::Progress { point, done, .. } => {
                let level = match point.gap {
                    Some(gap) => format!("gap {}", figure(gap)),
                    None => format!("objective {}", figure(point.objective)),
                };
                self.show(done, format!("epoch {:.1}, {level}", point.epoch));
            }
        }
    }

    fn is_interrupted(&self) -> bool {
        interrupt::is_requested()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_terminal_a_line_is_due_once_in_each_interval() {
        let start = Instant::now();
        let console =
            Console { bar: ProgressBar::hidden(), next_line: Mutex::new(start + BETWEEN_LINES) };
        let due =
            [1, 16, 17, 30, 31].map(|seconds| console.is_due(start + Duration::from_secs(seconds)));
        assert_eq!(due, [false, true, false, false, true]);
    }
}
