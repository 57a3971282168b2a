//! The `file` functions for the copies that `backup: minion` keeps.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use natron_engine::files::parent_of;
use natron_engine::{Context, fail};
use natron_host::fs::{Attributes, Links};
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Map, map};

use super::path_of;
use crate::file::backups::{self, Backup};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(|context, args: List| Ok(numbered(of_file(context, &path_of(context, &args.path))?, args.limit)));
    registry.add(list_backups_dir);
    registry.add(|context, args: Restore| Ok(reported(restore(context, &args))));
    registry.add(|context, args: Delete| Ok(reported(delete(context, &args))));
}

arguments! {
    /// A file's backups by their ids. The newest has the id 0.
    #[nature(read_only)]
    struct List for "file.list_backups" | "file.list_backup" {
        /// The file.
        path: String,
        /// How many to list at most.
        limit: Option<usize>,
    }

    /// The backups of each file in a folder.
    #[nature(read_only)]
    struct ListFolder for "file.list_backups_dir" {
        /// The folder, with a final slash. Without one it is the folder that holds this path.
        path: String,
        /// How many to list at most for each file.
        limit: Option<usize>,
    }

    /// Gives a file the content of a backup. Its present content becomes the newest backup.
    struct Restore for "file.restore_backup" {
        /// The file.
        path: String,
        /// An id from `file.list_backups`.
        backup_id: String,
    }

    /// Removes a backup.
    struct Delete for "file.delete_backup" | "file.remove_backup" {
        /// The file.
        path: String,
        /// An id from `file.list_backups`.
        backup_id: String,
    }
}

fn backup_folder(context: &Context) -> CallResult<PathBuf> {
    backups::folder(&context.minion.opts()).ok_or_else(|| CallError::failed("There is no cachedir to hold backups"))
}

fn of_file(context: &Context, file: &Path) -> CallResult<Vec<Backup>> {
    let mut found = backups::of_folder(&context.host, &backup_folder(context)?, parent_of(file))?;
    found.retain(|backup| file.file_name().is_some_and(|name| name.to_string_lossy() == backup.file_name));
    Ok(found)
}

fn numbered(backups: Vec<Backup>, limit: Option<usize>) -> Map {
    let describe = |backup: Backup| {
        let time = backup.time.strftime("%a %b %d %Y %H:%M:%S.%6f").to_string();
        map! { "Backup Time" => time, "Size" => backup.size, "Location" => backup.path }
    };
    backups.into_iter().take(limit.unwrap_or(usize::MAX)).map(describe).enumerate().collect()
}

fn list_backups_dir(context: &Context, args: ListFolder) -> CallResult<Map> {
    let path = path_of(context, &args.path);
    let folder = if args.path.ends_with('/') { &path } else { parent_of(&path) };
    let mut by_file = BTreeMap::<String, Vec<Backup>>::new();
    for backup in backups::of_folder(&context.host, &backup_folder(context)?, folder)? {
        by_file.entry(backup.file_name.clone()).or_default().push(backup);
    }
    Ok(by_file.into_iter().map(|(name, backups)| (name, numbered(backups, args.limit))).collect())
}

/// These functions give a failure as their value.
fn reported(comment: CallResult<String>) -> Map {
    map! { "result" => comment.is_ok(), "comment" => comment.unwrap_or_else(|error| error.to_string()) }
}

fn find(context: &Context, file: &Path, id: &str) -> CallResult<Backup> {
    let Ok(index) = id.parse() else { return fail(format!("Invalid backup_id '{id}'")) };
    let found = of_file(context, file)?.into_iter().nth(index);
    found.ok_or_else(|| CallError::failed(format!("backup_id '{id}' does not exist for {}", file.display())))
}

fn restore(context: &Context, args: &Restore) -> CallResult<String> {
    let host = &context.host;
    let file = path_of(context, &args.path);
    let backup = find(context, &file, &args.backup_id)?;
    let attributes = if host.exists(&file) {
        let copy = backups::next_path(&backup_folder(context)?, &file);
        host.copy(&file, copy, |stat| stat.attributes())?;
        Attributes::KEEP
    } else {
        host.stat(&backup.path)?.map_or(Attributes::KEEP, |stat| stat.attributes())
    };
    host.write_stream(&file, host.open(&backup.path)?, attributes, Links::Follow)?;
    Ok(format!("Successfully restored {} to {}", backup.path.display(), file.display()))
}

fn delete(context: &Context, args: &Delete) -> CallResult<String> {
    let backup = find(context, &path_of(context, &args.path), &args.backup_id)?;
    context.host.remove(&backup.path)?;
    Ok(format!("Successfully removed {}", backup.path.display()))
}
