//! The actions on images.

use std::time::Duration;

use natron_engine::{Action, Actor, Resources, Simulator};
use natron_host::View;
use natron_model::{CallResult, Undo};
use natron_value::Map;

use super::build::Recipe;
use super::{Image, ImageState};
use crate::docker::client::Control;
use crate::docker::names::Reference;
use crate::docker::scene::Scene;

/// What a fetch came to.
pub struct Fetched {
    /// In Salt's terms.
    pub report: Map,
    /// Whether the name now means another image than before.
    pub is_new: bool,
}

fn fetch(
    actor: &Actor<'_>,
    image: &Reference,
    work: impl FnOnce(&Control<'_>) -> CallResult<Map>,
) -> CallResult<Fetched> {
    let engine = Control::for_action(actor)?;
    let before = engine.image_id(image)?;
    let report = work(&engine)?;
    Ok(Fetched { report, is_new: engine.image_id(image)? != before })
}

fn simulate_fetch(simulator: &Simulator<'_>, reference: &Reference) -> CallResult<()> {
    let image = Image(reference.clone());
    let fetched = match Scene::of(simulator.state)?.current(&image)? {
        Some(present) => ImageState { may_be_outdated: true, ..present },
        None => ImageState::awaited(reference),
    };
    simulator.set(&image, fetched);
    Ok(())
}

fn undo_fetch() -> Undo {
    Undo::best_effort("the image that had this name may have been pruned since")
}

pub struct PullImage {
    pub image: Reference,
    pub patience: Duration,
}

impl Action for PullImage {
    type Output = Fetched;

    fn resources(&self, _: &View) -> Resources {
        Resources::of(Image(self.image.clone()))
    }

    fn undo(&self) -> Undo {
        undo_fetch()
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulate_fetch(simulator, &self.image)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Fetched> {
        fetch(actor, &self.image, |engine| engine.pull(&self.image, self.patience))
    }
}

pub struct LoadImage {
    pub image: Reference,
    pub source: String,
}

impl Action for LoadImage {
    type Output = Fetched;

    fn resources(&self, _: &View) -> Resources {
        Resources::of(Image(self.image.clone()))
    }

    fn undo(&self) -> Undo {
        undo_fetch()
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulate_fetch(simulator, &self.image)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Fetched> {
        fetch(actor, &self.image, |engine| engine.load(&self.source, actor.environment, Some(&self.image)))
    }
}

pub struct BuildImage {
    pub image: Reference,
    pub recipe: Recipe,
}

impl Action for BuildImage {
    type Output = Fetched;

    fn resources(&self, _: &View) -> Resources {
        Resources::of(Image(self.image.clone()))
    }

    fn undo(&self) -> Undo {
        undo_fetch()
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulate_fetch(simulator, &self.image)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Fetched> {
        fetch(actor, &self.image, |engine| engine.build(&self.recipe, Some(&self.image)))
    }
}

pub struct RemoveImages {
    pub images: Vec<Reference>,
    pub force: bool,
}

impl Action for RemoveImages {
    /// Salt's report, which has `Errors` if an image remains.
    type Output = Map;

    fn resources(&self, _: &View) -> Resources {
        self.images.iter().cloned().map(Image).collect()
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the image has to be fetched again, and its source may have changed")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        for image in &self.images {
            simulator.remove(&Image(image.clone()));
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Map> {
        Control::for_action(actor)?.remove_images(&self.images, self.force, true)
    }
}
