//! Noticing a launcher that this MPI library cannot talk to. Each task is then rank 0 of 1.

/// Where Open MPI's, MPICH's and Slurm's launchers put the number of tasks. Slurm's is last, since
/// `mpirun` may itself run under `srun`. `SLURM_NTASKS` would not do: a whole batch script has it.
const SIZES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// Why a job of one rank is a mistake, if the environment shows that more were started.
pub(super) fn objection_to_one_rank(variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let size = |name: &&'static str| Some((*name, variable(name)?.parse::<usize>().ok()?));
    let (name, tasks) = SIZES.iter().find_map(size).filter(|(_, tasks)| *tasks > 1)?;
    Some(format!(
        "the launcher started {tasks} tasks ({name}), but MPI sees only one, so each would train \
         alone: use srun --mpi=pmix, or the mpirun of the library that sgdlab was built with"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_innermost_launcher_counts() {
        let objects = |set: &[(&str, &str)]| {
            let variable = |name: &str| Some(set.iter().find(|(own, _)| *own == name)?.1.into());
            objection_to_one_rank(variable).is_some()
        };
        assert!(SIZES.iter().all(|name| objects(&[(name, "4")]) && !objects(&[(name, "1")])));
        assert!(!objects(&[("SLURM_NTASKS", "4")]));
        assert!(!objects(&[("SLURM_STEP_NUM_TASKS", "4"), ("OMPI_COMM_WORLD_SIZE", "1")]));
    }
}
