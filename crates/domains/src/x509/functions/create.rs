//! `x509.create_*`.

use std::path::PathBuf;

use natron_engine::Context;
use natron_host::Host;
use natron_model::{CallResult, Keywords, OneOrMany, Registry, Secrecy, arguments};
use natron_value::{Map, Value};

use super::{deliver, write};
use crate::x509::authority::{Authority, SigningRequest};
use crate::x509::certificate::{Certificate, CertificateEncoding, Packaging};
use crate::x509::crl::{self, CrlDraft, CrlRequest};
use crate::x509::csr::{self, CsrDraft};
use crate::x509::issuing::{CertificateOptions, Draft};
use crate::x509::key::{Algorithm, KeyEncoding, KeySpec, Passphrase, PrivateKey, StoredKey, Unreadable};
use crate::x509::pem::Encoding;
use crate::x509::pkcs12::Pkcs12Options;
use crate::x509::policy::Policy;
use crate::x509::properties;
use crate::x509::reader::{Reader, Source};
use crate::x509::signed::{Digest, Signer};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(create_private_key).add(create_certificate).add(create_csr).add(create_crl);
}

arguments! {
    /// Makes a private key, and returns it or writes it to a file.
    #[secret(passphrase)]
    #[nature(varies, returns_secret(Secrecy::Certain))]
    struct CreatePrivateKey for "x509.create_private_key" {
        /// The kind of key.
        algo: Algorithm = "rsa",
        /// Its bits: 2048 (the default), 3072 or 4096 for `rsa`, and 256 (the default), 384 or 521 for `ec`.
        keysize: Option<u32>,
        /// What to encrypt it with.
        passphrase: Passphrase,
        /// How it is encoded.
        encoding: KeyEncoding = "pem",
        /// Whether PKCS#12 is encrypted with the weak 3DES and SHA-1 that old programs need.
        pkcs12_encryption_compat: bool = false,
        /// The file to write.
        path: Option<PathBuf>,
        /// Whether to return bytes. Otherwise what is not PEM is returned as base64.
        raw: bool = false,
        /// Whether to replace a file that is no key, or that `passphrase` cannot decrypt.
        overwrite: bool = false,
        /// Stands for `keysize`.
        bits: Option<u32>,
        /// Has no effect: the cipher is always AES-256.
        _cipher: Option<Value>,
        /// Has no effect.
        _verbose: Option<Value>,
        /// Has no effect.
        _text: Option<Value>,
    }

    /// Issues a certificate, and returns it or writes it to a file.
    #[secret(pkcs12_passphrase)]
    #[nature(varies, returns_secret(Secrecy::Possible), shares_options(CertificateOptions::SIGNATURE))]
    struct CreateCertificate for "x509.create_certificate" {
        /// The minion that signs. The master's `peer` must allow `x509.sign_remote_certificate` on it.
        ca_server: Option<String>,
        /// The name of a policy in `x509_signing_policies`.
        signing_policy: Option<String>,
        /// How it is encoded.
        encoding: CertificateEncoding = "pem",
        /// The certificates of its chain.
        append_certs: OneOrMany<Source>,
        /// What to encrypt PKCS#12 with.
        pkcs12_passphrase: Passphrase,
        /// Whether PKCS#12 is encrypted with the weak 3DES and SHA-1 that old programs need.
        pkcs12_encryption_compat: bool = false,
        /// The certificate's name inside PKCS#12.
        pkcs12_friendlyname: Option<String>,
        /// The file to write.
        path: Option<PathBuf>,
        /// Whether to replace that file if it exists.
        overwrite: bool = true,
        /// Whether to return bytes. Otherwise what is not PEM is returned as base64.
        raw: bool = false,
        /// What goes into the certificate.
        options: Keywords,
    }

    /// Makes a certificate signing request, and returns it or writes it to a file.
    #[secret(private_key_passphrase)]
    #[nature(varies)]
    struct CreateCsr for "x509.create_csr" {
        /// The key to request a certificate for.
        private_key: Source,
        /// Its passphrase.
        private_key_passphrase: Passphrase,
        /// The hash function of the signature.
        digest: Digest = "sha256",
        /// How it is encoded.
        encoding: Encoding = "pem",
        /// The file to write.
        path: Option<PathBuf>,
        /// Whether to return bytes. Otherwise DER is returned as base64.
        raw: bool = false,
        /// The parts of the subject, such as `CN`, and the extensions, such as `subjectAltName`.
        properties: Keywords,
        /// The whole subject: RFC 4514 text, a list of its parts, or a mapping.
        subject: Option<Value>,
        /// Stands for `digest`.
        algorithm: Option<Digest>,
    }

    /// Makes a certificate revocation list, and returns it or writes it to a file.
    #[secret(signing_private_key_passphrase)]
    #[nature(varies)]
    struct CreateCrl for "x509.create_crl" {
        /// The key that signs.
        signing_private_key: Source,
        /// Mappings with `certificate` or `serial_number`, and perhaps `not_after`, `revocation_date` and `extensions`.
        revoked: Vec<Map>,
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
        /// How it is encoded.
        encoding: Encoding = "pem",
        /// The list's extensions.
        extensions: Option<Map>,
        /// The file to write.
        path: Option<PathBuf>,
        /// Whether to return bytes. Otherwise DER is returned as base64.
        raw: bool = false,
        /// Has no effect.
        _text: Option<Value>,
    }
}

