//! The filters that load and serialise data, and those that take any value.

use minijinja::Value;
use natron_value::{Value as Data, json, yaml};

use super::{Filter, bridge};
use crate::jinja::error::{Result, fail, problem};
use crate::jinja::limits;
use crate::jinja::python::convert::{Undefined, from_data};
use crate::jinja::python::{self, Arg, Args, Missing, Py, access, print, view};
use crate::rendered::Rendered;

pub const FILTERS: &[(&str, Filter)] = &[
    ("default", |_, value, args| default(value, args)),
    ("d", |_, value, args| default(value, args)),
    ("attr", |_, value, args| attribute(value, args.one("name")?.get()?)),
    ("method_call", |state, value, args| {
        let call = args.forwarded()?;
        let method = attribute(value, &call.name.into())?;
        if python::is_undefined(&method) { Ok(python::none()) } else { access::call(state, &method, &call.values()) }
    }),
    ("yaml", |_, value, args| serialised(value, |data| to_yaml(data, args.one("flow_style")?))),
    ("json", |_, value, args| serialised(value, |data| to_json(data, args))),
    ("tojson", |_, value, args| serialised(value, |data| to_html_safe_json(data, args))),
    ("python", |_, value, args| args.none().and(serialised(value, |_| print::pretty(value)))),
    ("pprint", |_, value, args| args.none().and(print::pretty(value)).map(Value::from)),
    ("load_yaml", |_, value, args| load(value, args, Rendered::unordered_yaml)),
    ("load_json", |_, value, args| load(value, args, Rendered::json)),
    ("load_text", |_, value, args| match args.none().and(view(value))? {
        Py::Other => Ok(value.to_string().into()),
        _ => Ok(value.clone()),
    }),
];

fn default(value: &Value, args: &Args) -> Result<Value> {
    let [fallback, boolean] = args.bind(["default_value", "boolean"])?;
    let is_usable = bridge::is_defined(value)? && (value.is_true() || !boolean.flag_or(false)?);
    Ok(if is_usable { value.clone() } else { fallback.or("") })
}

/// An attribute, and never a mapping's item.
fn attribute(owner: &Value, name: &Value) -> Result<Value> {
    match view(owner)? {
        Py::Dict(_) if !access::has_method(owner, name) => {
            Ok(Missing::described(format!("a mapping has no attribute {}", print::repr(name)?)))
        }
        _ => access::attribute(owner, name),
    }
}

/// As in Salt, data that holds an undefined value serialises to an undefined value, so `default` can follow.
fn serialised(value: &Value, serialise: impl FnOnce(&Data) -> Result<String>) -> Result<Value> {
    if python::is_undefined(value) && view(value).is_err() {
        return Ok(value.clone());
    }
    let data = Undefined::Carry.convert(value, limits::Depth::default())?;
    match python::convert::carried(&data) {
        Some(undefined) if view(&undefined).is_err() => return Ok(undefined),
        Some(blank) => Missing::refuse(&blank)?,
        None => {}
    }
    let text = serialise(&data)?;
    limits::check_text(text.len()).and(limits::visit(text.len() / 4))?;
    Ok(Value::from_safe_string(text))
}

fn to_yaml(data: &Data, flow_style: Arg) -> Result<String> {
    let flow = match flow_style.value {
        Some(style) if style.is_none() => yaml::Flow::Leaves,
        _ if flow_style.flag_or(true)? => yaml::Flow::Always,
        _ => yaml::Flow::Never,
    };
    let text = yaml::dump(data, &yaml::Style { flow, allow_unicode: true, ..yaml::Style::default() });
    Ok(text.trim().strip_suffix("\n...").unwrap_or(text.trim()).to_owned())
}

fn json_style(sort_keys: bool, indent: Arg) -> Result<json::Style> {
    const WIDEST_INDENT: usize = 64;
    let indent = indent.given().map(|indent| indent.size_or(0)).transpose()?;
    if indent > Some(WIDEST_INDENT) {
        fail!("the indent is wider than the limit of {WIDEST_INDENT}");
    }
    Ok(json::Style { indent, sort_keys, ..json::Style::default() })
}

fn to_json(data: &Data, args: &Args) -> Result<String> {
    let [sort_keys, indent] = args.bind(["sort_keys", "indent"])?;
    Ok(json::dump(data, &json::Style { ensure_ascii: false, ..json_style(sort_keys.flag_or(true)?, indent)? }))
}

fn to_html_safe_json(data: &Data, args: &Args) -> Result<String> {
    let [indent, sort_keys, ensure_ascii, separators] =
        args.bind(["indent", "sort_keys", "ensure_ascii", "separators"])?;
    let separators = match separators.given().map(|pair| python::items(pair.get()?)).transpose()?.as_deref() {
        None => None,
        Some([item, key]) => Some((print::text(item)?.into(), print::text(key)?.into())),
        Some(_) => fail!("tojson needs two separators"),
    };
    let style = json::Style {
        ensure_ascii: ensure_ascii.flag_or(true)?,
        separators,
        ..json_style(sort_keys.flag_or(false)?, indent)?
    };
    let escape = |text: String, special: char| text.replace(special, &format!("\\u{:04x}", u32::from(special)));
    Ok("<>&'".chars().fold(json::dump(data, &style), escape))
}

fn load(
    value: &Value,
    args: &Args,
    parse: fn(&Rendered) -> std::result::Result<Data, natron_model::Diagnostic>,
) -> Result<Value> {
    let text = match args.none().map(|()| view(value))? {
        Err(_) => return Ok(value.clone()),
        Ok(Py::Other) => value.to_string(),
        Ok(_) => Arg::subject(value, args).text()?.to_owned(),
    };
    limits::visit(text.len() / 4)?;
    parse(&Rendered::captured(text, None)).map(|data| from_data(&data)).map_err(problem)
}
