//! Tokens, which stand for a login. The store has only their hashes.

use anyhow::Context;
use jiff::Timestamp;
use natron_config::{AccessConfig, LoginMethod};
use natron_model::ContentHash;
use natron_store::{TokenRecord, Write};
use tokio::task::block_in_place;

use super::identity::Identity;
use super::login::passwords;
use super::{Refusal, User};
use crate::Master;

/// Stands in the place of a back end for the master's own user, who has come into the console by a link.
const BY_LINK: &str = "link";

#[derive(Clone, PartialEq, Eq)]
pub struct Token(pub String);

impl Token {
    pub(super) fn random() -> anyhow::Result<Token> {
        let random = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new());
        Ok(Token(hex::encode(random.ok().context("the kernel gave no random bytes")?.expose())))
    }

    pub async fn issue(master: &Master, user: &User) -> anyhow::Result<(Token, TokenRecord)> {
        let (eauth, groups) = match &user.identity {
            Some(identity) => (identity.back_end, identity.groups.clone()),
            None if user.is_masters_own() => (BY_LINK, Vec::new()),
            None => anyhow::bail!("only a user of `external_auth` can have a token"),
        };
        let token = Token::random()?;
        let start = Timestamp::now();
        let record = TokenRecord {
            hash: token.hash(),
            eauth: eauth.to_owned(),
            user: user.login_name().to_owned(),
            groups,
            start,
            expires: start.checked_add(master.config.access.token_expire)?,
        };
        let write = Write::PutToken(record.clone());
        master.ledger.ask(|_, batch| batch.write(write)).await?;
        Ok((token, record))
    }

    pub(super) fn hash(&self) -> [u8; 32] {
        ContentHash::of(self.0.as_bytes()).0
    }

    /// Its user, with the rules that hold now. One who has left the password file, or `external_auth`, has no tokens.
    pub async fn user(&self, master: &Master) -> anyhow::Result<User> {
        self.look_up(master, external_user).await
    }

    /// Likewise, and a token that came from a link counts too.
    pub async fn user_in_console(&self, master: &Master) -> anyhow::Result<User> {
        let judge = |config: &AccessConfig, record: TokenRecord| match record.eauth.as_str() {
            BY_LINK => Ok(User::operator(config, &record.user)),
            _ => external_user(config, record),
        };
        self.look_up(master, judge).await
    }

    async fn look_up(
        &self,
        master: &Master,
        judge: fn(&AccessConfig, TokenRecord) -> anyhow::Result<User>,
    ) -> anyhow::Result<User> {
        let _turn = master.access.token_checks.acquire().await?;
        block_in_place(|| {
            let record = master.store.token(&self.hash())?.filter(|record| record.expires > Timestamp::now());
            judge(&master.config.access, record.ok_or_else(unknown)?)
        })
    }

    pub async fn revoke(&self, master: &Master) -> anyhow::Result<()> {
        let write = Write::DeleteToken(self.hash());
        master.ledger.ask(|_, batch| batch.write(write)).await
    }
}

fn unknown() -> Refusal {
    Refusal::Denied("the token is unknown or has expired; log in".to_owned())
}

fn external_user(config: &AccessConfig, record: TokenRecord) -> anyhow::Result<User> {
    let back_end = config.back_end(&record.eauth).ok_or_else(unknown)?;
    let identity = Identity { back_end: back_end.name(), name: record.user, groups: record.groups };
    let is_known = match &back_end.method {
        LoginMethod::File(path) => passwords(path)?.has(&identity.name),
        _ => !identity.grants(config, back_end).is_empty(),
    };
    if is_known { Ok(User::logged_in(config, back_end, identity)?) } else { Err(unknown().into()) }
}
