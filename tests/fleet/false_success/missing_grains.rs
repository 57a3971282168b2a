//! A minion that lacks some of its grains stays reachable, and runs no states.

use crate::harness::{Fleet, json, read, write};

#[test]
fn a_grain_that_would_lock_the_minion_out_is_refused() {
    let fleet = Fleet::with(&["web1"]);
    fleet.natron(&["web1", "grains.setval", "roles", "[web]"]).ok();
    let file = fleet.minion("web1").dir.join("grains");
    let before = read(&file);
    for function in ["present", "append", "list_present"] {
        let name = if function == "present" { "big" } else { "roles" };
        fleet.state("big.sls", &format!("{name}:\n  grains.{function}:\n    - value: {{{{ 'x' * 4300000 }}}}\n"));
        fleet.natron(&["web1", "state.apply", "big", "test=True"]).has("A real run will fail");
        fleet.natron(&["web1", "state.apply", "big"]).exits(1).has("the limit is 4 MiB");
    }
    let too_deep = format!("{}{}", "[".repeat(100), "]".repeat(100));
    fleet.natron(&["web1", "grains.set", &["a"; 100].join(":"), &too_deep]).exits(1).has("cannot be read back");
    assert_eq!(read(&file), before);
}

#[test]
fn a_minion_whose_grains_are_too_large_can_be_mended_from_the_master() {
    let fleet = Fleet::plan(&["web1"]);
    write(&fleet.minion("web1").dir.join("grains"), &format!("role: web\nbig: {}\n", "x".repeat(5 << 20)));
    let fleet = fleet.start();
    fleet.minion("web1").wait_for_log("these grains are left out: 'big'");
    fleet.natron(&["-G", "role:web", "test.ping"]).ok();
    fleet.state("app.sls", "app: test.nop");
    fleet.natron(&["web1", "state.apply", "app"]).exits(1).has("left out: 'big'");

    fleet.natron(&["web1", "grains.append", "big", "more"]).exits(1).has("is not loaded");
    fleet.natron(&["web1", "grains.delkey", "big"]).ok();
    fleet.natron(&["web1", "state.apply", "app"]).ok();
}

#[test]
#[ignore = "needs python3"]
fn grains_of_the_tree_that_are_lost_or_too_large_stop_runs() {
    let fleet = Fleet::with(&["web1"]);
    let set_function = |body: &str| fleet.state("_grains/rack.py", &format!("def find():\n    {body}\n"));
    let apply = || fleet.natron(&["web1", "state.apply", "app"]);
    fleet.state(
        "app.sls",
        "{{ grains.host_dir }}/rack:\n  file.managed:\n    - contents: {{ grains.get('rack', 'none') }}",
    );

    set_function("import not_installed_yet");
    apply().ok();
    set_function("return {'rack': 'r1'}");
    apply().ok();
    for (body, reason) in [
        ("raise OSError('no sensor')", "OSError: no sensor"),
        ("return (", "could not be loaded"),
        ("import os; os._exit(3)", "rack.find"),
        ("return {'rack': 'x' * 5_000_000}", "left out: 'rack'"),
    ] {
        set_function(body);
        apply().exits(1).has(reason);
        assert_eq!(fleet.natron_json(&["web1", "test.ping"]), json!({"web1": true}));
    }
    assert_eq!(fleet.minion("web1").host_file("rack"), "r1\n");
    set_function("return {'rack': 'r2'}");
    apply().ok();
}
