//! `mount.unmounted`.

use natron_engine::{Observer, Outcome, Planned, Proposal, Resource};
use natron_host::View;
use natron_model::{CallResult, arguments};
use natron_value::{Map, map};

use super::edit::{FstabEdit, current_fstab};
use super::without_final_slash;
use crate::mount::actions::UnmountFileSystem;
use crate::mount::client::{ActiveMount, MountOptions, MountRequest};
use crate::mount::resources::{MountPoint, fstab_entry_id};
use crate::support::fields::Edit;

arguments! {
    /// Unmounts a file system.
    pub struct Unmounted for "mount.unmounted" {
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
}

pub fn unmounted(state: Observer<'_>, args: Unmounted) -> Planned<'_> {
    let path = without_final_slash(&args.name);
    let point = MountPoint::at(state.view, &path);
    let entry = args.persist.then(|| fstab_entry_id(&path, &args.config));
    Ok(state.propose(|state| propose(state, &args, &point)).about_all([point.id()].into_iter().chain(entry)))
}

fn propose<'a>(state: Observer<'a>, args: &Unmounted, point: &MountPoint) -> CallResult<Proposal<'a>> {
    let Unmounted { name, device, config, .. } = args;
    let mut edit = FstabEdit::NONE;
    let mut remark = String::new();
    if args.persist {
        let mut fstab = current_fstab(state, config)?;
        if fstab.remove(name, device.as_deref()) {
            edit = FstabEdit::of(&fstab, Edit::Removed)?;
        } else if let Some(device) = device.as_ref().filter(|_| fstab.at(name).is_some()) {
            remark = format!(". fstab entry for device {device} not found");
        } else {
            remark = ". fstab entry not found".to_owned();
        }
    }

    let Some(current) = state.current(point)? else {
        let already = format!("Target was already unmounted{remark}");
        if edit.kind == Edit::None {
            return Ok(Proposal::nothing(already));
        }
        let preview =
            format!("Mount point {name} is unmounted but needs to be purged from {config} to be made persistent");
        return Ok(edit.finish(Proposal::pending(preview, Map::new()), |_| Ok(Outcome::unchanged(already))));
    };
    let mut proposal = Proposal::pending(format!("Mount point {name} is mounted but should not be"), Map::new());
    if let Some(device) = device {
        proposal = proposal.blocked_by(other_device(state.view, &current, device)?);
    }
    let unmounting = proposal.push(UnmountFileSystem {
        point: point.0.clone(),
        fstype: current.fstype,
        user: args.user.clone(),
        detaches_if_busy: false,
    });
    Ok(edit.finish(proposal, move |applied| {
        applied.output(unmounting)?;
        Ok(Outcome::changed(format!("Target was successfully unmounted{remark}"), map! { "umount" => true }))
    }))
}

/// The complaint, if what is mounted comes from another device, and is no bind mount of it either.
fn other_device(view: &View, current: &ActiveMount, device: &str) -> CallResult<Option<String>> {
    let plain = MountRequest { device: device.to_owned(), ..MountRequest::default() };
    let bound = MountRequest { options: MountOptions::parse("bind"), ..plain.clone() };
    let matches = current.is_from(view, &plain)? || current.is_from(view, &bound)?;
    Ok((!matches).then(|| format!("{} is mounted from {}, not from {device}", current.point, current.device)))
}
