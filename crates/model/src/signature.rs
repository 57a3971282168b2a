//! A function's declared parameters, and matching given arguments to them.

use std::fmt::Write;
use std::sync::OnceLock;

use natron_value::yaml::Spelling;
use natron_value::{Map, Value};

use crate::{CallError, CallResult, FromArgument, Given, Nature, did_you_mean};

/// Written by [`arguments!`](crate::arguments!), and read for parsing, suggestions and documentation.
#[derive(Debug)]
pub struct Signature {
    /// The function's name, then its aliases.
    pub names: &'static [&'static str],
    pub doc: &'static str,
    /// Made at their first use. As constants, the addresses in all functions' tables would have to be fixed up at each
    /// start of a process.
    #[doc(hidden)]
    pub make_parameters: fn() -> &'static [Parameter],
    /// Keyword arguments of Salt's that Natron lacks. Giving one a value fails by name.
    pub unsupported: &'static [&'static str],
    /// The parameters whose arguments are secrets, also when they are given by position.
    pub secret: &'static [&'static str],
    pub nature: Nature,
}

#[derive(Debug)]
pub struct Parameter {
    name: &'static str,
    pub doc: &'static str,
    pub kind: ParameterKind,
    /// What it accepts, such as "text".
    pub expects: &'static str,
    pub spelling: Spelling,
    /// Whether it may be left out although it has no default.
    pub optional: bool,
    pub default: Option<fn() -> Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    Single,
    /// Python's `*args`.
    Rest,
    /// Python's `**kwargs`.
    Keywords,
    /// Holds the position of an argument that Natron lacks.
    Unsupported,
}

impl Parameter {
    /// For a field of an argument struct. Only `arguments!` calls this.
    #[doc(hidden)]
    #[inline(never)]
    pub fn of<T: FromArgument>(field: &'static str, doc: &'static str, default: Option<fn() -> Value>) -> Parameter {
        let name = field.strip_prefix("r#").unwrap_or(field.trim_start_matches('_'));
        Parameter {
            name,
            doc,
            kind: T::KIND,
            expects: T::EXPECTS,
            spelling: T::SPELLING,
            optional: T::OPTIONAL,
            default,
        }
    }

    /// The name that users write.
    pub fn name(&self) -> &'static str {
        self.name
    }

    fn is_named(&self) -> bool {
        matches!(self.kind, ParameterKind::Single | ParameterKind::Unsupported)
    }
}

/// For `arguments!`. It takes a plain function, so that all declarations share one copy of this code.
#[doc(hidden)]
#[inline(never)]
pub fn made_once(cell: &'static OnceLock<Vec<Parameter>>, make: fn() -> Vec<Parameter>) -> &'static [Parameter] {
    cell.get_or_init(make)
}

/// A keyword that the function does not declare. The caller decides whether that is an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownArgument {
    pub name: String,
    /// Whether the function takes any keyword, and so receives this one.
    pub collected: bool,
}

/// Arguments matched to a signature's parameters, but not yet converted.
pub struct Bound {
    signature: &'static Signature,
    values: std::iter::Zip<std::slice::Iter<'static, Parameter>, std::vec::IntoIter<Option<Value>>>,
    pub unknown: Vec<UnknownArgument>,
}

