//! A user's code gets as much stack on sgdlab's threads as on a program's main thread.

use std::hint::black_box;
use std::thread;

use sgdlab::{AnyModel, Batch, Config, Model, Problem, Shape, Study, StudyKind};

/// Fits the labels' mean, and takes 6 MiB of stack in every call.
struct Deep;

#[inline(never)]
fn go_deep() {
    black_box(&mut [const { std::mem::MaybeUninit::<u8>::uninit() }; 6 << 20]);
}

impl Model for Deep {
    fn shape(&self) -> Shape {
        Shape::dense(1)
    }

    fn gradient(&self, batch: Batch<'_>, w: &[f32], _slots: &[u32], g: &mut [f32]) {
        go_deep();
        batch.rows().for_each(|row| g[0] += (w[0] - row.label) / batch.size() as f32);
    }

    fn loss_sum(&self, batch: Batch<'_>, w: &[f32]) -> f64 {
        go_deep();
        batch.rows().map(|row| f64::from(w[0] - row.label).powi(2) / 2.0).sum()
    }

    fn predict(&self, batch: Batch<'_>, w: &[f32], out: &mut Vec<f32>) {
        out.extend(batch.rows().map(|_| w[0]));
    }
}

#[test]
fn a_model_has_a_main_threads_stack_in_tuning_workers_and_studies() {
    const DATA: &str = "synth:gaussian:rows=3000:features=1";
    let work = || -> sgdlab::Result<()> {
        let model = AnyModel::new("deep", |_| Deep);
        let config = Config::new().set("data", DATA)?.model(model.clone()).batch(500).epochs(1.0);
        let problem = Problem::load(&config)?;
        problem.check_gradient()?;
        problem.train(&config)?;
        problem.train(&config.lr(0.1).set("strategy", "sync")?.set("workers", "2")?)?;
        let study = Study::new(StudyKind::Compare).with_model(model)?.version("1").repeats(2)?;
        let settings = [("data", DATA), ("model", "deep"), ("engine", "sim"), ("batch", "500")];
        let study = settings.iter().try_fold(study, |study, (name, text)| study.set(name, text))?;
        study.execute(tempfile::tempdir().unwrap().path(), &()).map(drop)
    };
    thread::Builder::new().stack_size(8 << 20).spawn(work).unwrap().join().unwrap().unwrap();
}
