//! Reaching a remote repository.

use std::path::PathBuf;

use natron_host::fs::TemporaryFile;
use natron_host::{Host, View};
use natron_model::{CallError, CallResult};

use super::client::{GitSetup, operand};
use crate::file::expand_home;
use crate::support::source::Fetcher;

/// What it takes to reach a remote repository.
#[derive(Clone, Default)]
pub struct GitLogin {
    pub url: String,
    pub user: Option<String>,
    pub identity: Vec<String>,
    pub https_user: Option<String>,
    pub https_pass: Option<String>,
}

/// A remote repository, and a git that can reach it while this lasts.
pub struct RemoteRepository {
    /// It holds any credentials.
    pub url: String,
    pub git: GitSetup,
    /// SSH reads a key only from a file with a name, so those of the tree are copied to private temporary files.
    _key_copies: Vec<TemporaryFile>,
}

impl GitLogin {
    pub fn open(&self, view: &View, fetcher: Fetcher) -> CallResult<RemoteRepository> {
        let user = self.user.as_deref();
        let mut key_copies = Vec::new();
        let mut keys = Vec::new();
        for key in self.identity.iter().map(|key| expand_home(view, key)) {
            if key.starts_with("salt://") {
                key_copies.push(fetcher.lend(&key, user)?);
            } else if key.starts_with('/') {
                keys.push(PathBuf::from(key));
            } else {
                return Err(CallError::failed(format!("identity '{key}' is not an absolute path")));
            }
        }
        keys.extend(key_copies.iter().map(|key| key.to_path_buf()));
        Ok(RemoteRepository {
            url: self.full_url()?,
            git: GitSetup::new(user).with_keys(keys),
            _key_copies: key_copies,
        })
    }

    /// The URL with the login in it.
    pub fn full_url(&self) -> CallResult<String> {
        let url = operand(&self.url)?;
        if self.https_user.is_none() && self.https_pass.is_none() {
            return Ok(url.to_owned());
        }
        let Some(place) = url.strip_prefix("https://") else {
            return Err(CallError::failed("Basic Auth only supported for HTTPS"));
        };
        let mut login = self.https_user.clone().unwrap_or_default();
        if let Some(password) = &self.https_pass {
            login += &format!(":{password}");
        }
        // Only what would end the login early is escaped, since Salt's users have escaped the rest themselves.
        for sign in "@/?# \t\n".chars() {
            login = login.replace(sign, &format!("%{:02X}", u32::from(sign)));
        }
        Ok(format!("https://{login}@{place}"))
    }
}

impl RemoteRepository {
    pub fn clone_to(&self, host: &Host, options: &[String], target: &str) -> CallResult<()> {
        let mut args = vec!["clone"];
        args.extend(options.iter().map(String::as_str));
        args.extend(["--", &self.url, target]);
        match self.git.on(host).run(host, &args) {
            Ok(_) => Ok(()),
            Err(error) => Err(CallError::failed(format!("Clone failed: {error}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_cannot_end_the_login_early() {
        let login = GitLogin {
            url: "https://example.com/x".into(),
            https_user: Some("ann".into()),
            https_pass: Some("a/b c@%21".into()),
            ..GitLogin::default()
        };
        assert_eq!(login.full_url().unwrap(), "https://ann:a%2Fb%20c%40%21@example.com/x");
        assert!(GitLogin { url: "http://example.com/x".into(), ..login }.full_url().is_err());
    }
}
