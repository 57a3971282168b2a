//! SELinux. Each file has one part of it, with its resources, actions, states and functions.

mod booleans;
mod contexts;
mod labels;
mod mode;
mod modules;
mod ports;

use natron_engine::{Library, Observer, Resource};
use natron_host::{Command, Host, Output};
use natron_model::{CallResult, Returned};
use natron_value::{Map, map};

pub fn register(library: &mut Library) {
    booleans::register(library);
    contexts::register(library);
    labels::register(library);
    mode::register(library);
    modules::register(library);
    ports::register(library);
}

/// Like [`Observer::current`], but nothing exists while a dry run awaits the program that would tell.
fn current<R: Resource>(state: Observer<'_>, program: &str, resource: &R) -> CallResult<Option<R::State>> {
    if state.awaits_program(program) { Ok(state.simulated(resource).flatten()) } else { state.current(resource) }
}

fn semanage(host: &Host, args: &[String]) -> CallResult<Output> {
    Ok(host.run(&Command::tool("semanage").args(args))?)
}

/// What `cmd.run_all` would return.
fn run_all(output: &Output) -> Map {
    map! {
        "pid" => output.pid,
        "retcode" => output.code,
        "stdout" => output.stdout.trim_end(),
        "stderr" => output.stderr.trim_end(),
    }
}

fn returned(output: &Output) -> Returned {
    Returned { value: run_all(output).into(), retcode: output.code }
}

/// The four parts of a context such as `system_u:object_r:etc_t:s0`. The level may have colons of its own.
fn context_to_map(context: &str) -> Map {
    ["sel_user", "sel_role", "sel_type", "sel_level"].into_iter().zip(context.splitn(4, ':')).collect()
}
