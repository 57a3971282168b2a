//! Which commits make up each environment.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use natron_config::{GitRemote, PillarRemote, StateRemote};
pub use natron_model::Revision;
use natron_model::git_pillar::{Applies, GitPillarTree};

use crate::repository::{Refs, Repository};

/// A folder of a commit, at its place in an environment.
#[derive(Clone)]
pub struct Mount {
    /// The remote's place in the config.
    pub remote: usize,
    pub revision: Revision,
    pub root: String,
    pub mountpoint: String,
}

impl Mount {
    /// What stands for its folder in messages.
    pub fn label(&self) -> String {
        let Revision { remote, reference, .. } = &self.revision;
        format!("{remote}@{reference}/{}", self.root).trim_end_matches('/').to_owned()
    }
}

#[derive(Default)]
pub struct Layout {
    /// A file of an earlier mount hides that of a later one.
    pub environments: Vec<(String, Vec<Mount>)>,
    pub warnings: Vec<String>,
}

impl Layout {
    pub fn mounts(&self) -> impl Iterator<Item = &Mount> {
        self.environments.iter().flat_map(|(_, mounts)| mounts)
    }
}

/// A remote with its refs.
pub struct Fetched<'a> {
    pub index: usize,
    pub remote: &'a GitRemote,
    pub repository: &'a Repository,
    pub refs: &'a Refs,
}

impl Fetched<'_> {
    /// The first that it has of `reference` and its fallback.
    fn mount(&self, reference: Option<&str>) -> Option<Mount> {
        let GitRemote { name, ref_types, fallback, root, mountpoint, .. } = self.remote;
        let revision = reference.into_iter().chain(fallback.as_deref()).find_map(|reference| {
            let commit = self.repository.resolve(self.refs, ref_types, reference)?;
            Some(Revision { remote: name.clone(), reference: reference.to_owned(), commit })
        })?;
        Some(Mount { remote: self.index, revision, root: root.clone(), mountpoint: mountpoint.clone() })
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.refs.names(&self.remote.ref_types)
    }

    fn lacks(&self, reference: &str) -> String {
        let known: Vec<_> = self.names().take(10).collect();
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        format!("{} has no branch or tag '{reference}' (it has {known})", self.remote.name)
    }
}

/// `others` are the environments of `file_roots`, which `fallback` and `all_saltenvs` serve too.
pub fn of_states(remotes: &[(&StateRemote, Fetched)], others: &[String]) -> Layout {
    let mut names: BTreeSet<&str> = others.iter().map(String::as_str).chain(["base"]).collect();
    for (settings, fetched) in remotes {
        let configured = || settings.environments.iter().filter_map(|(name, it)| Some((name, it.reference.as_ref()?)));
        let is_taken = |name: &str| name == settings.remote.base || configured().any(|(_, taken)| taken == name);
        let own = fetched.names().filter(|name| settings.maps_refs && !is_taken(name));
        names.extend(own.chain(configured().map(|(name, _)| name.as_str())).filter(|name| settings.exposes(name)));
    }
    let mut layout = Layout::default();
    for name in names {
        let exposing = remotes.iter().filter(|(settings, _)| settings.exposes(name));
        let mounts: Vec<_> = exposing
            .filter_map(|(settings, fetched)| state_mount(settings, fetched, name, &mut layout.warnings))
            .collect();
        if !mounts.is_empty() {
            layout.environments.push((name.to_owned(), mounts));
        }
    }
    layout
}

fn state_mount(settings: &StateRemote, fetched: &Fetched, name: &str, warnings: &mut Vec<String>) -> Option<Mount> {
    let own = settings.environments.iter().find(|(known, _)| known == name);
    let own = own.map(|(_, own)| own.clone()).unwrap_or_default();
    let configured = if name == "base" { Some(&settings.remote.base) } else { own.reference.as_ref() };
    let configured = settings.remote.all_saltenvs.as_ref().or(configured).map(String::as_str);
    let Some(mount) = fetched.mount(Some(configured.or(settings.maps_refs.then_some(name))?)) else {
        if name == "base" && (settings.maps_refs || settings.environments.is_empty()) {
            let lacks = fetched.lacks(configured.unwrap_or(name));
            warnings.push(format!("{lacks}, so it adds nothing to the environment 'base'; see `gitfs_base`"));
        }
        return None;
    };
    Some(Mount {
        root: own.root.unwrap_or(mount.root),
        mountpoint: own.mountpoint.unwrap_or(mount.mountpoint),
        ..mount
    })
}

/// `includes` lets each tree see the others of its `git` item and environment.
pub fn of_pillar(remotes: &[(&PillarRemote, Fetched)], includes: bool) -> Result<Layout> {
    let mut layout = Layout::default();
    let mut names: BTreeSet<String> = ["base".to_owned()].into();
    for (settings, fetched) in remotes {
        match (&settings.branch, pillar_mount(settings, fetched, Some("base"))) {
            (Some(branch), None) => bail!("ext_pillar 'git': {}", fetched.lacks(branch)),
            (Some(_), Some((environment, _))) => names.extend(environment),
            (None, for_base) => {
                names.extend(fetched.names().map(str::to_owned));
                let lacks = for_base.is_none().then(|| fetched.lacks(&settings.remote.base));
                layout
                    .warnings
                    .extend(lacks.map(|it| format!("{it}, so it gives 'base' no pillar; see `git_pillar_base`")));
            }
        }
    }
    // As in Salt, a mounted remote has no top file of its own.
    for (settings, fetched) in remotes.iter().filter(|(settings, _)| settings.remote.mountpoint.is_empty()) {
        let cases: Vec<_> = match settings.branch {
            Some(_) => vec![Applies::Always],
            None => names.iter().cloned().map(Applies::To).chain([Applies::Otherwise]).collect(),
        };
        for applies in cases {
            let named = if let Applies::To(name) = &applies { Some(name.as_str()) } else { None };
            let Some((environment, own)) = pillar_mount(settings, fetched, named) else { continue };
            let asked = if applies == Applies::Always { environment.as_deref() } else { named };
            let others =
                remotes.iter().filter(|(it, its)| includes && it.item == settings.item && its.index != own.remote);
            let others = others.filter_map(|(settings, fetched)| pillar_mount(settings, fetched, asked));
            let others: Vec<_> = others.filter(|(its, _)| *its == environment).map(|(_, mount)| mount).collect();
            let tree = GitPillarTree { item: settings.item, remote: own.remote, applies, environment };
            layout.environments.push((tree.to_string(), [vec![own], others].concat()));
        }
    }
    Ok(layout)
}

/// What a remote gives a run that asks for an environment, and what it calls that. `None` stands for any other name.
fn pillar_mount(settings: &PillarRemote, fetched: &Fetched, asked: Option<&str>) -> Option<(Option<String>, Mount)> {
    let GitRemote { base, all_saltenvs, .. } = &settings.remote;
    if let (None, Some(reference)) = (&settings.branch, all_saltenvs) {
        return Some((asked.map(str::to_owned), fetched.mount(Some(reference))?));
    }
    let reference = settings.branch.as_deref().or(asked.map(|name| if name == "base" { base } else { name }));
    let environment =
        settings.environment.as_deref().or(reference.map(|name| if name == base { "base" } else { name }));
    Some((environment.map(str::to_owned), fetched.mount(reference)?))
}
