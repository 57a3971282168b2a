//! `state.check`, `fleet.check` and `fleet.diff`.

use insta::assert_snapshot;

use crate::harness::{Fleet, Output, json, wait_until, write};

/// What an operator sees, with the fleet's folder called `/srv`.
fn shown(fleet: &Fleet, output: Output) -> String {
    let text = format!("{}{}[exit {:?}]", output.stdout, output.stderr, output.code.unwrap());
    text.replace(fleet.path("").to_str().unwrap(), "/srv/")
}

fn stop_minions(fleet: &Fleet, ids: &[&str]) {
    ids.iter().for_each(|id| fleet.minion(id).kill());
    fleet.wait_down(ids);
}

/// `natron-run` in the fleet's folder.
fn run_there(fleet: &Fleet, args: &[&str]) -> Output {
    let mut program = fleet.master.program("natron-run", args);
    program.command.current_dir(fleet.path(""));
    program.output()
}

fn write_faulty_tree(fleet: &Fleet) {
    fleet.state("top.sls", "base:\n  '*': [common]\n  'web*': [web]\n  'db*': [db]\n");
    fleet.state("common.sls", "/etc/motd:\n  file.managed:\n    - contents: hello\n    - mdoe: 644\n");
    fleet.state("db.sls", "db:\n  pkg.installed:\n    - name: {{ pillar.package }}\n");
    fleet.state(
        "web/init.sls",
        "nginx:\n  pkg.instaled\n\
         /etc/nginx.conf:\n  file.managed:\n    - source: salt://web/ngnix.conf\n\
         /etc/site.conf:\n  file.managed:\n    - source: [salt://web/none, salt://web/site.conf]\n    - template: jinja\n\
         /etc/local.conf:\n  file.managed:\n    - source: [salt://web/none, /etc/fallback]\n\
         /etc/key:\n  file.managed:\n    - contents_pillar: web:key\n\
         setup:\n  cmd.script:\n    - name: salt://web/setup.sh --fast\n    - onlyif: test -e /etc/setup\n\
         reload:\n  module.run:\n    - service.relaod: [nginx]\n",
    );
    fleet.state("web/nginx.conf", "");
    fleet.state("web/site.conf", "{% from 'web/macros.jinja' import listen %}\n");
    fleet.state("web/macros.jinja", "{% macro listen() %}\n{{ port + }}\n{% endmacro %}\n");
    fleet.pillar("top.sls", "base:\n  'role:db':\n    - match: grain\n    - db\n  'G@role:db': [plain]\n");
    fleet.pillar("db.sls", "db:\n  root_password: hunter2\n");
    fleet.pillar("plain.sls", "ssh:\n  PasswordAuthentication: 'no'\n");
}

#[test]
fn fleet_check_tells_each_problem_once_with_the_fleet_offline() {
    let ids = ["db1", "web1", "web2"];
    let fleet = Fleet::plan(&ids).minion_config("db1", "grains: {role: db}").start();
    stop_minions(&fleet, &ids);
    fleet.run(&["fleet.check"]).exits(1).has("there are no states to run");
    write_faulty_tree(&fleet);
    assert_snapshot!(shown(&fleet, fleet.run(&["fleet.check"])));

    let report = fleet.run_json(&["fleet.check", "web*"]);
    assert_eq!((&report["ok"], &report["with_errors"]), (&json!(false), &json!(["web1", "web2"])));
    let first = &report["problems"][0];
    assert_eq!((&first["kind"], &first["place"]["line"]), (&json!("state"), &json!(1)));
    fleet.run(&["--out=csv", "fleet.check"]).has("severity,kind,message,place:file,place:line,");
    fleet.run(&["fleet.check", "mods=common"]).ok().has("3 minions: 3 fine\nOK: 2 warnings");
    fleet.run(&["fleet.check", "nobody"]).exits(2);
}

#[test]
fn state_check_is_the_same_with_and_without_a_master() {
    let fleet = Fleet::with(&["web1"]);
    write_faulty_tree(&fleet);
    let [states, pillar] = ["salt", "pillar"].map(|tree| fleet.path(tree).display().to_string());
    let locally = |args: &[&str]| {
        fleet.call(
            "web1",
            &[&["--local", "--file-root", &states, "--pillar-root", &pillar, "state.check"], args].concat(),
        )
    };
    assert_snapshot!(shown(&fleet, locally(&[])));
    assert_eq!(locally(&["web"]).exits(1).stdout, fleet.call("web1", &["state.check", "web"]).exits(1).stdout);
    fleet.natron(&["web1", "state.check", "common"]).ok().has("OK: 1 warning in 1 state");
    locally(&["db", "pillar={package: mariadb}"]).ok().has("OK: no problems in 1 state");
}

