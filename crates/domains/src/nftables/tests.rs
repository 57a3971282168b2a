//! The states against the real nft.

use fastrand::Rng;
use natron_host::Host;
use natron_model::{Call, Chunk, Functions, Verdict};
use natron_testhost::{Image, on_test_host};
use natron_value::Value;

use crate::testing::{Fate, TestMinion, Trial, chunk, pick, run};

/// nft lists most of these in other words.
const RULES: [&str; 8] = [
    "jump: accept, proto: tcp, dport: ssh, source: 10.0.0.1/8",
    "jump: accept, proto: tcp, dport: 22, source: 10.0.0.0/8",
    "jump: drop, connstate: 'new,established', if: lo, counter: true",
    "jump: reject, proto: udp, dports: '53,123,54', comment: 'a; b # c'",
    "jump: 'log prefix \"a; b\" drop', proto: tcp, sport: '1000:2000'",
    "jump: accept, icmp-type: 'echo-request,echo-reply'",
    "jump: jump web",
    "jump: accept, proto: tcp, dport: no-such-service",
];

fn nft(script: &str) -> String {
    Host::new().run_tool("nft", &[script]).unwrap()
}

fn snapshot() -> (String, Option<String>) {
    (nft("list ruleset"), std::fs::read_to_string("/etc/nftables").ok())
}

fn random_state(rng: &mut Rng, id: usize) -> Chunk {
    let rule = pick(rng, &RULES);
    // A chain that jumps to itself is a loop, which only the kernel finds.
    let chain = if rule == "jump: jump web" { "input" } else { pick(rng, &["input", "web"]) };
    let base = "table_type: filter, hook: input, priority: -5";
    let place = format!("chain: {chain}, save: {}", rng.bool());
    let (function, name, arguments) = match rng.usize(..24) {
        0..3 => ("table_present", "filter", String::new()),
        3 => ("table_absent", "filter", String::new()),
        4..10 => ("chain_present", chain, if chain == "input" { base.to_owned() } else { String::new() }),
        10 => ("chain_absent", chain, String::new()),
        11..16 => ("append", "rule", format!("{place}, {rule}")),
        16..19 => ("insert", "rule", format!("{place}, position: {}, {rule}", pick(rng, &[1, 1, 9999]))),
        19 | 20 => ("delete", "rule", format!("{place}, {rule}")),
        21 | 22 => ("set_policy", "policy", format!("{place}, policy: {}", pick(rng, &["accept", "DROP"]))),
        _ => ("flush", "all", pick(rng, &["", "chain: web", "chain: web, ignore_absence: true"]).to_owned()),
    };
    chunk(id, &format!("nftables.{function}"), name, &format!("family: inet, {arguments}"))
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn previews_foretell_runs_and_a_second_run_rests() {
    on_test_host(Image::Servers, || {
        let minion = &TestMinion::default();
        for seed in 0..40 {
            let rng = &mut Rng::with_seed(seed);
            let chunks: Vec<_> = (0..8).map(|id| random_state(rng, id)).collect();
            Trial { seed, minion, chunks: &chunks, snapshot: &snapshot }.preview_and_apply();
            let trial = Trial { seed, minion, chunks: &[random_state(rng, 0)], snapshot: &snapshot };
            trial.preview_and_apply();
            trial.check_at_rest();
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn each_rule_is_added_once_and_failures_show() {
    on_test_host(Image::Servers, || {
        let minion = &TestMinion::default();
        nft("add table ip filter; add chain ip filter input; add chain ip filter web");
        nft("add set ip filter friends { type ipv4_addr; elements = { 10.0.0.1 } }");
        let rules = RULES[..7].iter().chain(&["source: '@friends', jump: accept"]).enumerate();
        let append = |(id, rule)| chunk(id, "nftables.append", "rule", &format!("chain: input, save: true, {rule}"));
        let chunks: Vec<_> = rules.map(append).collect();
        let trial = Trial { seed: 0, minion, chunks: &chunks, snapshot: &snapshot };
        trial.preview_and_apply();
        trial.check_at_rest();
        // The first two are one rule. Four lines name the table and the chain, and close them.
        let listing = nft("list chain ip filter input");
        assert_eq!(listing.lines().count(), 7 + 4, "{listing}");

        let before = nft("list ruleset");
        nft("flush ruleset; include \"/etc/nftables\"");
        assert_eq!(nft("list ruleset"), before);

        let call = |function: &str, rule: &str| {
            minion.call(&Call::new(function).kwarg("table", "filter").kwarg("chain", "web").kwarg("rule", rule))
        };
        assert!(call("nftables.append", "accept; flush ruleset").is_err());
        let outcomes = ["append", "append", "check", "delete", "check"].map(|function| {
            let returned = call(&format!("nftables.{function}"), "tcp dport { https, 80 } accept").unwrap();
            returned.value.get("result").and_then(Value::as_bool).unwrap()
        });
        assert_eq!(outcomes, [true, false, true, true, false]);
        for function in ["nftables.list_tables", "nftables.get_rules"] {
            assert_eq!(minion.call(&Call::new(function)).unwrap().value.as_list().unwrap().len(), 1);
        }

        // A user whom the kernel will not answer learns nothing, and so cannot call a table absent.
        let refused = chunk(0, "nftables.table_absent", "filter", "runas: nobody");
        assert_eq!(run(minion, &[refused], false)[0].verdict, Verdict::Failed);
        assert_eq!(nft("list ruleset"), before);

        std::fs::remove_file("/usr/sbin/nft").unwrap();
        let states = [
            chunk(0, "cmd.run", "echo this could install nft", ""),
            chunk(1, "nftables.table_present", "filter", ""),
            chunk(2, "nftables.chain_present", "web", ""),
            chunk(3, "nftables.append", "rule", "chain: web, jump: drop, save: true"),
        ];
        assert!(run(minion, &states, true).iter().all(|preview| Fate::predicted(preview) == Fate::Changes));
        assert_eq!(run(minion, &states[1..2], false)[0].verdict, Verdict::Failed);
    });
}
