//! `mount.mounted`.

use std::path::Path;

use natron_engine::{Action, Observer, Outcome, Planned, Proposal, Resource, Ticket, fail};
use natron_host::View;
use natron_host::fs::Attributes;
use natron_model::{CallResult, OneOrMany, arguments};
use natron_regex::{Flags, Regex};
use natron_value::{Map, Value, map};

use super::edit::{FstabEdit, current_fstab};
use super::without_final_slash;
use crate::accounts::{find_user, user_exists};
use crate::file::actions::MakeDirs;
use crate::mount::actions::{MountFileSystem, RemountFileSystem, UnmountFileSystem};
use crate::mount::client::{ActiveMount, FstabEntry, MatchOn, MountOptions, MountRequest, device_of};
use crate::mount::resources::{MountPoint, fstab_entry_id};
use crate::support::fields::Edit;

const ALREADY_MOUNTED: &str = "Target was already mounted";
const NEWLY_MOUNTED: &str = "Target was successfully mounted";

arguments! {
    /// Mounts a file system, remounts it when its options differ, and keeps it in the fstab.
    pub struct Mounted for "mount.mounted" {
        /// The mount point.
        name: String,
        /// The device, a tag such as `UUID=…`, or a remote source. Another one that is mounted there is unmounted.
        device: String,
        /// The type of file system.
        fstype: String,
        /// Whether to make the mount point.
        mkmnt: bool = false,
        /// The mount options.
        opts: MountOptions = "defaults",
        /// The fifth field of the fstab.
        dump: u32 = 0,
        /// The order of checks at boot.
        pass_num: u32 = 0,
        /// The fstab.
        config: String = "/etc/fstab",
        /// Whether to keep it in the fstab.
        persist: bool = true,
        /// Whether to mount it now.
        mount: bool = true,
        /// Whom to run `mount` as.
        user: Option<String>,
        /// The fields that identify its entry. `auto` is the device, or the mount point for tmpfs, NFS and the like.
        match_on: MatchOn = "auto",
        /// Patterns for other devices that may stay mounted there.
        device_name_regex: OneOrMany<String>,
        /// Options that the kernel does not list, and that therefore never call for a remount.
        extra_mount_invisible_options: OneOrMany<String>,
        /// Likewise, by the part before `=`.
        extra_mount_invisible_keys: OneOrMany<String>,
        /// Likewise, a list for each type of file system.
        extra_mount_ignore_fs_keys: Option<Map>,
        /// What the kernel lists in place of an option.
        extra_mount_translate_options: Option<Map>,
        /// The same as `extra_mount_invisible_options`.
        hidden_opts: MountOptions = "",
        /// Has no effect: a bind mount's entry holds only the options that are given.
        _bind_mount_copy_active_opts: Option<bool>,
    }

    /// Remounts the file system of a `mount.mounted`.
    pub struct Remount for "mount.mod_watch" {
        /// The mount point.
        name: String,
        /// The device.
        device: String = "",
        /// The type of file system.
        fstype: String = "",
        /// The mount options.
        opts: MountOptions = "defaults",
        /// Whether it is to be mounted at all.
        mount: bool = true,
        /// Whom to run `mount` as.
        user: Option<String>,
    }
}

/// What has to happen at the mount point.
enum MountNeed {
    /// Holds the comments of a dry run and a real one.
    Nothing {
        preview: String,
        done: String,
    },
    MakePoint,
    Mount,
    Remount {
        differing_options: String,
    },
    /// Another device is mounted there.
    Replace {
        devices: String,
        current_fstype: String,
    },
}

impl MountNeed {
    fn nothing(comment: &str) -> MountNeed {
        MountNeed::Nothing { preview: comment.to_owned(), done: comment.to_owned() }
    }
}

