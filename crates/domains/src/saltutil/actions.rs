//! Syncing the tree's Python.

use natron_engine::{Action, Actor, Resources, Simulator};
use natron_host::View;
use natron_model::{Call, CallResult, Undo};
use natron_value::{Map, Value};

pub struct SyncPython {
    /// `all`, or one kind of module, such as `states`.
    pub kind: &'static str,
    pub arguments: Map,
}

impl Action for SyncPython {
    /// The names of the modules that changed: a list, or for `all` a list for each kind.
    type Output = Value;

    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    /// It only refreshes the minion's copy of the tree.
    fn undo(&self) -> Undo {
        Undo::NotNeeded
    }

    /// A dry run has synced too when it starts, so its later states already see the tree's Python.
    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Value> {
        let call = Call { kwargs: self.arguments, ..Call::new(format!("saltutil.sync_{}", self.kind)) };
        Ok(actor.call(&call)?.value)
    }
}
