//! Decrypting PGP messages, for the renderer `gpg`.
//!
//! The master and the minion each offer `gpg.render` themselves, since only they know what a minion has supplied.

use natron_host::View;
use natron_model::{CallError, CallResult, Secrecy, arguments};
use natron_value::{Map, Value, map};

use super::claims;
use super::keyring::Keyring;

const CLAIMED: &str = "the message comes from the minion's grains, its pillar= or the mine, which are never decrypted";

arguments! {
    /// Decrypts PGP messages with the keys in `gpg_keydir`. The renderer `gpg` calls this. It returns a list with
    /// each plaintext, which ends with `{error: reason}` at the first message that fails.
    #[nature(read_only, is_plumbing, returns_secret(Secrecy::Decrypted))]
    pub struct Render for "gpg.render" {
        /// The messages, in ASCII armour.
        messages: Vec<String>,
        /// Data whose messages are refused.
        untrusted: Map = Map::new(),
    }
}

/// `claims` is what minions have said, and must not get decrypted by way of a template that repeats it.
pub fn render(view: &View, opts: &Map, args: Render, mut claims: Vec<Value>) -> CallResult<Vec<Value>> {
    let folder = opts.get_str("gpg_keydir").ok_or_else(|| CallError::failed("gpg_keydir is not set"))?;
    let keyring = Keyring::at(folder);
    claims.push(args.untrusted.into());
    let bodies: Vec<_> = args.messages.iter().map(|message| body(message)).collect();
    let claimed = claims::found_in(&claims, bodies.iter().map(|body| body.as_deref().unwrap_or_default()));
    let mut results = Vec::new();
    for (at, body) in bodies.into_iter().enumerate() {
        let body = if claimed.contains(&at) { Err(CLAIMED.to_owned()) } else { body };
        match body.and_then(|body| keyring.decrypt(view, &body)) {
            Ok(plaintext) => results.push(plaintext),
            Err(reason) => {
                results.push(map! { "error" => reason }.into());
                break;
            }
        }
    }
    Ok(results)
}

/// A message's base64. gpg gets only this, so that what is decrypted is exactly what was checked.
fn body(message: &str) -> Result<String, String> {
    let message = message.replace("\\n", "\n");
    let inner = message.strip_prefix("-----BEGIN PGP MESSAGE-----").ok_or("it is not a PGP message")?;
    let inner = inner.strip_suffix("-----END PGP MESSAGE-----").ok_or("the message lacks its END line")?;
    let lines = inner.lines().map(str::trim).skip_while(|line| line.is_empty() || line.contains(':'));
    let is_checksum = |word: &str| word.len() == 5 && word.starts_with('=');
    Ok(lines.flat_map(str::split_whitespace).filter(|word| !is_checksum(word)).collect())
}
