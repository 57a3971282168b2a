//! The `file` functions that make, move and remove paths, and set owners and modes.

use std::path::{Path, PathBuf};

use natron_engine::Context;
use natron_engine::files::parent_of;
use natron_host::HostError;
use natron_host::fs::{Attributes, Links, Stat};
use natron_model::{CallError, CallResult, FromArgument, Registry, arguments};
use natron_value::{Value, map};

use super::{Account, Mode, absolute_as, absolute_path, not_found, path_of};
use crate::file::pruning::{Found, Pruning, sort_bottom_up};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(mkdir).add(makedirs).add(touch).add(copy).add(rename).add(move_path).add(symlink).add(set_mode);
    registry.add(remove).add(rmdir).add(link).add(makedirs_perms);
    registry.add(|context, args: Chown| chown(context, &args.path, args.user, args.group, Links::Follow));
    registry.add(|context, args: Lchown| chown(context, &args.path, args.user, args.group, Links::NoFollow));
    registry.add(|context, args: Chgrp| chown(context, &args.path, None, Some(args.group), Links::Follow));
}

arguments! {
    /// Makes a folder and its missing parents.
    struct Mkdir for "file.mkdir" {
        /// The folder.
        dir_path: String,
        /// The owner of the new folders.
        user: Option<Account>,
        /// Their group.
        group: Option<Account>,
        /// Their mode.
        mode: Option<Mode>,
    }

    /// Makes the folder that is to hold a path. With a trailing slash that is the path itself.
    struct Makedirs for "file.makedirs" {
        /// The path.
        path: String,
        /// The owner of the new folders.
        user: Option<Account>,
        /// Their group.
        group: Option<Account>,
        /// Their mode.
        mode: Option<Mode>,
    }

    /// Removes a file, a link, or a folder with all that it holds. Gives `False` if there was nothing.
    struct Remove for "file.remove" {
        /// The absolute path.
        path: String,
        /// Has no effect.
        _force: Option<bool>,
    }

    /// Makes a folder that does not exist yet, and its missing parents.
    struct MakedirsPerms for "file.makedirs_perms" {
        /// The folder.
        name: String,
        /// The owner of the new folders.
        user: Option<Account>,
        /// Their group.
        group: Option<Account>,
        /// Their mode.
        mode: Option<Mode> = "0755",
    }

    /// Removes an empty folder, and tells whether that worked. It enters no symbolic link.
    struct Rmdir for "file.rmdir" {
        /// The absolute path.
        path: String,
        /// Whether to remove the empty folders in it first.
        recurse: bool = false,
        /// Whether to give the `deleted` folders, the `errors` and the `result`.
        verbose: bool = false,
        /// Spares the folders that have changed within so many days.
        older_than: Option<u32>,
    }

    /// Creates an empty file if there is none, and sets its times.
    struct Touch for "file.touch" {
        /// The path.
        name: String,
        /// The access time, in seconds since 1970. The default is now.
        atime: Option<Time>,
        /// The modification time, likewise.
        mtime: Option<Time>,
    }

    /// Copies a file or a folder, with its owner and mode.
    struct Copy for "file.copy" {
        /// The absolute path of the original.
        src: String,
        /// The path of the copy.
        dst: String,
        /// Must be set to copy a folder.
        recurse: bool = false,
        /// Whether to remove a folder at `dst` first.
        remove_existing: bool = false,
    }

    /// Renames a file or a folder.
    struct Rename for "file.rename" {
        /// The old absolute path.
        src: String,
        /// The new path.
        dst: String,
    }

    /// Moves a file or a folder, into `dst` if that is a folder.
    struct Move for "file.move" {
        /// The old absolute path.
        src: String,
        /// The new absolute path.
        dst: String,
        /// Whether to rename to exactly `dst`, and to fail if that is on another file system.
        disallow_copy_and_unlink: bool = false,
    }

    /// Makes a symbolic link.
    struct Symlink for "file.symlink" {
        /// What it points to.
        src: String,
        /// The link's absolute path.
        path: String,
        /// Whether to replace a file or another link.
        force: bool = false,
        /// The same as `force`: links are always replaced in one step.
        atomic: bool = false,
        /// Has no effect.
        _follow_symlinks: bool = true,
    }

    /// Makes a hard link.
    struct Link for "file.link" {
        /// The absolute path of the file.
        src: String,
        /// Its further name.
        path: String,
    }

    /// Sets a file's owner and group.
    struct Chown for "file.chown" {
        /// The path.
        path: String,
        /// The owner.
        user: Option<Account>,
        /// The group.
        group: Option<Account>,
    }

    /// Sets the owner and group of a symbolic link itself.
    struct Lchown for "file.lchown" {
        /// The path.
        path: String,
        /// The owner.
        user: Option<Account>,
        /// The group.
        group: Option<Account>,
    }

    /// Sets a file's group.
    struct Chgrp for "file.chgrp" {
        /// The path.
        path: String,
        /// The group.
        group: Account,
    }

    /// Sets a file's permissions, and gives them back.
    struct SetMode for "file.set_mode" {
        /// The path.
        path: String,
        /// The permissions.
        mode: Mode,
    }
}

