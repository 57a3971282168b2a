//! apt's lists of repositories, as one-line entries (`*.list`) and as deb822 stanzas (`*.sources`).
//!
//! An entry keeps its text until it is changed, so editing one leaves the rest of its file as it was.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::fs::Attributes;
use crate::{Host, HostResult, View};

pub const MAIN_FILE: &str = "/etc/apt/sources.list";
pub const FOLDER: &str = "/etc/apt/sources.list.d";

/// Options whose field in a stanza is not simply their capitalised name, or which is a list.
const LIST_FIELDS: [(&str, &str); 3] = [("arch", "Architectures"), ("lang", "Languages"), ("target", "Targets")];

/// A definition. One line has one type, URI and suite; a stanza stands for every combination of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    pub types: Vec<String>,
    pub uris: Vec<String>,
    pub suites: Vec<String>,
    pub components: Vec<String>,
    /// Named as in a line: `arch`, `signed-by`, `trusted`.
    pub options: Vec<(String, String)>,
    pub disabled: bool,
    pub comment: String,
}

impl Source {
    /// Reads `deb [options] uri suite components`, which may be commented out.
    pub fn parse_line(line: &str) -> Option<Source> {
        let line = line.trim();
        let (disabled, line) = line.strip_prefix('#').map_or((false, line), |rest| (true, rest));
        let (line, comment) = line.split_once('#').unwrap_or((line, ""));
        let (kind, rest) = line.trim().split_once(char::is_whitespace)?;
        let (options, rest) = rest.trim().strip_prefix('[').map_or(Some(("", rest)), |rest| rest.split_once(']'))?;
        let options = options.split_whitespace().filter_map(|option| option.split_once('='));
        // The label of a disc has spaces: `cdrom:[Debian 12]/`.
        let mut in_label = false;
        let is_gap = |letter: char| {
            in_label = letter == '[' || (in_label && letter != ']');
            letter.is_whitespace() && !in_label
        };
        let mut words = rest.split(is_gap).filter(|word| !word.is_empty()).map(str::to_owned);
        let (uri, suite) = (words.next().filter(|uri| uri.contains(':'))?, words.next()?);
        matches!(kind, "deb" | "deb-src").then(|| Source {
            types: vec![kind.to_owned()],
            uris: vec![uri],
            suites: vec![suite],
            components: words.collect(),
            options: options.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            disabled,
            comment: comment.to_owned(),
        })
    }

    fn parse_stanza(text: &str) -> Option<Source> {
        let mut source = Source::default();
        let comments = text.lines().filter_map(|line| line.strip_prefix('#'));
        source.comment = comments.collect::<Vec<_>>().join("\n#");
        for (field, value) in fields(text) {
            let words = || value.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
            match field.to_ascii_lowercase().as_str() {
                "types" => source.types = words(),
                "uris" => source.uris = words(),
                "suites" => source.suites = words(),
                "components" => source.components = words(),
                "enabled" => source.disabled = matches!(value.trim(), "no" | "false" | "off" | "0"),
                option => {
                    source.options.push(match LIST_FIELDS.iter().find(|(_, name)| name.eq_ignore_ascii_case(field)) {
                        Some((option, _)) => ((*option).to_owned(), words().join(",")),
                        None => (option.to_owned(), value),
                    })
                }
            }
        }
        (!source.is_empty()).then_some(source)
    }

    fn to_stanza(&self) -> String {
        let mut text = if self.comment.is_empty() { String::new() } else { format!("#{}\n", self.comment) };
        let lists =
            [("Types", &self.types), ("URIs", &self.uris), ("Suites", &self.suites), ("Components", &self.components)];
        for (field, words) in lists.into_iter().filter(|(_, words)| !words.is_empty()) {
            text += &format!("{field}: {}\n", words.join(" "));
        }
        if self.disabled {
            text += "Enabled: no\n";
        }
        for (option, value) in &self.options {
            text += &match LIST_FIELDS.iter().find(|(name, _)| name == option) {
                Some((_, field)) => format!("{field}: {}\n", value.replace(',', " ")),
                None if value.starts_with('\n') => format!("{}:{value}\n", capitalised(option)),
                None => format!("{}: {value}\n", capitalised(option)),
            };
        }
        text
    }

