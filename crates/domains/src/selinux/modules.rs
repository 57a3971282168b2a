//! The modules that the policy is built from.

use std::collections::BTreeMap;
use std::path::Path;

use natron_engine::{Action, Actor, Context, Library, Observer, Outcome, Planned, Proposal, Resource, Resources};
use natron_engine::{Simulator, fail};
use natron_host::fs::HashAlgorithm;
use natron_host::{Host, View};
use natron_model::{CallResult, FromArgument, MinionView, ResourceId, Undo, arguments};
use natron_value::{Map, Value, map};

use super::current;
use crate::support::source::Fetcher;

pub fn register(library: &mut Library) {
    library.functions.add(list_semod).add(getsemod).add(setsemod).add(install_semod).add(remove_semod);
    library.add(module).add(module_install).add(module_remove);
}

arguments! {
    /// Enables, disables, installs or removes a policy module.
    struct ModuleState for "selinux.module" {
        /// The module.
        name: String,
        /// `enabled` or `disabled`.
        module_state: Enabled = "Enabled",
        /// Only `any` is possible, since semodule no longer tells versions.
        version: String = "any",
        /// Whether to install it first.
        install: bool = false,
        /// The file to install it from. The default is the name.
        source: Option<String>,
        /// Whether to remove it.
        remove: bool = false,
    }

    /// Installs a policy module. It does so in every run, and reports a change if the policy then differs.
    #[nature(name_is_source)]
    struct ModuleInstall for "selinux.module_install" {
        /// Its file: a path or a `salt://` URL.
        name: String,
    }

    /// Removes a policy module.
    struct ModuleRemove for "selinux.module_remove" {
        /// The module.
        name: String,
    }

    /// Returns all policy modules.
    #[nature(read_only, needs_program("semodule"))]
    struct ListSemod for "selinux.list_semod" {}

    /// Tells whether a policy module is enabled.
    #[nature(read_only, needs_program("semodule"))]
    struct Getsemod for "selinux.getsemod" {
        /// Its name.
        module: String,
    }

    /// Enables or disables a policy module.
    #[nature(needs_program("semodule"))]
    struct Setsemod for "selinux.setsemod" {
        /// Its name.
        module: String,
        /// `enabled` or `disabled`.
        state: Enabled,
    }

    /// Installs a policy module.
    #[nature(needs_program("semodule"))]
    struct InstallSemod for "selinux.install_semod" {
        /// Its file: a path or a `salt://` URL.
        module_path: String,
    }

    /// Removes a policy module.
    #[nature(needs_program("semodule"))]
    struct RemoveSemod for "selinux.remove_semod" {
        /// Its name.
        module: String,
    }
}

#[derive(Clone, Copy)]
struct Enabled(bool);

impl FromArgument for Enabled {
    const EXPECTS: &'static str = "enabled or disabled";

    fn from_value(value: Value) -> Result<Enabled, String> {
        match String::from_value(value)?.to_lowercase().as_str() {
            "1" | "on" | "yes" | "true" | "enabled" => Ok(Enabled(true)),
            "0" | "off" | "no" | "false" | "disabled" => Ok(Enabled(false)),
            _ => Err("must be enabled or disabled".to_owned()),
        }
    }
}

/// Whether each module is enabled. A line has a priority, a name, a language and perhaps `disabled`.
fn parse(listing: &str) -> BTreeMap<String, bool> {
    let entry =
        |line: &str| Some((line.split_whitespace().nth(1)?.to_owned(), !line.trim_end().ends_with(" disabled")));
    listing.lines().filter(|line| line.starts_with(|c: char| c.is_ascii_digit())).filter_map(entry).collect()
}

fn list(view: &View) -> CallResult<BTreeMap<String, bool>> {
    Ok(parse(&view.query_tool("semodule", &["--list-modules=full"])?))
}

#[derive(Clone)]
struct Module(String);

impl Resource for Module {
    /// Whether it is enabled.
    type State = bool;

