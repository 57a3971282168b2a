//! Whether SELinux enforces its policy, now and after a reboot.

use std::path::Path;

use natron_engine::{
    Action, Actor, Context, Findable, Library, Observer, Outcome, Planned, Proposal, Resource, Resources,
};
use natron_engine::{Simulator, fail};
use natron_host::View;
use natron_host::fs::{Attributes, Links};
use natron_model::{CallResult, FromArgument, MinionView, ResourceId, Undo, arguments};
use natron_value::{Map, Value, map};

use crate::file::actions::WriteFile;

const CONFIG: &str = "/etc/selinux/config";

pub fn register(library: &mut Library) {
    library.functions.add(getenforce).add(getconfig).add(setenforce);
    library.add(mode);
    library.watch::<RunningMode>();
}

arguments! {
    /// Sets SELinux's mode, now and for the next boot.
    struct ModeState for "selinux.mode" {
        /// `enforcing`, `permissive` or `disabled`.
        name: Mode,
    }

    /// Returns the mode that SELinux is in.
    #[nature(read_only, needs_program("semanage"))]
    struct Getenforce for "selinux.getenforce" {}

    /// Returns the mode for the next boot.
    #[nature(read_only, needs_program("semanage"))]
    struct Getconfig for "selinux.getconfig" {}

    /// Sets the mode, now and for the next boot, and returns the one that SELinux is then in.
    #[nature(needs_program("semanage"))]
    struct Setenforce for "selinux.setenforce" {
        /// `enforcing`, `permissive` or `disabled`.
        mode: Mode,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Enforcing,
    Permissive,
    Disabled,
}

impl FromArgument for Mode {
    const EXPECTS: &'static str = "enforcing, permissive or disabled";

    fn from_value(value: Value) -> Result<Mode, String> {
        match String::from_value(value)?.to_lowercase().as_str() {
            "enforcing" | "enforce" | "enforced" | "enabled" | "1" | "on" => Ok(Mode::Enforcing),
            "permissive" | "0" | "off" => Ok(Mode::Permissive),
            "disabled" | "disable" => Ok(Mode::Disabled),
            _ => Err(format!("must be {}", Mode::EXPECTS)),
        }
    }
}

impl Mode {
    pub fn running(view: &View) -> CallResult<Mode> {
        Ok(match view.read_text("/sys/fs/selinux/enforce")?.as_deref().map(str::trim) {
            None => Mode::Disabled,
            Some("0") => Mode::Permissive,
            Some(_) => Mode::Enforcing,
        })
    }

    fn word(self) -> &'static str {
        match self {
            Mode::Enforcing => "Enforcing",
            Mode::Permissive => "Permissive",
            Mode::Disabled => "Disabled",
        }
    }

    /// The nearest that a running kernel can come to `wanted`. Only a reboot turns SELinux on or off.
    fn towards(self, wanted: Mode) -> Mode {
        match (self, wanted) {
            (Mode::Disabled, _) => Mode::Disabled,
            (_, Mode::Enforcing) => Mode::Enforcing,
            _ => Mode::Permissive,
        }
    }
}

fn setting(line: &str) -> Option<&str> {
    line.trim().strip_prefix("SELINUX=")
}

fn configured(config: &str) -> Option<Mode> {
    Mode::from_value(config.lines().find_map(setting)?.trim().into()).ok()
}

fn with_mode(config: &str, mode: Mode) -> String {
    let wanted = format!("SELINUX={}", mode.word().to_lowercase());
    let mut lines: Vec<&str> = config.lines().map(|line| setting(line).map_or(line, |_| &wanted)).collect();
    if !lines.contains(&wanted.as_str()) {
        lines.push(&wanted);
    }
    lines.join("\n") + "\n"
}

/// The mode of the running kernel.
struct RunningMode;

impl Resource for RunningMode {
    type State = Mode;

