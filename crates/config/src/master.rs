//! The master's settings.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_model::Diagnostics;

use crate::reader::Reader;
use crate::{Common, DEFAULT_PORT, Role, common};

#[derive(Clone, Debug)]
pub struct MasterConfig {
    pub common: Common,
    /// `interface` and `ret_port`.
    pub listen: SocketAddr,
    pub auto_accept: bool,
    pub max_pending_keys: usize,
    /// How long a job waits for a minion that gives no sign of life: the default of `-t`.
    pub timeout: Duration,
    /// How often each end of a quiet connection shows that it is alive. Minions follow the master's.
    pub heartbeat_interval: Duration,
    /// How long a finished job is kept. `None` is for ever.
    pub keep_jobs: Option<Duration>,
    /// The most render workers at a time. `None` is one per core.
    pub worker_threads: Option<usize>,
    pub render_timeout: Duration,
    pub render_memory_mb: u64,
    pub reactor: crate::ReactorConfig,
}

impl MasterConfig {
    pub fn load(dir: &Path) -> Result<MasterConfig, Diagnostics> {
        let (common, config) = common::load(dir, Role::Master, read)?;
        Ok(MasterConfig { common, ..config })
    }

    /// Where local clients reach the master.
    pub fn socket_path(&self) -> PathBuf {
        self.common.data_dir.join("master.sock")
    }
}

fn read(reader: &mut Reader) -> MasterConfig {
    let interface = reader.parsed("interface", |value| {
        let text = value.to_string();
        text.trim_matches(['[', ']']).parse::<IpAddr>().map_err(|_| format!("must be an IP address, not '{text}'"))
    });
    reader.switch("strict_arguments", false);
    // What the master is called, and what it says of itself, in orchestrations.
    reader.optional::<String>("id");
    reader.optional::<natron_value::Map>("grains");
    let port = reader.or("ret_port", DEFAULT_PORT);
    let mut seconds = |key, default| reader.optional(key).unwrap_or(Duration::from_secs(default));
    MasterConfig {
        common: Common::default(),
        listen: SocketAddr::new(interface.unwrap_or(Ipv4Addr::UNSPECIFIED.into()), port),
        timeout: seconds("timeout", 15),
        heartbeat_interval: seconds("heartbeat_interval", 10),
        keep_jobs: Some(seconds("keep_jobs_seconds", 86_400)).filter(|time| !time.is_zero()),
        render_timeout: seconds("render_timeout", 120),
        render_memory_mb: reader.or("render_memory_mb", 2048),
        worker_threads: reader.optional("worker_threads").filter(|count| *count > 0),
        reactor: crate::reactor::read(reader),
        auto_accept: reader.switch("auto_accept", false),
        max_pending_keys: reader.or("max_pending_keys", 1000),
    }
}
