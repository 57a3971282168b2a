//! Reading what users write.

use fastrand::Rng;
use natron_model::{FromArgument, MinionView};
use natron_value::Value;

use super::{Site, mapping, mode_of};
use crate::testing::{Trial, pick};
use crate::x509::extensions::{self, Parties, Place};
use crate::x509::policy::Policy;
use crate::x509::values::{Invalid, Serial};
use crate::x509::{name, pem};

const ENTRY: &str = "-----BEGIN CERTIFICATE-----\nAAEC\n-----END CERTIFICATE-----\n";

fn built(arguments: &str) -> Result<Value, String> {
    let built = extensions::build(Place::Certificate, &mapping(arguments), Parties::default());
    built.and_then(|all| extensions::describe(&all)).map(Value::from).map_err(|Invalid(reason)| reason)
}

#[test]
fn pem_survives_what_yaml_and_editors_do_to_it() {
    let damaged = [
        ENTRY.replace('\n', ""),
        ENTRY.replace('\n', " "),
        ENTRY.replace('\n', "\\n"),
        ENTRY.replace('\n', "\r\n    "),
        format!("\u{feff}Zertifikat f\u{fc}r uns\n{ENTRY}"),
    ];
    for text in damaged {
        assert_eq!(pem::find_entry(text.as_bytes(), Some("CERT.*")).unwrap().text(), ENTRY, "{text:?}");
    }
    assert!(pem::entries(ENTRY.replace("END CERT", "END X CERT").as_bytes()).is_empty());
}

#[test]
fn each_notation_of_an_extension_means_the_same() {
    let notations = [
        ("basicConstraints", ["'critical, CA:TRUE, pathlen:1'", "{critical: true, ca: true, pathlen: 1}"]),
        ("keyUsage", ["'critical cRLSign, keyCertSign'", "[keyCertSign, critical, cRLSign]"]),
        ("extendedKeyUsage", ["serverAuth", "[1.3.6.1.5.5.7.3.1]"]),
        ("subjectAltName", ["'DNS:*.a.test, IP:::1'", "['dns: *.a.test', {IP: '::1'}]"]),
        ("nameConstraints", ["'permitted;IP:10.0.0.0/255.0.0.0'", "{permitted: ['IP:10.0.0.0/8']}"]),
        ("authorityInfoAccess", ["'OCSP;URI:http://a.test:80/'", "[{OCSP: 'URI:http://a.test:80/'}]"]),
    ];
    for (name, values) in notations {
        let [one, other] = values.map(|value| built(&format!("{name}: {value}")).unwrap());
        assert!(one.get(name).is_some());
        assert_eq!(one, other);
    }
}

#[test]
fn a_mistake_in_an_extension_is_named() {
    for (arguments, words) in [
        ("keyUsage: digitalSignatur", "Invalid keyUsage: 'digitalSignatur' is none of"),
        ("basicConstraints: 'CA:ture'", "ca must be true or false"),
        ("basicConstraints: 'CA:false, pathlen:1'", "pathlen is only for a CA"),
        ("subjectAltName: a.test", "lacks a type"),
        ("subjectAltName: 'DNS:a.test DNS:b.test'", "is not a domain name"),
        ("subjectAltName: 'DNS:b\u{fc}cher.test'", "xn--"),
        ("subjectAltName: 'IP:10.0.0.256'", "IP address"),
        ("certificatePolicies: 2.25.4294967297", "Invalid oid"),
        ("subjectAltName: [{dirName: 2.25.4294967297=a}]", "Invalid oid"),
        ("subjectAltName: []", "it is empty"),
    ] {
        let reason = built(arguments).unwrap_err();
        assert!(reason.contains(words), "{reason}");
    }
}

#[test]
fn a_value_in_a_name_stays_one_value() {
    let name = name::of_attributes(&mapping("CN: 'a,O=b', C: DE")).ok().unwrap();
    assert_eq!(name::show(&name), "CN=a\\,O=b,C=DE");
    assert!(name::is_same(&name, &name::parse(&name::show(&name).into()).ok().unwrap()));
    assert!(name::of_attributes(&mapping("C: NO")).is_err());
}

#[test]
fn a_long_decimal_serial_number_is_not_taken_for_hexadecimal() {
    assert_eq!(Serial::from_value("00:01:00".into()), Serial::from_value(256.into()));
    assert!(Serial::from_value("12345678901234567890".into()).is_err());
}

#[test]
fn a_policy_overrides_the_request() {
    let mut site = Site::new();
    site.minion.facts.opts = mapping("id: ca1, x509_signing_policies: {web: {O: config}, other: {minions: 'db*'}}");
    site.minion.facts.pillar = mapping("x509_signing_policies: {web: [{minions: 'ca*'}, {organizationName: pillar}]}");
    let policy = |name, server| Policy::requested(MinionView::new(&site.minion), Some(name), server);

    let merged = policy("web", Some("ca1")).unwrap().apply_to(&mapping("subject: O=mine, commonName: a, O: mine"));
    assert_eq!(merged, mapping("CN: a, O: pillar"));
    for (name, server, words) in
        [("other", Some("ca1"), "not permitted"), ("wbe", None, "'wbe' is not in x509_signing_policies")]
    {
        assert!(policy(name, server).err().unwrap().to_string().contains(words));
    }
}

#[test]
fn a_list_of_minions_in_a_policy_is_refused() {
    let mut site = Site::new();
    site.minion.facts.opts = mapping("x509_signing_policies: {web: {minions: [web1, web2]}}");
    let error = Policy::find(MinionView::new(&site.minion), "web").err().unwrap();
    assert!(error.to_string().contains("one glob or compound target"), "{error}");
}

#[test]
fn pem_files_are_predicted() {
    let texts = ["CERTIFICATE-----AAEC-----END CERTIFICATE", "PRIVATE KEY-----AAEC-----END PRIVATE KEY", "X"];
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let site = Site::new();
        let random_state = |id| {
            let options = pick(rng, &["", "mode: 640", "create: false"]);
            let arguments = format!("text: '-----BEGIN {}-----', {options}", pick(rng, &texts));
            site.state(id, "pem", pick(rng, &["a", "b", "missing/c"]), &arguments)
        };
        let chunks: Vec<_> = (0..5).map(random_state).collect();
        Trial { seed, minion: &site.minion, chunks: &chunks, snapshot: &|| site.snapshot() }.preview_and_apply();
    }
}

#[test]
fn a_key_in_a_pem_file_is_private_and_stays_out_of_the_result() {
    let site = Site::new();
    site.apply("pem", "a", &format!("text: {ENTRY:?}"));
    assert_eq!(mode_of(&site.path("a")), 0o644);
    let result = site.attempt("pem", "a", "text: '-----BEGIN PRIVATE KEY----- c2VjcmV0 -----END PRIVATE KEY-----'");
    assert_eq!(mode_of(&site.path("a")), 0o400);
    assert!(!format!("{result:?}").contains("c2VjcmV0"));
    assert!(!site.refusal("pem", "a", "text: '-----BEGIN PRIVATE KEY----- c2VjcmV0'").contains("c2VjcmV0"));
    assert!(site.refusal("pem", "a", &format!("text: {ENTRY:?}")).contains("holds a private key"));
}
