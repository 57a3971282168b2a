//! One job's view of the minion.

use std::io::Read;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock, Weak};

use natron_bus::layer::CompileLayer;
use natron_catalogue::resolver;
use natron_engine::Executor;
use natron_host::Host;
use natron_inputs::{Compiled, HostAccess, Inputs};
use natron_jobs::{ClearResult, FullResult};
use natron_model::provenance::{Provenance, Question};
use natron_model::{
    Call, CallError, CallResult, CompileRequest, Diagnostics, Facts, FileEntry, FileError, Files, Functions, Manifest,
    Minion, Moment, Nature, PillarRequest, Return, Signature, TextTemplate,
};
use natron_python::Folder;
use natron_render::Renderer;
use natron_secrets::{Secrets, Trail};
use natron_value::{Map, Value, map};
use parking_lot::Mutex;

use crate::functions;
use crate::host_answers::HostAnswers;
use crate::job::JobContext;
use crate::master::Master;

/// A job, or a part of one that has its own pillar and options, such as a state run.
pub struct Session {
    pub job: Arc<JobContext>,
    pub host: Host,
    /// Whether a state run is under way above this call.
    pub is_in_state_run: bool,
    /// Options that differ from the config's.
    overrides: Map,
    /// The config with `overrides` laid over it.
    opts: OnceLock<Map>,
    /// As in [`Facts`]. A state run finds them once it has synced the tree's Python.
    overridden: Mutex<Vec<String>>,
    pillar_request: PillarRequest,
    pillar: Mutex<Arc<OnceLock<Result<Map, Diagnostics>>>>,
    /// For templates that render on this host. Dropped when the grains change.
    renderer: Mutex<Option<Arc<Renderer>>>,
    host_answers: HostAnswers,
    this: Weak<Session>,
}

impl Session {
    /// `program` is what Salt would call the process: `salt-minion` or `salt-call`.
    pub fn new(job: JobContext, program: &str) -> Arc<Session> {
        let mut overrides = job.settings.clone();
        overrides.update(&map! { "__cli" => program, "jid" => &job.jid });
        Session::build(Arc::new(job), Host::new(), overrides, Map::new(), false)
    }

    /// A session within this one, with further options and a `pillar=` override.
    pub fn nested(&self, overrides: &Map, pillar: Option<Map>, is_state_run: bool) -> Arc<Session> {
        let mut all_overrides = self.overrides.clone();
        all_overrides.update(overrides);
        let pillar = pillar.unwrap_or_else(|| self.pillar_request.overrides.clone());
        self.job.secrets.lock().learn(&pillar);
        let nested = Session::build(
            self.job.clone(),
            self.host.clone(),
            all_overrides,
            pillar,
            is_state_run || self.is_in_state_run,
        );
        nested.overridden.lock().clone_from(&self.overridden.lock());
        nested
    }

    pub fn set_overridden(&self, functions: Vec<&str>) {
        *self.overridden.lock() = functions.into_iter().map(str::to_owned).collect();
    }

    fn build(job: Arc<JobContext>, host: Host, overrides: Map, pillar: Map, is_in_state_run: bool) -> Arc<Session> {
        let profile = job.profile.lock().clone();
        let option = |key| overrides.get(key).or(profile.opts.get(key)).filter(|v| !v.is_null()).map(Value::to_string);
        let pillar_request =
            PillarRequest { pillarenv: option("pillarenv"), saltenv: option("saltenv"), overrides: pillar };
        Arc::new_cyclic(|this| Session {
            job,
            host,
            is_in_state_run,
            overrides,
            opts: OnceLock::new(),
            overridden: Mutex::default(),
            pillar_request,
            pillar: Mutex::default(),
            renderer: Mutex::new(None),
            host_answers: HostAnswers::default(),
            this: this.clone(),
        })
    }

    pub fn shared(&self) -> Arc<Session> {
        self.this.upgrade().expect("a session exists only inside its Arc")
    }

    /// Runs the job's function, and redacts what it gave.
    pub fn run(&self, call: &Call) -> FullResult {
        self.redact(call, self.run_unredacted(call))
    }

    pub fn redact(&self, call: &Call, result: ClearResult) -> FullResult {
        let secrets = self.secrets_in(&call.function, result.value.expose());
        // Data is shown to the caller who asked for it. State results and errors never hold a secret.
        if result.is_plain_data() {
            FullResult::new(result, &secrets.redactor())
        } else {
            result.redact(&secrets.redactor()).into()
        }
    }

