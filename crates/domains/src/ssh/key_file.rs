//! A file of keys, which may lie in a folder that its user controls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use natron_engine::files::parent_of;
use natron_engine::{Observer, Simulator, fail};
use natron_host::accounts::{User, is_root};
use natron_host::fs::{Attributes, Links};
use natron_host::{Host, View};
use natron_model::CallResult;

use crate::accounts::find_user;
use crate::support::text::TextFile;

/// Where users and their files are read from.
#[derive(Clone, Copy)]
pub enum KeyReader<'a> {
    /// The host as it is.
    Host(&'a View),
    /// The host as a state sees it, which in a dry run is as the earlier states would have left it.
    State(Observer<'a>),
}

impl KeyReader<'_> {
    pub fn user(self, name: &str) -> Option<Arc<User>> {
        match self {
            KeyReader::Host(view) => view.user(name),
            KeyReader::State(state) => find_user(state, name),
        }
    }

    fn is_dir(self, path: &Path) -> CallResult<bool> {
        match self {
            KeyReader::Host(view) => Ok(view.is_dir(path)),
            KeyReader::State(state) => state.disk().is_dir(path),
        }
    }

    /// The read is guarded, so a user's link cannot have root read somebody else's file.
    fn content(self, path: &Path) -> CallResult<Option<Vec<u8>>> {
        let view = match self {
            KeyReader::State(state) if state.disk().is_simulated_at_or_below(path)? => {
                return state.disk().read_for_edit(path);
            }
            KeyReader::State(state) => state.view,
            KeyReader::Host(view) => view,
        };
        let Some(content) = view.read_guarded(path)? else { return Ok(None) };
        Ok(Some(view.before_interrupted_edit(path, &content)?.unwrap_or(content)))
    }
}

pub struct KeyFile {
    pub path: PathBuf,
    /// Who gets the file and its folder if they have to be made.
    owner: Option<Arc<User>>,
    /// The home that the file belongs in, if that does not exist.
    missing_home: Option<PathBuf>,
    /// What it held, if it exists.
    original: Option<Vec<u8>>,
    /// Without their line feeds. They stay bytes, so that comments in any encoding survive.
    pub lines: Vec<Vec<u8>>,
}

impl KeyFile {
    pub fn read(reader: KeyReader<'_>, path: PathBuf, owner: Option<Arc<User>>) -> CallResult<KeyFile> {
        let original = reader.content(&path)?;
        // This refuses a file that an added line would garble, such as one in UTF-16.
        TextFile::decode(&path, original.clone(), None)?.of_lines()?;
        let lines = original.as_deref().unwrap_or_default().split_inclusive(|byte| *byte == b'\n');
        let lines = lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line).to_vec()).collect();
        let missing_home = match &owner {
            Some(user) if original.is_none() && path.starts_with(&user.home) && !reader.is_dir(&user.home)? => {
                Some(user.home.clone())
            }
            _ => None,
        };
        Ok(KeyFile { path, owner, missing_home, original, lines })
    }

    /// Why the file cannot be written.
    pub fn obstacle(&self) -> Option<String> {
        let home = self.missing_home.as_ref()?;
        Some(format!("The home folder {} does not exist", home.display()))
    }

    /// A last line that lacked its line feed stays so for as long as it is the last.
    fn content(&self) -> Vec<u8> {
        let after_last_feed = self.original.as_ref().and_then(|old| old.rsplit(|byte| *byte == b'\n').next());
        let unfinished = after_last_feed.filter(|line| !line.is_empty());
        let needs_feed = self.lines.last().is_some_and(|last| Some(last.as_slice()) != unfinished);
        let mut content = self.lines.join(&b'\n');
        if needs_feed {
            content.push(b'\n');
        }
        content
    }

    fn private_to_owner(&self, mode: u32) -> Attributes {
        match &self.owner {
            Some(user) if is_root() => Attributes::mode(mode).owned_by(user.uid, user.gid),
            _ => Attributes::mode(mode),
        }
    }

    /// Outside the home a folder may come to hold other users' keys, so it is not given to this one.
    fn new_folder_attributes(&self) -> Attributes {
        let is_in_home = self.owner.as_ref().is_some_and(|user| parent_of(&self.path).starts_with(&user.home));
        if is_in_home { self.private_to_owner(0o700) } else { Attributes::mode(0o755) }
    }

    pub fn write(&self, host: &Host) -> CallResult<()> {
        if let Some(reason) = self.obstacle() {
            return fail(reason);
        }
        let content = self.content();
        if let Some(original) = &self.original {
            return Ok(host.edit_file(&self.path, Some(original), &content, Attributes::KEEP)?);
        }
        let folder = parent_of(&self.path);
        host.make_dirs(folder, self.new_folder_attributes())?;
        host.write_file(&self.path, &content, self.private_to_owner(0o600))?;
        // Under SELinux sshd reads only files with the right label.
        if host.exists("/sys/fs/selinux/enforce") && host.which("restorecon").is_some() {
            host.run_tool("restorecon", &["--", &folder.to_string_lossy(), &self.path.to_string_lossy()])?;
        }
        Ok(())
    }

    pub fn simulate_write(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let attributes = if self.original.is_some() { Attributes::KEEP } else { self.private_to_owner(0o600) };
        simulator.make_dirs(parent_of(&self.path), self.new_folder_attributes())?;
        simulator.write(&self.path, self.content().into(), attributes, Links::Follow)
    }
}
