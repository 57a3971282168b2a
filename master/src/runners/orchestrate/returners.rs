//! Returners in Python on the master: the tree's `_returners`, those in the config's folders, and those of `salt_python`.

use std::sync::Arc;

use natron_model::{CallError, CallResult, Minion};
use natron_python::{Folder, Python};
use natron_value::{Map, Value};

use super::{MasterHost, OnMaster, python};
use crate::runners::RunnerContext;

/// Its process ends with it.
pub struct PythonReturners {
    host: Arc<MasterHost>,
    python: Python,
}

impl PythonReturners {
    pub fn load(context: &RunnerContext) -> CallResult<PythonReturners> {
        let config = &context.master.config;
        // An error may quote the password of a database.
        context.caller.secrets.lock().learn(&config.common.opts);
        let host = MasterHost::new(context, &Map::new(), None)?;
        let opts = host.opts();
        let folders = [Folder::Returners, Folder::Modules, Folder::Utils];
        let library = python::library(host.files()?.as_ref(), &folders, &opts)?;
        let python = Python::new(library).configured_by(&opts).with_patience(config.receivers.patience);
        Ok(PythonReturners { host, python })
    }

    /// If the returner `is_built_in`, only the tree counts.
    pub fn has(&self, function: &str, is_built_in: bool) -> CallResult<bool> {
        let found = self.python.takes(&OnMaster::of(&self.host), Folder::Returners, function, is_built_in);
        found.map_err(|error| self.redacted(&error))
    }

    pub fn call(&self, function: &str, args: &[Value]) -> CallResult<()> {
        self.python.returner(&OnMaster::of(&self.host), function, args).map_err(|error| self.redacted(&error))
    }

    fn redacted(&self, error: &CallError) -> CallError {
        CallError::Failed(self.host.context.caller.redact(&error.to_string().into()).to_string())
    }
}
