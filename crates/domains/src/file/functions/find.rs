//! `file.find`, and globs over the machine's files.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use natron_engine::Context;
use natron_engine::command::CommandLine;
use natron_host::fs::{Entry, FileKind, HashAlgorithm};
use natron_host::{Command, Host, HostError, HostResult, View};
use natron_model::{CallError, CallResult, Registry, arguments, glob};
use natron_regex::{Flags, Regex};
use natron_value::Value;
use nix::errno::Errno;

use super::{Account, path_of};
use crate::support::text::searchable;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(find).add(|context, args: PathExistsGlob| Ok(!expand_glob(context, &args.path)?.is_empty()));
    registry.add(|context, args: ListFiles| {
        let top = path_of(context, &args.directory);
        let below = context.host.walk(&top, usize::MAX)?.into_iter().map(|entry| entry.path);
        Ok(Value::from_iter([top].into_iter().chain(below)))
    });
}

arguments! {
    /// A folder and every path under it.
    #[nature(read_only)]
    struct ListFiles for "file.list_files" {
        /// The folder.
        directory: String,
    }

    /// Whether any path matches a glob.
    #[nature(read_only)]
    struct PathExistsGlob for "file.path_exists_glob" {
        /// The glob.
        path: String,
    }

    /// Lists the paths at and under a folder that meet every criterion, sorted.
    struct Find for "file.find" {
        /// Where to start: a path or a glob.
        path: String,
        /// A glob for the name.
        name: Option<String>,
        /// The same, ignoring case.
        iname: Option<String>,
        /// A regular expression that the name starts with.
        regex: Option<String>,
        /// The same, ignoring case.
        iregex: Option<String>,
        /// Any of the letters `f` (file), `d` (folder), `b`, `c`, `p` and `s`. A link counts as what it leads to,
        /// and as `l` only if that is missing.
        r#type: Option<String>,
        /// Owners, separated by commas.
        owner: Option<String>,
        /// Groups, separated by commas.
        group: Option<String>,
        /// `10m` exactly, `+10m` at least or `-10m` at most, in b, k, m, g or t.
        size: Option<String>,
        /// `1w2d3h4m5s`: changed at least that long ago, or with a leading `-` within that time. A bare number is days.
        mtime: Option<String>,
        /// A regular expression that a line of the file matches.
        grep: Option<String>,
        /// How many levels to go down at most.
        maxdepth: Option<usize>,
        /// How many levels to go down before anything counts.
        mindepth: usize = 0,
        /// What to give for each match: any of path, name, size, type, mode, mtime, user, group and md5.
        print: String = "path",
        /// Removes the matches of these types, given as for `type`, and lists them.
        delete: Option<String>,
        /// A command to run for each match, with `{}` for its path. Gives each command line with its output.
        exec: Option<CommandLine>,
    }
}

/// The existing paths that a shell would expand a pattern to.
pub fn expand_glob(context: &Context, pattern: &str) -> CallResult<Vec<PathBuf>> {
    let mut paths = vec![PathBuf::new()];
    for part in &path_of(context, pattern) {
        let pattern = part.to_string_lossy();
        let is_match =
            |name: &str| (!name.starts_with('.') || pattern.starts_with('.')) && glob::matches(&pattern, name);
        for folder in std::mem::take(&mut paths) {
            if !glob::is_pattern(&pattern) {
                paths.push(folder.join(part));
                continue;
            }
            let names = unless_circular(context.host.list_dir(Path::new(".").join(&folder)))?.into_iter();
            paths.extend(names.filter(|name| is_match(&name.to_string_lossy())).map(|name| folder.join(name)));
        }
    }
    let mut existing = Vec::new();
    for path in paths {
        if unless_circular(context.host.lstat(&path))?.is_some() {
            existing.push(path);
        }
    }
    Ok(existing)
}

/// Treats a loop of symbolic links like a link that leads nowhere.
fn unless_circular<T: Default>(found: HostResult<T>) -> HostResult<T> {
    match found {
        Err(HostError::Io { source, .. }) if source.raw_os_error() == Some(Errno::ELOOP as i32) => Ok(T::default()),
        other => other,
    }
}

