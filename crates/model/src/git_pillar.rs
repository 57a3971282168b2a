//! How the trees of git's `ext_pillar` travel in the snapshot of `pillar_roots`: as environments with special names.

use std::fmt;

/// No ref has a colon in its name, so it can separate the parts.
const PREFIX: &str = ":git:";

/// The files that one remote's top file and SLS see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitPillarTree {
    /// Which `git` of `ext_pillar` lists the remote, from 0.
    pub item: usize,
    /// The remote's place among all of pillar's.
    pub remote: usize,
    pub applies: Applies,
    /// What its top file calls the environment. `None` is whatever the run asks for.
    pub environment: Option<String>,
}

/// For which runs a tree is read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Applies {
    Always,
    /// With `__env__`, for the runs that ask for this environment.
    To(String),
    /// With `__env__`, for the runs that no other tree of the remote applies to.
    Otherwise,
}

impl GitPillarTree {
    /// `None` for an ordinary environment.
    pub fn from_name(name: &str) -> Option<GitPillarTree> {
        let mut parts = name.strip_prefix(PREFIX)?.splitn(4, ':');
        let item = parts.next()?.parse().ok()?;
        let remote = parts.next()?.parse().ok()?;
        let applies = match parts.next()? {
            "" => Applies::Always,
            "*" => Applies::Otherwise,
            asked => Applies::To(asked.to_owned()),
        };
        let environment = parts.next().filter(|name| !name.is_empty()).map(str::to_owned);
        Some(GitPillarTree { item, remote, applies, environment })
    }
}

impl fmt::Display for GitPillarTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let applies = match &self.applies {
            Applies::Always => "",
            Applies::Otherwise => "*",
            Applies::To(asked) => asked,
        };
        write!(f, "{PREFIX}{}:{}:{applies}:{}", self.item, self.remote, self.environment.as_deref().unwrap_or_default())
    }
}
