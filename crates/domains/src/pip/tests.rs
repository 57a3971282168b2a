//! Random packages, previewed and installed by the real pip, in a virtual environment of the test's own.

use fastrand::Rng;
use natron_model::Chunk;
use natron_value::map;
use tempfile::TempDir;

use crate::testing::{TestMinion, Trial, chunk, pick, run, sh, summaries};

/// `bee` needs `ant`.
const WHEELS: &str = r"
wheel() {
    info=$1-$2.dist-info; mkdir $info; touch $1.py $info/RECORD
    printf 'Metadata-Version: 2.1\nName: %s\nVersion: %s\n%b' $1 $2 $3 >$info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$info/WHEEL
    python3 -m zipfile -c $1-$2-py3-none-any.whl $1.py $info
}
wheel ant 1.0; wheel ant 2.0; wheel bee 1.0 'Requires-Dist:ant\n'
";

/// A folder with wheels, and room for an environment that installs from them alone.
struct Wheelhouse(TempDir);

impl Wheelhouse {
    fn new() -> Wheelhouse {
        let folder = TempDir::new().unwrap();
        sh(&format!("cd {}; {WHEELS}", folder.path().display()));
        Wheelhouse(folder)
    }

    fn environment(&self) -> String {
        format!("{}/venv", self.0.path().display())
    }

    fn state(&self, id: usize, function: &str, name: &str, arguments: &str) -> Chunk {
        let environment = self.environment();
        let offline = format!("no_index: true, find_links: {}", self.0.path().display());
        match function {
            "virtualenv.managed" => {
                chunk(id, function, environment, &format!("venv_bin: venv, {offline}, {arguments}"))
            }
            "pip.installed" => chunk(id, function, name, &format!("bin_env: {environment}, {offline}")),
            _ => chunk(id, function, name, &format!("bin_env: {environment}/bin/pip")),
        }
    }
}

#[test]
#[ignore = "needs python3 with its venv module"]
fn states_that_undo_each_other_are_predicted() {
    const STATES: [(&str, &str); 5] = [
        ("pip.installed", "ant"),
        ("pip.installed", "ant==1.0"),
        ("pip.installed", "ant==2.0"),
        ("pip.removed", "ant"),
        ("pip.removed", "Ant"),
    ];
    let minion = &TestMinion::default();
    let wheels = Wheelhouse::new();
    for seed in 0..2 {
        let rng = &mut Rng::with_seed(seed);
        let mut chunks = vec![wheels.state(0, "virtualenv.managed", "", "pip_pkgs: ['ant==1.0']")];
        for id in 1..4 {
            let (function, name) = pick(rng, &STATES);
            chunks.push(wheels.state(id, function, name, ""));
        }
        let snapshot = &|| sh(&format!("ls {}/lib/*/site-packages 2>&1 || true", wheels.environment()));
        Trial { seed, minion, chunks: &chunks, snapshot }.preview_and_apply();
        Trial { seed, minion, chunks: &chunks[3..], snapshot }.check_at_rest();
    }
}

#[test]
#[ignore = "needs python3 with its venv module"]
fn the_record_has_dependencies() {
    let wheels = Wheelhouse::new();
    let chunks = [wheels.state(0, "virtualenv.managed", "", ""), wheels.state(1, "pip.installed", "bee", "")];
    let results = run(&TestMinion::default(), &chunks, false);
    let arrival = |name, version| {
        (format!("python_package {name} in {}", wheels.environment()), None, Some(map! { "version" => version }))
    };
    assert_eq!(summaries(&results[1]), [arrival("ant", "2.0"), arrival("bee", "1.0")]);
}
