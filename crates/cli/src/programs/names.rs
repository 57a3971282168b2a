//! What the programs are called. In a package, each name is a link to one of two executables.

use std::ffi::OsStr;
use std::path::Path;

use crate::Program;

/// Each program with its own name, and that of its namesake in Salt.
const NAMES: [(Program, &str, Option<&str>); 9] = [
    (Program::Client, "natron", Some("salt")),
    (Program::Master, "natron-master", Some("salt-master")),
    (Program::Minion, "natron-minion", Some("salt-minion")),
    (Program::Call, "natron-call", Some("salt-call")),
    (Program::Copy, "natron-cp", Some("salt-cp")),
    (Program::Key, "natron-key", Some("salt-key")),
    (Program::Run, "natron-run", Some("salt-run")),
    (Program::Ssh, "natron-ssh", Some("salt-ssh")),
    (Program::Lab, "natron-lab", None),
];

pub fn all() -> impl Iterator<Item = (&'static str, Program)> {
    NAMES.into_iter().flat_map(|(program, own, salts)| [own].into_iter().chain(salts).map(move |name| (name, program)))
}

/// The program that a command line's first word stands for.
pub fn program_at(path: &OsStr) -> Option<Program> {
    let file = Path::new(path).file_name()?;
    all().find(|(name, _)| file == *name).map(|(_, program)| program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_file_name_chooses_a_program() {
        let at = |path: &str| program_at(path.as_ref());
        assert_eq!(at("/usr/bin/salt-call"), Some(Program::Call));
        assert_eq!(at("natron-key"), Some(Program::Key));
        assert_eq!([at("/opt/natron-key/old"), at("salt-cloud"), at("")], [None; 3]);
    }
}
