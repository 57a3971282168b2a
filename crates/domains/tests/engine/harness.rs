//! A bare minion, and a builder of low states.

use std::sync::Arc;

use natron_domains::library;
use natron_engine::{Context, Executor, Library, Report, RunOptions, Runner};
use natron_host::Host;
use natron_model::{
    Call, CallError, CallResult, Chunk, ChunkIndex, Files, Functions, LowState, MemoryFiles, Minion, Requisite,
    RequisiteKind, Signature, StateResult, TextTemplate, Verdict,
};
use natron_value::{Map, Origin, map, yaml};

/// A minion with `test.echo`, a function that panics, and a record of its events.
#[derive(Default)]
pub struct BareMinion(pub parking_lot::Mutex<Vec<Call>>);

impl Functions for BareMinion {
    fn has(&self, function: &str) -> bool {
        ["test.echo", "test.panic", "event.send"].contains(&function)
    }

    fn signature(&self, function: &str) -> Option<&'static Signature> {
        library().functions.signature(function)
    }

    fn call(&self, call: &Call) -> CallResult {
        match call.function.as_str() {
            "test.echo" => Ok(call.args[0].clone().into()),
            "test.panic" => panic!("on purpose"),
            "event.send" => {
                self.0.lock().push(call.clone());
                Ok(true.into())
            }
            other => Err(CallError::not_available(other, [])),
        }
    }
}

impl Executor for BareMinion {
    fn call_on(&self, host: &Host, call: &Call) -> CallResult {
        match self.signature(&call.function) {
            Some(_) => {
                library().functions.call(&Context { host: host.clone(), minion: Arc::new(BareMinion::default()) }, call)
            }
            None => self.call(call),
        }
    }
}

pub fn run(low: &LowState, host: &Host, executor: &BareMinion, options: &RunOptions) -> Report {
    Runner { library: library(), host, executor, options }.run(low)
}

impl Minion for BareMinion {
    fn grains(&self) -> Map {
        map! { "state_runs_disabled" => vec!["environ.*"] }
    }

    fn opts(&self) -> Map {
        map! { "id" => "web1" }
    }

    fn pillar(&self) -> CallResult<Map> {
        Ok(Map::new())
    }

    fn files(&self) -> CallResult<Arc<dyn Files>> {
        Ok(Arc::new(MemoryFiles::default()))
    }

    fn reload_custom_grains(&self) -> CallResult<()> {
        Ok(())
    }

    fn render(&self, template: TextTemplate) -> CallResult<String> {
        Ok(template.source)
    }
}

/// Builds a low state. Chunk `n` has the ID `sn` and stands on line `n + 1`.
#[derive(Default)]
pub struct LowBuilder(pub LowState);

impl LowBuilder {
    pub fn state(mut self, function: &str, arguments: &str) -> LowBuilder {
        let (module, function) = function.split_once('.').unwrap();
        let mut args = yaml::load(&format!("{{{arguments}}}")).unwrap().as_map().unwrap().clone();
        let index = self.0.chunks.len();
        self.0.chunks.push(Chunk {
            id: format!("s{index}"),
            sls: Some("app".into()),
            environment: "base".into(),
            module: module.into(),
            function: function.into(),
            name: args.remove("name").unwrap_or_else(|| format!("s{index}").into()),
            args,
            origin: Some(Origin { file: "app.sls".into(), line: index as u32 + 1 }),
            ..Chunk::default()
        });
        self
    }

    /// Gives the last chunk a requisite on a new group.
    pub fn with(mut self, kind: RequisiteKind, targets: impl IntoIterator<Item = ChunkIndex>) -> LowBuilder {
        self.0.groups.push(targets.into_iter().collect());
        self.with_last_group(kind)
    }

    pub fn with_last_group(mut self, kind: RequisiteKind) -> LowBuilder {
        let targets = self.0.groups.len() - 1;
        self.0.chunks.last_mut().unwrap().requisites.push(Requisite { kind, targets });
        self
    }

    /// Runs it with the states of `library`.
    pub fn run_in(&self, library: &Library, host: &Host, options: &RunOptions) -> Vec<StateResult> {
        let report = Runner { library, host, executor: &BareMinion::default(), options }.run(&self.0);
        report.results.into_iter().map(|(_, result)| result).collect()
    }

    pub fn run_with(&self, options: &RunOptions) -> Vec<StateResult> {
        self.run_in(library(), &Host::new(), options)
    }

    pub fn run(&self) -> Vec<StateResult> {
        self.run_with(&RunOptions::default())
    }

    pub fn preview(&self) -> Vec<StateResult> {
        self.run_with(&RunOptions { test: true, ..RunOptions::default() })
    }
}

pub fn verdicts(results: &[StateResult]) -> Vec<Verdict> {
    results.iter().map(|result| result.verdict).collect()
}