impl Mounted {
    fn is_hidden(&self, option: &str) -> bool {
        let key = option.split('=').next().unwrap_or(option);
        let of_type = self.extra_mount_ignore_fs_keys.as_ref().and_then(|keys| keys.get(&self.fstype));
        self.hidden_opts.has(option)
            || self.extra_mount_invisible_options.0.iter().any(|hidden| hidden == option)
            || self.extra_mount_invisible_keys.0.iter().any(|hidden| hidden == key)
            || of_type.is_some_and(|keys| keys.one_or_many().contains(&key.into()))
    }

    /// The options that are not in force, and those that are but have been dropped from the fstab's `old` ones.
    fn differing_options(&self, view: &View, current: &ActiveMount, old: &MountOptions) -> Vec<String> {
        let mut differing = Vec::new();
        for option in &self.opts.0 {
            let translation = self.extra_mount_translate_options.as_ref().and_then(|table| table.get(option));
            let option = translation.map_or_else(|| option.clone(), Value::to_string);
            if !self.is_hidden(&option) && !current.honours(view, &option) {
                differing.push(option);
            }
        }
        for option in &old.0 {
            let is_default = matches!(option.as_str(), "rw" | "relatime");
            if !self.opts.has(option) && !option.contains('=') && !is_default && current.lists(option) {
                differing.push(option.clone());
            }
        }
        differing.sort();
        differing
    }

    fn need(&self, state: Observer<'_>, wanted: &MountRequest, old: &MountOptions) -> CallResult<MountNeed> {
        let view = state.view;
        let point = &wanted.point;
        let Some(current) = state.current(&MountPoint::at(view, point))? else {
            let nothing = |preview, done| MountNeed::Nothing {
                preview: format!("{point} {preview}"),
                done: format!("{point} {done}"),
            };
            return Ok(if self.mount {
                MountNeed::Mount
            } else if state.disk().exists(Path::new(point))? {
                nothing("would not be mounted", "not mounted")
            } else if self.mkmnt {
                MountNeed::MakePoint
            } else {
                nothing("does not exist and would neither be created nor mounted", "not present and not mounted")
            });
        };
        if !self.mount {
            return Ok(MountNeed::nothing(ALREADY_MOUNTED));
        }
        if !current.is_from(view, wanted)? {
            return self.need_with_other_device(view, current);
        }
        let differing = self.differing_options(view, &current, old);
        if differing.is_empty() {
            return Ok(MountNeed::nothing(ALREADY_MOUNTED));
        }
        Ok(MountNeed::Remount { differing_options: differing.join(",") })
    }

    fn need_with_other_device(&self, view: &View, current: ActiveMount) -> CallResult<MountNeed> {
        for pattern in &self.device_name_regex.0 {
            if Regex::new(pattern, Flags::default())?.is_at_start(&current.device)? {
                let reason = format!("device matched device_name_regex: {}", current.device);
                return Ok(MountNeed::nothing(&format!("An umount will not be forced because {reason}")));
            }
        }
        let real = device_of(view, &self.device)?;
        let real = if real == self.device { String::new() } else { format!(" ({real})") };
        let devices = format!("Wanted: {}{real}, current: {}", self.device, current.device);
        Ok(MountNeed::Replace { devices, current_fstype: current.fstype })
    }

    fn preview(&self, need: &MountNeed, point: &str, point_exists: bool) -> String {
        match need {
            MountNeed::Nothing { preview, .. } => preview.clone(),
            MountNeed::MakePoint => format!("{point} would be created, but not mounted"),
            MountNeed::Mount if point_exists => format!("{point} would be mounted"),
            MountNeed::Mount if self.mkmnt => format!("{point} would be created and mounted"),
            MountNeed::Mount => format!("{point} does not exist and would not be created"),
            MountNeed::Remount { differing_options } => {
                format!("Remount would be forced because options ({differing_options}) changed")
            }
            MountNeed::Replace { .. } => {
                format!("An umount would have been forced because devices do not match.  Watched: {}", self.device)
            }
        }
    }
}

