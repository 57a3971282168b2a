//! What pip is asked for, and the versions that satisfy it (PEP 440).

use std::cmp::Ordering;

/// The form in which names compare equal.
pub fn normalize(name: &str) -> String {
    name.to_lowercase().split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}

/// A name with conditions, a wheel, a URL or a path.
#[derive(Clone, Debug)]
pub struct Requirement {
    pub written: String,
    /// Normalised. A URL or a path may not tell it.
    pub name: Option<String>,
    /// Each is an operator and a version.
    conditions: Vec<(&'static str, String)>,
}

impl Requirement {
    pub fn parse(written: &str) -> Result<Requirement, String> {
        let text = written.split(';').next().unwrap_or_default().trim();
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let (name, rest) = text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len()));
        let rest = rest.split_once(']').map_or(rest, |(_, after_extras)| after_extras).trim();
        let is_archive = [".tar.gz", ".tgz", ".tar.bz2", ".zip"].iter().any(|ending| text.ends_with(ending));
        let invalid = || {
            let hint = if rest.contains('=') && !rest.contains("==") {
                " '=' is not supported, use '==' instead."
            } else {
                ""
            };
            format!("Invalid version specification in package {written}.{hint}")
        };
        if text.is_empty() || text.starts_with('-') {
            return Err(format!("'{written}' is not a package. Options for pip belong in 'extra_args'."));
        }
        let mut name = Some(name);
        let mut conditions = Vec::new();
        if text.ends_with(".whl") {
            let file_name = text.rsplit(['/', ' ']).next().unwrap_or(text);
            let mut parts = file_name.split('-');
            name = parts.next();
            conditions.extend(parts.next().map(|version| ("==", version.replace("%2B", "+"))));
        } else if rest.starts_with('@') {
            // A name with a URL allows whatever version is there.
        } else if text.contains('/') || text.starts_with('.') || is_archive {
            name = text.split_once("egg=").and_then(|(_, egg)| egg.split(|c| !is_in_name(c)).next());
        } else {
            let parts = rest.trim_matches(['(', ')']).split(',').map(str::trim).filter(|part| !part.is_empty());
            conditions = parts.map(condition).collect::<Option<_>>().ok_or_else(invalid)?;
        }
        Ok(Requirement { written: written.to_owned(), name: name.map(normalize), conditions })
    }

    /// The one version that it allows, if it names one.
    pub fn pinned_version(&self) -> Option<&str> {
        match &self.conditions[..] {
            [("==" | "===", version)] if !version.ends_with('*') => Some(version),
            _ => None,
        }
    }

    /// Whether any version that meets `other` is known to meet this too.
    pub fn follows_from(&self, other: &Requirement) -> bool {
        self.conditions.iter().all(|condition| other.conditions.contains(condition))
    }

    pub fn allows(&self, version: &str) -> bool {
        self.conditions.iter().all(|(operator, wanted)| holds(version, operator, wanted).unwrap_or(false))
    }
}

fn condition(text: &str) -> Option<(&'static str, String)> {
    let operators = ["===", "==", "!=", "~=", "<=", ">=", "<", ">"];
    operators.into_iter().find_map(|operator| Some((operator, text.strip_prefix(operator)?.trim().to_owned())))
}

fn holds(version: &str, operator: &str, wanted: &str) -> Option<bool> {
    if operator == "===" {
        return Some(version == wanted);
    }
    let prefix = wanted.strip_suffix(".*");
    let have = PythonVersion::parse(version)?;
    let want = PythonVersion::parse(prefix.unwrap_or(wanted))?;
    let shares = |length: usize| (0..length).all(|index| have.number(index) == want.number(index));
    let order = have.compare(&want);
    let is_equal = match prefix {
        Some(_) => shares(want.release.len()),
        None => order.is_eq() && (want.local.is_none() || want.local == have.local),
    };
    Some(match operator {
        "==" => is_equal,
        "!=" => !is_equal,
        "~=" => order.is_ge() && shares(want.release.len() - 1),
        "<=" => order.is_le(),
        ">=" => order.is_ge(),
        "<" => order.is_lt(),
        _ => order.is_gt(),
    })
}

struct PythonVersion {
    /// The epoch, and then the numbers.
    release: Vec<u64>,
    /// What follows, as a rank and a number each: `dev` < `a` < `b` < `rc` < nothing < `post`.
    stages: Vec<(i8, u64)>,
    local: Option<String>,
}

impl PythonVersion {
    fn parse(text: &str) -> Option<PythonVersion> {
        let text = text.to_ascii_lowercase();
        let (public, local) = text.split_once('+').map_or((&*text, None), |(public, local)| (public, Some(local)));
        let public = public.trim_start_matches('v');
        let (epoch, public) = public.split_once('!').unwrap_or(("0", public));
        let (numbers, mut rest) = split_while(public, |c| c.is_ascii_digit() || c == '.');
        let numbers = [epoch].into_iter().chain(numbers.trim_end_matches('.').split('.'));
        let release = numbers.map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let mut stages = Vec::new();
        while !rest.is_empty() {
            let (word, after) = split_while(rest, |c| !c.is_ascii_digit());
            let (number, after) = split_while(after, |c| c.is_ascii_digit());
            let rank = match word.trim_matches(['.', '-', '_']) {
                "dev" => -4,
                "a" | "alpha" => -3,
                "b" | "beta" => -2,
                "rc" | "c" | "pre" | "preview" => -1,
                "post" | "rev" | "r" | "" => 1,
                _ => return None,
            };
            stages.push((rank, number.parse().unwrap_or(0)));
            rest = after;
        }
        stages.push((0, 0));
        Some(PythonVersion { release, stages, local: local.map(str::to_owned) })
    }

    fn number(&self, index: usize) -> u64 {
        self.release.get(index).copied().unwrap_or(0)
    }

    fn compare(&self, other: &PythonVersion) -> Ordering {
        let places = 0..self.release.len().max(other.release.len());
        let numbers = |version: &PythonVersion| places.clone().map(|index| version.number(index)).collect::<Vec<_>>();
        (numbers(self), &self.stages).cmp(&(numbers(other), &other.stages))
    }
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_name() {
        let name = |written| Requirement::parse(written).map(|requirement| requirement.name);
        for written in ["Big_Bee[fast] >= 1; os_name == 'posix'", "big.bee @ file:///x", "git+file:///x#egg=big-bee"] {
            assert_eq!(name(written), Ok(Some("big-bee".to_owned())), "{written}");
        }
        assert_eq!(name("/srv/project"), Ok(None));
        assert!(name("--user").is_err() && name("bee 1.0").is_err());
    }

    #[test]
    fn compares_versions() {
        let allows = |written: &str, version| Requirement::parse(written).unwrap().allows(version);
        let rising = ["1.0.dev1", "1.0a1.dev2", "1.0a1", "1.0rc1", "1", "1.0.post1", "1.2", "1.10", "1!0.1"];
        for pair in rising.windows(2) {
            assert!(allows(&format!("x>={}", pair[0]), pair[1]) && !allows(&format!("x>={}", pair[1]), pair[0]));
        }
        assert!(allows("x==1.*,!=1.3", "1.4+local") && allows("x~=1.4.2", "1.4.9") && allows("x==1.0", "1.0.0+a"));
        assert!(!allows("x~=1.4.2", "1.5") && !allows("x==1.*", "10.0") && !allows("/w/x-1.0-py3-none-any.whl", "2"));
    }
}
