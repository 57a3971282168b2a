//! The minion's settings.

use std::fmt;
use std::io::ErrorKind;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_model::{Call, Diagnostic, Diagnostics, FromArgument, MinionId, OneOrMany, TimeSpan};
use natron_value::{Map, Value, decode_text};
use nix::unistd::Uid;

use crate::reader::Reader;
use crate::schedule::{self, Schedule, ScheduledJob};
use crate::{Common, DEFAULT_PORT, DriftConfig, Naming, Role, common, declared, drift, keys, python};

#[derive(Clone, Debug)]
pub struct MinionConfig {
    pub common: Common,
    /// From `id` or the `minion_id` file. Without either, the minion uses its host's name.
    pub id: Option<MinionId>,
    pub naming: Naming,
    /// The grains that go with the minion's key, for the master's `autosign_grains_dir`.
    pub autosign_grains: Vec<String>,
    /// Tried in turn. Never empty.
    pub masters: Vec<MasterAddress>,
    /// In lower case.
    pub master_finger: Option<String>,
    /// `file_client: local` or `master_type: disable`.
    pub is_masterless: bool,
    /// `local: true`, which is `--local` for every `natron-call`. As in Salt, the daemon still serves its master.
    pub calls_locally: bool,
    pub grains: Map,
    /// Its problems stop only the daemon, so that `natron-call` can still repair the config.
    pub schedule: Schedule,
    pub startup_states: Option<Call>,
    /// For a minion that has `mine_functions`.
    pub mine_job: Option<ScheduledJob>,
    /// For `grains_refresh_every`.
    pub grains_job: Option<ScheduledJob>,
    /// `return`: they get the result of every job but the scheduled ones.
    pub returners: Vec<String>,
    /// `schedule_returner`: they get the result of every job of the `schedule`.
    pub schedule_returners: Vec<String>,
    pub drift: DriftConfig,
    /// How long what undo needs is kept.
    pub undo_max_age: Duration,
    pub undo_max_mb: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MasterAddress {
    pub host: String,
    pub port: u16,
}

impl fmt::Display for MasterAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let MasterAddress { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl MasterAddress {
    pub fn parse(text: &str, default_port: u16) -> Result<MasterAddress, String> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if text.parse::<IpAddr>().is_err() && !text.ends_with(']') => {
                (host, port.parse().map_err(|_| format!("has '{port}' where a port should be"))?)
            }
            _ => (text, default_port),
        };
        Ok(MasterAddress { host: host.trim_matches(['[', ']']).to_owned(), port })
    }
}

impl MinionConfig {
    pub fn load(dir: &Path) -> Result<MinionConfig, Diagnostics> {
        MinionConfig::load_with(dir, &Map::new())
    }

    /// Follows the `sdb://` addresses that only templates and functions get, those of scheduled jobs among them.
    /// `is_local` says that it runs without a master.
    pub fn resolve_addresses(&mut self, is_local: bool) -> Result<(), Diagnostics> {
        self.common.resolve_addresses(is_local)?;
        self.schedule = Schedule::as_written(&self.common.opts);
        Ok(())
    }

    /// `overrides` are settings from the command line.
    pub fn load_with(dir: &Path, overrides: &Map) -> Result<MinionConfig, Diagnostics> {
        let (common, config) = common::load(dir, Role::Minion, overrides, read)?;
        let id = match config.id {
            Some(id) => Some(id),
            None => read_id_file(&common.dir.join("minion_id"))?,
        };
        if id.is_none() && common.opts.get("id_function").is_some_and(Value::is_truthy) {
            let problem = Diagnostic::new("'id_function' is not supported by Natron; set `id` instead");
            return Err(problem.at(common.opts.origin("id_function").cloned()).into());
        }
        let id = id.map(|id| config.naming.with_domain(id.as_str()).parse()).transpose();
        let id = id.map_err(|reason| Diagnostic::new(format!("'append_domain' makes a wrong id: {reason}")))?;
        Ok(MinionConfig { common, id, ..config })
    }

    pub fn grains_path(&self) -> PathBuf {
        self.common.dir.join("grains")
    }
}

