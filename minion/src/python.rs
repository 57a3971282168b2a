//! Python on the minion: the synced copy of the tree's, and what that and Salt's see of a job.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use natron_bus::layer;
use natron_catalogue::PillarPlace;
use natron_catalogue::allowed::AllowedModules;
use natron_config::beacons::{Beacon, BuiltInBeacon};
use natron_engine::{TreeCall, TreeStates};
use natron_model::{
    Call, CallError, CallResult, CompileRequest, Facts, Layer, MemoryFiles, Minion, Selection, did_you_mean,
};
use natron_python::{
    BeaconStep, Caller, Folder, Library, LoadFailure, Python, Render, RunRenderer, StateCall, Supplier, TreeGrains,
};
use natron_value::{Map, Value, map};

use crate::session::Session;

/// What a state run syncs by itself.
pub const FOR_STATES: &[Folder] = &{
    use Folder::*;
    [Modules, States, Grains, Utils, Renderers, Returners, Beacons]
};
/// The daemon waits for `_grains`, so they must not hang.
const GRAINS_PATIENCE: Duration = Duration::from_secs(60);

pub fn copy_path(data_dir: &Path) -> PathBuf {
    data_dir.join("python")
}

/// What the last sync left, in the Python that the config names.
pub fn synced(data_dir: &Path, opts: &Map) -> Python {
    Python::new(Library::load(&copy_path(data_dir))).configured_by(opts)
}

/// Brings the copy of some folders up to date, for this job and later ones. Gives the library before and after.
pub fn sync(session: &Session, folders: &[Folder], environments: &[String]) -> CallResult<[Arc<Python>; 2]> {
    let files = session.files()?;
    // An unknown environment has no files, and so would wipe the copy.
    let known = files.environments()?;
    if let Some(unknown) = environments.iter().find(|name| *name != "base" && !known.contains(name)) {
        let hint = did_you_mean(unknown, known.iter().map(String::as_str));
        return Err(CallError::failed(format!("there is no environment '{unknown}'.{hint}")));
    }
    let old = session.job.python();
    keep(session, old.library().updated(folders, Library::of_tree(files.as_ref(), environments, folders)?))?;
    Ok([old, session.job.python()])
}

/// Makes a library the synced copy.
fn keep(session: &Session, library: Library) -> CallResult<()> {
    let old = session.job.python();
    let library = library.allowed_by(&session.opts());
    if Folder::ALL.iter().any(|folder| library.differs_in(old.library(), *folder)) {
        library.save(&copy_path(&session.job.data_dir))?;
        session.job.set_python(Python::new(library).configured_by(&session.opts()).into());
    }
    Ok(())
}

/// The sync at the start of a compile. The run's own environment wins over the usual ones.
/// It fails if the minion lacks some of its grains, since states and pillar would be chosen without them.
pub fn sync_for_states(session: &Session, saltenv: Option<String>) -> CallResult<()> {
    if session.opts().get("autoload_dynamic_modules").is_some_and(|loads| !loads.is_null() && !loads.is_truthy()) {
        return session.job.profile.lock().check_grains();
    }
    let old = session.job.python();
    let mut environments = usual_environments(session)?;
    // The compile tells of one that does not exist.
    let known = session.files()?.environments()?;
    environments.extend(saltenv.filter(|name| known.contains(name)));
    let [_, new] = sync(session, FOR_STATES, &environments)?;
    let check_grains = || session.job.profile.lock().check_grains();
    if changes_grains(&old, &new) || check_grains().is_err() {
        session.reload_grains(true)?;
    }
    check_grains()
}

fn changes_grains(old: &Python, new: &Python) -> bool {
    let differs = |folder| new.library().differs_in(old.library(), folder);
    differs(Folder::Grains) || (differs(Folder::Utils) && new.library().has_any(Folder::Grains))
}

/// `base`, and the other environments in which the top file gives this minion states.
pub fn usual_environments(session: &Session) -> CallResult<Vec<String>> {
    let files = session.files()?;
    let mut others = Vec::new();
    for name in files.environments()?.into_iter().filter(|name| name != "base") {
        if !Library::paths(files.manifest(&name)?.as_ref(), FOR_STATES).is_empty() {
            others.push(name);
        }
    }
    if !others.is_empty() {
        let assigned = assigned_environments(session).or_else(|_| {
            // The top file or pillar may need Python that has not been synced yet.
            add_from_base(session, &others)?;
            assigned_environments(session)
        })?;
        others.retain(|name| assigned.contains_key(name));
    }
    Ok(["base".to_owned()].into_iter().chain(others).collect())
}

/// The SLS that the top file gives this minion, by environment.
fn assigned_environments(session: &Session) -> CallResult<Map> {
    // In a session of its own, since the sync may change the grains that this pillar is made from.
    let own = session.nested(&Map::new(), None, true);
    own.compile::<layer::Top>(&CompileRequest::new(Selection::Top(None), Layer::Top)).map_err(|errors| {
        CallError::failed(format!(
            "the tree's Python cannot be synced, since the top file does not tell from which environments:\n{errors}"
        ))
    })
}

