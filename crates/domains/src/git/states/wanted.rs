//! What `rev` means in the remote repository.

use super::short;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Head,
    Branch,
    Tag,
    Commit,
}

pub struct Wanted {
    pub kind: Kind,
    /// Abbreviated, if `rev` is.
    pub commit: String,
    /// What the checkout calls it after a fetch: `origin/main`, `v1`.
    pub name: String,
}

/// A change to the branch that the local one tracks.
pub enum Tracking<'a> {
    Set(&'a str),
    Update(&'a str),
    Unset,
}

/// The refs of the remote repository, with their commits.
pub struct Refs(pub Vec<(String, String)>);

impl Refs {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, commit)| commit.as_str())
    }

    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|(name, _)| name.strip_prefix("refs/tags/")).filter(|tag| !tag.ends_with("^{}"))
    }

    pub fn default_branch(&self) -> Option<&str> {
        let head = self.get("HEAD")?;
        self.0.iter().filter(|(_, commit)| commit == head).find_map(|(name, _)| name.strip_prefix("refs/heads/"))
    }

    pub fn resolve(&self, rev: &str, remote: &str) -> Option<Wanted> {
        let wanted =
            |kind, commit: &str, name: &str| Wanted { kind, commit: commit.to_lowercase(), name: name.to_owned() };
        if rev == "HEAD" {
            return self.get(rev).map(|commit| wanted(Kind::Head, commit, commit));
        }
        let tag = || self.get(&format!("refs/tags/{rev}^{{}}")).or_else(|| self.get(&format!("refs/tags/{rev}")));
        let is_commit = rev.len() <= 64 && rev.bytes().all(|digit| digit.is_ascii_hexdigit());
        self.get(&format!("refs/heads/{rev}"))
            .map(|commit| wanted(Kind::Branch, commit, &format!("{remote}/{rev}")))
            .or_else(|| tag().map(|commit| wanted(Kind::Tag, commit, rev)))
            .or_else(|| is_commit.then(|| wanted(Kind::Commit, rev, rev)))
    }
}

impl Wanted {
    pub fn is(&self, commit: Option<&str>) -> bool {
        commit.is_some_and(|commit| commit.starts_with(&self.commit))
    }

    /// For comments.
    pub fn place(&self) -> String {
        match self.kind {
            Kind::Head => format!("remote HEAD ({})", short(&self.commit)),
            Kind::Commit => short(&self.commit).to_owned(),
            Kind::Branch | Kind::Tag => format!("{} ({})", self.name, short(&self.commit)),
        }
    }

    /// What has to change for a branch that tracks `upstream`. With `HEAD`, tracking is left to the user.
    pub fn tracking(&self, upstream: Option<&str>) -> Option<Tracking<'_>> {
        match (self.kind, upstream) {
            (Kind::Branch, None) => Some(Tracking::Set(&self.name)),
            (Kind::Branch, Some(upstream)) if upstream != self.name => Some(Tracking::Update(&self.name)),
            (Kind::Tag | Kind::Commit, Some(_)) => Some(Tracking::Unset),
            _ => None,
        }
    }
}

impl Tracking<'_> {
    /// `tense` is "was" or "would be".
    pub fn describe(&self, tense: &str) -> String {
        match self {
            Tracking::Set(upstream) => format!("Tracking branch {tense} set to {upstream}"),
            Tracking::Update(upstream) => format!("Tracking branch {tense} updated to {upstream}"),
            Tracking::Unset => format!("Tracking branch {tense} unset"),
        }
    }

    pub fn command(&self) -> Vec<&str> {
        match self {
            Tracking::Set(upstream) | Tracking::Update(upstream) => vec!["branch", "--set-upstream-to", upstream],
            Tracking::Unset => vec!["branch", "--unset-upstream"],
        }
    }
}
