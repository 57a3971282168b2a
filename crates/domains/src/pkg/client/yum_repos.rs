//! The repository files of dnf and zypper, read by the rules of dnf's parser. An edit changes only the lines that it is
//! about.

use std::ops::Range;
use std::path::{Path, PathBuf};

use natron_host::HostResult;
use natron_host::fs::lines;

use super::config_text::{FileUpdate, RepositoryFiles, meaning};

const FOLDER: &str = "/etc/yum.repos.d";
const DEFAULT_FOLDERS: [&str; 3] = [FOLDER, "/etc/yum/repos.d", "/etc/distro.repos.d"];
/// It can define repositories too.
const MAIN_FILE: &str = "/etc/dnf/dnf.conf";
pub(super) const DEFAULT_PATHS: [&str; 4] = [MAIN_FILE, DEFAULT_FOLDERS[0], DEFAULT_FOLDERS[1], DEFAULT_FOLDERS[2]];
const MAIN_SECTION: &str = "main";
pub const DEFAULT_PRIORITY: i32 = 99;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct YumRepo {
    pub id: String,
    /// A value may have several lines.
    pub settings: Vec<(String, String)>,
    pub comments: Vec<String>,
}

impl YumRepo {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }

    /// `None` removes the setting.
    pub fn set(&mut self, key: &str, value: Option<&str>) {
        match (self.settings.iter_mut().find(|(known, _)| known == key), value) {
            (Some((_, old)), Some(value)) => *old = value.to_owned(),
            (None, Some(value)) => self.settings.push((key.to_owned(), value.to_owned())),
            (_, None) => self.settings.retain(|(known, _)| known != key),
        }
    }
}

/// dnf takes a value without the quotes around it.
pub fn unquoted(value: &str) -> &str {
    let inside = |quote: char| value.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(value)
}

/// What some lines of a file say.
#[derive(Clone, Debug)]
enum RepoLine {
    Header(String),
    Setting {
        key: String,
        value: String,
    },
    Comment(String),
    Blank,
    /// A comment that starts with `;`, or something that dnf would refuse.
    Other,
}

#[derive(Clone, Debug)]
struct RepoBlock {
    content: RepoLine,
    /// As they are in the file. New ones have no ending yet.
    lines: Vec<String>,
}

impl RepoBlock {
    fn setting(key: &str, value: &str) -> RepoBlock {
        let text = format!("{key}={}", value.replace('\n', "\n "));
        let content = RepoLine::Setting { key: key.to_owned(), value: value.to_owned() };
        RepoBlock { content, lines: text.lines().map(str::to_owned).collect() }
    }

    fn is_blank(&self) -> bool {
        matches!(self.content, RepoLine::Blank)
    }
}

fn parse_line(line: &str) -> RepoLine {
    if let Some(comment) = line.strip_prefix('#') {
        RepoLine::Comment(comment.trim().to_owned())
    } else if line.trim().is_empty() {
        RepoLine::Blank
    } else if let Some((id, _)) = line.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        RepoLine::Header(id.to_owned())
    } else if let Some((key, value)) = line.split_once('=').filter(|_| !line.starts_with(';')) {
        RepoLine::Setting { key: key.trim().to_owned(), value: value.trim().to_owned() }
    } else {
        RepoLine::Other
    }
}

#[derive(Clone, Debug)]
pub struct RepoFile {
    pub path: PathBuf,
    old_text: String,
    entries: Vec<RepoBlock>,
}

impl RepoFile {
    /// The files that dnf reads.
    pub fn all(disk: &RepositoryFiles) -> HostResult<Vec<RepoFile>> {
        let main = RepoFile::read(disk, Path::new(MAIN_FILE))?;
        let folders = main.folders();
        let mut files = vec![main];
        for folder in folders {
            files.extend(RepoFile::in_folder(disk, &folder)?);
        }
        Ok(files)
    }

    pub fn in_folder(disk: &RepositoryFiles, folder: &Path) -> HostResult<Vec<RepoFile>> {
        let mut files = Vec::new();
        for name in disk.names_in(folder)? {
            let path = folder.join(&name);
            let name = name.to_string_lossy();
            if name.ends_with(".repo") && !name.starts_with('.') && disk.is_file(&path) {
                files.push(RepoFile::read(disk, &path)?);
            }
        }
        Ok(files)
    }

