//! `sdb://` with the drivers `env` and `yaml`, and what can be told without a server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::assert_not_kept;
use crate::harness::{Fleet, json, write};

#[test]
fn addresses_in_a_config_are_followed_and_give_secrets() {
    let fleet = Fleet::plan(&["web1"]);
    let file = fleet.path("values.yaml");
    write(&file, &format!("\u{feff}port: {}\r\nsite: {{word: swordfish}}", fleet.port));
    let profiles = format!("files: {{driver: yaml, files: [{}]}}\nvariables: {{driver: env}}", file.display());
    let own = "master_port: sdb://files/port\napp: {words: [sdb://files/site:word], unset: sdb://variables/NO_SUCH}";
    fleet
        .state("say.sls", "say:\n  cmd.run:\n    - name: echo {{ opts.app.words[0] }} {{ opts.app.words[0] | upper }}");
    let fleet = fleet.master_config(&profiles).minion_config("web1", &profiles).minion_config("web1", own).start();

    let app = fleet.natron_json(&["web1", "config.option", "app"]);
    assert_eq!(app, json!({"web1": {"words": ["swordfish"], "unset": null}}));
    fleet.natron(&["web1", "state.apply", "say"]).ok().has("echo **********").lacks("swordfish").lacks("SWORDFISH");
    assert_eq!(fleet.run_json(&["sdb.get", "sdb://files/site:word"]), json!("swordfish"));
    assert_not_kept(&fleet, &["web1"], &["swordfish", "SWORDFISH"]);

    assert_eq!(fleet.call_json("web1", &["sdb.get_or_set_hash", "sdb://variables/NEW", "3", "x"]), json!("xxx"));
    fleet.call("web1", &["sdb.set", "sdb://files/a", "b"]).exits(1).has("can only read");
    fleet.call("web1", &["sdb.set", "sdb://unknown/a", "b"]).exits(1).has("\"unknown\" wasnt found");
    write(&file, "word: [swordfish");
    fleet.call("web1", &["test.ping"]).exits(1).has("'master_port' has sdb://files/port").lacks("swordfish");
}

#[test]
fn a_scheduled_job_gets_the_value_and_not_the_address() {
    let fleet = Fleet::plan(&["web1"]);
    let [values, from_master] = ["values.yaml", "from_master"].map(|name| fleet.path(name));
    write(&values, &format!("word: swordfish\ncommand: echo marlin > {}", from_master.display()));
    let from_minion = fleet.minion("web1").host_path("word");
    let scheduled = |function: &str, arguments: &str| {
        let profile = format!("files: {{driver: yaml, files: [{}]}}", values.display());
        format!("{profile}\nschedule: {{a: {{function: {function}, args: [{arguments}], seconds: 1}}}}")
    };
    let on_minion = scheduled("file.write", &format!("{}, 'sdb://files/word'", from_minion.display()));
    let on_master = scheduled("salt.execute", "web1, cmd.run, 'sdb://files/command'");
    let _fleet = fleet.minion_config("web1", &on_minion).master_config(&on_master).start();
    for (file, expected) in [(from_minion, "swordfish\n"), (from_master, "marlin\n")] {
        crate::harness::wait_until(expected, || crate::harness::read(&file) == expected);
    }
}

#[test]
fn the_master_follows_no_address_that_a_minion_supplies() {
    let fleet = Fleet::plan(&["web1"]);
    write(&fleet.path("values.yaml"), "word: swordfish");
    fleet.pillar("top.sls", "base: {'*': [site]}");
    fleet.pillar("site.sls", "motd: {{ salt['config.get']('motd', 'none') }}");
    let fleet = fleet.minion_config("web1", "grains: {motd: 'sdb://files/word'}");
    let profile = format!("files: {{driver: yaml, files: [{}]}}", fleet.path("values.yaml").display());
    let fleet = fleet.master_config(&profile).start();
    fleet.natron(&["web1", "pillar.items"]).exits(1).has("comes from the minion's grains").lacks("swordfish");
}

#[test]
fn a_master_whose_pillar_needs_vault_refuses_a_config_that_cannot_work() {
    let fleet = Fleet::plan(&[]).master_config("ext_pillar: [vault: secret/a]\nvault: {auth: {token: Zq-token}}");
    let start = || fleet.master.program("natron-master", &[]).output().exits(1).lacks("Zq-token");
    start().has("'vault:server:url' is not set");
    fleet.master.configure("vault: {url: 'http://127.0.0.1:1', issue: {type: approle}}");
    start().has("Natron issues only tokens");
}

/// Only Vault's paid edition has namespaces, so this looks at the request.
#[test]
fn the_namespace_is_sent_and_a_foreign_404_is_no_missing_secret() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        let lines = BufReader::new(&socket).lines().map(Result::unwrap);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).map(|line| line.to_lowercase()).collect();
        socket.write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 4\r\n\r\nnope").unwrap();
        head
    });
    let config = format!("vault: {{url: '{url}', namespace: team/a, auth: {{token: Zq-token}}}}");
    let fleet = Fleet::plan(&["solo"]).minion_config("solo", &config);
    let output = fleet.call("solo", &["--local", "vault.read_secret", "secret/a", "default=x"]);
    output.exits(1).has("HTTP 404").has("not Vault's JSON").lacks("Zq-token");
    assert!(server.join().unwrap().contains(&"x-vault-namespace: team/a".to_owned()));
}
