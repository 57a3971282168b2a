//! Checking signatures, key pairs and expiry.

use natron_engine::Context;
use natron_host::View;
use natron_model::{CallResult, Registry, arguments};
use natron_value::{Map, Value};

use super::read::any_public_key;
use crate::x509::certificate::Certificate;
use crate::x509::crl::Crl;
use crate::x509::key::{Passphrase, PrivateKey};
use crate::x509::name;
use crate::x509::reader::{Reader, Source};
use crate::x509::values::{Date, convert};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(verify_crl).add(verify_private_key).add(verify_signature);
    registry.add(expires).add(expired).add(will_expire);
}

arguments! {
    /// Tells whether a revocation list is signed by a certificate's key.
    #[nature(read_only)]
    struct VerifyCrl for "x509.verify_crl" {
        /// The list.
        crl: Source,
        /// The certificate.
        cert: Source,
    }

    /// Tells whether a private key belongs to a public key.
    #[secret(passphrase)]
    #[nature(read_only)]
    struct VerifyPrivateKey for "x509.verify_private_key" {
        /// The private key.
        private_key: Source,
        /// Anything that has a public key.
        public_key: Source,
        /// The private key's passphrase.
        passphrase: Passphrase,
    }

    /// Tells whether a certificate is signed by a key. It checks nothing else.
    #[secret(signing_pub_key_passphrase)]
    #[nature(read_only)]
    struct VerifySignature for "x509.verify_signature" {
        /// The certificate.
        certificate: Source,
        /// Anything that has a public key, by default the certificate itself.
        signing_pub_key: Option<Source>,
        /// Its passphrase.
        signing_pub_key_passphrase: Passphrase,
    }

    /// Tells whether a certificate has expired, or will within some days.
    #[nature(read_only, varies)]
    struct Expires for "x509.expires" {
        /// The certificate.
        certificate: Source,
        /// How far to look ahead.
        days: f64 = 0,
    }

    /// Returns a certificate's path and common name, and whether it has expired.
    #[nature(read_only, varies)]
    struct Expired for "x509.expired" {
        /// The certificate.
        certificate: Source,
    }

    /// Returns a certificate's path and common name, and whether it will expire within some days.
    #[nature(read_only, varies)]
    struct WillExpire for "x509.will_expire" {
        /// The certificate.
        certificate: Source,
        /// How far to look ahead.
        days: Value,
    }
}

fn verify_crl(context: &Context, args: VerifyCrl) -> CallResult<bool> {
    let host = &context.host;
    let list = Crl::load(&Reader::of_host(host), &args.crl)?;
    list.signed.is_signed_by(host, &any_public_key(host, &args.cert, None)?)
}

fn verify_private_key(context: &Context, args: VerifyPrivateKey) -> CallResult<bool> {
    let host = &context.host;
    let key = PrivateKey::load(&Reader::of_host(host), &args.private_key, &args.passphrase)?;
    Ok(key.public == any_public_key(host, &args.public_key, None)?)
}

fn verify_signature(context: &Context, args: VerifySignature) -> CallResult<bool> {
    let host = &context.host;
    let certificate = Certificate::load(&Reader::of_host(host), &args.certificate)?;
    let key = match Source::given(args.signing_pub_key.as_ref()) {
        Some(source) => any_public_key(host, source, args.signing_pub_key_passphrase.text())?,
        None => certificate.public_key(),
    };
    certificate.signed.is_signed_by(host, &key)
}

fn expires(context: &Context, args: Expires) -> CallResult<bool> {
    let certificate = Certificate::load(&Reader::of_host(&context.host), &args.certificate)?;
    Ok(certificate.not_after() <= Date::in_days(args.days))
}

fn expired(context: &Context, args: Expired) -> CallResult<Map> {
    expiry_report(&context.host, &args.certificate, "expired", 0.0)
}

fn will_expire(context: &Context, args: WillExpire) -> CallResult<Map> {
    let mut report = expiry_report(&context.host, &args.certificate, "will_expire", convert("days", &args.days)?)?;
    report.insert("check_days", args.days);
    Ok(report)
}

fn expiry_report(view: &View, source: &Source, key: &str, days: f64) -> CallResult<Map> {
    let certificate = Certificate::load(&Reader::of_host(view), source)?;
    let mut report = Map::from_iter(source.path(view).map(|path| ("path", path)));
    if let Some(common_name) = name::common_name(&certificate.body.subject) {
        report.insert("cn", common_name);
    }
    report.insert(key, certificate.not_after() <= Date::in_days(days));
    Ok(report)
}
