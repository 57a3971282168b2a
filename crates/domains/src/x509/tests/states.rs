//! The states and functions, with the real `openssl` program.

use std::process::Command;

use fastrand::Rng;
use natron_model::{Call, Functions, Verdict};
use natron_value::Value;

use super::{Site, mapping, mode_of};
use crate::testing::{Trial, pick, run};

const AUTHORITY: &str = "signing_private_key: ~/ca.key, CN: ca, basicConstraints: 'critical, CA:true', \
                         keyUsage: 'critical, cRLSign, keyCertSign', subjectKeyIdentifier: hash";
const SIGNED: &str = "signing_private_key: ~/ca.key, signing_cert: ~/ca.crt";

impl Site {
    fn with_authority(algorithm: &str) -> Site {
        let site = Site::new();
        site.apply("private_key", "ca.key", &format!("algo: {algorithm}"));
        site.apply("certificate", "ca.crt", AUTHORITY);
        site.apply("private_key", "web.key", "algo: ec");
        site
    }

    /// Runs `openssl` in the folder. Gives all that it printed, as an error if it failed.
    fn openssl(&self, line: &str) -> Result<String, String> {
        let output = Command::new("openssl").args(line.split(' ')).current_dir(self.folder.path()).output().unwrap();
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() { Ok(printed) } else { Err(printed) }
    }

    fn call(&self, function: &str, arguments: &str) -> Value {
        let call = Call { kwargs: mapping(&self.expand(arguments)), ..Call::new(function) };
        self.minion.call(&call).unwrap().value
    }
}

/// An authority and what it signs, some of them left out. A key is written anew, or has its form changed.
fn random_states(rng: &mut Rng) -> Vec<(&'static str, &'static str, String)> {
    let algorithms = ["algo: ec", "algo: ec, keysize: 384", "algo: ed25519", "algo: ed448", "algo: ec, keysize: 1"];
    let encodings = ["pem", "der", "pkcs7_pem", "pkcs7_der", "pkcs12"];
    let options = ["", "mode: 640", "digest: sha384", "days_valid: 10", "subjectAltName: 'DNS:a.test'"];
    let passphrase = pick(rng, &["null", "null", "one", "two"]);
    let key_form = format!("encoding: {}, passphrase: {passphrase}", pick(rng, &["pem", "der", "pkcs12"]));
    let web_key = format!("private_key: ~/web.key, private_key_passphrase: {passphrase}, CN: web");
    let leaf = format!("{SIGNED}, {web_key}, encoding: {}, {}", pick(rng, &encodings), pick(rng, &options));
    let revoked = pick(rng, &["", "{serial_number: 5}", "{certificate: ~/web.crt, reason: superseded}"]);
    let mut states = vec![
        ("private_key", "ca.key", pick(rng, &algorithms).to_owned()),
        ("certificate", "ca.crt", format!("{AUTHORITY}, {}", pick(rng, &options))),
        ("private_key", "web.key", format!("algo: ec, {key_form}, overwrite: {}", rng.bool())),
        ("csr", "web.csr", format!("{web_key}, encoding: {}", pick(rng, &encodings[..2]))),
        ("certificate", "web.crt", leaf),
        ("crl", "ca.crl", format!("{SIGNED}, revoked: [{revoked}], extensions: {{cRLNumber: auto}}")),
    ];
    states.retain(|_| rng.u8(..10) > 0);
    states
}

#[test]
#[ignore = "needs the program openssl"]
fn a_preview_foretells_the_run_and_a_second_run_changes_nothing() {
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let site = Site::new();
        for _ in 0..2 {
            let states = random_states(rng).into_iter().enumerate();
            let chunks: Vec<_> = states.map(|(id, (kind, file, args))| site.state(id, kind, file, &args)).collect();
            let trial = Trial { seed, minion: &site.minion, chunks: &chunks, snapshot: &|| site.snapshot() };
            trial.preview_and_apply();
            trial.check_at_rest();
        }
    }
}

