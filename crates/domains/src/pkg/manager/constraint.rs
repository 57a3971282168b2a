//! What a `version` argument asks for.

use std::cmp::Ordering;

use natron_model::version::without_epoch;
use natron_model::{CallError, CallResult, glob};

use super::PackageManager;
use crate::pkg::client::AvailableVersions;

/// Longer operators come first, so that the first one to match is the whole one.
const OPERATORS: [(&str, &[Ordering]); 10] = {
    use Ordering::{Equal, Greater, Less};
    [
        ("==", &[Equal]),
        ("!=", &[Less, Greater]),
        ("<>", &[Less, Greater]),
        ("<=", &[Less, Equal]),
        (">=", &[Greater, Equal]),
        ("<<", &[Less]),
        (">>", &[Greater]),
        ("<", &[Less]),
        (">", &[Greater]),
        ("=", &[Equal]),
    ]
};

/// Conditions that must all hold: `1.2-1`, `1.*` or `>=1.2, <2`.
#[derive(Clone, Debug)]
pub struct VersionConstraint {
    conditions: Vec<VersionCondition>,
    manager: PackageManager,
}

#[derive(Clone, Debug)]
struct VersionCondition {
    /// How a version may compare with `version`.
    allowed: &'static [Ordering],
    version: String,
    ignore_epoch: bool,
}

impl VersionConstraint {
    /// Unless `ignore_epoch` decides, epochs count only in an ordering or if the condition has one.
    pub fn parse(text: &str, manager: PackageManager, ignore_epoch: Option<bool>) -> CallResult<VersionConstraint> {
        let condition = |part: &str| {
            let operator = OPERATORS.into_iter().find_map(|(sign, allowed)| Some((allowed, part.strip_prefix(sign)?)));
            let (allowed, version) = operator.unwrap_or((&[Ordering::Equal], part));
            if version.trim().is_empty() || version.contains(['<', '>', '=']) {
                return Err(CallError::arguments(format!("'{text}' is not a version or a comparison such as '>=1.2'")));
            }
            let ignore_epoch = ignore_epoch.unwrap_or(!part.contains(['<', '>', ':']));
            Ok(VersionCondition { allowed, version: version.trim().to_owned(), ignore_epoch })
        };
        let conditions = text.split(',').map(str::trim).map(condition).collect::<CallResult<_>>()?;
        Ok(VersionConstraint { conditions, manager })
    }

    /// Turns "this version" into "this version or a newer one".
    #[must_use]
    pub fn or_newer(mut self) -> VersionConstraint {
        if let [only @ VersionCondition { allowed: [Ordering::Equal], .. }] = &mut self.conditions[..] {
            only.allowed = &[Ordering::Equal, Ordering::Greater];
            only.ignore_epoch = false;
        }
        self
    }

    /// Whether it names one version, with no wildcard.
    pub fn is_exact(&self) -> bool {
        let [only] = &self.conditions[..] else { return false };
        only.allowed == [Ordering::Equal] && !glob::is_pattern(&only.version)
    }

    pub fn is_met_by(&self, version: &str) -> bool {
        self.conditions.iter().all(|condition| {
            let comparable = |version| if condition.ignore_epoch { without_epoch(version) } else { version };
            let had = comparable(version);
            let asked = comparable(&condition.version);
            let fits_pattern = glob::matches(asked, had) || glob::matches(&condition.version, version);
            let order = if fits_pattern { Ordering::Equal } else { self.manager.compare(had, asked) };
            condition.allowed.contains(&order)
        })
    }

    /// The newest version that fits. With dnf, the priority of its repository comes first.
    pub fn best_of<'v>(&self, offer: &'v AvailableVersions) -> Option<&'v String> {
        let fitting = offer.versions.iter().filter(|version| self.is_met_by(version));
        fitting.min_by_key(|version| offer.priorities.get(*version))
    }

    pub fn is_met_by_any(&self, versions: &[String]) -> bool {
        versions.iter().any(|version| self.is_met_by(version))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_wildcards_and_epochs() {
        let requirement = |text| VersionConstraint::parse(text, PackageManager::Apt, None);
        for (text, version, met) in [
            ("1.0-1", "2:1.0-1", true),
            ("1:1.0-1", "2:1.0-1", false),
            ("1.*", "1.10-1", true),
            ("1.*", "10.1", false),
            (">= 1.2, <2", "2~rc1", true),
            (">=1.2,<2", "1:1.5", false),
            ("!=1.5", "1.5", false),
            ("1.0", "1.0-1", false),
        ] {
            assert_eq!(requirement(text).unwrap().is_met_by(version), met, "{text} by {version}");
        }
        assert!(requirement("1.0").unwrap().or_newer().is_met_by("1.1"));
        assert!(VersionConstraint::parse("1.0", PackageManager::Dnf, None).unwrap().is_met_by("1.0-1.el9"));
        assert!(["=>1", ">=", "1,"].into_iter().all(|text| requirement(text).is_err()));
    }
}
