//! `state.template`, `state.request` and `state.running`, which follow the rules of other state runs.

use crate::harness::{Fleet, gate, json, write};

fn with_secret() -> Fleet {
    let fleet = Fleet::with(&["web1"]);
    fleet.pillar("top.sls", "base: {'*': [site]}");
    fleet.pillar("site.sls", "db_password: s3cret-in-pillar");
    fleet
}

#[test]
fn a_template_renders_on_the_minion_and_its_results_are_redacted() {
    let fleet = with_secret();
    let text = "show:\n  cmd.run:\n    - name: echo {{ salt['environ.get']('HOST_DIR') }} {{ pillar.db_password }}\n";
    let host_dir = fleet.minion("web1").host_path("");
    let host_dir = host_dir.to_str().unwrap().trim_end_matches('/');
    fleet.natron(&["web1", "state.template_str", text]).ok().has(host_dir).lacks("s3cret");
    fleet.natron(&["web1", "state.template_str", "{{ pillar.db_password }}: ["]).exits(1).lacks("s3cret");
    fleet.natron(&["web1", "state.template_str", "{% include '../pillar/site.sls' %}"]).exits(1).has("no template");
    assert_eq!(fleet.master.files_holding("s3cret-in-pillar"), [""; 0]);

    fleet.state("common.sls", "echo ran >>$HOST_DIR/ran: cmd.run");
    let file = fleet.minion("web1").host_path("own.sls");
    write(&file, "\u{feff}include:\r\n  - common\r\n");
    let apply = ["web1", "state.template", file.to_str().unwrap()];
    fleet.natron(&[&apply[..], &["test=True"]].concat()).ok();
    fleet.natron(&apply).ok();
    fleet.natron(&["web1", "state.disable", "cmd.run"]).ok();
    fleet.natron(&apply).exits(1).has("currently disabled");
    assert_eq!(fleet.minion("web1").host_file("ran"), "ran\n");
}

#[test]
fn a_request_waits_until_it_has_really_run() {
    let fleet = with_secret();
    fleet.state("site.sls", "note:\n  cmd.run:\n    - name: echo {{ pillar.api_token }} >>$HOST_DIR/ran\n");
    fleet.natron(&["web1", "state.request", "site", "pillar={api_token: s3cret-given}"]).ok().lacks("s3cret");
    fleet.natron(&["web1", "state.request", "site", "name=other", "pillar={api_token: another-one}"]).ok();
    fleet.natron(&["web1", "state.check_request"]).ok().has("test_run").lacks("s3cret");
    fleet.natron(&["web1", "state.run_request", "test=True"]).ok();
    fleet.natron(&["web1", "state.disable", "site"]).ok();
    fleet.natron(&["web1", "state.run_request"]).exits(1).has("currently disabled");
    fleet.natron(&["web1", "state.enable", "site"]).ok();
    fleet.call("web1", &["state.run_request"]).ok().lacks("s3cret");
    assert_eq!(fleet.minion("web1").host_file("ran"), "s3cret-given\n");
    let waiting = fleet.call_json("web1", &["state.check_request"]);
    assert_eq!(Vec::from_iter(waiting.as_object().unwrap().keys()), ["other"]);
    assert_eq!(fleet.master.files_holding("s3cret-given"), [""; 0]);
}

#[test]
fn a_template_takes_its_turn_and_shows_as_running() {
    let fleet = Fleet::with(&["web1"]);
    let minion = fleet.minion("web1");
    let jid = fleet.submit(&["web1", "state.template_str", &format!("'{}': cmd.run\n", gate("run"))]);
    minion.wait_at_gate("run");
    let running = fleet.natron_json(&["web1", "state.running"])["web1"].clone();
    assert_eq!(running.as_array().unwrap().len(), 1);
    assert!(running[0].as_str().unwrap().starts_with("The function \"state.template_str\" is running as PID"));
    fleet.call("web1", &["state.running"]).ok().has(&jid);
    fleet.natron(&["web1", "state.template_str", "second: test.nop"]).exits(1).has("queue=True");
    let queued = fleet.natron_in_background(&["web1", "state.template_str", "second: test.nop", "queue=True"]);
    minion.open_gate("run");
    queued.finish().ok();
    fleet.wait_for_standing(&jid, "web1", "succeeded");
    assert_eq!(fleet.natron_json(&["web1", "state.running"]), json!({"web1": []}));
}
