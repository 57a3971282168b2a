//! The states and functions against the real `gpg`, with a keyserver on loopback.

use std::path::Path;

use fastrand::Rng;
use natron_host::Host;
use natron_model::{Call, Functions, MinionView};
use natron_testhost::{Image, on_test_host};
use natron_value::Value;

use super::{Verification, verify};
use crate::testing::{Fate, TestMinion, Trial, WebServer, chunk, pick, run, sh};

const MAKER: &str = "gpg -q --batch --homedir /srv/maker --passphrase= --pinentry-mode loopback";
const IN_2020: &str = "--faked-system-time 20200101T000000!";

/// Makes a key in 2020, and gives its fingerprint.
fn make_key(name: &str, lifetime: &str) -> String {
    sh(&format!(
        "mkdir -p -m 700 /srv/maker; {MAKER} {IN_2020} --quick-gen-key {name}@example.com ed25519 sign {lifetime}
        {MAKER} --with-colons -k {name}@ | grep ^fpr | cut -d: -f10"
    ))
    .trim()
    .to_owned()
}

fn export(path: &str) -> String {
    sh(&format!("{MAKER} --armor --export | tee {path}"))
}

fn call(minion: &TestMinion, function: &str, arguments: &str) -> Value {
    let call = Call { kwargs: chunk(0, function, "", arguments).args, ..Call::new(function) };
    minion.call(&call).unwrap().value
}

