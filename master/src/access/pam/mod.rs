//! Logins with the accounts of the master's machine.

mod library;

use std::io::ErrorKind;

use anyhow::Context;
use natron_config::PamConfig;

use super::checker::{Question, Verdict};

/// Runs in the checking process.
pub fn check(config: &PamConfig, question: &Question) -> anyhow::Result<Verdict> {
    let name = match library::log_in(&config.service, &question.name, &question.password)? {
        Ok(name) => name,
        Err(reason) => return Ok(Verdict::Refused(reason)),
    };
    // Some modules know users who have no account here.
    let Some(account) = natron_nss::user_by_name(&name).context("cannot look up the account")? else {
        return Ok(Verdict::Accepted { name, groups: Vec::new() });
    };
    if !question.wants_groups {
        return Ok(Verdict::Accepted { name: account.name, groups: Vec::new() });
    }
    let ids = natron_nss::groups_of(&account.name, account.gid);
    let groups = ids.and_then(|ids| ids.into_iter().map(natron_nss::group_by_id).collect::<Result<Vec<_>, _>>());
    let groups = groups.context("cannot look up the account's groups")?;
    Ok(Verdict::Accepted { name: account.name, groups: groups.into_iter().flatten().map(|group| group.name).collect() })
}

/// For start-up, once the master acts as its `user`.
pub fn review() {
    if std::fs::File::open("/etc/shadow").is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
        tracing::warn!(
            "the master's user cannot read /etc/shadow, so PAM will refuse the passwords of other local accounts. \
             Add that user to the group shadow, or run the master as root"
        );
    }
}
