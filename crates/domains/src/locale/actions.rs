//! Locales as resources, and the actions that change them.

use std::path::Path;

use natron_engine::files::PathResource;
use natron_engine::{Action, Actor, Findable, Resource, Resources, Simulator};
use natron_host::View;
use natron_host::fs::{Attributes, Links};
use natron_model::{CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, map};

use super::client::{self, FILE_MODE, Locale, settings_path};
use crate::file::actions::EditFile;
use crate::file::current_text;

/// A locale exists once it is generated.
impl Resource for Locale {
    type State = ();

    fn id(&self) -> ResourceId {
        ResourceId::new("locale", self.canonical_name())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<()>> {
        Ok(self.is_generated(view)?.then_some(()))
    }

    fn describe(_: &View, (): &()) -> Map {
        Map::new()
    }
}

/// The system's default locale. A dry run sees it in the file that names it.
pub struct DefaultLocale;

impl Resource for DefaultLocale {
    type State = String;

    fn id(&self) -> ResourceId {
        ResourceId::new("system_setting", "locale")
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<String>> {
        client::read_default(view)
    }

    fn describe(_: &View, name: &String) -> Map {
        map! { "value" => name }
    }
}

pub struct CompileLocale(pub Locale);

impl Action for CompileLocale {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.0.clone())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the locale can be taken out of the system's archive, which does not shrink again")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.set(&self.0, ());
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.0.compile(actor.host)
    }
}

pub struct SetDefaultLocale(pub Locale);

impl Action for SetDefaultLocale {
    type Output = ();

    fn resources(&self, view: &View) -> Resources {
        let file = PathResource::reached_by(view, Path::new(settings_path(view)), Links::Follow);
        Resources::of(DefaultLocale).and(file)
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn saved(&self, view: &View) -> Option<Resources> {
        Some(Resources::of(PathResource::reached_by(view, Path::new(settings_path(view)), Links::Follow)))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let file = current_text(simulator.state, settings_path(simulator.state.view))?;
        EditFile::of(&file, self.0.as_default_in(&file), Attributes::mode(FILE_MODE))?.simulate(simulator)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.0.make_default(actor.host)
    }
}

impl Findable for DefaultLocale {
    const KIND: &'static str = "system_setting";

    fn find(_: &ResourceId, _: &View, _: MinionView<'_>) -> Option<DefaultLocale> {
        Some(DefaultLocale)
    }
}

impl Findable for Locale {
    const KIND: &'static str = "locale";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<Locale> {
        Some(Locale::parse(&id.name))
    }
}
