//! Which certificates of web servers are accepted.

use std::process::Command;

use rustls::ALL_VERSIONS;

use super::certificates::{Authority, Sample};
use super::redirects::LOGIN;
use super::server::serve;
use super::{Local, without_network_variables};

#[test]
#[ignore = "needs curl and openssl"]
fn certificates_are_judged_as_curl_judges_them() {
    let minion = Local::new("");
    let authority = Authority::new();
    let mut samples = authority.samples();
    authority.issue("other-kind", "root", "localhost", "subjectAltName=IP:127.0.0.2");
    samples.push(Sample { name: "other-kind", trusted: "root", host: "localhost", refusal: Some("names 127.0.0.2") });
    // Unlike psql, curl lets trust begin anywhere in a chain.
    samples.extend(["ordinary", "middle"].map(|trusted| Sample { trusted, ..samples[0] }));
    for sample in samples {
        for version in ALL_VERSIONS {
            let port = serve("site", Some(authority.server(sample.name, sample.name, &[version])));
            let url = format!("https://{}:{port}/", sample.host);
            let trusted = authority.path(&format!("{}.crt", sample.trusted)).display().to_string();
            let mut curl = Command::new("curl");
            let curl =
                without_network_variables(&mut curl).args(["-qsS", "--cacert", &trusted, &url]).output().unwrap();
            assert_eq!(curl.status.success(), sample.refusal.is_none(), "{}: {curl:?}", sample.name);
            sample.expect(minion.query(&[("SSL_CERT_FILE", &trusted)], &[&url]).err());
            sample.expect(minion.query(&[], &[&url, &format!("ca_bundle={trusted}")]).err());
            assert_eq!(minion.query(&[], &[&url, "verify_ssl=False"]).err(), None, "{}", sample.name);
        }
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_server_must_hold_the_key_of_its_certificate() {
    let minion = Local::new("");
    let authority = Authority::new();
    authority.issue("own", "own", "localhost", "");
    let trust = format!("ca_bundle={}", authority.path("own.crt").display());
    for version in ALL_VERSIONS {
        let url = format!("https://localhost:{}/", serve("thief", Some(authority.server("own", "root", &[version]))));
        for setting in [&trust, "verify_ssl=False"] {
            assert!(minion.query(&[], &[&url, setting]).unwrap_err().contains("signature that is wrong"));
        }
    }
}

#[test]
#[ignore = "needs openssl"]
fn credentials_go_up_to_https_and_never_down() {
    let authority = Authority::new();
    authority.issue("own", "own", "localhost", "");
    let minion = Local::new(&format!("ca_bundle: {}", authority.path("own.crt").display()));
    let secure = format!("https://localhost:{}", serve("secure", Some(authority.server("own", "own", ALL_VERSIONS))));
    let plain = format!("http://localhost:{}", serve("plain", None));
    for (from, to, is_kept) in [(&plain, &secure, true), (&secure, &secure, true), (&secure, &plain, false)] {
        let seen = minion.query(&[], &[&format!("{from}/302?{to}/"), "username=ann", "password=sesame"]).unwrap();
        assert_eq!(seen.contains(LOGIN), is_kept, "{seen}");
    }
    assert!(minion.query(&[], &[&secure, "ca_bundle=/absent.crt"]).unwrap_err().contains("ca_bundle /absent.crt"));
}
