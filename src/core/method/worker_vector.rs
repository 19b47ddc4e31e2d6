//! State that a worker keeps between jobs.

use crate::Job;

/// A vector that forgets the changes of a job that was dropped or cancelled, as the server does.
#[derive(Clone, Default)]
pub(super) struct WorkerVector {
    values: Vec<f32>,
    before_last_job: Vec<f32>,
}

impl WorkerVector {
    /// The values for `job` to change. `first` makes them for the worker's first job.
    pub fn for_job(&mut self, job: &Job<'_>, first: impl FnOnce() -> Vec<f32>) -> &mut [f32] {
        if self.values.is_empty() {
            self.values = first();
        } else if job.was_discarded() {
            self.values.clone_from(&self.before_last_job);
        }
        self.before_last_job.clone_from(&self.values);
        &mut self.values
    }
}
