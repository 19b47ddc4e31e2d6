//! Noticing that other programs are using the cores.

use std::time::Instant;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Warning, WarningKind};
use crate::support::machine::topology;
use crate::support::text::{counted, significant};

/// The system counts CPU time in steps of about 10 ms.
const SHORTEST_WATCH: f64 = 0.25;
/// The workers may lack this much of a core before their times are in doubt.
const TOLERATED: f64 = 0.2;

/// The CPU time that was used since it started, by this process and in all.
pub(crate) struct LoadWatch {
    system: System,
    began: Instant,
    own_seconds: f64,
}

impl LoadWatch {
    /// None if the system does not say.
    pub fn start() -> Option<Self> {
        let mut system = System::new().ok()?;
        let own_seconds = refresh(&mut system)?;
        Some(Self { system, began: Instant::now(), own_seconds })
    }

    /// A warning, if other programs left too few cores for so many workers.
    pub fn finish(mut self, workers: usize) -> Option<Warning> {
        let seconds = Some(self.began.elapsed().as_secs_f64())
            .filter(|seconds| *seconds >= SHORTEST_WATCH)?;
        let own = (refresh(&mut self.system)? - self.own_seconds) / seconds;
        let cpus = self.system.cpus().iter().enumerate().filter(|(id, _)| topology().allows(*id));
        let usage: Vec<f64> = cpus.map(|(_, cpu)| f64::from(cpu.usage()) / 100.0).collect();
        warning(usage.iter().sum::<f64>() - own, usage.len(), workers)
    }
}

/// Returns the CPU seconds of this process so far.
fn refresh(system: &mut System) -> Option<f64> {
    let own = sysinfo::get_current_pid().ok()?;
    let cpu_time = ProcessRefreshKind::nothing().without_tasks().with_cpu();
    system.refresh_cpu_usage();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, cpu_time);
    Some(system.process(own)?.accumulated_cpu_time() as f64 / 1e3)
}

fn warning(others: f64, cores: usize, workers: usize) -> Option<Warning> {
    (others > cores.saturating_sub(workers) as f64 + TOLERATED).then(|| {
        let message = format!(
            "other programs kept {} of the {} busy, so the timings are suspect; repeat this on an idle machine",
            significant(others, 2),
            counted(cores, "core")
        );
        Warning::new(WarningKind::Busy, message)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_programs_matter_once_they_leave_too_few_cores() {
        assert!(warning(0.66, 2, 2).unwrap().message.contains("0.66 of the 2 cores"));
        assert_eq!(
            [warning(0.1, 2, 2), warning(1.0, 2, 1), warning(30.0, 64, 8)],
            [None, None, None]
        );
    }
}
