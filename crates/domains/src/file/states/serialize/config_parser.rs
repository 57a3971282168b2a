//! INI files as Python's `configparser` writes and reads them.

use indexmap::IndexMap;
use natron_model::FromArgument;
use natron_value::{Map, Value};

/// The section whose options hold for all others.
const DEFAULT: &str = "DEFAULT";
/// How far one `%(name)s` may lead to another, as in Python.
const DEEPEST_REFERENCE: usize = 10;
/// References can multiply a value at each level. This is how many bytes they may bring into one.
const MOST_REFERENCED: usize = 1 << 20;

/// Options by their names in lower case. One without a value has `None`.
type Section = IndexMap<String, Option<String>>;

pub struct ConfigParser {
    defaults: Section,
    allows_no_value: bool,
    /// The first is written.
    delimiters: Vec<String>,
    comment_prefixes: Vec<String>,
    inline_comment_prefixes: Vec<String>,
    /// Whether a section or an option that is there twice is an error.
    is_strict: bool,
    interpolates: bool,
}

impl Default for ConfigParser {
    fn default() -> ConfigParser {
        ConfigParser {
            defaults: Section::new(),
            allows_no_value: false,
            delimiters: vec!["=".to_owned(), ":".to_owned()],
            comment_prefixes: vec!["#".to_owned(), ";".to_owned()],
            inline_comment_prefixes: Vec::new(),
            is_strict: true,
            interpolates: true,
        }
    }
}

fn section_of(options: &Map) -> Section {
    let text = |value: &Value| (!value.is_null()).then(|| value.to_string());
    options.iter().map(|(name, value)| (name.to_string().to_lowercase(), text(value))).collect()
}

/// A list of marks. Python takes one text for the list of its characters.
fn marks(value: Value) -> Result<Vec<String>, String> {
    let marks: Vec<String> = match value {
        Value::Null => Vec::new(),
        Value::Str(text) => text.chars().map(String::from).collect(),
        other => Vec::from_value(other)?,
    };
    if marks.iter().any(String::is_empty) { Err("has an empty item".to_owned()) } else { Ok(marks) }
}

impl ConfigParser {
    /// An error continues the sentence "the option 'name' …".
    pub fn set(&mut self, option: &str, value: Value) -> Result<(), String> {
        match option {
            "defaults" => self.defaults = section_of(&Option::from_value(value)?.unwrap_or_default()),
            "allow_no_value" => self.allows_no_value = value.is_truthy(),
            "delimiters" if !value.is_truthy() => return Err("is empty".to_owned()),
            "delimiters" => self.delimiters = marks(value)?,
            "comment_prefixes" => self.comment_prefixes = marks(value)?,
            "inline_comment_prefixes" => self.inline_comment_prefixes = marks(value)?,
            "strict" => self.is_strict = value.is_truthy(),
            "interpolation" if value.is_null() => self.interpolates = false,
            _ => return Err("is not supported".to_owned()),
        }
        Ok(())
    }

    pub fn dump(&self, data: &Value) -> Result<String, String> {
        let data = data.as_map().ok_or_else(|| format!("configparser holds a mapping, not {}", data.kind()))?;
        let mut sections = IndexMap::from([(DEFAULT.to_owned(), self.defaults.clone())]);
        for (name, options) in data {
            let options = options.as_map().ok_or_else(|| format!("the section '{name}' is {}", options.kind()))?;
            sections.entry(name.to_string()).or_default().extend(section_of(options));
        }
        let mut text = String::new();
        for (name, section) in sections.iter().filter(|(name, section)| *name != DEFAULT || !section.is_empty()) {
            text += &format!("[{}]\n", one_line(name)?);
            for (option, value) in section {
                text += one_line(option)?;
                match value {
                    Some(value) => text += &format!(" {} {}", self.delimiters[0], value.replace('\n', "\n\t")),
                    None if self.allows_no_value => {}
                    None => return Err(format!("the option '{option}' has no value, which needs allow_no_value")),
                }
                text.push('\n');
            }
            text.push('\n');
        }
        Ok(text)
    }

    /// Each section gets the parser's `defaults`. The file's own `DEFAULT` stays a section, so that it is written back.
    pub fn load(&self, text: &str) -> Result<Value, String> {
        let sections = self.parse(text)?;
        let mut data = Map::new();
        for (name, own) in &sections {
            let layers = [Some(own), sections.get(DEFAULT), Some(&self.defaults)];
            let look_up = |option: &str| layers.iter().flatten().find_map(|layer| layer.get(option))?.as_deref();
            let given_defaults = self.defaults.iter().filter(|_| name != DEFAULT);
            let mut options = Map::new();
            for (option, _) in given_defaults.chain(own) {
                let value = match look_up(option) {
                    Some(value) if self.interpolates && name != DEFAULT => {
                        let mut budget = MOST_REFERENCED;
                        let filled = interpolate(value, &look_up, DEEPEST_REFERENCE, &mut budget);
                        Some(filled.map_err(|reason| format!("the option '{option}' of [{name}] {reason}"))?)
                    }
                    value => value.map(str::to_owned),
                };
                options.insert(option, value);
            }
            data.insert(name, options);
        }
        Ok(data.into())
    }

