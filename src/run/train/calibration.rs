//! Measuring a machine file: this machine's hardware, and one worker's costs on a problem.

use std::sync::Arc;

use super::{Problem, Runner};
use crate::core::cluster::{
    Hardware, JobCosts, MachineModel, NANOS_PER_SECOND, PredictionCheck, Work,
};
use crate::core::engine::{Run, measure_hardware};
use crate::core::metrics::{Event, LoadWatch, Observer, Warning, WarningKind};
use crate::core::strategy::Strategy;
use crate::run::settings::{BatchSize, Checked, Config, Group, Lr};
use crate::support::error::{Result, refuse};
use crate::support::machine::{Machine, topology};
use crate::support::text::{counted, roughly};

const BATCHES: [usize; 4] = [1, 8, 32, 128];
const STRATEGIES: [Strategy; 4] =
    [Strategy::SERIAL, Strategy::HOGWILD, Strategy::SYNC, Strategy::ASYNC];
/// Each time is the median of so many runs of so many seconds.
const ROUNDS: usize = 3;
const SECONDS: f64 = 0.2;
/// A job's time does not depend on its step size, so long as the run does not diverge.
const SAFE_LR: f64 = 1e-7;
/// Rows that no cache holds, for the memory's bandwidth.
const STREAMED_ROWS: usize = 1_000_000;
const STREAMED_FLOATS: usize = 96;

impl Problem {
    /// Measures this machine, and what one worker's jobs on this problem cost under `config`'s rule.
    ///
    /// No run of several workers goes into the model. Some are made afterwards, for its
    /// [`check`](MachineModel::check). It needs two idle cores, and takes about 20 seconds.
    pub fn calibrate(&self, config: &Config, observer: &dyn Observer) -> Result<MachineModel> {
        self.plan.check_fits(config)?;
        config.check_calibration()?;
        let mut config = config.clone();
        config.lr = config.lr.filter(|lr| *lr != Lr::Auto).or(Some(Lr::Fixed(SAFE_LR)));
        let given = Runner::new(self, Checked::new(&config)?)?;
        let (cores, rows, batch) =
            (topology().physical_cores, self.data().rows, given.batch_plan.batches[0]);
        let mut batches: Vec<usize> =
            BATCHES.into_iter().chain([batch]).filter(|batch| *batch <= rows).collect();
        batches.sort_unstable();
        batches.dedup();

        let watch = LoadWatch::start();
        let (hardware, bandwidth) = (rounded(measure_hardware()?), bandwidth(cores)?);
        let cases = batches.iter().flat_map(|batch| {
            STRATEGIES.map(|strategy| {
                config.clone().strategy(config.on_threads(strategy)).workers(1).batch(*batch)
            })
        });
        let paces = self.paces(&cases.collect::<Vec<_>>())?;
        let mut costs = Vec::new();
        for (batch, paces) in batches.iter().zip(paces.as_chunks::<4>().0) {
            let [serial, hogwild, sync, lock] =
                paces.map(|seconds| seconds * NANOS_PER_SECOND * *batch as f64 / rows as f64);
            let [merge, update] = self.time_server(
                &Config { method: None, ..config.clone() }
                    .strategy(Strategy::SYNC)
                    .workers(1)
                    .batch(*batch),
            )?;
            costs.push(JobCosts::of(
                *batch,
                [serial, hogwild, sync, lock, merge, update].map(roughly),
            ));
        }
        let parameters_per_row = given.objective.outline().touched_by_a_row();
        let work = Work { description: self.describe_work(&given.plan), parameters_per_row, costs };
        let mut model = MachineModel::new(
            Machine::using(given.plan.kernels.level()).cpu,
            hardware,
            roughly(bandwidth),
            work,
        );

        let checked = if batch == 1 { BatchSize::default() } else { batch.into() };
        let check =
            self.check_predictions(&model, &config.workers(cores.min(rows)), [1.into(), checked])?;
        Arc::make_mut(&mut model.file).check = Some(check);
        if let Some(warning) = watch.and_then(|watch| watch.finish(cores)) {
            observer.on(Event::Warning(&warning));
        }
        Ok(model)
    }

    /// The median seconds per epoch of each case. The cases take turns.
    fn paces(&self, cases: &[Config]) -> Result<Vec<f64>> {
        let mut times = vec![Vec::new(); cases.len()];
        for _ in 0..ROUNDS {
            for (case, times) in cases.iter().zip(&mut times) {
                times.push(
                    Runner::new(self, Checked::new(case)?)?.pace(SECONDS, &())?.seconds_per_epoch,
                );
            }
        }
        Ok(times.into_iter().map(median).collect())
    }

    fn time_server(&self, config: &Config) -> Result<[f64; 2]> {
        let runner = Runner::new(self, Checked::new(config)?)?;
        let (plan, batch_plan) = (&runner.plan, &runner.batch_plan);
        let initial = runner.initial(plan)?;
        let task = runner.task(plan, plan.rule.compiled().expect("it ran under sync"), &initial);
        let step_size = batch_plan.step_size(plan, task.outline.rows, SAFE_LR);
        Run { plan, batch_plan, task: &task, step_size }.time_server()
    }

