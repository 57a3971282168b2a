//! `natron-lab`: a real master and real minions on loopback, in one folder.

mod layout;
mod processes;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use clap::Parser;
use natron_bus::client::ClientReply;
use natron_config::MasterConfig;
use natron_model::Call;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use self::layout::Layout;
use self::processes::{Processes, own_program};
use crate::exit::Exit;
use crate::master_socket;

const START_TIME: Duration = Duration::from_secs(120);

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

    /// Skip the tour, and stay up for `natron -c DIR ...` until Ctrl-C
    #[arg(long)]
    keep: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let temporary;
    let dir = match arguments.dir {
        Some(dir) => std::path::absolute(dir)?,
        None => {
            temporary = tempfile::Builder::new().prefix("natron-lab-").tempdir()?;
            temporary.path().to_owned()
        }
    };
    let layout =
        Layout::write(&dir, arguments.minions.get()).with_context(|| format!("cannot set up {}", dir.display()))?;
    let config = MasterConfig::load(&dir)?;

    let mut processes = Processes::default();
    processes.start("master", &dir)?;
    let started = Instant::now();
    let wait_for = |processes: &mut Processes, count: usize| {
        while connected(&config).is_none_or(|connected| connected < count) {
            processes.check()?;
            if stop.load(Ordering::Relaxed) || started.elapsed() > START_TIME {
                bail!("the lab did not come up; the logs are in {}", dir.display());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    };
    wait_for(&mut processes, 0)?;
    layout.minions.iter().try_for_each(|minion| processes.start("minion", minion))?;
    wait_for(&mut processes, layout.minions.len())?;

    say(&format!(
        "ready: a master and {} minions. Try: natron -c {} '*' test.ping",
        layout.minions.len(),
        dir.display()
    ));
    if !arguments.keep {
        return tour(&dir);
    }
    while !stop.load(Ordering::Relaxed) {
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(Exit::Succeeded)
}

/// How many minions are connected, or `None` while the master does not answer.
fn connected(config: &MasterConfig) -> Option<usize> {
    match master_socket::send(config, &master_socket::runner(Call::new("manage.up"))).ok()?.expect().ok()? {
        ClientReply::Returned(outcome) => Some(outcome.value.as_list()?.len()),
        _ => None,
    }
}

fn tour(dir: &Path) -> anyhow::Result<Exit> {
    let stops: [(&str, &[&str]); 4] = [
        ("Every minion answers.", &["*", "test.ping"]),
        ("Grains describe each minion.", &["*", "grains.item", "os", "role"]),
        ("The web servers get their files.", &["-G", "role:web", "state.apply", "lab"]),
        ("The second run changes nothing.", &["-G", "role:web", "state.apply", "lab", "--state-output=terse"]),
    ];
    for (caption, words) in stops {
        say(&format!("\n# {caption}\n$ natron {}", words.join(" ").replace('*', "'*'")));
        if !own_program("client", dir).args(words).status()?.success() {
            return Ok(Exit::Failed);
        }
    }
    Ok(Exit::Succeeded)
}

fn say(text: &str) {
    let _ = writeln!(std::io::stdout(), "{text}");
}
