//! Logging to standard error.

use std::io::IsTerminal;

use anyhow::bail;
use tracing::level_filters::LevelFilter;

/// `level` is one of Salt's names for log levels.
pub fn start(level: &str) -> anyhow::Result<()> {
    let level = match level.to_lowercase().as_str() {
        "quiet" | "off" => LevelFilter::OFF,
        "critical" | "error" => LevelFilter::ERROR,
        "warning" | "warn" => LevelFilter::WARN,
        "info" | "profile" => LevelFilter::INFO,
        "debug" => LevelFilter::DEBUG,
        "trace" | "garbage" | "all" => LevelFilter::TRACE,
        _ => bail!("there is no log level '{level}'; use quiet, error, warning, info, debug or trace"),
    };
    let format = tracing_subscriber::fmt().with_max_level(level).with_target(false).log_internal_errors(false);
    format.with_ansi(std::io::stderr().is_terminal()).with_writer(std::io::stderr).init();
    Ok(())
}
