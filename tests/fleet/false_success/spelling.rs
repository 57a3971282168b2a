//! What is declared as text keeps its spelling, where YAML would make a number or a boolean of it.

use crate::harness::http::Api;
use crate::harness::{Fleet, json};

#[test]
fn text_arguments_keep_their_spelling_on_every_command_line() {
    let fleet = Fleet::with(&["web1"]);
    let path = fleet.minion("web1").host_path("words");
    let words = ["1.10", "0644", "1e3", "yes", "12:30", "null", "[section]"];
    let write = [&["file.write", path.to_str().unwrap()][..], &words].concat();
    fleet.natron(&[&["web1"], &write[..]].concat()).ok();
    assert_eq!(fleet.minion("web1").host_file("words").lines().collect::<Vec<_>>(), words);

    assert_eq!(fleet.call_json("web1", &["cmd.run", "cat", "stdin=1.10"]), "1.10");
    assert_eq!(
        fleet.call_json("web1", &["test.arg", "1.10", "on=yes"]),
        json!({"args": [1.1], "kwargs": {"on": true}})
    );
    fleet.natron(&["web1", "state.single", "cmd.run", "cat", "stdin=007"]).ok().has(" 007");
    assert_eq!(fleet.run_json(&["salt.execute", "web1", "cmd.run", "arg=[cat, stdin=1.10]"]), json!({"web1": "1.10"}));
}

#[test]
fn environments_and_sls_keep_their_spelling() {
    let fleet = Fleet::plan(&["007"]).minion_config("007", "pillarenv: 1.10");
    let root = fleet.path("");
    let roots = format!(
        "file_roots: {{1.1: [{0}/salt/old], 1.10: [{0}/salt]}}\npillar_roots: {{1.10: [{0}/pillar]}}",
        root.display()
    );
    let fleet = fleet.master_config(&roots).start();
    fleet.pillar("top.sls", "1.10:\n  007: [010]\n");
    fleet.pillar("010.sls", "found: pillar");
    fleet.state("top.sls", "{{ saltenv }}:\n  '*':\n    - 1.10\n");
    fleet.state("1/10.sls", "{{ pillar.found }}-in-{{ saltenv }}: test.nop");
    fleet.state("old/1/1.sls", "wrong: test.nop");
    fleet.natron(&["007", "state.apply", "saltenv=1.10"]).ok().has("pillar-in-1.10");
    fleet.natron(&["007", "state.apply", "1.10", "saltenv=1.10"]).ok().has("pillar-in-1.10");

    fleet.state("2/10.sls", "step-in-{{ saltenv }}: test.nop");
    fleet.run(&["state.orchestrate", "2.10", "saltenv=1.10"]).ok().has("step-in-1.10");
}

#[test]
fn text_arguments_keep_their_spelling_through_the_api() {
    let api = Api::plan(&["web1"]).start();
    let admin = api.user("admin");
    assert_eq!(admin.local("web1", "cmd.run", &["cat", "stdin=1.10"]).returned(), json!({"web1": "1.10"}));
    admin.local("web1", "state.apply", &["saltenv=1.10"]).has("there is no environment '1.10'");
    admin.call("runner", "state.orchestrate", &["1.10"]).has("No matching sls found for '1.10'");
    let form = "client=local&tgt=web1&fun=state.apply&arg=test=True&arg=1.10";
    admin.send("POST", "/", "application/x-www-form-urlencoded", form).has("No matching sls found for '1.10'");
}
