//! The files of a repository's commits, unpacked once and shared by all of them.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use natron_fileserver::Hashing;
use natron_host::fs::HashAlgorithm;
use natron_model::ContentHash;

use crate::git::Git;
use crate::listing::{Item, Listing};

/// A file goes when two sweeps in a row find it unused, so a job that is pinned to it has at least this long.
const SWEEP_INTERVAL: Duration = Duration::from_secs(24 * 3600);
const LONGEST_LINK: u64 = 4096;
const LINK_MODE: u32 = 0o120_000;

pub struct Blobs {
    folder: PathBuf,
    /// The hash and size of each file by git's name for it. Files are called by both names, so the folder is the index.
    known: Option<HashMap<String, (ContentHash, u64)>>,
    listings: HashMap<String, Arc<Listing>>,
}

/// A line of `git ls-tree`.
struct TreeLine<'a> {
    mode: u32,
    object: &'a str,
    size: u64,
    path: &'a str,
}

impl TreeLine<'_> {
    /// `None` for a submodule, and for a path that no checkout could have or no manifest can.
    fn parse(line: &str) -> Result<Option<TreeLine<'_>>> {
        let (details, path) = line.split_once('\t').with_context(|| format!("git ls-tree answered '{line}'"))?;
        let [mode, "blob", object, size] = details.split_whitespace().collect::<Vec<_>>()[..] else { return Ok(None) };
        // For a damaged object, git may put a word in the place of the size and still succeed.
        let size = size.parse().ok().with_context(|| format!("git cannot read the object of {path}"))?;
        let is_odd = |part: &str| ["", ".", "..", ".git"].contains(&part) || part.contains(char::REPLACEMENT_CHARACTER);
        let entry = TreeLine { mode: u32::from_str_radix(mode, 8)?, object, size, path };
        Ok((!path.split('/').any(is_odd)).then_some(entry))
    }
}

impl Blobs {
    pub fn new(folder: PathBuf) -> Blobs {
        Blobs { folder, known: None, listings: HashMap::new() }
    }

    pub fn listing(&mut self, git: &Git, commit: &str) -> Result<Arc<Listing>> {
        if let Some(listing) = self.listings.get(commit) {
            return Ok(listing.clone());
        }
        let listed = git.run(&["ls-tree", "-r", "-z", "--long", "--full-tree", commit])?;
        let entries = listed.split_terminator('\0').filter_map(|line| TreeLine::parse(line).transpose());
        let entries: Vec<_> = entries.collect::<Result<_>>()?;
        let folder = &self.folder;
        let known = self.known.get_or_insert_with(|| read_index(folder));
        let is_missing = |entry: &&TreeLine| known.get(entry.object).is_none_or(|(_, size)| *size != entry.size);
        let missing: HashSet<_> = entries.iter().filter(is_missing).map(|entry| entry.object).collect();
        known.extend(unpack(git, &missing, folder).with_context(|| format!("cannot fill {}", folder.display()))?);

        let mut listing = Listing::default();
        for TreeLine { mode, object, size, path } in entries {
            let (hash, _) = *known.get(object).with_context(|| format!("git did not give the content of {path}"))?;
            let stored = folder.join(format!("{object}-{hash}"));
            let item = match mode {
                LINK_MODE if size > LONGEST_LINK => continue,
                LINK_MODE => {
                    let target = fs::read(&stored).with_context(|| format!("cannot read {}", stored.display()))?;
                    Item::Link(String::from_utf8_lossy(&target).into_owned())
                }
                _ => Item::File { hash, size, is_executable: mode & 0o100 != 0, stored },
            };
            listing.objects.push(object.to_owned());
            listing.items.insert(path.to_owned(), item);
        }
        Ok(self.listings.entry(commit.to_owned()).or_insert(Arc::new(listing)).clone())
    }

    /// Forgets all listings if a file has been damaged or removed, so that it is unpacked again. Tells whether one has.
    pub fn forget_lost(&mut self) -> bool {
        let Some(known) = &mut self.known else { return false };
        let present = read_index(&self.folder);
        let has_lost = known.keys().any(|object| !present.contains_key(object));
        *known = present;
        if has_lost {
            self.listings.clear();
        }
        has_lost
    }

    /// Forgets the other commits, and now and then removes the files that only they had.
    pub fn keep_only(&mut self, commits: &HashSet<&str>) {
        self.listings.retain(|commit, _| commits.contains(commit.as_str()));
        let note = self.folder.with_extension("unused");
        let age = fs::metadata(&note).and_then(|metadata| metadata.modified()).map(|time| time.elapsed());
        let Some(known) = self.known.as_mut().filter(|_| !matches!(age, Ok(Ok(age)) if age < SWEEP_INTERVAL)) else {
            return;
        };
        let used: HashSet<_> = self.listings.values().flat_map(|listing| &listing.objects).collect();
        let earlier = fs::read_to_string(&note).unwrap_or_default();
        for object in earlier.lines().filter(|object| !used.contains(&(*object).to_owned())) {
            if let Some((hash, _)) = known.remove(object) {
                let _ = natron_fs::remove_file(self.folder.join(format!("{object}-{hash}")));
            }
        }
        let unused: Vec<_> = known.keys().filter(|object| !used.contains(object)).map(String::as_str).collect();
        // Failing only costs space.
        let _ = natron_fs::write(note, unused.join("\n"));
    }
}

