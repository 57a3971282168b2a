//! `minion.enrol`: making a host a minion of this machine's master.
//!
//! Each side learns the other's key through ssh, so neither has to trust the first who knocks. The installation is a
//! state run, and so has a dry run, a record and an undo.

use std::sync::Arc;

use anyhow::Context;
use natron_bus::PublicKey;
use natron_bus::agent::Purpose;
use natron_config::MasterConfig;
use natron_jobs::FullResult;
use natron_model::{Call, MinionId, Return, StateResult, Verdict, arguments};
use natron_value::{Map, Value, map};

use super::Host;
use crate::{Master, approval};

const EXECUTABLE: &str = "/usr/local/bin/natron-minion";
/// A host that has this keeps its package's executable and unit.
const PACKAGED_EXECUTABLE: &str = "/usr/bin/natron-minion";
/// Salt does not read this file, and for Natron it wins over all others.
const CONFIG_FILE: &str = "/etc/salt/natron-minion";
const UNIT: &str = include_str!("../../../minion/natron-minion.service");

arguments! {
    /// Installs and starts the minion, and pins its key and the master's.
    pub struct Enrol for "minion.enrol" {
        /// The master's name or address, as the host reaches it. It may be a list.
        master: Option<Value>,
        /// Shows what would be done, and changes nothing.
        test: bool = false,
    }
}

/// Has the master accept a minion's key, and says whether its daemon is running.
pub type PinKey = Arc<dyn Fn(&MinionId, PublicKey) -> anyhow::Result<bool> + Send + Sync>;

pub struct Enrolment {
    master: Option<Value>,
    is_dry: bool,
    listen: std::net::SocketAddr,
    master_key: PublicKey,
    pin_key: PinKey,
}

/// What has become of the minion's key.
pub enum PinnedKey {
    Previewed,
    Accepted { key: PublicKey, is_master_running: bool },
}

impl Enrolment {
    /// `config` is the daemon's. Call it before other threads work, since it may act as the master's user.
    pub fn new(config: &MasterConfig, Enrol { master, test }: Enrol, pin_key: PinKey) -> anyhow::Result<Enrolment> {
        let master_key = crate::public_key(config).context("minion.enrol must be run on the master")?;
        Ok(Enrolment { master, is_dry: test, listen: config.listen, master_key, pin_key })
    }

    pub(super) fn purpose(&self) -> Purpose {
        if self.is_dry { Purpose::PreviewOfEnrolment } else { Purpose::Enrolment }
    }

    /// `seen_from_host` is where the host's ssh connection comes from.
    pub(super) fn master_address(&self, host: &Host, seen_from_host: Option<String>) -> anyhow::Result<Value> {
        let interface = Some(self.listen.ip()).filter(|ip| !ip.is_unspecified()).map(|ip| ip.to_string());
        let given = self.master.as_ref().or(host.minion_config.get("master")).cloned();
        let found = given.or(interface.or(seen_from_host).map(Value::from));
        found.context("The master's address is not known; give it as master=ADDRESS")
    }

    pub(super) async fn pin(&self, id: &MinionId, key: PublicKey) -> anyhow::Result<PinnedKey> {
        if self.is_dry {
            return Ok(PinnedKey::Previewed);
        }
        let (pin_key, id) = (self.pin_key.clone(), id.clone());
        let pinned = tokio::task::spawn_blocking(move || pin_key(&id, key)).await?;
        Ok(PinnedKey::Accepted { key, is_master_running: pinned.context("The minion's key was not accepted")? })
    }

    /// `agent` is the agent's path on the host.
    pub(super) fn call(&self, master: &Master, host: &Host, address: &Value, agent: &str, key: &PinnedKey) -> Call {
        let mut config = map! { "master_port" => u32::from(self.listen.port()) };
        config.update(&host.minion_config);
        config
            .update(&map! { "id" => &host.id, "master" => address, "master_finger" => self.master_key.fingerprint() });
        // An existing file keeps its mode, unless it is to hold secrets.
        let mode = approval::has_secrets(master, &config).then_some("0600");

        let unless_packaged = |mut arguments: Map| {
            arguments.insert("creates", PACKAGED_EXECUTABLE);
            arguments
        };
        let executable = map! { "source" => agent, "mode" => "0755", "makedirs" => true, "show_changes" => false };
        let config = map! {
            "dataset" => config,
            "serializer" => "yaml",
            "merge_if_exists" => true,
            "makedirs" => true,
            "mode" => mode,
        };
        let unit = "/etc/systemd/system/natron-minion.service";
        let watched = [EXECUTABLE, CONFIG_FILE, unit].map(|id| Value::from(map! { "file" => id }));
        let mut states = vec![
            (EXECUTABLE, "file.managed", unless_packaged(executable)),
            ("/usr/local/bin/natron-call", "file.symlink", unless_packaged(map! { "target" => EXECUTABLE })),
            (CONFIG_FILE, "file.serialize", config),
            (unit, "file.managed", unless_packaged(map! { "contents" => UNIT, "mode" => "0644" })),
            ("natron-minion", "service.running", map! { "enable" => true, "watch" => watched.to_vec() }),
        ];
        if matches!(key, PinnedKey::Accepted { is_master_running: true, .. }) {
            let comment = format!(
                "The minion cannot reach the master at {address}. Run natron-call test.ping there to see why, or enrol \
                 it again with master=ADDRESS"
            );
            let check = map! {
                "comment" => comment,
                "unless" => "PATH=/usr/local/bin:/usr/bin natron-call test.ping",
                "require" => vec![Value::from(map! { "service" => "natron-minion" })],
            };
            states.push(("The minion reaches its master", "test.fail_without_changes", check));
        }
        let high: Map = states.into_iter().zip(1u32..).map(|(state, order)| as_high_data(state, order)).collect();
        Call::new("state.high").arg(high).kwarg("test", self.is_dry)
    }
}

fn as_high_data((id, function, mut arguments): (&str, &str, Map), order: u32) -> (String, Map) {
    let (module, function) = function.split_once('.').unwrap_or_default();
    arguments.insert("order", order);
    let arguments = arguments.iter().map(|(name, value)| Value::from(map! { name => value }));
    (id.to_owned(), map! { module => arguments.chain([function.into()]).collect::<Value>() })
}

impl PinnedKey {
    /// Adds a line about the key to the run's own.
    pub(super) fn add_to(&self, result: &mut FullResult) {
        fn add(value: &mut Return, verdict: Verdict, comment: String) {
            if let Return::Run(record) = value {
                let stand_in = StateResult::stand_in("minion", "enrol", "The minion's key", "key", verdict);
                record.append([StateResult { comment, ..stand_in }]);
            }
        }
        match self {
            PinnedKey::Previewed => result.edit((), |value, ()| {
                add(
                    value,
                    Verdict::Pending,
                    "The master would accept it, unless it has another for this id".to_owned(),
                );
            }),
            PinnedKey::Accepted { key, is_master_running } => {
                result.edit((key, *is_master_running), |value, (key, is_master_running)| {
                    let remark =
                        if is_master_running { "" } else { ". It is not running, so the way to it is untested" };
                    add(value, Verdict::Succeeded, format!("The master has accepted {}{remark}", key.fingerprint()));
                });
            }
        }
    }
}
