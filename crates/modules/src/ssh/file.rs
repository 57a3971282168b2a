//! A file of keys, which may lie in a folder that its user controls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use natron_host::accounts::{User, is_root};
use natron_host::fs::Attributes;
use natron_host::{Host, View};
use natron_model::{CallError, CallResult};

pub(super) struct KeyFile {
    pub path: PathBuf,
    /// Who gets the file and its folder if they have to be made.
    owner: Option<Arc<User>>,
    exists: bool,
    /// Without their line feeds. They stay bytes, so that comments in any encoding survive.
    pub lines: Vec<Vec<u8>>,
}

impl KeyFile {
    pub fn read(view: &View, path: PathBuf, owner: Option<Arc<User>>) -> CallResult<KeyFile> {
        let content = view.read_guarded(&path)?;
        let lines = content.as_deref().unwrap_or_default().split_inclusive(|byte| *byte == b'\n');
        let lines = lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line).to_vec()).collect();
        Ok(KeyFile { path, owner, exists: content.is_some(), lines })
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
        let mut content = self.lines.join(&b'\n');
        content.extend((!self.lines.is_empty()).then_some(b'\n'));
        if self.exists {
            return Ok(host.write_file(&self.path, &content, Attributes::KEEP)?);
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
