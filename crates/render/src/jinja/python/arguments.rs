//! Binding a call's arguments as Python does.

use minijinja::Value;
use minijinja::value::Kwargs;

use super::{Py, is_true, view};
use crate::jinja::error::{Result, error, fail, unknown};

/// The arguments of one call.
pub struct Args<'a> {
    /// What is being called.
    pub name: &'a str,
    pub positional: &'a [Value],
    pub keywords: Vec<(String, Value)>,
}

impl<'a> Args<'a> {
    /// From minijinja's form, in which keywords come last as one value.
    pub fn new(name: &'a str, values: &'a [Value]) -> Result<Args<'a>> {
        let Some((last, positional)) = values.split_last().filter(|(last, _)| last.is_kwargs()) else {
            return Ok(Args { name, positional: values, keywords: Vec::new() });
        };
        let kwargs = Kwargs::try_from(last.clone())?;
        let keywords = kwargs.args().map(|key| Ok((key.to_owned(), last.get_attr(key)?))).collect::<Result<_>>()?;
        Ok(Args { name, positional, keywords })
    }

    /// Back to minijinja's form.
    pub fn values(&self) -> Vec<Value> {
        let keywords = (!self.keywords.is_empty()).then(|| Kwargs::from_iter(self.keywords.iter().cloned()).into());
        self.positional.iter().cloned().chain(keywords).collect()
    }

    /// The first positional argument as the name of what to call, with the other arguments.
    pub fn forwarded(&self) -> Result<Args<'a>> {
        match self.positional.split_first().map(|(first, rest)| view(first).map(|first| (first, rest))).transpose()? {
            Some((Py::Str(name), positional)) => Ok(Args { name, positional, keywords: self.keywords.clone() }),
            _ => fail!("{} needs a name as text", self.name),
        }
    }

    pub fn keyword(&self, name: &str) -> Option<&Value> {
        self.keywords.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn bind<const N: usize>(&self, parameters: [&'static str; N]) -> Result<[Arg<'_>; N]> {
        if self.positional.len() > N {
            fail!("{} takes at most {N} arguments, not {}", self.name, self.positional.len());
        }
        let mut given = self.positional.iter();
        let mut bound = parameters.map(|parameter| Arg { function: self.name, parameter, value: given.next() });
        for (key, value) in &self.keywords {
            let Some(arg) = bound.iter_mut().find(|arg| arg.parameter == key) else {
                return Err(unknown(format!("{} has no argument '{key}'", self.name), key, parameters));
            };
            if arg.value.replace(value).is_some() {
                fail!("{} got '{key}' both by position and by name", self.name);
            }
        }
        Ok(bound)
    }

    /// The only argument.
    pub fn one(&self, parameter: &'static str) -> Result<Arg<'_>> {
        self.bind([parameter]).map(|[arg]| arg)
    }

    pub fn none(&self) -> Result<()> {
        self.bind([]).map(drop)
    }
}

/// One parameter with what was given for it.
#[derive(Clone, Copy)]
pub struct Arg<'a> {
    function: &'a str,
    parameter: &'static str,
    pub value: Option<&'a Value>,
}

impl<'a> Arg<'a> {
    /// The value that a filter is applied to.
    pub fn subject(value: &'a Value, args: &Args<'a>) -> Arg<'a> {
        Arg { function: args.name, parameter: "value", value: Some(value) }
    }

    pub fn get(self) -> Result<&'a Value> {
        self.value.ok_or_else(|| error(format!("{} needs the argument '{}'", self.function, self.parameter)))
    }

    /// `None` if the argument is left out or is Python's `None`.
    pub fn given(self) -> Option<Arg<'a>> {
        self.value.is_some_and(|value| !value.is_none()).then_some(self)
    }

    pub fn or(self, default: impl Into<Value>) -> Value {
        self.value.cloned().unwrap_or_else(|| default.into())
    }

    fn typed<T>(self, wanted: &str, take: impl FnOnce(Py<'a>) -> Option<T>) -> Result<T> {
        let seen = view(self.get()?)?;
        let Arg { function, parameter, .. } = self;
        take(seen).ok_or_else(|| error(format!("{function} needs {wanted} for '{parameter}', not {}", seen.kind())))
    }

    pub fn text(self) -> Result<&'a str> {
        self.typed("text", |seen| if let Py::Str(text) = seen { Some(text) } else { None })
    }

    pub fn dict(self) -> Result<&'a super::Dict> {
        self.typed("a mapping", |seen| if let Py::Dict(dict) = seen { Some(dict) } else { None })
    }

    pub fn int(self) -> Result<i64> {
        self.typed("an integer", |seen| seen.as_int()?.try_into().ok())
    }

    pub fn float(self) -> Result<f64> {
        self.typed("a number", Py::as_float)
    }

    pub fn optional_text(self) -> Result<Option<&'a str>> {
        self.given().map(Arg::text).transpose()
    }

    pub fn optional_int(self) -> Result<Option<i64>> {
        self.given().map(Arg::int).transpose()
    }

    /// A width or a count, for which a negative number means zero.
    pub fn size_or(self, default: usize) -> Result<usize> {
        Ok(self.optional_int()?.map_or(default, |number| number.try_into().unwrap_or(0)))
    }

    /// A greatest count, for which a negative number means no limit.
    pub fn limit(self) -> Result<usize> {
        Ok(self.optional_int()?.and_then(|number| number.try_into().ok()).unwrap_or(usize::MAX))
    }

    pub fn flag_or(self, default: bool) -> Result<bool> {
        self.value.map_or(Ok(default), is_true)
    }
}