#[test]
#[ignore = "needs the program openssl"]
fn a_dry_run_follows_an_authority_that_does_not_exist_yet() {
    let site = Site::new();
    let chunks = [
        site.state(0, "private_key", "ca.key", "algo: ec"),
        site.state(1, "certificate", "ca.crt", AUTHORITY),
        site.state(2, "private_key", "web.key", "algo: ec"),
        site.state(3, "certificate", "web.crt", &format!("{SIGNED}, private_key: ~/web.key")),
        site.state(4, "certificate", "bad.crt", "signing_private_key: ~/web.key, signing_cert: ~/ca.crt"),
    ];
    let previews = run(&site.minion, &chunks, true);
    assert!(previews.iter().all(|preview| preview.verdict == Verdict::Pending));
    assert!(previews[..4].iter().all(|preview| preview.warnings.is_empty()), "{previews:#?}");
    assert!(previews[4].warnings[0].contains("Signing private key does not match"));
    assert!(site.snapshot().is_empty());
}

#[test]
#[ignore = "needs the program openssl"]
fn openssl_accepts_a_chain_and_then_its_revocation() {
    for algorithm in ["rsa", "ec", "ed25519", "ed448"] {
        let site = Site::with_authority(algorithm);
        site.apply("csr", "web.csr", "private_key: ~/web.key, subjectAltName: 'DNS:web.test, IP:10.0.0.1'");
        assert!(site.openssl("req -in web.csr -verify -noout").unwrap().contains("verify OK"));
        let leaf = format!("{SIGNED}, csr: ~/web.csr, CN: web, authorityKeyIdentifier: 'keyid,issuer:always'");
        site.apply("certificate", "web.crt", &leaf);
        site.apply("crl", "ca.crl", &format!("{SIGNED}, revoked: []"));

        let verify = "verify -x509_strict -CAfile ca.crt -CRLfile ca.crl -crl_check -verify_hostname web.test web.crt";
        assert_eq!(site.openssl(verify).unwrap(), "web.crt: OK\n");
        assert_eq!(
            site.apply("crl", "ca.crl", &format!("{SIGNED}, revoked: [{{certificate: ~/web.crt}}]")),
            ["revocations"]
        );
        assert!(site.openssl(verify).unwrap_err().contains("certificate revoked"));

        let is_signed_by =
            |key| site.call("x509.verify_signature", &format!("certificate: ~/web.crt, signing_pub_key: {key}"));
        assert_eq!(["~/ca.crt", "~/web.key"].map(is_signed_by), [true, false].map(Value::from));
    }
}

#[test]
#[ignore = "needs the program openssl"]
fn a_key_keeps_its_identity_in_every_form() {
    let site = Site::new();
    site.openssl("ecparam -name prime256v1 -genkey -out key").unwrap();
    let public = site.openssl("pkey -in key -pubout").unwrap();
    assert!(site.apply("private_key", "key", "algo: ec, mode: 600").is_empty());
    for (encoding, check) in
        [("pem", "pkey -in key"), ("der", "pkcs8 -inform der -in key"), ("pkcs12", "pkcs12 -nodes -in key")]
    {
        let arguments = format!("algo: ec, passphrase: 'a b\u{e9}$(x)', encoding: {encoding}");
        let result = site.attempt("private_key", "key", &arguments);
        assert!(!format!("{result:?}").contains("$(x)"));
        std::fs::write(site.path("passphrase"), "a b\u{e9}$(x)").unwrap();
        site.openssl(&format!("{check} -passin file:passphrase -out clear")).unwrap();
        assert_eq!(site.openssl("pkey -in clear -pubout").unwrap(), public);
        assert!(site.openssl(&format!("{check} -passin pass:wrong")).is_err());
        assert_eq!(mode_of(&site.path("key")), 0o400);
    }
}

