//! Jinja's filters for text and numbers.

use minijinja::Value;

use super::Filter;
use crate::jinja::error::{Result, fail};
use crate::jinja::python::text::{self, is_space};
use crate::jinja::python::{self, Arg, Args, Dict, Py, Seq, format, huge, int, operators, print, view};

pub const FILTERS: &[(&str, Filter)] = &[
    ("string", |_, value, args| changed(value, args, str::to_owned)),
    ("lower", |_, value, args| changed(value, args, str::to_lowercase)),
    ("upper", |_, value, args| changed(value, args, str::to_uppercase)),
    ("capitalize", |_, value, args| changed(value, args, text::capitalize)),
    ("title", |_, value, args| {
        changed(value, args, |text| {
            text.split_inclusive(|c| is_space(c) || "-({[<".contains(c)).map(text::capitalize).collect()
        })
    }),
    ("trim", |_, value, args| {
        Ok(print::text(value)?.trim_matches(text::strippable(args.one("chars")?.optional_text()?)).into())
    }),
    ("center", |_, value, args| {
        text::center(&print::text(value)?, args.one("width")?.size_or(80)?, " ").map(Value::from)
    }),
    ("replace", |_, value, args| {
        let [old, new, count] = args.bind(["old", "new", "count"])?;
        text::replace(&print::text(value)?, &print::text(old.get()?)?, &print::text(new.get()?)?, count.limit()?)
            .map(Value::from)
    }),
    ("wordcount", |_, value, args| {
        let text = args.none().and(print::text(value))?;
        Ok(text.split(|c: char| c != '_' && !c.is_alphanumeric()).filter(|word| !word.is_empty()).count().into())
    }),
    ("format", |_, value, args| percent(value, args).map(Value::from)),
    ("indent", |_, value, args| indent(value, args).map(Value::from)),
    ("truncate", |_, value, args| truncate(value, args).map(Value::from)),
    ("wordwrap", |_, value, args| wordwrap(value, args).map(Value::from)),
    ("int", |_, value, args| to_int(value, args)),
    ("float", |_, value, args| Ok(to_float(value)?.map_or(args.one("default")?.or(0.0), Value::from))),
    ("abs", |_, value, args| match args.none().and(Arg::subject(value, args).float())? {
        ..0.0 => operators::negate(value),
        _ => operators::apply(value, "+", &0.into()),
    }),
    ("round", |_, value, args| round(value, args)),
    ("filesizeformat", |_, value, args| file_size(value, args).map(Value::from)),
];

pub fn changed(value: &Value, args: &Args, change: fn(&str) -> String) -> Result<Value> {
    args.none()?;
    Ok(change(&print::text(value)?).into())
}

fn percent(template: &Value, args: &Args) -> Result<String> {
    let values = match (args.positional, args.keywords.is_empty()) {
        (positional, true) => Seq::tuple(positional.to_vec()),
        ([], false) => {
            let named = Dict::new(false);
            python::update(&named, args).map(|()| named.into())?
        }
        _ => fail!("format takes values by position or by name, not both"),
    };
    format::percent(&print::text(template)?, &values)
}

fn indent(value: &Value, args: &Args) -> Result<String> {
    let [width, first, blank] = args.bind(["width", "first", "blank"])?;
    let margin = match width.value.and_then(Value::as_str) {
        Some(margin) => margin.to_owned(),
        None => text::repeat(" ", width.size_or(4)?)?,
    };
    let first = first.flag_or(false)?;
    let blank = blank.flag_or(false)?;
    let whole = format!("{}\n", Arg::subject(value, args).text()?);
    let lines = text::lines(&whole, false).enumerate().map(|(index, line)| {
        let is_indented = if index == 0 { first } else { blank || !line.is_empty() };
        Ok(if is_indented { [&margin, line].concat().into() } else { line.into() })
    });
    text::join(lines, "\n")
}

fn truncate(value: &Value, args: &Args) -> Result<String> {
    let [length, killwords, end, leeway] = args.bind(["length", "killwords", "end", "leeway"])?;
    let text = Arg::subject(value, args).text()?;
    let length = length.size_or(255)?;
    let end = end.optional_text()?.unwrap_or("...");
    let Some(room) = length.checked_sub(end.chars().count()) else {
        fail!("truncate: the length is less than that of '{end}'")
    };
    if text.chars().count() <= length.saturating_add(leeway.size_or(5)?) {
        return Ok(text.to_owned());
    }
    let kept: String = text.chars().take(room).collect();
    let whole_words = kept.rsplit_once(' ').map_or(kept.as_str(), |(words, _)| words);
    Ok([if killwords.flag_or(false)? { &kept } else { whole_words }, end].concat())
}

