//! One run's result, for people.

use std::io::{self, Write};

use serde_json::Value;

use super::curve;
use crate::core::metrics::traced;
use crate::support::text::{counted, duration, figure, percent, printable, significant};
use crate::{Config, Network, Outcome, Staleness, Stop, TestScore, WarningKind};

/// Settings that are worth stating even at their defaults.
const ALWAYS_SHOWN: [&str; 6] = ["model", "rule", "schedule", "batch", "strategy", "workers"];
/// Settings that other lines cover.
const SHOWN_ELSEWHERE: [&str; 7] =
    ["target", "measure", "data", "label", "prep", "lr", "target-gap"];

pub fn write(out: &mut dyn Write, outcome: &Outcome, given: &[&str]) -> io::Result<()> {
    let lines = [
        ("data", Some(data(outcome))),
        ("settings", Some(settings(outcome, given))),
        ("step size", step_size(outcome)),
        ("stopped", Some(stopped(outcome))),
        ("objective", Some(objective(outcome))),
        ("gap", gap(outcome)),
        ("target", target(outcome)),
        ("measured", measured(outcome)),
        ("validated", validated(outcome)),
        ("test", outcome.end.test.map(|own| score(own, outcome.data.test_rows))),
        ("staleness", outcome.staleness.as_ref().map(staleness)),
        (
            "groups",
            outcome.largest_group.map(|share| {
                format!(
                    "the largest has {} of the steps, so the speed-up is at most {}",
                    percent(share),
                    figure(share.recip())
                )
            }),
        ),
        ("updates", shares(outcome)),
        ("sent", sent(outcome)),
        (
            "shards",
            outcome.heterogeneity.map(|spread| {
                format!(
                    "heterogeneity {}: the variance of the shards' gradients at the optimum",
                    figure(spread)
                )
            }),
        ),
        ("network", outcome.network.as_ref().map(network)),
        ("simulate", outcome.network.as_ref().map(Network::simulator_flags)),
        (
            "machine",
            outcome.predicted.as_ref().map(|predicted| {
                format!("{} ({})", printable(&predicted.machine), predicted.label())
            }),
        ),
        ("not timed", Some(off_clock(outcome))),
    ];
    let advice = outcome.advice.iter().map(|advice| ("advice", Some(advice.clone())));
    for (heading, line) in lines.into_iter().chain(advice) {
        if let Some(line) = line {
            writeln!(out, "{heading:>9}  {line}")?;
        }
    }
    curve::draw(out, &outcome.trace)
}

fn setting(outcome: &Outcome, name: &str) -> Option<String> {
    Some(match outcome.config.get(name)? {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    })
}

fn data(outcome: &Outcome) -> String {
    let (data, source) = (&outcome.data, setting(outcome, "data").unwrap_or_default());
    let (rows, features) = (counted(data.rows, "row"), counted(data.features, "feature"));
    if data.label.is_empty() {
        return format!(
            "{source}: an objective of {}, with {} to an epoch",
            counted(data.features, "parameter"),
            counted(data.rows, "sample")
        );
    }
    let origin =
        if data.synthetic { "synthetic".to_owned() } else { format!("label in {}", data.label) };
    format!(
        "{source} ({origin}): {rows}, {features}, {}prep {}",
        if data.sparse { "sparse, " } else { "" },
        data.prep
    )
}

fn settings(outcome: &Outcome, given: &[&str]) -> String {
    let is_shown = |name: &&str| ALWAYS_SHOWN.contains(name) || given.contains(name);
    let names = Config::SETTINGS.iter().map(|setting| setting.name);
    let shown = names.filter(is_shown).filter(|name| !SHOWN_ELSEWHERE.contains(name));
    let spell = |name: &str| match setting(outcome, name)?.as_str() {
        "true" => Some(name.to_owned()),
        value => Some(format!("{name} {value}")),
    };
    shown.filter_map(spell).collect::<Vec<_>>().join(", ")
}