    /// Errors quote no line, since it may hold a secret.
    fn parse(&self, text: &str) -> Result<IndexMap<String, Section>, String> {
        let mut sections = IndexMap::<String, Section>::new();
        let mut current = None;
        // The option that further lines continue if they are indented by more than this.
        let mut open: Option<(String, usize)> = None;
        let mut blank_lines = 0;
        for (index, line) in text.lines().enumerate() {
            let flaw = |what: &str| format!("line {} {what}", index + 1);
            let content = self.without_comment(line);
            if content.is_empty() {
                blank_lines += usize::from(line.trim().is_empty());
                continue;
            }
            let blank_lines = std::mem::take(&mut blank_lines);
            let indentation = line.len() - line.trim_start().len();
            let section = current.and_then(|index| sections.get_index_mut(index)).map(|(_, section)| section);
            let continued = open.as_ref().filter(|(_, level)| indentation > *level).map(|(option, _)| option);
            let header = content.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')).map(|(name, _)| name);
            match (section, continued, header) {
                (Some(section), Some(option), _) => {
                    let value = section.get_mut(option).and_then(Option::as_mut);
                    let value = value.ok_or_else(|| flaw("continues an option that has no value"))?;
                    *value += &format!("{}{content}", "\n".repeat(blank_lines + 1));
                }
                (_, _, Some(name)) if !name.is_empty() => {
                    if self.is_strict && name != DEFAULT && sections.contains_key(name) {
                        return Err(flaw("repeats a section"));
                    }
                    sections.entry(name.to_owned()).or_default();
                    current = sections.get_index_of(name);
                    open = None;
                }
                (Some(section), ..) => {
                    let (option, value) =
                        self.split(content).ok_or_else(|| flaw("is neither a section nor an option"))?;
                    if section.insert(option.clone(), value).is_some() && self.is_strict {
                        return Err(flaw("repeats an option"));
                    }
                    open = Some((option, indentation));
                }
                (None, ..) => return Err(flaw("comes before the first section")),
            }
        }
        Ok(sections)
    }

    fn without_comment<'l>(&self, line: &'l str) -> &'l str {
        let line = line.trim();
        if self.comment_prefixes.iter().any(|prefix| line.starts_with(prefix)) {
            return "";
        }
        let starts = self.inline_comment_prefixes.iter().flat_map(|prefix| line.match_indices(prefix));
        let follows_space = |start: &usize| line[..*start].chars().next_back().is_none_or(char::is_whitespace);
        line[..starts.map(|(start, _)| start).filter(follows_space).min().unwrap_or(line.len())].trim_end()
    }

    fn split(&self, line: &str) -> Option<(String, Option<String>)> {
        let splits = self.delimiters.iter().filter_map(|delimiter| line.split_once(delimiter));
        let (option, value) = match splits.min_by_key(|(option, _)| option.len()) {
            Some((option, value)) => (option.trim_end(), Some(value.trim_start().to_owned())),
            None => (line, None),
        };
        (!option.is_empty() && (value.is_some() || self.allows_no_value)).then(|| (option.to_lowercase(), value))
    }

    /// The file holds only text, and names in lower case. So a value counts as held if its text is.
    pub fn as_it_reads_back(data: &Value, held: &Value) -> Value {
        let Some(sections) = data.as_map() else { return data.clone() };
        let section_as_read = |name: &str, options: &Map| -> Map {
            let as_read = |(option, value): (&Value, &Value)| {
                let option = option.to_string().to_lowercase();
                let held = held.get(name).and_then(|section| section.get(&option));
                let same = held.filter(|held| held.as_str() == Some(value.to_string().trim()));
                (option, same.unwrap_or(value).clone())
            };
            options.iter().map(as_read).collect()
        };
        let as_read = |(name, options): (&Value, &Value)| {
            let name = name.to_string();
            let options = options.as_map().map_or(options.clone(), |options| section_as_read(&name, options).into());
            (name, options)
        };
        Value::Map(sections.iter().map(as_read).collect())
    }
}

fn one_line(name: &str) -> Result<&str, String> {
    if name.contains(['\n', '\r']) { Err(format!("the name {name:?} has a line break")) } else { Ok(name) }
}

/// Fills in each `%(name)s`. Unlike in Python `%%` stays, since the value is written back as it is.
fn interpolate<'s>(
    value: &str,
    look_up: &impl Fn(&str) -> Option<&'s str>,
    depth: usize,
    budget: &mut usize,
) -> Result<String, String> {
    let mut filled = String::new();
    let mut rest = value;
    while let Some((before, after)) = rest.split_once('%') {
        filled += before;
        match after.strip_prefix('(').and_then(|reference| reference.split_once(")s")) {
            Some((name, after)) => {
                let other =
                    look_up(&name.to_lowercase()).ok_or_else(|| format!("refers to the unknown option '{name}'"))?;
                let depth = depth.checked_sub(1).ok_or("has references that go on too long")?;
                *budget = budget.checked_sub(other.len()).ok_or("has references to more than 1 MiB of text")?;
                filled += &interpolate(other, look_up, depth, budget)?;
                rest = after;
            }
            None => {
                rest = after.strip_prefix('%').unwrap_or(after);
                filled += if rest.len() < after.len() { "%%" } else { "%" };
            }
        }
    }
    Ok(filled + rest)
}

#[cfg(test)]
mod tests {
    use natron_value::yaml;

    use super::*;

    #[test]
    fn reads_continued_lines_comments_and_references() {
        let text =
            "[DEFAULT]\r\nroot = /srv\n; note\n[web]\nPath: %(root)s/www\nload = 90%% or 9%\nmotd = a\n\n  b\n\n";
        let wanted = r#"{DEFAULT: {root: /srv}, web: {path: /srv/www, load: "90%% or 9%", motd: "a\n\nb"}}"#;
        let parser = ConfigParser::default();
        let data = parser.load(text).unwrap();
        assert_eq!(data, yaml::load(wanted).unwrap());
        assert_eq!(parser.load(&parser.dump(&data).unwrap()), Ok(data));
        for (bad, words) in [("k = 1", "line 1"), ("[a]\nk\n", "line 2"), ("[a]\nk = %(k)s", "too long")] {
            assert!(parser.load(bad).unwrap_err().contains(words), "{bad}");
        }
    }
}
