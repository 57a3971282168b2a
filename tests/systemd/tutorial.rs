//! "Your first site", with the very commands that its page shows.

use crate::host::{Image, TestHost};
use crate::packages::DEBS;

const BOSS: &str = "10.45.6.1";
const WEB: &str = "10.45.6.2";
const PASSWORD: &str = "correct-horse-battery";

/// The hosts have no curl.
const CURL: &str = r#"curl() { busybox wget -qO- --header "Authorization: Basic $(printf %s "$2" | base64)" "$3"; }"#;

#[test]
#[ignore = "needs root and the test host image; see .ci/build-test-host"]
fn two_empty_hosts_become_a_web_server_with_a_secret() {
    let page = include_str!("../../docs/first-site.md");
    let page = page.replace("boss.example.com", BOSS).replace("web1.example.com", WEB);
    let page = page.replace("apt-get install", "apt-get install -y");
    let blocks: Vec<_> = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    let [install_master, install_minion, accept, pillar, states, apply, undo] = blocks[..] else {
        panic!("{blocks:?}")
    };
    let [boss, web] = ["boss", "web1"].map(|name| TestHost::boot_bare(Image::Servers, name, &DEBS, "/debs"));
    TestHost::connect([(&boss, BOSS), (&web, WEB)]);
    let type_in = |host: &TestHost, block: &str| host.sh(&format!("{CURL}\ncd /debs/1\n{block}"));
    let last_word = |output: String| output.split_whitespace().last().unwrap().to_owned();

    let masters_finger = last_word(type_in(&boss, install_master));
    let minions_finger = last_word(type_in(&web, &install_minion.replace("THE FINGERPRINT", &masters_finger)));
    boss.wait_until("natron-key -l unaccepted | grep web1");
    assert!(type_in(&boss, accept).contains(&minions_finger));
    type_in(&boss, pillar);
    type_in(&boss, states);
    let applied = type_in(&boss, apply);
    assert!(applied.ends_with("Hello from web1") && !applied.contains(PASSWORD), "{applied}");
    assert!(!boss.sh("natron web1 state.apply").contains("changed="));
    assert!(!boss.attempt(&format!("{CURL}; curl -u staff:wrong http://{WEB}/")).status.success());

    // The last command fails, since the minion is held.
    let undone = type_in(&boss, &format!("{} || true", undo.trim_end()));
    assert!(undone.contains("+Goodbye from web1") && undone.contains("held"), "{undone}");
    assert_eq!(web.sh("cat /var/www/html/index.html"), "Hello from web1");
    assert_eq!(
        boss.sh(&format!("(journalctl; cat /var/lib/natron/master/store.*) | grep -ac {PASSWORD} || true")),
        "0"
    );
}
