//! debconf's tools.

use std::collections::BTreeMap;

use natron_host::{Command, Host, HostError, HostResult, View};

use crate::pkg::{LockFile, when_unlocked};

pub const DATABASES: [&str; 3] =
    ["/var/cache/debconf/config.dat", "/var/cache/debconf/passwords.dat", "/var/cache/debconf/templates.dat"];
pub const LOCKS: [LockFile; 3] =
    [LockFile::Flock(DATABASES[0]), LockFile::Flock(DATABASES[1]), LockFile::Flock(DATABASES[2])];

/// It has no `Debug`, since the value may be a password.
#[derive(Clone, PartialEq, Eq)]
pub struct DebconfAnswer {
    pub question: String,
    /// Such as `string`, `boolean` or `password`.
    pub kind: String,
    pub value: String,
}

/// Every answer, by the package that owns its question.
pub fn answers(view: &View) -> HostResult<BTreeMap<String, Vec<DebconfAnswer>>> {
    let listing = match view.query_tool("debconf-get-selections", &[]) {
        Err(error) if error.is_not_found() => {
            return Err(HostError::other("debconf-get-selections is missing: install the package debconf-utils"));
        }
        listing => listing?,
    };
    let mut answers: BTreeMap<String, Vec<DebconfAnswer>> = BTreeMap::new();
    for line in listing.lines().filter(|line| !line.starts_with('#')) {
        if let [package, question, kind, value] = line.splitn(4, '\t').collect::<Vec<_>>()[..] {
            let answer = DebconfAnswer { question: question.into(), kind: kind.into(), value: value.into() };
            answers.entry(package.to_owned()).or_default().push(answer);
        }
    }
    Ok(answers)
}

pub fn set(host: &Host, package: &str, answer: &DebconfAnswer) -> HostResult<()> {
    let DebconfAnswer { question, kind, value } = answer;
    let is_word = |text: &str| !text.is_empty() && !text.contains(char::is_whitespace);
    if ![package, question, kind].into_iter().all(is_word) || value.contains('\n') {
        return Err(HostError::other(format!(
            "The answer to '{question}' needs a package, a type and a one-line value"
        )));
    }
    set_selections(host, format!("{package} {question} {kind} {value}\n").into_bytes())
}

/// Takes the text of a preseed file.
pub fn set_selections(host: &Host, selections: Vec<u8>) -> HostResult<()> {
    let command = Command::tool("debconf-set-selections").stdin(selections);
    when_unlocked(&LOCKS, || {
        let mut output = host.run(&command)?;
        // It exits 0 after skipping a line that it does not understand.
        if output.success() && output.stderr.contains("skipping line") {
            output.code = 1;
        }
        Ok(output)
    })
    .map(drop)
}
