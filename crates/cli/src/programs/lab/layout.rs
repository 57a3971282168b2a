//! What is in a lab's folder: the master's config, the sample tree, and a config folder per minion.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use include_dir::{Dir, include_dir};
use natron_value::{Map, Value, map, yaml};
use nix::sys::statvfs::statvfs;
use tempfile::TempDir;

static SAMPLE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../srv");

const SHARED_MEMORY: &str = "/dev/shm";
/// What a minion's folder takes after the tour, with a margin.
const MINION_BYTES: u128 = 128 << 10;

/// Marks a folder as a lab's, so that no real master's config is ever overwritten.
const HEADER: &str = "# Written by natron-lab at each start. Put your own settings in master.d/ or minion.d/.\n";

/// Returns the settings that lead a minion to this master. An earlier lab's keys, history and edits to the tree are kept.
pub fn write_master(dir: &Path, has_console: bool) -> anyhow::Result<Map> {
    if fs::read(dir.join("master")).is_ok_and(|config| !config.starts_with(HEADER.as_bytes())) {
        bail!("it holds a file `master` that natron-lab did not write");
    }
    let port = free_port(None)?;
    let tree = dir.join("srv");
    if !tree.exists() {
        natron_fs::make_folders(&tree)?;
        SAMPLE.extract(&tree)?;
    }
    let roots = |name| map! { "base" => vec![tree.join(name)] };
    let mut master = map! { "interface" => "127.0.0.1", "ret_port" => port, "auto_accept" => true };
    master.update(&map! { "file_roots" => roots("salt"), "pillar_roots" => roots("pillar") });
    if has_console {
        let api = map! { "host" => "127.0.0.1", "port" => free_port(Some(port))?, "disable_ssl" => true };
        master.insert("rest_cherrypy", api);
    }
    write_config(dir, "master", master)?;
    Ok(map! { "master" => "127.0.0.1", "master_port" => port })
}

/// For each of `masters`, the settings of a minion that knows them all and tries that one first.
pub fn ways_to(masters: &[String]) -> Vec<Map> {
    let from = |first| masters.iter().cycle().skip(first).take(masters.len()).collect::<Value>();
    (0..masters.len()).map(|first| map! { "master" => from(first) }).collect()
}

/// Returns each minion's config folder. An equal share of them gets each of the `ways` to a master.
pub fn write_minions(dir: &Path, count: usize, ways: &[Map]) -> anyhow::Result<Vec<PathBuf>> {
    let minion = |number: usize| -> anyhow::Result<PathBuf> {
        // Every third one is a database server: web1, web2, db1, web3.
        let (role, serial) = if number.is_multiple_of(3) { ("db", number / 3) } else { ("web", number - number / 3) };
        let id = format!("{role}{serial}");
        let folder = dir.join(&id);
        let mut settings = map! { "id" => id };
        settings.update(&ways[(number - 1) * ways.len() / count]);
        settings.insert("grains", map! { "role" => role, "lab_dir" => folder.join("host") });
        write_config(&folder, "minion", settings).with_context(|| format!("cannot set up {}", folder.display()))?;
        Ok(folder)
    };
    (1..=count).map(minion).collect()
}

/// A temporary folder in memory, if there is room. Real minions each have a disk, and do not queue for one.
pub fn folder_in_memory(minions: usize) -> Option<TempDir> {
    let space = statvfs(SHARED_MEMORY).ok()?;
    let has_room = space.blocks_available() as u128 * space.fragment_size() as u128 >= minions as u128 * MINION_BYTES;
    has_room.then(|| tempfile::Builder::new().prefix("natron-lab-").tempdir_in(SHARED_MEMORY).ok())?
}

fn write_config(folder: &Path, name: &str, mut settings: Map) -> std::io::Result<()> {
    settings.insert("root_dir", folder);
    natron_fs::make_folders(folder)?;
    natron_fs::write(folder.join(name), HEADER.to_owned() + &yaml::dump(&settings.into(), &yaml::Style::default()))
}

/// From below the kernel's range for outgoing connections, so that none takes it before the master does.
fn free_port(taken: Option<u16>) -> anyhow::Result<u16> {
    let mut candidates = std::iter::repeat_with(|| fastrand::u16(10_000..32_000)).take(100);
    let is_free = |port: &u16| Some(*port) != taken && TcpListener::bind(("127.0.0.1", *port)).is_ok();
    candidates.find(is_free).context("no port is free on loopback")
}
