//! `npm.*`.

use std::path::PathBuf;

use natron_engine::{Context, fail};
use natron_model::{CallResult, OneOrMany, Registry, arguments};
use natron_value::{Map, Value};

use super::client::{Npm, Variables, summary};
use super::spec::Spec;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(install).add(uninstall).add(list).add(cache_clean).add(cache_list).add(cache_path);
}

arguments! {
    /// Installs packages, or else what a project's `package.json` lists, and returns npm's summary.
    #[nature(needs_program("npm"))]
    struct Install for "npm.install" {
        /// The package.
        pkg: Option<Spec>,
        /// Several packages.
        pkgs: OneOrMany<Spec>,
        /// The project's folder. Without one, it works on the global packages.
        dir: Option<PathBuf>,
        /// The user to run npm as.
        runas: Option<String>,
        /// The URL of the registry.
        registry: Option<String>,
        /// Environment variables for npm.
        env: Option<Variables>,
        /// Whether only to tell what would be done.
        dry_run: bool = false,
        /// Has no effect: npm's words are shown only if it fails.
        _silent: Option<bool>,
    }

    /// Removes a package.
    #[nature(needs_program("npm"))]
    struct Uninstall for "npm.uninstall" {
        /// The package.
        pkg: Spec,
        /// The project's folder. Without one, it works on the global packages.
        dir: Option<PathBuf>,
        /// The user to run npm as.
        runas: Option<String>,
        /// Environment variables for npm.
        env: Option<Variables>,
    }

    /// Returns the installed packages.
    #[nature(read_only, needs_program("npm"))]
    struct List for "npm.list" {
        /// The only package to list.
        pkg: Option<Spec>,
        /// The project's folder. Without one, it works on the global packages.
        dir: Option<PathBuf>,
        /// The user to run npm as.
        runas: Option<String>,
        /// Environment variables for npm.
        env: Option<Variables>,
        /// How many levels of dependencies to include.
        depth: Option<u32>,
    }

    /// Empties npm's cache.
    #[nature(needs_program("npm"))]
    struct CacheClean for "npm.cache_clean" {
        /// A package. Without one, the whole cache.
        path: Option<Spec>,
        /// The user to run npm as.
        runas: Option<String>,
        /// Environment variables for npm.
        env: Option<Variables>,
        /// npm refuses without it.
        force: bool = false,
    }

    /// Returns the keys of npm's cache, one a line.
    #[nature(read_only, needs_program("npm"))]
    struct CacheList for "npm.cache_list" {
        /// A package. Without one, the whole cache.
        path: Option<Spec>,
        /// The user to run npm as.
        runas: Option<String>,
        /// Environment variables for npm.
        env: Option<Variables>,
    }

    /// Returns the folder of npm's cache.
    #[nature(read_only, needs_program("npm"))]
    struct CachePath for "npm.cache_path" {
        /// The user to run npm as.
        runas: Option<String>,
        /// Environment variables for npm.
        env: Option<Variables>,
    }
}

fn install(context: &Context, args: Install) -> CallResult<Value> {
    let specs = args.pkg.map_or(args.pkgs.0, |spec| vec![spec]);
    if specs.is_empty() && args.dir.is_none() {
        return fail("npm.install needs a package, or the folder of a project");
    }
    let command = Npm::new(args.dir, args.runas, args.env).installing(&specs, args.registry.as_deref());
    let printed = context.host.run(&command.args(args.dry_run.then_some("--dry-run")))?.checked()?;
    Ok(summary(&printed).unwrap_or_else(|| printed.into()))
}

fn uninstall(context: &Context, args: Uninstall) -> CallResult<bool> {
    Npm::new(args.dir, args.runas, args.env).uninstall(&context.host, &args.pkg).map(|()| true)
}

fn list(context: &Context, args: List) -> CallResult<Map> {
    Npm::new(args.dir, args.runas, args.env).list(&context.host, args.pkg.as_ref(), args.depth)
}

fn cache_clean(context: &Context, args: CacheClean) -> CallResult<bool> {
    let command = Npm::new(None, args.runas, args.env).command().args(["cache", "clean"]);
    context.host.run(&command.args(args.path.map(|spec| spec.0)).args(args.force.then_some("--force")))?.checked()?;
    Ok(true)
}

fn cache_list(context: &Context, args: CacheList) -> CallResult<String> {
    let command = Npm::new(None, args.runas, args.env).command().args(["cache", "ls"]);
    Ok(context.host.query(&command.args(args.path.map(|spec| spec.0)))?.checked()?.trim_end().to_owned())
}

fn cache_path(context: &Context, args: CachePath) -> CallResult<String> {
    let command = Npm::new(None, args.runas, args.env).command().args(["config", "get", "cache"]);
    Ok(context.host.query(&command)?.checked()?.trim_end().to_owned())
}
