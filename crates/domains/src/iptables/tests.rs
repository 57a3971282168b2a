//! The states against the real iptables.

use fastrand::Rng;
use natron_host::Host;
use natron_model::{Call, Chunk, Functions, Verdict};
use natron_testhost::{Image, on_test_host};
use natron_value::{Value, map};

use crate::testing::{Fate, TestMinion, Trial, chunk, pick, run};

const SAVED: &str = "/etc/iptables/rules.v4";
const RULES: [&str; 7] = [
    "jump: ACCEPT, proto: tcp, dport: 22, source: 10.0.0.1",
    "jump: REJECT, match: state, connstate: 'ESTABLISHED,NEW', i: '!lo'",
    "jump: LOG, log-prefix: 'a b', comment: 'it''s \"odd\"; -j DROP'",
    "jump: ACCEPT, protocol: udp, dports: [53, 123]",
    "jump: web",
    "jump: ACCEPT, proto: tcp, dport: no-such-service",
    "jump: DROP, source: 0.0.0.0/0, proto: icmp",
];

fn debian() -> TestMinion {
    let mut minion = TestMinion::default();
    minion.facts.grains = map! { "os_family" => "Debian", "os" => "Debian" };
    minion
}

fn tool(program: &str, args: &[&str]) -> String {
    Host::new().run_tool(program, args).unwrap()
}

fn snapshot() -> (String, Option<String>) {
    (tool("iptables", &["-S"]), std::fs::read_to_string(SAVED).ok())
}

