//! The filters that lowered templates are written in. Each gets its operand and then its arguments.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{ArgType, Object, ObjectRepr};
use minijinja::{Environment, State, Value};

use super::error::{Result, error, fail};
use super::python::convert::to_key;
use super::python::{self, Args, Dict, Missing, Namespace, Py, Seq, SeqKind, access, compare, operators, print, view};
use super::session::Rendering;
use super::{library, limits, trail};

type Intrinsic = fn(&mut State, &Value, &[Value]) -> Result<Value>;

const INTRINSICS: &[(&str, Intrinsic)] = &[
    ("__list", |_, items, _| Ok(Seq::list(items.try_iter()?))),
    ("__tuple", |_, items, _| Ok(Seq::tuple(items.try_iter()?))),
    ("__dict", |_, entries, _| dict(entries)),
    ("__blank", |_, _, _| Ok(Missing::Blank.into())),
    ("__attribute", |state, owner, args| look_up(state, owner, nth(args, 0)?, access::attribute)),
    ("__item", |state, owner, args| look_up(state, owner, nth(args, 0)?, access::item)),
    ("__slice", slice),
    ("__call", access::call),
    ("__method", |state, owner, args| access::call_method(state, owner, nth(args, 0)?, &args[1..])),
    ("__filter", |state, value, args| library::filter(state, value, &Args::new(text(args, 0)?, &args[1..])?)),
    ("__test", |state, value, args| {
        library::test(state, value, &Args::new(text(args, 0)?, &args[1..])?).map(Value::from)
    }),
    ("__operate", |_, left, args| operators::apply(left, text(args, 0)?, nth(args, 1)?)),
    ("__concat", |_, first, rest| {
        python::text::join([first].into_iter().chain(rest).map(print::text), "").map(Value::from)
    }),
    ("__negate", |_, value, _| operators::negate(value)),
    ("__compare", |_, left, links| compare_all(left, links).map(Value::from)),
    ("__not", |_, value, _| Ok(Value::from(!python::is_true(value)?))),
    ("__defined", |_, value, _| view(value).map(|_| value.clone())),
    ("__iterable", |_, value, _| iterable(value)),
    ("__rows", |_, value, _| rows(value)),
    ("__assign", |_, owner, args| assign(owner, text(args, 0)?, nth(args, 1)?)),
    ("__wrote", |state, bytes, _| wrote(state, bytes.as_usize().unwrap_or(0)).map(Value::from)),
    ("__absent", |_, argument, _| Ok(argument.is_undefined().into())),
    ("__not_given", |_, name, _| Ok(Missing::described(format!("the macro was not given its argument '{name}'")))),
    ("__collecting", |_, inner, args| CollectingMacro::wrap(inner, nth(args, 0)?, nth(args, 1)?)),
    ("__find", |state, name, args| Rendering::of(state)?.find(name, text(args, 0)?, nth(args, 1)?.is_true())),
    ("__place", |state, _, _| Ok(Rendering::of(state)?.place())),
    ("__keep", |state, id, args| Ok(Rendering::of(state)?.keep_module(&id.to_string(), nth(args, 0)?))),
    ("__module", |state, id, _| Ok(Rendering::of(state)?.module(&id.to_string()).into())),
    ("__export", |state, id, args| Rendering::of(state)?.export(&id.to_string(), nth(args, 0)?, text(args, 1)?)),
    ("__data", |state, id, args| Rendering::of(state)?.data(&id.to_string(), nth(args, 0)?, text(args, 1)?)),
];

pub fn install(environment: &mut Environment<'static>) {
    for (name, intrinsic) in INTRINSICS {
        environment.add_filter(*name, move |state: &mut State, AsGiven(args): AsGiven| {
            limits::metered(state, |state| intrinsic(state, nth(args, 0)?, &args[1..]))
        });
    }
    environment.set_formatter(|out, state, value| {
        let text = limits::metered(state, |_| print::output(value))?;
        wrote(state, text.len())?;
        Ok(out.write_str(&text)?)
    });
}

/// All of a filter's arguments, keywords included. minijinja's own type for that copies them.
struct AsGiven<'a>(&'a [Value]);

impl<'a> ArgType<'a> for AsGiven<'_> {
    type Output = AsGiven<'a>;

    fn from_value(value: Option<&'a Value>) -> Result<AsGiven<'a>> {
        Ok(AsGiven(value.map_or(&[], std::slice::from_ref)))
    }

    fn from_state_and_values_mut(_: Option<&State>, values: &'a [Value], used: usize) -> Result<(AsGiven<'a>, usize)> {
        let rest = values.get(used..).unwrap_or_default();
        Ok((AsGiven(rest), rest.len()))
    }
}

