//! systemd, through `systemctl`: what concerns all units is here, what concerns one is in `unit`, and
//! `many` asks about several at once.

pub mod many;
mod status;
mod unit;

use std::collections::BTreeSet;
use std::path::Path;

use natron_host::{Command, Host, HostResult, View};

pub use self::status::UnitStatus;
pub use self::unit::{ControlOptions, STARTUP_WATCH, Unit, UnitVerb};

const UNIT_TYPES: [&str; 9] = ["service", "socket", "device", "mount", "automount", "swap", "target", "path", "timer"];
const LOCAL_UNITS: &str = "/etc/systemd/system";
const RUNTIME_UNITS: &str = "/run/systemd/system";
const UNIT_FOLDERS: [&str; 5] =
    [LOCAL_UNITS, RUNTIME_UNITS, "/usr/local/lib/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system"];
const INIT_SCRIPTS: &str = "/etc/init.d";

/// Whether systemd runs this machine. In a chroot or an image build it may be installed without running.
pub fn is_booted(view: &View) -> bool {
    view.is_dir(RUNTIME_UNITS)
}

/// A tool that must outlive the service that Natron runs in, as dpkg must when it upgrades the minion.
pub fn scoped_tool(view: &View, program: &str) -> Command {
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
    let instances = linked_for_boot(view)?.into_iter().filter(|unit| unit.template().is_some());
    Ok(instances.filter_map(|unit| short_name(unit.name())).collect())
}

/// The units that have one of the links which `systemctl enable` makes.
fn linked_for_boot(view: &View) -> HostResult<Vec<Unit>> {
    let mut units = Vec::new();
    for name in view.list_dir(LOCAL_UNITS)? {
        let folder = Path::new(LOCAL_UNITS).join(name);
        if folder.extension().is_some_and(|kind| kind == "wants" || kind == "requires" || kind == "upholds") {
            let links = view.list_dir(&folder)?;
            units.extend(links.iter().filter_map(|link| Unit::named(link.to_str()?).ok()));
        }
    }
    Ok(units)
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