fn wordwrap(value: &Value, args: &Args) -> Result<String> {
    let [width, long_words, newline, hyphens] =
        args.bind(["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let width = width.size_or(79)?;
    let long_words = long_words.flag_or(true)?;
    let hyphens = hyphens.flag_or(true)?;
    if width == 0 {
        fail!("wordwrap needs a width above zero");
    }
    let lines = text::lines(Arg::subject(value, args).text()?, false);
    let wrapped = lines.flat_map(|line| wrap(&line.chars().collect::<Vec<_>>(), width, long_words, hyphens));
    text::join(wrapped.map(|line| Ok(line.into())), newline.optional_text()?.unwrap_or("\n"))
}

/// Fills lines as Python's `textwrap` does, which starts a long word on the line that it has reached.
fn wrap(text: &[char], width: usize, break_long_words: bool, break_on_hyphens: bool) -> Vec<String> {
    let is =
        |index: Option<usize>, holds: fn(&char) -> bool| index.and_then(|index| text.get(index)).is_some_and(holds);
    let letters = |from: usize| is(Some(from), |c| c.is_alphabetic()) && is(Some(from + 1), |c| c.is_alphabetic());
    let may_break = |at: usize| {
        let after_hyphen = || at >= 3 && text[at - 1] == '-' && letters(at - 3) && letters(at);
        at == text.len() || is_space(text[at - 1]) != is_space(text[at]) || break_on_hyphens && after_hyphen()
    };
    let mut lines = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let full = text.len().min(start.saturating_add(width));
        let fitting = (start + 1..=full).rev().find(|at| may_break(*at)).unwrap_or(start);
        let next_is_long =
            fitting < text.len() && !(fitting + 1..=text.len().min(fitting.saturating_add(width))).any(may_break);
        let end = match (next_is_long, break_long_words) {
            (true, true) => {
                (fitting + 2..=full).rev().find(|at| break_on_hyphens && text[at - 1] == '-').unwrap_or(full)
            }
            (true, false) if fitting == start => (full..text.len()).find(|at| may_break(*at)).unwrap_or(text.len()),
            _ => fitting,
        };
        let line = text[start..end].iter().collect::<String>();
        lines.extend(Some(line.trim_end_matches(is_space).to_owned()).filter(|line| !line.is_empty()));
        start = (end..text.len()).find(|at| !is_space(text[*at])).unwrap_or(text.len());
    }
    if lines.is_empty() { vec![String::new()] } else { lines }
}

fn to_float(value: &Value) -> Result<Option<f64>> {
    python::Missing::refuse(value)?;
    Ok(value.as_str().map_or(view(value)?.as_float(), text::parse_float))
}

fn to_int(value: &Value, args: &Args) -> Result<Value> {
    let [default, base] = args.bind(["default", "base"])?;
    let base = base.size_or(10)?.try_into().unwrap_or(1);
    match view(value)? {
        Py::Str(text) if let Some(parsed) = text::parse_int(text, base) => parsed,
        other if let Some(number) = other.as_int() => Ok(int(number)),
        _ if huge::is_huge(value) => Ok(value.clone()),
        _ => match to_float(value)?.filter(|number| number.is_finite()) {
            Some(number) => huge::parse(&format!("{:.0}", number.trunc()), 10),
            None => Ok(default.or(0)),
        },
    }
}

fn round(value: &Value, args: &Args) -> Result<Value> {
    let [precision, method] = args.bind(["precision", "method"])?;
    let number = Arg::subject(value, args).float()?;
    let places = precision.optional_int()?.unwrap_or(0).clamp(-300, 300);
    let scale = 10_f64.powi(places.abs() as i32);
    let rounded =
        |round: fn(f64) -> f64| if places < 0 { round(number / scale) * scale } else { round(number * scale) / scale };
    Ok(match (method.optional_text()?.unwrap_or("common"), view(value)?) {
        ("ceil", _) => (rounded(f64::ceil) + 0.0).into(),
        ("floor", _) => (rounded(f64::floor) + 0.0).into(),
        // Through decimal digits, so that 2.675, which is stored as a little less, rounds down as in Python.
        ("common", Py::Float(_)) if places >= 0 => {
            format!("{number:.*}", places as usize).parse().unwrap_or(number).into()
        }
        ("common", Py::Float(_)) => rounded(f64::round_ties_even).into(),
        ("common", whole) => {
            int(whole.as_int().filter(|_| places >= 0).unwrap_or(rounded(f64::round_ties_even) as i128))
        }
        _ => fail!("round: the method must be 'common', 'ceil' or 'floor'"),
    })
}

fn file_size(value: &Value, args: &Args) -> Result<String> {
    let Some(mut size) = to_float(value)? else { fail!("filesizeformat needs a number") };
    let (base, prefixes, unit) =
        if args.one("binary")?.flag_or(false)? { (1024.0, "KMGTPEZY", "iB") } else { (1000.0, "kMGTPEZY", "B") };
    let mut prefix = None;
    for larger in prefixes.chars() {
        if size >= base {
            (size, prefix) = (size / base, Some(larger));
        }
    }
    Ok(match prefix {
        Some(prefix) => format!("{size:.1} {prefix}{unit}"),
        None if size == 1.0 => "1 Byte".to_owned(),
        None => format!("{} Bytes", size as i64),
    })
}
