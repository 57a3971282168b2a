//! The settings that a remote has whether it holds states or pillar.

use std::fmt;
use std::time::Duration;

use natron_value::Value;

use super::options::Options;

const REFSPECS: [&str; 2] = ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"];
const REF_TYPES: [&str; 3] = ["branch", "tag", "sha"];

#[derive(Clone)]
pub struct GitRemote {
    /// What messages call it: its `name`, or else its URL.
    pub name: String,
    /// Without credentials.
    pub url: String,
    /// A user and a password for HTTP, from the URL or the options.
    pub login: Option<(String, String)>,
    pub private_key: Option<String>,
    pub ssl_verify: bool,
    /// May hold a password.
    pub proxy: Option<String>,
    pub refspecs: Vec<String>,
    /// `None` if only an operator updates it.
    pub update_interval: Option<Duration>,
    /// Some of `branch`, `tag` and `sha`, in the order in which a name is tried.
    pub ref_types: Vec<String>,
    /// The ref of the environment `base`.
    pub base: String,
    /// The ref for environments that have none.
    pub fallback: Option<String>,
    /// The ref for all environments.
    pub all_saltenvs: Option<String>,
    pub root: String,
    pub mountpoint: String,
}

impl fmt::Debug for GitRemote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl GitRemote {
    pub(super) fn read(written: &str, options: &mut Options) -> Result<GitRemote, String> {
        let (url, in_url) = split_login(written);
        if url.is_empty() || url.starts_with('-') {
            return Err("the URL is empty or starts with '-'".to_owned());
        }
        let login = read_login(&url, options)?.or(in_url);
        if options.text("passphrase")?.is_some() && is_ssh(&url) {
            return Err("'passphrase' is not supported by Natron; use a key without one, or ssh-agent".to_owned());
        }
        // ssh needs no public key, and all history is fetched.
        options.get::<Value>("pubkey").and(options.get::<Value>("depth"))?;
        let or_usual = |given: Vec<String>, usual: &[&str]| match given.is_empty() {
            true => usual.iter().map(|text| (*text).to_owned()).collect(),
            false => given,
        };
        let ref_types = or_usual(options.list("ref_types")?.iter().map(|it| it.to_lowercase()).collect(), &REF_TYPES);
        if let Some(unknown) = ref_types.iter().find(|kind| !REF_TYPES.contains(&kind.as_str())) {
            return Err(format!("'ref_types' has '{unknown}', which is none of branch, tag and sha"));
        }
        let interval = options.get("update_interval")?.unwrap_or(Duration::from_secs(60));
        Ok(GitRemote {
            name: options.text("name")?.unwrap_or_else(|| url.clone()),
            url,
            login,
            private_key: options.text("privkey")?,
            ssl_verify: options.get("ssl_verify")?.unwrap_or(true),
            proxy: options.text("proxy")?,
            refspecs: or_usual(options.list("refspecs")?, &REFSPECS),
            update_interval: Some(interval).filter(|interval| !interval.is_zero()),
            ref_types,
            base: options.text("base")?.unwrap_or("master".to_owned()),
            fallback: options.text("fallback")?,
            all_saltenvs: options.text("all_saltenvs")?,
            root: options.folder("root")?.unwrap_or_default(),
            mountpoint: options.folder("mountpoint")?.unwrap_or_default(),
        })
    }

    /// What git said, without the credentials that it may quote.
    pub fn conceal(&self, text: &str) -> String {
        let logins = [self.login.clone(), self.proxy.as_deref().and_then(|proxy| split_login(proxy).1)];
        // A token may stand in the user's place.
        let secrets = logins.into_iter().flatten().map(|(user, word)| if word.is_empty() { user } else { word });
        let hide = |text: String, secret: String| text.replace(&secret, natron_secrets::REDACTED);
        secrets.filter(|secret| !secret.is_empty()).fold(text.to_owned(), hide)
    }
}

fn read_login(url: &str, options: &mut Options) -> Result<Option<(String, String)>, String> {
    let user = options.text("user")?;
    let password = options.text("password")?;
    let is_insecure = options.get("insecure_auth")?;
    match (user, password) {
        _ if !url.starts_with("http") => Ok(None),
        (None, None) => Ok(None),
        (Some(_), Some(_)) if url.starts_with("http://") && is_insecure != Some(true) => {
            Err("a password over plain HTTP needs 'insecure_auth'".to_owned())
        }
        (Some(user), Some(password)) => Ok(Some((user, password))),
        _ => Err("'user' and 'password' need each other".to_owned()),
    }
}

fn is_ssh(url: &str) -> bool {
    url.split_once("://").map_or(!url.starts_with('/') && url.contains(':'), |(scheme, _)| scheme.contains("ssh"))
}

/// Takes `user:password@` out of a URL. ssh's user stays, since it is part of the address.
fn split_login(url: &str) -> (String, Option<(String, String)>) {
    let Some((scheme, rest)) = url.split_once("://") else { return (url.to_owned(), None) };
    let authority = rest.split('/').next().unwrap_or_default();
    // A password may have a '/' that is not escaped, which shows in a port that is no number.
    let is_cut_short = !authority.contains(['@', '['])
        && authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let Some(end) = if is_cut_short { rest } else { authority }.rfind('@') else { return (url.to_owned(), None) };
    let login = &rest[..end];
    let address = &rest[end + 1..];
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    match is_ssh(url) {
        true => (format!("{scheme}://{user}@{address}"), None),
        false => (format!("{scheme}://{address}"), Some((decoded(user), decoded(password)))),
    }
}

/// Continues the sentence "'key' …".
pub(super) fn complaint(url: &str, reason: &str) -> String {
    format!("has the remote {}, where {reason}", split_login(url).0)
}

#[cfg(test)]
mod tests {
    use super::split_login;

    #[test]
    fn credentials_are_taken_out_of_urls() {
        let login = |user: &str, password: &str| Some((user.to_owned(), password.to_owned()));
        for (written, url, expected) in [
            ("https://me:p%40ss@host/a@b.git", "https://host/a@b.git", login("me", "p@ss")),
            ("https://me:p/s@host:8443/a.git", "https://host:8443/a.git", login("me", "p/s")),
            ("https://token@host/a.git", "https://host/a.git", login("token", "")),
            ("https://host:8443/a@b.git", "https://host:8443/a@b.git", None),
            ("ssh://git:word@host/a.git", "ssh://git@host/a.git", None),
            ("git@host:a.git", "git@host:a.git", None),
        ] {
            assert_eq!(split_login(written), (url.to_owned(), expected));
        }
    }
}
