//! Changing access control lists.

use natron_engine::files::PathResource;
use natron_host::fs::Links;
use std::path::PathBuf;

use natron_engine::{Action, Actor, Resource, Resources, Simulator};
use natron_host::{Command, Host, View};
use natron_model::{CallResult, ResourceState, Undo};

use super::list::{self, Acl, Holder, List, Permissions, Tag};

pub enum Edit {
    /// Removes all entries but those of the file's mode.
    Wipe,
    Set(Holder, Permissions),
    Remove(Holder),
}

impl Edit {
    fn options(&self) -> Vec<String> {
        match self {
            Edit::Wipe => vec!["--remove-all".to_owned()],
            Edit::Set(holder, permissions) => vec!["-m".to_owned(), format!("{holder}:{}", permissions.text())],
            Edit::Remove(holder) => vec!["-x".to_owned(), holder.to_string()],
        }
    }

    /// Does to a list what `setfacl` would.
    fn make_in(&self, list: &mut List) {
        let holder = match self {
            Edit::Wipe => {
                let group = Holder::unnamed(false, Tag::Group);
                list.entries.extend(list.effective(&group).map(|bits| (group, bits)));
                let is_of_mode = |holder: &Holder| holder.name.is_empty() && holder.kind.tag != Tag::Mask;
                return list.entries.retain(|holder, _| !holder.kind.is_default && is_of_mode(holder));
            }
            Edit::Set(holder, _) | Edit::Remove(holder) => holder,
        };
        let is_default = holder.kind.is_default;
        match self {
            Edit::Set(_, permissions) if list.is_dir || !is_default => {
                let bits = permissions.bits_for(list);
                for tag in [Tag::User, Tag::Group, Tag::Other] {
                    let own = list.entries.get(&Holder::unnamed(false, tag)).copied().unwrap_or_default();
                    list.entries.entry(Holder::unnamed(is_default, tag)).or_insert(own);
                }
                list.entries.insert(holder.clone(), bits);
            }
            _ => drop(list.entries.remove(holder)),
        }
        let mask = Holder::unnamed(is_default, Tag::Mask);
        let masked =
            || list.entries.iter().filter(|(other, _)| other.kind.is_default == is_default && other.is_masked());
        let needs_mask = list.entries.contains_key(&mask) || masked().any(|(other, _)| !other.name.is_empty());
        if needs_mask && *holder != mask {
            let union = masked().fold(0, |union, (_, bits)| union | bits);
            list.entries.insert(mask, union);
        }
    }
}

/// Makes all edits to each file in one step.
pub fn run(host: &Host, edits: &[Edit], paths: &[PathBuf], recursive: bool) -> CallResult<()> {
    let command = Command::tool("setfacl").args(recursive.then_some("--recursive"));
    host.run(&command.args(edits.iter().flat_map(Edit::options)).arg("--").args(paths))?.checked()?;
    Ok(())
}

pub struct EditLists {
    pub path: PathBuf,
    pub recursive: bool,
    pub edits: Vec<Edit>,
}

impl Action for EditLists {
    type Output = ();

    /// It keeps the record itself, so that a whole tree is read with one command.
    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    /// A list is an extended attribute of its path.
    fn saved(&self, view: &View) -> Option<Resources> {
        let top = PathResource::new(&self.path).links(Links::Follow);
        let below = view.walk(&self.path, if self.recursive { usize::MAX } else { 0 }).ok()?;
        let paths = below.into_iter().map(|entry| PathResource::new(entry.path)).chain([top]);
        Some(paths.map(PathResource::without_content).collect())
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        for (path, mut list) in list::current(simulator.state, &self.path, self.recursive)? {
            self.edits.iter().for_each(|edit| edit.make_in(&mut list));
            simulator.set(&Acl(path), list);
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let host = actor.host;
        let paths = [self.path];
        let earlier = list::read(host, &paths, self.recursive)?;
        let result = run(host, &self.edits, &paths, self.recursive);
        let later = list::read(host, &paths, self.recursive).unwrap_or_default();
        let described = |list: &List| ResourceState::Present(Acl::describe(host, list));
        for (path, before) in earlier {
            let after = later.get(&path).map_or(ResourceState::Unknown, described);
            actor.record(Acl(path).id(), described(&before), after);
        }
        result
    }
}
