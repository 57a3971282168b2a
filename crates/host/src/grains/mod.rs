//! The facts about a machine that trees branch on, under Salt's names.
//!
//! They come from `/proc`, `/sys` and `/etc`, never from the network, so that no name server can delay a start.
//! A source that cannot be read leaves its grains out.

mod distribution;
mod hardware;
mod names;
mod software;
mod virtualisation;

use std::fs;
use std::path::{Path, PathBuf};

use natron_value::{Map, map};

pub use names::fqdn;

/// Reads the core grains.
pub fn detect() -> Map {
    let root = Root(Path::new("/"));
    let mut grains = kernel();
    let cpuarch = grains.get_str("cpuarch").unwrap_or_default().to_owned();
    let parts = [
        distribution::grains(root, &cpuarch),
        hardware::grains(root),
        virtualisation::grains(root, virtualisation::hypervisor_signature().as_deref()),
        names::grains(root),
        software::grains(root),
    ];
    parts.iter().for_each(|part| grains.update(part));
    grains
}

fn kernel() -> Map {
    let Ok(uname) = nix::sys::utsname::uname() else { return Map::new() };
    let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
    map! {
        "kernel" => text(uname.sysname()),
        "nodename" => text(uname.nodename()),
        "kernelrelease" => text(uname.release()),
        "kernelversion" => text(uname.version()),
        "cpuarch" => text(uname.machine()),
    }
}

/// The top of the file system that is read. Tests use a folder of samples.
#[derive(Clone, Copy)]
struct Root<'a>(&'a Path);

impl Root<'_> {
    fn path(self, path: &str) -> PathBuf {
        self.0.join(path.trim_start_matches('/'))
    }

    fn has(self, path: &str) -> bool {
        self.path(path).exists()
    }

    /// A file's text without the white space, NULs or byte-order mark around it.
    fn read(self, path: &str) -> Option<String> {
        let bytes = fs::read(self.path(path)).ok()?;
        let is_padding = |c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}';
        Some(String::from_utf8_lossy(&bytes).trim_matches(is_padding).to_owned())
    }

    /// Empty if the file cannot be read.
    fn text(self, path: &str) -> String {
        self.read(path).unwrap_or_default()
    }

    /// The names in a folder, sorted.
    fn list(self, path: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(path)).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads a file system that holds only `files`.
    pub(super) fn sample<T>(files: &[(&str, &str)], read: impl FnOnce(Root) -> T) -> T {
        let folder = tempfile::tempdir().unwrap();
        let root = Root(folder.path());
        for (path, text) in files {
            fs::create_dir_all(root.path(path).parent().unwrap()).unwrap();
            fs::write(root.path(path), text).unwrap();
        }
        read(root)
    }

    /// The values of some grains on one line.
    pub(super) fn show(grains: &Map, names: &str) -> String {
        let value = |name| grains.get(name).map_or("-".to_owned(), ToString::to_string);
        names.split(' ').map(value).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn this_machine_has_the_grains_that_formulas_use() {
        let grains = detect();
        let used = "os os_family osfullname oscodename osarch kernel kernelrelease cpuarch fqdn host domain init \
                    pythonversion mem_total swap_total num_cpus ipv4 ipv6 ip4_interfaces virtual";
        let missing: Vec<_> = used.split(' ').filter(|name| !grains.contains_key(*name)).collect();
        assert_eq!(missing, [""; 0]);
    }
}
