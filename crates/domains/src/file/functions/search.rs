//! The `file` functions that look for text.

use natron_engine::Context;
use natron_host::Command;
use natron_host::fs::stray;
use natron_model::{CallResult, Registry, Rest, Returned, arguments, glob};
use natron_regex::{Flags, Regex};
use natron_value::map;

use super::find::expand_glob;
use super::{not_found, path_of};
use crate::support::text::{FilePattern, searchable};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(contains_regex).add(search).add(grep);
    registry.add(|context, args: Contains| test_text(context, &args.path, |text| Ok(text.contains(args.text.trim()))));
    registry.add(|context, args: ContainsGlob| {
        test_text(context, &args.path, |text| Ok(glob::matches(&args.glob_expr, text)))
    });
}

arguments! {
    /// Whether a file exists and holds some text.
    #[nature(read_only)]
    struct Contains for "file.contains" {
        /// The path.
        path: String,
        /// The text. White space around it is ignored.
        text: String,
    }

    /// Whether a file exists and has a line that a regular expression matches.
    #[nature(read_only)]
    struct ContainsRegex for "file.contains_regex" {
        /// The path.
        path: String,
        /// The regular expression.
        regex: String,
        /// Characters to take off the start of each line first.
        lchar: String = "",
    }

    /// Whether a file exists and a glob matches all of its text.
    #[nature(read_only)]
    struct ContainsGlob for "file.contains_glob" {
        /// The path.
        path: String,
        /// The glob.
        glob_expr: String,
    }

    /// Whether a regular expression matches anywhere in a file.
    #[nature(read_only)]
    struct Search for "file.search" {
        /// The path.
        path: String,
        /// The regular expression.
        pattern: String,
        /// Python's flags, by name or as a number. The default is `MULTILINE`.
        flags: Flags = 8,
        /// Has no effect.
        _bufsize: Option<String>,
        /// Whether a missing file gives `False` instead of an error.
        ignore_if_missing: bool = false,
        /// Adds `MULTILINE` to the flags.
        multiline: bool = false,
    }

    /// Runs `grep`, and gives its `retcode`, `stdout` and `stderr`.
    #[nature(read_only, returns_file_text)]
    struct Grep for "file.grep" {
        /// A path or a glob.
        path: String,
        /// What to look for.
        pattern: String,
        /// Options for `grep`, one in each argument.
        opts: Rest<String>,
    }
}

fn test_text(context: &Context, path: &str, test: impl FnOnce(&str) -> CallResult<bool>) -> CallResult<bool> {
    test_content(context, path, |content| test(&searchable(content)))
}

fn test_content(context: &Context, path: &str, test: impl FnOnce(&[u8]) -> CallResult<bool>) -> CallResult<bool> {
    let path = path_of(context, path);
    Ok(context.host.is_file(&path) && test(&context.host.read_for_edit(path)?.unwrap_or_default())?)
}

fn contains_regex(context: &Context, args: ContainsRegex) -> CallResult<bool> {
    let regex = Regex::new(&args.regex, Flags::NONE)?;
    test_text(context, &args.path, |text| {
        for line in text.split_inclusive('\n') {
            if regex.is_found(line.trim_start_matches(|c| args.lchar.contains(c)))? {
                return Ok(true);
            }
        }
        Ok(false)
    })
}

fn search(context: &Context, args: Search) -> CallResult<bool> {
    if !args.ignore_if_missing && !context.host.exists(path_of(context, &args.path)) {
        return Err(not_found(&args.path));
    }
    let flags = args.flags | Flags::MULTILINE.when(args.multiline);
    let pattern = FilePattern::new(&args.pattern, flags);
    let decode = if pattern.sees_mark() { stray::decode } else { searchable };
    test_content(context, &args.path, |content| pattern.is_found(&decode(content)))
}

fn grep(context: &Context, args: Grep) -> CallResult {
    let mut paths = expand_glob(context, &args.path)?;
    if paths.is_empty() {
        paths.push(path_of(context, &args.path));
    }
    let options = args.opts.0.iter().map(|option| option.trim());
    let command = Command::new("grep").args(options).args(["-e", &args.pattern, "--"]).args(paths);
    let output = context.host.query(&command)?;
    let stdout = output.stdout.trim_end();
    let stderr = output.stderr.trim_end();
    let value = map! { "pid" => output.pid, "retcode" => output.code, "stdout" => stdout, "stderr" => stderr };
    Ok(Returned { value: value.into(), retcode: output.code })
}
