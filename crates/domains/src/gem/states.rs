//! The `gem` states.

use natron_engine::{Action, Library, Observer, Outcome, Planned, Proposal, fail};
use natron_model::{CallResult, Unsupported, arguments};
use natron_value::{Map, Value, map};

use super::actions::{Install, SetSource, Uninstall};
use super::client::{Gem, Installation, Package, Source};
use super::requirement::Requirement;

pub fn register(library: &mut Library) {
    library.add(installed).add(removed).add(sources_add).add(sources_remove);
}

arguments! {
    /// Installs a gem.
    struct Installed for "gem.installed" {
        /// The gem.
        name: String,
        _ruby: Unsupported,
        /// The `gem` program to use.
        gem_bin: Option<String>,
        /// The user to run it as.
        user: Option<String>,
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
        /// A further repository, or the path of a `.gem` file.
        source: Option<String>,
    }

    /// Removes all versions of a gem.
    struct Removed for "gem.removed" {
        /// The gem.
        name: String,
        _ruby: Unsupported,
        /// The user to run it as.
        user: Option<String>,
        /// The `gem` program to use.
        gem_bin: Option<String>,
    }

    /// Adds a repository of gems.
    struct SourcesAdd for "gem.sources_add" {
        /// Its URL.
        name: String,
        _ruby: Unsupported,
        /// The user to run it as.
        user: Option<String>,
    }

    /// Removes a repository of gems.
    struct SourcesRemove for "gem.sources_remove" {
        /// Its URL.
        name: String,
        _ruby: Unsupported,
        /// The user to run it as.
        user: Option<String>,
    }
}

fn package(gem: Gem, name: String) -> CallResult<Package> {
    let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if !is_name {
        return fail(format!("{} is not the name of one gem. A file is given as 'source'", Value::from(name).repr()));
    }
    Ok(Package { gem, name })
}

/// `failed` is followed by the reason.
fn doing<'a>(action: impl Action, pending: String, done: Outcome, failed: &'static str) -> Proposal<'a> {
    Proposal::pending(pending, Map::new()).then(action).done_with(move |applied| match applied.check() {
        Ok(()) => Ok(done),
        Err(error) => fail(format!("{failed}\n{error}")),
    })
}

fn installed(state: Observer<'_>, args: Installed) -> Planned<'_> {
    let package = package(Gem::new(state.view, args.gem_bin, args.user)?, args.name)?;
    let name = &package.name;
    let file = args.source.clone().filter(|source| source.starts_with('/') && source.ends_with(".gem"));
    let how = Installation {
        version: args.version,
        documents: args.rdoc && args.ri,
        pre_releases: args.pre_releases,
        proxy: args.proxy,
        source: args.source.filter(|_| file.is_none()),
    };
    let proposal = state.propose(|state| {
        let versions = package.current(state)?;
        if versions.iter().any(|version| how.version.as_ref().is_none_or(|wanted| wanted.is_met_by(&version.number))) {
            return Ok(Proposal::nothing(match how.version.as_ref().is_none_or(Requirement::is_exact) {
                true => "Gem is already installed.",
                false => "Installed Gem meets version requirements.",
            }));
        }
        let operand = file.clone().unwrap_or_else(|| name.clone());
        let action = Install { package: package.clone(), operand, how: how.clone() };
        let done = Outcome::changed("Gem was successfully installed", map! { name => "Installed" });
        Ok(doing(action, format!("The gem {name} would have been installed"), done, "Could not install gem."))
    });
    Ok(proposal.about(&package))
}

fn removed(state: Observer<'_>, args: Removed) -> Planned<'_> {
    let package = package(Gem::new(state.view, args.gem_bin, args.user)?, args.name)?;
    let name = &package.name;
    let proposal = state.propose(|state| {
        let versions = package.current(state)?;
        if versions.is_empty() {
            return Ok(Proposal::nothing("Gem is not installed."));
        }
        let is_of_ruby = versions.iter().any(|version| version.is_default);
        let obstacle =
            is_of_ruby.then(|| format!("Could not remove gem.\n{name} is a default gem, and so a part of Ruby"));
        let done = Outcome::changed("Gem was successfully removed.", map! { name => "Removed" });
        let pending = format!("The gem {name} would have been removed");
        Ok(doing(Uninstall(package.clone()), pending, done, "Could not remove gem.").blocked_by(obstacle))
    });
    Ok(proposal.about(&package))
}

/// The source's URL as `gem` lists it.
fn listed(state: Observer<'_>, source: &Source) -> CallResult<Option<String>> {
    if source.gem.is_awaited(state) { Ok(state.simulated(source).flatten()) } else { state.current(source) }
}

fn sources_add(state: Observer<'_>, args: SourcesAdd) -> Planned<'_> {
    let source = Source { gem: Gem::new(state.view, None, args.user)?, url: args.name };
    let url = &source.url;
    let proposal = state.propose(|state| {
        if listed(state, &source)?.is_some() {
            return Ok(Proposal::nothing("Gem source is already added."));
        }
        let action = SetSource { source: source.clone(), is_wanted: true };
        let done = Outcome::changed("Gem source was successfully added.", map! { url => "Installed" });
        Ok(doing(action, format!("The gem source {url} would have been added."), done, "Could not add gem source."))
    });
    Ok(proposal.about(&source))
}

fn sources_remove(state: Observer<'_>, args: SourcesRemove) -> Planned<'_> {
    let source = Source { gem: Gem::new(state.view, None, args.user)?, url: args.name };
    let proposal = state.propose(|state| {
        let Some(url) = listed(state, &source)? else { return Ok(Proposal::nothing("Gem source is already removed.")) };
        let action = SetSource { source: Source { url, ..source.clone() }, is_wanted: false };
        let done = Outcome::changed("Gem source was successfully removed.", map! { &source.url => "Removed" });
        Ok(doing(action, "The gem source would have been removed.".to_owned(), done, "Could not remove gem source."))
    });
    Ok(proposal.about(&source))
}
