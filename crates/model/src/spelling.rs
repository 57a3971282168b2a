//! Keeping the spelling of typed arguments that a function declares as text: `saltenv=1.10` is not `1.1`.

use natron_value::Value;
use natron_value::yaml::{self, Spelling};

use crate::{Call, Parameter, ParameterKind, Signature};

/// These name an environment whichever function gets them, one of the tree's Python too.
const ENVIRONMENTS: [&str; 2] = ["saltenv", "pillarenv"];

/// The arguments of one call as they were typed, before YAML read them.
#[derive(Default)]
pub struct Typed(Vec<(Slot, String)>);

enum Slot {
    Position(usize),
    Name(String),
}

impl Typed {
    pub fn positional(&mut self, position: usize, text: &str) {
        self.note(Slot::Position(position), text);
    }

    pub fn named(&mut self, name: &str, text: &str) {
        self.note(Slot::Name(name.to_owned()), text);
    }

    fn note(&mut self, slot: Slot, text: &str) {
        if !matches!(yaml::load_argument(text), Value::Str(_)) {
            self.0.push((slot, text.to_owned()));
        }
    }

    /// Gives the text arguments of `call` their spelling back.
    ///
    /// `declared` gives the signature of the call's function, and then those of the functions that it hands its
    /// other keywords to. It is not asked unless YAML made data of some argument.
    pub fn restore(&self, call: &mut Call, declared: impl FnOnce(&Call) -> Vec<&'static Signature>) {
        if self.0.is_empty() {
            return;
        }
        let signatures = declared(call);
        for (slot, text) in &self.0 {
            let value = match slot {
                Slot::Position(position) => call.args.get_mut(*position),
                Slot::Name(name) => call.kwargs.get_mut(name),
            };
            // A value that came another way, and won over the typed one, stays.
            let Some(value) = value.filter(|value| **value == yaml::load_argument(text)) else { continue };
            if let Some(spelt) = respell(slot, text, value, &signatures) {
                *value = spelt;
            }
        }
    }
}

/// A call from the words of a command line. The keywords in `as_text` are not read as YAML.
pub fn read_call(
    function: &str,
    words: &[String],
    as_text: &[String],
    declared: impl FnOnce(&Call) -> Vec<&'static Signature>,
) -> Result<Call, String> {
    let mut call = Call::new(function);
    let mut typed = Typed::default();
    for word in words {
        let Some((name, text)) = yaml::split_keyword(word) else {
            typed.positional(call.args.len(), word);
            call.args.push(yaml::load_argument(word));
            continue;
        };
        let stays_text = as_text.iter().any(|listed| listed == name);
        let value = if stays_text { Value::from(text) } else { yaml::load_argument(text) };
        typed.named(name, text);
        if call.kwargs.insert(name, value).is_some() {
            return Err(format!("the argument '{name}' is given twice"));
        }
    }
    typed.restore(&mut call, declared);
    Ok(call)
}

fn respell(slot: &Slot, text: &str, value: &Value, signatures: &[&'static Signature]) -> Option<Value> {
    let name = match slot {
        Slot::Position(position) => at_position(signatures.first()?, *position)?.name(),
        Slot::Name(name) => name,
    };
    // The last has the say, since `state.single` takes any `name` and hands it on.
    let mut parameters = signatures.iter().rev().flat_map(|signature| signature.parameters());
    match parameters.find(|parameter| parameter.name() == name) {
        Some(parameter) if value.is_null() => needs_text(parameter).then(|| text.into()),
        Some(parameter) if parameter.spelling != Spelling::Ignored => yaml::respell_argument(text, parameter.spelling),
        _ if ENVIRONMENTS.contains(&name) => yaml::respell_argument(text, Spelling::Scalars),
        _ => None,
    }
}

fn at_position(signature: &Signature, position: usize) -> Option<&'static Parameter> {
    let positional = signature.parameters().iter().take_while(|parameter| parameter.kind != ParameterKind::Keywords);
    let mut candidates = positional.enumerate();
    let found = candidates.find(|(at, parameter)| *at == position || parameter.kind == ParameterKind::Rest);
    found.map(|(_, parameter)| parameter)
}

/// Whether `null` or `None` can only be meant as a word, since the argument cannot be left out.
fn needs_text(parameter: &Parameter) -> bool {
    let is_required = !parameter.optional && parameter.default.is_none();
    parameter.spelling == Spelling::Whole && (is_required || parameter.kind == ParameterKind::Rest)
}
