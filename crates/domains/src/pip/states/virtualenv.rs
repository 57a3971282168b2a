//! `virtualenv.managed`.

use std::path::{Path, PathBuf};

use natron_engine::command::{CommaList, Environment};
use natron_engine::{Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_model::{CallResult, OneOrMany, arguments};
use natron_value::{Map, Value, map};

use super::requirements_in;
use crate::pip::actions::{ResolveRequirements, ResolvedRequirements};
use crate::pip::client::{CreateVirtualenv, Pip, PipCommand, Requirement, redact_urls, restore_commas};
use crate::pip::resources::{InstalledVersion, PythonPackage, environment_id};
use crate::support::flags::Flags;
use crate::support::source::Fetcher;

arguments! {
    /// Makes a virtual environment for Python, and installs packages in it.
    #[unsupported(use_wheel, no_use_wheel, pip_download, pip_download_cache, process_dependency_links, pip)]
    #[nature(reads_tree_files(&["requirements"]))]
    pub struct Managed for "virtualenv.managed" | "virtualenv.manage" {
        /// Its folder.
        name: String,
        /// What makes it: a `virtualenv`, a Python, or `venv`. By default `virtualenv` if installed, or else `venv`.
        venv_bin: Option<String>,
        /// Requirements files, as paths or `salt://` URLs.
        requirements: CommaList<String>,
        /// Whether it sees the system's packages.
        system_site_packages: bool = false,
        /// Has no effect, as with any virtualenv since 1.10.
        _distribute: bool = false,
        /// Whether to make it anew on every run.
        clear: bool = false,
        /// The Python that it is for.
        python: Option<String>,
        /// Folders in which `virtualenv` looks for the wheels of pip.
        extra_search_dir: CommaList<String>,
        /// Whether `virtualenv` must not download a newer pip.
        never_download: Option<bool>,
        /// What the shell's prompt shows while it is active.
        prompt: Option<String>,
        /// The user who makes it and runs pip.
        user: Option<String>,
        /// The folder to run pip in.
        cwd: Option<PathBuf>,
        /// The package index.
        index_url: Option<String>,
        /// Further package indexes.
        extra_index_url: CommaList<String>,
        /// Further folders or pages with packages.
        find_links: CommaList<String>,
        /// Whether to look only in `find_links`.
        no_index: bool = false,
        /// Hosts to trust without a valid certificate.
        trusted_host: CommaList<String>,
        /// Whether pre-releases count.
        pre_releases: bool = false,
        /// Whether to leave dependencies out.
        no_deps: bool = false,
        /// What pip does with a path in the way: `s`witch, `i`gnore, `w`ipe or `b`ack up.
        pip_exists_action: Option<String>,
        /// Whether to install over what is there, without removing it.
        pip_ignore_installed: bool = false,
        /// A proxy, as `user:password@host:port`.
        proxy: Option<Value>,
        /// Environment variables for pip.
        env_vars: Environment,
        /// Whether to take the newest versions that are allowed.
        pip_upgrade: bool = false,
        /// Packages to install.
        pip_pkgs: CommaList<String>,
        /// Whether to do without pip's cache.
        pip_no_cache_dir: bool = false,
        /// The folder of pip's cache.
        pip_cache_dir: Option<String>,
        /// Packages to build from source, or `:all:`.
        no_binary: CommaList<String>,
        /// Further options for pip, each a word or `option: value`.
        extra_args: OneOrMany<Value>,
        /// Has no effect: the output is part of the result.
        _use_vt: bool = false,
    }
}

impl Managed {
    fn command(&self) -> PipCommand {
        let options = Flags::default()
            .values("index-url", &self.index_url)
            .values("extra-index-url", &self.extra_index_url.0)
            .values("find-links", &self.find_links.0)
            .values("trusted-host", &self.trusted_host.0)
            .values("exists-action", &self.pip_exists_action)
            .values("proxy", self.proxy.iter().filter(|proxy| proxy.is_truthy()))
            .values("cache-dir", &self.pip_cache_dir)
            .values("no-binary", &self.no_binary.0)
            .flag("no-index", self.no_index)
            .flag("pre", self.pre_releases)
            .flag("no-deps", self.no_deps)
            .flag("ignore-installed", self.pip_ignore_installed)
            .flag("upgrade", self.pip_upgrade)
            .flag("no-cache-dir", self.pip_no_cache_dir)
            .extra(&self.extra_args.0);
        let pip = Pip {
            bin_env: Some(self.name.clone()),
            user: self.user.clone(),
            cwd: self.cwd.clone(),
            env: self.env_vars.0.clone(),
            target: None,
        };
        PipCommand { pip, options, requirements: self.requirements.0.clone(), ..PipCommand::default() }
    }

    fn packages(&self) -> Vec<String> {
        self.pip_pkgs.0.iter().map(|package| restore_commas(package)).collect()
    }

    fn exists(&self, state: Observer<'_>) -> CallResult<bool> {
        state.disk().exists(&Path::new(&self.name).join("bin/python"))
    }

    fn creation(&self, state: Observer<'_>) -> CreateVirtualenv {
        let named_in = |data: Map| data.get_str("venv_bin").map(str::to_owned);
        let configured = || named_in(state.minion.pillar().ok()?).or_else(|| named_in(state.minion.opts()));
        CreateVirtualenv {
            path: self.name.clone(),
            venv_bin: self.venv_bin.clone().or_else(configured),
            system_site_packages: self.system_site_packages,
            _distribute: false,
            _use_vt: false,
            clear: self.clear,
            python: self.python.clone(),
            extra_search_dir: CommaList(self.extra_search_dir.0.clone()),
            never_download: self.never_download,
            prompt: self.prompt.clone(),
            user: self.user.clone(),
        }
    }

    /// A proposal that has Salt's preview, and no action yet.
    fn preview<'a>(&self, state: Observer<'a>) -> CallResult<Proposal<'a>> {
        let name = &self.name;
        let preview = if !self.exists(state)? {
            Outcome::pending(format!("Virtualenv {name} is set to be created"), Map::new())
        } else if self.clear {
            Outcome::pending(format!("Virtualenv {name} is set to be cleared"), self.cleared_packages(state)?)
        } else {
            Outcome::unchanged(format!("Virtualenv {name} is already created"))
        };
        Ok(Proposal::new(preview, Outcome::unchanged(EXISTS)))
    }

    /// The changes that Salt reports for clearing it. One that only a dry run's earlier states make has no packages.
    fn cleared_packages(&self, state: Observer<'_>) -> CallResult<Map> {
        let is_on_host = state.view.exists(Path::new(&self.name).join("bin/python"));
        let lines = if is_on_host { self.command().pip.freeze(state.view)? } else { Vec::new() };
        let lines: Vec<_> = lines.iter().map(|line| redact_urls(line)).collect();
        Ok(map! { "cleared_packages" => lines, "old" => "" })
    }
}

