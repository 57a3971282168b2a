//! `x509.certificate_managed`.

use natron_engine::{Observer, Planned, fail};
use natron_host::View;
use natron_host::fs::{Attributes, Links};
use natron_model::{Arguments, CallResult, Keywords, OneOrMany};
use natron_value::{Map, map};

use super::file::{Existing, NewContent, Rewrite, file_state};
use super::renewal_limit;
use crate::file::actions::WriteFile;
use crate::x509::authority::{Authority, SigningRequest};
use crate::x509::certificate::{Certificate, CertificateEncoding, NoCertificate, Packaging, StoredCertificate};
use crate::x509::extensions::{self, Place};
use crate::x509::issuing::{CertificateOptions, Draft};
use crate::x509::key::Passphrase;
use crate::x509::pkcs12::Pkcs12Options;
use crate::x509::policy::Policy;
use crate::x509::reader::{Reader, Source};
use crate::x509::signed::Signer;
use crate::x509::{name, properties};

const DAYS_REMAINING: f64 = 90.0;

file_state! {
    /// Keeps a certificate, and issues it again when it differs from the arguments or is about to expire.
    #[secret(pkcs12_passphrase)]
    #[nature(shares_options(CertificateOptions::SIGNATURE))]
    pub struct CertificateManaged for "x509.certificate_managed" {
        /// The file's absolute path.
        name: String,
        /// How many days before it expires to renew it. The default is 90, or a third of a life of at most 90.
        days_remaining: Option<f64>,
        /// The minion that signs. The master's `peer` must allow `x509.sign_remote_certificate` on it.
        ca_server: Option<String>,
        /// The name of a policy in `x509_signing_policies`.
        signing_policy: Option<String>,
        /// How it is stored.
        encoding: CertificateEncoding = "pem",
        /// The certificates of its chain.
        append_certs: OneOrMany<Source>,
        /// What to encrypt PKCS#12 with.
        pkcs12_passphrase: Passphrase,
        /// Whether PKCS#12 is encrypted with the weak 3DES and SHA-1 that old programs need.
        pkcs12_encryption_compat: bool = false,
        /// The certificate's name inside PKCS#12.
        pkcs12_friendlyname: Option<String>,
    } rest {
        /// What goes into the certificate.
        options: Keywords,
    }
}

pub fn managed(state: Observer<'_>, args: CertificateManaged) -> Planned<'_> {
    let ca_server = args.ca_server.as_deref();
    let authority = Authority::named(state.minion, ca_server, args.signing_policy.as_deref())?;
    let asked = CertificateOptions::of(&args.options.0)?;
    let arguments = match &authority {
        // An earlier step of an orchestration may yet set the authority up, so a first preview can do without it.
        Some(authority) => authority.query_policy(state.minion).map(|policy| policy.apply_to(&args.options.0)),
        None => {
            Ok(Policy::requested(state.minion, args.signing_policy.as_deref(), ca_server)?.apply_to(&args.options.0))
        }
    };
    let options = match &arguments {
        Ok(arguments) => CertificateOptions::of(arguments)?,
        Err(_) => asked,
    };
    let declared = CertificateManaged::SIGNATURE.keywords().chain(CertificateOptions::SIGNATURE.keywords());
    let mut file = args.file();
    file.warnings = properties::unknown_keywords(Place::Certificate, &options.properties.0, &Vec::from_iter(declared));
    let wanted = Wanted { args: &args, options, arguments, authority };
    file.plan_document(state, &args.name, "certificate", |reader, name, existing| {
        wanted.decide(reader, name, &existing)
    })
}

struct Wanted<'a> {
    args: &'a CertificateManaged,
    options: CertificateOptions,
    /// What `options` were made from, or why the policy could not be had.
    arguments: CallResult<Map>,
    authority: Option<Authority>,
}

/// Who signs a draft.
enum Issuer<'a> {
    ThisHost(Box<Signer>),
    Remote(&'a Authority),
}

