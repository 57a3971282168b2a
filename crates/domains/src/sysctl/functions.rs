//! `sysctl.*`: the kernel's parameters.

use std::path::PathBuf;

use natron_engine::Context;
use natron_engine::files::parent_of;
use natron_host::Command;
use natron_host::fs::{Attributes, stray};
use natron_model::{CallError, CallResult, Registry, Returned, arguments};
use natron_value::{Map, Value, map};

use super::client::{KernelParameter, ParameterValue, assignment, default_config};
use crate::support::fields::value_or_message;
use crate::support::text::TextFile;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(get).add(show).add(assign).add(persist).add(show_default_config);
}

arguments! {
    /// The value of a kernel parameter.
    #[nature(read_only, varies)]
    struct Get for "sysctl.get" {
        /// The parameter, such as `vm.swappiness`.
        name: String,
    }

    /// Every kernel parameter.
    #[nature(read_only, varies)]
    struct Show for "sysctl.show" {
        /// Lists what this file sets instead.
        config_file: Value = false,
    }

    /// Sets a kernel parameter until the next boot.
    struct Assign for "sysctl.assign" {
        /// The parameter.
        name: String,
        /// Its value.
        value: String,
    }

    /// Sets a kernel parameter, and keeps it in a file. Returns `Updated` or `Already set`.
    struct Persist for "sysctl.persist" {
        /// The parameter.
        name: String,
        /// Its value.
        value: String,
        /// The file, by default that of `sysctl.default_config`.
        config: Option<PathBuf>,
    }

    /// The file that parameters are kept in: `/etc/sysctl.d/99-salt.conf` under systemd, or else `/etc/sysctl.conf`.
    #[nature(read_only)]
    struct DefaultConfig for "sysctl.default_config" {}
}

fn get(context: &Context, args: Get) -> CallResult<Returned> {
    let parameter = KernelParameter::named(&args.name)?;
    let path = parameter.path.display();
    let missing = || CallError::failed(format!("sysctl: cannot stat {path}: No such file or directory"));
    Ok(value_or_message(parameter.value(&context.host)?.ok_or_else(missing)))
}

fn show(Context { host, .. }: &Context, args: Show) -> CallResult<Map> {
    let text = match args.config_file.as_str() {
        Some(path) => TextFile::read(host, path)?.text,
        // It exits with an error whenever one parameter cannot be read.
        None => host.query(&Command::tool("sysctl").arg("-a"))?.stdout,
    };
    Ok(stray::shown(&text).lines().filter_map(assignment).collect())
}

fn assign(context: &Context, Assign { name, value }: Assign) -> CallResult<Map> {
    ParameterValue::new(&name, &value)?.assign(&context.host)?;
    Ok(map! { name => value })
}

/// The kernel comes first, so that a value which it refuses is not kept for the next boot.
fn persist(Context { host, .. }: &Context, args: Persist) -> CallResult<&'static str> {
    let file = TextFile::read(host, args.config.unwrap_or_else(|| default_config(host)))?;
    let wanted = ParameterValue::new(&args.name, &args.value)?;
    let is_live = wanted.parameter.value(host).unwrap_or_default().is_some_and(|value| wanted.is(&value));
    if !is_live {
        wanted.assign(host)?;
    }
    let new_text = wanted.written_into(&file);
    if let Some(text) = &new_text {
        host.make_dirs(parent_of(&file.path), Attributes::KEEP)?;
        file.write(host, text, Attributes::KEEP)?;
    }
    Ok(if is_live && new_text.is_none() { "Already set" } else { "Updated" })
}

fn show_default_config(context: &Context, _: DefaultConfig) -> CallResult<PathBuf> {
    Ok(default_config(&context.host))
}
