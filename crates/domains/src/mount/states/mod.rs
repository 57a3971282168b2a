//! File systems and swap areas, now and at boot.

mod fstab;
mod mounted;

use natron_engine::{Library, Observer, Outcome, Plan, Planned, fail};
use natron_host::Host;
use natron_model::{CallResult, arguments};
use natron_value::{Map, map};

use super::functions::{self as mount, Entry, Fstab, MatchOn, Mount, mounted_at, swap_in_use};
use crate::file::states::shared::{ForeseenWrite, foreseen_text, foreseen_to_exist};
use crate::support::fields::Edit;

pub fn register(library: &mut Library) {
    library.add(mounted::mounted).add(unmounted).add(swap).add(fstab::present).add(fstab::absent);
    library.on_watch("mount", mounted::remount);
}

arguments! {
    /// Unmounts a file system.
    struct Unmounted for "mount.unmounted" {
        /// The mount point.
        name: String,
        /// Fails if another device is mounted there, and removes only this one's entry.
        device: Option<String>,
        /// The fstab.
        config: String = "/etc/fstab",
        /// Whether to remove its entry from the fstab too.
        persist: bool = false,
        /// Whom to run `umount` as.
        user: Option<String>,
    }

    /// Activates a swap area.
    #[nature(strict_arguments)]
    struct Swap for "mount.swap" {
        /// The device or file.
        name: String,
        /// Whether to keep it in the fstab.
        persist: bool = true,
        /// The fstab.
        config: String = "/etc/fstab",
    }
}

/// A mount point without a trailing slash.
fn tidy(point: &str) -> String {
    Some(point.trim_end_matches('/')).filter(|trimmed| !trimmed.is_empty()).unwrap_or(point).to_owned()
}

/// The fstab as it is to be, and what that takes.
struct Persistence {
    fstab: Fstab,
    edit: Edit,
}

impl Persistence {
    fn of(state: Observer<'_>, config: &str, change: impl FnOnce(&mut Fstab) -> CallResult<Edit>) -> CallResult<Self> {
        let mut fstab = Fstab::parse(foreseen_text(state, config)?);
        Ok(Persistence { edit: change(&mut fstab)?, fstab })
    }

    fn foreseen(&self) -> ForeseenWrite {
        ForeseenWrite::of(&self.fstab.file, (self.edit != Edit::None).then(|| self.fstab.text()))
    }

    /// Saves the fstab, and adds that to what the state has done so far.
    fn save(&self, host: &Host, mut so_far: Outcome) -> Outcome {
        let (change, sentence) = match self.edit {
            Edit::None => return so_far,
            Edit::Added => ("new", "Added new entry to the fstab."),
            Edit::Updated => ("update", "Updated the entry in the fstab."),
            Edit::Removed => ("purged", "Removed target from fstab"),
        };
        if let Err(error) = self.fstab.save(host) {
            return Outcome::failed(format!("{}. However: {error}", so_far.comment)).with_changes(so_far.changes);
        }
        so_far.changes.insert("persist", change);
        Outcome { comment: format!("{}. {sentence}", so_far.comment), ..so_far }
    }
}

/// The plan that does `work` and then saves the fstab.
fn plan<'a>(
    state: Observer<'a>,
    preview: Outcome,
    persistence: Option<Persistence>,
    work: impl FnOnce(&Host, &mut Map) -> CallResult<String> + 'a,
) -> Plan<'a> {
    let write = persistence.as_ref().map(Persistence::foreseen);
    let plan = Plan::new(preview, move |host| {
        let mut changes = Map::new();
        Ok(match (work(host, &mut changes), persistence) {
            (Err(error), _) => Outcome::from(error).with_changes(changes),
            (Ok(comment), Some(persistence)) => persistence.save(host, Outcome::changed(comment, changes)),
            (Ok(comment), None) => Outcome::changed(comment, changes),
        })
    });
    write.into_iter().fold(plan, |plan, write| write.by(state, plan))
}

