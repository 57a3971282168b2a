//! The command line of `natron-ssh`.

use std::path::PathBuf;

use clap::{Args, Parser};
use natron_frontend::refusals::{HARD_CRASH, Refusal};
use natron_model::Jid;
use natron_model::target::{Target, TargetKind};
use natron_value::{Map, Value, map};

use crate::arguments::{CallArguments, ConfigArguments};
use crate::printer::OutputArguments;

/// The flags of salt-ssh that are refused, with the reasons.
pub const REFUSALS: &[Refusal] = &[
    (
        "--passwd --priv-passwd",
        "every user of this machine can read a command line. Use --askpass, or put it in the roster or the Saltfile",
    ),
    ("-G --grain -P --grain-pcre -R --range --delimiter", "hosts of a roster are targeted by id"),
    ("--key-deploy", "use ssh-copy-id, or run ssh.set_auth_key with --askpass"),
    ("--update-roster", "add the host to the roster yourself"),
    ("--scan-ports --scan-timeout", "there is only the flat roster"),
    ("--pre-flight", "the agent needs nothing installed first; run other scripts with --raw"),
    (
        "--relenv --python2-bin --python3-bin --min-extra-modules --thin-extra-modules --thin-exclude-saltexts",
        "the agent is one executable, and holds no Python",
    ),
    HARD_CRASH,
];

/// Runs a function on hosts that have no minion, over ssh. No master has to run.
///
/// Besides a minion's functions there are `minion.enrol`, which installs a minion, and `pillar.approve`. Exits with 0 if
/// the function succeeded on all hosts, 1 if anything failed or is missing, 2 if no host matched, and 64 after bad usage.
#[derive(Parser)]
#[command(name = "natron-ssh", version, args_override_self = true)]
pub struct Arguments {
    /// The hosts: a glob on their ids in the roster, unless a flag says otherwise, or USER@HOST
    #[arg(required_unless_present = "hosts")]
    target: Option<String>,

    #[command(flatten)]
    pub call: CallArguments,

    #[command(flatten)]
    pub config: ConfigArguments,

    /// The file with defaults for these options. Without it, ./Saltfile or ~/.salt/Saltfile
    #[arg(long, value_name = "FILE", env = "SALT_SALTFILE")]
    pub saltfile: Option<PathBuf>,

    /// FUNCTION is a command for the login shell. It runs without the agent, and without sudo
    #[arg(short, long, visible_alias = "raw-shell")]
    pub raw: bool,

    /// Work on this many hosts at a time (25)
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    max_procs: Option<u16>,

    /// Use this job id
    #[arg(long)]
    pub jid: Option<Jid>,

    /// Say which job is being run
    #[arg(short, long)]
    pub verbose: bool,

    /// Print all results at the end, as one document
    #[arg(short, long)]
    pub r#static: bool,

    /// Print how many hosts ended in each way
    #[arg(long)]
    pub summary: bool,

    /// List the hosts of the roster
    #[arg(short = 'H', long, help_heading = "Targeting")]
    pub hosts: bool,

    /// The kind of roster. There is only flat
    #[arg(long, value_name = "KIND", help_heading = "Targeting")]
    roster: Option<String>,

    /// The roster. Without it, the file `roster` in the config folder
    #[arg(long, value_name = "FILE", help_heading = "Targeting")]
    roster_file: Option<PathBuf>,

    #[command(flatten)]
    kind: KindArguments,

    #[command(flatten)]
    pub login: LoginArguments,

    #[command(flatten)]
    agent: AgentArguments,

    #[command(flatten)]
    pub output: OutputArguments,
}

