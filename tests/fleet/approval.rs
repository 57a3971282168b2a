//! A forged grain brings no new secret.

use crate::harness::{Fleet, json, read, write};

const PASSWORD: &str = "Zq-root-81kd";

/// `web1` has been accepted with `role: web`. Pillar gives `role: db` a password through the top file, and `tier: gold`
/// a token through Jinja.
fn site(master_config: &str) -> Fleet {
    let fleet = Fleet::plan(&["web1"]).master_config(master_config);
    write(&fleet.minion("web1").dir.join("grains"), "role: web\n");
    fleet.pillar("top.sls", "base:\n  '*': [common]\n  'G@role:db or G@roles:db': [db]\n");
    fleet.pillar("db.sls", &format!("db: {{root_password: {PASSWORD}}}"));
    let common = "own_password: Zq-own-5520\nrack: {{ grains.get('rack', 0) }}\n\
                  {% if grains.get('tier') == 'gold' %}api_token: Zq-gold-77{% endif %}\n";
    fleet.pillar("common.sls", common);
    fleet.start()
}

/// As whoever has broken into the minion would.
fn claim(fleet: &Fleet, grains: &str) {
    write(&fleet.minion("web1").dir.join("grains"), grains);
    fleet.natron(&["web1", "saltutil.refresh_grains"]).ok();
}

#[track_caller]
fn assert_refused(fleet: &Fleet, grain: &str) {
    let refusal = format!("its grain '{grain}', and that would give it new secrets");
    fleet.natron(&["web1", "pillar.items"]).exits(1).has(&refusal).has("natron-run pillar.approve web1").lacks("Zq-");
}

#[track_caller]
fn assert_has_password(fleet: &Fleet) {
    assert_eq!(fleet.natron_json(&["web1", "pillar.get", "db:root_password"]), json!({"web1": PASSWORD}));
}

#[test]
fn a_claim_that_would_bring_a_secret_waits_for_approval_and_any_other_does_not() {
    let fleet = site("{}");
    claim(&fleet, "{role: cache, rack: 7}");
    assert_eq!(fleet.natron_json(&["web1", "pillar.get", "rack"]), json!({"web1": 7}));
    claim(&fleet, "{role: web, rack: 7, tier: gold}");
    assert_refused(&fleet, "tier");
    claim(&fleet, "{role: db, rack: 7}");
    assert_refused(&fleet, "role");

    fleet.state("top.sls", "base: {'*': [a]}");
    fleet.state("a.sls", "{{ pillar | json | length }}: test.nop");
    for function in [&["pillar.items"][..], &["pillar.explain", "db"], &["state.show_highstate"], &["config.get", "db"]]
    {
        fleet.call("web1", function).exits(1).has("'role'").lacks(PASSWORD);
    }
    fleet.run(&["pillar.show_pillar", "web1"]).exits(1).has("'role'").lacks(PASSWORD);
    fleet.run(&["fleet.check"]).exits(1).has("pillar.approve web1");
    fleet.master.restart();
    fleet.wait_up(&["web1"]);
    assert_refused(&fleet, "role");

    let shown = fleet.run_json(&["pillar.approve", "web1", "test=True"]);
    assert_eq!(shown["web1"]["role"], json!({"old": "web", "new": "db"}));
    assert_refused(&fleet, "role");
    assert_eq!(fleet.run_json(&["pillar.approve", "web1"]), shown);
    assert_has_password(&fleet);
    fleet.run(&["pillar.approve", "nobody"]).exits(1);
}

#[test]
fn what_the_master_orders_needs_no_approval_and_the_old_grain_loses_its_own() {
    let fleet = site("{}");
    fleet.state("db.sls", "role: {grains.present: [value: db]}");
    fleet.state("roles.sls", "roles: {grains.list_present: [value: [db]]}");
    fleet.state("module.sls", "set: {module.run: [grains.setval: [role, db]]}");
    fleet.state("jinja.sls", "{% do salt['grains.setval']('role', 'db') %}a: test.nop");
    let orders: [&[&str]; 7] = [
        &["grains.setval", "role", "db"],
        &["grains.append", "roles", "db"],
        &["state.single", "grains.present", "role", "value=db"],
        &["state.apply", "db"],
        &["state.sls", "roles"],
        &["state.apply", "module"],
        &["state.apply", "jinja"],
    ];
    for order in orders {
        fleet.natron(&[&["web1"], order].concat()).ok();
        assert_has_password(&fleet);
        fleet.natron(&["web1", "grains.setvals", "{role: web, roles: []}"]).ok();
    }
    claim(&fleet, "role: db");
    assert_refused(&fleet, "role");

    claim(&fleet, "role: web");
    fleet.state("top.sls", "base: {web1: [db]}");
    fleet.call("web1", &["state.apply"]).ok();
    assert_has_password(&fleet);
}

