//! apt's lists of repositories, as one-line entries (`*.list`) and as deb822 stanzas (`*.sources`).
//!
//! An edit changes only the lines and the fields that it is about.

use std::fmt;
use std::path::{Path, PathBuf};

use natron_host::HostResult;
use natron_host::fs::lines;

use super::config_text::{FileUpdate, RepositoryFiles, meaning};
use super::deb822::{Stanza, is_separator};

pub const MAIN_FILE: &str = "/etc/apt/sources.list";
pub const FOLDER: &str = "/etc/apt/sources.list.d";

/// The options that are lists, each with its field in a stanza. Any other field is its option's capitalised name.
const LIST_FIELDS: [(&str, &str); 9] = [
    ("arch", "Architectures"),
    ("arch+", "Architectures-Add"),
    ("arch-", "Architectures-Remove"),
    ("lang", "Languages"),
    ("lang+", "Languages-Add"),
    ("lang-", "Languages-Remove"),
    ("target", "Targets"),
    ("target+", "Targets-Add"),
    ("target-", "Targets-Remove"),
];

/// apt's words for yes and no, in any case.
pub fn truth(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "yes" | "true" | "with" | "on" | "enable" => Some(true),
        "no" | "false" | "without" | "off" | "disable" => Some(false),
        number => match number.trim_start_matches("0x").parse::<i64>() {
            Ok(0) => Some(false),
            Ok(1) => Some(true),
            _ => None,
        },
    }
}

/// A definition. One line has one type, URI and suite; a stanza stands for every combination of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AptSource {
    pub types: Vec<String>,
    pub uris: Vec<String>,
    pub suites: Vec<String>,
    pub components: Vec<String>,
    /// Named as in a line: `arch`, `signed-by`, `trusted`.
    pub options: Vec<(String, String)>,
    pub disabled: bool,
    pub comment: String,
}