fn step_size(outcome: &Outcome) -> Option<String> {
    let lr = significant(outcome.lr?, 6);
    let Some(tuning) = &outcome.tuning else { return Some(lr) };

    let lr = tuning
        .intercept_step
        .map_or(lr.clone(), |factor| format!("{lr} with --intercept-step {factor}"));
    let trials = counted(tuning.trials.len(), "trial");
    let aim = match tuning.tuned_for.as_str() {
        "final" => "final objective",
        "target" => "epochs to the target",
        "validation" => "validation loss",
        measure => measure,
    };
    let cost = format!("{} epochs in {}", figure(tuning.epochs), duration(tuning.seconds));
    Some(format!("{lr}, tuned for {aim} by {trials} ({cost})"))
}

fn stopped(outcome: &Outcome) -> String {
    let why = match outcome.stop {
        Stop::Epochs => "finished".to_owned(),
        Stop::Target => "at the target".to_owned(),
        Stop::Tolerance if outcome.end.gap.is_some() && outcome.to_target.is_none() => {
            "no longer improving, short of the target".to_owned()
        }
        Stop::Tolerance => "converged".to_owned(),
        Stop::Updates => "all its updates were made".to_owned(),
        Stop::Left => "every worker has left".to_owned(),
        Stop::EarlyStop => "the validation loss stopped falling".to_owned(),
        Stop::Time if !outcome.config.contains_key("epochs") => "finished".to_owned(),
        Stop::Time => "out of time".to_owned(),
        other => other.to_string(),
    };
    let end = &outcome.end;
    let (epochs, updates) = (significant(end.epoch, 4), counted(end.updates, "update"));
    let kept =
        end.best_epoch.map(|epoch| format!("; kept the model of epoch {}", significant(epoch, 4)));
    format!(
        "{why}: epoch {epochs}, {updates}, {}{}",
        on_clock(outcome, end.seconds),
        kept.unwrap_or_default()
    )
}

fn objective(outcome: &Outcome) -> String {
    let reached = significant(outcome.end.objective, 6);
    let reached = outcome.end.nonzeros.iter().fold(reached, |text, count| {
        format!("{text}, with {}", counted(*count, "non-zero weight"))
    });
    match outcome.optimum {
        Some(optimum) => format!("{reached} (optimum {})", significant(optimum.objective, 6)),
        None => format!("{reached} (no optimum is known)"),
    }
}

fn gap(outcome: &Outcome) -> Option<String> {
    let (gap, tail) = (figure(outcome.end.gap?), figure(outcome.end.tail_gap?));
    let one = if outcome.data.label.is_empty() { "the start" } else { "a constant prediction" };
    Some(format!("{gap} (tail {tail}), where 0 is the optimum and 1 {one}"))
}

fn measured(outcome: &Outcome) -> Option<String> {
    let (names, last) = (setting(outcome, "measure")?, outcome.trace.len() - 1);
    let spell = |name| {
        Some(format!("{name} {}", figure(traced(&outcome.trace, &outcome.logged, last, name)?)))
    };
    Some(names.split(',').filter_map(spell).collect::<Vec<_>>().join(", "))
}

fn target(outcome: &Outcome) -> Option<String> {
    let target = setting(outcome, "target")
        .or_else(|| outcome.end.gap.and(setting(outcome, "target-gap")))?;
    let arrival = outcome.to_target.map_or("not reached".to_owned(), |reached| {
        format!(
            "reached at epoch {}, after {}",
            figure(reached.epoch),
            on_clock(outcome, reached.seconds)
        )
    });
    Some(format!("{target} {arrival}"))
}

fn validated(outcome: &Outcome) -> Option<String> {
    let loss = outcome.end.validation_loss.map(|loss| format!("loss {}, ", significant(loss, 5)));
    Some(loss.unwrap_or_default() + &score(outcome.end.validation?, outcome.data.validation_rows))
}

fn score(score: TestScore, rows: usize) -> String {
    let digits = if let TestScore::Rmse(_) = score { 5 } else { 4 };
    format!("{} {} on {}", score.name(), significant(score.value(), digits), counted(rows, "row"))
}

