//! A file's marks: the `chattr` flags of the argument `attrs`, and the label of the argument `selinux`.

use std::path::Path;

use natron_engine::files::{Disk, parent_of};
use natron_engine::{Proposal, Resource, fail};
use natron_host::fs::{FileFlags, Links};
use natron_model::{CallResult, FromArgument};
use natron_value::{Map, Value, map};

use super::actions::{FlagsOf, LabelOf, SetFlags, SetLabel};

/// The flags that a new file takes over from its folder.
const INHERITED_FLAGS: &str = "suSdAcjteCP";

/// An `attrs` argument: all the flags that a file is to have.
#[derive(Clone)]
pub struct Attrs {
    pub written: String,
    flags: FileFlags,
}

impl FromArgument for Attrs {
    const EXPECTS: &'static str = "letters of aAcCdDeijPsStTu";

    fn from_value(value: Value) -> Result<Attrs, String> {
        let written = String::from_value(value)?;
        let flags = written.parse().map_err(|letter| format!("must be {}, and has '{letter}'", Self::EXPECTS))?;
        Ok(Attrs { written, flags })
    }
}

impl Attrs {
    /// The flags to give a file. `e` tells how it is stored, and so stays.
    pub fn applied_to(&self, present: FileFlags) -> FileFlags {
        self.flags.with(present.among("e"))
    }

    pub fn is_met_by(&self, present: FileFlags) -> bool {
        self.applied_to(present) == present
    }

    pub fn change_from(&self, present: FileFlags) -> Map {
        map! { "old" => present.to_string(), "new" => &self.written }
    }
}

/// The user, role, type and range of a label. As an argument, what is `None` stays as it is.
#[derive(Clone, Default)]
pub struct LabelParts(pub [Option<String>; 4]);

const LABEL_KEYS: [&str; 4] = ["seuser", "serole", "setype", "serange"];
const LABEL_TITLES: [&str; 4] = ["User", "Role", "Type", "Range"];

impl FromArgument for LabelParts {
    const EXPECTS: &'static str = "a mapping of seuser, serole, setype and serange";

    fn from_value(value: Value) -> Result<LabelParts, String> {
        let mut given = if value.is_truthy() { Map::from_value(value)? } else { Map::new() };
        let parts = LabelParts::taken_from(&mut given);
        match given.first() {
            Some((key, _)) => Err(format!("has '{key}', which is none of {}", LABEL_KEYS.join(", "))),
            None => Ok(parts),
        }
    }
}

impl From<LabelParts> for Value {
    fn from(parts: LabelParts) -> Value {
        LABEL_KEYS.into_iter().zip(parts.0).collect::<Map>().into()
    }
}

impl LabelParts {
    /// The range may have colons of its own, and a policy without levels has none.
    pub fn of(label: &str) -> LabelParts {
        let mut parts = label.splitn(4, ':');
        LabelParts(std::array::from_fn(|_| parts.next().map(str::to_owned)))
    }

    /// Takes `seuser` and its kin out of some keywords.
    pub fn taken_from(keywords: &mut Map) -> LabelParts {
        LabelParts(LABEL_KEYS.map(|key| keywords.remove(key).filter(Value::is_truthy).map(|part| part.to_string())))
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    /// A file's label with these parts. It fails for a file that has none, as where SELinux is off.
    pub fn applied_to(&self, label: Option<&str>) -> CallResult<String> {
        let Some(label) = label else { return fail("Failed to get selinux attributes") };
        let parts =
            self.0.iter().zip(LabelParts::of(label).0).filter_map(|(wanted, present)| wanted.clone().or(present));
        Ok(parts.collect::<Vec<_>>().join(":"))
    }

    /// The title, the present value and the wanted value of each part that differs.
    fn differences(&self, label: &str) -> Vec<(&'static str, String, &str)> {
        let parts = LABEL_TITLES.into_iter().zip(LabelParts::of(label).0).zip(&self.0);
        let differing = parts.filter_map(|((title, present), wanted)| {
            let wanted = wanted.as_deref().filter(|wanted| present.as_deref() != Some(wanted))?;
            Some((title, present.unwrap_or_default(), wanted))
        });
        differing.collect()
    }

    /// What a run reports, unless the label has these parts.
    pub fn change_from(&self, label: &str) -> Option<Map> {
        let differences = self.differences(label);
        let old: Vec<_> = differences.iter().map(|(title, present, _)| format!("{title}: {present}")).collect();
        let new: Vec<_> = differences.iter().map(|(title, _, wanted)| format!("{title}: {wanted}")).collect();
        (!differences.is_empty()).then(|| map! { "Old" => old.join(" "), "New" => new.join(" ") })
    }
}

/// The marks that a state asks for.
#[derive(Clone, Default)]
pub struct Marks {
    pub attrs: Option<Attrs>,
    pub label: Option<LabelParts>,
}

/// What else a state does to the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OtherChange {
    None,
    OwnerOrMode,
    /// A new file takes its place. That has the old one's label, but not its flags.
    Content,
}

