//! Entries of the fstab.

use natron_engine::{Observer, Outcome, Plan, Planned, fail};
use natron_host::View;
use natron_model::{CallResult, arguments};
use natron_value::{Map, map};

use super::{Persistence, tidy};
use crate::mount::functions::{Entry, MatchOn, Mount, Options, device_of, mounted_at};
use crate::support::fields::Edit;

arguments! {
    /// Keeps an entry in the fstab, and mounts it when it is new.
    #[nature(strict_arguments)]
    pub struct Present for "mount.fstab_present" {
        /// The device.
        name: String,
        /// The mount point.
        fs_file: String,
        /// The type of file system.
        fs_vfstype: String,
        /// The mount options.
        fs_mntops: Options = "defaults",
        /// The fifth field.
        fs_freq: u32 = 0,
        /// The order of checks at boot.
        fs_passno: u32 = 0,
        /// How the entry names the device: `device`, `label`, `uuid`, `partlabel` or `partuuid`.
        mount_by: Option<String>,
        /// The fstab.
        config: String = "/etc/fstab",
        /// Whether to mount a new entry.
        mount: bool = true,
        /// The fields that identify the entry. `auto` is the device, or the mount point for tmpfs, NFS and the like.
        match_on: MatchOn = "auto",
        /// Whether an entry that exists stays as it is.
        not_change: bool = false,
        /// Has no effect on Linux.
        _fs_mount: Option<bool>,
    }

    /// Keeps an entry out of the fstab. It unmounts nothing.
    #[nature(strict_arguments)]
    pub struct Absent for "mount.fstab_absent" {
        /// The device.
        name: String,
        /// The mount point.
        fs_file: String,
        /// How the entry names the device: `device`, `label`, `uuid`, `partlabel` or `partuuid`.
        mount_by: Option<String>,
        /// The fstab.
        config: String = "/etc/fstab",
    }
}

/// The device's name in the form that `mount_by` asks for.
fn spelled(view: &View, device: &str, mount_by: Option<&str>) -> CallResult<String> {
    let Some(form) = mount_by else { return Ok(device.to_owned()) };
    let tag = form.to_uppercase();
    if device.starts_with(&format!("{tag}=")) || tag == "DEVICE" && device.starts_with('/') {
        return Ok(device.to_owned());
    }
    let converted = device_of(view, device).ok().filter(|path| path.starts_with('/')).and_then(|path| {
        if tag == "DEVICE" {
            return Some(path);
        }
        let value = view.query_tool("blkid", &["-o", "value", "-s", &tag, &path]).ok()?;
        value.lines().next().map(|value| format!("{tag}={value}"))
    });
    converted.map_or_else(|| fail(format!("Device {device} cannot be converted to {form}")), Ok)
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let Present { name, config, fs_vfstype: fstype, fs_mntops: options, .. } = args;
    let (point, device) = (tidy(&args.fs_file), spelled(state.view, &name, args.mount_by.as_deref())?);
    let wanted = Mount { point: point.clone(), device, fstype, options, user: None };
    let entry = Entry::new(&wanted, args.fs_freq, args.fs_passno)?;
    let persistence = Persistence::of(state, &config, |fstab| fstab.set(&entry, &args.match_on, args.not_change))?;
    let sentence = |verb: &str| format!("{point} entry {verb} in {config}.");
    let (mut preview, done, change) = match persistence.edit {
        Edit::None => return Ok(Plan::nothing(sentence("was already")).preview_comment(sentence("is already"))),
        Edit::Added => (sentence("will be written"), sentence("added"), "new"),
        _ => (sentence("will be updated"), sentence("updated"), "change"),
    };
    let mounts = args.mount
        && persistence.edit == Edit::Added
        && wanted.fstype != "swap"
        && mounted_at(state.view, &point)?.is_none();
    if mounts {
        preview = format!("{preview}\nWill mount {name} on {point}");
    }
    let write = persistence.foreseen();
    let plan = Plan::change(preview, Map::new(), move |host| {
        persistence.fstab.save(host)?;
        let outcome = match mounts.then(|| wanted.mount(host)) {
            None => Outcome::unchanged(done),
            Some(Ok(())) => Outcome::unchanged(format!("{done}\nMounted {name} on {point}")),
            Some(Err(error)) => Outcome::failed(format!("{done}\nError while mounting: {error}")),
        };
        Ok(outcome.with_changes(map! { "persist" => change }))
    });
    Ok(write.by(state, plan))
}

pub fn absent(state: Observer<'_>, Absent { name, fs_file, mount_by, config }: Absent) -> Planned<'_> {
    // A device that is gone has no other names, and then the mount point alone decides.
    let (point, device) = (tidy(&fs_file), spelled(state.view, &name, mount_by.as_deref()).ok());
    let persistence = Persistence::of(state, &config, |fstab| {
        Ok(if fstab.remove(&point, device.as_deref()) { Edit::Removed } else { Edit::None })
    })?;
    if persistence.edit == Edit::None {
        let plan = Plan::nothing(format!("{point} entry is already missing in {config}."));
        let other = persistence.fstab.at(&point).map(|_| format!("An entry for {point} with another device stays"));
        return Ok(other.into_iter().fold(plan, Plan::warn));
    }
    let write = persistence.foreseen();
    let plan = Plan::change(format!("{point} entry will be removed from {config}."), Map::new(), move |host| {
        persistence.fstab.save(host)?;
        Ok(Outcome::changed(format!("{point} entry removed from {config}."), map! { "persist" => "removed" }))
    });
    Ok(write.by(state, plan))
}
