//! Following a record's order.

use super::Simulation;
use crate::core::metrics::{EventKind, Record, Stop};
use crate::support::error::{Error, Result};

/// The strategy's own state machine checks every event, so a record that does not fit is refused.
pub(super) fn follow(simulation: &mut Simulation<'_, '_>, record: &Record) -> Result<()> {
    simulation.server.stats.is_untimed = true;
    let epoch_rows = simulation.control.monitor.grid.epoch_rows as f64;
    let sample = |simulation: &mut Simulation<'_, '_>| {
        simulation
            .sample(record.seconds_at(simulation.server.aggregator.rows() as f64 / epoch_rows))
    };
    let mut cancellations = Vec::new().into_iter();
    for (at, (kind, worker)) in record.content.events.iter().enumerate() {
        if simulation.is_over() {
            return Ok(());
        }
        let coordinator = &simulation.server.coordinator;
        match (kind, cancellations.next()) {
            (EventKind::Cancellation, Some(due)) if due as usize == worker => {}
            (EventKind::Start, None) if coordinator.is_ready(worker) => simulation.start(worker)?,
            (EventKind::Arrival, None) if coordinator.is_running(worker) => {
                let rows = simulation.server.aggregator.rows() as f64;
                simulation.deliver(worker, record.seconds_at(rows / epoch_rows))?;
                cancellations = simulation.server.coordinator.cancelled.clone().into_iter();
                if simulation.is_sample_due() {
                    sample(simulation)?;
                }
            }
            _ => {
                let cause = format!("worker {worker} cannot do that under the record's strategy");
                return Err(Error::data(format!("{record}, event {}", at + 1), cause));
            }
        }
    }
    let (reached, recorded) =
        (simulation.server.aggregator.rows() as f64 / epoch_rows, record.last_epoch());
    if reached < recorded && !simulation.is_over() {
        let cause = format!(
            "this record is cut short: its events end at epoch {reached:.3}, and its run at \
             {recorded:.3}"
        );
        return Err(Error::data(record, cause));
    }
    simulation.control.monitor.stop_for(Stop::Epochs);
    sample(simulation)?;
    Ok(())
}
