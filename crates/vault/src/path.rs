//! A path in Vault, which means the same to the server as it does to its reader.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// So `%`, `?` and `#` are plain characters of a name.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const LONGEST: usize = 4096;

/// The words that version 2 of the key-value engine puts between its mount and a secret's name.
const ACTIONS: [&str; 5] = ["data", "metadata", "delete", "undelete", "destroy"];

#[derive(Clone, Debug)]
pub struct VaultPath {
    parts: Vec<String>,
    /// How many of the first parts an author wrote. The others may hold a minion's id.
    written: usize,
}

impl VaultPath {
    pub fn parse(text: &str) -> Result<VaultPath, String> {
        if text.len() > LONGEST {
            return Err(format!("a path in Vault may have at most {LONGEST} bytes"));
        }
        let parts: Vec<String> = text.trim_matches('/').split('/').map(str::to_owned).collect();
        if parts.iter().any(|part| matches!(part.as_str(), "" | "." | "..") || part.contains(char::is_control)) {
            return Err(format!(
                "{text:?} is no path in Vault: a part is empty, '.' or '..', or has a control character"
            ));
        }
        Ok(VaultPath { written: parts.len(), parts })
    }

    /// For a path that was made from a pattern which begins with the fixed text `start`.
    pub fn written_up_to(self, start: &str) -> VaultPath {
        VaultPath { written: start.trim_start_matches('/').matches('/').count(), ..self }
    }

    pub fn below(&self, start: &str) -> VaultPath {
        let parts: Vec<String> = start.split('/').map(str::to_owned).chain(self.parts.clone()).collect();
        VaultPath { written: parts.len(), parts }
    }

    /// Puts `action` after the mount. An author may have written one there already, which it replaces.
    /// `None` if the path is not in that mount.
    pub fn for_action(&self, mount: &str, action: &str) -> Option<VaultPath> {
        let mount: Vec<&str> = mount.trim_matches('/').split('/').collect();
        // A namespace may stand before the mount.
        let end = self.parts.windows(mount.len()).position(|window| window == mount)? + mount.len();
        let has_action = end < self.written && ACTIONS.contains(&self.parts[end].as_str());
        let mut parts = self.parts.clone();
        parts.splice(end..end + usize::from(has_action), [action.to_owned()]);
        Some(VaultPath { written: parts.len(), parts })
    }

    pub fn for_url(&self) -> String {
        let parts: Vec<String> = self.parts.iter().map(|part| utf8_percent_encode(part, ESCAPED).to_string()).collect();
        parts.join("/")
    }
}

impl fmt::Display for VaultPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.parts.join("/"))
    }
}
