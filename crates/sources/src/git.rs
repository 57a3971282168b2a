//! Running `git` on a bare repository.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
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

    pub fn fetch(&self, remote: &GitRemote, time_limit: Duration) -> Result<()> {
        let no_prompts = [("GIT_TERMINAL_PROMPT", "0"), ("GIT_ASKPASS", ""), ("SSH_ASKPASS_REQUIRE", "never")];
        let mut command = self.command().envs(no_prompts).args(["-c", "gc.autoDetach=false"]);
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
