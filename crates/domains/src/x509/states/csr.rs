//! `x509.csr_managed`.

use natron_engine::{Observer, Planned};
use natron_model::{Arguments, Keywords};
use natron_value::{Map, Value};

use super::file::{Rewrite, file_state};
use crate::x509::csr::{Csr, CsrDraft, LABEL};
use crate::x509::extensions::{self, Place};
use crate::x509::key::{Passphrase, PrivateKey};
use crate::x509::pem::Encoding;
use crate::x509::reader::Source;
use crate::x509::signed::{Digest, Signer};
use crate::x509::{name, properties};

file_state! {
    /// Keeps a certificate signing request.
    #[secret(private_key_passphrase)]
    pub struct CsrManaged for "x509.csr_managed" {
        /// The file's absolute path.
        name: String,
        /// The key to request a certificate for.
        private_key: Source,
        /// Its passphrase.
        private_key_passphrase: Passphrase,
        /// The hash function of the signature.
        digest: Digest = "sha256",
        /// How it is stored.
        encoding: Encoding = "pem",
        /// The whole subject: RFC 4514 text, a list of its parts, or a mapping.
        subject: Option<Value>,
        /// Stands for `digest`.
        algorithm: Option<Digest>,
    } rest {
        /// The parts of the subject, such as `CN`, and the extensions, such as `subjectAltName`.
        properties: Keywords,
    }
}

pub fn managed(state: Observer<'_>, args: CsrManaged) -> Planned<'_> {
    let keywords = properties::with_short_names(args.properties.0.clone());
    let mut file = args.file();
    file.warnings =
        properties::unknown_keywords(Place::Csr, &keywords, &Vec::from_iter(CsrManaged::SIGNATURE.keywords()));
    file.plan_document(state, &args.name, "certificate signing request", |reader, name, existing| {
        let draft = PrivateKey::load(reader, &args.private_key, &args.private_key_passphrase).and_then(|key| {
            let signer = Signer { key, digest: args.algorithm.unwrap_or(args.digest) };
            CsrDraft::new(signer, args.subject.as_ref(), &keywords)
        });
        let current = existing.content().and_then(Csr::parse);
        let (changes, der) = match &current {
            None => (existing.changes(name), draft.and_then(|draft| draft.sign(reader.view))),
            Some(current) => {
                let draft = draft?;
                let mut changes = differences(current, &draft);
                let der = if changes.is_empty() { Ok(current.signed.der.clone()) } else { draft.sign(reader.view) };
                if current.encoding != args.encoding {
                    changes.insert("encoding", args.encoding.name());
                }
                (changes, der)
            }
        };
        if changes.is_empty() {
            return Ok(None);
        }
        existing.refuse_to_lose_key(name)?;
        let content = der.map(|der| args.encoding.encode(LABEL, &der).into());
        Ok(Some(Rewrite { changes, is_renewal: current.is_some(), content }))
    })
}

/// The reasons to sign a new request.
fn differences(current: &Csr, draft: &CsrDraft) -> Map {
    let mut changes = Map::new();
    if current.signed.has_other_digest_than(draft.signer.digest) {
        changes.insert("digest", draft.signer.digest.name);
    }
    if current.public_key != draft.signer.key.public {
        changes.insert("private_key", true);
    }
    if !name::is_same(&current.subject, &draft.subject) {
        changes.insert("subject_name", name::show(&draft.subject));
    }
    if let Some(difference) = extensions::difference(&current.extensions, &draft.extensions) {
        changes.insert("extensions", difference);
    }
    changes
}
