//! For the domains whose resources are the entries of a text file, such as the addresses in `/etc/hosts`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use natron_engine::files::{Disk, parent_of};
use natron_engine::{Action, Actor, Observer, Planned, Proposal, Reports, Resources, Simulator};
use natron_host::View;
use natron_host::fs::{Attributes, Links, stray};
use natron_model::{CallResult, ResourceId, ResourceState, Undo};
use natron_value::Map;

use super::actions::EditFile;
use super::current::current_text_as;
use super::expand_home;
use super::planning::{ParentFolder, absolute, path_id, plan_with_subjects, without_stray_bytes};
use crate::support::text::{Encoding, TextFile};

/// A file's entries, each with the attributes for the record of a change. The ids have no scope yet.
pub type DescribedEntries = BTreeMap<ResourceId, Map>;

/// One kind of file.
pub trait EntryFormat: Clone + 'static {
    /// The owner and mode of a file that has to be created.
    const IF_NEW: Attributes;

    /// `None` is UTF-8.
    fn encoding(&self) -> Option<Encoding> {
        None
    }

    /// The attributes are stored, so whatever may be secret goes in as [`View::fingerprint_text`].
    fn entries(&self, view: &View, file: &TextFile) -> CallResult<DescribedEntries>;
}

/// The file that a state is deciding about.
pub struct EntryFile<'d, F> {
    pub file: TextFile,
    format: &'d F,
    disk: &'d Disk<'d>,
}

/// Makes the plan of a state that edits entries of the file `name`. That file becomes the scope of `subjects`.
pub fn plan_entries<'a, F: EntryFormat>(
    state: Observer<'a>,
    name: &str,
    format: &F,
    subjects: impl IntoIterator<Item = ResourceId>,
    decide: impl Fn(&EntryFile<'_, F>) -> CallResult<Proposal<'a>>,
) -> Planned<'a> {
    let scoped_subjects = |path: &Path| subjects.into_iter().map(|entry| in_file(entry, path)).collect();
    let plan = plan_with_subjects(state, name, scoped_subjects, |disk, name| {
        let file = current_text_as(disk.state, absolute(name)?, format.encoding())?;
        decide(&EntryFile { file, format, disk })
    })?;
    Ok(plan.watching([path_id(expand_home(state.view, name))]))
}

impl<F: EntryFormat> EntryFile<'_, F> {
    /// Proposes to give the file new text, or with `None` to leave it alone. The reports may quote the file.
    pub fn propose(&self, reports: Reports, new_text: Option<String>) -> CallResult<Proposal<'static>> {
        let proposal = Proposal::new(without_stray_bytes(reports.preview), without_stray_bytes(reports.done));
        let Some(new_text) = new_text else { return Ok(proposal) };

        let path = &self.file.path;
        let folder = parent_of(path).display();
        let complaint = format!("Unable to write file '{}': there is no folder {folder}", path.display());
        let parent = ParentFolder { path, links: Links::Follow, makedirs: None, complaint };
        let edit = EditFile::of(&self.file, new_text, F::IF_NEW)?;
        let action = EditEntries { edit, path: path.clone(), format: self.format.clone() };
        Ok(parent.ensure(self.disk, proposal)?.then(action))
    }
}

/// Edits a file, and records the entries that changed as well as the file.
struct EditEntries<F> {
    edit: EditFile,
    path: PathBuf,
    format: F,
}

impl<F: EntryFormat> Action for EditEntries<F> {
    type Output = ();

    /// The entries are not listed here, since each would have the whole file parsed again.
    fn resources(&self, view: &View) -> Resources {
        self.edit.resources(view)
    }

    fn undo(&self) -> Undo {
        self.edit.undo()
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        self.edit.obstacle(view)
    }

    fn saved(&self, view: &View) -> Option<Resources> {
        Some(self.edit.resources(view))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        self.edit.simulate(simulator)
    }

    /// An edit that fails leaves the file as it was, so then no entry has changed.
    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let EditEntries { edit, path, format } = self;
        let host = actor.host;
        let read_entries = || format.entries(host, &TextFile::read_as(host, &path, format.encoding())?);

        let mut earlier = read_entries()?;
        edit.apply(actor)?;
        for (entry, attributes) in read_entries()? {
            let before = earlier.remove(&entry).map_or(ResourceState::Absent, ResourceState::Present);
            actor.record(in_file(entry, &path), before, ResourceState::Present(attributes));
        }
        for (entry, attributes) in earlier {
            actor.record(in_file(entry, &path), ResourceState::Present(attributes), ResourceState::Absent);
        }
        Ok(())
    }
}

fn in_file(entry: ResourceId, path: &Path) -> ResourceId {
    let name = stray::shown(&entry.name).into_owned();
    ResourceId { name, ..entry }.within(path.to_string_lossy())
}
