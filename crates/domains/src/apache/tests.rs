//! The states against Debian's real tools.

use fastrand::Rng;
use natron_host::Host;
use natron_model::{Call, Chunk, Functions, Verdict};
use natron_testhost::{Image, on_test_host};

use super::item::{Item, Kind};
use crate::testing::{Fate, TestMinion, Trial, chunk, pick, run};

#[test]
fn a_name_is_never_a_pattern_or_an_option() {
    for name in ["*", "ssl rewrite", "--purge", "../sites-available/x", "", "{a,b}"] {
        assert!(Item::new(Kind::Module, name).is_err(), "{name}");
    }
    assert_eq!(Item::new(Kind::Site, "example.org.conf").unwrap().name, "example.org");
}

fn snapshot() -> String {
    Host::new().run_tool("find", &["/etc/apache2", "-type", "l"]).unwrap()
}

fn random_state(rng: &mut Rng, id: usize) -> Chunk {
    let (module, names): (_, &[&str]) = match rng.usize(..4) {
        0 => ("apache_site", &["default", "default-ssl.conf", "none"]),
        1 => ("apache_conf", &["charset", "none"]),
        _ => ("apache_module", &["ssl", "socache_shmcb", "proxy_http", "proxy", "autoindex", "mpm_prefork", "cgi"]),
    };
    chunk(id, &format!("{module}.{}", pick(rng, &["enabled", "disabled"])), pick(rng, names), "")
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn previews_foretell_runs_and_a_second_run_rests() {
    on_test_host(Image::Debian12, || {
        let minion = &TestMinion::default();
        let states = [
            chunk(0, "cmd.run", "echo this could install Apache", ""),
            chunk(1, "apache_module.enabled", "ssl", ""),
            chunk(2, "apache_site.disabled", "default", ""),
        ];
        assert_eq!(Fate::predicted(&run(minion, &states, true)[1]), Fate::Changes);
        assert!(run(minion, &states[1..], false).iter().all(|result| result.verdict == Verdict::Failed));

        Host::new().run_tool("apt-get", &["install", "-y", "apache2"]).unwrap();
        for seed in 0..20 {
            let rng = &mut Rng::with_seed(seed);
            let chunks: Vec<_> = (0..6).map(|id| random_state(rng, id)).collect();
            Trial { seed, minion, chunks: &chunks, snapshot: &snapshot }.preview_and_apply();
            Trial { seed, minion, chunks: &chunks[5..], snapshot: &snapshot }.check_at_rest();
        }

        let call = |function: &str, name: &str| minion.call(&Call::new(function).kwarg("mod", name)).unwrap();
        assert_eq!(call("apache.a2enmod", "rewrite").value.get("Status"), Some(&"Mod rewrite enabled".into()));
        assert_eq!(call("apache.check_mod_enabled", "rewrite").value, true.into());
        assert_eq!(call("apache.a2enmod", "none").retcode, 1);
    });
}
