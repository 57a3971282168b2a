//! The methods of Python's `str`.

use minijinja::Value;

use super::text::{self, is_space};
use super::{Arg, Args, Py, Seq, format, items, view};
use crate::jinja::error::{Result, error, fail};
use crate::jinja::limits;

#[rustfmt::skip]
pub const NAMES: &[&str] = &[
    "split", "strip", "format", "startswith", "endswith", "join", "replace", "lower", "upper", "lstrip", "rstrip",
    "rsplit", "splitlines", "partition", "rpartition", "removeprefix", "removesuffix", "capitalize", "title",
    "swapcase", "casefold", "center", "ljust", "rjust", "zfill", "expandtabs", "count", "find", "rfind", "index",
    "rindex", "encode", "format_map", "isalnum", "isalpha", "isascii", "isdecimal", "isdigit", "isidentifier",
    "islower", "isnumeric", "isprintable", "isspace", "istitle", "isupper",
];

pub fn call(text: &str, args: &Args) -> Result<Value> {
    let stripped = || args.one("chars")?.optional_text().map(text::strippable);
    Ok(match args.name {
        "split" | "rsplit" => split(text, args)?,
        "splitlines" => list_of(text::lines(text, args.one("keepends")?.flag_or(false)?))?,
        "partition" | "rpartition" => partition(text, args)?,
        "strip" => text.trim_matches(stripped()?).into(),
        "lstrip" => text.trim_start_matches(stripped()?).into(),
        "rstrip" => text.trim_end_matches(stripped()?).into(),
        "removeprefix" => text.strip_prefix(args.one("prefix")?.text()?).unwrap_or(text).into(),
        "removesuffix" => text.strip_suffix(args.one("suffix")?.text()?).unwrap_or(text).into(),
        "format" => format::braces(text, args.positional, &|name| args.keyword(name).cloned())?.into(),
        "format_map" => {
            let mapping = args.one("mapping")?.dict()?;
            format::braces(text, &[], &|name| mapping.get_str(name))?.into()
        }
        "join" => {
            let parts = items(args.one("iterable")?.get()?)?;
            text::join(parts.iter().map(|part| Arg::subject(part, args).text().map(Into::into)), text)?.into()
        }
        "replace" => {
            let [old, new, count] = args.bind(["old", "new", "count"])?;
            text::replace(text, old.text()?, new.text()?, count.limit()?)?.into()
        }
        "startswith" | "endswith" | "count" | "find" | "rfind" | "index" | "rindex" => search(text, args)?,
        "center" | "ljust" | "rjust" | "zfill" => justify(text, args)?.into(),
        "expandtabs" => expand_tabs(text, args.one("tabsize")?.size_or(8)?)?.into(),
        "encode" => Value::from_bytes(encode(text, args)?),
        name => args.none().map(|()| without_arguments(text, name))?,
    })
}

fn without_arguments(text: &str, method: &str) -> Value {
    let all = |holds: fn(char) -> bool| (!text.is_empty() && text.chars().all(holds)).into();
    match method {
        "lower" => text.to_lowercase().into(),
        "casefold" => text.to_lowercase().replace('ß', "ss").into(),
        "upper" => text.to_uppercase().into(),
        "capitalize" => text::capitalize(text).into(),
        "title" => title(text).into(),
        "swapcase" => {
            let swap =
                |c: char| if c.is_uppercase() { c.to_lowercase().to_string() } else { c.to_uppercase().to_string() };
            text.chars().map(swap).collect::<String>().into()
        }
        "isalnum" => all(char::is_alphanumeric),
        "isalpha" => all(char::is_alphabetic),
        "isdecimal" | "isdigit" => all(|c| c.is_ascii_digit()),
        "isnumeric" => all(char::is_numeric),
        "isspace" => all(is_space),
        "isascii" => text.is_ascii().into(),
        "isprintable" => text.chars().all(|c| c == ' ' || !(c.is_control() || c.is_whitespace())).into(),
        "isidentifier" if text.starts_with(char::is_numeric) => false.into(),
        "isidentifier" => all(|c| c == '_' || c.is_alphanumeric()),
        "islower" => text::is_lower(text).into(),
        "isupper" => text::is_upper(text).into(),
        _ => (text.chars().any(char::is_uppercase) && title(text) == text).into(),
    }
}

