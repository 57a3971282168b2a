//! Remembering a one-off `pillar=`, to warn when a later run of the same SLS goes without it.

use std::collections::BTreeSet;
use std::io::{self};
use std::path::PathBuf;

use natron_model::{Jid, LowState, StateResult};
use natron_secrets::Secrets;
use natron_value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::job::JobContext;

const MOST_NAMED: usize = 10;

/// The overrides that are still in force on this host. An SLS is in at most one.
pub struct Overrides {
    path: PathBuf,
    runs: Vec<OverriddenRun>,
}

#[derive(Serialize, Deserialize)]
struct OverriddenRun {
    jid: Jid,
    sls: BTreeSet<String>,
    keys: Vec<OverriddenKey>,
}

#[derive(Serialize, Deserialize)]
struct OverriddenKey {
    path: Vec<Value>,
    /// To notice when the tree has caught up. `None` for a secret, which never goes to disk.
    value: Option<Value>,
}

impl Overrides {
    /// What cannot be read costs a warning at most, so it never stops a run.
    pub fn load(job: &JobContext) -> Overrides {
        let path = job.data_dir.join("pillar-overrides");
        let runs = std::fs::read(&path).ok().and_then(|bytes| natron_bus::decode(&bytes).ok());
        Overrides { path, runs: runs.unwrap_or_default() }
    }

    /// Adds a warning for each earlier override that this run lacks, on a state that changed if there is one.
    /// `given` is the run's own `pillar=`.
    pub fn warn(&self, given: &Map, pillar: &Map, results: &mut [StateResult]) {
        for run in &self.runs {
            let is_lost = |key: &&OverriddenKey| {
                key.find_in(given).is_none() && (key.value.is_none() || key.find_in(pillar) != key.value.as_ref())
            };
            let keys: Vec<String> = run.keys.iter().filter(is_lost).map(OverriddenKey::name).collect();
            let is_affected = |result: &StateResult| result.sls.as_ref().is_some_and(|sls| run.sls.contains(sls));
            let affected = results.iter_mut().filter(|result| is_affected(result));
            if let Some(result) = affected.min_by_key(|result| result.changes.is_empty()).filter(|_| !keys.is_empty()) {
                result.warnings.push(run.warning(result.sls.as_deref().unwrap_or_default(), &keys));
            }
        }
    }

    /// Notes a real run. One of only some states of its SLS leaves the earlier overrides in force for the rest.
    pub fn record(mut self, job: &JobContext, low: &LowState, given: &Map, is_partial: bool) {
        if given.is_empty() && (self.runs.is_empty() || is_partial) {
            return;
        }
        let sls: BTreeSet<String> = low.chunks.iter().filter_map(|chunk| chunk.sls.clone()).collect();
        self.runs.iter_mut().for_each(|run| run.sls.retain(|name| !sls.contains(name)));
        let keys = overridden_keys(given, &job.secrets.lock());
        self.runs.push(OverriddenRun { jid: job.jid.clone(), sls, keys });
        self.runs.retain(|run| !run.sls.is_empty() && !run.keys.is_empty());
        if let Err(error) = self.save() {
            tracing::warn!("cannot write {}: {error}", self.path.display());
        }
    }

    fn save(&self) -> io::Result<()> {
        natron_fs::write_whole(&self.path, &natron_bus::encode(&self.runs).map_err(io::Error::other)?)
    }
}

impl OverriddenRun {
    fn warning(&self, sls: &str, keys: &[String]) -> String {
        let time = self.jid.time().map(|time| time.strftime(" on %F at %R UTC").to_string()).unwrap_or_default();
        let mut names = keys[..keys.len().min(MOST_NAMED)].join(", ");
        if keys.len() > MOST_NAMED {
            names += &format!(" and {} more", keys.len() - MOST_NAMED);
        }
        format!(
            "Job {}{time} ran the SLS '{sls}' with a one-off pillar= override of {names}. \
             A run without it undoes that. To keep a value, put it in the pillar tree.",
            self.jid
        )
    }
}

impl OverriddenKey {
    fn name(&self) -> String {
        self.path.iter().map(Value::to_string).collect::<Vec<_>>().join(":")
    }

    fn find_in<'a>(&self, data: &'a Map) -> Option<&'a Value> {
        let (first, rest) = self.path.split_first()?;
        rest.iter().try_fold(data.get(first)?, |value, step| value.as_map()?.get(step))
    }
}

fn overridden_keys(given: &Map, secrets: &Secrets) -> Vec<OverriddenKey> {
    let redactor = secrets.redactor();
    let mut keys = Vec::new();
    let mut pending = vec![(Vec::new(), given)];
    while let Some((above, data)) = pending.pop() {
        for (key, value) in data {
            let path = [&above[..], std::slice::from_ref(key)].concat();
            if let Value::Map(inner) = value {
                pending.push((path, inner));
                continue;
            }
            let is_secret = path.iter().any(|key| secrets.is_secret_key(key)) || redactor.value(value) != *value;
            keys.push(OverriddenKey { path, value: (!is_secret).then(|| value.clone()) });
        }
    }
    keys.sort_by_cached_key(OverriddenKey::name);
    keys
}
