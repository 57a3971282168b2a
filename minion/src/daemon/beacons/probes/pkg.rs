//! The `pkg` beacon.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use natron_config::beacons::Pkg;
use natron_host::Host;
use natron_model::{Call, CallResult};
use natron_value::{Value, map};

use super::{Findings, Probe, call};
use crate::session::Session;

/// The usual interval is a second, and no mirror should be asked that often.
const REFRESH_GAP: Duration = Duration::from_secs(3600);

pub struct Packages {
    settings: Pkg,
    /// Each package's status at the last look.
    statuses: HashMap<String, &'static str>,
    refreshed_at: Option<Instant>,
}

impl Packages {
    pub fn start(session: &Session, settings: Pkg) -> Packages {
        let mut packages = Packages { settings, statuses: HashMap::new(), refreshed_at: None };
        packages.compare(session, &mut Findings::default());
        packages
    }

    /// Reports each package whose status is no longer the known one.
    fn compare(&mut self, session: &Session, findings: &mut Findings) {
        let host = Host::new();
        for name in &self.settings.packages {
            let Some((status, version)) = findings.of(name, read(session, &host, name)) else { continue };
            if self.statuses.insert(name.clone(), status).is_some_and(|last| last != status) {
                findings.add("", map! { "pkg" => name, "version" => version, "status" => status });
            }
        }
    }
}

/// A package's status, and the version that is installed or to be had.
fn read(session: &Session, host: &Host, name: &str) -> CallResult<(&'static str, Value)> {
    let installed = call(session, host, &Call::new("pkg.version").arg(name))?;
    if !installed.is_truthy() {
        return Ok(("not-installed", Value::Null));
    }
    let question = Call { kwargs: map! { "refresh" => false }, ..Call::new("pkg.latest_version").arg(name) };
    let latest = call(session, host, &question)?;
    Ok(if latest.is_truthy() { ("upgrade", latest) } else { ("installed", installed) })
}

impl Probe for Packages {
    fn look(&mut self, session: &Arc<Session>, findings: &mut Findings) -> CallResult<()> {
        if self.settings.refresh && self.refreshed_at.is_none_or(|then| then.elapsed() >= REFRESH_GAP) {
            self.refreshed_at = Some(Instant::now());
            findings.of("pkg.refresh_db", call(session, &Host::new(), &Call::new("pkg.refresh_db")));
        }
        self.compare(session, findings);
        Ok(())
    }

    fn pass_over_run(&mut self, session: &Arc<Session>) -> CallResult<()> {
        self.statuses.clear();
        self.compare(session, &mut Findings::default());
        Ok(())
    }
}
