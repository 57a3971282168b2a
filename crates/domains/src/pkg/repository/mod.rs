//! Repositories. `apt`, `yum` and `zypper` work out what it takes to define or remove one, as data that both the
//! functions and the states' actions carry out.

mod actions;
mod apt;
mod definition;
mod functions;
mod keys;
mod states;
#[cfg(test)]
mod tests;
mod yum;
mod zypper;

use natron_engine::{Library, Observer};
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId};
use natron_value::{Map, map};

use self::definition::RepositoryDefinition;
use self::keys::SigningKey;
use super::client::{FileUpdate, ManagerOptions, RepositoryFiles};
use super::manager::{PackageManager, Packages};

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add_open(states::managed).add(states::absent);
}

/// How a repository compares with its definition.
enum RepositoryComparison {
    /// Nothing differs. `verbatim` is false where Salt would write the same definition again.
    Configured {
        verbatim: bool,
    },
    Differs(RepositoryUpdate),
}

/// What it takes to bring a repository in line with its definition.
#[derive(Default)]
struct RepositoryUpdate {
    /// As Salt reports them. They are empty for a repository that is new.
    changes: Map,
    key: Option<SigningKey>,
    /// A Launchpad archive to add, as `owner/name`.
    ppa: Option<String>,
    files: Vec<FileUpdate>,
    renewal: Option<zypper::ListRenewal>,
}

/// The host's repositories.
struct Repositories<'a> {
    view: &'a View,
    files: RepositoryFiles<'a>,
    manager: PackageManager,
}

impl<'a> Repositories<'a> {
    fn on_host(view: &'a View, minion: MinionView<'_>) -> CallResult<Repositories<'a>> {
        Ok(Repositories { view, files: RepositoryFiles::OnHost(view), manager: PackageManager::of(minion)? })
    }

    fn seen_by(state: Observer<'a>) -> CallResult<Repositories<'a>> {
        let files = RepositoryFiles::OfState(state.disk());
        Ok(Repositories { view: state.view, files, manager: PackageManager::of(state.minion)? })
    }

    /// Names a repository as the subject of a state.
    fn id(&self, name: &str) -> CallResult<ResourceId> {
        let name = match self.manager {
            PackageManager::Apt => apt::short_name(name)?,
            PackageManager::Dnf | PackageManager::Zypper => name.to_owned(),
        };
        Ok(ResourceId::new("repository", name))
    }

    fn compare(&self, definition: &RepositoryDefinition) -> CallResult<RepositoryComparison> {
        match self.manager {
            PackageManager::Apt => apt::compare(self.view, &self.files, definition),
            PackageManager::Dnf => yum::compare(&self.files, definition),
            PackageManager::Zypper => zypper::compare(&self.files, definition),
        }
    }

    /// What becomes of each file that defines a repository, if that is taken out.
    fn without(&self, name: &str) -> CallResult<Vec<FileUpdate>> {
        match self.manager {
            PackageManager::Apt => apt::without(&self.files, name),
            PackageManager::Dnf => yum::without(&self.files, name),
            PackageManager::Zypper => zypper::without(&self.files, name),
        }
    }
}

/// Only apt needs this. dnf and zypper fetch the list of a new repository by themselves.
fn refresh_after_change(view: &View, minion: MinionView<'_>) -> CallResult<()> {
    let packages = Packages::new(view, minion, ManagerOptions::default())?;
    packages.refresh_if(Some(packages.manager == PackageManager::Apt))
}

/// `{key: {new, old}}` for each key whose value differs.
fn differences(old: &Map, new: &Map) -> Map {
    let differing = new.keys().chain(old.keys()).filter(|key| old.get(*key) != new.get(*key));
    differing.map(|key| (key, map! { "new" => new.get(key), "old" => old.get(key) })).collect()
}
