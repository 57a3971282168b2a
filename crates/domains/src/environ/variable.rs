//! A variable as a resource, and the action that changes it.

use natron_engine::{Action, Actor, Resource, Resources, Simulator};
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, map};

#[derive(Clone)]
pub struct Variable(pub String);

impl Resource for Variable {
    type State = String;

    fn id(&self) -> ResourceId {
        ResourceId::new("environment_variable", &self.0)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<String>> {
        Ok(view.env(&self.0))
    }

    /// Variables often hold tokens.
    fn describe(view: &View, value: &String) -> Map {
        map! { "value" => view.fingerprint_text(value) }
    }
}

pub struct SetVariable {
    pub variable: Variable,
    /// `None` removes it.
    pub value: Option<String>,
}

impl Action for SetVariable {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.variable.clone())
    }

    fn undo(&self) -> Undo {
        Undo::impossible("the variable ends with its job, and later commands have already seen it")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        match &self.value {
            Some(value) => simulator.set(&self.variable, value.clone()),
            None => simulator.remove(&self.variable),
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        actor.host.set_env(&self.variable.0, self.value.as_deref());
        Ok(())
    }
}
