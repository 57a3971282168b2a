//! Granting and revoking privileges.

use natron_engine::{Action, Actor, Resource, Resources, Simulator, fail};
use natron_host::{Host, View};
use natron_model::{CallError, CallResult, Undo};

use super::acl::{Acl, Kind, ObjectAcl, PUBLIC};
use super::membership::ChangeMembership;
use super::role::Role;
use crate::postgres::client::{SYSTEM_NAMES_ONLY, Server};
use crate::postgres::sql::Name;

/// What Salt's arguments on privileges ask for. To Salt, membership is a privilege on a group.
pub enum Request {
    Membership(ChangeMembership),
    Privileges(ChangePrivileges),
}

/// The arguments that name the object.
pub struct Target<'a> {
    pub object_name: &'a str,
    pub object_type: &'a str,
    pub prepend: &'a Name,
}

impl Request {
    pub fn new(server: &Server, role: &Name, target: Target<'_>, privileges: &str, verb: Verb) -> CallResult<Request> {
        if !target.object_type.eq_ignore_ascii_case("group") {
            let acl = Acl::named(server, Kind::named(target.object_type)?, target.object_name, target.prepend);
            return ChangePrivileges::new(acl, role, privileges, verb).map(Request::Privileges);
        }
        if !privileges.is_empty() {
            return Err(CallError::arguments("The privileges option should not be set for object_type group"));
        }
        Ok(Request::Membership(ChangeMembership {
            member: Role::new(server, role),
            group: Name(target.object_name.to_owned()),
            is_admin: (verb != Verb::Revoke).then_some(verb == Verb::GrantWithOption),
        }))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Grant,
    GrantWithOption,
    Revoke,
}

impl Verb {
    pub fn granting(grant_option: bool) -> Verb {
        if grant_option { Verb::GrantWithOption } else { Verb::Grant }
    }
}

#[derive(Clone)]
pub struct ChangePrivileges {
    pub acl: Acl,
    pub grantee: Name,
    /// `None` means all.
    privileges: Option<Vec<&'static str>>,
    pub verb: Verb,
}

impl ChangePrivileges {
    /// `listed` has the privileges between commas.
    fn new(acl: Acl, grantee: &Name, listed: &str, verb: Verb) -> CallResult<ChangePrivileges> {
        let mut privileges = Vec::new();
        let mut is_all = false;
        for word in listed.split(',').map(|word| word.trim().to_uppercase()) {
            let word = if word == "TEMP" { "TEMPORARY" } else { word.as_str() };
            match acl.kind.privileges().iter().find(|known| **known == word) {
                Some(known) => privileges.push(*known),
                None if word == "ALL" || word == "ALL PRIVILEGES" => is_all = true,
                None => {
                    let reason = format!("Invalid privilege(s): {listed} provided for object {}", acl.kind.word());
                    return Err(CallError::arguments(reason));
                }
            }
        }
        let grantee = if grantee.0 == "PUBLIC" { Name(PUBLIC.to_owned()) } else { grantee.clone() };
        Ok(ChangePrivileges { acl, grantee, privileges: (!is_all).then_some(privileges), verb })
    }

    fn privileges_of(&self, object: &ObjectAcl) -> Vec<String> {
        match &self.privileges {
            Some(privileges) => privileges.iter().map(ToString::to_string).collect(),
            None => object.all.clone(),
        }
    }

    pub fn is_needed_for(&self, object: &ObjectAcl) -> bool {
        let held = object.grantees.get(&self.grantee.0);
        let is_owner = object.owner == self.grantee.0;
        self.privileges_of(object).iter().any(|privilege| {
            let passes_on = held.and_then(|held| held.get(privilege));
            match self.verb {
                Verb::Grant => passes_on.is_none(),
                // An owner may always pass on, though the list does not say so.
                Verb::GrantWithOption => passes_on.is_none_or(|passes_on| !passes_on && !is_owner),
                Verb::Revoke => passes_on.is_some(),
            }
        })
    }

    /// Gives whether there was anything to do.
    pub fn run(&self, host: &Host) -> CallResult<bool> {
        let unmet = || -> CallResult<Vec<String>> {
            let objects = match self.acl.objects(host)? {
                None if self.verb != Verb::Revoke => return fail(format!("The {} does not exist", self.acl.id().name)),
                objects => objects.unwrap_or_default(),
            };
            Ok(objects.into_iter().filter(|object| self.is_needed_for(object)).map(|object| object.reference).collect())
        };
        let references = unmet()?;
        if references.is_empty() {
            return Ok(false);
        }
        let privileges = self.privileges.as_ref().map_or("ALL".to_owned(), |privileges| privileges.join(", "));
        let kind = if self.acl.kind == Kind::Function { "routine".to_owned() } else { self.acl.kind.word() };
        let subject = format!("{privileges} ON {kind} {}", references.join(", "));
        let grantee = self.grantee.quoted();
        let statement = match self.verb {
            Verb::Grant => format!("GRANT {subject} TO {grantee};"),
            Verb::GrantWithOption => format!("GRANT {subject} TO {grantee} WITH GRANT OPTION;"),
            Verb::Revoke => format!("REVOKE {subject} FROM {grantee};"),
        };
        self.acl.server.execute(host, &format!("{SYSTEM_NAMES_ONLY}{statement}"))?;
        // The server only warns of what it may not grant, and says nothing of what another role granted.
        match unmet()?.into_iter().find(|left| references.contains(left)) {
            Some(left) if self.verb == Verb::Revoke => fail(format!("Another role granted that on {left}")),
            Some(left) => fail(format!("The role that connects may not grant that on {left}")),
            None => Ok(true),
        }
    }
}

impl Action for ChangePrivileges {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.acl.clone())
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        self.acl.simulate_change(simulator, |object| {
            let privileges = self.privileges_of(object);
            let held = object.grantees.entry(self.grantee.to_string()).or_default();
            for privilege in privileges {
                match self.verb {
                    Verb::Revoke => drop(held.remove(&privilege)),
                    verb => *held.entry(privilege).or_default() |= verb == Verb::GrantWithOption,
                }
            }
        })
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host).map(drop)
    }
}