    fn id(&self) -> ResourceId {
        ResourceId::new("selinux", "mode")
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Mode>> {
        Mode::running(view).map(Some)
    }

    fn describe(_: &View, mode: &Mode) -> Map {
        map! { "mode" => mode.word() }
    }
}

struct SetMode(Mode);

impl SetMode {
    fn argument(&self) -> &'static str {
        if self.0 == Mode::Enforcing { "1" } else { "0" }
    }
}

impl Action for SetMode {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(RunningMode)
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.set(&RunningMode, self.0);
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        actor.host.run_tool("setenforce", &[self.argument()])?;
        Ok(())
    }
}

fn mode(state: Observer<'_>, args: ModeState) -> Planned<'_> {
    let wanted = args.name;
    let word = wanted.word();
    let proposal = state.propose(|state| {
        let running = state.current(&RunningMode)?.unwrap_or(Mode::Disabled);
        let reached = running.towards(wanted);
        let config = match state.disk().read_for_edit(Path::new(CONFIG))? {
            Some(config) => String::from_utf8(config)?,
            None if running == Mode::Disabled && wanted == running => "SELINUX=disabled".to_owned(),
            None => return fail(format!("Could not read SELinux config file: {CONFIG} does not exist")),
        };
        let at_boot = configured(&config);
        let needs_reboot = format!("Failed to set SELinux to {word} mode: it is disabled until the next boot");
        if reached == running && at_boot == Some(wanted) {
            return match wanted {
                _ if running == wanted => Ok(Proposal::nothing(format!("SELinux is already in {word} mode"))),
                Mode::Disabled => Ok(Proposal::nothing("SELinux is permissive, and will be disabled at the next boot")),
                _ => fail(needs_reboot),
            };
        }
        let old = if running == wanted { at_boot.map(Mode::word) } else { Some(running.word()) };
        let changes = map! { "old" => old, "new" => word };
        let done = match reached == wanted || wanted == Mode::Disabled {
            true => Outcome::changed(format!("SELinux has been set to {word} mode"), changes.clone()),
            false => Outcome::failed(needs_reboot).with_changes(map! { "config" => word }),
        };
        let content = with_mode(&config, wanted).into();
        let write = WriteFile { path: CONFIG.into(), content, attributes: Attributes::KEEP, links: Links::Follow };
        let proposal = Proposal::pending(format!("SELinux mode is set to be changed to {word}"), changes);
        let proposal = proposal.then_all((reached != running).then_some(SetMode(reached)));
        Ok(proposal.then_all((at_boot != Some(wanted)).then_some(write)).done(done))
    });
    Ok(proposal.about(&RunningMode))
}

fn getenforce(context: &Context, _: Getenforce) -> CallResult<&'static str> {
    Mode::running(&context.host).map(Mode::word)
}

fn getconfig(context: &Context, _: Getconfig) -> CallResult<Option<&'static str>> {
    Ok(context.host.read_text(CONFIG)?.and_then(|config| configured(&config)).map(Mode::word))
}

fn setenforce(context: &Context, args: Setenforce) -> CallResult<&'static str> {
    let host = &context.host;
    let Some(config) = host.read_text(CONFIG)? else {
        return fail(format!("Could not read SELinux config file: {CONFIG} does not exist"));
    };
    let reached = Mode::running(host)?.towards(args.mode);
    if reached != Mode::Disabled {
        host.run_tool("setenforce", &[SetMode(reached).argument()])?;
    }
    host.write_file(CONFIG, with_mode(&config, args.mode).as_bytes(), Attributes::KEEP)?;
    Ok(reached.word())
}

impl Findable for RunningMode {
    const KIND: &'static str = "selinux";

    fn find(_: &ResourceId, _: &View, _: MinionView<'_>) -> Option<RunningMode> {
        Some(RunningMode)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_mode_changes_in_the_config() {
        let config = "SELINUX=permissive\n# SELINUX= can be enforcing\nSELINUXTYPE=targeted";
        assert_eq!(configured(config), Some(Mode::Permissive));
        assert_eq!(with_mode(config, Mode::Enforcing), config.replace("=permissive", "=enforcing") + "\n");
        assert_eq!(configured(&with_mode("", Mode::Disabled)), Some(Mode::Disabled));
    }
}