/// Seconds since 1970.
struct Time(i64);

impl FromArgument for Time {
    const EXPECTS: &'static str = i64::EXPECTS;

    fn from_value(value: Value) -> Result<Time, String> {
        match value {
            // Templates often pass on a time from `file.stats`, which has a fraction.
            Value::Float(seconds) => Ok(Time(seconds as i64)),
            other => {
                i64::from_value(other).map(Time).map_err(|_| "is no time: atime and mtime must be integers".to_owned())
            }
        }
    }
}

pub fn attributes(
    context: &Context,
    user: Option<Account>,
    group: Option<Account>,
    mode: Option<Mode>,
) -> CallResult<Attributes> {
    let user = Account::unless_blank(user);
    let group = Account::unless_blank(group);
    let uid = user.map(|user| user.uid(&context.host).ok_or_else(|| HostError::NoSuchUser(user.to_string())));
    let gid = group.map(|group| group.gid(&context.host).ok_or_else(|| HostError::NoSuchGroup(group.to_string())));
    Ok(Attributes { uid: uid.transpose()?, gid: gid.transpose()?, mode: mode.map(|mode| mode.0) })
}

fn mkdir(context: &Context, Mkdir { dir_path, user, group, mode }: Mkdir) -> CallResult<bool> {
    context.host.make_dirs(path_of(context, &dir_path), attributes(context, user, group, mode)?)?;
    Ok(true)
}

fn makedirs(context: &Context, Makedirs { path, user, group, mode }: Makedirs) -> CallResult<Option<String>> {
    let full = path_of(context, &path);
    let folder = if path.ends_with('/') { full.components().as_path() } else { full.parent().unwrap_or(&full) };
    if context.host.is_dir(folder) {
        return Ok(Some(format!("Directory '{}' already exists", folder.display())));
    }
    context.host.make_dirs(folder, attributes(context, user, group, mode)?)?;
    Ok(None)
}

fn remove(context: &Context, args: Remove) -> CallResult<bool> {
    Ok(context.host.remove(absolute_path(context, &args.path)?)?)
}

fn makedirs_perms(context: &Context, MakedirsPerms { name, user, group, mode }: MakedirsPerms) -> CallResult<()> {
    let path = path_of(context, &name);
    if context.host.lstat(&path)?.is_some() {
        return Err(CallError::failed(format!("{name}: File exists")));
    }
    Ok(context.host.make_dirs(path, attributes(context, user, group, mode)?)?)
}

fn rmdir(context: &Context, args: Rmdir) -> CallResult<Value> {
    let host = &context.host;
    let path: PathBuf = absolute_path(context, &args.path)?.components().collect();
    let found = |path, stat| Found::new(path, stat, |link| host.stat(link).ok().flatten());
    let top = host.lstat(&path)?.map(|stat| found(path.clone(), stat)).filter(|top| top.folder.is_some());
    let top = top.ok_or_else(|| CallError::arguments(format!("A valid directory was not specified: {}", args.path)))?;
    let entries = host.walk(&path, if args.recurse { usize::MAX } else { 1 })?;
    let mut below: Vec<Found> = entries.into_iter().map(|entry| found(entry.path, entry.stat)).collect();
    sort_bottom_up(&mut below);

    let mut pruning = Pruning::of(&top, &below, args.recurse, args.older_than);
    for folder in std::mem::take(&mut pruning.deleted) {
        match host.remove_below(&path, folder.strip_prefix(&path)?, false) {
            Ok(()) => pruning.deleted.push(folder),
            Err(error) => pruning.errors.push((folder, error.to_string())),
        }
    }
    let mut report = pruning.to_map();
    report.insert("result", pruning.succeeds());
    Ok(if args.verbose { report.into() } else { pruning.succeeds().into() })
}