impl AptSource {
    /// Reads `deb [options] uri suite components`, which may be commented out.
    pub fn parse_line(line: &str) -> Option<AptSource> {
        let line = line.trim();
        let disabled = line.starts_with('#');
        let line = line.strip_prefix('#').unwrap_or(line);
        let (line, comment) = line.split_once('#').unwrap_or((line, ""));
        let (kind, rest) = line.trim().split_once(char::is_whitespace)?;
        let (options, rest) = match rest.trim().strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => ("", rest),
        };
        let options = options.split_whitespace().filter_map(|option| option.split_once('='));
        // The label of a disc has spaces: `cdrom:[Debian 12]/`.
        let mut in_label = false;
        let is_gap = |letter: char| {
            in_label = letter == '[' || (in_label && letter != ']');
            letter.is_whitespace() && !in_label
        };
        let mut words = rest.split(is_gap).filter(|word| !word.is_empty()).map(str::to_owned);
        let uri = words.next().filter(|uri| uri.contains(':'))?;
        let suite = words.next()?;
        matches!(kind, "deb" | "deb-src").then(|| AptSource {
            types: vec![kind.to_owned()],
            uris: vec![uri],
            suites: vec![suite],
            components: words.collect(),
            options: options.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            disabled,
            comment: comment.to_owned(),
        })
    }

    fn of_stanza(stanza: &Stanza) -> Option<AptSource> {
        let mut source = AptSource { comment: stanza.comments().join("\n#"), ..AptSource::default() };
        for (field, value) in stanza.fields() {
            let words = || value.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
            match field.to_ascii_lowercase().as_str() {
                "types" => source.types = words(),
                "uris" => source.uris = words(),
                "suites" => source.suites = words(),
                "components" => source.components = words(),
                "enabled" => source.disabled = truth(value) == Some(false),
                option => match LIST_FIELDS.iter().find(|(_, name)| name.eq_ignore_ascii_case(field)) {
                    Some((option, _)) => source.set_option(option, &words().join(",")),
                    None => source.set_option(option, value),
                },
            }
        }
        (!source.is_empty()).then_some(source)
    }

    /// The fields of its stanza.
    fn fields(&self) -> Vec<(String, String)> {
        let lists =
            [("Types", &self.types), ("URIs", &self.uris), ("Suites", &self.suites), ("Components", &self.components)];
        let lists = lists.into_iter().filter(|(_, words)| !words.is_empty());
        let mut fields: Vec<_> = lists.map(|(field, words)| (field.to_owned(), words.join(" "))).collect();
        if self.disabled {
            fields.push(("Enabled".to_owned(), "no".to_owned()));
        }
        for (option, value) in &self.options {
            fields.push(match LIST_FIELDS.iter().find(|(name, _)| name == option) {
                Some((_, field)) => ((*field).to_owned(), value.replace(',', " ")),
                None => (capitalised(option), value.clone()),
            });
        }
        fields
    }

    /// Changes the fields of a stanza that say something else.
    fn write_into(&self, stanza: &mut Stanza) {
        let old = AptSource::of_stanza(stanza).unwrap_or_default();
        if old.comment != self.comment {
            stanza.set_comment(&self.comment);
        }
        let old_fields = old.fields();
        let new_fields = self.fields();
        for (name, _) in old_fields.iter().filter(|(name, _)| new_fields.iter().all(|(new, _)| new != name)) {
            stanza.set(name, None);
        }
        for (name, value) in new_fields.iter().filter(|field| !old_fields.contains(field)) {
            stanza.set(name, Some(value));
        }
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
    pub fn overlaps(&self, other: &AptSource) -> bool {
        let shared = |ours: &[String], theirs: &[String]| ours.iter().any(|word| has(theirs, word));
        shared(&self.types, &other.types)
            && shared(&self.uris, &other.uris)
            && shared(&self.suites, &other.suites)
            && (other.components.is_empty() || shared(&self.components, &other.components))
    }

    /// What remains of this definition when what `other` defines is taken out. It can take several stanzas.
    pub fn without(&self, other: &AptSource) -> Vec<AptSource> {
        type List = fn(&mut AptSource) -> &mut Vec<String>;
        let lists: [List; 4] = [|s| &mut s.types, |s| &mut s.uris, |s| &mut s.suites, |s| &mut s.components];
        let mut other = other.clone();
        let mut rest = Vec::new();
        // Each list in turn splits what is left into the part that stays, and the part that both may have in common.
        let mut common = self.clone();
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
impl fmt::Display for AptSource {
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
    let mut field = String::new();
    for letter in option.chars() {
        let starts_word = field.is_empty() || field.ends_with('-');
        field.push(if starts_word { letter.to_ascii_uppercase() } else { letter });
    }
    field
}

/// A line, or in a file of stanzas a paragraph or a gap, and what it defines.
#[derive(Clone, Debug)]
struct SourcesBlock {
    /// As they are in the file. New ones have no ending yet.
    lines: Vec<String>,
    source: Option<AptSource>,
}

impl SourcesBlock {
    fn gap() -> SourcesBlock {
        SourcesBlock { lines: vec![String::new()], source: None }
    }

    fn is_gap(&self) -> bool {
        self.lines.iter().all(|line| is_separator(line))
    }
}

#[derive(Clone, Debug)]
pub struct AptSourceFile {
    pub path: PathBuf,
    old_text: String,
    entries: Vec<SourcesBlock>,
}

/// apt passes over other files in its folder, such as `a.list.save` and `my repo.list`.
fn is_read_by_apt(name: &str) -> bool {
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-:.".contains(letter));
    is_plain && !name.starts_with('.') && (name.ends_with(".list") || name.ends_with(".sources"))
}

impl AptSourceFile {
    /// The files that apt reads.
    pub fn all(files: &RepositoryFiles) -> HostResult<Vec<AptSourceFile>> {
        let mut paths = vec![PathBuf::from(MAIN_FILE)];
        for name in files.names_in(Path::new(FOLDER))? {
            if name.to_str().is_some_and(is_read_by_apt) {
                paths.push(Path::new(FOLDER).join(name));
            }
        }
        paths.iter().filter(|path| files.is_file(path)).map(|path| AptSourceFile::read(files, path)).collect()
    }

    /// A file that does not exist is empty.
    pub fn read(files: &RepositoryFiles, path: &Path) -> HostResult<AptSourceFile> {
        Ok(AptSourceFile::parse(path, files.read(path)?))
    }

    fn parse(path: &Path, text: String) -> AptSourceFile {
        let lines = lines::split(&text);
        let mut file = AptSourceFile { path: path.to_owned(), old_text: text, entries: Vec::new() };
        let stanzas = file.has_stanzas();
        for group in lines.chunk_by(|a, b| stanzas && is_separator(a) == is_separator(b)) {
            let source = if stanzas {
                AptSource::of_stanza(&Stanza::parse(group))
            } else {
                AptSource::parse_line(&meaning(&group[0]))
            };
            file.entries.push(SourcesBlock { lines: group.to_vec(), source });
        }
        file
    }

    pub fn has_stanzas(&self) -> bool {
        self.path.extension().is_some_and(|ending| ending == "sources")
    }

    /// Whether it is in apt's folder under a name that apt passes over.
    pub fn is_ignored(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        self.path.parent() == Some(Path::new(FOLDER)) && !is_read_by_apt(&name)
    }

    /// Each definition with its position.
    pub fn sources(&self) -> impl Iterator<Item = (usize, &AptSource)> {
        self.entries.iter().enumerate().filter_map(|(position, entry)| Some((position, entry.source.as_ref()?)))
    }

    /// The first line of the definition at a position.
    pub fn line(&self, position: usize) -> String {
        meaning(&self.entries[position].lines[0]).trim().to_owned()
    }

    /// Puts definitions in place of the one at a position. The positions before it stay as they are.
    pub fn replace(&mut self, position: usize, sources: Vec<AptSource>) {
        let mut entries = Vec::new();
        for source in sources {
            entries.extend((self.has_stanzas() && !entries.is_empty()).then(SourcesBlock::gap));
            entries.push(self.entry(source, &self.entries[position].lines));
        }
        let takes_its_gap = entries.is_empty() && self.has_stanzas();
        let end = if takes_its_gap { self.entries.len().min(position + 2) } else { position + 1 };
        self.entries.splice(position..end, entries);
    }

    pub fn push(&mut self, mut source: AptSource) {
        if self.has_stanzas() {
            // Salt's order, so that both write the same file.
            source.options.sort_by_key(|(option, _)| (option != "trusted", option != "signed-by"));
            let needs_gap = self.entries.last().is_some_and(|last| !last.is_gap());
            self.entries.extend(needs_gap.then(SourcesBlock::gap));
        }
        self.entries.push(self.entry(source, &[]));
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }

    fn entry(&self, source: AptSource, old_lines: &[String]) -> SourcesBlock {
        let lines = if self.has_stanzas() {
            let mut stanza = Stanza::parse(old_lines);
            source.write_into(&mut stanza);
            stanza.into_lines()
        } else {
            vec![source.to_string()]
        };
        SourcesBlock { lines, source: Some(source) }
    }

    fn text(&self) -> String {
        let all: Vec<_> = self.entries.iter().flat_map(|entry| &entry.lines).collect();
        lines::join(&all, &self.old_text)
    }

    /// The file goes if it is in apt's folder and defines nothing any more.
    pub fn update(&self) -> FileUpdate {
        let is_left_empty = self.path.starts_with(FOLDER) && self.sources().next().is_none();
        FileUpdate { path: self.path.clone(), text: (!is_left_empty).then(|| self.text()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(text: &str) -> AptSource {
        AptSource::parse_line(text).unwrap()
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
            assert_eq!(AptSource::parse_line(text), None, "{text}");
        }
    }

    #[test]
    fn taking_one_repository_out_of_a_stanza_keeps_all_the_others() {
        let key = "Signed-By:\n -----BEGIN\n .\n abc\n";
        let other = "# kept as it is\ntypes:  deb\nURIs: file:/b\nSuites: ./\n";
        let text = format!("Types: deb deb-src\nURIs: file:/a/\nSuites: old new\nComponents: main\n{key}\n\n{other}");
        let mut file = AptSourceFile::parse(Path::new("a.sources"), text);
        let unwanted = line("deb file:/a old main");
        let (position, source) = file.sources().find(|(_, source)| source.overlaps(&unwanted)).unwrap();
        file.replace(position, source.without(&unwanted));
        let stanza = |kind, suites| format!("Types: {kind}\nURIs: file:/a/\nSuites: {suites}\nComponents: main\n{key}");
        assert_eq!(file.text(), format!("{}\n{}\n\n{other}", stanza("deb-src", "old new"), stanza("deb", "new")));
    }

    #[test]
    fn an_edit_changes_only_its_own_fields() {
        let kept = "types : deb\r\n# why\r\nURIS: file:/a\r\n#file:/b\r\n file:/c\r\nSuites: ./\r\nX-Repolib-ID: a\r\n";
        let mut file = AptSourceFile::parse(Path::new("a.sources"), format!("{kept}enabled: No"));
        let mut source = file.sources().next().unwrap().1.clone();
        assert_eq!(source.uris, ["file:/a", "file:/c"]);
        assert!(source.disabled);
        source.disabled = false;
        source.set_option("arch+", "i386,armhf");
        file.replace(0, vec![source]);
        assert_eq!(file.text(), format!("{kept}Architectures-Add: i386 armhf\r\n"));
    }

    #[test]
    fn taking_out_a_component_keeps_the_line() {
        let rest = line("deb file:/a stable main contrib").without(&line("deb file:/a stable main"));
        assert_eq!(rest, [line("deb file:/a stable contrib")]);
        assert_eq!(line("deb file:/a ./").without(&line("deb file:/a/ ./")), []);
    }
}
