//! The machine's description, which systemd calls its pretty host name.

use natron_engine::{Context, fail};
use natron_host::fs::Attributes;
use natron_model::{CallResult, Registry, arguments};

use crate::support::text::TextFile;

const FILE: &str = "/etc/machine-info";
const KEY: &str = "PRETTY_HOSTNAME=";

pub fn register(registry: &mut Registry<Context>) {
    registry.add(get).add(set);
}

arguments! {
    /// Returns the machine's description, or empty text.
    #[nature(read_only)]
    struct Get for "system.get_computer_desc" {}

    /// Changes the machine's description, in `/etc/machine-info`.
    struct Set for "system.set_computer_desc" {
        /// One line of text.
        desc: String,
    }
}

fn value_in(line: &str) -> Option<&str> {
    line.trim().strip_prefix(KEY)
}

fn get(context: &Context, _: Get) -> CallResult<String> {
    let lines = TextFile::read(&context.host, FILE)?.lines();
    let written = lines.iter().rev().find_map(|line| value_in(line)).unwrap_or_default();
    let unquoted = shlex::split(written).filter(|_| written.starts_with(['"', '\'']));
    Ok(unquoted.map_or_else(|| written.to_owned(), |words| words.join(" ")))
}

fn set(context: &Context, Set { desc }: Set) -> CallResult<bool> {
    if desc.contains(char::is_control) {
        return fail("The description must be a single line without control characters");
    }
    // A shell may read the file too.
    let escaped = ['\\', '"', '$', '`'].into_iter().fold(desc, |text, sign| text.replace(sign, &format!("\\{sign}")));
    let file = TextFile::read(&context.host, FILE)?;
    let mut lines = file.lines();
    lines.retain(|line| value_in(line).is_none());
    lines.push(format!("{KEY}\"{escaped}\""));
    file.write(&context.host, &file.join(&lines), Attributes::mode(0o644))?;
    Ok(true)
}
