//! Running `git` on a bare repository.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use natron_config::GitRemote;
use natron_host::{Command, Host};

/// For commands that read only the local repository.
pub const TIME_LIMIT: Duration = Duration::from_secs(300);

/// These two are fixed text for git's shell. The values reach them in the environment, which other users cannot read.
const CREDENTIAL_HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$NATRON_GIT_USER" "$NATRON_GIT_PASSWORD"; }; f"#;
const SSH_WITH_KEY: &str = r#"ssh -o BatchMode=yes -o IdentitiesOnly=yes -i "$NATRON_GIT_KEY""#;

pub struct Git {
    pub folder: PathBuf,
}

impl Git {
    fn command(&self) -> Command {
        Command::tool("git").arg("--git-dir").arg(&self.folder).timeout(TIME_LIMIT)
    }

    pub fn run(&self, args: &[&str]) -> Result<String> {
        Ok(Host::new().query(&self.command().args(args))?.checked()?)
    }

    /// Whether there is a repository, and its config has not been lost.
    pub fn exists(&self) -> bool {
        fs::metadata(self.folder.join("config")).is_ok_and(|config| config.len() > 0)
    }

    /// Whether git finds all its objects, packs and refs in order. It reads every one.
    pub fn is_sound(&self) -> bool {
        self.run(&["fsck", "--no-dangling", "--no-progress"]).is_ok()
    }

    /// The commit whose id starts so. Fails if there is none because the history of `tips` is damaged.
    pub fn find_commit<'a>(&self, start: &str, tips: impl Iterator<Item = &'a str>) -> Result<Option<String>> {
        let look_up = || {
            let found = self.run(&["rev-parse", "--quiet", "--verify", &format!("{start}^{{commit}}")]);
            found.ok().map(|commit| commit.trim().to_owned())
        };
        if let Some(commit) = look_up() {
            return Ok(Some(commit));
        }
        let tips: String = tips.flat_map(|tip| [tip, "\n"]).collect();
        let walk = self.command().args(["-c", "core.commitGraph=false", "rev-list", "--quiet", "--stdin"]);
        Host::new().query(&walk.stdin(tips))?.checked()?;
        // An update may have mended the copy since the first look.
        Ok(look_up())
    }

    /// Brings to disk what has changed since then. git syncs no folders, and before 2.36 few files.
    pub fn sync(&self, since: SystemTime) -> Result<()> {
        for entry in walkdir::WalkDir::new(&self.folder) {
            let entry = entry?;
            if entry.metadata()?.modified()? >= since {
                let synced = File::open(entry.path()).and_then(|file| file.sync_all());
                synced.with_context(|| format!("cannot sync {}", entry.path().display()))?;
            }
        }
        Ok(())
    }

    pub fn fetch(&self, remote: &GitRemote, time_limit: Duration) -> Result<()> {
        let no_prompts = [("GIT_TERMINAL_PROMPT", "0"), ("GIT_ASKPASS", ""), ("SSH_ASKPASS_REQUIRE", "never")];
        // With `core.fsync`, no ref reaches the disk before its objects.
        let mut command = self.command().envs(no_prompts).args(["-c", "gc.autoDetach=false", "-c", "core.fsync=all"]);
        if let Some((user, password)) = &remote.login {
            // Only for the remote's own host, should it redirect.
            let site = remote.url.split('/').take(3).collect::<Vec<_>>().join("/");
            let helper = format!("credential.{site}.helper={CREDENTIAL_HELPER}");
            command = command.args(["-c", "credential.helper=", "-c", &helper]);
            command = command.envs([("NATRON_GIT_USER", user), ("NATRON_GIT_PASSWORD", password)]);
        }
        if let Some(key) = &remote.private_key {
            command = command.envs([("GIT_SSH_COMMAND", SSH_WITH_KEY), ("NATRON_GIT_KEY", key)]);
        } else if !self.has_own_ssh() {
            command = command.env("GIT_SSH_COMMAND", "ssh -o BatchMode=yes");
        }
        if let Some(proxy) = &remote.proxy {
            command = command.envs([("http_proxy", proxy), ("https_proxy", proxy)]);
        }
        if !remote.ssl_verify {
            command = command.env("GIT_SSL_NO_VERIFY", "1");
        }
        let command = command.args(["fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--"]);
        let output = Host::new().query(&command.arg(&remote.url).args(&remote.refspecs).timeout(time_limit))?;
        if output.timed_out {
            bail!("git took longer than the limit of {time_limit:?} (`git_fetch_timeout`)");
        }
        if !output.success() {
            let said: Vec<_> = output.stderr.lines().map(str::trim).filter(|line| !line.is_empty()).take(3).collect();
            bail!("git ended with status {}: {}", output.code, remote.conceal(&said.join(" ")));
        }
        Ok(())
    }

    fn has_own_ssh(&self) -> bool {
        ["GIT_SSH_COMMAND", "GIT_SSH"].iter().any(|name| std::env::var_os(name).is_some())
            || self.run(&["config", "core.sshCommand"]).is_ok()
    }
}
