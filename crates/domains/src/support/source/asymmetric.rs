//! `sig_backend: asymmetric`: bare signatures, checked against public keys that the state names.
//!
//! RSA signatures use PSS, and RSA and ECDSA use SHA-256, as those of Salt's `asymmetric.sign` do.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use natron_engine::fail;
use natron_host::View;
use natron_model::CallResult;

use super::signature::read_detached;
use super::{Fetcher, Signing};
use crate::x509::key::{Algorithm, PublicKey};
use crate::x509::openssl::{INPUT, Openssl};

/// Fails unless one of `signed_by_any` and each of `signed_by_all` has made one of the signatures.
pub fn verify(fetcher: &Fetcher<'_>, file: &Path, signatures: &[String], signing: &Signing) -> CallResult<()> {
    let Signing { signed_by_any, signed_by_all, .. } = signing;
    if signed_by_any.is_empty() && signed_by_all.is_empty() {
        return fail("Missing pubkey(s) to check against");
    }
    // With `signed_by_any` it is usual that some signers have published nothing.
    let loaded: Vec<_> = signatures.iter().map(|signature| load(fetcher, signature)).collect();
    if let Some(Err(error)) = loaded.first().filter(|_| loaded.iter().all(Result::is_err)) {
        return Err(error.clone());
    }
    let count_signers = |signers: &[String]| -> CallResult<usize> {
        let mut count = 0;
        for signer in signers {
            let Some(key) = PublicKey::parse(&load(fetcher, signer)?) else {
                return fail("Could not load a public key, neither as PEM nor as DER");
            };
            let verdicts = loaded.iter().flatten().map(|signature| is_valid(fetcher.view, file, signature, &key));
            count += usize::from(verdicts.collect::<CallResult<Vec<bool>>>()?.contains(&true));
        }
        Ok(count)
    };
    if !signed_by_any.is_empty() && count_signers(signed_by_any)? == 0 {
        return fail("None of the public keys listed in signed_by_any provided a valid signature");
    }
    if count_signers(signed_by_all)? != signed_by_all.len() {
        return fail("A public key that is listed in signed_by_all has not provided a valid signature");
    }
    Ok(())
}

/// A key or a signature, given as a URL, as a path or as itself. Base64 is decoded, and PEM is left as it is.
fn load(fetcher: &Fetcher<'_>, given: &str) -> CallResult<Vec<u8>> {
    let from_base64 = |bytes: &[u8]| {
        let without_spaces: Vec<u8> = bytes.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
        BASE64_STANDARD.decode(without_spaces).ok()
    };
    // Base64 text can start with a slash too.
    let is_path = given.starts_with('/') && (fetcher.view.is_file(given) || from_base64(given.as_bytes()).is_none());
    let bytes = if is_path || given.contains("://") { read_detached(fetcher, given)? } else { given.into() };
    Ok(from_base64(&bytes).unwrap_or(bytes))
}

fn is_valid(view: &View, file: &Path, signature: &[u8], key: &PublicKey) -> CallResult<bool> {
    let with_digest = || Openssl::new("dgst").args(["-sha256", "-verify", INPUT]);
    let openssl = match key.algorithm() {
        Some(Algorithm::Rsa) => {
            with_digest().args(["-sigopt", "rsa_padding_mode:pss", "-signature"]).public_file(signature)?
        }
        Some(Algorithm::Ec) => with_digest().args(["-signature"]).public_file(signature)?,
        Some(Algorithm::Ed25519 | Algorithm::Ed448) => {
            let openssl = Openssl::new("pkeyutl").args(["-verify", "-rawin", "-pubin", "-inkey", INPUT, "-sigfile"]);
            openssl.public_file(signature)?.args(["-in"])
        }
        None => return fail("A public key is none of RSA, ECDSA, Ed25519 and Ed448"),
    };
    Ok(openssl.args([file]).input(key.pem()?).attempt(view)?.is_some())
}
