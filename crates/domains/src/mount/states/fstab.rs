//! Entries of the fstab.

use std::path::Path;

use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::View;
use natron_model::{CallResult, arguments};
use natron_value::{Map, map};

use super::edit::{FstabEdit, current_fstab};
use super::without_final_slash;
use crate::mount::actions::MountFileSystem;
use crate::mount::client::{FstabEntry, MatchOn, MountOptions, MountRequest, device_of};
use crate::mount::resources::{MountPoint, fstab_entry_id};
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
        fs_mntops: MountOptions = "defaults",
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
    let request = MountRequest {
        point: without_final_slash(&args.fs_file),
        device: spelled(state.view, &args.name, args.mount_by.as_deref())?,
        fstype: args.fs_vfstype.clone(),
        options: args.fs_mntops.clone(),
        user: None,
    };
    let proposal = state.propose(|state| propose_present(state, &args, &request));
    let entry_name = if request.fstype == "swap" { &request.device } else { &request.point };
    Ok(proposal.about_all([fstab_entry_id(entry_name, &args.config)]))
}

fn propose_present<'a>(state: Observer<'a>, args: &Present, request: &MountRequest) -> CallResult<Proposal<'a>> {
    let point = &request.point;
    let entry = FstabEntry::new(request, args.fs_freq, args.fs_passno)?;
    let mut fstab = current_fstab(state, &args.config)?;
    let kind = fstab.set(&entry, &args.match_on, args.not_change)?;
    let sentence = |verb: &str| format!("{point} entry {verb} in {}.", args.config);
    if kind == Edit::None {
        return Ok(Proposal::nothing(sentence("was already")).preview_comment(sentence("is already")));
    }
    let is_new = kind == Edit::Added;
    let preview = sentence(if is_new { "will be written" } else { "will be updated" });
    let done = sentence(if is_new { "added" } else { "updated" });
    let changes = map! { "persist" => if is_new { "new" } else { "change" } };
    let edit = FstabEdit::of(&fstab, kind)?;

    let may_mount = args.mount && is_new && request.fstype != "swap";
    if !may_mount || state.current(&MountPoint::at(state.view, point))?.is_some() {
        return Ok(Proposal::pending(preview, Map::new()).then_all(edit.action).done(Outcome::changed(done, changes)));
    }
    let device_on_point = format!("{} on {point}", args.name);
    let mut proposal =
        Proposal::pending(format!("{preview}\nWill mount {device_on_point}"), Map::new()).then_all(edit.action);
    let mounting = proposal.push(MountFileSystem { request: request.clone(), must_appear: false });
    if !request.makes_own_point() && !state.disk().exists(Path::new(point))? {
        proposal = proposal.expect_partial_failure([format!("the mount point {point} does not exist")]);
    }
    Ok(proposal.done_with(move |applied| {
        if !applied.was_applied(&mounting) {
            applied.check()?;
        }
        let outcome = match applied.output(mounting) {
            Ok(()) => Outcome::unchanged(format!("{done}\nMounted {device_on_point}")),
            Err(error) => Outcome::failed(format!("{done}\nError while mounting: {error}")),
        };
        Ok(outcome.with_changes(changes))
    }))
}

pub fn absent(state: Observer<'_>, Absent { name, fs_file, mount_by, config }: Absent) -> Planned<'_> {
    let point = without_final_slash(&fs_file);
    // A device that is gone has no other names, and then the mount point alone decides.
    let device = spelled(state.view, &name, mount_by.as_deref()).ok();
    let proposal = state.propose(|state| {
        let mut fstab = current_fstab(state, &config)?;
        if fstab.remove(&point, device.as_deref()) {
            let done =
                Outcome::changed(format!("{point} entry removed from {config}."), map! { "persist" => "removed" });
            let proposal = Proposal::pending(format!("{point} entry will be removed from {config}."), Map::new());
            return Ok(proposal.then_all(FstabEdit::of(&fstab, Edit::Removed)?.action).done(done));
        }
        let proposal = Proposal::nothing(format!("{point} entry is already missing in {config}."));
        if fstab.at(&point).is_none() {
            return Ok(proposal);
        }
        Ok(proposal.warn(format!("An entry for {point} with another device stays")))
    });
    Ok(proposal.about_all([fstab_entry_id(&point, &config)]))
}
