//! The `file` functions that run `patch` and `sed`.

use natron_engine::command::CommandLine;
use natron_engine::{Context, fail};
use natron_host::fs::Links;
use natron_host::{Command, Output};
use natron_model::{CallError, CallResult, Registry, Returned, arguments};

use super::path_of;
use crate::file::states::patch::shown;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(patch).add(sed).add(sed_contains);
}

arguments! {
    /// Runs `patch`, and gives its `retcode`, `stdout` and `stderr`. By default it keeps no rejects.
    struct Patch for "file.patch" {
        /// The file or folder to patch.
        originalfile: String,
        /// The path of the patch.
        patchfile: String,
        /// Options for `patch`.
        options: CommandLine = "",
        /// Whether only to try it.
        dry_run: bool = false,
    }

    /// Replaces text with `sed`, and gives its `retcode`, `stdout` and `stderr`, or `False` if there is no such file.
    struct Sed for "file.sed" {
        /// The path.
        path: String,
        /// The regular expression.
        before: String,
        /// What replaces its matches.
        after: String,
        /// A regular expression for the lines to work on.
        limit: String = "",
        /// The suffix of a copy of the old file, or `False`.
        backup: Option<String> = ".bak",
        /// Options for `sed`, ending in `-e`.
        options: CommandLine = "-r -e",
        /// The flags of the `s` command.
        flags: String = "g",
        /// Whether the three texts are plain.
        escape_all: bool = false,
        /// Whether to work on the lines that `limit` does not match.
        negate_match: bool = false,
    }

    /// Whether a file exists and `sed` finds a regular expression in it.
    #[nature(read_only)]
    struct SedContains for "file.sed_contains" {
        /// The path.
        path: String,
        /// The regular expression.
        text: String,
        /// A regular expression for the lines to look at.
        limit: String = "",
        /// The flags of the `s` command.
        flags: String = "g",
    }
}

fn words(options: &CommandLine) -> CallResult<Vec<String>> {
    options.words().map_err(|reason| CallError::argument("options", format!("The argument 'options' {reason}")))
}

fn returned(output: &Output) -> Returned {
    Returned { value: shown(output).into(), retcode: output.code }
}

fn patch(context: &Context, args: Patch) -> CallResult {
    let host = &context.host;
    if host.which("patch").is_none() {
        return fail("patch executable not found. Is the distribution's patch package installed?");
    }
    let options = words(&args.options)?;
    let unless_given = |default: &'static str, starts: [&str; 2]| {
        let is_given = options.iter().any(|option| starts.iter().any(|start| option.starts_with(start)));
        (!is_given).then_some(default)
    };
    let target = std::path::absolute(path_of(context, &args.originalfile))?;
    if let Some(refusal) = host.refusal(&target, Links::Follow) {
        return fail(refusal);
    }
    let command = Command::new("patch")
        .args(&options)
        .args(args.dry_run.then_some("--dry-run"))
        .args(unless_given("--forward", ["-N", "--forward"]))
        .args(unless_given("--reject-file=-", ["-r", "--reject-file"]))
        .arg("-i")
        .arg(std::path::absolute(path_of(context, &args.patchfile))?);
    let command = match host.is_dir(&target) {
        true => command.args(unless_given("--strip=0", ["-p", "--strip"])).arg("-d"),
        false => command,
    };
    Ok(returned(&host.run(&command.arg(target))?))
}

/// Makes text fit to stand between the slashes of a command, which it then cannot end.
fn between_slashes(text: &str, is_plain: bool) -> String {
    let mut escaped = String::new();
    let mut follows_backslash = false;
    for character in text.chars() {
        let is_special = matches!(character, '/' | '\n') || (is_plain && r"^.[$()|*+?{\".contains(character));
        if is_special && !follows_backslash {
            escaped.push('\\');
        }
        escaped.push(character);
        follows_backslash = character == '\\' && !follows_backslash && !is_plain;
    }
    escaped.extend(follows_backslash.then_some('\\'));
    escaped
}

fn address(limit: &str, is_plain: bool) -> String {
    if limit.is_empty() { String::new() } else { format!("/{}/ ", between_slashes(limit, is_plain)) }
}

fn sed(context: &Context, args: Sed) -> CallResult {
    let path = path_of(context, &args.path);
    if !context.host.exists(&path) {
        return Ok(false.into());
    }
    if let Some(refusal) = context.host.refusal(&path, Links::Follow) {
        return fail(refusal);
    }
    let address = address(&args.limit, args.escape_all);
    let negation = if args.negate_match { "!" } else { "" };
    let [before, after] = [&args.before, &args.after].map(|text| between_slashes(text, args.escape_all));
    let script = format!("{address}{negation}s/{before}/{after}/{}", args.flags);
    let suffix = args.backup.filter(|suffix| suffix != "False").unwrap_or_default();
    let command = Command::new("sed").arg(format!("-i{suffix}")).args(words(&args.options)?).arg(script);
    Ok(returned(&context.host.run(&command.arg("--").arg(path))?))
}

fn sed_contains(context: &Context, args: SedContains) -> CallResult<bool> {
    let path = path_of(context, &args.path);
    if !context.host.exists(&path) {
        return Ok(false);
    }
    let script = format!("{}s/{}/$/p{}", address(&args.limit, false), between_slashes(&args.text, false), args.flags);
    // The sandbox refuses the flags that write a file or run a command.
    let command = Command::new("sed").args(["--sandbox", "-n", "-r", "-e", &script, "--"]).arg(path);
    Ok(!context.host.query(&command)?.checked()?.is_empty())
}
