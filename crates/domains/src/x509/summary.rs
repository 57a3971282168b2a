//! A certificate as the `cert_info` beacon tells of it, which is in OpenSSL's words.

use std::path::Path;

use natron_host::View;
use natron_model::{CallError, CallResult};
use natron_value::{Map, Value, map};
use x509_cert::ext::Extension;
use x509_cert::name::Name;

use super::certificate::Certificate;
use super::reader::{Reader, Source};
use super::values::{Date, pretty_hex, show_time};
use super::{extensions, name};

/// The daemon reads the file into its own memory.
const LARGEST_FILE: u64 = 4 << 20;

/// Natron's words for attributes, kinds of name and usages, where OpenSSL has others.
const OPENSSL_WORDS: [(&str, &str); 20] = [
    ("MAIL", "emailAddress"),
    ("SERIALNUMBER", "serialNumber"),
    ("STREET", "street"),
    ("IP", "IP Address"),
    ("mail", "email"),
    ("serverAuth", "TLS Web Server Authentication"),
    ("clientAuth", "TLS Web Client Authentication"),
    ("codeSigning", "Code Signing"),
    ("emailProtection", "E-mail Protection"),
    ("timeStamping", "Time Stamping"),
    ("OCSPSigning", "OCSP Signing"),
    ("digitalSignature", "Digital Signature"),
    ("nonRepudiation", "Non Repudiation"),
    ("keyEncipherment", "Key Encipherment"),
    ("dataEncipherment", "Data Encipherment"),
    ("keyAgreement", "Key Agreement"),
    ("keyCertSign", "Certificate Sign"),
    ("cRLSign", "CRL Sign"),
    ("encipherOnly", "Encipher Only"),
    ("decipherOnly", "Decipher Only"),
];

pub struct CertificateSummary {
    /// In whole days. It is below 0 once the certificate has expired.
    pub days_left: i64,
    pub details: Map,
}

/// Of the first certificate in a file.
pub fn summarise_certificate(view: &View, path: &Path) -> CallResult<CertificateSummary> {
    let file = std::fs::metadata(path)?;
    if !file.is_file() || file.len() > LARGEST_FILE {
        return Err(CallError::failed(format!("it is not a file of at most {} MiB", LARGEST_FILE >> 20)));
    }
    let path = path.display().to_string();
    let certificate = Certificate::load(&Reader::of_host(view), &Source::Text(path.clone()))?;
    let body = &certificate.body;
    let seconds_left = certificate.not_after().0 - Date::now().0;
    let mut details = map! { "cert_path" => path };
    for (key, name) in [("issuer", &body.issuer), ("subject", &body.subject)] {
        let quoted: Vec<_> = attributes(name).map(|(key, text)| format!("{key}=\"{text}\"")).collect();
        details.insert(key, quoted.join(","));
        details.insert(format!("{key}_dict"), attributes(name).collect::<Map>());
    }
    for (key, time) in [("notAfter", body.validity.not_after), ("notBefore", body.validity.not_before)] {
        let shown = show_time(time) + "Z";
        details.insert(format!("{key}_raw"), shown.replace(['-', ' ', ':'], ""));
        details.insert(key, shown);
    }
    details.update(&map! {
        "serial_number" => certificate.serial().to_value(),
        "signature_algorithm" => certificate.signed.algorithm_name(),
        "version" => body.version as i64,
        "extensions" => Value::from_iter(certificate.extensions().iter().map(describe_extension)),
        "has_expired" => seconds_left < 0,
    });
    Ok(CertificateSummary { days_left: seconds_left.div_euclid(86_400), details })
}

fn openssl_word(word: &str) -> String {
    OPENSSL_WORDS.iter().find(|(own, _)| *own == word).map_or(word, |(_, theirs)| theirs).to_owned()
}

fn attributes(name: &Name) -> impl Iterator<Item = (String, String)> {
    name::attributes(name).map(|(key, text)| (openssl_word(&key), text))
}

/// An unusual or malformed one is shown as hexadecimal bytes. It must not keep an expiry from being reported.
fn describe_extension(extension: &Extension) -> Map {
    let name = extensions::name_of(extension);
    let described = extensions::describe(std::slice::from_ref(extension)).unwrap_or_default();
    let text = described.get(&name).and_then(|details| extension_text(&name, details));
    map! { "ext_name" => name, "ext_data" => text.unwrap_or_else(|| pretty_hex(extension.extn_value.as_bytes())) }
}

fn extension_text(name: &str, details: &Value) -> Option<String> {
    let field = |key: &str| details.get(key).filter(|value| !value.is_null());
    let values = || field("value").into_iter().flat_map(Value::one_or_many).map(Value::to_string);
    let parts: Vec<String> = match name {
        "basicConstraints" => {
            let authority = format!("CA:{}", field("ca")?.to_string().to_uppercase());
            [authority].into_iter().chain(field("pathlen").map(|length| format!("pathlen:{length}"))).collect()
        }
        "keyUsage" => {
            let granted = OPENSSL_WORDS.iter().filter(|(usage, _)| field(usage).is_some_and(Value::is_truthy));
            granted.map(|(_, words)| (*words).to_owned()).collect()
        }
        "extendedKeyUsage" => values().map(|usage| openssl_word(&usage)).collect(),
        "subjectAltName" | "issuerAltName" => {
            let reword = |name: String| name.split_once(':').map(|(kind, it)| format!("{}:{it}", openssl_word(kind)));
            values().filter_map(reword).collect()
        }
        "subjectKeyIdentifier" => values().collect(),
        "authorityKeyIdentifier" => vec![field("keyid")?.to_string()],
        _ => return None,
    };
    Some(parts.join(", "))
}
