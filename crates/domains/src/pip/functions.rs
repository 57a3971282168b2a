//! `pip.*` and `virtualenv.create`.

use natron_engine::Context;
use natron_engine::command::{CommaList, Ran};
use natron_host::Output;
use natron_model::{CallResult, Registry, Returned};
use natron_value::{Map, map};

use super::arguments::{pip_arguments, pip_install_arguments};
use super::client::{CreateVirtualenv, PipCommand, PipUpgrade, normalize, restore_commas};
use crate::support::source::Fetcher;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(install).add(uninstall).add(upgrade).add(create);
    registry.add(list).add(freeze).add(version).add(is_installed).add(list_upgrades).add(upgrade_available);
}

pip_install_arguments! {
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
    let stdout = stdout.trim_end().to_owned();
    let stderr = stderr.trim_end().to_owned();
    let ran = Ran { pid, retcode: Some(code), stdout, stderr, ..Ran::default() };
    Returned { value: Map::from(ran).into(), retcode: code }
}

fn install(context: &Context, args: Install) -> CallResult {
    let packages: Vec<String> = args.pkgs.0.iter().map(|package| restore_commas(package)).collect();
    if packages.is_empty() && args.requirements.0.is_empty() && args.editable.0.is_empty() {
        return Ok(map! { "retcode" => 0, "stdout" => "No packages to install." }.into());
    }
    let fetcher = Fetcher::new(&context.host, context.minion_view(), &args.saltenv);
    args.command().run(&context.host, fetcher, "install", &packages).map(ran)
}

fn uninstall(context: &Context, args: Uninstall) -> CallResult {
    let fetcher = Fetcher::new(&context.host, context.minion_view(), &args.saltenv);
    let command = PipCommand::uninstalling(args.pip(), args.requirements.0.clone());
    command.run(&context.host, fetcher, "uninstall", &args.pkgs.0).map(ran)
}

fn upgrade(Context { host, .. }: &Context, args: Upgrade) -> CallResult {
    let pip = args.pip();
    let upgrade = PipUpgrade::run(host, &pip, pip.outdated(host)?.into_keys())?;
    Ok(Returned { retcode: i32::from(!upgrade.failures.is_empty()), value: upgrade.report().into() })
}

fn create(context: &Context, args: CreateVirtualenv) -> CallResult {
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
