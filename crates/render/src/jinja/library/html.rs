//! Jinja's filters for HTML, XML and URLs.

use std::sync::LazyLock;

use minijinja::Value;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use regex::Regex;

use super::Filter;
use super::text::changed;
use crate::jinja::error::{Result, fail};
use crate::jinja::limits;
use crate::jinja::python::{self, Arg, Args, Py, print, text, view};

pub const FILTERS: &[(&str, Filter)] = &[
    ("e", |_, value, args| args.none().and(escape(value))),
    ("escape", |_, value, args| args.none().and(escape(value))),
    ("forceescape", |_, value, args| args.none().and(escape(&print::text(value)?.into()))),
    ("safe", |_, value, args| args.none().and(print::text(value)).map(|text| Value::from_safe_string(text.into()))),
    ("striptags", |_, value, args| changed(value, args, strip_tags)),
    ("urlencode", |_, value, args| args.none().and(url_encode(value)).map(Value::from)),
    ("xmlattr", |_, value, args| xml_attributes(value, args).map(Value::from)),
];

const ENTITIES: [(&str, &str); 5] = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&#34;"), ("'", "&#39;")];

fn escape(value: &Value) -> Result<Value> {
    if value.is_safe() {
        return Ok(value.clone());
    }
    let plain = print::text(value)?.into_owned();
    let escaped = ENTITIES.iter().try_fold(plain, |text, (raw, entity)| text::replace(&text, raw, entity, usize::MAX));
    escaped.map(Value::from_safe_string)
}

fn strip_tags(html: &str) -> String {
    static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new("(?s)<!--.*?-->|<.*?>").expect("the pattern is valid"));
    let words = TAG.replace_all(html, "").split_whitespace().collect::<Vec<_>>().join(" ");
    let entities =
        [("\"", "&quot;"), ("'", "&apos;"), ("\u{a0}", "&nbsp;")].into_iter().chain(ENTITIES.into_iter().rev());
    entities.fold(words, |text, (raw, entity)| text.replace(entity, raw))
}

fn url_encode(value: &Value) -> Result<String> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
    let quote = |value: &Value| {
        let quoted = percent_encode(print::text(value)?.as_bytes(), RESERVED).to_string();
        limits::check_text(quoted.len()).map(|()| quoted)
    };
    let pairs: Vec<Vec<Value>> = match view(value)? {
        Py::Dict(dict) => dict.pairs()?.into_iter().map(|pair| <[Value; 2]>::from(pair).into()).collect(),
        Py::Seq(seq) => seq.items()?.iter().map(python::items).collect::<Result<_>>()?,
        _ => return Ok(quote(value)?.replace("%2F", "/")),
    };
    let fields = pairs.iter().map(|pair| match pair.as_slice() {
        [key, value] => Ok(format!("{}={}", quote(key)?, quote(value)?).replace("%20", "+").into()),
        _ => fail!("urlencode needs pairs of a key and a value"),
    });
    text::join(fields, "&")
}

fn xml_attributes(value: &Value, args: &Args) -> Result<String> {
    let mut pairs = Arg::subject(value, args).dict()?.pairs()?;
    pairs.retain(|(_, value)| !value.is_none() && !python::is_undefined(value));
    let attributes = pairs.iter().map(|(key, value)| {
        if print::text(key)?.contains(|c: char| c.is_ascii_whitespace() || "/>=".contains(c)) {
            fail!("xmlattr: {} cannot name an attribute", print::repr(key)?);
        }
        Ok(format!(" {}=\"{}\"", escape(key)?, escape(value)?).into())
    });
    let spaced = text::join(attributes, "")?;
    Ok(if args.one("autospace")?.flag_or(true)? { spaced } else { spaced.trim_start().to_owned() })
}
