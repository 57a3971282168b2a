//! `natron-run state.orchestrate`.

use std::path::Path;

use crate::harness::{Fleet, Json, Output, json, read, wait_until, write};

fn fleet(ids: &[&str]) -> Fleet {
    Fleet::plan(ids).master_config("id: boss").start()
}

fn orchestrate(fleet: &Fleet, sls: &str, args: &[&str]) -> Output {
    fleet.state("orch.sls", sls);
    fleet.run(&[&["--out=json", "state.orchestrate", "orch"], args].concat())
}

fn step(output: &Output, id: &str) -> Json {
    let all = output.json()["data"]["boss"].take();
    let found = all.as_object().and_then(|all| all.values().find(|result| result["__id__"] == id));
    found.unwrap_or_else(|| panic!("no step {id} in {output}")).clone()
}

fn jid(progress: &str) -> &str {
    progress.split_whitespace().nth(1).unwrap()
}

#[test]
fn the_sample_deploy_rolls_in_order_and_stops_at_a_failure() {
    let mut fleet = Fleet::plan(&["db1", "web1", "web2"]).master_config("id: boss");
    for (id, role) in [("db1", "db"), ("web1", "web"), ("web2", "web")] {
        let grains = format!("grains: {{role: {role}, lab_dir: {}}}", fleet.minion(id).host_path("").display());
        fleet = fleet.minion_config(id, &grains);
    }
    let fleet = fleet.start();
    for name in ["deploy/init.sls", "deploy/database.sls", "deploy/web.sls"] {
        fleet.state(name, &read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("srv/salt").join(name)));
    }
    let files = [("db1", "database/schema"), ("web1", "site/release"), ("web2", "site/release")];
    let releases = || files.map(|(id, file)| fleet.minion(id).host_file(file).trim().to_owned());

    fleet.run(&["state.orch", "deploy", "test=True"]).ok().has("Result: None").has("Summary for web2");
    assert_eq!(releases(), ["", "", ""]);
    fleet
        .run(&["state.orch", "deploy"])
        .ok()
        .has("States ran successfully. Updating web1, web2.")
        .has("web2: succeeded");
    fleet.run(&["state.orch", "deploy"]).ok().has("No changes made to web1, web2.");
    assert_eq!(releases(), ["v1", "v1", "v1"]);

    write(&fleet.minion("web1").host_path("site/broken"), "");
    fleet.run(&["state.orch", "deploy", "pillar={release: v2}"]).exits(1).has("Run failed on minions: web1, web2");
    assert_eq!(releases(), ["v2", "v2", "v1"]);

    fleet.minion("db1").kill();
    fleet.wait_down(&["db1"]);
    fleet.run(&["state.orch", "deploy", "pillar={release: v3}"]).exits(1).has("One or more requisite failed");
    assert_eq!(releases(), ["v2", "v2", "v1"]);
}

