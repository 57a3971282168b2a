//! What each executable holds. The minion's goes on every managed host, so it has neither the master nor a database.

use std::os::unix::process::CommandExt;
use std::process::Command;

const NATRON: &str = env!("CARGO_BIN_EXE_natron");
const MINION: &str = env!("CARGO_BIN_EXE_natron-minion");
const CALL: &str = env!("CARGO_BIN_EXE_natron-call");

/// The names of all the crates that are linked into one.
fn linked_into(package: &str) -> Vec<String> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["tree", "--frozen", "--edges", "normal", "--prefix", "none", "--package", package]);
    let output = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    tree.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect()
}

#[test]
fn the_minions_programs_depend_on_neither_the_master_nor_a_database() {
    let (minions, all) = (linked_into("natron-minion-cli"), linked_into("natron-cli"));
    for word in ["natron-master", "natron-store", "sqlite", "postgres"] {
        assert!(all.iter().any(|name| name.contains(word)), "no crate has {word} in its name");
        assert_eq!(minions.iter().find(|name| name.contains(word)), None);
    }
}

#[test]
fn only_the_masters_executable_holds_sqlite() {
    let holds_sqlite = |path: &str| {
        let search = Command::new("grep").args(["-qF", "SQLite format 3", path]).status().unwrap();
        search.code()
    };
    assert_eq!([NATRON, MINION, CALL].map(holds_sqlite), [Some(0), Some(1), Some(1)]);
}

#[test]
fn each_executable_acts_as_the_minions_program_whose_name_it_is_called_by() {
    for executable in [NATRON, MINION, CALL] {
        for (name, words) in [("natron-minion", "The minion:"), ("/usr/bin/salt-call", "Runs one function")] {
            let output = Command::new(executable).arg0(name).arg("--help").output().unwrap();
            let help = String::from_utf8_lossy(&output.stdout);
            assert!(help.starts_with(words), "{executable} as {name}: {help}");
        }
    }
}
