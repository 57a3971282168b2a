//! Sharing the minions out among processes.

use std::io::Write;
use std::path::PathBuf;

use anyhow::ensure;
use natron_minion::DESCRIPTORS_PER_MINION;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// The first argument that makes any of Natron's programs a pack of minions. The log level follows.
pub const PACK_FLAG: &str = "--pack";

/// A lab up to this size gives each minion a process, which can be watched or killed alone.
const SMALL_LAB: usize = 32;

/// Left free in each process, for the connections of jobs and for files that are open a moment.
const SPARE_DESCRIPTORS: u64 = 256;

/// Reads the minions' config folders from standard input, and prints a line when all are connected.
pub fn run_pack() -> anyhow::Result<()> {
    let folders: Vec<PathBuf> = natron_bus::local::read(&mut std::io::stdin())?;
    let most = file_limit()?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)?;
    natron_minion::run_pack(&folders, || drop(writeln!(std::io::stdout(), "connected")))
}

pub fn file_limit() -> nix::Result<u64> {
    getrlimit(Resource::RLIMIT_NOFILE).map(|(_, hard)| hard)
}

/// How many minions each process gets, given the user's wish if there is one.
pub fn size(minions: usize, wish: Option<usize>, file_limit: u64) -> anyhow::Result<usize> {
    let room = file_limit.saturating_sub(SPARE_DESCRIPTORS) / DESCRIPTORS_PER_MINION;
    let room = usize::try_from(room).unwrap_or(usize::MAX).max(1);
    let most = wish.unwrap_or(if minions <= SMALL_LAB { 1 } else { room }).min(minions);
    ensure!(most <= room, "with a limit of {file_limit} open files, a process holds at most {room} minions");
    Ok(minions.div_ceil(minions.div_ceil(most)))
}

/// The master is one process, with a descriptor for each minion.
pub fn check_master_has_room(minions: usize, file_limit: u64) -> anyhow::Result<()> {
    let needed = (minions as u64).saturating_add(SPARE_DESCRIPTORS);
    ensure!(
        minions <= SMALL_LAB || needed <= file_limit,
        "a master of {minions} minions needs {needed} open files, but the limit is {file_limit}; see `ulimit -Hn`"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_lab_takes_as_few_processes_as_the_limit_allows() {
        assert_eq!(size(20, None, 20_000).unwrap(), 1);
        assert_eq!(size(3000, None, 20_000).unwrap(), 3000);
        assert_eq!(size(10_000, None, 20_000).unwrap(), 5000);
        assert_eq!(size(500, None, 1024).unwrap(), 250);
        assert_eq!(size(5, Some(3), 1024).unwrap(), 3);
        assert_eq!(size(5, Some(9000), 1024).unwrap(), 5);
        assert!(size(500, Some(500), 1024).unwrap_err().to_string().contains("at most 256 minions"));
        assert!(check_master_has_room(10_000, 20_000).is_ok() && check_master_has_room(1000, 1024).is_err());
    }
}