/// An action of the state, with what Salt reports of it.
struct ReportedAction {
    ticket: Ticket<()>,
    /// What it adds to the changes if it succeeds.
    changes: Map,
    /// What the comment starts with if it fails.
    error_prefix: &'static str,
}

impl ReportedAction {
    fn push(proposal: &mut Proposal<'_>, action: impl Action<Output = ()>, changes: Map) -> ReportedAction {
        ReportedAction { ticket: proposal.push(action), changes, error_prefix: "" }
    }
}

/// Adds the actions that meet a need. Gives them with the comment for their success.
fn push_actions(
    proposal: &mut Proposal<'_>,
    state: Observer<'_>,
    need: MountNeed,
    wanted: &MountRequest,
    point_exists: bool,
) -> (Vec<ReportedAction>, String) {
    let point = &wanted.point;
    let make_point = || {
        let uid = wanted.user.as_ref().and_then(|user| find_user(state, user)).map(|user| user.uid);
        MakeDirs { path: point.into(), attributes: Attributes { uid, ..Attributes::KEEP } }
    };
    let mount = |must_appear| MountFileSystem { request: wanted.clone(), must_appear };
    let unmount = |fstype, detaches_if_busy| UnmountFileSystem {
        point: point.clone(),
        fstype,
        user: wanted.user.clone(),
        detaches_if_busy,
    };
    // These take new options only when they are mounted afresh.
    let cannot_remount = matches!(wanted.fstype.as_str(), "nfs" | "cvfs") || wanted.fstype.starts_with("fuse");

    let mut actions = Vec::new();
    let comment = match need {
        MountNeed::Nothing { done, .. } => done,
        MountNeed::MakePoint => {
            actions.push(ReportedAction::push(proposal, make_point(), map! { point => "New Dir" }));
            format!("{point} was created, not mounted")
        }
        MountNeed::Mount => {
            if !point_exists {
                actions.push(ReportedAction::push(proposal, make_point(), Map::new()));
            }
            actions.push(ReportedAction::push(proposal, mount(true), map! { "mount" => true }));
            NEWLY_MOUNTED.to_owned()
        }
        MountNeed::Remount { differing_options } if cannot_remount => {
            let change = format!("Forced unmount and mount because options ({differing_options}) changed");
            let unmount = unmount(wanted.fstype.clone(), true);
            actions.push(ReportedAction::push(proposal, unmount, map! { "umount" => change }));
            actions.push(ReportedAction::push(proposal, mount(false), Map::new()));
            ALREADY_MOUNTED.to_owned()
        }
        MountNeed::Remount { differing_options } => {
            let change = format!("Forced remount because options ({differing_options}) changed");
            let remount = RemountFileSystem(wanted.clone());
            actions.push(ReportedAction::push(proposal, remount, map! { "umount" => change }));
            ALREADY_MOUNTED.to_owned()
        }
        MountNeed::Replace { devices, current_fstype } => {
            let change = format!("Forced unmount because devices don't match. {devices}");
            let unmounting =
                ReportedAction::push(proposal, unmount(current_fstype, false), map! { "umount" => change });
            actions.push(ReportedAction { error_prefix: "Unable to unmount: ", ..unmounting });
            actions.push(ReportedAction::push(proposal, mount(true), map! { "mount" => true }));
            NEWLY_MOUNTED.to_owned()
        }
    };
    (actions, comment)
}

/// What a dry run adds to its comment about the fstab.
fn fstab_preview(edit: Edit, point: &str, is_mounted: bool) -> String {
    let persistent = "needs to be written to the fstab in order to be made persistent.";
    match (edit, is_mounted) {
        (Edit::None, _) => "Entry already exists in the fstab.".to_owned(),
        (Edit::Added, true) => format!("{point} is mounted, but {persistent}"),
        (Edit::Added, false) => format!("{point} {persistent}"),
        (_, true) => format!("{point} is mounted, but its fstab entry must be updated."),
        (_, false) => format!("The {point} fstab entry must be updated."),
    }
}

