//! Asks PAM or a directory about a password, in a process that lives for that one question.
//!
//! A PAM module can hang or crash, and so can the reading of a directory's answer. That then fails one login.

mod process;

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, anyhow};
use natron_bus::local;
use natron_config::{LdapConfig, PamConfig};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

pub use self::process::run_login_check;

/// The first argument that makes the master's program check one login.
pub const LOGIN_CHECK_FLAG: &str = "--check-login";

/// It has no `Debug`, since it holds a password.
#[derive(Serialize, Deserialize)]
pub struct Question {
    pub authority: Authority,
    pub name: String,
    pub password: String,
    /// Unless a rule goes by groups they are not looked up, so that this cannot fail a login.
    pub wants_groups: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Authority {
    Pam(PamConfig),
    Ldap(Box<LdapConfig>),
}

impl Authority {
    fn timeout(&self) -> Duration {
        match self {
            Authority::Pam(config) => config.timeout,
            Authority::Ldap(config) => config.timeout,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Verdict {
    /// The name is the account's own, however it was typed.
    Accepted { name: String, groups: Vec<String> },
    /// The reason is for the master's log alone, since it can tell which names exist.
    Refused(String),
}

/// An error means that there is no verdict.
pub async fn ask(question: &Question) -> anyhow::Result<Verdict> {
    // This very program, even if an upgrade has replaced its file.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("natron-master").arg(LOGIN_CHECK_FLAG).process_group(0).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut process = command.spawn().context("cannot start a process")?;
    let (mut input, mut output) = process.stdin.take().zip(process.stdout.take()).context("it has no pipes")?;
    let exchange = async {
        local::send(&mut input, question).await?;
        local::receive::<Result<Verdict, String>>(&mut output).await
    };
    let limit = question.authority.timeout();
    let answer = tokio::time::timeout(limit, exchange).await;
    // This also ends what a module has started. The group's id is still ours, since the process has not been reaped.
    if let Some(id) = process.id() {
        let _ = killpg(Pid::from_raw(id.cast_signed()), Signal::SIGKILL);
    }
    match answer {
        Ok(Ok(verdict)) => verdict.map_err(|reason| anyhow!(reason)),
        Ok(Err(_)) => Err(anyhow!("the process that checked it ended with {}", process.wait().await?)),
        Err(_) => Err(anyhow!("there was no answer within {limit:?}")),
    }
}
