//! What is in a lab's folder: the master's config, the sample tree, and a config folder per minion.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use include_dir::{Dir, include_dir};
use natron_value::{Map, map, yaml};

static SAMPLE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../srv");

/// Marks a folder as a lab's, so that no real master's config is ever overwritten.
const HEADER: &str = "# Written by natron-lab at each start. Put your own settings in master.d/ or minion.d/.\n";

pub struct Layout {
    /// Each minion's config folder.
    pub minions: Vec<PathBuf>,
}

impl Layout {
    /// An earlier lab's keys, history and edits to the tree are kept.
    pub fn write(dir: &Path, count: usize) -> anyhow::Result<Layout> {
        if fs::read(dir.join("master")).is_ok_and(|config| !config.starts_with(HEADER.as_bytes())) {
            bail!("it holds a file `master` that natron-lab did not write");
        }
        let (port, tree) = (free_port()?, dir.join("srv"));
        if !tree.exists() {
            fs::create_dir_all(&tree)?;
            SAMPLE.extract(&tree)?;
        }
        let roots = |name| map! { "base" => vec![tree.join(name)] };
        let mut master = map! { "interface" => "127.0.0.1", "ret_port" => port, "auto_accept" => true };
        master.update(&map! { "file_roots" => roots("salt"), "pillar_roots" => roots("pillar") });
        write_config(dir, "master", master)?;

        let minion = |number: usize| -> anyhow::Result<PathBuf> {
            // Every third one is a database server: web1, web2, db1, web3.
            let (role, serial) =
                if number.is_multiple_of(3) { ("db", number / 3) } else { ("web", number - number / 3) };
            let folder = dir.join(format!("minions/{role}{serial}"));
            let grains = map! { "role" => role, "lab_dir" => folder.join("host") };
            let id = format!("{role}{serial}");
            write_config(
                &folder,
                "minion",
                map! { "id" => id, "master" => "127.0.0.1", "master_port" => port, "grains" => grains },
            )?;
            Ok(folder)
        };
        Ok(Layout { minions: (1..=count).map(minion).collect::<Result<_, _>>()? })
    }
}

fn write_config(folder: &Path, name: &str, mut settings: Map) -> std::io::Result<()> {
    settings.insert("root_dir", folder);
    fs::create_dir_all(folder)?;
    fs::write(folder.join(name), HEADER.to_owned() + &yaml::dump(&settings.into(), &yaml::Style::default()))
}

/// From below the kernel's range for outgoing connections, so that none takes it before the master does.
fn free_port() -> anyhow::Result<u16> {
    let mut candidates = std::iter::repeat_with(|| fastrand::u16(10_000..32_000)).take(100);
    candidates.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).context("no port is free on loopback")
}
