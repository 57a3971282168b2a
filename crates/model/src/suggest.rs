//! Finding what a mistyped name was meant to be.

/// The candidate that `name` is a likely slip for: one edit away, or two in a name of six letters or more.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_NAME: usize = 256;
    if name.len() > LONGEST_NAME {
        return None;
    }
    let allowed = if name.len() >= 6 { 2 } else { 1 };
    let lower = name.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| *candidate != name && candidate.len().abs_diff(name.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

/// A sentence with a leading space that suggests the [`nearest`] candidate, or nothing.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map(|near| format!(" Did you mean '{near}'?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn suggests_only_near_names() {
        let known = ["test", "mode", "dir_mode", "require_in"];
        let found = ["tset", "Test", "mdoe", "dirmode", "required_in", "owner"].map(|name| nearest(name, known));
        assert_eq!(found, [Some("test"), Some("test"), Some("mode"), Some("dir_mode"), Some("require_in"), None]);
    }
}