    pub fn run_unredacted(&self, call: &Call) -> ClearResult {
        let attempt = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.call_as_job(call)));
        let has_returned = matches!(attempt, Ok(Ok(_)));
        let failed = |reason: String| ClearResult::returned(reason, 1);
        let mut result = match attempt {
            Ok(Ok(result)) => result,
            Ok(Err(error @ CallError::NotAvailable(_))) => failed(error.to_string()),
            Ok(Err(error @ CallError::Arguments(_))) => {
                ClearResult { is_refused: true, ..failed(format!("ERROR: {error}")) }
            }
            Ok(Err(error)) => failed(format!("ERROR: {error}")),
            Err(_) => failed(format!("ERROR: {} hit a bug in Natron; the log has the place", call.function)),
        };
        let nature = self.nature(&call.function);
        result.is_state_run = nature.runs_states || (result.retcode != 0 && nature.compiles_states);
        let lists_errors = result.is_state_run && matches!(result.value.expose(), Return::Data(Value::List(_)));
        result.lacks_pillar = (!has_returned || lists_errors) && self.job.lacks_pillar.load(Ordering::Relaxed);
        result
    }

    fn call_as_job(&self, call: &Call) -> CallResult<ClearResult> {
        if call.is_compound() {
            return crate::compound::run_parts(call, |part| self.run_unredacted(part));
        }
        let _place = functions::switches::admit(self, call)?;
        let is_from_tree = self.job.python().library().may_define(Folder::Modules, &call.function);
        if !is_from_tree {
            functions::check_typed_call(call)?;
        }
        if let Some(run) = functions::RunFunction::find(&call.function) {
            return run.call_as_job(&self.shared(), call);
        }
        let returned = if is_from_tree { self.call(call) } else { self.call(&natron_domains::cmd::as_typed(call)) }?;
        Ok(ClearResult::of_function(returned))
    }

    /// The secrets to hide in what a function gave.
    fn secrets_in(&self, function: &str, value: &Return) -> Secrets {
        match value {
            Return::Data(Value::Null | Value::Bool(_)) => Secrets::default(),
            // These run in the daemon, which must not wait for the disk.
            _ if functions::is_instant(function, &self.job.python()) => self.job.secrets.lock().clone(),
            _ => self.job.secrets_for(value),
        }
    }

    pub fn compiled_pillar(&self) -> Result<Map, Diagnostics> {
        let compile = || {
            let pillar = self.job.master.pillar(self.facts(Map::new()), &self.pillar_request)?;
            self.job.secrets.lock().learn(&pillar);
            Ok(pillar)
        };
        let pillar = self.pillar.lock().clone();
        self.note_pillar(pillar.get_or_init(compile).clone())
    }

    /// Spares the session from asking the master for a pillar that is at hand.
    pub fn set_pillar(&self, pillar: Map) {
        self.job.secrets.lock().learn(&pillar);
        *self.pillar.lock() = Arc::new(OnceLock::from(Ok(pillar)));
    }

    fn note_pillar<T>(&self, attempt: Result<T, Diagnostics>) -> Result<T, Diagnostics> {
        self.job.lacks_pillar.store(attempt.is_err(), Ordering::Relaxed);
        attempt
    }

    /// The `pillar=` in force.
    pub fn pillar_overrides(&self) -> &Map {
        &self.pillar_request.overrides
    }

    pub fn explain_pillar(&self, question: &Question) -> Result<Provenance, Diagnostics> {
        self.note_pillar(self.job.master.explain_pillar(self.facts(Map::new()), &self.pillar_request, question))
    }

    /// Compiles as far as `L`, whichever layer the request names.
    pub fn compile<L: CompileLayer>(&self, request: &CompileRequest) -> Result<L::Output, Diagnostics> {
        L::read(self.compile_as_asked(&CompileRequest { layer: L::LAYER, ..request.clone() })?)
    }

    pub fn compile_as_asked(&self, request: &CompileRequest) -> Result<Compiled, Diagnostics> {
        let facts = self.facts(self.compiled_pillar()?);
        let request = CompileRequest { wants_trail: true, ..request.clone() };
        let compiled = self.job.master.compile(facts, &self.pillar_request, &request, self.template_host())?;
        Ok(compiled.teach(&mut self.job.secrets.lock()))
    }

    /// Tells the master what this host answered to the templates that rendered here.
    pub fn hand_in_answers(&self) {
        self.host_answers.hand_in(&self.job, &self.pillar_request);
    }

    fn facts(&self, pillar: Map) -> Facts {
        let mut overridden = self.overridden.lock().clone();
        overridden.extend(self.job.python().library().renderer_marks());
        Facts { grains: self.grains(), pillar, opts: self.opts(), overridden }
    }

    /// What pure functions and this host's templates read.
    pub fn inputs(&self, pillar: Map) -> Arc<Inputs> {
        let files = Arc::new(FilesOnDemand(self.job.master.clone()));
        let host = TemplateHost { session: self.this.clone(), keeps_answers: true };
        Inputs::new(files, self.facts(pillar), HostAccess::Live(Arc::new(host)), Moment::now())
    }

    /// For a compile, whose answers reach the master with its requests.
    fn template_host(&self) -> Arc<dyn Functions> {
        Arc::new(TemplateHost { session: self.this.clone(), keeps_answers: false })
    }

    /// Reads the grains again, in this job and in the daemon.
    pub fn reload_grains(&self, detect_again: bool) -> CallResult<()> {
        let current = self.job.profile.lock().clone();
        *self.job.profile.lock() = current.reloaded(detect_again)?;
        *self.renderer.lock() = None;
        self.job.daemon.grains_changed(detect_again)
    }
}

