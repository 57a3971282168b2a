//! `gem.*`.

use natron_engine::Context;
use natron_model::{CallResult, Registry, Unsupported, arguments};
use natron_value::Map;

use super::client::{Gem, Installation, Names};
use super::requirement::Requirement;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(install).add(uninstall).add(update).add(update_system).add(version).add(list).add(list_upgrades);
    registry.add(sources_add).add(sources_remove).add(sources_list);
}

arguments! {
    /// Installs gems.
    struct Install for "gem.install" {
        /// The gems.
        gems: Names,
        _ruby: Unsupported,
        /// The `gem` program to use.
        gem_bin: Option<String>,
        /// The user to run it as.
        runas: Option<String>,
        /// A version, or a requirement such as `~> 1.2`.
        version: Option<Requirement>,
        /// Whether to make documentation. It also takes `ri`.
        rdoc: bool = false,
        /// Whether to make documentation. It also takes `rdoc`.
        ri: bool = false,
        /// Whether a prerelease will do.
        pre_releases: bool = false,
        /// The URL of an HTTP proxy.
        proxy: Option<String>,
        /// A further repository.
        source: Option<String>,
    }

    /// Removes all versions of some gems.
    struct Uninstall for "gem.uninstall" {
        /// The gems.
        gems: Names,
        _ruby: Unsupported,
        /// The user to run it as.
        runas: Option<String>,
        /// The `gem` program to use.
        gem_bin: Option<String>,
    }

    /// Updates gems.
    struct Update for "gem.update" {
        /// The gems.
        gems: Names,
        _ruby: Unsupported,
        /// The user to run it as.
        runas: Option<String>,
        /// The `gem` program to use.
        gem_bin: Option<String>,
    }

    /// Updates RubyGems itself.
    struct UpdateSystem for "gem.update_system" {
        /// The version. Without one, the latest.
        version: String = "",
        _ruby: Unsupported,
        /// The user to run it as.
        runas: Option<String>,
        /// The `gem` program to use.
        gem_bin: Option<String>,
    }

    /// Returns the version of RubyGems.
    #[nature(read_only)]
    struct Version for "gem.version" {
        _ruby: Unsupported,
        /// The user to run it as.
        runas: Option<String>,
        /// The `gem` program to use.
        gem_bin: Option<String>,
    }

    /// Returns the installed gems with their versions.
    #[nature(read_only)]
    struct List for "gem.list" {
        /// A pattern for their names.
        prefix: String = "",
        _ruby: Unsupported,
        /// The user to run it as.
        runas: Option<String>,
        /// The `gem` program to use.
        gem_bin: Option<String>,
    }

    /// Returns the gems that have a newer version, each with that version.
    #[nature(read_only)]
    struct ListUpgrades for "gem.list_upgrades" {
        _ruby: Unsupported,
        /// The user to run it as.
        runas: Option<String>,
        /// The `gem` program to use.
        gem_bin: Option<String>,
    }

    /// Adds a repository of gems.
    struct SourcesAdd for "gem.sources_add" {
        /// The repository's URL.
        source_uri: String,
        _ruby: Unsupported,
        /// The user to run it as.
        runas: Option<String>,
        /// The `gem` program to use.
        gem_bin: Option<String>,
    }

    /// Removes a repository of gems.
    struct SourcesRemove for "gem.sources_remove" {
        /// The repository's URL.
        source_uri: String,
        _ruby: Unsupported,
        /// The user to run it as.
        runas: Option<String>,
        /// The `gem` program to use.
        gem_bin: Option<String>,
    }

    /// Returns the repositories of gems.
    #[nature(read_only)]
    struct SourcesList for "gem.sources_list" {
        _ruby: Unsupported,
        /// The user to run it as.
        runas: Option<String>,
        /// The `gem` program to use.
        gem_bin: Option<String>,
    }
}

fn install(context: &Context, args: Install) -> CallResult<String> {
    let Install { version, pre_releases, proxy, source, .. } = args;
    let how = Installation { version, documents: args.rdoc && args.ri, pre_releases, proxy, source };
    Gem::new(&context.host, args.gem_bin, args.runas)?.install(&context.host, &args.gems.0, &how)
}

fn uninstall(context: &Context, args: Uninstall) -> CallResult<String> {
    Gem::new(&context.host, args.gem_bin, args.runas)?.uninstall(&context.host, &args.gems.0)
}

fn update(context: &Context, args: Update) -> CallResult<String> {
    Gem::new(&context.host, args.gem_bin, args.runas)?.run(&context.host, &["update"], &args.gems.0)
}

fn update_system(context: &Context, args: UpdateSystem) -> CallResult<String> {
    let option = if args.version.is_empty() { "--system".to_owned() } else { format!("--system={}", args.version) };
    Gem::new(&context.host, args.gem_bin, args.runas)?.run(&context.host, &["update", &option], &[])
}

fn version(context: &Context, args: Version) -> CallResult<String> {
    Gem::new(&context.host, args.gem_bin, args.runas)?.query(&context.host, &["--version"])
}

fn list(context: &Context, args: List) -> CallResult<Map> {
    Ok(Gem::new(&context.host, args.gem_bin, args.runas)?.list(&context.host, &args.prefix)?.into_iter().collect())
}

fn list_upgrades(context: &Context, args: ListUpgrades) -> CallResult<Map> {
    let listing = Gem::new(&context.host, args.gem_bin, args.runas)?.query(&context.host, &["outdated"])?;
    let upgrades = listing.lines().filter_map(|line| {
        let (name, versions) = line.strip_suffix(')')?.split_once(" (")?;
        Some((name, versions.split_once(" < ")?.1))
    });
    Ok(upgrades.collect())
}

fn sources_add(context: &Context, args: SourcesAdd) -> CallResult<String> {
    Gem::new(&context.host, args.gem_bin, args.runas)?.set_source(&context.host, &args.source_uri, true)
}

fn sources_remove(context: &Context, args: SourcesRemove) -> CallResult<String> {
    Gem::new(&context.host, args.gem_bin, args.runas)?.set_source(&context.host, &args.source_uri, false)
}

fn sources_list(context: &Context, args: SourcesList) -> CallResult<Vec<String>> {
    Gem::new(&context.host, args.gem_bin, args.runas)?.sources(&context.host)
}
