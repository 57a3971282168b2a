//! Vault in pillar.

use nix::sys::signal::Signal;

use super::{Site, assert_not_kept, site};
use crate::events::Watcher;
use crate::harness::{json, write};

#[test]
#[ignore = "needs vault"]
fn each_minion_gets_its_own_paths_merged_in_order() {
    let Site { fleet, vault, .. } = site(&["web1", "web2"]);
    vault.put("minions/web1", json!({"db": {"login": "Zq-one"}}));
    vault.put("shared/a", json!({"ports": [1], "from": "a"}));
    vault.put("shared/b", json!({"ports": [2], "from": "b"}));
    vault.post("old/web1/app", json!({"motto": "sécond"}));
    fleet.pillar("top.sls", "base: {'*': [site]}");
    fleet.pillar("site.sls", "db: {port: 5432}\nroles: [a, b, none]");
    let fleet = fleet.master_config(
        "ext_pillar:\n- vault: path=secret/minions/{minion}\n- vault: old/{minion}/app\n\
         - vault: {path: 'secret/shared/{pillar[roles]}', nesting_key: joined, merge_lists: true}\n\
         - vault: {conf: 'path=secret/data/shared/{pillar[roles]}', nesting_key: last, merge_strategy: overwrite}\n\
         - vault: secret/shared/{pillar[unset]}",
    );
    let fleet = fleet.start();
    let for_all = json!({
        "db": {"port": 5432}, "roles": ["a", "b", "none"],
        "joined": {"ports": [1, 2], "from": "b"}, "last": {"ports": [2], "from": "b"},
    });
    let mut for_first = for_all.clone();
    for_first["db"]["login"] = json!("Zq-one");
    for_first["motto"] = json!("sécond");
    assert_eq!(fleet.natron_json(&["*", "pillar.items"]), json!({"web1": for_first, "web2": for_all}));
    assert_eq!(fleet.call_json("web2", &["pillar.get", "last:from", "pillar={roles: [a]}"]), json!("b"));
    fleet.natron(&["web1", "pillar.explain", "db:login"]).ok().has("ext_pillar vault").lacks("Zq-one");
    fleet.run(&["fleet.check"]).lacks("Vault").lacks("Pillar failed");

    // A template of pillar has the minion's policies too.
    fleet.pillar("site.sls", "taken: {{ salt['vault.read_secret']('secret/minions/web1', 'db').login }}");
    fleet.natron(&["web1", "pillar.get", "taken"]).ok().has("Zq-one");
    fleet.natron(&["web2", "pillar.items"]).exits(1).has("Vault denies access").lacks("Zq-one");
}

