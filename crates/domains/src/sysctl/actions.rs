//! A kernel parameter as a resource, and the action that sets it.

use natron_engine::{Action, Actor, Findable, Resource, Resources, Restorable, Simulator, fail};
use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, map};

use super::client::{KernelParameter, ParameterValue};

#[derive(Clone)]
pub struct LiveParameter {
    pub value: String,
    /// Whether only root may read it, as with the kernel's keys.
    is_private: bool,
}

impl LiveParameter {
    fn new(view: &View, parameter: &KernelParameter, value: String) -> CallResult<LiveParameter> {
        let is_private = view.stat(&parameter.path)?.is_some_and(|stat| stat.mode & 0o004 == 0);
        Ok(LiveParameter { value, is_private })
    }
}

impl Resource for KernelParameter {
    type State = LiveParameter;

    fn id(&self) -> ResourceId {
        ResourceId::new("kernel_parameter", &self.dotted_name)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<LiveParameter>> {
        self.value(view)?.map(|value| LiveParameter::new(view, self, value)).transpose()
    }

    fn describe(view: &View, live: &LiveParameter) -> Map {
        map! { "value" => if live.is_private { view.fingerprint_text(&live.value) } else { live.value.clone() } }
    }
}

/// Sets a parameter until the next boot.
pub struct SetKernelParameter(pub ParameterValue);

impl Action for SetKernelParameter {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.0.parameter.clone())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("some parameters cannot be set back, and some reset others when they change")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let ParameterValue { parameter, value } = &self.0;
        simulator.set(parameter, LiveParameter::new(simulator.state.view, parameter, value.clone())?);
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.0.assign(actor.host)
    }
}

impl Findable for KernelParameter {
    const KIND: &'static str = "kernel_parameter";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<KernelParameter> {
        KernelParameter::named(&id.name).ok()
    }
}

#[derive(serde::Deserialize)]
pub struct SavedParameter {
    value: String,
}

impl Restorable for KernelParameter {
    type Snapshot = SavedParameter;

    fn snapshot(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Map>> {
        Ok(self.value(view)?.map(|value| map! { "value" => value }))
    }

    fn restore(&self, wanted: Option<SavedParameter>, actor: &mut Actor<'_>) -> CallResult<()> {
        let Some(SavedParameter { value }) = wanted else { return fail("the kernel did not have it") };
        ParameterValue { parameter: self.clone(), value }.assign(actor.host)
    }
}
