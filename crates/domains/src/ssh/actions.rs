//! Writing a file of keys that a state has edited in memory.

use natron_engine::files::{PathResource, parent_of};
use natron_engine::{Action, Actor, Resource, Resources, Simulator};
use natron_host::View;
use natron_host::fs::Links;
use natron_model::{CallResult, ResourceState, Undo};

use super::authorized_keys::{AuthorizedKey, AuthorizedKeys};
use super::key_file::KeyFile;
use super::resources::{AuthorizedKeyResource, KnownHostResource};

/// The file, and the folders that have to be made for it.
fn paths_of(file: &KeyFile, view: &View) -> Resources {
    let missing = parent_of(&file.path).ancestors().take_while(|folder| !view.is_dir(folder));
    let folders: Resources = missing.map(PathResource::new).collect();
    folders.and(PathResource::reached_by(view, &file.path, Links::Follow))
}

pub struct SaveAuthorizedKeys {
    edited: AuthorizedKeys,
    /// Each key that the edit is about, with the entries that it had.
    earlier: Vec<(String, Vec<AuthorizedKey>)>,
}

impl SaveAuthorizedKeys {
    /// Withdraws the keys `unwanted`, and sets those of `wanted`.
    pub fn new(current: AuthorizedKeys, unwanted: &[String], wanted: &[AuthorizedKey]) -> SaveAuthorizedKeys {
        let keys = unwanted.iter().chain(wanted.iter().map(|entry| &entry.key));
        let earlier = keys.map(|key| (key.clone(), current.entries(key))).collect();
        let mut edited = current.remove(unwanted.iter().map(String::as_str));
        for key in wanted {
            edited.set(key);
        }
        SaveAuthorizedKeys { edited, earlier }
    }
}

impl Action for SaveAuthorizedKeys {
    type Output = ();

    /// The keys are recorded in `apply`, since listing them here would read the whole file twice for each.
    fn resources(&self, view: &View) -> Resources {
        paths_of(&self.edited.file, view)
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn saved(&self, view: &View) -> Option<Resources> {
        Some(paths_of(&self.edited.file, view))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        self.edited.file.simulate_write(simulator)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let host = actor.host;
        self.edited.file.write(host)?;
        let state_of = |entries: Vec<AuthorizedKey>| match entries.is_empty() {
            true => ResourceState::Absent,
            false => ResourceState::Present(AuthorizedKeyResource::describe(host, &entries)),
        };
        for (key, before) in self.earlier {
            let after = self.edited.entries(&key);
            let resource = AuthorizedKeyResource { path: self.edited.file.path.clone(), key };
            actor.record(resource.id(), state_of(before), state_of(after));
        }
        Ok(())
    }
}

pub struct SaveKnownHost {
    pub host: KnownHostResource,
    pub edited: KeyFile,
}

impl Action for SaveKnownHost {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        paths_of(&self.edited, view).and(self.host.clone())
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn saved(&self, view: &View) -> Option<Resources> {
        Some(paths_of(&self.edited, view))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        self.edited.simulate_write(simulator)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.edited.write(actor.host)
    }
}
