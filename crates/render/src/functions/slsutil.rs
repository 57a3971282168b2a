//! Turning data into text for the files that templates write.

use natron_model::{Arguments, CallError, CallResult, Keywords, Registry, arguments};
use natron_value::{Map, Value, json, yaml};

use super::{Context, check_size};

const WIDEST_INDENT: usize = 256;

arguments! {
    /// Writes data as YAML, JSON or TOML.
    #[nature(read_only, reads_pillar)]
    struct Serialize for "slsutil.serialize" {
        /// `yaml`, `json` or `toml`.
        serializer: String,
        /// The data.
        obj: Value,
        /// For YAML: `default_flow_style`, `allow_unicode`, `indent`, `width`, `sort_keys` and `explicit_start`.
        /// For JSON: `indent`, `sort_keys`, `ensure_ascii` and `separators`.
        options: Keywords,
    }

    #[unsupported(default_style, canonical, line_break, encoding, explicit_end, version, tags)]
    #[nature(read_only, reads_pillar)]
    struct YamlOptions for "slsutil.serialize" {
        default_flow_style: Option<bool>,
        allow_unicode: bool = false,
        indent: Option<usize>,
        width: Option<usize>,
        sort_keys: bool = true,
        explicit_start: bool = false,
    }

    #[nature(read_only, reads_pillar)]
    struct JsonOptions for "slsutil.serialize" {
        indent: Option<usize>,
        sort_keys: bool = false,
        ensure_ascii: bool = false,
        separators: Option<Vec<String>>,
    }

    #[nature(read_only, reads_pillar)]
    struct TomlOptions for "slsutil.serialize" {}

    /// Reads YAML, JSON or TOML.
    #[nature(read_only, reads_pillar)]
    struct Deserialize for "slsutil.deserialize" {
        /// `yaml`, `json` or `toml`.
        serializer: String,
        /// The text.
        stream_or_string: String,
    }

    /// Returns one of two values, as a third is true or not.
    #[nature(read_only, reads_pillar)]
    struct BoolStr for "slsutil.boolstr" {
        /// The value to test.
        value: Value,
        /// The result if it is true.
        r#true: Value = "true",
        /// The result otherwise.
        r#false: Value = "false",
    }

    /// Returns a boxed comment that warns against editing a managed file.
    #[nature(read_only, reads_pillar)]
    struct Banner for "slsutil.banner" {
        /// The width of the box.
        width: usize = 72,
        /// What starts and ends each line.
        commentchar: String = "#",
        /// What the top and the bottom are drawn with.
        borderchar: String = "#",
        /// A line to put before the box, such as `/*`.
        blockstart: Option<String>,
        /// A line to put after it.
        blockend: Option<String>,
        /// The centred heading.
        title: String = "THIS FILE IS MANAGED BY SALT - DO NOT EDIT",
        /// The paragraph under it.
        text: String = "The contents of this file are managed by Salt. Any changes to this file may be overwritten \
            automatically and without warning.",
        /// Whether to end with a newline.
        newline: bool = false,
    }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(serialize)
        .add(deserialize)
        .add(|_, choice: BoolStr| Ok(if choice.value.is_truthy() { choice.r#true } else { choice.r#false }))
        .add(banner);
}

fn options<A: Arguments>(given: &Map) -> CallResult<A> {
    let bound = A::SIGNATURE.bind(&[], given)?;
    bound.refuse_unknown(|_| true)?;
    A::from_bound(bound)
}

fn unknown_format(name: &str) -> CallError {
    CallError::arguments(format!("the serializer '{name}' is not supported; use yaml, json or toml"))
}

fn serialize(_: &Context, Serialize { serializer, obj, options: Keywords(given) }: Serialize) -> CallResult<String> {
    match serializer.as_str() {
        "yaml" => Ok(to_yaml(&obj, &options(&given)?)),
        "json" => to_json(&obj, options(&given)?),
        "toml" => options(&given).and_then(|_: TomlOptions| Ok(toml::to_string(&obj)?)),
        other => Err(unknown_format(other)),
    }
}

fn to_yaml(data: &Value, options: &YamlOptions) -> String {
    let style = yaml::Style {
        flow: match options.default_flow_style {
            None => yaml::Flow::Leaves,
            Some(true) => yaml::Flow::Always,
            Some(false) => yaml::Flow::Never,
        },
        sort: if options.sort_keys { yaml::Sort::All } else { yaml::Sort::None },
        indent: options.indent,
        width: options.width,
        allow_unicode: options.allow_unicode,
        explicit_start: options.explicit_start,
    };
    let text = yaml::dump(data, &style);
    text.strip_suffix("\n...\n").or(text.strip_suffix('\n')).unwrap_or(&text).to_owned()
}

fn to_json(
    data: &Value,
    JsonOptions { indent, sort_keys, ensure_ascii, separators }: JsonOptions,
) -> CallResult<String> {
    if indent > Some(WIDEST_INDENT) {
        return Err(CallError::arguments(format!("slsutil.serialize: 'indent' may be at most {WIDEST_INDENT}")));
    }
    let separators = separators.map(<[String; 2]>::try_from).transpose();
    let separators = separators.map_err(|_| CallError::arguments("slsutil.serialize: 'separators' must be a pair"))?;
    Ok(json::dump(data, &json::Style { indent, sort_keys, ensure_ascii, separators: separators.map(Into::into) }))
}

fn deserialize(_: &Context, Deserialize { serializer, stream_or_string: text }: Deserialize) -> CallResult<Value> {
    match serializer.as_str() {
        "yaml" => Ok(yaml::load_unordered(&text)?),
        "json" => Ok(json::load(&text)?),
        "toml" => Ok(toml::from_str(&text)?),
        other => Err(unknown_format(other)),
    }
}

fn banner(_: &Context, banner: Banner) -> CallResult<String> {
    let comment = &banner.commentchar;
    let left = comment.trim_end();
    let right = comment.trim();
    let width = check_size(banner.width, "columns")?;
    let inner = width.saturating_sub(left.chars().count() + right.chars().count());
    if inner <= 2 {
        return Err(CallError::arguments("slsutil.banner: the width leaves no room for text"));
    }
    let room = inner - 2;
    let border = format!("{comment}{}{right}", banner.borderchar.chars().take(1).collect::<String>().repeat(inner));
    let spacer = format!("{comment}{}{comment}", " ".repeat(width.saturating_sub(2 * comment.chars().count())));
    let paragraph = |text: &str, centred: bool| -> Vec<String> {
        let text = text.replace(|c: char| c.is_ascii_whitespace(), " ");
        let boxed = |line: &str| {
            let spare = room.saturating_sub(line.chars().count());
            // Python's `str.center` puts an odd space on the left only in an odd width.
            let before = if centred { spare / 2 + (spare & room & 1) } else { 0 };
            format!("{left} {}{line}{} {right}", " ".repeat(before), " ".repeat(spare - before))
        };
        textwrap::wrap(&text, room).iter().filter(|line| !line.is_empty()).map(|line| boxed(line)).collect()
    };
    let mut lines = Vec::from_iter(banner.blockstart);
    lines.extend([border.clone(), spacer.clone()]);
    lines.extend(paragraph(&banner.title, true));
    lines.push(spacer);
    lines.extend(paragraph(&banner.text, false));
    lines.push(border);
    lines.extend(banner.blockend);
    lines.extend(banner.newline.then(String::new));
    Ok(lines.join("\n"))
}
