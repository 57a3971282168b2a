//! The functions that only a pillar compile has, or has in its own way.

use std::sync::{Arc, LazyLock};

use natron_domains::gpg;
use natron_model::{Call, CallError, CallResult, Functions, Keywords, Minion, Registry, Rest, arguments};
use natron_python::{Render, RunRenderer};
use natron_value::{Map, Value};

use super::PillarPlace;
use crate::resolver;

pub(super) static FUNCTIONS: LazyLock<Registry<Arc<PillarPlace>>> = LazyLock::new(|| {
    let mut registry = Registry::default();
    registry.add(decrypt).add(get_mine).add(runner).add(list_functions);
    registry.add(render).add(renderer).add(ext_pillar).add(set_pillar);
    natron_vault::register(&mut registry);
    registry.add(|place, args| natron_vault::ext_pillar(place.as_ref(), args));
    registry
});

arguments! {
    /// Takes the arguments of the minion's function.
    struct GetMine for "mine.get" {
        arguments: Rest<Value>,
        keywords: Keywords,
    }

    /// Trees reach `mine.get` this way too.
    struct Runner for "saltutil.runner" {
        name: Value,
        arg: Option<Vec<Value>>,
        kwarg: Option<Map>,
        keywords: Keywords,
    }

    #[nature(read_only, is_plumbing)]
    struct ListFunctions for "sys.list_functions" {
        names: Rest<String>,
    }

    /// Calls a module of `_pillar`, or one of the kind that `salt_python` has.
    #[nature(is_plumbing)]
    struct ExtPillar for "python.ext_pillar" {
        name: String,
        argument: Value,
    }

    /// Shows the tree's Python the pillar so far.
    #[nature(is_plumbing)]
    struct SetPillar for "python.set_pillar" {
        pillar: Map,
    }
}

fn decrypt(place: &Arc<PillarPlace>, args: gpg::Render) -> CallResult<Vec<Value>> {
    let claims = vec![place.grains().into(), place.mined.lock().clone().into()];
    gpg::render(&place.host, &place.opts(), args, claims)
}

fn get_mine(place: &Arc<PillarPlace>, args: GetMine) -> CallResult<Value> {
    let call = Call { function: "mine.get".to_owned(), args: args.arguments.0, kwargs: args.keywords.0 };
    let answer = (place.get_mine)(&call)?;
    place.mined.lock().push(answer.clone());
    Ok(answer)
}

fn runner(place: &Arc<PillarPlace>, Runner { name, arg, kwarg, mut keywords }: Runner) -> CallResult<Value> {
    if name.as_str() != Some("mine.get") {
        let reason = format!("saltutil.runner: pillar can call only the runner mine.get, not '{name}'");
        return Err(CallError::Failed(reason));
    }
    keywords.0.update(&kwarg.unwrap_or_default());
    get_mine(place, GetMine { arguments: Rest(arg.unwrap_or_default()), keywords })
}

/// Those of the given functions that exist, or else all that are built in.
fn list_functions(place: &Arc<PillarPlace>, ListFunctions { names }: ListFunctions) -> CallResult<Value> {
    if names.0.is_empty() {
        return Ok(resolver::names::<PillarPlace>().collect());
    }
    Ok(names.0.iter().filter(|name| place.has(name)).collect())
}

fn render(place: &Arc<PillarPlace>, args: Render) -> CallResult<Value> {
    place.python()?.render(place.as_ref(), &args)
}

fn renderer(place: &Arc<PillarPlace>, args: RunRenderer) -> CallResult<Value> {
    place.python()?.renderer(place.as_ref(), &args)
}

fn ext_pillar(place: &Arc<PillarPlace>, ExtPillar { name, argument }: ExtPillar) -> CallResult<Value> {
    place.python()?.pillar(place.as_ref(), &name, &argument)
}

fn set_pillar(place: &Arc<PillarPlace>, args: SetPillar) -> CallResult<bool> {
    place.facts.lock().pillar = args.pillar;
    Ok(true)
}
