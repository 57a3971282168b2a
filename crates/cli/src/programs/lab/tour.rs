//! The commands that `natron-lab` shows when it is not told to stay up.

use std::io::Write;
use std::path::Path;

use super::processes::own_program;
use super::say;
use crate::exit::Exit;

struct Stop {
    caption: &'static str,
    /// It has no quotes, and `*` is the only character that a shell would need them for.
    command: &'static str,
    succeeds: bool,
}

const fn passes(caption: &'static str, command: &'static str) -> Stop {
    Stop { caption, command, succeeds: true }
}

const fn fails(caption: &'static str, command: &'static str) -> Stop {
    Stop { caption, command, succeeds: false }
}

const FIRST_DAY: [Stop; 4] = [
    passes("Every minion answers.", "natron * test.ping"),
    passes("Grains describe each minion.", "natron * grains.item os role"),
    passes("The web servers get their files.", "natron -G role:web state.apply"),
    passes("The second run changes nothing.", "natron -G role:web state.apply --state-output=terse"),
];

const SECOND_DAY: [Stop; 5] = [
    fails("The minion knows that it has drifted.", "natron web1 state.drift"),
    fails("So does the master.", "natron-run fleet.status"),
    passes("A repair runs only what it must.", "natron web1 state.repair --state-output=terse"),
    passes("The history has the diff.", "natron-run history.changes web1 limit=2"),
    fails("An undo brings the edit back, and says that it cannot take back a command.", "natron web1 state.undo"),
];

pub fn show(dir: &Path, minions_dir: &Path) -> anyhow::Result<Exit> {
    if !visit(dir, &FIRST_DAY)? {
        return Ok(Exit::Failed);
    }
    let config = minions_dir.join("web1/host/app/app.conf");
    say(&format!("\n# Somebody edits a file by hand.\n$ echo 'debug = true' >> {}", config.display()));
    writeln!(natron_fs::append(&config)?, "debug = true")?;
    Ok(Exit::succeeded_if(visit(dir, &SECOND_DAY)?))
}

/// Says whether each command ended as it should.
fn visit(dir: &Path, stops: &[Stop]) -> anyhow::Result<bool> {
    for Stop { caption, command, succeeds } in stops {
        say(&format!("\n# {caption}\n$ {}", command.replace('*', "'*'")));
        let mut words = command.split(' ');
        let role = if words.next() == Some("natron-run") { "run" } else { "client" };
        if own_program(role, dir).args(words).status()?.success() != *succeeds {
            return Ok(false);
        }
    }
    Ok(true)
}