#[derive(Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Targeting")]
struct KindArguments {
    /// The target is a list of ids, separated by commas
    #[arg(short = 'L', long)]
    list: bool,
    /// The target is a regular expression on ids
    #[arg(short = 'E', long)]
    pcre: bool,
    /// The target is one of ssh_list_nodegroups, or a nodegroup that goes by ids
    #[arg(short = 'N', long)]
    nodegroup: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Login, for hosts whose entry does not say")]
pub struct LoginArguments {
    /// Log in as this user (root)
    #[arg(long)]
    user: Option<String>,
    /// The private key
    #[arg(long = "priv", value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// Ask for the password of the login and of sudo
    #[arg(long)]
    pub askpass: bool,
    /// Offer only the keys that are named, and not all of the ssh agent's
    #[arg(long)]
    identities_only: bool,
    /// Run the job through sudo
    #[arg(long)]
    sudo: bool,
    /// Take a new host's key without a check, and remember it
    #[arg(short, long)]
    ignore_host_keys: bool,
    /// Neither check nor remember host keys
    #[arg(long)]
    no_host_keys: bool,
    /// An option for ssh, as with its -o. May be repeated
    #[arg(long, value_name = "OPTION")]
    ssh_option: Vec<String>,
    /// Forward these ports, as with ssh's -R, separated by commas
    #[arg(long, value_name = "FORWARDS")]
    remote_port_forwards: Option<String>,
    /// Have ssh send no probes
    #[arg(long)]
    disable_keepalive: bool,
    /// ssh's ServerAliveInterval (60)
    #[arg(long, value_name = "SECONDS")]
    keepalive_interval: Option<u32>,
    /// ssh's ServerAliveCountMax (3)
    #[arg(long, value_name = "N")]
    keepalive_count_max: Option<u32>,
}

#[derive(Args)]
#[command(next_help_heading = "Agent")]
struct AgentArguments {
    /// A static natron-minion, to be sent to hosts with its type of CPU. May be repeated
    #[arg(long, value_name = "FILE")]
    agent: Vec<PathBuf>,
    /// Remove the agent's folder afterwards, and with it what undo needs
    #[arg(short, long)]
    wipe: bool,
    /// Use a new folder for the agent, and remove it afterwards
    #[arg(short = 'W', long)]
    rand_thin_dir: bool,
    /// Has no effect: the agent is sent whenever it has changed, and the tree's Python is always synced
    #[arg(short = 't', long = "regen-thin", alias = "thin")]
    _regen_thin: bool,
    /// Has no effect: every job collects the grains
    #[arg(long = "refresh", alias = "refresh-cache")]
    _refresh: bool,
    /// Has no effect: a host fetches the files that it needs
    #[arg(long = "extra-filerefs", value_name = "URLS")]
    _extra_filerefs: Option<String>,
}

impl Arguments {
    pub fn target(&self) -> Target {
        let expression = self.target.as_deref().unwrap_or_default();
        match self.kind {
            KindArguments { list: true, .. } => Target::new(TargetKind::List, expression.replace([' ', '\n'], ",")),
            KindArguments { pcre: true, .. } => Target::new(TargetKind::Pcre, expression),
            KindArguments { nodegroup: true, .. } => Target::new(TargetKind::Nodegroup, expression),
            _ => Target::new(TargetKind::Glob, expression),
        }
    }

    /// The flags that were given, as keys of the master's config.
    pub fn overrides(&self) -> Map {
        let Arguments { login, agent, .. } = self;
        let switch = |is_given: bool| is_given.then_some(true);
        let list = |items: Value| Some(items).filter(Value::is_truthy);
        let mut overrides = map! {
            "roster" => self.roster.clone(),
            "roster_file" => self.roster_file.clone(),
            "ssh_max_procs" => self.max_procs.map(u32::from),
            "ssh_user" => login.user.clone(),
            "ssh_priv" => login.key_file.clone(),
            "ssh_identities_only" => switch(login.identities_only),
            "ssh_sudo" => switch(login.sudo),
            "ignore_host_keys" => switch(login.ignore_host_keys),
            "no_host_keys" => switch(login.no_host_keys),
            "ssh_options" => list(login.ssh_option.clone().into()),
            "ssh_remote_port_forwards" => login.remote_port_forwards.clone(),
            "ssh_keepalive" => login.disable_keepalive.then_some(false),
            "ssh_keepalive_interval" => login.keepalive_interval,
            "ssh_keepalive_count_max" => login.keepalive_count_max,
            "ssh_agent_files" => list(agent.agent.clone().into()),
            "ssh_wipe" => switch(agent.wipe),
            "rand_thin_dir" => switch(agent.rand_thin_dir),
        };
        overrides.retain(|_, value| !value.is_null());
        overrides
    }
}
