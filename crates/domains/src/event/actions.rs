//! Sending an event.

use natron_engine::{Action, Actor, Resources, Simulator, fail};
use natron_host::View;
use natron_model::{Call, CallResult, ResourceId, ResourceState, Undo};
use natron_value::{Map, Value};

pub struct FireEvent {
    pub tag: String,
    pub data: Option<Map>,
    /// The keywords of `event.send`.
    pub options: Map,
}

impl Action for FireEvent {
    type Output = ();

    /// An event cannot be read back from the host, so `apply` records it.
    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::impossible("the master has already passed the event on")
    }

    /// It changes nothing on this host.
    fn simulate(&self, _: &Simulator<'_>) -> CallResult<()> {
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let args = vec![Value::from(&self.tag), self.data.into()];
        let call = Call { function: "event.send".to_owned(), args, kwargs: self.options };
        if !actor.call(&call)?.value.is_truthy() {
            return fail("The event was not sent, since there is no master");
        }
        actor.record(ResourceId::new("event", self.tag), ResourceState::Absent, ResourceState::Present(Map::new()));
        Ok(())
    }
}
