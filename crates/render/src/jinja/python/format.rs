//! Python's `%` and `str.format`. Fields are resolved here, and minijinja lays out each one.

use minijinja::Value;
use minijinja::formatting::{self, FormatStyle};

use super::{Py, access, int, print, view};
use crate::jinja::error::{Result, error, fail};
use crate::jinja::limits;

/// `template % values`.
pub fn percent(template: &str, values: &Value) -> Result<String> {
    let (positional, mapping) = match view(values) {
        Ok(Py::Seq(seq)) if seq.kind.is_tuple() => (seq.items()?, None),
        Ok(Py::Dict(dict)) => (vec![values.clone()], Some(dict)),
        _ => (vec![values.clone()], None),
    };
    let mut positional = positional.into_iter();
    let mut next = || positional.next().ok_or_else(|| error("there are too few values for the format"));
    let mut out = String::new();
    let mut rest = template;
    while let Some((literal, field)) = rest.split_once('%') {
        out.push_str(literal);
        let named = field.strip_prefix('(').and_then(|field| field.split_once(')'));
        let field = named.map_or(field, |(_, field)| field);
        let (options, tail) = field.split_at(field.find(|c| !"#0- +.*123456789hlL".contains(c)).unwrap_or(field.len()));
        let conversion = tail.chars().next().ok_or_else(|| error("the format ends in the middle of a '%' field"))?;
        rest = &tail[conversion.len_utf8()..];
        if conversion == '%' {
            out.push('%');
            continue;
        }
        let mut options = options.replace(['h', 'l', 'L'], "");
        for _ in 0..2 {
            if options.contains('*') {
                options = options.replacen('*', &print::text(&next()?)?, 1);
            }
        }
        let value = match (named, mapping) {
            (Some((key, _)), Some(dict)) => {
                dict.get_str(key).ok_or_else(|| error(format!("the format needs the key '{key}'")))?
            }
            (Some(_), None) => fail!("a format with named fields needs a mapping"),
            (None, _) => next()?,
        };
        out.push_str(&percent_field(&options, conversion, &value)?);
        limits::check_text(out.len())?;
    }
    let takes_any = matches!(view(values), Ok(Py::Seq(seq)) if !seq.kind.is_tuple()) || mapping.is_some();
    if !takes_any && next().is_ok() {
        fail!("there are more values than the format has fields");
    }
    Ok(out + rest)
}

fn percent_field(options: &str, conversion: char, value: &Value) -> Result<String> {
    let seen = view(value)?;
    let (conversion, value) = match (conversion, seen.as_int(), seen.as_float()) {
        ('s', ..) => ('s', print::text(value)?.into()),
        ('r' | 'a', ..) => ('s', print::repr(value)?.into()),
        ('c', ..) => ('c', value.clone()),
        ('d' | 'i' | 'u', Some(number), _) => ('d', int(number)),
        ('d' | 'i' | 'u', _, Some(number)) => ('d', int(number as i128)),
        ('o' | 'x' | 'X', Some(number), _) => (conversion, int(number)),
        ('e' | 'E' | 'f' | 'F' | 'g' | 'G', _, Some(number)) => (conversion, number.into()),
        _ => fail!("cannot format {} with '%{conversion}'", seen.kind()),
    };
    // minijinja ignores the precision of an integer, which is its least number of digits.
    if let ('d' | 'o' | 'x' | 'X', Some((width, digits))) = (conversion, options.split_once('.')) {
        let sign = usize::from(value < Value::from(0));
        let places = digits.parse::<usize>().unwrap_or(0).saturating_add(sign).max(1);
        let number = lay_out(FormatStyle::Printf, &format!("%0{places}{conversion}"), value)?;
        return lay_out(FormatStyle::Printf, &format!("%{width}s"), number.into());
    }
    lay_out(FormatStyle::Printf, &format!("%{options}{conversion}"), value)
}

fn lay_out(style: FormatStyle, field: &str, value: Value) -> Result<String> {
    for size in field.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()) {
        limits::check_text(size.parse().unwrap_or(usize::MAX))?;
    }
    formatting::format(style, field, &[value])
        .map_err(|refusal| error(format!("cannot format with '{field}': {}", refusal.detail().unwrap_or_default())))
}