fn link(context: &Context, args: Link) -> CallResult<bool> {
    let existing = absolute_path(context, &args.src)?;
    context.host.hard_link(path_of(context, &args.path), existing)?;
    Ok(true)
}

fn touch(context: &Context, args: Touch) -> CallResult<bool> {
    let host = &context.host;
    let path = path_of(context, &args.name);
    if !host.exists(&path) {
        host.write_file(&path, b"", Attributes::KEEP)?;
    }
    host.set_times(path, args.atime.map(|time| time.0), args.mtime.map(|time| time.0))?;
    Ok(true)
}

fn copy(context: &Context, args: Copy) -> CallResult<bool> {
    let host = &context.host;
    let from = absolute_path(context, &args.src)?;
    let mut to = path_of(context, &args.dst);
    let original = host.stat(&from)?.ok_or_else(|| not_found(&args.src))?;
    if !args.recurse && (original.is_dir() || host.is_dir(&to)) {
        return Err(CallError::arguments("Cannot copy overwriting a directory without recurse flag set to true!"));
    }
    if args.remove_existing && original.is_dir() && host.exists(&to) {
        if host.real_path(&from)?.starts_with(host.real_path(&to)?) {
            return Err(CallError::arguments(format!("Removing {} would remove the original", args.dst)));
        }
        host.remove(&to)?;
    }
    if !original.is_dir() && host.is_dir(&to) {
        to.extend(from.file_name());
    }
    // Only root can give a copy away.
    let is_root = natron_host::accounts::is_root();
    host.copy(from, to, |stat: &Stat| if is_root { stat.attributes() } else { Attributes::mode(stat.mode & 0o1777) })?;
    Ok(true)
}

fn rename(context: &Context, args: Rename) -> CallResult<bool> {
    context.host.rename(absolute_path(context, &args.src)?, path_of(context, &args.dst))?;
    Ok(true)
}

fn move_path(context: &Context, Move { src, dst, disallow_copy_and_unlink }: Move) -> CallResult<Value> {
    let from = absolute_as(context, "Source path", &src)?;
    let mut to = absolute_as(context, "Destination path", &dst)?;
    if disallow_copy_and_unlink {
        if let (Some(original), Some(folder)) = (context.host.lstat(&from)?, context.host.stat(parent_of(&to))?)
            && original.file_system != folder.file_system
        {
            return Err(CallError::failed(format!(
                "Could not rename '{src}' to '{dst}', which is on another file system"
            )));
        }
        return rename(context, Rename { src, dst }).map(Value::from);
    }
    if context.host.is_dir(&to) {
        to.extend(from.file_name());
    }
    context.host.rename(from, to)?;
    Ok(map! { "result" => true, "comment" => format!("'{src}' moved to '{dst}'") }.into())
}

fn symlink(context: &Context, args: Symlink) -> CallResult<bool> {
    let host = &context.host;
    let path = absolute_as(context, "Link path", &args.path)?;
    match host.lstat(&path)? {
        Some(stat) if stat.is_symlink() && host.read_link(&path)? == Path::new(&args.src) => {}
        Some(stat) if !args.force && !args.atomic => {
            let found = if stat.is_symlink() { "Found existing symlink" } else { "Existing path is not a symlink" };
            return Err(CallError::failed(format!("{found}: {}", args.path)));
        }
        _ => host.symlink(path, &args.src, Attributes::KEEP)?,
    }
    Ok(true)
}

fn chown(context: &Context, path: &str, user: Option<Account>, group: Option<Account>, links: Links) -> CallResult<()> {
    let owner = attributes(context, user, group, None)?;
    Ok(context.host.set_attributes(path_of(context, path), owner, links)?)
}

fn set_mode(context: &Context, args: SetMode) -> CallResult<Value> {
    context.host.set_attributes(path_of(context, &args.path), Attributes::mode(args.mode.0), Links::Follow)?;
    Ok(args.mode.into())
}
