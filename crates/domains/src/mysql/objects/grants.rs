//! An account's privileges.

use std::collections::BTreeMap;

use natron_engine::{Action, Actor, Resource, Resources, Simulator};
use natron_host::{Host, View};
use natron_model::{CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, Value};

use super::account::Account;
use crate::mysql::grant_syntax::{
    ALL, GRANT_OPTION, Level, Privilege, Privileges, privileges_from_argument, shown_grant,
};
use crate::mysql::lookup::{Lookup, Object};

/// The code for `SHOW GRANTS` of an account that does not exist.
const NO_SUCH_ACCOUNT: u32 = 1141;

/// MySQL 8 never shows `ALL PRIVILEGES` on `*.*`. It lists these, and the dynamic privileges after them.
const ALL_IN_MYSQL_8: &str = "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, RELOAD, SHUTDOWN, PROCESS, FILE, \
    REFERENCES, INDEX, ALTER, SHOW DATABASES, SUPER, CREATE TEMPORARY TABLES, LOCK TABLES, EXECUTE, REPLICATION SLAVE, \
    REPLICATION CLIENT, CREATE VIEW, SHOW VIEW, CREATE ROUTINE, ALTER ROUTINE, CREATE USER, EVENT, TRIGGER, \
    CREATE TABLESPACE, CREATE ROLE, DROP ROLE, SYSTEM_VARIABLES_ADMIN";

#[derive(Clone)]
pub struct Grants(pub Account);

/// What an account holds itself, without its roles.
#[derive(Clone, Default)]
pub struct Held(BTreeMap<Level, HeldOnLevel>);

#[derive(Clone, Default)]
struct HeldOnLevel {
    privileges: Privileges,
    /// What a dry run would have taken out of `ALL PRIVILEGES`, whose parts only the server knows.
    exceptions: Privileges,
}

impl HeldOnLevel {
    fn has(&self, privilege: &Privilege) -> bool {
        let has_all = self.privileges.contains(&Privilege::named(ALL));
        match privilege.name.as_str() {
            ALL => has_all && self.exceptions.is_empty(),
            GRANT_OPTION => self.privileges.contains(privilege),
            name => {
                self.privileges.contains(privilege) || (has_all && !self.exceptions.contains(&Privilege::named(name)))
            }
        }
    }

    /// Whether revoking the privilege would take something away. That of a table takes its columns' with it.
    fn is_touched_by(&self, privilege: &Privilege) -> bool {
        match (privilege.name.as_str(), &privilege.column) {
            (ALL, _) => self.privileges.iter().any(|held| held.name != GRANT_OPTION),
            (name, None) => self.has(privilege) || self.privileges.iter().any(|held| held.name == name),
            (_, Some(_)) => self.privileges.contains(privilege),
        }
    }

    fn grant(&mut self, privilege: &Privilege) {
        self.exceptions.retain(|exception| exception != privilege && privilege.name != ALL);
        self.privileges.insert(privilege.clone());
    }

    fn revoke(&mut self, privilege: &Privilege) {
        match (privilege.name.as_str(), &privilege.column) {
            (ALL, _) => self.privileges.retain(|held| held.name == GRANT_OPTION),
            (name, None) => self.privileges.retain(|held| held.name != name),
            (_, Some(_)) => self.privileges.retain(|held| held != privilege),
        }
        if privilege.column.is_none() && ![ALL, GRANT_OPTION].contains(&privilege.name.as_str()) {
            self.exceptions.insert(privilege.clone());
        }
    }
}

/// What a state or a function names: privileges, and what they are on.
pub struct Request {
    pub account: Account,
    pub level: Level,
    pub privileges: Privileges,
}

impl Request {
    /// From Salt's arguments.
    pub fn new(account: Account, grant: &str, database: &str, grant_option: bool, escape: bool) -> CallResult<Request> {
        let mut privileges = privileges_from_argument(grant)?;
        privileges.extend(grant_option.then(|| Privilege::named(GRANT_OPTION)));
        Ok(Request { account, level: Level::from_argument(database, escape)?, privileges })
    }

    fn change(&self, verb: Verb, level: &Level, privileges: Privileges) -> ChangeGrants {
        ChangeGrants { account: self.account.clone(), verb, level: level.clone(), privileges }
    }

    /// The server heeds only one entry for a database. So if there is one with `_` as a wildcard, a second one without
    /// would hide it, and that one is added to instead.
    fn level_in(&self, held: &Held) -> Level {
        let unescaped = self.level.unescaped().filter(|level| held.uses(level) && !held.uses(&self.level));
        unescaped.unwrap_or_else(|| self.level.clone())
    }

    /// `None` if the account has it all.
    pub fn granting(&self, held: &Held) -> Option<ChangeGrants> {
        let level = self.level_in(held);
        let on_level = held.on(&level);
        let lacks_any = self.privileges.iter().any(|privilege| !on_level.has(privilege));
        lacks_any.then(|| self.change(Verb::Grant, &level, self.privileges.clone()))
    }

