//! Telling whether a call gives the text of a file that not every user can read.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use natron_model::Call;
use natron_value::{Map, Value};

const OTHERS_READ: u32 = 0o004;
const OTHERS_ENTER: u32 = 0o001;
const STICKY: u32 = 0o1000;

/// The functions that can return a file's text, by the start of their names.
const READERS: [&str; 9] = [
    "cmd.exec_code",
    "cmd.run",
    "cmd.script",
    "cmd.shell",
    "cp.get_file_str",
    "cp.get_url",
    "file.grep",
    "hashutil.base64_encodefile",
    "ini.get_",
];

/// Whether `call` reads a private file of this machine. For a command, that is any file which it names.
pub fn is_read_by(call: &Call, opts: &Map) -> bool {
    let function = call.function.as_str();
    if function != "file.read" && !READERS.iter().any(|start| function.starts_with(start)) {
        return false;
    }
    let folder = Path::new(call.kwargs.get_str("cwd").unwrap_or("/"));
    // The cache is closed to others, but holds only copies of the state tree's files.
    let is_cached = |path: &Path| opts.get_str("cachedir").is_some_and(|cache| path.starts_with(cache));
    let arguments = call.args.iter().chain(call.kwargs.values()).flat_map(Value::one_or_many);
    let mut paths = arguments.filter_map(Value::as_str).flat_map(possible_paths).map(|path| folder.join(path));
    paths.any(|path| !is_cached(&path) && is_private(&path))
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
