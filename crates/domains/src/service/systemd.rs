//! Services, through `systemctl`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use natron_host::{Command, Host, HostError, HostResult, View};

const UNIT_TYPES: [&str; 9] = ["service", "socket", "device", "mount", "automount", "swap", "target", "path", "timer"];
const LOCAL_UNITS: &str = "/etc/systemd/system";
const RUNTIME_UNITS: &str = "/run/systemd/system";
const UNIT_FOLDERS: [&str; 5] =
    [LOCAL_UNITS, RUNTIME_UNITS, "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"];
const INIT_SCRIPTS: &str = "/etc/init.d";
const STATUS_PROPERTIES: &str =
    "--property=Id,LoadState,ActiveState,SubState,Type,Result,InvocationID,NeedDaemonReload,DropInPaths";
/// systemd answers no question about a template, so it is asked about an instance of this name.
const PROBE_INSTANCE: &str = "natron-probe";
/// How long a service must stay up for its start to count.
pub const PROBATION: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(100);

/// Whether systemd runs this machine. In a chroot or an image build it may be installed without running.
pub fn is_booted(view: &View) -> bool {
    view.is_dir(RUNTIME_UNITS)
}

/// A tool that must outlive the service that Natron runs in, as dpkg must when it upgrades the minion.
pub(crate) fn scoped_tool(view: &View, program: &str) -> Command {
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let in_service = groups.lines().any(|group| group.ends_with(".service"));
    let is_root = nix::unistd::geteuid().is_root() && view.runas().is_none_or(|user| user == "root");
    if in_service && is_root && is_booted(view) && view.which("systemd-run").is_some() {
        Command::tool("systemd-run").args(["--scope", "--quiet", "--collect", "--", program])
    } else {
        Command::tool(program)
    }
}

/// Makes systemd read its unit files again.
pub fn daemon_reload(host: &Host) -> HostResult<()> {
    host.run_tool("systemctl", &["--system", "daemon-reload"]).map(drop)
}

/// Every unit file, enabled instance and init script. Here and below, services go without their suffix.
pub fn all(view: &View) -> HostResult<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for folder in UNIT_FOLDERS {
        names.extend(view.list_dir(folder)?.iter().filter_map(|file| short_name(file.to_str()?)));
    }
    names.extend(enabled_instances(view)?);
    names.extend(init_scripts(view)?);
    Ok(names)
}

/// The instances of templates that start at boot. `list-unit-files` leaves them out, since they are only links.
fn enabled_instances(view: &View) -> HostResult<Vec<String>> {
    let mut instances = Vec::new();
    for name in view.list_dir(LOCAL_UNITS)? {
        let folder = Path::new(LOCAL_UNITS).join(name);
        if folder.extension().is_some_and(|kind| kind == "wants" || kind == "requires" || kind == "upholds") {
            let links = view.list_dir(&folder)?.into_iter().filter_map(|link| link.into_string().ok()).map(Unit);
            instances.extend(links.filter(|unit| unit.template().is_some()).filter_map(|unit| short_name(&unit.0)));
        }
    }
    Ok(instances)
}

/// The instances of templates that are up.
pub fn active_instances(view: &View) -> HostResult<BTreeSet<String>> {
    Ok(listed(view, "list-units", 2, "active")?.into_iter().filter(|name| name.contains('@')).collect())
}

fn init_scripts(view: &View) -> HostResult<Vec<String>> {
    let files = view.list_dir(INIT_SCRIPTS)?.into_iter().filter_map(|file| file.into_string().ok());
    Ok(files.filter(|file| view.which(&format!("{INIT_SCRIPTS}/{file}")).is_some()).collect())
}

/// The units and init scripts that are in a state such as `enabled`, `disabled` or `static`.
pub fn with_file_state(view: &View, state: &str) -> HostResult<BTreeSet<String>> {
    let mut names = listed(view, "list-unit-files", 1, state)?;
    if state == "enabled" {
        names.extend(enabled_instances(view)?);
    }
    // The table says no more of a script than that its unit is generated.
    for script in init_scripts(view)? {
        if view.query(&Command::tool("systemctl").args(["is-enabled", "--", &script]))?.stdout.trim() == state {
            names.insert(script);
        }
    }
    Ok(names)
}

pub fn running(view: &View) -> HostResult<BTreeSet<String>> {
    listed(view, "list-units", 3, "running")
}

fn listed(view: &View, listing: &str, column: usize, wanted: &str) -> HostResult<BTreeSet<String>> {
    let table = view.query_tool("systemctl", &["--full", "--plain", "--no-legend", listing])?;
    let rows = table.lines().filter(|row| row.split_whitespace().nth(column) == Some(wanted));
    Ok(rows.filter_map(|row| short_name(row.split_whitespace().next()?)).collect())
}

fn short_name(unit: &str) -> Option<String> {
    let (stem, kind) = unit.rsplit_once('.')?;
    UNIT_TYPES.contains(&kind).then(|| if kind == "service" { stem } else { unit }.to_owned())
}

/// A unit's full name, such as `nginx.service`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit(String);

/// What systemd knows of a unit.
#[derive(Clone, Debug)]
pub struct Status {
    /// Whether it has a unit file, even one that systemd has yet to read.
    pub available: bool,
    /// Whether its files changed since systemd read them.
    pub stale: bool,
    /// Whether it runs to an end instead of staying up.
    pub oneshot: bool,
    id: String,
    active_state: String,
    sub_state: String,
    result: String,
    invocation: String,
}

impl Status {
    pub fn is_active(&self) -> bool {
        matches!(self.active_state.as_str(), "active" | "reloading" | "refreshing")
    }

