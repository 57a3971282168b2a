//! Compound commands, such as `test.ping,test.version ,`.

use crate::harness::http::Api;
use crate::harness::{Fleet, json};

#[test]
fn every_function_runs_and_any_failure_fails_the_job() {
    let fleet = Fleet::with(&["web1"]);
    let returns = |args: &[&str]| fleet.natron_json(&[&["web1"], args].concat())["web1"].take();
    assert_eq!(returns(&["test.ping,test.true", ","]), json!({"test.ping": true, "test.true": true}));
    let both = json!({"cmd.run": "/ a,b", "test.echo": "b"});
    assert_eq!(returns(&["cmd.run,test.echo", "echo $PWD a,b", "cwd=/", ",", "b"]), both);
    assert_eq!(returns(&["--args-separator=@", "cmd.run,test.echo", "echo / a,b@b"]), both);

    let failed = fleet.natron(&["--out=json", "web1", "cmd.run,cmd.run", "echo one; false", ",", "echo two"]).exits(1);
    assert_eq!(failed.json()["web1"], json!({"cmd.run": "one", "cmd.run (2)": "two"}));
    fleet.natron(&["web1", "test.ping,test.nothing", ","]).exits(1).has("'test.nothing' is not available");
    fleet.natron(&["web1", "test.ping,test.echo", "a"]).exits(64).has("2 lists of arguments");
    fleet.natron(&["web1", "test.ping,state.apply", ","]).exits(64).has("state.apply cannot be part");
}

#[test]
fn each_function_keeps_its_secrets_and_its_switches() {
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", "disable_modules: [cmd]").start();
    fleet.natron(&["web1", "test.ping,cmd.run", ",", "touch $HOST_DIR/ran"]).exits(1);
    assert!(!fleet.minion("web1").host_path("ran").exists());
    fleet.natron(&["web1", "test.ping,shadow.gen_password", ",", "hunter-two"]).ok();
    assert_eq!(fleet.master.files_holding("hunter-two"), [""; 0]);
}

#[test]
fn each_function_needs_its_own_right() {
    let api = Api::plan(&["web1"]).config("publisher_acl_blacklist: {modules: [test.sleep]}").start();
    let login = ["-a", "file", "--username", "web", "--password", "web-password"];
    let as_web = |args: &[&str]| api.fleet.natron(&[&login, &["web1"][..], args].concat());
    as_web(&["test.ping,cmd.run", ",", "echo allowed"]).ok().has("allowed");
    as_web(&["test.ping,cmd.run", ",", "id"]).exits(1).has("web may not");
    as_web(&["test.ping,status.uptime", ","]).exits(1).has("web may not");
    api.fleet.natron(&["web1", "test.ping,test.sleep", ",", "0"]).exits(1).has("may not run test.sleep");

    api.fleet.natron(&["web1", "test.ping,cmd.run", ",", "uname -s"]).ok();
    api.fleet.run(&[&login[..], &["jobs.list_jobs"]].concat()).ok().has("echo allowed").lacks("uname");
}
