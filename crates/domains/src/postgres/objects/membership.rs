//! A role's membership of another.

use natron_engine::{Action, Actor, Resources, Simulator, fail};
use natron_host::{Host, View};
use natron_model::{CallResult, Undo};

use super::role::{Role, RoleState};
use crate::postgres::lookup::{Lookup, simulate};
use crate::postgres::sql::Name;

/// Makes a role a member of a group, or ends that.
#[derive(Clone)]
pub struct ChangeMembership {
    pub member: Role,
    pub group: Name,
    /// Whether the member may admit others. `None` ends the membership.
    pub is_admin: Option<bool>,
}

impl ChangeMembership {
    pub fn is_needed_for(&self, member: Option<&RoleState>) -> bool {
        let current = member.and_then(|member| member.groups.get(&self.group.0).copied());
        match self.is_admin {
            Some(_) => current < self.is_admin,
            None => current.is_some(),
        }
    }

    pub fn run(&self, host: &Host) -> CallResult<()> {
        let group = self.group.quoted();
        let Role { server, name } = &self.member;
        let statement = match self.is_admin {
            Some(true) => format!("GRANT {group} TO {} WITH ADMIN OPTION;", name.quoted()),
            Some(false) => format!("GRANT {group} TO {};", name.quoted()),
            None => format!("REVOKE {group} FROM {};", name.quoted()),
        };
        server.execute(host, &statement)?;
        // The server only warns when it cannot revoke what another role granted.
        if self.is_needed_for(Role::list(server, host, Some(name))?.first()) {
            return fail("The membership was granted by another role, which has to revoke it");
        }
        Ok(())
    }
}

impl Action for ChangeMembership {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.member.clone())
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let mut member = Lookup::of(simulator, &self.member.server).current(&self.member)?.unwrap_or_default();
        match self.is_admin {
            Some(is_admin) => member.groups.insert(self.group.0.clone(), is_admin),
            None => member.groups.remove(&self.group.0),
        };
        simulate(simulator, &self.member, Some(member));
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)
    }
}
