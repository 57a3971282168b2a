//! `sys.*`: what functions there are, and what they take.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use natron_model::{CallResult, Registry, Rest, Signature, arguments, glob};
use natron_python::Folder;
use natron_value::{Map, Value};

use crate::session::Session;

arguments! {
    /// Documents execution functions.
    #[nature(read_only, instant, lists_functions)]
    struct Doc for "sys.doc" {
        /// Modules, functions or globs. Without any, all functions.
        names: Rest<String>,
    }

    /// Documents state functions.
    #[nature(read_only, instant, lists_functions)]
    struct StateDoc for "sys.state_doc" {
        /// Modules, functions or globs. Without any, all state functions.
        names: Rest<String>,
    }

    /// Lists execution functions.
    #[nature(read_only, instant, lists_functions, is_plumbing)]
    struct ListFunctions for "sys.list_functions" {
        /// Modules, functions or globs. Without any, all functions.
        names: Rest<String>,
    }

    /// Lists state functions.
    #[nature(read_only, instant, lists_functions)]
    struct ListStateFunctions for "sys.list_state_functions" {
        /// Modules, functions or globs. Without any, all state functions.
        names: Rest<String>,
    }

    /// Lists execution modules.
    #[nature(read_only, instant, lists_functions)]
    struct ListModules for "sys.list_modules" {
        /// Modules or globs. Without any, all modules.
        names: Rest<String>,
    }

    /// Lists state modules.
    #[nature(read_only, instant, lists_functions)]
    struct ListStateModules for "sys.list_state_modules" {
        /// Modules or globs. Without any, all state modules.
        names: Rest<String>,
    }

    /// Loads the tree's Python anew for the rest of this job. Every job starts by doing so.
    #[nature(instant, lists_functions)]
    struct ReloadModules for "sys.reload_modules" {}
}

/// Where a function's documentation is.
enum Described {
    BuiltIn(&'static Signature),
    Docstring(String),
}

type Selected = BTreeMap<String, Described>;

pub fn register(registry: &mut Registry<Arc<Session>>) {
    registry
        .add(|session, args: Doc| documentation(functions(session, &args.names)?))
        .add(|session, args: StateDoc| documentation(states(session, &args.names)?))
        .add(|session, args: ListFunctions| Ok(functions(session, &args.names)?.into_keys().collect::<Value>()))
        .add(|session, args: ListStateFunctions| Ok(states(session, &args.names)?.into_keys().collect::<Value>()))
        .add(|session, args: ListModules| modules(functions(session, &args.names)?))
        .add(|session, args: ListStateModules| modules(states(session, &args.names)?))
        .add(|session, _: ReloadModules| crate::python::reload(session));
}

fn functions(session: &Arc<Session>, patterns: &Rest<String>) -> CallResult<Selected> {
    let is_installed = |program| session.host.which(program).is_some();
    let mut built_in = natron_catalogue::signatures();
    built_in.retain(|_, signature| signature.nature.program.is_none_or(is_installed));
    select(session, Folder::Modules, built_in, &patterns.0)
}

fn states(session: &Arc<Session>, patterns: &Rest<String>) -> CallResult<Selected> {
    select(session, Folder::States, natron_domains::library().states().collect(), &patterns.0)
}

fn select(
    session: &Arc<Session>,
    folder: Folder,
    built_in: BTreeMap<&str, &'static Signature>,
    patterns: &[String],
) -> CallResult<Selected> {
    // A template's `'cmd.run' in salt` must not start Python.
    let python = session.job.python();
    let is_settled = |name: &String| built_in.contains_key(name.as_str()) && !python.library().may_define(folder, name);
    let needs_tree = patterns.is_empty() || !patterns.iter().all(is_settled);
    let from_tree = if needs_tree { crate::python::documentation(session, folder, patterns)? } else { Map::new() };
    let from_tree = from_tree.into_iter().map(|(name, doc)| (name.to_string(), Described::Docstring(doc.to_string())));
    let built_in = built_in.into_iter().map(|(name, signature)| (name.to_owned(), Described::BuiltIn(signature)));
    let is_named = |name: &str, pattern: &str| {
        glob::matches(pattern, name) || glob::matches(pattern.trim_end_matches('.'), module_of(name))
    };
    let is_selected = |name: &str| patterns.is_empty() || patterns.iter().any(|pattern| is_named(name, pattern));
    Ok(built_in.chain(from_tree).filter(|(name, _)| is_selected(name)).collect())
}

fn module_of(function: &str) -> &str {
    function.split('.').next().unwrap_or(function)
}

fn documentation(selected: Selected) -> CallResult<Map> {
    let text = |described| match described {
        Described::BuiltIn(signature) => signature.documentation(),
        Described::Docstring(text) => text,
    };
    Ok(selected.into_iter().map(|(name, described)| (name, text(described))).collect())
}

fn modules(selected: Selected) -> CallResult<Value> {
    Ok(selected.keys().map(|name| module_of(name)).collect::<BTreeSet<_>>().into_iter().collect())
}