fn title(text: &str) -> String {
    text.split_inclusive(|c: char| !c.is_lowercase() && !c.is_uppercase()).map(text::capitalize).collect()
}

fn list_of<'a>(parts: impl Iterator<Item = &'a str>) -> Result<Value> {
    let parts: Vec<&str> = parts.take(limits::ITEMS + 1).collect();
    limits::check_items(parts.len()).and(limits::visit(parts.len()))?;
    Ok(Seq::list(parts))
}

fn split(text: &str, args: &Args) -> Result<Value> {
    let [separator, most] = args.bind(["sep", "maxsplit"])?;
    let pieces = most.limit()?.min(limits::ITEMS) + 1;
    let backwards = args.name == "rsplit";
    let mut parts: Vec<&str> = match separator.optional_text()? {
        Some("") => fail!("{}: the separator is empty", args.name),
        Some(separator) if backwards => text.rsplitn(pieces, separator).collect(),
        Some(separator) => text.splitn(pieces, separator).collect(),
        None => words(text, pieces, backwards),
    };
    if backwards {
        parts.reverse();
    }
    list_of(parts.into_iter())
}

fn words(mut rest: &str, most: usize, backwards: bool) -> Vec<&str> {
    let mut words = Vec::new();
    loop {
        rest = if backwards { rest.trim_end_matches(is_space) } else { rest.trim_start_matches(is_space) };
        let cut = if backwards { rest.rsplit_once(is_space).map(|(a, b)| (b, a)) } else { rest.split_once(is_space) };
        let Some((word, others)) = cut.filter(|_| words.len() + 1 < most) else {
            words.extend(Some(rest).filter(|rest| !rest.is_empty()));
            return words;
        };
        words.push(word);
        rest = others;
    }
}

fn partition(text: &str, args: &Args) -> Result<Value> {
    let separator = args.one("sep")?.text()?;
    let around = |(before, after)| [before, separator, after];
    Ok(Seq::tuple(match args.name {
        _ if separator.is_empty() => fail!("{}: the separator is empty", args.name),
        "partition" => text.split_once(separator).map_or([text, "", ""], around),
        _ => text.rsplit_once(separator).map_or(["", "", text], around),
    }))
}

/// The methods that look for a text between two optional positions.
fn search(text: &str, args: &Args) -> Result<Value> {
    let [wanted, start, end] = args.bind(["sub", "start", "end"])?;
    let offset = |index: i64| match usize::try_from(index) {
        Ok(index) => text.char_indices().nth(index).map_or(text.len(), |(offset, _)| offset),
        Err(_) => text.char_indices().nth_back((-(index + 1)) as usize).map_or(0, |(offset, _)| offset),
    };
    let start = start.optional_int()?.map_or(0, offset);
    let within = text.get(start..end.optional_int()?.map_or(text.len(), offset)).unwrap_or_default();
    if let "startswith" | "endswith" = args.name {
        let choices = match view(wanted.get()?)? {
            Py::Seq(choices) if choices.kind.is_tuple() => choices.items()?,
            _ => vec![wanted.text()?.into()],
        };
        let choices = choices.iter().map(|choice| Arg::subject(choice, args).text()).collect::<Result<Vec<_>>>()?;
        let fits =
            |choice: &&str| if args.name == "endswith" { within.ends_with(choice) } else { within.starts_with(choice) };
        return Ok(choices.iter().any(fits).into());
    }
    let wanted = wanted.text()?;
    let found = match args.name {
        "count" => return Ok(within.matches(wanted).count().into()),
        "find" | "index" => within.find(wanted),
        _ => within.rfind(wanted),
    };
    match found {
        Some(offset) => Ok(text[..start + offset].chars().count().into()),
        None if args.name.ends_with("find") => Ok((-1).into()),
        None => fail!("{}: '{wanted}' is not in the text", args.name),
    }
}