    /// The file that defines a repository, or else the one that should.
    pub fn of(disk: &RepositoryFiles, id: &str) -> HostResult<RepoFile> {
        if let Some(file) = RepoFile::all(disk)?.into_iter().find(|file| file.get(id).is_some()) {
            return Ok(file);
        }
        let folders = RepoFile::read(disk, Path::new(MAIN_FILE))?.folders();
        let folder = folders.into_iter().find(|folder| disk.is_dir(folder)).unwrap_or_else(|| FOLDER.into());
        RepoFile::read(disk, &folder.join(format!("{id}.repo")))
    }

    /// Where the main file says that the others are.
    fn folders(&self) -> Vec<PathBuf> {
        let main = self.section(MAIN_SECTION).unwrap_or_default();
        match main.get("reposdir") {
            Some(list) => list.split([',', ' ', '\n']).filter(|folder| !folder.is_empty()).map(PathBuf::from).collect(),
            None => DEFAULT_FOLDERS.map(PathBuf::from).into(),
        }
    }

    pub fn read(disk: &RepositoryFiles, path: &Path) -> HostResult<RepoFile> {
        Ok(RepoFile::parse(path, disk.read(path)?))
    }

    fn parse(path: &Path, text: String) -> RepoFile {
        let mut entries: Vec<RepoBlock> = Vec::new();
        for raw in lines::split(&text) {
            let line = meaning(&raw);
            let content = parse_line(&line);
            let may_continue = line.starts_with([' ', '\t']) && !matches!(content, RepoLine::Header(_));
            match entries.last_mut() {
                Some(RepoBlock { content: RepoLine::Setting { value, .. }, lines }) if may_continue => {
                    *value = format!("{value}\n{}", line.trim()).trim().to_owned();
                    lines.push(raw);
                }
                _ => entries.push(RepoBlock { content, lines: vec![raw] }),
            }
        }
        RepoFile { path: path.to_owned(), old_text: text, entries }
    }

    /// The entries of each section with this id; dnf merges them. Comments after a section's last setting and a blank
    /// line are no part of it, since they are often about the next one.
    fn spans(&self, id: &str) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        let mut start = 0;
        for section in self.entries.chunk_by(|_, next| !matches!(next.content, RepoLine::Header(_))) {
            if matches!(&section[0].content, RepoLine::Header(found) if found == id) {
                let last_setting = section.iter().rposition(|entry| matches!(entry.content, RepoLine::Setting { .. }));
                let settings_end = last_setting.unwrap_or(0) + 1;
                let attached = section[settings_end..].iter().take_while(|entry| !entry.is_blank()).count();
                spans.push(start..start + settings_end + attached);
            }
            start += section.len();
        }
        spans
    }

    fn section(&self, id: &str) -> Option<YumRepo> {
        let spans = self.spans(id);
        let mut repo = YumRepo { id: id.to_owned(), ..YumRepo::default() };
        for entry in spans.iter().flat_map(|span| &self.entries[span.clone()]) {
            match &entry.content {
                RepoLine::Setting { key, value } => repo.set(key, Some(unquoted(value))),
                RepoLine::Comment(comment) => repo.comments.push(comment.clone()),
                _ => {}
            }
        }
        (!spans.is_empty()).then_some(repo)
    }

    pub fn repos(&self) -> impl Iterator<Item = YumRepo> {
        self.entries.iter().filter_map(|entry| match &entry.content {
            RepoLine::Header(id) => self.get(id),
            _ => None,
        })
    }

    pub fn get(&self, id: &str) -> Option<YumRepo> {
        self.section(id).filter(|_| id != MAIN_SECTION)
    }

    /// Adds a repository, or changes the lines in which it differs.
    pub fn put(&mut self, repo: &YumRepo) {
        let old = self.section(&repo.id).unwrap_or_else(|| {
            self.entries
                .push(RepoBlock { content: RepoLine::Header(repo.id.clone()), lines: vec![format!("[{}]", repo.id)] });
            self.entries.push(RepoBlock { content: RepoLine::Blank, lines: vec![String::new()] });
            YumRepo::default()
        });
        let has_new_comments = repo.comments != old.comments;
        let new_settings = repo.settings.iter().filter(|(key, _)| old.get(key).is_none());
        let mut additions: Vec<_> = new_settings.map(|(key, value)| RepoBlock::setting(key, value)).collect();
        if has_new_comments {
            let comment = |text: &String| RepoBlock {
                content: RepoLine::Comment(text.clone()),
                lines: vec![format!("# {text}")],
            };
            additions.extend(repo.comments.iter().map(comment));
        }

        let updated = |entry: &RepoBlock| match &entry.content {
            RepoLine::Setting { key, .. } if repo.get(key) != old.get(key) => {
                Some(RepoBlock::setting(key, repo.get(key)?))
            }
            RepoLine::Comment(_) if has_new_comments => None,
            _ => Some(entry.clone()),
        };
        for span in self.spans(&repo.id).into_iter().rev() {
            let mut entries: Vec<_> = self.entries[span.clone()].iter().filter_map(updated).collect();
            entries.append(&mut additions);
            self.entries.splice(span, entries);
        }
    }

    pub fn remove(&mut self, id: &str) {
        for span in self.spans(id).into_iter().rev() {
            let blanks = self.entries[span.end..].iter().take_while(|entry| entry.is_blank()).count();
            self.entries.drain(span.start..span.end + blanks);
        }
    }

    fn text(&self) -> String {
        let all: Vec<_> = self.entries.iter().flat_map(|entry| &entry.lines).collect();
        lines::join(&all, &self.old_text)
    }

    /// The file goes if it has no section any more.
    pub fn update(&self) -> FileUpdate {
        let has_sections = self.entries.iter().any(|entry| matches!(entry.content, RepoLine::Header(_)));
        let stays = has_sections || self.path == Path::new(MAIN_FILE);
        FileUpdate { path: self.path.clone(), text: stays.then(|| self.text()) }
    }
}

