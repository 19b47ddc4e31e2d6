//! What a report's terms and figures mean, in the study's own numbers.

use crate::results::analysis::Analysis;
use crate::results::{RankBy, StudyKind};
use crate::support::text::{counted, significant};

/// The question, if the user gave none.
pub(super) fn question(analysis: &Analysis) -> &'static str {
    match (analysis.manifest.kind, &analysis.manifest.rank_by) {
        (StudyKind::Scale, _) => "Do more workers reach the target sooner?",
        (StudyKind::Staleness, _) => "Which step sizes survive which delays?",
        (_, RankBy::Validation) => "Which settings predict the validation rows best?",
        (_, RankBy::Measure(_)) => "Which settings end lowest?",
        _ => "Which settings reach the target soonest?",
    }
}

/// The name of the figure that shows the answer.
pub(super) fn main_figure(analysis: &Analysis) -> &'static str {
    match (analysis.manifest.kind, &analysis.manifest.rank_by) {
        (StudyKind::Scale, _) => "speed-up",
        (StudyKind::Staleness, _) if analysis.stability.len() > 1 => "delay",
        (StudyKind::Staleness, _) => "stability-1",
        (_, RankBy::Validation) => "held-out",
        _ if analysis.aim().is_some() => "measure",
        _ if analysis.can_compare_seconds() => "gap-seconds",
        _ => "gap-epochs",
    }
}

/// The terms of the answer, each with a sentence that follows it.
pub(super) fn terms(analysis: &Analysis) -> Vec<(&'static str, String)> {
    let (cell, run) = (&analysis.cells[0], &analysis.cells[0].runs[0]);
    let (constant, target) = (significant(run.constant_objective, 5), cell.target_level());
    let zero = match run.optimum {
        Some(optimum) => format!("at the exact optimum, where the training objective is {}", significant(optimum.objective, 5)),
        None => "at the lowest training objective that any run here reached, since the optimum is not known".to_owned(),
    };
    let whose = if analysis.cells.iter().all(|other| other.shares_a_yardstick_with(cell)) {
        String::new()
    } else {
        format!(" Those figures are for {}.", cell.name)
    };
    let mut terms = vec![
        (
            "The gap",
            format!(
                "says how far a model is from the best one. It is 0 {zero}. It is 1 for the best constant prediction, whose objective is {constant}.{whose}"
            ),
        ),
        (
            "The target",
            match cell.target_measure() {
                "gap" => format!(
                    "is a gap of {target}: {}% of the way from that constant to the best model is left.",
                    significant(100.0 * target, 3)
                ),
                _ => format!("is {}.", cell.target_in_words()),
            },
        ),
        (
            "The tail gap",
            "is the mean gap over the last tenth of a run, which is steadier than the final one."
                .to_owned(),
        ),
        (
            "An epoch",
            format!(
                "is {} processed by all the workers together, as many as the training set has. Each figure is the median of {}.",
                counted(run.data.rows, "row"),
                counted(cell.runs.len(), "seed")
            ),
        ),
    ];
    if run.data.label.is_empty() {
        // An objective has no predictions.
        terms.iter_mut().for_each(|(_, text)| {
            *text = text
                .replace("for the best constant prediction", "at the start")
                .replace("that constant", "the start")
                .replace("rows processed", "samples drawn")
                .replace(", as many as the training set has", "");
        });
    }
    let scores: std::collections::BTreeSet<_> =
        analysis.cells.iter().filter_map(|cell| cell.score_name()).collect();
    for score in scores {
        let meaning = if score == "RMSE" {
            "the root of the mean squared error, in the label's units"
        } else {
            "the share of rows that are put in the right class"
        };
        let sets = [(run.data.validation_rows, "validation row"), (run.data.test_rows, "test row")];
        let held: Vec<String> = sets
            .into_iter()
            .filter(|(rows, _)| *rows > 0)
            .map(|(rows, noun)| counted(rows, noun))
            .collect();
        terms.push((
            "The score",
            format!(
                "is the {}: {meaning}. Training never sees the {}, and test rows steer no choice.",
                score,
                held.join(" and the ")
            ),
        ));
    }
    if let Some((series, point)) = analysis
        .scaling
        .iter()
        .map(|series| (series, &series.points[series.last_to_arrive()]))
        .next()
    {
        let example = point.statistical.zip(point.hardware).map(|(epochs, pace)| {
            let [needed, pace, all] = [1.0 / epochs, pace, epochs * pace].map(|factor| significant(factor, 3));
            format!(" For example, {} on {} needs {needed} times the epochs, and runs each epoch {pace} times as fast, so its speed-up is {all}.", series.name, counted(point.workers, "worker"))
        });
        terms.push((
            "The speed-up",
            format!(
                "is the best serial run's time to the target, divided by a parallel run's.{}",
                example.unwrap_or_default()
            ),
        ));
        terms.push(("The four losses", "separate it from the number of workers. Overhead is how much slower one worker is than the serial run. Memory is how much workers slow each other when they share no parameters. Sharing is the further cost of sharing them. Epochs is how many more of those the run needs.".to_owned()));
    }
    if let Some(column) = analysis.stability.first().and_then(|map| map.columns.last()) {
        terms.push(("The delay", format!("of an update is how many others were applied after its worker read the parameters. A delay of {} takes {}.", column.delay, counted(column.delay + 1, "worker"))));
        terms.push(("A stable step size", "gives runs that end with a smaller gap than they began with. Theory's limit is for exact gradients, so the noise of a batch can lower it.".to_owned()));
    }
    terms
}

/// How to read a standard figure of this kind.
pub(super) fn caption(kind: &str) -> &'static str {
    match kind {
        "gap-epochs" => {
            "Lower is better. A line is the median of the seeds, and its band is their range."
        }
        "gap-seconds" => {
            "Lower is better. The clock leaves out loading, tuning and evaluation. The first dot on the target wins: a line may dip below it sooner without staying there."
        }
        "measure" => "The measure that the study aims at. Lower is better.",
        "held-out" => {
            "The score on rows that training saw, and on rows that it did not. Where they part, the model overfits."
        }
        "speed-up" => {
            "Above 1, the workers beat the best serial run. On the ideal line, twice the workers take half the time."
        }
        "losses" => {
            "Each line starts at its number of workers, and falls by each loss in turn to the real speed-up."
        }
        "delay" => {
            "Each dot is the best step size at that delay. The lowest line stands delay best."
        }
        "paths" => "Grey lines join points of equal objective. Each path ends in a dot.",
        "stability" => {
            "Each tile is one delay and one step size. Yellow tiles end closest to the optimum, and grey ones are unstable."
        }
        "step-size" => {
            "Too small a step has not arrived by the end. Too large a step is noisy, or diverges."
        }
        "staleness" => {
            "An update's staleness is how many others were applied after its worker read the parameters. A line further right means staler updates."
        }
        "timeline" => {
            "Each row is a worker, and each block a job: one read, one computation and one message. Its number is its staleness: the updates that were applied meanwhile. Under Hogwild a block is a whole epoch."
        }
        _ => "",
    }
}
