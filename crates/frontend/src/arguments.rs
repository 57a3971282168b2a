//! The arguments that several programs share.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::error::ErrorKind;
use clap::{Args, Parser};
use natron_config::{Common, DEFAULT_DIR};
use natron_log::LogFile;
use natron_model::spelling::read_call;
use natron_model::{Call, Signature};
use natron_value::{Map, Value};

use crate::exit::{BadUsage, complain};
use crate::refusals::{self, Refusal};
use crate::version;

/// Parses the command line, or exits: with 0 after `--help`, and with 64 after a mistake.
pub fn parse<P: Parser>(arguments: Vec<OsString>) -> P {
    parse_refusing(arguments, &[])
}

/// Like [`parse`], for a program whose namesake in Salt has flags that it lacks.
pub fn parse_refusing<P: Parser>(arguments: Vec<OsString>, refusals: &[Refusal]) -> P {
    let mut command = version::with_flags(P::command());
    let parsed = command.try_get_matches_from_mut(&arguments).and_then(|matches| {
        if matches.try_get_one("no_color").is_ok_and(|given| given == Some(&true)) {
            natron_log::forbid_color();
        }
        P::from_arg_matches(&matches)
    });
    parsed.unwrap_or_else(|error| {
        if error.kind() == ErrorKind::DisplayVersion {
            let _ = writeln!(std::io::stdout(), "{}", version::text(command.get_name(), &arguments));
        } else if let Some(refusal) = refusals::explain(&error, refusals) {
            complain(&format!("ERROR: {refusal}"));
        } else {
            let _ = error.print();
        }
        std::process::exit(if error.use_stderr() { 64 } else { 0 })
    })
}

/// Adds the lines of standard input to a command line that has `--args-stdin`.
pub fn with_piped_arguments(mut arguments: Vec<OsString>) -> anyhow::Result<Vec<OsString>> {
    if arguments.iter().take_while(|word| *word != "--").any(|word| word == "--args-stdin") {
        let text = std::io::read_to_string(std::io::stdin()).context("cannot read the arguments of --args-stdin")?;
        let lines = text.trim_start_matches('\u{feff}').lines();
        arguments.extend(lines.filter(|line| !line.is_empty()).map(OsString::from));
    }
    Ok(arguments)
}

#[derive(Args)]
pub struct ConfigArguments {
    /// The folder with the config files
    #[arg(short, long, value_name = "DIR", env = "SALT_CONFIG_DIR", default_value = DEFAULT_DIR)]
    pub config_dir: PathBuf,

    /// How much to log: quiet, error, warning, info, debug or trace
    #[arg(short, long, value_name = "LEVEL")]
    pub log_level: Option<String>,

    /// Also log to this file
    #[arg(long, value_name = "FILE", value_parser = log_path)]
    log_file: Option<PathBuf>,

    /// How much to log to that file, or without --log-file to the config's log_file
    #[arg(long, value_name = "LEVEL")]
    log_file_level: Option<String>,
}

fn log_path(text: &str) -> Result<PathBuf, &'static str> {
    if text.contains("://") { Err("Natron logs to files, and not to syslog's addresses") } else { Ok(text.into()) }
}

impl ConfigArguments {
    pub fn start_logging(&self, config: &Common) -> anyhow::Result<()> {
        let level = |given: &Option<String>| natron_log::level(given.as_ref().unwrap_or(&config.log_level));
        let path = match (&self.log_file, &self.log_file_level) {
            (None, Some(name)) if !name.eq_ignore_ascii_case("quiet") => {
                let configured = log_path(config.opts.get_str("log_file").unwrap_or_default());
                Some(configured.map_err(|reason| anyhow::anyhow!("'log_file' cannot be used: {reason}"))?)
            }
            (given, _) => given.clone(),
        };
        let file = path.map(|path| level(&self.log_file_level).map(|level| LogFile { path, level }));
        natron_log::start(level(&self.log_level)?, file.transpose()?)
    }
}

/// The arguments of `natron-master` and `natron-minion`.
#[derive(Args)]
pub struct DaemonArguments {
    #[command(flatten)]
    pub config: ConfigArguments,

    /// Use this in place of the config's user
    #[arg(short, long)]
    user: Option<String>,

    /// Run in one process, which nothing but the service manager restarts. Natron always does
    #[arg(long = "disable-keepalive")]
    _disable_keepalive: bool,
}

impl DaemonArguments {
    pub const REFUSALS: &[Refusal] = &[
        ("-d --daemon --pid-file", "it stays in the foreground; use its systemd unit, or start it with `setsid -f`"),
        refusals::SALTFILE,
    ];

    /// The settings that replace those of the config.
    pub fn overrides(&self) -> Map {
        self.user.iter().map(|user| ("user", user)).collect()
    }
}

#[derive(Args)]
pub struct CallArguments {
    /// The function, such as test.ping
    #[arg(value_name = "FUNCTION")]
    pub function: Option<String>,

    /// Its arguments, as VALUE or NAME=VALUE. Values are YAML, unless the function takes text
    #[arg(value_name = "ARGUMENT", allow_negative_numbers = true)]
    pub arguments: Vec<String>,

    /// Keyword arguments whose values stay text, separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub no_parse: Vec<String>,
}

impl CallArguments {
    /// A call of `documenter` about the named function.
    pub fn to_doc_call(&self, documenter: &str) -> Call {
        Call { args: self.function.iter().map(Value::from).collect(), ..Call::new(documenter) }
    }

    /// A call of one of the minion's functions.
    pub fn to_call(&self) -> Result<Call, BadUsage> {
        self.read(natron_catalogue::signatures_for)
    }

    /// A call of one of the functions that `signatures_for` knows.
    pub fn read(&self, signatures_for: fn(&Call) -> Vec<&'static Signature>) -> Result<Call, BadUsage> {
        let function =
            self.function.as_ref().ok_or_else(|| BadUsage("no function was given; see --help".to_owned()))?;
        read_call(function, &self.arguments, &self.no_parse, signatures_for).map_err(BadUsage)
    }
}
