//! Giving a daemon's memory back while it has nothing to do.
//!
//! A job leaves freed blocks in the allocator, and much of the program mapped, since the kernel maps far more than the
//! pages that were touched. The program's pages stay in the kernel's cache, from where the next job maps them again.
#![allow(unsafe_code)]

use std::ops::Range;
use std::time::Duration;

use nix::libc;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// A process that takes less processor time than this between two looks is idle.
const IDLE_WORK: Duration = Duration::from_millis(10);

/// Call [`IdleMemory::look`] every [`IdleMemory::INTERVAL`].
pub struct IdleMemory {
    /// The processor time at the last look.
    worked: Duration,
    /// The page faults by the time that memory was last given back.
    faults: i64,
}

impl IdleMemory {
    pub const INTERVAL: Duration = Duration::from_secs(2);
    /// Heartbeats touch fewer pages than this, and would only touch them again.
    const FAULTS_OF_WORK: i64 = 64;

    pub fn start() -> IdleMemory {
        // Left to itself, the C library keeps up to 64 MiB at the end of each thread's heap, out of a trim's reach.
        // SAFETY: these only set limits of the allocator, under its own lock.
        #[cfg(target_env = "gnu")]
        unsafe {
            libc::mallopt(libc::M_TRIM_THRESHOLD, 256 << 10);
            libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        }
        IdleMemory { worked: Duration::ZERO, faults: 0 }
    }

    pub fn look(&mut self) {
        let (worked, faults) = usage();
        let is_idle = worked.saturating_sub(self.worked) < IDLE_WORK;
        if is_idle && faults - self.faults > Self::FAULTS_OF_WORK {
            give_back();
            self.faults = usage().1;
        }
        self.worked = usage().0;
    }
}

/// The process's processor time and page faults so far.
fn usage() -> (Duration, i64) {
    let Ok(usage) = getrusage(UsageWho::RUSAGE_SELF) else { return Default::default() };
    let microseconds = (usage.user_time() + usage.system_time()).num_microseconds();
    #[allow(clippy::useless_conversion, reason = "it is narrower on some machines")]
    let faults = i64::from(usage.minor_page_faults());
    (Duration::from_micros(microseconds.unsigned_abs()), faults)
}

fn give_back() {
    // SAFETY: it only releases pages that the allocator holds free.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
    let mappings = std::fs::read_to_string("/proc/self/smaps").unwrap_or_default();
    for range in unwritten_parts(&mappings, (give_back as fn() as *const ()).addr()) {
        // SAFETY: the range is a part of the program's own file, which stays mapped for good. None of its pages was ever
        // written to, and none can be, so each comes back with the same content.
        unsafe { libc::madvise(std::ptr::without_provenance_mut(range.start), range.len(), libc::MADV_DONTNEED) };
    }
}

/// The read-only mappings of the file that holds `address`, without those that were written to before they became so.
fn unwritten_parts(smaps: &str, address: usize) -> Vec<Range<usize>> {
    let mut read_only = Vec::new();
    let mut current = None;
    for line in smaps.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [range, access, _, device, inode, ..] if !range.ends_with(':') => {
                let is_wanted = !access.contains('w') && inode != "0";
                current = range_in(range).filter(|_| is_wanted).map(|range| (range, (device, inode)));
            }
            ["Anonymous:", kilobytes, _] if kilobytes != "0" => current = None,
            ["Swap:", kilobytes, _] => read_only.extend(current.take().filter(|_| kilobytes == "0")),
            _ => {}
        }
    }
    let program = read_only.iter().find(|(range, _)| range.contains(&address)).map(|(_, file)| *file);
    read_only.into_iter().filter(|(_, file)| Some(*file) == program).map(|(range, _)| range).collect()
}

fn range_in(text: &str) -> Option<Range<usize>> {
    let (start, end) = text.split_once('-')?;
    Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_programs_unwritten_pages_are_given_back() {
        let mapping = |range, access, inode, anonymous, swap| {
            format!(
                "{range} {access} 0 fe:00 {inode} /a b\nAnonymous: {anonymous} kB\nSwap: {swap} kB\nVmFlags: rd mr mw me sd\n"
            )
        };
        let smaps = [
            mapping("10-20", "r--p", 7, 0, 0),
            mapping("20-30", "r-xp", 7, 0, 0),
            // The tables of addresses, which the loader has filled in. They may have been swapped out since.
            mapping("30-40", "r--p", 7, 8, 0),
            mapping("40-50", "r--p", 7, 0, 8),
            mapping("50-60", "rw-p", 7, 0, 0),
            mapping("60-70", "r-xp", 9, 0, 0),
            mapping("70-80", "r--p", 0, 0, 0),
        ];
        assert_eq!(unwritten_parts(&smaps.concat(), 0x25), [0x10..0x20, 0x20..0x30]);
        assert_eq!(unwritten_parts(&smaps.concat(), 0x35), []);
    }
}
