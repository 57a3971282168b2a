//! `natron-call`.

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use clap::Parser;
use natron_config::MinionConfig;
use natron_minion::CallOptions;
use natron_model::{Call, MinionId};
use natron_value::map;

use crate::arguments::{CallArguments, ConfigArguments};
use crate::exit::Exit;
use crate::output::Form;
use crate::printer::{OutputArguments, Printer};

/// Runs one function on this machine.
#[derive(Parser)]
#[command(name = "natron-call", version, args_override_self = true)]
pub struct Arguments {
    #[command(flatten)]
    call: CallArguments,

    #[command(flatten)]
    config: ConfigArguments,

    /// Use this machine's own file_roots and pillar_roots, and no master
    #[arg(long)]
    local: bool,

    /// Use this folder as the base environment of file_roots. May be repeated
    #[arg(long, value_name = "DIR")]
    file_root: Vec<PathBuf>,

    /// Use this folder as the base environment of pillar_roots. May be repeated
    #[arg(long, value_name = "DIR")]
    pillar_root: Vec<PathBuf>,

    /// Use this minion id
    #[arg(long)]
    id: Option<MinionId>,

    /// Also give the result to these returners, separated by commas
    #[arg(long = "return", value_name = "RETURNERS")]
    returners: Option<String>,

    /// Show the grains
    #[arg(short, long)]
    grains: bool,

    /// Show the documentation of FUNCTION, or of all functions
    #[arg(short, long, visible_alias = "documentation")]
    doc: bool,

    /// Exit with the function's own code instead of 1
    #[arg(long)]
    retcode_passthrough: bool,

    #[command(flatten)]
    output: OutputArguments,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let call = match &arguments {
        Arguments { grains: true, .. } => Call::new("grains.items"),
        Arguments { doc: true, call, .. } => call.to_doc_call("sys.doc"),
        Arguments { call, .. } => call.to_call()?,
    };
    let mut config = MinionConfig::load(&arguments.config.config_dir)?;
    arguments.config.start_logging(&config.common)?;
    config.common.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    config.id = arguments.id.or(config.id);
    let common = &mut config.common;
    for (folders, key, roots) in [
        (&arguments.file_root, "file_roots", &mut common.file_roots),
        (&arguments.pillar_root, "pillar_roots", &mut common.pillar_roots),
    ] {
        if !folders.is_empty() {
            let folders = folders.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
            common.opts.insert(key, map! { "base" => folders.clone() });
            *roots = vec![("base".to_owned(), folders)];
        }
    }

    let mut printer = Printer::new(&arguments.output, &config.common)?;
    printer.expect(Form::of_function(&call.function));
    let local = arguments.local || arguments.doc || arguments.grains || config.is_masterless;
    let returners = natron_config::returner_names(arguments.returners.as_slice());
    let result = natron_minion::call(config, &call, &CallOptions { local, returners })?;
    let retcode = result.retcode;
    let is_state_run = result.is_state_run;
    // The process is about to end, which frees it faster.
    let returns = ManuallyDrop::new([("local".into(), result.value.into_exposed())]);
    printer.print_returns(&*returns, is_state_run, retcode != 0)?;
    Ok(match u8::try_from(retcode) {
        Ok(code) if arguments.retcode_passthrough => Exit::Code(code),
        _ => Exit::succeeded_if(retcode == 0),
    })
}
