//! Describing keys and documents.

use natron_engine::{Context, fail};
use natron_host::View;
use natron_host::fs::HashAlgorithm;
use natron_model::{CallResult, Registry, arguments};
use natron_value::{Map, Value, map};

use crate::file::expand_glob;
use crate::x509::certificate::{Certificate, StoredCertificate};
use crate::x509::crl::Crl;
use crate::x509::csr::Csr;
use crate::x509::key::{Algorithm, Passphrase, PrivateKey, PublicKey, StoredKey, Unreadable};
use crate::x509::reader::{Reader, Source};
use crate::x509::values::{Date, pretty_hex, show_time};
use crate::x509::{extensions, name};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(read_certificate).add(read_certificates).add(read_csr).add(read_crl);
    registry.add(get_public_key).add(get_private_key_size);
}

arguments! {
    /// Returns what a certificate says.
    #[nature(read_only)]
    struct ReadCertificate for "x509.read_certificate" {
        /// The certificate.
        certificate: Source,
    }

    /// Returns what each file's certificate says, by path. It passes over files that have none.
    #[nature(read_only)]
    struct ReadCertificates for "x509.read_certificates" {
        /// A glob for the files.
        glob_path: String,
    }

    /// Returns what a certificate signing request says.
    #[nature(read_only)]
    struct ReadCsr for "x509.read_csr" {
        /// The request.
        csr: Source,
    }

    /// Returns what a certificate revocation list says.
    #[nature(read_only)]
    struct ReadCrl for "x509.read_crl" {
        /// The list.
        crl: Source,
    }

    /// Returns a public key as PEM.
    #[secret(passphrase)]
    #[nature(read_only)]
    struct GetPublicKey for "x509.get_public_key" {
        /// A public or private key, a certificate, or a signing request.
        key: Source,
        /// Its passphrase.
        passphrase: Passphrase,
    }

    /// Returns the bits of a private key, or `None` for an Edwards key.
    #[secret(passphrase)]
    #[nature(read_only)]
    struct GetPrivateKeySize for "x509.get_private_key_size" {
        /// The key.
        private_key: Source,
        /// Its passphrase.
        passphrase: Passphrase,
    }
}

fn read_certificate(context: &Context, args: ReadCertificate) -> CallResult<Map> {
    describe(&Certificate::load(&Reader::of_host(&context.host), &args.certificate)?)
}

fn read_certificates(context: &Context, args: ReadCertificates) -> CallResult<Map> {
    let host = &context.host;
    let mut found = Map::new();
    for path in expand_glob(context, &args.glob_path)?.iter().filter(|path| host.is_file(path)) {
        if let Ok(stored) = StoredCertificate::open(host, &host.read(path)?.unwrap_or_default(), None)? {
            found.insert(path.to_string_lossy().into_owned(), describe(&stored.certificate)?);
        }
    }
    Ok(found)
}

fn describe(certificate: &Certificate) -> CallResult<Map> {
    let body = &certificate.body;
    let key = certificate.public_key();
    let mut fingerprints = Map::new();
    for algorithm in [HashAlgorithm::Sha1, HashAlgorithm::Sha256, HashAlgorithm::Md5] {
        fingerprints.insert(algorithm.name(), certificate.fingerprint(algorithm)?);
    }
    Ok(map! {
        "version" => body.version as u32 + 1,
        "key_size" => key.size(),
        "key_type" => key.algorithm().map(Algorithm::name),
        "serial_number" => certificate.serial().pretty(),
        "fingerprints" => fingerprints,
        "subject" => name::describe(&body.subject),
        "subject_hash" => name::short_hash(&body.subject)?,
        "subject_str" => name::show(&body.subject),
        "issuer" => name::describe(&body.issuer),
        "issuer_hash" => name::short_hash(&body.issuer)?,
        "issuer_str" => name::show(&body.issuer),
        "not_before" => show_time(body.validity.not_before),
        "not_after" => show_time(body.validity.not_after),
        "public_key" => key.pem()?,
        "extensions" => extensions::describe(certificate.extensions())?,
        "signature_algorithm" => certificate.signed.algorithm_name(),
    })
}

fn read_csr(context: &Context, args: ReadCsr) -> CallResult<Map> {
    let request = Csr::load(&Reader::of_host(&context.host), &args.csr)?;
    let key = &request.public_key;
    Ok(map! {
        "key_size" => key.size(),
        "key_type" => key.algorithm().map(Algorithm::name),
        "subject" => name::describe(&request.subject),
        "subject_hash" => name::short_hash(&request.subject)?,
        "subject_str" => name::show(&request.subject),
        "public_key_hash" => pretty_hex(&key.identifier()),
        "extensions" => extensions::describe(&request.extensions)?,
    })
}

fn read_crl(context: &Context, args: ReadCrl) -> CallResult<Map> {
    let list = Crl::load(&Reader::of_host(&context.host), &args.crl)?;
    let mut revoked = Map::new();
    for revocation in list.revocations() {
        let details = map! {
            "revocation_date" => revocation.date.map(Date::encode).transpose()?.map(show_time),
            "extensions" => extensions::describe(&revocation.extensions)?,
        };
        revoked.insert(hex::encode_upper(revocation.serial.bytes()), details);
    }
    Ok(map! {
        "issuer" => name::describe(&list.body.issuer),
        "last_update" => show_time(list.body.this_update),
        "next_update" => list.body.next_update.map(show_time),
        "revoked_certificates" => revoked,
        "extensions" => extensions::describe(list.extensions())?,
        "signature_algorithm" => list.signed.algorithm_name(),
    })
}

fn get_public_key(context: &Context, args: GetPublicKey) -> CallResult<String> {
    Ok(any_public_key(&context.host, &args.key, args.passphrase.text())?.pem()?)
}

/// The public key of anything that has one.
pub(super) fn any_public_key(view: &View, source: &Source, passphrase: Option<&str>) -> CallResult<PublicKey> {
    let content = Reader::of_host(view).read(source)?;
    if let Some(key) = PublicKey::parse(&content).or_else(|| Some(Csr::parse(&content)?.public_key)) {
        return Ok(key);
    }
    if let Ok(stored) = StoredCertificate::open(view, &content, passphrase)? {
        return Ok(stored.certificate.public_key());
    }
    match StoredKey::open(view, &content, passphrase)? {
        Ok(stored) => Ok(stored.key.public),
        Err(Unreadable::NoKey) => fail("Could not load key as certificate, public key, private key or CSR"),
        Err(reason) => Err(reason.into()),
    }
}

fn get_private_key_size(context: &Context, args: GetPrivateKeySize) -> CallResult<Value> {
    let key = PrivateKey::load(&Reader::of_host(&context.host), &args.private_key, &args.passphrase)?;
    Ok(key.public.size().into())
}
