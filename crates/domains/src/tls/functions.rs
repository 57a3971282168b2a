//! `tls.*`.

use natron_engine::{Context, fail};
use natron_host::View;
use natron_host::fs::{Attributes, HashAlgorithm};
use natron_model::{Call, CallError, CallResult, Registry, arguments};
use natron_value::{Map, Value, map};
use x509_cert::name::Name;

use crate::x509::certificate::Certificate;
use crate::x509::issuing::Draft;
use crate::x509::key::{Algorithm, KeyEncoding, KeySpec, PRIVATE_MODE, PrivateKey, StoredKey};
use crate::x509::name;
use crate::x509::openssl::Openssl;
use crate::x509::reader::{Reader, Source};
use crate::x509::signed::Signer;
use crate::x509::values::{Date, oid};

/// The extensions that `tls.cert_info` shows, by OpenSSL's names.
const EXTENSIONS: [(&str, &str); 11] = [
    ("subjectKeyIdentifier", "2.5.29.14"),
    ("keyUsage", "2.5.29.15"),
    ("subjectAltName", "2.5.29.17"),
    ("issuerAltName", "2.5.29.18"),
    ("basicConstraints", "2.5.29.19"),
    ("nameConstraints", "2.5.29.30"),
    ("crlDistributionPoints", "2.5.29.31"),
    ("certificatePolicies", "2.5.29.32"),
    ("authorityKeyIdentifier", "2.5.29.35"),
    ("extendedKeyUsage", "2.5.29.37"),
    ("authorityInfoAccess", "1.3.6.1.5.5.7.1.1"),
];

pub fn register(registry: &mut Registry<Context>) {
    registry.add(cert_base_path).add(create_self_signed_cert).add(cert_info).add(get_expiration_date);
}

arguments! {
    /// Returns the folder under which certificates are kept.
    #[nature(read_only)]
    struct CertBasePath for "tls.cert_base_path" {
        /// It overrides the setting `ca.cert_base_path`.
        cacert_path: Option<String>,
    }

    /// Returns what a certificate says, in OpenSSL's words.
    #[nature(read_only)]
    struct CertInfo for "tls.cert_info" {
        /// The certificate, or its path.
        cert: Source,
        /// The hash function of the fingerprint.
        digest: String = "sha256",
    }

    /// Returns the day on which a certificate expires.
    #[nature(read_only)]
    struct GetExpirationDate for "tls.get_expiration_date" {
        /// The certificate's path.
        cert: Source,
        /// A format for `strftime`.
        date_format: String = "%Y-%m-%d",
    }
}

#[expect(non_snake_case, reason = "the fields are named as Salt's arguments are")]
mod self_signed {
    use crate::x509::signed::Digest;

    natron_model::arguments! {
        /// Makes an RSA key and a self-signed certificate in `BASE/TLS_DIR/certs`, unless the certificate exists.
        pub struct CreateSelfSignedCert for "tls.create_self_signed_cert" {
            /// The folder under the base path.
            tls_dir: String = "tls",
            /// The key's size: 2048, 3072 or 4096.
            bits: u32 = 2048,
            /// How long the certificate is valid.
            days: f64 = 365,
            /// The common name.
            CN: String = "localhost",
            /// The country.
            C: String = "US",
            /// The state.
            ST: String = "Utah",
            /// The locality.
            L: String = "Salt Lake City",
            /// The organisation.
            O: String = "SaltStack",
            /// Its unit.
            OU: Option<String>,
            /// An e-mail address.
            emailAddress: Option<String>,
            /// The base path, by default the setting `ca.cert_base_path`.
            cacert_path: Option<String>,
            /// The files' name, without `.crt` or `.key`. The default is the common name.
            cert_filename: Option<String>,
            /// The hash function of the signature.
            digest: Digest = "sha256",
            /// Whether to replace the key and the certificate.
            replace: bool = false,
        }
    }
}

fn cert_base_path(context: &Context, args: CertBasePath) -> CallResult<String> {
    base_path(context, args.cacert_path)
}

fn base_path(context: &Context, given: Option<String>) -> CallResult<String> {
    if let Some(path) = given.filter(|path| !path.is_empty()) {
        return Ok(path);
    }
    let setting = context.minion_view().query(&Call::new("config.option").arg("ca.cert_base_path"))?;
    Ok(setting.as_str().filter(|path| !path.is_empty()).unwrap_or("/etc/pki").to_owned())
}

