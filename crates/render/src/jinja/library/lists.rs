//! Jinja's filters for sequences and mappings.

use minijinja::{State, Value};

use super::Filter;
use crate::jinja::error::{Result, fail};
use crate::jinja::limits;
use crate::jinja::python::SeqKind::{Generator, Group};
use crate::jinja::python::{self, Arg, Args, Missing, Py, Seq, access, compare, items, operators, print, text, view};
use crate::jinja::session::Rendering;

pub const FILTERS: &[(&str, Filter)] = &[
    ("length", |_, value, args| args.none().and(python::length(value)).map(Value::from)),
    ("count", |_, value, args| args.none().and(python::length(value)).map(Value::from)),
    ("list", |_, value, args| args.none().and(items(value)).map(Seq::list)),
    ("sequence", |_, value, args| match args.none().and(view(value)) {
        Ok(Py::Seq(_) | Py::Dict(_)) => Ok(value.clone()),
        _ => Ok(Seq::list([value.clone()])),
    }),
    ("first", |_, value, args| pick(value, args, |_| 0)),
    ("last", |_, value, args| pick(value, args, |length| length - 1)),
    ("random", |state, value, args| {
        let session = Rendering::of(state)?;
        pick(value, args, |length| session.renderer.inputs().random() as usize % length)
    }),
    ("reverse", |_, value, args| match args.none().and(view(value))? {
        Py::Str(text) => Ok(text.chars().rev().collect::<String>().into()),
        _ => Ok(Generator.of(items(value)?.into_iter().rev().collect())),
    }),
    ("items", |_, value, args| {
        let pairs = if python::is_undefined(value) { Vec::new() } else { Arg::subject(value, args).dict()?.pairs()? };
        args.none().map(|()| Generator.of(pairs.into_iter().map(|(key, value)| Seq::tuple([key, value])).collect()))
    }),
    ("join", |_, value, args| {
        let [separator, attribute] = args.bind(["d", "attribute"])?;
        let parts = attributes(value, attribute)?;
        text::join(parts.iter().map(print::text), &print::text(&separator.or(""))?).map(Value::from)
    }),
    ("sum", |_, value, args| {
        let [attribute, start] = args.bind(["attribute", "start"])?;
        attributes(value, attribute)?.iter().try_fold(start.or(0), |sum, item| operators::apply(&sum, "+", item))
    }),
    ("sort", |_, value, args| sort(value, args)),
    ("dictsort", |_, value, args| dictsort(value, args)),
    ("groupby", |_, value, args| group(value, args)),
    ("batch", |_, value, args| batch(value, args)),
    ("slice", |_, value, args| slice(value, args)),
    ("map", map),
    ("select", |state, value, args| select(state, value, None, args, true)),
    ("reject", |state, value, args| select(state, value, None, args, false)),
    ("selectattr", |state, value, args| select_by_attribute(state, value, args, true)),
    ("rejectattr", |state, value, args| select_by_attribute(state, value, args, false)),
];

fn pick(value: &Value, args: &Args, index: impl FnOnce(usize) -> usize) -> Result<Value> {
    let picked = match args.none().and(view(value))? {
        Py::Seq(seq) if seq.len() > 0 => seq.get(index(seq.len())),
        _ => Some(items(value)?).filter(|all| !all.is_empty()).map(|mut all| all.swap_remove(index(all.len()))),
    };
    Ok(picked
        .unwrap_or_else(|| Missing::described(format!("there is no {} item, as the sequence is empty", args.name))))
}

/// Follows an `attribute` argument such as `address.lines.0`.
fn follow(item: &Value, path: &Value, default: Option<&Value>) -> Result<Value> {
    let step = |owner: Value, key: &Value| {
        let found = access::item(&owner, key)?;
        Ok(default.filter(|_| python::is_undefined(&found)).cloned().unwrap_or(found))
    };
    match view(path)? {
        Py::None => Ok(item.clone()),
        Py::Str(path) => path.split('.').try_fold(item.clone(), |owner, key| {
            step(owner, &key.parse::<u32>().map_or_else(|_| key.into(), Value::from))
        }),
        _ => step(item.clone(), path),
    }
}

fn attributes(value: &Value, attribute: Arg) -> Result<Vec<Value>> {
    let path = attribute.or(());
    items(value)?.iter().map(|item| follow(item, &path, None)).collect()
}

fn folded(key: Value, case_sensitive: bool) -> Value {
    key.as_str().filter(|_| !case_sensitive).map(str::to_lowercase).map_or(key, Value::from)
}

fn sorted_by(items: Vec<Value>, reverse: bool, key: impl Fn(&Value) -> Result<Value>) -> Result<Vec<(Value, Value)>> {
    compare::sorted(items.into_iter().map(|item| Ok((key(&item)?, item))).collect::<Result<_>>()?, reverse)
}

fn sort(value: &Value, args: &Args) -> Result<Value> {
    let [reverse, case_sensitive, attribute] = args.bind(["reverse", "case_sensitive", "attribute"])?;
    let case_sensitive = case_sensitive.flag_or(false)?;
    let attribute = attribute.or(());
    let paths =
        attribute.as_str().map_or_else(|| vec![attribute.clone()], |paths| paths.split(',').map(Value::from).collect());
    let all = items(value)?;
    // Keys are lists, as in Jinja, so that equal values that have no order are no error. Texts can do without.
    let is_plain = attribute.is_none() && all.iter().all(|item| item.as_str().is_some());
    let key = |item: &Value| {
        let part = |path| follow(item, path, None).map(|key| folded(key, case_sensitive));
        if is_plain { part(&attribute) } else { paths.iter().map(part).collect::<Result<Vec<_>>>().map(Seq::list) }
    };
    Ok(Seq::list(sorted_by(all, reverse.flag_or(false)?, key)?.into_iter().map(|(_, item)| item)))
}

