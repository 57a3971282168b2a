//! Who is asking, and what they may do.
//!
//! - `local` and `login` turn a socket's credentials, a password or a token into a [`User`].
//! - `user` decides what a user may start, and `rights` which minions, jobs and events they may see.
//!
//! The sockets and the HTTP API share these decisions and make none of their own.

mod htpasswd;
mod local;
mod login;
mod rights;
mod seats;
mod throttle;
mod user;

use std::sync::Arc;
use std::time::Duration;

use natron_config::{AccessConfig, Subject};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub use self::local::Peer;
pub use self::login::{Token, log_in};
pub use self::rights::{EventFilter, Rights};
pub use self::seats::Seats;
pub use self::throttle::Source;
pub use self::user::{MasterFunction, User};

/// Each keeps a core busy.
const MOST_PASSWORD_CHECKS: usize = 2;
/// Each of these holds a thread, of which the master's own work needs some too.
const MOST_TOKEN_CHECKS: usize = 8;
const MOST_RUNNERS: usize = 128;

/// The limits that all users share.
pub struct Access {
    throttle: Mutex<throttle::Throttle>,
    password_checks: Arc<Semaphore>,
    token_checks: Semaphore,
    runners: Arc<Semaphore>,
}

impl Default for Access {
    fn default() -> Access {
        Access {
            throttle: Mutex::default(),
            password_checks: Semaphore::new(MOST_PASSWORD_CHECKS).into(),
            token_checks: Semaphore::new(MOST_TOKEN_CHECKS),
            runners: Semaphore::new(MOST_RUNNERS).into(),
        }
    }
}

impl Access {
    /// To be held while a runner works for `user`.
    pub fn place_for_runner(&self, user: &User) -> Result<Option<OwnedSemaphorePermit>, Refusal> {
        let place = (!user.is_masters_own()).then(|| self.runners.clone().try_acquire_owned()).transpose();
        place.map_err(|_| Refusal::Busy(format!("users have their limit of {MOST_RUNNERS} runners under way")))
    }
}

/// Why nothing was done.
#[derive(Debug)]
pub enum Refusal {
    /// The credentials or the rights are lacking.
    Denied(String),
    /// Holds how long to wait.
    TooManyFailures(Duration),
    Busy(String),
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Refusal::Denied(reason) | Refusal::Busy(reason) => f.write_str(reason),
            Refusal::TooManyFailures(wait) => {
                write!(f, "too many failed logins; try again in {} s", wait.as_secs() + 1)
            }
        }
    }
}

impl std::error::Error for Refusal {}

/// For start-up: fails if nobody could log in, and warns of what may surprise.
pub fn review(config: &AccessConfig) -> anyhow::Result<()> {
    if let Some(auth) = &config.file_auth {
        htpasswd::Passwords::read(&auth.htpasswd)?.problems().for_each(|problem| tracing::warn!("{problem}"));
    }
    for grant in config.file_auth.iter().flat_map(|auth| &auth.grants).chain(&config.publisher_acl) {
        if grant.rules.iter().any(|rule| matches!(&rule.subject, Subject::Minions(target) if target.reads_grains())) {
            let holder = &grant.holder;
            tracing::warn!(
                "a rule for '{holder}' goes by grains: whoever can set a minion's grains can put it under it"
            );
        }
    }
    Ok(())
}
