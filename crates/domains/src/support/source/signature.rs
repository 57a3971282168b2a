//! The signatures of a source and of its file of digests.

use std::io::Read;
use std::path::Path;

use natron_engine::fail;
use natron_engine::files::Content;
use natron_host::http::redact;
use natron_model::{CallError, CallResult, FromArgument, OneOrMany};
use natron_value::Value;

use super::{Fetcher, LocatedSource, SourceError, asymmetric};
use crate::gpg;

/// A `signature` or `source_hash_sig` argument.
#[derive(Clone, Debug, Default)]
pub enum Signature {
    #[default]
    None,
    /// The file holds its own.
    Embedded,
    /// Their URLs or paths.
    Detached(Vec<String>),
}

impl Signature {
    pub fn is_asked(&self) -> bool {
        !matches!(self, Signature::None)
    }
}

impl FromArgument for Signature {
    const EXPECTS: &'static str = "a boolean, a URL or path, or a list of them";

    fn from_value(value: Value) -> Result<Signature, String> {
        match value {
            _ if !value.is_truthy() => Ok(Signature::None),
            Value::Bool(_) => Ok(Signature::Embedded),
            _ => OneOrMany::from_value(value).map(|OneOrMany(urls)| Signature::Detached(urls)),
        }
    }
}

/// What has to be signed, and by whom.
#[derive(Clone, Debug, Default)]
pub struct Signing {
    pub of_source: Signature,
    pub of_hash_file: Signature,
    pub signed_by_any: Vec<String>,
    pub signed_by_all: Vec<String>,
    pub keyring: Option<String>,
    pub gnupghome: Option<String>,
    pub backend: String,
}

/// Makes a [`Signing`] from arguments that have Salt's names for its parts, and from the source's own signature.
macro_rules! signing_of {
    ($args:expr, $of_source:expr) => {
        $crate::support::source::Signing {
            of_source: $of_source,
            of_hash_file: $args.source_hash_sig.clone(),
            signed_by_any: $args.signed_by_any.0.clone(),
            signed_by_all: $args.signed_by_all.0.clone(),
            keyring: $args.keyring.clone(),
            gnupghome: $args.gnupghome.clone(),
            backend: $args.sig_backend.clone(),
        }
    };
}
pub(crate) use signing_of;

impl Signing {
    pub fn is_asked(&self) -> bool {
        self.of_source.is_asked() || self.of_hash_file.is_asked()
    }

    /// Fails if signers are named and no signature is, since nothing would then be checked.
    pub fn require_signature(&self) -> CallResult<()> {
        let lists = [("signed_by_any", &self.signed_by_any), ("signed_by_all", &self.signed_by_all)];
        match lists.into_iter().find(|(_, signers)| !signers.is_empty()) {
            Some((name, _)) if !self.is_asked() => fail(format!("'{name}' needs a 'signature' or a 'source_hash_sig'")),
            _ => Ok(()),
        }
    }

    /// Fails if a signed digest is asked for and there is no digest, since nothing would then be checked.
    pub fn require_digest(&self, source: &LocatedSource) -> CallResult<()> {
        if self.of_hash_file.is_asked() && source.expected.is_none() {
            return fail("'source_hash_sig' needs a 'source_hash'");
        }
        Ok(())
    }

    /// Fails unless all of a source's content is signed as asked.
    pub(super) fn check_source(&self, fetcher: &Fetcher<'_>, content: &Content) -> CallResult<()> {
        if matches!(self.of_source, Signature::Embedded) && has_text_outside_armour(&content.read(fetcher.view)?) {
            return Err(unverified("it has text outside its signed part"));
        }
        self.check(fetcher, content.open(fetcher.view)?, &self.of_source).map(drop)
    }

    /// What the signature of a file of digests vouches for. A clearsigned file verifies whatever stands around that.
    pub(super) fn signed_part_of_hash_file(&self, fetcher: &Fetcher<'_>, listing: Vec<u8>) -> CallResult<Vec<u8>> {
        match (self.check(fetcher, &listing[..], &self.of_hash_file)?, &self.of_hash_file) {
            (signed_text, Signature::Embedded) => signed_text.ok_or_else(|| unverified("it holds no signed text")),
            _ => Ok(listing),
        }
    }