    /// Whether it is down and will stay so. A service that waits for its next automatic restart is not.
    pub fn is_stopped(&self) -> bool {
        matches!(self.active_state.as_str(), "inactive" | "failed")
    }

    /// Whether it is down without having failed.
    pub fn has_finished(&self) -> bool {
        self.active_state == "inactive"
    }

    /// Such as "failed (exit-code)".
    fn summary(&self) -> String {
        format!("{} ({})", self.active_state, if self.result == "success" { &self.sub_state } else { &self.result })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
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

impl Action {
    fn arguments(self) -> &'static [&'static str] {
        match self {
            Action::Start => &["start"],
            Action::Stop => &["stop"],
            Action::Restart => &["restart"],
            Action::Reload => &["reload"],
            Action::ForceReload => &["force-reload"],
            Action::Enable => &["enable"],
            Action::Disable => &["disable"],
            Action::Mask { runtime: false } => &["mask"],
            Action::Mask { runtime: true } => &["mask", "--runtime"],
            Action::Unmask { runtime: false } => &["unmask"],
            Action::Unmask { runtime: true } => &["unmask", "--runtime"],
        }
    }
}

impl Unit {
    /// Patterns are refused, since `systemctl` would act on every unit that they match.
    pub fn named(name: &str) -> HostResult<Unit> {
        if name.is_empty() || name.contains(['*', '?', '[', '/']) {
            return Err(HostError::other(format!("'{name}' is not the name of a service")));
        }
        Ok(Unit(if short_name(name).is_some() { name.to_owned() } else { format!("{name}.service") }))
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
        let text =
            view.query(&Command::tool("systemctl").arg("show").args(options).args(["--", &self.0]))?.checked()?;
        Ok(text
            .lines()
            .filter_map(|line| line.split_once('='))
            .map(|(key, value)| (key.into(), value.into()))
            .collect())
    }

    pub fn status(&self, view: &View) -> HostResult<Status> {
        if let Some(probe) = self.with_instance(PROBE_INSTANCE).filter(|_| self.is_template()) {
            let status = probe.status(view)?;
            return Ok(Status { id: status.id.replace(&format!("@{PROBE_INSTANCE}."), "@."), ..status });
        }
        let properties = self.show(view, &[STATUS_PROPERTIES])?;
        let get = |name: &str| properties.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value.as_str());
        let loaded = get("LoadState") != "not-found";
        let unread = !loaded && self.definitions().iter().any(|path| view.is_file(path));
        let new_drop_in = get("LoadState") == "loaded" && self.has_drop_in_besides(view, get("DropInPaths"))?;
        Ok(Status {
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

    /// The status, after a daemon-reload if the unit's files have changed.
    pub fn fresh_status(&self, host: &Host) -> HostResult<Status> {
        let status = self.status(host)?;
        if !status.stale {
            return Ok(status);
        }
        daemon_reload(host)?;
        self.status(host)
    }

    /// Whether it starts at boot. A static unit counts, as it does for `systemctl is-enabled`.
    pub fn is_enabled(&self, view: &View) -> HostResult<bool> {
        let ask = |unit: &str| view.query(&Command::tool("systemctl").args(["is-enabled", "--", unit]));
        let answer = ask(&self.0)?;
        Ok(if answer.stdout.trim() == "alias" { ask(&self.status(view)?.id)? } else { answer }.success())
    }

    /// Whether enabling it, or with `false` disabling it, has nothing left to do.
    ///
    /// A template counts as enabled if any of its instances is, yet enabling it is about its `DefaultInstance`.
    pub fn boots_as(&self, view: &View, enabled: bool) -> HostResult<bool> {
        let default_instance = if enabled && self.is_template() { self.default_instance(view)? } else { None };
        Ok(default_instance.as_ref().unwrap_or(self).is_enabled(view)? == enabled)
    }

    fn default_instance(&self, view: &View) -> HostResult<Option<Unit>> {
        let text = view.query(&Command::tool("systemctl").args(["cat", "--", &self.0]))?.stdout;
        let mut settings = text.lines().filter_map(|line| line.split_once('='));
        let instance = settings.rfind(|(key, _)| key.trim() == "DefaultInstance").map(|(_, value)| value.trim());
        // Only systemd can resolve a specifier such as `%H`.
        let instance = instance.filter(|instance| !instance.is_empty() && !instance.contains('%'));
        Ok(instance.and_then(|instance| self.with_instance(instance)))
    }

    /// The error is what `systemctl` said. Without `wait` it only queues the job.
    pub fn control(&self, host: &Host, action: Action, wait: bool) -> HostResult<()> {
        // systemctl refuses to enable or disable through an alias, such as sshd for ssh.
        let resolve = matches!(action, Action::Enable | Action::Disable) && is_booted(host);
        let name = if resolve { self.status(host)?.id } else { self.0.clone() };
        let options = (!wait).then_some("--no-block").into_iter().chain(["--no-ask-password"]);
        let command = Command::tool("systemctl").args(options).args(action.arguments()).args(["--", &name]);
        match host.run(&command)?.checked() {
            Err(HostError::Exit { message, .. }) if !message.is_empty() => Err(HostError::Other(message)),
            other => other.map(drop),
        }
    }

    /// Watches a unit that was just started, and tells how it ended if it does not stay up for [`PROBATION`].
    ///
    /// systemd reports the start of a simple service as soon as its process exists.
    pub fn early_death(&self, view: &View) -> HostResult<Option<String>> {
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
            if !has_process || began.elapsed() >= PROBATION {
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
