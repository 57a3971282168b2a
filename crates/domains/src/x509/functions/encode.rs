//! Turning keys and documents into another form.

use std::path::PathBuf;

use natron_engine::{Context, fail};
use natron_model::{CallResult, OneOrMany, Registry, Secrecy, arguments};
use natron_value::{Map, Value};

use super::{returned, write};
use crate::file::expand_glob;
use crate::x509::certificate::{self, Certificate, CertificateEncoding, Packaging};
use crate::x509::crl::{self, Crl};
use crate::x509::csr::{self, Csr};
use crate::x509::key::{KeyEncoding, Passphrase, PrivateKey};
use crate::x509::pem::{self, Encoding, Entry};
use crate::x509::pkcs12::Pkcs12Options;
use crate::x509::reader::{Reader, Source};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(encode_certificate).add(encode_crl).add(encode_csr).add(encode_private_key);
    registry.add(get_pem_entry).add(get_pem_entries).add(write_pem);
}

arguments! {
    /// Returns a certificate in another encoding.
    #[secret(private_key_passphrase, pkcs12_passphrase)]
    #[nature(read_only, returns_secret(Secrecy::Possible))]
    struct EncodeCertificate for "x509.encode_certificate" {
        /// The certificate.
        certificate: Source,
        /// The encoding.
        encoding: CertificateEncoding = "pem",
        /// The certificates of its chain.
        append_certs: OneOrMany<Source>,
        /// The key to put into PKCS#12.
        private_key: Option<Source>,
        /// Its passphrase.
        private_key_passphrase: Passphrase,
        /// What to encrypt PKCS#12 with.
        pkcs12_passphrase: Passphrase,
        /// Whether PKCS#12 is encrypted with the weak 3DES and SHA-1 that old programs need.
        pkcs12_encryption_compat: bool = false,
        /// The certificate's name inside PKCS#12.
        pkcs12_friendlyname: Option<String>,
        /// Whether to return bytes. Otherwise what is not PEM is returned as base64.
        raw: bool = false,
    }

    /// Returns a certificate revocation list in another encoding.
    #[nature(read_only)]
    struct EncodeCrl for "x509.encode_crl" {
        /// The list.
        crl: Source,
        /// The encoding.
        encoding: Encoding = "pem",
        /// Whether to return bytes. Otherwise DER is returned as base64.
        raw: bool = false,
    }

    /// Returns a certificate signing request in another encoding.
    #[nature(read_only)]
    struct EncodeCsr for "x509.encode_csr" {
        /// The request.
        csr: Source,
        /// The encoding.
        encoding: Encoding = "pem",
        /// Whether to return bytes. Otherwise DER is returned as base64.
        raw: bool = false,
    }

    /// Returns a private key in another encoding, or with another passphrase.
    #[secret(passphrase, private_key_passphrase)]
    #[nature(read_only, varies, returns_secret(Secrecy::Certain))]
    struct EncodePrivateKey for "x509.encode_private_key" {
        /// The key.
        private_key: Source,
        /// The encoding.
        encoding: KeyEncoding = "pem",
        /// What to encrypt it with.
        passphrase: Passphrase,
        /// What it is encrypted with now.
        private_key_passphrase: Passphrase,
        /// Whether PKCS#12 is encrypted with the weak 3DES and SHA-1 that old programs need.
        pkcs12_encryption_compat: bool = false,
        /// Whether to return bytes. Otherwise what is not PEM is returned as base64.
        raw: bool = false,
    }

    /// Returns the first PEM entry of some text, in the usual layout.
    #[nature(read_only, returns_secret(Secrecy::Possible))]
    struct GetPemEntry for "x509.get_pem_entry" {
        /// The text, or the path of a file.
        text: Source,
        /// A regular expression for the entry's label, such as `CERTIFICATE`.
        pem_type: Option<String>,
    }

    /// Returns the first PEM entry of each file that has one, by path.
    #[nature(read_only, returns_secret(Secrecy::Possible))]
    struct GetPemEntries for "x509.get_pem_entries" {
        /// A glob for the files.
        glob_path: String,
    }

    /// Writes the first PEM entry of some text to a file.
    struct WritePem for "x509.write_pem" {
        /// The text, or the path of a file.
        text: Source,
        /// The file to write.
        path: PathBuf,
        /// With `False` and the type `CERTIFICATE`, the file keeps its private key and its DH parameters.
        overwrite: bool = true,
        /// A regular expression for the entry's label, such as `CERTIFICATE`.
        pem_type: Option<String>,
    }
}

