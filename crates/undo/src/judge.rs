//! Deciding which changes of a run can be put back without harm to what has happened since.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use natron_engine::Extent;

use crate::net::{Makers, NetChange, SavedRun};
use crate::snapshot::{Key, Snapshot, Survey, digest};

pub type Item<'r> = (&'r Key, &'r NetChange);

/// Each list keeps the order of the changes that were judged.
#[derive(Default)]
pub struct Judgement<'r> {
    pub due: Vec<Item<'r>>,
    pub already_undone: Vec<Item<'r>>,
    /// Each with the reason.
    pub refused: Vec<(Item<'r>, String)>,
}

pub struct Judge<'a> {
    pub survey: Survey<'a>,
    pub run: &'a SavedRun,
    pub force: bool,
}

impl Judge<'_> {
    pub fn judge<'r>(&self, changes: impl Iterator<Item = Item<'r>>) -> Judgement<'r> {
        let mut judgement = Judgement::default();
        let mut folders_to_go = Vec::new();
        let mut room = self.run.limits.bytes;
        for item @ (key, change) in changes {
            let has_content = change.before.has_content() || change.after.has_content();
            let extent = if has_content { Extent::Content } else { Extent::Attributes };
            let now = match self.survey.take(key, extent, &mut digest) {
                Ok(now) if change.before.is_met_by(&now) => {
                    judgement.already_undone.push(item);
                    continue;
                }
                Ok(now) => now,
                Err(error) => {
                    judgement.refused.push((item, format!("it cannot be read: {error}")));
                    continue;
                }
            };
            let has_changed = !change.after.agrees_with(&now);
            let goes_with_content = now.is_directory() && !change.before.is_directory();
            if has_changed && !self.force {
                judgement.refused.push((item, self.with_advice("it has changed since")));
            } else if self.force
                && (goes_with_content || (has_changed && has_content))
                && !self.can_save(key, &mut room)
            {
                judgement.refused.push((
                    item,
                    "what is there now would be lost, since it does not fit into `undo_max_mb`".to_owned(),
                ));
            } else {
                judgement.due.push(item);
                folders_to_go.extend(goes_with_content.then_some(item));
            }
        }
        self.keep_other_halves(&mut judgement);
        keep_belongings(&mut judgement);
        if !self.force {
            self.keep_folders_in_use(&mut judgement, folders_to_go);
        }
        judgement
    }

    fn with_advice(&self, reason: &str) -> String {
        format!("{reason}. To undo it all the same, run state.undo {} force=True", self.run.jid)
    }

    /// Whether the undo's own log has room for all that is at the path.
    fn can_save(&self, key: &Key, room: &mut u64) -> bool {
        let left = self.survey.size_of(&[(key.clone(), Extent::Tree)]).ok().and_then(|size| room.checked_sub(size));
        left.map(|left| *room = left).is_some()
    }

    /// If what an action has moved away cannot come back, its new place stays. So does all below a folder that cannot.
    fn keep_other_halves(&self, judgement: &mut Judgement<'_>) {
        let lost =
            judgement.refused.iter().map(|(item, _)| *item).filter(|(_, change)| change.before != Snapshot::Absent);
        let lost: Vec<_> = lost.filter_map(|(key, change)| Some((path_of(key)?, change))).collect();
        let steps: HashSet<_> = lost.iter().map(|(_, change)| change.step).collect();
        let is_replaced_folder = |change: &NetChange| change.before.is_directory() && !change.after.is_directory();
        let folders: HashSet<_> =
            lost.iter().filter(|(_, change)| is_replaced_folder(change)).map(|(path, _)| *path).collect();
        let belongs_to_one = |(key, change): &mut Item| {
            let Some(path) = path_of(key) else { return false };
            let is_new_place = change.before == Snapshot::Absent && steps.contains(&change.step);
            is_new_place || path.ancestors().any(|above| folders.contains(above))
        };
        let kept: Vec<_> = judgement.due.extract_if(.., belongs_to_one).collect();
        let reason = "it belongs with another path that was left as it is";
        judgement.refused.extend(kept.into_iter().map(|item| (item, reason.to_owned())));
    }

    fn keep_folders_in_use<'r>(&self, judgement: &mut Judgement<'r>, mut folders: Vec<Item<'r>>) {
        let mut going: HashSet<&Key> = judgement.due.iter().map(|(key, _)| *key).collect();
        // The deepest first, since a folder that stays keeps those above it.
        folders.sort_by_key(|(key, _)| std::cmp::Reverse(path_of(key).map(|path| path.as_os_str().len())));
        for item @ (key, _) in folders {
            let Some(path) = path_of(key).filter(|_| going.contains(key)) else { continue };
            let stays = |name: &OsString| !going.contains(&Key::Path(path.join(name).into()));
            if let Some(name) = self.survey.view.list_dir(path).unwrap_or_default().into_iter().find(stays) {
                judgement.refused.push((item, self.with_advice(&format!("it holds {}", name.display()))));
                going.remove(key);
            }
        }
        judgement.due.retain(|(key, _)| going.contains(key));
    }
}

/// A resource that stays keeps the paths that were made with it.
fn keep_belongings(judgement: &mut Judgement<'_>) {
    let makers = Makers::among(judgement.refused.iter().map(|(item, _)| *item));
    let kept: Vec<_> = judgement.due.extract_if(.., |(key, change)| makers.have_made(key, change)).collect();
    judgement.refused.extend(kept.into_iter().map(|item| (item, Makers::REASON.to_owned())));
}

fn path_of(key: &Key) -> Option<&Path> {
    if let Key::Path(path) = key { Some(Path::new(path)) } else { None }
}
