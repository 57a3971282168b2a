//! `pip.*` and `virtualenv.*`: Python's packages and environments.

mod install;
mod virtualenv;

pub use install::{Installation, redact_urls};
use natron_engine::Context;
use natron_engine::command::{CommaList, Ran};
use natron_host::{Host, Output};
use natron_model::{CallResult, Registry, Returned};
use natron_value::{Map, map};

use super::client::{Pip, normalize};
use crate::support::flags::Flags;
use crate::support::source::Fetcher;
pub use virtualenv::Create;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(install).add(uninstall).add(upgrade).add(create);
    registry.add(list).add(freeze).add(version).add(is_installed).add(list_upgrades).add(upgrade_available);
}

/// Declares arguments with those that choose a pip among them, and a method `pip` that gives it.
#[macro_export]
macro_rules! pip_arguments {
    ($($(#[doc = $doc:literal])* $(#[nature $nature:tt])? struct $name:ident for $function:literal { $($fields:tt)* } $(then { $($last:tt)* })?)*) => {$(
        natron_model::arguments! {
            $(#[doc = $doc])*
            #[unsupported(use_vt)]
            $(#[nature $nature])?
            struct $name for $function {
                $($fields)*
                /// A virtual environment, a Python or a pip. By default the system's `python3`.
                bin_env: Option<String>,
                /// The user to run pip as.
                user: Option<String>,
                /// The folder to run pip in.
                cwd: Option<std::path::PathBuf>,
                /// Environment variables for pip.
                env_vars: natron_engine::command::Environment,
                $($($last)*)?
            }
        }

        impl $name {
            fn pip(&self) -> super::client::Pip {
                let (bin_env, user, cwd) = (self.bin_env.clone(), self.user.clone(), self.cwd.clone());
                super::client::Pip { bin_env, user, cwd, env: self.env_vars.0.clone(), target: None }
            }
        }
    )*};
}

crate::pip_install_arguments! {
    /// Runs `pip install`, and returns its exit code and output.
    struct Install for "pip.install" {
        /// Packages. Within one, write `;` for the comma between conditions.
        pkgs: CommaList<String>,
    } then {
        /// The environment of `salt://` URLs.
        saltenv: String = "base",
    }
}

pip_arguments! {
    /// The installed packages with their versions.
    #[nature(read_only)]
    struct List for "pip.list" {
        /// What their names start with.
        prefix: String = "",
    }

    /// The installed packages as the lines of a requirements file.
    #[nature(read_only)]
    struct Freeze for "pip.freeze" {}

    /// The version of pip.
    #[nature(read_only)]
    struct Version for "pip.version" {}

    /// Whether a package is installed.
    #[nature(read_only)]
    struct IsInstalled for "pip.is_installed" {
        /// The package.
        pkgname: String,
    }

    /// The packages that have a newer version.
    #[nature(read_only)]
    struct ListUpgrades for "pip.list_upgrades" {}

    /// Whether a package has a newer version.
    #[nature(read_only)]
    struct UpgradeAvailable for "pip.upgrade_available" {
        /// The package.
        pkg: String,
    }

    /// Upgrades every package.
    struct Upgrade for "pip.upgrade" {}

    /// Runs `pip uninstall`, and returns its exit code and output.
    struct Uninstall for "pip.uninstall" {
        /// Packages.
        pkgs: CommaList<String>,
        /// Files that list packages, as paths or `salt://` URLs.
        requirements: CommaList<String>,
    } then {
        /// The environment of `salt://` URLs.
        saltenv: String = "base",
    }
}

fn ran(Output { pid, code, stdout, stderr, .. }: Output) -> Returned {
    let [stdout, stderr] = [stdout, stderr].map(|text| text.trim_end().to_owned());
    Returned {
        value: Map::from(Ran { pid, retcode: Some(code), stdout, stderr, ..Ran::default() }).into(),
        retcode: code,
    }
}

/// Undoes Salt's way to write a comma within a list that commas divide. A `;` before a marker stays.
pub fn restore_commas(package: &str) -> String {
    let mut parts = package.split(';');
    let first = parts.next().unwrap_or_default().to_owned();
    let joint = |part: &str| if part.trim_start().starts_with(['<', '>', '=', '!', '~']) { "," } else { ";" };
    parts.fold(first, |whole, part| whole + joint(part) + part)
}

fn fetcher<'a>(context: &'a Context, opts: &'a natron_value::Map) -> Fetcher<'a> {
    Fetcher::new(&context.host, context.minion_view(), opts.get_str("saltenv").unwrap_or("base"))
}

fn install(context: &Context, args: Install) -> CallResult {
    let packages: Vec<String> = args.pkgs.0.iter().map(|package| restore_commas(package)).collect();
    if packages.is_empty() && args.requirements.0.is_empty() && args.editable.0.is_empty() {
        return Ok(map! { "retcode" => 0, "stdout" => "No packages to install." }.into());
    }
    args.installation().run(&context.host, fetcher(context, &context.minion.opts()), "install", &packages).map(ran)
}

fn uninstall(context: &Context, args: Uninstall) -> CallResult {
    let (pip, options) = (args.pip(), Flags::default().flag("yes", true));
    let removal = Installation { pip, options, requirements: args.requirements.0, ..Installation::default() };
    removal.run(&context.host, fetcher(context, &context.minion.opts()), "uninstall", &args.pkgs.0).map(ran)
}

/// What came of upgrading packages.
pub struct Upgraded {
    /// The `old` and `new` version of each package.
    changes: Map,
    /// What pip said about those that failed.
    pub failures: String,
}

impl Upgraded {
    /// Upgrades one at a time, so that a package that fails does not hold the others back.
    pub fn run(host: &Host, pip: &Pip, packages: impl IntoIterator<Item = String>) -> CallResult<Upgraded> {
        let (old, mut failures) = (pip.installed(host)?, String::new());
        for package in packages {
            let output = pip.run(host, &["install".into(), "--upgrade".into(), "--".into(), package])?;
            failures.extend(output.checked().err().map(|error| redact_urls(&format!("{error}\n"))));
        }
        let changed = pip.installed(host)?.into_iter().filter(|(name, version)| old.get(name) != Some(version));
        let change = |(name, new): (String, String)| {
            let old = old.get(&name).map_or("", String::as_str);
            (name, map! { "old" => old, "new" => new })
        };
        Ok(Upgraded { changes: changed.map(change).collect(), failures })
    }

    pub fn report(self) -> Map {
        map! { "changes" => self.changes, "result" => self.failures.is_empty(), "comment" => self.failures }
    }
}

fn upgrade(Context { host, .. }: &Context, args: Upgrade) -> CallResult {
    let upgraded = Upgraded::run(host, &args.pip(), args.pip().outdated(host)?.into_keys())?;
    Ok(Returned { retcode: i32::from(!upgraded.failures.is_empty()), value: upgraded.report().into() })
}

fn create(context: &Context, args: Create) -> CallResult {
    args.run(&context.host).map(ran)
}

fn list(context: &Context, args: List) -> CallResult<Map> {
    let prefix = normalize(&args.prefix);
    Ok(args.pip().installed(&context.host)?.into_iter().filter(|(name, _)| name.starts_with(&prefix)).collect())
}

fn freeze(context: &Context, args: Freeze) -> CallResult<Vec<String>> {
    Ok(args.pip().freeze(&context.host)?)
}

fn version(context: &Context, args: Version) -> CallResult<Option<String>> {
    Ok(args.pip().version(&context.host)?)
}

fn is_installed(context: &Context, args: IsInstalled) -> CallResult<bool> {
    Ok(args.pip().installed(&context.host)?.contains_key(&normalize(&args.pkgname)))
}

fn list_upgrades(context: &Context, args: ListUpgrades) -> CallResult<Map> {
    Ok(args.pip().outdated(&context.host)?.into_iter().collect())
}

fn upgrade_available(context: &Context, args: UpgradeAvailable) -> CallResult<bool> {
    Ok(args.pip().outdated(&context.host)?.contains_key(&normalize(&args.pkg)))
}
