//! What beacons measure without calling a function, so that `disable_modules` and a tree's own `ps` do not bear on it.

use std::collections::{BTreeSet, HashSet};

use natron_host::View;
use natron_model::{CallError, CallResult};
use natron_value::Value;

use crate::ps::{self, Process};
use crate::support::procfs;
pub use crate::x509::summary::{CertificateSummary, summarise_certificate};

/// Over 1, 5 and 15 minutes.
pub fn load_averages(view: &View) -> CallResult<[f64; 3]> {
    let text = procfs::read(view, "/proc/loadavg")?;
    let figures: Vec<f64> = text.split_whitespace().map_while(|word| word.parse().ok()).collect();
    figures.first_chunk().copied().ok_or_else(|| CallError::failed("/proc/loadavg does not have three averages"))
}

pub fn memory_percent(view: &View) -> CallResult<f64> {
    ps::memory_percent(view)
}

pub fn mount_points(view: &View) -> CallResult<BTreeSet<String>> {
    let partitions = ps::partitions(view, true)?;
    Ok(partitions.iter().filter_map(|partition| partition.get_str("mountpoint")).map(str::to_owned).collect())
}

pub fn disk_percent(mount_point: &str) -> CallResult<f64> {
    Ok(ps::disk_usage(mount_point)?.get("percent").and_then(Value::as_number).unwrap_or_default())
}

/// A zombie has ended, and does not count.
pub fn process_names(view: &View) -> CallResult<HashSet<String>> {
    Ok(Process::all(view)?.filter(|process| process.state() != "zombie").map(|process| process.name).collect())
}