fn pending(comment: String) -> Outcome {
    Outcome::pending(comment, Map::new())
}

fn unmounted(state: Observer<'_>, Unmounted { name, device, config, persist, user }: Unmounted) -> Planned<'_> {
    let mut remark = String::new();
    let purge = |fstab: &mut Fstab| {
        if fstab.remove(&name, device.as_deref()) {
            return Ok(Edit::Removed);
        }
        let other = device.as_ref().filter(|_| fstab.at(&name).is_some());
        remark = format!(". fstab entry {}not found", other.map(|it| format!("for device {it} ")).unwrap_or_default());
        Ok(Edit::None)
    };
    let persistence = persist.then(|| Persistence::of(state, &config, purge)).transpose()?;
    let current = mounted_at(state.view, &name)?;
    let is_mounted = current.is_some();
    let obstacle = match current.zip(device) {
        Some((current, device)) => other_device(state, &current, device)?,
        None => None,
    };
    let preview = match persistence.as_ref().is_some_and(|it| it.edit != Edit::None) {
        _ if is_mounted => format!("Mount point {name} is mounted but should not be"),
        true => format!("Mount point {name} is unmounted but needs to be purged from {config} to be made persistent"),
        false => return Ok(Plan::nothing(format!("Target was already unmounted{remark}"))),
    };
    let plan = plan(state, pending(preview), persistence, move |host, changes| {
        if is_mounted {
            // Never by device: `umount tmpfs` takes whichever of that name was mounted last.
            mount::unmount(host, &name, user.as_deref(), false)?;
            changes.insert("umount", true);
        }
        Ok(format!("Target was {} unmounted{remark}", if is_mounted { "successfully" } else { "already" }))
    });
    Ok(plan.doomed_by(obstacle))
}

/// The complaint, if what is mounted comes from another device, and is no bind mount of it either.
fn other_device(state: Observer<'_>, current: &mount::Mounted, device: String) -> CallResult<Option<String>> {
    let plain = Mount { device, ..Mount::default() };
    let bound = Mount { options: mount::Options::parse("bind"), ..plain.clone() };
    let matches = current.is_from(state.view, &plain)? || current.is_from(state.view, &bound)?;
    Ok((!matches).then(|| format!("{} is mounted from {}, not from {}", current.point, current.device, plain.device)))
}

fn swap(state: Observer<'_>, Swap { name, persist, config }: Swap) -> Planned<'_> {
    let area = Mount { point: "none".into(), device: name.clone(), fstype: "swap".into(), ..Mount::default() };
    let entry = Entry::new(&area, 0, 0)?;
    let add = |fstab: &mut Fstab| fstab.set(&entry, &MatchOn::AUTO, false);
    let persistence = persist.then(|| Persistence::of(state, &config, add)).transpose()?;
    let is_active = swap_in_use(state.view, &name)?.is_some();
    let preview = match persistence.as_ref().is_some_and(|it| it.edit != Edit::None) {
        _ if !is_active => format!("Swap {name} is set to be activated"),
        true => format!("Swap {name} is set to be added to the fstab and to be activated"),
        false => return Ok(Plan::nothing(format!("Swap {name} already active"))),
    };
    let is_missing = !is_active && name.starts_with('/') && !foreseen_to_exist(state, &name)?;
    let obstacle = is_missing.then(|| format!("{name} does not exist"));
    let plan = plan(state, pending(preview), persistence, move |host, changes| {
        if is_active {
            return Ok(format!("Swap {name} already active"));
        }
        mount::swap_on(host, &name, None).or_else(|error| fail(format!("Swap {name} failed to activate: {error}")))?;
        *changes = swap_in_use(host, &name)?.unwrap_or_else(|| map! { "swap" => true });
        Ok(format!("Swap {name} activated"))
    });
    Ok(obstacle.into_iter().fold(plan, Plan::expect_failure))
}
