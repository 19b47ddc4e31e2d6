//! Who is whose neighbour, for methods with no server.

use std::fmt;
use std::str::FromStr;

use super::listed::Listed;
use super::mixing_matrix::MixingMatrix;
use crate::support::choice::{file_unless_misspelt, names_a_file};
use crate::support::error::{Error, Result, refuse};

/// The graph on which workers with no server mix. On the built-in ones each takes the plain mean of itself
/// and its neighbours, which is the Metropolis weights.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[allow(private_interfaces)]
pub enum Topology {
    /// Workers i - 1 and i + 1.
    #[default]
    Ring,
    /// Up, down, left and right, with wrap-around. The height is the workers' largest divisor up to
    /// their square root.
    Torus,
    /// Everyone.
    Complete,
    /// In round k, worker i + 2^(k mod t) alone, where t is the base-2 logarithm of the workers,
    /// rounded up. Without rounds, any of i + 2^k and i - 2^k.
    Exponential,
    /// Parsed from the path of an edge list or of a mixing matrix.
    #[non_exhaustive]
    Listed(Listed<MixingMatrix>),
}

impl Topology {
    pub(crate) const NAMES: &[&str] = &["ring", "torus", "complete", "exponential"];
    const VARIANTS: &[Self] = &[Self::Ring, Self::Torus, Self::Complete, Self::Exponential];

    pub(crate) fn listed(&self) -> Option<&Listed<MixingMatrix>> {
        if let Self::Listed(matrix) = self { Some(matrix) } else { None }
    }
}

impl FromStr for Topology {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Self::NAMES.iter().position(|name| *name == text.trim()) {
            Some(at) => Ok(Self::VARIANTS[at].clone()),
            None if !names_a_file(text, Self::NAMES) => {
                refuse!("'{text}': a topology takes no options")
            }
            None => file_unless_misspelt(text, Self::NAMES)
                .and_then(|_| Listed::read(text, "edges", MixingMatrix::read))
                .map(Self::Listed),
        }
    }
}

impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.listed() {
            Some(matrix) => matrix.fmt(f),
            None => {
                f.pad(Self::NAMES[Self::VARIANTS.iter().position(|own| own == self).unwrap_or(0)])
            }
        }
    }
}

/// A topology on so many workers.
#[derive(Clone)]
pub(crate) struct Graph {
    topology: Topology,
    workers: usize,
    /// Of the torus.
    width: usize,
}

impl Graph {
    pub fn new(topology: Topology, workers: usize) -> Self {
        let height = (1..=workers.isqrt()).rfind(|height| workers.is_multiple_of(*height));
        Self { topology, workers, width: workers / height.unwrap_or(1) }
    }

    /// Lists, in order, those whom `worker` hears from in this round, itself included.
    pub fn sources(&self, round: u64, worker: usize, into: &mut Vec<usize>) {
        self.list(self.hop(round), worker, into);
    }

    /// Lists likewise those who hear from `worker`.
    pub fn listeners(&self, round: u64, worker: usize, into: &mut Vec<usize>) {
        match self.topology.listed() {
            Some(matrix) => into.clone_from(&matrix.listeners[worker]),
            None => self.list(self.workers - self.hop(round), worker, into),
        }
    }

    /// What `listener` multiplies the vectors of `source` by, which has so many `listeners` in all.
    pub fn weight(&self, listener: usize, source: usize, listeners: usize) -> f32 {
        self.topology
            .listed()
            .map_or(1.0 / listeners as f32, |matrix| matrix.sources[listener][&source] as f32)
    }

    /// Each worker's [`degree`](Self::degree), unless they are all alike.
    pub fn degrees(&self) -> Option<Vec<usize>> {
        Some(
            self.topology.listed()?.listeners.iter().map(|listeners| listeners.len() - 1).collect(),
        )
    }

    /// Lists, in order, the others whom `worker` hears from or is heard by in any round.
    pub fn neighbours(&self, worker: usize, into: &mut Vec<usize>) {
        self.sources(0, worker, into);
        if self.topology == Topology::Exponential {
            let hops = (0..self.period()).map(|round| self.hop(round));
            let either_way = hops.flat_map(|hop| [hop, self.workers - hop]);
            into.extend(either_way.map(|hop| (worker + hop) % self.workers));
            into.sort_unstable();
            into.dedup();
        }
        into.retain(|other| *other != worker);
    }

    /// How many other workers the first sends to in a round.
    pub fn degree(&self) -> usize {
        let mut listeners = Vec::new();
        self.listeners(0, 0, &mut listeners);
        listeners.len() - 1
    }