    fn id(&self) -> ResourceId {
        ResourceId::new("selinux_module", &self.0)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<bool>> {
        Ok(list(view)?.remove(&self.0))
    }

    fn describe(_: &View, is_enabled: &bool) -> Map {
        map! { "enabled" => *is_enabled }
    }
}

/// The compiled policies, by their checksums. They show whether an installation has changed anything.
struct Policy;

impl Resource for Policy {
    type State = Map;

    fn id(&self) -> ResourceId {
        ResourceId::new("selinux", "policy")
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Map>> {
        let top = Path::new("/etc/selinux");
        let mut checksums = Map::new();
        for folder in view.list_dir(top)?.into_iter().map(|kind| top.join(kind)) {
            let mut files = vec![folder.join("contexts/files/file_contexts")];
            if view.is_dir(folder.join("policy")) {
                files.extend(view.list_dir(folder.join("policy"))?.iter().map(|name| folder.join("policy").join(name)));
            }
            for file in files.iter().filter(|file| view.is_file(file)) {
                checksums.insert(file.as_path(), view.checksum(file, HashAlgorithm::Sha256)?.hex);
            }
        }
        Ok(Some(checksums))
    }

    fn describe(_: &View, checksums: &Map) -> Map {
        checksums.clone()
    }
}

/// Enables a module, disables it, or with `None` removes it.
struct SetModule(Module, Option<bool>);

impl SetModule {
    fn run(&self, host: &Host) -> CallResult<()> {
        let verb = self.1.map_or("remove", |is_enabled| if is_enabled { "enable" } else { "disable" });
        host.run_tool("semodule", &[&format!("--{verb}={}", self.0.0)])?;
        Ok(())
    }
}

impl Action for SetModule {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.0.clone())
    }

    fn undo(&self) -> Undo {
        if self.1.is_some() { Undo::Exact } else { Undo::impossible("no copy of the module is kept") }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        match self.1 {
            Some(is_enabled) => simulator.set(&self.0, is_enabled),
            None => simulator.remove(&self.0),
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)
    }
}

struct Install {
    module: Module,
    source: String,
}

fn install(host: &Host, fetcher: &Fetcher<'_>, source: &str) -> CallResult<()> {
    let path = fetcher.cache(host, &fetcher.find(source)?)?;
    host.run_tool("semodule", &[&format!("--install={}", path.display())])?;
    Ok(())
}

impl Action for Install {
    /// Whether the policy has changed.
    type Output = bool;

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.module.clone()).and(Policy)
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("no copy is kept of a module that it replaces")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.set(&self.module, current(simulator.state, "semodule", &self.module)?.unwrap_or(true));
        // A module can bring booleans, types and file contexts.
        simulator.note_unknown_changes();
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<bool> {
        let before = Policy.read(actor.host, actor.minion)?;
        install(actor.host, &Fetcher::new(actor.host, actor.minion, actor.environment), &self.source)?;
        Ok(Policy.read(actor.host, actor.minion)? != before)
    }
}

impl Install {
    /// semodule names a module after its file.
    fn new(source: &str) -> CallResult<Install> {
        if !source.starts_with('/') && !source.starts_with("salt://") {
            return fail("A policy module is installed from an absolute path or a salt:// URL");
        }
        let name = Path::new(source).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Install { module: Module(name), source: source.to_owned() })
    }

    /// `toggle` follows the installation.
    fn propose<'a>(self, toggle: Option<SetModule>) -> Proposal<'a> {
        let source = self.source.clone();
        let is_toggled = toggle.is_some();
        let mut proposal = Proposal::pending(format!("Module {source} is set to be installed"), Map::new());
        let installing = proposal.push(self);
        proposal.then_all(toggle).done_with(move |applied| {
            let has_changed = applied
                .output(installing)
                .or_else(|error| fail(format!("Failed to install module {source}: {error}")))?;
            let changes = if has_changed || is_toggled {
                map! { &source => "Installed" }
            } else {
                Map::new()
            };
            Ok(Outcome::changed(format!("Module {source} has been installed"), changes))
        })
    }
}

