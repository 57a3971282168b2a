//! Asking about one unit, and controlling it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use natron_host::{Command, Host, HostError, HostResult, View};

use super::{
    INIT_SCRIPTS, LOCAL_UNITS, RUNTIME_UNITS, UNIT_FOLDERS, UnitStatus, active_instances, daemon_reload, is_booted,
    linked_for_boot, short_name,
};

pub(super) const STATUS_PROPERTIES: &str =
    "--property=Id,LoadState,ActiveState,SubState,Type,Result,InvocationID,NeedDaemonReload,DropInPaths";
/// systemd answers no question about a template, so it is asked about an instance of this name.
const PROBE_INSTANCE: &str = "natron-probe";
/// How long a service must stay up for its start to count.
pub const STARTUP_WATCH: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(100);

/// A unit's full name, such as `nginx.service`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unit(String);

/// The arguments that the functions and states which control a unit have in common.
#[derive(Clone, Copy, Debug, Default)]
pub struct ControlOptions {
    /// Only queues systemd's job.
    pub no_block: bool,
    pub unmask: bool,
    pub unmask_runtime: bool,
}

impl ControlOptions {
    /// Whether the runtime mask, or with `false` the lasting one, is to be removed first.
    pub fn unmasks(self, runtime: bool) -> bool {
        if runtime { self.unmask_runtime } else { self.unmask }
    }
}

/// What `systemctl` is told to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitVerb {
    Start,
    Stop,
    Restart,
    Reload,
    ForceReload,
    Enable,
    Disable,
    Mask { runtime: bool },
    Unmask { runtime: bool },
}

impl UnitVerb {
    pub fn arguments(self) -> &'static [&'static str] {
        match self {
            UnitVerb::Start => &["start"],
            UnitVerb::Stop => &["stop"],
            UnitVerb::Restart => &["restart"],
            UnitVerb::Reload => &["reload"],
            UnitVerb::ForceReload => &["force-reload"],
            UnitVerb::Enable => &["enable"],
            UnitVerb::Disable => &["disable"],
            UnitVerb::Mask { runtime: false } => &["mask"],
            UnitVerb::Mask { runtime: true } => &["mask", "--runtime"],
            UnitVerb::Unmask { runtime: false } => &["unmask"],
            UnitVerb::Unmask { runtime: true } => &["unmask", "--runtime"],
        }
    }
}

/// What `systemctl show` has printed for one unit.
pub(super) fn properties_in(text: &str) -> Vec<(String, String)> {
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    pairs.map(|(key, value)| (key.into(), value.into())).collect()
}

