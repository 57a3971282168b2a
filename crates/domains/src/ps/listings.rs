//! The `ps` functions that describe processes.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use natron_engine::Context;
use natron_engine::command::CommaList;
use natron_host::{Command, View};
use natron_model::{CallError, CallResult, Registry, Secrecy, arguments};
use natron_regex::{Flags, Regex};
use natron_value::{Map, Value, map};

use super::process::{Process, STATES, boot_time, seconds};
use crate::support::fields::operand;
use crate::support::procfs;

/// What `ps.proc_info` tells unless it is asked for less. The environment often holds secrets, so it is not among them.
const ATTRIBUTES: &str = "cmdline cpu_num cpu_times create_time cwd exe gids io_counters memory_info memory_percent \
                          name nice num_ctx_switches num_fds num_threads pid ppid status uids username";

pub fn register(registry: &mut Registry<Context>) {
    registry.add(top).add(proc_info).add(status).add(psaux).add(lsof);
    registry.add(|context, Netstat { name }| lines_with(&context.host, "netstat", "-nap", name));
    registry.add(|context, Ss { name }| lines_with(&context.host, "ss", "-neap", name));
}

arguments! {
    /// Lists the processes that use the most processor time, with their times and memory.
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct Top for "ps.top" {
        /// How many to list.
        num_processes: usize = 5,
        /// For how many seconds to measure.
        interval: Duration = 3,
    }

    /// Describes a process. What the minion's user may not read is `None`.
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct ProcInfo for "ps.proc_info" {
        /// Its id.
        pid: i32,
        /// Only these of `cmdline`, `cpu_num`, `cpu_times`, `create_time`, `cwd`, `exe`, `gids`, `io_counters`,
        /// `memory_info`, `memory_percent`, `name`, `nice`, `num_ctx_switches`, `num_fds`, `num_threads`, `pid`, `ppid`,
        /// `status`, `uids` and `username`. `environ` comes only if it is named.
        attrs: CommaList<String>,
    }

    /// Lists the `pid` and `name` of the processes in a state.
    #[nature(read_only, varies)]
    struct Status for "ps.status" {
        /// Such as `running`, `sleeping`, `disk-sleep`, `stopped`, `idle` or `zombie`.
        status: String,
    }

    /// Returns the pattern, the lines of `ps aux` that match it, and their number. The job's own is left out.
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct Psaux for "ps.psaux" {
        /// A regular expression.
        name: String,
    }

    /// Returns the name, and what `lsof` prints of the files that such processes have open.
    #[nature(read_only, varies)]
    struct Lsof for "ps.lsof" {
        /// How the program's name begins.
        name: String,
    }

    /// Returns the text, and the lines of `netstat -nap` that hold it.
    #[nature(read_only, varies, needs_program("netstat"))]
    struct Netstat for "ps.netstat" {
        /// Any text, such as a program's name.
        name: String,
    }

    /// Returns the text, and the lines of `ss -neap` that hold it.
    #[nature(read_only, varies, needs_program("ss"))]
    struct Ss for "ps.ss" {
        /// Any text, such as a program's name.
        name: String,
    }
}

fn top(context: &Context, args: Top) -> CallResult<Vec<Map>> {
    let view = &context.host;
    let identity = |process: &Process| (process.id, process.start_ticks());
    let before: HashMap<_, _> = Process::all(view)?.map(|process| (identity(&process), process.busy_ticks())).collect();
    std::thread::sleep(args.interval);
    let mut processes: Vec<Process> = Process::all(view)?.collect();
    // One that started meanwhile has spent all its time within the interval.
    let earlier = |process: &Process| before.get(&identity(process)).copied().unwrap_or(0);
    processes.sort_by_key(|process| Reverse(process.busy_ticks().saturating_sub(earlier(process))));
    let booted = boot_time(view)? as f64;
    let describe = |process: Process| {
        let memory: Map = process.memory()?.into_iter().collect();
        let command: Value =
            if process.arguments.is_empty() { process.name.as_str().into() } else { process.arguments.clone().into() };
        Some(map! {
            "cmd" => command,
            "user" => process.user(view),
            "status" => process.state(),
            "pid" => process.id,
            "create_time" => booted + seconds(process.start_ticks()),
            "cpu" => process.cpu_times().into_iter().collect::<Map>(),
            "mem" => memory,
        })
    };
    Ok(processes.into_iter().filter_map(describe).take(args.num_processes).collect())
}