/// What it takes to give a file its marks.
#[derive(Default)]
pub struct MarkPlan {
    /// The changes that a dry run reports for a file whose content is managed.
    pub preview: Map,
    pub changes: Map,
    unlock: Option<SetFlags>,
    label: Option<SetLabel>,
    flags: Option<SetFlags>,
    obstacle: Option<String>,
}

impl Marks {
    pub fn plan(&self, disk: &Disk<'_>, path: &Path, links: Links, other: OtherChange) -> CallResult<MarkPlan> {
        let mut plan = MarkPlan::default();
        let label = self.label.as_ref().filter(|label| !label.is_empty());
        if self.attrs.is_none() && label.is_none() {
            return Ok(plan);
        }
        let (path, node) = disk.resolve(path, links)?;
        let is_link = node.as_ref().is_some_and(|node| node.stat.is_symlink());
        if is_link && other != OtherChange::Content {
            return Ok(plan);
        }
        let file = MarkedFile { disk, path: &path, exists: node.is_some() && !is_link };
        if let Some(wanted) = label {
            plan.add_label(&file, wanted)?;
        }
        if let Some(wanted) = &self.attrs {
            plan.add_flags(&file, wanted, other)?;
        }
        Ok(plan)
    }
}

struct MarkedFile<'a> {
    disk: &'a Disk<'a>,
    /// It passes through no link.
    path: &'a Path,
    exists: bool,
}

impl MarkedFile<'_> {
    /// `None` if the file is yet to be made, or only a dry run has made it.
    fn own<R: Resource>(&self, resource: &R) -> CallResult<Option<Option<R::State>>> {
        let state = self.disk.state;
        let is_known = self.exists && (state.simulated(resource).is_some() || state.view.exists(self.path));
        is_known.then(|| state.current(resource)).transpose()
    }

    /// The nearest folder above it that the host really has.
    fn folder(&self) -> &Path {
        let mut folders = parent_of(self.path).ancestors();
        folders.find(|folder| self.disk.state.view.is_dir(folder)).unwrap_or(self.path)
    }
}

impl MarkPlan {
    fn add_label(&mut self, file: &MarkedFile<'_>, wanted: &LabelParts) -> CallResult<()> {
        let own = file.own(&LabelOf(file.path.into()))?;
        let is_guessed = own.is_none();
        let present = match own {
            Some(label) => label,
            None => file.disk.state.view.selinux_label(file.folder())?,
        };
        let predicted = match wanted.applied_to(present.as_deref()) {
            Ok(predicted) => predicted,
            Err(error) => {
                self.obstacle = Some(error.to_string());
                return Ok(());
            }
        };
        let present = present.unwrap_or_default();
        if let Some((title, _, part)) = wanted.differences(&present).pop() {
            self.preview.insert("selinux", map! { title.to_lowercase() => part });
            self.changes.insert("selinux", wanted.change_from(&present));
        }
        // The policy may give a new file another label than that of its folder.
        if predicted != present || (is_guessed && !file.exists) {
            self.label = Some(SetLabel { path: file.path.into(), wanted: wanted.clone(), predicted });
        }
        Ok(())
    }

    fn add_flags(&mut self, file: &MarkedFile<'_>, wanted: &Attrs, other: OtherChange) -> CallResult<()> {
        let path = file.path.display();
        let inherited = file.disk.state.view.file_flags(file.folder())?.map(|flags| flags.among(INHERITED_FLAGS));
        let Some(present) = file.own(&FlagsOf(file.path.into()))?.unwrap_or(inherited) else {
            if !wanted.is_met_by(FileFlags::default()) {
                self.obstacle = Some(format!("The file system of {path} does not support attrs"));
            }
            return Ok(());
        };
        let after_write = if other == OtherChange::Content { inherited.unwrap_or_default() } else { present };
        let action = SetFlags { path: file.path.into(), wanted: wanted.clone(), predicted: wanted.applied_to(present) };
        if present.is_locked() && (other != OtherChange::None || self.label.is_some()) {
            if action.predicted.is_locked() {
                self.obstacle =
                    Some(format!("{path} is immutable or append-only; take that out of attrs to change it"));
            }
            self.unlock = Some(action.clone());
        }
        if !wanted.is_met_by(present) {
            self.preview.insert("attrs", &wanted.written);
        }
        if let Some(old) = [after_write, present].into_iter().find(|flags| !wanted.is_met_by(*flags)) {
            self.changes.insert("attrs", wanted.change_from(old));
            self.flags = Some(action);
        }
        Ok(())
    }

    /// Adds its actions around those that `change` adds. The flags come last, since they may forbid all else.
    pub fn around<'a>(self, proposal: Proposal<'a>, change: impl FnOnce(Proposal<'a>) -> Proposal<'a>) -> Proposal<'a> {
        let changed = change(proposal.then_all(self.unlock));
        changed.then_all(self.label).then_all(self.flags).blocked_by(self.obstacle)
    }
}
