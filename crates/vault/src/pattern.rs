//! Text with fields such as `{minion}` and `{pillar[roles]}`, for policies, metadata and paths.

use natron_value::{Map, Value};

/// The most texts that the lists in one pattern may multiply to.
const MOST_EXPANSIONS: usize = 256;

/// Where a field's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Minion,
    Grains,
    Pillar,
    Jid,
    User,
}

impl Source {
    fn name(self) -> &'static str {
        match self {
            Source::Minion => "minion",
            Source::Grains => "grains",
            Source::Pillar => "pillar",
            Source::Jid => "jid",
            Source::User => "user",
        }
    }
}

/// What fills the fields. None of it may be what a minion merely claims.
#[derive(Clone, Default)]
pub struct Subject {
    pub minion: String,
    pub grains: Map,
    pub pillar: Map,
    pub jid: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
struct Field {
    source: Source,
    keys: Vec<String>,
}

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    /// The position among the pattern's fields. A field that stands twice has the same value in both places.
    Field(usize),
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pieces: Vec<Piece>,
    fields: Vec<Field>,
}

impl Pattern {
    /// As in Python's `format`, `{{` and `}}` are plain braces.
    pub fn parse(text: &str, allowed: &[Source]) -> Result<Pattern, String> {
        let mut pattern = Pattern { pieces: Vec::new(), fields: Vec::new() };
        let mut plain = String::new();
        let mut rest = text;
        while let Some(at) = rest.find(['{', '}']) {
            plain.push_str(&rest[..at]);
            rest = &rest[at..];
            if rest.starts_with("{{") || rest.starts_with("}}") {
                plain.push_str(&rest[..1]);
                rest = &rest[2..];
                continue;
            }
            let enclosed = rest.strip_prefix('{').and_then(|inner| inner.split_once('}'));
            let (name, after) = enclosed.ok_or_else(|| format!("'{text}' has a brace without its partner"))?;
            let field = Field::parse(name, allowed).ok_or_else(|| {
                let known: Vec<_> = allowed.iter().map(|source| source.name()).collect();
                format!("'{text}' has the field {{{name}}}, but only these can be used: {}", known.join(", "))
            })?;
            let position = pattern.fields.iter().position(|known| *known == field).unwrap_or_else(|| {
                pattern.fields.push(field);
                pattern.fields.len() - 1
            });
            pattern.pieces.extend([Piece::Text(std::mem::take(&mut plain)), Piece::Field(position)]);
            rest = after;
        }
        pattern.pieces.push(Piece::Text(plain + rest));
        Ok(pattern)
    }

    pub fn uses(&self, source: Source) -> bool {
        self.fields.iter().any(|field| field.source == source)
    }

    /// The text before the first field. `None` if there is no field.
    pub fn fixed_start(&self) -> Option<&str> {
        match &self.pieces[..] {
            [Piece::Text(start), _, ..] => Some(start),
            _ => None,
        }
    }

    /// One text for each item of a list or key of a mapping, and none if a key is missing. `is_fit` judges each value.
    pub fn expand(&self, subject: &Subject, is_fit: fn(Source, &str) -> bool) -> Result<Vec<String>, String> {
        let mut choices: Vec<Vec<String>> = vec![Vec::new()];
        for field in &self.fields {
            let values = field.values(subject)?;
            if !values.iter().all(|value| is_fit(field.source, value)) {
                return Err(format!("{field} is empty, or has a character that is not safe there"));
            }
            if choices.len().saturating_mul(values.len()) > MOST_EXPANSIONS {
                return Err(format!("{field} gives more than the limit of {MOST_EXPANSIONS} names"));
            }
            let extended = |chosen: &Vec<String>, value: &String| [&chosen[..], std::slice::from_ref(value)].concat();
            choices = choices.iter().flat_map(|chosen| values.iter().map(move |it| extended(chosen, it))).collect();
        }
        Ok(choices.iter().map(|chosen| self.fill(chosen)).collect())
    }

    fn fill(&self, chosen: &[String]) -> String {
        let texts = self.pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.as_str(),
            Piece::Field(position) => chosen[*position].as_str(),
        });
        texts.collect()
    }
}

impl Field {
    fn parse(text: &str, allowed: &[Source]) -> Option<Field> {
        let mut parts = text.split('[');
        let name = parts.next()?;
        let source = *allowed.iter().find(|source| source.name() == name)?;
        let keys: Vec<String> = parts.map(|part| part.strip_suffix(']').map(str::to_owned)).collect::<Option<_>>()?;
        let needs_key = matches!(source, Source::Grains | Source::Pillar);
        (needs_key != keys.is_empty()).then_some(Field { source, keys })
    }

    fn values(&self, subject: &Subject) -> Result<Vec<String>, String> {
        let data = match self.source {
            Source::Minion => return Ok(vec![subject.minion.clone()]),
            // Audit logs know these two placeholders from saltext-vault.
            Source::Jid => return Ok(vec![subject.jid.clone().unwrap_or("<no jid set>".to_owned())]),
            Source::User => return Ok(vec!["<no user set>".to_owned()]),
            Source::Grains => Value::from(subject.grains.clone()),
            Source::Pillar => Value::from(subject.pillar.clone()),
        };
        let found = self.keys.iter().try_fold(&data, |value, key| match value {
            Value::List(items) => items.get(key.parse::<usize>().ok()?),
            other => other.get(key),
        });
        let items: Vec<&Value> = match found {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Map(map)) => map.keys().collect(),
            Some(other) => other.one_or_many().iter().collect(),
        };
        if items.iter().any(|item| item.is_collection()) {
            return Err(format!("{self} has an item that is itself a list or a mapping"));
        }
        Ok(items.into_iter().map(Value::to_string).collect())
    }
}

impl std::fmt::Display for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let keys: String = self.keys.iter().map(|key| format!("[{key}]")).collect();
        write!(f, "{{{}{keys}}}", self.source.name())
    }
}
