//! The `service` beacon.

use std::sync::Arc;
use std::time::Instant;

use natron_config::beacons::Service;
use natron_host::Host;
use natron_model::{Call, CallResult};
use natron_value::{Value, map};

use super::{Findings, Probe, call};
use crate::session::Session;

pub struct Services(Vec<Watched>);

struct Watched {
    settings: Service,
    /// What `service.status` last said. For a pattern that is a mapping.
    status: Option<Value>,
    /// When the status changed, if that has yet to be reported.
    changed_at: Option<Instant>,
}

impl Services {
    pub fn start(session: &Session, services: Vec<Service>) -> Services {
        let watch = |settings| {
            let mut service = Watched { settings, status: None, changed_at: None };
            // A change before the first look is then one too.
            if !service.settings.emit_at_startup {
                service.status = service.read(session).ok();
            }
            service
        };
        Services(services.into_iter().map(watch).collect())
    }
}

impl Watched {
    fn read(&self, session: &Session) -> CallResult<Value> {
        call(session, &Host::new(), &Call::new("service.status").arg(&self.settings.name))
    }

    fn is_news(&mut self, status: &Value, now: Instant) -> bool {
        let Service { on_change_only, emit_at_startup, delay, is_running_state, .. } = self.settings;
        if self.status.replace(status.clone()).map_or(emit_at_startup, |last| last != *status) {
            self.changed_at = Some(now);
        }
        let has_changed = self.changed_at.take_if(|changed_at| now.duration_since(*changed_at) >= delay).is_some();
        (has_changed || !on_change_only) && is_running_state.is_none_or(|wanted| *status == Value::Bool(wanted))
    }
}

impl Probe for Services {
    fn look(&mut self, session: &Arc<Session>, findings: &mut Findings) -> CallResult<()> {
        for service in &mut self.0 {
            let Some(status) = findings.of(&service.settings.name, service.read(session)) else { continue };
            if !service.is_news(&status, Instant::now()) {
                continue;
            }
            let Service { name, unclean_shutdown, .. } = &service.settings;
            let mut details = map! { "running" => &status };
            if let Some(file) = unclean_shutdown.as_ref().filter(|_| !status.is_truthy()) {
                details.insert("uncleanshutdown", file.exists());
            }
            findings.add(name, map! { name => details, "service_name" => name });
        }
        Ok(())
    }

    fn pass_over_run(&mut self, session: &Arc<Session>) -> CallResult<()> {
        for service in self.0.iter_mut().filter(|service| service.status.is_some()) {
            let status = Some(service.read(session)?);
            if status != service.status {
                service.status = status;
                service.changed_at = None;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Which looks, a second apart, give an event.
    fn news(adjust: impl FnOnce(&mut Service)) -> [u8; 8] {
        let mut settings = Service {
            name: "web".to_owned(),
            on_change_only: true,
            emit_at_startup: true,
            delay: Duration::ZERO,
            unclean_shutdown: None,
            is_running_state: None,
        };
        adjust(&mut settings);
        let mut service = Watched { settings, status: None, changed_at: None };
        let mut now = Instant::now();
        [true, true, false, true, false, false, false, false].map(|is_running| {
            now += Duration::from_secs(1);
            service.is_news(&is_running.into(), now).into()
        })
    }

    #[test]
    fn a_service_is_news_as_its_settings_say() {
        assert_eq!(news(|it| it.on_change_only = false), [1; 8]);
        assert_eq!(news(|_| ()), [1, 0, 1, 1, 1, 0, 0, 0]);
        assert_eq!(news(|it| it.emit_at_startup = false), [0, 0, 1, 1, 1, 0, 0, 0]);
        assert_eq!(news(|it| it.is_running_state = Some(false)), [0, 0, 1, 0, 1, 0, 0, 0]);
        assert_eq!(news(|it| it.delay = Duration::from_secs(2)), [0, 0, 0, 0, 0, 0, 1, 0]);
    }
}
