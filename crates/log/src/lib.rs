//! Logging to standard error and to a file, in a program and in the processes that it starts from its own executable.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, bail};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

static FOR_HELPERS: OnceLock<String> = OnceLock::new();
static ALLOWS_COLOR: AtomicBool = AtomicBool::new(true);

pub struct LogFile {
    pub path: PathBuf,
    pub level: LevelFilter,
}

/// Reads one of Salt's names for log levels.
pub fn level(name: &str) -> anyhow::Result<LevelFilter> {
    Ok(match name.to_lowercase().as_str() {
        "quiet" | "off" => LevelFilter::OFF,
        "critical" | "error" => LevelFilter::ERROR,
        "warning" | "warn" => LevelFilter::WARN,
        "info" | "profile" => LevelFilter::INFO,
        "debug" => LevelFilter::DEBUG,
        "trace" | "garbage" | "all" => LevelFilter::TRACE,
        _ => bail!("there is no log level '{name}'; use quiet, error, warning, info, debug or trace"),
    })
}

/// For `--no-color`. Call it before logging starts.
pub fn forbid_color() {
    ALLOWS_COLOR.store(false, Ordering::Relaxed);
}

/// A file that is made can be read only by its owner.
pub fn start(console: LevelFilter, file: Option<LogFile>) -> anyhow::Result<()> {
    let mut word = console.to_string();
    let mut to_file = None;
    if let Some(LogFile { path, level }) = file {
        let failed = || format!("cannot write the log file {}", path.display());
        let path = std::path::absolute(&path).with_context(failed)?;
        path.parent().map_or(Ok(()), natron_fs::make_folders).with_context(failed)?;
        let opened = natron_fs::append_private(&path).with_context(failed)?;
        let format = fmt::layer().with_target(false).log_internal_errors(false);
        to_file = Some(format.with_ansi(false).with_writer(opened).with_filter(level));
        word += &format!(",{level},{}", path.display());
    }
    let allows_color = ALLOWS_COLOR.load(Ordering::Relaxed) && std::env::var_os("NO_COLOR").is_none();
    let format = fmt::layer().with_target(false).log_internal_errors(false);
    let format = format.with_ansi(allows_color && std::io::stderr().is_terminal());
    let to_console = format.with_writer(std::io::stderr).with_filter(console);
    tracing_subscriber::registry().with(to_console).with(to_file).init();
    FOR_HELPERS.get_or_init(|| word);
    Ok(())
}

/// The argument with which a helper process logs as this one does.
pub fn argument_for_helper() -> &'static str {
    FOR_HELPERS.get().map_or("off", String::as_str)
}

/// `argument` is from [`argument_for_helper`]. A file that this process cannot open must not cost it its work.
pub fn start_in_helper(argument: &str) -> anyhow::Result<()> {
    let [console, file_level, path] = argument.splitn(3, ',').collect::<Vec<_>>()[..] else {
        return start(level(argument)?, None);
    };
    let console = level(console)?;
    if let Err(error) = start(console, Some(LogFile { path: path.into(), level: level(file_level)? })) {
        start(console, None)?;
        tracing::warn!("{error:#}");
    }
    Ok(())
}
