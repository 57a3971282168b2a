//! The master gives one minion's compile to another only where it would have come out the same.

use crate::harness::{Fleet, json};

const IDS: [&str; 3] = ["db1", "web1", "web2"];

/// One minion at a time, so that each finds what the last one left.
fn names(fleet: &Fleet) -> Vec<String> {
    let name = |id| fleet.natron_json(&[id, "state.show_lowstate"])[id][0]["name"].as_str().unwrap().to_owned();
    IDS.map(name).to_vec()
}

fn write_state(fleet: &Fleet, name: &str) {
    fleet.state("app.sls", &format!("app:\n  test.nop:\n    - name: {name}\n"));
}

#[test]
fn minions_share_a_compile_only_while_their_answers_and_the_tree_agree() {
    let fleet = Fleet::plan(&IDS).master_config("log_level: debug");
    fleet.state("top.sls", "base:\n  '*': [app]\n");
    fleet.pillar("top.sls", "base:\n  '*': [own]\n  'web*': [web]\n");
    fleet.pillar("own.sls", "token: of-{{ grains.id }}\n");
    fleet.pillar("web.sls", "port: 80\n");
    write_state(&fleet, "port-{{ pillar.get('port', 1) }}");
    let fleet = fleet.start();
    assert_eq!(names(&fleet), ["port-1", "port-80", "port-80"]);
    let log = fleet.master.log();
    let reused = IDS.map(|id| log.contains(&format!("reused states for {id}")));
    assert_eq!(reused, [false, false, true], "{log}");

    fleet.pillar("web.sls", "port: 8080\n");
    assert_eq!(names(&fleet), ["port-1", "port-8080", "port-8080"]);
    write_state(&fleet, "{{ pillar.token }}");
    assert_eq!(names(&fleet), ["of-db1", "of-web1", "of-web2"]);
    let tokens = fleet.natron_json(&["*", "pillar.get", "token"]);
    assert_eq!(tokens, json!({"db1": "of-db1", "web1": "of-web1", "web2": "of-web2"}));
}

#[test]
fn a_template_that_logs_or_draws_lots_runs_for_every_minion() {
    let fleet = Fleet::with(&IDS);
    fleet.state("top.sls", "base:\n  '*': [app]\n");
    write_state(&fleet, "{% do salt['log.warning']('mind ' ~ 'the gap') %}same");
    assert_eq!(names(&fleet), ["same"; 3]);
    assert_eq!(fleet.master.log().matches("mind the gap").count(), 3);

    write_state(&fleet, "x{{ salt['random.get_str'](32, punctuation=False) }}");
    let drawn = names(&fleet);
    assert!(drawn[0] != drawn[1] && drawn[1] != drawn[2], "{drawn:?}");
}
