//! Who is asking, and what they may do.
//!
//! - `local` and `login` turn a socket's credentials, a password or a token into a [`User`].
//! - `htpasswd`, `pam` and `ldap` check passwords, the last two in a process that `checker` starts.
//! - `links` let the master's own user into the console.
//! - `user` decides what a user may start, and `rights` which minions, jobs and events they may see.
//!
//! The sockets and the HTTP API share these decisions and make none of their own.

mod checker;
mod htpasswd;
mod identity;
mod ldap;
mod links;
mod local;
mod login;
mod names;
mod pam;
mod rights;
mod seats;
mod throttle;
mod token;
mod turns;
mod user;

use std::sync::Arc;
use std::time::Duration;

use natron_config::{AccessConfig, LoginMethod, Subject};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub use self::checker::{LOGIN_CHECK_FLAG, run_login_check};
pub use self::local::Peer;
pub use self::login::log_in;
pub use self::rights::{EventFilter, Rights};
pub use self::seats::Seats;
pub use self::throttle::Source;
pub use self::token::Token;
use self::turns::Turns;
pub use self::user::{MasterFunction, User};

/// Each keeps a core busy.
const MOST_PASSWORD_CHECKS: usize = 2;
/// For each of PAM and LDAP, whose processes mostly wait.
const MOST_CHECKING_PROCESSES: usize = 8;
/// Each of these holds a thread, of which the master's own work needs some too.
const MOST_TOKEN_CHECKS: usize = 8;
const MOST_RUNNERS: usize = 128;

/// The limits that all users share.
pub struct Access {
    pub links: links::Links,
    throttle: Mutex<throttle::Throttle>,
    file_checks: Turns,
    pam_checks: Turns,
    ldap_checks: Turns,
    token_checks: Semaphore,
    runners: Arc<Semaphore>,
}

impl Default for Access {
    fn default() -> Access {
        Access {
            links: Default::default(),
            throttle: Mutex::default(),
            file_checks: Turns::new(MOST_PASSWORD_CHECKS),
            pam_checks: Turns::new(MOST_CHECKING_PROCESSES),
            ldap_checks: Turns::new(MOST_CHECKING_PROCESSES),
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
    for back_end in &config.back_ends {
        match &back_end.method {
            LoginMethod::File(path) => {
                htpasswd::Passwords::read(path)?.problems().for_each(|problem| tracing::warn!("{problem}"));
            }
            LoginMethod::Pam(_) => pam::review(),
            LoginMethod::Ldap(settings) => ldap::review(settings)?,
        }
    }
    for grant in config.back_ends.iter().flat_map(|back_end| &back_end.grants).chain(&config.publisher_acl) {
        if grant.rules.iter().any(|rule| matches!(&rule.subject, Subject::Minions(target) if target.reads_grains())) {
            let holder = &grant.holder;
            tracing::warn!(
                "a rule for '{holder}' goes by grains: whoever can set a minion's grains can put it under it"
            );
        }
    }
    Ok(())
}
