//! Watching for drift. No login is kept after a run, so this holds for the server that the settings alone reach.

use natron_engine::Findable;
use natron_host::View;
use natron_model::{MinionView, ResourceId};

use super::client::{Login, Server};
use super::objects::account::Account;
use super::objects::database::Database;
use super::objects::grants::Grants;

impl Findable for Account {
    const KIND: &'static str = "mysql_account";

    fn find(id: &ResourceId, _: &View, minion: MinionView<'_>) -> Option<Account> {
        let (user, host) = id.name.rsplit_once('@')?;
        let server = Server::new(minion, Login::default()).ok()?;
        Some(Account { server, user: user.to_owned(), host: host.to_owned() })
    }
}

impl Findable for Grants {
    const KIND: &'static str = "mysql_grants";

    fn find(id: &ResourceId, view: &View, minion: MinionView<'_>) -> Option<Grants> {
        Account::find(id, view, minion).map(Grants)
    }
}

impl Findable for Database {
    const KIND: &'static str = "mysql_database";

    fn find(id: &ResourceId, _: &View, minion: MinionView<'_>) -> Option<Database> {
        Some(Database { server: Server::new(minion, Login::default()).ok()?, name: id.name.clone() })
    }
}