impl Signature {
    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    pub fn parameters(&self) -> &'static [Parameter] {
        (self.make_parameters)()
    }

    /// The default of a parameter, if it has one.
    pub fn default_of(&self, name: &str) -> Option<Value> {
        let parameter = self.parameters().iter().find(|parameter| parameter.name() == name)?;
        parameter.default.map(|default| default())
    }

    /// The keywords that Salt's function takes, supported or not.
    pub fn keywords(&self) -> impl Iterator<Item = &'static str> {
        self.parameters().iter().filter(|p| p.is_named()).map(Parameter::name).chain(self.unsupported.iter().copied())
    }

    /// Matches arguments to parameters by Python's rules.
    pub fn bind(&'static self, args: &[Value], kwargs: &Map) -> CallResult<Bound> {
        let parameters = self.parameters();
        let mut values: Vec<Option<Value>> = vec![None; parameters.len()];
        let mut positional = args.iter().cloned();
        for (parameter, value) in parameters.iter().zip(&mut values) {
            match parameter.kind {
                ParameterKind::Rest => *value = Some(positional.by_ref().collect()),
                ParameterKind::Keywords => break,
                _ => *value = positional.next(),
            }
        }
        if positional.len() > 0 {
            let most = args.len() - positional.len();
            return Err(self.refuse(format!("takes at most {most} positional arguments, but got {}", args.len())));
        }

        let collector = parameters.iter().position(|p| p.kind == ParameterKind::Keywords);
        let mut unknown = Vec::new();
        let mut extra = Map::new();
        for (key, value) in kwargs {
            let name = key.as_str().unwrap_or_default();
            if let Some(index) = parameters.iter().position(|p| p.is_named() && p.name() == name) {
                if values[index].replace(value.clone()).is_some() {
                    return Err(self.refuse_argument(name, format!("got '{name}' both by position and by name")));
                }
            } else if self.unsupported.contains(&name) {
                self.check_unsupported(name, value)?;
            } else {
                unknown.push(UnknownArgument { name: key.to_string(), collected: collector.is_some() });
                extra.insert_from(kwargs, key, value.clone());
            }
        }
        if let Some(index) = collector {
            values[index] = Some(extra.into());
        }
        Ok(Bound { signature: self, values: parameters.iter().zip(values), unknown })
    }

    /// Salt's optional features are off by default, so `None` and `False` ask for nothing.
    fn check_unsupported(&self, name: &str, value: &Value) -> CallResult<()> {
        match value {
            Value::Null | Value::Bool(false) => Ok(()),
            _ => Err(self.refuse_argument(name, format!("Natron does not support the argument '{name}'"))),
        }
    }

    fn refuse(&self, reason: String) -> CallError {
        CallError::Arguments(format!("{}: {reason}", self.name()))
    }

    fn refuse_argument(&self, name: &str, reason: String) -> CallError {
        CallError::argument(name, format!("{}: {reason}", self.name()))
    }

    /// The text that `sys.doc` prints.
    pub fn documentation(&self) -> String {
        let mut text =
            self.doc.lines().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n");
        for parameter in self.parameters().iter().filter(|p| p.kind != ParameterKind::Unsupported) {
            let _ = write!(text, "\n\n{} ({})\n    {}", parameter.label(), parameter.terms(), parameter.summary());
        }
        let lacking = self.lacking();
        if !lacking.is_empty() {
            let _ = write!(text, "\n\nNot supported: {}", lacking.join(", "));
        }
        text
    }

    /// Every argument of Salt's that Natron lacks.
    pub fn lacking(&self) -> Vec<&'static str> {
        let placeholders = self.parameters().iter().filter(|p| p.kind == ParameterKind::Unsupported);
        placeholders.map(Parameter::name).chain(self.unsupported.iter().copied()).collect()
    }
}

impl Parameter {
    /// The name, starred as in Python if it collects several arguments.
    pub fn label(&self) -> String {
        match self.kind {
            ParameterKind::Rest => format!("*{}", self.name()),
            ParameterKind::Keywords => format!("**{}", self.name()),
            _ => self.name().to_owned(),
        }
    }

    /// What it accepts and its default: "text, default 'base'".
    pub fn terms(&self) -> String {
        match self.default {
            Some(default) => format!("{}, default {}", self.expects, default().repr()),
            None if self.optional => self.expects.to_owned(),
            None => format!("{}, required", self.expects),
        }
    }

    /// The documentation on one line.
    pub fn summary(&self) -> String {
        self.doc.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

impl Bound {
    /// Fails on the first unknown keyword that `is_mistake`.
    pub fn refuse_unknown(&self, is_mistake: impl Fn(&UnknownArgument) -> bool) -> CallResult<()> {
        match self.unknown.iter().find(|unknown| is_mistake(unknown)) {
            Some(UnknownArgument { name, .. }) => {
                let hint = did_you_mean(name, self.signature.keywords());
                Err(self.signature.refuse_argument(name, format!("there is no argument '{name}'.{hint}")))
            }
            None => Ok(()),
        }
    }

    /// Converts the next parameter's argument. Only `arguments!` calls this, once per field and in order.
    #[doc(hidden)]
    #[inline(never)]
    pub fn take<T: FromArgument>(&mut self) -> CallResult<T> {
        let (name, given) = self.next_given(T::TAKES_NULL)?;
        T::from_given(given).map_err(|reason| self.refuse_value(name, &reason))
    }

    /// The next parameter's name and argument. It is not generic, which keeps the programs small.
    fn next_given(&mut self, takes_null: bool) -> CallResult<(&'static str, Given)> {
        let (parameter, value) = self.values.next().expect("the macro declares one parameter per field");
        let name = parameter.name();
        if let (ParameterKind::Unsupported, Some(value)) = (parameter.kind, &value) {
            self.signature.check_unsupported(name, value)?;
        }
        let given = match (value, parameter.default) {
            (None, Some(default)) => Given::Value(default()),
            (Some(Value::Null), Some(default)) if !takes_null => Given::Value(default()),
            (Some(value), _) => Given::Value(value),
            (None, None) => Given::Absent,
        };
        Ok((name, given))
    }

    fn refuse_value(&self, name: &str, reason: &str) -> CallError {
        self.signature.refuse_argument(name, format!("the argument '{name}' {reason}"))
    }
}
