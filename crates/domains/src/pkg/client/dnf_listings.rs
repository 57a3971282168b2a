//! Reading what dnf 4 and dnf 5 print for people. Both break a row that is too long, so tables are read word by word.

use std::collections::BTreeSet;

use super::rpm_architectures::is_architecture;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ListedPackage {
    /// With the architecture: `vim.x86_64`.
    pub name: String,
    /// Without an epoch of 0.
    pub version: String,
}

impl ListedPackage {
    /// Reads `name.arch version` or `name arch version` from the start of a row.
    fn at_start_of(words: &[&str]) -> Option<ListedPackage> {
        let has_architecture = |name: &str| name.rsplit_once('.').is_some_and(|(_, suffix)| is_architecture(suffix));
        let (name, version) = match *words {
            [name, architecture, version, ..] if is_architecture(architecture) => {
                (format!("{name}.{architecture}"), version)
            }
            [name, version, ..] if has_architecture(name) => (name.to_owned(), version),
            _ => return None,
        };
        let version = version.strip_prefix("0:").unwrap_or(version).to_owned();
        version.contains('-').then_some(ListedPackage { name, version })
    }
}

/// The newer versions in the output of `check-update`.
///
/// Its list of obsoleting packages is passed over, since it names some that an upgrade would not install.
pub(super) fn updates(listing: &str) -> Vec<ListedPackage> {
    let lines = listing.lines().take_while(|line| !line.starts_with("Obsoleting "));
    let words: Vec<_> = lines.flat_map(str::split_whitespace).collect();
    let mut updates = Vec::new();
    let mut rest = &words[..];
    while !rest.is_empty() {
        let package = ListedPackage::at_start_of(&rest[..rest.len().min(2)]);
        // A row has a name, a version and a repository.
        rest = rest.get(if package.is_some() { 3 } else { 1 }..).unwrap_or_default();
        updates.extend(package);
    }
    updates
}

/// Each package of a transaction's table that replaces others, with those.
pub(super) fn replacements(table: &str) -> Vec<(ListedPackage, ListedPackage)> {
    let words: Vec<_> = table.split_whitespace().collect();
    let mut replacements = Vec::new();
    let mut incoming = None;
    for start in 0..words.len() {
        let Some(package) = ListedPackage::at_start_of(&words[start..]) else { continue };
        if words[..start].ends_with(&["replacing"]) {
            replacements.extend(incoming.clone().map(|incoming| (incoming, package)));
        } else {
            incoming = Some(package);
        }
    }
    replacements
}

/// The held names in the output of `versionlock list`, which also has versions that are merely excluded.
pub(super) fn held_names(listing: &str) -> BTreeSet<String> {
    let mut held = BTreeSet::new();
    let mut lines = listing.lines().peekable();
    while let Some(line) = lines.next() {
        let name = match line.strip_prefix("Package name: ") {
            // dnf 5 gives the condition on the next line.
            Some(name) => lines.peek().is_none_or(|condition| !condition.contains("!=")).then_some(name),
            None if line.contains(' ') || line.starts_with(['#', '!']) => None,
            // dnf 4 prints `name-0:1.0-1.*`.
            None => line.rsplitn(3, '-').nth(2),
        };
        held.extend(name.map(str::to_owned));
    }
    held
}

/// The priority of each repository in the output of dnf 5's `--dump-repo-config`.
pub(super) fn priorities(dump: &str) -> Vec<(String, i32)> {
    let mut priorities = Vec::new();
    let mut repository = None;
    for line in dump.lines() {
        if line.starts_with('=') {
            repository = line.split('"').nth(1);
        } else if let Some(priority) = line.strip_prefix("priority = ") {
            priorities.extend(repository.map(str::to_owned).zip(priority.parse().ok()));
        }
    }
    priorities
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(package: &ListedPackage) -> String {
        format!("{} {}", package.name, package.version)
    }

    #[test]
    fn updates_are_read_from_broken_rows() {
        let listing = "Upgrades\nlong.x86_64_v2\n    2:1.0-1\n    repo.x86_64\nb-c.noarch 0:2-1 base\n\
                       Security: kernel-5.14-1.x86_64 is an installed security update\n\
                       Obsoleting Packages\nnew.noarch 3-1 base\n    old.noarch 1-1 @System\n";
        let found: Vec<_> = updates(listing).iter().map(shown).collect();
        assert_eq!(found, ["long.x86_64_v2 2:1.0-1", "b-c.noarch 2-1"]);
    }

    #[test]
    fn replacements_of_both_generations_are_read() {
        let table = "Upgrading:\n a  noarch 2-1 base 6 k\nInstalling:\n new\n   noarch 3-1 base 6 k\n\
                     replacing  old.noarch 1-1\n   replacing gone i686 0:1-2 <unknown> 4.0 B\n";
        let found: Vec<_> = replacements(table).iter().map(|(new, old)| [shown(new), shown(old)]).collect();
        assert_eq!(found, [["new.noarch 3-1", "old.noarch 1-1"], ["new.noarch 3-1", "gone.i686 1-2"]]);
    }

    #[test]
    fn locks_of_both_generations_are_read() {
        let listing = "demo-app-0:1.0-1.el9.*\n!excluded-0:1-1.*\n# Added on 2024-01-02\n\
                       Package name: vim\nevr = 9-1\n\nPackage name: shunned\nevr != 2-1\n";
        assert_eq!(held_names(listing), ["demo-app", "vim"].map(String::from).into());
    }
}
