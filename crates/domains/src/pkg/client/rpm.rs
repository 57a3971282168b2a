//! rpm, which knows what is installed below dnf and zypper.

use std::path::Path;

use natron_host::{Command, HostError, HostResult, View};
use natron_value::Map;

use super::locks::LockFile;
use super::rpm_architectures::is_native;
use super::{Obsoleter, PackageVersions, query_format, query_records};

/// Understood by rpm and by `dnf repoquery`.
pub(super) const IDENTITY: &str = "%{name} %{epoch} %{version} %{release} %{arch}\n";
/// The lock is in one of two places.
pub(super) const LOCKS: [LockFile; 2] =
    [LockFile::Fcntl("/var/lib/rpm/.rpm.lock"), LockFile::Fcntl("/usr/lib/sysimage/rpm/.rpm.lock")];
const DETAILS: [(&str, &str); 17] = [
    ("name", "%{name}"),
    ("epoch", "%{epoch}"),
    ("version", "%{version}"),
    ("release", "%{release}"),
    ("arch", "%{arch}"),
    ("vendor", "%{vendor}"),
    ("group", "%{group}"),
    ("license", "%{license}"),
    ("packager", "%{packager}"),
    ("url", "%{url}"),
    ("size", "%{longsize}"),
    ("source", "%{sourcerpm}"),
    ("build_host", "%{buildhost}"),
    ("build_date", "%{buildtime}"),
    ("install_date", "%{installtime}"),
    ("summary", "%{summary}"),
    ("description", "%{description}"),
];

pub struct Rpm {
    /// The machine's own, such as `x86_64`.
    pub architecture: String,
}

impl Rpm {
    /// Drops an architecture that goes without saying.
    pub fn normalise<'n>(&self, name: &'n str) -> &'n str {
        let is_implied = |suffix: &str| is_native(suffix, &self.architecture);
        name.rsplit_once('.').filter(|(_, suffix)| is_implied(suffix)).map_or(name, |(bare, _)| bare)
    }

    /// Reads a line of [`IDENTITY`] as a name and a version.
    pub fn parse_identity(&self, line: &str) -> Option<(String, String)> {
        let [name, epoch, version, release, arch] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let epoch = if matches!(epoch, "(none)" | "0") { String::new() } else { format!("{epoch}:") };
        Some((self.normalise(&format!("{name}.{arch}")).to_owned(), format!("{epoch}{version}-{release}")))
    }

    pub fn parse_versions(&self, listing: &str) -> PackageVersions {
        let mut found = PackageVersions::new();
        for (name, version) in listing.lines().filter_map(|line| self.parse_identity(line)) {
            found.entry(name).or_default().push(version);
        }
        found
    }

    pub fn installed(&self, view: &View) -> HostResult<PackageVersions> {
        let listing = view.query_tool("rpm", &["-qa", "--nodigest", "--nosignature", "--queryformat", IDENTITY])?;
        Ok(self.parse_versions(&listing))
    }

    pub fn obsoleters_of(&self, view: &View, name: &str) -> HostResult<Vec<Obsoleter>> {
        const FORMAT: &str = "[%{=name}.%{=arch} %{obsoletename} %{obsoleteflags:depflags} %{obsoleteversion}\n]";
        let listing = rpm_search(view, "--whatobsoletes", name, FORMAT)?;
        let obsoleter = |line: &str| {
            let [package, obsoleted, versions] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
            let versions = Some(versions.trim().to_owned()).filter(|versions| !versions.is_empty());
            (obsoleted == name).then(|| Obsoleter { name: self.normalise(package).to_owned(), versions })
        };
        Ok(listing.lines().filter_map(obsoleter).collect())
    }

    pub fn providers_of(&self, view: &View, name: &str) -> HostResult<Vec<String>> {
        Ok(self.parse_versions(&rpm_search(view, "--whatprovides", name, IDENTITY)?).into_keys().collect())
    }

    pub fn identify(&self, view: &View, file: &Path) -> HostResult<(String, String)> {
        let command = Command::tool("rpm").args(["-qp", "--nosignature", "--queryformat", IDENTITY, "--"]).arg(file);
        let found = self.parse_versions(&view.query(&command)?.checked()?).pop_first();
        let identity = found.and_then(|(name, mut versions)| Some((name, versions.pop()?)));
        identity.ok_or_else(|| HostError::other(format!("{}: not an rpm package", file.display())))
    }

    pub fn owner(&self, view: &View, path: &str) -> HostResult<Option<String>> {
        Ok(rpm_search(view, "--file", path, "%{name}\n")?.lines().next().map(str::to_owned))
    }

    pub fn files(&self, view: &View, name: &str) -> HostResult<Vec<String>> {
        let listing = view.query_tool("rpm", &["-ql", "--", name])?;
        Ok(listing.lines().filter(|line| line.starts_with('/')).map(str::to_owned).collect())
    }

    pub fn describe(&self, view: &View, names: &[&str]) -> HostResult<Map> {
        let command = Command::tool("rpm").arg(if names.is_empty() { "-qa" } else { "-q" }).arg("--queryformat");
        let output = view.query(&command.arg(query_format(&DETAILS)).arg("--").args(names))?.checked()?;
        Ok(query_records(&output, &DETAILS)
            .filter_map(|mut details| Some((details.remove("name")?, details)))
            .collect())
    }
}

/// Describes the installed packages that a search finds. rpm has one exit code for finding none and for failing.
pub(super) fn rpm_search(view: &View, search: &str, subject: &str, format: &str) -> HostResult<String> {
    let answer = view.query(&Command::tool("rpm").args(["-q", "--queryformat", format, search, "--", subject]))?;
    let is_failure = |line: &str| line.starts_with("error: ") && !line.starts_with("error: file ");
    if answer.success() || answer.stderr.lines().any(is_failure) { answer.checked() } else { Ok(String::new()) }
}
