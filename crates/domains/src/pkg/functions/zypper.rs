//! The `pkg` functions that only zypper has.

use natron_engine::Context;
use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Map, map};

use crate::pkg::client::zypper::{self, PATTERN};
use crate::pkg::manager::{PackageManager, Packages};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list_locks).add(clean_locks).add(list_installed_patterns).add(list_installed_patches).add(search);
    registry.add(|context, args: ListPatterns| list_of_kind(context, "pattern", args.refresh));
    registry.add(|context, args: ListPatches| list_of_kind(context, "patch", args.refresh));
}

arguments! {
    /// zypper: the settings of each lock.
    #[nature(read_only, needs_program("zypper"))]
    struct ListLocks for "pkg.list_locks" {}

    /// zypper: removes the locks that match no package, and counts them.
    #[nature(needs_program("zypper"))]
    struct CleanLocks for "pkg.clean_locks" {}

    /// zypper: the patterns, each with its `summary` and whether it is `installed`.
    #[nature(needs_program("zypper"))]
    struct ListPatterns for "pkg.list_patterns" {
        /// Whether to refresh the package lists first.
        refresh: bool = false,
    }

    /// zypper: the patterns that are installed.
    #[nature(read_only, needs_program("zypper"))]
    struct ListInstalledPatterns for "pkg.list_installed_patterns" {}

    /// zypper: the patches, each with its `summary` and whether it is `installed`.
    #[nature(needs_program("zypper"))]
    struct ListPatches for "pkg.list_patches" {
        /// Whether to refresh the package lists first.
        refresh: bool = false,
    }

    /// zypper: the patches that are installed.
    #[nature(read_only, needs_program("zypper"))]
    struct ListInstalledPatches for "pkg.list_installed_patches" {}

    /// zypper: what a search finds, by name. Finding nothing is an error.
    #[unsupported(recommends, suggests, conflicts, obsoletes)]
    #[nature(needs_program("zypper"))]
    struct Search for "pkg.search" {
        /// What to look for.
        criteria: String,
        /// Whether to refresh the package lists first.
        refresh: bool = false,
        /// `exact`, `words` or `substrings`.
        r#match: Option<String>,
        /// Looks in what packages provide.
        provides: bool = false,
        /// Looks in what packages require.
        requires: bool = false,
        /// Looks in their lists of files.
        file_list: bool = false,
        /// Also looks in their descriptions.
        search_descriptions: bool = false,
        /// Tells capital letters from small ones.
        case_sensitive: bool = false,
        /// Finds only installed packages.
        installed_only: bool = false,
        /// Finds only the others.
        not_installed_only: bool = false,
        /// Gives versions and repositories.
        details: bool = false,
    }
}

fn packages(context: &Context) -> CallResult<Packages<'_>> {
    let packages = super::packages(context)?;
    match packages.manager {
        PackageManager::Zypper => Ok(packages),
        _ => Err(CallError::NotAvailable("Natron has this function only for zypper".to_owned())),
    }
}

fn list_locks(context: &Context, _: ListLocks) -> CallResult<Map> {
    packages(context)?;
    let locks = zypper::locks(&context.host)?.into_iter();
    Ok(locks.filter_map(|mut lock| Some((lock.remove("solvable_name")?, lock))).collect())
}

fn clean_locks(context: &Context, _: CleanLocks) -> CallResult<Map> {
    packages(context)?;
    let before = zypper::locks(&context.host)?.len();
    zypper::maintain(&context.host, &["cleanlocks"])?;
    Ok(map! { "removed" => before.saturating_sub(zypper::locks(&context.host)?.len()) })
}

fn list_of_kind(context: &Context, kind: &str, refreshes: bool) -> CallResult<Map> {
    let packages = packages(context)?;
    packages.refresh_if(Some(refreshes))?;
    let mut listed = Map::new();
    for found in zypper::search(&context.host, &["--type", kind], &[], &packages.options)? {
        let name = found.get_str("name").unwrap_or_default();
        let is_installed =
            found.get_str("status") == Some("installed") || packages.is_installed(&format!("{kind}:{name}"))?;
        listed.insert(
            name,
            map! { "installed" => is_installed, "summary" => found.get_str("summary").unwrap_or_default() },
        );
    }
    Ok(listed)
}

fn installed_of_kind(context: &Context, kind: &str) -> CallResult<Map> {
    let mut listed = list_of_kind(context, kind, false)?;
    listed.retain(|_, entry| entry.get("installed") == Some(&true.into()));
    Ok(listed)
}

fn list_installed_patches(context: &Context, _: ListInstalledPatches) -> CallResult<Map> {
    installed_of_kind(context, "patch")
}

fn list_installed_patterns(context: &Context, _: ListInstalledPatterns) -> CallResult<Map> {
    let mut patterns = installed_of_kind(context, "pattern")?;
    for name in packages(context)?.inventory()?.installed.keys().filter_map(|name| name.strip_prefix(PATTERN)) {
        patterns.get_or_insert_with(name, || map! { "installed" => true, "summary" => "Non-visible pattern" }.into());
    }
    Ok(patterns)
}

fn search(context: &Context, args: Search) -> CallResult<Map> {
    let packages = packages(context)?;
    packages.refresh_if(Some(args.refresh))?;
    let matching = args.r#match.as_deref();
    let switches = [
        ("--match-exact", matching == Some("exact")),
        ("--match-words", matching == Some("words")),
        ("--provides", args.provides),
        ("--requires", args.requires),
        ("--file-list", args.file_list),
        ("--search-descriptions", args.search_descriptions),
        ("--case-sensitive", args.case_sensitive),
        ("--installed-only", args.installed_only),
        ("--not-installed-only", args.not_installed_only),
        ("--details", args.details),
    ];
    let flags: Vec<_> = switches.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).collect();
    let found = zypper::search(&context.host, &flags, &[&args.criteria], &packages.options)?;
    if found.is_empty() {
        return Err(CallError::failed(format!("No packages found matching '{}'", args.criteria)));
    }
    Ok(found.into_iter().filter_map(|element| Some((element.get("name")?.clone(), element))).collect())
}
