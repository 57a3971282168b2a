//! The things on a host that states manage.

use std::any::Any;

use natron_host::View;
use natron_model::{CallResult, MinionView, ResourceId, ResourceState};
use natron_value::Map;

use super::Target;
use crate::files::PathResource;

/// One path, package, unit, account or the like. A value of this type only names it.
pub trait Resource: 'static {
    /// What there is to know about it while it exists.
    type State: Clone + Send + Sync + 'static;

    fn id(&self) -> ResourceId;

    /// Reads it from the host. `None` means that it does not exist; what cannot be found out is an error.
    fn read(&self, view: &View, minion: MinionView<'_>) -> CallResult<Option<Self::State>>;

    /// The attributes for the record of a change. The record is stored, so whatever may be secret goes in as
    /// [`View::fingerprint_text`].
    fn describe(view: &View, state: &Self::State) -> Map;
}

/// A [`Resource`] of any type.
pub(crate) trait AnyResource {
    fn id(&self) -> ResourceId;
    fn state(&self, view: &View, minion: MinionView<'_>) -> ResourceState;
    fn target(&self, view: &View) -> Target;
}

impl<R: Resource> AnyResource for R {
    fn id(&self) -> ResourceId {
        Resource::id(self)
    }

    fn state(&self, view: &View, minion: MinionView<'_>) -> ResourceState {
        match self.read(view, minion) {
            Ok(Some(state)) => ResourceState::Present(R::describe(view, &state)),
            Ok(None) => ResourceState::Absent,
            Err(_) => ResourceState::Unknown,
        }
    }

    fn target(&self, view: &View) -> Target {
        match (self as &dyn Any).downcast_ref::<PathResource>() {
            Some(path) => path.saved_as(view),
            None => Target::Resource(Resource::id(self)),
        }
    }
}

/// A list of resources, which may be of different types.
#[derive(Default)]
#[must_use]
pub struct Resources(pub(crate) Vec<Box<dyn AnyResource>>);

impl Resources {
    pub fn none() -> Resources {
        Resources::default()
    }

    pub fn of(resource: impl Resource) -> Resources {
        Resources::none().and(resource)
    }

    pub fn and(self, resource: impl Resource) -> Resources {
        self.and_all([resource])
    }

    pub fn and_all(mut self, resources: impl IntoIterator<Item: Resource>) -> Resources {
        for resource in resources {
            self.0.push(Box::new(resource));
        }
        self
    }
}

impl<R: Resource> FromIterator<R> for Resources {
    fn from_iter<I: IntoIterator<Item = R>>(resources: I) -> Resources {
        Resources::none().and_all(resources)
    }
}