fn create_private_key(context: &Context, args: CreatePrivateKey) -> CallResult<Value> {
    let host = &context.host;
    if let Some(path) = args.path.as_ref().filter(|_| !args.overwrite)
        && let Some(old) = host.read(path)?.filter(|old| !old.is_empty())
    {
        StoredKey::open(host, &old, args.passphrase.text())?.map_err(Unreadable::refusal_to_overwrite)?;
    }
    let key = KeySpec::new(args.algo, args.bits.or(args.keysize))?.generate(host)?;
    let content = key.encode(host, args.encoding, args.passphrase.text(), args.pkcs12_encryption_compat)?;
    deliver(host, "Private key", content, args.path.as_deref(), args.raw)
}

fn create_certificate(context: &Context, args: CreateCertificate) -> CallResult<Value> {
    let host = &context.host;
    if let Some(path) = args.path.as_ref().filter(|path| !args.overwrite && host.is_file(path)) {
        return Ok(format!("The file at {} exists and overwrite was set to false", path.display()).into());
    }
    let reader = Reader::of_host(host);
    let pkcs12 = Pkcs12Options {
        passphrase: args.pkcs12_passphrase.text().map(str::to_owned),
        uses_old_cipher: args.pkcs12_encryption_compat,
        friendly_name: args.pkcs12_friendlyname,
    };
    let packaging = Packaging::new(&reader, args.encoding, &args.append_certs.0, pkcs12)?;
    let minion = context.minion_view();
    let policy = args.signing_policy.as_deref();
    let content = match Authority::named(minion, args.ca_server.as_deref(), policy)? {
        Some(authority) => {
            let request = SigningRequest::new(&reader, &authority, &args.options.0, packaging)?;
            request.send(host, &|call| context.minion.call(call))?
        }
        None => {
            let policy = Policy::requested(minion, policy, args.ca_server.as_deref())?;
            let options = CertificateOptions::of(&policy.apply_to(&args.options.0))?;
            let (draft, signer) = Draft::with_signer(&reader, &options)?;
            packaging.encode(host, &issue(host, &draft, &signer, &options)?, draft.private_key.as_ref())?
        }
    };
    deliver(host, "Certificate", content, args.path.as_deref(), args.raw)
}

/// Signs a certificate, and keeps the copy that `copypath` asks for.
pub(super) fn issue(
    host: &Host,
    draft: &Draft,
    signer: &Signer,
    options: &CertificateOptions,
) -> CallResult<Certificate> {
    let certificate = draft.sign(host, signer)?;
    if let Some(path) = options.copy_path(&certificate) {
        write(host, &path, certificate.pem().as_bytes())?;
    }
    Ok(certificate)
}

fn create_csr(context: &Context, args: CreateCsr) -> CallResult<Value> {
    let host = &context.host;
    let key = PrivateKey::load(&Reader::of_host(host), &args.private_key, &args.private_key_passphrase)?;
    let signer = Signer { key, digest: args.algorithm.unwrap_or(args.digest) };
    let keywords = properties::with_short_names(args.properties.0);
    let der = CsrDraft::new(signer, args.subject.as_ref(), &keywords)?.sign(host)?;
    deliver(host, "CSR", args.encoding.encode(csr::LABEL, &der), args.path.as_deref(), args.raw)
}

fn create_crl(context: &Context, args: CreateCrl) -> CallResult<Value> {
    let host = &context.host;
    let reader = Reader::of_host(host);
    let key = PrivateKey::load(&reader, &args.signing_private_key, &args.signing_private_key_passphrase)?;
    let request = CrlRequest {
        signing_cert: args.signing_cert.as_ref(),
        revoked: &args.revoked,
        include_expired: args.include_expired,
        days_valid: args.days_valid,
        extensions: &args.extensions.unwrap_or_default(),
    };
    let der = CrlDraft::new(&reader, Signer { key, digest: args.digest }, &request)?.sign(host)?;
    deliver(host, "CRL", args.encoding.encode(crl::LABEL, &der), args.path.as_deref(), args.raw)
}
