//! Output that is too large is cut, and costs neither a verdict nor a secret.

use crate::harness::{Fleet, Json};

const NOISE: &str = "yes 0123456789abcdefghijklmnopqrstuvwxyz | head -c";

fn result_of<'a>(results: &'a Json, id: &str) -> &'a Json {
    let found = results["web1"].as_object().and_then(|all| all.values().find(|result| result["__id__"] == id));
    found.unwrap_or_else(|| panic!("no result for {id} in {:.300}", results.to_string()))
}

#[test]
fn every_verdict_arrives_however_much_is_printed() {
    let fleet = Fleet::with(&["web1"]);
    fleet.state(
        "noisy.sls",
        &format!(
            "quiet:\n  cmd.run:\n    - name: echo hello\n\
             huge:\n  cmd.run:\n    - name: {NOISE} 70000000\n\
             large:\n  cmd.run:\n    - name: {NOISE} 35000000\n\
             failing:\n  cmd.run:\n    - name: {NOISE} 35000000; echo why >&2; exit 3\n"
        ),
    );
    let results = fleet.natron_json(&["web1", "state.apply", "noisy"]);
    assert_eq!(result_of(&results, "quiet")["changes"]["stdout"], "hello");
    assert_eq!(result_of(&results, "failing")["changes"]["stderr"], "why");
    for (id, succeeded, size) in
        [("huge", true, 70_000_000), ("large", true, 35_000_000), ("failing", false, 35_000_000)]
    {
        let result = result_of(&results, id);
        let stdout = result["changes"]["stdout"].as_str().unwrap();
        assert_eq!(result["result"], succeeded);
        assert!(stdout.starts_with("0123") && stdout.contains(&format!("[Cut: {size} bytes in all")), "{id}");
    }
    fleet.natron(&["web1", "cmd.run", &format!("{NOISE} 70000000")]).ok().has("[Cut: 70000000 bytes in all");
}

#[test]
fn output_that_was_cut_is_never_used_as_data() {
    let fleet = Fleet::with(&["web1"]);
    fleet.state("template.sls", &format!("{{{{ salt['cmd.shell']('{NOISE} 70000000') | length }}}}x: test.nop"));
    fleet.natron(&["web1", "state.apply", "template"]).exits(1).has("more than the limit of 64 MiB");
    fleet.state(
        "uses.sls",
        &format!(
            "stateful:\n  cmd.run:\n    - name: yes changed=no | head -c 70000000\n    - stateful: True\n\
             dump:\n  cmd.run:\n    - name: {NOISE} 70000000\n\
             copy:\n  file.managed:\n    - name: {{{{ grains.host_dir }}}}/copy\n\
             \x20   - contents: __slot__:state:dump.changes.stdout\n"
        ),
    );
    let results = fleet.natron_json(&["web1", "state.apply", "uses"]);
    assert_eq!(["stateful", "dump", "copy"].map(|id| result_of(&results, id)["result"] == true), [false, true, false]);
    assert!(!fleet.minion("web1").host_path("copy").exists());
}

#[test]
fn a_cut_leaves_no_part_of_a_secret() {
    let fleet = Fleet::with(&["web1"]);
    fleet.pillar("top.sls", "base: {'*': [db]}");
    fleet.pillar("db.sls", "db_password: QQQQQQQQQQ-and-the-rest");
    // One line, whose secret lies across the place where the output is cut.
    let line = "head -c 4194294 /dev/zero | tr '\\0' x; printf {{ pillar.db_password }}; head -c 70000000 /dev/zero";
    fleet.state("leak.sls", &format!("leak:\n  cmd.run:\n    - name: |\n        {line}\n"));
    fleet.natron(&["web1", "state.apply", "leak"]).ok().has("[Cut: ").lacks("QQQQ");
    fleet.call("web1", &["state.apply", "leak"]).ok().has("[Cut: ").lacks("QQQQ");
}
