//! What the domains of database servers have in common.

use natron_engine::{Observer, Outcome, Proposal};
use natron_model::{Call, CallResult, MinionView, ResourceId};
use natron_value::{Map, Value, map};

/// An argument, or else the setting that stands in for it. Empty text counts as neither.
pub fn given_or_setting(minion: MinionView<'_>, given: Option<String>, key: &str) -> CallResult<Option<String>> {
    if let Some(given) = given.filter(|given| !given.is_empty()) {
        return Ok(Some(given));
    }
    let value = minion.query(&Call::new("config.option").arg(key))?;
    Ok(value.is_truthy().then(|| value.to_string()))
}

/// Whether a host, as a client is given it, is this machine. A path is that of a socket.
pub fn is_this_machine(host: Option<&str>) -> bool {
    host.is_none_or(|host| host.starts_with('/') || ["localhost", "127.0.0.1", "::1"].contains(&host))
}

/// The words in which a state reports one change to a server.
pub struct Wording {
    pub pending: String,
    pub done: String,
    /// The server's reason is added to it.
    pub failed: String,
    pub changes: Map,
}

impl Wording {
    /// A proposal that still needs its actions. As in Salt, its preview lists no changes.
    pub fn proposal<'a>(self) -> Proposal<'a> {
        self.proposal_previewing(Map::new())
    }

    pub fn proposal_previewing<'a>(self, previewed_changes: Map) -> Proposal<'a> {
        Proposal::pending(self.pending, previewed_changes).done_with(move |applied| {
            Ok(match applied.check() {
                Ok(()) => Outcome::changed(self.done, self.changes),
                Err(error) => Outcome::failed(format!("{} ({error})", self.failed)),
            })
        })
    }
}

/// A state's changes, such as `{app: Present}`.
pub fn changed(name: &str, how: impl Into<Value>) -> Map {
    map! { name => how.into() }
}

/// What a state needs to know of a server before it asks anything.
pub trait Installation {
    /// The systemd units that run such a server.
    const UNITS: &'static [&'static str];

    /// Whether the client is missing, or the server is to be on this machine and is not installed.
    fn is_missing(&self, state: Observer<'_>) -> bool;

    /// Whether nothing answers where the server should be. One that refuses the login is not down.
    fn is_down(&self, state: Observer<'_>) -> bool;
}

/// Makes a state's proposal. `decide` is told whether to take the server for a newly installed one, which happens
/// only in a dry run that has passed over what may install it. Otherwise a server that does not answer is an error.
pub fn propose<'a, S: Installation>(
    state: Observer<'a>,
    server: &S,
    decide: impl Fn(Observer<'a>, bool) -> CallResult<Proposal<'a>>,
) -> Proposal<'a> {
    if state.expects_unknown_changes() && server.is_missing(state) {
        let warning = "The server or its client is not installed yet. This preview takes the server for a new one";
        return state.propose(|state| decide(state, true)).warn_in_preview(warning);
    }
    let is_touched = |unit: &&str| state.would_exist(&ResourceId::new("unit", format!("{unit}.service"))).is_some();
    if S::UNITS.iter().any(is_touched) && server.is_down(state) {
        let comment = "The server is not running yet, so there is no telling what this state would change";
        return Proposal::pending(comment, Map::new());
    }
    state.propose(|state| decide(state, false))
}
