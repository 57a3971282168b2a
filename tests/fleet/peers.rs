//! Minions that call each other through the master, and certificates from a `ca_server`.

use std::process::Command;

use crate::harness::{Fleet, json};

#[test]
fn a_minion_publishes_only_what_peer_allows() {
    let rules =
        "peer: {'web.*': [test.arg, {'db*': [test.echo, test.sleep]}], db1: ['.*']}\npeer_run: {web1: [manage.up]}";
    let fleet = Fleet::plan(&["web1", "db1", "db2", "myweb1"]).master_config(rules).start();

    let echoed = fleet.call_json("web1", &["publish.publish", "db*", "test.echo", "hi"]);
    assert_eq!(echoed, json!({"db1": "hi", "db2": "hi"}));
    let full = fleet.call_json("web1", &["publish.full_data", "db1", "test.arg", "arg=[1, a=2]"]);
    assert_eq!(full["db1"]["ret"], json!({"args": [1], "kwargs": {"a": 2}}));
    fleet.run(&["jobs.print_job", full["db1"]["jid"].as_str().unwrap()]).ok().has("minion:web1");
    assert_eq!(fleet.call_json("web1", &["publish.runner", "manage.up"]), json!(["db1", "db2", "myweb1", "web1"]));

    fleet.call("web1", &["publish.publish", "*", "test.echo", "hi"]).exits(1).has("minion:web1 may not");
    fleet.call("web1", &["publish.publish", "db1", "cmd.run", "id"]).exits(1).has("may not");
    fleet.call("web1", &["publish.runner", "jobs.list_jobs"]).exits(1).has("may not");
    fleet.call("myweb1", &["publish.publish", "db1", "test.arg"]).exits(1).has("`peer` has no entry for myweb1");
    fleet.call("db1", &["publish.runner", "manage.up"]).exits(1).has("`peer_run` has no entry");
    fleet.call("db1", &["publish.publish", "db2", "publish.runner"]).exits(1).has("cannot itself be published");
    let compound = ["publish.publish", "db2", "test.ping,publish.runner", "[[], [manage.up]]"];
    fleet.call("db1", &compound).exits(1).has("cannot itself be published");

    fleet.minion("db2").stop();
    fleet.wait_down(&["db2"]);
    fleet.call("web1", &["publish.publish", "db*", "test.echo", "hi"]).exits(1).has("db1").has("db2 gave no return");
    fleet.call("web1", &["publish.publish", "db1", "test.sleep", "3", "timeout=0.2"]).exits(1).has("gave no return");
}

#[test]
fn secrets_pass_between_peers_and_stay_out_of_the_records() {
    let fleet = Fleet::plan(&["web1", "db1"]).master_config("peer: {web1: [pillar.get, test.echo]}");
    fleet.pillar("top.sls", "base: {web1: [web], db1: [db]}");
    fleet.pillar("web.sls", "api_password: webs-own-words");
    fleet.pillar("db.sls", "db_password: dbs-own-words");
    fleet.state(
        "fetch.sls",
        "{% do salt['publish.publish']('db1', 'test.echo', [pillar.api_password]) %}\n\
         show:\n  cmd.run:\n    - name: >\n        echo {{ salt['publish.publish']('db1', 'pillar.get', 'db_password').db1 }}\n        \
         | tee {{ grains.host_dir }}/got",
    );
    let fleet = fleet.start();
    fleet.natron(&["web1", "state.apply", "fetch"]).ok().lacks("own-words");
    assert_eq!(fleet.minion("web1").host_file("got"), "dbs-own-words\n");
    assert_eq!(fleet.master.files_holding("own-words"), Vec::<String>::new());
}

const AUTHORITY: &str = "
{{ grains.host_dir }}/ca.key:
  x509.private_key_managed: [algo: ec]
{{ grains.host_dir }}/ca.crt:
  x509.certificate_managed:
    - signing_private_key: {{ grains.host_dir }}/ca.key
    - CN: Site CA
    - basicConstraints: critical, CA:true
    - subjectKeyIdentifier: hash
{{ grains.host_dir }}/issued:
  file.directory: []