#[test]
#[ignore = "needs vault"]
fn values_are_secrets_however_they_arrive_and_whatever_is_made_of_them() {
    let Site { fleet, vault, token } = site(&["web1"]);
    vault.put("minions/web1", json!({"motto": "swordfish"}));
    vault.put("minions/web1/more", json!({"a": "marlinspike", "b": "halyard", "c": "binnacle", "d": "taffrail"}));
    vault.put("master/site", json!({"word": "bowsprit", "other": "capstan"}));
    fleet.pillar("top.sls", "base: {'*': [site]}");
    fleet.pillar(
        "site.sls",
        "{% set read = salt['vault.read_secret']('secret/minions/web1/more', 'a') %}{% do salt['log.error'](read) %}\
         loud: {{ read | upper }}\nconfigured: {{ salt['config.get']('greeting') }}\n\
         settings: {{ opts.vault | json }}",
    );
    fleet.state("conf.j2", "{{ salt['sdb.get']('sdb://safe/secret/minions/web1/more/c') | base64_encode }}");
    fleet.state(
        "app.sls",
        "{% set read = salt['vault.read_secret']('secret/minions/web1/more').b %}\
         {% do salt['log.error']('logged ' ~ read ~ ' ' ~ read | upper) %}\
         {% set all = [pillar.motto, pillar.loud, pillar.configured, read, read | upper, salt['config.get']('lazy')] %}\
         {{ grains.host_dir }}/inline:\n  file.managed:\n    - contents: is {{ all | join(' ') }}\n\
         {{ grains.host_dir }}/rendered:\n  file.managed:\n    - source: salt://conf.j2\n    - template: jinja\n\
         say:\n  cmd.run:\n    - name: echo {{ all | join(' ') }}\n    - fire_event: true\n",
    );
    fleet.state("broken.sls", "{{ salt['vault.read_secret']('secret/minions/web1/more', 'b') | upper }}: [");
    let read = "salt['vault.read_secret']('secret/master/site', 'other')";
    fleet.state("orch.sls", &format!("say:\n  cmd.run:\n    - name: echo {{{{ {read} }}}} {{{{ {read} | upper }}}}"));
    let fleet = fleet.master_config("ext_pillar: [vault: 'secret/minions/{minion}']");
    let fleet = fleet.master_config("greeting: sdb://safe/secret/master/site/word");
    let fleet = fleet.minion_config("web1", "lazy: sdb://safe/secret/minions/web1/more?d").start();
    // The master's own pillar, for the orchestration, reads the same paths.
    vault.policy("saltstack/minions", &["secret/data/minions/*"]);
    let watcher = Watcher::start(&fleet);
    let web1 = fleet.minion("web1");
    ["inline", "rendered"].iter().for_each(|name| write(&web1.host_path(name), "before\n"));

    let outputs = [
        fleet.natron(&["web1", "state.apply", "app"]).ok().has("+is **********"),
        fleet.call("web1", &["state.apply", "app"]).ok(),
        fleet.natron(&["web1", "state.apply", "broken"]).exits(1),
        fleet.run(&["state.orchestrate", "orch"]).ok().has("echo **********"),
    ];
    assert_eq!(web1.host_file("inline"), "is swordfish MARLINSPIKE bowsprit halyard HALYARD taffrail\n");
    assert_eq!(web1.host_file("rendered").trim_end(), "YmlubmFjbGU=");
    fleet.natron(&["web1", "vault.read_secret", "secret/minions/web1", "motto"]).ok().has("swordfish");
    fleet.natron(&["web1", "vault.write_secret", "secret/minions/web1/new", "word=mizzenmast"]).ok();
    fleet.natron(&["web1", "sdb.set", "sdb://safe/secret/minions/web1/new/other", "spinnaker"]).ok();
    fleet.natron(&["web1", "pillar.items"]).ok().has(&vault.url).lacks(&token);
    watcher.catch_up(&fleet);

    let secrets = [
        "swordfish",
        "marlinspike",
        "MARLINSPIKE",
        "halyard",
        "HALYARD",
        "YmlubmFjbGU",
        "taffrail",
        "bowsprit",
        "capstan",
        "CAPSTAN",
        "mizzenmast",
        "spinnaker",
        "hvs.",
    ];
    let events = json!(watcher.all("*")).to_string();
    assert!(events.contains("vault.write_secret"), "{events}");
    assert!(fleet.master.log().contains("logged **********"));
    for secret in secrets {
        assert!(!events.contains(secret), "{secret} is in {events}");
    }
    for output in outputs {
        secrets.iter().fold(output, |output, secret| output.lacks(secret));
    }
    assert_not_kept(&fleet, &["web1"], &secrets);
}

