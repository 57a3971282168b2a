//! The mail server's own copy of the aliases.

use natron_engine::{Action, Actor, FollowUp, Resources, Simulator};
use natron_host::{Host, View};
use natron_model::{CallError, CallResult, Undo};

/// Has the mail server read the file again.
pub fn rebuild_database(host: &Host) -> CallResult<()> {
    if host.which("newaliases").is_some() {
        host.run_tool("newaliases", &[])?;
    }
    Ok(())
}

/// Runs [`rebuild_database`]. The database is only an index of the file, so this counts as no change.
pub struct RebuildDatabase;

impl Action for RebuildDatabase {
    /// A failure does not fail the state, since later states often have yet to configure the mail server.
    type Output = Option<CallError>;

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::NotNeeded
    }

    fn follow_up(&self) -> Option<FollowUp> {
        Some(FollowUp::tool(&["newaliases"]))
    }

    /// No state reads the database.
    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Option<CallError>> {
        Ok(rebuild_database(actor.host).err())
    }
}
