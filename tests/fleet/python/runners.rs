//! `_runners`.

use super::lacks_python;
use crate::harness::http::Api;
use crate::harness::{Fleet, json, write};

const SITE: &str = r#"
import salt.client

def survey(target):
    """Asks for a greeting."""
    print("asking", target)
    return {
        "echo": salt.client.LocalClient().cmd(target, "test.echo", ["hi"]),
        "up": __salt__["manage.up"](),
        "other": __salt__["other.twice"](2),
    }

def fail():
    __context__["retcode"] = 3
    return "no"

def crash():
    return {}["key"]
"#;

#[test]
fn a_runner_reaches_minions_and_other_runners() {
    if lacks_python() {
        return;
    }
    let fleet = Fleet::plan(&["db1", "web1"]);
    write(&fleet.path("runners/other.py"), "def twice(number):\n    return 2 * number\n");
    fleet.master.configure(&format!("runner_dirs: [{:?}]", fleet.path("runners")));
    let fleet = fleet.start();
    fleet.state("_runners/site.py", SITE);
    fleet.minion("db1").stop();
    fleet.wait_down(&["db1"]);

    let output = fleet.run(&["--out=json", "site.survey", "*"]).ok();
    let returned = output.stdout.strip_prefix("asking *\n").unwrap();
    let expected = json!({"echo": {"db1": false, "web1": "hi"}, "up": ["web1"], "other": 4});
    assert_eq!(serde_json::from_str::<serde_json::Value>(returned).unwrap(), expected);
    fleet.run(&["site.fail"]).exits(1).has("no");
    fleet.run(&["site.crash"]).exits(1).has("_runners/site.py\", line 18").has("KeyError");
    fleet.run(&["site.survey"]).exits(1).has("missing a required argument: 'target'");
    fleet.run(&["site.unknown"]).exits(1).has("'site.unknown' is not available");
    fleet.run(&["doc.runner", "site"]).ok().has("Asks for a greeting.");

    fleet.state("orch.sls", "other.twice:\n  salt.runner:\n    - number: 21\n");
    fleet.run(&["state.orchestrate", "orch"]).ok().has("42");
    assert_eq!(fleet.run_json(&["saltutil.sync_runners"]), json!(["runners.site"]));
    assert_eq!(fleet.run_json(&["saltutil.sync_all"])["runners"], json!([]));

    fleet.state("_runners/manage.py", "def up():\n    return 'own'\n");
    assert_eq!(fleet.run_json(&["manage.up"]), json!("own"));
    assert_eq!(fleet.run_json(&["manage.down"]), json!(["db1"]));
}

#[test]
fn a_runner_needs_the_right_to_all_minions_whatever_its_name() {
    if lacks_python() {
        return;
    }
    let api = Api::plan(&[]).start();
    api.fleet.state("_runners/test.py", "def own():\n    return __user__\n");
    let call = json!({"client": "runner", "fun": "test.own"});
    assert_eq!(api.user("admin").post("/", &call).returned(), json!("admin"));
    api.user("web").post("/", &call).status(401).has("web may not run test.own");
}

#[test]
fn an_orchestration_has_the_trees_functions_and_states() {
    if lacks_python() {
        return;
    }
    let fleet = Fleet::with(&[]);
    fleet.state("_modules/site.py", "def name():\n    return 'oslo'\n");
    let state = "def told(name):\n    \
                 return {'name': name, 'result': True, 'changes': {}, 'comment': f'{name} {__opts__[\"test\"]}'}\n";
    fleet.state("_states/site.py", state);
    fleet.state("orch.sls", "#!py\ndef run():\n    return {__salt__['site.name'](): 'site.told'}\n");
    fleet.run(&["state.orchestrate", "orch", "test=True"]).ok().has("oslo True");
}