impl Wanted<'_> {
    fn decide(&self, reader: &Reader<'_>, name: &str, existing: &Existing<'_>) -> CallResult<Option<Rewrite>> {
        let view = reader.view;
        let passphrase = self.args.pkcs12_passphrase.text();
        let opened = existing.content().map(|content| StoredCertificate::open(view, content, passphrase));
        let changes = match opened.transpose()? {
            Some(Ok(stored)) => return self.renew(reader, name, existing, &stored),
            Some(Err(NoCertificate::WrongPassphrase)) => {
                // The new file has the subject's key again only if it is PKCS#12 too.
                if self.args.encoding != CertificateEncoding::Pkcs12 {
                    existing.refuse_to_lose_key(name)?;
                }
                map! { "pkcs12_passphrase" => true }
            }
            Some(Err(NoCertificate::Other)) | None => {
                existing.refuse_to_lose_key(name)?;
                existing.changes(name)
            }
        };
        let issue = || {
            let (draft, issuer) = self.draft(reader)?;
            self.issue(reader, &draft, issuer, self.packaging(reader)?)
        };
        Ok(Some(Rewrite { changes, is_renewal: false, content: issue() }))
    }

    fn renew(
        &self,
        reader: &Reader<'_>,
        name: &str,
        existing: &Existing<'_>,
        stored: &StoredCertificate,
    ) -> CallResult<Option<Rewrite>> {
        let view = reader.view;
        let packaging = self.packaging(reader)?;
        let (draft, issuer) = self.draft(reader)?;
        let of_certificate = self.differences(view, &stored.certificate, &draft)?;
        let mut changes = packaging_differences(stored, &packaging);
        changes.update(&of_certificate);
        if changes.is_empty() {
            return Ok(None);
        }
        // The key in PKCS#12 is a copy of the one that the arguments name.
        if stored.encoding != CertificateEncoding::Pkcs12 {
            existing.refuse_to_lose_key(name)?;
        }
        let content = if of_certificate.is_empty() {
            packaging.encode(view, &stored.certificate, draft.private_key.as_ref()).map(NewContent::from)
        } else {
            self.issue(reader, &draft, issuer, packaging)
        };
        Ok(Some(Rewrite { changes, is_renewal: true, content }))
    }

    fn packaging(&self, reader: &Reader<'_>) -> CallResult<Packaging> {
        let pkcs12 = Pkcs12Options {
            passphrase: self.args.pkcs12_passphrase.text().map(str::to_owned),
            uses_old_cipher: self.args.pkcs12_encryption_compat,
            friendly_name: self.args.pkcs12_friendlyname.clone().filter(|name| !name.is_empty()),
        };
        Packaging::new(reader, self.args.encoding, &self.args.append_certs.0, pkcs12)
    }

    fn draft(&self, reader: &Reader<'_>) -> CallResult<(Draft, Issuer<'_>)> {
        let Some(authority) = &self.authority else {
            let (draft, signer) = Draft::with_signer(reader, &self.options)?;
            return Ok((draft, Issuer::ThisHost(Box::new(signer))));
        };
        self.arguments.as_ref().map_err(Clone::clone)?;
        let Some(signing_cert) = Source::given(self.options.signing_cert.as_ref()) else {
            return fail("The signing policy of the ca_server has no signing_cert");
        };
        let draft = Draft::under(Certificate::load(reader, signing_cert)?, reader, &self.options)?;
        Ok((draft, Issuer::Remote(authority)))
    }

    fn issue(
        &self,
        reader: &Reader<'_>,
        draft: &Draft,
        issuer: Issuer<'_>,
        packaging: Packaging,
    ) -> CallResult<NewContent> {
        let view = reader.view;
        let certificate = match issuer {
            Issuer::ThisHost(signer) => draft.sign(view, &signer)?,
            Issuer::Remote(authority) => {
                let stand_in = packaging.encode(view, &draft.unsigned()?, draft.private_key.as_ref())?;
                let request = SigningRequest::new(reader, authority, &self.args.options.0, packaging)?;
                return Ok(NewContent { request: Some(request), ..stand_in.into() });
            }
        };
        let copy = self.options.copy_path(&certificate).map(|path| WriteFile {
            path,
            content: certificate.pem().into(),
            attributes: Attributes::mode(0o600),
            links: Links::NoFollow,
        });
        Ok(NewContent { copy, ..packaging.encode(view, &certificate, draft.private_key.as_ref())?.into() })
    }

    /// The reasons to issue a new certificate.
    fn differences(&self, view: &View, current: &Certificate, draft: &Draft) -> CallResult<Map> {
        let mut changes = Map::new();
        let expiry = current.not_after();
        let is_due = expiry < renewal_limit(self.args.days_remaining, DAYS_REMAINING, draft.not_after);
        // With a fixed `not_after`, a new certificate would be just as due.
        if is_due && self.options.not_after != Some(expiry) {
            changes.insert("expiration", true);
        }
        if current.signed.has_other_digest_than(draft.digest) {
            changes.insert("digest", draft.digest.name);
        }
        if draft.serial.as_ref().is_some_and(|serial| *serial != current.serial()) {
            changes.insert("serial_number", self.arguments.as_ref().ok().and_then(|all| all.get("serial_number")));
        }
        if current.public_key() != draft.public_key {
            changes.insert("private_key", true);
        }
        // A self-signed certificate has just been compared with the key that signs.
        let is_self_signed = Source::given(self.options.signing_cert.as_ref()).is_none();
        if !is_self_signed && !current.signed.is_signed_by(view, &draft.issuer_key)? {
            changes.insert("signing_private_key", true);
        }
        if !name::is_same(&current.body.subject, &draft.subject) {
            changes.insert("subject_name", name::show(&draft.subject));
        }
        if !name::is_same(&current.body.issuer, &draft.issuer) {
            changes.insert("issuer_name", name::show(&draft.issuer));
        }
        if let Some(difference) = extensions::difference(current.extensions(), &draft.extensions) {
            changes.insert("extensions", difference);
        }
        Ok(changes)
    }
}

/// The reasons to store the same certificate anew.
fn packaging_differences(stored: &StoredCertificate, wanted: &Packaging) -> Map {
    let mut changes = Map::new();
    let friendly_name = wanted.pkcs12.friendly_name.as_deref();
    if stored.encoding != wanted.encoding {
        changes.insert("encoding", wanted.encoding.name());
    } else if stored.encoding == CertificateEncoding::Pkcs12 && stored.friendly_name.as_deref() != friendly_name {
        changes.insert("pkcs12_friendlyname", friendly_name);
    }
    let stored_chain = stored.chain.iter().map(|link| &link.signed.der);
    if !stored_chain.eq(wanted.chain.iter().map(|link| &link.signed.der)) {
        changes.insert("additional_certs", true);
    }
    changes
}
