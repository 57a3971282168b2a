//! `natron-lab`: a real master and real minions on loopback, in one folder.

mod layout;
mod packs;
mod processes;
mod tour;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use clap::Parser;
use natron_bus::query::RunnerProgress;
use natron_config::MasterConfig;
use natron_model::Call;
use natron_value::Value;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tempfile::TempDir;

use self::processes::Processes;
use crate::exit::Exit;
use crate::master_socket;

pub use self::packs::{PACK_FLAG, run_pack};

const START_TIME: Duration = Duration::from_secs(120);
const START_TIME_PER_MINION: Duration = Duration::from_millis(50);

/// Starts a master and minions on loopback, applies the sample tree twice, and cleans up. It needs no root.
#[derive(Parser)]
#[command(name = "natron-lab", version)]
pub struct Arguments {
    /// The lab's folder, which is left in place. Without it, a temporary one
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,

    /// How many minions to start
    #[arg(long, value_name = "N", default_value = "3")]
    minions: NonZeroUsize,

    /// The most minions in one process. By default 1 up to 32 minions, and above that what the limit on open files allows
    #[arg(long, value_name = "N")]
    minions_per_process: Option<NonZeroUsize>,

    /// Where the minions' folders go instead of DIR/minions, such as on a tmpfs
    #[arg(long, value_name = "FOLDER", requires = "dir")]
    minions_dir: Option<PathBuf>,

    /// Start only minions, for this master, and stay up. If it is repeated, each minion gets the whole list, and an
    /// equal share of them starts at each master
    #[arg(long = "master", value_name = "HOST:PORT")]
    masters: Vec<String>,

    /// Skip the tour, and stay up for `natron -c DIR ...` and the web console until Ctrl-C
    #[arg(long)]
    keep: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let count = arguments.minions.get();
    let file_limit = packs::file_limit()?;
    let pack_size = packs::size(count, arguments.minions_per_process.map(NonZeroUsize::get), file_limit)?;
    let temporary;
    let dir = match &arguments.dir {
        Some(dir) => std::path::absolute(dir)?,
        None => {
            temporary = tempfile::Builder::new().prefix("natron-lab-").tempdir()?;
            temporary.path().to_owned()
        }
    };
    let in_memory = (arguments.dir.is_none() && pack_size > 1).then(|| layout::folder_in_memory(count)).flatten();
    let minions_dir = match arguments.minions_dir.as_deref().or(in_memory.as_ref().map(TempDir::path)) {
        Some(folder) => std::path::absolute(folder)?,
        None => dir.join("minions"),
    };

    // Declared after the folders, so that the daemons have stopped when those are removed.
    let mut lab = Lab { dir, minions_dir, count, pack_size, processes: Processes::default(), stop };
    if arguments.masters.is_empty() {
        packs::check_master_has_room(count, file_limit)?;
        let config = lab.start_with_master(arguments.keep)?;
        if let Some(link) = arguments.keep.then(|| ask(&config, "console.link")).flatten() {
            say(&format!("console: {link}"));
        }
        say(&format!("ready: a master and {count} minions. Try: natron -c {} '*' test.ping", lab.dir.display()));
        if !arguments.keep {
            return tour::show(&lab.dir, &lab.minions_dir);
        }
    } else {
        lab.start_for(&arguments.masters)?;
        say(&format!("ready: {count} minions are connected"));
    }
    while !lab.stop.load(Ordering::Relaxed) {
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(Exit::Succeeded)
}

struct Lab {
    dir: PathBuf,
    minions_dir: PathBuf,
    count: usize,
    pack_size: usize,
    processes: Processes,
    stop: Arc<AtomicBool>,
}

impl Lab {
    fn start_with_master(&mut self, has_console: bool) -> anyhow::Result<MasterConfig> {
        let way = layout::write_master(&self.dir, has_console)
            .with_context(|| format!("cannot set up {}", self.dir.display()))?;
        let minions = layout::write_minions(&self.minions_dir, self.count, &[way])?;
        let config = MasterConfig::load(&self.dir)?;
        let count = self.count;
        let patience = START_TIME + START_TIME_PER_MINION.mul_f64(count as f64);
        self.processes.start("master", &self.dir)?;
        self.wait_until(patience, |_| connected(&config).is_some())?;
        match self.pack_size {
            1 => minions.iter().try_for_each(|minion| self.processes.start("minion", minion))?,
            _ => self.start_packs(&minions)?,
        }
        self.wait_until(patience, |processes| processes.are_packs_connected() && connected(&config) >= Some(count))?;
        Ok(config)
    }

    /// Waits as long as it takes, since somebody may have to accept the keys.
    fn start_for(&mut self, masters: &[String]) -> anyhow::Result<()> {
        natron_fs::make_folders(&self.dir).with_context(|| format!("cannot set up {}", self.dir.display()))?;
        self.start_packs(&layout::write_minions(&self.minions_dir, self.count, &layout::ways_to(masters))?)?;
        say(&format!("waiting until the minions are accepted; their logs are in {}", self.dir.display()));
        self.wait_until(Duration::MAX, Processes::are_packs_connected)
    }

    fn start_packs(&mut self, minions: &[PathBuf]) -> anyhow::Result<()> {
        minions.chunks(self.pack_size).try_for_each(|pack| self.processes.start_pack(pack, &self.dir))
    }

    fn wait_until(&mut self, patience: Duration, is_ready: impl Fn(&Processes) -> bool) -> anyhow::Result<()> {
        let started = Instant::now();
        while !is_ready(&self.processes) {
            self.processes.check()?;
            if self.stop.load(Ordering::Relaxed) || started.elapsed() > patience {
                bail!("the lab did not come up; the logs are in {}", self.dir.display());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}

/// How many minions are connected, or `None` while the master does not answer.
fn connected(config: &MasterConfig) -> Option<usize> {
    Some(ask(config, "manage.up")?.as_list()?.len())
}

/// A runner's return, if it has succeeded.
fn ask(config: &MasterConfig, runner: &str) -> Option<Value> {
    match master_socket::send(config, master_socket::runner(Call::new(runner))).ok()?.expect().ok()? {
        RunnerProgress::Returned(result, _) if result.retcode == 0 => Some(result.into_value()),
        _ => None,
    }
}

fn say(text: &str) {
    let _ = writeln!(std::io::stdout(), "{text}");
}
