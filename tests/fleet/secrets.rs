//! Secrets stay out of results, logs, the journal and the store, and ordinary text does not.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::harness::{Fleet, Output, read, write};

/// One minion, `web1`, with this pillar.
fn fleet_with(pillar: &str) -> Fleet {
    let fleet = Fleet::with(&["web1"]);
    fleet.pillar("top.sls", "base: {'*': [app]}");
    fleet.pillar("app.sls", pillar);
    fleet
}

/// The state that makes the minion's file `name` from the template `salt://NAME`.
fn templated(name: &str) -> String {
    format!("{{{{ grains.host_dir }}}}/{name}:\n  file.managed: [source: 'salt://{name}', template: jinja]\n")
}

fn apply(fleet: &Fleet, args: &[&str]) -> Output {
    fleet.natron(&[&["web1", "state.apply", "app"], args].concat())
}

fn write_with_mode(path: &Path, text: &str, mode: u32) {
    write(path, text);
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

#[track_caller]
fn assert_unrecorded(fleet: &Fleet, secrets: &[&str]) {
    for secret in secrets {
        assert_eq!(fleet.master.files_holding(secret), [""; 0], "{secret}");
        assert_eq!(fleet.minion("web1").files_holding(secret), [""; 0], "{secret}");
    }
}

#[track_caller]
fn assert_hidden(fleet: &Fleet, output: Output, secrets: &[&str]) -> Output {
    assert_unrecorded(fleet, secrets);
    secrets.iter().fold(output, |output, secret| output.lacks(secret))
}

#[test]
fn a_secret_that_has_left_pillar_is_still_hidden() {
    let fleet = fleet_with("{password: marlinspike, api_key: 'Old\"Key77'}");
    fleet.state("app.sls", &templated("conf"));
    let secret_lines = "login ann {{ pillar.password }}\nwith {{ pillar.api_key | json }}\n\
        and {{ ('ann:' ~ pillar.password) | base64_encode }}\n";
    fleet.state("conf", &format!("port 80\n{secret_lines}"));
    apply(&fleet, &[]).ok();
    fleet.pillar("app.sls", "{}");
    fleet.state("conf", "port 81\n");
    let old = ["marlinspike", "Key77", &STANDARD.encode("ann:marlinspike")];
    fleet.natron(&["web1", "cmd.run", "cat $HOST_DIR/conf", "python_shell=True"]).ok().has("marlinspike");
    for args in [&["test=True"][..], &[]] {
        assert_hidden(&fleet, apply(&fleet, args).ok(), &old).has("-port 80").has("-login ann **********");
    }
}

#[test]
fn old_values_that_natron_never_wrote_are_hidden_in_every_kind_of_change() {
    let fleet = fleet_with("password: NextOne22");
    let files = [
        ("bare", "old-bare"),
        ("conf", "workers 4\nlogin ann old-line\n<token>old-context</token>\nrequirepass old-removed\n"),
        ("ini", "[db]\nconn = old-ini\napi_key = old-absent\n"),
        ("pairs", "secret=old-pair\n"),
        ("json", r#"{"db": {"conn": "old-json"}}"#),
    ];
    files.into_iter().for_each(|(name, text)| write(&fleet.minion("web1").host_path(name), text));
    fleet.state("conf", "workers 8\nlogin ann {{ pillar.password }}\n<token>{{ 'old-' ~ 'context' }}</token>\n");
    let states = "
{{ grains.host_dir }}/bare:
  file.managed: [contents_pillar: password]
{{ grains.host_dir }}/ini:
  ini.options_present: [sections: {db: {conn: {{ pillar.password }} }}, strict: true]
{{ grains.host_dir }}/pairs:
  file.keyvalue: [key: secret, value: {{ pillar.password }}]
{{ grains.host_dir }}/json:
  file.serialize: [serializer: json, merge_if_exists: true, dataset: {db: {conn: {{ pillar.password }} }}]
API_TOKEN:
  environ.setenv: [value: {{ 'old-' ~ 'variable' }}]
";
    fleet.state("app.sls", &(templated("conf") + states));
    let old = ["bare", "line", "context", "removed", "ini", "absent", "pair", "json", "variable"]
        .map(|it| format!("old-{it}"));
    for args in [&["test=True"][..], &[]] {
        let output = assert_hidden(&fleet, apply(&fleet, args).ok(), &old.each_ref().map(String::as_str));
        output.has("-workers 4").has("+workers 8").lacks("NextOne22");
    }
    assert_eq!(fleet.minion("web1").host_file("bare"), "NextOne22\n");
}

#[test]
fn what_filters_make_of_a_secret_is_hidden_also_when_the_render_is_shared() {
    let fleet = Fleet::with(&["web1", "web2"]);
    fleet.pillar("top.sls", "base: {'*': [app]}");
    let pillar =
        "{% set word = 'p@ss&w/\"Zq7' %}\npassword: {{ word | json }}\nheader: {{ ('a:' ~ word) | base64_encode }}";
    fleet.pillar("app.sls", pillar);
    let filters = [
        "sha256",
        "upper",
        "reverse",
        "urlencode",
        "e",
        "quote",
        "regex_escape",
        "tojson | tojson",
        "base64_encode | md5",
        "replace('s', 'z')",
    ];
    let lines = filters.map(|filter| format!("{{{{ ('<' ~ pillar.password) | {filter} }}}}\n")).concat();
    let lines = lines
        + "{{ pillar.header }}\n{{ salt['hashutil.sha512_digest'](pillar.password)[:20] }}\n\
        {{ ([pillar.password] | upper)[2:-2] }}\n";
    fleet.state("on_minion", &format!("{lines}{{{{ 'ordinary' | upper }}}}\n"));
    let on_master = format!(
        "{{% set text %}}{}{{% endset %}}\n{{{{ grains.host_dir }}}}/on_master:\n  file.managed:\n    - contents: \
         {{{{ text | json }}}}\n",
        lines.replace('<', ">")
    );
    fleet.state("app.sls", &(templated("on_minion") + &on_master));
    for id in ["web1", "web2"] {
        ["on_minion", "on_master"].into_iter().for_each(|name| write(&fleet.minion(id).host_path(name), "\n"));
        fleet.natron(&[id, "state.show_sls", "app"]).ok();
        let output = fleet.natron(&[id, "state.apply", "app"]).ok().has("+ORDINARY");
        let written = fleet.minion(id).host_file("on_minion") + &fleet.minion(id).host_file("on_master");
        let mut secrets: Vec<&str> = written.lines().filter(|line| *line != "ORDINARY").collect();
        assert_eq!(secrets.len(), 2 * (filters.len() + 3));
        secrets.push("Zq7");
        assert_hidden(&fleet, output, &secrets);
    }
}

#[test]
fn shapes_are_hidden_without_any_pillar() {
    let fleet = Fleet::with(&["web1"]);
    let body = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtzc2gtZW";
    let key = format!("-----BEGIN OPENSSH PRIVATE KEY-----\n{body}\n-----END OPENSSH PRIVATE KEY-----\n");
    let text = format!("{key}ann:$6$salt$Wq0fYh3kzP1mN8vB:19000\nhttps://ann:swordfish@example.com/\nordinary\n");
    write(&fleet.minion("web1").host_path("all"), &text);
    let path = fleet.minion("web1").host_path("all");
    fleet.natron(&["web1", "file.read", path.to_str().unwrap()]).ok().has(body).has("swordfish");
    assert_unrecorded(&fleet, &[body, "Wq0fYh3kzP1mN8vB", "swordfish"]);
    assert!(!fleet.master.files_holding("@example.com/\nordinary").is_empty());
}

#[test]
fn pillar_errors_and_logs_quote_no_secret() {
    let fleet = fleet_with("{}");
    let broken = [
        "password: *swordfish\n",
        "secrets:\n  db: !swordfish x\n",
        "api_key: \"swordfish\nother: 1\n",
        "password: a{{swordfish}}\n",
        "password: a{%swordfish\n",
        "{% set db = {'pass': 'swordfish'} %}\nport: {{ db.pass | strftime }}\n",
        "password: swordfish\ninclude: swordfish\n",
    ];
    for text in broken {
        fleet.pillar("app.sls", text);
        assert_hidden(&fleet, fleet.natron(&["web1", "pillar.items"]).exits(1), &["swordfish"]).has("app.sls:");
    }
    fleet.pillar(
        "app.sls",
        "{% set word = 'swordfish' %}{% do salt.log.error('using ' ~ word) %}\npassword: {{ word }}",
    );
    fleet.natron(&["web1", "pillar.items"]).ok().has("swordfish");
    fleet.master.wait_for_log("using **********");
    assert_unrecorded(&fleet, &["swordfish"]);
}

#[test]
fn the_errors_of_an_external_pillar_quote_no_secret() {
    let fleet = Fleet::plan(&["web1"]);
    write(&fleet.path("source"), "echo refused swordfish and Zq81hx7ba >&2; exit 1");
    let config = format!("ext_pillar: [cmd_yaml: sh {}]", fleet.path("source").display());
    fleet.pillar("top.sls", "base: {'*': [app]}");
    fleet.pillar("app.sls", "password: swordfish");
    let fleet = fleet.master_config(&config).start();
    let output = fleet.natron(&["web1", "pillar.items"]).exits(1).has("refused");
    assert_hidden(&fleet, output, &["swordfish", "Zq81hx7ba"]);
}

#[test]
fn a_declared_secret_is_hidden_when_it_is_given_by_position() {
    let fleet = Fleet::with(&["web1"]);
    let hash = fleet.natron_json(&["web1", "shadow.gen_password", "swordfish"])["web1"].take();
    fleet.natron(&["web1", "hashutil.hmac_compute", "message", "marlinspike"]).ok();
    fleet.natron(&["web1", "environ.setval", "API_TOKEN", "belaying-pin"]).ok();
    assert_unrecorded(&fleet, &["swordfish", "marlinspike", "belaying-pin", hash.as_str().unwrap()]);
}

#[test]
fn a_no_log_command_shows_nowhere() {
    let fleet = Fleet::with(&["web1"]);
    let states = "
{% set word = 'sword' ~ 'fish' %}
false {{ word }}: {cmd.run: [no_log: true]}
named: {cmd.run: [name: echo {{ word }}, no_log: true]}
after: {test.nop: [require: [cmd: false {{ word }}]]}";
    fleet.state("app.sls", states);
    assert_hidden(&fleet, apply(&fleet, &["--out=json"]).exits(1), &["swordfish"]).has("requisite failed").has("named");
    fleet.natron(&["web1", "state.plan", "app"]).ok().lacks("swordfish");
    fleet.natron(&["web1", "state.show_sls", "app"]).ok();
    fleet.natron(&["web1", "state.single", "cmd.run", "echo swordfish", "no_log=True"]).ok();
    assert_unrecorded(&fleet, &["swordfish"]);
}

#[test]
fn what_a_template_reads_from_a_private_file_is_a_secret() {
    let fleet = fleet_with("{}");
    let path = |name: &str| fleet.minion("web1").host_path(name);
    write_with_mode(&fleet.path("on_master"), "marlinspike\n", 0o600);
    write_with_mode(&path("first"), "swordfish\n", 0o600);
    write_with_mode(&path("second"), r#"{"word": "belaying-pin"}"#, 0o640);
    write_with_mode(&path("open"), "ordinary\n", 0o644);
    write(&path("conf"), "\n");
    fleet.pillar("app.sls", &format!("motto: {{{{ salt['file.read']('{}') }}}}", fleet.path("on_master").display()));
    let template = "{{ pillar.motto }}\n{{ (salt['file.read'](grains.host_dir ~ '/second') | load_json).word }}\n\
        {{ salt['file.read'](grains.host_dir ~ '/open') }}";
    fleet.state("conf", template);
    let states = "{% set word = salt['cmd.run']('cat ' ~ grains.host_dir ~ '/first') %}
        {%- do salt['cmd.run']('true ' ~ word | base64_encode) %}\necho {{ word }}: cmd.run\n";
    fleet.state("app.sls", &(templated("conf") + states));
    let secrets = ["swordfish", "marlinspike", "belaying-pin", &STANDARD.encode("swordfish")];
    assert_hidden(&fleet, apply(&fleet, &[]).ok(), &secrets).has("+ordinary");
    assert_eq!(read(&path("conf")), "marlinspike\nbelaying-pin\nordinary\n");
}

#[test]
fn fleet_diff_hides_old_and_encoded_secrets() {
    let fleet = fleet_with("password: swordfish");
    fleet.state("top.sls", "base: {'*': [app]}");
    fleet.state("app.sls", &templated("conf"));
    fleet.state("conf", "port 80\nrequirepass marlinspike\n");
    write(&fleet.path("next/salt/top.sls"), "base: {'*': [app]}");
    write(&fleet.path("next/salt/app.sls"), &templated("conf"));
    write(&fleet.path("next/salt/conf"), "port 81\nwith {{ pillar.password | base64_encode }}\n");
    let output = fleet.run(&["fleet.diff", fleet.path("next").to_str().unwrap()]).ok();
    output.has("+port 81").has("+with **********").lacks("marlinspike");
}

#[test]
fn what_an_orchestrations_own_template_makes_of_a_secret_is_hidden() {
    let fleet = Fleet::with(&["web1"]);
    let target = fleet.path("login");
    write(&target, "old\n");
    fleet.state("login", "mode = basic\n{{ ('ann:' ~ pillar.password) | base64_encode }}\n");
    fleet.state("o.sls", &format!("{}:\n  file.managed: [source: 'salt://login', template: jinja]", target.display()));
    let output = fleet.run(&["state.orchestrate", "o", "pillar={password: Zq-orch-7731}"]).ok().has("+mode = basic");
    let encoded = STANDARD.encode("ann:Zq-orch-7731");
    assert_hidden(&fleet, output, &[&encoded]);
    assert!(read(&target).contains(&encoded));
}

#[test]
#[ignore = "needs python3"]
fn what_a_trees_python_logs_or_prints_holds_no_secret() {
    let fleet = fleet_with("db_password: Zq-python-5512");
    let module = "import logging\n\ndef talk():\n    logging.getLogger().error('logged %s', __pillar__['db_password'])\n    \
                  print('shown', __pillar__['db_password'])\n    return True\n";
    fleet.state("_modules/chatty.py", module);
    fleet.natron(&["web1", "saltutil.sync_modules"]).ok();
    fleet.natron(&["web1", "chatty.talk"]).ok();
    ["logged **********", "shown **********"].iter().for_each(|line| fleet.minion("web1").wait_for_log(line));
    assert_unrecorded(&fleet, &["Zq-python-5512"]);
}
