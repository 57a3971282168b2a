//! The host that answers pillar templates' calls: the master, or a masterless minion.

use std::sync::{Arc, Weak};

use natron_host::Host;
use natron_model::{Arguments, Call, CallError, CallResult, Facts, Files, Functions, Minion, TextTemplate};
use natron_value::{Map, Value};
use parking_lot::Mutex;

use crate::allowed::AllowedModules;
use crate::{Context, gpg, registry};

/// Answers a call of `mine.get`.
type GetMine = dyn Fn(&Call) -> CallResult<Value> + Send + Sync;

/// This machine's functions, as they can run before there is a pillar.
pub struct PillarHost {
    facts: Facts,
    files: Arc<dyn Files>,
    host: Host,
    mine: Option<Box<GetMine>>,
    /// What the mine has answered. Like grains, it comes from minions.
    mined: Mutex<Vec<Value>>,
    this: Weak<PillarHost>,
}

impl PillarHost {
    pub fn new(facts: Facts, files: Arc<dyn Files>) -> Arc<PillarHost> {
        Arc::new_cyclic(|this| PillarHost {
            facts,
            files,
            host: Host::new(),
            mine: None,
            mined: Mutex::default(),
            this: this.clone(),
        })
    }

    /// With `mine.get`, which trees also reach through `saltutil.runner`.
    pub fn with_mine(facts: Facts, files: Arc<dyn Files>, mine: Box<GetMine>) -> Arc<PillarHost> {
        Arc::new_cyclic(|this| PillarHost {
            facts,
            files,
            host: Host::new(),
            mine: Some(mine),
            mined: Mutex::default(),
            this: this.clone(),
        })
    }

    fn note_mined(&self, answer: Value) -> Value {
        self.mined.lock().push(answer.clone());
        answer
    }

    fn decrypt(&self, call: &Call) -> CallResult<Value> {
        let args = gpg::Render::from_bound(gpg::Render::SIGNATURE.bind(&call.args, &call.kwargs)?)?;
        let claims = [self.facts.grains.clone().into(), self.mined.lock().clone().into()];
        Ok(gpg::render(&self.host, &self.facts.opts, args, claims.into())?.into())
    }
}

impl Functions for PillarHost {
    fn has(&self, function: &str) -> bool {
        // Setting grains here would change the master's, not those of the minion that the pillar is for.
        !function.starts_with("grains.") && registry().signature(function).is_some()
            || function == "gpg.render"
            || self.mine.is_some() && ["mine.get", "saltutil.runner"].contains(&function)
    }

    fn tells_secret(&self, call: &Call, result: &Value) -> bool {
        crate::private_files::is_text_of_one(call, result, &self.facts.opts)
    }

    fn call(&self, call: &Call) -> CallResult {
        if call.function != "sys.list_functions" && call.function != "gpg.render" {
            AllowedModules { opts: &self.facts.opts, grains: &self.facts.grains }.check(&call.function)?;
        }
        if call.function == "sys.list_functions" {
            let is_known = |name: &&Value| name.as_str().is_some_and(|name| self.has(name));
            let all = registry().signatures().map(|(name, _)| name).chain(["mine.get", "saltutil.runner"]);
            let asked = if call.args.is_empty() { all.map(Value::from).collect() } else { call.args.clone() };
            return Ok(asked.iter().filter(is_known).collect::<Value>().into());
        }
        match (call.function.as_str(), &self.mine) {
            ("mine.get", Some(mine)) => return Ok(self.note_mined(mine(call)?).into()),
            ("saltutil.runner", Some(mine)) => return Ok(self.note_mined(mine(&mine_runner_call(call)?)?).into()),
            ("gpg.render", _) => return Ok(self.decrypt(call)?.into()),
            _ => {}
        }
        match self.this.upgrade().filter(|_| self.has(&call.function)) {
            Some(minion) => registry().call(&Context { host: self.host.clone(), minion }, call),
            None => Err(CallError::not_available(&call.function, registry().signatures().map(|(name, _)| name))),
        }
    }
}

/// The call inside `saltutil.runner('mine.get', ...)`.
fn mine_runner_call(call: &Call) -> CallResult<Call> {
    let (mut given, mut kwargs) = (call.args.iter().cloned(), call.kwargs.clone());
    let [name, args, keywords] =
        ["name", "arg", "kwarg"].map(|key| given.next().or_else(|| kwargs.remove(key)).unwrap_or_default());
    if name.as_str() != Some("mine.get") {
        return Err(CallError::Failed(format!(
            "saltutil.runner: pillar can call only the runner mine.get, not '{name}'"
        )));
    }
    kwargs.update(keywords.as_map().unwrap_or(&Map::new()));
    Ok(Call { function: name.to_string(), args: args.as_list().unwrap_or_default().to_vec(), kwargs })
}

impl Minion for PillarHost {
    fn grains(&self) -> Map {
        self.facts.grains.clone()
    }

    fn opts(&self) -> Map {
        self.facts.opts.clone()
    }

    fn pillar(&self) -> CallResult<Map> {
        Ok(self.facts.pillar.clone())
    }

    fn files(&self) -> CallResult<Arc<dyn Files>> {
        Ok(self.files.clone())
    }

    fn reload_custom_grains(&self) -> CallResult<()> {
        Err(CallError::failed("grains cannot change while pillar is compiled"))
    }

    fn render(&self, _: TextTemplate) -> CallResult<String> {
        Err(CallError::failed("a function that pillar calls cannot render a template"))
    }
}