fn random_state(rng: &mut Rng, id: usize) -> Chunk {
    let rule = pick(rng, &RULES);
    // A chain that jumps to itself is a loop, which only the kernel finds.
    let chain = if rule == "jump: web" { "INPUT" } else { pick(rng, &["INPUT", "web"]) };
    let place = format!("chain: {chain}, save: {}", rng.bool());
    let (function, arguments) = match rng.usize(..12) {
        0 | 1 => return chunk(id, "iptables.chain_present", "web", ""),
        2 => return chunk(id, "iptables.chain_absent", chain, ""),
        3..6 => ("append", rule.to_owned()),
        6 | 7 => ("insert", format!("position: {}, {rule}", pick(rng, &[1, 3, -1]))),
        8 => ("delete", rule.to_owned()),
        9 => ("delete", "position: 2".to_owned()),
        10 => ("set_policy", format!("policy: {}", pick(rng, &["ACCEPT", "DROP", "REJECT"]))),
        _ => ("flush", String::new()),
    };
    chunk(id, &format!("iptables.{function}"), "rule", &format!("{place}, {arguments}"))
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn previews_foretell_runs_and_a_second_run_rests() {
    on_test_host(Image::Servers, || {
        let minion = &debian();
        for seed in 0..40 {
            let rng = &mut Rng::with_seed(seed);
            let chunks: Vec<_> = (0..7).map(|id| random_state(rng, id)).collect();
            Trial { seed, minion, chunks: &chunks, snapshot: &snapshot }.preview_and_apply();

            let last = random_state(rng, 0);
            if !(last.function == "delete" && last.args.contains_key("position")) {
                let trial = Trial { seed, minion, chunks: &[last], snapshot: &snapshot };
                trial.preview_and_apply();
                trial.check_at_rest();
            }
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_list_of_rules_is_applied_in_order_until_one_fails() {
    on_test_host(Image::Servers, || {
        let minion = &debian();
        let port =
            |port: &str, rest: &str| format!("{{chain: INPUT, proto: tcp, dport: {port}, jump: ACCEPT, {rest}}}");
        let listing = |function: &str, rules: &[String]| {
            [chunk(0, function, "ports", &format!("save: true, rules: [{}]", rules.join(", ")))]
        };
        let ports = || {
            let saved = std::fs::read_to_string(SAVED).unwrap();
            let ports = saved.lines().filter_map(|line| line.split_once("--dport ")?.1.split(' ').next());
            ports.collect::<Vec<_>>().join(" ")
        };
        let lists = [
            ("iptables.append", vec![port("1", "name: one"), port("2", ""), port("1", "")], "1 2"),
            ("iptables.insert", vec![port("3", "position: 3"), port("4", "position: -1")], "1 2 4 3"),
            ("iptables.delete", vec![port("2", ""), port("9", ""), port("3", "")], "1 4"),
        ];
        for (function, rules, expected) in lists {
            let trial = Trial { seed: 0, minion, chunks: &listing(function, &rules), snapshot: &snapshot };
            trial.preview_and_apply();
            trial.check_at_rest();
            assert_eq!(ports(), expected);
        }

        let rules = [port("5", "name: five"), port("no-such-service", ""), port("6", "")];
        let result = run(minion, &listing("iptables.append", &rules), false).remove(0);
        assert_eq!(result.verdict, Verdict::Failed);
        assert_eq!(result.changes, map! { "locale" => vec!["five"] });
        assert!(!tool("iptables", &["-S"]).contains("--dport 6"));
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn values_stay_data_and_failures_show() {
    on_test_host(Image::Servers, || {
        let mut minion = debian();
        minion.facts.opts.insert("iptables.save_filters", vec!["DOCKER"]);
        tool("iptables", &["-N", "DOCKER"]);
        let commented = |comment: &str| {
            let mut state = chunk(0, "iptables.append", "web", "chain: INPUT, jump: DROP, save: true");
            state.args.insert("comment", comment);
            run(&minion, &[state], false).remove(0)
        };
        let comments = ["a\" -j ACCEPT -m comment --comment \"b", "-j", "$(id); `id` \\ 'é' #"];
        for comment in comments {
            assert_eq!(Fate::actual(&commented(comment)), Fate::Changes, "{comment}");
            assert_eq!(Fate::actual(&commented(comment)), Fate::Rests, "{comment}");
        }
        assert_eq!(commented("a\n-A INPUT -j ACCEPT").verdict, Verdict::Failed);

        // The saved file brings back the same rules, without the filtered chain.
        tool("iptables", &["-F"]);
        tool("iptables-restore", &[SAVED]);
        let tables = minion.call(&Call::new("iptables.get_rules")).unwrap().value;
        let tables = tables.as_map().unwrap();
        assert_eq!(tables.lookup("filter:DOCKER", ":"), None);
        let rules = tables.lookup("filter:INPUT:rules", ":").unwrap().as_list().unwrap();
        let expected = comments.map(|comment| {
            Value::from(map! { "match" => vec!["comment"], "comment" => vec![comment], "jump" => vec!["DROP"] })
        });
        assert_eq!(rules, expected);

        let other_tables = [
            chunk(0, "iptables.append", "nat", "table: nat, chain: POSTROUTING, o: eth0, jump: MASQUERADE, save: true"),
            chunk(1, "iptables.append", "six", "family: ipv6, chain: INPUT, source: '::1', jump: ACCEPT, save: true"),
        ];
        let trial = Trial { seed: 0, minion: &minion, chunks: &other_tables, snapshot: &snapshot };
        trial.preview_and_apply();
        trial.check_at_rest();
        assert!(std::fs::read_to_string(SAVED).unwrap().contains("-A POSTROUTING -o eth0 -j MASQUERADE"));
        assert!(std::fs::read_to_string("/etc/iptables/rules.v6").unwrap().contains("-s ::1/128"));

        // A user whom the kernel will not answer learns nothing, and so cannot call a rule absent.
        let refused = [
            chunk(0, "iptables.delete", "rule", "chain: INPUT, jump: DROP, runas: nobody"),
            chunk(1, "iptables.chain_absent", "web", "runas: nobody"),
        ];
        assert!(run(&minion, &refused, false).iter().all(|result| result.verdict == Verdict::Failed));

        std::fs::remove_file("/usr/sbin/iptables").unwrap();
        let states = [
            chunk(0, "cmd.run", "echo this could install iptables", ""),
            chunk(1, "iptables.chain_present", "web", ""),
            chunk(2, "iptables.append", "rule", "chain: web, jump: DROP, save: true"),
        ];
        assert!(run(&minion, &states, true).iter().all(|preview| Fate::predicted(preview) == Fate::Changes));
        assert_eq!(run(&minion, &states[2..], false)[0].verdict, Verdict::Failed);
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn saving_the_rules_of_others_is_no_change_of_the_state() {
    on_test_host(Image::Servers, || {
        let minion = &debian();
        let rule = "chain: INPUT, proto: tcp, dport: 22, jump: ACCEPT";
        for (other, arguments) in [("one", rule.to_owned()), ("two", format!("rules: [{{{rule}}}]"))] {
            let state = [chunk(0, "iptables.append", "ssh", &format!("save: true, {arguments}"))];
            run(minion, &state, false);
            tool("iptables", &["-N", other]);
            tool("iptables", &["-A", other, "-j", "RETURN"]);
            let result = run(minion, &state, false).remove(0);
            assert!(result.verdict == Verdict::Succeeded && result.changes.is_empty(), "{result:?}");
            assert!(result.comment.contains("Saved iptables rules"), "{result:?}");
            assert!(std::fs::read_to_string(SAVED).unwrap().contains(&format!("-A {other} -j RETURN")));
        }
    });
}
