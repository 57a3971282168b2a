//! Vault and `sdb://`, against a real server.

mod addresses;
mod functions;
mod logins;
mod pillar;
mod server;

use self::server::Vault;
use crate::harness::{Fleet, json};

/// A Vault that is set up as the manual says, and a fleet that has not started.
struct Site {
    fleet: Fleet,
    vault: Vault,
    /// The master's. It can make tokens for minions, and read only below `secret/master`.
    token: String,
}

/// Each minion may use `secret/minions/ID`, what is below it, and `old/ID`. All may use `secret/shared`.
fn site(ids: &[&str]) -> Site {
    let vault = Vault::start();
    vault.policy("master", &["auth/token/create/minions", "secret/data/master/*"]);
    vault.policy("saltstack/minions", &["secret/+/shared", "secret/+/shared/*"]);
    for id in ids {
        let own = [format!("secret/+/minions/{id}"), format!("secret/+/minions/{id}/*"), format!("old/{id}/*")];
        vault.policy(&format!("saltstack/{id}"), &own.each_ref().map(String::as_str));
    }
    vault.post("auth/token/roles/minions", json!({"allowed_policies_glob": ["saltstack/*"]}));
    let token = vault.token(json!({"policies": ["master"], "period": "1h"}));
    let fleet = Fleet::plan(ids).master_config(&format!(
        "peer_run: {{'.*': [vault.get_config]}}\nsafe: {{driver: vault}}\nvault:\n  server: {{url: '{}'}}\n  \
         auth: {{token: {token}}}\n  issue: {{token: {{role_name: minions}}}}\n  client: {{max_retries: 1}}",
        vault.url
    ));
    ids.iter().for_each(|id| fleet.minion(id).configure("safe: {driver: vault}"));
    Site { fleet, vault, token }
}

/// Checks that no daemon has any of the texts in its store, its journal or its log.
#[track_caller]
fn assert_not_kept(fleet: &Fleet, ids: &[&str], texts: &[&str]) {
    for daemon in ids.iter().map(|id| fleet.minion(id)).chain([&fleet.master]) {
        for text in texts {
            assert_eq!(daemon.files_holding(text), [""; 0], "{text}");
        }
    }
}