impl Unit {
    /// Patterns are refused, since `systemctl` would act on every unit that they match.
    pub fn named(name: &str) -> HostResult<Unit> {
        if name.is_empty() || name.contains(['*', '?', '[', '/']) {
            return Err(HostError::other(format!("'{name}' is not the name of a service")));
        }
        Ok(Unit(if short_name(name).is_some() { name.to_owned() } else { format!("{name}.service") }))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// What comes before its `@`, the instance and the type, for a template or an instance of one.
    fn parts(&self) -> Option<(&str, &str, &str)> {
        let (stem, kind) = self.0.rsplit_once('.')?;
        let (prefix, instance) = stem.split_once('@')?;
        Some((prefix, instance, kind))
    }

    /// Whether it is one such as `getty@.service`, which can be enabled and masked, but only runs as its instances.
    pub fn is_template(&self) -> bool {
        matches!(self.parts(), Some((_, "", _)))
    }

    /// The template of an instance.
    pub fn template(&self) -> Option<Unit> {
        (!self.is_template()).then(|| self.with_instance("")).flatten()
    }

    fn with_instance(&self, instance: &str) -> Option<Unit> {
        self.parts().map(|(prefix, _, kind)| Unit(format!("{prefix}@{instance}.{kind}")))
    }

    /// Those of a template's instances that are up. Any other unit has none.
    pub fn active_instances(&self, view: &View) -> HostResult<Vec<String>> {
        if !self.is_template() {
            return Ok(Vec::new());
        }
        let is_ours = |name: &String| Unit::named(name).is_ok_and(|unit| unit.template().as_ref() == Some(self));
        Ok(active_instances(view)?.into_iter().filter(is_ours).collect())
    }

    /// Every path at which a file would define this unit: its own, its template's and an init script.
    pub fn definitions(&self) -> Vec<PathBuf> {
        let template = self.template().map(|template| template.0);
        let files = template.iter().chain([&self.0]);
        let units = files.flat_map(|file| UNIT_FOLDERS.map(|folder| Path::new(folder).join(file)));
        units.chain(self.0.strip_suffix(".service").map(|script| Path::new(INIT_SCRIPTS).join(script))).collect()
    }

    /// The link that masks this unit.
    pub fn mask_path(&self, runtime: bool) -> PathBuf {
        Path::new(if runtime { RUNTIME_UNITS } else { LOCAL_UNITS }).join(&self.0)
    }

    pub fn is_masked(&self, view: &View, runtime: bool) -> bool {
        view.read_link(self.mask_path(runtime)).is_ok_and(|target| target == Path::new("/dev/null"))
    }

    /// Every property, in systemd's order.
    pub fn properties(&self, view: &View) -> HostResult<Vec<(String, String)>> {
        if self.is_template() {
            return Err(HostError::other(format!("{} is a template: only its instances have properties", self.0)));
        }
        self.show(view, &[])
    }

    fn show(&self, view: &View, options: &[&str]) -> HostResult<Vec<(String, String)>> {
        if !is_booted(view) {
            return Err(HostError::other(format!("Cannot inspect {}: systemd is not running on this host", self.0)));
        }
        let command = Command::tool("systemctl").arg("show").args(options).args(["--", &self.0]);
        Ok(properties_in(&view.query(&command)?.checked()?))
    }

    pub fn status(&self, view: &View) -> HostResult<UnitStatus> {
        if let Some(probe) = self.with_instance(PROBE_INSTANCE).filter(|_| self.is_template()) {
            let status = probe.status(view)?;
            return Ok(UnitStatus { id: status.id.replace(&format!("@{PROBE_INSTANCE}."), "@."), ..status });
        }
        self.status_from(view, &self.show(view, &[STATUS_PROPERTIES])?)
    }

    pub(super) fn status_from(&self, view: &View, properties: &[(String, String)]) -> HostResult<UnitStatus> {
        let get = |name: &str| properties.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value.as_str());
        let loaded = get("LoadState") != "not-found";
        let unread = !loaded && self.definitions().iter().any(|path| view.is_file(path));
        let new_drop_in = get("LoadState") == "loaded" && self.has_drop_in_besides(view, get("DropInPaths"))?;
        Ok(UnitStatus {
            // A service may still run after its unit file has gone.
            available: loaded || unread || get("ActiveState") == "active",
            stale: unread || new_drop_in || get("NeedDaemonReload") == "yes",
            oneshot: get("Type") == "oneshot",
            id: get("Id").into(),
            active_state: get("ActiveState").into(),
            sub_state: get("SubState").into(),
            result: get("Result").into(),
            invocation: get("InvocationID").into(),
        })
    }

