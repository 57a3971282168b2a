//! The `acl` states.

use std::path::PathBuf;

use natron_engine::{Library, Observer, Outcome, Planned, Proposal, fail};
use natron_model::{CallResult, OneOrMany, arguments};
use natron_value::{Map, map};

use super::edit::{Edit, EditLists};
use super::list::{self, Acl, Holder, List, Lists, Permissions, Tag, letters};
use crate::accounts::{group_exists, user_exists};

pub fn register(library: &mut Library) {
    library.add(present).add(absent).add(list_present).add(list_absent);
}

arguments! {
    /// Gives a user or a group permissions on a path.
    struct Present for "acl.present" {
        /// The file or folder.
        name: PathBuf,
        /// `user`, `group`, `mask` or `other`. `default:` before it means what a folder passes on to new files.
        acl_type: String,
        /// The user or group. Without one, the file's own.
        acl_name: String = "",
        /// The permissions, such as `rwx` or `rX`.
        perms: Permissions = "",
        /// Whether to include all that a folder holds.
        recurse: bool = false,
        /// Whether a change also removes all other entries.
        force: bool = false,
    }

    /// Removes a user's or a group's entry from a path.
    struct Absent for "acl.absent" {
        /// The file or folder.
        name: PathBuf,
        /// `user`, `group`, `mask` or `other`. `default:` before it means what a folder passes on to new files.
        acl_type: String,
        /// The user or group. Without one, the file's own.
        acl_name: String = "",
        /// Has no effect.
        _perms: Option<String>,
        /// Whether to include all that a folder holds.
        recurse: bool = false,
    }

    /// Gives several users or groups the same permissions on a path.
    struct ListPresent for "acl.list_present" {
        /// The file or folder.
        name: PathBuf,
        /// `user`, `group`, `mask` or `other`. `default:` before it means what a folder passes on to new files.
        acl_type: String,
        /// The users or groups.
        acl_names: OneOrMany<String>,
        /// The permissions, such as `rwx` or `rX`.
        perms: Permissions = "",
        /// Whether to include all that a folder holds.
        recurse: bool = false,
        /// Whether a change also removes all other entries.
        force: bool = false,
    }

    /// Removes the entries of several users or groups from a path.
    struct ListAbsent for "acl.list_absent" {
        /// The file or folder.
        name: PathBuf,
        /// `user`, `group`, `mask` or `other`. `default:` before it means what a folder passes on to new files.
        acl_type: String,
        /// The users or groups.
        acl_names: OneOrMany<String>,
        /// Whether to include all that a folder holds.
        recurse: bool = false,
    }
}

const AT_REST: &str = "Permissions are in the desired state";

/// The entries that a state is about.
struct Entries {
    path: PathBuf,
    recursive: bool,
    holders: Vec<Holder>,
    /// The type and the names as they were written, for the report.
    acl_type: String,
    names: String,
}

impl Entries {
    fn new(
        state: Observer<'_>,
        path: PathBuf,
        acl_type: String,
        names: &[String],
        recursive: bool,
    ) -> CallResult<Entries> {
        let holders = names.iter().map(|name| Holder::new(state.view, &acl_type, name)).collect::<CallResult<_>>()?;
        // This drops a final slash, which getfacl would repeat in the paths below.
        let path = path.components().collect();
        Ok(Entries { path, recursive, holders, acl_type, names: names.join(", ") })
    }

    fn lists(&self, state: Observer<'_>) -> CallResult<Lists> {
        if !state.disk().exists(&self.path)? {
            return fail(format!("{} does not exist", self.path.display()));
        }
        list::current(state, &self.path, self.recursive)
    }

    fn described(&self, permissions: &str) -> Map {
        map! { "acl_name" => &self.names, "acl_type" => &self.acl_type, "perms" => permissions }
    }

    fn editing(&self, edits: impl IntoIterator<Item = Edit>) -> EditLists {
        EditLists { path: self.path.clone(), recursive: self.recursive, edits: edits.into_iter().collect() }
    }

