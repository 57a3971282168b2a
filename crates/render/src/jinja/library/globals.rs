//! The functions that every template can call by name.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use minijinja::value::{Object, ObjectRepr, Rest};
use minijinja::{ErrorKind, State, Value};

use crate::jinja::error::{Result, fail};
use crate::jinja::limits;
use crate::jinja::python::{self, Args, Dict, Namespace, Py, Seq, SeqKind, compare, print, view};
use crate::jinja::session::Rendering;

#[derive(Debug)]
struct Global(&'static str, fn(&mut State, &Args) -> Result<Value>);

const GLOBALS: &[Global] = &[
    Global("range", |_, args| range(args)),
    Global("dict", |_, args| dict(args, false).map(Value::from)),
    Global("odict", |_, args| dict(args, true).map(Value::from)),
    Global("namespace", |_, args| Ok(Value::from_object(Namespace(dict(args, false)?)))),
    Global("cycler", |_, args| Cycler::over(args)),
    Global("joiner", |_, args| {
        let separator = print::text(&args.one("sep")?.or(", "))?.into_owned();
        let is_used = AtomicBool::new(false);
        Ok(Value::from_function(
            move |_: Rest<Value>| if is_used.swap(true, Relaxed) { separator.clone() } else { String::new() },
        ))
    }),
    Global("ifelse", |_, args| first_match(args)),
    Global("raise", |_, args| fail!("TemplateError: {}", print::text(args.one("msg")?.get()?)?)),
    Global("show_full_context", |state, args| args.none().and(full_context(state))),
];

pub fn global(name: &str) -> Option<Value> {
    GLOBALS
        .iter()
        .find(|global| global.0 == name)
        .map(|Global(name, function)| Value::from_object(Global(name, *function)))
}

/// The filter `traverse` as a function.
pub fn traverse() -> Value {
    Value::from_object(Global("traverse", |state, args| {
        let Some((data, positional)) = args.positional.split_first() else { fail!("traverse needs data and a key") };
        super::filter(state, data, &Args { name: args.name, positional, keywords: args.keywords.clone() })
    }))
}

pub fn global_names() -> impl Iterator<Item = &'static str> {
    GLOBALS.iter().map(|global| global.0)
}

impl Object for Global {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn call(self: &Arc<Self>, state: &mut State, args: &[Value]) -> Result<Value> {
        self.1(state, &Args::new(self.0, args)?)
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<function {}>", self.0)
    }
}

fn dict(args: &Args, keeps_order: bool) -> Result<Dict> {
    let dict = Dict::new(keeps_order);
    python::update(&dict, args).map(|()| dict)
}

fn range(args: &Args) -> Result<Value> {
    let [first, second, step] = args.bind(["start", "stop", "step"])?;
    let (start, stop) = if second.value.is_some() { (first.int()?, second.int()?) } else { (0, first.int()?) };
    let step = step.optional_int()?.unwrap_or(1);
    if step == 0 {
        fail!("the step of a range cannot be zero");
    }
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step));
    let numbers = numbers.take_while(|number| if step > 0 { *number < stop } else { *number > stop });
    let numbers: Vec<Value> = numbers.take(limits::RANGE + 1).map(Value::from).collect();
    if numbers.len() > limits::RANGE {
        fail!("the range is longer than the limit of {} numbers", limits::RANGE);
    }
    limits::visit(numbers.len()).map(|()| SeqKind::Range.of(numbers))
}

/// Salt's `ifelse(test, result, ..., default, value=True)`.
fn first_match(args: &Args) -> Result<Value> {
    let Some((default, pairs)) = args.positional.split_last().filter(|(_, pairs)| pairs.len() % 2 == 0) else {
        fail!("ifelse needs pairs of a test and a result, and then a default");
    };
    let wanted = Args { name: args.name, positional: &[], keywords: args.keywords.clone() }.one("value")?.or(true);
    for pair in pairs.chunks_exact(2) {
        if compare::equal(&pair[0], &wanted)? {
            return Ok(pair[1].clone());
        }
    }
    Ok(default.clone())
}

fn full_context(state: &State) -> Result<Value> {
    let context = Dict::new(false);
    let session = Rendering::of(state)?;
    let globals = session.variables.names().map(str::to_owned);
    for name in
        globals.chain(state.known_variables().into_iter().map(String::from)).filter(|name| !name.starts_with("__"))
    {
        let value = state.lookup(&name).unwrap_or_default();
        match view(&value) {
            Ok(Py::Other) => context.insert(name, value.to_string().into()),
            Ok(_) => context.insert(name, value),
            Err(_) => {}
        }
    }
    Ok(context.into())
}

#[derive(Debug)]
struct Cycler {
    items: Value,
    count: usize,
    position: AtomicUsize,
}

impl Cycler {
    fn over(args: &Args) -> Result<Value> {
        if args.positional.is_empty() || !args.keywords.is_empty() {
            fail!("cycler needs at least one item, and takes no keywords");
        }
        let items = Seq::tuple(args.positional.to_vec());
        Ok(Value::from_object(Cycler { items, count: args.positional.len(), position: AtomicUsize::new(0) }))
    }

    fn at(&self, position: usize) -> Option<Value> {
        self.items.downcast_object_ref::<Seq>()?.get(position % self.count)
    }
}

impl Object for Cycler {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.at(self.position.load(Relaxed)).filter(|_| key.as_str() == Some("current"))
    }

    fn call_method(self: &Arc<Self>, _: &mut State, method: &str, _: &[Value]) -> Result<Value> {
        match method {
            "next" => Ok(self.at(self.position.fetch_add(1, Relaxed)).into()),
            "reset" => {
                self.position.store(0, Relaxed);
                Ok(python::none())
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }
}
