//! Answering what Python asks of Natron.

use natron_model::{Call, CallError, CallResult, Facts};
use natron_value::{Map, Value, yaml};

use crate::Folder;
use crate::protocol::{Question, YamlDump};

/// The side of Natron that Python sees.
pub trait Caller {
    /// The pillar is left empty unless it is asked for, since it may have to be compiled.
    fn facts(&self, with_pillar: bool) -> CallResult<Facts>;

    /// The names of Natron's own execution functions, state functions or runners.
    fn built_ins(&self, folder: Folder) -> Vec<String>;

    /// Calls one of Natron's own execution functions.
    fn call(&self, call: &Call) -> CallResult;

    /// What must stay out of the log.
    fn secrets(&self) -> natron_secrets::Secrets {
        natron_secrets::Secrets::default()
    }

    /// Adds to the secrets those among a call's arguments.
    fn learn_arguments(&self, _arguments: &Map) {}

    /// Shows a line that a runner has printed.
    fn print(&self, line: String) {
        tracing::info!("a runner printed: {}", self.secrets().redactor().text(&line));
    }

    /// Fails unless the user may make this call of a runner that is in Python.
    fn authorise(&self, call: &Call) -> CallResult<()> {
        Err(CallError::Failed(format!("the runner {} cannot be called from here", call.function)))
    }

    /// Runs one of Natron's own states, and gives its result.
    fn state(&self, call: &Call, _test: bool) -> CallResult<Value> {
        Err(CallError::Failed(format!("only a state can call __states__['{}']", call.function)))
    }
}

pub(crate) fn answer(caller: &dyn Caller, question: Question) -> CallResult<Value> {
    match question {
        Question::Names { folder: Folder::Renderers } => {
            Ok(natron_render::Renderer::built_in_names().map(|name| format!("{name}.render")).collect())
        }
        Question::Authorise { call } => caller.authorise(&call).map(|()| Value::Null),
        Question::Names { folder } => Ok(caller.built_ins(folder).into()),
        Question::Call { call } => caller.call(&call).map(|done| vec![done.value, done.retcode.into()].into()),
        Question::State { call, test } => caller.state(&call, test),
        Question::LoadYaml { text, has_octals } => {
            let mut data = yaml::load(&text)?;
            if has_octals {
                restore_octals(&mut data, &yaml::load_as_written(&text, None, &|_| true)?);
            }
            Ok(data)
        }
        Question::DumpYaml(YamlDump { data, flow, sort_keys, indent, width, allow_unicode, explicit_start }) => {
            let flow =
                flow.map_or(yaml::Flow::Leaves, |flow| if flow { yaml::Flow::Always } else { yaml::Flow::Never });
            let sort = if sort_keys { yaml::Sort::All } else { yaml::Sort::None };
            Ok(yaml::dump(&data, &yaml::Style { flow, sort, indent, width, allow_unicode, explicit_start }).into())
        }
    }
}

/// Logs at one of Python's levels, without secrets.
pub(crate) fn log(caller: &dyn Caller, level: i64, text: String) {
    let write: natron_render::Logger = match level {
        40.. => |text| tracing::error!("{text}"),
        30.. => |text| tracing::warn!("{text}"),
        20.. => |text| tracing::info!("{text}"),
        _ => |text| tracing::debug!("{text}"),
    };
    if let Some(text) = natron_render::hold_message(write, text) {
        write(&caller.secrets().redactor().text(&text));
    }
}

/// Reads the numbers with a leading zero anew. `written` is the same document with its scalars left as text.
fn restore_octals(data: &mut Value, written: &Value) {
    match (data, written) {
        (Value::Int(number), Value::Str(text)) if text.starts_with('0') => {
            *number = i64::from_str_radix(&text.replace('_', ""), 8).unwrap_or(*number);
        }
        (Value::List(items), Value::List(written)) => {
            items.iter_mut().zip(written).for_each(|(item, written)| restore_octals(item, written));
        }
        (Value::Map(entries), Value::Map(written)) => {
            let restored = entries.iter().zip(written).map(|((key, value), (written_key, written_value))| {
                let mut key = key.clone();
                let mut value = value.clone();
                restore_octals(&mut key, written_key);
                restore_octals(&mut value, written_value);
                (key, value)
            });
            *entries = restored.collect();
        }
        _ => {}
    }
}
