//! What `rev` means in the remote repository.

/// A commit as comments show it.
pub fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

#[derive(Clone, Copy, PartialEq)]
pub enum RevisionKind {
    Head,
    Branch,
    Tag,
    Commit,
}

/// The commit that a state asks for.
#[derive(Clone)]
pub struct WantedRevision {
    pub kind: RevisionKind,
    /// It is abbreviated if `rev` is.
    pub commit: String,
    /// What the checkout calls it after a fetch: `origin/main`, `v1`.
    pub name: String,
}

/// A change to the branch that the local one tracks.
pub enum TrackingChange<'a> {
    Set(&'a str),
    Update(&'a str),
    Unset,
}

/// The refs of the remote repository, with their commits.
pub struct RemoteRefList(pub Vec<(String, String)>);

impl RemoteRefList {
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

    pub fn resolve(&self, rev: &str, remote: &str) -> Option<WantedRevision> {
        let wanted = |kind, commit: &str, name: &str| WantedRevision {
            kind,
            commit: commit.to_lowercase(),
            name: name.to_owned(),
        };
        if rev == "HEAD" {
            return self.get(rev).map(|commit| wanted(RevisionKind::Head, commit, commit));
        }
        if let Some(commit) = self.get(&format!("refs/heads/{rev}")) {
            return Some(wanted(RevisionKind::Branch, commit, &format!("{remote}/{rev}")));
        }
        // An annotated tag is listed twice, and the entry that ends in `^{}` has its commit.
        let annotated_tag = self.get(&format!("refs/tags/{rev}^{{}}"));
        if let Some(commit) = annotated_tag.or_else(|| self.get(&format!("refs/tags/{rev}"))) {
            return Some(wanted(RevisionKind::Tag, commit, rev));
        }
        let is_commit = rev.len() <= 64 && rev.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_commit.then(|| wanted(RevisionKind::Commit, rev, rev))
    }
}

impl WantedRevision {
    pub fn is(&self, commit: Option<&str>) -> bool {
        commit.is_some_and(|commit| commit.starts_with(&self.commit))
    }

    /// How comments name it.
    pub fn place(&self) -> String {
        match self.kind {
            RevisionKind::Head => format!("remote HEAD ({})", short(&self.commit)),
            RevisionKind::Commit => short(&self.commit).to_owned(),
            RevisionKind::Branch | RevisionKind::Tag => format!("{} ({})", self.name, short(&self.commit)),
        }
    }

    /// What has to change for a branch that tracks `upstream`. With `HEAD`, tracking is left to the user.
    pub fn tracking(&self, upstream: Option<&str>) -> Option<TrackingChange<'_>> {
        match (self.kind, upstream) {
            (RevisionKind::Branch, None) => Some(TrackingChange::Set(&self.name)),
            (RevisionKind::Branch, Some(upstream)) if upstream != self.name => Some(TrackingChange::Update(&self.name)),
            (RevisionKind::Tag | RevisionKind::Commit, Some(_)) => Some(TrackingChange::Unset),
            _ => None,
        }
    }
}

impl TrackingChange<'_> {
    /// The branch that is tracked afterwards.
    pub fn upstream(&self) -> Option<String> {
        match self {
            TrackingChange::Set(upstream) | TrackingChange::Update(upstream) => Some((*upstream).to_owned()),
            TrackingChange::Unset => None,
        }
    }

    /// `tense` is "was" or "would be".
    pub fn describe(&self, tense: &str) -> String {
        match self {
            TrackingChange::Set(upstream) => format!("Tracking branch {tense} set to {upstream}"),
            TrackingChange::Update(upstream) => format!("Tracking branch {tense} updated to {upstream}"),
            TrackingChange::Unset => format!("Tracking branch {tense} unset"),
        }
    }

    pub fn command(&self) -> Vec<&str> {
        match self {
            TrackingChange::Set(upstream) | TrackingChange::Update(upstream) => {
                vec!["branch", "--set-upstream-to", upstream]
            }
            TrackingChange::Unset => vec!["branch", "--unset-upstream"],
        }
    }
}
