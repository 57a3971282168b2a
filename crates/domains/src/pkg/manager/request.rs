//! The packages that a user asks for, and the arguments that name them.

use std::collections::HashMap;

use natron_model::{CallError, CallResult, FromArgument};
use natron_value::Value;
use natron_value::yaml::Spelling;

use super::Packages;

/// A package as the user asked for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PackageRequest {
    pub name: String,
    /// A [`VersionConstraint`](super::constraint::VersionConstraint), or `latest`.
    pub version: Option<String>,
    /// The URL or path of its file.
    pub source: Option<String>,
}

impl PackageRequest {
    /// `name=version` counts as a name with a version.
    pub fn new(name: &str, version: Option<&str>) -> PackageRequest {
        let is_given = |version: &&str| !version.is_empty() && !version.eq_ignore_ascii_case("false");
        let version = version.map(str::trim).filter(is_given);
        match name.split_once('=') {
            Some((bare_name, own_version)) if version.is_none() && !name.contains(' ') => {
                PackageRequest { name: bare_name.to_owned(), version: Some(own_version.to_owned()), source: None }
            }
            _ => PackageRequest { name: name.to_owned(), version: version.map(str::to_owned), source: None },
        }
    }

    pub fn wants_latest(&self) -> bool {
        self.version.as_deref() == Some("latest")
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
pub struct PackageList(pub Vec<PackageRequest>);

impl FromArgument for PackageList {
    const EXPECTS: &'static str = "a list of names, or of `name: version` pairs";
    const SPELLING: Spelling = Spelling::Scalars;

    fn from_value(value: Value) -> Result<Self, String> {
        let mut list = Vec::new();
        for item in value.one_or_many() {
            let Value::Map(pairs) = item else {
                let names = Vec::<String>::from_value(vec![item].into())?;
                list.extend(names.iter().map(|name| PackageRequest::new(name, None)));
                continue;
            };
            for (name, version) in pairs {
                let version = Option::<String>::from_value(version.clone());
                let version = version.map_err(|reason| format!("has a version of '{name}' that {reason}"))?;
                list.push(PackageRequest::new(&name.to_string(), version.as_deref()));
            }
        }
        Ok(PackageList(list))
    }
}

/// The `sources` argument.
pub struct PackageFiles(pub Vec<PackageRequest>);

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
                list.push(PackageRequest { name: name.to_string(), version: None, source: Some(source.to_owned()) });
            }
        }
        Ok(PackageFiles(list))
    }
}

impl Packages<'_> {
    /// The packages that a call is about, each once: those of `pkgs` or `sources`, and without them `named`.
    pub fn select(
        &self,
        named: impl IntoIterator<Item = PackageRequest>,
        pkgs: Option<&PackageList>,
        sources: Option<&PackageFiles>,
    ) -> CallResult<Vec<PackageRequest>> {
        let listed = pkgs.map(|list| list.0.as_slice()).unwrap_or_default();
        let files = sources.map(|list| list.0.as_slice()).unwrap_or_default();
        let given = match (listed, files) {
            ([], []) => named.into_iter().collect(),
            (list, []) | ([], list) => list.to_vec(),
            _ => return Err(CallError::arguments(r#"Only one of "pkgs" and "sources" is permitted."#)),
        };
        let mut selected = Vec::new();
        let mut seen = HashMap::new();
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
            Ok::<_, String>(list.0.iter().map(PackageRequest::label).collect::<Vec<_>>().join(" "))
        };
        assert_eq!(labels(r#"["a", "b=1", {"c": ">=2"}, {"d": null}, {"e": 1.5}]"#).unwrap(), "a b=1 c>=2 d e=1.5");
        assert_eq!(labels(r#"[["a"]]"#).unwrap_err(), "has an item that must be text, not a list");
        assert_eq!(labels(r#"[{"a": []}]"#).unwrap_err(), "has a version of 'a' that must be text, not a list");
    }
}
