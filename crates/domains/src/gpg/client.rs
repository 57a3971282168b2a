//! Running the `gpg` program on one home folder and keyring.
//!
//! gpg writes even when it only looks: it makes its folder, a keyring and locks, and updates its database of trust.
//! So a look goes through a [`Reader`], which gives gpg a temporary folder with copies.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use natron_host::accounts::{User, current_uid};
use natron_host::fs::{Attributes, Links};
use natron_host::{Command, Host, Output, View};
use natron_model::{CallError, CallResult, MinionView};
use tempfile::{NamedTempFile, TempDir};

use super::key::{Key, Trust, parse_listing};
use crate::support::fields::{one_line, split_word};

pub const DEFAULT_KEYSERVER: &str = "keys.openpgp.org";
pub const KEYSERVER_TIME_LIMIT: Duration = Duration::from_secs(300);
const COMMON_OPTIONS: [&str; 5] = ["--batch", "--no-tty", "--no-verbose", "--with-colons", "--status-fd=2"];
/// Where a home folder keeps its public keys, in the new format and the old.
const DEFAULT_KEYRINGS: [&str; 2] = ["pubring.kbx", "pubring.gpg"];

/// What Salt's arguments `user`, `gnupghome` and `keyring` choose.
#[derive(Clone)]
pub struct Gpg {
    /// Whom gpg runs as, unless that is Natron's own user. A home folder's settings can name programs to run, so
    /// root must not use those of another user.
    user: Option<Arc<User>>,
    /// The name of that user, or else of Natron's own. As in Salt, a state's `runas` has no bearing.
    runas: Option<String>,
    pub home: PathBuf,
    /// A file of public keys, in place of the home folder's own.
    pub keyring: Option<PathBuf>,
}

impl Gpg {
    pub fn new(
        view: &View,
        minion: MinionView<'_>,
        user: Option<&str>,
        home: Option<&str>,
        keyring: Option<&str>,
    ) -> CallResult<Gpg> {
        let user = user.filter(|name| !name.is_empty());
        // The user `salt` stands for the keys beside the config, whether or not there is such an account.
        let means_config = user == Some("salt");
        let account = match user.map(|name| (name, view.user(name))) {
            Some((name, None)) if !means_config => {
                return Err(CallError::failed(format!("User {name} does not exist")));
            }
            Some((_, account)) => account,
            None => None,
        };
        let account = account.filter(|account| account.uid != current_uid());
        let home = match home.filter(|home| !home.is_empty()) {
            Some(home) => PathBuf::from(home),
            None if means_config => {
                Path::new(minion.opts().get_str("config_dir").unwrap_or("/etc/salt")).join("gpgkeys")
            }
            None => default_home(view, account.as_deref())?,
        };
        let home = std::path::absolute(home)?;
        let runner = account.clone().or_else(|| view.current_user());
        // As for gpg itself, a bare name is one in the home folder.
        let locate = |name: &str| match (name.strip_prefix("~/"), &runner) {
            (Some(below), Some(account)) => Ok(account.home.join(below)),
            _ if name.contains('/') => std::path::absolute(name),
            _ => Ok(home.join(name)),
        };
        let keyring = keyring.filter(|name| !name.is_empty()).map(locate).transpose()?;
        let runas = runner.map(|user| user.name.clone());
        Ok(Gpg { user: account, runas, home, keyring })
    }

    /// The path that tells this set of keys from others.
    pub fn place(&self) -> String {
        self.keyring.as_ref().unwrap_or(&self.home).display().to_string()
    }

    pub fn runs_as_other_user(&self) -> bool {
        self.user.is_some()
    }

    /// A command that may change the keys. Run it with [`Gpg::run`].
    pub fn command(&self) -> Command {
        let command = base_command(&self.home).runas(self.runas.as_deref());
        match &self.keyring {
            Some(keyring) => command.args(["--no-default-keyring", "--keyring"]).arg(keyring),
            None => command,
        }
    }

    /// A command that needs no trust. Updating that from one keyring would leave out the keys of the others.
    fn edit(&self) -> Command {
        self.command().arg("--no-auto-check-trustdb")
    }

    pub fn run(&self, host: &Host, command: &Command) -> CallResult<Output> {
        self.prepare(host)?;
        Ok(host.run(command)?)
    }

