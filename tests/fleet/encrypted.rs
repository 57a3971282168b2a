//! Encrypted pillar, with the real `gpg`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::harness::{Fleet, json, read, write};

/// A folder with one new key. Its agent is stopped on drop.
struct Keys(TempDir);

impl Keys {
    fn new() -> Keys {
        let keys = Keys(tempfile::tempdir().unwrap());
        keys.gpg(&["--passphrase", "", "--quick-generate-key", "test", "future-default"]);
        keys
    }

    fn gpg(&self, args: &[&str]) -> String {
        let output = Command::new("gpg").arg("--homedir").arg(self.0.path()).arg("--batch").args(args).output();
        let output = output.expect("this test needs gpg");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn encrypt(&self, plaintext: impl AsRef<[u8]>) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, plaintext).unwrap();
        self.gpg(&["--armor", "--recipient", "test", "--output", "-", "--encrypt", file.path().to_str().unwrap()])
    }

    /// A message as a value of YAML.
    fn quoted(&self, plaintext: impl AsRef<[u8]>) -> String {
        json!(self.encrypt(plaintext)).to_string()
    }

    fn config(&self) -> String {
        format!("gpg_keydir: {}", self.0.path().display())
    }
}

impl Drop for Keys {
    fn drop(&mut self) {
        let _ = Command::new("gpgconf").arg("--homedir").arg(self.0.path()).args(["--kill", "all"]).status();
    }
}

fn fleet_with(keys: &Keys, ids: &[&str]) -> Fleet {
    let fleet = Fleet::plan(ids).master_config(&keys.config());
    fleet.pillar("top.sls", "base: {'*': [app]}");
    fleet.pillar("app.sls", "");
    fleet
}

#[test]
#[ignore = "needs gpg"]
fn messages_are_decrypted_wherever_they_stand() {
    let keys = Keys::new();
    let fleet = fleet_with(&keys, &["web1"]).start();
    let one = keys.encrypt("first\n");
    let two = keys.encrypt("sécond");
    let sls = format!(
        "#!jinja|yaml|gpg\ninclude: [whole]\nblock: |\n  {}\nnested: [{{deep: [{}]}}]\nseveral: {}\nescaped: '{}'\n\
         binary: {}\nplain: \"{{{{ 1 + 1 }}}}\\n\"\n",
        one.replace('\n', "\n  "),
        json!(two),
        json!(format!("{}:{}@host", two.trim_end(), two.trim_end())),
        one.trim_end().replace('\n', "\\n"),
        keys.quoted(b"\xff\x00\xfe"),
    );
    fleet.pillar("app.sls", &sls.replace('\n', "\r\n"));
    fleet.pillar("whole.sls", &format!("#!gpg|yaml\n{}", keys.encrypt("db: {login: all-of-it}\n")));
    let expected = json!({
        "block": "first", "nested": [{"deep": ["sécond"]}], "several": "sécond:sécond@host", "escaped": "first",
        "plain": "2\n", "db": {"login": "all-of-it"},
    });
    let ask = ["pillar.item", "block", "nested", "several", "escaped", "plain", "db"];
    assert_eq!(fleet.natron_json(&[&["web1"], &ask[..]].concat())["web1"], expected);
    assert_eq!(fleet.master.files_holding("all-of-it"), [""; 0]);

    fleet.state("blob.sls", "{{ grains.host_dir }}/blob:\n  file.managed:\n    - contents_pillar: binary\n");
    fleet.natron(&["web1", "state.apply", "blob"]).ok();
    assert!(std::fs::read(fleet.minion("web1").host_path("blob")).unwrap().starts_with(b"\xff\x00\xfe"));

    let local = format!("{}\npillar_roots: {{base: [{}]}}", keys.config(), fleet.path("pillar").display());
    fleet.minion("web1").configure(&local);
    assert_eq!(fleet.call_json("web1", &[&["--local"], &ask[..]].concat()), expected);
}

#[test]
#[ignore = "needs gpg"]
fn decrypted_values_are_secrets_whatever_their_key() {
    let keys = Keys::new();
    let fleet = fleet_with(&keys, &["web1"]).start();
    let pillar = |word| format!("#!yaml|gpg\ninclude: [old]\nmotto: {}\n", keys.quoted(word));
    fleet.pillar("old.sls", &format!("#!yaml|gpg\nmotto: {}\n", keys.quoted("overridden-word")));
    fleet.pillar("app.sls", &pillar("swordfish"));
    fleet.state("top.sls", "base: {'*': [app]}");
    fleet.state(
        "app.sls",
        "{% do salt['log.error']('logged ' ~ pillar.motto) %}\
         {{ grains.host_dir }}/conf:\n  file.managed:\n    - contents: is {{ pillar.motto }}\n\
         say:\n  cmd.run:\n    - name: echo {{ pillar.motto }}\n    - fire_event: true\n",
    );
    write(&fleet.minion("web1").host_path("conf"), "before\n");
    fleet.natron(&["web1", "state.apply"]).ok().has("+is **********").lacks("swordfish");
    assert_eq!(fleet.minion("web1").host_file("conf"), "is swordfish\n");
    fleet.call("web1", &["state.apply"]).ok().lacks("swordfish");
    fleet.natron(&["web1", "pillar.get", "motto"]).ok().has("swordfish");
    fleet.natron(&["web1", "pillar.explain", "motto"]).ok().has("old.sls").lacks("swordfish").lacks("overridden-word");

    write(&fleet.path("next/pillar/top.sls"), "base: {'*': [app]}");
    write(&fleet.path("next/pillar/old.sls"), "");
    write(&fleet.path("next/pillar/app.sls"), &pillar("marlinspike"));
    let diff = fleet.run(&["fleet.diff", fleet.path("next").to_str().unwrap()]);
    diff.ok().has("**********").lacks("swordfish").lacks("marlinspike");
    for daemon in [&fleet.master, fleet.minion("web1")] {
        assert_eq!(daemon.files_holding("swordfish"), [""; 0]);
    }

    fleet.pillar("top.sls", "base: {'G@kernel:Linux': [app]}");
    fleet.run(&["fleet.check"]).has("hands out secrets: motto");
}

