//! `ps.*`: finding processes in `/proc`, and signalling them.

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

/// The kernel keeps this many bytes of a program's name.
const NAME_LENGTH: usize = 15;

pub fn register(library: &mut Library) {
    library.functions.add(pgrep).add(pkill).add(kill_pid).add(|context, GetPidList {}| process_ids(&context.host));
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

struct Process {
    name: String,
    command_line: String,
    real_uid: u32,
}

impl Process {
    /// `None` if it has ended.
    fn read(id: i32) -> Option<Process> {
        let text =
            |file| Some(String::from_utf8_lossy(&std::fs::read(format!("/proc/{id}/{file}")).ok()?).into_owned());
        let arguments = text("cmdline")?;
        let program = arguments.split('\0').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        let short_name = text("comm")?.trim_end_matches('\n').to_owned();
        let is_cut = short_name.len() >= NAME_LENGTH && program.starts_with(&short_name);
        let status = text("status")?;
        let uids = status.lines().find_map(|line| line.strip_prefix("Uid:"))?;
        Some(Process {
            name: if is_cut { program.to_owned() } else { short_name },
            command_line: arguments.trim_end_matches('\0').replace('\0', " "),
            real_uid: uids.split_whitespace().next()?.parse().ok()?,
        })
    }
}

fn process_ids(view: &View) -> CallResult<Vec<i32>> {
    let mut ids: Vec<i32> = view.list_dir("/proc")?.iter().filter_map(|name| name.to_str()?.parse().ok()).collect();
    ids.sort_unstable();
    Ok(ids)
}

fn matching(view: &View, pattern: &str, user: Option<&str>, is_full: bool) -> CallResult<Vec<i32>> {
    let pattern = Regex::new(pattern, Flags::NONE)?;
    let wanted_uid = user.map(|name| view.user(name).map(|user| user.uid));
    let mut found = Vec::new();
    for id in process_ids(view)?.into_iter().filter(|id| *id != Pid::this().as_raw()) {
        if let Some(process) = Process::read(id)
            && wanted_uid.is_none_or(|uid| uid == Some(process.real_uid))
            && pattern.is_found(if is_full { &process.command_line } else { &process.name })?
        {
            found.push(id);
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