/// Syncs the files that only `base` has, and removes none. That is right whichever other environments apply.
fn add_from_base(session: &Session, others: &[String]) -> CallResult<()> {
    let files = session.files()?;
    let mut only_in_base = Library::of_tree(files.as_ref(), &["base".to_owned()], FOR_STATES)?;
    for other in others {
        only_in_base = only_in_base.without_those_of(files.manifest(other)?.as_ref());
    }
    let old = session.job.python();
    keep(session, old.library().updated(&[], only_in_base))?;
    if changes_grains(&old, &session.job.python()) { session.reload_grains(true) } else { Ok(()) }
}

/// `sys.reload_modules` and `saltutil.refresh_modules`.
pub fn reload(session: &Session) -> CallResult<bool> {
    session.job.python().reload();
    Ok(true)
}

/// The built-in functions that `_modules` seems to replace.
pub fn overridden(library: &Library) -> Vec<&'static str> {
    let all = library.has_any(Folder::Modules).then(natron_catalogue::signatures).unwrap_or_default();
    all.into_keys().filter(|function| library.may_define(Folder::Modules, function)).collect()
}

/// Whether a state function is in Python, and may have an argument of this name.
pub fn state_may_take(session: &Session, function: &str, argument: &str) -> CallResult<bool> {
    sync_for_states(session, None)?;
    let python = session.job.python();
    if python.library().may_define(Folder::States, function) {
        return Ok(python.library().mentions(argument));
    }
    let is_built_in = natron_domains::library().state_signature(function).is_some();
    Ok(!is_built_in && session.opts().contains_key("salt_python"))
}

/// Calls a function of `_modules` or of Salt's. `None` if Python has no such function.
pub fn call(session: &Arc<Session>, call: &Call, is_built_in: bool) -> CallResult<Option<natron_model::Returned>> {
    let python = session.job.python();
    let caller = InJob::of(session);
    let is_in_python = python.takes(&caller, Folder::Modules, &call.function, is_built_in)?;
    is_in_python.then(|| python.call(&caller, call)).transpose()
}

/// Whether Python adds a function. One whose file fails to load is not there.
pub fn adds(session: &Arc<Session>, function: &str) -> bool {
    session.job.python().adds(&InJob::of(session), function)
}

/// Whose Python has a function that is not built in.
pub fn supplier(session: &Arc<Session>, folder: Folder, function: &str) -> CallResult<Option<Supplier>> {
    session.job.python().supplier(&InJob::of(session), folder, function, false)
}

/// The synced files that do not load.
pub fn load_failures(session: &Arc<Session>) -> CallResult<Vec<LoadFailure>> {
    session.job.python().load_failures(&InJob::of(session))
}

/// As in [`Python::documentation`].
pub fn documentation(session: &Arc<Session>, folder: Folder, patterns: &[String]) -> CallResult<Map> {
    session.job.python().documentation(&InJob::of(session), folder, patterns)
}

pub fn renderer(session: &Arc<Session>, args: RunRenderer) -> CallResult<Value> {
    session.job.python().renderer(&InJob::of(session), &args)
}

/// Calls a module's `returner`. It gives `false` for a built-in one that the tree does not replace.
pub fn returner(session: &Arc<Session>, name: &str, is_built_in: bool, args: &[Value]) -> CallResult<bool> {
    check_enabled(session, "disable_returners", name)?;
    let python = session.job.python();
    let caller = InJob::of(session);
    let function = format!("{name}.returner");
    if is_built_in && !python.takes(&caller, Folder::Returners, &function, true)? {
        return Ok(false);
    }
    python.returner(&caller, &function, args).map(|()| true)
}

/// The checked settings of a built-in beacon. `None` for one in Python, whose module is there and accepts its own.
pub fn check_beacon(session: &Arc<Session>, wanted: &Beacon) -> CallResult<Option<BuiltInBeacon>> {
    let module = &wanted.module;
    check_enabled(session, "disable_beacons", module)?;
    if let Some(settings) = BuiltInBeacon::of(wanted)
        && !session.job.python().takes(&InJob::of(session), Folder::Beacons, &format!("{module}.beacon"), true)?
    {
        return settings
            .map(Some)
            .map_err(|reason| CallError::failed(format!("its configuration is not valid: {reason}")));
    }
    beacon(session, module, BeaconStep::Validate, &wanted.written).map(|_| None)
}

