//! Users of the master's machine, known by their socket's credentials.

use natron_config::{AccessConfig, is_name_match};
use nix::unistd::{Gid, Uid};
use tokio::net::UnixStream;

use super::{Refusal, Source, User};

/// What the kernel says of the other end of a socket.
#[derive(Clone, Copy)]
pub struct Peer {
    uid: Uid,
    gid: Gid,
}

impl Peer {
    pub fn of(stream: &UnixStream) -> std::io::Result<Peer> {
        stream.peer_cred().map(|peer| Peer { uid: peer.uid().into(), gid: peer.gid().into() })
    }

    pub fn is_masters_own(self) -> bool {
        self.uid.is_root() || self.uid == Uid::effective()
    }

    pub fn source(self) -> Source {
        Source::Uid(self.uid.as_raw())
    }

    /// Blocks on the account database. `claimed` counts only as the sudo name of one who could rewrite the history.
    pub fn user(self, config: &AccessConfig, claimed: Option<&str>) -> Result<User, Refusal> {
        let account = natron_nss::user_by_id(self.uid).ok().flatten();
        let name = account.as_ref().map_or_else(|| self.uid.to_string(), |account| account.name.clone());
        if self.is_masters_own() {
            let sudo_name = claimed.filter(|name| name.starts_with("sudo_"));
            return Ok(User::operator(config, sudo_name.unwrap_or(&name)));
        }
        let listed = account.and_then(|it| natron_nss::groups_of(&it.name, it.gid).ok());
        let groups = listed.unwrap_or_else(|| vec![self.gid]);
        let is_holder = |holder: &str| match holder.strip_suffix('%') {
            Some(group) => {
                natron_nss::group_by_name(group).ok().flatten().is_some_and(|group| groups.contains(&group.gid))
            }
            None => is_name_match(holder, &name),
        };
        let grants: Vec<_> = config.publisher_acl.iter().filter(|grant| is_holder(&grant.holder)).collect();
        if grants.is_empty() {
            return Err(Refusal::Denied(format!("`publisher_acl` has no entry for {name}; try sudo")));
        }
        User::with_grants(config, &name, grants)
    }
}
