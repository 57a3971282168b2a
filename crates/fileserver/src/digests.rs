//! Telling whether two snapshots hold the same, also across a restart or on another machine.

use std::collections::BTreeMap;
use std::sync::Arc;

use natron_model::{ContentHash, Manifest};
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

/// A hash of each environment's names and content. Where its folders lie plays no part.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digests(BTreeMap<String, ContentHash>);

impl Digests {
    pub(crate) fn of(manifests: &[(String, Arc<Manifest>)]) -> Digests {
        Digests(manifests.iter().map(|(name, manifest)| (name.clone(), digest(manifest))).collect())
    }

    /// One hash for all environments.
    pub fn combined(&self) -> ContentHash {
        let parts = self.0.iter().flat_map(|(name, digest)| [ContentHash::of(name.as_bytes()).0, digest.0]);
        ContentHash::of(&parts.flatten().collect::<Vec<u8>>())
    }

    /// The environments that are not the same in both, or that only one has.
    pub fn differences(&self, other: &Digests) -> Vec<String> {
        let mut names: Vec<_> = self.0.keys().chain(other.0.keys()).cloned().collect();
        names.sort();
        names.dedup();
        names.retain(|name| self.0.get(name) != other.0.get(name));
        names
    }
}

fn digest(manifest: &Manifest) -> ContentHash {
    let files = manifest.files.iter().map(|(path, entry)| (b'f', path, &entry.hash.0[..]));
    let folders = manifest.directories.iter().map(|path| (b'd', path, &[][..]));
    let links = manifest.symlinks.iter().map(|(path, target)| (b'l', path, target.as_bytes()));
    let mut context = Context::new(&SHA256);
    for (kind, path, content) in files.chain(folders).chain(links) {
        // Two clones of one commit differ in git's own files.
        if !path.split('/').any(|name| name == ".git") {
            [&[kind], path.as_bytes(), b"\0", content, b"\0"].into_iter().for_each(|part| context.update(part));
        }
    }
    context.finish().into()
}