fn staleness(staleness: &Staleness) -> String {
    let spread = &staleness.distribution;
    let mut line = format!(
        "mean {}, median {}, p99 {}, max {}",
        figure(spread.mean),
        spread.p50,
        spread.p99,
        spread.max
    );
    if staleness.sampled {
        line += " (sampled)";
    }
    let counts = [
        (staleness.dropped, "dropped job"),
        (staleness.cancelled, "cancelled job"),
        (staleness.lost, "lost job"),
        (staleness.retries.unwrap_or(0), "failed swap"),
    ];
    for (count, noun) in counts.into_iter().filter(|(count, _)| *count > 0) {
        line += &format!("; {}", counted(count, noun));
    }
    if let Some(share) = staleness.absent {
        line += &format!("; workers were absent {} of the time", percent(share));
    }
    for (share, what) in
        [(staleness.lost_writes, "writes were lost"), (staleness.torn_reads, "reads were torn")]
    {
        line.extend(share.map(|share| format!("; {}% of {what}", significant(100.0 * share, 2))));
    }
    line + &staleness
        .waiting
        .map(|share| format!("; workers waited {} of the time", percent(share)))
        .unwrap_or_default()
}

/// Where a cluster is described, each worker's share of the updates, or the range of those.
fn shares(outcome: &Outcome) -> Option<String> {
    setting(outcome, "cluster").or(setting(outcome, "availability"))?;
    let shares: Vec<f64> =
        outcome.staleness.as_ref()?.workers.iter().filter_map(|worker| worker.share).collect();
    let [least, most] =
        [f64::min, f64::max].map(|extreme| shares.iter().copied().reduce(extreme).map(percent));
    Some(match shares.len() {
        1..=12 => format!(
            "each worker's share: {}",
            shares.into_iter().map(percent).collect::<Vec<_>>().join(", ")
        ),
        _ => format!("a worker's share is from {} to {}", least?, most?),
    })
}

fn sent(outcome: &Outcome) -> Option<String> {
    let last = outcome.trace.last()?;
    let mut line = crate::support::text::bytes(last.bytes.filter(|bytes| *bytes > 0)?);
    if let Some(bytes) = outcome.to_target.and_then(|reached| reached.bytes) {
        line += &format!(", of which {} to the target", crate::support::text::bytes(bytes as u64));
    }
    if let Some(consensus) = last.consensus {
        line += &format!("; consensus {}: the variance of the workers' models", figure(consensus));
    }
    Some(line)
}

fn network(network: &Network) -> String {
    let [computing, communicating, waiting] =
        [network.computing, network.communicating, network.waiting].map(duration);
    let (ranks, sent) =
        (counted(network.ranks, "rank"), crate::support::text::bytes(network.bytes_sent));
    format!(
        "{ranks} sent {sent}; a worker spent {computing} computing, {communicating} communicating, {waiting} waiting"
    )
}

/// Seconds on the run's clock, with any caveat on them.
fn on_clock(outcome: &Outcome, seconds: f64) -> String {
    let is_crowded =
        outcome.warnings.iter().any(|warning| warning.kind == WarningKind::Oversubscribed);
    let caveats = [
        (outcome.predicted.is_some(), " (predicted)"),
        (outcome.simulated, " (simulated)"),
        (outcome.config.contains_key("replay"), " (as recorded)"),
        (is_crowded, " (more threads than cores)"),
    ];
    duration(seconds)
        + caveats.iter().find(|(applies, _)| *applies).map_or("", |(_, caveat)| caveat)
}

fn off_clock(outcome: &Outcome) -> String {
    let spent = outcome.overheads;
    let parts = [
        ("loading", spent.loading),
        ("optimum", spent.optimum),
        ("tuning", spent.tuning),
        ("trace", spent.evaluation),
    ];
    let spell = |(what, seconds): (&str, f64)| {
        (seconds > 0.0).then(|| format!("{what} {}", duration(seconds)))
    };
    parts.into_iter().filter_map(spell).collect::<Vec<_>>().join(", ")
}