    /// Makes the home folder. As in Salt, the user gets what Natron's own user has put there beforehand.
    fn prepare(&self, host: &Host) -> CallResult<()> {
        let owner = self.user.as_ref().map_or(Attributes::KEEP, |user| Attributes::KEEP.owned_by(user.uid, user.gid));
        let Some(home) = host.stat(&self.home)? else {
            host.make_dirs(self.home.parent().unwrap_or(&self.home), Attributes::KEEP)?;
            return Ok(host.make_dirs(&self.home, Attributes::mode(0o700).or(owner))?);
        };
        if self.user.is_some() && home.uid == current_uid() {
            // The deepest go first, so that the user cannot rearrange a folder while it is handed over.
            for entry in host.walk(&self.home, usize::MAX)?.iter().rev() {
                host.set_attributes(&entry.path, owner, Links::NoFollow)?;
            }
            host.set_attributes(&self.home, owner, Links::Follow)?;
        }
        Ok(())
    }

    /// The public keys as they are now.
    pub fn reader(&self, view: &View) -> CallResult<Reader> {
        let mut reader = Reader::empty(view)?;
        // From version 2.4 on a daemon may hold the keys, and only the real home folder leads to it.
        if self.keyring.is_none() && view.exists(self.home.join("public-keys.d/pubring.db")) {
            reader.command = self.edit();
            return Ok(reader);
        }
        let own = DEFAULT_KEYRINGS.iter().map(|name| self.home.join(name)).find(|path| view.exists(path));
        if let Some(keyring) = self.keyring.clone().or(own) {
            // gpg tells the format by the content.
            reader.copy(view, &keyring, "pubring.gpg")?;
            reader.copy(view, &self.home.join("trustdb.gpg"), "trustdb.gpg")?;
        }
        Ok(reader)
    }

    pub fn keys(&self, view: &View) -> CallResult<Vec<Key>> {
        let reader = self.reader(view)?;
        let list = || reader.with(|command| view.query(&command.args(["--with-keygrip", "--list-keys"])));
        let mut listed = list()?;
        // Updating the trust counts as a failure if another keyring has an ultimately trusted key. It is done by now.
        if !listed.success() {
            listed = list()?;
        }
        let output = succeeded(listed).map_err(|error| CallError::failed(format!("{}: {error}", self.place())))?;
        let mut keys = parse_listing(&output.stdout);
        // Asking gpg would start its agent.
        let is_held = |key: &Key| view.exists(self.home.join(format!("private-keys-v1.d/{}.key", key.keygrip)));
        for key in &mut keys {
            key.has_secret = is_held(key) || key.subkeys.iter().any(is_held);
        }
        Ok(keys)
    }

    pub fn import(&self, host: &Host, keys: Vec<u8>) -> CallResult<Import> {
        Ok(Import(self.run(host, &self.edit().arg("--import").stdin(keys))?))
    }

    pub fn receive(&self, host: &Host, keyserver: &str, ids: &[String]) -> CallResult<Import> {
        let command = self.edit().args(["--keyserver", keyserver, "--recv-keys", "--"]).args(ids);
        Ok(Import(self.run(host, &command.timeout(KEYSERVER_TIME_LIMIT))?))
    }

    pub fn set_trust(&self, host: &Host, fingerprint: &str, trust: Trust) -> CallResult<()> {
        let line = format!("{fingerprint}:{}:\n", trust.number());
        succeeded(self.run(host, &self.edit().arg("--import-ownertrust").stdin(line))?).map(drop)
    }

    pub fn delete_public(&self, host: &Host, fingerprint: &str) -> CallResult<()> {
        succeeded(self.run(host, &self.edit().args(["--yes", "--delete-keys", fingerprint]))?).map(drop)
    }

    pub fn delete_secret(&self, host: &Host, fingerprint: &str) -> CallResult<()> {
        succeeded(self.run(host, &self.edit().args(["--yes", "--delete-secret-keys", fingerprint]))?).map(drop)
    }
}

/// `GNUPGHOME`, which for another user is what a login sets, or else `~/.gnupg`.
fn default_home(view: &View, other_user: Option<&User>) -> CallResult<PathBuf> {
    let setting = match other_user {
        Some(user) => {
            let command = Command::new("printenv").arg("GNUPGHOME").runas(user.name.as_str()).clean_env(true);
            Some(view.query(&command.login_environment("/bin/sh"))?.stdout.trim().to_owned())
        }
        None => view.env("GNUPGHOME"),
    };
    if let Some(folder) = setting.filter(|folder| !folder.is_empty() && !folder.starts_with('~')) {
        return Ok(folder.into());
    }
    let home = other_user.map(|user| user.home.clone()).or_else(|| Some(view.current_user()?.home.clone()));
    Ok(home.ok_or_else(|| CallError::failed("This user has no home folder, so give 'gnupghome'"))?.join(".gnupg"))
}

