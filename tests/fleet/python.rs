//! A tree's own Python, where the daemons have a part in it.

mod beacons;
mod installed_salt;
mod returners;
mod runners;

use crate::harness::{Fleet, json};

pub fn lacks_python() -> bool {
    let lacks = std::process::Command::new("python3").arg("-V").output().is_err();
    if lacks {
        // Not `eprintln!`, which the test runner would swallow.
        let _ = std::io::Write::write_all(&mut std::io::stderr(), b"skipped: python3 is not installed\n");
    }
    lacks
}

#[test]
fn synced_grains_are_targets_and_outlast_a_restart() {
    if lacks_python() {
        return;
    }
    let fleet = Fleet::with(&["web1"]);
    fleet.state("_grains/rack.py", "def rack():\n    return {'rack': 'r1'}\n");
    fleet.natron(&["-G", "rack:r1", "test.ping"]).exits(2);
    assert_eq!(fleet.natron_json(&["web1", "saltutil.sync_grains"]), json!({"web1": ["grains.rack"]}));
    fleet.natron(&["-G", "rack:r1", "test.ping"]).ok();

    fleet.state("_grains/rack.py", "def rack():\n    return {'rack': 'not synced'}\n");
    fleet.minion("web1").stop();
    fleet.wait_down(&["web1"]);
    fleet.minion("web1").start();
    fleet.wait_up(&["web1"]);
    assert_eq!(fleet.natron_json(&["web1", "grains.get", "rack"]), json!({"web1": "r1"}));
}

#[test]
fn fleet_check_knows_the_trees_functions_and_runs_none_of_them() {
    let fleet = Fleet::with(&["web1"]);
    let witness = fleet.path("ran");
    let source = format!("open({witness:?}, 'w')\ndef ready(name):\n    pass\n");
    fleet.state("_states/site.py", &source);
    fleet.state("_modules/site.py", &source);
    fleet.state("own.sls", "a:\n  site.ready\nb:\n  module.run:\n    - site.ready: [x]\n");
    fleet.state("slip.sls", "a:\n  site.raedy\n");
    fleet.state("template.sls", "{{ salt['site.ready']('x') }}");
    fleet.state("script.sls", &format!("#!py\n{source}"));
    fleet.run(&["fleet.check", "mods=own"]).ok();
    fleet.run(&["fleet.check", "mods=slip"]).exits(1).has("'site.raedy' was not found");
    fleet.run(&["fleet.check", "mods=template"]).has("no recorded answer").lacks("not available");
    fleet.run(&["fleet.check", "mods=script"]).has("no recorded answer").lacks("not available");
    assert!(!witness.exists());
}

#[test]
fn the_trees_modules_replace_built_in_functions_in_pillar() {
    if lacks_python() {
        return;
    }
    let fleet = Fleet::with(&["web1"]);
    fleet.pillar("top.sls", "base: {'*': [pure, host]}");
    fleet.pillar("pure.sls", "pure: {{ salt['hashutil.base64_b64encode']('x') }}");
    fleet.pillar("host.sls", "host: {{ salt['file.file_exists']('/none') }}");
    let built_in = json!({"pure": "eA==", "host": false});
    assert_eq!(fleet.call_json("web1", &["pillar.items"]), built_in);

    let modules = |start: &str| {
        fleet.state("_modules/hashutil.py", &format!("{start}def base64_b64encode(text):\n    return 'own'\n"));
        fleet.state("_modules/file.py", &format!("{start}def file_exists(path):\n    return 'own'\n"));
    };
    modules("def __virtual__():\n    return False\n");
    assert_eq!(fleet.call_json("web1", &["pillar.items"]), built_in);
    modules("");
    let own = json!({"pure": "own", "host": "own"});
    assert_eq!(fleet.call_json("web1", &["pillar.items"]), own);
    let states = fleet.path("salt");
    let pillar = fleet.path("pillar");
    fleet
        .minion("web1")
        .configure(&format!("file_roots: {{base: [{states:?}]}}\npillar_roots: {{base: [{pillar:?}]}}"));
    assert_eq!(fleet.call_json("web1", &["--local", "pillar.items"]), own);
}

#[test]
fn a_trees_renderer_serves_states_pillar_and_orchestrations() {
    if lacks_python() {
        return;
    }
    let fleet = Fleet::with(&["web1"]);
    let renderer = "def render(data, saltenv='base', sls='', argline='', **kwargs):\n    \
                    return {f'{argline}{key}': value for key, value in data.items()}\n";
    fleet.state("_renderers/prefix.py", renderer);
    fleet.state("site.sls", "#!jinja|yaml|prefix my-\n{{ pillar.my_role }}: test.nop");
    fleet.state("orch.sls", "#!yaml|prefix my-\nstep: test.nop");
    fleet.pillar("top.sls", "base: {'*': [role]}");
    fleet.pillar("role.sls", "#!yaml|prefix my_\nrole: web");
    fleet.natron(&["web1", "state.apply", "site"]).ok().has("ID: my-web");
    fleet.run(&["state.orchestrate", "orch"]).ok().has("ID: my-step");

    fleet.state("_renderers/yaml.py", "def render(source, *args, **kwargs):\n    return {'own': 'test.nop'}\n");
    fleet.pillar("top.sls", "");
    fleet.state("plain.sls", "built-in: test.nop");
    assert!(fleet.call_json("web1", &["state.show_sls", "plain"]).get("own").is_some());
    fleet.minion("web1").configure("renderer_blacklist: [prefix]");
    fleet.call("web1", &["state.apply", "orch"]).exits(1).has("'prefix' is not allowed by `renderer_blacklist`");
}

#[test]
fn grains_can_read_the_interfaces() {
    if lacks_python() {
        return;
    }
    let fleet = Fleet::with(&["web1"]);
    let source = "import salt.utils.network\ndef own():\n    return {'own': salt.utils.network.ip_addrs('lo', True)}\n";
    fleet.state("_grains/own.py", source);
    fleet.natron(&["web1", "saltutil.sync_grains"]).ok();
    fleet.natron(&["web1", "grains.get", "own"]).ok().has("127.0.0.1");
}
