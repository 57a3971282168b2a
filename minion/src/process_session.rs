//! The processes of a job: all those in the session that its own process leads.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

struct Process {
    id: u32,
    group: u32,
    session: u32,
}

/// Whether anything lives on of a job whose own process, `leader`, is gone.
pub fn has_survivors(leader: u32) -> bool {
    let members = members(leader);
    // A session that has its leader is another's, which has been given the same number after a reboot.
    !members.is_empty() && members.iter().all(|process| process.id != leader)
}

/// The job's own process gets the signal first, so that it starts nothing further.
pub fn signal(leader: u32, signal: Signal) -> nix::Result<()> {
    let send = |group: u32| killpg(Pid::from_raw(group as i32), signal);
    send(leader)?;
    let groups: BTreeSet<_> = members(leader).iter().map(|process| process.group).collect();
    // A group may have ended meanwhile.
    groups.into_iter().filter(|group| *group != leader).for_each(|group| _ = send(group));
    Ok(())
}

fn members(leader: u32) -> Vec<Process> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(living_process);
    processes.filter(|process| process.session == leader).collect()
}

fn living_process(entry: DirEntry) -> Option<Process> {
    let id = entry.file_name().to_str()?.parse().ok()?;
    let stat = fs::read(entry.path().join("stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The program's name comes first, in parentheses, and may hold anything.
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().take(4).collect();
    let [state, _parent, group, session] = fields[..] else { return None };
    (state != "Z").then_some(Process { id, group: group.parse().ok()?, session: session.parse().ok()? })
}
