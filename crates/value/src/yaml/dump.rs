//! Writing YAML.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::libyaml::{Emit, Emitter};
use super::scalar::needs_quotes;
use crate::{Value, float_repr};

/// PyYAML's `default_flow_style`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Never,
    Always,
    /// Only for collections that hold no other collection.
    Leaves,
}

/// Which mappings have their keys sorted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sort {
    /// Those that do not [keep their order](crate::Map::keeps_order).
    #[default]
    Unordered,
    All,
    None,
}

/// The arguments of PyYAML's `dump`.
#[derive(Clone, Debug, Default)]
pub struct Style {
    pub flow: Flow,
    pub sort: Sort,
    pub indent: Option<usize>,
    pub width: Option<usize>,
    pub allow_unicode: bool,
    pub explicit_start: bool,
}

/// The text of Salt's `safe_dump`.
pub fn dump(value: &Value, style: &Style) -> String {
    // libyaml takes 0 as its default, and a negative width as no limit.
    let setting = |number: Option<usize>| i32::try_from(number.unwrap_or(0)).unwrap_or(-1);
    let mut emitter = Emitter::new(setting(style.indent), setting(style.width), style.allow_unicode);
    emitter.emit(Emit::StreamStart);
    emitter.emit(Emit::DocumentStart { explicit: style.explicit_start });
    write(&mut emitter, value, style);
    emitter.emit(Emit::DocumentEnd);
    emitter.emit(Emit::StreamEnd);
    emitter.into_text()
}

fn write(emitter: &mut Emitter, value: &Value, style: &Style) {
    let plain = |text| Emit::Scalar { text, quoted: false };
    match value {
        Value::Null => emitter.emit(plain("null")),
        Value::Bool(flag) => emitter.emit(plain(if *flag { "true" } else { "false" })),
        Value::Int(number) => emitter.emit(plain(&number.to_string())),
        Value::Float(number) => emitter.emit(plain(&float_text(*number))),
        Value::Str(text) => emitter.emit(Emit::Scalar { text, quoted: needs_quotes(text) }),
        Value::Bytes(bytes) => {
            let lines: String = bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
            emitter.emit(Emit::Base64(&lines));
        }
        Value::List(items) => {
            emitter.emit(Emit::ListStart { flow: style.flow.suits(items.iter()) });
            items.iter().for_each(|item| write(emitter, item, style));
            emitter.emit(Emit::ListEnd);
        }
        Value::Map(map) => {
            let sorted = style.sort == Sort::All || (style.sort == Sort::Unordered && !map.keeps_order());
            emitter.emit(Emit::MapStart { flow: style.flow.suits(map.keys().chain(map.values())) });
            for (key, value) in if sorted { map.sorted() } else { map.iter().collect() } {
                write(emitter, key, style);
                write(emitter, value, style);
            }
            emitter.emit(Emit::MapEnd);
        }
    }
}

impl Flow {
    fn suits<'a>(self, mut members: impl Iterator<Item = &'a Value>) -> bool {
        match self {
            Flow::Never => false,
            Flow::Always => true,
            Flow::Leaves => !members.any(|member| member.is_collection() || matches!(member, Value::Bytes(_))),
        }
    }
}

/// In YAML 1.1 a float needs its point: `1e+17` would be text.
fn float_text(number: f64) -> String {
    match float_repr(number) {
        text if !number.is_finite() => text.replace("inf", ".inf").replace("nan", ".nan"),
        text if text.contains('.') => text,
        text => text.replace('e', ".0e"),
    }
}
