//! The executables that can be sent to hosts, at most one for each type of CPU.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use natron_model::{ContentHash, OneOrMany};

use super::Settings;

/// The packages' static build, and what `cargo install` leaves.
const NAMES_BESIDE_PROGRAM: [&str; 2] = ["agent", "natron-minion"];

pub struct Agents(Vec<Agent>);

pub struct Agent {
    pub path: PathBuf,
    /// Open since the start, so that an upgrade in mid-job changes nothing.
    pub file: File,
    pub size: u64,
    pub hash: ContentHash,
    cpu: &'static str,
}

impl Agents {
    /// Those that the operator names come before the one beside this program.
    pub fn find(settings: &Settings, data_dir: &Path) -> anyhow::Result<Agents> {
        let mut paths: Vec<PathBuf> = settings.get("ssh_agent_files")?.map_or_else(Vec::new, |OneOrMany(paths)| paths);
        let program = std::env::current_exe()?;
        paths.extend(NAMES_BESIDE_PROGRAM.into_iter().map(|name| program.with_file_name(name)).find(|it| it.is_file()));
        if paths.is_empty() {
            bail!("there is no `agent` or `natron-minion` beside {}; name one with --agent", program.display());
        }
        let open =
            |path: &PathBuf| Agent::open(path, data_dir).with_context(|| format!("the agent {}", path.display()));
        paths.iter().map(open).collect::<Result<_, _>>().map(Agents)
    }

    /// `kernel` and `machine` are what `uname` says.
    pub fn for_host(&self, kernel: &str, machine: &str) -> anyhow::Result<&Agent> {
        if kernel != "Linux" {
            bail!("The host runs {kernel}, and Natron only on Linux. Only --raw works there");
        }
        let cpu = match machine {
            "i386" | "i486" | "i586" => "i686",
            _ if machine.starts_with("armv") => "arm",
            _ => machine,
        };
        self.0.iter().find(|agent| agent.cpu == cpu).with_context(|| {
            let known = self.0.iter().map(|agent| agent.cpu).collect::<Vec<_>>().join(", ");
            format!(
                "The host's CPU type is {machine}, and there is an agent only for {known}. Name one for {machine} with \
                 --agent or `ssh_agent_files`"
            )
        })
    }
}

impl Agent {
    fn open(path: &Path, data_dir: &Path) -> anyhow::Result<Agent> {
        let file = File::open(path)?;
        let mut header = [0; 20];
        let cpu = file.read_exact_at(&mut header, 0).ok().and_then(|()| cpu_of(&header));
        let cpu = cpu.context("it is not a Linux executable for a known type of CPU")?;
        let note = data_dir.join(format!("agent-{}", ContentHash::of(path.as_os_str().as_encoded_bytes())));
        let hash = remembered_hash(&file, &note)?;
        Ok(Agent { path: path.to_owned(), size: file.metadata()?.len(), file, hash, cpu })
    }
}

/// `uname`'s name for the CPU of an ELF file.
fn cpu_of(header: &[u8; 20]) -> Option<&'static str> {
    let &[0x7f, b'E', b'L', b'F', _class, byte_order, .., first, second] = header else { return None };
    let is_little_endian = byte_order == 1;
    let machine = if is_little_endian { u16::from_le_bytes } else { u16::from_be_bytes }([first, second]);
    Some(match machine {
        3 => "i686",
        21 if is_little_endian => "ppc64le",
        21 => "ppc64",
        22 => "s390x",
        40 => "arm",
        62 => "x86_64",
        183 => "aarch64",
        243 => "riscv64",
        258 => "loongarch64",
        _ => return None,
    })
}

/// Hashing would be much of a short job's time, so `note` keeps the hash for as long as the file is the same.
fn remembered_hash(mut file: &File, note: &Path) -> io::Result<ContentHash> {
    let found = file.metadata()?;
    let version = format!("{:?}", (found.dev(), found.ino(), found.len(), found.ctime(), found.ctime_nsec()));
    let noted = std::fs::read(note).unwrap_or_default();
    if let Some(hash) = noted.strip_prefix(version.as_bytes()).and_then(|hash| hash.try_into().ok()) {
        return Ok(ContentHash(hash));
    }
    let mut content = Vec::new();
    file.read_to_end(&mut content)?;
    let hash = ContentHash::of(&content);
    natron_fs::write_whole(note, &[version.as_bytes(), &hash.0].concat())?;
    Ok(hash)
}