    /// Why `setfacl` would refuse to add them.
    fn obstacle(&self, state: Observer<'_>, top: Option<&List>) -> Option<String> {
        self.holders.iter().find_map(|Holder { kind, name }| match kind.tag {
            _ if kind.is_default && top.is_some_and(|top| !top.is_dir) => Some("only a folder has defaults".to_owned()),
            _ if name.is_empty() || name.parse::<u32>().is_ok() => None,
            Tag::User => (!user_exists(state, name)).then(|| format!("there is no user {name}")),
            _ => (!group_exists(state, name)).then(|| format!("there is no group {name}")),
        })
    }
}

fn grant<'a>(state: Observer<'a>, entries: &Entries, permissions: &Permissions, force: bool) -> Planned<'a> {
    let Entries { names, holders, .. } = entries;
    let wanted = &permissions.written;
    let proposal = state.propose(|state| {
        let lists = entries.lists(state)?;
        let top = lists.get(&entries.path);
        let is_right = |list: &List, holder: &Holder| {
            let bits = Some(permissions.bits_for(list));
            let is_exempt = holder.kind.is_default && !list.is_dir && top.is_some_and(|top| top.is_dir);
            is_exempt || (list.entries.get(holder).copied() == bits && list.effective(holder) == bits)
        };
        if lists.values().all(|list| holders.iter().all(|holder| is_right(list, holder))) {
            return Ok(Proposal::nothing(AT_REST));
        }
        let mut changes = map! { "new" => entries.described(wanted) };
        let old = top.and_then(|top| holders.iter().map(|holder| top.effective(holder)).collect::<Option<Vec<_>>>());
        let [pending, done] = match old.and_then(|old| old.first().copied()).map(letters) {
            Some(old) => {
                changes.insert("old", entries.described(&old));
                [
                    format!("Updated permissions will be applied for {names}: {old} -> {wanted}"),
                    format!("Updated permissions for {names}"),
                ]
            }
            None => [
                format!("New permissions will be applied for {names}: {wanted}"),
                format!("Applied new permissions for {names}"),
            ],
        };
        let settings = holders.iter().map(|holder| Edit::Set(holder.clone(), permissions.clone()));
        let obstacle =
            entries.obstacle(state, top).map(|reason| format!("Error updating permissions for {names}: {reason}"));
        let proposal = Proposal::new(Outcome::pending(pending, changes.clone()), Outcome::changed(done, changes));
        Ok(proposal.then(entries.editing(force.then_some(Edit::Wipe).into_iter().chain(settings))).blocked_by(obstacle))
    });
    Ok(proposal.about(&Acl(entries.path.clone())))
}

fn revoke<'a>(state: Observer<'a>, entries: &Entries) -> Planned<'a> {
    if entries.holders.iter().any(|holder| holder.name.is_empty() && holder.kind.tag != Tag::Mask) {
        return fail("The entries of a file's owner, its group and others cannot be removed. Name a user or a group");
    }
    let proposal = state.propose(|state| {
        let lists = entries.lists(state)?;
        let is_held = |holder: &&Holder| lists.values().any(|list| list.entries.contains_key(holder));
        let removals: Vec<_> = entries.holders.iter().filter(is_held).cloned().map(Edit::Remove).collect();
        if removals.is_empty() {
            return Ok(Proposal::nothing(AT_REST));
        }
        let changes = map! { "old" => map! { "acl_name" => &entries.names, "acl_type" => &entries.acl_type } };
        let preview = Outcome::pending("Removing permissions", changes.clone());
        Ok(Proposal::new(preview, Outcome::changed("Removing permissions", changes)).then(entries.editing(removals)))
    });
    Ok(proposal.about(&Acl(entries.path.clone())))
}

fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let entries = Entries::new(state, args.name, args.acl_type, &[args.acl_name], args.recurse)?;
    grant(state, &entries, &args.perms, args.force)
}

fn list_present(state: Observer<'_>, args: ListPresent) -> Planned<'_> {
    let entries = Entries::new(state, args.name, args.acl_type, &args.acl_names.0, args.recurse)?;
    grant(state, &entries, &args.perms, args.force)
}

fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    revoke(state, &Entries::new(state, args.name, args.acl_type, &[args.acl_name], args.recurse)?)
}

fn list_absent(state: Observer<'_>, args: ListAbsent) -> Planned<'_> {
    revoke(state, &Entries::new(state, args.name, args.acl_type, &args.acl_names.0, args.recurse)?)
}
