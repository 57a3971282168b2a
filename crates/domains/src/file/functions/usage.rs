//! The `file` functions that tell how much room is used, and which files are open.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use natron_engine::Context;
use natron_host::{AtPath, View};
use natron_model::{CallResult, Registry, arguments};
use natron_value::{Map, Value, map};

use super::{absolute_path, path_of};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(diskusage).add(statvfs).add(open_files);
}

arguments! {
    /// The size of a file, or of all the files below a folder, in bytes. A file with several names counts once.
    #[nature(read_only)]
    struct Diskusage for "file.diskusage" {
        /// The path.
        path: String,
    }

    /// The kernel's numbers for the file system that holds a path, such as `f_bavail`.
    #[nature(read_only, varies)]
    struct Statvfs for "file.statvfs" {
        /// The absolute path.
        path: String,
    }

    /// The files that processes run or have open, each with the ids of those processes.
    #[nature(read_only, varies)]
    struct OpenFiles for "file.open_files" {
        /// Whether to give each process's files instead.
        by_pid: bool = false,
    }
}

fn diskusage(context: &Context, args: Diskusage) -> CallResult<u64> {
    let host = &context.host;
    let top = path_of(context, &args.path);
    let below = host.walk(&top, usize::MAX)?.into_iter().map(|entry| entry.path);
    let files = below.chain([top]).filter_map(|path| host.stat(path).ok()?).filter(|stat| !stat.is_dir());
    let mut seen = HashSet::new();
    let distinct = files.filter(|stat| seen.insert((stat.file_system, stat.inode)));
    Ok(distinct.fold(0, |total, stat| stat.size.saturating_add(total)))
}

fn statvfs(context: &Context, args: Statvfs) -> CallResult<Map> {
    let path = absolute_path(context, &args.path)?;
    let numbers = nix::sys::statvfs::statvfs(&path).at(&path)?;
    Ok(map! {
        "f_bavail" => numbers.blocks_available(),
        "f_bfree" => numbers.blocks_free(),
        "f_blocks" => numbers.blocks(),
        "f_bsize" => numbers.block_size(),
        "f_favail" => numbers.files_available(),
        "f_ffree" => numbers.files_free(),
        "f_files" => numbers.files(),
        "f_flag" => numbers.flags().bits(),
        "f_frsize" => numbers.fragment_size(),
        "f_namemax" => numbers.name_max(),
    })
}

fn open_files(context: &Context, args: OpenFiles) -> CallResult<Map> {
    let pids = context.host.list_dir("/proc")?.into_iter().filter_map(|name| name.to_str()?.parse::<u32>().ok());
    let by_pid: BTreeMap<u32, BTreeSet<PathBuf>> = pids.map(|pid| (pid, files_of(&context.host, pid))).collect();
    if args.by_pid {
        return Ok(by_pid.into_iter().map(|(pid, files)| (pid, Value::from_iter(files))).collect());
    }
    let mut by_file = BTreeMap::<PathBuf, Vec<u32>>::new();
    for (pid, files) in by_pid {
        files.into_iter().for_each(|file| by_file.entry(file).or_default().push(pid));
    }
    Ok(by_file.into_iter().collect())
}

/// A process that has ended meanwhile, or is another user's, has none.
fn files_of(view: &View, pid: u32) -> BTreeSet<PathBuf> {
    let process = Path::new("/proc").join(pid.to_string());
    let descriptors = view.list_dir(process.join("fd")).unwrap_or_default();
    let links = descriptors.iter().map(|number| process.join("fd").join(number)).chain([process.join("exe")]);
    links.filter_map(|link| view.real_path(link).ok()).collect()
}
