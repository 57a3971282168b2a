//! How a minion watches its host between runs.

use std::time::Duration;

use natron_model::TimeSpan;
use natron_value::Value;

use crate::reader::Reader;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DriftMode {
    Off,
    Report,
    Repair,
}

#[derive(Clone, Copy, Debug)]
pub struct DriftConfig {
    pub mode: DriftMode,
    /// The time between two sweeps.
    pub interval: Duration,
}

pub(crate) fn read(reader: &mut Reader) -> DriftConfig {
    let mode = reader.parsed("drift", |value| match (&value, value.as_str()) {
        // YAML reads a bare `off` as false.
        (Value::Bool(false), _) | (_, Some("off")) => Ok(DriftMode::Off),
        (_, Some("report")) => Ok(DriftMode::Report),
        (_, Some("repair")) => Ok(DriftMode::Repair),
        _ => Err(format!("must be report, repair or off, not {}", value.repr())),
    });
    let interval = reader.optional("drift_interval").map_or(Duration::from_secs(300), |TimeSpan(time)| time);
    if interval < Duration::from_secs(1) {
        reader.refuse("drift_interval", "must be at least a second");
    }
    DriftConfig { mode: mode.unwrap_or(DriftMode::Report), interval }
}