fn proc_info(context: &Context, ProcInfo { pid, attrs }: ProcInfo) -> CallResult<Map> {
    let process = Process::read(pid).ok_or_else(|| CallError::failed(format!("There is no process {pid}")))?;
    let names = if attrs.0.is_empty() { ATTRIBUTES.split_whitespace().map(str::to_owned).collect() } else { attrs.0 };
    names.iter().map(|name| Ok((name, attribute(&context.host, &process, name)?))).collect()
}

/// Where psutil has a named tuple, Salt returns a list.
fn attribute(view: &View, process: &Process, name: &str) -> CallResult<Value> {
    let first_three = |key: &str| process.status(key).iter().take(3).copied().collect::<Value>();
    Ok(match name {
        "cmdline" => process.arguments.clone().into(),
        "cpu_num" => process.stat::<i64>(39).into(),
        "cpu_times" => process.cpu_times().into_iter().map(|(_, time)| time).collect(),
        "create_time" => (boot_time(view)? as f64 + seconds(process.start_ticks())).into(),
        "cwd" | "exe" => process.link(name),
        "environ" => {
            let variables = |text: String| text.split('\0').filter_map(|pair| pair.split_once('=')).collect::<Map>();
            process.file("environ").map(variables).into()
        }
        "gids" => first_three("Gid"),
        "io_counters" => {
            let keys = ["syscr", "syscw", "read_bytes", "write_bytes", "rchar", "wchar"];
            let figures = procfs::figures(view, &format!("/proc/{}/io", process.id)).ok();
            figures.map(|figures| keys.iter().map(|key| figures.get(*key).copied()).collect::<Value>()).into()
        }
        "memory_info" => process.memory().map(|memory| memory.iter().map(|(_, size)| *size).collect::<Value>()).into(),
        "memory_percent" => {
            let total = super::machine::total_memory(view)? as f64;
            process.memory().map(|[(_, resident), ..]| resident as f64 / total * 100.0).into()
        }
        "name" => process.name.as_str().into(),
        "nice" => process.stat::<i64>(19).into(),
        "num_ctx_switches" => {
            let keys = ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"];
            keys.iter().map(|key| process.status(key).first().copied()).collect()
        }
        "num_fds" => process.descriptors().map(|descriptors| descriptors.len()).into(),
        "num_threads" => process.stat::<i64>(20).into(),
        "pid" => process.id.into(),
        "ppid" => process.stat::<i64>(4).into(),
        "status" => process.state().into(),
        "uids" => first_three("Uid"),
        "username" => process.user(view).into(),
        _ => {
            let known = ATTRIBUTES.replace(' ', ", ");
            let message = format!("ps.proc_info: the attribute '{name}' is not supported. There are {known}, environ");
            return Err(CallError::arguments(message));
        }
    })
}

fn status(context: &Context, Status { status }: Status) -> CallResult<Vec<Map>> {
    let words = STATES.map(|(_, word)| word);
    if !words.contains(&status.as_str()) {
        return Err(CallError::arguments(format!("ps.status: '{status}' is none of {}", words.join(", "))));
    }
    let found = Process::all(&context.host)?.filter(|process| process.state() == status);
    Ok(found.map(|process| map! { "pid" => process.id, "name" => process.name }).collect())
}

fn psaux(context: &Context, Psaux { name }: Psaux) -> CallResult<Vec<Value>> {
    let pattern = Regex::new(&name, Flags::NONE)?;
    let own_id = std::process::id().to_string();
    let mut found = Vec::new();
    for line in context.host.query_tool("ps", &["auxww"])?.lines() {
        if line.split_whitespace().nth(1) != Some(own_id.as_str()) && pattern.is_found(line)? {
            found.push(line.to_owned());
        }
    }
    let count = format!("{} occurrence(s).", found.len());
    Ok(vec![name.into(), found.into(), count.into()])
}

fn lsof(context: &Context, Lsof { name }: Lsof) -> CallResult<Vec<String>> {
    // `lsof` takes a `+` for the start of an option too, and without a name it lists every process.
    if operand("name", &name)?.is_empty() || name.starts_with('+') {
        return Err(CallError::arguments("ps.lsof: the name must not be empty or start with '+'"));
    }
    let output = context.host.query(&Command::tool("lsof").args(["-w", "-c", &name]))?;
    // It also exits with 1 when no process has that name.
    let is_answer = output.code == 1 && output.stderr.trim().is_empty();
    let listing = if is_answer { output.stdout } else { output.checked()? };
    Ok(vec![name, listing.trim_end().to_owned()])
}

fn lines_with(view: &View, program: &str, flags: &str, text: String) -> CallResult<Vec<Value>> {
    let listing = view.query_tool(program, &[flags])?;
    let found: Value = listing.lines().filter(|line| line.contains(&text)).collect();
    Ok(vec![text.into(), found])
}
