//! The `sgdlab` command. Only what concerns the whole process is here.

use std::env;
use std::process::{self, ExitCode};

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    restart_with_one_arena();
    // If no handler can be set, Ctrl-C still ends the process.
    let _ = ctrlc::set_handler(|| {
        if let Some(code) = sgdlab::cli::interrupt() {
            process::exit(code.into());
        }
    });
    sgdlab::cli::run(env::args_os().skip(1)).into()
}

/// glibc reserves 64 MB of addresses for each thread that allocates, for as long as any are left, so
/// under `ulimit -v` or `-d` a later allocation can fail however little is in use. Its setting is read
/// only as a program starts.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn restart_with_one_arena() {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Resource, getrlimit};

    const ARENAS: &str = "MALLOC_ARENA_MAX";
    let is_limited = |resource| getrlimit(resource).current.is_some();
    if (is_limited(Resource::As) || is_limited(Resource::Data))
        && env::var_os(ARENAS).is_none()
        && let Ok(program) = env::current_exe()
    {
        // It returns only if it fails, and then this process does the work.
        let _ = process::Command::new(program).args(env::args_os().skip(1)).env(ARENAS, "1").exec();
    }
}
