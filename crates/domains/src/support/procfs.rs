//! The kernel's tables in `/proc`.

use std::collections::HashMap;

use natron_host::{HostError, View};
use natron_model::CallResult;

/// A file of `/proc`, which must exist. Names in it need not be UTF-8.
pub fn read(view: &View, path: &str) -> CallResult<String> {
    let content = view.read(path)?.ok_or_else(|| HostError::io(path, std::io::ErrorKind::NotFound))?;
    Ok(String::from_utf8_lossy(&content).into_owned())
}

/// A line's name, and the figures after it.
pub struct Counters {
    pub name: String,
    pub figures: Vec<u64>,
}

impl Counters {
    fn new<'t>(name: &str, words: impl Iterator<Item = &'t str>) -> Counters {
        Counters { name: name.to_owned(), figures: words.map_while(|word| word.parse().ok()).collect() }
    }

    /// A column that this kernel lacks counts as 0.
    pub fn column(&self, index: usize) -> u64 {
        self.figures.get(index).copied().unwrap_or(0)
    }
}

/// The lines of a file such as `stat`, `vmstat`, `meminfo` or `net/dev`, without its headings.
pub fn counters(text: &str) -> Vec<Counters> {
    let row = |line: &str| {
        let (name, rest) = line.rsplit_once(':').or_else(|| line.split_once(' '))?;
        Some(Counters::new(name.trim(), rest.split_whitespace()))
    };
    text.lines().filter_map(row).filter(|row| !row.figures.is_empty()).collect()
}

/// The first figure of each line of a file.
pub fn figures(view: &View, path: &str) -> CallResult<HashMap<String, u64>> {
    Ok(counters(&read(view, path)?).into_iter().map(|row| (row.name.clone(), row.column(0))).collect())
}

/// The lines of `diskstats`. The first two figures are the device's major and minor number.
pub fn disk_counters(text: &str) -> Vec<Counters> {
    let row = |line: &str| {
        let mut words: Vec<&str> = line.split_whitespace().collect();
        let name = (words.len() > 2).then(|| words.remove(2))?;
        Some(Counters::new(name, words.into_iter()))
    };
    text.lines().filter_map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_kernels_counters() {
        let rows = counters("Inter-| Receive\n face |bytes\n  eth0:123456789 7\nMemFree:  20 kB\ncpu  1 2 3\n");
        let found: Vec<_> = rows.iter().map(|row| (row.name.as_str(), row.figures.clone())).collect();
        assert_eq!(found, [("eth0", vec![123_456_789, 7]), ("MemFree", vec![20]), ("cpu", vec![1, 2, 3])]);
        let disks = disk_counters(" 254  0 vda 10 2\n\n");
        assert_eq!((disks[0].name.as_str(), disks[0].column(2), disks[0].column(9)), ("vda", 10, 0));
    }
}
