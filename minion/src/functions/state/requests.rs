//! `state.request`: a run that is previewed now, and kept on the minion until somebody there starts it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use natron_jobs::ClearResult;
use natron_model::{CallError, CallResult, FromArgument, Keywords, Registry, Return, arguments};
use natron_value::{Map, Value, map};
use serde::{Deserialize, Serialize};

use super::OPTIONS;
use super::apply::{RunsStates, apply, sls_or_top};
use super::options::Names;
use crate::session::Session;

arguments! {
    /// Previews a run, and keeps it on the minion for `state.run_request`.
    #[nature(runs_states, is_dry_run, shares_options(OPTIONS))]
    pub(super) struct Request for "state.request" {
        /// The SLS. Without any, everything that the top file assigns.
        mods: Option<Value>,
        /// The request's name. An earlier request of that name is replaced.
        name: Option<String>,
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Applies what `state.request` has kept, and forgets that request.
    #[nature(runs_states, shares_options(OPTIONS))]
    pub(super) struct RunRequest for "state.run_request" {
        /// The request's name.
        name: String = DEFAULT_NAME,
        /// The options of `state.apply`. They win over the request's.
        options: Keywords,
    }

    /// Shows the requests that wait, each with its preview.
    #[nature(read_only)]
    struct CheckRequest for "state.check_request" {
        /// Shows only this request.
        name: Option<String>,
    }

    /// Forgets requests without running them.
    struct ClearRequest for "state.clear_request" {
        /// Forgets only this request.
        name: Option<String>,
    }
}

const DEFAULT_NAME: &str = "default";

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry.add(check).add(clear);
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Waiting {
    /// The preview, without secrets.
    test_run: Value,
    mods: Option<Value>,
    /// As they were given, with any secret in `pillar=`. So only the minion's user can read the file.
    kwargs: Map,
}

type Requests = IndexMap<String, Waiting>;

impl RunsStates for Request {
    fn run(self, caller: &Arc<Session>) -> CallResult<ClearResult> {
        let Request { mods, name, options: Keywords(mut kwargs) } = self;
        kwargs.insert("test", true);
        let preview = apply_as_kept(caller, mods.clone(), kwargs.clone())?;
        let secrets = caller.job.secrets_for(preview.value.expose());
        let test_run = secrets.redactor().redact(preview.value.expose().clone()).to_value();
        if let Some(name) = &name {
            kwargs.insert("name", name);
        }
        let name = name.unwrap_or_else(|| DEFAULT_NAME.to_owned());
        change(caller, |requests| requests.insert(name, Waiting { test_run, mods, kwargs }))?;
        Ok(preview)
    }
}

impl RunsStates for RunRequest {
    fn run(self, caller: &Arc<Session>) -> CallResult<ClearResult> {
        let Some(request) = load(caller)?.shift_remove(&self.name) else {
            return Ok(ClearResult::returned(Value::from(Map::new()), 0));
        };
        let mut options = request.kwargs.clone();
        options.retain(|key, _| !matches!(key.as_str(), Some("test" | "mock" | "name")));
        options.update(&self.options.0);
        let result = apply_as_kept(caller, request.mods.clone(), options)?;
        // A request that was refused or only previewed still waits, and so does one that was made meanwhile.
        if matches!(result.value.expose(), Return::Run(record) if !record.is_dry_run) {
            change(caller, |requests| requests.retain(|name, waiting| *name != self.name || *waiting != request))?;
        }
        Ok(result)
    }
}

fn apply_as_kept(caller: &Session, mods: Option<Value>, options: Map) -> CallResult<ClearResult> {
    let names = mods.map(Names::from_value).transpose();
    let names = names.map_err(|reason| CallError::arguments(format!("the argument 'mods' {reason}")))?;
    apply(caller, Keywords(options), sls_or_top(names)?)
}

fn check(session: &Arc<Session>, CheckRequest { name }: CheckRequest) -> CallResult<Value> {
    let describe = |Waiting { test_run, mods, kwargs }: Waiting| {
        // Whoever asks may not be the one who gave the request its secrets.
        let mut secrets = session.job.all_secrets();
        secrets.learn(&kwargs);
        map! { "test_run" => test_run, "mods" => mods, "kwargs" => secrets.redactor().value(&kwargs.into()) }
    };
    let mut requests = load(session)?;
    let Some(name) = name.filter(|name| !name.is_empty()) else {
        return Ok(requests.into_iter().map(|(name, request)| (name, describe(request))).collect::<Map>().into());
    };
    let request = requests.shift_remove(&name);
    Ok(describe(request.ok_or_else(|| CallError::Failed(format!("there is no request '{name}'")))?).into())
}

/// As in Salt, it is false only if there are requests and none has that name.
fn clear(session: &Arc<Session>, ClearRequest { name }: ClearRequest) -> CallResult<bool> {
    let Some(name) = name.filter(|name| !name.is_empty()) else {
        // This must work on a file that cannot be read, too.
        let _turn = take_turn(session)?;
        return save(session, &Requests::new()).map(|()| true);
    };
    change(session, |requests| requests.is_empty() || requests.shift_remove(&name).is_some())
}

fn path(session: &Session) -> PathBuf {
    session.job.data_dir.join("state-requests")
}

fn load(session: &Session) -> CallResult<Requests> {
    let path = path(session);
    let loaded = match std::fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Requests::new()),
        Err(error) => Err(error.to_string()),
        Ok(bytes) => natron_bus::decode(&bytes).map_err(|error| error.to_string()),
    };
    loaded.map_err(|reason| CallError::Failed(format!("cannot read {}: {reason}", path.display())))
}

fn save(session: &Session, requests: &Requests) -> CallResult<()> {
    let path = path(session);
    let saved = natron_bus::encode(requests)
        .map_err(io::Error::other)
        .and_then(|bytes| natron_fs::write_durably(&path, &bytes));
    saved.map_err(|error| CallError::Failed(format!("cannot write {}: {error}", path.display())))
}

/// Of two jobs that change the requests at once, neither drops the other's.
fn change<T>(session: &Session, edit: impl FnOnce(&mut Requests) -> T) -> CallResult<T> {
    let _turn = take_turn(session)?;
    let mut requests = load(session)?;
    let result = edit(&mut requests);
    save(session, &requests).map(|()| result)
}

fn take_turn(session: &Session) -> CallResult<File> {
    super::take_turn(session, "requests.lock")
}
