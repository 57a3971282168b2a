//! Why a TLS connection failed, in words.

use std::io;

use jiff::Timestamp;
use rustls::pki_types::UnixTime;
use rustls::{AlertDescription, CertificateError, Error};

use crate::chain::Objection;

const SUPPORTED_KEYS: &str = "RSA of 2048 bits or more, ECDSA on P-256 or P-384, or Ed25519";

/// A sentence about the TLS failure in an error or its causes. `None` if the error is about something else.
pub fn explain(error: &(dyn std::error::Error + 'static)) -> Option<String> {
    if let Some(error) = error.downcast_ref::<Error>() {
        return Some(describe(error));
    }
    // The `source` of an I/O error skips the error that it wraps.
    match error.downcast_ref::<io::Error>() {
        Some(error) => explain(error.get_ref()?),
        None => explain(error.source()?),
    }
}

fn describe(error: &Error) -> String {
    use AlertDescription as Alert;
    let sentence = match error {
        Error::InvalidCertificate(flaw) => return format!("the server's certificate {}", describe_flaw(flaw)),
        Error::AlertReceived(Alert::HandshakeFailure | Alert::InsufficientSecurity) => {
            return format!(
                "the server ended the TLS handshake; it may want a client certificate, or lack ECDHE with AES-GCM or \
                 ChaCha20, or a key that is {SUPPORTED_KEYS}"
            );
        }
        Error::AlertReceived(Alert::CertificateRequired) => "the server requires a client certificate",
        Error::AlertReceived(Alert::UnknownCA) => "the server does not trust the issuer of the client certificate",
        Error::AlertReceived(Alert::CertificateExpired) => "the server says that the client certificate has expired",
        Error::AlertReceived(
            Alert::BadCertificate
            | Alert::CertificateRevoked
            | Alert::CertificateUnknown
            | Alert::UnsupportedCertificate,
        ) => "the server refused the client certificate",
        Error::AlertReceived(Alert::ProtocolVersion) => "the server speaks neither TLS 1.2 nor TLS 1.3",
        Error::AlertReceived(Alert::UnrecognisedName) => "the server has no certificate for that host name",
        Error::InvalidMessage(_) => "the server's answer is not valid TLS",
        other => return format!("the TLS connection failed: {other}"),
    };
    sentence.to_owned()
}

fn describe_flaw(flaw: &CertificateError) -> String {
    use CertificateError as Flaw;
    match flaw {
        Flaw::UnknownIssuer => {
            "is not trusted: neither it nor an authority that issued it is among the trusted certificates".into()
        }
        Flaw::Expired => "has expired".into(),
        Flaw::ExpiredContext { not_after, .. } => format!("expired on {}", date(*not_after)),
        Flaw::NotValidYetContext { not_before, .. } => format!("is not valid before {}", date(*not_before)),
        Flaw::NotValidForNameContext { expected, presented } => {
            let names: Vec<_> = presented.iter().map(|name| bare_name(name)).collect();
            let named = if names.is_empty() { "no host".to_owned() } else { names.join(", ") };
            format!("is not valid for {}: it names {named}", expected.to_str())
        }
        Flaw::BadSignature => format!("has a signature that is wrong, or by a key that is not {SUPPORTED_KEYS}"),
        Flaw::UnsupportedSignatureAlgorithmContext { .. }
        | Flaw::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            format!("is signed with an algorithm that Natron does not support; use SHA-256 and {SUPPORTED_KEYS}")
        }
        Flaw::InvalidPurpose | Flaw::InvalidPurposeContext { .. } => "is not meant for a TLS server".into(),
        Flaw::BadEncoding => "is malformed".into(),
        Flaw::Other(cause) if cause.0.is::<Objection>() => cause.to_string(),
        other => format!("or its chain breaks a rule of X.509 ({})", rule(other)),
    }
}

fn rule(flaw: &CertificateError) -> String {
    match flaw {
        CertificateError::Other(cause) => cause.to_string(),
        other => other.to_string(),
    }
}

/// rustls gives each name in a form like `DnsName("example.org")`.
fn bare_name(name: &str) -> String {
    let inner = name.split_once('(').and_then(|(_, rest)| rest.strip_suffix(')')).unwrap_or(name);
    inner.trim_matches('"').escape_debug().to_string()
}

fn date(time: UnixTime) -> String {
    let seconds = time.as_secs().try_into().unwrap_or(i64::MAX);
    Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX).strftime("%Y-%m-%d at %H:%M UTC").to_string()
}
