//! What the daemon reads of the baseline, in two small files, so that it never has to hold all of it.

use std::io;
use std::path::Path;

use natron_model::condition::{Condition, Drift};
use natron_model::{ResourceState, Return, to_data};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Baseline, folder, path_of};
use crate::session::Session;

const PATHS: &str = "paths";
const FINDINGS: &str = "findings";

/// A path to watch, and whether its content counts.
pub type WatchedPath = (String, bool);

#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    /// Without secrets.
    pub drift: Vec<Drift>,
    pub is_repair_due: bool,
}

/// Whether any run has left a baseline.
pub fn exists(data_dir: &Path) -> bool {
    folder(data_dir).join(PATHS).exists()
}

pub fn paths(data_dir: &Path) -> Vec<WatchedPath> {
    read(data_dir, PATHS)
}

pub fn findings(data_dir: &Path) -> Findings {
    read(data_dir, FINDINGS)
}

fn read<T: DeserializeOwned + Default>(data_dir: &Path, name: &str) -> T {
    let bytes = std::fs::read(folder(data_dir).join(name)).unwrap_or_default();
    rmp_serde::from_slice(&bytes).unwrap_or_default()
}

/// Says whether either file has changed.
pub(super) fn write(baseline: &Baseline, session: &Session) -> io::Result<bool> {
    let folder = folder(&session.job.data_dir);
    if baseline.resources.is_empty() && !folder.join(PATHS).exists() {
        return Ok(false);
    }
    let paths = baseline.resources.iter().filter(|(resource, _)| path_of(resource).is_some());
    let paths: Vec<_> = paths.map(|(resource, watched)| (&resource.name, !watched.ignores_content())).collect();
    let findings =
        Findings { drift: baseline.drift(session), is_repair_due: baseline.next_repair(true, false).is_some() };
    Ok(replace(&folder.join(PATHS), &paths)? | replace(&folder.join(FINDINGS), &findings)?)
}

fn replace(path: &Path, data: &impl Serialize) -> io::Result<bool> {
    let bytes = rmp_serde::to_vec_named(data).map_err(io::Error::other)?;
    let is_new = std::fs::read(path).ok().is_none_or(|old| old != bytes);
    if is_new {
        natron_fs::write_whole(path, &bytes)?;
    }
    Ok(is_new)
}

impl Baseline {
    /// As it may leave the minion.
    pub fn drift(&self, session: &Session) -> Vec<Drift> {
        let mut all = Vec::new();
        for (resource, watched) in &self.resources {
            let Some((found, since)) = &watched.found else { continue };
            let shown = |state: &ResourceState| match state {
                ResourceState::Present(_) if watched.public_name.is_some() => ResourceState::Unknown,
                ResourceState::Present(attributes) => {
                    let counting = attributes.iter().filter(|(key, _)| !watched.ignores(&key.to_string()));
                    ResourceState::Present(counting.collect())
                }
                other => other.clone(),
            };
            let owner = watched.claims.iter().find_map(|claim| self.states.get(&claim.state));
            all.push(Drift {
                resource: watched.public_name.as_ref().unwrap_or(resource).clone(),
                since: *since,
                expected: shown(&watched.expected),
                found: shown(found),
                state: owner.map(|owner| owner.label.clone()).unwrap_or_default(),
            });
        }
        all.truncate(Condition::MOST_DRIFT);
        if all.is_empty() {
            return all;
        }
        // What was put there by hand may be a secret of earlier runs.
        let secrets = session.job.secrets_for(&Return::Data(to_data(&all).unwrap_or_default()));
        secrets.redactor().redact(all).into_inner()
    }
}