impl Executor for Session {
    /// Also learns the secrets that go into the call or come out of it.
    fn call_on(&self, host: &Host, call: &Call) -> CallResult {
        let signature = self.signature(&call.function);
        // A state or a template may pass a secret that it has from nowhere else.
        if signature.is_some_and(|signature| !signature.secret.is_empty()) {
            self.job.secrets.lock().learn_declared(call, signature);
        }
        let returned = resolver::call(&self.shared(), host, call)?;
        if Nature::of(&call.function, signature).encodes_text
            && let Some(output) = returned.value.as_str()
        {
            let inputs = call.args.iter().chain(call.kwargs.values()).map(Value::to_string).collect();
            self.job.trail.lock().append(Trail::of_conversion(inputs, vec![output.to_owned()]));
        }
        if natron_review::gives_secret(call, &returned.value) {
            self.job.secrets.lock().learn_private(&returned.value);
        }
        Ok(returned)
    }
}

impl Functions for Session {
    fn has(&self, function: &str) -> bool {
        self.signature(function).is_some() || crate::python::adds(&self.shared(), function)
    }

    fn call(&self, call: &Call) -> CallResult {
        self.call_on(&self.host, call)
    }

    fn signature(&self, function: &str) -> Option<&'static Signature> {
        resolver::signature::<Session>(function)
    }
}

impl Minion for Session {
    fn grains(&self) -> Map {
        self.job.profile.lock().grains.clone()
    }

    fn opts(&self) -> Map {
        let combine = || {
            let mut opts = self.job.profile.lock().opts.clone();
            opts.update(&self.overrides);
            opts
        };
        self.opts.get_or_init(combine).clone()
    }

    fn pillar(&self) -> CallResult<Map> {
        Ok(self.compiled_pillar()?)
    }

    fn reload_pillar(&self) -> CallResult<()> {
        self.job.master.forget_pillar()?;
        *self.pillar.lock() = Arc::default();
        *self.renderer.lock() = None;
        Ok(())
    }

    fn files(&self) -> CallResult<Arc<dyn Files>> {
        Ok(self.job.master.files()?)
    }

    fn reload_custom_grains(&self) -> CallResult<()> {
        self.reload_grains(false)
    }

    fn render(&self, template: TextTemplate) -> CallResult<String> {
        let pillar = self.pillar()?;
        let renderer = self.renderer.lock().get_or_insert_with(|| Arc::new(Renderer::new(self.inputs(pillar)))).clone();
        let text = renderer.text(&template);
        self.job.trail.lock().append(renderer.inputs().take_trail());
        Ok(text?)
    }
}

/// The session's functions, as templates call them. The session may own their renderer.
struct TemplateHost {
    session: Weak<Session>,
    /// Whether the answers are to be handed in when the run has ended.
    keeps_answers: bool,
}

impl Functions for TemplateHost {
    fn has(&self, function: &str) -> bool {
        self.session.upgrade().is_some_and(|session| session.has(function))
    }

    fn call(&self, call: &Call) -> CallResult {
        let session = self.session.upgrade().ok_or_else(|| CallError::failed("the job has ended"))?;
        let result = session.call(call);
        let private = result.as_ref().ok().map(|returned| &returned.value).filter(|read| self.tells_secret(call, read));
        private.into_iter().for_each(|read| session.job.secrets.lock().learn_private(read));
        if self.keeps_answers {
            session.host_answers.note(call, &result, private.is_some());
        }
        result
    }

    fn signature(&self, function: &str) -> Option<&'static Signature> {
        resolver::signature::<Session>(function)
    }

    /// Only in a compile, since states run between the templates of a run. The tree's Python may do anything.
    fn is_steady(&self, call: &Call) -> bool {
        let function = &call.function;
        let nature = self.nature(function);
        let is_built_in = |session: Arc<Session>| !session.job.python().library().may_define(Folder::Modules, function);
        let varies = nature.varies || call.args.iter().chain(call.kwargs.values()).any(is_kernels_path);
        !self.keeps_answers && nature.read_only && !varies && self.session.upgrade().is_some_and(is_built_in)
    }

    fn tells_secret(&self, call: &Call, result: &Value) -> bool {
        self.session.upgrade().is_some_and(|session| natron_catalogue::tells_secret(session.as_ref(), call, result))
    }
}

/// Such a file can be different at each reading, as `/dev/urandom` is.
fn is_kernels_path(argument: &Value) -> bool {
    let is_in = |path: &str, folder| std::path::Path::new(path).starts_with(folder);
    argument.as_str().is_some_and(|path| ["/dev", "/proc", "/sys"].iter().any(|folder| is_in(path, *folder)))
}

/// Takes no snapshot until a file is asked for.
struct FilesOnDemand(Arc<dyn Master>);

impl Files for FilesOnDemand {
    fn environments(&self) -> Result<Vec<String>, FileError> {
        self.0.files()?.environments()
    }

    fn manifest(&self, environment: &str) -> Result<Arc<Manifest>, FileError> {
        self.0.files()?.manifest(environment)
    }

    fn open(&self, entry: &FileEntry) -> Result<Box<dyn Read + Send>, FileError> {
        self.0.files()?.open(entry)
    }
}
