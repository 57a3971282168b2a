//! PKCS#12: one file with a private key, and perhaps its certificates.

use natron_engine::fail;
use natron_host::View;
use natron_model::CallResult;
use x509_cert::der::{Any, Decode};

use super::key::PrivateKey;
use super::openssl::{INPUT, Openssl};
use super::pem::{self, Entry};

const VERSION: u8 = 3;
/// What programs from before 2018 can read.
const OLD_CIPHER: &str = "PBE-SHA1-3DES";
const CIPHER: &str = "AES-256-CBC";

/// How a new file is encrypted and labelled.
#[derive(Clone, Default)]
pub struct Pkcs12Options {
    pub passphrase: Option<String>,
    pub uses_old_cipher: bool,
    pub friendly_name: Option<String>,
}

pub struct Pkcs12Content {
    /// The certificates in order, and the key in the clear.
    pub entries: Vec<Entry>,
    pub friendly_name: Option<String>,
}

pub fn is_pkcs12(content: &[u8]) -> bool {
    let parts = Vec::<Any>::from_der(content).unwrap_or_default();
    parts.first().is_some_and(|version| version.decode_as::<u8>() == Ok(VERSION))
}

/// `None` if the passphrase does not open it.
pub fn open(view: &View, content: &[u8], passphrase: Option<&str>) -> CallResult<Option<Pkcs12Content>> {
    let openssl = Openssl::new("pkcs12").args(["-nodes"]).passphrase("-passin", passphrase).input(content);
    let Some(listing) = openssl.attempt(view)? else { return Ok(None) };
    let text = String::from_utf8_lossy(&listing);
    let mut first_attributes = text.lines().take_while(|line| !line.starts_with("-----"));
    let friendly_name = first_attributes.find_map(|line| line.strip_prefix("    friendlyName: "));
    Ok(Some(Pkcs12Content { entries: pem::entries(&listing), friendly_name: friendly_name.map(str::to_owned) }))
}

/// `certificates` is PEM, and may be empty.
pub fn pack(view: &View, key: &PrivateKey, certificates: &str, options: &Pkcs12Options) -> CallResult<Vec<u8>> {
    let (cipher, digest) = match options.passphrase {
        None => ("NONE", "sha256"),
        Some(_) if options.uses_old_cipher => (OLD_CIPHER, "sha1"),
        Some(_) => (CIPHER, "sha256"),
    };
    let mut openssl = Openssl::new("pkcs12")
        .args(["-export", "-inkey", INPUT, "-iter", "20000"])
        .args(["-keypbe", cipher, "-certpbe", cipher, "-macalg", digest])
        .passphrase("-passout", options.passphrase.as_deref())
        .input(key.clear_pem());
    if let Some(name) = options.friendly_name.as_deref() {
        // `openssl` does not list any other name as it is, so each run would take it to have changed.
        if !name.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return fail("Natron supports only printable ASCII in pkcs12_friendlyname");
        }
        openssl = openssl.args(["-name", name]);
    }
    if certificates.is_empty() {
        return openssl.args(["-nocerts"]).run(view);
    }
    openssl.args(["-in"]).public_file(certificates.as_bytes())?.run(view)
}
