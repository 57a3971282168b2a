//! `iptables.*`. Where Salt returns what the tool complained of, these fail with it.

use std::path::PathBuf;

use natron_engine::{Context, fail};
use natron_model::{CallError, CallResult, FromArgument, Keywords, Registry, arguments};
use natron_value::{Map, Value};

use super::actions::{ChangeChain, Operation, place_of};
use super::build::build;
use super::client::{ChainName, Family, Name};
use super::rule::Rule;
use super::ruleset::Ruleset;
use super::save::{SaveRules, usual_file};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(version).add(build_rule).add(get_rules).add(get_saved_rules).add(get_policy).add(get_saved_policy);
    registry.add(set_policy).add(save).add(check).add(check_chain).add(new_chain).add(delete_chain);
    registry.add(append).add(insert).add(delete).add(flush);
}

arguments! {
    /// Returns the version of iptables.
    #[nature(read_only, needs_program("iptables"))]
    struct Version for "iptables.version" {
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Returns the text of a rule that is given as a state's arguments.
    #[nature(read_only, needs_program("iptables"))]
    struct BuildRule for "iptables.build_rule" {
        /// The table.
        table: Name = "filter",
        /// The chain. `full` needs it.
        chain: Option<Name>,
        /// The operation, such as `A` or `insert`. `full` needs it.
        command: Option<Name>,
        /// The position in the chain.
        position: String = "",
        /// Whether to return a whole command line.
        full: bool = false,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
        /// The rule, as for the state `iptables.append`.
        options: Keywords,
    }

    /// Returns the kernel's tables, chains and rules.
    #[nature(read_only, needs_program("iptables"))]
    struct GetRules for "iptables.get_rules" {
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Returns the saved tables, chains and rules.
    #[nature(read_only, needs_program("iptables"))]
    struct GetSavedRules for "iptables.get_saved_rules" {
        /// The file. The default is the system's usual one.
        conf_file: Option<PathBuf>,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Returns a chain's policy.
    #[nature(read_only, needs_program("iptables"))]
    struct GetPolicy for "iptables.get_policy" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Returns a chain's saved policy.
    #[nature(read_only, needs_program("iptables"))]
    struct GetSavedPolicy for "iptables.get_saved_policy" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// The file. The default is the system's usual one.
        conf_file: Option<PathBuf>,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Sets a built-in chain's policy.
    #[nature(needs_program("iptables"))]
    struct SetPolicy for "iptables.set_policy" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// `ACCEPT` or `DROP`.
        policy: Name,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Saves the kernel's rules, without the lines that the setting `iptables.save_filters` matches.
    #[nature(needs_program("iptables"))]
    struct Save for "iptables.save" {
        /// The file. The default is the system's usual one.
        filename: Option<PathBuf>,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Tells whether a chain has a rule.
    #[nature(read_only, needs_program("iptables"))]
    struct Check for "iptables.check" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// The rule, as on iptables' command line.
        rule: Rule,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Tells whether a chain exists.
    #[nature(read_only, needs_program("iptables"))]
    struct CheckChain for "iptables.check_chain" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Creates a chain.
    #[nature(needs_program("iptables"))]
    struct NewChain for "iptables.new_chain" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Removes a chain that has no rules.
    #[nature(needs_program("iptables"))]
    struct DeleteChain for "iptables.delete_chain" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Adds a rule to the end of a chain. Returns `False` if the chain has it already.
    #[nature(needs_program("iptables"))]
    struct Append for "iptables.append" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// The rule, as on iptables' command line.
        rule: Rule,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Inserts a rule into a chain. Returns `False` if the chain has it already.
    #[nature(needs_program("iptables"))]
    struct Insert for "iptables.insert" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// Where to put it: 1 is the top, and -1 is before the last rule.
        position: i64,
        /// The rule, as on iptables' command line.
        rule: Rule,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Removes one rule from a chain.
    #[nature(needs_program("iptables"))]
    struct Delete for "iptables.delete" {
        /// The table.
        table: Name,
        /// The chain.
        chain: Name,
        /// Its position, from 1 up.
        position: Option<usize>,
        /// The rule, in place of a position.
        rule: Option<Rule>,
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Removes all rules of a chain or a table.
    #[nature(needs_program("iptables"))]
    struct Flush for "iptables.flush" {
        /// The table.
        table: Name = "filter",
        /// The chain. Without one, all chains of the table.
        chain: String = "",
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }
}

fn version(context: &Context, args: Version) -> CallResult<Option<String>> {
    let printed = context.host.query_tool(args.family.program(), &["--version"])?;
    Ok(printed.split_whitespace().nth(1).map(str::to_owned))
}

fn build_rule(context: &Context, args: BuildRule) -> CallResult<String> {
    let rule = build(args.options.0)?;
    if !args.full {
        return Ok(rule.to_string());
    }
    let Some(Name(chain)) = args.chain else { return fail("Error: Chain needs to be specified") };
    let Some(Name(operation)) = args.command else { return fail("Error: Command needs to be specified") };
    let start = args.family.shown_command(&context.host, &args.table.0);
    let dashes = if operation.len() == 1 { "-" } else { "--" };
    Ok(format!("{start} {dashes}{operation} {chain} {} {rule}", args.position))
}

fn saved(context: &Context, file: Option<PathBuf>, family: Family) -> CallResult<Ruleset> {
    let path = file.map_or_else(|| usual_file(context.minion_view(), family), Ok)?;
    match context.host.read(&path)? {
        Some(content) => Ok(Ruleset::parse(&String::from_utf8_lossy(&content))),
        None => fail(format!("{}: No such file or directory", path.display())),
    }
}

fn get_rules(context: &Context, args: GetRules) -> CallResult<Map> {
    Ok(args.family.live(&context.host)?.to_map())
}

fn get_saved_rules(context: &Context, args: GetSavedRules) -> CallResult<Map> {
    Ok(saved(context, args.conf_file, args.family)?.to_map())
}

fn get_policy(context: &Context, args: GetPolicy) -> CallResult<Option<String>> {
    let ruleset = args.family.live(&context.host)?;
    ruleset.check_table(&args.table.0)?;
    Ok(ruleset.policy(&args.table.0, &args.chain.0))
}

fn get_saved_policy(context: &Context, args: GetSavedPolicy) -> CallResult<Option<String>> {
    Ok(saved(context, args.conf_file, args.family)?.policy(&args.table.0, &args.chain.0))
}

/// Gives the empty text that Salt returns for success.
fn change(context: &Context, chain: ChainName, operation: Operation) -> CallResult<String> {
    ChangeChain { chain, operation }.run(&context.host)?;
    Ok(String::new())
}

fn set_policy(context: &Context, args: SetPolicy) -> CallResult<String> {
    change(context, ChainName::new(args.family, args.table, args.chain), Operation::SetPolicy(args.policy.0))
}

fn save(context: &Context, args: Save) -> CallResult<String> {
    let saving = SaveRules::new(context.minion_view(), args.family, args.filename)?;
    saving.run(&context.host)?;
    Ok(saving.report())
}

fn check(context: &Context, args: Check) -> CallResult<bool> {
    ChainName::new(args.family, args.table, args.chain).holds(&context.host, &args.rule)
}

fn check_chain(context: &Context, args: CheckChain) -> CallResult<bool> {
    let ruleset = args.family.live(&context.host)?;
    Ok(ChainName::new(args.family, args.table, args.chain).in_ruleset(&ruleset)?.is_some())
}

fn new_chain(context: &Context, args: NewChain) -> CallResult<bool> {
    change(context, ChainName::new(args.family, args.table, args.chain), Operation::Create).map(|_| true)
}

fn delete_chain(context: &Context, args: DeleteChain) -> CallResult<bool> {
    ChainName::new(args.family, args.table, args.chain).run(&context.host, "-X", &[]).map(|()| true)
}

fn append(context: &Context, args: Append) -> CallResult<bool> {
    let chain = ChainName::new(args.family, args.table, args.chain);
    if chain.holds(&context.host, &args.rule)? {
        return Ok(false);
    }
    change(context, chain, Operation::Append(args.rule)).map(|_| true)
}

fn insert(context: &Context, args: Insert) -> CallResult<Value> {
    let chain = ChainName::new(args.family, args.table, args.chain);
    if chain.holds(&context.host, &args.rule)? {
        return Ok(false.into());
    }
    let Some(current) = chain.in_ruleset(&*args.family.live(&context.host)?)? else { return fail(chain.missing()) };
    let place = place_of(args.position, current.rules.len())?;
    change(context, chain, Operation::Insert(place, args.rule)).map(Value::from)
}

fn delete(context: &Context, args: Delete) -> CallResult<String> {
    let chain = ChainName::new(args.family, args.table, args.chain);
    match (args.position, args.rule) {
        (Some(place), None) => change(context, chain, Operation::DeleteAt(place)),
        (None, Some(rule)) => chain.run(&context.host, "-D", &rule.0).map(|()| String::new()),
        (Some(_), Some(_)) => fail("Error: Only specify a position or a rule, not both"),
        (None, None) => fail("Error: Rule needs to be specified"),
    }
}

fn flush(context: &Context, args: Flush) -> CallResult<String> {
    if args.chain.is_empty() {
        context.host.run_tool(args.family.program(), &["--wait", "-t", &args.table.0, "-F"])?;
        return Ok(String::new());
    }
    let refusal = |reason| CallError::arguments(format!("iptables.flush: the argument 'chain' {reason}"));
    let chain = Name::from_value(args.chain.into()).map_err(refusal)?;
    change(context, ChainName::new(args.family, args.table, chain), Operation::Flush)
}