type Criterion<'a> = Box<dyn Fn(&Entry) -> CallResult<bool> + 'a>;

fn find(context: &Context, args: Find) -> CallResult<Vec<Value>> {
    let host = &context.host;
    let criteria = args.criteria(host)?;
    let mut found = Vec::new();
    for top in expand_glob(context, &args.path)? {
        let itself = host.lstat(&top)?.map(|stat| Entry { path: top.clone(), stat, depth: 0 });
        for entry in itself.into_iter().chain(host.walk(&top, args.maxdepth.unwrap_or(usize::MAX))?) {
            let entry = followed(host, entry);
            if entry.depth >= args.mindepth && meets_all(&criteria, &entry)? {
                found.push(entry);
            }
        }
    }
    found.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    let words = args.exec.as_ref().map(CommandLine::words).transpose();
    let words =
        words.map_err(|reason| CallError::argument("exec", format!("file.find: the argument 'exec' {reason}")))?;
    let describe_or_run = |entry: &Entry| match &words {
        Some(words) => execute(host, words, &entry.path),
        None => describe(host, entry, &args.print),
    };
    let described = found.iter().map(describe_or_run).collect::<CallResult<_>>()?;
    if args.delete.is_some() {
        for entry in &found {
            host.remove(&entry.path)?;
        }
    }
    Ok(described)
}

/// The path goes in after the command is split, so that no name can add an argument.
fn execute(host: &Host, words: &[String], path: &Path) -> CallResult<Value> {
    let with_path = |word: &String| word.split("{}").map(OsStr::new).collect::<Vec<_>>().join(path.as_os_str());
    let words: Vec<OsString> = words.iter().map(with_path).collect();
    let (program, arguments) = words.split_first().ok_or_else(|| invalid("command", ""))?;
    let output = host.run(&Command::new(program).args(arguments))?;
    Ok(format!("{}:\n{}\n", words.join(OsStr::new(" ")).display(), output.stdout).into())
}