#[test]
#[ignore = "needs the program openssl"]
fn a_key_is_not_lost_by_accident() {
    let site = Site::with_authority("ec");
    site.apply("private_key", "web.key", "algo: ec, passphrase: one");
    assert!(site.refusal("private_key", "web.key", "algo: ec, passphrase: two").contains("cannot decrypt"));
    assert!(site.refusal("private_key", "web.key", "algo: ec").contains("is encrypted"));
    assert!(site.refusal("private_key", "web.key", "algo: ec, new: true").contains("is encrypted"));
    assert!(site.refusal("private_key", "ca.crt", "algo: ec").contains("does not seem to be a private key"));
    assert!(site.refusal("certificate", "ca.key", AUTHORITY).contains("holds a private key"));
    assert!(site.refusal("csr", "ca.key", "private_key: ~/ca.key").contains("holds a private key"));

    site.openssl("ecparam -name prime256v1 -param_enc explicit -genkey -out odd.key").unwrap();
    assert!(site.refusal("private_key", "odd.key", "algo: ec").contains("does not know the curve"));

    let both = ["ca.crt", "ca.key"].map(|file| std::fs::read(site.path(file)).unwrap()).concat();
    std::fs::write(site.path("both"), both).unwrap();
    assert!(site.apply("certificate", "both", AUTHORITY).is_empty());
    assert!(site.refusal("certificate", "both", &format!("{AUTHORITY}, O: new")).contains("holds a private key"));
    assert_eq!(site.apply("private_key", "web.key", "algo: ec, overwrite: true"), ["passphrase", "created"]);
}

#[test]
#[ignore = "needs the program openssl"]
fn a_certificate_is_issued_again_only_when_it_must_be() {
    let site = Site::with_authority("ec");
    let apply = |more: &str| site.apply("certificate", "web.crt", &format!("{SIGNED}, private_key: ~/web.key, {more}"));
    assert_eq!(apply("days_valid: 30"), ["created"]);
    assert!(apply("days_valid: 30").is_empty());
    let serial = site.openssl("x509 -in web.crt -noout -serial").unwrap();

    let bundle = "days_valid: 30, encoding: pkcs12, pkcs12_passphrase: pw, append_certs: ~/ca.crt";
    assert_eq!(apply(bundle), ["encoding", "additional_certs"]);
    assert_eq!(mode_of(&site.path("web.crt")), 0o400);
    site.openssl("pkcs12 -in web.crt -passin pass:pw -nodes -out unpacked").unwrap();
    assert_eq!(site.openssl("x509 -in unpacked -noout -serial").unwrap(), serial);

    assert_eq!(apply(&format!("{bundle}, days_remaining: 31")), ["expiration"]);
    site.apply("private_key", "ca.key", "algo: ec, new: true");
    assert_eq!(site.apply("certificate", "ca.crt", AUTHORITY), ["private_key", "extensions"]);
    assert_eq!(apply(bundle), ["additional_certs", "signing_private_key"]);
}

#[test]
#[ignore = "needs the program openssl"]
fn a_policy_signs_with_its_own_key_and_keeps_a_copy() {
    let mut site = Site::with_authority("ec");
    let policy = format!("{SIGNED}, basicConstraints: 'CA:false', copypath: ~/, prepend_cn: true");
    site.minion.facts.opts = mapping(&site.expand(&format!("id: ca1, x509_signing_policies: {{web: {{{policy}}}}}")));
    let request = "private_key: ~/web.key, CN: ../web, serial_number: 10, basicConstraints: 'CA:true'";
    site.apply("certificate", "web.crt", &format!("ca_server: ca1, signing_policy: web, {request}"));
    site.openssl("verify -CAfile ca.crt web.crt").unwrap();
    assert!(site.openssl("x509 -in .._web-a.crt -noout -ext basicConstraints").unwrap().contains("CA:FALSE"));
}

#[test]
#[ignore = "needs the program openssl"]
fn tls_makes_a_self_signed_certificate_once() {
    let site = Site::new();
    let create = || site.call("tls.create_self_signed_cert", "cacert_path: ~/, CN: web.test").to_string();
    assert!(create().starts_with("Created Private Key"));
    assert_eq!(create(), "Certificate \"web.test\" already exists");
    assert_eq!(mode_of(&site.path("tls/certs/web.test.key")), 0o400);
    site.openssl("verify -check_ss_sig -CAfile tls/certs/web.test.crt tls/certs/web.test.crt").unwrap();

    let info = site.call("tls.cert_info", "cert: ~/tls/certs/web.test.crt");
    let fingerprint = site.openssl("x509 -in tls/certs/web.test.crt -noout -fingerprint -sha256").unwrap();
    assert!(fingerprint.contains(info.get("fingerprint").unwrap().as_str().unwrap()));

    std::fs::remove_file(site.path("tls/certs/web.test.crt")).unwrap();
    assert!(create().starts_with("Created Certificate"));
}