fn base_command(home: &Path) -> Command {
    Command::tool("gpg").arg("--homedir").arg(home).args(COMMON_OPTIONS)
}

/// A temporary home folder with copies of a keyring and its trust, and no settings.
pub struct Reader {
    command: Command,
    copies: Vec<NamedTempFile>,
    folder: TempDir,
}

impl Reader {
    fn empty(view: &View) -> CallResult<Reader> {
        let folder = tempfile::Builder::new().prefix("natron-").permissions(Permissions::from_mode(0o700)).tempdir()?;
        // The folder is Natron's own, whatever `runas` the state has.
        let own_user = view.current_user();
        let command = base_command(folder.path()).args(["--no-autostart", "--no-options", "--no-auto-key-retrieve"]);
        let command = command.runas(own_user.as_ref().map(|user| user.name.as_str()));
        Ok(Reader { command, copies: Vec::new(), folder })
    }

    fn copy(&mut self, view: &View, original: &Path, name: &str) -> CallResult<()> {
        if let Some(content) = view.read_guarded(original)? {
            let mut copy = tempfile::Builder::new().prefix(name).rand_bytes(0).tempfile_in(self.folder.path())?;
            copy.write_all(&content)?;
            self.copies.push(copy);
        }
        Ok(())
    }

    /// Lends the start of a command, which is of use only while the folder lasts.
    pub fn with<T>(&self, work: impl FnOnce(Command) -> T) -> T {
        work(self.command.clone())
    }
}

/// The keys that some data holds. Data that is no key holds none.
pub fn scan(view: &View, data: &[u8]) -> CallResult<Vec<Key>> {
    let show = |command: Command| view.query(&command.args(["--import-options=show-only", "--import"]).stdin(data));
    Ok(parse_listing(&Reader::empty(view)?.with(show)?.stdout))
}

/// The public parts of those keys of `data` that gpg finds by `names`. `None` means that `data` has no keys at all.
pub fn select(view: &View, data: &[u8], names: &[String]) -> CallResult<Option<Vec<u8>>> {
    let reader = Reader::empty(view)?;
    let import = Import(reader.with(|command| view.query(&command.arg("--import").stdin(data)))?);
    if import.keys().next().is_none() {
        return Ok(None);
    }
    let exported = reader.with(|command| view.query(&command.args(["--armor", "--export", "--"]).args(names)))?;
    Ok(Some(exported.stdout.into_bytes()))
}

/// What gpg said as it took keys in.
pub struct Import(pub Output);

impl Import {
    pub const NEW_KEY: u32 = 1;
    pub const NEW_SIGNATURES: u32 = 4;
    pub const NEW_SUBKEYS: u32 = 8;
    /// The key has a secret part. This says nothing of whether that is new.
    pub const SECRET: u32 = 16;

    /// The fingerprint of each key that is now held, with the bits that tell what is new about it.
    pub fn keys(&self) -> impl Iterator<Item = (&str, u32)> {
        statuses(&self.0.stderr).filter(|(word, _)| *word == "IMPORT_OK").filter_map(|(_, rest)| {
            let (news, fingerprint) = rest.split_once(' ')?;
            Some((fingerprint, news.parse().ok()?))
        })
    }
}

/// The lines that gpg writes for programs, each as its first word and the rest.
pub fn statuses(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.strip_prefix("[GNUPG:] ")).map(split_word)
}

/// What gpg wrote for people.
pub fn complaint(output: &Output) -> String {
    if output.timed_out {
        return "gpg timed out".to_owned();
    }
    output.stderr.lines().filter(|line| !line.starts_with("[GNUPG:]")).collect::<Vec<_>>().join("\n")
}

fn succeeded(output: Output) -> CallResult<Output> {
    if output.success() { Ok(output) } else { Err(CallError::failed(complaint(&output))) }
}

/// Gives a command its input. A passphrase goes before that, on a line of its own, where no other process sees it.
pub fn with_input(command: Command, passphrase: Option<&str>, input: &[u8]) -> CallResult<Command> {
    let command = command.arg("--pinentry-mode=loopback");
    Ok(match passphrase {
        Some(passphrase) => {
            let line = one_line("passphrase", passphrase)?.as_bytes();
            command.arg("--passphrase-fd=0").stdin([line, b"\n", input].concat())
        }
        None => command.stdin(input),
    })
}