#[test]
fn pillar_grain_matching_can_be_forbidden() {
    let fleet = Fleet::plan(&["db1"]).master_config("pillar_grain_matching: false");
    let fleet = fleet.minion_config("db1", "grains: {role: db}\npillar_grain_matching: true").start();
    write_faulty_tree(&fleet);
    fleet.natron(&["db1", "pillar.items"]).exits(1).has("top.sls:2: 'role:db' matches by grain").lacks("hunter2");
    fleet.run(&["fleet.check"]).exits(1).has("'G@role:db' matches by grain, which `pillar_grain_matching: false`");
    fleet.pillar("top.sls", "base:\n  db1: [db]\n");
    fleet.natron(&["db1", "pillar.items"]).ok().has("hunter2");
}

#[test]
fn host_calls_use_recorded_answers_and_never_run() {
    let fleet = Fleet::with(&["web1", "web2"]);
    fleet.state("top.sls", "base:\n  '*': [app]\n");
    let probe = "salt['cmd.shell']('echo asked >> ' ~ grains.host_dir ~ '/log; echo nop')";
    fleet.state("app.sls", &format!("app:\n  test.{{{{ {probe} }}}}\n"));
    fleet.natron(&["web1", "state.show_highstate"]).ok();
    assert_snapshot!(shown(&fleet, fleet.run(&["fleet.check"])));
    assert_eq!(fleet.minion("web1").host_file("log"), "asked\n");
    assert!(!fleet.minion("web2").host_path("log").exists());

    fleet.state("typo.sls", "{{ salt['cmd.rnu']('true') }}");
    fleet.run(&["fleet.check", "mods=typo"]).has("Did you mean 'cmd.run'?").has("2 with errors");

    stop_minions(&fleet, &["web1", "web2"]);
    fleet.master.restart();
    wait_until("the answer is used again", || fleet.run(&["fleet.check", "web1"]).code == Some(0));
    fleet.key(&["-y", "-d", "web1"]).ok();
    fleet.minion("web1").start();
    fleet.wait_up(&["web1"]);
    assert_eq!(fleet.run_json(&["fleet.check", "web1"])["incomplete"], json!(["web1"]));
}

#[test]
fn an_answer_with_a_secret_is_not_stored_and_replaces_the_earlier_one() {
    let fleet = Fleet::with(&["web1"]);
    fleet.pillar("top.sls", "base:\n  '*': [app]\n");
    fleet.pillar("app.sls", "api_token: s3cr3t-t0ken\n");
    fleet.state("top.sls", "base:\n  '*': [app]\n");
    fleet.state("app.sls", "{% do salt['file.read'](grains.host_dir ~ '/conf') %}\napp: test.nop\n");
    for (content, code) in [("harmless", 0), ("key = s3cr3t-t0ken", 1)] {
        write(&fleet.minion("web1").host_path("conf"), content);
        fleet.natron(&["web1", "state.apply"]).ok();
        fleet.run(&["fleet.check"]).exits(code);
    }
    assert_eq!(fleet.master.files_holding("s3cr3t-t0ken"), [""; 0]);
}

