//! The formats of `file.serialize`, with their options.

use natron_engine::fail;
use natron_host::fs::stray;
use natron_model::{CallError, CallResult, FromArgument};
use natron_value::{Value, json, yaml};

use super::config_parser::ConfigParser;
use super::{Serialize, toml};
use crate::support::text::Encoding;

pub enum Serializer {
    Yaml(yaml::Style),
    Json(json::Style),
    Toml,
    Ini { writer: Box<ConfigParser>, reader: Box<ConfigParser> },
}

impl Serializer {
    pub fn of(args: &Serialize) -> CallResult<Serializer> {
        if args.serializer.is_some() && args.formatter.is_some() {
            return fail("Only one of serializer and formatter are allowed");
        }
        let allow_unicode = args.encoding.is_some();
        let name = args.serializer.as_ref().or(args.formatter.as_ref()).map(|name| name.to_lowercase());
        let mut format = match name.as_deref().unwrap_or("yaml") {
            "yaml" => Serializer::Yaml(yaml::Style { sort: yaml::Sort::All, allow_unicode, ..yaml::Style::default() }),
            "json" => Serializer::Json(json::Style {
                indent: Some(2),
                sort_keys: true,
                ensure_ascii: false,
                separators: Some((",".to_owned(), ": ".to_owned())),
            }),
            "toml" => Serializer::Toml,
            "configparser" => Serializer::Ini { writer: Box::default(), reader: Box::default() },
            other => {
                return fail(format!(
                    "Natron does not support the {other} serializer; use yaml, json, toml or configparser"
                ));
            }
        };
        for (option, value) in args.serializer_opts.0.iter().flatten() {
            let set = format.set(&option.to_string(), value.clone());
            set.map_err(|reason| CallError::failed(format!("The serializer option '{option}' {reason}")))?;
        }
        for (option, value) in args.deserializer_opts.0.iter().flatten().filter(|_| args.merge_if_exists) {
            let set = match &mut format {
                Serializer::Ini { reader, .. } => reader.set(&option.to_string(), value.clone()),
                _ => Err("is not supported".to_owned()),
            };
            set.map_err(|reason| CallError::failed(format!("The deserializer option '{option}' {reason}")))?;
        }
        Ok(format)
    }

    fn set(&mut self, option: &str, value: Value) -> Result<(), String> {
        let is_on = value.is_truthy();
        let small = |value| Ok::<_, String>(Option::<u16>::from_value(value)?.map(usize::from));
        match (self, option) {
            (Serializer::Yaml(yaml::Style { indent, .. }) | Serializer::Json(json::Style { indent, .. }), "indent") => {
                *indent = small(value)?;
            }
            (Serializer::Yaml(style), "width") => style.width = Option::from_value(value)?,
            (Serializer::Yaml(style), "sort_keys") => {
                style.sort = if is_on { yaml::Sort::All } else { yaml::Sort::None }
            }
            (Serializer::Yaml(style), "allow_unicode") => style.allow_unicode = is_on,
            (Serializer::Yaml(style), "explicit_start") => style.explicit_start = is_on,
            (Serializer::Yaml(style), "default_flow_style") if value.is_null() => style.flow = yaml::Flow::Leaves,
            (Serializer::Yaml(style), "default_flow_style") => {
                style.flow = if is_on { yaml::Flow::Always } else { yaml::Flow::Never };
            }
            (Serializer::Json(style), "sort_keys") => style.sort_keys = is_on,
            (Serializer::Json(style), "ensure_ascii") => style.ensure_ascii = is_on,
            (Serializer::Json(style), "separators") => match <[String; 2]>::try_from(Vec::from_value(value)?) {
                Ok([between_items, after_key]) => style.separators = Some((between_items, after_key)),
                Err(_) => return Err("must have two items".to_owned()),
            },
            (Serializer::Ini { writer, .. }, _) => writer.set(option, value)?,
            _ => return Err("is not supported".to_owned()),
        }
        Ok(())
    }

    pub fn dump(&self, data: &Value) -> CallResult<String> {
        let text = match self {
            Serializer::Json(style) => Ok(json::dump(data, style)),
            Serializer::Yaml(style) => {
                let text = yaml::dump(data, style);
                Ok(text.strip_suffix("\n...\n").or(text.strip_suffix('\n')).unwrap_or(&text).to_owned())
            }
            Serializer::Toml => toml::dump(data),
            Serializer::Ini { writer, .. } => writer.dump(data),
        };
        text.map(|text| text + "\n").or_else(|reason| fail(format!("Unable to serialize the data: {reason}")))
    }

    /// The data with each part that the file already holds as it was read, so that a merge finds no difference there.
    pub fn as_it_reads_back(&self, data: &Value, held: &Value) -> Value {
        match self {
            Serializer::Ini { .. } => ConfigParser::as_it_reads_back(data, held),
            Serializer::Toml => toml::without_nulls(data),
            _ => data.clone(),
        }
    }

    pub fn load(&self, name: &str, content: &[u8], encoding: Encoding) -> CallResult<Value> {
        let text = encoding.read(content).and_then(|(text, _)| {
            // The data is written afresh, which would not keep bytes that are no characters.
            match text.lines().position(|line| stray::shown(line) != line) {
                Some(index) => Err(format!("line {} is not {} text", index + 1, encoding.name())),
                None => Ok(text),
            }
        });
        let data = text.and_then(|text| match self {
            _ if text.trim().is_empty() => Ok(Value::Null),
            Serializer::Json(_) => json::load(&text).map_err(|error| error.to_string()),
            Serializer::Yaml(_) => yaml::load(&text).map_err(|error| error.to_string()),
            Serializer::Toml => toml::load(&text),
            Serializer::Ini { reader, .. } => reader.load(&text),
        });
        data.or_else(|reason| fail(format!("Failed to deserialize existing data in {name}: {reason}")))
    }
}
