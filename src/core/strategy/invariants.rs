//! The coordinator under arbitrary orders of events, against books that are kept apart from it.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::{Coordinator, Fate, Kind, Late, Request, Rounds};

fn strategies() -> impl Strategy<Value = (Kind, usize)> {
    (1..8usize).prop_flat_map(|workers| {
        let kinds = prop_oneof![
            Just(Kind::Hogwild(Default::default())),
            (0..workers).prop_map(|spare| Kind::Sync(Rounds { spare, ..Rounds::ALL })),
            (1..10usize, proptest::option::of(0..5u64)).prop_map(|(buffer, max_staleness)| {
                Kind::Async { buffer, max_staleness, cancels: false, sample: None }
            }),
            (0..4u64).prop_map(|bound| Kind::Ssp { bound }),
        ];
        prop_oneof![1 => Just((Kind::Serial, 1)), 20 => (kinds, Just(workers))]
    })
}

#[derive(Default)]
struct Books {
    /// For each job in flight, the updates that had been applied when it read.
    read_at: Vec<Option<u64>>,
    is_ready: Vec<bool>,
    finished: Vec<u64>,
    held: Vec<usize>,
    updates: u64,
    started: usize,
    /// Jobs applied, dropped or cancelled.
    settled: usize,
}

impl Books {
    fn start(&mut self, coordinator: &mut Coordinator, worker: usize) {
        coordinator.start(worker);
        (self.read_at[worker], self.is_ready[worker]) = (Some(self.updates), false);
        self.started += 1;
    }

    fn arrive(&mut self, coordinator: &mut Coordinator, kind: Kind, worker: usize) {
        let (fate, staleness) = coordinator.propose(worker);
        coordinator.settle(worker, fate);
        assert_eq!(staleness, self.updates - self.read_at[worker].take().unwrap());
        self.finished[worker] += 1;
        let (quorum, most_stale) = match kind {
            Kind::Sync(Rounds { spare, .. }) => (self.finished.len() - spare, None),
            Kind::Async { buffer, max_staleness, .. } => (buffer, max_staleness),
            _ => (1, None),
        };
        assert_eq!(fate == Fate::Drop, most_stale.is_some_and(|most| staleness > most));
        match fate {
            Fate::Drop => self.settled += 1,
            Fate::Hold | Fate::Apply => self.held.push(worker),
        }
        assert_eq!(fate == Fate::Apply, self.held.len() == quorum);
        if fate == Fate::Apply {
            self.settled += self.held.drain(..).count();
            self.updates += 1;
        }
        let is_sync = matches!(kind, Kind::Sync(_));
        assert!(!is_sync || staleness == 0);
        assert!(coordinator.cancelled.is_empty() || (is_sync && fate == Fate::Apply));
        for cancelled in &coordinator.cancelled {
            assert!(self.read_at[*cancelled as usize].take().is_some());
            self.settled += 1;
        }
        assert!(coordinator.released.is_sorted());
        for released in &coordinator.released {
            assert!(!std::mem::replace(&mut self.is_ready[*released as usize], true));
        }
    }

