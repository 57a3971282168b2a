//! What `state.check` and `fleet.diff` share with a run.

use natron_value::{Map, map};

use crate::file::functions::{Account, Mode};

/// What a template with a source is told about the file's owner and mode.
pub(super) fn access_variables(user: Option<Account>, group: Option<Account>, mode: Option<Mode>) -> Map {
    map! { "user" => user, "group" => group, "mode" => mode, "attrs" => () }
}
