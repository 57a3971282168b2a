//! `x509.private_key_managed`.

use std::cell::OnceCell;

use natron_engine::{Observer, Planned, fail};
use natron_host::View;
use natron_model::CallResult;
use natron_value::{Map, Value, map};

use super::file::{Rewrite, file_state};
use crate::file::Mode;
use crate::x509::key::{Algorithm, KeyEncoding, KeySpec, PRIVATE_MODE, Passphrase, PrivateKey, StoredKey, Unreadable};

file_state! {
    /// Keeps a private key. One of another algorithm or size is replaced.
    #[secret(passphrase)]
    #[nature(strict_arguments)]
    pub struct PrivateKeyManaged for "x509.private_key_managed" {
        /// The file's absolute path.
        name: String,
        /// The kind of key.
        algo: Algorithm = "rsa",
        /// Its bits: 2048 (the default), 3072 or 4096 for `rsa`, and 256 (the default), 384 or 521 for `ec`.
        keysize: Option<u32>,
        /// What to encrypt it with.
        passphrase: Passphrase,
        /// How it is stored.
        encoding: KeyEncoding = "pem",
        /// Whether to make a new key each time that the state runs, as with a `prereq` on the certificate.
        new: bool = false,
        /// Whether to replace a file that is no key, or that cannot be decrypted.
        overwrite: bool = false,
        /// Whether PKCS#12 is encrypted with the weak 3DES and SHA-1 that old programs need.
        pkcs12_encryption_compat: bool = false,
        /// Stands for `keysize`.
        bits: Option<u32>,
        /// Has no effect: the cipher is always AES-256.
        _cipher: Option<Value>,
        /// Has no effect.
        _verbose: Option<Value>,
        /// Has no effect.
        _text: Option<Value>,
    }
}

/// What is wrong with the file, and its key if that can stay.
struct Finding {
    changes: Map,
    kept: Option<PrivateKey>,
}

pub fn managed(state: Observer<'_>, args: PrivateKeyManaged) -> Planned<'_> {
    let spec = KeySpec::new(args.algo, args.bits.or(args.keysize))?;
    let mut file = args.file();
    file.mode.get_or_insert(Mode(PRIVATE_MODE));
    // A dry run may decide twice, and an RSA key takes a while.
    let generated = OnceCell::new();
    file.plan_document(state, &args.name, "private key", |reader, name, existing| {
        let view = reader.view;
        let Finding { changes, kept } = match existing.content() {
            Some(content) => examine(view, &args, spec, name, content)?,
            None => Finding { changes: map! { "created" => name }, kept: None },
        };
        if changes.is_empty() {
            return Ok(None);
        }
        let key = kept.map_or_else(|| generated.get_or_init(|| spec.generate(view)).clone(), Ok);
        let encode =
            |key: PrivateKey| key.encode(view, args.encoding, args.passphrase.text(), args.pkcs12_encryption_compat);
        let content = key.and_then(encode).map(Into::into);
        Ok(Some(Rewrite { changes, is_renewal: existing.content().is_some(), content }))
    })
}

fn examine(view: &View, args: &PrivateKeyManaged, spec: KeySpec, name: &str, content: &[u8]) -> CallResult<Finding> {
    let replaced = |changes| Ok(Finding { changes, kept: None });
    let stored = match StoredKey::open(view, content, args.passphrase.text())? {
        Err(reason) if !args.overwrite => return Err(reason.refusal_to_overwrite()),
        _ if args.new => return replaced(map! { "replaced" => name }),
        Ok(stored) => stored,
        Err(Unreadable::NoKey) => return replaced(map! { "created" => name }),
        Err(_) => return replaced(map! { "passphrase" => true, "created" => name }),
    };
    let mut changes = Map::new();
    if args.passphrase.text().is_some() && !stored.is_encrypted {
        changes.insert("passphrase", true);
    }
    let has_algorithm = stored.key.public.algorithm() == Some(spec.algorithm);
    let has_size = stored.key.public.size() == spec.size;
    if has_algorithm && !has_size && stored.key.public.size().is_none() && !args.overwrite {
        return fail("Natron does not know the curve of the existing key. Pass overwrite: true to force regeneration");
    }
    if !has_algorithm {
        changes.insert("algo", spec.algorithm.name());
    } else if !has_size {
        changes.insert("keysize", spec.size);
    }
    if stored.encoding != args.encoding {
        changes.insert("encoding", args.encoding.name());
    }
    Ok(Finding { changes, kept: (has_algorithm && has_size).then_some(stored.key) })
}
