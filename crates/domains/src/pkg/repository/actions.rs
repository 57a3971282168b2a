//! What the `pkgrepo` states do besides writing and removing the files that define repositories.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use natron_engine::files::{Content, PathResource, parent_of};
use natron_engine::{Action, Actor, Resources, Simulator};
use natron_host::View;
use natron_host::fs::{Attributes, Links};
use natron_model::{CallResult, ResourceId, ResourceState, Undo};
use natron_value::Map;

use super::keys::SigningKey;
use super::refresh_after_change;
use super::zypper::ListRenewal;
use crate::pkg::client::{add_ppa, apt_keys, apt_sources};
use crate::support::source::Fetcher;

/// The files that `apt-key` changes.
const SHARED_KEYRING: &str = "/etc/apt/trusted.gpg";
const SHARED_KEYRINGS: &str = "/etc/apt/trusted.gpg.d";

fn files_in(view: &View, folder: &str) -> Vec<PathBuf> {
    let names = view.list_dir(folder).unwrap_or_default();
    names.into_iter().map(|name| Path::new(folder).join(name)).collect()
}

pub struct InstallSigningKey(pub SigningKey);

impl Action for InstallSigningKey {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        let own = self.0.keyring.iter().map(|path| PathResource::reached_by(view, path, Links::Follow));
        own.chain(self.0.shared.then(|| PathResource::new(SHARED_KEYRING))).collect()
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    /// The key is not fetched, so the keyring is only known to exist.
    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let Some(path) = &self.0.keyring else { return Ok(()) };
        if simulator.state.disk().stat(path, Links::Follow)?.is_some() {
            return Ok(());
        }
        simulator.make_dirs(parent_of(path), Attributes::mode(0o755))?;
        simulator.write(path, Content::default(), Attributes::mode(0o644), Links::Follow)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.0.install(actor.host, Fetcher::new(actor.host, actor.minion, actor.environment))
    }
}

/// Takes a key out of the keyring for all repositories.
pub struct RemoveSharedKey {
    pub id: String,
}

impl Action for RemoveSharedKey {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        let others = files_in(view, SHARED_KEYRINGS).into_iter().map(PathResource::new);
        Resources::of(PathResource::new(SHARED_KEYRING)).and_all(others)
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    /// No state decides by what the shared keyring holds.
    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(apt_keys::remove_from_shared_keyring(actor.host, &self.id)?)
    }
}

/// Has `add-apt-repository` add one of Ubuntu's Launchpad archives.
pub struct AddPpa {
    /// As `owner/name`.
    pub archive: String,
    /// The code name of the host's release.
    pub release: String,
}

impl AddPpa {
    /// The tool writes a `list` file, and on newer releases a `sources` file.
    fn file(&self, extension: &str) -> PathBuf {
        let stem = self.archive.replace('.', "_").replace('/', "-ubuntu-");
        Path::new(apt_sources::FOLDER).join(format!("{stem}-{}.{extension}", self.release))
    }
}

impl Action for AddPpa {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(PathResource::new(self.file("list"))).and(PathResource::new(self.file("sources")))
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("add-apt-repository may also have stored a key")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let line = format!("deb https://ppa.launchpadcontent.net/{}/ubuntu {} main\n", self.archive, self.release);
        simulator.write(&self.file("list"), line.into(), Attributes::KEEP, Links::Follow)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(add_ppa(actor.host, &self.archive)?)
    }
}

/// Fetches the package lists after the repositories have changed.
pub struct RefreshPackageLists;

impl Action for RefreshPackageLists {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::NotNeeded
    }

    /// What the new lists hold cannot be known. The `pkg` states see that the definitions have changed.
    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        refresh_after_change(actor.host, actor.minion)
    }
}

impl Action for ListRenewal {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        if self.imports_key { Undo::best_effort("rpm goes on trusting the repository's key") } else { Undo::NotNeeded }
    }

    /// No state decides by the keys that rpm trusts.
    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let before = trusted_rpm_keys(actor.host)?;
        let result = self.run(actor.host, actor.minion);
        for key in trusted_rpm_keys(actor.host)?.difference(&before) {
            actor.record(ResourceId::new("rpm_key", key), ResourceState::Absent, ResourceState::Present(Map::new()));
        }
        result
    }
}

/// rpm lists each key as a package, with the key's ID for a version.
fn trusted_rpm_keys(view: &View) -> CallResult<BTreeSet<String>> {
    let listing = view.query_tool("rpm", &["-qa", "--queryformat", "%{version}\n", "gpg-pubkey"])?;
    Ok(listing.lines().map(str::to_owned).collect())
}