fn nth(args: &[Value], index: usize) -> Result<&Value> {
    args.get(index).ok_or_else(|| error("an argument is missing"))
}

fn text(args: &[Value], index: usize) -> Result<&str> {
    Ok(nth(args, index)?.as_str().unwrap_or_default())
}

fn look_up(state: &State, owner: &Value, key: &Value, find: fn(&Value, &Value) -> Result<Value>) -> Result<Value> {
    let found = find(owner, key)?;
    trail::look_up(state, key, &found)?;
    Ok(found)
}

fn slice(state: &mut State, owner: &Value, bounds: &[Value]) -> Result<Value> {
    let piece = access::slice(owner, &Args::new("a slice", bounds)?)?;
    trail::conversion(state, "slice", owner, &[], &piece)?;
    Ok(piece)
}

/// Counts output against the limit. Text that a macro returns counts again when it is printed.
fn wrote(state: &mut State, bytes: usize) -> Result<()> {
    struct Written(usize);
    let written = state.get_or_insert_extension(Written(0));
    written.0 += bytes;
    limits::check_text(written.0)
}

fn dict(keys_and_values: &Value) -> Result<Value> {
    let dict = Dict::new(false);
    let mut parts = keys_and_values.try_iter()?;
    while let (Some(key), Some(value)) = (parts.next(), parts.next()) {
        dict.insert(to_key(&key)?, value);
    }
    Ok(dict.into())
}

/// `links` alternates operators and their right operands.
fn compare_all<'a>(mut left: &'a Value, links: &'a [Value]) -> Result<bool> {
    for link in links.chunks(2) {
        let operator = text(link, 0)?;
        let right = nth(link, 1)?;
        let holds = match operator.ends_with("in").then(|| library::salt_has(right, left)).flatten() {
            Some(has) => has? == (operator == "in"),
            None => compare::holds(left, operator, right)?,
        };
        if !holds {
            return Ok(false);
        }
        left = right;
    }
    Ok(true)
}

fn iterable(value: &Value) -> Result<Value> {
    match view(value)? {
        Py::Seq(_) => Ok(value.clone()),
        _ => Ok(SeqKind::List.of(python::items(value)?)),
    }
}

/// The items of a loop that unpacks them, which minijinja cannot do to a text.
fn rows(list: &Value) -> Result<Value> {
    let rows = python::items(list)?;
    if rows.iter().all(|row| row.as_str().is_none()) {
        return Ok(list.clone());
    }
    Ok(SeqKind::List.of(rows.iter().map(iterable).collect::<Result<_>>()?))
}

fn assign(owner: &Value, name: &str, value: &Value) -> Result<Value> {
    let Some(Namespace(attributes)) = owner.downcast_object_ref() else {
        fail!("'set' can assign an attribute only of a namespace(), not of {}", view(owner)?.kind());
    };
    attributes.insert(name, value.clone());
    Ok(python::none())
}

/// A macro that uses `varargs` or `kwargs`, which its lowered form takes as ordinary arguments.
#[derive(Debug)]
struct CollectingMacro {
    inner: Value,
    parameters: Vec<String>,
    collects: Vec<String>,
}

impl CollectingMacro {
    fn wrap(inner: &Value, parameters: &Value, collects: &Value) -> Result<Value> {
        let names = |list: &Value| Result::Ok(list.try_iter()?.map(|name| name.to_string()).collect());
        Ok(Value::from_object(CollectingMacro {
            inner: inner.clone(),
            parameters: names(parameters)?,
            collects: names(collects)?,
        }))
    }
}

impl Object for CollectingMacro {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.inner.get_item(key).ok()
    }

    fn call(self: &Arc<Self>, state: &mut State, values: &[Value]) -> Result<Value> {
        let mut args = Args::new("the macro", values)?;
        let collects = |name: &str| self.collects.iter().any(|extra| extra == name);
        let (declared, extra) = args.positional.split_at(self.parameters.len().min(args.positional.len()));
        args.positional = declared;
        if collects("kwargs") {
            let kwargs = Dict::new(false);
            let takes_caller = self.inner.get_attr("caller")?.is_true();
            let is_declared =
                |key: &String| self.parameters[declared.len()..].contains(key) || key == "caller" && takes_caller;
            args.keywords
                .extract_if(.., |(key, _)| !is_declared(key))
                .for_each(|(key, value)| kwargs.insert(key, value));
            args.keywords.push(("kwargs".into(), kwargs.into()));
        }
        if collects("varargs") {
            args.keywords.push(("varargs".into(), Seq::tuple(extra.to_vec())));
        } else if !extra.is_empty() {
            fail!("{}: too many arguments", self.inner);
        }
        self.inner.call(state, &args.values())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.inner)
    }
}
