//! Python's virtual environments.

use std::path::{Path, PathBuf};

use natron_engine::command::{CommaList, Environment};
use natron_engine::{Library, Observer, Outcome, Plan, Planned, Thing, fail};
use natron_host::Host;
use natron_model::{CallResult, OneOrMany, arguments};
use natron_value::{Map, Value, map};

use super::client::{Pip, Requirement};
use super::functions::{Create, Installation, redact_urls, restore_commas};
use crate::support::flags::Flags;
use crate::support::source::Fetcher;

pub fn register(library: &mut Library) {
    library.add(managed);
}

arguments! {
    /// Makes a virtual environment for Python, and installs packages in it.
    #[unsupported(use_wheel, no_use_wheel, pip_download, pip_download_cache, process_dependency_links, use_vt, pip)]
    #[nature(reads_tree_files(&["requirements"]))]
    struct Managed for "virtualenv.managed" | "virtualenv.manage" {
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
    }
}

impl Managed {
    fn installation(&self) -> Installation {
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
        let (bin_env, user, cwd) = (Some(self.name.clone()), self.user.clone(), self.cwd.clone());
        let pip = Pip { bin_env, user, cwd, env: self.env_vars.0.clone(), target: None };
        Installation { pip, options, requirements: self.requirements.0.clone(), ..Installation::default() }
    }

    fn creation(self, state: Observer<'_>) -> Create {
        let Managed { name: path, system_site_packages, _distribute, clear, python, .. } = self;
        let Managed { venv_bin, extra_search_dir, never_download, prompt, user, .. } = self;
        let named_in = |data: natron_value::Map| data.get_str("venv_bin").map(str::to_owned);
        let configured = || named_in(state.minion.pillar().ok()?).or_else(|| named_in(state.minion.opts()));
        let venv_bin = venv_bin.or_else(configured);
        Create {
            path,
            venv_bin,
            system_site_packages,
            _distribute,
            clear,
            python,
            extra_search_dir,
            never_download,
            prompt,
            user,
        }
    }
}

fn managed(state: Observer<'_>, args: Managed) -> Planned<'_> {
    let (name, job) = (args.name.clone(), args.installation());
    let packages: Vec<String> = args.pip_pkgs.0.iter().map(|package| restore_commas(package)).collect();
    let fetcher = Fetcher::new(state.view, state.minion, state.environment());
    if let Some(file) = job.requirements.iter().find(|file| file.starts_with("salt://") && fetcher.find(file).is_err())
    {
        return fail(format!("pip requirements file '{file}' not found"));
    }
    let python = Path::new(&name).join("bin/python");
    let exists = state.view.exists(&python) && state.foresees_at(&python) != Some(None);
    let creation = Some(args.creation(state)).filter(|creation| creation.clear || !exists);
    let preview = match &creation {
        Some(_) if exists => {
            let changes = map! { "cleared_packages" => frozen(state, &job)?, "old" => "" };
            Outcome::pending(format!("Virtualenv {name} is set to be cleared"), changes)
        }
        Some(_) => Outcome::pending(format!("Virtualenv {name} is set to be created"), Map::new()),
        None => Outcome::unchanged(format!("Virtualenv {name} is already created")),
    };
    let obstacle = creation.as_ref().and_then(|creation| creation.obstacle(state.view));
    let may_install = creation.is_none() && state.is_dry() && may_install(state, &job, &packages);
    let (is_new, mut changes) = (creation.is_some(), preview.changes.clone());
    let plan = Plan::new(preview, move |host| {
        let mut comment = "virtualenv exists";
        if let Some(creation) = creation {
            let output = creation.run(host)?;
            if !output.success() {
                return fail(output.stdout + &output.stderr);
            }
            // Salt means to give Python's version here, but reads the wrong stream.
            changes.insert("new", "");
            comment = if creation.clear { "Cleared existing virtualenv" } else { "Created new virtualenv" };
        }
        Ok(match install(state, host, &job, &packages, &mut changes) {
            Ok(()) => Outcome::changed(comment, changes),
            Err(error) => Outcome::failed(format!("{comment}\n{error}")).with_changes(changes),
        })
    });
    let plan =
        if may_install { plan.warn_in_preview("A real run will have pip install what is lacking") } else { plan };
    let programs = ["python", "pip"].map(|program| Thing::File(Path::new(&name).join("bin").join(program)));
    Ok(if is_new { programs.into_iter().fold(plan, Plan::creates).unpredictable() } else { plan }.doomed_by(obstacle))
}

/// Whether a package is lacking, as far as can be told without running pip's resolver.
fn may_install(state: Observer<'_>, job: &Installation, packages: &[String]) -> bool {
    let fetcher = Fetcher::new(state.view, state.minion, state.environment());
    let read = |file: &String| {
        let content = fetcher.fetch(&fetcher.find(file).ok()?).ok()?;
        natron_value::decode_text(content.read(state.view).ok()?.into_owned()).ok()
    };
    let files: Vec<String> = job.requirements.iter().filter_map(read).collect();
    let lines = files.iter().flat_map(|text| text.lines()).filter_map(|line| line.split(['#', '\\']).next());
    let mut wanted = packages.iter().map(String::as_str).chain(lines).filter_map(|line| Requirement::parse(line).ok());
    let is_met =
        |package: &Requirement| Some(package.allows(job.pip.installed(state.view).ok()?.get(package.name.as_ref()?)?));
    wanted.any(|package| is_met(&package) != Some(true))
}

fn frozen(state: Observer<'_>, job: &Installation) -> CallResult<Vec<String>> {
    Ok(job.pip.freeze(state.view)?.iter().map(|line| redact_urls(line)).collect())
}

fn install(
    state: Observer<'_>,
    host: &Host,
    job: &Installation,
    packages: &[String],
    changes: &mut Map,
) -> CallResult<()> {
    if packages.is_empty() && job.requirements.is_empty() {
        return Ok(());
    }
    let before = frozen(state, job)?;
    let output = super::states::run(state, host, job, "install", packages)?;
    let after = frozen(state, job)?;
    let only_in = |these: &[String], those: &[String]| {
        let lines: Value = these.iter().filter(|line| !those.contains(line)).collect();
        if lines.is_truthy() { lines } else { "".into() }
    };
    if after != before {
        changes.insert("packages", map! { "new" => only_in(&after, &before), "old" => only_in(&before, &after) });
    }
    if output.success() { Ok(()) } else { fail(format!("{}\n{}", output.stdout, output.stderr)) }
}
