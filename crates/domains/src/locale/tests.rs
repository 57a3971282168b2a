//! Random locales, previewed and applied with the real `localedef`.

use fastrand::Rng;
use natron_testhost::{Image, on_test_host};

use crate::testing::{TestMinion, Trial, chunk, pick, sh};

const LOCALES: [&str; 5] = ["aa_AA.UTF-8", "aa_AA.utf8", "bb_BB.UTF-8", "C.UTF-8", "zz_ZZ.UTF-8"];

/// The image lacks the package `locales`. Tiny definitions take its place, and `localedef` fills in what they omit.
const DEFINITIONS: &str = r#"
mkdir -p /usr/share/i18n/locales /usr/share/i18n/charmaps; cd /usr/share/i18n
{ printf '<code_set_name> UTF-8\n<escape_char> /\nCHARMAP\n'
  for code in $(seq 0 127); do printf '<U%04X> /x%02x\n' $code $code; done
  echo 'END CHARMAP'; } >charmaps/UTF-8
printf 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n' | tee locales/aa_AA >locales/bb_BB
printf 'aa_AA.UTF-8 UTF-8\nbb_BB.UTF-8 UTF-8\n' >SUPPORTED
"#;

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn states_that_build_on_each_other_are_predicted() {
    on_test_host(Image::Debian12, || {
        sh(DEFINITIONS);
        let minion = &TestMinion::default();
        for seed in 0..10 {
            sh("rm -f /usr/lib/locale/locale-archive; echo '# aa_AA.UTF-8 UTF-8' >/etc/locale.gen");
            let rng = &mut Rng::with_seed(seed);
            let random_state = |id| chunk(id, pick(rng, &["locale.present", "locale.system"]), pick(rng, &LOCALES), "");
            let chunks: Vec<_> = (0..6).map(random_state).collect();
            let snapshot = &|| sh("locale -a; cat /etc/locale.gen /etc/default/locale 2>&1 || true");
            Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
            Trial { seed, minion, chunks: &chunks[5..], snapshot }.check_at_rest();
        }
    });
}
