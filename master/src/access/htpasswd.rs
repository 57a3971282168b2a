//! Apache's password files, with bcrypt hashes.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;

const LARGEST_FILE: u64 = 16 << 20;

pub struct Passwords {
    path: PathBuf,
    text: String,
}

struct PasswordLine<'a> {
    line: usize,
    user: &'a str,
    hash: &'a str,
}

impl Passwords {
    pub fn read(path: &Path) -> anyhow::Result<Passwords> {
        let read = || {
            let mut bytes = Vec::new();
            std::fs::File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
            anyhow::ensure!(bytes.len() as u64 <= LARGEST_FILE, "it is larger than {} MiB", LARGEST_FILE >> 20);
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        let text = read().with_context(|| format!("cannot read {}, the password file", path.display()))?;
        Ok(Passwords { path: path.to_owned(), text })
    }

    fn entries(&self) -> impl Iterator<Item = PasswordLine<'_>> {
        let lines = self.text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        lines.filter(|(text, _)| !text.is_empty() && !text.starts_with('#')).map(|(text, line)| {
            let mut fields = text.split(':');
            PasswordLine { line, user: fields.next().unwrap_or_default(), hash: fields.next().unwrap_or_default() }
        })
    }

    /// The lines with which nobody can log in.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.entries().filter_map(|entry| self.problem(&entry))
    }

    fn problem(&self, entry: &PasswordLine<'_>) -> Option<String> {
        if entry.hash.parse::<bcrypt::HashParts>().is_ok() {
            return None;
        }
        let kinds = [
            ("$apr1$", "an MD5 hash"),
            ("$1$", "an MD5 hash"),
            ("{SHA}", "a SHA-1 hash"),
            ("$5$", "a SHA-256 hash"),
            ("$6$", "a SHA-512 hash"),
        ];
        let kind = kinds.iter().find(|(mark, _)| entry.hash.starts_with(mark)).map_or("no known hash", |kind| kind.1);
        let path = self.path.display();
        let line = entry.line;
        Some(format!(
            "{path}:{line}: this user has {kind}, and cannot log in. Natron takes only bcrypt: use htpasswd -B"
        ))
    }

    pub fn has(&self, user: &str) -> bool {
        self.entries().find(|entry| entry.user == user).is_some_and(|entry| self.problem(&entry).is_none())
    }

    pub fn verify(&self, user: &str, password: &str) -> bool {
        let entry = self.entries().find(|entry| entry.user == user);
        if let Some(problem) = entry.as_ref().and_then(|entry| self.problem(entry)) {
            tracing::warn!("{problem}");
        } else if let Some(entry) = entry {
            return bcrypt::verify(password, entry.hash).unwrap_or(false);
        }
        // An answer that came sooner would tell which names exist.
        if let Some(other) = self.entries().find(|entry| self.problem(entry).is_none()) {
            let _ = std::hint::black_box(bcrypt::verify(password, other.hash));
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_users_own_bcrypt_hash_lets_them_in() {
        let hash = bcrypt::hash_with_result("pässword", 4).unwrap().format_for_version(bcrypt::Version::TwoY);
        let text = format!("\u{feff}zoë:{hash}\r\n# old:{hash}\r\n\r\nold:$apr1$a$b\r\nplain:pässword");
        let passwords = Passwords { path: "users".into(), text };
        assert!(passwords.verify("zoë", "pässword") && !passwords.verify("zoë", "password"));
        for other in ["old", "# old", "plain", "nobody", ""] {
            assert!(!passwords.verify(other, "pässword") && !passwords.has(other), "{other}");
        }
        let problems: Vec<_> = passwords.problems().collect();
        assert!(problems.len() == 2 && problems[0].starts_with("users:4: this user has an MD5 hash"), "{problems:?}");
    }
}