fn dictsort(value: &Value, args: &Args) -> Result<Value> {
    let [case_sensitive, by, reverse] = args.bind(["case_sensitive", "by", "reverse"])?;
    let case_sensitive = case_sensitive.flag_or(false)?;
    let by = by.optional_text()?.unwrap_or("key");
    if by != "key" && by != "value" {
        fail!("dictsort sorts by 'key' or by 'value', not by '{by}'");
    }
    let keyed = Arg::subject(value, args).dict()?.pairs()?.into_iter().map(|(key, value)| {
        (folded(if by == "key" { &key } else { &value }.clone(), case_sensitive), Seq::tuple([key, value]))
    });
    Ok(Seq::list(compare::sorted(keyed.collect(), reverse.flag_or(false)?)?.into_iter().map(|(_, pair)| pair)))
}

fn group(value: &Value, args: &Args) -> Result<Value> {
    let [attribute, default, case_sensitive] = args.bind(["attribute", "default", "case_sensitive"])?;
    let grouper = |item: &Value| follow(item, attribute.get()?, default.given().and_then(|default| default.value));
    let case_sensitive = case_sensitive.flag_or(false)?;
    let mut groups: Vec<(Value, Vec<Value>)> = Vec::new();
    for (key, item) in sorted_by(items(value)?, false, |item| Ok(folded(grouper(item)?, case_sensitive)))? {
        match groups.last_mut() {
            Some((last, members)) if compare::equal(last, &key)? => members.push(item),
            _ => groups.push((key, vec![item])),
        }
    }
    let pairs = groups.into_iter().map(|(_, members)| Ok(Group.of(vec![grouper(&members[0])?, Seq::list(members)])));
    pairs.collect::<Result<Vec<_>>>().map(Seq::list)
}

/// The count that `batch` and `slice` take, and what they fill a short part with.
fn count_and_filler(args: &Args, name: &'static str) -> Result<(usize, Option<Value>)> {
    let [count, filler] = args.bind([name, "fill_with"])?;
    match count.get().and(count.size_or(0))? {
        0 => fail!("{} needs a count above zero", args.name),
        count => limits::check_items(count).map(|()| (count, filler.given().map(|filler| filler.or(())))),
    }
}

fn filled(part: &[Value], length: usize, filler: Option<&Value>) -> Value {
    Seq::list(part.iter().chain(filler.into_iter().cycle()).take(length).cloned())
}

fn batch(value: &Value, args: &Args) -> Result<Value> {
    let (size, filler) = count_and_filler(args, "linecount")?;
    Ok(Generator.of(items(value)?.chunks(size).map(|part| filled(part, size, filler.as_ref())).collect()))
}

fn slice(value: &Value, args: &Args) -> Result<Value> {
    let (count, filler) = count_and_filler(args, "slices")?;
    let all = items(value)?;
    limits::visit(count)?;
    let size = all.len() / count;
    let longer = all.len() % count;
    let start = |index: usize| index * size + index.min(longer);
    Ok(Generator
        .of((0..count).map(|index| filled(&all[start(index)..start(index + 1)], size + 1, filler.as_ref())).collect()))
}

/// As in Jinja, these filters take any false value, such as `None`, for an empty sequence.
fn items_or_nothing(value: &Value) -> Result<Vec<Value>> {
    if python::is_true(value)? { items(value) } else { Ok(Vec::new()) }
}

fn map(state: &mut State, value: &Value, args: &Args) -> Result<Value> {
    let all = items_or_nothing(value)?;
    let mapped: Result<_> = if args.positional.is_empty() {
        let [attribute, default] = args.bind(["attribute", "default"])?;
        all.iter()
            .map(|item| follow(item, attribute.get()?, default.given().and_then(|default| default.value)))
            .collect()
    } else {
        let filter = args.forwarded()?;
        // Each `map` that maps `map` takes one argument and one level of the stack.
        if filter.positional.len() > natron_value::MAX_DEPTH {
            fail!("map takes at most {} arguments", natron_value::MAX_DEPTH);
        }
        let mut apply = |item| {
            let result = limits::metered(state, |state| super::filter(state, item, &filter))?;
            limits::visit_text(result.as_str().unwrap_or_default()).map(|()| result)
        };
        all.iter().map(&mut apply).collect()
    };
    Ok(Generator.of(mapped?))
}

fn select_by_attribute(state: &mut State, value: &Value, args: &Args, wanted: bool) -> Result<Value> {
    let Some((path, positional)) = args.positional.split_first() else {
        fail!("{} needs the name of an attribute", args.name)
    };
    select(state, value, Some(path), &Args { name: args.name, positional, keywords: args.keywords.clone() }, wanted)
}

fn select(state: &mut State, value: &Value, path: Option<&Value>, args: &Args, wanted: bool) -> Result<Value> {
    let test = (!args.positional.is_empty()).then(|| args.forwarded()).transpose()?;
    let mut kept = Vec::new();
    for item in items_or_nothing(value)? {
        let tested = path.map_or_else(|| Ok(item.clone()), |path| follow(&item, path, None))?;
        if test.as_ref().map_or_else(|| python::is_true(&tested), |test| super::test(state, &tested, test))? == wanted {
            kept.push(item);
        }
    }
    Ok(Generator.of(kept))
}
