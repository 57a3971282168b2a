//! What one commit holds.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use natron_fileserver::Ignore;
use natron_model::{ContentHash, FileEntry, Manifest};

use crate::layout::Mount;

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

#[derive(Default)]
pub struct Listing {
    pub items: BTreeMap<String, Item>,
    /// Git's names for them.
    pub objects: Vec<String>,
}

pub enum Item {
    File { hash: ContentHash, size: u64, is_executable: bool, stored: PathBuf },
    Link(String),
}

impl Listing {
    /// Adds what the manifest lacks, and notes in `contents` where that is stored.
    pub fn add_to(
        &self,
        manifest: &mut Manifest,
        contents: &mut HashMap<ContentHash, PathBuf>,
        mount: &Mount,
        ignore: &Ignore,
    ) {
        let as_prefix = |folder: &str| if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let prefix = as_prefix(&mount.root);
        let mountpoint = as_prefix(&mount.mountpoint);
        let root = manifest.roots.len();
        manifest.roots.push(mount.label());
        for (path, item) in self.items.range(prefix.clone()..) {
            let Some(within) = path.strip_prefix(&prefix) else { break };
            let name = format!("{mountpoint}{within}");
            if ignore.hides(&name) || manifest.files.contains_key(&name) {
                continue;
            }
            for (end, _) in name.rmatch_indices('/') {
                if !manifest.directories.insert(name[..end].to_owned()) {
                    break;
                }
            }
            if let Item::Link(target) = item {
                manifest.symlinks.entry(name.clone()).or_insert_with(|| target.clone());
            }
            let followed = if let Item::Link(_) = item { self.follow(path) } else { Some(item) };
            if let Some(Item::File { hash, size, is_executable, stored }) = followed {
                contents.entry(*hash).or_insert_with(|| stored.clone());
                let mode = if *is_executable { 0o755 } else { 0o644 };
                manifest.files.insert(name, FileEntry { hash: *hash, size: *size, mode, root });
            }
        }
    }

    /// The file at the end of a path's links. `None` if they leave the repository, even to come back.
    fn follow(&self, path: &str) -> Option<&Item> {
        let mut reached = Vec::new();
        let mut ahead = path.rsplit('/').collect::<Vec<_>>();
        let mut links = 0;
        while let Some(part) = ahead.pop() {
            match part {
                "" | "." => continue,
                ".." => _ = reached.pop()?,
                name => reached.push(name),
            }
            if let Some(Item::Link(target)) = self.items.get(&reached.join("/")) {
                links += 1;
                if links > MOST_LINKS || target.starts_with('/') {
                    return None;
                }
                reached.pop();
                ahead.extend(target.rsplit('/'));
            }
        }
        self.items.get(&reached.join("/"))
    }
}
