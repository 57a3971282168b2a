//! `salt_python`, with the Salt and the extension that `.ci/run` installs.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::lacks_python;
use crate::events::Watcher;
use crate::harness::{Fleet, json, wait_until, write};

const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/salt/bin/python");

fn plan() -> Fleet {
    let setting = format!("salt_python: {PYTHON:?}");
    Fleet::plan(&["web1"]).master_config(&setting).minion_config("web1", &setting)
}

/// A program that runs this line of shell.
fn script(fleet: &Fleet, line: &str) -> PathBuf {
    let path = fleet.path("python");
    write(&path, &format!("#!/bin/sh\n{line}\n"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

#[test]
fn a_wrong_python_is_named_and_built_ins_need_none() {
    let fleet = Fleet::plan(&["web1"]).master_config("salt_python: /nonexistent/python3");
    let fleet = fleet.minion_config("web1", "salt_python: /nonexistent/python3").start();
    let sls = "{% if 'cmd.run' in salt %}
{{ grains.host_dir }}/{{ salt['cmd.run']('echo motd') }}:
  file.managed: [contents: hi]
{% endif %}
also: {file.absent: [name: {{ grains.host_dir }}/old, watch: [file: '*/motd']]}";
    fleet.state("site.sls", sls);
    fleet.natron(&["web1", "state.apply", "site"]).ok().has("Succeeded: 2");
    let missing = "`salt_python` (/nonexistent/python3) could not be started";
    fleet.natron(&["web1", "state.single", "loop.until", "x"]).exits(1).has(missing);
    fleet.natron(&["web1", "sqlite3.version"]).exits(1).has(missing);
    fleet.run(&["config.get", "id"]).exits(1).has(missing);

    if !lacks_python() {
        let wrapper = script(&fleet, "exec python3 -I -S \"$@\"");
        fleet.minion("web1").configure(&format!("salt_python: {wrapper:?}"));
        fleet.call("web1", &["sqlite3.version"]).exits(1).has("cannot import Salt:\n").has("No module named 'salt'");
    }
}

#[test]
#[ignore = "needs Salt in target/salt"]
fn the_tree_wins_then_natron_then_salt() {
    let fleet = plan().start();
    let ask = |call: &[&str]| fleet.natron_json(&[&["web1"], call].concat())["web1"].take();
    let database = fleet.minion("web1").host_path("db").display().to_string();
    assert_eq!(ask(&["sqlite3.fetch", &database, "select 1 + 1"]), json!([[2]]));
    // Natron has only a part of the module `test`.
    assert_eq!(ask(&["test.collatz", "4"])[0][0], 4);
    assert!(ask(&["sys.doc", "cmd.run"])["cmd.run"].as_str().is_some_and(|doc| !doc.contains("CLI Example")));
    fleet.natron(&["web1", "rabbitmq.list_users"]).exits(1).has("only works when RabbitMQ is installed");
    fleet.natron(&["web1", "test.pnig"]).exits(1).has("Did you mean 'test.ping'?");

    let sls = "{% if 'sqlite3.fetch' in salt and 'sqlite3.nothing' not in salt %}
sum-{{ salt['sqlite3.fetch'](':memory:', 'select 3')[0][0] }}: test.nop
{% endif %}";
    fleet.state("site.sls", sls);
    fleet.natron(&["web1", "state.apply", "site"]).ok().has("ID: sum-3");
    fleet.state(
        "_modules/sqlite3.py",
        "import salt.version\ndef fetch(*args):\n    return [[salt.version.__version__]]",
    );
    fleet.natron(&["web1", "state.apply", "site"]).ok().has("ID: sum-3008.4");
}

#[test]
#[ignore = "needs Salt in target/salt"]
fn salts_states_preview_react_and_keep_secrets() {
    let fleet = plan().start();
    let minion = fleet.minion("web1");
    fleet.pillar("top.sls", "base: {'*': [own]}");
    fleet.pillar("own.sls", "password: tr0ub4dor-and-3");
    write(&minion.host_path("rotation"), "weekly\nrotate 4\n");
    let sls = "
rotation:
  logrotate.set: [key: rotate, value: 9, conf_file: {{ grains.host_dir }}/rotation]
noted:
  cmd.watch:
    - name: echo {{ pillar.password }} >> {{ grains.host_dir }}/noted
    - watch: [logrotate: rotation]
";
    fleet.state("site.sls", sls);
    fleet.natron(&["web1", "state.apply", "site", "test=True"]).ok().has("will be set").lacks("tr0ub4dor");
    assert!(minion.host_file("rotation").contains("rotate 4") && minion.host_file("noted").is_empty());
    for _ in 0..2 {
        fleet.natron(&["web1", "state.apply", "site"]).ok().lacks("tr0ub4dor");
        assert!(minion.host_file("rotation").contains("rotate 9"));
        assert_eq!(minion.host_file("noted"), "tr0ub4dor-and-3\n");
    }
    assert!(!minion.log().contains("tr0ub4dor"));
}

#[test]
#[ignore = "needs Salt in target/salt"]
fn an_extension_brings_pillar_and_a_state_with_hooks() {
    let fleet = Fleet::plan(&["web1"]);
    let site = fleet.path("site");
    write(&site.join("lamp-1.dist-info/METADATA"), "Name: lamp\nVersion: 1\n");
    write(&site.join("lamp-1.dist-info/entry_points.txt"), "[salt.loader]\nlamp = lamp\n");
    write(&site.join("lamp/__init__.py"), "");
    let source = r#"
__virtualname__ = "lamp"

def __virtual__():
    return __virtualname__

def mod_init(low):
    __context__["inits"] = __context__.get("inits", 0) + 1
    return True

def lit(name, colour="white"):
    return {"name": name, "result": True, "changes": {}, "comment": f"{colour} after {__context__['inits']} init"}

def mod_watch(name, sfun, **kwargs):
    return {"name": name, "result": True, "changes": {"blinked": sfun}, "comment": "blinked"}
"#;
    write(&site.join("lamp/states/lamp_mod.py"), source);
    let wrapper = script(&fleet, &format!("PYTHONPATH={site:?} exec {PYTHON:?} \"$@\""));
    write(&site.join("lamp/pillar/palette.py"), "def ext_pillar(minion, pillar, colour):\n    return {minion: colour}");
    let setting = format!("salt_python: {wrapper:?}");
    let fleet = fleet.master_config(&setting).master_config("ext_pillar: [palette: amber]");
    let fleet = fleet.minion_config("web1", &setting).start();
    let sls = "
change: test.succeed_with_changes
hall: {lamp.lit: [watch: [test: change]]}
porch: {lamp.lit: [colour: {{ pillar.web1 }}]}
cellar: {lamp.lit: [colour: ultraviolet, no_log: true]}
";
    fleet.state("site.sls", sls);
    let run = fleet.natron(&["web1", "state.apply", "site"]).ok();
    run.has("Comment: blinked").has("amber after 1 init").lacks("ultraviolet");
}

#[test]
#[ignore = "needs Salt in target/salt"]
fn pyobjects_and_an_extension_read_the_tree() {
    let fleet = plan().start();
    fleet.state("web/names.sls", "#!pyobjects\nclass Names(Map):\n    file = 'motd'\n");
    let sls = "#!pyobjects
from salt://web/names.sls import Names
path = grains('host_dir') + '/' + Names.file
with File.managed(path, contents=salt.test.echo('hi')):
    Cmd.run('cp ' + path + ' ' + path + '.copy')
";
    fleet.state("web/init.sls", sls);
    fleet.natron(&["web1", "state.apply", "web"]).ok().has("Succeeded: 2");
    assert_eq!(fleet.minion("web1").host_file("motd.copy"), "hi\n");

    fleet.state("web/parameters/defaults.yaml", "values: {port: 80, user: www}");
    fleet.state("web/parameters/id/web1.yaml", "values: {port: {{ 8000 + 80 }}}");
    fleet.state("web/shown.sls", "{% set it = salt['map.data']('web') %}{{ it.user }}-{{ it.port }}: test.nop");
    fleet.natron(&["web1", "state.apply", "web.shown"]).ok().has("ID: www-8080");
    let copies = fleet.call_json("web1", &["cp.cache_master"]);
    let copy = copies.as_array().unwrap().iter().filter_map(|path| path.as_str()).find(|it| it.ends_with("names.sls"));
    assert!(fs::read_to_string(copy.unwrap()).unwrap().contains("class Names"));
}

#[test]
#[ignore = "needs Salt in target/salt"]
fn salts_modules_serve_pillar_runners_returners_and_beacons() {
    let fleet = plan();
    let minion = fleet.minion("web1");
    minion
        .configure(&format!("highstate: {{report_everything: true, file_output: {:?}}}", minion.host_path("results")));
    minion.configure("beacons: {swapusage: [percent: 0%]}");
    fleet.master.configure("ext_pillar: [{sums: }]\nsite: {name: oslo}");
    let pillar =
        "def ext_pillar(minion, pillar, _):\n    return {'sum': __salt__['sqlite3.fetch'](':memory:', 'select 5')}";
    fleet.state("_pillar/sums.py", pillar);
    let fleet = fleet.start();
    let events = Watcher::start(&fleet);
    assert_eq!(fleet.call_json("web1", &["pillar.get", "sum"]), json!([[5]]));
    assert_eq!(fleet.run_json(&["config.get", "site:name"]), json!("oslo"));
    assert_eq!(fleet.run_json(&["survey.hash", "*", "test.echo", "hi"]), json!([{"pool": ["web1"], "result": "hi"}]));
    fleet.natron(&["--return", "highstate", "web1", "state.single", "test.nop", "returned"]).ok();
    wait_until("the returner has written", || fleet.minion("web1").host_file("results").contains("returned"));
    assert!(events.first("salt/beacon/web1/swapusage/")["swapusage"].is_number());
}

#[test]
#[ignore = "needs Salt in target/salt"]
fn what_the_config_forbids_stays_forbidden() {
    let fleet = plan().start();
    fleet.state("_modules/site.py", "def via(name, *args):\n    return __salt__[name](*args)\n");
    fleet.state("objects.sls", "#!pyobjects\nTest.nop('a')\n");
    fleet.natron(&["web1", "saltutil.sync_modules"]).ok();
    let forbids = |config: &str, call: &[&str], reason: &str| {
        write(&fleet.minion("web1").dir.join("natron-minion"), config);
        fleet.call("web1", call).exits(1).has(reason);
    };
    forbids("disable_modules: [sqlite3]", &["sqlite3.version"], "disable_modules");
    forbids("disable_modules: [sqlite3]", &["site.via", "sqlite3.version"], "disable_modules");
    forbids("disable_modules: [mod_random]", &["site.via", "random.seed"], "disable_modules");
    forbids("whitelist_modules: [test]", &["sqlite3.version"], "whitelist_modules");
    forbids("disable_states: [loop]", &["state.single", "loop.until", "x"], "disable_states");
    forbids("whitelist_state_modules: [test]", &["state.single", "loop.until", "x"], "whitelist_state_modules");
    forbids("renderer_blacklist: [pyobjects]", &["state.apply", "objects"], "renderer_blacklist");
    forbids("cmd_blacklist_glob: ['echo *']", &["cmd.powershell", "echo a"], "not permitted");
}

#[test]
#[ignore = "needs Salt in target/salt"]
fn an_installed_salts_master_keys_and_caches_are_left_alone() {
    let fleet = plan();
    let salts_master = TcpListener::bind("127.0.0.1:0").unwrap();
    salts_master.set_nonblocking(true).unwrap();
    let port = salts_master.local_addr().unwrap().port();
    let salts_folder = fleet.path("installed");
    let salts_config = format!("master: 127.0.0.1\nmaster_port: {port}\nroot_dir: {salts_folder:?}\nid: web1");
    write(&salts_folder.join("minion"), &salts_config);
    let shared = format!("pki_dir: {0}/pki\ncachedir: {0}/cache\nsock_dir: {0}/run", salts_folder.display());
    let fleet = fleet.minion_config("web1", &shared).start();
    let source = r#"
import salt.channel.client, salt.client, salt.config, salt.utils.event

def ask(path):
    opts = {**salt.config.minion_config(path), "file_client": "remote"}
    opts["master_uri"] = "tcp://127.0.0.1:%d" % opts["master_port"]
    return salt.channel.client.ReqChannel.factory(opts).send({})

def listen():
    return salt.utils.event.get_event("minion", opts=__opts__).get_event()

def folders(path):
    own = salt.client.Caller(path).cmd("test.echo", "Natron")
    return [own] + [opts[key] for opts in (__opts__, salt.config.minion_config(path)) for key in ("pki_dir", "cachedir")]
"#;
    fleet.state("_modules/site.py", source);
    fleet.natron(&["web1", "saltutil.sync_modules"]).ok();
    let path = salts_folder.join("minion").display().to_string();
    for call in [&["site.ask", &path][..], &["site.listen"], &["saltutil.regen_keys"], &["saltcheck.run_test"]] {
        fleet.natron(&[&["web1"], call].concat()).exits(1).has("Salt's own master or minion");
    }
    fleet.run(&["cache.clear_all", "*"]).exits(1).has("Salt's own master or minion");
    fleet.natron(&["web1", "site.folders", &path]).ok().has("minion/salt_python/pki").lacks("installed");
    assert!(salts_master.accept().is_err());
    assert_eq!(fs::read_dir(&salts_folder).unwrap().count(), 1);
}
