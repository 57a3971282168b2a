//! Running a script from a temporary file.

use natron_engine::command::{CommandLine, Options, Ran};
use natron_engine::files::Content;
use natron_host::Host;
use natron_host::fs::{Attributes, TemporaryFile};
use natron_model::{CallError, CallResult};

/// Runs `script` with `args`, which no shell reads. Without a `#!` line it is a shell script.
///
/// It is written to `cwd` if that is given, for machines whose temporary folder allows no programs,
/// and keeps the extension of `name`.
pub fn run_script(
    options: &Options,
    host: &Host,
    script: &Content,
    name: &str,
    args: Option<&CommandLine>,
) -> CallResult<Ran> {
    let args = args.map(CommandLine::words).transpose();
    let args = args.map_err(|reason| CallError::failed(format!("The argument 'args' {reason}")))?;
    let start = script.head(host, 4)?;
    let is_program = start.starts_with(b"#!") || start.starts_with(b"\x7fELF");
    let shell = if is_program { None } else { Some(options.shell(host)?.to_string_lossy().into_owned()) };
    let extension = name.rsplit_once('.').map(|(_, extension)| format!(".{extension}"));
    let suffix = extension.filter(|text| !text.contains('/')).unwrap_or_default();
    let file = write_temporary(options, host, script, &suffix)?;
    run_temporary(options, host, shell, file, args.unwrap_or_default())
}

/// Runs `code` by giving its file to an interpreter.
pub fn run_code(
    options: &Options,
    host: &Host,
    interpreter: String,
    code: String,
    args: Vec<String>,
) -> CallResult<Ran> {
    let file = write_temporary(&Options { cwd: None, ..options.clone() }, host, &code.into(), "")?;
    run_temporary(options, host, Some(interpreter), file, args)
}

fn write_temporary(options: &Options, host: &Host, script: &Content, suffix: &str) -> CallResult<TemporaryFile> {
    let owner = options.runas().or(host.runas()).map(|name| host.require_user(name)).transpose()?;
    let attributes = Attributes { uid: owner.map(|user| user.uid), ..Attributes::mode(0o500) };
    let folder = options.cwd.as_ref().map(|_| options.cwd(host)).transpose()?;
    Ok(host.temporary_file(folder.as_deref(), suffix, script.open(host)?, attributes)?)
}

fn run_temporary(
    options: &Options,
    host: &Host,
    interpreter: Option<String>,
    mut file: TemporaryFile,
    args: Vec<String>,
) -> CallResult<Ran> {
    let path = file.to_string_lossy().into_owned();
    let mut words = Vec::new();
    if options.bg {
        // The file has to outlive this job, so a shell removes it afterwards.
        words.extend(["/bin/sh", "-c", r#""$@"; rm -f -- "$0""#, &path].map(str::to_owned));
    }
    words.extend(interpreter.into_iter().chain([path]).chain(args));
    let ran = options.run(host, &CommandLine::Words(words))?;
    file.disable_cleanup(options.bg);
    Ok(ran)
}
