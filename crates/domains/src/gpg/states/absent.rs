//! `gpg.absent`.

use natron_engine::{Observer, Outcome, Planned, Proposal, Resource};
use natron_model::{CallResult, OneOrMany, Verdict, arguments};
use natron_value::Map;

use super::named_keys;
use crate::file::actions::RemovePath;
use crate::gpg::actions::{DeleteKey, HAS_SECRET, KeySet, PublicKey};
use crate::gpg::client::Gpg;

arguments! {
    /// Deletes public keys. One whose secret part is held stays, and fails the state.
    pub struct Absent for "gpg.absent" {
        /// The key's ID or fingerprint.
        name: String,
        /// Several, in place of `name`.
        keys: OneOrMany<String>,
        /// The user whose keys these are. `salt` means the folder `gpgkeys` beside the config.
        user: Option<String>,
        /// gpg's home folder, in place of the user's.
        gnupghome: Option<String>,
        /// A file of public keys, in place of the home folder's own.
        keyring: Option<String>,
        /// Whether to remove the file `keyring` once it has no keys.
        keyring_absent_if_empty: bool = false,
    }
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let gpg =
        Gpg::new(state.view, state.minion, args.user.as_deref(), args.gnupghome.as_deref(), args.keyring.as_deref())?;
    let set = KeySet(gpg);
    let unwanted = named_keys(&set, &args.name, &args.keys.0);
    let proposal = state.propose(|state| propose(state, &set, &unwanted, args.keyring_absent_if_empty));
    Ok(proposal.about_all(unwanted.iter().map(Resource::id)))
}

fn propose<'a>(
    state: Observer<'a>,
    set: &KeySet,
    unwanted: &[PublicKey],
    removes_file: bool,
) -> CallResult<Proposal<'a>> {
    let mut held = set.current(state)?;
    let had_keys = !held.is_empty();
    let mut foreseen = Vec::new();
    let mut done = Vec::new();
    let mut deletions = Vec::new();
    let mut obstacle = None;
    for key in unwanted {
        let name = &key.name;
        let Some(position) = held.iter().position(|held| held.is_named(name)) else {
            foreseen.push(format!("{name} not found in GPG keychain"));
            done.push(format!("{name} not found in GPG keychain"));
            continue;
        };
        let found = held.remove(position);
        if found.has_secret {
            obstacle = Some(format!("{name}: {HAS_SECRET}"));
        }
        foreseen.push(format!("Would have deleted {name} from GPG keychain"));
        done.push(format!("Deleted {name} from GPG keychain"));
        deletions.push(DeleteKey { key: key.clone(), fingerprint: found.fingerprint });
    }

    let mut changes = Map::new();
    if !deletions.is_empty() {
        changes.insert("deleted", deletions.iter().map(|deletion| deletion.key.name.as_str()).collect::<Vec<_>>());
    }
    let mut removal = None;
    if let Some(path) = set.0.keyring.as_ref().filter(|_| removes_file && held.is_empty())
        && (had_keys || state.disk().exists(path)?)
    {
        foreseen.push(format!("Would have removed empty keyring file {}", path.display()));
        done.push(format!("Removed empty keyring file {}", path.display()));
        changes.insert("removed", path.as_path());
        removal = Some(RemovePath { path: path.clone() });
    }
    let verdict = if changes.is_empty() { Verdict::Succeeded } else { Verdict::Pending };
    let preview = Outcome::new(verdict, foreseen.join("\n"), changes.clone());
    let proposal = Proposal::new(preview, Outcome::changed(done.join("\n"), changes));
    Ok(proposal.then_all(deletions).then_all(removal).blocked_by(obstacle))
}
