//! Certificate revocation lists.

use std::collections::HashSet;

use natron_engine::fail;
use natron_host::View;
use natron_model::{CallError, CallResult};
use natron_value::{Map, Value};
use x509_cert::Version;
use x509_cert::crl::{RevokedCert, TbsCertList};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::Extension;

use super::certificate::Certificate;
use super::extensions::{self, Parties, Place};
use super::issuing::{encode_serial, load_issuer};
use super::pem::Encoding;
use super::reader::{Reader, Source};
use super::signed::{Signed, Signer};
use super::values::{Checked, Date, Invalid, Serial, convert, invalid};

pub const LABEL: &str = "X509 CRL";

pub struct Crl {
    pub signed: Signed,
    pub encoding: Encoding,
    pub body: TbsCertList,
}

impl Crl {
    pub fn parse(content: &[u8]) -> Option<Crl> {
        let (der, encoding) = Encoding::decode(LABEL, content)?;
        let signed = Signed::parse(der)?;
        Some(Crl { body: TbsCertList::from_der(&signed.body).ok()?, signed, encoding })
    }

    pub fn load(reader: &Reader<'_>, source: &Source) -> CallResult<Crl> {
        let crl = Crl::parse(&reader.read(source)?);
        crl.ok_or_else(|| {
            CallError::failed("Could not load the certificate revocation list, neither as PEM nor as DER.")
        })
    }

    pub fn extensions(&self) -> &[Extension] {
        self.body.crl_extensions.as_deref().unwrap_or_default()
    }

    pub fn revocations(&self) -> impl Iterator<Item = Revocation> {
        self.body.revoked_certificates.iter().flatten().map(|entry| Revocation {
            serial: Serial::new(entry.serial_number.as_bytes()),
            date: Some(Date::of(entry.revocation_date)),
            extensions: entry.crl_entry_extensions.clone().unwrap_or_default(),
        })
    }
}

pub struct Revocation {
    pub serial: Serial,
    /// `None` is the time of signing.
    pub date: Option<Date>,
    pub extensions: Vec<Extension>,
}

impl Revocation {
    /// From an item of `revoked`. It also gives the time at which the certificate expires, if that is known.
    fn parse(reader: &Reader<'_>, item: &Map) -> CallResult<(Revocation, Option<Date>)> {
        // Salt's first x509 module had a label, and under it a list of mappings.
        let item: Map = match item.first() {
            Some((_, Value::List(parts))) if item.len() == 1 => {
                parts.iter().filter_map(Value::as_map).flatten().collect()
            }
            _ => item.clone(),
        };
        let field = |key| item.get(key).unwrap_or(&Value::Null);
        let (serial, expiry) = match convert::<Option<Source>>("certificate", field("certificate"))? {
            Some(source) => {
                let certificate = Certificate::load(reader, &source)?;
                (Some(certificate.serial()), Some(certificate.not_after()))
            }
            None => (convert("serial_number", field("serial_number"))?, convert("not_after", field("not_after"))?),
        };
        let Some(serial) = serial else { return fail("Need serial_number or certificate") };
        let mut asked = convert::<Option<Map>>("extensions", field("extensions"))?.unwrap_or_default();
        if let Some(reason) = item.get("reason") {
            asked.insert("CRLReason", reason);
        }
        let extensions = build_extensions(Place::CrlEntry, &asked, Parties::default())?;
        Ok((Revocation { serial, date: convert("revocation_date", field("revocation_date"))?, extensions }, expiry))
    }

    fn encode(&self) -> Checked<RevokedCert> {
        Ok(RevokedCert {
            serial_number: encode_serial(&self.serial)?,
            revocation_date: self.date.unwrap_or_else(Date::now).encode()?,
            crl_entry_extensions: (!self.extensions.is_empty()).then(|| self.extensions.clone()),
        })
    }
}

fn build_extensions(place: Place, asked: &Map, parties: Parties<'_>) -> Checked<Vec<Extension>> {
    let known = Vec::from_iter(extensions::names_in(place));
    match asked.keys().find(|key| !known.contains(&key.as_str().unwrap_or_default())) {
        Some(key) => invalid(format!("The extension '{key}' is none of {}", known.join(", "))),
        None => extensions::build(place, asked, parties),
    }
}

/// The arguments of a list, apart from its signer.
pub struct CrlRequest<'a> {
    pub signing_cert: Option<&'a Source>,
    pub revoked: &'a [Map],
    pub include_expired: bool,
    pub days_valid: f64,
    pub extensions: &'a Map,
}

/// A list that is ready to be signed.
pub struct CrlDraft {
    pub signer: Signer,
    pub issuer: Certificate,
    pub next_update: Date,
    pub revocations: Vec<Revocation>,
    pub extensions: Vec<Extension>,
}

impl CrlDraft {
    pub fn new(reader: &Reader<'_>, signer: Signer, request: &CrlRequest<'_>) -> CallResult<CrlDraft> {
        let Some(signing_cert) = Source::given(request.signing_cert) else {
            return fail("A revocation list needs signing_cert, to name its issuer");
        };
        let issuer = load_issuer(reader, signing_cert, &signer.key)?;
        let mut revocations = Vec::new();
        let mut listed = HashSet::new();
        for item in request.revoked {
            let (revocation, expiry) = Revocation::parse(reader, item)?;
            let is_wanted = request.include_expired || expiry.is_none_or(|expiry| expiry >= Date::now());
            if is_wanted && listed.insert(revocation.serial.clone()) {
                revocations.push(revocation);
            }
        }
        let parties = Parties { subject_key: None, issuer_key: Some(&signer.key.public), issuer: Some(&issuer) };
        let extensions = build_extensions(Place::Crl, request.extensions, parties)?;
        Ok(CrlDraft { signer, issuer, next_update: Date::in_days(request.days_valid), revocations, extensions })
    }

    /// Gives DER.
    pub fn sign(&self, view: &View) -> CallResult<Vec<u8>> {
        let revoked: Vec<_> = self.revocations.iter().map(Revocation::encode).collect::<Checked<_>>()?;
        let body = TbsCertList {
            version: Version::V2,
            signature: self.signer.algorithm()?,
            issuer: self.issuer.body.subject.clone(),
            this_update: Date::now().encode()?,
            next_update: Some(self.next_update.encode()?),
            revoked_certificates: (!revoked.is_empty()).then_some(revoked),
            crl_extensions: (!self.extensions.is_empty()).then(|| self.extensions.clone()),
        };
        self.signer.sign(view, &body.to_der().map_err(Invalid::from)?)
    }
}