    /// Gives the signed text of a file that holds its own signature.
    fn check(&self, fetcher: &Fetcher<'_>, data: impl Read, signature: &Signature) -> CallResult<Option<Vec<u8>>> {
        let scratch = fetcher.view.scratch_folder()?;
        let file = scratch.put("data", data, 0o600)?;
        match (self.backend.as_str(), signature) {
            ("gpg", Signature::Detached(urls)) => {
                let mut joined = Vec::new();
                for url in urls {
                    joined.extend(read_detached(fetcher, url)?);
                }
                self.check_with_gpg(fetcher, &file, Some(&scratch.put("signature", &joined[..], 0o600)?))
            }
            ("gpg", _) => self.check_with_gpg(fetcher, &file, None),
            ("asymmetric", Signature::Detached(signatures)) => {
                asymmetric::verify(fetcher, &file, signatures, self).map(|()| None).map_err(unverified)
            }
            ("asymmetric", _) => fail("The asymmetric backend needs a detached signature"),
            (other, _) => fail(format!("Natron does not support the sig_backend '{other}'; use gpg or asymmetric")),
        }
    }

    fn check_with_gpg(
        &self,
        fetcher: &Fetcher<'_>,
        file: &Path,
        signature: Option<&Path>,
    ) -> CallResult<Option<Vec<u8>>> {
        let verification = gpg::Verification {
            file,
            signature,
            signed_by_any: &self.signed_by_any,
            signed_by_all: &self.signed_by_all,
            keyring: self.keyring.as_deref(),
            gnupghome: self.gnupghome.as_deref(),
        };
        gpg::verify(fetcher.view, fetcher.minion, &verification).map_err(unverified)
    }
}

fn unverified(reason: impl std::fmt::Display) -> CallError {
    CallError::failed(format!("The file's signature could not be verified: {reason}"))
}

/// The content of a signature file.
pub(super) fn read_detached(fetcher: &Fetcher<'_>, url: &str) -> CallResult<Vec<u8>> {
    match fetcher.find(url).and_then(|source| fetcher.fetch(&source)) {
        Ok(content) => Ok(content.read(fetcher.view)?.into_owned()),
        Err(SourceError::NotFound(_)) => fail(format!("Detached signature file {} not found", redact(url))),
        Err(error) => Err(error.into()),
    }
}

/// gpg passes over such text, so anybody could have added it.
fn has_text_outside_armour(content: &[u8]) -> bool {
    let is_binary_message = content.first().is_some_and(|byte| byte & 0x80 != 0) && !has_armour(content);
    if is_binary_message {
        return false;
    }
    let mut lines = content.trim_ascii().split(|byte| *byte == b'\n');
    let starts_right = lines.next().is_some_and(|line| OPENINGS.contains(&line.trim_ascii_end()));
    let after_end = lines.skip_while(|line| !line.starts_with(b"-----END PGP "));
    !starts_right || after_end.count() != 1
}

const OPENINGS: [&[u8]; 2] = [b"-----BEGIN PGP SIGNED MESSAGE-----", b"-----BEGIN PGP MESSAGE-----"];

fn has_armour(content: &[u8]) -> bool {
    content.split(|byte| *byte == b'\n').any(|line| OPENINGS.iter().any(|opening| line.starts_with(opening)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_text_around_a_signed_message() {
        let message = "-----BEGIN PGP SIGNED MESSAGE-----\r\n\r\nhi\r\n-----BEGIN PGP SIGNATURE-----\r\n\r\nAA==\r\n\
                       -----END PGP SIGNATURE-----\r\n";
        assert!(!has_text_outside_armour(message.as_bytes()));
        assert!(!has_text_outside_armour(b"\xa3\x01binary"));
        for padded in [format!("more\n{message}"), format!("{message}more"), format!("é\n{message}"), message.repeat(2)]
        {
            assert!(has_text_outside_armour(padded.as_bytes()), "{padded}");
        }
    }
}
