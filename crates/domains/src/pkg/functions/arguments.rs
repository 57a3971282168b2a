//! The arguments that name packages and tune the package manager.

use std::collections::HashMap;

use natron_model::{CallError, CallResult, FromArgument};
use natron_value::Value;
use natron_value::yaml::Spelling;

use super::Packages;

/// Like `arguments!`, but adds the package manager's options, and `packages()` to get one that uses them.
#[macro_export]
macro_rules! package_arguments {
    ($($(#[$($attribute:tt)*])* $visibility:vis struct $name:ident for $($function:literal)|+ { $($field:tt)* })*) => {$(
        natron_model::arguments! {
            $(#[$($attribute)*])*
            $visibility struct $name for $($function)|+ {
                $($field)*
                /// The release (apt) or the only repository (dnf) to take packages from.
                fromrepo: Option<String>,
                /// Another name for `fromrepo`.
                repo: Option<String>,
                /// dnf: repositories to switch on for this call.
                enablerepo: natron_model::OneOrMany<String>,
                /// dnf: repositories to switch off for this call.
                disablerepo: natron_model::OneOrMany<String>,
                /// dnf: whose `exclude` settings to ignore: `all`, `main` or a repository's.
                disableexcludes: Option<String>,
                /// dnf: settings for this call, as `key=value`.
                setopt: natron_engine::command::CommaList<String>,
                /// Accepts packages without a valid signature.
                skip_verify: bool = false,
                /// Whether recommended packages come along. The default is the package manager's.
                install_recommends: Option<bool>,
                /// apt: leaves packages that are not installed as they are.
                only_upgrade: bool = false,
                /// apt: goes on where apt would stop for safety.
                force_yes: bool = false,
                /// apt: lets packages go back to an older version.
                allow_downgrades: bool = false,
                /// apt: replaces edited configuration files with the package's.
                force_conf_new: bool = false,
                /// apt: skips a refresh when the package lists are younger than this many seconds.
                cache_valid_time: Option<std::time::Duration>,
                /// Environment variables for the package manager.
                env: natron_engine::command::Environment,
            }
        }

        impl $name {
            fn packages<'a>(
                &self,
                view: &'a natron_host::View,
                minion: natron_model::MinionView<'_>,
            ) -> natron_model::CallResult<super::Packages<'a>> {
                let options = crate::pkg::client::Options {
                    from_repo: self.fromrepo.iter().chain(&self.repo).find(|repo| !repo.is_empty()).cloned(),
                    enable_repos: self.enablerepo.0.clone(),
                    disable_repos: self.disablerepo.0.clone(),
                    disable_excludes: self.disableexcludes.clone(),
                    settings: self.setopt.0.clone(),
                    skip_verify: self.skip_verify,
                    recommends: self.install_recommends,
                    only_upgrade: self.only_upgrade,
                    force_yes: self.force_yes,
                    allow_downgrades: self.allow_downgrades,
                    new_conffiles: self.force_conf_new,
                    cache_valid_time: self.cache_valid_time,
                    environment: self.env.0.clone(),
                    ..Default::default()
                };
                super::Packages::new(view, minion, options)
            }
        }
    )*};
}

/// A package as the user asked for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    pub name: String,
    /// A [`Requirement`](super::Requirement), or `latest`.
    pub version: Option<String>,
    /// The URL or path of its file.
    pub source: Option<String>,
}

impl Wanted {
    /// `name=version` counts as a name with a version.
    pub fn new(name: &str, version: Option<&str>) -> Wanted {
        let version =
            version.map(str::trim).filter(|version| !version.is_empty() && !version.eq_ignore_ascii_case("false"));
        let joined = name.split_once('=').filter(|_| version.is_none() && !name.contains(' '));
        let (name, version) = joined.map_or((name, version), |(name, version)| (name, Some(version)));
        Wanted { name: name.to_owned(), version: version.map(str::to_owned), source: None }
    }

