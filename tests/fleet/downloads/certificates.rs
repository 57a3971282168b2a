//! Certificates as people make them with OpenSSL, for tests of web servers and of databases.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, SupportedProtocolVersion};
use tempfile::TempDir;

use crate::harness::postgres::succeed;
use crate::harness::{read, write};

const AUTHORITY: &str = "basicConstraints=critical,CA:TRUE";
const LOCALHOST: &str = "subjectAltName=DNS:localhost";
const PAST: [&str; 2] = ["20000101000000Z", "20010101000000Z"];
const PRESENT: [&str; 2] = ["20000101000000Z", "22000101000000Z"];
const FUTURE: [&str; 2] = ["21990101000000Z", "22000101000000Z"];

/// A folder of certificates, each as `NAME.crt` with `NAME.key`, and as `NAME.chain` with those above it.
pub struct Authority(TempDir);

/// A server with a certificate, and a client that trusts one.
pub struct Sample {
    pub name: &'static str,
    pub trusted: &'static str,
    pub host: &'static str,
    /// A part of the error, unless the client accepts the certificate.
    pub refusal: Option<&'static str>,
}

impl Authority {
    /// It starts with the authority `root`.
    pub fn new() -> Authority {
        let authority = Authority(tempfile::tempdir().unwrap());
        let config = "[ca]\ndefault_ca = own\n[own]\ndatabase = index\nnew_certs_dir = .\nserial = serial\n\
                      default_md = sha256\nunique_subject = no\npolicy = any\n[any]\ncommonName = supplied\n";
        write(&authority.path("config"), config);
        write(&authority.path("index"), "");
        // Longer than the standard allows, as some authorities' are.
        write(&authority.path("serial"), &"1b".repeat(24));
        authority.issue("root", "root", "Root", AUTHORITY);
        authority
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Without extensions, OpenSSL 3.0 makes a certificate of version 1.
    pub fn issue(&self, name: &str, issuer: &str, common_name: &str, extensions: &str) {
        self.issue_for(PRESENT, name, issuer, common_name, extensions);
    }

    fn issue_for(&self, [start, end]: [&str; 2], name: &str, issuer: &str, common_name: &str, extensions: &str) {
        let key = if name.ends_with("rsa") { "rsa:2048" } else { "ec -pkeyopt ec_paramgen_curve:P-256" };
        self.openssl(&format!("req -new -newkey {key} -nodes -keyout {name}.key -subj /CN={common_name} -out request"));
        write(&self.path("extensions"), extensions);
        let signer = if name == issuer { "-selfsign".to_owned() } else { format!("-cert {issuer}.crt") };
        let extended = if extensions.is_empty() { "" } else { " -extfile extensions" };
        self.openssl(&format!(
            "ca -batch -notext -config config -in request -out {name}.crt -keyfile {issuer}.key \
             -startdate {start} -enddate {end} {signer}{extended}"
        ));
        let chain = read(&self.path(&format!("{name}.crt"))) + &read(&self.path(&format!("{issuer}.chain")));
        write(&self.path(&format!("{name}.chain")), &chain);
    }

    /// Makes the bundle `name` of the `original` as a `TRUSTED CERTIFICATE` with marks, and of `others` as they are.
    fn mark(&self, name: &str, original: &str, marks: &str, others: &[&str]) {
        let mut bundle = self.openssl(&format!("x509 -in {original}.crt -trustout {marks}")) + "\n";
        bundle.extend(others.iter().map(|other| read(&self.path(&format!("{other}.crt")))));
        write(&self.path(&format!("{name}.crt")), &bundle);
    }

    fn openssl(&self, line: &str) -> String {
        succeed(Command::new("openssl").args(line.split(' ')).current_dir(self.0.path()))
    }

    /// What curl and psql agree on.
    pub fn samples(&self) -> Vec<Sample> {
        let as_authority = format!("{AUTHORITY}\n{LOCALHOST}");
        self.issue("middle", "root", "Middle", AUTHORITY);
        self.issue("impostor", "impostor", "Root", AUTHORITY);
        self.issue("limited", "root", "Limited", &format!("{AUTHORITY}\nnameConstraints=permitted;DNS:site.test"));
        self.issue("server", "server", "Server", "basicConstraints=CA:FALSE");
        self.issue("first-version", "root", "First", "");
        self.issue("old-root", "old-root", "Old", "");
        self.issue_for(PAST, "lapsed", "lapsed", "Lapsed", AUTHORITY);
        for (name, issuer, limit) in [
            ("no-signer", "no-signer", "keyUsage=digitalSignature"),
            ("no-signer-below", "root", "keyUsage=digitalSignature,cRLSign"),
            ("signer", "signer", "keyUsage=critical,keyCertSign\nextendedKeyUsage=serverAuth"),
            ("mail", "mail", "extendedKeyUsage=emailProtection"),
            ("mail-below", "root", "extendedKeyUsage=emailProtection"),
            ("odd", "odd", "1.2.3.4=critical,ASN1:NULL"),
        ] {
            self.issue(name, issuer, name, &format!("{AUTHORITY}\n{limit}"));
        }
        for (name, length) in [("flat", 0), ("tiered", 1)] {
            self.issue(name, name, name, &format!("{AUTHORITY},pathlen:{length}"));
            self.issue(&format!("{name}-below"), name, "Below", AUTHORITY);
        }
        self.mark("aliased", "root", "-setalias Ours", &[]);
        self.mark("approved", "root", "-addtrust serverAuth -addreject emailProtection", &[]);
        self.mark("approved-mail", "mail", "-addtrust anyExtendedKeyUsage", &[]);
        self.mark("only-mail", "root", "-addtrust emailProtection", &[]);
        self.mark("rejected", "root", "-addtrust serverAuth -addreject serverAuth", &[]);
        self.mark("rejected-middle", "middle", "-addreject anyExtendedKeyUsage", &["root"]);
        let mut samples = Vec::new();
        let untrusted = Some("the server's certificate is not trusted");
        let misnamed = Some("the server's certificate is not valid for localhost");
        let expired = Some("the server's certificate expired on 2001-01-01");
        let early = Some("is not valid before 2199-01-01");
        let broken = Some("the server's certificate");
        let no_server = Some("the server's certificate is not meant for a TLS server");
        let no_signer = Some("a certificate above it may not sign others");
        let other_purpose = Some("an authority above it is not meant for TLS servers");
        let distrusted = Some("is marked as not trusted");
        let client_only = format!("{as_authority}\nextendedKeyUsage=clientAuth");
        // An issuer or a trusted certificate that is left empty is the sample itself.
        for (name, issuer, trusted, dates, common_name, extensions, refusal) in [
            ("ordinary", "middle", "root", PRESENT, "x", LOCALHOST, None),
            ("own-rsa", "", "", PRESENT, "x", &as_authority, None),
            ("own-subject", "", "", PRESENT, "localhost", AUTHORITY, None),
            ("own-plain", "", "", PRESENT, "localhost", "basicConstraints=CA:FALSE", None),
            ("by-a-v1-root", "old-root", "old-root", PRESENT, "localhost", "", None),
            ("own-v1", "", "", PRESENT, "localhost", "", None),
            ("issued-v1-rsa", "root", "root", PRESENT, "localhost", "", None),
            ("chained-v1", "middle", "root", PRESENT, "localhost", "", None),
            ("address-v1", "root", "root", PRESENT, "127.0.0.1", "", None),
            ("issued-as-authority", "root", "root", PRESENT, "x", &as_authority, None),
            ("stranger", "", "root", PRESENT, "x", &as_authority, untrusted),
            ("twin", "", "own-subject", PRESENT, "localhost", AUTHORITY, broken),
            ("forged-v1", "impostor", "root", PRESENT, "localhost", "", broken),
            ("own-expired", "", "", PAST, "x", &as_authority, expired),
            ("expired-v1", "root", "root", PAST, "localhost", "", expired),
            ("own-early", "", "", FUTURE, "localhost", "", early),
            ("own-misnamed", "", "", PRESENT, "other.test", AUTHORITY, misnamed),
            ("misnamed-v1", "root", "root", PRESENT, "other.test", "", misnamed),
            ("overruled-subject", "root", "root", PRESENT, "localhost", "subjectAltName=DNS:other.test", misnamed),
            ("beyond-limits", "limited", "root", PRESENT, "other.test", "", Some("NameConstraint")),
            ("by-a-server", "server", "server", PRESENT, "localhost", "", broken),
            ("by-a-v1", "first-version", "root", PRESENT, "localhost", "", broken),
            ("by-a-plain", "ordinary", "ordinary", PRESENT, "localhost", "", broken),
            ("by-a-lapsed", "lapsed", "lapsed", PRESENT, "localhost", "", broken),
            ("for-clients", "root", "root", PRESENT, "x", &client_only, no_server),
            ("own-for-clients", "", "", PRESENT, "x", &client_only, no_server),
            ("pinned-for-clients", "root", "", PRESENT, "localhost", "extendedKeyUsage=clientAuth", no_server),
            ("for-lists", "root", "root", PRESENT, "localhost", "keyUsage=cRLSign", no_server),
            ("own-for-lists", "", "", PRESENT, "localhost", "keyUsage=cRLSign", no_server),
            ("for-signing", "root", "root", PRESENT, "localhost", "keyUsage=digitalSignature", None),
            ("netscape-client", "root", "root", PRESENT, "localhost", "nsCertType=client", no_server),
            ("netscape-server", "root", "root", PRESENT, "localhost", "nsCertType=server", None),
            ("by-a-signer", "signer", "signer", PRESENT, "x", LOCALHOST, None),
            ("by-no-signer", "no-signer", "no-signer", PRESENT, "x", LOCALHOST, no_signer),
            ("through-no-signer", "no-signer-below", "root", PRESENT, "x", LOCALHOST, no_signer),
            ("by-mail", "mail", "mail", PRESENT, "x", LOCALHOST, other_purpose),
            ("through-mail", "mail-below", "root", PRESENT, "x", LOCALHOST, other_purpose),
            ("by-an-odd", "odd", "odd", PRESENT, "x", LOCALHOST, Some("unknown critical extension")),
            ("by-a-flat", "flat", "flat", PRESENT, "x", LOCALHOST, None),
            ("too-deep", "flat-below", "flat", PRESENT, "x", LOCALHOST, Some("pathlen")),
            ("deep-enough", "tiered-below", "tiered", PRESENT, "x", LOCALHOST, None),
            ("by-an-aliased", "middle", "aliased", PRESENT, "x", LOCALHOST, None),
            ("by-an-approved", "middle", "approved", PRESENT, "x", LOCALHOST, None),
            ("by-approved-mail", "mail", "approved-mail", PRESENT, "x", LOCALHOST, None),
            ("by-only-mail", "middle", "only-mail", PRESENT, "x", LOCALHOST, distrusted),
            ("by-a-rejected", "middle", "rejected", PRESENT, "x", LOCALHOST, distrusted),
            ("through-a-rejected", "middle", "rejected-middle", PRESENT, "x", LOCALHOST, distrusted),
            ("beside-a-rejected", "root", "rejected-middle", PRESENT, "x", LOCALHOST, None),
        ] {
            let [issuer, trusted] = [issuer, trusted].map(|other| if other.is_empty() { name } else { other });
            self.issue_for(dates, name, issuer, common_name, extensions);
            let host = if common_name == "127.0.0.1" { common_name } else { "localhost" };
            samples.push(Sample { name, trusted, host, refusal });
        }
        self.mark("own-rejected", "own-v1", "-addreject serverAuth", &[]);
        samples.push(Sample { name: "own-v1", trusted: "own-rejected", host: "localhost", refusal: distrusted });
        self.mark("own-approved", "own-for-clients", "-addtrust serverAuth", &[]);
        samples.push(Sample { name: "own-for-clients", trusted: "own-approved", host: "localhost", refusal: None });
        samples
    }

    /// Shows the certificate `name`, and signs with the key of `key`.
    pub fn server(&self, name: &str, key: &str, versions: &[&'static SupportedProtocolVersion]) -> ServerConfig {
        let provider = natron_bus::crypto_provider();
        let chain = fs::read(self.path(&format!("{name}.chain"))).unwrap();
        let chain = CertificateDer::pem_slice_iter(&chain).map(Result::unwrap).collect();
        let key = PrivateKeyDer::from_pem_file(self.path(&format!("{key}.key"))).unwrap();
        let identity = CertifiedKey::new(chain, provider.key_provider.load_private_key(key).unwrap());
        let builder = ServerConfig::builder_with_provider(provider).with_protocol_versions(versions).unwrap();
        builder.with_no_client_auth().with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
    }
}

impl Sample {
    #[track_caller]
    pub fn expect(&self, error: Option<String>) {
        match (&error, self.refusal) {
            (Some(error), Some(refusal)) => assert!(error.contains(refusal), "{}: {error}", self.name),
            _ => assert_eq!(error.as_deref(), self.refusal, "{}", self.name),
        }
    }
}
