//! A build's context: the files of a folder that the engine gets, as a tar archive.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::os::unix::fs::FileTypeExt;
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};
use natron_engine::fail;
use natron_host::View;
use natron_model::{CallError, CallResult};

const IGNORE_FILE: &str = ".dockerignore";

/// The name in the archive of a Dockerfile that lies outside the folder.
const OUTER_DOCKERFILE: &str = ".dockerfile.natron";

pub struct BuildContext {
    /// A temporary file without a name.
    pub archive: File,
    pub size: u64,
    /// Its path in the archive.
    pub dockerfile: PathBuf,
}

impl BuildContext {
    /// `dockerfile` is absolute, or relative to the folder.
    pub fn pack(view: &View, folder: &Path, dockerfile: &Path) -> CallResult<BuildContext> {
        let dockerfile = folder.join(dockerfile);
        if !view.is_file(&dockerfile) {
            return fail(format!("{} does not exist", dockerfile.display()));
        }
        let folder = view.real_path(folder)?;
        let dockerfile = view.real_path(dockerfile)?;
        let listed = view.read_text(folder.join(IGNORE_FILE))?.unwrap_or_default();
        let exclusions = Exclusions::parse(&listed)?;
        let inner = dockerfile.strip_prefix(&folder).ok();

        // The engine needs these two, and itself keeps them out of the image if they are excluded.
        let needed: Vec<&Path> = inner.into_iter().chain([Path::new(IGNORE_FILE)]).collect();
        let mut paths = included_paths(view, &folder, &exclusions, &needed)?;
        let mut additions = Vec::new();
        if inner.is_none() {
            paths.retain(|path| path != Path::new(IGNORE_FILE));
            let listed = if listed.is_empty() { IGNORE_FILE } else { &listed };
            additions.push((IGNORE_FILE, format!("{listed}\n{OUTER_DOCKERFILE}\n").into_bytes()));
            additions.push((OUTER_DOCKERFILE, view.read(&dockerfile)?.unwrap_or_default()));
        }
        let (archive, size) = write_archive(&folder, &paths, &additions)
            .map_err(|error| CallError::failed(format!("Cannot pack {}: {error}", folder.display())))?;
        Ok(BuildContext { archive, size, dockerfile: inner.unwrap_or(Path::new(OUTER_DOCKERFILE)).to_owned() })
    }
}

/// Relative to the folder, and each before what it holds. Links are not followed.
fn included_paths(view: &View, folder: &Path, exclusions: &Exclusions, needed: &[&Path]) -> CallResult<Vec<PathBuf>> {
    let mut paths = Vec::new();
    let mut unread = vec![PathBuf::new()];
    while let Some(parent) = unread.pop() {
        for name in view.list_dir(folder.join(&parent))? {
            let path = parent.join(name);
            let is_included = needed.iter().any(|needed| needed.starts_with(&path)) || !exclusions.exclude(&path);
            let is_folder = view.lstat(folder.join(&path))?.is_some_and(|stat| stat.is_dir());
            if is_folder && (is_included || exclusions.have_exceptions()) {
                unread.push(path.clone());
            }
            paths.extend(is_included.then_some(path));
        }
    }
    paths.sort();
    Ok(paths)
}

/// Gives the archive, ready to be read, and its size.
fn write_archive(folder: &Path, paths: &[PathBuf], additions: &[(&str, Vec<u8>)]) -> io::Result<(File, u64)> {
    let mut builder = tar::Builder::new(BufWriter::new(tempfile::tempfile()?));
    builder.follow_symlinks(false);
    builder.sparse(false);
    for path in paths {
        let source = folder.join(path);
        if !source.symlink_metadata()?.file_type().is_socket() {
            builder.append_path_with_name(source, path)?;
        }
    }
    for (name, content) in additions {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o600);
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, name, &content[..])?;
    }
    let mut archive = builder.into_inner()?.into_inner()?;
    let size = archive.stream_position()?;
    archive.rewind()?;
    Ok((archive, size))
}

/// The lines of a `.dockerignore`. The last one that matches a path or a folder above it decides.
struct Exclusions(Vec<Exclusion>);

struct Exclusion {
    pattern: Pattern,
    /// The line begins with `!`.
    is_exception: bool,
}

impl Exclusions {
    fn parse(text: &str) -> CallResult<Exclusions> {
        let mut exclusions = Vec::new();
        for (index, line) in text.trim_start_matches('\u{feff}').lines().map(str::trim).enumerate() {
            let written = as_glob(line.strip_prefix('!').unwrap_or(line).trim());
            if line.starts_with('#') || written.is_empty() {
                continue;
            }
            match Pattern::new(&written) {
                Ok(pattern) => exclusions.push(Exclusion { pattern, is_exception: line.starts_with('!') }),
                Err(error) => return fail(format!("Line {} of {IGNORE_FILE} is no pattern: {}", index + 1, error.msg)),
            }
        }
        Ok(Exclusions(exclusions))
    }

    fn have_exceptions(&self) -> bool {
        self.0.iter().any(|exclusion| exclusion.is_exception)
    }

    fn exclude(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let matches = |exclusion: &&Exclusion| {
            let mut levels = path.ancestors().filter(|level| !level.as_os_str().is_empty());
            levels.any(|level| exclusion.pattern.matches_with(&level.to_string_lossy(), options))
        };
        self.0.iter().rfind(matches).is_some_and(|exclusion| !exclusion.is_exception)
    }
}

/// Respells one of Docker's patterns for the `glob` crate, in which `**` must stand alone and nothing is escaped.
fn as_glob(pattern: &str) -> String {
    let mut parts: Vec<String> = Vec::new();
    for component in Path::new(pattern).components() {
        match component {
            Component::ParentDir => drop(parts.pop()),
            Component::Normal(name) if name == "**" => parts.push("**".to_owned()),
            Component::Normal(name) => {
                let name = name.to_string_lossy();
                parts.extend(name.starts_with("**").then(|| "**".to_owned()));
                parts.push(without_escapes(&name.replace("**", "*").replace("[^", "[!")));
            }
            _ => {}
        }
    }
    parts.join("/")
}

fn without_escapes(name: &str) -> String {
    let mut characters = name.chars();
    let mut respelled = String::new();
    while let Some(character) = characters.next() {
        match character {
            '\\' => respelled.push_str(&Pattern::escape(&String::from_iter(characters.next()))),
            _ => respelled.push(character),
        }
    }
    respelled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_matching_line_decides() {
        let lines =
            "\u{feff}# a\r\n/secret/\r\n*.md\n! README.md\n**.log\n**/tmp\n./x/../v[^1]\n\\*\n!secret/public\nall/**";
        let exclusions = Exclusions::parse(lines).unwrap();
        for path in ["secret", "secret/key", "a.md", "a/b/c.log", "c.log", "a/tmp/b", "tmp", "v2", "*", "all/a/b"] {
            assert!(exclusions.exclude(Path::new(path)), "{path}");
        }
        for path in ["# a", "a/secret", "a/b.md", "README.md", "v1", "secret/public/a", "app"] {
            assert!(!exclusions.exclude(Path::new(path)), "{path}");
        }
        assert!(Exclusions::parse("a\n[b").is_err_and(|error| error.to_string().starts_with("Line 2")));
    }
}
