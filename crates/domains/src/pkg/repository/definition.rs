//! The arguments that define a repository, for `pkgrepo.managed` and `pkg.mod_repo` alike.

use natron_engine::command::CommaList;
use natron_model::{CallError, CallResult, Keywords, OneOrMany, arguments};

arguments! {
    /// Defines a package repository. For dnf every further argument is a setting, such as `baseurl` or `gpgcheck`,
    /// and an empty one removes that setting. zypper takes `baseurl`, `gpgcheck`, `gpgkey`, `priority`, `cache`
    /// and `gpgautoimport`, which trusts the key that the repository offers.
    #[unsupported(copr, ppa_auth, consolidate, basedir)]
    #[nature(reads_tree_files(&["key_url"]))]
    pub struct RepositoryDefinition for "pkgrepo.managed" {
        /// apt: the whole `deb ...` line. dnf and zypper: the repository's id.
        name: String,
        /// apt on Ubuntu: a Launchpad archive as `owner/name`, added with `add-apt-repository`. Replaces `name`.
        ppa: Option<String>,
        /// dnf and zypper: the name that people see.
        humanname: Option<String>,
        /// Whether the repository is used. It is unless this or `disabled` says otherwise.
        enabled: Option<bool>,
        /// The opposite of `enabled`.
        disabled: Option<bool>,
        /// Comments to keep with the definition.
        comments: OneOrMany<String>,
        /// apt: the file to put a new definition in. One named `*.sources` gets a deb822 stanza.
        file: Option<String>,
        /// apt: removes everything else from `file`.
        clean_file: bool = false,
        /// apt: replaces the line's URI.
        uri: Option<String>,
        /// apt: replaces the line's suite.
        dist: Option<String>,
        /// apt: replaces the line's components.
        comps: CommaList<String>,
        /// apt: replaces the line's `arch` option.
        architectures: CommaList<String>,
        /// apt: replaces the line's `signed-by` option.
        signedby: Option<String>,
        /// apt: replaces the line's `trusted` option.
        trusted: Option<bool>,
        /// apt: the types of a deb822 stanza.
        types: OneOrMany<String>,
        /// apt: the URIs of a deb822 stanza.
        uris: OneOrMany<String>,
        /// apt: the suites of a deb822 stanza.
        suites: OneOrMany<String>,
        /// apt: the URL or path of the signing key.
        key_url: Option<String>,
        /// apt: the signing key itself.
        key_text: Option<String>,
        /// apt: the keys to fetch from `keyserver`.
        keyid: OneOrMany<String>,
        /// apt: where to fetch `keyid` from.
        keyserver: Option<String>,
        /// apt: whether the key goes to the keyring for all repositories. Otherwise it goes to the `signed-by` file.
        aptkey: bool = true,
        /// apt: whether `key_url` may use plain HTTP.
        allow_insecure_key: bool = true,
        /// apt: whether to refresh the package lists after a change, as is the default. zypper: whether it refreshes
        /// this repository by itself.
        refresh: Option<bool>,
        /// Another name for `refresh`.
        refresh_db: Option<bool>,
        /// dnf and zypper: the repository's settings.
        settings: Keywords,
    }
}

impl RepositoryDefinition {
    pub fn wants_enabled(&self) -> CallResult<Option<bool>> {
        match (self.enabled, self.disabled) {
            (Some(_), Some(_)) => Err(CallError::arguments("Only one of enabled/disabled is allowed")),
            (enabled, disabled) => Ok(enabled.or(disabled.map(|disabled| !disabled))),
        }
    }

    pub fn wants_refresh(&self) -> bool {
        self.refresh_db.or(self.refresh).unwrap_or(true)
    }

    /// The name, or `ppa:owner/name` for a Launchpad archive.
    pub fn name_or_ppa(&self) -> String {
        self.ppa.as_ref().map_or_else(|| self.name.clone(), |archive| format!("ppa:{archive}"))
    }
}
