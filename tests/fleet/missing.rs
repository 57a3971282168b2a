//! What Natron says of things that it lacks, and what the checks find beyond the states themselves.

use crate::harness::http::Api;
use crate::harness::{Fleet, json, write};

const LACKS: &str = "Natron does not have it built in.";

#[test]
fn an_error_tells_what_salt_has_from_a_typing_error() {
    let fleet = Fleet::with(&["web1"]);
    let single = |function| fleet.natron(&["web1", "state.single", function, "name"]).exits(1);
    single("rabbitmq_user.present").has("'rabbitmq_user.present' was not found").has(LACKS).has("`salt_python`");
    single("acme.cert").has("saltext-acme");
    single("pkg.instaled").has("Did you mean 'pkg.installed'?").lacks(LACKS);
    fleet.natron(&["web1", "state.single", "module.run", "lvm.lvdisplay"]).exits(1).has(LACKS);
}

#[test]
fn fleet_check_lists_the_states_that_go_through_salt_python() {
    let fleet = Fleet::plan(&["web1", "web2"]).minion_config("web1", "salt_python: /opt/salt/bin/python3").start();
    fleet.state("top.sls", "base: {'*': [site]}");
    fleet.state("site.sls", "broker: rabbitmq_user.present\nown: test.nop\n");
    let note = "the state 'broker' runs rabbitmq_user.present through `salt_python`";
    fleet.run(&["fleet.check", "web1"]).ok().has(note).has("OK: no problems");
    fleet.run(&["fleet.check", "web2"]).exits(1).has(LACKS).lacks(note);
    fleet.state("site.sls", "broker: rabbitmq_user.presnt\n");
    fleet.run(&["fleet.check", "web1"]).exits(1).has("Did you mean 'rabbitmq_user.present'?");
}

#[test]
fn the_checks_find_schedules_and_beacons_that_cannot_run() {
    let fleet = Fleet::with(&["web1"]);
    fleet.state("top.sls", "base: {'*': [site]}");
    fleet.state("site.sls", "site: test.nop");
    fleet.state("_beacons/own.py", "def beacon(config):\n    return []\n");
    fleet.pillar("top.sls", "base: {'*': [site]}");
    fleet.pillar(
        "site.sls",
        "schedule:\n  fine: {function: test.ping, days: 9, run_on_start: false}\n  \
         slip: {function: state.aply, days: 9}\n  odd: {function: test.ping, days: 9, weekly: true}\n  \
         sent: {function: test.ping, days: 9, returner: [syslog, mysql]}\n\
         beacons:\n  own: []\n  journald: []\n  inotify: [files: {/etc: {}}]\n  load: [avrages: {}]\n",
    );
    for report in [fleet.run(&["fleet.check"]), fleet.call("web1", &["state.check"])] {
        let report = report.exits(1).has("5 errors").has("Did you mean 'state.apply'?").has("schedule 'odd'");
        let report = report.has("the beacon 'journald'").has("Did you mean 'averages'?").lacks("inotify");
        report.has("'mysql' is not available").lacks("'fine'").lacks("'own'");
    }
}

#[test]
fn fleet_check_finds_reactions_that_cannot_run() {
    let reactor =
        "reactor: [{a: [salt://gone.sls, salt://jinja.sls, salt://plain.sls, salt://open.sls, /no/such.sls]}]";
    let fleet = Fleet::plan(&["web1"]).master_config(reactor).start();
    fleet.state("top.sls", "base: {'*': [site]}");
    fleet.state("site.sls", "site: test.nop");
    fleet.state(
        "jinja.sls",
        "a:\n  local.state.apply:\n    - tgt: {{ data.id }}\nb:\n  wheel.key.acept: []\nc:\n  runner.manage.upp: []\n",
    );
    fleet.state("plain.sls", "a:\n  local.test.ping:\n    - tgt: web1\n    - tgt_typ: list\n");
    fleet.state("open.sls", "{% if data.id %}\n");
    let report = fleet.run(&["fleet.check"]).exits(1).has("FAILED: 6 errors").has("1 fine").lacks("state.apply");
    let report = report.has("salt://gone.sls is not in").has("/no/such.sls").has("open.sls:").has("'tgt_type'?");
    report.has("jinja.sls:5").has("Did you mean 'key.accept'?").has("Did you mean 'manage.up'?");
}

