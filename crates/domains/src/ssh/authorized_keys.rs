//! Reading and editing an `authorized_keys` file.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use natron_host::View;
use natron_host::accounts::User;
use natron_model::{CallError, CallResult};

use super::key::{decode, is_key_type, key_type};
use super::key_file::{KeyFile, KeyReader};
use crate::support::source::{Fetcher, LocatedSource};

/// One line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuthorizedKey {
    /// With commas between them.
    pub options: String,
    pub enc: String,
    /// In base64.
    pub key: String,
    pub comment: String,
}

/// What setting a key would do. The status of several keys is the greatest of theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyStatus {
    Exists,
    Add,
    Update,
}

impl AuthorizedKey {
    /// `text` is a whole line, or a key with perhaps a comment. The other arguments give what it lacks.
    pub fn new(text: &str, enc: &str, comment: &str, options: &[String]) -> CallResult<AuthorizedKey> {
        let mut key = match AuthorizedKey::parse(text).filter(|_| !text.trim().contains('\n')) {
            Some(key) => key,
            None => {
                let (key, comment) = first_word(text);
                let enc = key_type(enc)?.to_owned();
                AuthorizedKey { options: String::new(), enc, key: key.to_owned(), comment: comment.to_owned() }
            }
        };
        if key.options.is_empty() {
            key.options = options.join(",");
        }
        if key.comment.is_empty() {
            comment.trim().clone_into(&mut key.comment);
        }
        Ok(key)
    }

    /// The keys of a file in the tree, on this machine or on the web. `options` replace their own.
    pub fn fetch(
        fetcher: &Fetcher,
        view: &View,
        source: &LocatedSource,
        options: &[String],
    ) -> CallResult<Vec<AuthorizedKey>> {
        let content = fetcher.fetch(source)?;
        let mut keys: Vec<_> = content.read(view)?.split(|byte| *byte == b'\n').filter_map(Self::of_line).collect();
        if keys.is_empty() {
            let shown = source.shown();
            return Err(CallError::failed(format!("No keys detected in {shown}. Is file properly formatted?")));
        }
        if !options.is_empty() {
            for key in &mut keys {
                key.options = options.join(",");
            }
        }
        Ok(keys)
    }

    /// A line break would let a comment or an option add a key of its own.
    pub fn is_valid(&self) -> bool {
        decode(&self.key).is_some() && !self.line().contains(['\n', '\r', '\0'])
    }

    fn of_line(line: &[u8]) -> Option<AuthorizedKey> {
        AuthorizedKey::parse(&String::from_utf8_lossy(line)).filter(|key| decode(&key.key).is_some())
    }

    fn parse(line: &str) -> Option<AuthorizedKey> {
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.starts_with('#') {
            return None;
        }
        let mut rest = line;
        while !rest.is_empty() {
            let (word, after) = first_word(rest);
            if is_key_type(word) {
                let (key, comment) = first_word(after);
                let options = line[..line.len() - rest.len()].trim_end().to_owned();
                return Some(AuthorizedKey { options, enc: word.into(), key: key.into(), comment: comment.into() });
            }
            rest = after;
        }
        None
    }

    fn line(&self) -> String {
        let AuthorizedKey { options, enc, key, comment } = self;
        format!("{options}{}{enc} {key} {comment}", if options.is_empty() { "" } else { " " })
    }
}

/// Splits at the first white space outside double quotes.
fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    let mut quoted = false;
    let mut escaped = false;
    let end = text.find(|c: char| {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\';
        c.is_whitespace() && !quoted
    });
    let (word, rest) = text.split_at(end.unwrap_or(text.len()));
    (word, rest.trim_start())
}

/// A user's file, read once and changed in memory until it is saved.
pub struct AuthorizedKeys {
    pub file: KeyFile,
    /// The key on each line that has one.
    keys: Vec<Option<AuthorizedKey>>,
    /// The numbers of the lines that each key is on.
    lines_of: HashMap<String, Vec<usize>>,
}

impl AuthorizedKeys {
    /// `None` if there is no such user. `config` is a path as in sshd's `AuthorizedKeysFile`.
    pub fn read(reader: KeyReader<'_>, user: &str, config: &str) -> CallResult<Option<AuthorizedKeys>> {
        let Some(user) = reader.user(user) else { return Ok(None) };
        let file = KeyFile::read(reader, expand_path(config, &user)?, Some(user))?;
        Ok(Some(AuthorizedKeys::of(file)))
    }

    pub fn of(file: KeyFile) -> AuthorizedKeys {
        let keys: Vec<_> = file.lines.iter().map(|line| AuthorizedKey::of_line(line)).collect();
        let mut lines_of: HashMap<_, Vec<_>> = HashMap::new();
        for (line, key) in keys.iter().enumerate() {
            if let Some(key) = key {
                lines_of.entry(key.key.clone()).or_default().push(line);
            }
        }
        AuthorizedKeys { file, keys, lines_of }
    }

