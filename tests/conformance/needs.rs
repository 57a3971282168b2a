//! Whether this machine can run a case.

use std::collections::HashSet;
use std::path::Path;

use nix::unistd::geteuid;

use crate::case::Case;
use crate::session::{PATH, Route, Session};
use crate::{NATRON, host};

/// Programs that a small system may lack. A case that names one needs it.
const OPTIONAL_TOOLS: &str = "apt-get cmp createrepo_c crontab diff dpkg dpkg-deb find getent git gpg groupadd \
                              patch perl python3 rpmbuild ssh-keygen tar unzip useradd xz";

/// Words that point at other accounts or at the package database. A user namespace has neither.
const SIGNS_OF_ROOT: &str = "apt-get chgrp chown crontab dnf dpkg group groupadd mknod nobody pkg pkgrepo rpm runas \
                             runuser setpriv su user useradd";

/// How the calls begin that leave the host alone, whatever the case mentions.
const READING_CALLS: [&str; 5] = ["state.show_", "pillar.", "grains.", "config.", "match."];

pub struct Machine {
    is_root: bool,
    /// In CI, something that is missing is a fault of the set-up and must not pass unnoticed.
    is_ci: bool,
    host_failure: Option<String>,
}

impl Machine {
    pub fn probe() -> Machine {
        let nothing = Session { case: Case::default(), client: NATRON.into(), route: Route::Local };
        let host_failure = host::run(&nothing).err().map(|error| format!("{error:#}"));
        Machine { is_root: geteuid().is_root(), is_ci: std::env::var_os("CI").is_some(), host_failure }
    }

    /// Why the case is to be ignored.
    pub fn obstacle(&self, case: &Case) -> Option<String> {
        if let Some(failure) = self.host_failure.as_ref().filter(|_| !(self.is_ci && self.is_root)) {
            return Some(format!("needs namespaces for a throwaway host: {failure}"));
        }
        let words = words(case);
        let named = |list: &'static str| list.split_whitespace().filter(|word| words.contains(word));
        let stated = case.needs.iter().map(String::as_str);
        let needs_root =
            stated.clone().any(|need| need == "root") || (!only_reads(case) && named(SIGNS_OF_ROOT).count() > 0);
        if needs_root && !self.is_root {
            return Some("needs root".to_owned());
        }
        let mut tools = stated.filter(|need| *need != "root").chain(named(OPTIONAL_TOOLS).map(|tool| -> &str { tool }));
        tools.find(|tool| !self.is_ci && !is_installed(tool)).map(|tool| format!("needs {tool}"))
    }
}

fn only_reads(case: &Case) -> bool {
    let reads = |command: &str| READING_CALLS.iter().any(|start| command.starts_with(start));
    case.setup.is_empty() && case.steps.iter().all(|step| reads(step.command()))
}

fn words(case: &Case) -> HashSet<&str> {
    let texts = case.files.values().map(String::as_str).chain(case.steps.iter().map(|step| step.command()));
    let is_gap = |c: char| !c.is_alphanumeric() && c != '-' && c != '_';
    texts.chain([case.setup.as_str()]).flat_map(|text| text.split(is_gap)).collect()
}

fn is_installed(tool: &str) -> bool {
    PATH.split(':').any(|folder| Path::new(folder).join(tool).exists())
}
