//! A beacon of the tree's `_beacons`, or of an installed Salt.

use std::sync::Arc;

use natron_config::beacons::{Beacon, without};
use natron_model::{CallError, CallResult};
use natron_python::BeaconStep;
use natron_value::{Value, map};

use super::{Findings, Probe};
use crate::python;
use crate::session::Session;

/// The settings that are meant for the minion, and that the beacon does not get.
const OWN_SETTINGS: [&str; 3] = ["interval", "disable_during_state_run", "enabled"];

pub struct InPython {
    module: String,
    config: Vec<Value>,
    /// Whether it has been called, and may hold something that it has to close.
    is_open: bool,
}

impl InPython {
    pub fn new(beacon: &Beacon) -> InPython {
        let mut config = without(&beacon.written, &OWN_SETTINGS);
        config.push(map! { "_beacon_name" => &beacon.name }.into());
        InPython { module: beacon.module.clone(), config, is_open: false }
    }
}

impl Probe for InPython {
    fn look(&mut self, session: &Arc<Session>, findings: &mut Findings) -> CallResult<()> {
        self.is_open = true;
        let events = match python::beacon(session, &self.module, BeaconStep::Beacon, &self.config)? {
            Value::List(events) => events,
            nothing if !nothing.is_truthy() => Vec::new(),
            other => return Err(CallError::Failed(format!("it must return a list of events, not {}", other.kind()))),
        };
        for event in events {
            let Value::Map(mut data) = event else {
                return Err(CallError::Failed(format!("each of its events must be a mapping, not {}", event.kind())));
            };
            findings.add(data.remove("tag").map(|tag| tag.to_string()).unwrap_or_default(), data);
        }
        Ok(())
    }

    /// Closing drops what the beacon has queued up.
    fn close(&mut self, session: &Arc<Session>) -> CallResult<()> {
        if std::mem::take(&mut self.is_open) {
            python::beacon(session, &self.module, BeaconStep::Close, &self.config)?;
        }
        Ok(())
    }

    fn is_built_in(&self) -> bool {
        false
    }
}
