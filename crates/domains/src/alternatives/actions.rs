//! A group of alternatives as a resource, and the action that changes it.

use std::path::Path;

use natron_engine::{Action, Actor, Findable, Resource, Resources, Restorable, Simulator};
use natron_host::View;
use natron_host::fs::Attributes;
use natron_model::{CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, map};

use super::client::{self, GroupEdit, LinkGroup};

/// A group, by its name.
#[derive(Clone)]
pub struct Alternative(pub String);

impl Resource for Alternative {
    type State = LinkGroup;

    fn id(&self) -> ResourceId {
        ResourceId::new("alternative", &self.0)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<LinkGroup>> {
        LinkGroup::read(view, &self.0)
    }

    fn describe(_: &View, group: &LinkGroup) -> Map {
        map! {
            "mode" => if group.is_automatic { "auto" } else { "manual" },
            "link" => group.link.clone(),
            "current" => group.current.clone(),
            "choices" => Map::from_iter(group.choices.clone()),
        }
    }
}

/// Its output is what the tool printed.
pub struct EditAlternative {
    pub alternative: Alternative,
    pub edit: GroupEdit,
}

impl EditAlternative {
    /// What the tool makes of a group.
    fn edited(&self, mut group: LinkGroup) -> LinkGroup {
        match &self.edit {
            GroupEdit::Install { link, path, priority } => {
                group.is_automatic |= group.choices.is_empty();
                group.link = Some(link.clone());
                group.choices.insert(path.clone(), Some(*priority));
            }
            GroupEdit::Remove { path } => {
                group.choices.remove(path);
                group.is_automatic |= group.current.as_ref() == Some(path);
            }
            GroupEdit::Set { path } => {
                group.is_automatic = false;
                group.current = Some(path.clone());
            }
            GroupEdit::Auto => group.is_automatic = true,
        }
        if group.is_automatic {
            // Among equal priorities the current choice stays, and otherwise the first path wins.
            let choices = group.choices.iter().rev();
            let best = choices.max_by_key(|(path, priority)| (**priority, group.current.as_ref() == Some(*path)));
            group.current = best.map(|(path, _)| path.clone());
        }
        group
    }
}

impl Action for EditAlternative {
    type Output = String;

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.alternative.clone())
    }

    fn undo(&self) -> Undo {
        match self.edit {
            GroupEdit::Remove { .. } => Undo::best_effort("the alternative's secondary links are not recorded"),
            _ => Undo::Exact,
        }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let group = self.edited(simulator.state.current(&self.alternative)?.unwrap_or_default());
        let choosing_link = client::choosing_link(&self.alternative.0)?;
        let provided_link = group.link.as_deref().map(Path::new);
        let Some(current) = &group.current else {
            simulator.remove(&self.alternative);
            simulator.remove_path(&choosing_link)?;
            return provided_link.map_or(Ok(()), |link| simulator.remove_path(link));
        };
        simulator.set(&self.alternative, group.clone());
        simulator.symlink(&choosing_link, Path::new(current), Attributes::KEEP)?;
        provided_link.map_or(Ok(()), |link| simulator.symlink(link, &choosing_link, Attributes::KEEP))
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<String> {
        client::edit(actor.host, &self.alternative.0, &self.edit)
    }
}

impl Findable for Alternative {
    const KIND: &'static str = "alternative";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<Alternative> {
        Some(Alternative(id.name.clone()))
    }
}

#[derive(Default, serde::Deserialize)]
pub struct SavedGroup {
    mode: String,
    link: Option<String>,
    current: Option<String>,
    choices: std::collections::BTreeMap<String, Option<i32>>,
}

impl Restorable for Alternative {
    type Snapshot = SavedGroup;

    fn restore(&self, wanted: Option<SavedGroup>, actor: &mut Actor<'_>) -> CallResult<()> {
        let SavedGroup { mode, link, current, choices } = wanted.unwrap_or_default();
        let present = LinkGroup::read(actor.host, &self.0)?.unwrap_or_default().choices;
        let mut edits = Vec::new();
        for (path, priority) in choices.iter().filter(|(path, priority)| present.get(*path) != Some(priority)) {
            let link = link.clone().unwrap_or_default();
            edits.push(GroupEdit::Install { link, path: path.clone(), priority: priority.unwrap_or_default() });
        }
        let added = present.into_keys().filter(|path| !choices.contains_key(path));
        edits.extend(added.map(|path| GroupEdit::Remove { path }));
        // Among choices of one priority, `auto` stays with the current one.
        let is_automatic = current.is_some() && mode == "auto";
        edits.extend(current.map(|path| GroupEdit::Set { path }));
        edits.extend(is_automatic.then_some(GroupEdit::Auto));
        edits.iter().try_for_each(|edit| client::edit(actor.host, &self.0, edit).map(drop))
    }
}
