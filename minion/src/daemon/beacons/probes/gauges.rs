//! The beacons that take a reading, and compare it with a limit: `cert_info`, `diskusage`, `load`, `memusage`, `ps` and
//! `status`.

use std::cmp::Ordering;
use std::sync::Arc;

use jiff::Timestamp;
use natron_config::beacons::{CertificateFile, Load, StatusQuery};
use natron_domains::beacon::readings;
use natron_host::Host;
use natron_model::{Call, CallError, CallResult};
use natron_regex::Regex;
use natron_value::{Map, Value, map};

use super::{Findings, Probe, call};
use crate::session::Session;

pub struct Certificates(pub Vec<CertificateFile>);

impl Probe for Certificates {
    fn look(&mut self, _: &Arc<Session>, findings: &mut Findings) -> CallResult<()> {
        let host = Host::new();
        let mut due = Vec::new();
        for CertificateFile { path, notify_days } in &self.0 {
            let summary = findings.of(path.display(), readings::summarise_certificate(&host, path));
            due.extend(summary.filter(|it| *notify_days < 0 || it.days_left <= *notify_days).map(|it| it.details));
        }
        if !due.is_empty() {
            findings.add("", map! { "certificates" => due });
        }
        Ok(())
    }
}

pub struct Disks(pub Vec<(Regex, f64)>);

impl Probe for Disks {
    fn look(&mut self, _: &Arc<Session>, findings: &mut Findings) -> CallResult<()> {
        let mounts = readings::mount_points(&Host::new())?;
        for (pattern, limit) in &self.0 {
            let matching: Vec<_> = mounts.iter().filter(|mount| pattern.is_at_start(mount) == Ok(true)).collect();
            if matching.is_empty() {
                findings.problems.push(format!("no mount point matches '{}'", pattern.as_str()));
            }
            for mount in matching {
                if let Some(used) = findings.of(mount, readings::disk_percent(mount)).filter(|used| used >= limit) {
                    findings.add("", map! { "diskusage" => used, "mount" => mount });
                }
            }
        }
        Ok(())
    }
}

pub struct Memory(pub f64);

impl Probe for Memory {
    fn look(&mut self, _: &Arc<Session>, findings: &mut Findings) -> CallResult<()> {
        let used = readings::memory_percent(&Host::new())?;
        if used >= self.0 {
            findings.add("", map! { "memusage" => used });
        }
        Ok(())
    }
}

pub struct Processes(pub Vec<(String, bool)>);

impl Probe for Processes {
    fn look(&mut self, _: &Arc<Session>, findings: &mut Findings) -> CallResult<()> {
        let names = readings::process_names(&Host::new())?;
        for (name, is_running) in self.0.iter().filter(|(name, is_running)| names.contains(name) == *is_running) {
            findings.add("", map! { name => if *is_running { "Running" } else { "Stopped" } });
        }
        Ok(())
    }
}

pub struct Averages {
    settings: Load,
    /// Whether each average was below, within or above its range at the last look.
    last: Option<[Ordering; 3]>,
}

impl Averages {
    pub fn new(settings: Load) -> Averages {
        Averages { settings, last: None }
    }

    fn is_news(&mut self, averages: [f64; 3]) -> bool {
        let Load { ranges, on_change_only, emit_at_startup } = &self.settings;
        let sides = std::array::from_fn(|index| match &ranges[index] {
            Some(range) if averages[index] < *range.start() => Ordering::Less,
            Some(range) if averages[index] > *range.end() => Ordering::Greater,
            _ => Ordering::Equal,
        });
        let last = self.last.replace(sides);
        let is_outside = sides.iter().any(|side| side.is_ne());
        match last {
            _ if !on_change_only => is_outside,
            None => is_outside && *emit_at_startup,
            Some(last) => sides.iter().zip(last).any(|(side, last)| side.is_ne() && *side != last),
        }
    }
}

impl Probe for Averages {
    fn look(&mut self, _: &Arc<Session>, findings: &mut Findings) -> CallResult<()> {
        let averages = readings::load_averages(&Host::new())?;
        if self.is_news(averages) {
            findings.add("", Load::AVERAGES.into_iter().zip(averages).collect());
        }
        Ok(())
    }
}

pub struct Status(pub Vec<StatusQuery>);

impl Probe for Status {
    fn look(&mut self, session: &Arc<Session>, findings: &mut Findings) -> CallResult<()> {
        let time = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.6f").to_string();
        let host = Host::new();
        let mut data = Map::new();
        for StatusQuery { function, items } in &self.0 {
            let name = format!("status.{function}");
            let chosen = call(session, &host, &Call::new(&name)).and_then(|answer| choose(answer, items));
            data.insert(function, findings.of(name, chosen).unwrap_or_else(|| Map::new().into()));
        }
        findings.add(time, map! { "data" => data });
        Ok(())
    }
}

fn choose(answer: Value, items: &[Value]) -> CallResult<Value> {
    if items.contains(&"all".into()) {
        return Ok(answer);
    }
    let pick = |item: &Value| {
        let found = match &answer {
            Value::Map(by_key) => by_key.get(item),
            other => item.to_string().parse().ok().and_then(|index: usize| other.as_list()?.get(index)),
        };
        Ok((item.clone(), found.cloned().ok_or_else(|| CallError::failed(format!("it has no item '{item}'")))?))
    };
    Ok(items.iter().map(pick).collect::<CallResult<Map>>()?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_is_news_when_it_leaves_its_range() {
        let news = |on_change_only, emit_at_startup| {
            let ranges = [Some(1.0..=2.0), None, None];
            let mut averages = Averages::new(Load { ranges, on_change_only, emit_at_startup });
            [3.0, 4.0, 2.0, 2.5, 0.5, 0.4].map(|load| u8::from(averages.is_news([load, 9.0, 9.0])))
        };
        assert_eq!(news(false, false), [1, 1, 0, 1, 1, 1]);
        assert_eq!(news(true, true), [1, 0, 0, 1, 1, 0]);
        assert_eq!(news(true, false), [0, 0, 0, 1, 1, 0]);
    }
}
