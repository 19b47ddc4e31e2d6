//! What stands in for the server when a method has none: each worker mixes with its neighbours.

use crate::core::cluster::Graph;
use crate::core::kernel::Floats;
use crate::core::step::{Arrival, Server, ServerHalf, Update, Vector};
use crate::core::strategy::Fate;
use crate::support::error::Result;
use crate::support::random::{self, Purpose};

/// It holds the vectors of the server's hosted workers: all of them, or just its own thread's or rank's.
pub(crate) struct Mixer {
    graph: Graph,
    /// Under sync, the vectors of the next round, as they are summed.
    next: Option<Vec<Floats>>,
    neighbours: Vec<usize>,
}

impl Mixer {
    pub fn new(graph: Graph, has_rounds: bool) -> Self {
        Self { graph, next: has_rounds.then(Vec::new), neighbours: Vec::new() }
    }

    /// The sender and one neighbour both take their mean, and the sender then adds its `changes`.
    fn average_pair(&mut self, sender: usize, changes: &[Vector], server: &mut Server<'_>) {
        self.graph.neighbours(sender, &mut self.neighbours);
        let random = &mut random::stream(server.seed(), Purpose::Gossip, [server.updates, 0]);
        let partner = self.neighbours.get(random::below(random, self.neighbours.len()));
        let theirs = partner.map(|partner| server.places_for(*partner).start);
        for (offset, (own, change)) in server.places_for(sender).zip(changes).enumerate() {
            if let Some(theirs) = theirs {
                let [own, theirs] = server
                    .vectors
                    .get_disjoint_mut([own, theirs + offset])
                    .expect("the workers differ");
                own.iter_mut()
                    .zip(theirs.iter())
                    .for_each(|(own, theirs)| *own = own.midpoint(*theirs));
                theirs.assign(own);
            }
            server.task.kernels.add_scaled(&mut server.vectors[own], 1.0, &change.floats);
        }
    }
}

impl ServerHalf for Mixer {
    fn start(&mut self, server: &mut Server<'_>) -> Result<()> {
        if let Some(next) = &mut self.next {
            next.resize(server.vectors.len(), Floats::zeros(server.parameters()));
        }
        Ok(())
    }

    fn receive(&mut self, arrival: &mut Arrival<'_>, server: &mut Server<'_>) -> Result<Fate> {
        arrival.set_weight(0.0);
        let Some(next) = &mut self.next else {
            if arrival.proposed() != Fate::Drop {
                self.average_pair(arrival.worker(), arrival.vectors(), server);
            }
            return Ok(arrival.proposed());
        };
        self.graph.listeners(server.updates, arrival.worker(), &mut self.neighbours);
        for listener in self.neighbours.iter().filter(|worker| server.hosted.contains(worker)) {
            let weight = self.graph.weight(*listener, arrival.worker(), self.neighbours.len());
            for (sum, sent) in next[server.places_for(*listener)].iter_mut().zip(arrival.vectors())
            {
                server.task.kernels.add_scaled(sum, weight, &sent.floats);
            }
        }
        Ok(arrival.proposed())
    }

    fn update(&mut self, _: &mut Update<'_>, server: &mut Server<'_>) -> Result<()> {
        if let Some(next) = &mut self.next {
            std::mem::swap(next, &mut server.vectors);
            next.iter_mut().for_each(|sum| sum.fill(0.0));
        }
        Ok(())
    }
}
