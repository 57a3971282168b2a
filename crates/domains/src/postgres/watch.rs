//! Watching for drift. No login is kept after a run, so this holds for the server that the settings alone reach.

use natron_engine::Findable;
use natron_host::View;
use natron_model::{MinionView, ResourceId};

use super::client::{Login, Server};
use super::objects::database::Database;
use super::objects::role::Role;
use super::sql::Name;

fn usual_server(view: &View, minion: MinionView<'_>) -> Option<Server> {
    Server::new(view, minion, Login::default()).ok()
}

impl Findable for Role {
    const KIND: &'static str = "postgres_role";

    fn find(id: &ResourceId, view: &View, minion: MinionView<'_>) -> Option<Role> {
        Some(Role { server: usual_server(view, minion)?, name: Name(id.name.clone()) })
    }
}

impl Findable for Database {
    const KIND: &'static str = "postgres_database";

    fn find(id: &ResourceId, view: &View, minion: MinionView<'_>) -> Option<Database> {
        Some(Database { server: usual_server(view, minion)?, name: Name(id.name.clone()) })
    }
}