    /// As comments show it: `vim`, `vim=9.0` or `vim>=9`.
    pub fn label(&self) -> String {
        match &self.version {
            Some(version) if version.starts_with(['<', '>', '=']) => format!("{}{version}", self.name),
            Some(version) => format!("{}={version}", self.name),
            None => self.name.clone(),
        }
    }
}

/// The `pkgs` argument.
pub struct PackageList(pub Vec<Wanted>);

impl FromArgument for PackageList {
    const EXPECTS: &'static str = "a list of names, or of `name: version` pairs";
    const SPELLING: Spelling = Spelling::Scalars;

    fn from_value(value: Value) -> Result<Self, String> {
        let mut list = Vec::new();
        for item in value.one_or_many() {
            let Value::Map(pairs) = item else {
                list.extend(Vec::<String>::from_value(vec![item].into())?.iter().map(|name| Wanted::new(name, None)));
                continue;
            };
            for (name, version) in pairs {
                let version = Option::<String>::from_value(version.clone());
                let version = version.map_err(|reason| format!("has a version of '{name}' that {reason}"))?;
                list.push(Wanted::new(&name.to_string(), version.as_deref()));
            }
        }
        Ok(PackageList(list))
    }
}

/// The `sources` argument.
pub struct PackageFiles(pub Vec<Wanted>);

impl FromArgument for PackageFiles {
    const EXPECTS: &'static str = "a list of `name: URL or path` pairs";

    fn from_value(value: Value) -> Result<Self, String> {
        let mut list = Vec::new();
        for item in value.one_or_many() {
            let Value::Map(pairs) = item else { return Self::mismatch(item) };
            for (name, source) in pairs {
                let Some(source) = source.as_str().filter(|url| url.starts_with('/') || url.contains("://")) else {
                    return Err(format!("needs a URL or an absolute path for '{name}'"));
                };
                list.push(Wanted { name: name.to_string(), version: None, source: Some(source.to_owned()) });
            }
        }
        Ok(PackageFiles(list))
    }
}

impl Packages<'_> {
    /// The packages that a call is about, each once: those of `pkgs` or `sources`, and without them `named`.
    pub fn select(
        &self,
        named: impl IntoIterator<Item = Wanted>,
        pkgs: Option<&PackageList>,
        sources: Option<&PackageFiles>,
    ) -> CallResult<Vec<Wanted>> {
        let given = match (pkgs.map_or(&[][..], |list| &list.0), sources.map_or(&[][..], |list| &list.0)) {
            ([], []) => named.into_iter().collect(),
            (list, []) | ([], list) => list.to_vec(),
            _ => return Err(CallError::arguments(r#"Only one of "pkgs" and "sources" is permitted."#)),
        };
        let (mut selected, mut seen) = (Vec::new(), HashMap::new());
        for mut wanted in given {
            wanted.name = self.provider.normalise(wanted.name.trim()).to_owned();
            // To apt a final `-` means "remove".
            if wanted.name.is_empty() || wanted.name.starts_with('-') || wanted.name.ends_with('-') {
                return Err(CallError::arguments(format!("'{}' is not the name of a package", wanted.name)));
            }
            match seen.insert(wanted.name.clone(), wanted.clone()) {
                None => selected.push(wanted),
                Some(earlier) if earlier == wanted => {}
                Some(_) => {
                    return Err(CallError::arguments(format!(
                        "'{}' is listed twice, in different versions",
                        wanted.name
                    )));
                }
            }
        }
        Ok(selected)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packages_are_names_or_pairs() {
        let labels = |text| {
            let list = PackageList::from_value(natron_value::json::load(text).unwrap())?;
            Ok::<_, String>(list.0.iter().map(Wanted::label).collect::<Vec<_>>().join(" "))
        };
        assert_eq!(labels(r#"["a", "b=1", {"c": ">=2"}, {"d": null}, {"e": 1.5}]"#).unwrap(), "a b=1 c>=2 d e=1.5");
        assert_eq!(labels(r#"[["a"]]"#).unwrap_err(), "has an item that must be text, not a list");
        assert_eq!(labels(r#"[{"a": []}]"#).unwrap_err(), "has a version of 'a' that must be text, not a list");
    }
}
