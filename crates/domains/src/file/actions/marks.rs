//! Setting a file's `chattr` flags and its SELinux label.

use natron_engine::files::PathResource;
use std::path::{Path, PathBuf};

use natron_engine::{Action, Actor, Findable, Resource, Resources, Restorable, Simulator, fail};
use natron_host::fs::{FileFlags, Links};
use natron_host::{Host, View};
use natron_model::{Call, CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, map};

use crate::file::marks::{Attrs, LabelParts};

/// The flags of a path. A file system without flags has no such resource.
pub struct FlagsOf(pub PathBuf);

impl Resource for FlagsOf {
    type State = FileFlags;

    fn id(&self) -> ResourceId {
        ResourceId::new("file_flags", self.0.to_string_lossy())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<FileFlags>> {
        if view.exists(&self.0) { Ok(view.file_flags(&self.0)?) } else { Ok(None) }
    }

    fn describe(_: &View, flags: &FileFlags) -> Map {
        map! { "flags" => flags.to_string() }
    }
}

/// The SELinux label of a path.
pub struct LabelOf(pub PathBuf);

impl Resource for LabelOf {
    type State = String;

    fn id(&self) -> ResourceId {
        ResourceId::new("selinux_label", self.0.to_string_lossy())
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<String>> {
        if view.exists(&self.0) { Ok(view.selinux_label(&self.0)?) } else { Ok(None) }
    }

    fn describe(_: &View, label: &String) -> Map {
        map! { "context" => label }
    }
}

#[derive(Clone)]
pub struct SetFlags {
    pub path: PathBuf,
    pub wanted: Attrs,
    /// The flags that the file is expected to have afterwards.
    pub predicted: FileFlags,
}

impl Action for SetFlags {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(FlagsOf(self.path.clone()))
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        view.refusal(&self.path, Links::Follow)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.set(&FlagsOf(self.path.clone()), self.predicted);
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        set_flags(actor.host, &self.path, &self.wanted)
    }
}

/// Some file systems drop a flag that they lack without a word, so the result is read back.
pub fn set_flags(host: &Host, path: &Path, wanted: &Attrs) -> CallResult<()> {
    let failure = format!("Failed to change attributes to {}", wanted.written);
    let flags = wanted.applied_to(host.file_flags(path)?.unwrap_or_default());
    match host.set_file_flags(path, flags) {
        Err(error) => fail(format!("{failure}: {error}")),
        Ok(()) if host.file_flags(path)? != Some(flags) => fail(failure),
        Ok(()) => Ok(()),
    }
}

/// Sets parts of a file's label, and adds a rule to the policy so that relabelling keeps them.
pub struct SetLabel {
    pub path: PathBuf,
    pub wanted: LabelParts,
    /// The label that the file is expected to have afterwards.
    pub predicted: String,
}

impl Action for SetLabel {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(LabelOf(self.path.clone()))
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("the policy keeps its rule for the path")
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        let lacks_program = view.which("semanage").is_none();
        let reason = lacks_program.then(|| "An SELinux context needs the program semanage to last".to_owned());
        reason.or_else(|| view.refusal(&self.path, Links::Follow))
    }

    fn saved(&self, _: &View) -> Option<Resources> {
        Some(Resources::of(PathResource::new(&self.path).links(Links::Follow).without_content()))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        simulator.set(&LabelOf(self.path.clone()), self.predicted.clone());
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let label = self.wanted.applied_to(actor.host.selinux_label(&self.path)?.as_deref())?;
        persist_label(&self.path, &label, |call| actor.call(call))?;
        Ok(actor.host.set_selinux_label(&self.path, &label)?)
    }
}

/// Has the policy give a path this label.
pub fn persist_label(path: &Path, label: &str, run: impl FnOnce(&Call) -> CallResult) -> CallResult<()> {
    // A rule is a regular expression. Dots stay as they are, so that it is the rule which Salt would have made.
    let parts: Vec<String> = path.to_string_lossy().split('.').map(escaped).collect();
    let LabelParts([user, _, kind, range]) = LabelParts::of(label);
    let call = Call::new("selinux.fcontext_add_policy").arg(parts.join("."));
    let returned = run(&call.kwarg("sel_type", kind).kwarg("sel_user", user).kwarg("sel_level", range))?;
    if returned.retcode != 0 {
        return fail(format!("Problem setting fcontext: {}", returned.value));
    }
    Ok(())
}

fn escaped(text: &str) -> String {
    let needs_backslash = |character: char| r"\^$|?*+()[]{}".contains(character);
    text.chars()
        .flat_map(|character| needs_backslash(character).then_some('\\').into_iter().chain([character]))
        .collect()
}

impl Findable for FlagsOf {
    const KIND: &'static str = "file_flags";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<FlagsOf> {
        Some(FlagsOf(id.name.clone().into()))
    }
}

#[derive(serde::Deserialize)]
pub struct SavedFlags {
    flags: String,
}

impl Restorable for FlagsOf {
    type Snapshot = SavedFlags;

    fn restore(&self, wanted: Option<SavedFlags>, actor: &mut Actor<'_>) -> CallResult<()> {
        let letters = wanted.map(|saved| saved.flags).unwrap_or_default();
        let flags: FileFlags =
            letters.parse().or_else(|letter| fail(format!("Natron cannot set the flag '{letter}'")))?;
        Ok(actor.host.set_file_flags(&self.0, flags)?)
    }
}
