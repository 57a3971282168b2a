//! The master's settings.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_model::{Diagnostics, TimeSpan};
use natron_value::Map;

use crate::reader::Reader;
use crate::{Common, DEFAULT_PORT, Role, common};

#[derive(Clone, Debug)]
pub struct MasterConfig {
    pub common: Common,
    /// `interface` and `ret_port`.
    pub listen: SocketAddr,
    /// `None` is a SQLite store of this master's own.
    pub database: Option<DatabaseUrl>,
    pub enrolment: crate::EnrolmentConfig,
    /// Whether `pillar_grain_matching: true` is written out, so that changed grains need no approval.
    pub trusts_grains: bool,
    pub max_pending_keys: usize,
    /// The largest file that `cp.push` may send, in MiB. `None` unless `file_recv` is on.
    pub file_recv_max_size: Option<u64>,
    /// Whether this is the master within `natron-ssh`, which has no fleet.
    pub is_for_ssh: bool,
    /// How long a job waits for a minion that gives no sign of life: the default of `-t`.
    pub timeout: Duration,
    /// How often each end of a quiet connection shows that it is alive. Minions follow the master's.
    pub heartbeat_interval: Duration,
    /// How long a finished job is kept. `None` is for ever.
    pub keep_jobs: Option<Duration>,
    /// How long changes and past drift are kept. `None` is for ever.
    pub keep_changes: Option<Duration>,
    /// A minion whose last highstate is older than this is stale. `None` is never.
    pub stale_after: Option<Duration>,
    /// The most render workers at a time. `None` is one per core.
    pub worker_threads: Option<usize>,
    pub render_timeout: Duration,
    pub render_memory_mb: u64,
    pub reactor: crate::ReactorConfig,
    /// The runners that are switched on in `schedule`, each with `schedule_returner` among its returners.
    pub schedule: Vec<crate::ScheduledJob>,
    pub receivers: crate::ReceiversConfig,
    /// `loop_interval`, if `presence_events` is on.
    pub presence_interval: Option<Duration>,
    pub access: crate::AccessConfig,
    /// `None` unless `rest_cherrypy` is set.
    pub api: Option<crate::ApiConfig>,
}

/// It may hold a password, so it does not print.
#[derive(Clone)]
pub struct DatabaseUrl(pub String);

impl std::fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("DatabaseUrl")
    }
}

impl MasterConfig {
    pub fn load(dir: &Path) -> Result<MasterConfig, Diagnostics> {
        MasterConfig::load_with(dir, &Map::new())
    }

    /// `overrides` are settings from the command line.
    pub fn load_with(dir: &Path, overrides: &Map) -> Result<MasterConfig, Diagnostics> {
        let (common, config) = common::load(dir, Role::Master, overrides, read)?;
        let written = common.layers.iter().rev().find_map(|layer| layer.data.get("pillar_grain_matching"));
        let trusts_grains = written.is_some_and(natron_value::Value::is_truthy);
        Ok(MasterConfig { common, trusts_grains, ..config })
    }

    /// Follows the `sdb://` addresses that only templates and functions get, those of scheduled jobs among them.
    pub fn resolve_addresses(&mut self) -> Result<(), Diagnostics> {
        self.common.resolve_addresses(false)?;
        let mut reader = Reader::new(self.common.opts.clone());
        self.schedule = read_schedule(&mut reader);
        reader.finish().map(drop)
    }

    /// Where local clients reach the master.
    pub fn socket_path(&self) -> PathBuf {
        self.common.data_dir.join("master.sock")
    }

    /// Where other users reach it, if they may. It is beside the data folder, which they cannot enter.
    pub fn users_socket_path(&self) -> Option<PathBuf> {
        self.access.admits_other_users().then(|| self.common.data_dir.with_file_name("users.sock"))
    }
}

fn read(reader: &mut Reader) -> MasterConfig {
    let interface = reader.parsed("interface", |value| {
        let text = value.to_string();
        text.trim_matches(['[', ']']).parse::<IpAddr>().map_err(|_| format!("must be an IP address, not '{text}'"))
    });
    reader.switch("strict_arguments", false);
    reader.used.extend(crate::SSH_KEYS);
    // What the master is called, and what it says of itself, in orchestrations.
    reader.optional::<String>("id");
    reader.optional::<natron_value::Map>("grains");
    let port = reader.or("ret_port", DEFAULT_PORT);
    let database = read_database(reader);
    let schedule = read_schedule(reader);
    let mut days = |key, default: u64| {
        let time = reader.optional(key).map_or(Duration::from_secs(default * 86_400), |TimeSpan(time)| time);
        Some(time).filter(|time| !time.is_zero())
    };
    let keep_changes = days("keep_changes", 400);
    let stale_after = days("stale_after", 2);
    let mut seconds = |key, default| reader.optional(key).unwrap_or(Duration::from_secs(default));
    MasterConfig {
        common: Common::default(),
        listen: SocketAddr::new(interface.unwrap_or(Ipv4Addr::UNSPECIFIED.into()), port),
        timeout: seconds("timeout", 15),
        // A minion that has other masters to go to should notice a dead one within ten seconds.
        heartbeat_interval: seconds("heartbeat_interval", if database.is_some() { 2 } else { 10 }),
        keep_jobs: Some(seconds("keep_jobs_seconds", 86_400)).filter(|time| !time.is_zero()),
        keep_changes,
        stale_after,
        render_timeout: seconds("render_timeout", 120),
        render_memory_mb: reader.or("render_memory_mb", 2048),
        worker_threads: reader.optional("worker_threads").filter(|count| *count > 0),
        reactor: crate::reactor::read(reader),
        receivers: crate::receivers::read(reader, &schedule),
        schedule,
        presence_interval: read_presence_interval(reader),
        access: crate::access::read(reader),
        api: crate::api::read(reader),
        database,
        enrolment: crate::enrolment::read(reader),
        trusts_grains: false,
        is_for_ssh: false,
        max_pending_keys: reader.or("max_pending_keys", 1000),
        file_recv_max_size: reader.or("file_recv", false).then_some(reader.or("file_recv_max_size", 100)),
    }
}

fn read_schedule(reader: &mut Reader) -> Vec<crate::ScheduledJob> {
    reader.used.extend(["schedule", "whens"]);
    let returners = crate::python::read_returners(reader, "schedule_returner");
    let crate::Schedule { mut jobs, enabled, problems, .. } = crate::Schedule::within(&reader.opts);
    reader.problems.extend(problems);
    jobs.retain(|job| job.enabled && enabled != Some(false));
    jobs.iter_mut().for_each(|job| job.returners.extend_from_slice(&returners));
    jobs
}

fn read_presence_interval(reader: &mut Reader) -> Option<Duration> {
    let interval = reader.optional("loop_interval").unwrap_or(Duration::from_secs(60));
    let is_on = reader.switch("presence_events", false);
    if is_on && interval < Duration::from_secs(1) {
        reader.refuse("loop_interval", "must be at least 1 second");
    }
    is_on.then_some(interval)
}

fn read_database(reader: &mut Reader) -> Option<DatabaseUrl> {
    // Trees that came from Salt may keep data of their own under this key.
    let url = reader.parsed("database", |value| match value.as_str() {
        Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => Ok(Some(url.to_owned())),
        Some(_) => Err("must be a URL that starts with postgres://".to_owned()),
        None => Ok(None),
    })??;
    // Pillar's templates can read the master's config.
    reader.opts.remove("database");
    Some(DatabaseUrl(url))
}
