//! One process, as `/proc` tells of it.

use std::collections::HashMap;

use natron_host::View;
use natron_model::{CallError, CallResult};
use natron_value::Value;
use nix::unistd::{Pid, SysconfVar, sysconf};

use crate::support::procfs;

/// The kernel keeps this many bytes of a program's name.
const NAME_LENGTH: usize = 15;

/// The kernel's letter for each state, with psutil's word.
pub const STATES: [(&str, &str); 11] = [
    ("R", "running"),
    ("S", "sleeping"),
    ("D", "disk-sleep"),
    ("T", "stopped"),
    ("t", "tracing-stop"),
    ("Z", "zombie"),
    ("X", "dead"),
    ("K", "wake-kill"),
    ("W", "waking"),
    ("I", "idle"),
    ("P", "parked"),
];

pub struct Process {
    pub id: i32,
    pub name: String,
    /// A thread of the kernel has none, and neither has a zombie.
    pub arguments: Vec<String>,
    /// The fields of `stat` after the name.
    stat: Vec<String>,
    /// The figures of each line of `status`.
    status: HashMap<String, Vec<u64>>,
}

pub fn process_ids(view: &View) -> CallResult<Vec<i32>> {
    let mut ids: Vec<i32> = view.list_dir("/proc")?.iter().filter_map(|name| name.to_str()?.parse().ok()).collect();
    ids.sort_unstable();
    Ok(ids)
}

/// When the machine started, in seconds since 1970.
pub fn boot_time(view: &View) -> CallResult<u64> {
    let figures = procfs::figures(view, "/proc/stat")?;
    figures.get("btime").copied().ok_or_else(|| CallError::failed("/proc/stat does not tell when the machine started"))
}

/// The kernel counts time in ticks of its clock.
pub fn seconds(ticks: u64) -> f64 {
    ticks as f64 / sysconf(SysconfVar::CLK_TCK).ok().flatten().unwrap_or(100) as f64
}

pub fn page_size() -> u64 {
    sysconf(SysconfVar::PAGE_SIZE).ok().flatten().and_then(|size| u64::try_from(size).ok()).unwrap_or(4096)
}

fn text(id: i32, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(format!("/proc/{id}/{file}")).ok()?).into_owned())
}

impl Process {
    pub fn all(view: &View) -> CallResult<impl Iterator<Item = Process> + use<>> {
        Ok(process_ids(view)?.into_iter().filter_map(Process::read))
    }

    /// `None` if it has ended.
    pub fn read(id: i32) -> Option<Process> {
        Process::parse(id, &text(id, "stat")?, &text(id, "status")?, &text(id, "cmdline")?)
    }

    fn parse(id: i32, stat: &str, status: &str, command_line: &str) -> Option<Process> {
        // The name may hold spaces and brackets of its own.
        let (short_name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
        let arguments = command_line.trim_end_matches('\0').split_terminator('\0');
        let arguments: Vec<String> = arguments.map(str::to_owned).collect();
        let program = arguments.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        let is_cut = short_name.len() >= NAME_LENGTH && program.starts_with(short_name);
        Some(Process {
            id,
            name: if is_cut { program } else { short_name }.to_owned(),
            stat: fields.split_whitespace().map(str::to_owned).collect(),
            status: procfs::counters(status).into_iter().map(|row| (row.name, row.figures)).collect(),
            arguments,
        })
    }

    /// Another file of its folder. `None` if it has ended, or belongs to somebody else.
    pub fn file(&self, name: &str) -> Option<String> {
        text(self.id, name)
    }

    /// Whether it is the process of this job.
    pub fn is_own(&self) -> bool {
        self.id == Pid::this().as_raw()
    }

    pub fn command_line(&self) -> String {
        self.arguments.join(" ")
    }

    /// A field of `stat`, by its number in proc(5).
    pub fn stat<T: std::str::FromStr + Default>(&self, number: usize) -> T {
        let field = number.checked_sub(3).and_then(|index| self.stat.get(index));
        field.and_then(|field| field.parse().ok()).unwrap_or_default()
    }

    /// The figures of a line of `status`.
    pub fn status(&self, key: &str) -> &[u64] {
        self.status.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn state(&self) -> &'static str {
        let letter: String = self.stat(3);
        STATES.iter().find(|(known, _)| *known == letter).map_or("?", |(_, word)| word)
    }

    pub fn real_uid(&self) -> Option<u32> {
        u32::try_from(*self.status("Uid").first()?).ok()
    }

    /// The name of its real user, or the number of one that has no name.
    pub fn user(&self, view: &View) -> Option<String> {
        let uid = self.real_uid()?;
        Some(view.user_by_id(uid).map_or_else(|| uid.to_string(), |user| user.name.clone()))
    }

    /// It tells apart two processes that had the same id.
    pub fn start_ticks(&self) -> u64 {
        self.stat(22)
    }

    pub fn busy_ticks(&self) -> u64 {
        self.stat::<u64>(14).saturating_add(self.stat(15))
    }

    pub fn cpu_times(&self) -> [(&'static str, f64); 5] {
        let fields = [("user", 14), ("system", 15), ("children_user", 16), ("children_system", 17), ("iowait", 42)];
        fields.map(|(name, number)| (name, seconds(self.stat(number))))
    }

    /// In bytes.
    pub fn memory(&self) -> Option<[(&'static str, u64); 7]> {
        let pages: Vec<u64> = self.file("statm")?.split_whitespace().map_while(|word| word.parse().ok()).collect();
        let bytes = |index: usize| pages.get(index).map_or(0, |count| count.saturating_mul(page_size()));
        let columns = [("rss", 1), ("vms", 0), ("shared", 2), ("text", 3), ("lib", 4), ("data", 5), ("dirty", 6)];
        Some(columns.map(|(name, index)| (name, bytes(index))))
    }

    /// Where a link of its folder, such as `exe`, points.
    pub fn link(&self, name: &str) -> Value {
        let target = std::fs::read_link(format!("/proc/{}/{name}", self.id)).ok();
        target.map(|path| path.to_string_lossy().trim_end_matches(" (deleted)").to_owned()).into()
    }

    /// What its descriptors point to, such as `socket:[1369]`. `None` if it belongs to somebody else.
    pub fn descriptors(&self) -> Option<Vec<String>> {
        let entries = std::fs::read_dir(format!("/proc/{}/fd", self.id)).ok()?;
        // One whose target cannot be read still counts.
        let targets = entries.flatten().map(|entry| std::fs::read_link(entry.path()).unwrap_or_default());
        Some(targets.map(|target| target.to_string_lossy().into_owned()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_shift_the_fields_of_stat() {
        let stat = "7 (a) R 9 (b) T 1 7 7 0 -1 0 0 0 0 0 30 12 0 0 20 -5 1 0 900";
        let process = Process::parse(7, stat, "Name:\ta\nUid:\t33\t0\t0\t0\n", "a\0\0b c\0").unwrap();
        assert_eq!((process.name.as_str(), process.state()), ("a) R 9 (b", "stopped"));
        assert_eq!((process.stat::<i32>(4), process.stat::<i32>(19)), (1, -5));
        assert_eq!((process.busy_ticks(), process.start_ticks(), process.real_uid()), (42, 900, Some(33)));
        assert_eq!(process.arguments, ["a", "", "b c"]);
    }
}
