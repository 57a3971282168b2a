//! Flags of Salt's programs that Natron lacks. They fail by name, with what to do instead.

use clap::error::{ContextKind, ErrorKind};

/// The spellings of one or more flags, separated by spaces, and the reason.
pub type Refusal = (&'static str, &'static str);

pub const SALTFILE: Refusal = ("--saltfile", "give its options on the command line");
pub const HARD_CRASH: Refusal = ("--hard-crash", "there is no traceback to show; try --log-level=debug");

/// The message for a parser's error, if it is about one of these flags.
pub(crate) fn explain(error: &clap::Error, refusals: &[Refusal]) -> Option<String> {
    let given = error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument)?.to_string();
    let (_, reason) = refusals.iter().find(|(flags, _)| flags.split(' ').any(|flag| flag == given))?;
    Some(format!("{given} is not supported by Natron: {reason}"))
}
