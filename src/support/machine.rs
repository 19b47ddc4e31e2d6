//! The CPU that a run is on, and where its threads go.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::support::choice::words;

words! {
    /// Which CPU each worker is tied to. Physical cores are used up before their SMT siblings.
    Pin, "pinning" {
        /// The operating system decides.
        None,
        /// Fill one socket, then the next.
        Compact,
        /// Take the sockets in turn.
        Spread,
    }
}

/// The hardware behind a result. Counts cover what the process was allowed to use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Machine {
    /// The CPU's model name.
    pub cpu: String,
    /// The vector instructions that the run used.
    pub vector_level: String,
    /// Sockets.
    pub sockets: usize,
    /// Cores, not counting SMT siblings.
    pub physical_cores: usize,
    /// Hardware threads.
    pub logical_cores: usize,
    /// The operating system and architecture.
    pub system: String,
    /// The version of sgdlab.
    pub sgdlab: String,
}

impl Machine {
    pub(crate) fn using(vector_level: impl ToString) -> Self {
        static CPU: LazyLock<String> = LazyLock::new(|| {
            let names = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing());
            let system = System::new_with_specifics(names).ok();
            let cpu = system.as_ref().and_then(|system| system.cpus().first());
            cpu.map_or("unknown", |cpu| cpu.brand().trim()).to_owned()
        });
        let topology = topology();
        Self {
            cpu: CPU.clone(),
            vector_level: vector_level.to_string(),
            sockets: topology.sockets,
            physical_cores: topology.physical_cores,
            logical_cores: topology.logical_cores,
            system: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
            sgdlab: env!("CARGO_PKG_VERSION").to_owned(),
        }
    }
}

/// The machine's hardware threads, whichever of them a launcher has bound this process to.
pub(crate) fn installed_cores() -> usize {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    system.map_or(usize::MAX, |system| system.cpus().len())
}

/// A hardware thread.
#[derive(Clone, Copy)]
struct Cpu {
    id: usize,
    socket: usize,
    core: usize,
}

pub(crate) struct Topology {
    cpus: Vec<Cpu>,
    pub sockets: usize,
    pub physical_cores: usize,
    pub logical_cores: usize,
}

/// The CPUs of the first thread that asks, which is never a pinned one.
pub(crate) fn topology() -> &'static Topology {
    static TOPOLOGY: LazyLock<Topology> = LazyLock::new(|| {
        let locate = |id: usize| {
            // The first sibling names the core: `core_id` can repeat within a socket.
            let socket = first_number(id, "physical_package_id").unwrap_or(0);
            Cpu { id, socket, core: first_number(id, "thread_siblings_list").unwrap_or(id) }
        };
        let allowed = core_affinity::get_core_ids().unwrap_or_default();
        let quota = std::thread::available_parallelism().map_or(1, usize::from);
        let mut topology = Topology::of(allowed.iter().map(|cpu| locate(cpu.id)).collect(), quota);
        if cfg!(not(target_os = "linux")) {
            topology.physical_cores = num_cpus::get_physical().min(quota);
        }
        topology
    });
    &TOPOLOGY
}

/// Ties this thread to `worker`'s CPU in `placement`, and returns that CPU if the system agreed.
pub(crate) fn pin(placement: &[usize], worker: usize) -> Option<usize> {
    let id = *placement.iter().cycle().nth(worker)?;
    // macOS has only a hint about sharing caches, and may move the thread whatever it answers.
    let is_binding = cfg!(not(target_vendor = "apple"));
    (is_binding && core_affinity::set_for_current(core_affinity::CoreId { id })).then_some(id)
}

/// What the user should know if `--pin` left the workers on `cpus`.
pub(crate) fn pinning_shortfall(cpus: &[Option<usize>]) -> Option<String> {
    let unpinned = cpus.iter().filter(|cpu| cpu.is_none()).count();
    let is_unmapped = |cpu: &usize| first_number(*cpu, "thread_siblings_list").is_none();
    if unpinned > 0 {
        Some(format!(
            "--pin failed for {unpinned} of {} worker(s): this system did not tie them to a CPU",
            cpus.len()
        ))
    } else if cpus.len() > 1 && cpus.iter().flatten().any(is_unmapped) {
        Some(
            "--pin took the CPUs in the order of their numbers, since this system does not say \
              which share a core or a socket: two workers may be on one core"
                .to_owned(),
        )
    } else {
        None
    }
}

/// The size of one core's second-level cache, or a common one if the system does not say.
pub(crate) fn private_cache_kb() -> f64 {
    let size = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index2/size")
        .unwrap_or_default();
    size.trim().strip_suffix('K').and_then(|kb| kb.parse().ok()).unwrap_or(1024.0)
}

fn first_number(cpu: usize, file: &str) -> Option<usize> {
    let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}");
    std::fs::read_to_string(path).ok()?.trim().split([',', '-']).next()?.parse().ok()
}

impl Topology {
    /// `quota` is how many CPUs' worth of time a container allows.
    fn of(cpus: Vec<Cpu>, quota: usize) -> Self {
        let sockets = cpus.iter().map(|cpu| cpu.socket).collect::<BTreeSet<_>>().len();
        let cores = cpus.iter().map(|cpu| cpu.core).collect::<BTreeSet<_>>().len();
        Self {
            cpus,
            sockets: sockets.max(1),
            physical_cores: if cores == 0 { quota } else { cores.min(quota) },
            logical_cores: quota,
        }
    }

    /// Whether this process may run on that CPU.
    pub fn allows(&self, id: usize) -> bool {
        self.cpus.is_empty() || self.cpus.iter().any(|cpu| cpu.id == id)
    }

    /// The CPUs to give to workers, in order. Empty if they are not pinned.
    pub fn placement(&self, pin: Pin) -> Vec<usize> {
        if pin == Pin::None {
            return Vec::new();
        }
        let rank = |cpu: &Cpu| {
            let sibling = self.cpus.iter().filter(|o| o.core == cpu.core && o.id < cpu.id).count();
            let lower = self.cpus.iter().filter(|o| o.socket == cpu.socket && o.core < cpu.core);
            let place = lower.map(|other| other.core).collect::<BTreeSet<_>>().len();
            if pin == Pin::Compact {
                (sibling, cpu.socket, place)
            } else {
                (sibling, place, cpu.socket)
            }
        };
        let mut cpus = self.cpus.clone();
        cpus.sort_by_cached_key(rank);
        cpus.iter().map(|cpu| cpu.id).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pinning_that_failed_or_was_blind_is_reported() {
        let absent = 1000;
        assert_eq!(std::thread::spawn(move || pin(&[absent], 0)).join().unwrap(), None);
        assert!(pinning_shortfall(&[Some(0), None]).unwrap().contains("1 of 2"));
        assert!(pinning_shortfall(&[Some(absent), Some(0)]).unwrap().contains("one core"));
        assert_eq!(pinning_shortfall(&[Some(0)]), None);
    }

    #[test]
    fn two_sockets_with_siblings_are_filled_or_alternated() {
        let cpus = (0..8).map(|id| Cpu { id, socket: id % 4 / 2, core: id % 4 }).collect();
        let topology = Topology::of(cpus, 8);
        assert_eq!((topology.sockets, topology.physical_cores), (2, 4));
        assert_eq!(topology.placement(Pin::Compact), [0, 1, 2, 3, 4, 5, 6, 7]);
        assert_eq!(topology.placement(Pin::Spread), [0, 2, 1, 3, 4, 6, 5, 7]);
        assert!(topology.placement(Pin::None).is_empty());
    }
}
