//! Filters that quote a value for YAML or for a shell.

use natron_model::{CallError, CallResult, Registry, arguments};
use natron_value::{Map, Value, float_repr, map, yaml};

use super::Context;
use crate::functions::hashutil::Data;

arguments! {
    struct DoubleQuote for "yaml_dquote" { text: Value }
    struct SingleQuote for "yaml_squote" { text: Value }
    struct Encode for "yaml_encode" { data: Value }
    struct StateArguments for "dict_to_sls_yaml_params" { value: Map, flow_style: bool = false }
    struct ShellQuote for "quote" { txt: Option<String> }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|_, DoubleQuote { text }| Ok(double_quoted(&text.to_string())))
        .add(|_, SingleQuote { text }| Ok(single_quoted(&text.to_string())))
        .add(encode)
        .add(|_, StateArguments { value, flow_style }| {
            let flow = if flow_style { yaml::Flow::Always } else { yaml::Flow::Never };
            let arguments = value.into_iter().map(|(key, value)| map! { key => value }).collect();
            Ok(yaml::dump(&arguments, &yaml::Style { flow, allow_unicode: true, ..Default::default() })
                .trim()
                .to_owned())
        })
        .add(|_, ShellQuote { txt }| {
            let text = txt.unwrap_or_default();
            let is_safe =
                !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c));
            Ok(if is_safe { text } else { format!("'{}'", text.replace('\'', r#"'"'"'"#)) })
        });
}

/// On one line and in ASCII.
fn double_quoted(text: &str) -> String {
    let named =
        || "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}".chars().zip("0abtnvfre\"\\N_LP".chars());
    let mut quoted = String::from('"');
    for c in text.chars() {
        match (named().find(|(special, _)| *special == c), u32::from(c)) {
            (Some((_, letter)), _) => quoted.extend(['\\', letter]),
            (None, 0x20..=0x7e) => quoted.push(c),
            (None, code @ ..=0xff) => quoted += &format!("\\x{code:02X}"),
            (None, code @ ..=0xffff) => quoted += &format!("\\u{code:04X}"),
            (None, code) => quoted += &format!("\\U{code:08X}"),
        }
    }
    quoted + "\""
}

fn single_quoted(text: &str) -> String {
    let mut quoted = String::from('\'');
    for c in text.chars() {
        // A reader folds the first line break of a run away, so it is doubled, like a quote.
        if c == '\'' || (c == '\n' && !quoted.ends_with(['\n', '\u{85}', '\u{2028}', '\u{2029}'])) {
            quoted.push(c);
        }
        quoted.push(c);
    }
    quoted + "'"
}

fn encode(_: &Context, Encode { data }: Encode) -> CallResult<String> {
    Ok(match data {
        Value::Null => "null".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => match float_repr(number) {
            text if text.contains('.') => text,
            text => text.replace('e', ".0e").replace("inf", ".inf").replace("nan", ".nan"),
        },
        Value::Str(text) => double_quoted(&text),
        Value::Bytes(bytes) => Data(bytes).base64_lines(),
        Value::List(_) | Value::Map(_) => {
            return Err(CallError::arguments(format!("yaml_encode cannot write {}; use the yaml filter", data.kind())));
        }
    })
}
