//! What `npm install` is asked for.

use natron_model::FromArgument;
use natron_value::Value;

/// Such as `left-pad`, `@scope/tool@^1.2`, a URL or a path.
#[derive(Clone)]
pub struct Spec(pub String);

impl FromArgument for Spec {
    const EXPECTS: &'static str = "a package";

    fn from_value(value: Value) -> Result<Spec, String> {
        let text = String::from_value(value)?.trim().to_owned();
        if text.is_empty() || text.starts_with('-') || text.contains(char::is_control) {
            return Err("must name a package, and must not begin with -".to_owned());
        }
        Ok(Spec(text))
    }
}

impl Spec {
    /// The name, and the version, range or tag. A URL or a path tells neither.
    pub fn parts(&self) -> Option<(&str, Option<&str>)> {
        let at = self.0.match_indices('@').map(|(index, _)| index).find(|index| *index > 0);
        let name = at.map_or(self.0.as_str(), |index| &self.0[..index]);
        let version = at.map(|index| &self.0[index + 1..]).filter(|version| !version.is_empty());
        let is_place = self.0.contains(':')
            && version.is_none_or(|version| self.0.starts_with("git@") || !version.contains(':'))
            || name.starts_with(['.', '~'])
            || name.matches('/').count() > usize::from(name.starts_with('@'))
            || [".tgz", ".tar.gz", ".tar"].iter().any(|ending| name.ends_with(ending));
        (!is_place).then_some((name, version))
    }

    /// Whether npm's `resolved` for an installed package is this URL.
    pub fn is_source_of(&self, resolved: &str) -> bool {
        // npm adds the commit to the URL of a repository.
        resolved == self.0 || resolved.split_once('#').is_some_and(|(repository, _)| repository == self.0)
    }
}

pub fn is_exact(version: &str) -> bool {
    let numbers = version.split(['-', '+']).next().unwrap_or_default();
    !version.contains(' ') && numbers.split('.').map(str::parse::<u64>).map(|part| part.is_ok()).eq([true; 3])
}

/// A tag, such as `latest`, is not a range: only the registry knows what it means.
pub fn is_range(version: &str) -> bool {
    version.starts_with(|c: char| c.is_ascii_digit() || "^~<>=*".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_names_from_places() {
        let cases = [
            ("left-pad", Some(("left-pad", None))),
            ("@a/b@>=1 <2", Some(("@a/b", Some(">=1 <2")))),
            ("alias@npm:other@1", Some(("alias", Some("npm:other@1")))),
            ("git+ssh://git@example.org/a.git", None),
            ("git@example.org:a.git", None),
            ("/srv/a", None),
            ("user/repo", None),
            ("a-1.0.0.tgz", None),
        ];
        for (text, parts) in cases {
            assert_eq!(Spec(text.to_owned()).parts(), parts, "{text}");
        }
        assert!(is_exact("1.2.3-rc.1") && !is_exact("1.2") && !is_exact("1.2.3 - 2.0.0"));
        assert!(Spec::from_value("--prefix=/".into()).is_err());
    }
}