#[test]
fn a_missing_or_failed_minion_fails_a_step_unless_that_is_allowed() {
    let fleet = fleet(&["up", "gone"]);
    fleet.minion("gone").kill();
    fleet.wait_down(&["gone"]);
    fleet.state("fine.sls", "fine: test.nop");
    fleet.state("bad.sls", "bad: test.fail_without_changes");
    let steps = [
        ("salt.state", "{tgt: '*'}, {sls: fine}", false),
        ("salt.state", "{tgt: nobody}, {sls: fine}", false),
        ("salt.state", "{tgt: [up, typo]}, {tgt_type: list}, {sls: fine}", false),
        ("salt.state", "{tgt: up}, {sls: absent}", false),
        ("salt.state", "{tgt: up}, {sls: [fine, bad]}", false),
        ("salt.state", "{tgt: up}, {sls: fine}, {batch: many}", false),
        ("salt.state", "{tgt: up}, {sls: fine}, {ssh: true}", false),
        ("salt.state", "{tgt: up}", false),
        ("salt.state", "{tgt: '*'}, {sls: bad}, {allow_fail: 1}", false),
        ("salt.state", "{tgt: '*'}, {sls: bad}, {allow_fail: 1}, {fail_minions: gone}", true),
        ("salt.state", "{tgt: '*'}, {sls: fine}, {expect_minions: false}", true),
        ("salt.state", "{tgt: '*'}, {sls: fine}, {subset: 1}", true),
        ("salt.function", "{name: test.ping}, {tgt: '*'}", false),
        ("salt.function", "{name: test.ping}, {tgt: nobody}, {expect_minions: false}", false),
        ("salt.function", "{name: test.false}, {tgt: up}", false),
        ("salt.function", "{name: cmd.run}, {tgt: up}, {arg: ['exit 3']}", false),
        ("salt.function", "{name: test.echo}, {tgt: up}, {arg: [/absent]}, {fail_function: file.file_exists}", false),
        ("salt.function", "{name: test.ping}, {tgt: '*'}, {fail_minions: [gone]}", true),
        ("salt.runner", "{name: manage.upp}", false),
        ("salt.runner", "{name: salt.execute}, {arg: ['*', test.ping]}", false),
        ("salt.runner", "{name: salt.execute}, {arg: [up, test.ping]}", true),
        ("salt.wait_for_event", "{name: never}, {id_list: [up]}, {timeout: 0.05}", false),
    ];
    let sls: String =
        (0..).zip(steps).map(|(n, (function, args, _))| format!("s{n}: {{{function}: [{args}]}}\n")).collect();
    let output = orchestrate(&fleet, &sls, &[]).exits(1);
    for (n, (function, args, expected)) in (0..).zip(steps) {
        let result = step(&output, &format!("s{n}"));
        assert_eq!(result["result"], expected, "{function} {args}: {result}");
    }
    assert!(step(&output, "s10")["warnings"][0].as_str().unwrap().ends_with("gone"));
    fleet.call("up", &["state.single", "salt.function", "test.ping", "tgt=up"]).exits(1).has("only on the master");
}

#[test]
fn a_dry_run_changes_nothing_anywhere() {
    let fleet = fleet(&["web1"]);
    let host = fleet.minion("web1").host_path("");
    fleet.state("touch.sls", "{{ grains.host_dir }}/by-state: file.touch");
    fleet.state("inner.sls", &format!("touch {}/by-inner: cmd.run", host.display()));
    let sls = "
        a: {salt.state: [tgt: web1, sls: touch, test: false]}
        b: {salt.function: [name: cmd.run, tgt: web1, arg: [touch by-function, cwd=HOST]]}
        c: {salt.runner: [name: state.orchestrate, mods: inner]}
        d: {file.managed: [name: HOST/by-master, source: 'salt://id.jinja', template: jinja]}";
    fleet.state("id.jinja", "{{ grains.id }} {{ salt['saltutil.runner']('manage.up') | join }}");
    let sls = sls.replace("HOST", host.to_str().unwrap());
    let from_template = "{% do salt['saltutil.runner']('state.orch', mods='inner', test=False) %}";
    orchestrate(&fleet, &format!("{from_template}{sls}"), &["test=True"]).ok();
    orchestrate(&fleet, &sls, &["tset=True"]).exits(1).has("Did you mean 'test'?");
    assert_eq!(host.read_dir().unwrap().count(), 0);
    orchestrate(&fleet, &sls, &[]).ok();
    assert_eq!(host.read_dir().unwrap().count(), 4);
    assert_eq!(fleet.minion("web1").host_file("by-master"), "boss web1");
}

#[test]
fn secrets_reach_neither_the_output_nor_the_store() {
    let fleet = fleet(&["web1"]);
    fleet.pillar("top.sls", "base: {boss: [boss], web1: [web]}");
    fleet.pillar("boss.sls", "db_password: hunter-one");
    fleet.pillar("web.sls", "api_token: hunter-two");
    let sls = "
        a: {salt.function: [name: test.echo, tgt: web1, arg: ['{{ pillar.db_password }} {{ pillar.my_secret }}']]}
        b: {salt.function: [name: pillar.get, tgt: web1, arg: [api_token]]}
        'echo {{ salt['saltutil.cmd']('web1', 'pillar.get', ['api_token']).web1.ret }}': cmd.run";
    let output = orchestrate(&fleet, sls, &["pillar={my_secret: hunter-three}"]).ok().lacks("hunter");
    assert_eq!(step(&output, "a")["changes"], json!({"ret": {"web1": "********** **********"}}));
    assert!(fleet.master.files_holding("hunter").is_empty());
}