    pub fn keys(&self) -> impl Iterator<Item = &AuthorizedKey> {
        self.keys.iter().flatten()
    }

    pub fn has(&self, key: &str) -> bool {
        self.lines_of.contains_key(key)
    }

    /// The entries of one key. A file that was edited by hand may have several.
    pub fn entries(&self, key: &str) -> Vec<AuthorizedKey> {
        let lines = self.lines_of.get(key).into_iter().flatten();
        lines.filter_map(|line| self.keys[*line].clone()).collect()
    }

    pub fn status(&self, wanted: &AuthorizedKey) -> KeyStatus {
        match self.lines_of.get(&wanted.key) {
            None => KeyStatus::Add,
            Some(lines) if lines.iter().all(|line| self.keys[*line].as_ref() == Some(wanted)) => KeyStatus::Exists,
            Some(_) => KeyStatus::Update,
        }
    }

    /// Adds a key or rewrites its lines, and tells which it was.
    pub fn set(&mut self, wanted: &AuthorizedKey) -> KeyStatus {
        let status = self.status(wanted);
        if status == KeyStatus::Exists {
            return status;
        }
        let lines = self.lines_of.entry(wanted.key.clone()).or_insert_with(|| {
            self.file.lines.push(Vec::new());
            self.keys.push(None);
            vec![self.keys.len() - 1]
        });
        for line in lines.iter() {
            self.file.lines[*line] = wanted.line().into_bytes();
            self.keys[*line] = Some(wanted.clone());
        }
        status
    }

    pub fn remove<'a>(mut self, unwanted: impl IntoIterator<Item = &'a str>) -> AuthorizedKeys {
        let unwanted: HashSet<&str> = unwanted.into_iter().collect();
        let mut keys = self.keys.iter();
        self.file.lines.retain(|_| !matches!(keys.next(), Some(Some(key)) if unwanted.contains(&*key.key)));
        AuthorizedKeys::of(self.file)
    }
}

/// Fills in the tokens of sshd's `AuthorizedKeysFile`. A relative path starts in the home.
pub fn expand_path(config: &str, user: &User) -> CallResult<PathBuf> {
    let mut path = String::new();
    let mut chars = config.chars();
    while let Some(c) = chars.next() {
        if c != '%' {
            path.push(c);
            continue;
        }
        match chars.next() {
            Some('%') => path.push('%'),
            Some('u') => path.push_str(&user.name),
            Some('U') => path.push_str(&user.uid.to_string()),
            Some('h') => path.push_str(&user.home.to_string_lossy()),
            _ => return Err(CallError::failed(format!("The path {config} may hold only %u, %U, %h and %%"))),
        }
    }
    Ok(user.home.join(path))
}

#[cfg(test)]
mod tests {
    use natron_host::Host;

    use super::*;

    fn key(text: &str) -> AuthorizedKey {
        AuthorizedKey::new(text, "ed25519", "", &[]).unwrap()
    }

    #[test]
    fn options_may_quote_anything() {
        let line = r#"command="echo \" ssh-rsa x",no-pty ssh-ed25519 AAAA my key"#;
        assert_eq!((key(line).key, key(line).comment, key(line).line()), ("AAAA".into(), "my key".into(), line.into()));
        assert_eq!(key("AAAA ida@desk\n").line(), "ssh-ed25519 AAAA ida@desk");
        assert!(!key("not-base64").is_valid() && !key("AAAA a\nssh-rsa BBBB b").is_valid());
    }

    #[test]
    fn edits_keep_every_other_line() {
        let host = Host::new();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("keys");
        std::fs::write(&path, b"# caf\xe9\r\nssh-ed25519 AAAA a\r\nunknown\nssh-rsa BBBB b\nssh-rsa CCCC c").unwrap();
        let file = KeyFile::read(KeyReader::Host(&host), path.clone(), None).unwrap();
        let mut keys = AuthorizedKeys::of(file).remove(["BBBB"]);
        let statuses = ["AAAA a", "no-pty ssh-rsa CCCC c", "DDDD d"].map(|text| keys.set(&key(text)));
        assert_eq!(statuses, [KeyStatus::Exists, KeyStatus::Update, KeyStatus::Add]);
        keys.file.write(&host).unwrap();
        let expected = b"# caf\xe9\r\nssh-ed25519 AAAA a\r\nunknown\nno-pty ssh-rsa CCCC c\nssh-ed25519 DDDD d\n";
        assert_eq!(std::fs::read(&path).unwrap(), expected);
    }
}
