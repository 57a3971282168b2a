//! Random states of services, previewed and applied on the real systemd.

use fastrand::Rng;
use natron_model::Undo;
use natron_testhost::{Image, on_test_host};
use natron_value::map;

use crate::testing::{TestMinion, Trial, chunk, pick, run, sh, summaries};

const STATES: [(&str, &str); 10] = [
    ("service.running", ""),
    ("service.running", "enable: true"),
    ("service.running", "enable: true, unmask: true"),
    ("service.dead", ""),
    ("service.dead", "enable: false"),
    ("service.enabled", ""),
    ("service.enabled", "unmask: true"),
    ("service.disabled", ""),
    ("service.masked", ""),
    ("service.unmasked", ""),
];

/// They have no process that has to be watched after its start, which keeps the tests quick.
fn add_units() {
    sh(r"cd /usr/lib/systemd/system
        printf '[Unit]\nStartLimitBurst=0\n[Install]\nWantedBy=multi-user.target\n' >ant.service
        printf '[Service]\nExecStart=/bin/true\nExecReload=/bin/true\nType=oneshot\nRemainAfterExit=yes\n' >>ant.service
        cp ant.service bee.service");
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn states_that_undo_each_other_are_predicted() {
    on_test_host(Image::Debian12, || {
        add_units();
        let minion = &TestMinion::default();
        for seed in 0..12 {
            let rng = &mut Rng::with_seed(seed);
            let random_state = |id| {
                let (function, arguments) = pick(rng, &STATES);
                chunk(id, function, pick(rng, &["ant", "ant", "ant", "bee", "bee", "missing"]), arguments)
            };
            let chunks: Vec<_> = (0..6).map(random_state).collect();
            let snapshot = &|| sh("systemctl is-active ant bee || true; find /etc/systemd/system -type l | sort");
            Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
            Trial { seed, minion, chunks: &chunks[5..], snapshot }.check_at_rest();
        }
    });
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_start_a_restart_and_a_reload_are_each_recorded() {
    on_test_host(Image::Debian12, || {
        add_units();
        let chunks = [
            chunk(0, "service.running", "ant", "enable: true"),
            chunk(1, "service.mod_watch", "ant", "sfun: running"),
            chunk(2, "service.mod_watch", "ant", "sfun: running, reload: true"),
        ];
        let results = run(&TestMinion::default(), &chunks, false);
        let [(unit, stopped, started), enablement] = &summaries(&results[0])[..] else { panic!("{results:#?}") };
        assert_eq!(unit, "unit ant.service");
        assert_eq!(stopped.as_ref().unwrap().get_str("state"), Some("inactive"));
        assert_eq!(started.as_ref().unwrap().get_str("state"), Some("active"));
        let enabled = |is_enabled: bool| Some(map! { "enabled" => is_enabled });
        assert_eq!(*enablement, ("unit_enablement ant.service".into(), enabled(false), enabled(true)));

        let (_, before, after) = summaries(&results[1]).remove(0);
        assert_eq!(before, *started);
        assert_ne!(before.unwrap().get("invocation"), after.unwrap().get("invocation"));
        assert_eq!(summaries(&results[2])[0].2.as_ref().unwrap().get_str("job"), Some("reload"));
        assert!(matches!(results[2].applied[0].undo, Undo::BestEffort(_)));
    });
}