#[test]
#[ignore = "needs gpg"]
fn what_fails_to_decrypt_is_an_error_with_its_place() {
    let keys = Keys::new();
    let other = Keys::new();
    let fleet = fleet_with(&keys, &["web1"]).start();
    let message = keys.encrypt("x");
    for (value, reason) in [
        (other.quoted("x"), "No secret key"),
        (json!(message.split("-----END").next()).to_string(), "lacks its END line"),
        (json!(message.replacen("\n\n", "\n\n!", 1)).to_string(), "damaged"),
    ] {
        fleet.pillar("app.sls", &format!("#!yaml|gpg\ndb:\n  logins: [ok, {value}]\n"));
        fleet.natron(&["web1", "pillar.items"]).exits(1).has("app.sls:3: cannot decrypt 'db:logins:1'").has(reason);
    }
    fleet.pillar("app.sls", &format!("#!gpg|yaml\n{}", keys.encrypt("key: [swordfish\n")));
    fleet.natron(&["web1", "pillar.items"]).exits(1).has("YAML error").lacks("swordfish");
}

#[test]
#[ignore = "needs gpg"]
fn the_masters_keys_open_nothing_that_a_minion_supplies() {
    let keys = Keys::new();
    let own = Keys::new();
    let stolen = keys.quoted("swordfish");
    let listed = keys.quoted("by its key");
    let fleet = fleet_with(&keys, &["web1", "thief"])
        .master_config("decrypt_pillar: ['vault:open']")
        .minion_config("web1", &own.config())
        .minion_config("thief", &format!("grains: {{motd: {stolen}}}\n{}", own.config()))
        .start();
    fleet.pillar("app.sls", "#!jinja|yaml|gpg\ninclude: [vault]\nmotd: {{ grains.get('motd', '') | json }}\n");
    fleet.pillar("vault.sls", &format!("vault: {{open: [{listed}], shut: {listed}}}"));
    fleet.natron(&["thief", "pillar.items"]).exits(1).has("never decrypted").lacks("swordfish");
    assert_eq!(fleet.call_json("web1", &["pillar.get", "vault:open"]), json!(["by its key"]));
    fleet.call("web1", &["pillar.get", "vault:shut"]).has("BEGIN PGP MESSAGE");
    let given = format!("pillar={{\"vault\": {{\"open\": {stolen}}}}}");
    fleet.natron(&["web1", "pillar.items", &given]).exits(1).has("never decrypted").lacks("swordfish");

    let state = |message| {
        format!("#!jinja|yaml|gpg\n{{{{ grains.get('host_dir') }}}}/f:\n  file.managed:\n    - contents: {message}")
    };
    fleet.state("stolen.sls", &state(stolen));
    fleet.natron(&["web1", "state.apply", "stolen"]).exits(1).has("No secret key").lacks("swordfish");
    fleet.run(&["state.orchestrate", "stolen", "test=True"]).exits(1).has("the renderer 'gpg'").lacks("swordfish");
    fleet.state("own.sls", &state(own.quoted("marlinspike")));
    write(&fleet.minion("web1").host_path("f"), "before\n");
    fleet.natron(&["web1", "state.apply", "own"]).ok().has("+**********");
    assert_eq!(fleet.minion("web1").host_file("f"), "marlinspike\n");
    fleet.run(&["fleet.check", "web1", "mods=own"]).has("no recorded answer");
    assert_eq!(fleet.master.files_holding("marlinspike"), [""; 0]);
}

/// A `gpg` that notes each of its runs.
fn counting_gpg(folder: &Path) -> PathBuf {
    let program = folder.join("gpg");
    let runs = folder.join("runs");
    write(&folder.join("script"), &format!("#!/bin/sh\necho >> {runs:?}\nPATH=${{PATH#*:}} exec gpg \"$@\"\n"));
    // Copied by another process: a file that this one has just had open for writing may be too busy to run.
    assert!(Command::new("cp").arg(folder.join("script")).arg(&program).status().unwrap().success());
    std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    runs
}

#[test]
#[ignore = "needs gpg"]
fn a_fleet_shares_one_run_of_gpg() {
    let keys = Keys::new();
    let fleet = fleet_with(&keys, &["web1", "web2", "web3"]).master_config("worker_threads: 1\next_pillar: [gpg: {}]");
    fleet.pillar("app.sls", &format!("me: {{{{ grains.id }}}}\nmotto: {}", keys.quoted("swordfish")));
    let runs = counting_gpg(&fleet.path("bin"));
    let mut master = fleet.master.program("natron-master", &[]);
    master.command.env("PATH", format!("{}:{}", fleet.path("bin").display(), std::env::var("PATH").unwrap()));
    let _master = master.spawn();
    let ids = ["web1", "web2", "web3"];
    crate::harness::wait_until("the master answers", || fleet.run(&["manage.up"]).code == Some(0));
    ids.iter().for_each(|id| fleet.minion(id).start());
    fleet.wait_up(&ids);
    let expected = json!({"web1": "swordfish", "web2": "swordfish", "web3": "swordfish"});
    assert_eq!(fleet.natron_json(&["*", "pillar.get", "motto"]), expected);
    assert_eq!(read(&runs), "\n");
}
