//! dnf's `*.repo` files.
//!
//! A section keeps its text until it is changed, so editing one leaves the rest of its file as it was.

use std::path::{Path, PathBuf};

use crate::fs::Attributes;
use crate::{Host, HostResult, View};

pub const FOLDER: &str = "/etc/yum.repos.d";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Repo {
    pub id: String,
    /// A value may have several lines.
    pub settings: Vec<(String, String)>,
    pub comments: Vec<String>,
}

impl Repo {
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

    fn read_line(&mut self, line: &str) {
        let continues = line.starts_with([' ', '\t']);
        let line = line.trim();
        if let Some(comment) = line.strip_prefix('#') {
            self.comments.push(comment.trim_start().to_owned());
        } else if line.is_empty() || line.starts_with(';') {
        } else if let Some((_, value)) = self.settings.last_mut().filter(|_| continues) {
            *value += &format!("\n{line}");
        } else if let Some((key, value)) = line.split_once('=') {
            self.set(&key.trim().to_lowercase(), Some(value.trim()));
        }
    }

    fn text(&self) -> String {
        let settings = self.settings.iter().map(|(key, value)| format!("{key}={}\n", value.replace('\n', "\n ")));
        let comments = self.comments.iter().map(|comment| format!("# {comment}\n"));
        format!("[{}]\n{}\n", self.id, settings.chain(comments).collect::<String>())
    }
}

#[derive(Clone, Debug)]
pub struct RepoFile {
    pub path: PathBuf,
    header: String,
    sections: Vec<(Repo, String)>,
}

impl RepoFile {
    pub fn all(view: &View) -> HostResult<Vec<RepoFile>> {
        let paths = view.list_dir(FOLDER)?.into_iter().map(|name| Path::new(FOLDER).join(name));
        let paths = paths.filter(|path| path.extension().is_some_and(|ending| ending == "repo") && view.is_file(path));
        paths.map(|path| RepoFile::read(view, &path)).collect()
    }

    /// The file that defines a repository, or else the one that should.
    pub fn of(view: &View, id: &str) -> HostResult<RepoFile> {
        match RepoFile::all(view)?.into_iter().find(|file| file.get(id).is_some()) {
            Some(file) => Ok(file),
            None => RepoFile::read(view, &Path::new(FOLDER).join(format!("{id}.repo"))),
        }
    }

    fn read(view: &View, path: &Path) -> HostResult<RepoFile> {
        Ok(RepoFile::parse(path, &view.read_text(path)?.unwrap_or_default()))
    }

    fn parse(path: &Path, text: &str) -> RepoFile {
        let mut file = RepoFile { path: path.to_owned(), header: String::new(), sections: Vec::new() };
        for line in text.lines() {
            if let Some((id, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                file.sections.push((Repo { id: id.to_owned(), ..Repo::default() }, format!("{line}\n")));
            } else if let Some((repo, text)) = file.sections.last_mut() {
                repo.read_line(line);
                text.extend([line, "\n"]);
            } else {
                file.header.extend([line, "\n"]);
            }
        }
        file
    }

    pub fn repos(&self) -> impl Iterator<Item = &Repo> {
        self.sections.iter().map(|(repo, _)| repo)
    }

    pub fn get(&self, id: &str) -> Option<&Repo> {
        self.repos().find(|repo| repo.id == id)
    }

    pub fn put(&mut self, repo: Repo) {
        let text = repo.text();
        match self.sections.iter_mut().find(|(known, _)| known.id == repo.id) {
            Some(section) => *section = (repo, text),
            None => self.sections.push((repo, text)),
        }
    }

    pub fn remove(&mut self, id: &str) {
        self.sections.retain(|(repo, _)| repo.id != id);
    }

    fn text(&self) -> String {
        std::iter::once(&self.header).chain(self.sections.iter().map(|(_, text)| text)).map(String::as_str).collect()
    }

    /// Writes the file, or removes it if it defines nothing any more.
    pub fn save(&self, host: &Host) -> HostResult<()> {
        if self.sections.is_empty() {
            host.remove(&self.path).map(drop)
        } else {
            host.write_file(&self.path, self.text().as_bytes(), Attributes::KEEP)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn editing_a_section_leaves_the_others_alone() {
        let text = "# top\r\n[a]\r\nName = A\r\ngpgkey=file:/1\r\n\tfile:/2?x=y\r\n#off\r\n[b]\r\nname  =  B";
        let mut file = RepoFile::parse(Path::new("a.repo"), text);
        let mut repo = file.get("a").unwrap().clone();
        assert_eq!(repo.get("gpgkey"), Some("file:/1\nfile:/2?x=y"));
        repo.set("name", None);
        repo.set("enabled", Some("0"));
        file.put(repo);
        assert_eq!(file.text(), "# top\n[a]\ngpgkey=file:/1\n file:/2?x=y\nenabled=0\n# off\n\n[b]\nname  =  B\n");
    }
}