const EXISTS: &str = "virtualenv exists";

pub fn managed(state: Observer<'_>, args: Managed) -> Planned<'_> {
    let fetcher = Fetcher::new(state.view, state.minion, state.environment());
    for file in &args.requirements.0 {
        if file.starts_with("salt://") && fetcher.find(file).is_err() {
            return fail(format!("pip requirements file '{file}' not found"));
        }
    }
    let pip = args.command().pip;
    let mut requirements = requirements_in(state, &args.requirements.0);
    requirements.extend(args.packages().iter().filter_map(|package| Requirement::parse(package).ok()));
    let mut subjects = vec![environment_id(&pip)];
    let named = requirements.iter().filter_map(|requirement| PythonPackage::of(&pip, requirement));
    subjects.extend(named.map(|package| package.id()));

    let proposal = if args.exists(state)? && !args.clear && are_all_met(state, &pip, &requirements) {
        // pip runs all the same. It is added afterwards, so that a dry run does not warn of changes.
        with_actions(state.propose(|state| args.preview(state)), state, &args, None)?
    } else {
        state.propose(|state| with_actions(args.preview(state)?, state, &args, Some(requirements.clone())))
    };
    Ok(proposal.about_all(subjects))
}

/// Whether nothing is lacking, as far as can be told without running pip's resolver.
fn are_all_met(state: Observer<'_>, pip: &Pip, requirements: &[Requirement]) -> bool {
    if requirements.is_empty() {
        return true;
    }
    // A real run needs this listing anyway, so it costs no further process.
    let on_host = pip.frozen_versions(state.view).unwrap_or_default();
    requirements.iter().all(|requirement| {
        let Some(name) = &requirement.name else { return false };
        match PythonPackage::new(pip, name).version(state, on_host.get(name)) {
            // The listing has only the origin of a package that came from a URL or a folder.
            Some(InstalledVersion::Known(origin)) if origin.contains('/') => true,
            Some(version) => version.meets(requirement),
            None => false,
        }
    })
}

/// `expected` is what pip is expected to install, or `None` if it should find all in place.
fn with_actions<'a>(
    mut proposal: Proposal<'a>,
    state: Observer<'a>,
    args: &Managed,
    expected: Option<Vec<Requirement>>,
) -> CallResult<Proposal<'a>> {
    let exists = args.exists(state)?;
    let mut comment = EXISTS;
    let mut changes = Map::new();
    let mut creation = None;
    if args.clear || !exists {
        comment = if args.clear { "Cleared existing virtualenv" } else { "Created new virtualenv" };
        if exists {
            changes = args.cleared_packages(state)?;
        }
        // Salt means to give Python's version here, but reads the wrong stream.
        changes.insert("new", "");
        let action = args.creation(state);
        proposal = proposal.blocked_by(action.why_impossible(state.view));
        creation = Some(proposal.push(action));
    }
    let packages = args.packages();
    let has_packages = !packages.is_empty() || !args.requirements.0.is_empty();
    let resolution =
        has_packages.then(|| proposal.push(ResolveRequirements { command: args.command(), packages, expected }));

    Ok(proposal.done_with(move |applied| {
        if let Some(creation) = creation {
            applied.output(creation)?;
        }
        let Some(resolution) = resolution else { return Ok(Outcome::changed(comment, changes)) };
        let resolved = applied.output(resolution).and_then(|resolved| add_packages(&resolved, &mut changes));
        Ok(match resolved {
            Ok(()) => Outcome::changed(comment, changes),
            Err(error) => Outcome::failed(format!("{comment}\n{error}")).with_changes(changes),
        })
    }))
}

/// Adds the packages that came and went to the changes, and then fails if pip has.
fn add_packages(resolved: &ResolvedRequirements, changes: &mut Map) -> CallResult<()> {
    let ResolvedRequirements { output, before, after } = resolved;
    let only_in = |these: &[String], those: &[String]| {
        let lines: Value = these.iter().filter(|line| !those.contains(line)).map(|line| redact_urls(line)).collect();
        if lines.is_truthy() { lines } else { "".into() }
    };
    if after != before {
        changes.insert("packages", map! { "new" => only_in(after, before), "old" => only_in(before, after) });
    }
    if output.success() { Ok(()) } else { fail(format!("{}\n{}", output.stdout, output.stderr)) }
}