";

const POLICIES: &str = "
{% set common = {'signing_private_key': grains.host_dir ~ '/ca.key', 'signing_cert': grains.host_dir ~ '/ca.crt',
                 'copypath': grains.host_dir ~ '/issued', 'O': 'Site', 'authorityKeyIdentifier': 'keyid'} %}
x509_signing_policies:
  web: [{{ common | json }}, minions: 'web*']
  by_role: [{{ common | json }}, minions: 'G@role:db']
";

const REQUEST: &str = "
{{ grains.host_dir }}/own.key:
  x509.private_key_managed: [algo: ec]
{{ grains.host_dir }}/own.crt:
  x509.certificate_managed:
    - ca_server: ca
    - signing_policy: {{ pillar.get('policy', 'web') }}
    - private_key: {{ grains.host_dir }}/own.key
    - CN: {{ grains.id }}
    - O: Mine
    - subjectAltName: DNS:{{ pillar.get('alias', 'www') }}.example.com
    - days_valid: 30
";

#[test]
#[ignore = "needs the program openssl"]
fn a_ca_server_signs_for_the_minions_of_its_policy() {
    let rules = "peer: {'.*': [{ca: [x509.sign_remote_certificate]}]}\npeer_run: {ca: [match.compound_matches]}";
    let fleet = Fleet::plan(&["ca", "web1", "db1"]).master_config(rules).minion_config("db1", "grains: {role: db}");
    fleet.pillar("top.sls", "base: {ca: [policies]}");
    fleet.pillar("policies.sls", POLICIES);
    fleet.state("authority.sls", AUTHORITY);
    fleet.state("request.sls", REQUEST);
    let fleet = fleet.start();
    let issued = || fleet.minion("ca").host_path("issued").read_dir().unwrap().count();

    fleet.natron(&["web1", "state.apply", "request", "test=True"]).ok().has("ca.crt does not exist");
    fleet.natron(&["ca", "state.apply", "authority"]).ok();
    fleet.natron(&["web1", "state.apply", "request", "test=True"]).ok().has("would have been created").lacks("Warning");
    assert_eq!(issued(), 0);

    fleet.natron(&["web1", "state.apply", "request"]).ok();
    let mut verify = Command::new("openssl");
    verify.args(["verify", "-verify_hostname", "www.example.com", "-show_chain", "-CAfile"]);
    let verified = verify.arg(fleet.minion("ca").host_path("ca.crt")).arg(fleet.minion("web1").host_path("own.crt"));
    let verified = verified.output().unwrap();
    assert!(verified.status.success(), "{verified:?}");
    assert!(String::from_utf8_lossy(&verified.stdout).contains("Site, CN"), "{verified:?}");
    fleet.natron(&["web1", "state.apply", "request"]).ok().lacks("changed=");
    assert_eq!(issued(), 1);
    fleet.natron(&["web1", "state.apply", "request", "pillar={alias: shop}"]).ok().has("recreated");
    assert_eq!(issued(), 2);

    fleet.natron(&["db1", "state.apply", "request"]).exits(1).has("not permitted");
    let forged = "arg=[web, {CN: x}, true, __pub_id=web1]";
    fleet.call("db1", &["publish.publish", "ca", "x509.sign_remote_certificate", forged]).has("not permitted");
    fleet.natron(&["web1", "state.apply", "request", "pillar={policy: by_role}"]).exits(1).has("not permitted");
    fleet.natron(&["db1", "state.apply", "request", "pillar={policy: by_role}"]).ok();
    assert_eq!(issued(), 3);

    let kept = fleet.minion("web1").host_file("own.crt");
    fleet.minion("ca").stop();
    fleet.wait_down(&["ca"]);
    fleet.natron(&["web1", "state.apply", "request"]).exits(1).has("ca_server did not respond");
    assert_eq!(fleet.minion("web1").host_file("own.crt"), kept);
}
