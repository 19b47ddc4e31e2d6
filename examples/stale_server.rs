//! A server that reacts to staleness: `cargo run --release --example stale_server`.

use sgdlab::{AnyMethod, Arrival, Config, Fate, Method, Needs, Result, Server, ServerHalf};

/// Drops arrivals that are far staler than usual, and shortens the steps of those a little staler.
struct Cautious {
    usual: f32,
}

impl Method for Cautious {
    fn needs(&self) -> Needs {
        Needs::new().local_steps().sparse()
    }

    fn server(&self) -> Box<dyn ServerHalf> {
        Box::new(Self { usual: self.usual })
    }
}

impl ServerHalf for Cautious {
    fn receive(&mut self, arrival: &mut Arrival<'_>, server: &mut Server<'_>) -> Result<Fate> {
        let staleness = arrival.staleness() as f32;
        let excess = staleness / self.usual.max(1.0);
        self.usual += 0.01 * (staleness - self.usual);
        arrival.scale_step(1.0 / excess.max(1.0));
        server.log("share dropped", f64::from(excess > 4.0));
        Ok(if excess > 4.0 { Fate::Drop } else { arrival.proposed() })
    }
}

fn main() -> Result<()> {
    let config = Config::new().data("synth:year:rows=20000".parse()?).workers(64).batch(4);
    let config = config.set("engine", "sim")?.set("strategy", "async")?;
    let config = config.set("compute", "lognormal:sigma=2")?;
    for method in ["plain".parse()?, AnyMethod::new("cautious", Cautious { usual: 64.0 })] {
        let run = sgdlab::train(&config.clone().method(method.clone()))?.outcome;
        let dropped = run.logged.get("share dropped").and_then(|series| *series.last()?);
        println!(
            "{method}: lr {:?}, tail gap {:?}, dropping {dropped:?}",
            run.lr, run.end.tail_gap
        );
    }
    Ok(())
}