pub fn mounted(state: Observer<'_>, args: Mounted) -> Planned<'_> {
    let wanted = MountRequest {
        point: without_final_slash(&args.name),
        device: args.device.clone(),
        fstype: args.fstype.clone(),
        options: args.opts.clone(),
        user: args.user.clone(),
    };
    let mut subjects = vec![MountPoint::at(state.view, &wanted.point).id()];
    subjects.extend(args.persist.then(|| fstab_entry_id(&wanted.point, &args.config)));
    Ok(state.propose(|state| propose(state, &args, &wanted)).about_all(subjects))
}

fn propose<'a>(state: Observer<'a>, args: &Mounted, wanted: &MountRequest) -> CallResult<Proposal<'a>> {
    let point = &wanted.point;
    let entry = FstabEntry::new(wanted, args.dump, args.pass_num)?;
    let mut edit = FstabEdit::NONE;
    let mut old_options = MountOptions::default();
    if args.persist {
        let mut fstab = current_fstab(state, &args.config)?;
        old_options = fstab.at(point).map(|old| old.options()).unwrap_or_default();
        let kind = fstab.set(&entry, &args.match_on, false)?;
        edit = FstabEdit::of(&fstab, kind)?;
    }
    let need = args.need(state, wanted, &old_options)?;
    let point_exists = state.disk().exists(Path::new(point))?;

    let mut preview = args.preview(&need, point, point_exists);
    if args.persist && matches!(need, MountNeed::Nothing { .. } | MountNeed::MakePoint) {
        preview = format!("{preview}. {}", fstab_preview(edit.kind, point, args.mount));
    }
    let mut proposal = if matches!(need, MountNeed::Nothing { .. }) && edit.kind == Edit::None {
        Proposal::previewed_as(Outcome::unchanged(preview))
    } else {
        Proposal::pending(preview, Map::new())
    };
    if !point_exists && matches!(need, MountNeed::Mount | MountNeed::MakePoint) {
        proposal = proposal.blocked_by(why_point_cannot_be_made(state, args));
    }

    let (actions, mut comment) = push_actions(&mut proposal, state, need, wanted, point_exists);
    if args.persist && edit.kind == Edit::None {
        comment += ". Entry already exists in the fstab.";
    }
    if actions.is_empty() && edit.kind == Edit::None {
        return Ok(proposal.done(Outcome::unchanged(comment)));
    }
    Ok(edit.finish(proposal, move |applied| {
        let mut changes = Map::new();
        for action in actions {
            if let Err(error) = applied.output(action.ticket) {
                return Ok(Outcome::failed(format!("{}{error}", action.error_prefix)).with_changes(changes));
            }
            changes.update(&action.changes);
        }
        Ok(Outcome::changed(comment, changes))
    }))
}

fn why_point_cannot_be_made(state: Observer<'_>, args: &Mounted) -> Option<String> {
    if !args.mkmnt {
        return Some("Mount directory is not present".to_owned());
    }
    let missing_user = args.user.as_ref().filter(|user| !user_exists(state, user))?;
    Some(format!("User '{missing_user}' is not available"))
}

pub fn remount(state: Observer<'_>, args: Remount) -> Planned<'_> {
    let Remount { name, device, fstype, opts: options, mount, user } = args;
    let wanted = MountRequest { point: without_final_slash(&name), device, fstype, options, user };
    let point = MountPoint::at(state.view, &wanted.point);
    let function = &state.chunk.function;
    if function != "mounted" || !mount {
        return Ok(Proposal::nothing(format!("Watch not supported in {function} at this time")).about(&point));
    }
    let proposal = Proposal::pending(format!("{name} would be remounted"), Map::new()).then(RemountFileSystem(wanted));
    let proposal = proposal.done_with(move |applied| match applied.check() {
        Ok(()) => Ok(Outcome::unchanged(format!("{name} remounted"))),
        Err(error) => fail(format!("{name} failed to remount: {error}")),
    });
    Ok(proposal.about(&point))
}
