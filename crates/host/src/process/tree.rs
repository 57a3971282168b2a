//! Killing a command with its descendants, which share the job's process group and so cannot be signalled as one.

use std::collections::HashSet;
use std::fs;

use nix::sys::signal::{self, Signal};
use nix::unistd::Pid;

/// `root` must be a child that has not been waited for, so that its id cannot have been reused.
pub(super) fn kill(root: u32) {
    let Ok(root) = i32::try_from(root) else { return };
    // Each generation is stopped before the next is looked for, so that none can fork out of reach.
    let mut tree = HashSet::new();
    let mut generation = vec![root];
    while !generation.is_empty() {
        send(&generation, Signal::SIGSTOP);
        tree.extend(generation);
        let children = parents().filter(|(pid, parent)| tree.contains(parent) && !tree.contains(pid));
        generation = children.map(|(pid, _)| pid).collect();
    }
    send(&tree, Signal::SIGKILL);
}

fn send<'a>(pids: impl IntoIterator<Item = &'a i32>, signal: Signal) {
    for pid in pids {
        // It may have exited meanwhile.
        let _ = signal::kill(Pid::from_raw(*pid), signal);
    }
}

/// Every process with its parent.
fn parents() -> impl Iterator<Item = (i32, i32)> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The program's name comes first, in parentheses, and may hold anything.
        let parent = String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        Some((pid, parent))
    })
}
