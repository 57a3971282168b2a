//! Giving ssh a password, which so stands on no command line, in no environment and in no file.
//!
//! ssh starts this same program as its `SSH_ASKPASS`, and that passes the prompt on over a socket.

use std::io::Write;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};

use anyhow::Context;
use natron_bus::{BusError, local};
use natron_secrets::Sensitive;
use serde::{Deserialize, Serialize};
use tokio::net::UnixListener;
use tokio::process::Command;

use super::Host;
use crate::stop::OwnedTask;

/// Holds the socket's abstract name. A program that finds it in its environment was started by ssh.
pub const ASKPASS_VARIABLE: &str = "NATRON_SSH_ASKPASS";

#[derive(Serialize, Deserialize)]
struct Question {
    /// The id of the process that asks.
    ssh: u32,
    prompt: String,
}

type Answer = Option<Sensitive<String>>;

pub struct Askpass {
    listener: UnixListener,
    password: Answer,
    passphrase: Answer,
}

impl Askpass {
    /// Makes `ssh` ask here. `None` if there is nothing to tell it.
    pub fn attach(ssh: &mut Command, host: &Host) -> anyhow::Result<Option<Askpass>> {
        if host.password.is_none() && host.passphrase.is_none() {
            return Ok(None);
        }
        let name = format!("natron-ssh-{:032x}", fastrand::u128(..));
        let listener = UnixListener::bind(format!("\0{name}"))?;
        ssh.env("SSH_ASKPASS", std::env::current_exe()?)
            .env("SSH_ASKPASS_REQUIRE", "force")
            .env(ASKPASS_VARIABLE, name);
        Ok(Some(Askpass { listener, password: host.password.clone(), passphrase: host.passphrase.clone() }))
    }

    /// Answers until the task is dropped. `ssh` is the process that logs in to the host.
    pub fn serve(self, ssh: u32) -> OwnedTask<()> {
        OwnedTask(tokio::spawn(async move {
            while let Ok((stream, _)) = self.listener.accept().await {
                let _ = self.answer(stream, ssh).await;
            }
        }))
    }

    async fn answer(&self, mut stream: tokio::net::UnixStream, ssh: u32) -> Result<(), BusError> {
        // Any user can connect to an abstract socket.
        if stream.peer_cred()?.uid() != nix::unistd::geteuid().as_raw() {
            return Ok(());
        }
        let question: Question = local::receive(&mut stream).await?;
        let answer = if question.prompt.starts_with("Enter passphrase for key ") {
            &self.passphrase
        } else if question.ssh == ssh && question.prompt.trim_end().to_lowercase().ends_with("password:") {
            // A jump host is reached by another ssh, and must not learn this host's password.
            &self.password
        } else {
            // This also says no to an unknown host key.
            &None
        };
        local::send(&mut stream, answer).await
    }
}

/// The side of the program that ssh starts. Says whether there was an answer.
pub fn answer_prompt(socket: &str, prompt: &str) -> anyhow::Result<bool> {
    let address = SocketAddr::from_abstract_name(socket)?;
    let mut stream = UnixStream::connect_addr(&address).context("cannot reach natron-ssh")?;
    local::write(&mut stream, &Question { ssh: std::os::unix::process::parent_id(), prompt: prompt.to_owned() })?;
    let Some(answer) = local::read::<Answer>(&mut stream)? else { return Ok(false) };
    writeln!(std::io::stdout(), "{}", answer.expose())?;
    Ok(true)
}