fn encode_certificate(context: &Context, args: EncodeCertificate) -> CallResult<Value> {
    let reader = Reader::of_host(&context.host);
    let key = Source::given(args.private_key.as_ref());
    if key.is_some() && args.encoding != CertificateEncoding::Pkcs12 {
        return fail("Embedding private keys is only supported for pkcs12 encoding");
    }
    let key = key.map(|key| PrivateKey::load(&reader, key, &args.private_key_passphrase)).transpose()?;
    let pkcs12 = Pkcs12Options {
        passphrase: args.pkcs12_passphrase.text().map(str::to_owned),
        uses_old_cipher: args.pkcs12_encryption_compat,
        friendly_name: args.pkcs12_friendlyname,
    };
    let packaging = Packaging::new(&reader, args.encoding, &args.append_certs.0, pkcs12)?;
    let certificate = Certificate::load(&reader, &args.certificate)?;
    Ok(returned(packaging.encode(reader.view, &certificate, key.as_ref())?, args.raw))
}

fn encode_crl(context: &Context, args: EncodeCrl) -> CallResult<Value> {
    let list = Crl::load(&Reader::of_host(&context.host), &args.crl)?;
    Ok(returned(args.encoding.encode(crl::LABEL, &list.signed.der), args.raw))
}

fn encode_csr(context: &Context, args: EncodeCsr) -> CallResult<Value> {
    let request = Csr::load(&Reader::of_host(&context.host), &args.csr)?;
    Ok(returned(args.encoding.encode(csr::LABEL, &request.signed.der), args.raw))
}

fn encode_private_key(context: &Context, args: EncodePrivateKey) -> CallResult<Value> {
    let key = PrivateKey::load(&Reader::of_host(&context.host), &args.private_key, &args.private_key_passphrase)?;
    let content = key.encode(&context.host, args.encoding, args.passphrase.text(), args.pkcs12_encryption_compat)?;
    Ok(returned(content, args.raw))
}

fn get_pem_entry(context: &Context, args: GetPemEntry) -> CallResult<String> {
    let text = Reader::of_host(&context.host).read(&args.text)?;
    Ok(pem::find_entry(&text, args.pem_type.as_deref())?.text())
}

fn get_pem_entries(context: &Context, args: GetPemEntries) -> CallResult<Map> {
    let mut found = Map::new();
    for path in expand_glob(context, &args.glob_path)?.iter().filter(|path| context.host.is_file(path)) {
        if let Some(entry) = pem::entries(&context.host.read(path)?.unwrap_or_default()).first() {
            found.insert(path.to_string_lossy().into_owned(), entry.text());
        }
    }
    Ok(found)
}

fn write_pem(context: &Context, args: WritePem) -> CallResult<String> {
    let host = &context.host;
    let entry = pem::find_entry(&Reader::of_host(host).read(&args.text)?, args.pem_type.as_deref())?;
    let keeps_others = !args.overwrite && args.pem_type.as_deref() == Some(certificate::LABEL);
    let others = if keeps_others { pem::entries(&host.read(&args.path)?.unwrap_or_default()) } else { Vec::new() };
    let key = others.iter().find(|other| other.is_private_key());
    let parameters = others.iter().find(|other| other.label == "DH PARAMETERS");
    let text: String = [key, Some(&entry), parameters].into_iter().flatten().map(Entry::text).collect();
    write(host, &args.path, text.as_bytes())?;
    Ok(format!("PEM written to {}", args.path.display()))
}
