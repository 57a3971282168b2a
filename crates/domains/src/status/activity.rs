//! The `status` functions for what runs and who is logged in.

use natron_engine::Context;
use natron_host::Command;
use natron_model::{Call, CallResult, Registry, Secrecy, arguments};
use natron_regex::{Flags, Regex};
use natron_value::{Map, map};

use crate::ps::Process;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(procs).add(pid).add(w).add(all_status);
}

arguments! {
    /// Returns the `user` and `cmd` of each process, by its id.
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct Procs for "status.procs" {}

    /// Returns the ids of the processes that match, one on a line. The job's own is left out.
    #[nature(read_only, varies)]
    struct ProcessIds for "status.pid" {
        /// A regular expression to look for in their command lines.
        sig: String,
    }

    /// Lists the users who are logged in, and what they run.
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct Sessions for "status.w" {}

    /// Returns the answers of `cpuinfo`, `cpustats`, `diskstats`, `diskusage`, `loadavg`, `meminfo`, `netdev`,
    /// `netstats`, `uptime`, `vmstats` and `w`.
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct AllStatus for "status.all_status" {}
}

/// As `ps` shows it.
fn command(process: &Process) -> String {
    if process.arguments.is_empty() { format!("[{}]", process.name) } else { process.command_line() }
}

fn procs(context: &Context, _: Procs) -> CallResult<Map> {
    let describe = |process: &Process| map! { "user" => process.user(&context.host), "cmd" => command(process) };
    Ok(Process::all(&context.host)?.map(|process| (process.id.to_string(), describe(&process))).collect())
}

fn pid(context: &Context, args: ProcessIds) -> CallResult<String> {
    let pattern = Regex::new(&args.sig, Flags::NONE)?;
    let mut ids = Vec::new();
    for process in Process::all(&context.host)? {
        if !process.is_own() && pattern.is_found(&command(&process))? {
            ids.push(process.id.to_string());
        }
    }
    Ok(ids.join("\n"))
}

fn w(context: &Context, _: Sessions) -> CallResult<Vec<Map>> {
    // It would cut names after eight characters.
    let command = Command::tool("w").env("PROCPS_USERLEN", "32").env("COLUMNS", "512");
    Ok(sessions(&context.host.query(&command)?.checked()?))
}

/// Whether `w` has the column `FROM` depends on how it was built, and a session may have no terminal.
fn sessions(table: &str) -> Vec<Map> {
    let mut lines = table.lines().skip_while(|line| !line.starts_with("USER"));
    let heading = lines.next().unwrap_or_default();
    let session = |line: &str| {
        let is_filled = |column: &str| heading.find(column).is_some_and(|at| line.as_bytes().get(at) != Some(&b' '));
        let mut words = line.split_whitespace();
        let user = words.next()?;
        let terminal = if is_filled("TTY") { words.next()? } else { "" };
        if is_filled("FROM") {
            words.next();
        }
        let mut session = map! { "user" => user, "tty" => terminal };
        session.update(&["login", "idle", "jcpu", "pcpu"].into_iter().zip(words.by_ref()).collect());
        session.insert("what", words.collect::<Vec<_>>().join(" "));
        Some(session)
    };
    lines.filter_map(session).collect()
}

fn all_status(context: &Context, _: AllStatus) -> CallResult<Map> {
    let parts = "cpuinfo cpustats diskstats diskusage loadavg meminfo netdev netstats uptime vmstats w";
    let ask = |part: &str| crate::library().functions.call(context, &Call::new(format!("status.{part}").as_str()));
    parts.split(' ').map(|part| Ok((part, ask(part)?.value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_sessions_that_w_lists() {
        let found = sessions(
            " 10:00:00 up 1 day,  2 users\n\
             USER     TTY      FROM             LOGIN@   IDLE   JCPU   PCPU WHAT\n\
             ann      pts/0    10.0.0.9         09:58    2.00s  0.05s  0.01s vi a b\n\
             bob               10.0.0.8         09:59    1:02   0.00s  0.02s sshd: bob\n",
        );
        let shown =
            |index: usize| ["user", "tty", "login", "pcpu", "what"].map(|key| found[index].get_str(key).unwrap());
        assert_eq!(shown(0), ["ann", "pts/0", "09:58", "0.01s", "vi a b"]);
        assert_eq!(shown(1), ["bob", "", "09:59", "0.02s", "sshd: bob"]);
    }
}
