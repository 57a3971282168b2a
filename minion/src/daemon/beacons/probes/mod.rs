//! What each kind of beacon looks at.

mod gauges;
mod in_python;
mod inotify;
mod log;
mod pkg;
mod service;

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use natron_config::beacons::{Beacon, BuiltInBeacon};
use natron_engine::Executor;
use natron_host::Host;
use natron_model::{Call, CallResult};
use natron_value::{Map, Value};

use crate::session::Session;

/// What one look has found.
#[derive(Default)]
pub struct Findings {
    /// Each with the end of its tag.
    pub events: Vec<(String, Map)>,
    /// What could not be looked at. It costs no other finding.
    pub problems: Vec<String>,
}

impl Findings {
    fn add(&mut self, tag: impl Into<String>, data: Map) {
        self.events.push((tag.into(), data));
    }

    /// Notes a failure as a problem with its subject.
    fn of<T>(&mut self, subject: impl std::fmt::Display, attempt: CallResult<T>) -> Option<T> {
        attempt.map_err(|error| self.problems.push(format!("{subject}: {error}"))).ok()
    }
}

pub trait Probe {
    /// Is called once in each interval.
    fn look(&mut self, session: &Arc<Session>, findings: &mut Findings) -> CallResult<()>;

    /// Is called when a state run pauses the beacon, when the tree's Python changes, and at the end.
    fn close(&mut self, _: &Arc<Session>) -> CallResult<()> {
        Ok(())
    }

    /// No state run has happened since the last call of this or of [`Probe::pass_over_run`].
    fn note_calm(&mut self) {}

    /// A state run has ended, and what it has changed must not be reported.
    fn pass_over_run(&mut self, _: &Arc<Session>) -> CallResult<()> {
        Ok(())
    }

    /// Whether it knows by itself which changes fell into a state run.
    fn tells_runs_apart(&self) -> bool {
        false
    }

    /// Becomes readable when there is something for [`Probe::take_in`].
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Keeps what has happened for the next look.
    fn take_in(&mut self) {}

    fn is_built_in(&self) -> bool {
        true
    }
}

/// Without `built_in`, the beacon is in Python.
pub fn start(session: &Arc<Session>, beacon: &Beacon, built_in: Option<BuiltInBeacon>) -> CallResult<Box<dyn Probe>> {
    let Some(built_in) = built_in else { return Ok(Box::new(in_python::InPython::new(beacon))) };
    Ok(match built_in {
        BuiltInBeacon::CertInfo(files) => Box::new(gauges::Certificates(files)),
        BuiltInBeacon::DiskUsage(limits) => Box::new(gauges::Disks(limits)),
        BuiltInBeacon::Inotify(settings) => {
            let runs_in = beacon.disable_during_state_run.then_some(session.job.data_dir.as_path());
            Box::new(inotify::Files::start(settings, runs_in)?)
        }
        BuiltInBeacon::Load(settings) => Box::new(gauges::Averages::new(settings)),
        BuiltInBeacon::Log(settings) => Box::new(log::Lines::start(settings)),
        BuiltInBeacon::MemUsage(limit) => Box::new(gauges::Memory(limit)),
        BuiltInBeacon::Pkg(settings) => Box::new(pkg::Packages::start(session, settings)),
        BuiltInBeacon::Ps(wanted) => Box::new(gauges::Processes(wanted)),
        BuiltInBeacon::Service(services) => Box::new(service::Services::start(session, services)),
        BuiltInBeacon::Status(queries) => Box::new(gauges::Status(queries)),
    })
}

/// Calls a function. A `Host` keeps what it has read, so each look needs a new one.
fn call(session: &Session, host: &Host, call: &Call) -> CallResult<Value> {
    Ok(session.call_on(host, call)?.value)
}
