//! Taking paths apart as text, by the rules of Python's `os.path`.

use natron_model::{Registry, Rest, SaltUrl, arguments};

use super::Context;

arguments! {
    /// Returns a path up to its last slash.
    #[nature(read_only)]
    struct Dirname for "file.dirname" {
        /// The path.
        path: String,
    }

    /// Returns what follows a path's last slash.
    #[nature(read_only)]
    struct Basename for "file.basename" {
        /// The path.
        path: String,
    }

    /// Joins parts of a path with slashes. An absolute part discards those before it.
    #[nature(read_only)]
    struct Join for "file.join" {
        /// The parts.
        parts: Rest<String>,
    }

    /// Removes `.`, `..` and repeated slashes from a path, without looking at the disk.
    #[nature(read_only)]
    struct Normpath for "file.normpath" {
        /// The path.
        path: String,
    }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|_, Dirname { path }| Ok(dirname(&path).to_owned()))
        .add(|_, Basename { path }| Ok(path.rsplit('/').next().map(str::to_owned)))
        .add(|_, Join { parts }| Ok(join(parts.0.iter().map(String::as_str))))
        .add(|_, Normpath { path }| Ok(normalised(&path)));
}

pub fn dirname(path: &str) -> &str {
    let head = path.trim_end_matches(|c| c != '/');
    Some(head.trim_end_matches('/')).filter(|trimmed| !trimmed.is_empty()).unwrap_or(head)
}

pub fn join<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    parts.into_iter().collect::<std::path::PathBuf>().to_string_lossy().into_owned()
}

pub fn normalised(path: &str) -> String {
    let relative = SaltUrl::normalise(path);
    // POSIX gives exactly two leading slashes a meaning of their own.
    let root = match path.len() - path.trim_start_matches('/').len() {
        0 if relative.is_empty() => return ".".to_owned(),
        0 => return relative,
        2 => "//",
        _ => "/",
    };
    format!("{root}{}", relative.split('/').skip_while(|part| *part == "..").collect::<Vec<_>>().join("/"))
}