/// `template.format(...)`.
pub fn braces(template: &str, positional: &[Value], named: &dyn Fn(&str) -> Option<Value>) -> Result<String> {
    Fields { positional, named, next: 0 }.fill(template, false)
}

struct Fields<'a> {
    positional: &'a [Value],
    named: &'a dyn Fn(&str) -> Option<Value>,
    next: usize,
}

impl Fields<'_> {
    fn fill(&mut self, mut rest: &str, is_nested: bool) -> Result<String> {
        let mut out = String::new();
        while let Some(start) = rest.find(['{', '}']) {
            out.push_str(&rest[..start]);
            rest = &rest[start..];
            if rest.starts_with("{{") || rest.starts_with("}}") {
                out.push_str(&rest[..1]);
                rest = &rest[2..];
                continue;
            }
            let mut open = 0;
            let closes = |c| {
                open += i32::from(c == '{') - i32::from(c == '}');
                open <= 0
            };
            let Some(end) = rest.find(closes).filter(|end| *end > 0) else {
                fail!("the format has a single '{}'; double it to keep it", &rest[..1]);
            };
            out.push_str(&self.field(&rest[1..end], is_nested)?);
            limits::check_text(out.len())?;
            rest = &rest[end + 1..];
        }
        Ok(out + rest)
    }

    fn field(&mut self, field: &str, is_nested: bool) -> Result<String> {
        let (path, layout) = field.split_once(':').unwrap_or((field, ""));
        let (path, conversion) = path.split_once('!').unwrap_or((path, ""));
        let value = self.find(path)?;
        let value = match conversion {
            "" => value,
            "s" => print::text(&value)?.into(),
            "r" | "a" => print::repr(&value)?.into(),
            _ => fail!("the format has the unknown conversion '!{conversion}'"),
        };
        if layout.is_empty() {
            return Ok(print::text(&value)?.into_owned());
        } else if is_nested {
            fail!("the format nests its fields too deeply");
        }
        let layout = self.fill(layout, true)?;
        match view(&value)? {
            number if let (Some(number), Some(layout)) = (number.as_float(), layout.strip_suffix('%')) => {
                percentage(number, layout)
            }
            Py::Bool(flag) => lay_out(FormatStyle::StrFormat, &format!("{{:{layout}}}"), int(flag.into())),
            Py::Int(_) | Py::Float(_) | Py::Str(_) => lay_out(FormatStyle::StrFormat, &format!("{{:{layout}}}"), value),
            other => fail!("cannot format {} with '{layout}'", other.kind()),
        }
    }

    /// Follows a field's name, such as `0.name[1]`.
    fn find(&mut self, path: &str) -> Result<Value> {
        let (name, mut steps) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
        let index = name.parse().ok().or(name.is_empty().then_some(self.next));
        self.next += usize::from(name.is_empty());
        let mut value = match index {
            Some(index) => {
                self.positional.get(index).cloned().ok_or_else(|| error("there are too few values for the format"))?
            }
            None => (self.named)(name).ok_or_else(|| error(format!("the format needs a value for '{name}'")))?,
        };
        while !steps.is_empty() {
            if let Some((key, rest)) = steps.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                value = access::item(&value, &key.parse::<i64>().map_or_else(|_| key.into(), Value::from))?;
                steps = rest;
            } else if let Some(rest) = steps.strip_prefix('.') {
                let (attribute, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
                value = access::attribute(&value, &attribute.into())?;
                steps = rest;
            } else {
                fail!("the format has the malformed field '{path}'");
            }
        }
        Ok(value)
    }
}

/// The `%` type, which minijinja lacks. The sign takes one place of the width.
fn percentage(number: f64, layout: &str) -> Result<String> {
    let (padding, precision) = layout.rsplit_once('.').unwrap_or((layout, "6"));
    let sign = if padding.contains('+') { "+" } else { "" };
    let digits = lay_out(FormatStyle::StrFormat, &format!("{{:{sign}.{precision}f}}"), (number * 100.0).into())?;
    let align = if padding.contains(['<', '^', '>']) { "" } else { ">" };
    lay_out(FormatStyle::StrFormat, &format!("{{:{align}{}}}", padding.replace('+', "")), (digits + "%").into())
}
