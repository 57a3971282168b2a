//! `system.reboot` and its kin, which stop or restart the machine.

use natron_engine::{Context, Library};
use natron_host::Command;
use natron_model::{CallResult, Returned, arguments};

use crate::support::fields::operand;

pub fn register(library: &mut Library) {
    library
        .functions
        .add(|context, args: Reboot| shut_down(context, "-r", args.at_time))
        .add(|context, args: Shutdown| shut_down(context, "-h", args.at_time))
        .add(|context, Halt {}| run(context, Command::new("halt")))
        .add(|context, Poweroff {}| run(context, Command::new("poweroff")))
        .add(|context, args: Init| run(context, Command::new("init").arg(operand("runlevel", &args.runlevel)?)));
}

arguments! {
    /// Restarts the machine. Without a delay, the job may end before it has answered.
    struct Reboot for "system.reboot" {
        /// Minutes to wait, or a time as `shutdown` takes it.
        at_time: Option<String>,
    }

    /// Shuts the machine down.
    struct Shutdown for "system.shutdown" {
        /// Minutes to wait, or a time as `shutdown` takes it.
        at_time: Option<String>,
    }

    /// Halts the machine.
    struct Halt for "system.halt" {}

    /// Switches the machine off.
    struct Poweroff for "system.poweroff" {}

    /// Changes the runlevel.
    struct Init for "system.init" {
        /// The runlevel.
        runlevel: String,
    }
}

fn shut_down(context: &Context, mode: &str, time: Option<String>) -> CallResult {
    let time = time.as_deref().filter(|time| !matches!(*time, "" | "0" | "False")).unwrap_or("now");
    run(context, Command::new("shutdown").args([mode, operand("time", time)?]))
}

fn run(context: &Context, command: Command) -> CallResult {
    let output = context.host.run(&command.merge_stderr(true))?;
    Ok(Returned { value: output.stdout.trim_end().into(), retcode: output.code })
}
