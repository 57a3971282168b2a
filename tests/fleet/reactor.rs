//! The reactor.

use crate::harness::{Fleet, Json, json, read, wait_until, write};

fn fleet(config: &str) -> Fleet {
    let fleet = Fleet::plan(&["web1"]);
    let config = config.replace("DIR", fleet.path("reactor").to_str().unwrap());
    fleet.master_config(&config).start()
}

fn reactions(fleet: &Fleet) -> Vec<Json> {
    let jobs = fleet.run_json(&["jobs.list_jobs"]);
    jobs.as_object().unwrap().values().filter(|job| job["User"] == "Reactor").cloned().collect()
}

#[test]
fn reactions_run_in_both_syntaxes_and_event_data_stays_data() {
    let fleet = fleet("reactor: ['app/*': ['salt://local.sls', 'DIR/*.sls']]");
    fleet.state(
        "local.sls",
        "old: {local.test.arg: [tgt: {{ data.id }}, arg: [{{ tag }}, n=1], kwarg: {k: v}]}
new: {local.test.echo: [tgt: [web1], tgt_type: list, args: [text: {{ data.data.text | json }}]]}",
    );
    write(
        &fleet.path("reactor/runner.sls"),
        "\u{feff}new: {runner.state.orch: [args: [mods: orch, pillar: {{ data.data | json }}]]}\r\n",
    );
    write(&fleet.path("reactor/second.sls"), "old: {runner.test.arg: [arg: [1], k: v]}");
    fleet.state(
        "orch.sls",
        "file.write: {salt.function: [tgt: web1, arg: [{{ pillar.path }}, {{ pillar.text | json }}]]}",
    );
    let data = json!({"text": "{{ 6 * 7 }}", "path": fleet.minion("web1").host_path("out")});
    fleet.natron(&["web1", "event.send", "app/ready", &data.to_string()]).ok();

    wait_until("all have run", || reactions(&fleet).len() == 5 && fleet.run_json(&["jobs.active"]) == json!({}));
    assert_eq!(fleet.minion("web1").host_file("out"), "{{ 6 * 7 }}\n");
    let jobs = reactions(&fleet);
    let arguments = |function: &str| jobs.iter().find(|job| job["Function"] == function).unwrap()["Arguments"].clone();
    assert_eq!(arguments("test.arg"), json!(["app/ready", {"n": 1, "k": "v"}]));
    assert_eq!(arguments("test.echo"), json!([{"text": "{{ 6 * 7 }}"}]));
    assert_eq!(arguments("runner.test.arg"), json!([1, {"k": "v"}]));
}

#[test]
fn errors_are_logged_with_their_place_and_stop_no_other_reaction() {
    let fleet =
        fleet("reactor: [go: ['salt://absent.sls', 'DIR/absent.sls', 'salt://broken.sls', 'salt://mixed.sls']]");
    fleet.state("broken.sls", "\na: {{ data.nothing }}");
    fleet.state(
        "mixed.sls",
        "a: {whel.key.accept: [match: web1]}
b: {caller.state.apply: []}
c: {local.test.ping: [tgt: nobody]}
d: {local.test.ping: [tgt: web1, tgt_tpye: list]}
e: {runner.manage.upp: []}
f: {local.test.echo: [tgt: web1, arg: [{{ data.data.password | json }}]]}
g: {local.test.ping: [tgt: web1]}",
    );
    fleet.natron(&["web1", "event.send", "go", "{password: hunter2}"]).ok();
    for text in [
        "salt://absent.sls: there is no",
        "absent.sls: there is no such file",
        "broken.sls:2: ",
        "mixed.sls:1: the reaction 'a' (whel.key.accept): there are no 'whel' reactions",
        "mixed.sls:2: the reaction 'b' (caller.state.apply): 'state.apply' is not available on the master",
        "mixed.sls:3: the reaction 'c' (local.test.ping): no minions matched",
        "Did you mean 'tgt_type'?",
        "mixed.sls:5: the reaction 'e' (runner.manage.upp): 'manage.upp' is not available",
        "mixed.sls:6: the reaction 'f' (local.test.echo): an argument is a redacted secret",
        "Reactor runs test.ping",
    ] {
        fleet.master.wait_for_log(text);
    }
}

#[test]
fn a_reaction_does_not_react_to_its_own_job() {
    let fleet = fleet("reactor: ['salt/job/*/ret/*': ['salt://again.sls']]");
    fleet.state("again.sls", "again-{{ data.jid }}: {local.test.ping: [tgt: web1]}");
    fleet.natron(&["web1", "test.ping"]).ok();
    fleet.master.wait_for_log("skipped as a loop");
    assert_eq!(reactions(&fleet).len(), 1);
}

