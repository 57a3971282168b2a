//! `alternatives.*`: the links that choose among several programs for one job.

use natron_engine::Context;
use natron_model::{CallResult, Registry, Returned, arguments};
use natron_value::Value;

use super::arguments::{Auto, Install, Remove, Set};
use super::client::{self, GroupEdit, LinkGroup};
use crate::support::fields::{said, value_or_message};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(display).add(show_link).add(show_current).add(check_exists).add(check_installed);
    registry.add(install).add(remove).add(set).add(auto);
}

arguments! {
    /// What the system's tool says about a group of alternatives.
    #[nature(read_only)]
    struct Display for "alternatives.display" {
        /// The group, such as `editor`.
        name: String,
    }

    /// The link that a group provides, such as `/usr/bin/editor`, or `False`.
    #[nature(read_only)]
    struct ShowLink for "alternatives.show_link" {
        /// The group.
        name: String,
    }

    /// The path that a group points to now, or `False`.
    #[nature(read_only)]
    struct ShowCurrent for "alternatives.show_current" {
        /// The group.
        name: String,
    }

    /// Whether a path is one of a group's alternatives.
    #[nature(read_only)]
    struct CheckExists for "alternatives.check_exists" {
        /// The group.
        name: String,
        /// The path.
        path: String,
    }

    /// Whether a group points to a path now.
    #[nature(read_only)]
    struct CheckInstalled for "alternatives.check_installed" {
        /// The group.
        name: String,
        /// The path.
        path: String,
    }
}

fn or_false(text: Option<String>) -> Value {
    text.map_or(false.into(), Value::from)
}

fn display(context: &Context, args: Display) -> CallResult<String> {
    let output = client::display(&context.host, &args.name)?;
    Ok(said(output).unwrap_or_else(|error| error.to_string()))
}

fn show_link(context: &Context, args: ShowLink) -> CallResult<Value> {
    client::provided_link(&context.host, &args.name).map(or_false)
}

fn show_current(context: &Context, args: ShowCurrent) -> CallResult<Value> {
    client::current_path(&context.host, &args.name).map(or_false)
}

fn check_exists(context: &Context, args: CheckExists) -> CallResult<bool> {
    Ok(LinkGroup::read(&context.host, &args.name)?.is_some_and(|group| group.has(&args.path)))
}

fn check_installed(context: &Context, args: CheckInstalled) -> CallResult<bool> {
    Ok(client::current_path(&context.host, &args.name)? == Some(args.path))
}

fn edit(context: &Context, name: &str, edit: &GroupEdit) -> CallResult<Returned> {
    Ok(value_or_message(client::edit(&context.host, name, edit)))
}

fn install(context: &Context, Install { name, link, path, priority }: Install) -> CallResult<Returned> {
    edit(context, &name, &GroupEdit::Install { link, path, priority })
}

fn remove(context: &Context, Remove { name, path }: Remove) -> CallResult<Returned> {
    edit(context, &name, &GroupEdit::Remove { path })
}

fn set(context: &Context, Set { name, path }: Set) -> CallResult<Returned> {
    edit(context, &name, &GroupEdit::Set { path })
}

fn auto(context: &Context, args: Auto) -> CallResult<Returned> {
    edit(context, &args.name, &GroupEdit::Auto)
}
