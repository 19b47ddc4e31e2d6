//! A method with no server, so that `--topology` has an effect.

use sgdlab::{AnyMethod, Config, Job, Method, Needs, Result, WorkerHalf};

struct Gossip;

impl Method for Gossip {
    fn needs(&self) -> Needs {
        Needs::new().neighbours().local_steps()
    }

    fn worker(&self) -> Box<dyn WorkerHalf> {
        Box::new(Self)
    }
}

impl WorkerHalf for Gossip {
    fn work(&mut self, job: &mut Job<'_>) -> Result<()> {
        let mut w = job.read(0).to_vec();
        job.descend(&mut w)?;
        job.send(&w)
    }
}

/// As `Config::set`, for a program that has this method too.
pub fn set(config: Config, name: &str, value: &str) -> Result<Config> {
    match (name, value) {
        ("method", "own-gossip") => Ok(config.method(AnyMethod::new(value, Gossip))),
        _ => config.set(name, value),
    }
}