    /// Takes away whatever else the account has there. It comes between two grants: the first shows that the server
    /// takes the grant, and the second restores what went with the rest.
    pub fn granting_only(&self, held: &Held) -> Vec<ChangeGrants> {
        let Some(grant) = self.granting(held) else { return Vec::new() };
        let others: Privileges = held.on(&grant.level).privileges.difference(&self.privileges).cloned().collect();
        if others.is_empty() {
            return vec![grant];
        }
        vec![grant.clone(), self.change(Verb::Revoke, &grant.level, others), grant]
    }

    /// Empty if the account has none of it.
    pub fn revoking(&self, held: &Held) -> Vec<ChangeGrants> {
        let on_level = |level: Level| {
            let on_level = held.on(&level);
            let touched: Privileges =
                self.privileges.iter().filter(|one| on_level.is_touched_by(one)).cloned().collect();
            (!touched.is_empty()).then(|| self.change(Verb::Revoke, &level, touched))
        };
        std::iter::once(self.level.clone()).chain(self.level.unescaped()).filter_map(on_level).collect()
    }
}

impl Held {
    fn on(&self, level: &Level) -> HeldOnLevel {
        self.0.get(level).cloned().unwrap_or_default()
    }

    fn uses(&self, level: &Level) -> bool {
        self.0.get(level).is_some_and(|held| !held.privileges.is_empty())
    }

    fn from_lines(lines: &[String]) -> CallResult<Held> {
        let mut held = Held::default();
        for (level, privileges) in lines.iter().filter_map(|line| shown_grant(line)) {
            held.0.entry(level).or_default().privileges.extend(privileges);
        }
        let all = privileges_from_argument(ALL_IN_MYSQL_8)?;
        for (level, on_level) in &mut held.0 {
            if level.is_global() && on_level.privileges.is_superset(&all) {
                on_level.privileges.insert(Privilege::named(ALL));
            }
        }
        Ok(held)
    }
}

impl Grants {
    /// What `SHOW GRANTS` gives, or `None` if there is no such account. It may hold a password's hash.
    pub fn lines(&self, view: &View) -> CallResult<Option<Vec<String>>> {
        match self.0.server.query(view, &format!("SHOW GRANTS FOR {};", self.0.quoted())) {
            Ok(results) => Ok(Some(results.concat().iter().map(|row| row.first().to_owned()).collect())),
            Err(failure) if failure.has_code(&[NO_SUCH_ACCOUNT]) => Ok(None),
            Err(failure) => Err(failure.into()),
        }
    }

    pub fn held(&self, view: &View) -> CallResult<Option<Held>> {
        self.lines(view)?.map(|lines| Held::from_lines(&lines)).transpose()
    }
}

impl Resource for Grants {
    type State = Held;

    fn id(&self) -> ResourceId {
        self.0.id_of("mysql_grants")
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Held>> {
        self.held(view)
    }

    fn describe(_: &View, held: &Held) -> Map {
        let listed = |on_level: &HeldOnLevel| on_level.privileges.iter().map(Privilege::to_string).collect::<Value>();
        held.0.iter().map(|(level, on_level)| (level.to_string(), listed(on_level))).collect()
    }
}

impl Object for Grants {
    fn initial(&self) -> Option<Held> {
        let root = "GRANT ALL PRIVILEGES ON *.* TO root WITH GRANT OPTION".to_owned();
        self.0.initial().and_then(|_| Held::from_lines(&[root]).ok())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Grant,
    Revoke,
}

#[derive(Clone)]
pub struct ChangeGrants {
    account: Account,
    verb: Verb,
    level: Level,
    privileges: Privileges,
}

impl ChangeGrants {
    pub fn run(&self, host: &Host) -> CallResult<()> {
        let ChangeGrants { level, privileges, .. } = self;
        let account = self.account.quoted();
        let passes_on = privileges.contains(&Privilege::named(GRANT_OPTION));
        // `ALL PRIVILEGES` cannot stand in a list.
        let list = match privileges.contains(&Privilege::named(ALL)) {
            true => ALL.to_owned(),
            false => {
                let named = privileges.iter().filter(|privilege| privilege.name != GRANT_OPTION);
                named.map(Privilege::to_string).collect::<Vec<_>>().join(", ")
            }
        };
        let statements = match self.verb {
            Verb::Grant => {
                let list = if list.is_empty() { "USAGE" } else { &list };
                let option = if passes_on { " WITH GRANT OPTION" } else { "" };
                format!("GRANT {list} ON {level} TO {account}{option};")
            }
            Verb::Revoke => {
                let lists = [list.as_str(), if passes_on { GRANT_OPTION } else { "" }].into_iter();
                let revoke = |list| format!("REVOKE {list} ON {level} FROM {account};\n");
                lists.filter(|list| !list.is_empty()).map(revoke).collect()
            }
        };
        Ok(self.account.server.execute(host, &statements)?)
    }
}

impl Action for ChangeGrants {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(Grants(self.account.clone()))
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let grants = Grants(self.account.clone());
        let mut held = Lookup::of(simulator, &self.account.server).current(&grants)?.unwrap_or_default();
        let on_level = held.0.entry(self.level.clone()).or_default();
        for privilege in &self.privileges {
            match self.verb {
                Verb::Grant => on_level.grant(privilege),
                Verb::Revoke => on_level.revoke(privilege),
            }
        }
        simulator.set(&grants, held);
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)
    }
}
