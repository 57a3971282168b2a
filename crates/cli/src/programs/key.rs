//! `natron-key`.

use clap::{Args, Parser};
use natron_bus::PublicKey;
use natron_bus::client::{KeyAction, KeyEntry};
use natron_bus::query::Keys;
use natron_config::MasterConfig;
use natron_frontend::refusals::{HARD_CRASH, Refusal, SALTFILE};
use natron_model::KeyState::{self, Accepted, Denied, Pending, Rejected};
use natron_model::glob;
use natron_value::{Map, Value, map};

use crate::arguments::ConfigArguments;
use crate::exit::{BadUsage, Exit, complain};
use crate::master_socket::{self, NotRunning};
use crate::printer::{OutputArguments, Printer};

/// Each state's heading, its name in data, and its colour.
const SECTIONS: [(KeyState, &str, &str, &str); 4] = [
    (Accepted, "Accepted Keys:", "minions", "0;32"),
    (Denied, "Denied Keys:", "minions_denied", "0;35"),
    (Pending, "Unaccepted Keys:", "minions_pre", "0;31"),
    (Rejected, "Rejected Keys:", "minions_rejected", "0;34"),
];
const ALL: [KeyState; 4] = [Accepted, Denied, Pending, Rejected];

pub const REFUSALS: &[Refusal] = &[
    ("-u --user", "it acts as the user of the master's config by itself"),
    ("--rotate-aes-key", "minions share no session key, and a deleted key's connection ends at once"),
    ("--preserve-minions", "what the master knows of a minion goes with its key"),
    (
        "--auth --eauth --external-auth -T --make-token --username --password",
        "it is for root and the master's user; others manage keys through the API's wheel client",
    ),
    (
        "--gen-keys --gen-keys-dir --keysize",
        "a minion makes its own key; see the manual for ways to accept it unattended",
    ),
    (
        "--gen-signature --priv --signature-path --pub --auto-create",
        "a minion checks its master's key by `master_finger`, and not by a signature",
    ),
    HARD_CRASH,
    SALTFILE,
];

/// Lists, accepts, rejects and deletes minions' keys. It works whether or not the master is running.
#[derive(Parser)]
#[command(name = "natron-key", version, mut_arg("log_level", |level| level.short(None)))]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,

    /// Do not ask before changing keys
    #[arg(short, long)]
    yes: bool,

    /// Show nothing but errors. To change keys with it, also give --yes
    #[arg(short, long)]
    quiet: bool,

    /// Also accept rejected keys, and reject accepted ones
    #[arg(long)]
    include_all: bool,

    /// Also accept rejected keys
    #[arg(long)]
    include_rejected: bool,

    /// Also reject accepted keys
    #[arg(long)]
    include_accepted: bool,

    /// Also accept or reject denied keys, in place of the key that holds the id
    #[arg(long)]
    include_denied: bool,

    /// Salt's documentation says `-F master`
    #[arg(hide = true, requires = "finger_all", value_parser = ["master"])]
    _master: Option<String>,

    #[command(flatten)]
    action: Action,

    #[command(flatten)]
    output: OutputArguments,
}

#[derive(Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Actions")]
struct Action {
    /// List all keys. This is the default
    #[arg(short = 'L', long)]
    list_all: bool,
    /// List the keys that are accepted, unaccepted, rejected or denied
    #[arg(short, long, value_name = "STATE", value_parser = states_named)]
    list: Option<&'static [KeyState]>,
    /// Accept the unaccepted keys that match
    #[arg(short, long, value_name = "GLOB")]
    accept: Option<String>,
    /// Accept all unaccepted keys
    #[arg(short = 'A', long)]
    accept_all: bool,
    /// Reject the unaccepted keys that match
    #[arg(short, long, value_name = "GLOB")]
    reject: Option<String>,
    /// Reject all unaccepted keys
    #[arg(short = 'R', long)]
    reject_all: bool,
    /// Delete the keys that match, and drop their connections
    #[arg(short, long, value_name = "GLOB")]
    delete: Option<String>,
    /// Delete all keys
    #[arg(short = 'D', long)]
    delete_all: bool,
    /// Show the public keys that match
    #[arg(short, long, value_name = "GLOB")]
    print: Option<String>,
    /// Show all public keys, and the master's
    #[arg(short = 'P', long)]
    print_all: bool,
    /// Show the fingerprints of the keys that match
    #[arg(short, long, value_name = "GLOB")]
    finger: Option<String>,
    /// Show all fingerprints, and the master's
    #[arg(short = 'F', long)]
    finger_all: bool,
}