    /// A worker waits exactly when its strategy says that it must.
    fn check(&self, coordinator: &Coordinator, kind: Kind) {
        let slowest = self.finished.iter().min().unwrap();
        for (worker, read_at) in self.read_at.iter().enumerate() {
            let must_wait = match kind {
                Kind::Sync(_) => self.held.contains(&worker),
                Kind::Ssp { bound } => self.finished[worker] - slowest > bound,
                _ => false,
            };
            let states = [must_wait, self.is_ready[worker], read_at.is_some()];
            assert_eq!(states.iter().filter(|holds| **holds).count(), 1, "worker {worker}");
            assert_eq!(coordinator.is_ready(worker), self.is_ready[worker]);
            assert_eq!(coordinator.is_running(worker), read_at.is_some());
        }
        let in_flight = self.read_at.iter().flatten().count() + self.held.len();
        assert_eq!(self.started, self.settled + in_flight);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn jobs_are_settled_once_within_their_bounds_and_someone_can_always_move(
        (kind, workers) in strategies(),
        moves in proptest::collection::vec(any::<Index>(), 300),
    ) {
        let mut coordinator = Coordinator::new(kind.policy(workers), workers, 0);
        let mut books = Books {
            read_at: vec![None; workers],
            is_ready: vec![true; workers],
            finished: vec![0; workers],
            ..Books::default()
        };
        for choice in moves {
            let can_move = |worker: &usize| books.is_ready[*worker] || books.read_at[*worker].is_some();
            let able: Vec<_> = (0..workers).filter(can_move).collect();
            prop_assert!(!able.is_empty(), "deadlock");
            match *choice.get(&able) {
                worker if books.is_ready[worker] => books.start(&mut coordinator, worker),
                worker => books.arrive(&mut coordinator, kind, worker),
            }
            books.check(&coordinator, kind);
        }
        prop_assert!(books.updates > 0);
    }

    #[test]
    fn a_round_counts_only_fresh_jobs_of_its_own_workers(
        (workers, sample, spare, finishes) in (1..8usize, any::<Index>(), any::<Index>(), any::<bool>()),
        moves in proptest::collection::vec(any::<Index>(), 200),
    ) {
        let (sample, late) = (1 + sample.index(workers), if finishes { Late::Finish } else { Late::Cancel });
        let policy = Kind::Sync(Rounds { spare: spare.index(sample), late, sample: Some(sample), ..Rounds::ALL }).policy(workers);
        let (mut coordinator, mut held) = (Coordinator::new(policy, workers, 1), Vec::new());
        for choice in moves {
            let able: Vec<_> = (0..workers).filter(|at| coordinator.is_ready(*at) || coordinator.is_running(*at)).collect();
            prop_assert!(!able.is_empty() && !coordinator.is_deadlocked());
            let worker = *choice.get(&able);
            let is_drawn = coordinator.round().contains(&(worker as u32));
            if coordinator.is_ready(worker) {
                prop_assert!(is_drawn);
                coordinator.start(worker);
                continue;
            }
            let (fate, staleness) = coordinator.propose(worker);
            coordinator.settle(worker, fate);
            prop_assert_eq!(fate == Fate::Drop, staleness > 0);
            prop_assert!(!finishes || coordinator.cancelled.is_empty());
            prop_assert!(finishes || staleness == 0);
            if fate != Fate::Drop {
                prop_assert!(is_drawn && !held.contains(&worker));
                held.push(worker);
            }
            if fate == Fate::Apply {
                prop_assert_eq!(std::mem::take(&mut held).len(), policy.quorum);
            }
        }
    }

    #[test]
    fn a_method_can_stop_any_workers_and_deadlock_is_known_exactly(
        (kind, workers) in strategies(),
        moves in proptest::collection::vec(any::<(Index, Option<(Index, bool)>)>(), 100),
    ) {
        let mut coordinator = Coordinator::new(kind.policy(workers), workers, 0);
        let (mut stopped, mut may_start) = (vec![false; workers], vec![true; workers]);
        for (choice, request) in moves {
            let can_move = |worker: &usize| coordinator.is_ready(*worker) || coordinator.is_running(*worker);
            let able: Vec<_> = (0..workers).filter(can_move).collect();
            prop_assert_eq!(able.is_empty(), coordinator.is_deadlocked());
            prop_assert!(able.iter().all(|worker| !stopped[*worker]));
            if able.is_empty() {
                prop_assert!(stopped.contains(&true));
                break;
            }
            let worker = *choice.get(&able);
            if coordinator.is_ready(worker) {
                prop_assert!(std::mem::take(&mut may_start[worker]), "it was never released");
                coordinator.start(worker);
                continue;
            }
            coordinator.settle(worker, coordinator.propose(worker).0);
            if let Some((named, restarts)) = request {
                let worker = named.index(workers);
                let was_running = coordinator.is_running(worker);
                coordinator.obey([Request { worker, restarts }].into_iter());
                prop_assert!(!was_running || coordinator.cancelled.contains(&(worker as u32)));
                stopped[worker] = !restarts;
            }
            coordinator.released.iter().for_each(|worker| may_start[*worker as usize] = true);
        }
    }
}