/// Patterns for the ids of repositories, each with its priority. The first that matches counts.
///
/// `overrides` are settings for one call, such as `epel*.priority=10`.
pub(super) fn priorities(disk: &RepositoryFiles, overrides: &[String]) -> HostResult<Vec<(String, i32)>> {
    let overriding = overrides.iter().rev().filter_map(|setting| {
        let (pattern, priority) = setting.split_once(".priority=")?;
        Some((pattern.to_owned(), priority.trim().parse().ok()?))
    });
    let mut defined = Vec::new();
    for repo in RepoFile::all(disk)?.iter().flat_map(RepoFile::repos) {
        let priority = repo.get("priority").and_then(|priority| priority.parse().ok());
        defined.push((with_wildcards(&repo.id), priority.unwrap_or(DEFAULT_PRIORITY)));
    }
    defined.sort_by_key(|(pattern, _)| pattern.contains('*'));
    Ok(overriding.chain(defined).collect())
}

/// Puts `*` for each of dnf's variables in an id, such as `$releasever` or `${basearch}`.
fn with_wildcards(id: &str) -> String {
    let mut parts = id.split('$');
    let mut pattern = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let after_braces = part.strip_prefix('{').and_then(|rest| rest.split_once('}')).map(|(_, after)| after);
        pattern.push('*');
        pattern += after_braces.unwrap_or_else(|| part.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_'));
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> RepoFile {
        RepoFile::parse(Path::new("a.repo"), text.to_owned())
    }

    #[test]
    fn an_edit_leaves_all_other_lines_alone() {
        let mut file =
            parse("\u{feff}[a]\r\nname = A\r\n;why\r\ngpgkey = file:/1\r\n\tfile:/2?x=y\r\n#off\r\n [b]\r\nname = B");
        let mut repo = file.get("a").unwrap();
        assert_eq!(repo.get("gpgkey"), Some("file:/1\nfile:/2?x=y"));
        repo.set("name", None);
        repo.set("enabled", Some("0"));
        file.put(&repo);
        let expected =
            "\u{feff}[a]\r\n;why\r\ngpgkey = file:/1\r\n\tfile:/2?x=y\r\n#off\r\nenabled=0\r\n [b]\r\nname = B";
        assert_eq!(file.text(), expected);
    }

    #[test]
    fn a_repeated_section_counts_as_one_and_goes_without_the_next_ones_comment() {
        let mut file = parse("[a]\nenabled=1\n\n# About b\n[b]\n[a]\nenabled='0'\nEnabled=1\n");
        assert_eq!(file.get("a").unwrap().get("enabled"), Some("0"));
        file.remove("a");
        assert_eq!(file.text(), "# About b\n[b]\n");
    }

    #[test]
    fn variables_in_an_id_become_wildcards() {
        assert_eq!(with_wildcards("app-$releasever-${basearch}_debug"), "app-*-*_debug");
    }
}
