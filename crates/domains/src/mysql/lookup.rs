//! Looking at a server as the earlier states of a dry run would have left it.

use natron_engine::{Observer, Proposal, Resource, Simulator};
use natron_model::CallResult;
use natron_value::Map;

use super::client::Server;
use super::objects::account::Account;
use crate::support::database::{self, Installation};

/// Something that a server holds.
pub trait Object: Resource {
    /// What it is on a server that was just installed.
    fn initial(&self) -> Option<Self::State>;
}

#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    pub state: Observer<'a>,
    /// Whether the server is yet to be installed, so that it cannot be asked.
    pub is_new: bool,
}

/// Makes a state's proposal.
pub fn propose<'a>(
    state: Observer<'a>,
    server: &Server,
    decide: impl Fn(Lookup<'a>) -> CallResult<Proposal<'a>>,
) -> Proposal<'a> {
    let is_simulated = |host| state.would_exist(&Account::new(server, server.user(), host).id()) == Some(true);
    let is_refused = || server.query(state.view, "").is_err_and(|failure| failure.is_access_denied());
    if ["localhost", "%"].into_iter().any(is_simulated) && is_refused() {
        let comment =
            format!("{} cannot log in yet, so there is no telling what this state would change", server.user());
        return Proposal::pending(comment, Map::new());
    }
    database::propose(state, server, |state, is_new| decide(Lookup { state, is_new }))
}

impl<'a> Lookup<'a> {
    /// For an action that simulates itself.
    pub fn of(simulator: &Simulator<'a>, server: &Server) -> Lookup<'a> {
        let state = simulator.state;
        Lookup { state, is_new: state.expects_unknown_changes() && server.is_missing(state) }
    }

    pub fn current<O: Object>(self, object: &O) -> CallResult<Option<O::State>> {
        if self.is_new {
            return Ok(self.state.simulated(object).unwrap_or_else(|| object.initial()));
        }
        self.state.current(object)
    }
}
