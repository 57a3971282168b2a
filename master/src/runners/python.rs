//! Runners in Python: the tree's `_runners`, those in the config's directories, and those of `salt_python`.

use std::sync::Arc;

use natron_model::{Call, CallResult, Jid, Returned};
use natron_python::{Folder, Library};
use natron_sources::Source;
use natron_value::Map;

use super::orchestrate::OnMaster;
use super::{MasterHost, RUNNERS, RunnerContext, saltutil};
use crate::Master;
use crate::access::MasterFunction;

/// `None` if Python has no such runner. The user's right to the call has been checked as for a built-in one.
pub(super) fn call(context: &RunnerContext, call: &Call) -> CallResult<Option<Returned>> {
    let is_built_in = RUNNERS.signature(&call.function).is_some();
    let master = &context.master;
    let may_have = if is_built_in { seems_replaced(master, &call.function) } else { may_have_any(master) };
    if !may_have {
        return Ok(None);
    }
    let host = MasterHost::new(context, &Map::new(), None)?;
    let python = host.python()?;
    let caller = caller(context, &host);
    if !python.takes(&caller, Folder::Runners, &call.function, is_built_in)? {
        return Ok(None);
    }
    context.authorise_python(call)?;
    let jid = context.caller.parents.last().cloned().unwrap_or_else(|| Jid::at(jiff::Timestamp::now()));
    python.runner(&caller, call, context.caller.user.name(), &jid).map(Some)
}

/// As in [`natron_python::Python::documentation`].
pub(super) fn documentation(context: &RunnerContext, patterns: &[String]) -> CallResult<Map> {
    if !may_have_any(&context.master) {
        return Ok(Map::new());
    }
    let host = MasterHost::new(context, &Map::new(), None)?;
    host.python()?.documentation(&caller(context, &host), Folder::Runners, patterns)
}

fn caller<'a>(context: &'a RunnerContext, host: &'a Arc<MasterHost>) -> OnMaster<'a> {
    OnMaster { terminal: context.terminal.as_ref(), ..OnMaster::of(host) }
}

fn may_have_any(master: &Master) -> bool {
    let config = &master.config.common;
    let is_set = |key: &str| config.opts.get(key).is_some_and(|value| value.is_truthy());
    ["salt_python", "runner_dirs", "extension_modules"].into_iter().any(is_set)
        || Source::states_may_hold(config, "_runners")
}

/// Built-in runners must work when the tree cannot be read, and must not wait for a scan or for git. So this goes by
/// the directories on this machine, and by the last sync.
fn seems_replaced(master: &Master, function: &str) -> bool {
    if !may_have_any(master) {
        return false;
    }
    let config = &master.config.common;
    let mut local = Library::default();
    let mut roots = config.file_roots.iter().filter(|(name, _)| name == "base").flat_map(|(_, roots)| roots);
    let read = roots.try_for_each(|root| local.add_directory(Folder::Runners, &root.join("_runners")));
    match read.and_then(|()| local.with_directories(&[Folder::Runners], &config.opts)) {
        Ok(local) if local.may_define(Folder::Runners, function) => return true,
        Ok(_) => {}
        Err(error) => tracing::warn!("cannot tell whether Python replaces {function}: {error}"),
    }
    !config.git.states.is_empty() && saltutil::last_synced(master).may_define(Folder::Runners, function)
}

impl RunnerContext {
    /// Nobody knows what a runner in Python does, even if its name is that of a harmless one.
    pub(super) fn authorise_python(&self, call: &Call) -> CallResult<()> {
        let user = &self.caller.user;
        user.authorise_call(MasterFunction::Runner, call).map_err(|refusal| self.error(refusal))?;
        if !user.is_unlimited() {
            let what = format!("run {}, which is in Python and needs the rule '.*' on all minions", call.function);
            return Err(self.error(user.refusal(what)));
        }
        Ok(())
    }
}
