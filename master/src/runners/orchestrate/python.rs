//! Python on the master's own machine: what runners, orchestrations and reactions see of it, and it of them.

use std::sync::Arc;

use natron_catalogue::resolver;
use natron_engine::{TreeCall, TreeStates};
use natron_model::{Call, CallError, CallResult, Facts, FileError, Files, Minion, Returned};
use natron_python::{Caller, Folder, Library, Python, Render, RunRenderer, StateCall};
use natron_secrets::Secrets;
use natron_value::{Map, Value};
use tokio::sync::mpsc;

use super::MasterHost;
use crate::runners::RUNNERS;

pub(super) const FOLDERS: &[Folder] =
    &[Folder::Runners, Folder::Modules, Folder::States, Folder::Renderers, Folder::Utils];

/// These folders of `base`, and of the directories that the config names.
pub(super) fn library(states: &dyn Files, folders: &[Folder], opts: &Map) -> Result<Library, FileError> {
    Library::of_tree(states, &["base".to_owned()], folders)?.with_directories(folders, opts)
}

pub struct OnMaster<'a> {
    pub host: &'a Arc<MasterHost>,
    /// The state that is running, if the call is for one.
    pub state: Option<&'a TreeCall<'a>>,
    /// Takes what a runner prints.
    pub terminal: Option<&'a mpsc::Sender<String>>,
}

impl OnMaster<'_> {
    pub fn of(host: &Arc<MasterHost>) -> OnMaster<'_> {
        OnMaster { host, state: None, terminal: None }
    }
}

impl Caller for OnMaster<'_> {
    fn facts(&self, _: bool) -> CallResult<Facts> {
        let mut opts = self.host.opts();
        if self.state.is_some_and(|state| state.test) {
            opts.insert("test", true);
        }
        Ok(Facts::new(self.host.grains(), self.host.pillar()?, opts))
    }

    fn built_ins(&self, folder: Folder) -> Vec<String> {
        match folder {
            Folder::Modules => resolver::names::<MasterHost>().map(str::to_owned).collect(),
            Folder::Runners => RUNNERS.signatures().map(|(name, _)| name.to_owned()).collect(),
            Folder::States => natron_catalogue::state_names(),
            _ => Vec::new(),
        }
    }

    fn call(&self, call: &Call) -> CallResult {
        resolver::call_built_in(self.host, self.state.map_or(&self.host.machine, |state| state.host), call)
    }

    fn secrets(&self) -> Secrets {
        self.host.context.caller.secrets.lock().clone()
    }

    fn learn_arguments(&self, arguments: &Map) {
        self.host.context.caller.secrets.lock().learn_arguments(arguments);
    }

    fn print(&self, line: String) {
        match self.terminal {
            Some(terminal) => drop(terminal.blocking_send(line)),
            None => self.host.context.caller.remark(&line),
        }
    }

    fn authorise(&self, call: &Call) -> CallResult<()> {
        self.host.context.authorise_python(call)
    }

    fn state(&self, call: &Call, test: bool) -> CallResult<Value> {
        let state = self.state.ok_or_else(|| CallError::failed("only a state can call __states__"))?;
        (state.built_in)(call, test)
    }
}

/// Calls a function that is not built in. A tree's overrides are written for minions, so they do not count here.
pub(super) fn call(host: &Arc<MasterHost>, call: &Call) -> CallResult<Option<Returned>> {
    let python = host.python()?;
    let caller = OnMaster::of(host);
    let is_in_python = python.takes(&caller, Folder::Modules, &call.function, false)?;
    is_in_python.then(|| python.call(&caller, call)).transpose()
}

pub(super) fn adds(host: &Arc<MasterHost>, function: &str) -> bool {
    host.python().is_ok_and(|python| python.adds(&OnMaster::of(host), function))
}

pub(super) fn render(host: &Arc<MasterHost>, args: Render) -> CallResult<Value> {
    host.python()?.render(&OnMaster::of(host), &args)
}

pub(super) fn renderer(host: &Arc<MasterHost>, args: RunRenderer) -> CallResult<Value> {
    host.python()?.renderer(&OnMaster::of(host), &args)
}

/// The states that are in Python and not built in, for the engine.
pub(super) struct States(pub Arc<MasterHost>);

impl TreeStates for States {
    fn defines(&self, function: &str, is_built_in: bool) -> CallResult<bool> {
        Ok(!is_built_in && self.0.python()?.defines(&OnMaster::of(&self.0), Folder::States, function, false)?)
    }

    fn reload(&self) {
        self.0.loaded_python().into_iter().for_each(Python::reload);
    }

    fn run(&self, call: TreeCall) -> CallResult<Value> {
        let TreeCall { function, umask, .. } = call;
        let state = StateCall { function, low: call.low.clone(), for_engine: call.for_engine.clone(), umask };
        self.0.python()?.state(&OnMaster { state: Some(&call), ..OnMaster::of(&self.0) }, &state)
    }
}