fn meets_all(criteria: &[Criterion<'_>], entry: &Entry) -> CallResult<bool> {
    for criterion in criteria {
        if !criterion(entry)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A link is judged and described by what it leads to, if there is anything. Deleting it removes only the link.
fn followed(view: &View, entry: Entry) -> Entry {
    let target = if entry.stat.is_symlink() { view.stat(&entry.path).ok().flatten() } else { None };
    Entry { stat: target.unwrap_or(entry.stat), ..entry }
}

impl Find {
    fn criteria<'a>(&'a self, view: &'a View) -> CallResult<Vec<Criterion<'a>>> {
        let mut all: Vec<Criterion<'a>> = Vec::new();
        if let Some(pattern) = &self.name {
            all.push(Box::new(move |entry| Ok(glob::matches(pattern, &name_of(entry)))));
        }
        if let Some(pattern) = self.iname.as_deref().map(str::to_lowercase) {
            all.push(Box::new(move |entry| Ok(glob::matches(&pattern, &name_of(entry).to_lowercase()))));
        }
        for (pattern, flags) in [(&self.regex, Flags::NONE), (&self.iregex, Flags::IGNORECASE)] {
            if let Some(regex) = pattern.as_deref().map(|pattern| Regex::new(pattern, flags)).transpose()? {
                all.push(Box::new(move |entry| Ok(regex.is_at_start(&name_of(entry))?)));
            }
        }
        for letters in self.r#type.iter().chain(&self.delete) {
            if !letters.chars().all(|letter| "abcdflps, ".contains(letter)) {
                return Err(invalid("file type", letters));
            }
            all.push(Box::new(move |entry| Ok(letters.contains(['a', type_letter(entry.stat.kind)]))));
        }
        if let Some(uids) = ids(self.owner.as_deref(), |user| user.uid(view))? {
            all.push(Box::new(move |entry| Ok(uids.contains(&entry.stat.uid))));
        }
        if let Some(gids) = ids(self.group.as_deref(), |group| group.gid(view))? {
            all.push(Box::new(move |entry| Ok(gids.contains(&entry.stat.gid))));
        }
        if let Some(written) = &self.size {
            let sizes = size_range(written).ok_or_else(|| invalid("size", written))?;
            all.push(Box::new(move |entry| Ok(sizes.contains(&(entry.stat.size as f64)))));
        }
        if let Some(written) = &self.mtime {
            let age =
                seconds(written.trim_start_matches(['+', '-'])).ok_or_else(|| invalid("time interval", written))?;
            let limit = jiff::Timestamp::now().as_second() as f64 - age;
            all.push(Box::new(move |entry| Ok((entry.stat.mtime >= limit) == written.starts_with('-'))));
        }
        if let Some(regex) = self.grep.as_deref().map(|pattern| Regex::new(pattern, Flags::MULTILINE)).transpose()? {
            all.push(Box::new(move |entry| {
                if !entry.stat.is_file() {
                    return Ok(false);
                }
                let content = view.read(&entry.path)?.unwrap_or_default();
                Ok(regex.is_found(&searchable(&content))?)
            }));
        }
        Ok(all)
    }
}

fn invalid(what: &str, written: &str) -> CallError {
    CallError::arguments(format!("file.find: invalid {what} '{written}'"))
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ']).filter(|word| !word.is_empty())
}

fn ids(names: Option<&str>, id_of: impl Fn(Account) -> Option<u32>) -> CallResult<Option<Vec<u32>>> {
    let id = |name: &str| id_of(Account::Name(name.to_owned())).ok_or_else(|| invalid("account", name));
    names.map(|names| words(names).map(id).collect()).transpose()
}

fn size_range(written: &str) -> Option<std::ops::RangeInclusive<f64>> {
    let unsigned = written.trim_start_matches(['+', '-']).to_lowercase();
    let (number, unit) = unsigned.split_at(unsigned.find(char::is_alphabetic).unwrap_or(unsigned.len()));
    let power = ["b", "k", "m", "g", "t"].iter().position(|known| unit.is_empty() || *known == unit)?;
    let unit = 1024_f64.powi(power as i32);
    let size = number.parse::<f64>().ok()? * unit;
    Some(match written.chars().next()? {
        '+' => size..=f64::INFINITY,
        '-' => 0.0..=size,
        _ => size..=size + unit - 1.0,
    })
}

fn seconds(interval: &str) -> Option<f64> {
    const UNITS: [(char, f64); 5] = [('w', 604_800.0), ('d', 86_400.0), ('h', 3600.0), ('m', 60.0), ('s', 1.0)];
    let part = |part: &str| {
        let with_unit = UNITS.iter().find_map(|(letter, length)| Some((part.strip_suffix(*letter)?, *length)));
        let (number, length) = with_unit.unwrap_or((part, 86_400.0));
        Some(number.trim().parse::<f64>().ok()? * length)
    };
    interval.trim().split_inclusive(char::is_alphabetic).map(part).sum()
}

fn name_of(entry: &Entry) -> String {
    entry.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn type_letter(kind: FileKind) -> char {
    match kind {
        FileKind::File => 'f',
        FileKind::Directory => 'd',
        FileKind::Symlink => 'l',
        FileKind::CharDevice => 'c',
        FileKind::BlockDevice => 'b',
        FileKind::Pipe => 'p',
        FileKind::Socket => 's',
    }
}

fn describe(view: &View, entry: &Entry, fields: &str) -> CallResult<Value> {
    let Entry { path, stat, .. } = entry;
    let field = |field| {
        Ok(match field {
            "path" => Value::from(path.as_path()),
            "name" => name_of(entry).into(),
            "size" => stat.size.into(),
            "type" => type_letter(stat.kind).to_string().into(),
            "mode" => stat.mode.into(),
            "mtime" => (stat.mtime as i64).into(),
            "user" => Account::of_uid(view, stat.uid).into(),
            "group" => Account::of_gid(view, stat.gid).into(),
            "md5" if stat.is_file() => view.checksum(path, HashAlgorithm::Md5)?.hex.into(),
            "md5" => "".into(),
            other => return Err(invalid("field to print", other)),
        })
    };
    let mut values = words(fields).map(field).collect::<CallResult<Vec<_>>>()?;
    Ok(if values.len() == 1 { values.remove(0) } else { values.into() })
}
