//! Checking the passwords of the users of `external_auth`.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::anyhow;
use natron_bus::client::Credentials;
use natron_config::{BackEnd, LoginMethod};
use tokio::task::block_in_place;

use super::checker::{self, Authority, Question, Verdict};
use super::htpasswd::Passwords;
use super::identity::Identity;
use super::names::fold;
use super::{Refusal, Source, User};
use crate::Master;

/// In bytes, for PAM and LDAP.
const LONGEST_NAME: usize = 256;
const LONGEST_PASSWORD: usize = 1024;

pub async fn log_in(master: &Arc<Master>, source: Source, credentials: Credentials) -> anyhow::Result<User> {
    // As a task of its own it counts a failure even if the client leaves.
    let master = master.clone();
    tokio::spawn(async move { Attempt::new(&master, source, credentials).decide().await }).await?
}

struct Attempt<'a> {
    master: &'a Master,
    source: Source,
    credentials: Credentials,
    /// What the throttle counts it under: the same for all spellings of a name, and apart for each back end.
    tally: String,
}

impl Attempt<'_> {
    fn new(master: &Master, source: Source, credentials: Credentials) -> Attempt<'_> {
        let name: String = credentials.username.chars().take(LONGEST_NAME).collect();
        let tally = format!("{}:{}", credentials.eauth, fold(&name));
        Attempt { master, source, credentials, tally }
    }

    async fn decide(&self) -> anyhow::Result<User> {
        let Master { config, access, .. } = self.master;
        self.check_throttle()?;
        let Some(back_end) = config.access.back_end(&self.credentials.eauth) else {
            self.note_failure("`external_auth` lacks the back end");
            return Err(Refusal::Denied(match config.access.back_end_names().join("', '") {
                names if names.is_empty() => "`external_auth` is not set".to_owned(),
                names => format!("`eauth` must be a back end of this master's `external_auth`: '{names}'"),
            })
            .into());
        };
        let turns = match back_end.method {
            LoginMethod::File(_) => &access.file_checks,
            LoginMethod::Pam(_) => &access.pam_checks,
            LoginMethod::Ldap(_) => &access.ldap_checks,
        };
        let _turn = turns.take(self.source, &self.tally).await?;
        // Guesses that were sent together have all passed the first check.
        self.check_throttle()?;
        let reason = match self.check_password(back_end).await? {
            Verdict::Refused(reason) => reason,
            Verdict::Accepted { name, groups } => {
                let identity = Identity { back_end: back_end.name(), name, groups };
                // A password file is made for Natron. Most accounts of a machine or a directory have no business here.
                let is_listed = matches!(back_end.method, LoginMethod::File(_));
                if is_listed || !identity.grants(&config.access, back_end).is_empty() {
                    return Ok(User::logged_in(&config.access, back_end, identity)?);
                }
                "`external_auth` has no entry for this user or their groups".to_owned()
            }
        };
        self.note_failure(&reason);
        Err(Refusal::Denied("Could not authenticate using provided credentials".to_owned()).into())
    }

    fn check_throttle(&self) -> Result<(), Refusal> {
        let wait = self.master.access.throttle.lock().wait(self.source, &self.tally, Instant::now());
        wait.map_or(Ok(()), |wait| Err(Refusal::TooManyFailures(wait)))
    }

    fn note_failure(&self, reason: &str) {
        self.master.access.throttle.lock().note_failure(self.source, &self.tally, Instant::now());
        crate::metrics::FAILED_LOGINS.add();
        let name: String = self.credentials.username.chars().take(64).collect();
        tracing::warn!("failed login for {name:?} from {}: {}", self.source, as_one_line(reason));
    }

    async fn check_password(&self, back_end: &BackEnd) -> anyhow::Result<Verdict> {
        let Credentials { username, password, .. } = &self.credentials;
        let refuse = |reason: &str| Ok(Verdict::Refused(reason.to_owned()));
        // A directory would take it as an anonymous bind, which succeeds.
        if password.is_empty() {
            return refuse("the password is empty");
        }
        let authority = match &back_end.method {
            LoginMethod::File(path) => {
                let is_right = block_in_place(|| passwords(path).map(|file| file.verify(username, password)))?;
                let accept = || Ok(Verdict::Accepted { name: username.clone(), groups: Vec::new() });
                return if is_right { accept() } else { refuse("the password file has no such name and password") };
            }
            LoginMethod::Pam(config) => Authority::Pam(config.clone()),
            LoginMethod::Ldap(config) => Authority::Ldap(config.clone()),
        };
        if username.len() > LONGEST_NAME || username.trim().is_empty() || username.contains(char::is_control) {
            return refuse("the name is empty, is too long or has a control character");
        }
        // C code would read only as far as a null character.
        if password.len() > LONGEST_PASSWORD || password.contains('\0') {
            return refuse("the password is too long or has a null character");
        }
        let wants_groups = back_end.grants.iter().any(|grant| grant.group().is_some());
        let question = Question { authority, name: username.clone(), password: password.clone(), wants_groups };
        checker::ask(&question).await.map_err(|error| {
            let eauth = back_end.name();
            tracing::error!("cannot check a login with {eauth}: {}", as_one_line(&format!("{error:#}")));
            Refusal::Busy(format!("the master cannot check logins with {eauth} now; its log says why")).into()
        })
    }
}

/// A reason can hold a server's own words.
fn as_one_line(reason: &str) -> String {
    reason.chars().take(1000).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

/// The file is read each time, so that an edit counts at once.
pub(super) fn passwords(path: &Path) -> anyhow::Result<Passwords> {
    Passwords::read(path).map_err(|error| {
        tracing::error!("{error:#}");
        anyhow!("the master cannot read its password file")
    })
}
