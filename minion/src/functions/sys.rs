//! `sys.*`: what functions there are, and what they take.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use natron_model::{CallResult, ParameterKind, Registry, Rest, Signature, arguments, glob};
use natron_python::Folder;
use natron_value::{Map, Value, map};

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

    /// Lists the parameters of built-in execution functions, with their defaults.
    #[nature(read_only, instant)]
    struct Argspec for "sys.argspec" {
        /// Modules, functions or globs. Without any, all functions.
        names: Rest<String>,
    }

    /// Lists the parameters of built-in state functions, with their defaults.
    #[nature(read_only, instant)]
    struct StateArgspec for "sys.state_argspec" {
        /// Modules, functions or globs. Without any, all state functions.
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
        .add(|_, args: Argspec| Ok(argspecs(natron_catalogue::signatures(), &args.names.0)))
        .add(|_, args: StateArgspec| Ok(argspecs(natron_domains::library().states(), &args.names.0)))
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
    Ok(built_in.chain(from_tree).filter(|(name, _)| is_selected(name, patterns)).collect())
}

fn is_selected(name: &str, patterns: &[String]) -> bool {
    let is_named = |pattern: &String| {
        glob::matches(pattern, name) || glob::matches(pattern.trim_end_matches('.'), module_of(name))
    };
    patterns.is_empty() || patterns.iter().any(is_named)
}

fn argspecs(signatures: impl IntoIterator<Item = (&'static str, &'static Signature)>, patterns: &[String]) -> Map {
    let selected = signatures.into_iter().filter(|(name, _)| is_selected(name, patterns));
    selected.map(|(name, signature)| (name, argspec(signature))).collect()
}

/// As Python tells it: `defaults` belong to the last of `args`, and what there is none of is `None`.
fn argspec(signature: &Signature) -> Map {
    let has = |kind| signature.parameters().iter().any(|parameter| parameter.kind == kind).then_some(true);
    let named =
        signature.parameters().iter().filter(|it| !matches!(it.kind, ParameterKind::Rest | ParameterKind::Keywords));
    let names: Vec<_> = named.clone().map(|parameter| parameter.name()).collect();
    let optional = named.skip_while(|parameter| !parameter.optional && parameter.default.is_none());
    let defaults: Vec<_> = optional.map(|parameter| parameter.default.map(|default| default())).collect();
    map! {
        "args" => Some(names).filter(|names| !names.is_empty()),
        "defaults" => Some(defaults).filter(|defaults| !defaults.is_empty()),
        "varargs" => has(ParameterKind::Rest),
        "kwargs" => has(ParameterKind::Keywords),
    }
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