fn justify(text: &str, args: &Args) -> Result<String> {
    let [width, fill] = args.bind(["width", "fillchar"])?;
    let width = width.get().and(width.size_or(0))?;
    let fill = fill.optional_text()?.unwrap_or(" ");
    match args.name {
        _ if fill.chars().count() != 1 => fail!("{}: the filling must be one character", args.name),
        "center" => text::center(text, width, fill),
        "ljust" => text::pad(text, width, fill, |_| 0),
        "rjust" => text::pad(text, width, fill, |missing| missing),
        _ => {
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            Ok(sign.to_owned() + &text::pad(digits, width.saturating_sub(sign.len()), "0", |missing| missing)?)
        }
    }
}

fn expand_tabs(text: &str, size: usize) -> Result<String> {
    let mut out = String::new();
    let mut column = 0_usize;
    for c in text.chars() {
        if c == '\t' {
            let spaces = column.checked_rem(size).map_or(0, |used| size - used);
            out.push_str(&text::repeat(" ", spaces)?);
            column += spaces;
            limits::check_text(out.len())?;
        } else {
            out.push(c);
            column = if matches!(c, '\n' | '\r') { 0 } else { column + 1 };
        }
    }
    Ok(out)
}

enum Encoding {
    Utf8,
    /// One byte for each character up to this one.
    Narrow(char),
}

/// The encoding, and what replaces a character that it lacks, unless that is an error.
fn encoding(args: &Args) -> Result<(Encoding, Option<&'static str>)> {
    let [name, errors] = args.bind(["encoding", "errors"])?;
    let encoding = match name.optional_text()?.unwrap_or("utf8").to_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" => Encoding::Utf8,
        "ascii" | "usascii" => Encoding::Narrow('\x7f'),
        "latin1" | "iso88591" => Encoding::Narrow('\u{ff}'),
        _ => fail!("{}: Natron does not support the encoding '{}'", args.name, name.text()?),
    };
    match errors.optional_text()? {
        None | Some("strict") => Ok((encoding, None)),
        Some("ignore") => Ok((encoding, Some(""))),
        Some("replace") => Ok((encoding, Some(if args.name == "encode" { "?" } else { "\u{fffd}" }))),
        Some(other) => fail!("{}: Natron does not support errors='{other}'", args.name),
    }
}

fn encode(text: &str, args: &Args) -> Result<Vec<u8>> {
    let (Encoding::Narrow(last), substitute) = encoding(args)? else { return Ok(text.into()) };
    let mut bytes = Vec::new();
    for c in text.chars() {
        match substitute {
            _ if c <= last => bytes.push(c as u8),
            Some(substitute) => bytes.extend(substitute.bytes()),
            None => fail!("encode: the encoding has no '{c}'"),
        }
    }
    Ok(bytes)
}

pub fn decode(bytes: &[u8], args: &Args) -> Result<Value> {
    let (encoding, substitute) = encoding(args)?;
    let substitute = || substitute.ok_or_else(|| error("decode: the data is not text in that encoding"));
    let mut text = String::new();
    match encoding {
        Encoding::Utf8 => {
            for chunk in bytes.utf8_chunks() {
                text.extend([chunk.valid(), if chunk.invalid().is_empty() { "" } else { substitute()? }]);
            }
        }
        Encoding::Narrow(last) => {
            for c in bytes.iter().map(|byte| char::from(*byte)) {
                if c <= last { text.push(c) } else { text.push_str(substitute()?) }
            }
        }
    }
    Ok(text.into())
}
