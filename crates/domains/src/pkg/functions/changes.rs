//! The `pkg` functions that change something.

use natron_engine::Context;
use natron_model::{CallError, CallResult, OneOrMany, Registry, arguments, glob};
use natron_value::{Map, Value};

use super::packages;
use crate::debconf::LoadSelections;
use crate::pkg::arguments::package_arguments;
use crate::pkg::manager::{InstallOptions, PackageFiles, PackageList, PackageRequest, Packages, RemoveOptions};
use crate::support::source::Fetcher;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(install).add(remove).add(purge).add(upgrade).add(refresh_db).add(autoremove);
    registry.add(|context, args: Hold| set_holds(context, args.name, args.pkgs, args.sources, true));
    registry.add(|context, args: Unhold| set_holds(context, args.name, args.pkgs, args.sources, false));
}

package_arguments! {
    /// Installs, upgrades or downgrades packages, and returns the old and new version of each that changed.
    #[unsupported(advisory_ids, diff_attr, branch)]
    struct Install for "pkg.install" {
        /// A package, or several with commas between them.
        name: Option<String>,
        /// Whether to refresh the package lists first.
        refresh: bool = false,
        /// Packages, each with a version if it needs one. Replaces `name`.
        pkgs: Option<PackageList>,
        /// Package files, each under its package's name. Replaces `name`.
        sources: Option<PackageFiles>,
        /// The version of `name`: exact, with wildcards, or comparisons such as `>=1.2,<2`.
        version: Option<String>,
        /// apt: the URL or path of debconf answers to load first.
        debconf: Option<String>,
        /// Installs packages again that are there already.
        reinstall: bool = false,
        /// Only downloads the packages.
        downloadonly: bool = false,
        /// Whether epochs are left out when versions are compared.
        ignore_epoch: Option<bool>,
        /// dnf and zypper: changes held packages too, and holds them again. apt always does.
        update_holds: bool = false,
        /// Has no effect: the machine's own architecture is always dropped from names.
        _normalize: bool = true,
        /// Has no effect: capabilities are always resolved.
        _resolve_capabilities: bool = false,
        /// The environment of `salt://` sources.
        saltenv: String = "base",
    }

    /// Removes packages, and returns the old and new version of each that changed.
    struct Remove for "pkg.remove" {
        /// A package or a pattern, or several with commas between them.
        name: Option<String>,
        /// Packages or patterns. Replaces `name`.
        pkgs: Option<PackageList>,
        /// Removes `name` only in this version.
        version: Option<String>,
    }

    /// Removes packages along with their configuration files.
    struct Purge for "pkg.purge" {
        /// A package or a pattern, or several with commas between them.
        name: Option<String>,
        /// Packages or patterns. Replaces `name`.
        pkgs: Option<PackageList>,
        /// Removes `name` only in this version.
        version: Option<String>,
    }

    /// Upgrades every package, and returns the old and new version of each that changed.
    #[unsupported(minimal, security, exclude, diff_attr, branch)]
    struct Upgrade for "pkg.upgrade" {
        /// Whether to refresh the package lists first.
        refresh: bool = true,
        /// apt and zypper: also installs and removes packages where an upgrade needs that.
        dist_upgrade: bool = false,
        /// Upgrades only this package, or several with commas between them.
        name: Option<String>,
        /// Upgrades only these packages.
        pkgs: Option<PackageList>,
        /// Only downloads the packages.
        downloadonly: bool = false,
        /// Another name for `downloadonly`.
        download_only: bool = false,
    }

    /// Fetches the package lists. apt and zypper tell for each list whether it was fetched, and dnf whether there are upgrades.
    #[unsupported(timeout)]
    struct RefreshDb for "pkg.refresh_db" {
        /// apt: fails if a repository cannot be reached. Otherwise its old list stays in use.
        failhard: bool = false,
        /// zypper: fetches even the lists that look current.
        force: bool = true,
        /// zypper: the only repositories to refresh.
        repos: OneOrMany<String>,
    }
}

arguments! {
    /// Removes the packages that were only installed for others which are gone.
    struct Autoremove for "pkg.autoremove" {
        _list_only: natron_model::Unsupported,
        /// apt: removes their configuration files too.
        purge: bool = false,
    }

    /// Keeps packages at their version. dnf needs its versionlock plugin.
    struct Hold for "pkg.hold" {
        /// A package.
        name: Option<String>,
        /// Packages. Replaces `name`.
        pkgs: Option<PackageList>,
        /// Package files, of which only the names count. Replaces `name`.
        sources: Option<PackageFiles>,
    }

    /// Lets held packages be upgraded again.
    struct Unhold for "pkg.unhold" {
        /// A package.
        name: Option<String>,
        /// Packages. Replaces `name`.
        pkgs: Option<PackageList>,
        /// Package files, of which only the names count. Replaces `name`.
        sources: Option<PackageFiles>,
    }
}

