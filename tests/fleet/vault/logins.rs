//! Logging in, staying logged in, and who gets a token.

use super::server::{ROOT_TOKEN, Vault};
use super::{Site, assert_not_kept, site};
use crate::harness::{Fleet, json, read, wait_until};

#[test]
#[ignore = "needs vault"]
fn an_approle_logs_in_again_when_its_token_is_revoked() {
    let Site { fleet, vault, .. } = site(&["web1", "solo"]);
    vault.put("shared", json!({"motto": "swordfish"}));
    vault.post("sys/auth/machines", json!({"type": "approle"}));
    let login = |role: &str, policy: &str| {
        let path = format!("auth/machines/role/{role}");
        vault.post(&path, json!({"token_policies": [policy]}));
        let role_id = vault.get(&format!("{path}/role-id"))["role_id"].take();
        let secret_id = vault.post(&format!("{path}/secret-id"), json!({}))["data"]["secret_id"].take();
        let auth =
            json!({"method": "approle", "approle_mount": "machines", "role_id": role_id, "secret_id": secret_id});
        (auth, secret_id.as_str().unwrap().to_owned())
    };
    let (masters, masters_secret) = login("master", "master");
    let (own, own_secret) = login("solo", "saltstack/minions");
    let own = json!({"vault": {"config_location": "local", "url": vault.url, "auth": own}});
    fleet.master.configure(&json!({"vault": {"auth": masters}}).to_string());
    let fleet = fleet.minion_config("solo", &own.to_string());
    let fleet = fleet.minion_config("solo", "greeting: sdb://safe/secret/shared/motto").start();
    let read = || fleet.natron_json(&["*", "vault.read_secret", "secret/shared", "motto"]);

    assert_eq!(read(), json!({"solo": "swordfish", "web1": "swordfish"}));
    vault.post("sys/leases/revoke-prefix/auth/machines/login", json!({"sync": true}));
    assert_eq!(read(), json!({"solo": "swordfish", "web1": "swordfish"}));
    fleet.natron(&["solo", "vault.query", "GET", "auth/token/lookup-self"]).ok().has("auth/machines/login");
    fleet.natron(&["solo", "config.option", "greeting"]).ok().has("swordfish");
    fleet.natron(&["solo", "config.get", "vault"]).ok();
    assert_not_kept(&fleet, &["web1", "solo"], &[&masters_secret, &own_secret, "swordfish"]);
}

#[test]
#[ignore = "needs vault"]
fn an_idle_master_renews_its_token() {
    let Site { fleet, vault, .. } = site(&[]);
    let token = vault.token(json!({"policies": ["master"], "period": "24s"}));
    let _fleet = fleet.master_config(&format!("vault: {{auth: {{token: {token}}}}}")).start();
    wait_until("the token is renewed", || {
        vault.post("auth/token/lookup", json!({"token": token}))["data"].get("last_renewal").is_some()
    });
}

#[test]
#[ignore = "needs vault"]
fn the_master_decides_who_gets_which_token() {
    let vault = Vault::start();
    vault.policy("saltstack/minions", &["secret/*"]);
    vault.put("a", json!({"motto": "swordfish"}));
    let flat = format!(
        "vault:\n  url: {}\n  auth: {{method: token, token: {ROOT_TOKEN}, uses: 5, ttl: 90}}\n  \
         policies: [saltstack/minions, '{{minion}}']\npeer_run: {{'web1|root': [vault.generate_token]}}",
        vault.url
    );
    let fleet = Fleet::plan(&["web1", "db1", "root"]).master_config(&flat);
    let fleet = fleet.minion_config("web1", "vault: {issue_params: {num_uses: 9}}").start();
    let look_up = |id| fleet.natron(&["--out=json", "--static", id, "vault.query", "GET", "auth/token/lookup-self"]);
    let limits = || {
        let own = look_up("web1").ok().lacks(ROOT_TOKEN).json()["web1"]["data"].take();
        json!([own["num_uses"], own["explicit_max_ttl"]])
    };
    let tokens = vault.accessors().len();
    fleet.natron(&["web1", "vault.read_secret", "secret/a"]).ok().has("swordfish");
    assert_eq!(vault.accessors().len(), tokens);
    assert_eq!(limits(), json!([4, 90]));
    look_up("db1").exits(1).has("`peer_run` does not allow it vault.get_config");
    look_up("root").exits(1).has("no minion may have the policy 'root'");
    fleet.natron(&["web1", "publish.runner", "vault.get_config"]).ok().lacks(ROOT_TOKEN);

    let change = |yaml| {
        fleet.master.configure(yaml);
        fleet.master.restart();
        fleet.wait_up(&["web1"]);
    };
    change("vault: {issue: {allow_minion_override_params: true, wrap: false}}");
    assert_eq!(limits(), json!([8, 90]));
    change("vault: {issue: {block_minion_requests: true}}");
    look_up("web1").exits(1).has("block_minion_requests");
    assert_not_kept(&fleet, &["web1", "db1", "root"], &[ROOT_TOKEN, "hvs."]);
}

#[test]
#[ignore = "needs vault"]
fn a_certificate_is_checked_unless_that_is_turned_off() {
    let vault = Vault::start_with_tls();
    let fleet = Fleet::plan(&["solo"]);
    let solo = fleet.minion("solo");
    let config = json!({"server": {"url": vault.url}, "auth": {"token": ROOT_TOKEN}, "client": {"max_retries": 0}});
    solo.configure(&json!({"vault": config}).to_string());
    let write = || fleet.call("solo", &["--local", "vault.write_secret", "secret/solo", "motto=swordfish"]);
    write().exits(1).has("cannot reach Vault").has("certificate");
    for verify in [json!(vault.authority()), json!(read(&vault.authority())), json!(false)] {
        solo.configure(&json!({"vault": {"server": {"verify": verify}}}).to_string());
        write().ok();
    }
    solo.configure(&format!("pillar_roots: {{base: [{}]}}", fleet.path("pillar").display()));
    solo.configure("ext_pillar: [vault: 'secret/{minion}']");
    assert_eq!(fleet.call_json("solo", &["--local", "pillar.items"]), json!({"motto": "swordfish"}));
}
