//! Looking at a server as the earlier states of a dry run would have left it.

use natron_engine::{Observer, Proposal, Resource, Simulator, fail};
use natron_model::CallResult;
use natron_value::Map;

use super::client::Server;
use super::objects::database::{Database, Origin};
use super::objects::role::Role;
use super::sql::Name;
use crate::support::database::{self, Installation};

/// Something that a server holds.
pub trait Object: Resource + Sized {
    fn server(&self) -> &Server;

    /// What it is on a server that was just installed, and in a database that was just made from `template0`.
    fn initial(&self) -> Option<Self::State>;

    /// What has its name when one connects to another database.
    fn through(&self, database: &Name) -> Self;

    /// Whether all databases share it, as they do a role.
    fn is_shared(&self) -> bool;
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
    let login = Role::new(server, &Name(server.role()));
    let is_login_simulated = state.would_exist(&login.id()) == Some(true);
    if is_login_simulated && server.refuses_login(state.view) {
        let comment = format!("{} cannot log in yet, so there is no telling what this state would change", login.name);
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
        let home = Database::connected_to(object.server());
        match self.state.simulated(&home) {
            Some(None) => fail(format!("The database {} does not exist", home.name)),
            Some(Some(database)) => match database.origin {
                Some(origin) => self.in_new_database(object, &origin),
                None => self.as_it_stands(object),
            },
            None => self.as_it_stands(object),
        }
    }

    /// For a state that removes: what lies in a database is gone if the server says that the database is.
    pub fn current_or_gone<O: Object>(self, object: &O) -> CallResult<Option<O::State>> {
        self.current(object).or_else(|error| {
            let home = Database::connected_to(object.server()).through(&Name("postgres".to_owned()));
            match self.current(&home) {
                Ok(None) if !object.is_shared() => Ok(None),
                _ => Err(error),
            }
        })
    }

    fn as_it_stands<O: Object>(self, object: &O) -> CallResult<Option<O::State>> {
        if self.is_new {
            return Ok(self.state.simulated(object).unwrap_or_else(|| object.initial()));
        }
        self.state.current(object)
    }

    /// Nobody can connect to a database that is yet to be made, so another one is asked in its place.
    fn in_new_database<O: Object>(self, object: &O, origin: &Origin) -> CallResult<Option<O::State>> {
        if object.is_shared() {
            return self.as_it_stands(&object.through(&origin.made_through));
        }
        if origin.changed.contains(&object.id()) {
            return self.state.current(object);
        }
        // A template may refuse connections, as `template0` does.
        Ok(self.as_it_stands(&object.through(&origin.template)).unwrap_or_else(|_| object.initial()))
    }

    /// Why the server will refuse a statement that names an object, if that does not exist.
    pub fn lack_of<O: Object>(self, object: &O, kind: &str) -> CallResult<Option<String>> {
        let is_missing = self.current(object)?.is_none();
        Ok(is_missing.then(|| format!("The {kind} {} does not exist", object.id().name)))
    }

    pub fn lack_of_role(self, server: &Server, name: Option<&Name>) -> CallResult<Option<String>> {
        name.map_or(Ok(None), |name| self.lack_of(&Role::new(server, name), "role"))
    }
}

/// Tells the later states of a dry run what an object would be. `None` means that it would be gone.
pub fn simulate<O: Object>(simulator: &Simulator<'_>, object: &O, state: Option<O::State>) {
    match state {
        Some(state) => simulator.set(object, state),
        None => simulator.remove(object),
    }
    let home = Database::connected_to(object.server());
    if let Some(Some(mut database)) = simulator.state.simulated(&home)
        && let Some(origin) = &mut database.origin
    {
        origin.changed.insert(object.id());
        simulator.set(&home, database);
    }
}