#[test]
fn the_checks_find_python_that_does_not_load() {
    let fleet = Fleet::with(&["web1"]);
    fleet.state("top.sls", "base: {'*': [site]}");
    fleet.state("site.sls", "site: test.nop");
    fleet.state("_utils/shared.py", "try:\n    import optional_library\nexcept ImportError:\n    pass\n");
    let trace = fleet.path("imported");
    fleet.state("_modules/needy.py", &format!("import os\nopen({trace:?}, 'w')\nimport no_such_library\n"));
    fleet.run(&["fleet.check"]).ok().has("needy.py:3").has("'no_such_library'").has("OK: 1 warning");
    assert!(!trace.exists(), "the master ran the tree's Python");
    fleet
        .natron(&["web1", "state.check"])
        .exits(1)
        .has("needy.py could not be loaded")
        .has("no_such_library")
        .has("1 error");
    fleet.state("_states/broken.py", "def present(name:\n    pass\n");
    fleet.run(&["fleet.check"]).exits(1).has("broken.py:").has("SyntaxError");
}

#[test]
fn the_checks_find_commands_that_call_a_missing_salt_call() {
    let fleet = Fleet::with(&["web1"]);
    let program = fleet.minion("web1").host_path("salt-call");
    fleet.state("top.sls", "base: {'*': [site]}");
    fleet.state("site.sls", &format!("sudo {} test.ping: cmd.run\npgrep salt-call: cmd.run\n", program.display()));
    fleet.run(&["fleet.check"]).ok().has("may not have").has("1 warning");
    fleet.natron(&["web1", "state.check"]).exits(1).has("site.sls:1").has("natron-salt-names").has("1 error");
    fleet.run(&["fleet.check"]).exits(1).has("does not have");
    std::os::unix::fs::symlink("/bin/sh", program).unwrap();
    fleet.natron(&["web1", "state.check"]).ok();
    fleet.run(&["fleet.check"]).ok().has("no problems");
}

/// The live tree manages no user. The next one manages `root`, whom it looks up, and changes another SLS too.
fn propose_a_user(fleet: &Fleet, look_up: &str) -> String {
    for (tree, users, word) in [("salt", "[]", "old"), ("next/salt", "['root']", "new")] {
        let file = |name: &str, text: &str| write(&fleet.path(tree).join(name), text);
        file("top.sls", "base: {'*': [users, motd]}");
        file("motd.sls", &format!("motd:\n  test.nop:\n    - name: {word}\n    - require: [users]\n"));
        let each = format!("{{{{ name }}}}:\n  test.nop:\n    - name: found-{{{{ {look_up} }}}}\n");
        file("users.sls", &format!("users: test.nop\n{{% for name in {users} %}}\n{each}{{% endfor %}}\n"));
    }
    fleet.path("next").display().to_string()
}

#[test]
fn fleet_diff_asks_read_only_calls_and_otherwise_shows_the_rest() {
    let fleet = Fleet::with(&["web1"]);
    let next = propose_a_user(&fleet, "salt.user.info(name).uid");
    fleet.run(&["fleet.diff", &next]).ok().has("found-0").has("old -> new").lacks("not compared");
    let partial = |options: &[&str]| {
        let report = fleet.run(&[&["fleet.diff", &next], options].concat()).exits(1);
        report.has("old -> new").has("not compared: the SLS users").has("1 incomplete").lacks("removed")
    };
    partial(&["ask=False"]);

    let jobs = || fleet.run(&["jobs.list_jobs"]);
    propose_a_user(&fleet, "salt.cmd.shell('touch $HOST_DIR/ran')");
    partial(&[]);
    jobs().has("user.info").lacks("cmd.shell");

    let private = fleet.minion("web1").host_path("private");
    write(&private, "of-root-alone");
    std::fs::set_permissions(&private, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    propose_a_user(&fleet, &format!("salt.file.read({private:?})"));
    partial(&[]).lacks("of-root-alone");
    jobs().lacks("file.read");
    propose_a_user(&fleet, "salt.file.read('/etc/group')[:4]");
    fleet.run(&["fleet.diff", &next]).ok().has("found-root");

    fleet.minion("web1").kill();
    fleet.wait_down(&["web1"]);
    partial(&[]);
}

#[test]
fn fleet_diff_asks_only_what_its_user_may_run() {
    let api = Api::plan(&["web1"]).config("publisher_acl_blacklist: {modules: [user.info]}").start();
    let diff = |look_up| {
        let next = propose_a_user(&api.fleet, look_up);
        api.user("admin").post("/", &json!({"client": "runner", "fun": "fleet.diff", "dir": next}))
    };
    diff("salt.user.info(name).uid").has("no recorded answer").lacks("found-0");
    diff("salt.group.info(name).gid").has("found-0");
    api.fleet.run(&["jobs.list_jobs"]).has("group.info").has("admin").lacks("user.info");
}
