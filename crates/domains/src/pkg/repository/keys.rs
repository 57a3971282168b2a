//! The signing key of an apt repository.

use std::path::PathBuf;

use natron_host::{Host, View};
use natron_model::{CallError, CallResult};

use super::RepositoryDefinition;
use crate::pkg::client::apt_sources::AptSource;
use crate::pkg::client::{RepositoryFiles, apt_keys};
use crate::support::source::Fetcher;

enum KeyOrigin {
    Url(String),
    Text(String),
    Server { address: String, ids: Vec<String> },
}

/// Where a key comes from and where it goes.
pub struct SigningKey {
    origin: KeyOrigin,
    /// The repository's `signed-by` file.
    pub keyring: Option<PathBuf>,
    /// Whether it goes to the keyring for all repositories.
    pub shared: bool,
}

impl SigningKey {
    pub(super) fn of(
        view: &View,
        definition: &RepositoryDefinition,
        source: &AptSource,
    ) -> CallResult<Option<SigningKey>> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        let refuse = |reason| Err(CallError::arguments(reason));
        let ids = definition.keyid.0.clone();
        let url = given(&definition.key_url);
        let text = given(&definition.key_text);
        let server = given(&definition.keyserver);
        let origin = match (url, text, server, ids.is_empty()) {
            (None, None, _, true) => return Ok(None),
            (Some(url), ..) if url.trim().starts_with("http:") && !definition.allow_insecure_key => {
                return refuse("Cannot have 'key_url' using http with 'allow_insecure_key' set to False");
            }
            (None, None, None, false) => return refuse("both keyserver and keyid options required."),
            // Salt takes the first of these that is given.
            (_, _, Some(address), false) => KeyOrigin::Server { address, ids },
            (Some(url), ..) => KeyOrigin::Url(url.trim().to_owned()),
            (_, Some(text), ..) => KeyOrigin::Text(text),
        };
        let keyring =
            source.option("signed-by").filter(|path| path.starts_with('/') && !path.contains(',')).map(PathBuf::from);
        let shared = definition.aptkey && apt_keys::has_shared_keyring(view);
        if !shared && keyring.is_none() {
            return refuse("missing 'signedby' option: without apt-key the key needs a [signed-by=PATH] to go to");
        }
        Ok(Some(SigningKey { origin, keyring, shared }))
    }

    /// The `signed-by` file, if it has yet to be made.
    pub(super) fn missing_keyring(&self, files: &RepositoryFiles) -> Option<&PathBuf> {
        self.keyring.as_ref().filter(|path| !files.is_file(path))
    }

    pub(super) fn install(&self, host: &Host, fetcher: Fetcher) -> CallResult<()> {
        // apt looks nowhere else once there is a `signed-by`, so a missing one is made whatever `aptkey` says.
        let keyring =
            if self.shared { self.missing_keyring(&RepositoryFiles::OnHost(host)) } else { self.keyring.as_ref() };
        let is_known = |id: &String| apt_keys::is_in_shared_keyring(host, id).unwrap_or(false);
        let key = match &self.origin {
            KeyOrigin::Url(url) => fetcher.fetch(&fetcher.find(url)?)?.read(host)?.into_owned(),
            KeyOrigin::Text(text) => text.clone().into_bytes(),
            KeyOrigin::Server { ids, .. } if keyring.is_none() && ids.iter().all(is_known) => return Ok(()),
            KeyOrigin::Server { address, ids } => apt_keys::receive(host, address, ids)?,
        };
        if let Some(path) = keyring {
            apt_keys::write_keyring(host, path, &key)?;
        }
        if self.shared {
            apt_keys::add_to_shared_keyring(host, key)?;
        }
        Ok(())
    }
}
