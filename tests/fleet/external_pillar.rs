//! `file_tree`, `stack` and `nodegroups` on a master, where each minion must get only its own.

use crate::harness::{Fleet, json, write};

const NODEGROUPS: &str = "nodegroups: {web: 'web*', db: 'G@role:db', gold: 'I@tier:gold'}";

fn with_source(ids: &[&str], source: &str) -> Fleet {
    let fleet = Fleet::plan(ids);
    let source = source.replace("ROOT", fleet.path("pillar").to_str().unwrap());
    fleet.pillar("top.sls", "base:\n  web1: [gold]\n");
    fleet.pillar("gold.sls", "tier: gold\n");
    fleet.master_config(NODEGROUPS).master_config(&format!("ext_pillar: [{source}]"))
}

#[test]
fn file_tree_and_nodegroups_give_each_minion_its_own() {
    let fleet = with_source(&["db1", "web1", "web2"], "{nodegroups: {pillar_name: in}}, {file_tree: {root_dir: ROOT}}");
    let fleet = fleet.minion_config("db1", "grains: {role: db}").start();
    fleet.pillar("hosts/web1/app/name", "one\n");
    fleet.pillar("nodegroups/web/app/name", "any\n");
    fleet.pillar("nodegroups/gold/app/extra", "more\n");
    fleet.pillar("nodegroups/db/db_password", "s3cret-of-db\n");
    let expected = json!({
        "db1": {"in": ["db"], "db_password": "s3cret-of-db"},
        "web1": {"tier": "gold", "in": ["web", "gold"], "app": {"extra": "more", "name": "one"}},
        "web2": {"in": ["web"], "app": {"name": "any"}},
    });
    assert_eq!(fleet.natron_json(&["*", "pillar.items"]), expected);

    // The files are read for each job, and a minion's own `pillar=` joins no nodegroup.
    fleet.pillar("nodegroups/web/app/name", "edited\n");
    let claimed = fleet.call_json("web2", &["pillar.items", "pillar={tier: gold}"]);
    assert_eq!(claimed, json!({"tier": "gold", "in": ["web"], "app": {"name": "edited"}}));
    fleet
        .run(&["fleet.check", "db1"])
        .has("'N@db' matches by grain and hands out secrets: db_password")
        .lacks("s3cret");
}

#[test]
fn pillar_grain_matching_forbids_a_nodegroup_of_grains() {
    let fleet = with_source(&["web1"], "{nodegroups: {}}").master_config("pillar_grain_matching: false").start();
    fleet.natron(&["web1", "pillar.items"]).exits(1).has("the nodegroup 'db' matches by grain");
}

#[test]
fn a_minion_cannot_write_its_way_to_other_files_of_a_stack() {
    let fleet = with_source(&["web1"], "{stack: ROOT/stack.cfg}").start();
    let listed = "roles/{{ __grains__.role | lower }}.yml\n{{ __salt__['grains.get']('site') }}.yml\n";
    let split = "{% for role in __grains__.get('more', '').split(',') %}roles/{{ role }}.yml\n{% endfor %}";
    fleet.pillar("stack.cfg", &format!("{listed}{split}minions/{{{{ minion_id }}}}.yml\n{{{{ pillar.extra }}}}\n"));
    fleet.pillar("roles/web/front.yml", "role: front\n");
    fleet.pillar("roles/db.yml", "theirs: of-the-role\n");
    fleet.pillar("minions/db1.yml", "theirs: of-db1\n");
    fleet.pillar("minions/web1.yml", "own: true\n{% include 'parts/' ~ __grains__.part ignore missing %}\n");
    let with_grains = |grains: &str| {
        write(&fleet.minion("web1").dir.join("grains"), grains);
        fleet.natron(&["web1", "saltutil.refresh_grains"]);
        fleet.natron(&["web1", "pillar.items", "pillar={extra: minions/db1.yml}"]).lacks("theirs")
    };
    with_grains("role: Web/Front").ok().has("front").has("own");
    with_grains("more: 'web/front,none'").ok().has("front");
    with_grains("role: '*'").ok().has("own");
    with_grains("site: minions/db1").ok().has("own");
    with_grains("part: ../minions/db1.yml").ok().has("own");
    with_grains("role: ../minions/db1").exits(1).has("has '..'");
    with_grains(r#"role: "X\nMINIONS/DB1""#).exits(1).has("would add items");
    fleet.pillar("stack.cfg", "['roles/{{ __grains__.role }}.yml']\n");
    fleet.pillar("other.yml", "theirs: at-the-top\n");
    with_grains(r#"role: "x', 'other""#).exits(1).has("would add items");
}

#[test]
fn fleet_diff_reads_a_stack_from_the_proposed_folder() {
    let fleet = with_source(&["web1"], "{stack: ROOT/stack.cfg}").start();
    fleet.state("top.sls", "base:\n  '*': [app]\n");
    fleet.state("app.sls", "app:\n  test.nop:\n    - name: port-{{ pillar.port }}\n");
    for (folder, port) in [("pillar", 80), ("next/pillar", 8080)] {
        write(&fleet.path(folder).join("stack.cfg"), "core.yml\n");
        write(&fleet.path(folder).join("core.yml"), &format!("port: {port}\n"));
    }
    fleet.run(&["fleet.diff", fleet.path("next").to_str().unwrap()]).ok().has("port-80 -> port-8080");
    fleet.pillar("core.yml", "db_password: s3cret-in-stack\nport: [\n");
    fleet.natron(&["web1", "pillar.items"]).exits(1).has("core.yml:").lacks("s3cret");
}
