//! The resources that can be found again after their run, to watch them for drift and to put them back.

use natron_host::View;
use natron_model::{CallError, CallResult, MinionView, ResourceId, ResourceState, from_data};
use natron_value::Map;
use serde::de::DeserializeOwned;

use super::{Actor, Resource, Resources, fail};

/// A resource that its id alone leads back to.
pub trait Findable: Resource + Sized {
    const KIND: &'static str;

    /// It is only used if its own id is `id`, so this need not check that.
    fn find(id: &ResourceId, view: &View, minion: MinionView<'_>) -> Option<Self>;

    /// Its attributes, without those that change by themselves, such as the id of a service's process.
    fn lasting(view: &View, state: &Self::State) -> Map {
        Self::describe(view, state)
    }
}

/// A resource that undo can put back.
pub trait Restorable: Findable {
    /// What [`Restorable::snapshot`] gives, as a type.
    type Snapshot: DeserializeOwned;
    /// Whether those of one action go to [`Restorable::restore_all`] together, as a package and its dependencies must.
    /// Those that the action only [records](Actor::record) go with them, with their description as their snapshot.
    const GOES_TOGETHER: bool = false;

    /// All that it takes to put it back. It stays on the minion, so it may hold secrets.
    fn snapshot(&self, view: &View, minion: MinionView<'_>) -> CallResult<Option<Map>> {
        Ok(self.read(view, minion)?.map(|state| Self::lasting(view, &state)))
    }

    /// `None` removes it. If this fails, it is tried again after the other resources of the undo.
    fn restore(&self, wanted: Option<Self::Snapshot>, actor: &mut Actor<'_>) -> CallResult<()>;

    fn restore_all(all: Vec<(Self, Option<Self::Snapshot>)>, actor: &mut Actor<'_>) -> CallResult<()> {
        all.into_iter().try_for_each(|(resource, wanted)| resource.restore(wanted, actor))
    }

    /// Whether it waits until all else has been put back, as the start of a service waits for its config.
    fn comes_last(_wanted: &Self::Snapshot) -> bool {
        false
    }

    /// Has it read its files again. `how` is from the [`FollowUp`](super::FollowUp) of an action.
    fn refresh(&self, how: &str, _: &mut Actor<'_>) -> CallResult<()> {
        fail(format!("Natron cannot {how} {}", self.id()))
    }
}

fn find<R: Findable>(id: &ResourceId, view: &View, minion: MinionView<'_>) -> CallResult<R> {
    let found = R::find(id, view, minion).filter(|found| Resource::id(found) == *id);
    found.ok_or_else(|| CallError::failed(format!("{id} cannot be found again")))
}

/// Reads a [`Findable`] of one type. `None` if the id is not one of that type.
pub(crate) type Reader = fn(&ResourceId, &View, MinionView<'_>) -> Option<ResourceState>;

pub(crate) fn read<R: Findable>(id: &ResourceId, view: &View, minion: MinionView<'_>) -> Option<ResourceState> {
    Some(match find::<R>(id, view, minion).ok()?.read(view, minion) {
        Ok(Some(state)) => ResourceState::Present(R::lasting(view, &state)),
        Ok(None) => ResourceState::Absent,
        Err(_) => ResourceState::Unknown,
    })
}

/// A resource with the snapshot that it is to have.
pub type Wanted<'a> = (&'a ResourceId, Option<&'a Map>);

/// A [`Restorable`] of any type.
#[derive(Clone, Copy)]
pub struct Restorer {
    pub goes_together: bool,
    pub snapshot: fn(&ResourceId, &View, MinionView<'_>) -> CallResult<Option<Map>>,
    pub restore: fn(&[Wanted<'_>], &mut Actor<'_>) -> CallResult<()>,
    pub comes_last: fn(&Map) -> bool,
    pub refresh: fn(&ResourceId, &str, &mut Actor<'_>) -> CallResult<()>,
}

impl Restorer {
    pub(crate) fn of<R: Restorable>() -> Restorer {
        Restorer {
            goes_together: R::GOES_TOGETHER,
            snapshot: |id, view, minion| find::<R>(id, view, minion)?.snapshot(view, minion),
            restore: restore::<R>,
            comes_last: |snapshot| typed::<R>(snapshot).is_ok_and(|snapshot| R::comes_last(&snapshot)),
            refresh: |id, how, actor| find::<R>(id, actor.host, actor.minion)?.refresh(how, actor),
        }
    }
}

fn typed<R: Restorable>(snapshot: &Map) -> CallResult<R::Snapshot> {
    from_data(&snapshot.clone().into()).ok_or_else(|| CallError::failed("what was saved of it cannot be read"))
}

fn restore<R: Restorable>(wanted: &[Wanted<'_>], actor: &mut Actor<'_>) -> CallResult<()> {
    let mut resources = Resources::none();
    let mut all = Vec::new();
    for (id, snapshot) in wanted {
        resources = resources.and(find::<R>(id, actor.host, actor.minion)?);
        all.push((find::<R>(id, actor.host, actor.minion)?, snapshot.map(typed::<R>).transpose()?));
    }
    actor.put_back(resources, |actor| R::restore_all(all, actor))
}

/// A resource that is watched for drift on behalf of a state.
#[derive(Clone, Debug)]
pub struct Watch {
    pub resource: ResourceId,
    /// The attributes that the state leaves to others.
    pub ignored: &'static [&'static str],
    /// An attribute that is expected to be true, even if it no longer is when the run ends.
    pub flag: Option<&'static str>,
}

impl Watch {
    pub fn of(resource: ResourceId) -> Watch {
        Watch { resource, ignored: &[], flag: None }
    }
}
