//! The `npm` states.

use std::path::PathBuf;

use natron_engine::{Library, Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_model::{CallError, CallResult, FromArgument, OneOrMany, ResourceId, arguments};
use natron_value::{Map, Value, map};

use super::actions::{Install, Uninstall, counts_changes};
use super::client::{Npm, Variables, summary, version_in};
use super::spec::{Spec, is_exact, is_range};

pub fn register(library: &mut Library) {
    library.add(installed).add(removed).add(bootstrap);
}

arguments! {
    /// Installs packages for Node.js.
    struct Installed for "npm.installed" {
        /// The package, such as `left-pad` or `left-pad@^1.3`, or a URL or a path.
        name: String,
        /// Several packages, in place of the name.
        pkgs: OneOrMany<Spec>,
        /// The project's folder. Without one, it works on the global packages.
        dir: Option<PathBuf>,
        /// The user to run npm as.
        user: Option<String>,
        /// Whether to install them in every run.
        force_reinstall: bool = false,
        /// The URL of the registry.
        registry: Option<String>,
        /// Environment variables for npm.
        env: Option<Variables>,
    }

    /// Removes a package for Node.js.
    struct Removed for "npm.removed" {
        /// The package.
        name: Spec,
        /// The project's folder. Without one, it works on the global packages.
        dir: Option<PathBuf>,
        /// The user to run npm as.
        user: Option<String>,
    }

    /// Installs what a project's `package.json` lists.
    struct Bootstrap for "npm.bootstrap" {
        /// The project's folder.
        name: PathBuf,
        /// The user to run npm as.
        user: Option<String>,
        /// Has no effect: npm's words are shown only if it fails.
        _silent: Option<bool>,
    }
}

/// What is really installed, which is nothing while a dry run awaits npm or the project.
fn on_host(state: Observer<'_>, npm: &Npm) -> CallResult<Map> {
    if npm.is_awaited(state)? { Ok(Map::new()) } else { npm.installed(state.view) }
}

/// The package that gives what is asked for, as `name@version`.
fn satisfier(state: Observer<'_>, npm: &Npm, installed: &Map, spec: &Spec) -> CallResult<Option<String>> {
    let Some((name, wanted)) = spec.parts() else {
        let is_from_there =
            |details: &Value| details.get("resolved").is_some_and(|url| spec.is_source_of(&url.to_string()));
        let name = installed.iter().find(|(_, details)| is_from_there(details)).map(|(name, _)| name.to_string());
        return Ok(name.and_then(|name| Some(format!("{name}@{}", version_in(installed, &name)?))));
    };
    let simulated = state.simulated(&npm.package(name));
    let is_real = simulated.is_none();
    let Some(version) = simulated.unwrap_or_else(|| version_in(installed, name)) else { return Ok(None) };
    let is_satisfied = match wanted {
        Some(wanted) if wanted != version => {
            is_real
                && is_range(wanted)
                && !is_exact(wanted)
                && npm.list(state.view, Some(spec), Some(0))?.contains_key(name)
        }
        _ => true,
    };
    Ok(is_satisfied.then(|| format!("{name}@{version}")))
}

fn joined(specs: &[Spec]) -> String {
    specs.iter().map(|spec| spec.0.as_str()).collect::<Vec<_>>().join(", ")
}

fn installed(state: Observer<'_>, args: Installed) -> Planned<'_> {
    let npm = Npm::new(args.dir, args.user, args.env);
    let mut specs = args.pkgs.0;
    if specs.is_empty() {
        let refusal = |reason| CallError::argument("name", format!("npm.installed: the argument 'name' {reason}"));
        specs.push(Spec::from_value(Value::from(&args.name)).map_err(refusal)?);
    }
    let all = joined(&specs);
    let present = on_host(state, &npm).or_else(|error| fail(format!("Error looking up '{}': {error}", args.name)))?;
    let proposal = state.propose(|state| {
        let mut satisfiers = Vec::new();
        let mut missing = Vec::new();
        for spec in &specs {
            match satisfier(state, &npm, &present, spec)?.filter(|_| !args.force_reinstall) {
                Some(satisfier) => satisfiers.push(satisfier),
                None => missing.push(spec.clone()),
            }
        }
        let satisfied = format!("Package(s) '{all}' satisfied by {}", satisfiers.join(", "));
        if missing.is_empty() {
            return Ok(Proposal::nothing(satisfied));
        }
        let listed = joined(&missing);
        let new: Value = missing.iter().map(|spec| &spec.0).collect();
        let changes = map! { "old" => Value::List(Vec::new()), "new" => new };
        let rest = if satisfiers.is_empty() { String::new() } else { format!(". {satisfied}") };
        let mut proposal =
            Proposal::pending(format!("NPM package(s) '{listed}' are set to be installed{rest}"), changes.clone());
        let installing = proposal.push(Install { npm: npm.clone(), specs: missing, registry: args.registry.clone() });
        let is_forced = args.force_reinstall;
        Ok(proposal.done_with(move |applied| match applied.output(installing) {
            // Only the installation shows whether a tag or a path gives what was there already.
            Ok(false) if !is_forced => Ok(Outcome::unchanged(format!("Package(s) '{listed}' were already installed"))),
            Ok(_) => Ok(Outcome::changed(format!("Package(s) '{listed}' successfully installed"), changes)),
            Err(error) => fail(format!("Error installing '{listed}': {error}")),
        }))
    });
    Ok(proposal.about_all(specs.iter().map(|spec| npm.package(spec.parts().map_or(&spec.0, |(name, _)| name)).id())))
}

fn removed(state: Observer<'_>, args: Removed) -> Planned<'_> {
    let npm = Npm::new(args.dir, args.user, None);
    let Some((name, None)) = args.name.parts() else {
        return fail("npm.removed takes a package's name, with no version");
    };
    let package = npm.package(name);
    let present = on_host(state, &npm).or_else(|error| fail(format!("Error uninstalling '{name}': {error}")))?;
    let proposal = state.propose(|state| {
        if state.simulated(&package).unwrap_or_else(|| version_in(&present, name)).is_none() {
            return Ok(Proposal::nothing(format!("Package '{name}' is not installed")));
        }
        let done = Outcome::changed(format!("Package '{name}' was successfully removed"), map! { name => "Removed" });
        let proposal = Proposal::pending(format!("Package '{name}' is set to be removed"), Map::new());
        Ok(proposal.then(Uninstall { npm: npm.clone(), name: args.name.clone() }).done(done))
    });
    Ok(proposal.about(&package))
}

fn bootstrap(state: Observer<'_>, args: Bootstrap) -> Planned<'_> {
    let name = args.name.display().to_string();
    let manifest = args.name.join("package.json");
    let npm = Npm::new(Some(args.name), args.user, None);
    let project = ResourceId::new("npm_project", &name);
    let failure = format!("Error Bootstrapping '{name}'");
    if !state.disk().exists(&manifest)? && !state.expects_unknown_changes() {
        return fail(format!("{failure}: {} does not exist", manifest.display()));
    }
    let mut foreseen = Value::Null;
    if !npm.is_awaited(state)? && state.view.exists(&manifest) && !state.disk().is_simulated_at_or_below(&manifest)? {
        let output =
            state.view.query(&npm.installing(&[], None).args(["--dry-run", "--ignore-scripts", "--no-audit"]))?;
        let printed = output.checked().or_else(|error| fail(format!("{failure}: {error}")))?;
        foreseen = summary(&printed).unwrap_or_default();
        if !foreseen.is_null() && !counts_changes(&foreseen) {
            let proposal = Proposal::nothing("Directory is already bootstrapped");
            return Ok(proposal.preview_comment(format!("{name} is already bootstrapped")).about_all([project]));
        }
    }
    let changes = map! { "old" => Value::List(Vec::new()), "new" => foreseen };
    let mut proposal = Proposal::pending(format!("{name} is set to be bootstrapped"), changes);
    let installing = proposal.push(Install { npm, specs: Vec::new(), registry: None });
    let proposal = proposal.done_with(move |applied| match applied.output(installing) {
        Ok(true) => Ok(Outcome::changed("Directory was successfully bootstrapped", map! { name => "Bootstrapped" })),
        Ok(false) => Ok(Outcome::unchanged("Directory is already bootstrapped")),
        Err(error) => fail(format!("{failure}: {error}")),
    });
    Ok(proposal.about_all([project]))
}
