//! Checking signatures. It changes no keyring and fetches no key, so a state may do it while it observes.

use std::path::Path;

use natron_host::{Command, View};
use natron_model::{CallError, CallResult, MinionView};
use tempfile::NamedTempFile;

use super::client::{Gpg, statuses};
use super::key::normal_id;

/// A file, and who must have signed it.
pub struct Verification<'a> {
    pub file: &'a Path,
    /// `None` for a file that holds its own signature.
    pub signature: Option<&'a Path>,
    /// Fingerprints. Without any here or in `signed_by_all`, every key of the keyring will do.
    pub signed_by_any: &'a [String],
    pub signed_by_all: &'a [String],
    pub keyring: Option<&'a str>,
    pub gnupghome: Option<&'a str>,
}

/// Fails with the message of `gpg.verify`, unless the file is signed as asked.
///
/// For a file that holds its own signature, this gives the signed data. Use that in place of the file, which may have
/// any text around it.
pub fn verify(view: &View, minion: MinionView<'_>, wanted: &Verification<'_>) -> CallResult<Option<Vec<u8>>> {
    let gpg = Gpg::new(view, minion, None, wanted.gnupghome, wanted.keyring)?;
    let signed = Signed::File { path: wanted.file, signature: wanted.signature };
    let data = wanted.signature.is_none().then(NamedTempFile::new).transpose()?;
    let output = data.iter().flat_map(|file| ["--yes".into(), format!("--output={}", file.path().display())]);
    let signatures = Signatures::of(view, &gpg, signed, &output.collect::<Vec<_>>())?;
    signatures.check(wanted.signed_by_any, wanted.signed_by_all).map_err(CallError::failed)?;
    Ok(data.map(|file| view.read(file.path())).transpose()?.flatten())
}

pub(super) enum Signed<'a> {
    Text(&'a str),
    File { path: &'a Path, signature: Option<&'a Path> },
}

/// A signature that matches the data and comes from a key of the keyring.
#[derive(Default)]
pub(super) struct Signature {
    pub key_id: String,
    pub username: String,
    /// That of the primary key, also where a subkey has signed.
    pub fingerprint: String,
    /// `None` if the signature does not count: it or its key has expired, or the key is revoked or distrusted.
    pub trust_level: Option<&'static str>,
}

pub(super) struct Signatures {
    pub matching: Vec<Signature>,
    /// Whether a signature does not match the data.
    has_bad: bool,
}

impl Signatures {
    pub fn of(view: &View, gpg: &Gpg, signed: Signed<'_>, options: &[String]) -> CallResult<Signatures> {
        let complete = |command: Command| {
            // On a stream of their own, the statuses cannot be imitated by text that gpg quotes.
            let command = command.arg("--status-fd=1").args(options);
            CallResult::Ok(match signed {
                Signed::Text(text) => command.arg("--verify").stdin(text),
                Signed::File { path, signature: None } => command.arg("--verify").arg(existing(view, path)?),
                // In batch mode gpg would stop at the first signature that does not match.
                Signed::File { path, signature: Some(signature) } => {
                    command.args(["--no-batch", "--verify"]).arg(existing(view, signature)?).arg(existing(view, path)?)
                }
            })
        };
        let output = gpg.reader(view)?.with(|command| CallResult::Ok(view.query(&complete(command)?)?))?;
        Ok(Signatures::parse(&output.stdout))
    }

    fn parse(report: &str) -> Signatures {
        let mut all: Vec<Signature> = Vec::new();
        let mut has_bad = false;
        for (word, rest) in statuses(report) {
            match (word, all.last_mut()) {
                ("GOODSIG" | "EXPSIG" | "EXPKEYSIG" | "REVKEYSIG" | "BADSIG" | "ERRSIG", _) => {
                    has_bad |= word == "BADSIG";
                    let (key_id, username) = rest.split_once(' ').unwrap_or((rest, ""));
                    all.push(Signature {
                        key_id: key_id.to_owned(),
                        username: percent_encoding::percent_decode_str(username).decode_utf8_lossy().into_owned(),
                        fingerprint: String::new(),
                        trust_level: (word == "GOODSIG").then_some("Undefined"),
                    });
                }
                // A second text follows the signed one, and nothing vouches for it.
                ("ERROR", _) if rest.starts_with("proc_pkt.plaintext") => {
                    return Signatures { matching: Vec::new(), has_bad: true };
                }
                ("VALIDSIG", Some(last)) => last.fingerprint = rest.split(' ').nth(9).unwrap_or_default().to_owned(),
                ("TRUST_NEVER", Some(last)) => last.trust_level = None,
                ("TRUST_MARGINAL", Some(last)) => last.trust_level = last.trust_level.and(Some("Marginal")),
                ("TRUST_FULLY", Some(last)) => last.trust_level = last.trust_level.and(Some("Fully")),
                ("TRUST_ULTIMATE", Some(last)) => last.trust_level = last.trust_level.and(Some("Ultimate")),
                _ => {}
            }
        }
        all.retain(|signature| !signature.fingerprint.is_empty());
        Signatures { matching: all, has_bad }
    }

    pub fn good(&self) -> impl Iterator<Item = &Signature> {
        self.matching.iter().filter(|signature| signature.trust_level.is_some())
    }

    /// An error is Salt's message.
    pub fn check(&self, any: &[String], all: &[String]) -> Result<(), String> {
        let has_signed = |signer: &&String| self.good().any(|signature| signature.fingerprint == normal_id(signer));
        if any.is_empty() && all.is_empty() && (self.has_bad || self.good().next().is_none()) {
            return Err("The signature could not be verified.".to_owned());
        }
        if !any.is_empty() && !any.iter().any(|signer| has_signed(&signer)) {
            return Err("None of the public keys listed in signed_by_any provided a valid signature".to_owned());
        }
        match all.iter().find(|signer| !has_signed(signer)) {
            Some(signer) => {
                Err(format!("Public key {signer} has not provided a valid signature, but was listed in signed_by_all"))
            }
            None => Ok(()),
        }
    }
}

/// The whole path, which gpg cannot take for an option.
fn existing(view: &View, path: &Path) -> CallResult<std::path::PathBuf> {
    view.open(path)?;
    Ok(std::path::absolute(path)?)
}