    /// How far ahead a worker looks in the exponential graph.
    fn hop(&self, round: u64) -> usize {
        1 << (round % self.period())
    }

    fn period(&self) -> u64 {
        self.workers.next_power_of_two().ilog2().max(1).into()
    }

    fn list(&self, hop: usize, worker: usize, into: &mut Vec<usize>) {
        let Self { workers, width, .. } = *self;
        let ahead = |places: usize| (worker + places) % workers;
        let beside = |places: usize| worker - worker % width + (worker + places) % width;
        into.clear();
        match &self.topology {
            Topology::Ring => into.extend([worker, ahead(1), ahead(workers - 1)]),
            Topology::Torus => into.extend([
                worker,
                ahead(width),
                ahead(workers - width),
                beside(1),
                beside(width - 1),
            ]),
            Topology::Complete => into.extend(0..workers),
            Topology::Exponential => into.extend([worker, ahead(hop)]),
            Topology::Listed(matrix) => into.extend(matrix.sources[worker].keys()),
        }
        into.sort_unstable();
        into.dedup();
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    fn listed(
        list: fn(&Graph, u64, usize, &mut Vec<usize>),
        graph: Graph,
        round: u64,
        worker: usize,
    ) -> Vec<usize> {
        let mut all = Vec::new();
        list(&graph, round, worker, &mut all);
        all
    }

    #[test]
    fn neighbours_are_as_defined() {
        let sources = |topology, round| listed(Graph::sources, Graph::new(topology, 12), round, 7);
        let mut neighbours = Vec::new();
        Graph::new(Topology::Exponential, 12).neighbours(7, &mut neighbours);
        assert_eq!(neighbours, [3, 5, 6, 8, 9, 11]);
        assert_eq!(sources(Topology::Ring, 0), [6, 7, 8]);
        assert_eq!(sources(Topology::Torus, 0), [3, 4, 6, 7, 11]);
        assert_eq!(
            [2, 3, 4].map(|round| sources(Topology::Exponential, round)),
            [[7, 11], [3, 7], [7, 8]]
        );
    }

    fn mixing_matrix(topology: Topology, workers: usize, round: u64) -> ndarray::Array2<f64> {
        ndarray::Array2::from_shape_fn((workers, workers), |(worker, other)| {
            let sources =
                listed(Graph::sources, Graph::new(topology.clone(), workers), round, worker);
            f64::from(sources.contains(&other)) / sources.len() as f64
        })
    }

    #[test]
    fn spectral_gaps_are_as_theory_says() {
        let gap = |topology, workers: usize| {
            let (values, _) = crate::support::linalg::symmetric_eigen(
                (mixing_matrix(topology, workers, 0) - 1.0 / workers as f64).view(),
            );
            1.0 - values.iter().fold(0.0, |most: f64, value| most.max(value.abs()))
        };
        for size in 3..=9 {
            let sine = (std::f64::consts::PI / size as f64).sin().powi(2);
            assert!((gap(Topology::Ring, size) - 4.0 / 3.0 * sine).abs() < 1e-12, "ring of {size}");
            assert!(
                (gap(Topology::Torus, size * size) - 0.8 * sine).abs() < 1e-12,
                "torus of {size}"
            );
            assert!((gap(Topology::Complete, size) - 1.0).abs() < 1e-12);
        }
        let rounds = (0..4).map(|round| mixing_matrix(Topology::Exponential, 16, round));
        assert!(
            rounds
                .reduce(|all, next| next.dot(&all))
                .unwrap()
                .iter()
                .all(|weight| *weight == 1.0 / 16.0)
        );
    }

    /// That makes the mixing matrix doubly stochastic, so mixing keeps the mean.
    #[test]
    fn every_worker_hears_as_many_as_hear_it() {
        for (topology, workers) in
            Topology::VARIANTS.iter().flat_map(|t| (1..=16).map(|m| (t.clone(), m)))
        {
            let graph = Graph::new(topology, workers);
            for (round, worker) in (0..5).flat_map(|round| (0..workers).map(move |at| (round, at)))
            {
                let hears = |other: &usize| {
                    listed(Graph::sources, graph.clone(), round, *other).contains(&worker)
                };
                let listeners = listed(Graph::listeners, graph.clone(), round, worker);
                assert_eq!(listeners, (0..workers).filter(hears).collect::<Vec<_>>());
                assert_eq!(listeners.len(), listed(Graph::sources, graph.clone(), round, 0).len());
            }
        }
    }
}
