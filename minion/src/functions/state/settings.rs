//! The minion's settings that keep single states from running, or that trim their results.

use std::sync::Arc;

use natron_catalogue::allowed::AllowedModules;
use natron_engine::Outcome;
use natron_model::{Call, CallResult, Chunk, LowState, Minion, Selection, StateResult};
use natron_value::{Map, Value};

use super::options::is_set;
use crate::session::Session;

/// The states whose diffs `obfuscate_templates` hides.
const WRITES_WHOLE_FILES: [&str; 3] = ["managed", "recurse", "serialize"];

pub struct StateSettings {
    opts: Map,
    grains: Map,
    /// For each entry of `global_state_conditions`, whether this minion meets one of its conditions.
    conditions: Vec<(String, bool)>,
    hides_diffs: bool,
    is_terse: bool,
    /// `state_aggregate`.
    pub aggregate: Value,
}

impl StateSettings {
    pub fn of(session: &Arc<Session>) -> CallResult<StateSettings> {
        let opts = session.opts();
        let grains = session.grains();
        let pillar = session.pillar()?;
        let option = |key: &str| [&opts, &grains, &pillar].into_iter().find_map(|source| source.get(key));
        // The minion's own setting wins over the master's, which the session's options hold.
        let own_opts = session.job.profile.lock().opts.clone();
        let sources = [&own_opts, &opts, &grains, &pillar];
        let aggregate = sources.iter().find_map(|source| source.get("state_aggregate").filter(|it| it.is_truthy()));
        Ok(StateSettings {
            aggregate: aggregate.cloned().unwrap_or_default(),
            conditions: judge_conditions(session, &opts, &pillar)?,
            hides_diffs: option("obfuscate_templates").is_some_and(Value::is_truthy),
            is_terse: option("state_data").and_then(Value::as_str) == Some("terse"),
            opts,
            grains,
        })
    }

    /// The result of a state that must not run.
    pub fn bar(&self, chunk: &Chunk) -> Option<Outcome> {
        let outcome = match self.prohibition(chunk) {
            Some(reason) => Outcome::failed(format!("State '{}' was not run: {reason}", chunk.full_function())),
            None if self.meets_conditions(chunk) => return None,
            None => Outcome::pending("Failed to meet global state conditions. State not called.", Map::new()),
        };
        Some(Outcome { name: Some(chunk.name.clone()), ..outcome })
    }

    fn prohibition(&self, chunk: &Chunk) -> Option<&'static str> {
        let allowed = AllowedModules { opts: &self.opts, grains: &self.grains };
        let is_disabled = |module| allowed.is_disabled_by("disable_modules", module);
        let is_elsewhere = |saltenv: &Value| !saltenv.is_null() && saltenv.to_string() != chunk.environment;
        if allowed.is_left_out_of("whitelist_state_modules", &chunk.module) {
            Some("`whitelist_state_modules` does not list its module")
        } else if allowed.is_disabled_by("disable_states", &chunk.module) {
            Some("`disable_states` lists its module")
        } else if execution_module(&chunk.module).is_some_and(is_disabled) {
            Some("`disable_modules` lists the module that it works with")
        } else if is_disabled("cmd") && has_guard_command(chunk) {
            Some("`disable_modules` lists cmd, which its `onlyif`, `unless` or `check_cmd` needs")
        } else if is_set(&self.opts, "lock_saltenv") && chunk.args.get("saltenv").is_some_and(is_elsewhere) {
            Some("lock_saltenv is enabled, saltenv cannot be changed")
        } else {
            None
        }
    }

    /// One condition that is met is enough, among all the entries that cover the state.
    fn meets_conditions(&self, chunk: &Chunk) -> bool {
        let covers = |name: &str| name == "*" || name == chunk.module || name == chunk.full_function();
        let mut verdicts = self.conditions.iter().filter(|(name, _)| covers(name)).peekable();
        verdicts.peek().is_none() || verdicts.any(|(_, is_met)| *is_met)
    }

    /// Under `obfuscate_templates` no diff is made at all, so that none can reach an event either.
    pub fn prepare(&self, low: &mut LowState) {
        let has_diff = |chunk: &Chunk| chunk.module == "file" && WRITES_WHOLE_FILES.contains(&chunk.function.as_str());
        for chunk in low.chunks.iter_mut().filter(|chunk| self.hides_diffs && has_diff(chunk)) {
            chunk.args.insert("show_changes", false);
        }
    }

    pub fn trim(&self, selection: &Selection, states: &mut Vec<StateResult>) {
        if self.hides_diffs {
            for state in states.iter_mut().filter(|state| WRITES_WHOLE_FILES.contains(&state.function.as_str())) {
                name_hidden_diffs(&mut state.changes);
            }
        }
        if self.is_terse && !matches!(selection, Selection::High(_)) {
            states.retain(|state| !state.is_clean() || state.has_changed_host());
        }
    }
}

fn judge_conditions(session: &Arc<Session>, opts: &Map, pillar: &Map) -> CallResult<Vec<(String, bool)>> {
    let mut verdicts = Vec::new();
    for (name, conditions) in opts.get("global_state_conditions").and_then(Value::as_map).into_iter().flatten() {
        let inputs = session.inputs(pillar.clone());
        for condition in conditions.one_or_many() {
            let answer = natron_render::pure_functions().call(&inputs, &Call::new("match.compound").arg(condition))?;
            verdicts.push((name.to_string(), answer.value.is_truthy()));
        }
    }
    Ok(verdicts)
}

/// The execution module that Salt's state module does its work with.
fn execution_module(state_module: &str) -> Option<&str> {
    match state_module {
        "test" | "module" => None,
        "alias" => Some("aliases"),
        "host" => Some("hosts"),
        "pkgrepo" => Some("pkg"),
        "ssh_auth" | "ssh_known_hosts" => Some("ssh"),
        same => Some(same),
    }
}

/// A guard is a command unless it is a mapping, which names a function.
fn has_guard_command(chunk: &Chunk) -> bool {
    let guards = ["onlyif", "unless", "check_cmd"].into_iter().filter_map(|keyword| chunk.args.get(keyword));
    guards.flat_map(Value::one_or_many).any(|guard| guard.as_str().is_some() || guard.as_list().is_some())
}

/// Uses Salt's words for a diff that the setting hid.
fn name_hidden_diffs(changes: &mut Map) {
    for (_, change) in changes.iter_mut() {
        match change {
            Value::Map(inner) => name_hidden_diffs(inner),
            Value::Str(text) if text == "<show_changes=False>" => *text = "<Obfuscated Template>".to_owned(),
            _ => {}
        }
    }
}
