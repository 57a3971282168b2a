//! The states against a real firewalld.

use fastrand::Rng;
use natron_host::Host;
use natron_model::{Call, Chunk, Functions, Verdict};
use natron_testhost::{Image, on_test_host};
use natron_value::Value;

use crate::testing::{Fate, TestMinion, Trial, chunk, pick, run};

const ZONES: [&str; 9] = [
    "ports: [70-80/tcp, http/udp]",
    "ports: [75/tcp], prune_ports: true",
    "services: [app, ssh], prune_services: true",
    "interfaces: [eth5], masquerade: true",
    "port_fwd: ['22:2222:tcp', '23::tcp:10.0.0.1'], default: true",
    "block_icmp: [echo-request], sources: [10.1.0.0/16]",
    "block_icmp: [no-such-type]",
    "rich_rules: ['rule service name=ssh family=ipv4 log prefix=\"a; b\" limit value=1/minute accept'], \
     prune_rich_rules: true",
    "prune_port_fwd: true, prune_interfaces: true, masquerade: false",
];

fn start() {
    Host::new().run_tool("systemctl", &["start", "firewalld"]).unwrap();
}

fn snapshot() -> String {
    Host::new().run_tool("grep", &["-r", "--exclude=*.old", "", "/etc/firewalld"]).unwrap()
}

fn random_state(rng: &mut Rng, id: usize) -> Chunk {
    match rng.usize(..5) {
        0 => chunk(id, "firewalld.service", "app", pick(rng, &["ports: [81/tcp]", "protocols: [igmp]"])),
        _ => chunk(id, "firewalld.present", pick(rng, &["work", "office"]), pick(rng, &ZONES)),
    }
}

/// Each call of `firewall-cmd` starts Python, so there are few seeds.
#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn previews_foretell_runs() {
    on_test_host(Image::Servers, || {
        start();
        for seed in 0..3 {
            let rng = &mut Rng::with_seed(seed);
            let chunks: Vec<_> = (0..4).map(|id| random_state(rng, id)).collect();
            Trial { seed, minion: &TestMinion::default(), chunks: &chunks, snapshot: &snapshot }.preview_and_apply();
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_zone_needs_the_daemon_and_comes_to_rest() {
    on_test_host(Image::Servers, || {
        let minion = &TestMinion::default();
        let everything = [0, 2, 3, 4, 5, 7].map(|index| ZONES[index]).join(", ");
        let chunks = [
            chunk(0, "cmd.run", "echo this could start firewalld", ""),
            chunk(1, "firewalld.service", "app", "ports: [81/tcp]"),
            chunk(2, "firewalld.present", "office", &everything),
        ];
        for test in [true, false] {
            for result in run(minion, &chunks[1..], test) {
                assert!(result.verdict == Verdict::Failed && result.comment.contains("not running"), "{result:?}");
            }
        }
        assert!(minion.call(&Call::new("firewalld.get_zones")).is_err());
        assert!(run(minion, &chunks, true).iter().all(|preview| Fate::predicted(preview) == Fate::Changes));

        start();
        assert!(run(minion, &chunks[1..], false).iter().all(|result| Fate::actual(result) == Fate::Changes));
        let narrowed = [chunk(0, "firewalld.present", "office", ZONES[1])];
        assert!(run(minion, &chunks[1..], false).iter().all(|result| Fate::actual(result) == Fate::Rests));
        assert_eq!(Fate::actual(&run(minion, &narrowed, false)[0]), Fate::Changes);
        let running = minion.call(&Call::new("firewalld.list_ports").arg("office").arg(false)).unwrap();
        assert_eq!(running.value, Value::from(vec!["75/tcp"]));

        let before = snapshot();
        let hostile = ["services: ['ssh --panic-on']", "rich_rules: [\"rule drop' --panic-on '\"]", "ports: [80]"];
        for arguments in hostile {
            let result = &run(minion, &[chunk(0, "firewalld.present", "office", arguments)], false)[0];
            assert_eq!(result.verdict, Verdict::Failed, "{arguments}");
        }
        assert_eq!(snapshot(), before);
    });
}