#[test]
fn a_loop_through_custom_events_is_held_to_a_rate() {
    let fleet = fleet("reactor_worker_hwm: 4\nreactor: [again: ['salt://again.sls']]");
    fleet.state(
        "again.sls",
        "{% for n in range(3) %}\nn{{ n }}: {local.event.send: [tgt: web1, arg: [again]]}\n{% endfor %}",
    );
    fleet.natron(&["web1", "event.send", "again"]).ok();
    fleet.master.wait_for_log("it was dropped");
    assert!(fleet.run_json(&["jobs.active"]).as_object().unwrap().len() <= 5);
    fleet.natron(&["web1", "test.ping"]).ok();
}

#[test]
fn runners_wait_for_a_free_place() {
    let fleet = fleet("reactor_worker_threads: 1\nreactor: [go: ['salt://two.sls', 'salt://two.sls']]");
    fleet.state("two.sls", "a: {runner.state.orch: [mods: alone]}");
    let lock = fleet.path("lock");
    fleet
        .state("alone.sls", &format!("mkdir {0} && sleep 0.3 && rmdir {0}: cmd.run\ndone: event.send", lock.display()));
    fleet.natron(&["web1", "event.send", "go"]).ok();
    wait_until("both have run", || reactions(&fleet).len() == 2 && fleet.run_json(&["jobs.active"]) == json!({}));
    for jid in fleet.run_json(&["jobs.list_jobs", "search_function=runner.*"]).as_object().unwrap().keys() {
        fleet.run(&["jobs.lookup_jid", jid]).ok();
    }
}

#[test]
fn a_wrong_reactor_setting_stops_the_master() {
    let fleet = Fleet::plan(&[]).master_config("reactor: [go: [relative.sls]]");
    fleet.master.program("natron-master", &[]).output().exits(1).has("01.conf:1").has("'relative.sls'");
}

#[test]
fn a_wheel_reaction_accepts_a_key_but_takes_no_id_for_a_pattern() {
    let mut fleet = Fleet::plan(&[]).master_config("auto_accept: false\nreactor: [salt/auth: ['salt://auth.sls']]");
    fleet.state(
        "auth.sls",
        "{% if data.act == 'pend' and data.id.startswith('web') %}
accept: {wheel.key.accept: [args: [match: {{ data.id | json }}]]}\n{% endif %}",
    );
    fleet.master.start();
    fleet.add_minion("db1").start();
    fleet.minion("db1").wait_for_log("to accept this key");
    let odd = fleet.add_minion("odd");
    odd.configure("id: 'web,db1'");
    odd.start();
    fleet.master.wait_for_log("the event's id could match the keys of other minions");
    fleet.add_minion("web1").start();
    fleet.wait_up(&["web1"]);
    assert_eq!(fleet.key(&["--out=json", "-L"]).json()["minions"], json!(["web1"]));
    assert_eq!(reactions(&fleet)[0]["Function"], "runner.wheel.key.accept");
}

#[test]
fn a_caller_reaction_runs_on_the_master_with_its_pillar() {
    let fleet = fleet("id: boss\npublisher_acl_blacklist: {modules: [cmd.shell]}\nreactor: [go: ['salt://go.sls']]");
    fleet.pillar("top.sls", "base: {boss: [site]}");
    fleet.pillar("site.sls", "password: tr0ub4dor-and-3");
    let sls = "new: {caller.file.touch: [args: [name: DIR/new]]}
old: {caller.file.write: [args: [DIR/old, {{ data.id }}]]}
secret: {caller.pillar.get: [arg: [password]]}
failing: {caller.cmd.run: [args: [cmd: 'echo no luck; false', python_shell: true]]}
barred: {caller.cmd.shell: [arg: [touch DIR/barred]]}";
    fleet.state("go.sls", &sls.replace("DIR/", &format!("{}/", fleet.path("").display())));
    fleet.natron(&["web1", "event.send", "go"]).ok();
    fleet.master.wait_for_log("the reaction 'failing' (caller.cmd.run): no luck");
    fleet.master.wait_for_log("(caller.cmd.shell): Reactor may not run cmd.shell");
    wait_until("all have run", || reactions(&fleet).len() == 4 && fleet.run_json(&["jobs.active"]) == json!({}));
    assert_eq!(read(&fleet.path("old")), "web1\n");
    assert!(fleet.path("new").exists() && !fleet.path("barred").exists());
    let jobs = fleet.run_json(&["jobs.list_jobs", "search_function=runner.caller.pillar.get"]);
    fleet.run(&["jobs.lookup_jid", jobs.as_object().unwrap().keys().next().unwrap()]).ok().has("*****");
    assert_eq!(fleet.master.files_holding("tr0ub4dor"), [""; 0]);
}