    fn check_predictions(
        &self,
        model: &MachineModel,
        config: &Config,
        batches: [BatchSize; 2],
    ) -> Result<PredictionCheck> {
        let case = |(strategy, batch): (&Strategy, BatchSize)| {
            config.clone().strategy(*strategy).batch(batch)
        };
        let cases: Vec<Config> = STRATEGIES[1..]
            .iter()
            .filter(|strategy| config.on_threads(**strategy) == **strategy)
            .flat_map(|strategy| batches.map(|batch| case((strategy, batch))))
            .collect();
        let mut errors = Vec::new();
        for (case, real) in cases.iter().zip(self.paces(&cases)?) {
            let simulated = Config { engine: None, ..case.clone().machine(model.clone()) };
            let predicted = Runner::new(self, Checked::new(&simulated)?)?
                .pace(SECONDS / 4.0, &())?
                .seconds_per_epoch;
            errors.push((predicted / real - 1.0).abs());
        }
        Ok(PredictionCheck {
            workers: config.workers.unwrap_or(1),
            cases: cases.len(),
            median_error: roughly(median(errors)),
        })
    }

    fn describe_work(&self, plan: &Checked) -> String {
        let data = self.data();
        let method = Some(&plan.method.method)
            .filter(|method| method.keeps_slopes())
            .map(|method| format!(", --method {method}"))
            .unwrap_or_default();
        let rows = counted(data.rows, if data.sparse { "sparse row" } else { "dense row" });
        format!(
            "{rows} of {}, --model {}, --rule {}{method}",
            counted(data.features, "feature"),
            self.plan.model.kind,
            plan.rule
        )
    }

    /// A warning, if `--machine` has the costs of other work.
    pub(super) fn unlike_calibration(&self, plan: &Checked) -> Option<Warning> {
        let (machine, own) = (plan.machine.as_ref()?, self.describe_work(plan));
        let theirs = Some(&machine.file.work.description).filter(|theirs| **theirs != own)?;
        let message = format!(
            "{machine} has the costs of other work ({theirs}), which are only scaled by the size of a row; for \
             this work ({own}), take \"work\" from sgdlab calibrate"
        );
        Some(Warning::new(WarningKind::Substitution, message))
    }
}

impl Config {
    /// Fails if these settings cannot be calibrated on any data.
    pub(crate) fn check_calibration(&self) -> Result<()> {
        let is_varied = |name: &String| {
            let setting = Self::SETTINGS.iter().find(|setting| setting.name == name);
            name == "total-batch"
                || name != "vector-level"
                    && setting.is_some_and(|setting| {
                        matches!(setting.group, Group::Parallelism | Group::Cluster)
                    })
        };
        if let Some(name) = self.record().keys().find(|name| is_varied(name)) {
            refuse!(
                "calibrate times each strategy on one real worker, so it does not take --{name}"
            );
        } else if let Some(method) = self
            .method
            .as_ref()
            .filter(|method| **method != Default::default() && !method.keeps_slopes())
        {
            refuse!("calibrate times plain SGD, saga and svrg, not --method {method}");
        } else if topology().physical_cores < 2 {
            refuse!("calibrate times the traffic between cores, and this process may use only one");
        }
        [Strategy::HOGWILD, Strategy::SYNC]
            .into_iter()
            .try_for_each(|strategy| self.clone().strategy(self.on_threads(strategy)).check())
    }

    /// The strategy whose costs stand for this one's. SAGA and SVRG send no messages on threads.
    fn on_threads(&self, strategy: Strategy) -> Strategy {
        let keeps_slopes = self.method.as_ref().is_some_and(|method| method.keeps_slopes());
        if keeps_slopes && strategy != Strategy::SERIAL { Strategy::HOGWILD } else { strategy }
    }
}

/// The gigabytes a second at which all the cores together read shuffled rows.
fn bandwidth(cores: usize) -> Result<f64> {
    let data = format!("synth:gaussian:rows={STREAMED_ROWS}:features={}", STREAMED_FLOATS - 1);
    let config = Config::new().set("data", &data)?.set("prep", "none")?.set("optimum", "none")?;
    let config = config.strategy(Strategy::HOGWILD).workers(cores).epochs(9.0);
    let seconds = Problem::load(&config)?.memory_roof(&config)?;
    Ok((STREAMED_ROWS * STREAMED_FLOATS * size_of::<f32>()) as f64 / seconds / 1e9)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2].midpoint(values[(values.len() - 1) / 2])
}

fn rounded(mut hardware: Hardware) -> Hardware {
    let Hardware { transfer_ns, groups, lines_in_flight, lock_ns, barrier_ns, .. } = &mut hardware;
    let in_groups = groups.iter_mut().map(|group| &mut group.transfer_ns);
    for value in [transfer_ns, lines_in_flight, lock_ns, barrier_ns].into_iter().chain(in_groups) {
        *value = roughly(*value);
    }
    hardware
}
