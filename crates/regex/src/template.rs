//! The replacement text of `re.sub`.

use super::syntax::{Numeric, control_character, numeric_escape};
use super::{Captures, Regex};

/// A parsed replacement, made by [`Regex::template`].
#[derive(Clone, Debug)]
pub struct Template(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Group(usize),
}

impl Template {
    /// A replacement in which backslashes mean nothing.
    pub fn literal(text: &str) -> Template {
        Template(vec![Part::Text(text.to_owned())])
    }

    pub(super) fn parse(mut rest: &str, regex: &Regex) -> Result<Template, String> {
        let mut parts = Vec::new();
        while let Some((text, escape)) = rest.split_once('\\') {
            rest = escape;
            parts.extend([Part::Text(text.to_owned()), take_escape(&mut rest, regex)?]);
        }
        parts.push(Part::Text(rest.to_owned()));
        Ok(Template(parts))
    }

    /// Whether it writes this character, apart from what its groups hold.
    pub fn writes(&self, character: char) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Text(text) if text.contains(character)))
    }

    /// What replaces one match. A group that took no part in it is empty.
    pub fn expand(&self, groups: &Captures<'_>) -> String {
        self.pieces(groups).collect()
    }

    pub(super) fn pieces<'a>(&'a self, groups: &'a Captures<'a>) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|part| match part {
            Part::Text(text) => text,
            Part::Group(number) => groups.get(*number).map_or("", |group| group.as_str()),
        })
    }
}

fn take_escape(rest: &mut &str, regex: &Regex) -> Result<Part, String> {
    let group = |name: &str| {
        let number = regex.group_number(name).filter(|number| *number <= regex.groups());
        number.map(Part::Group).ok_or_else(|| format!("the pattern has no group {name}"))
    };
    let c = rest.chars().next().ok_or("it ends in a lone backslash")?;
    if c.is_ascii_digit() {
        return match numeric_escape(rest, false).ok_or("bad octal escape")? {
            Numeric::Character(c) => Ok(Part::Text(c.into())),
            Numeric::Group(number) => group(&number.to_string()),
        };
    }
    *rest = &rest[c.len_utf8()..];
    match c {
        'g' => {
            let name;
            (name, *rest) =
                rest.strip_prefix('<').and_then(|tail| tail.split_once('>')).ok_or(r"\g needs a <group>")?;
            group(name)
        }
        '\\' => Ok(Part::Text(c.into())),
        'a'..='z' | 'A'..='Z' => control_character(c).map(|c| Part::Text(c.into())).ok_or(format!("bad escape \\{c}")),
        _ => Ok(Part::Text(format!("\\{c}"))),
    }
}