fn states_named(name: &str) -> Result<&'static [KeyState], String> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    Ok(match name {
        "all" => &ALL,
        _ if starts(&["acc"]) => &[Accepted],
        _ if starts(&["pre", "un"]) => &[Pending],
        _ if starts(&["rej"]) => &[Rejected],
        _ if starts(&["den"]) => &[Denied],
        _ => return Err("use accepted, unaccepted, rejected, denied or all".to_owned()),
    })
}

pub fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let config = MasterConfig::load(&arguments.config.config_dir)?;
    arguments.config.start_logging(&config.common)?;
    let mut printer = Printer::new(&arguments.output, &config.common)?;
    if arguments.quiet {
        printer.discard_all();
    }
    let mut keys = ask(&config, Keys::List)?;
    let action = &arguments.action;
    let pattern = |one: &Option<String>, all: bool| one.clone().or(all.then(|| "*".to_owned()));
    for (change, pattern) in [
        (KeyAction::Accept, pattern(&action.accept, action.accept_all)),
        (KeyAction::Reject, pattern(&action.reject, action.reject_all)),
        (KeyAction::Delete, pattern(&action.delete, action.delete_all)),
    ] {
        if let Some(pattern) = pattern {
            if arguments.quiet && !arguments.yes {
                return Err(BadUsage("--quiet would hide the question; give --yes as well".to_owned()).into());
            }
            return change_keys(&arguments, &config, &mut printer, change, &pattern, keys);
        }
    }
    let to_print = pattern(&action.print, action.print_all);
    let describe: fn(PublicKey) -> String =
        if to_print.is_some() { PublicKey::to_pem } else { |key| key.fingerprint() };
    let Some(pattern) = to_print.or(pattern(&action.finger, action.finger_all)) else {
        list(&mut printer, &keys, action.list.unwrap_or(&ALL))?;
        return Ok(Exit::Succeeded);
    };
    keys.retain(|key| is_named(&pattern, key));
    let own = glob::matches(&pattern, "master.pub").then(|| natron_master::public_key(&config)).transpose()?;
    if keys.is_empty() && own.is_none() {
        complain(&format!("The key glob '{pattern}' does not match any keys."));
        return Ok(Exit::NoTargetMatched);
    }
    describe_keys(&mut printer, &keys, own, describe).map(|()| Exit::Succeeded)
}

pub fn ask(config: &MasterConfig, query: Keys) -> anyhow::Result<Vec<KeyEntry>> {
    match master_socket::send(config, query.clone()) {
        Err(error) if error.is::<NotRunning>() => {
            // If this fails, a master that was just starting may hold the store by now.
            master_socket::answer_offline(config.clone(), query.clone())
                .or_else(|error| master_socket::send(config, query).map_err(|_| error)?.expect())
        }
        replies => replies?.expect(),
    }
}

fn is_named(patterns: &str, key: &KeyEntry) -> bool {
    patterns == key.id.as_str() || patterns.split(',').any(|pattern| glob::matches(pattern, key.id.as_str()))
}

