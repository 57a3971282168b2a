//! A file of keys, which may lie in a folder that its user controls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use natron_host::accounts::{User, is_root};
use natron_host::fs::Attributes;
use natron_host::{Host, View};
use natron_model::{CallError, CallResult};

use crate::support::text::TextFile;

pub(super) struct KeyFile {
    pub path: PathBuf,
    /// Who gets the file and its folder if they have to be made.
    owner: Option<Arc<User>>,
    /// What it held, if it exists.
    original: Option<Vec<u8>>,
    /// Without their line feeds. They stay bytes, so that comments in any encoding survive.
    pub lines: Vec<Vec<u8>>,
}

impl KeyFile {
    pub fn read(view: &View, path: PathBuf, owner: Option<Arc<User>>) -> CallResult<KeyFile> {
        let original = match view.read_guarded(&path)? {
            Some(content) => Some(view.before_interrupted_edit(&path, &content)?.unwrap_or(content)),
            None => None,
        };
        // This refuses a file that an added line would garble, such as one in UTF-16.
        TextFile::decode(&path, original.clone(), None)?.of_lines()?;
        let lines = original.as_deref().unwrap_or_default().split_inclusive(|byte| *byte == b'\n');
        let lines = lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line).to_vec()).collect();
        Ok(KeyFile { path, owner, original, lines })
    }

    /// A last line that lacked its line feed stays so for as long as it is the last.
    fn content(&self) -> Vec<u8> {
        let after_last_feed = self.original.as_ref().and_then(|old| old.rsplit(|byte| *byte == b'\n').next());
        let unfinished = after_last_feed.filter(|line| !line.is_empty());
        let needs_feed = self.lines.last().is_some_and(|last| Some(last.as_slice()) != unfinished);
        let mut content = self.lines.join(&b'\n');
        content.extend(needs_feed.then_some(b'\n'));
        content
    }

    /// The home that the file belongs in, if that does not exist.
    pub fn missing_home(&self) -> Option<&Path> {
        let home = self.owner.as_ref()?.home.as_path();
        (self.path.starts_with(home) && !home.is_dir()).then_some(home)
    }

    pub fn write(&self, host: &Host) -> CallResult<()> {
        if let Some(home) = self.missing_home() {
            return Err(CallError::failed(format!("The home folder {} does not exist", home.display())));
        }
        let content = self.content();
        if let Some(original) = &self.original {
            return Ok(host.edit_file(&self.path, Some(original), &content, Attributes::KEEP)?);
        }
        let owned = |mode| match self.owner.as_ref().filter(|_| is_root()) {
            Some(user) => Attributes::mode(mode).owned_by(user.uid, user.gid),
            None => Attributes::mode(mode),
        };
        let folder = self.path.parent().unwrap_or(&self.path);
        let is_in_home = self.owner.as_ref().is_some_and(|user| folder.starts_with(&user.home));
        // Elsewhere the folder may come to hold other users' keys, so it is not given to this one.
        host.make_dirs(folder, if is_in_home { owned(0o700) } else { Attributes::mode(0o755) })?;
        host.write_file(&self.path, &content, owned(0o600))?;
        // Under SELinux sshd reads only files with the right label.
        if host.exists("/sys/fs/selinux/enforce") && host.which("restorecon").is_some() {
            host.run_tool("restorecon", &["--", &folder.to_string_lossy(), &self.path.to_string_lossy()])?;
        }
        Ok(())
    }
}
