//! The arguments that several programs share.

use std::path::PathBuf;

use clap::{Args, Parser};
use natron_config::{Common, DEFAULT_DIR};
use natron_model::spelling::Typed;
use natron_model::{Call, Signature};
use natron_value::{Value, yaml};

use crate::exit::BadUsage;

/// Parses the command line, or exits: with 0 after `--help`, and with 64 after a mistake.
pub fn parse<P: Parser>(arguments: Vec<std::ffi::OsString>) -> P {
    P::try_parse_from(arguments).unwrap_or_else(|error| {
        let _ = error.print();
        std::process::exit(if error.use_stderr() { 64 } else { 0 })
    })
}

#[derive(Args)]
pub struct ConfigArguments {
    /// The folder with the config files
    #[arg(short, long, value_name = "DIR", env = "SALT_CONFIG_DIR", default_value = DEFAULT_DIR)]
    pub config_dir: PathBuf,

    /// How much to log: quiet, error, warning, info, debug or trace
    #[arg(short, long, value_name = "LEVEL")]
    pub log_level: Option<String>,
}

impl ConfigArguments {
    pub fn start_logging(&self, config: &Common) -> anyhow::Result<()> {
        crate::logging::start(self.log_level.as_ref().unwrap_or(&config.log_level))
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
        let mut call = Call::new(function);
        let mut typed = Typed::default();
        for argument in &self.arguments {
            let Some((name, text)) = yaml::split_keyword(argument) else {
                typed.positional(call.args.len(), argument);
                call.args.push(yaml::load_argument(argument));
                continue;
            };
            let stays_text = self.no_parse.iter().any(|listed| listed == name);
            let value = if stays_text { Value::from(text) } else { yaml::load_argument(text) };
            typed.named(name, text);
            if call.kwargs.insert(name, value).is_some() {
                return Err(BadUsage(format!("the argument '{name}' is given twice")));
            }
        }
        typed.restore(&mut call, signatures_for);
        Ok(call)
    }
}