#[test]
#[ignore = "needs vault"]
fn a_sealed_slow_or_absent_vault_fails_and_nothing_is_written() {
    let Site { fleet, vault, .. } = site(&["web1"]);
    vault.put("minions/web1", json!({"motto": "swordfish"}));
    fleet.state(
        "app.sls",
        "{{ grains.host_dir }}/conf:\n  file.managed:\n    - contents: {{ pillar.get('motto', 'x') }}",
    );
    let fleet = fleet.master_config("ext_pillar: [vault: 'secret/minions/{minion}']");
    let fleet = fleet.master_config("vault: {client: {read_timeout: 8, connect_timeout: 2}}").start();
    let apply = || fleet.natron(&["web1", "state.apply", "app"]);
    let assert_fails = |reason| {
        apply().exits(1).has("ext_pillar 'vault'").has(reason);
        fleet.call("web1", &["vault.read_secret", "secret/minions/web1", "default=x"]).exits(1);
        fleet.run(&["sdb.get", "sdb://safe/secret/master/a/b"]).exits(1).has(reason);
        assert_eq!(fleet.minion("web1").host_file("conf"), "swordfish\n");
    };
    apply().ok();
    vault.seal();
    assert_fails("Vault is sealed");
    vault.unseal();
    apply().ok();
    vault.policy("saltstack/web1", &["old/none"]);
    apply().exits(1).has("Vault denies access to 'secret/data/minions/web1'");
    vault.signal(Signal::SIGSTOP);
    apply().exits(1).has("did not answer in time");
    vault.signal(Signal::SIGKILL);
    assert_fails("cannot reach Vault");
}

#[test]
#[ignore = "needs vault"]
fn an_id_reaches_no_other_path_or_policy_than_its_own() {
    let Site { fleet, vault, .. } = site(&[]);
    vault.policy("saltstack/minions", &["secret/*"]);
    vault.put("db1/app", json!({"motto": "swordfish"}));
    vault.put("app", json!({"motto": "swordfish"}));
    vault.put("db%2531/app", json!({"motto": "its own"}));
    let fleet =
        fleet.master_config("vault: {policies: [saltstack/minions]}\next_pillar: [vault: 'secret/{minion}/app']");
    let fleet = fleet.start();
    let motto = |id| fleet.run_json(&["pillar.show_pillar", id])["motto"].take();
    assert_eq!(motto("db1"), json!("swordfish"));
    assert_eq!(motto("db%31"), json!("its own"));
    for id in ["data", "metadata", "db1%2Fapp?", "app#", "x%2F..%2Fdb1", "%2e%2e"] {
        assert_eq!(fleet.run(&["--out=json", "pillar.show_pillar", id]).ok().json(), json!({}), "{id}");
    }
}

#[test]
#[ignore = "needs vault"]
fn policies_follow_approved_grains_and_the_masters_pillar() {
    let Site { mut fleet, vault, .. } = site(&["web1"]);
    vault.put("roles/db", json!({"motto": "swordfish"}));
    vault.policy("saltstack/role/db", &["secret/data/roles/db"]);
    fleet.pillar("top.sls", "base: {'*': [site]}");
    fleet.pillar(
        "site.sls",
        "teams: [{{ grains.role }}-team]\nfound: {{ salt['sdb.get']('sdb://safe/secret/shared/a/b') }}",
    );
    let assign =
        "['saltstack/minions', 'saltstack/{minion}', 'saltstack/role/{grains[role]}', 'saltstack/{pillar[teams]}']";
    fleet.master.configure(&format!("worker_threads: 1\nvault: {{policies: {{assign: {assign}}}}}"));
    write(&fleet.minion("web1").dir.join("grains"), "role: web");
    fleet.add_minion("WEB1");
    fleet.master.start();
    fleet.minion("web1").start();
    fleet.wait_up(&["web1"]);
    let policies = |role: &str| {
        json!([
            "saltstack/minions",
            "saltstack/web1",
            format!("saltstack/role/{role}"),
            format!("saltstack/{role}-team")
        ])
    };
    let read = || fleet.natron(&["web1", "vault.read_secret", "secret/roles/db"]);

    write(&fleet.minion("web1").dir.join("grains"), "role: db");
    fleet.natron(&["web1", "saltutil.refresh_grains"]).ok();
    assert_eq!(fleet.run_json(&["vault.show_policies", "web1"]), policies("web"));
    read().exits(1).has("Vault denies access");
    fleet.run(&["pillar.approve", "web1"]).ok();
    assert_eq!(fleet.run_json(&["vault.show_policies", "web1"]), policies("db"));
    read().ok().has("swordfish");

    fleet.pillar("site.sls", "");
    fleet.minion("WEB1").start();
    fleet.wait_up(&["WEB1"]);
    fleet.run(&["vault.show_policies", "web1"]).exits(1).has("differs from this one only in case");
}