fn create_self_signed_cert(context: &Context, args: self_signed::CreateSelfSignedCert) -> CallResult<String> {
    let host = &context.host;
    let folder = format!("{}/{}/certs", base_path(context, args.cacert_path)?, args.tls_dir);
    let file_name = args.cert_filename.filter(|name| !name.is_empty()).unwrap_or_else(|| args.CN.clone());
    let key_path = format!("{folder}/{file_name}.key");
    let certificate_path = format!("{folder}/{file_name}.crt");
    if !args.replace && host.exists(&certificate_path) {
        return Ok(format!("Certificate \"{file_name}\" already exists"));
    }
    let subject = name::of_attributes(&map! {
        "C" => args.C,
        "ST" => args.ST,
        "L" => args.L,
        "O" => args.O,
        "OU" => args.OU.filter(|unit| !unit.is_empty()),
        "CN" => args.CN,
        "MAIL" => args.emailAddress.filter(|address| !address.is_empty()),
    })?;

    let kept = if args.replace { None } else { existing_key(host, &key_path)? };
    let is_new_key = kept.is_none();
    let key = kept.map_or_else(|| KeySpec::new(Algorithm::Rsa, Some(args.bits))?.generate(host), Ok)?;
    let draft = Draft {
        issuer: subject.clone(),
        subject,
        public_key: key.public.clone(),
        private_key: None,
        serial: None,
        not_before: Date::now(),
        not_after: Date::in_days(args.days),
        extensions: Vec::new(),
        issuer_key: key.public.clone(),
        digest: args.digest,
    };
    let signer = Signer { key, digest: args.digest };
    let certificate = draft.sign(host, &signer)?;

    host.make_dirs(&folder, Attributes::KEEP)?;
    let mut report = String::new();
    if is_new_key {
        let content = signer.key.encode(host, KeyEncoding::Pem, None, false)?;
        host.write_file(&key_path, &content, Attributes::mode(PRIVATE_MODE))?;
        report = format!("Created Private Key: \"{key_path}\" ");
    }
    host.write_file(&certificate_path, certificate.pem().as_bytes(), Attributes::KEEP)?;
    Ok(format!("{report}Created Certificate: \"{certificate_path}\""))
}

/// A key that is there without its certificate is used again.
fn existing_key(view: &View, path: &str) -> CallResult<Option<PrivateKey>> {
    let Some(content) = view.read(path)? else { return Ok(None) };
    match StoredKey::open(view, &content, None)? {
        Ok(stored) => Ok(Some(stored.key)),
        Err(_) => fail(format!("{path} exists, and is no key that can be read. Pass replace=True to overwrite it")),
    }
}

fn cert_info(context: &Context, args: CertInfo) -> CallResult<Map> {
    let certificate = Certificate::load(&Reader::of_host(&context.host), &args.cert)?;
    let algorithm = HashAlgorithm::from_name(&args.digest).map_err(CallError::failed)?;
    let extensions = extension_texts(&context.host, &certificate)?;
    let alternative_names = extensions.get_str("subjectAltName").map(|text| {
        let host_name =
            |name: &'_ str| Some(name.strip_prefix("DNS:").or(name.strip_prefix("IP Address:"))?.to_owned());
        Value::from_iter(text.split(", ").filter_map(host_name))
    });
    let mut info = map! {
        "fingerprint" => certificate.fingerprint(algorithm)?,
        "subject" => components(&certificate.body.subject),
        "issuer" => components(&certificate.body.issuer),
        "serial_number" => certificate.serial().to_value(),
        "not_before" => Date::of(certificate.body.validity.not_before).0,
        "not_after" => certificate.not_after().0,
        "extensions" => extensions,
        "signature_algorithm" => certificate.signed.algorithm_name(),
    };
    if let Some(names) = alternative_names {
        info.insert("subject_alt_names", names);
    }
    Ok(info)
}

fn components(name: &Name) -> Map {
    let openssl_key = |key: String| match key.as_str() {
        "MAIL" => "emailAddress".to_owned(),
        "STREET" => "street".to_owned(),
        "SERIALNUMBER" => "serialNumber".to_owned(),
        _ => key,
    };
    name::attributes(name).map(|(key, text)| (openssl_key(key), text)).collect()
}

fn extension_texts(view: &View, certificate: &Certificate) -> CallResult<Map> {
    let mut texts = Map::new();
    for (name, _) in EXTENSIONS.into_iter().filter(|(_, dotted)| certificate.extension(oid(dotted)).is_some()) {
        let printed = Openssl::new("x509").args(["-noout", "-ext", name]).input(certificate.pem()).run(view)?;
        let printed = String::from_utf8_lossy(&printed);
        // The first line is a heading, and the others are indented under it.
        let lines = printed.lines().skip(1).map(|line| line.strip_prefix("    ").unwrap_or(line));
        texts.insert(name, Vec::from_iter(lines).join("\n").trim());
    }
    Ok(texts)
}

fn get_expiration_date(context: &Context, args: GetExpirationDate) -> CallResult<String> {
    let certificate = Certificate::load(&Reader::of_host(&context.host), &args.cert)?;
    let expiry = jiff::Timestamp::from_second(certificate.not_after().0);
    let text = expiry.and_then(|expiry| jiff::fmt::strtime::format(&args.date_format, expiry));
    text.map_err(|error| CallError::failed(format!("Cannot format the date: {error}")))
}
