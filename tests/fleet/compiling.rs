//! Compiling on the master for a minion.

use crate::harness::{Fleet, gate, json, write};

#[test]
fn host_bound_calls_run_on_the_minion_once_each_and_in_order() {
    let fleet = Fleet::with(&["web1"]);
    let minion = fleet.minion("web1");
    // Each daemon's commands have their own HOST_DIR.
    write(&minion.host_path("who"), "minion");
    write(&fleet.master.host_path("who"), "master");
    fleet.pillar("top.sls", "base: {'*': [who]}");
    fleet.pillar("who.sls", "who: {{ salt['cmd.shell']('cat $HOST_DIR/who') }}");
    fleet.state("lib.jinja", "{% set last = salt.cmd.shell('echo 3 | tee -a $HOST_DIR/calls') %}");
    fleet.state(
        "calls.sls",
        "{% for n in [1, 1, 2] %}{% do salt['cmd.shell']('echo %s >> $HOST_DIR/calls' % n) %}{% endfor %}\n\
         {% from 'lib.jinja' import last %}\n\
         seen: {test.nop: [name: '{{ salt.cmd.shell('cat $HOST_DIR/who') }} {{ pillar.who }} {{ last }} \
         {{ salt.environ.get('HOST_DIR').startswith(grains.host_dir) }}']}",
    );
    fleet.natron(&["web1", "state.apply", "calls"]).ok().has("Name: minion master 3 True");
    assert_eq!(minion.host_file("calls"), "1\n1\n2\n3\n");
    assert!(!fleet.master.host_path("calls").exists());
}

#[test]
fn grains_that_hold_jinja_are_never_evaluated() {
    let planted = "{{ salt.cmd.shell(\"touch $HOST_DIR/ran\") }}{% if";
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", &format!("grains: {{motto: '{planted}'}}")).start();
    write(&fleet.master.host_path("exists"), "");
    fleet.pillar("top.sls", "base: {'*': [copy]}");
    fleet.pillar("copy.sls", "motto: {{ grains.motto | json }}");
    fleet.state("motto.j2", "{{ grains.motto }}{{ pillar.motto }}{{ given }}");
    fleet.state(
        "motto.sls",
        "{{ grains.host_dir }}/motto:\n  file.managed:\n    - source: salt://motto.j2\n    - template: jinja\n    \
         - context: {given: {{ salt['grains.get']('motto') | json }} }",
    );
    fleet.natron(&["web1", "state.apply", "motto"]).ok();
    assert_eq!(fleet.minion("web1").host_file("motto").trim_end(), planted.repeat(3));
    assert!(!fleet.master.host_path("ran").exists() && !fleet.minion("web1").host_path("ran").exists());
}

#[test]
fn a_job_keeps_its_snapshot_and_the_next_job_sees_the_edit() {
    let fleet = Fleet::with(&["web1", "web2"]);
    let sls =
        |text| format!("'{}': cmd.run\n{{{{ grains.host_dir }}}}/v: {{file.managed: [contents: {text}]}}", gate("job"));
    fleet.state("app.sls", &sls("old"));
    let client = fleet.natron_in_background(&["-b", "1", "*", "state.apply", "app"]);
    fleet.minion("web1").wait_at_gate("job");
    fleet.state("app.sls", &sls("new"));
    ["web1", "web2"].iter().for_each(|id| fleet.minion(id).open_gate("job"));
    client.finish().ok();
    assert_eq!(fleet.minion("web2").host_file("v"), "old\n");
    fleet.natron(&["web2", "state.apply", "app"]).ok();
    assert_eq!(fleet.minion("web2").host_file("v"), "new\n");
}

#[test]
fn a_broken_sls_gives_its_place_and_changes_nothing() {
    let fleet = Fleet::with(&["web1"]);
    fleet.state("good.sls", "{{ grains.host_dir }}/made: file.touch");
    fleet.state("yaml.sls", "a: test.nop\nb: [1\nc: 2");
    fleet.state("jinja.sls", "a: test.nop\n\nb: {{ nope.x }}");
    for (name, place) in [("yaml", "yaml.sls:"), ("jinja", "jinja.sls:3"), ("absent", "absent")] {
        fleet.natron(&["web1", "state.apply", &format!("good,{name}")]).exits(1).has(place);
    }
    assert!(!fleet.minion("web1").host_path("made").exists());
}

#[test]
fn a_pillar_error_reaches_the_operator_in_full_and_the_minion_not_at_all() {
    let fleet = Fleet::with(&["web1"]);
    fleet.pillar("top.sls", "base: {'*': [vault]}");
    fleet.pillar("vault.sls", "db1_key: only-for-db1 {{ nope.x }}");
    fleet.state("fine.sls", "fine: test.nop");
    for call in [&["state.apply", "fine"][..], &["state.show_sls", "fine"], &["pillar.items"], &["pillar.get", "a"]] {
        fleet.natron(&[&["web1"], call].concat()).exits(1).has("vault.sls:1").has("only-for-db1");
        fleet.call("web1", call).exits(1).has("Pillar failed to render").lacks("vault").lacks("only-for-db1");
    }
    assert!(fleet.master.log().contains("vault.sls:1"));
    assert_eq!(fleet.master.files_holding("only-for-db1"), [""; 0]);
    assert_eq!(fleet.minion("web1").files_holding("vault.sls"), [""; 0]);
    assert_eq!(fleet.natron_json(&["web1", "test.ping"]), json!({"web1": true}));
}

#[test]
fn a_compile_past_the_memory_limit_fails_alone() {
    let fleet = Fleet::plan(&["greedy", "modest"]).master_config("render_memory_mb: 200").start();
    fleet.state(
        "app.sls",
        "{% set held = [] %}{% for n in range(400 if grains.id == 'greedy' else 1) %}\
         {% do held.append('x' * 1000000 ~ n) %}{% endfor %}\nfine: test.nop",
    );
    fleet.natron(&["*", "state.apply", "app", "--summary"]).exits(1).has("render_memory_mb").has("failed: 1 (greedy)");
    fleet.natron(&["modest", "state.apply", "app"]).ok();
    assert!(fleet.master.peak_memory() < 150);
}

#[test]
fn a_compile_past_the_time_limit_fails_alone() {
    let fleet = Fleet::plan(&["quick", "stuck"]).master_config("render_timeout: 4").start();
    fleet.pillar("top.sls", "base: {stuck: [slow]}");
    fleet.pillar("slow.sls", "a: {{ salt['cmd.run']('sleep 600') }}");
    fleet.state("fine.sls", "fine: test.nop");
    fleet.natron(&["*", "state.apply", "fine", "--summary"]).exits(1).has("render_timeout").has("failed: 1 (stuck)");
    fleet.natron(&["quick", "state.apply", "fine"]).ok();
}
