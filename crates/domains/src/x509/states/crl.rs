//! `x509.crl_managed`.

use indexmap::IndexMap;
use natron_engine::{Observer, Planned, fail};
use natron_host::View;
use natron_model::CallResult;
use natron_value::{Map, Value};
use x509_cert::der::Decode;
use x509_cert::ext::Extension;

use super::file::{Rewrite, file_state};
use super::renewal_limit;
use crate::x509::crl::{Crl, CrlDraft, CrlRequest, LABEL, Revocation};
use crate::x509::extensions::{self, CRL_NUMBER};
use crate::x509::key::{Passphrase, PrivateKey};
use crate::x509::name;
use crate::x509::pem::Encoding;
use crate::x509::reader::{Reader, Source};
use crate::x509::signed::{Digest, Signer};
use crate::x509::values::{Date, Serial};

const DAYS_REMAINING: f64 = 30.0;

file_state! {
    /// Keeps a certificate revocation list, and signs it again when it differs or is about to expire.
    #[secret(signing_private_key_passphrase)]
    #[nature(strict_arguments)]
    pub struct CrlManaged for "x509.crl_managed" {
        /// The file's absolute path.
        name: String,
        /// The key that signs.
        signing_private_key: Source,
        /// Mappings with `certificate` or `serial_number`, and perhaps `not_after`, `revocation_date` and `extensions`.
        revoked: Vec<Map>,
        /// How many days before it expires to renew it; 0 is never. The default is 30, or a third of a shorter life.
        days_remaining: Option<f64>,
        /// That key's certificate.
        signing_cert: Option<Source>,
        /// That key's passphrase.
        signing_private_key_passphrase: Passphrase,
        /// Whether to list certificates that have expired.
        include_expired: bool = false,
        /// How long the list is valid.
        days_valid: f64 = 100,
        /// The hash function of the signature.
        digest: Digest = "sha256",
        /// How it is stored.
        encoding: Encoding = "pem",
        /// The list's extensions. `cRLNumber: auto` counts up with each new list.
        extensions: Option<Map>,
        /// Has no effect.
        _text: Option<Value>,
    }
}

pub fn managed(state: Observer<'_>, args: CrlManaged) -> Planned<'_> {
    args.file().plan_document(state, &args.name, "certificate revocation list", |reader, name, existing| {
        let view = reader.view;
        let current = existing.content().and_then(Crl::parse);
        let draft = args.draft(reader, current.as_ref());
        let (changes, der) = match &current {
            None => (existing.changes(name), draft.and_then(|draft| draft.sign(view))),
            Some(current) => {
                let draft = draft?;
                let mut changes = args.differences(view, current, &draft)?;
                let der = if changes.is_empty() { Ok(current.signed.der.clone()) } else { draft.sign(view) };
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

impl CrlManaged {
    fn counts_up(&self) -> bool {
        self.extensions.as_ref().is_some_and(|extensions| extensions.get_str("cRLNumber") == Some("auto"))
    }

    fn draft(&self, reader: &Reader<'_>, current: Option<&Crl>) -> CallResult<CrlDraft> {
        let mut extensions = self.extensions.clone().unwrap_or_default();
        if self.counts_up() {
            extensions.insert("cRLNumber", next_number(current)?);
        }
        let request = CrlRequest {
            signing_cert: self.signing_cert.as_ref(),
            revoked: &self.revoked,
            include_expired: self.include_expired,
            days_valid: self.days_valid,
            extensions: &extensions,
        };
        let key = PrivateKey::load(reader, &self.signing_private_key, &self.signing_private_key_passphrase)?;
        let mut draft = CrlDraft::new(reader, Signer { key, digest: self.digest }, &request)?;
        // A certificate keeps the date on which it was first listed.
        let listed = by_serial(current);
        for revocation in &mut draft.revocations {
            revocation.date = revocation.date.or_else(|| listed.get(&revocation.serial)?.date);
        }
        Ok(draft)
    }

    /// The reasons to sign a new list.
    fn differences(&self, view: &View, current: &Crl, draft: &CrlDraft) -> CallResult<Map> {
        let mut changes = Map::new();
        if current.signed.has_other_digest_than(self.digest) {
            changes.insert("digest", self.digest.name);
        }
        let limit = renewal_limit(self.days_remaining, DAYS_REMAINING, draft.next_update);
        let is_due = current.body.next_update.is_none_or(|expiry| Date::of(expiry) < limit);
        if is_due && self.days_remaining != Some(0.0) {
            changes.insert("expiration", true);
        }
        if !name::is_same(&current.body.issuer, &draft.issuer.body.subject) {
            changes.insert("issuer_name", name::show(&draft.issuer.body.subject));
        }
        if !current.signed.is_signed_by(view, &draft.signer.key.public)? {
            changes.insert("public_key", true);
        }
        if let Some(difference) = revocation_difference(current, &draft.revocations) {
            changes.insert("revocations", difference);
        }
        // Any number will do for a list that counts up.
        let ignores_number = self.counts_up() && extensions::find(current.extensions(), CRL_NUMBER).is_some();
        let compared = |all: &[Extension]| -> Vec<Extension> {
            all.iter().filter(|extension| !ignores_number || extension.extn_id != CRL_NUMBER).cloned().collect()
        };
        if let Some(difference) = extensions::difference(&compared(current.extensions()), &compared(&draft.extensions))
        {
            changes.insert("extensions", difference);
        }
        Ok(changes)
    }
}

fn next_number(current: Option<&Crl>) -> CallResult<i64> {
    let Some(number) = current.and_then(|crl| extensions::find(crl.extensions(), CRL_NUMBER)) else { return Ok(1) };
    match i64::from_der(number.extn_value.as_bytes()).ok().and_then(|number| number.checked_add(1)) {
        Some(next) => Ok(next),
        None => fail("Natron cannot count up from a cRLNumber of 2^63 or more"),
    }
}

fn by_serial(crl: Option<&Crl>) -> IndexMap<Serial, Revocation> {
    crl.into_iter().flat_map(Crl::revocations).map(|revocation| (revocation.serial.clone(), revocation)).collect()
}

fn revocation_difference(current: &Crl, wanted: &[Revocation]) -> Option<Value> {
    let listed = by_serial(Some(current));
    let wanted: IndexMap<&Serial, &Revocation> = wanted.iter().map(|new| (&new.serial, new)).collect();
    let mut added = Vec::new();
    let mut changed = Vec::new();
    for (serial, new) in &wanted {
        match listed.get(*serial) {
            None => added.push(serial.pretty()),
            Some(old) if extensions::difference(&old.extensions, &new.extensions).is_some() => {
                changed.push(serial.pretty());
            }
            Some(_) => {}
        }
    }
    let removed = listed.keys().filter(|serial| !wanted.contains_key(serial)).map(Serial::pretty).collect();
    extensions::changes(added, changed, removed)
}
