//! A kernel module as a resource, and the action that loads or unloads it.

use natron_engine::files::parent_of;
use natron_engine::{Action, Actor, Findable, Resource, Resources, Simulator};
use natron_host::View;
use natron_host::fs::Attributes;
use natron_model::{CallResult, MinionView, ResourceId, ResourceState, Undo};
use natron_value::Map;

use super::client::{self, BootList, BootListEdit, FILE_MODE, FOLDER_MODE, ModuleNames, canonical};
use crate::file::actions::{EditFile, MakeDirs};
use crate::file::current_text;

/// A module exists while it is loaded.
pub struct KernelModule(String);

impl KernelModule {
    pub fn named(module: &str) -> KernelModule {
        KernelModule(canonical(module))
    }
}

impl Resource for KernelModule {
    type State = ();

    fn id(&self) -> ResourceId {
        ResourceId::new("kernel_module", &self.0)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<()>> {
        Ok(client::loaded(view)?.contains(&self.0).then_some(()))
    }

    fn describe(_: &View, (): &()) -> Map {
        Map::new()
    }
}

/// Loads or unloads a module, and only if that succeeds edits the list for the next boot. Its output names the modules
/// for which either has changed something.
pub struct SetModule {
    /// Its name, and any parameters after it.
    pub module: String,
    pub load: bool,
    pub at_boot: Option<BootListEdit>,
}

impl SetModule {
    fn boot_list_actions(&self, list: &BootList) -> CallResult<Option<(MakeDirs, EditFile)>> {
        let Some(text) = self.at_boot.and_then(|edit| list.text_with(&self.module, edit)) else { return Ok(None) };
        let folder = MakeDirs { path: parent_of(&list.0.path).to_owned(), attributes: Attributes::mode(FOLDER_MODE) };
        Ok(Some((folder, EditFile::of(&list.0, text, Attributes::mode(FILE_MODE))?)))
    }
}

impl Action for SetModule {
    type Output = ModuleNames;

    fn resources(&self, _: &View) -> Resources {
        Resources::of(KernelModule::named(&self.module))
    }

    fn undo(&self) -> Undo {
        if self.load {
            Undo::best_effort("a module cannot be unloaded while it is in use")
        } else {
            Undo::best_effort("the module's parameters, and the settings of its devices, are not recorded")
        }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let module = KernelModule::named(&self.module);
        if self.load {
            simulator.set(&module, ());
            // A module brings other modules, parameters and devices that later states may need.
            simulator.note_unknown_changes();
        } else {
            simulator.remove(&module);
        }
        if self.at_boot.is_some() {
            let list = BootList(current_text(simulator.state, BootList::path(simulator.state.view))?);
            if let Some((folder, edit)) = self.boot_list_actions(&list)? {
                folder.simulate(simulator)?;
                edit.simulate(simulator)?;
            }
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<ModuleNames> {
        let host = actor.host;
        let name = canonical(&self.module);
        let mut changed =
            if self.load { client::load(host, &self.module)? } else { client::unload(host, &self.module)? };
        let state = |is_loaded| if is_loaded { ResourceState::Present(Map::new()) } else { ResourceState::Absent };
        for dependency in changed.iter().filter(|other| **other != name) {
            actor.record(KernelModule::named(dependency).id(), state(!self.load), state(self.load));
        }
        if self.at_boot.is_some()
            && let Some((folder, edit)) = self.boot_list_actions(&BootList::read(host)?)?
        {
            actor.apply(folder)?;
            actor.apply(edit)?;
            changed.insert(name);
        }
        Ok(changed)
    }
}

impl Findable for KernelModule {
    const KIND: &'static str = "kernel_module";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<KernelModule> {
        Some(KernelModule::named(&id.name))
    }
}
