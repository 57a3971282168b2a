//! `--version` and `--versions-report`, which every program has.

use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, ArgAction, Command};
use natron_model::SALT_VERSION;

/// Both end the parsing as `--help` does, so they work beside any other argument.
pub fn with_flags(command: Command) -> Command {
    let flag = |name| Arg::new(name).long(name).action(ArgAction::Version).help_heading(None);
    let command = command.version(env!("CARGO_PKG_VERSION")).disable_version_flag(true);
    command.args([
        flag("version").help("Show the version"),
        flag("versions-report")
            .short('V')
            .help("Show the versions of Natron, of the Salt it follows and of the system"),
    ])
}

/// What a command line with one of the two flags prints. `program` is Natron's own name for it.
pub fn text(program: &str, arguments: &[OsString]) -> String {
    if !arguments.iter().any(|word| word == "--version") {
        return natron_domains::versions_report(&natron_host::grains::detect());
    }
    let own = env!("CARGO_PKG_VERSION");
    let (major, minor) = SALT_VERSION;
    match arguments.first().and_then(|path| Path::new(path).file_name()?.to_str()) {
        // Scripts take the second word for Salt's version.
        Some(name) if name.starts_with("salt") => format!("{name} {major}.{minor} (Natron {own})"),
        _ => format!("{program} {own}"),
    }
}
