//! Standard error: notes, warnings, and a progress bar if it is a terminal.

use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::interrupt;
use crate::text::figure;
use crate::{Event, Observer};

const BAR_STEPS: u64 = 1000;

/// Unlike `eprintln!`, this cannot panic.
pub fn say(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

pub struct Console {
    bar: ProgressBar,
}

impl Console {
    /// Shows a spinner, for work of unknown length.
    pub fn loading() -> Self {
        let bar = ProgressBar::new(BAR_STEPS).with_finish(ProgressFinish::AndClear);
        bar.set_style(style("{spinner} {wide_msg}"));
        bar.set_message("loading the data");
        bar.enable_steady_tick(Duration::from_millis(100));
        Self { bar }
    }

    /// Ends the spinner's thread, which would compete with timed workers. Now Ctrl-C keeps results.
    pub fn begin_training(&self) {
        self.bar.disable_steady_tick();
        if !super::ranks::has_joined() {
            interrupt::defer();
        }
    }

    fn show(&self, done: f64, message: String) {
        if self.bar.position() == 0 {
            self.bar.set_style(style("{bar:30} {eta:>3} left  {wide_msg}"));
            self.bar.reset_eta();
        }
        self.bar.set_position(((done * BAR_STEPS as f64) as u64).max(1));
        self.bar.set_message(message);
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates above are valid")
}

impl Observer for Console {
    fn on(&self, event: Event<'_>) {
        match event {
            _ if !super::ranks::is_leader() => {}
            Event::Warning(warning) => self.bar.suspend(|| say(format_args!("warning: {warning}"))),
            Event::Study { stage, done, total, .. } => {
                self.begin_training();
                self.show(done as f64 / total.max(1) as f64, format!("{stage}: {done} of {total}"));
            }
            _ if self.bar.is_hidden() => {}
            Event::Trial(trial) => {
                self.bar.set_message(format!("tuning: tried lr {}", figure(trial.lr)))
            }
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
