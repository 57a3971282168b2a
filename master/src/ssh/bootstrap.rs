//! From a login to a running agent, within one ssh session.
//!
//! The two ends take turns: nothing is sent until the host has said, in a line with the mark, what it is waiting for.
//! So no shell reads ahead into what is meant for the agent, and sudo's password goes only to sudo.

use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use natron_bus::Stream;
use natron_bus::agent::{self, MARK, Setup};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::time::timeout;
use tracing::level_filters::LevelFilter;

use super::Host;
use super::agents::{Agent, Agents};
use super::session::{ErrorStream, Lines, SUDO_PROMPT, Session};

/// The login shell may be csh or fish, and all of them read this alike.
pub const LOGIN_COMMAND: &str =
    "exec /bin/sh -c 'echo; echo natron-ssh: shell $(uname -sm) $SSH_CONNECTION; exec /bin/sh'";

const UPLOAD_PIECE: usize = 256 << 10;

/// What the host has told on the way.
pub struct Place {
    /// Where the agent is on the host.
    pub executable: String,
    /// The address that the host sees this machine at.
    pub own_address: Option<String>,
}

struct Shell<'a> {
    host: &'a Host,
    input: pipe::Sender,
    output: Lines<pipe::Receiver>,
    errors: Arc<ErrorStream>,
}

/// Gives the way to an agent that has its setup.
pub async fn start(
    session: &mut Session,
    host: &Host,
    agents: &Agents,
    setup: &Setup,
) -> anyhow::Result<(Stream, Place)> {
    let (input, output) = session.take_pipes()?;
    let mut shell = Shell { host, input, output: Lines::new(output), errors: session.errors.clone() };

    // ssh's own timeout comes first, and gives the better reason.
    let said = shell.hear(host.timeout * 2).await?.context("ssh did not get a shell on the host")?;
    let ["shell", kernel, machine, connection @ ..] = &said.split(' ').collect::<Vec<_>>()[..] else {
        bail!("The host did not say what system it has");
    };
    let agent = agents.for_host(kernel, machine)?;
    if let Some(user) = &host.sudo {
        shell.become_user(user).await?;
    }
    let executable = shell.start_agent(agent).await?;

    shell.errors.forget();
    timeout(host.timeout, natron_bus::local::send(&mut shell.input, setup)).await.context("The agent hangs")??;
    let stream = Stream::Pipes(shell.output.into_inner(), shell.input);
    Ok((stream, Place { executable, own_address: connection.first().map(ToString::to_string) }))
}

impl Shell<'_> {
    /// The next line with the mark, or `None` if the session ends.
    async fn hear(&mut self, patience: Duration) -> anyhow::Result<Option<String>> {
        let next = async {
            loop {
                if let Some(said) = self.output.next().await?.strip_prefix(MARK) {
                    return Some(said.to_owned());
                }
            }
        };
        timeout(patience, next).await.map_err(|_| anyhow!("The host has not answered for {patience:?}"))
    }

    async fn send(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        let patience = self.host.timeout;
        let sent = timeout(patience, self.input.write_all(bytes)).await;
        sent.map_err(|_| anyhow!("The host has taken nothing for {patience:?}"))?.context("The session has ended")
    }

    async fn become_user(&mut self, user: &str) -> anyhow::Result<()> {
        let host = self.host;
        // The prompt is put together on the host, so that a shell which echoes its input does not seem to ask.
        let asking = match host.password {
            Some(_) => format!("-S -p \"\n${{mark}}{SUDO_PROMPT}\n\""),
            None => "-n".to_owned(),
        };
        let command = format!("/bin/sh -c 'echo; echo {MARK}sudo; exec /bin/sh'");
        let line = format!("set +x; mark='{MARK}'; exec sudo -H {asking} -u {} {command}\n", quoted(user));
        self.send(line.as_bytes()).await?;

        let errors = self.errors.clone();
        let mut password = host.password.as_ref();
        loop {
            tokio::select! {
                said = self.hear(host.timeout) => return match said?.as_deref() {
                    Some("sudo") => Ok(()),
                    _ if host.password.is_none() => bail!("sudo failed. If it needs a password, set `passwd` or use --askpass"),
                    _ => bail!("sudo failed"),
                },
                () = errors.sudo_asks.notified() => {}
            }
            let password = password.take().context("sudo did not take the password")?;
            self.send(format!("{}\n", password.expose()).as_bytes()).await?;
        }
    }

    /// Gives the agent's path on the host.
    async fn start_agent(&mut self, agent: &Agent) -> anyhow::Result<String> {
        let patience = self.host.timeout;
        self.send(script(self.host, agent).as_bytes()).await?;
        let mut said = self.hear(patience).await?;
        if said.as_deref() == Some("upload") {
            self.upload(agent).await.context("The agent could not be uploaded")?;
            said = self.hear(patience).await?;
        }
        if said.as_deref() == Some("homeless") {
            bail!("The host has no folder that is fit for the agent. Name one with the roster's `thin_dir`");
        }
        let path = said.as_deref().and_then(|said| said.strip_prefix("start "));
        let path = path.context("The agent could not be put on the host")?;

        let file = agent.path.display();
        match self.hear(patience).await? {
            Some(greeting) if greeting == agent::greeting() => Ok(path.to_owned()),
            Some(greeting) => bail!("{file} is {greeting}, and natron-ssh needs {}", agent::greeting()),
            None => bail!(
                "The agent {file} cannot start on the host. If it is dynamically linked, it needs a C library as new \
                 as this machine's; name a static build with --agent"
            ),
        }
    }

    async fn upload(&mut self, agent: &Agent) -> anyhow::Result<()> {
        let mut piece = vec![0; UPLOAD_PIECE];
        for offset in (0..agent.size).step_by(UPLOAD_PIECE) {
            let piece = &mut piece[..(agent.size - offset).min(UPLOAD_PIECE as u64) as usize];
            agent.file.read_exact_at(piece, offset)?;
            self.send(piece).await?;
        }
        Ok(())
    }
}

/// It is one compound command, so that the shell has read all of it before it runs any.
fn script(host: &Host, agent: &Agent) -> String {
    let mut lines = vec!["{".to_owned(), include_str!("bootstrap.sh").to_owned()];
    if let Some(path) = &host.path {
        let parts: Vec<_> = path.split("$PATH").map(quoted).collect();
        lines.push(format!("PATH={}; export PATH", parts.join("\"$PATH\"")));
    }
    lines.extend(host.umask.iter().map(|digits| format!("umask {digits}")));
    let Agent { hash, size, .. } = agent;
    lines.push(format!("start {hash} {size} {} {} {}", agent::FLAG, LevelFilter::current(), folders(host).join(" ")));
    lines.push("}\n".to_owned());
    lines.join("\n")
}

/// Where the agent may live, as words of the shell. The first that is private and can run programs is used.
fn folders(host: &Host) -> Vec<String> {
    let suffix = if host.has_random_folder { format!("-{:016x}", fastrand::u64(..)) } else { String::new() };
    let folders = match &host.thin_dir {
        // The folder is one of its own, since `--wipe` removes it.
        Some(parent) => vec![format!("{}/natron-agent-$uid", quoted(parent))],
        None => ["/var/lib/natron/agent-$uid", "\"$HOME\"/.natron-agent", "/var/tmp/natron-agent-$uid"]
            .map(String::from)
            .into(),
    };
    folders.into_iter().map(|folder| folder + &suffix).collect()
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
