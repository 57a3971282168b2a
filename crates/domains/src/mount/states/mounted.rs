//! A file system that is to be mounted.

use natron_engine::{Observer, Outcome, Plan, Planned, Thing, fail};
use natron_host::{Host, View};
use natron_model::{CallResult, OneOrMany, arguments};
use natron_regex::{Flags, Regex};
use natron_value::{Map, Value};

use super::{Persistence, pending, plan, tidy};
use crate::file::states::shared::foreseen_to_exist;
use crate::mount::functions::{self as mount, Entry, Fstab, MatchOn, Mount, Options, device_of, mounted_at};
use crate::support::fields::Edit;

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
        opts: Options = "defaults",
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
        hidden_opts: Options = "",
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
        opts: Options = "defaults",
        /// Whether it is to be mounted at all.
        mount: bool = true,
        /// Whom to run `mount` as.
        user: Option<String>,
    }
}

/// What has to happen at the mount point.
enum Action {
    /// Holds the comments of a dry run and a real one.
    Leave([String; 2]),
    MakePoint,
    Mount,
    /// Holds the options that differ.
    Remount(String),
    /// Holds the description of both devices.
    Replace(String),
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
    fn differing_options(&self, view: &View, current: &mount::Mounted, old: &Options) -> Vec<String> {
        let translated = |option: &String| {
            let listed = self.extra_mount_translate_options.as_ref().and_then(|table| table.get(option));
            listed.map_or_else(|| option.clone(), Value::to_string)
        };
        let lacking = self.opts.0.iter().map(translated).filter(|it| !self.is_hidden(it) && !current.honours(view, it));
        let is_dropped = |option: &&String| !self.opts.has(option) && !option.contains('=') && current.lists(option);
        let dropped = old.0.iter().filter(is_dropped).filter(|option| !["rw", "relatime"].contains(&option.as_str()));
        let mut differing: Vec<_> = lacking.chain(dropped.cloned()).collect();
        differing.sort();
        differing
    }

    fn action(&self, state: Observer<'_>, wanted: &Mount, old: &Options) -> CallResult<Action> {
        let (view, point) = (state.view, &wanted.point);
        let both = |comment: String| Action::Leave([comment.clone(), comment]);
        let Some(current) = mounted_at(view, point)? else {
            let leave = |comments: [&str; 2]| Action::Leave(comments.map(|comment| format!("{point} {comment}")));
            return Ok(match (self.mount, foreseen_to_exist(state, point)?) {
                (true, _) => Action::Mount,
                (false, true) => leave(["would not be mounted", "not mounted"]),
                (false, false) if self.mkmnt => Action::MakePoint,
                _ => leave(["does not exist and would neither be created nor mounted", "not present and not mounted"]),
            });
        };
        if self.mount && !current.is_from(view, wanted)? {
            for pattern in &self.device_name_regex.0 {
                if Regex::new(pattern, Flags::default())?.is_at_start(&current.device)? {
                    let reason = format!("device matched device_name_regex: {}", current.device);
                    return Ok(both(format!("An umount will not be forced because {reason}")));
                }
            }
            let real = Some(device_of(view, &wanted.device)?).filter(|real| *real != wanted.device);
            let real = real.map(|real| format!(" ({real})")).unwrap_or_default();
            return Ok(Action::Replace(format!("Wanted: {}{real}, current: {}", wanted.device, current.device)));
        }
        Ok(match self.differing_options(view, &current, old) {
            differing if self.mount && !differing.is_empty() => Action::Remount(differing.join(",")),
            _ => both(ALREADY_MOUNTED.to_owned()),
        })
    }
}

const ALREADY_MOUNTED: &str = "Target was already mounted";

impl Action {
    fn preview(&self, wanted: &Mount, point_exists: bool, makes_point: bool) -> String {
        let point = &wanted.point;
        match self {
            Action::Leave([preview, _]) => preview.clone(),
            Action::MakePoint => format!("{point} would be created, but not mounted"),
            Action::Mount if point_exists => format!("{point} would be mounted"),
            Action::Mount if makes_point => format!("{point} would be created and mounted"),
            Action::Mount => format!("{point} does not exist and would not be created"),
            Action::Remount(options) => format!("Remount would be forced because options ({options}) changed"),
            Action::Replace(_) => {
                format!("An umount would have been forced because devices do not match.  Watched: {}", wanted.device)
            }
        }
    }