#[test]
fn fleet_diff_groups_minions_and_hides_secrets() {
    let ids = ["db1", "mail1", "web1", "web2"];
    let fleet = Fleet::with(&ids);
    stop_minions(&fleet, &ids);
    let both = |name: &str, old: &str, new: &str| {
        write(&fleet.path(name), old);
        write(&fleet.path("next").join(name), new);
    };
    let same = |name: &str, text: &str| both(name, text, text);
    same("salt/top.sls", "base:\n  '*': [common]\n  'web*': [web]\n  'db*': [db]\n");
    same("salt/common.sls", "/etc/stamp:\n  file.managed:\n    - contents: '{{ range(99999) | random }}'\n");
    same("salt/app.conf", "# for {{ grains.id }}\nport = {{ pillar.port }}\npassword = {{ pillar.db_password }}\n");
    let config = |mode| {
        format!(
            "config:\n  file.managed:\n    - name: /etc/app.conf\n    - source: salt://app.conf\n    - template: jinja\n    - mode: {mode}\n"
        )
    };
    both(
        "salt/web.sls",
        &format!("{}nginx: pkg.installed\nwarm: test.nop\ntelnet: pkg.installed\n", config(644)),
        &format!(
            "warm: test.nop\n{}nginx: pkg.installed\n/etc/new:\n  file.serialize:\n    - dataset: {{a: 1}}\n",
            config(640)
        ),
    );
    same(
        "salt/db.sls",
        "admin:\n  user.present:\n    - password: {{ pillar.db_password }}\n\
         /etc/hidden:\n  file.managed:\n    - contents: port {{ pillar.port }}\n    - show_changes: false\n\
         /etc/db:\n  file.recurse:\n    - source: salt://kit\n\
         salt://setup.sh: cmd.script\n",
    );
    both("salt/setup.sh", "echo one\n", "echo two");
    both("salt/kit/crlf", "a\n", "a\r\n");
    write(&fleet.path("salt/kit/gone"), "x\n");
    same("pillar/top.sls", "base:\n  '*': [app]\n");
    both("pillar/app.sls", "port: 80\ndb_password: old-s3cret\n", "port: 8080\ndb_password: new-s3cret\n");

    assert_snapshot!(shown(&fleet, run_there(&fleet, &["fleet.diff", "next/"])));
    let report = run_there(&fleet, &["--out=json", "fleet.diff", "dir=./next"]).ok().lacks("s3cret").json();
    assert_eq!((&report["groups"][0]["minions"], &report["unchanged"]), (&json!(["web1", "web2"]), &json!(["mail1"])));
    run_there(&fleet, &["fleet.diff", "."]).ok().has("4 minions: 4 unchanged");
    run_there(&fleet, &["fleet.diff", "./nxet"]).exits(1).has("nxet: No such file");
    run_there(&fleet, &["fleet.diff", "next/salt"]).exits(1).has("neither a salt/ nor a pillar/");
    write(&fleet.path("next/salt/app.conf"), "{{ pillar.db_password }} {{ pillar.prot }}\n");
    run_there(&fleet, &["fleet.diff", "next", "web1"]).exits(1).has("next/salt/app.conf:1").lacks("s3cret");
}

#[test]
fn a_file_template_reads_the_minions_recorded_answer_and_never_the_master() {
    let fleet = Fleet::with(&["web1"]);
    write(&fleet.minion("web1").host_path("size"), "small");
    for (tree, word) in [("salt", "old"), ("next/salt", "new")] {
        let file = |name: &str, text: &str| write(&fleet.path(tree).join(name), text);
        file("top.sls", "base:\n  '*': [app]\n");
        file(
            "app.sls",
            "{{ grains.host_dir }}/out:\n  file.managed:\n    - source: salt://out\n    - template: jinja\n",
        );
        file("out", &format!("{word} {{{{ salt['file.read'](grains.host_dir ~ '/size') }}}}\n"));
    }
    run_there(&fleet, &["fleet.diff", "next", "ask=False"])
        .exits(1)
        .has("1 incomplete")
        .lacks("small")
        .lacks("unchanged");
    fleet.natron(&["web1", "state.apply", "test=True"]).ok();
    write(&fleet.minion("web1").host_path("size"), "large");
    run_there(&fleet, &["fleet.diff", "next"]).ok().has("-old small").has("+new small");
}

#[test]
fn the_inventory_needs_no_minion_and_carries_no_formula_or_control_sequence() {
    let fleet =
        Fleet::plan(&["web1"]).minion_config("web1", r#"grains: {note: "=1+1", "t\e[2J": "\e]0;x\a\x9b1m\rb"}"#);
    let fleet = fleet.start();
    fleet.state("top.sls", "base:\n  '*': [app]\n");
    fleet.state("app.sls", "/f:\n  file.managed:\n    - source: {{ ('salt://' ~ grains['t\\x1b[2J'][:6]) | json }}\n");
    write(&fleet.path("next/salt/top.sls"), "base:\n  '*': [app]\n");
    write(&fleet.path("next/salt/app.sls"), "/g:\n  file.managed:\n    - contents_grains: \"t\\e[2J\"\n");
    stop_minions(&fleet, &["web1"]);
    assert_eq!(fleet.run_json(&["cache.grains"])["web1"]["note"], "=1+1");
    fleet.run(&["--out=csv", "cache.grains", "web*"]).ok().has("minion,").has("\nweb1,").has(",'=1+1");
    let outputters = ["nested", "json", "yaml", "txt", "raw", "grouped", "csv", "table", "highstate"];
    let inventories = outputters.map(|out| fleet.run(&["--out", out, "cache.grains"]).ok());
    let reviews =
        [fleet.run(&["fleet.check"]).has("salt://?]0;x"), run_there(&fleet, &["fleet.diff", "next"]).has("+?]0;x")];
    for output in inventories.into_iter().chain(reviews) {
        assert!(!output.stdout.contains(|c: char| c.is_control() && c != '\n'), "{output}");
    }
}