fn module(state: Observer<'_>, args: ModuleState) -> Planned<'_> {
    let ModuleState { name, module_state: Enabled(wanted), .. } = args;
    match (args.install, args.remove) {
        (true, true) => return fail("Cannot install and remove at the same time"),
        (false, true) => return module_remove(state, ModuleRemove { name }),
        _ if args.version != "any" => return fail("Natron does not support 'version': semodule no longer tells it"),
        _ => {}
    }
    let source = args.source.as_deref().unwrap_or(&name);
    let module = if args.install && source == name { Install::new(source)?.module } else { Module(name.clone()) };
    let written = state.chunk.args.get("module_state").map_or_else(|| "Enabled".to_owned(), Value::to_string);
    let proposal = state.propose(|state| {
        let is_enabled = current(state, "semodule", &module)?;
        let toggle = SetModule(module.clone(), Some(wanted));
        if args.install {
            return Ok(Install::new(source)?.propose((is_enabled.unwrap_or(true) != wanted).then_some(toggle)));
        }
        if is_enabled == Some(wanted) {
            return Ok(Proposal::nothing(format!("Module {name} is in the desired state")));
        }
        if is_enabled.is_none() && !state.awaits_program("semodule") {
            return fail(format!("Module {name} is not available"));
        }
        let done = Outcome::changed(format!("Module {name} has been set to {written}"), map! { &name => &written });
        Ok(Proposal::pending(format!("Module {name} is set to be toggled to {written}"), Map::new())
            .then(toggle)
            .done(done))
    });
    Ok(proposal.about(&module))
}

fn module_install(_: Observer<'_>, args: ModuleInstall) -> Planned<'_> {
    let installation = Install::new(&args.name)?;
    let module = installation.module.clone();
    Ok(installation.propose(None).about(&module))
}

fn module_remove(state: Observer<'_>, args: ModuleRemove) -> Planned<'_> {
    let name = &args.name;
    let module = Module(name.clone());
    let proposal = state.propose(|state| {
        if current(state, "semodule", &module)?.is_none() {
            return Ok(Proposal::nothing(format!("Module {name} is not installed")));
        }
        let done = Outcome::changed(format!("Module {name} has been removed"), map! { name => "Removed" });
        let proposal = Proposal::pending(format!("Module {name} is set to be removed"), Map::new());
        Ok(proposal.then(SetModule(module.clone(), None)).done(done))
    });
    Ok(proposal.about(&module))
}

fn in_salts_shape(is_enabled: bool) -> Map {
    map! { "Enabled" => is_enabled, "Version" => Value::Null }
}

fn list_semod(context: &Context, _: ListSemod) -> CallResult<Map> {
    Ok(list(&context.host)?.into_iter().map(|(name, is_enabled)| (name, in_salts_shape(is_enabled))).collect())
}

fn getsemod(context: &Context, args: Getsemod) -> CallResult<Map> {
    Ok(list(&context.host)?.remove(&args.module).map(in_salts_shape).unwrap_or_default())
}

fn setsemod(context: &Context, args: Setsemod) -> CallResult<bool> {
    SetModule(Module(args.module), Some(args.state.0)).run(&context.host).map(|()| true)
}

fn install_semod(context: &Context, args: InstallSemod) -> CallResult<bool> {
    let opts = context.minion.opts();
    let fetcher = Fetcher::new(&context.host, context.minion_view(), opts.get_str("saltenv").unwrap_or("base"));
    install(&context.host, &fetcher, &Install::new(&args.module_path)?.source).map(|()| true)
}

fn remove_semod(context: &Context, args: RemoveSemod) -> CallResult<bool> {
    SetModule(Module(args.module), None).run(&context.host).map(|()| true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_listing() {
        let modules = parse("400 mine       cil         \n100 abrt       pp  disabled\n");
        assert_eq!(modules, BTreeMap::from([("abrt".to_owned(), false), ("mine".to_owned(), true)]));
        assert!(parse("No modules.\n").is_empty());
    }
}
