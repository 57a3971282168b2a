//! `system.reboot` and its kin, which stop or restart the machine.

use std::sync::atomic::{AtomicBool, Ordering};

use natron_engine::{
    Action, Actor, Context, Library, Observer, Outcome, Planned, Proposal, Resources, Simulator, fail,
};
use natron_host::{Command, Host, View};
use natron_model::{Call, CallResult, ResourceId, ResourceState, Returned, Undo, arguments};
use natron_value::{Map, map};

use crate::support::fields::operand;

pub fn register(library: &mut Library) {
    library.add(reboot_state);
    library
        .functions
        .add(reboot)
        .add(|context, args: Shutdown| shut_down(context, "-h", args.at_time))
        .add(|context, Halt {}| run(context, Command::new("halt")))
        .add(|context, Poweroff {}| run(context, Command::new("poweroff")))
        .add(|context, args: Init| run(context, Command::new("init").arg(operand("runlevel", &args.runlevel)?)));
}

arguments! {
    /// Restarts the machine. Without a delay, it waits until the job is otherwise done, and the job answers once the
    /// machine is back.
    struct Reboot for "system.reboot" {
        /// Minutes to wait, or a time as `shutdown` takes it.
        at_time: Option<String>,
    }

    /// Restarts the machine once the rest of the run is done. The job answers when the machine is back.
    /// Give it a requisite such as `onchanges`, or a guard, or every run restarts the machine.
    #[unsupported(message, timeout, force_close, in_seconds, only_on_pending_reboot)]
    struct RebootState for "system.reboot" {
        /// Any text.
        name: String,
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

/// Lets a job put off a reboot until it has nothing else to do. Each run of a host has one.
#[derive(Default)]
pub struct DeferredReboot {
    is_allowed: AtomicBool,
    is_asked_for: AtomicBool,
}

impl DeferredReboot {
    pub fn allow(view: &View) {
        view.slot::<DeferredReboot>().is_allowed.store(true, Ordering::SeqCst);
    }

    /// Whether one was asked for. It then falls to the caller.
    pub fn take(view: &View) -> bool {
        view.slot::<DeferredReboot>().is_asked_for.swap(false, Ordering::SeqCst)
    }

    /// Returns once the machine has been told to restart.
    pub fn carry_out(host: &Host) -> CallResult<()> {
        host.run(&Command::new("shutdown").args(["-r", "now"]))?.checked()?;
        Ok(())
    }
}

fn reboot(context: &Context, Reboot { at_time }: Reboot) -> CallResult {
    let deferred = context.host.slot::<DeferredReboot>();
    if time_of(at_time.as_deref()) == "now" && deferred.is_allowed.load(Ordering::SeqCst) {
        deferred.is_asked_for.store(true, Ordering::SeqCst);
        return Ok(Returned { value: "".into(), retcode: 0 });
    }
    shut_down(context, "-r", at_time)
}

fn reboot_state(_: Observer<'_>, RebootState { name }: RebootState) -> Planned<'_> {
    let changes = map! { "reboot" => name };
    let proposal = Proposal::pending("The host is set to reboot when the run has ended", changes.clone());
    let done = Outcome::changed("The host reboots when the run has ended", changes);
    Ok(proposal.then(AskForReboot).done(done).about_nothing())
}

struct AskForReboot;

impl Action for AskForReboot {
    type Output = ();

    /// It has yet to happen, so `apply` records it.
    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::impossible("a reboot cannot be taken back")
    }

    /// The later states run before it.
    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let returned = actor.call(&Call::new("system.reboot"))?;
        if returned.retcode != 0 {
            return fail(returned.value.to_string());
        }
        actor.record(ResourceId::new("reboot", "host"), ResourceState::Absent, ResourceState::Present(Map::new()));
        Ok(())
    }
}

fn time_of(given: Option<&str>) -> &str {
    given.filter(|time| !matches!(*time, "" | "0" | "False")).unwrap_or("now")
}

fn shut_down(context: &Context, mode: &str, time: Option<String>) -> CallResult {
    run(context, Command::new("shutdown").args([mode, operand("time", time_of(time.as_deref()))?]))
}

fn run(context: &Context, command: Command) -> CallResult {
    let output = context.host.run(&command.merge_stderr(true))?;
    Ok(Returned { value: output.stdout.trim_end().into(), retcode: output.code })
}
