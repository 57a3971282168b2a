//! `ps.*`: finding processes in `/proc`, signalling them, and what they and the machine use.

mod listings;
mod machine;
mod process;
#[cfg(test)]
mod tests;

use natron_engine::{Context, Library};
use natron_host::View;
use natron_model::{CallError, CallResult, arguments};
use natron_regex::{Flags, Regex};
use natron_value::{Map, map};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

pub(crate) use self::machine::{disk_usage, memory_percent, partitions};
pub(crate) use self::process::Process;
use self::process::process_ids;

pub fn register(library: &mut Library) {
    library.functions.add(pgrep).add(pkill).add(kill_pid).add(|context, GetPidList {}| process_ids(&context.host));
    listings::register(&mut library.functions);
    machine::register(&mut library.functions);
}

arguments! {
    /// Lists the ids of the processes that match, or returns `None`. The job's own is left out.
    #[nature(read_only, varies)]
    struct Pgrep for "ps.pgrep" {
        /// A part of the program's name.
        pattern: String,
        /// Only those of this user.
        user: Option<String>,
        /// Whether to look in the whole command line.
        full: bool = false,
        /// Whether the pattern is a regular expression.
        pattern_is_regex: bool = false,
    }

    /// Signals the processes that match, and returns their ids as `killed`, or `None`. The job's own is left out.
    struct Pkill for "ps.pkill" {
        /// A part of the program's name.
        pattern: String,
        /// Only those of this user.
        user: Option<String>,
        /// The signal's number.
        signal: i32 = 15,
        /// Whether to look in the whole command line.
        full: bool = false,
    }

    /// Signals a process, and tells whether it was there.
    struct KillPid for "ps.kill_pid" {
        /// Its id.
        pid: i32,
        /// The signal's number.
        signal: i32 = 15,
    }

    /// Lists the ids of all processes.
    #[nature(read_only, varies)]
    struct GetPidList for "ps.get_pid_list" {}
}

fn matching(view: &View, pattern: &str, user: Option<&str>, is_full: bool) -> CallResult<Vec<i32>> {
    let pattern = Regex::new(pattern, Flags::NONE)?;
    let wanted_uid = user.map(|name| view.user(name).map(|user| user.uid));
    let mut found = Vec::new();
    for process in Process::all(view)?.filter(|process| !process.is_own()) {
        let text = if is_full { process.command_line() } else { process.name.clone() };
        let is_wanted = wanted_uid.is_none_or(|uid| uid.is_some() && uid == process.real_uid());
        if is_wanted && pattern.is_found(&text)? {
            found.push(process.id);
        }
    }
    Ok(found)
}

/// Tells whether the process was there. The signal 0 only asks that.
fn send(id: i32, number: i32) -> CallResult<bool> {
    let signal = (number != 0).then(|| Signal::try_from(number)).transpose();
    let signal = signal.map_err(|_| CallError::arguments(format!("{number} is not the number of a signal")))?;
    match kill(Pid::from_raw(id), signal) {
        Ok(()) => Ok(true),
        Err(Errno::ESRCH) => Ok(false),
        Err(error) => Err(CallError::failed(format!("The process {id} cannot be signalled: {}", error.desc()))),
    }
}

fn pgrep(context: &Context, args: Pgrep) -> CallResult<Option<Vec<i32>>> {
    let pattern = if args.pattern_is_regex { args.pattern } else { natron_regex::escape(&args.pattern) };
    Ok(Some(matching(&context.host, &pattern, args.user.as_deref(), args.full)?).filter(|ids| !ids.is_empty()))
}

fn pkill(context: &Context, args: Pkill) -> CallResult<Option<Map>> {
    // A variable that a template lacks would otherwise end every process of the machine.
    if args.pattern.trim().is_empty() && args.user.is_none() {
        return Err(CallError::arguments("ps.pkill: an empty pattern needs a 'user'"));
    }
    let mut killed = Vec::new();
    for id in matching(&context.host, &natron_regex::escape(&args.pattern), args.user.as_deref(), args.full)? {
        if send(id, args.signal)? {
            killed.push(id);
        }
    }
    Ok((!killed.is_empty()).then(|| map! { "killed" => killed }))
}

fn kill_pid(_: &Context, args: KillPid) -> CallResult<bool> {
    // To the kernel, 0 and the negative numbers mean whole groups of processes.
    if args.pid <= 0 {
        return Err(CallError::arguments(format!("ps.kill_pid: {} is not the id of a process", args.pid)));
    }
    send(args.pid, args.signal)
}