/// The files that are whole. They are not synced, so each is checked against its hash once after the machine has
/// started, and once after it was written.
fn read_index(folder: &Path) -> HashMap<String, (ContentHash, u64)> {
    let note = folder.with_extension("checked");
    let boot = fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let is_this_boot = fs::read(&note).is_ok_and(|noted| noted == boot);
    let last_check = fs::metadata(&note).and_then(|note| note.modified()).ok().filter(|_| is_this_boot);
    let mut has_checked = false;
    let entry = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (object, hash) = name.split_once('-')?;
        let hash = ContentHash(hex::decode(hash).ok()?.try_into().ok()?);
        let metadata = entry.metadata().ok()?;
        if metadata.modified().ok() >= last_check {
            has_checked = true;
            if hash_of(&entry.path()).ok() != Some(hash) {
                let _ = natron_fs::remove_file(entry.path());
                return None;
            }
        }
        Some((object.to_owned(), (hash, metadata.len())))
    };
    let index = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(entry).collect();
    if has_checked {
        // Failing only costs time.
        let _ = natron_fs::write(note, boot);
    }
    index
}

fn hash_of(path: &Path) -> io::Result<ContentHash> {
    let mut content = Hashing::new(fs::File::open(path)?);
    io::copy(&mut content, &mut io::sink())?;
    Ok(content.hash())
}

/// Streams the objects out of one git process, since a tree may be larger than memory.
fn unpack(git: &Git, objects: &HashSet<&str>, folder: &Path) -> Result<Vec<(String, (ContentHash, u64))>> {
    if objects.is_empty() {
        return Ok(Vec::new());
    }
    natron_fs::make_folders(folder)?;
    let mut names = tempfile::tempfile_in(folder)?;
    names.write_all(objects.iter().flat_map(|object| [object, "\n"]).collect::<String>().as_bytes())?;
    names.rewind()?;
    let mut command = Command::new("git");
    command.arg("--git-dir").arg(&git.folder).args(["cat-file", "--batch", "--buffer"]);
    let mut child =
        command.stdin(names).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().context("cannot run git")?;
    let mut output = BufReader::new(child.stdout.take().context("git has no output")?);
    let unpacked = objects.iter().map(|_| unpack_next(&mut output, folder)).collect();
    drop(output);
    child.wait()?;
    unpacked
}

fn unpack_next(output: &mut impl BufRead, folder: &Path) -> Result<(String, (ContentHash, u64))> {
    let mut header = String::new();
    output.read_line(&mut header)?;
    let [object, "blob", size] = header.split_whitespace().collect::<Vec<_>>()[..] else {
        bail!("git cat-file answered '{}'", header.trim());
    };
    let size: u64 = size.parse()?;
    let mut content = Hashing::new(output.by_ref().take(size));
    let mut file = natron_fs::WholeFile::new_in(folder)?;
    ensure!(io::copy(&mut content, &mut file)? == size, "git cat-file ended within {object}");
    let hash = content.hash();
    output.skip_until(b'\n')?;

    // git hands out a file's content without holding it against its id.
    let algorithm = HashAlgorithm::from_digits(object.len()).context("git gave an id of an unknown kind")?;
    file.file().rewind()?;
    let id = algorithm.digest(format!("blob {size}\0").as_bytes().chain(file.file()))?;
    ensure!(id.hex == object, "the object {object} has the wrong content");
    file.replace(&folder.join(format!("{object}-{hash}")))?;
    Ok((object.to_owned(), (hash, size)))
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_file_goes_only_after_a_day_out_of_use() {
        let folder = tempfile::tempdir().unwrap();
        let files = folder.path().join("files");
        fs::create_dir(&files).unwrap();
        for object in ["used", "unused"] {
            fs::write(files.join(format!("{object}-{}", ContentHash::of(b""))), "").unwrap();
        }
        let listing = |object: &str| Arc::new(Listing { objects: vec![object.to_owned()], ..Listing::default() });
        let listings = [("new".to_owned(), listing("used")), ("old".to_owned(), listing("unused"))].into();
        let mut blobs = Blobs { folder: files.clone(), known: Some(read_index(&files)), listings };
        let mut left_after_sweep = || {
            blobs.keep_only(&["new"].into());
            read_index(&files).into_keys().collect::<Vec<_>>()
        };
        assert_eq!([left_after_sweep().len(), left_after_sweep().len()], [2, 2]);
        let note = fs::File::open(files.with_extension("unused")).unwrap();
        note.set_modified(SystemTime::now() - 2 * SWEEP_INTERVAL).unwrap();
        assert_eq!(left_after_sweep(), ["used"]);
    }
}