#[test]
fn it_outlives_its_terminal_but_not_the_master() {
    let fleet = fleet(&["web1"]);
    fleet.state("orch.sls", "app/*: {salt.wait_for_event: [id_list: [web1]]}\nlast: test.succeed_with_changes");
    let start = || {
        let client = fleet.run_in_background(&["state.orchestrate", "orch"]);
        client.wait_for_output("waiting for app/*");
        jid(&client.stderr()).to_owned()
    };
    let first = start();
    assert_eq!(fleet.run_json(&["jobs.active"])[&first]["Function"], "runner.state.orchestrate");
    fleet.natron(&["web1", "event.send", "app/ready"]).ok();
    wait_until("it has finished", || fleet.run_json(&["jobs.active"]) == json!({}));
    fleet.run(&["jobs.lookup_jid", &first]).ok().has("All events seen").has("Succeeded: 2");

    let second = start();
    fleet.master.kill();
    fleet.master.start();
    fleet.run(&["jobs.lookup_jid", &second]).exits(1).has("The master stopped while it ran this job");
}

#[test]
fn a_runaway_orchestration_fails_alone() {
    let fleet = fleet(&[]);
    orchestrate(&fleet, "again: {salt.runner: [name: state.orch, mods: orch]}", &[]).exits(1).has("the limit of 8");
    orchestrate(&fleet, "{{ '{:9999999999}'.format('a') }}", &[]).exits(1);
    orchestrate(&fleet, "a: test.nop\nb: {{ nothing }}", &[]).exits(1).has("orch.sls:2");
    fleet.state("orch.sls", "{{ pillar.name }}: test.nop");
    let shown = fleet.run_json(&["state.orchestrate_show_sls", "orch", "pillar={name: given}"]);
    assert_eq!(shown["boss"]["given"]["__sls__"], "orch");
}

#[test]
fn small_runners_show_the_trees() {
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", "grains: {role: web}").start();
    fleet.state("a/init.sls", "");
    fleet.pillar("top.sls", "base: {'web*': [role]}");
    fleet.pillar("role.sls", "role: {{ grains.role }}");
    assert_eq!(fleet.run_json(&["fileserver.envs"]), json!(["base"]));
    assert_eq!(fleet.run_json(&["fileserver.file_list"]), json!(["a/init.sls"]));
    assert_eq!(fleet.run_json(&["pillar.show_pillar", "web1"]), json!({"role": "web"}));
    assert_eq!(fleet.run_json(&["pillar.show_pillar", "web9", "role=new"]), json!({"role": "new"}));
    assert_eq!(fleet.run_json(&["salt.execute", "*", "test.echo", "arg=[hi]"]), json!({"web1": "hi"}));
    assert_eq!(fleet.run_json(&["test.arg", "1", "a=b"]), json!({"args": [1], "kwargs": {"a": "b"}}));
}

#[test]
fn wheel_steps_change_keys_within_the_users_rights() {
    let api = crate::harness::http::Api::plan(&["web1", "db1"]).start();
    let fleet = &api.fleet;
    let accepted = || fleet.key(&["--out=json", "-L"]).json()["minions"].take();
    fleet.state(
        "retire.sls",
        "{% for id in salt['saltutil.wheel']('key.list', 'accepted')['return'].minions if id == 'db1' %}
retire: {salt.wheel: [name: key.delete, match: {{ id }}]}\n{% endfor %}
enrol: {salt.wheel: [name: key.gen_accept, id_: new1]}",
    );
    fleet.state("slip.sls", "key.acept: salt.wheel");
    fleet.state("drop.sls", "key.delete: {salt.wheel: [match: db1]}");
    fleet.run(&["state.orch", "retire", "test=True"]).ok().has("Wheel function 'key.delete' would be executed.");
    fleet.run(&["state.orch", "slip"]).exits(1).has("Wheel function 'key.acept' failed.").has("'key.accept'");
    api.user("web").call("runner", "state.orch", &["drop"]).has("web may not change the key of a minion");
    assert_eq!(accepted(), json!(["db1", "web1"]));

    // It would come back through `auto_accept`.
    fleet.minion("db1").stop();
    fleet.run(&["state.orch", "retire"]).ok().has("Wheel function 'key.delete' executed.").lacks("PRIVATE KEY");
    assert_eq!(accepted(), json!(["new1", "web1"]));
}
