//! `sys.*`: what functions there are, and what they take.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use natron_model::{CallResult, Registry, Rest, Signature, arguments, glob};
use natron_value::{Map, Value};

use crate::session::Session;

arguments! {
    /// Documents execution functions.
    struct Doc for "sys.doc" {
        /// Modules, functions or globs. Without any, all functions.
        names: Rest<String>,
    }

    /// Documents state functions.
    struct StateDoc for "sys.state_doc" {
        /// Modules, functions or globs. Without any, all state functions.
        names: Rest<String>,
    }

    /// Lists execution functions.
    struct ListFunctions for "sys.list_functions" {
        /// Modules, functions or globs. Without any, all functions.
        names: Rest<String>,
    }

    /// Lists state functions.
    struct ListStateFunctions for "sys.list_state_functions" {
        /// Modules, functions or globs. Without any, all state functions.
        names: Rest<String>,
    }

    /// Lists execution modules.
    struct ListModules for "sys.list_modules" {
        /// Modules or globs. Without any, all modules.
        names: Rest<String>,
    }

    /// Lists state modules.
    struct ListStateModules for "sys.list_state_modules" {
        /// Modules or globs. Without any, all state modules.
        names: Rest<String>,
    }

    /// Does nothing, since Natron's functions are built in.
    struct ReloadModules for "sys.reload_modules" {}
}

type Selected = BTreeMap<&'static str, &'static Signature>;

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry
        .add(|_, args: Doc| documentation(functions(&args.names)))
        .add(|_, args: StateDoc| documentation(states(&args.names)))
        .add(|_, args: ListFunctions| Ok(functions(&args.names).into_keys().collect::<Value>()))
        .add(|_, args: ListStateFunctions| Ok(states(&args.names).into_keys().collect::<Value>()))
        .add(|_, args: ListModules| modules(functions(&args.names)))
        .add(|_, args: ListStateModules| modules(states(&args.names)))
        .add(|_, _: ReloadModules| Ok(true));
}

fn functions(patterns: &Rest<String>) -> Selected {
    select(super::signatures(), &patterns.0)
}

fn states(patterns: &Rest<String>) -> Selected {
    select(natron_states::signatures().collect(), &patterns.0)
}

fn select(mut all: Selected, patterns: &[String]) -> Selected {
    let is_named = |name: &str, pattern: &str| {
        glob::matches(pattern, name) || glob::matches(pattern.trim_end_matches('.'), module_of(name))
    };
    all.retain(|name, _| patterns.is_empty() || patterns.iter().any(|pattern| is_named(name, pattern)));
    all
}

fn module_of(function: &str) -> &str {
    function.split('.').next().unwrap_or(function)
}

fn documentation(selected: Selected) -> CallResult<Map> {
    Ok(selected.into_iter().map(|(name, signature)| (name, signature.documentation())).collect())
}

fn modules(selected: Selected) -> CallResult<Value> {
    Ok(selected.into_keys().map(module_of).collect::<BTreeSet<_>>().into_iter().collect())
}
