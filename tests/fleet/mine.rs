//! The mine, across minions.

use crate::harness::{Fleet, Json, json, wait_until};

fn get(fleet: &Fleet, asker: &str, args: &[&str]) -> Json {
    fleet.call_json(asker, &[&["mine.get"], args].concat())
}

#[test]
fn configured_functions_fill_the_mine_for_calls_templates_and_runners() {
    let fleet =
        Fleet::plan(&["web1", "db1"]).minion_config("db1", "grains: {role: db}\nmine_functions: {test.echo: [config]}");
    fleet.pillar("top.sls", "base: {'*': [mine], web1: [peers]}");
    fleet.pillar("mine.sls", "tier: {{ grains.id[:2] }}\nmine_functions: {name: [mine_function: grains.get, id]}");
    fleet.pillar(
        "peers.sls",
        "direct: {{ salt['mine.get']('db*', 'name') | json }}\n\
         by_runner: {{ salt.saltutil.runner('mine.get', tgt='role:db', fun='test.echo', tgt_type='grain') | json }}",
    );
    fleet.state("peers.sls", "{{ grains.host_dir }}/peers:\n  file.managed:\n    - contents: {{ salt['mine.get']('*', 'name') | join(' ') }}");
    let fleet = fleet.start();
    let names = json!({"db1": "db1", "web1": "web1"});
    wait_until("the mine to fill", || fleet.run_json(&["mine.get", "*", "name"]) == names);

    assert_eq!(get(&fleet, "web1", &["*", "name", "exclude_minion=True"]), json!({"db1": "db1"}));
    assert_eq!(get(&fleet, "web1", &["*", "name,test.echo"]), json!({"name": names, "test.echo": {"db1": "config"}}));
    assert_eq!(get(&fleet, "web1", &["I@tier:db and G@role:db", "name", "compound"]), json!({"db1": "db1"}));
    fleet.call("web1", &["mine.get", "I@tier:d*", "name", "compound"]).exits(1).has("only by exact values");
    let pillar = fleet.call_json("web1", &["pillar.item", "direct", "by_runner"]);
    assert_eq!(pillar, json!({"direct": {"db1": "db1"}, "by_runner": {"db1": "config"}}));
    fleet.natron(&["web1", "state.apply", "peers"]).ok();
    assert_eq!(fleet.minion("web1").host_file("peers"), "db1 web1\n");
    fleet.run(&["jobs.list_jobs"]).ok().lacks("mine.update");

    fleet.minion("db1").stop();
    fleet.master.restart();
    assert_eq!(fleet.run_json(&["mine.get", "db1", "name"]), json!({"db1": "db1"}));
    fleet.key(&["-y", "-d", "db1"]).ok();
    fleet.call("db1", &["test.ping"]).ok();
    assert_eq!(fleet.run_json(&["mine.get", "db1", "name"]), json!({}));
}

#[test]
fn a_minion_changes_only_its_own_entries_and_chooses_their_readers() {
    let fleet = Fleet::with(&["web1", "db1"]);
    fleet.pillar("top.sls", "base: {'*': [db]}");
    fleet.pillar("db.sls", "db_password: hunter22\nme: {{ grains.id }}");
    fleet.natron(&["*", "mine.send", "test.echo", "hi"]).ok();
    for (name, readers, kind) in [("by_id", "web*", "glob"), ("by_pillar", "me:web1", "pillar")] {
        let readers = format!("allow_tgt={readers}");
        let kind = format!("allow_tgt_type={kind}");
        fleet.call("db1", &["mine.send", name, "mine_function=test.ping", &readers, &kind]).ok();
        assert_eq!(
            (get(&fleet, "web1", &["*", name]), get(&fleet, "db1", &["*", name])),
            (json!({"db1": true}), json!({}))
        );
    }
    fleet.call("db1", &["mine.send", "pillar.get", "db_password"]).exits(1).has("holds a secret");
    fleet.call("db1", &["mine.update", "mine_functions=[test.pnig, test.ping]"]).exits(1).has("'test.pnig' failed");
    assert_eq!(get(&fleet, "web1", &["*", "test.ping"]), json!({"db1": true}));

    fleet.call("web1", &["mine.delete", "test.echo"]).ok();
    assert_eq!(get(&fleet, "web1", &["*", "test.echo"]), json!({"db1": "hi"}));
    fleet.call("db1", &["mine.flush"]).ok();
    assert_eq!(get(&fleet, "web1", &["*", "test.echo,by_id"]), json!({}));
}