fn change_keys(
    arguments: &Arguments,
    config: &MasterConfig,
    printer: &mut Printer,
    action: KeyAction,
    pattern: &str,
    mut keys: Vec<KeyEntry>,
) -> anyhow::Result<Exit> {
    let (verb, opposite) = match action {
        KeyAction::Accept => ("accepted", Some(Rejected)),
        KeyAction::Reject => ("rejected", Some(Accepted)),
        KeyAction::Delete => ("deleted", None),
    };
    let is_eligible = |state| match state {
        _ if opposite.is_none() => true,
        Pending => true,
        Denied => arguments.include_denied,
        _ if Some(state) != opposite => false,
        Accepted => arguments.include_all || arguments.include_accepted,
        Rejected => arguments.include_all || arguments.include_rejected,
    };
    keys.retain(|key| is_eligible(key.state) && is_named(pattern, key));
    if keys.is_empty() {
        let kind = if opposite.is_some() { "unaccepted keys" } else { "keys" };
        complain(&format!("The key glob '{pattern}' does not match any {kind}."));
        return Ok(Exit::NoTargetMatched);
    }

    let is_prose = printer.chosen().is_none();
    if is_prose || !arguments.yes {
        printer.write(&format!("The following keys are going to be {verb}:\n"))?;
        list(printer, &keys, &states_of(&keys))?;
    }
    if !arguments.yes && !confirm(printer, action != KeyAction::Delete)? {
        complain("No key was changed.");
        return Ok(Exit::Failed);
    }
    let changed = ask(config, Keys::Change(action, keys.clone()))?;
    if is_prose {
        changed.iter().try_for_each(|key| printer.write(&format!("Key for minion {} {verb}.\n", key.id)))?;
    } else {
        printer.print(&map! { verb => changed.iter().map(|key| &key.id).collect::<Value>() }.into(), false, false)?;
    }
    if changed.len() < keys.len() {
        complain("Some keys had changed since they were listed, and were left alone.");
    }
    Ok(Exit::succeeded_if(changed.len() == keys.len()))
}

/// The end of input is a no, whatever the default.
fn confirm(printer: &mut Printer, default: bool) -> anyhow::Result<bool> {
    printer.write(if default { "Proceed? [n/Y] " } else { "Proceed? [N/y] " })?;
    let mut answer = String::new();
    let has_answer = std::io::stdin().read_line(&mut answer)? > 0;
    Ok(has_answer && answer.trim().chars().next().map_or(default, |first| first.eq_ignore_ascii_case(&'y')))
}

fn states_of(keys: &[KeyEntry]) -> Vec<KeyState> {
    ALL.into_iter().filter(|state| keys.iter().any(|key| key.state == *state)).collect()
}

fn list(printer: &mut Printer, keys: &[KeyEntry], states: &[KeyState]) -> anyhow::Result<()> {
    let mut text = String::new();
    let mut data = Map::new();
    for (state, heading, name, colour) in SECTIONS.into_iter().filter(|section| states.contains(&section.0)) {
        let ids: Vec<_> = keys.iter().filter(|key| key.state == state).map(|key| key.id.as_str()).collect();
        text.extend([heading].iter().chain(&ids).map(|line| printer.paint(colour, line) + "\n"));
        data.insert(name, ids);
    }
    show(printer, &text, data)
}

fn describe_keys(
    printer: &mut Printer,
    keys: &[KeyEntry],
    own: Option<PublicKey>,
    describe: fn(PublicKey) -> String,
) -> anyhow::Result<()> {
    let local = own.map(|key| ("Local Keys:", "local", "0;35", vec![("master.pub", key)]));
    let of_minions = SECTIONS.map(|(state, heading, name, colour)| {
        let those = keys.iter().filter(|key| key.state == state);
        (heading, name, colour, those.map(|key| (key.id.as_str(), key.key)).collect::<Vec<_>>())
    });
    let mut text = String::new();
    let mut data = Map::new();
    for (heading, name, colour, keys) in local.into_iter().chain(of_minions).filter(|section| !section.3.is_empty()) {
        let lines = keys.iter().map(|(id, key)| format!("{id}:  {}", describe(*key)));
        text.extend([heading.to_owned()].into_iter().chain(lines).map(|line| printer.paint(colour, &line) + "\n"));
        data.insert(name, keys.iter().map(|(id, key)| (*id, describe(*key))).collect::<Map>());
    }
    show(printer, &text, data)
}

fn show(printer: &mut Printer, text: &str, data: Map) -> anyhow::Result<()> {
    if printer.chosen().is_some() { printer.print(&data.into(), false, false) } else { printer.write(text) }
}