fn read(reader: &mut Reader) -> MinionConfig {
    declared::for_minion(reader);
    reader.used.extend(["beacons", "schedule"]);
    keys::only(reader, "file_client", &["remote", "local"]);
    keys::only(reader, "master_type", &["str", "failover", "disable"]);
    check_user(reader);
    reader.used.push("id_function");
    let port = reader.or("master_port", DEFAULT_PORT);
    reader.provide("master", "salt");
    let masters = reader.parsed("master", |value| {
        let names = OneOrMany::<String>::from_value(value)?.0;
        names.iter().map(|name| MasterAddress::parse(name, port)).collect::<Result<Vec<_>, _>>()
    });
    let mut masters = masters.unwrap_or_default();
    if reader.switch("random_master", false) {
        fastrand::shuffle(&mut masters);
    }
    if masters.is_empty() {
        reader.refuse("master", "must name at least one host");
    }
    MinionConfig {
        common: Common::default(),
        id: reader.parsed("id", parse_id).flatten(),
        naming: Naming::read(reader),
        autosign_grains: reader.optional("autosign_grains").map_or_else(Vec::new, |OneOrMany(names)| names),
        masters,
        master_finger: reader.parsed("master_finger", parse_fingerprint).flatten(),
        is_masterless: reader.or("file_client", "remote".to_owned()) == "local"
            || reader.opts.get_str("master_type") == Some("disable"),
        calls_locally: reader.optional_switch("local").unwrap_or(false),
        grains: reader.optional("grains").unwrap_or_default(),
        schedule: Schedule::as_written(&reader.opts),
        startup_states: schedule::read_startup_states(reader),
        mine_job: schedule::read_mine_job(reader),
        grains_job: schedule::read_grains_job(reader),
        returners: python::read_returners(reader, "return"),
        schedule_returners: python::read_returners(reader, "schedule_returner"),
        drift: drift::read(reader),
        undo_max_age: reader.optional("undo_max_age").map_or(Duration::from_secs(30 * 86_400), |TimeSpan(time)| time),
        undo_max_mb: reader.optional("undo_max_mb").unwrap_or(1024),
    }
}

/// A minion never changes its user, so `user` must not ask for fewer rights than it has.
fn check_user(reader: &mut Reader) {
    let Some(name) = reader.opts.get("user").filter(|name| name.is_truthy()).map(Value::to_string) else { return };
    let is_current = || natron_nss::user_by_name(&name).ok().flatten().is_some_and(|user| user.uid == Uid::effective());
    if name != "root" && !is_current() {
        let reason = format!(
            "is '{name}', and a minion does not change its user. Start natron-minion and natron-call as {name}, with \
             `User={name}` in the unit, and give that user the minion's folder in /var/lib/natron"
        );
        reader.refuse("user", &reason);
    }
}

/// Empty text is Salt's default, and stands for no id.
fn parse_id(value: Value) -> Result<Option<MinionId>, String> {
    let text = Some(String::from_value(value)?).filter(|text| !text.is_empty());
    text.map(|text| text.parse()).transpose().map_err(|reason| format!("is wrong: {reason}"))
}

fn parse_fingerprint(value: Value) -> Result<Option<String>, String> {
    let text = value.to_string().to_lowercase();
    let is_byte = |part: &str| part.len() == 2 && part.bytes().all(|digit| digit.is_ascii_hexdigit());
    if text.is_empty() || (text.split(':').count() == 32 && text.split(':').all(is_byte)) {
        return Ok(Some(text).filter(|text| !text.is_empty()));
    }
    Err("must be the 32 pairs of hex digits that `natron-key -F` shows for master.pub".to_owned())
}

/// Salt notes here the id that it once derived, and a minion that moves to Natron keeps it.
fn read_id_file(path: &Path) -> Result<Option<MinionId>, Diagnostic> {
    let fail = |reason: String| Diagnostic::new(format!("{}: {reason}", path.display()));
    let text = match std::fs::read(path) {
        Ok(bytes) => decode_text(bytes).map_err(|error| fail(error.to_string()))?,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(fail(error.to_string())),
    };
    text.lines().map(str::trim).find(|line| !line.is_empty()).map(|id| id.parse().map_err(fail)).transpose()
}