fn named(names: Option<&str>, version: Option<&str>) -> Vec<PackageRequest> {
    names.into_iter().flat_map(|names| names.split(',')).map(|name| PackageRequest::new(name, version)).collect()
}

fn install(context: &Context, args: Install) -> CallResult<Map> {
    let host = &context.host;
    let mut packages = args.packages(host, context.minion_view())?;
    packages.options.download_only = args.downloadonly;
    let named = named(args.name.as_deref(), args.version.as_deref());
    let requests = packages.select(named, args.pkgs.as_ref(), args.sources.as_ref())?;
    let fetcher = Fetcher::new(host, context.minion_view(), &args.saltenv);
    if let Some(url) = &args.debconf {
        LoadSelections::fetch(host, fetcher, url)?.run(host)?;
    }
    packages.refresh_if(Some(args.refresh))?;
    let how =
        InstallOptions { reinstall: args.reinstall, update_holds: args.update_holds, ignore_epoch: args.ignore_epoch };
    packages.install(host, fetcher, &requests, how)?.into_result()
}

fn remove(context: &Context, args: Remove) -> CallResult<Map> {
    let packages = args.packages(&context.host, context.minion_view())?;
    let named = named(args.name.as_deref(), args.version.as_deref());
    let patterns = packages.select(named, args.pkgs.as_ref(), None)?;
    remove_matching(context, &packages, &patterns, false)
}

fn purge(context: &Context, args: Purge) -> CallResult<Map> {
    let packages = args.packages(&context.host, context.minion_view())?;
    let named = named(args.name.as_deref(), args.version.as_deref());
    let patterns = packages.select(named, args.pkgs.as_ref(), None)?;
    remove_matching(context, &packages, &patterns, true)
}

fn remove_matching(
    context: &Context,
    packages: &Packages,
    patterns: &[PackageRequest],
    purge: bool,
) -> CallResult<Map> {
    let inventory = packages.inventory()?;
    let mut requests = Vec::new();
    for pattern in patterns {
        let matching = inventory.names().filter(|name| glob::matches(&pattern.name, name));
        requests.extend(matching.map(|name| PackageRequest { name: name.clone(), ..pattern.clone() }));
    }
    packages.remove(&context.host, &requests, RemoveOptions { purge, ignore_epoch: None })?.into_result()
}

fn upgrade(context: &Context, args: Upgrade) -> CallResult<Map> {
    let mut packages = args.packages(&context.host, context.minion_view())?;
    packages.options.dist_upgrade = args.dist_upgrade;
    packages.options.download_only = args.downloadonly || args.download_only;
    let wanted = packages.select(named(args.name.as_deref(), None), args.pkgs.as_ref(), None)?;
    packages.refresh_if(Some(args.refresh))?;
    packages.upgrade(&context.host, wanted.into_iter().map(|package| package.name))?.into_result()
}

fn refresh_db(context: &Context, args: RefreshDb) -> CallResult<Value> {
    let mut packages = args.packages(&context.host, context.minion_view())?;
    packages.options.strict_refresh = args.failhard;
    packages.options.forced_refresh = args.force;
    packages.options.refreshed_repos = args.repos.0;
    packages.refresh()
}

fn autoremove(context: &Context, args: Autoremove) -> CallResult<Map> {
    packages(context)?.autoremove(&context.host, args.purge)?.into_result()
}

fn set_holds(
    context: &Context,
    name: Option<String>,
    pkgs: Option<PackageList>,
    sources: Option<PackageFiles>,
    hold: bool,
) -> CallResult<Map> {
    let packages = packages(context)?;
    let wanted = packages.select(named(name.as_deref(), None), pkgs.as_ref(), sources.as_ref())?;
    if wanted.is_empty() {
        return Err(CallError::arguments("One of name, pkgs, or sources must be specified."));
    }
    let changes = packages.hold_changes(wanted.iter().map(|package| &package.name), hold)?;
    packages.apply_holds(&context.host, &changes)?;
    Ok(changes.iter().map(|change| (&change.name, change.report())).collect())
}