fn fate(function: &str, name: &str, arguments: &str) -> Fate {
    let result = run(&TestMinion::default(), &[chunk(0, function, name, arguments)], false).remove(0);
    println!("{function} {arguments}: {result:?}");
    Fate::actual(&result)
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn previews_foretell_runs_and_a_second_run_rests() {
    on_test_host(Image::Debian12, || {
        let ann = make_key("ann", "never");
        let bob = make_key("bob", "never");
        let expired = make_key("old", "1y");
        export("/srv/keys.asc");
        sh("mkdir /srv/site");
        let names = [&ann[..], &ann[24..], &bob[32..], &expired[24..], "0123456789ABCDEF"];
        let places = ["gnupghome: /srv/site/a", "gnupghome: /srv/site/b, keyring: /srv/site/ring.gpg"];
        let states = [
            ("gpg.present", "skip_keyserver: true, source: /srv/keys.asc"),
            ("gpg.present", "skip_keyserver: true, source: [/none, /srv/keys.asc], trust: fully"),
            ("gpg.present", "skip_keyserver: true, source: /srv/keys.asc, trust: ultimately"),
            ("gpg.absent", "keyring_absent_if_empty: true"),
            ("gpg.absent", "keyring_absent_if_empty: false"),
        ];
        let minion = &TestMinion::default();
        let snapshot = &|| sh("find /srv/site -type f -exec sha256sum {} + | sort");
        for seed in 0..15 {
            let rng = &mut Rng::with_seed(seed);
            let random_state = |id| {
                let (function, arguments) = pick(rng, &states);
                chunk(id, function, pick(rng, &names), &format!("{arguments}, {}", pick(rng, &places)))
            };
            let chunks: Vec<_> = (0..5).map(random_state).collect();
            Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
            Trial { seed, minion, chunks: &chunks[4..], snapshot }.check_at_rest();
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_user_gets_keys_from_a_keyserver_and_their_renewals_from_a_source() {
    on_test_host(Image::Debian12, || {
        let ann = make_key("ann", "never");
        sh(&format!("{MAKER} {IN_2020} --quick-add-key {ann} cv25519 encr 1y; useradd -m reader"));
        let served = export("/srv/old.asc");
        let index = format!("info:1:1\npub:{ann}:22:256:1577836800::\nuid:ann%40example.com:::\n");
        let server = WebServer::start(move |request, _| match request.contains("op=index") {
            true => (200, index.clone()),
            false => (200, served.clone()),
        });
        let place = format!("user: reader, keyserver: 'hkp://{}'", server.address);
        let chunks = [chunk(0, "gpg.present", &ann[24..], &place)];
        run(&TestMinion::default(), &chunks, true);
        assert!(server.requests().is_empty() && !Path::new("/home/reader/.gnupg").exists());
        assert_eq!(fate("gpg.present", &ann, &place), Fate::Changes);
        assert_eq!(fate("gpg.present", &ann, &place), Fate::Rests);
        assert_eq!(fate("gpg.present", "0123456789ABCDEF", &place), Fate::Fails);
        assert_eq!(sh("find /home/reader ! -user reader"), "");
        let found = call(&TestMinion::default(), "gpg.search_keys", &format!("text: ann, {place}"));
        assert_eq!(found.as_list().unwrap()[0].get("uids"), Some(&vec!["ann@example.com"].into()));

        sh(&format!(
            "{MAKER} --quick-set-expire {ann} never '*' 2>&1; {MAKER} --quick-add-key {ann} cv25519 encr never"
        ));
        export("/srv/new.asc");
        let renewing = format!("{place}, subkey_maxage: 99999, source");
        assert_eq!(fate("gpg.present", &ann, &format!("{renewing}: /srv/old.asc")), Fate::Rests);
        assert_eq!(fate("gpg.present", &ann, &format!("{renewing}: /srv/new.asc")), Fate::Changes);
        assert_eq!(fate("gpg.absent", &ann, "user: reader"), Fate::Changes);
        assert_eq!(fate("gpg.present", &ann, "user: reader, keyserver: 'hkp://127.0.0.1:9'"), Fate::Fails);
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn only_a_live_key_vouches_and_only_for_the_signed_text() {
    on_test_host(Image::Debian12, || {
        let signers = [make_key("ann", "never"), make_key("old", "1y"), make_key("lost", "never")];
        sh("echo release >/srv/file");
        for signer in &signers {
            sh(&format!("{MAKER} {IN_2020} -u {signer} -o /srv/{signer}.sig --detach-sign /srv/file"));
        }
        let [ann, _, revoked] = &signers;
        sh(&format!(
            "sed 's/^:---/---/' /srv/maker/openpgp-revocs.d/{revoked}.rev | {MAKER} --import
            {MAKER} --export >/srv/ring.gpg
            {{ echo unsigned; {MAKER} -u {ann} --clearsign </srv/file; echo unsigned; }} >/srv/inline"
        ));
        let minion = TestMinion::default();
        let check = |file: &str, signature: Option<&str>, signed_by_any: &[String]| {
            let wanted = Verification {
                file: Path::new(file),
                signature: signature.map(Path::new),
                signed_by_any,
                signed_by_all: &[],
                keyring: Some("/srv/ring.gpg"),
                gnupghome: None,
            };
            verify(&Host::new().with_runas("nobody"), MinionView::new(&minion), &wanted)
        };
        for signer in &signers {
            let signature = format!("/srv/{signer}.sig");
            assert_eq!(check("/srv/file", Some(&signature), &[]).is_ok(), signer == ann);
            assert_eq!(check("/srv/file", Some(&signature), &signers).is_ok(), signer == ann);
            assert!(check("/srv/inline", Some(&signature), &[]).is_err());
        }
        assert_eq!(check("/srv/inline", None, &signers).unwrap().unwrap(), b"release\n");
        assert!(check("/srv/inline", None, &signers[1..]).is_err());
        assert!(check("/srv/file", Some("/srv/inline"), &[]).is_err());
        assert!(check("/srv/file", None, &[]).is_err());
        assert!(!Path::new("/root/.gnupg").exists());
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_protected_key_signs_and_decrypts_and_no_command_line_has_its_passphrase() {
    on_test_host(Image::Debian12, || {
        sh(r#"mv /usr/bin/gpg /usr/bin/real-gpg; useradd -m reader; head -c 99 /dev/urandom >/root/data
            printf '#!/bin/sh\necho "$@" >>/srv/log\nexec real-gpg "$@"\n' >/usr/bin/gpg; chmod +x /usr/bin/gpg
            install -m 666 /dev/null /srv/log"#);
        let minion = &mut TestMinion::default();
        minion.facts.pillar.insert("gpg_passphrase", "open sesame");
        for user in ["root", "reader"] {
            let ask = |function, arguments: &str| call(minion, function, &format!("user: {user}, {arguments}"));
            let succeeds = |function, arguments: &str| {
                let answer = ask(function, arguments);
                assert_eq!(answer.get("res"), Some(&true.into()), "{function}: {answer}");
                answer
            };
            let made = succeeds("gpg.create_key", "key_length: 2048, use_passphrase: true, name_email: a@example.com");
            let key = made.get("fingerprint").unwrap().to_string();
            let signed = ask("gpg.sign", "text: hello, use_passphrase: true");
            succeeds("gpg.verify", &format!("signed_by_all: '{key}', text: {:?}", signed.to_string()));
            succeeds("gpg.encrypt", "recipients: a@example.com, filename: /root/data, output: /root/sealed");
            sh(&format!("runuser -u {user} -- gpgconf --kill gpg-agent"));
            assert_eq!(ask("gpg.decrypt", "filename: /root/sealed, bare: true"), false.into());
            succeeds("gpg.decrypt", "filename: /root/sealed, output: /root/opened, use_passphrase: true");
            assert_eq!(sh("cmp /root/data /root/opened; stat -c %a /root/opened"), "600\n");
            let exported = ask("gpg.export_key", "secret: true, use_passphrase: true, bare: true");
            assert!(exported.to_string().contains("PRIVATE KEY"));
            assert_eq!(fate("gpg.absent", &key, &format!("user: {user}")), Fate::Fails);
            succeeds("gpg.delete_key", &format!("fingerprint: '{key}', delete_secret: true"));
            assert_eq!(ask("gpg.list_secret_keys", ""), Value::List(Vec::new()));
        }
        let log = sh("cat /srv/log");
        assert!(log.contains("--decrypt") && !log.contains("sesame"));
    });
}
