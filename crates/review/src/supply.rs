//! Judging a name that is not built in: the tree's Python may have it, or `salt_python`, or nobody.

use natron_inputs::Inputs;
use natron_model::salt_modules::{ModuleKind, Provider, explain_missing, provider};
use natron_model::{CallError, Diagnostic, Scope};
use natron_python::{Folder, Library};
use natron_value::Origin;

use crate::{Kind, Machine, Problem, Severity, Supplier};

/// The Python that a minion, or the master, can run.
pub struct Supply<'a> {
    pub(crate) machine: &'a dyn Machine,
    tree: Library,
    has_salt_python: bool,
}

/// One use of a function or module.
pub struct Use<'a> {
    pub module_kind: ModuleKind,
    pub name: &'a str,
    /// Such as "the state 'broker'".
    pub user: String,
    pub origin: Option<Origin>,
    /// The kind of problem that it is if nobody has it.
    pub kind: Kind,
}

impl<'a> Supply<'a> {
    pub fn new(inputs: &Inputs, machine: &'a dyn Machine) -> Supply<'a> {
        let folders = [Folder::States, Folder::Modules, Folder::Beacons, Folder::Returners, Folder::Runners];
        Supply { machine, tree: Library::for_review(inputs, &folders), has_salt_python: has_salt_python(inputs) }
    }

    /// Whether a file of the tree looks as if it defined the name.
    pub fn is_in_tree(&self, kind: ModuleKind, name: &str) -> bool {
        let (folder, function) = python_name(kind, name);
        self.tree.may_define(folder, &function)
    }

    /// What there is to say of a call of an execution function.
    pub(crate) fn judge_call(
        &self,
        function: &str,
        user: String,
        origin: Option<Origin>,
        kind: Kind,
    ) -> Option<Problem> {
        if natron_catalogue::signature(function).is_some() {
            return None;
        }
        let used = Use { module_kind: ModuleKind::Function, name: function, user, origin, kind };
        self.judge(used, || natron_catalogue::not_available(function).to_string())
    }

    /// Likewise for a beacon or a returner that is not built in.
    pub(crate) fn judge_module(&self, used: Use) -> Option<Problem> {
        let Use { module_kind, name, .. } = used;
        let user = used.user.clone();
        self.judge(used, || format!("{user}: '{name}' is not available.{}", explain_missing(module_kind, name, [])))
    }

    /// What there is to say of a name that is not built in. `not_found` is the error that using it would give.
    pub fn judge(&self, used: Use, not_found: impl FnOnce() -> String) -> Option<Problem> {
        let Use { module_kind, name, user, origin, kind } = used;
        if self.is_in_tree(module_kind, name) {
            return None;
        }
        let problem =
            |severity, kind, message: String| Problem::new(severity, kind, Diagnostic::new(message).at(origin));
        let through_salt = format!("{user} runs {name} through `salt_python`");
        let (folder, function) = python_name(module_kind, name);
        let needs_daemons = provider(module_kind, name) == Some(Provider::SaltDaemons);
        Some(match self.machine.supplier(folder, &function) {
            Ok(Supplier::Tree) => return None,
            Ok(Supplier::Salt) => problem(Severity::Note, Kind::SaltPython, through_salt),
            Ok(Supplier::Unknown) if self.has_salt_python => match provider(module_kind, name) {
                Some(Provider::Salt) => problem(Severity::Note, Kind::SaltPython, through_salt),
                Some(Provider::Extension(package)) => {
                    problem(Severity::Note, Kind::SaltPython, format!("{through_salt}, which needs {package}"))
                }
                None | Some(Provider::Removed) if !is_known_module(module_kind, name) => {
                    let hint = "an extension in `salt_python` may have it; state.check on the minion tells";
                    Problem { hint: Some(hint.to_owned()), ..problem(Severity::Warning, kind, not_found()) }
                }
                _ => problem(Severity::Error, kind, not_found()),
            },
            Ok(Supplier::Nobody | Supplier::Unknown) => problem(Severity::Error, kind, not_found()),
            Err(CallError::NotAvailable(_)) if needs_daemons => problem(Severity::Error, kind, not_found()),
            // Most of Salt's modules load only where their program is, which an earlier state may install.
            Err(CallError::NotAvailable(reason)) if self.has_salt_python => problem(
                Severity::Warning,
                Kind::SaltPython,
                format!("{through_salt}, where it does not load yet: {reason}"),
            ),
            Err(error) => problem(Severity::Error, kind, format!("{user} cannot run {name}: {error}")),
        })
    }
}

pub(crate) fn has_salt_python(inputs: &Inputs) -> bool {
    inputs.get(Scope::Opts, "salt_python").is_some_and(|python| python.is_truthy())
}

/// Whether Salt or a known extension has the module, so that a function which it lacks is a mistake.
fn is_known_module(kind: ModuleKind, name: &str) -> bool {
    let module = name.split('.').next().unwrap_or(name);
    natron_model::salt_modules::modules(kind).any(|known| known.name == module && known.provider != Provider::Removed)
}

/// Where Python has a name, and what the function is called there.
fn python_name(kind: ModuleKind, name: &str) -> (Folder, String) {
    match kind {
        ModuleKind::State => (Folder::States, name.to_owned()),
        ModuleKind::Function => (Folder::Modules, name.to_owned()),
        ModuleKind::Runner => (Folder::Runners, name.to_owned()),
        ModuleKind::Renderer => (Folder::Renderers, format!("{name}.render")),
        ModuleKind::ExtPillar => (Folder::Pillar, format!("{name}.ext_pillar")),
        ModuleKind::Returner => (Folder::Returners, format!("{name}.returner")),
        ModuleKind::Beacon => (Folder::Beacons, format!("{name}.beacon")),
    }
}
