//! The states against servers on loopback.

use fastrand::Rng;
use natron_model::{StateResult, Undo, Verdict};
use natron_testhost::{Image, on_test_host};

use crate::testing::{TestMinion, WebServer, check_not_recorded, chunk, pick, run, sh};

fn apply(function: &str, url: &str, arguments: &str) -> StateResult {
    run(&TestMinion::default(), &[chunk(0, function, url, arguments)], false).remove(0)
}

#[test]
fn a_dry_run_sends_nothing_and_only_a_request_that_may_change_something_is_recorded() {
    let minion = &TestMinion::default();
    let server = WebServer::start(|_, _| (200, "ready".to_owned()));
    let url = format!("http://ann:hunter2@{}/hook?token=hunter2", server.address);
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let function = pick(rng, &["http.query", "http.wait_for_successful_query"]);
        let method = pick(rng, &["GET", "post", "DELETE"]);
        let (expectation, verdict) = pick(rng, &[("status: 200", Verdict::Succeeded), ("match: no!", Verdict::Failed)]);
        let chunks = [chunk(0, function, url.as_str(), &format!("method: {method}, wait_for: 0, {expectation}"))];
        let sent = server.requests().len();
        assert_eq!(run(minion, &chunks, true)[0].verdict, Verdict::Pending);
        assert_eq!(server.requests().len(), sent, "seed {seed}");

        let results = run(minion, &chunks, false);
        assert_eq!(server.requests().len(), sent + 1, "seed {seed}");
        assert_eq!(results[0].verdict, verdict, "seed {seed}");
        assert!(results[0].changes.is_empty());
        let is_recorded = results[0].applied.iter().any(|change| matches!(change.undo, Undo::Impossible(_)));
        assert_eq!(is_recorded, method != "GET", "seed {seed}");
        check_not_recorded(&results, "hunter2");
    }
}

#[test]
fn one_state_waits_for_any_answer_and_the_other_for_the_right_one() {
    for (function, verdict, tries) in
        [("http.query", Verdict::Failed, 2), ("http.wait_for_successful_query", Verdict::Succeeded, 3)]
    {
        let server = WebServer::start(|_, earlier| match earlier {
            0 => (503, String::new()),
            1 => (200, "starting".to_owned()),
            _ => (200, "ready".to_owned()),
        });
        let result = apply(function, &format!("http://{}/", server.address), "match: ready, wait_for: 60");
        assert_eq!(result.verdict, verdict, "{result:?}");
        assert_eq!(server.requests().len(), tries);
    }
}

#[test]
fn files_become_headers_and_bodies() {
    let folder = tempfile::tempdir().unwrap();
    let template = folder.path().join("template");
    std::fs::write(&template, "x-role: {{ role }} one").unwrap();
    let server = WebServer::start(|_, _| (200, String::new()));
    let send = |arguments: &str| {
        let common = "method: POST, status: 200, template_dict: {role: web}";
        let result = apply("http.query", &format!("http://{}/", server.address), &format!("{common}, {arguments}"));
        assert_eq!(result.verdict, Verdict::Succeeded, "{result:?}");
        server.requests().pop().unwrap()
    };
    assert!(send(&format!("data_file: {template:?}")).ends_with("\r\nx-role: {{ role }} one"));
    assert!(send(&format!("data_file: {template:?}, data_render: true")).ends_with("\r\nx-role=web+one"));
    assert!(send(&format!("header_file: {template:?}, header_render: true")).contains("\r\nx-role: web one\r\n"));
    assert!(send("data: hi, formdata: true, formdata_fieldname: note").contains("name=\"note\"\r\n\r\nhi\r\n--"));
    assert_eq!(send("agent: probe").matches("user-agent").count(), 1);
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_client_certificate_opens_a_server_that_demands_one() {
    on_test_host(Image::Servers, || {
        sh("cd /srv
            for name in localhost client; do
                openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=$name -keyout $name.key -out $name.crt 2>&1
            done
            systemd-run openssl s_server -www -accept 127.0.0.1:8443 -cert /srv/localhost.crt -key /srv/localhost.key \\
                -Verify 1 -verify_return_error -CAfile /srv/client.crt");
        let url = "https://localhost:8443/";
        let common = "status: 200, ca_bundle: /srv/localhost.crt";
        let with_certificate = format!("{common}, wait_for: 30, cert: [/srv/client.crt, /srv/client.key]");
        let result = apply("http.wait_for_successful_query", url, &with_certificate);
        assert_eq!(result.verdict, Verdict::Succeeded, "{result:?}");
        assert_eq!(apply("http.query", url, common).verdict, Verdict::Failed);
    });
}
