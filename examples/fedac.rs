//! FedAc (Yuan and Ma, 2020) against local SGD, in the simulator and on threads:
//! `cargo run --release --example fedac`. Built with `--features mpi`, `mpirun -n 4 fedac mpi` runs it too.

use sgdlab::{AnyMethod, Config, Error, Job, Method, Needs, Ranks, Result, Server, ServerHalf};
use sgdlab::{Study, StudyKind, Update, WorkerHalf};

/// Federated accelerated SGD. It keeps no state of its own.
pub struct FedAc;

impl Method for FedAc {
    fn needs(&self) -> Needs {
        Needs::new().vectors(2).sync_only().local_steps().own_steps().own_update()
    }
    fn worker(&self) -> Box<dyn WorkerHalf> {
        Box::new(Self)
    }
    fn server(&self) -> Box<dyn ServerHalf> {
        Box::new(Self)
    }
}

// Vector 0, which the run reports, is u. Vector 1 is w.
impl WorkerHalf for FedAc {
    fn work(&mut self, job: &mut Job<'_>) -> Result<()> {
        let (mut u, mut w) = (job.read(0).to_vec(), job.read(1).to_vec());
        let (mut v, mut g) = (u.clone(), u.clone());
        let (lr, l2) = (job.lr(0), job.l2());
        let s = (lr / (l2 * job.steps() as f32)).sqrt().max(lr);
        let a = 1.0 / (s * l2);
        for step in 0..job.steps() {
            (0..v.len()).for_each(|i| v[i] = u[i] + (w[i] - u[i]) / (a + 1.0));
            job.gradient(step, &v, &mut g)?;
            for i in 0..v.len() {
                (u[i], w[i]) = (v[i] - lr * g[i], w[i] + (v[i] - w[i]) / a - s * g[i]);
            }
        }
        job.send(&u)?;
        job.send(&w)
    }
}

impl ServerHalf for FedAc {
    fn start(&mut self, server: &mut Server<'_>) -> Result<()> {
        if server.l2() == 0.0 {
            return Err(Error::Usage("it needs --l2 above zero".into()));
        }
        let start = server.vector(0).to_vec();
        server.vector_mut(1).copy_from_slice(&start);
        Ok(())
    }
    fn update(&mut self, means: &mut Update<'_>, server: &mut Server<'_>) -> Result<()> {
        (0..2).for_each(|k| server.vector_mut(k).copy_from_slice(means.vectors()[k].values()));
        Ok(())
    }
}

fn main() -> Result<()> {
    let fedac = AnyMethod::new("fedac", FedAc);
    let problem = [("data", "synth:year:rows=10000"), ("l2", "0.01"), ("epochs", "40")];
    let settings =
        [problem, [("strategy", "sync"), ("local-steps", "4"), ("batch", "1000")]].concat();
    if std::env::args().any(|argument| argument == "mpi") {
        let (ranks, config) = (Ranks::join()?, Config::new().method(fedac).set("engine", "mpi")?);
        let config = settings.iter().try_fold(config, |c, (name, value)| c.set(name, value))?;
        let end = sgdlab::train(&config)?.outcome.end;
        if ranks.is_leader() {
            println!("gap {:?} after {:.3} s", end.gap, end.seconds);
        }
        ranks.leave();
        return Ok(());
    }
    let study = Study::new(StudyKind::Compare).with_method(fedac)?.set("workers", "2")?;
    let study = settings.iter().try_fold(study, |s, (name, value)| s.set(name, value))?;
    let study = study.set("method", "plain,fedac")?.set("engine", "sim,threads")?;
    println!("{}", study.execute("results/fedac", &())?);
    Ok(())
}
