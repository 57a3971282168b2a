//! The tools of the shadow suite, and the files that they keep.

pub mod crypt;
pub mod groups;
pub mod shadow;
pub mod users;

use natron_host::{Command, Host, HostResult, View};

/// Runs a tool on one account. The name comes after `--`, so that it cannot pass for an option.
fn run_on_account(host: &Host, tool: Command, name: &str) -> HostResult<()> {
    host.run(&tool.args(["--", name]))?.checked()?;
    Ok(())
}

/// The names in a database of the name service, as far as the service is willing to list them.
fn all_names(view: &View, database: &str) -> HostResult<Vec<String>> {
    let entries = view.query_tool("getent", &[database])?;
    let names = entries.lines().filter_map(|line| line.split_once(':'));
    Ok(names.map(|(name, _)| name.to_owned()).collect())
}

/// The names of the entries in `/etc/passwd` or `/etc/group` that have `id` in the field with the index `field`.
fn local_names_with_id(view: &View, path: &str, field: usize, id: u32) -> HostResult<Vec<String>> {
    let content = view.read(path)?.unwrap_or_default();
    let id = id.to_string();
    let mut names = Vec::new();
    for line in String::from_utf8_lossy(&content).lines() {
        if line.split(':').nth(field) == Some(&id) {
            names.extend(line.split(':').next().map(str::to_owned));
        }
    }
    Ok(names)
}
