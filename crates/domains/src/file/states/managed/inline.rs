//! Content that a state spells out, or takes from pillar or grains.

use natron_engine::files::Content;
use natron_engine::{Observer, fail};
use natron_model::CallResult;
use natron_value::{Map, Value};

use super::Managed;
use crate::support::source::Fetcher;
use crate::support::text::{self, Encoding, Unencodable};

/// The content that `contents`, `contents_pillar` or `contents_grains` gives, if any of them is there.
pub fn content(state: Observer<'_>, args: &Managed, variables: &Map) -> CallResult<Option<Content>> {
    let Some(bytes) = as_written(args, || state.minion.pillar(), || state.minion.grains())? else { return Ok(None) };
    let mut text = match String::from_utf8(bytes) {
        Ok(text) => text,
        Err(binary) => return Ok(Some(binary.into_bytes().into())),
    };
    if let Some(engine) = args.template() {
        let fetcher = Fetcher::new(state.view, state.minion, state.environment());
        text = fetcher.render_text(text, engine, variables.clone())?;
    }
    encode(text, args.encoding, args.encoding_errors).map(Some)
}

/// That content before it is rendered and encoded.
pub fn as_written(
    args: &Managed,
    pillar: impl FnOnce() -> CallResult<Map>,
    grains: impl FnOnce() -> Map,
) -> CallResult<Option<Vec<u8>>> {
    let (value, label) = match (&args.contents, &args.contents_pillar, &args.contents_grains) {
        (Some(value), ..) => (value.clone(), "'contents'".to_owned()),
        (_, Some(keys), _) => (look_up(&pillar()?, "Pillar", keys, args)?, format!("contents_pillar {keys}")),
        (.., Some(keys)) => (look_up(&grains(), "Grain", keys, args)?, format!("contents_grains {keys}")),
        _ => return Ok(None),
    };
    if value.is_null() {
        return Ok(None);
    }
    if !args.allow_empty && !value.is_truthy() {
        return fail(format!(
            "{label} value would result in empty contents. Set allow_empty to True to allow the managed file to be empty."
        ));
    }
    let parts = match value {
        Value::Bytes(bytes) => match String::from_utf8(bytes) {
            Ok(text) => vec![text],
            Err(_) if args.template().is_some() => {
                return fail(format!("{label} is binary data, so it is no template"));
            }
            Err(binary) => return Ok(Some(binary.into_bytes())),
        },
        Value::List(items) if items.is_empty() => return fail(format!("{label} is an empty list; give text or lines")),
        value => value.one_or_many().iter().map(Value::to_string).collect(),
    };
    let mut text: String =
        parts.iter().flat_map(|part| text::split_lines(part)).flat_map(|line| [line, "\n"]).collect();
    if !args.contents_newline {
        text.truncate(text.trim_end_matches('\n').len());
    }
    Ok(Some(text.into_bytes()))
}

fn look_up(data: &Map, kind: &str, keys: &Value, args: &Managed) -> CallResult<Value> {
    let find = |key: &Value| match data.lookup(&key.to_string(), &args.contents_delimiter) {
        Some(value) => Ok(value.clone()),
        None => fail(format!("{kind} {key} does not exist")),
    };
    let Some(keys) = keys.as_list() else { return find(keys) };
    let mut texts = Vec::new();
    for key in keys {
        texts.push(find(key)?.to_string());
    }
    Ok(texts.join("\n").into())
}

/// The default encoding is UTF-8.
pub fn encode(text: String, encoding: Option<Encoding>, unencodable: Unencodable) -> CallResult<Content> {
    match encoding {
        Some(encoding) => Ok(encoding.encode(&text, unencodable)?.into()),
        None => Ok(text.into()),
    }
}