#[test]
fn a_minion_cannot_have_its_claim_ordered() {
    let fleet = site("{}");
    fleet.state("db.sls", "role: {grains.present: [value: db]}");
    fleet.state("wish.sls", "role: {grains.present: [value: {{ pillar.get('wish', grains.get('wish', 'web')) }}]}");
    fleet.state("top.sls", "base: {'*': [wish]}");
    let attempts: [&[&str]; 4] = [
        &["grains.setval", "role", "db"],
        &["state.single", "grains.present", "role", "value=db"],
        &["state.apply", "db"],
        &["state.apply", "pillar={wish: db}"],
    ];
    for attempt in attempts {
        fleet.call("web1", attempt).ok();
        assert_refused(&fleet, "role");
        fleet.call("web1", &["--local", "grains.setval", "role", "web"]).ok();
    }
    claim(&fleet, "{role: web, wish: db}");
    fleet.natron(&["web1", "state.apply"]).ok();
    assert_refused(&fleet, "role");

    claim(&fleet, "role: web");
    fleet.natron(&["web1", "state.apply", "db", "test=True"]).ok();
    fleet.state("guarded.sls", "role: {grains.present: [value: db, onlyif: 'false']}");
    fleet.natron(&["web1", "state.apply", "guarded"]).ok();
    // An order about one grain covers no other.
    write(&fleet.minion("web1").dir.join("grains"), "role: db");
    fleet.natron(&["web1", "grains.setval", "rack", "3"]).ok();
    assert_refused(&fleet, "role");
}

#[test]
fn the_grains_of_a_refused_call_can_be_approved_and_a_new_key_starts_afresh() {
    let fleet = site("{}");
    let minion = fleet.minion("web1");
    write(&minion.dir.join("grains"), "role: db");
    fleet.call("web1", &["pillar.items"]).exits(1).has("pillar.approve web1");
    fleet.run(&["pillar.approve", "web1"]).ok().has("role");
    fleet.call("web1", &["pillar.items"]).ok().has(PASSWORD);

    minion.stop();
    fleet.key(&["-y", "-d", "web1"]).ok();
    write(&minion.dir.join("grains"), "{role: web, tier: gold}");
    minion.start();
    fleet.wait_up(&["web1"]);
    fleet.natron(&["web1", "pillar.items"]).ok().has("Zq-gold-77");
    claim(&fleet, "{role: db, tier: gold}");
    assert_refused(&fleet, "role");
}

#[test]
fn a_secret_that_is_made_anew_each_time_is_not_taken_for_a_new_one() {
    let fleet = site("{}");
    let runs = fleet.path("runs");
    let command = format!("echo >> {}; head -c 12 /dev/urandom | base64", runs.display());
    let pillar = format!(
        "a_password: '{{{{ salt['cmd.shell']('{command}') }}}}'\nb_password: x{{{{ salt['random.get_str'](20, punctuation=False) }}}}"
    );
    claim(&fleet, "{role: web, rack: 7}");
    fleet.pillar("common.sls", &pillar);
    fleet.call("web1", &["pillar.items"]).ok().has("a_password");
    assert_eq!(read(&runs), "\n");
}

#[test]
fn secret_arguments_do_not_go_to_a_target_by_an_unapproved_grain() {
    let fleet = site("{}");
    claim(&fleet, "role: db");
    fleet
        .natron(&["-G", "role:db", "test.arg", "password=Zq-given-31"])
        .exits(1)
        .has("pillar.approve web1")
        .lacks("Zq-");
    fleet.natron(&["-G", "role:db", "test.arg", "port=5432"]).ok();
    fleet.pillar("top.sls", "base: {'*': [role]}");
    fleet.pillar("role.sls", "{role: {{ grains.role }}, site: ams}");
    fleet.natron(&["-I", "role:db", "test.arg", "password=Zq-given-31"]).exits(1).has("pillar.approve web1");
    fleet.natron(&["-I", "site:ams", "test.arg", "password=Zq-given-31"]).ok();
    fleet.natron(&["-C", "G@role:db or web1", "test.arg", "password=Zq-given-31"]).ok().has("Zq-given-31");
}

#[test]
fn grains_are_trusted_if_the_config_says_so_outright() {
    let fleet = site("pillar_grain_matching: true");
    claim(&fleet, "role: db");
    assert_has_password(&fleet);
}

#[test]
fn a_secret_grain_stays_out_of_the_store_and_still_needs_approval() {
    let fleet = site("{}");
    fleet.pillar("common.sls", "{% if grains.get('vault') %}db_password: {{ grains.vault.token[::-1] }}{% endif %}");
    fleet.natron(&["web1", "grains.setval", "vault", "{token: Zq-first-9917}"]).ok();
    fleet.natron(&["web1", "pillar.items"]).ok().has("7199-tsrif-qZ");
    claim(&fleet, "{role: web, vault: {token: Zq-second-4406}}");
    assert_refused(&fleet, "vault");
    fleet.run(&["pillar.approve", "web1"]).ok().has("vault").lacks("Zq-");
    fleet.natron(&["web1", "pillar.items"]).ok().has("6044-dnoces-qZ");
    assert_eq!([fleet.master.files_holding("Zq-first"), fleet.master.files_holding("Zq-second")].concat(), [""; 0]);
}
