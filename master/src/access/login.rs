//! Users of `external_auth`: their passwords and their tokens.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use natron_bus::client::Credentials;
use natron_config::{AccessConfig, FileAuth};
use natron_model::{ContentHash, glob};
use natron_store::{TokenRecord, Write};
use tokio::task::{block_in_place, spawn_blocking};

use super::htpasswd::Passwords;
use super::{Refusal, Source, User};
use crate::Master;

const BACK_END: &str = "file";

pub async fn log_in(master: &Arc<Master>, source: Source, credentials: Credentials) -> anyhow::Result<User> {
    let check_throttle = || match master.access.throttle.lock().wait(source, &credentials.username, Instant::now()) {
        Some(wait) => Err(Refusal::TooManyFailures(wait)),
        None => Ok(()),
    };
    check_throttle()?;
    let turn = master.access.password_checks.clone().acquire_owned().await?;
    // Guesses that were sent together have all passed the first check.
    check_throttle()?;
    let master = master.clone();
    let check = move || {
        // Held until a failure is counted, even if the client leaves.
        let _turn = turn;
        check_password(&master, source, &credentials)
    };
    spawn_blocking(check).await?
}

fn check_password(master: &Master, source: Source, credentials: &Credentials) -> anyhow::Result<User> {
    let config = &master.config.access;
    let Credentials { eauth, username, password } = credentials;
    let reason = match config.file_auth.as_ref().filter(|_| eauth == BACK_END) {
        Some(auth) if passwords(auth)?.verify(username, password) => return Ok(user(config, auth, username)?),
        Some(_) => "Could not authenticate using provided credentials",
        None if eauth == BACK_END => "`external_auth` is not set",
        None => "the only `eauth` that Natron supports is 'file'",
    };
    master.access.throttle.lock().note_failure(source, username, Instant::now());
    crate::metrics::FAILED_LOGINS.add();
    tracing::warn!("failed login for {:?} from {source}", username.chars().take(64).collect::<String>());
    Err(Refusal::Denied(reason.to_owned()).into())
}

/// The file is read each time, so that an edit counts at once.
fn passwords(auth: &FileAuth) -> anyhow::Result<Passwords> {
    Passwords::read(&auth.htpasswd).map_err(|error| {
        tracing::error!("{error:#}");
        anyhow!("the master cannot read its password file")
    })
}

fn user(config: &AccessConfig, auth: &FileAuth, name: &str) -> Result<User, Refusal> {
    let is_own = |holder: &str| holder != "*" && (holder == name || glob::matches(holder, name));
    let takes_default = config.permissive_acl || !auth.grants.iter().any(|grant| is_own(&grant.holder));
    let grants = auth.grants.iter().filter(|grant| is_own(&grant.holder) || takes_default && grant.holder == "*");
    User::with_grants(config, name, grants)
}

/// Stands for a login. The store has only its hash.
#[derive(Clone, PartialEq, Eq)]
pub struct Token(pub String);

impl Token {
    pub async fn issue(master: &Master, user: &User) -> anyhow::Result<(Token, TokenRecord)> {
        let random = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new());
        let token = Token(hex::encode(random.ok().context("the kernel gave no random bytes")?.expose()));
        let start = Timestamp::now();
        let expires = start.checked_add(master.config.access.token_expire)?;
        let eauth = BACK_END.to_owned();
        let user = user.name().to_owned();
        let record = TokenRecord { hash: token.hash(), eauth, user, start, expires };
        let write = Write::PutToken(record.clone());
        master.ledger.ask(|_, batch| batch.write(write)).await?;
        Ok((token, record))
    }

    fn hash(&self) -> [u8; 32] {
        ContentHash::of(self.0.as_bytes()).0
    }

    /// Its user, with the rules that hold now. One who has left the password file has no tokens.
    pub async fn user(&self, master: &Master) -> anyhow::Result<User> {
        let config = &master.config.access;
        let _turn = master.access.token_checks.acquire().await?;
        block_in_place(|| {
            let record = master.store.token(&self.hash())?;
            let record = record.filter(|record| record.expires > Timestamp::now() && record.eauth == BACK_END);
            match record.zip(config.file_auth.as_ref()) {
                Some((record, auth)) if passwords(auth)?.has(&record.user) => Ok(user(config, auth, &record.user)?),
                _ => Err(Refusal::Denied("the token is unknown or has expired; log in".to_owned()).into()),
            }
        })
    }

    pub async fn revoke(&self, master: &Master) -> anyhow::Result<()> {
        let write = Write::DeleteToken(self.hash());
        master.ledger.ask(|_, batch| batch.write(write)).await
    }
}
