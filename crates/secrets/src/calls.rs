//! Learning the secrets among the arguments of calls and states.

use natron_model::{Call, FromArgument, LowState, ParameterKind, Signature};
use natron_value::{Map, Value};

use super::names::{Naming, Source};
use super::{Secrets, looks};

/// The state modules in which a state's name is a command.
const COMMAND_MODULES: [&str; 2] = ["cmd", "cron"];

impl Secrets {
    /// Learns the secrets among a call's arguments, such as those of `pillar=`.
    pub fn learn_call(&mut self, call: &Call) {
        self.learn_arguments(&call.kwargs);
        call.args.iter().for_each(|value| self.learn_value(value, Naming::Ordinary, Source::Elsewhere));
        let first = call.args.first();
        match call.function.as_str() {
            "state.single" => {
                let function = first.or(call.kwargs.get("fun")).map(Value::to_string).unwrap_or_default();
                let name = call.args.get(1).or(call.kwargs.get("name")).cloned().unwrap_or_default();
                self.learn_state(function.split('.').next().unwrap_or_default(), &name, &call.kwargs);
            }
            "state.high" | "state.low" => {
                let Some(data) = first.or(call.kwargs.get("data")).and_then(Value::as_map) else { return };
                self.learn_high(data);
                let name = data.get("name").cloned().unwrap_or_default();
                self.learn_state(data.get_str("state").unwrap_or_default(), &name, data);
            }
            _ => {}
        }
    }

    /// Like [`Secrets::learn_call`], and also knows positional arguments by their parameters, if the function has a
    /// signature. Without one, a name like `mysql.set_password` marks all but the first of several.
    pub fn learn_declared(&mut self, call: &Call, signature: Option<&Signature>) {
        self.learn_call(call);
        let Some(signature) = signature else {
            let naming = self.names.naming(call.function.rsplit('.').next().unwrap_or_default());
            let later = call.args.iter().skip(1);
            return later.for_each(|value| self.learn_value(value, naming, Source::Elsewhere));
        };
        let positional = signature.parameters().iter();
        let positional = positional
            .take_while(|parameter| matches!(parameter.kind, ParameterKind::Single | ParameterKind::Unsupported));
        let mut named = call.kwargs.clone();
        positional.zip(&call.args).for_each(|(parameter, value)| _ = named.insert(parameter.name(), value));
        for value in signature.secret.iter().filter_map(|name| named.get(*name)) {
            self.learn_value(value, Naming::Listed, Source::Elsewhere);
        }
        let mut collectors =
            signature.parameters().iter().filter(|parameter| parameter.kind == ParameterKind::Keywords);
        if collectors.any(|parameter| signature.secret.contains(&parameter.name())) {
            let is_declared = |key: &Value| signature.keywords().any(|keyword| key.as_str() == Some(keyword));
            for (_, value) in call.kwargs.iter().filter(|(key, _)| !is_declared(key)) {
                self.learn_value(value, Naming::Listed, Source::Elsewhere);
            }
        }
        self.learn_arguments(&named);
    }

    /// The secrets that stand somewhere in the call's arguments, in a form that [`Secrets::add`] takes.
    pub fn found_in(&self, call: &Call) -> Vec<String> {
        let redactor = self.redactor();
        let mut texts = Vec::new();
        call.args.iter().for_each(|value| scalars(value, &mut texts));
        scalars(&call.kwargs.clone().into(), &mut texts);
        let secrets_in =
            |text: &String| Vec::from_iter(redactor.places(text).into_iter().map(|at| text[at].to_owned()));
        let mut found: Vec<String> = texts.iter().flat_map(secrets_in).collect();
        found.sort();
        found.dedup();
        found
    }

    /// Learns from data such as an event's, in which a plain word under `key` is no secret.
    pub fn learn_arguments(&mut self, arguments: &Map) {
        // The `keys` of `gpg.present` look random, but only name public keys.
        let is_key_id = |item: &Value| item.as_str().is_some_and(|text| looks::is_key_id(&format!("0x{text}")));
        if arguments.get("keys").is_some_and(|keys| keys.one_or_many().iter().all(is_key_id)) {
            let mut others = arguments.clone();
            others.remove("keys");
            return self.learn_arguments(&others);
        }
        self.learn_map(arguments, Naming::Ordinary, Source::Elsewhere);
        if let Some(Value::Map(pillar)) = arguments.get("pillar") {
            self.learn(pillar);
        }
    }

    pub fn learn_low(&mut self, low: &LowState) {
        low.chunks.iter().for_each(|chunk| self.learn_state(&chunk.module, &chunk.name, &chunk.args));
    }

    /// Learns from states by ID, as an SLS has them or as `state.show_sls` returns them.
    pub fn learn_high(&mut self, high: &Map) {
        for (id, body) in high {
            for (declaration, items) in body.as_map().into_iter().flatten() {
                let module = declaration.as_str().and_then(|name| name.split('.').next()).unwrap_or_default();
                let arguments: Map = items.one_or_many().iter().filter_map(Value::as_map).flatten().collect();
                let names = arguments.get("names").or(arguments.get("name")).unwrap_or(id);
                self.learn_arguments(&arguments);
                names.one_or_many().iter().for_each(|name| self.learn_by_name(module, name, &arguments));
            }
        }
    }

    pub fn learn_state(&mut self, module: &str, name: &Value, arguments: &Map) {
        self.learn_arguments(arguments);
        self.learn_by_name(module, name, arguments);
    }

    fn learn_by_name(&mut self, module: &str, name: &Value, arguments: &Map) {
        let Some(name) = name.as_str() else { return };
        // As in `environ.setenv`, `cron.env_present` and `grains.present`.
        if let Some(value) = arguments.get("value").filter(|_| !name.starts_with('/')) {
            self.learn_value(value, self.names.naming(name), Source::Elsewhere);
        }
        let has_no_log = arguments.get("no_log").is_some_and(|flag| bool::from_value(flag.clone()) == Ok(true));
        if has_no_log && COMMAND_MODULES.contains(&module) && !looks::is_among(name.trim(), "true false") {
            self.commands.extend(Some(name.trim().to_owned()).filter(|command| !command.is_empty()));
        }
    }

    /// Only the commands with `no_log` among what was learnt.
    pub fn into_commands(self) -> Secrets {
        Secrets { commands: self.commands, ..Secrets::default() }
    }
}

/// Gathers the text of every key and value.
fn scalars(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::List(items) => items.iter().for_each(|item| scalars(item, texts)),
        Value::Map(map) => map.iter().flat_map(<[_; 2]>::from).for_each(|part| scalars(part, texts)),
        Value::Null | Value::Bool(_) => {}
        Value::Bytes(bytes) => texts.push(String::from_utf8_lossy(bytes).into_owned()),
        scalar => texts.push(scalar.to_string()),
    }
}
