//! `vault.*` and `sdb.*`, with the tokens that a master issues.

use super::{Site, site};
use crate::harness::{Json, json};

#[test]
#[ignore = "needs vault"]
fn secrets_are_written_read_patched_listed_and_deleted_in_both_versions() {
    let Site { fleet, vault, .. } = site(&["web1"]);
    let fleet = fleet.start();
    let tokens = vault.accessors().len();
    let call = |args: &[&str]| fleet.call("web1", &[&["--out=json"], args].concat()).ok().json()["local"].take();
    for folder in ["secret/minions/web1", "old/web1"] {
        let path = &format!("{folder}/my app");
        call(&["vault.write_secret", path, "user=ann", "pass=größe", "limits={low: 1, high: 2}"]);
        call(&["vault.patch_secret", path, "user=None", "limits={high: 3}"]);
        assert_eq!(call(&["vault.read_secret", path]), json!({"pass": "größe", "limits": {"low": 1, "high": 3}}));
        assert_eq!(call(&["vault.read_secret", path, "pass"]), json!("größe"));
        assert_eq!(call(&["vault.read_secret", path, "user", "default=None"]), Json::Null);
        fleet.call("web1", &["vault.read_secret", path, "user"]).exits(1).has("has no key 'user'");
        assert_eq!(call(&["vault.list_secrets", &format!("{folder}/")]), json!({"keys": ["my app"]}));
        assert_eq!(call(&["vault.delete_secret", path]), json!(true));
        assert_eq!(call(&["vault.read_secret", path, "default=gone"]), json!("gone"));
        fleet.call("web1", &["vault.read_secret", path]).exits(1).has("Vault has nothing at");
        fleet.call("web1", &["vault.patch_secret", path, "a=b"]).exits(1).has("Vault has nothing at");
    }

    let path = "secret/minions/web1/my app";
    assert_eq!(call(&["vault.read_secret", path, "user", "version=1"]), json!("ann"));
    call(&["vault.restore_secret", path]);
    assert_eq!(call(&["vault.read_secret", path, "metadata=True"])["metadata"]["version"], json!(2));
    call(&["vault.destroy_secret", path, "1"]);
    assert_eq!(call(&["vault.read_secret_meta", path])["versions"]["1"]["destroyed"], json!(true));
    call(&["vault.wipe_secret", path]);
    assert_eq!(call(&["vault.list_secrets", "secret/minions/web1", "default=[]"]), json!([]));

    fleet.call("web1", &["vault.write_secret", "secret/minions/db1", "a=b"]).exits(1).has("Vault denies access");
    fleet.call("web1", &["vault.read_secret", "nowhere/a", "default=x"]).exits(1).has("Vault denies access");
    fleet.call("web1", &["vault.read_secret", "secret/shared/../minions/db1"]).exits(1).has("is no path in Vault");
    fleet.call("web1", &["vault.policy_write", "a", "b"]).exits(1).has("'vault.policy_write' is not available");
    let own = call(&["vault.query", "GET", "auth/token/lookup-self"])["data"].take();
    assert_eq!(own["policies"], json!(["default", "saltstack/minions", "saltstack/web1"]));
    assert_eq!((&own["meta"]["saltstack-minion"], &own["explicit_max_ttl"]), (&json!("web1"), &json!(300)));
    crate::harness::wait_until("no token is left over", || vault.accessors().len() == tokens);
}

#[test]
#[ignore = "needs vault"]
fn sdb_changes_one_key_and_all_who_ask_at_once_get_one_hash() {
    let ids = ["web1", "web2", "web3", "web4"];
    let Site { fleet, vault, .. } = site(&ids);
    let fleet = fleet.minion_config("web1", "blunt: {driver: vault, patch: false}").start();
    vault.put("shared/db", json!({"user": "ann"}));
    let stored = |path: &str| vault.get(&format!("secret/data/{path}"))["data"].take();

    let hashes = fleet.natron_json(&["*", "sdb.get_or_set_hash", "sdb://safe/secret/shared/db/login", "length=20"]);
    let hash = stored("shared/db")["login"].take();
    assert_eq!(hash.as_str().unwrap().len(), 20);
    assert_eq!(ids.map(|id| &hashes[id]), [&hash; 4]);

    fleet.call("web1", &["sdb.set", "sdb://safe/secret/shared/db/port", "5432"]).ok();
    assert_eq!(fleet.call_json("web1", &["sdb.delete", "sdb://safe/secret/shared/db/login"]), json!(true));
    assert_eq!(
        fleet.call_json("web1", &["sdb.get", "sdb://safe/secret/shared/db"]),
        json!({"user": "ann", "port": 5432})
    );
    assert_eq!(fleet.call_json("web1", &["sdb.get", "sdb://safe/secret/shared/db/login"]), Json::Null);
    fleet.call("web1", &["sdb.set", "sdb://blunt/secret/shared/db/port", "1"]).ok();
    assert_eq!(stored("shared/db"), json!({"port": 1}));
    fleet.call("web1", &["sdb.set", "sdb://safe/old/web1/new/a", "b"]).ok();
    assert_eq!(vault.get("old/web1/new"), json!({"a": "b"}));

    fleet.run(&["sdb.set", "sdb://safe/secret/master/site/word", "bowsprit"]).ok();
    assert_eq!(fleet.run_json(&["sdb.get_or_set_hash", "sdb://safe/secret/master/site/word"]), json!("bowsprit"));
    fleet.call("web1", &["sdb.get", "sdb://safe/secret/master/site/word"]).exits(1).has("Vault denies access");
}
