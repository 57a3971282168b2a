//! `user.present`, `user.absent`, `group.present` and `group.absent`.

mod group;
mod user;

use natron_engine::Library;
use natron_value::Value;

pub fn register(library: &mut Library) {
    library.add(user::present).add(user::absent).add(group::present).add(group::absent);
}

/// The comment that lists what is to change of a `user` or a `group`.
fn list_of_changes(kind: &str, attributes: impl Iterator<Item = (&'static str, Value)>) -> String {
    let mut comment = format!("The following {kind} attributes are set to be changed:\n");
    comment.extend(attributes.map(|(key, value)| format!("{key}: {value}\n")));
    comment
}