/// The modules of the beacons that are built in or in Python, in order of their names.
pub fn available_beacons(session: &Arc<Session>) -> CallResult<Vec<String>> {
    let functions = documentation(session, Folder::Beacons, &[])?;
    let mut modules: BTreeSet<_> = functions.keys().filter_map(|name| name.as_str()?.strip_suffix(".beacon")).collect();
    for name in BuiltInBeacon::names() {
        modules.insert(name);
    }
    modules.retain(|module| check_enabled(session, "disable_beacons", module).is_ok());
    Ok(modules.into_iter().map(str::to_owned).collect())
}

/// Calls a function of a beacon's module in Python.
pub fn beacon(session: &Arc<Session>, module: &str, step: BeaconStep, config: &[Value]) -> CallResult<Value> {
    session.job.python().beacon(&InJob::of(session), module, step, config)
}

fn check_enabled(session: &Session, setting: &str, module: &str) -> CallResult<()> {
    let allowed = AllowedModules { opts: &session.opts(), grains: &session.grains() };
    if allowed.is_disabled_by(setting, module) {
        return Err(CallError::NotAvailable(format!("`{setting}` lists '{module}'")));
    }
    Ok(())
}

pub fn render(session: &Arc<Session>, args: Render) -> CallResult<Value> {
    session.job.python().render(&InJob::of(session), &args)
}

/// Calls the functions of `_grains`. It fails if Python as a whole did.
pub fn grains(data_dir: &Path, facts: Facts) -> CallResult<TreeGrains> {
    let python = synced(data_dir, &facts.opts).with_patience(GRAINS_PATIENCE);
    python.grains(&ForGrains(facts.clone()), &facts.grains)
}

/// As in Salt, the `__salt__` of `_grains` has no built-in functions.
struct ForGrains(Facts);

impl Caller for ForGrains {
    fn facts(&self, _: bool) -> CallResult<Facts> {
        Ok(self.0.clone())
    }

    fn built_ins(&self, _: Folder) -> Vec<String> {
        Vec::new()
    }

    /// Parts of the `salt` package, such as `salt.utils.network`, work with the functions that need no pillar.
    fn call(&self, call: &Call) -> CallResult {
        let no_mine = Box::new(|_: &Call| Err(CallError::failed("_grains cannot read the mine")));
        let no_python = Box::new(|| Ok(Library::default()));
        let place = PillarPlace::new(self.0.clone(), Arc::new(MemoryFiles::default()), no_mine, no_python);
        Caller::call(place.as_ref(), call)
    }
}

struct InJob<'a> {
    session: &'a Arc<Session>,
    /// The state that is running, if the call is for one.
    state: Option<&'a TreeCall<'a>>,
}

impl InJob<'_> {
    fn of(session: &Arc<Session>) -> InJob<'_> {
        InJob { session, state: None }
    }
}

impl Caller for InJob<'_> {
    fn secrets(&self) -> natron_secrets::Secrets {
        self.session.job.all_secrets()
    }

    fn learn_arguments(&self, arguments: &Map) {
        self.session.job.secrets.lock().learn_arguments(arguments);
    }

    fn facts(&self, with_pillar: bool) -> CallResult<Facts> {
        let grains = self.session.grains();
        let mut opts = self.session.opts();
        opts.get_or_insert_with("test", || false.into());
        let pillar = if with_pillar { self.session.pillar()? } else { Map::new() };
        Ok(Facts::new(grains, pillar, opts))
    }

    fn built_ins(&self, folder: Folder) -> Vec<String> {
        match folder {
            Folder::States => natron_catalogue::state_names(),
            Folder::Modules => natron_catalogue::signatures().into_keys().map(str::to_owned).collect(),
            _ => Vec::new(),
        }
    }

    fn call(&self, call: &Call) -> CallResult {
        natron_catalogue::resolver::call_built_in(
            self.session,
            self.state.map_or(&self.session.host, |state| state.host),
            call,
        )
    }

    fn state(&self, call: &Call, test: bool) -> CallResult<Value> {
        let state = self.state.ok_or_else(|| CallError::failed("only a state can call __states__"))?;
        (state.built_in)(call, test)
    }
}

/// The states that are in Python, for the engine.
pub struct States(pub Arc<Session>);

impl TreeStates for States {
    fn defines(&self, function: &str, is_built_in: bool) -> CallResult<bool> {
        self.0.job.python().defines(&InJob::of(&self.0), Folder::States, function, is_built_in)
    }

    fn reload(&self) {
        self.0.job.python().reload();
    }

    fn run(&self, call: TreeCall) -> CallResult<Value> {
        // One state of a real run is previewed for a `prereq`, or when it says `test: True`.
        let is_singled_out = call.test && !self.0.opts().get("test").is_some_and(Value::is_truthy);
        let session = if is_singled_out { self.0.nested(&map! { "test" => true }, None, true) } else { self.0.clone() };
        let TreeCall { function, umask, .. } = call;
        let state = StateCall { function, low: call.low.clone(), for_engine: call.for_engine.clone(), umask };
        session.job.python().state(&InJob { session: &session, state: Some(&call) }, &state)
    }
}
