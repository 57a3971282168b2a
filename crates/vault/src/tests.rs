//! What can be told without a server. `tests/fleet/vault` has the rest.

use natron_value::{Map, yaml};

use crate::functions::paths_for;
use crate::{Rules, Subject, check};

fn data(text: &str) -> Map {
    yaml::load(text).unwrap().as_map().cloned().unwrap()
}

fn subject(minion: &str, facts: &str) -> Subject {
    Subject { minion: minion.to_owned(), grains: data(facts), pillar: data(facts), jid: None }
}

fn urls(pattern: &str, subject: &Subject) -> Result<Vec<String>, String> {
    Ok(paths_for(pattern, subject)?.iter().map(|path| path.for_action("kv/", "data").unwrap().for_url()).collect())
}

#[test]
fn lists_multiply_and_their_items_are_never_patterns() {
    let web = subject("web1", "{roles: [a, '{minion}'], site: {zones: {x: 1, y/z: 2}}}");
    let found = urls("kv/{pillar[roles]}/{pillar[site][zones]}", &web).unwrap();
    assert_eq!(found, ["kv/data/a/x", "kv/data/a/y/z", "kv/data/%7Bminion%7D/x", "kv/data/%7Bminion%7D/y/z"]);
    assert_eq!(urls("/kv/data/{{{minion}}}-{pillar[roles][0]}", &web).unwrap(), ["kv/data/%7Bweb1%7D-a"]);
    assert_eq!(urls("kv/{pillar[unset]}", &web).unwrap(), [""; 0]);
    let many = subject("web1", &format!("{{a: {0:?}, b: {0:?}}}", Vec::from_iter(0..20)));
    assert!(urls("kv/{pillar[a]}/{pillar[b]}", &many).unwrap_err().contains("limit of 256"));
}

#[test]
fn no_value_leaves_its_place_in_a_path() {
    for id in ["..", ".", "", "a/b", "a\nb"] {
        assert!(urls("kv/{minion}/app", &subject(id, "{}")).is_err(), "{id}");
    }
    for role in ["../db1", "/", "a//b", ""] {
        assert!(urls("kv/roles/{pillar[role]}", &subject("web1", &format!("role: '{role}'"))).is_err(), "{role}");
    }
    assert_eq!(urls("kv/{minion}/app", &subject("data", "{}")).unwrap(), ["kv/data/data/app"]);
    for pattern in ["kv/{grains[role]}", "kv/{minion", "kv/}", "kv/{pillar}", "kv/{minion.upper}"] {
        assert!(urls(pattern, &subject("web1", "{}")).is_err(), "{pattern}");
    }
}

#[test]
fn no_value_makes_a_policy_into_another() {
    let rules = Rules::of(&data("vault: {policies: ['m/{minion}', '{grains[role]}']}")).unwrap();
    let policies = |id, facts| rules.entitle(&subject(id, facts)).map(|entitlement| entitlement.policies);
    assert_eq!(policies("Web1", "role: [db]").unwrap(), ["m/web1", "db"]);
    for (id, facts) in [("web1 ", "{}"), ("a,b", "{}"), ("\u{212a}1", "{}"), ("a", "role: m/db1"), ("a", "role: ROOT")]
    {
        assert!(policies(id, facts).is_err(), "{id} {facts}");
    }
}

#[test]
fn a_wrong_setting_is_named_and_not_quoted() {
    let error = |rest: &str| check(&data(&format!("vault: {{url: 'https://127.0.0.1', {rest}}}"))).unwrap_err();
    assert_eq!(error("auth: {token: [Zq]}"), "the config's 'vault:auth:token' must be text");
    assert_eq!(error("auth: {token: Zq, tokn: Zq}"), "the config's 'vault:auth:tokn' is not a setting");
    assert_eq!(error("auth: {method: approle}"), "the config's 'vault:auth:role_id' is not set");
    assert!(error("auth: {token: Zq}, verify: 'no'").contains("'vault:server:verify' must be"));
    assert!(error("auth: {token: Zq, uses: -1}").contains("'vault:issue:token:params:num_uses' must be"));
}
