//! Random parameters, previewed and set. They are all of the network, which a test host has to itself.

use fastrand::Rng;
use natron_testhost::{Image, on_test_host};
use natron_value::map;

use crate::testing::{TestMinion, Trial, chunk, pick, run, sh, summaries};

const NAMES: [&str; 4] =
    ["net.ipv4.ip_default_ttl", "net/ipv4/ip_default_ttl", "net.ipv4.tcp_keepalive_probes", "net.ipv4.missing"];
const ARGUMENTS: [&str; 3] = ["value: 9", "value: 64", "value: 9, config: /etc/demo/sysctl.conf"];

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn values_that_undo_each_other_are_predicted() {
    on_test_host(Image::Debian12, || {
        let minion = &TestMinion::default();
        for seed in 0..40 {
            sh("rm -rf /etc/demo /etc/sysctl.d/99-salt.conf");
            let rng = &mut Rng::with_seed(seed);
            let random_state = |id| chunk(id, "sysctl.present", pick(rng, &NAMES), pick(rng, &ARGUMENTS));
            let chunks: Vec<_> = (0..6).map(random_state).collect();
            let snapshot = &|| {
                sh("cd /proc/sys/net/ipv4; cat ip_default_ttl tcp_keepalive_probes
                    cat /etc/sysctl.d/99-salt.conf /etc/demo/sysctl.conf 2>&1 || true")
            };
            Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
            Trial { seed, minion, chunks: &chunks[5..], snapshot }.check_at_rest();
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn the_record_has_values_but_no_keys() {
    on_test_host(Image::Debian12, || {
        let key = "0badf00d-0badf00d-0badf00d-0badf00d";
        let chunks = [
            chunk(0, "sysctl.present", NAMES[1], "value: 9"),
            chunk(1, "sysctl.present", "net.ipv4.tcp_fastopen_key", &format!("value: {key}")),
        ];
        let results = run(&TestMinion::default(), &chunks, false);
        let value = |value| Some(map! { "value" => value });
        let expected = ("kernel_parameter net.ipv4.ip_default_ttl".into(), value("64"), value("9"));
        assert_eq!(summaries(&results[0])[0], expected);
        assert_eq!(summaries(&results[1])[0].0, "kernel_parameter net.ipv4.tcp_fastopen_key");
        assert!(!format!("{:?}", results[1].applied).contains(key));
    });
}