    fn is_empty(&self) -> bool {
        self.types.is_empty() || self.uris.is_empty() || self.suites.is_empty()
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// An option keeps its position if it had one.
    pub fn set_option(&mut self, name: &str, value: &str) {
        match self.options.iter_mut().find(|(key, _)| key == name) {
            Some((_, old)) => *old = value.to_owned(),
            None => self.options.push((name.to_owned(), value.to_owned())),
        }
    }

    pub fn architectures(&self) -> Vec<&str> {
        self.option("arch").map(|list| list.split(',').collect()).unwrap_or_default()
    }

    /// Whether both define some repository: a type, URI, suite and component in common.
    pub fn overlaps(&self, other: &Source) -> bool {
        let shared = |ours: &[String], theirs: &[String]| ours.iter().any(|word| has(theirs, word));
        shared(&self.types, &other.types)
            && shared(&self.uris, &other.uris)
            && shared(&self.suites, &other.suites)
            && (other.components.is_empty() || shared(&self.components, &other.components))
    }

    /// What remains of this definition when what `other` defines is taken out. It can take several stanzas.
    pub fn without(&self, other: &Source) -> Vec<Source> {
        type List = fn(&mut Source) -> &mut Vec<String>;
        let lists: [List; 4] = [|s| &mut s.types, |s| &mut s.uris, |s| &mut s.suites, |s| &mut s.components];
        let (mut common, mut other, mut rest) = (self.clone(), other.clone(), Vec::new());
        for list in lists {
            let unwanted = list(&mut other);
            let mut kept = common.clone();
            list(&mut kept).retain(|word| !unwanted.is_empty() && !has(unwanted, word));
            list(&mut common).retain(|word| has(unwanted, word));
            if !list(&mut kept).is_empty() {
                rest.push(kept);
            }
        }
        rest
    }
}

/// The one-line form.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options: Vec<_> = self.options.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let mut words = Vec::from_iter(self.disabled.then(|| "#".to_owned()));
        words.extend(self.types.first().cloned());
        words.extend((!options.is_empty()).then(|| format!("[{}]", options.join(" "))));
        words.extend(self.uris.first().into_iter().chain(self.suites.first()).chain(&self.components).cloned());
        words.extend((!self.comment.is_empty()).then(|| format!("#{}", self.comment)));
        f.write_str(&words.join(" "))
    }
}

/// A final slash makes no difference to apt.
pub fn has(words: &[String], word: &str) -> bool {
    words.iter().any(|known| known.trim_end_matches('/') == word.trim_end_matches('/'))
}

fn capitalised(option: &str) -> String {
    let starts = std::iter::once('-').chain(option.chars()).map(|previous| previous == '-');
    option
        .chars()
        .zip(starts)
        .map(|(letter, starts)| if starts { letter.to_ascii_uppercase() } else { letter })
        .collect()
}

/// A stanza's fields, each with its continuation lines.
fn fields(stanza: &str) -> Vec<(&str, String)> {
    let mut fields: Vec<(&str, String)> = Vec::new();
    for line in stanza.lines().filter(|line| !line.starts_with('#')) {
        match (line.starts_with([' ', '\t']), fields.last_mut()) {
            (true, Some((_, value))) => *value += &format!("\n{line}"),
            _ => fields.extend(line.split_once(':').map(|(field, value)| (field, value.trim().to_owned()))),
        }
    }
    fields
}

/// A line or a paragraph, and what it defines.
#[derive(Clone, Debug)]
struct Entry {
    text: String,
    source: Option<Source>,
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub path: PathBuf,
    entries: Vec<Entry>,
}

impl SourceFile {
    /// The files that apt reads.
    pub fn all(view: &View) -> HostResult<Vec<SourceFile>> {
        let parts = view.list_dir(FOLDER)?.into_iter().map(|name| Path::new(FOLDER).join(name));
        let parts = parts.filter(|path| path.extension().is_some_and(|ending| ending == "list" || ending == "sources"));
        let paths = std::iter::once(MAIN_FILE.into()).chain(parts).filter(|path| view.is_file(path));
        paths.map(|path| SourceFile::read(view, &path)).collect()
    }

    /// A file that does not exist is empty.
    pub fn read(view: &View, path: &Path) -> HostResult<SourceFile> {
        Ok(SourceFile::parse(path, &view.read_text(path)?.unwrap_or_default()))
    }