    fn take(self, host: &Host, wanted: &Mount, changes: &mut Map) -> CallResult<String> {
        let unmount = |lazy| mount::unmount(host, &wanted.point, wanted.user.as_deref(), lazy);
        match self {
            Action::Leave([_, done]) => Ok(done),
            Action::MakePoint => {
                wanted.make_point(host)?;
                changes.insert(&wanted.point, "New Dir");
                Ok(format!("{} was created, not mounted", wanted.point))
            }
            Action::Mount => {
                wanted.make_point(host)?;
                wanted.mount(host)?;
                // With `nofail`, `mount` succeeds even when there is no such device.
                if mounted_at(host, &wanted.point)?.is_none() {
                    return fail(format!("'mount' reported no error, but nothing is mounted at {}", wanted.point));
                }
                changes.insert("mount", true);
                Ok("Target was successfully mounted".to_owned())
            }
            // These take new options only when they are mounted afresh.
            Action::Remount(options)
                if ["nfs", "cvfs"].contains(&&*wanted.fstype) || wanted.fstype.starts_with("fuse") =>
            {
                unmount(false).or_else(|_| unmount(true))?;
                changes.insert("umount", format!("Forced unmount and mount because options ({options}) changed"));
                wanted.mount(host).map(|()| ALREADY_MOUNTED.to_owned())
            }
            Action::Remount(options) => {
                wanted.remount(host)?;
                changes.insert("umount", format!("Forced remount because options ({options}) changed"));
                Ok(ALREADY_MOUNTED.to_owned())
            }
            Action::Replace(devices) => {
                unmount(false).or_else(|error| fail(format!("Unable to unmount: {error}")))?;
                changes.insert("umount", format!("Forced unmount because devices don't match. {devices}"));
                Action::Mount.take(host, wanted, changes)
            }
        }
    }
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
    let (device, fstype, options, user) =
        (args.device.clone(), args.fstype.clone(), args.opts.clone(), args.user.clone());
    let wanted = Mount { point: tidy(&args.name), device, fstype, options, user };
    let (entry, mut old_options) = (Entry::new(&wanted, args.dump, args.pass_num)?, Options::default());
    let set = |fstab: &mut Fstab| {
        old_options = fstab.at(&wanted.point).map(|old| old.options()).unwrap_or_default();
        fstab.set(&entry, &args.match_on, false)
    };
    let persistence = args.persist.then(|| Persistence::of(state, &args.config, set)).transpose()?;
    let edit = persistence.as_ref().map(|persistence| persistence.edit);
    let action = args.action(state, &wanted, &old_options)?;

    let point_exists = foreseen_to_exist(state, &wanted.point)?;
    let mut comment = action.preview(&wanted, point_exists, args.mkmnt);
    if let (Action::Leave(_) | Action::MakePoint, Some(edit)) = (&action, edit) {
        comment = format!("{comment}. {}", fstab_preview(edit, &wanted.point, args.mount));
    }
    let is_idle = matches!(action, Action::Leave(_)) && edit.is_none_or(|edit| edit == Edit::None);
    let preview = if is_idle { Outcome::unchanged(comment) } else { pending(comment) };
    let lacks_point = matches!(action, Action::Mount) && !point_exists && !args.mkmnt;
    let made = (!point_exists && args.mkmnt).then(|| Thing::Directory(wanted.point.clone().into()));
    let plan = plan(state, preview, persistence, move |host, changes| {
        let comment = action.take(host, &wanted, changes)?;
        Ok(if edit == Some(Edit::None) { format!("{comment}. Entry already exists in the fstab.") } else { comment })
    });
    Ok(made
        .into_iter()
        .fold(plan, Plan::creates)
        .doomed_by(lacks_point.then(|| "Mount directory is not present".into())))
}

pub fn remount(
    state: Observer<'_>,
    Remount { name, device, fstype, opts: options, mount, user }: Remount,
) -> Planned<'_> {
    if state.chunk.function != "mounted" || !mount {
        return Ok(Plan::nothing(format!("Watch not supported in {} at this time", state.chunk.function)));
    }
    Ok(Plan::change(format!("{name} would be remounted"), Map::new(), move |host| {
        let wanted = Mount { point: tidy(&name), device, fstype, options, user };
        wanted.remount(host).or_else(|error| fail(format!("{name} failed to remount: {error}")))?;
        Ok(Outcome::unchanged(format!("{name} remounted")))
    }))
}
