//! `natron-call`.

use std::mem::ManuallyDrop;
use std::path::PathBuf;

use clap::Parser;
use natron_config::MinionConfig;
use natron_frontend::refusals::{HARD_CRASH, Refusal, SALTFILE};
use natron_minion::{CallOptions, Called};
use natron_model::{Call, MinionId};
use natron_value::{Map, Value, map};

use crate::arguments::{CallArguments, ConfigArguments};
use crate::exit::{Exit, complain};
use crate::output::Form;
use crate::printer::{OutputArguments, Printer};

pub const REFUSALS: &[Refusal] = &[
    ("-m --module-dirs", "put the modules in the tree's _modules"),
    ("--states-dir", "put the state modules in the tree's _states"),
    ("--proxyid", "it has no proxy minions"),
    ("-r --resources --tgt --tgt-type", "it has no managed resources"),
    ("--module-executors --executor-opts", "it has no executors"),
    ("--priv", "it does not change its user; start it with sudo -u"),
    ("--skip-grains", "it always reads the grains"),
    ("--set-metadata", "a call on the minion carries no metadata"),
    ("--no-return-event", "the master's history holds every real state run; other calls are never reported"),
    ("-t --timeout", "it does not wait for a master that is away, or for its key to be accepted"),
    ("--enable-profiling --profiling-path", "they are for Python's profiler"),
    HARD_CRASH,
    SALTFILE,
];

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

    /// Use this master in place of the config's
    #[arg(long, value_name = "HOST")]
    master: Option<String>,

    /// Keep downloads and backups in this folder
    #[arg(long, value_name = "DIR")]
    cachedir: Option<PathBuf>,

    /// Read the grains anew. Natron always does
    #[arg(long = "refresh-grains-cache")]
    _refresh_grains_cache: bool,

    /// Read more arguments from standard input, one on each line
    #[arg(long = "args-stdin")]
    _args_stdin: bool,

    /// Show the job's id, function, arguments and return code with the return
    #[arg(long)]
    metadata: bool,

    /// Show only the states that changed something or failed
    #[arg(long)]
    output_diff: bool,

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

impl Arguments {
    /// The settings that replace those of the config.
    fn overrides(&self) -> std::io::Result<Map> {
        let mut settings: Map = self.master.iter().map(|master| ("master", master)).collect();
        for (key, folders) in [("file_roots", &self.file_root), ("pillar_roots", &self.pillar_root)] {
            if !folders.is_empty() {
                let folders = folders.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
                settings.insert(key, map! { "base" => folders });
            }
        }
        if let Some(id) = &self.id {
            settings.insert("id", id);
        }
        if let Some(folder) = &self.cachedir {
            settings.insert("cachedir", std::path::absolute(folder)?);
        }
        if self.output_diff {
            settings.insert("state_verbose", false);
        }
        Ok(settings)
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let call = match &arguments {
        Arguments { grains: true, .. } => Call::new("grains.items"),
        Arguments { doc: true, call, .. } => call.to_doc_call("sys.doc"),
        Arguments { call, .. } => call.to_call()?,
    };
    let mut config = MinionConfig::load_with(&arguments.config.config_dir, &arguments.overrides()?)?;
    arguments.config.start_logging(&config.common)?;
    config.common.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    config.id = arguments.id.or(config.id);

    let mut printer = Printer::new(&arguments.output, &config.common)?;
    printer.expect(Form::of_function(&call.function).filter(|_| !arguments.metadata));
    let is_masterless = config.is_masterless || config.calls_locally;
    let local = arguments.local || arguments.doc || arguments.grains || is_masterless;
    let names_roots = !arguments.file_root.is_empty() || !arguments.pillar_root.is_empty();
    if names_roots && !local {
        complain("Warning: the master's trees are used. --file-root and --pillar-root count only with --local.");
    }
    config.resolve_addresses(arguments.local || is_masterless)?;
    let returners = natron_config::returner_names(arguments.returners.as_slice());
    let Called { id, jid, result } = natron_minion::call(config, &call, &CallOptions { local, returners })?;
    let retcode = result.retcode;
    let is_state_run = result.is_state_run && !arguments.metadata;
    let mut shown = result.value.into_exposed();
    if arguments.metadata {
        let mut job = map! { "jid" => jid.as_str(), "return" => shown.into_value(), "retcode" => retcode };
        if result.is_state_run {
            job.insert("out", "highstate");
        }
        job.update(&map! { "id" => &id, "fun" => call.function, "fun_args" => arguments.call.arguments });
        shown = Value::from(job).into();
    }
    // The process is about to end, which frees it faster.
    let returns = ManuallyDrop::new([("local".into(), shown)]);
    printer.print_returns(&*returns, is_state_run, retcode != 0)?;
    Ok(match u8::try_from(retcode) {
        Ok(code) if arguments.retcode_passthrough => Exit::Code(code),
        _ => Exit::succeeded_if(retcode == 0),
    })
}
