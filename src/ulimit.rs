//! The limits that `ulimit -v` and `ulimit -d` put on this process. Only Linux reports them here.

use std::fs;
use std::sync::LazyLock;

/// Each limit's command, its line in `/proc/self/limits`, and its use's line in `/proc/self/status`.
const KINDS: [(&str, &str, &str); 2] =
    [("ulimit -v", "Max address space", "VmSize:"), ("ulimit -d", "Max data size", "VmData:")];

/// A thread's stack with its guard pages. These limits count all of it, touched or not.
pub fn thread_bytes() -> u64 {
    crate::threads::stack_bytes() as u64 + 100_000
}

/// Kept back for the small allocations that nobody checks.
const MARGIN: u64 = 8_000_000;

/// The bytes left under the tighter limit, and the command that sets it. None if there is no limit.
pub fn headroom() -> Option<(u64, &'static str)> {
    static LIMITS: LazyLock<String> =
        LazyLock::new(|| fs::read_to_string("/proc/self/limits").unwrap_or_default());
    let left = KINDS.iter().filter_map(|(command, limit, used)| {
        let limit = number_after(&LIMITS, limit)?;
        let used = 1024 * number_after(&fs::read_to_string("/proc/self/status").ok()?, used)?;
        Some((limit.saturating_sub(used + MARGIN), *command))
    });
    left.min()
}

/// None for the word "unlimited".
fn number_after(text: &str, label: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