    fn parse(path: &Path, text: &str) -> SourceFile {
        let mut file = SourceFile { path: path.to_owned(), entries: Vec::new() };
        let lines: Vec<_> = text.lines().collect();
        let stanzas = file.has_stanzas();
        for group in lines.chunk_by(|a, b| stanzas && a.trim().is_empty() == b.trim().is_empty()) {
            let text = group.join("\n") + "\n";
            let source = if stanzas { Source::parse_stanza(&text) } else { Source::parse_line(&text) };
            if !(stanzas && text.trim().is_empty()) {
                file.entries.push(Entry { text, source });
            }
        }
        file
    }

    pub fn has_stanzas(&self) -> bool {
        self.path.extension().is_some_and(|ending| ending == "sources")
    }

    /// Each definition with its position and its text.
    pub fn sources(&self) -> impl Iterator<Item = (usize, &Source, &str)> {
        let entries = self.entries.iter().enumerate();
        entries.filter_map(|(position, entry)| Some((position, entry.source.as_ref()?, entry.text.trim())))
    }

    /// Puts definitions in place of the one at a position.
    pub fn replace(&mut self, position: usize, sources: Vec<Source>) {
        let entries: Vec<_> = sources.into_iter().map(|source| self.entry(source)).collect();
        if position < self.entries.len() {
            self.entries.splice(position..=position, entries);
        }
    }

    pub fn push(&mut self, mut source: Source) {
        if self.has_stanzas() {
            // Salt's order, so that both write the same file.
            source.options.sort_by_key(|(option, _)| (option != "trusted", option != "signed-by"));
        }
        self.entries.push(self.entry(source));
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }

    fn entry(&self, source: Source) -> Entry {
        Entry {
            text: if self.has_stanzas() { source.to_stanza() } else { format!("{source}\n") },
            source: Some(source),
        }
    }

    fn text(&self) -> String {
        let texts: Vec<_> = self.entries.iter().map(|entry| entry.text.as_str()).collect();
        texts.join(if self.has_stanzas() { "\n" } else { "" })
    }

    /// Writes the file, or removes it if it is in apt's folder and defines nothing any more.
    pub fn save(&self, host: &Host) -> HostResult<()> {
        if self.path.starts_with(FOLDER) && self.sources().next().is_none() {
            host.remove(&self.path).map(drop)
        } else {
            host.write_file(&self.path, self.text().as_bytes(), Attributes::KEEP)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(text: &str) -> Source {
        Source::parse_line(text).unwrap()
    }

    #[test]
    fn lines_survive_a_round_trip() {
        for text in [
            "deb [arch=amd64,arm64 signed-by=/k.gpg] https://example.com/apt stable main contrib # why",
            "# deb-src file:/srv/repo ./",
            "deb cdrom:[Debian 12 DVD]/ bookworm main",
        ] {
            assert_eq!(line(text).to_string(), text);
        }
        assert_eq!(line("deb\t[ arch=i386 ]  file:/a  b\r").to_string(), "deb [arch=i386] file:/a b");
        for text in ["", "deb file:/a", "deb [arch=i386 file:/a b", "# deb packages go here", "rpm file:/a b"] {
            assert_eq!(Source::parse_line(text), None, "{text}");
        }
    }

    #[test]
    fn taking_one_repository_out_of_a_stanza_keeps_all_the_others() {
        let key = "Signed-By:\n -----BEGIN\n .\n abc\n";
        let other = "# kept as it is\ntypes:  deb\nURIs: file:/b\nSuites: ./\n";
        let text = format!("Types: deb deb-src\nURIs: file:/a/\nSuites: old new\nComponents: main\n{key}\n\n{other}");
        let mut file = SourceFile::parse(Path::new("a.sources"), &text);
        let unwanted = line("deb file:/a old main");
        let (position, source, _) = file.sources().find(|(_, source, _)| source.overlaps(&unwanted)).unwrap();
        file.replace(position, source.without(&unwanted));
        let stanza = |kind, suites| format!("Types: {kind}\nURIs: file:/a/\nSuites: {suites}\nComponents: main\n{key}");
        assert_eq!(file.text(), format!("{}\n{}\n{other}", stanza("deb-src", "old new"), stanza("deb", "new")));
    }

    #[test]
    fn taking_out_a_component_keeps_the_line() {
        let rest = line("deb file:/a stable main contrib").without(&line("deb file:/a stable main"));
        assert_eq!(rest, [line("deb file:/a stable contrib")]);
        assert_eq!(line("deb file:/a ./").without(&line("deb file:/a/ ./")), []);
    }
}
