//! Telling whether a call gives the text of a file that not every user can read.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use natron_model::{Call, glob};
use natron_value::{Map, Value};

const OTHERS_READ: u32 = 0o004;
const OTHERS_ENTER: u32 = 0o001;
const STICKY: u32 = 0o1000;

/// What these programs print is the text of a file, whatever a pipeline then does to it.
const PRINTERS: [&str; 4] = ["cat", "head", "tail", "base64"];
/// How much of a file a command's output is looked for in.
const LONGEST_COMPARED: u64 = 1 << 20;

/// Whether `result` is the text of a private file of this machine, which `call` names.
pub fn is_private_text(call: &Call, result: &Value, opts: &Map) -> bool {
    let nature = crate::nature(&call.function);
    let is_reader = nature.returns_file_text;
    let is_command = nature.command.is_some();
    if !is_reader && !is_command || matches!(result, Value::Null | Value::Bool(_) | Value::Int(_)) {
        return false;
    }
    let folder = Path::new(call.kwargs.get_str("cwd").unwrap_or("/"));
    // The cache is closed to others, but holds only copies of the state tree's files.
    let is_cached = |path: &Path| opts.get_str("cachedir").is_some_and(|cache| path.starts_with(cache));
    let arguments = call.args.iter().chain(call.kwargs.values()).flat_map(Value::one_or_many).filter_map(Value::as_str);
    if is_reader && named_path(call).is_some_and(names_many_files) {
        return true;
    }
    let program = arguments.clone().next().and_then(|command| command.split(' ').next()?.rsplit('/').next());
    let prints_it = is_reader || program.is_some_and(|program| PRINTERS.contains(&program));
    let paths = arguments.flat_map(possible_paths).map(|path| folder.join(path));
    paths.filter(|path| !is_cached(path) && is_private(path)).any(|path| prints_it || quotes(result, &path))
}

fn named_path(call: &Call) -> Option<&str> {
    call.kwargs.get_str("path").or_else(|| call.args.first()?.as_str())
}

/// A glob or a folder, as `file.grep` takes them, may cover a private file.
fn names_many_files(path: &str) -> bool {
    path.starts_with('/') && (glob::is_pattern(path) || Path::new(path).is_dir())
}

/// Whether a command's output has a line from the file. Many commands only use a private file, to log in with.
fn quotes(result: &Value, path: &Path) -> bool {
    let output = result.get("stdout").unwrap_or(result).as_str().unwrap_or_default();
    let mut content = Vec::new();
    if File::open(path).and_then(|file| file.take(LONGEST_COMPARED).read_to_end(&mut content)).is_err() {
        return false;
    }
    let content = String::from_utf8_lossy(&content);
    output.lines().map(str::trim).filter(|line| line.len() >= 4).take(100).any(|line| content.contains(line))
}

/// The argument itself, and its words. The first word of a command is the program, whose text is not read.
fn possible_paths(argument: &str) -> impl Iterator<Item = &str> {
    let whole = argument.strip_prefix("file://").unwrap_or(argument);
    let words = argument.split(|c: char| c.is_whitespace() || "\"'`<>|;&()=".contains(c));
    let quoted = argument.split(['"', '\'']).skip(1).step_by(2);
    std::iter::once(whole).chain(words.skip(1)).chain(quoted).filter(|path| !path.is_empty())
}

fn is_private(path: &Path) -> bool {
    let Some(path) = path.canonicalize().ok().filter(|path| path.is_file()) else { return false };
    mode(&path) & OTHERS_READ == 0 || path.ancestors().skip(1).any(is_closed)
}

/// A temporary folder, such as one in `/tmp`, starts out closed, so its mode says nothing of what it holds.
fn is_closed(folder: &Path) -> bool {
    let is_temporary = folder.parent().is_some_and(|parent| mode(parent) & STICKY != 0);
    mode(folder) & OTHERS_ENTER == 0 && !is_temporary
}

fn mode(path: &Path) -> u32 {
    path.metadata().map_or(0, |metadata| metadata.permissions().mode())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_of_many_files_counts_as_private() {
        let is_private = |path: &str| {
            let call = Call::new("file.grep").arg(path).arg("root");
            is_private_text(&call, &Value::from("root:x"), &Map::new())
        };
        assert_eq!(["/etc/passwd", "/etc/*", "/etc"].map(is_private), [false, true, true]);
    }
}