    /// Some releases of systemd overlook a unit's first drop-in.
    fn has_drop_in_besides(&self, view: &View, known: &str) -> HostResult<bool> {
        // An instance's drop-in hides the template's of the same name, so only the names are compared.
        for unit in self.template().iter().chain([self]) {
            let files = view.list_dir(format!("{LOCAL_UNITS}/{}.d", unit.0))?;
            let mut drop_ins = files.iter().filter_map(|file| file.to_str()).filter(|file| file.ends_with(".conf"));
            if drop_ins.any(|file| !known.contains(&format!(".d/{file}"))) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether it starts at boot. A static unit counts, as it does for `systemctl is-enabled`.
    pub fn is_enabled(&self, view: &View) -> HostResult<bool> {
        let ask = |unit: &str| view.query(&Command::tool("systemctl").args(["is-enabled", "--", unit]));
        let answer = ask(&self.0)?;
        if answer.stdout.trim() == "alias" {
            return Ok(ask(&self.status(view)?.id)?.success());
        }
        Ok(answer.success())
    }

    /// Whether it has been enabled. Unlike [`Unit::is_enabled`], this sees past a mask.
    pub fn is_linked_for_boot(&self, view: &View) -> HostResult<bool> {
        Ok(linked_for_boot(view)?.contains(self))
    }

    /// Whether enabling it, or with `false` disabling it, has nothing left to do.
    ///
    /// A template counts as enabled if any of its instances is, yet enabling it is about its `DefaultInstance`.
    pub fn boots_as(&self, view: &View, enabled: bool) -> HostResult<bool> {
        let default_instance = if enabled { self.default_instance(view)? } else { None };
        Ok(default_instance.as_ref().unwrap_or(self).is_enabled(view)? == enabled)
    }

    /// The instance that enabling a template enables.
    pub fn default_instance(&self, view: &View) -> HostResult<Option<Unit>> {
        if !self.is_template() {
            return Ok(None);
        }
        let text = view.query(&Command::tool("systemctl").args(["cat", "--", &self.0]))?.stdout;
        let mut settings = text.lines().filter_map(|line| line.split_once('='));
        let instance = settings.rfind(|(key, _)| key.trim() == "DefaultInstance").map(|(_, value)| value.trim());
        // Only systemd can resolve a specifier such as `%H`.
        let instance = instance.filter(|instance| !instance.is_empty() && !instance.contains('%'));
        Ok(instance.and_then(|instance| self.with_instance(instance)))
    }

    /// Runs `systemctl`, after any unmasking and daemon-reload that this needs. The error is what it said.
    pub fn control(&self, host: &Host, verb: UnitVerb, options: ControlOptions) -> HostResult<()> {
        for runtime in [false, true] {
            if options.unmasks(runtime) && self.is_masked(host, runtime) {
                self.run_systemctl(host, UnitVerb::Unmask { runtime }, true)?;
            }
        }
        if is_booted(host) && self.status(host)?.stale {
            daemon_reload(host)?;
        }
        self.run_systemctl(host, verb, !options.no_block)
    }

    fn run_systemctl(&self, host: &Host, verb: UnitVerb, wait: bool) -> HostResult<()> {
        // systemctl refuses to enable or disable through an alias, such as sshd for ssh.
        let resolve = matches!(verb, UnitVerb::Enable | UnitVerb::Disable) && is_booted(host);
        let name = if resolve { self.status(host)?.id } else { self.0.clone() };
        let options = (!wait).then_some("--no-block").into_iter().chain(["--no-ask-password"]);
        let command = Command::tool("systemctl").args(options).args(verb.arguments()).args(["--", &name]);
        match host.run(&command)?.checked() {
            Err(HostError::Exit { message, .. }) if !message.is_empty() => Err(HostError::Other(message)),
            other => other.map(drop),
        }
    }

    /// Watches a unit that was just started, and tells how it ended if it does not stay up for [`STARTUP_WATCH`].
    ///
    /// systemd reports the start of a simple service as soon as its process exists.
    pub fn early_exit(&self, view: &View) -> HostResult<Option<String>> {
        let began = Instant::now();
        let first = self.status(view)?;
        let mut now = first.clone();
        loop {
            if !now.is_active() {
                return Ok(Some(format!("it is {}. See 'journalctl -u {}'.", now.summary(), self.0)));
            }
            if now.invocation != first.invocation {
                return Ok(Some(format!("it keeps ending. See 'journalctl -u {}'.", self.0)));
            }
            let has_process = self.0.ends_with(".service") && now.sub_state != "exited";
            if !has_process || began.elapsed() >= STARTUP_WATCH {
                return Ok(None);
            }
            std::thread::sleep(POLL);
            now = self.status(view)?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_get_a_suffix_unless_they_have_one() {
        let full = |name| Unit::named(name).map(|unit| unit.0).ok();
        assert_eq!(full("php8.2-fpm").as_deref(), Some("php8.2-fpm.service"));
        assert_eq!(full("automount").as_deref(), Some("automount.service"));
        assert_eq!(full("fstrim.timer").as_deref(), Some("fstrim.timer"));
        assert_eq!([full(""), full("ssh*"), full("../ssh")], [None, None, None]);
    }

    #[test]
    fn an_instance_is_defined_by_its_template() {
        let paths = Unit::named("wg-quick@wg0.lan").unwrap().definitions();
        assert!(paths.contains(&"/usr/lib/systemd/system/wg-quick@.service".into()));
    }
}
