//! `nftables.*`. Most return a `result` and a `comment`, as in Salt. If nft itself fails, they fail with its words.

use std::path::PathBuf;

use natron_engine::{Context, fail};
use natron_host::fs::Attributes;
use natron_model::{CallResult, Keywords, Registry, arguments};
use natron_value::{Map, Value, json, map};

use super::actions::{Change, Place, SaveRuleset, hook_of};
use super::build::build;
use super::client::{ChainName, Kernel, NFT, PlacedRule, TableName};
use super::ruleset::{Base, ListedRule};
use super::syntax::{Family, Name, Priority, Rule};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(version).add(build_rule).add(get_saved_rules).add(list_tables).add(get_rules).add(get_rules_json);
    registry.add(save).add(get_rule_handle).add(check).add(check_chain).add(check_table);
    registry.add(new_table).add(delete_table).add(new_chain).add(delete_chain);
    registry.add(append).add(insert).add(delete).add(flush).add(get_policy).add(set_policy);
}

arguments! {
    /// Returns the version of nft.
    #[nature(read_only, needs_program("nft"))]
    struct Version for "nftables.version" {}

    /// Returns the text of a rule that is given as a state's arguments.
    #[nature(read_only, needs_program("nft"))]
    struct BuildRule for "nftables.build_rule" {
        /// The table. `full` needs it.
        table: Option<Name>,
        /// The chain. `full` needs it.
        chain: Option<Name>,
        /// The operation, such as `add` or `insert`. `full` needs it.
        command: Option<Name>,
        /// The handle of the rule to insert it before.
        position: String = "",
        /// Whether to return a whole command line.
        full: bool = false,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
        /// The rule, as for the state `nftables.append`.
        options: Keywords,
    }

    /// Returns the lines of the saved ruleset, without comments.
    #[nature(read_only, returns_file_text, needs_program("nft"))]
    struct GetSavedRules for "nftables.get_saved_rules" {
        /// The file. The default is `/etc/nftables`.
        conf_file: Option<PathBuf>,
    }

    /// Returns a family's tables.
    #[nature(read_only, needs_program("nft"))]
    struct ListTables for "nftables.list_tables" {
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Returns the text of each of a family's tables.
    #[nature(read_only, needs_program("nft"))]
    struct GetRules for "nftables.get_rules" {
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Returns a family's ruleset as nft's JSON objects.
    #[nature(read_only, needs_program("nft"))]
    struct GetRulesJson for "nftables.get_rules_json" {
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Saves the tables of all families, and returns the text.
    #[nature(needs_program("nft"))]
    struct Save for "nftables.save" {
        /// The file, or a folder for `salt-all-in-one.nft`. The default is `/etc/nftables`.
        filename: Option<PathBuf>,
        /// Has no effect.
        _family: Option<Family>,
    }

    /// Returns a rule's handle.
    #[nature(read_only, needs_program("nft"))]
    struct GetRuleHandle for "nftables.get_rule_handle" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// The rule, in nft's language.
        rule: Rule,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Tells whether a chain has a rule.
    #[nature(read_only, needs_program("nft"))]
    struct Check for "nftables.check" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// The rule, in nft's language.
        rule: Rule,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Tells whether a chain exists.
    #[nature(read_only, needs_program("nft"))]
    struct CheckChain for "nftables.check_chain" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Tells whether a table exists.
    #[nature(read_only, needs_program("nft"))]
    struct CheckTable for "nftables.check_table" {
        /// The table.
        table: Name,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Creates a table.
    #[nature(needs_program("nft"))]
    struct NewTable for "nftables.new_table" {
        /// The table.
        table: Name,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Removes a table with all that it holds.
    #[nature(needs_program("nft"))]
    struct DeleteTable for "nftables.delete_table" {
        /// The table.
        table: Name,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Creates a chain.
    #[nature(needs_program("nft"))]
    struct NewChain for "nftables.new_chain" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// A base chain's type: `filter`, `nat` or `route`.
        table_type: Option<Name>,
        /// A base chain's hook, such as `input`.
        hook: Option<Name>,
        /// A base chain's priority.
        priority: Option<Priority>,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Removes a chain with its rules.
    #[nature(needs_program("nft"))]
    struct DeleteChain for "nftables.delete_chain" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Adds a rule to the end of a chain, unless the chain has it.
    #[nature(needs_program("nft"))]
    struct Append for "nftables.append" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// The rule, in nft's language.
        rule: Rule,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Inserts a rule into a chain, unless the chain has it.
    #[nature(needs_program("nft"))]
    struct Insert for "nftables.insert" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// The handle of the rule to put it before. Without one, or with 1, it goes to the top.
        position: Option<u64>,
        /// The rule, in nft's language.
        rule: Rule,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Removes a rule from a chain.
    #[nature(needs_program("nft"))]
    struct Delete for "nftables.delete" {
        /// The table.
        table: Name,
        /// The chain.
        chain: Name,
        /// The rule's handle.
        position: Option<u64>,
        /// The rule, in place of a handle.
        rule: Option<Rule>,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Removes all rules of a chain or a table.
    #[nature(needs_program("nft"))]
    struct Flush for "nftables.flush" {
        /// The table.
        table: Name = "filter",
        /// The chain. Without one, all chains of the table.
        chain: String = "",
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Returns a base chain's policy.
    #[nature(read_only, needs_program("nft"))]
    struct GetPolicy for "nftables.get_policy" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Sets a base chain's policy. Returns `False` if there is no such base chain.
    #[nature(needs_program("nft"))]
    struct SetPolicy for "nftables.set_policy" {
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// `accept` or `drop`.
        policy: Name,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }
}

fn answer(result: bool, comment: String) -> CallResult<Map> {
    Ok(map! { "comment" => comment, "result" => result })
}

/// Makes a change, unless something that it needs is missing.
fn change<T>(context: &Context, needed: Result<T, String>, change: Change, done: String) -> CallResult<Map> {
    match needed {
        Ok(_) => change.run(&context.host).and_then(|()| answer(true, done)),
        Err(missing) => answer(false, missing),
    }
}

fn version(context: &Context, _: Version) -> CallResult<Option<String>> {
    Ok(context.host.query_tool(NFT, &["--version"])?.split_whitespace().nth(1).map(str::to_owned))
}

fn build_rule(_: &Context, args: BuildRule) -> CallResult<Map> {
    let rule = build(args.options.0, &args.family)?.to_string();
    let built = |rule: String| Ok(map! { "comment" => "Successfully built rule", "rule" => rule, "result" => true });
    let lacking = |what: &str| {
        Ok(map! { "comment" => format!("{what} needs to be specified"), "rule" => &rule, "result" => false })
    };
    if !args.full {
        return built(rule);
    }
    let Some(table) = args.table else { return lacking("Table") };
    let Some(chain) = args.chain else { return lacking("Chain") };
    let Some(Name(command)) = args.command else { return lacking("Command") };
    let path = TableName::new(args.family, table).chain(chain).path();
    built(match (command.eq_ignore_ascii_case("insert"), args.position.as_str()) {
        (true, "" | "0") => format!("nft insert rule {path} {rule}"),
        (true, position) => format!("nft insert rule {path} position {position} {rule}"),
        (false, _) => format!("nft {command} rule {path} {rule}"),
    })
}

fn saved_file(context: &Context, path: Option<PathBuf>) -> CallResult<PathBuf> {
    Ok(SaveRuleset::new(path, |path| Ok(context.host.is_dir(path)))?.path)
}

fn get_saved_rules(context: &Context, args: GetSavedRules) -> CallResult<Value> {
    let path = saved_file(context, args.conf_file)?;
    let Some(text) = context.host.read_text(&path)? else {
        return fail(format!("{}: No such file or directory", path.display()));
    };
    Ok(text.split_inclusive('\n').filter(|line| !line.trim().is_empty() && !line.trim().starts_with('#')).collect())
}

fn list_json(context: &Context, what: &str, family: &Family) -> CallResult<Vec<Value>> {
    let listing = json::load(&context.host.query_tool(NFT, &["--json", "--numeric", "list", what, family.keyword])?)?;
    Ok(listing.get("nftables").and_then(Value::as_list).unwrap_or_default().to_vec())
}

fn list_tables(context: &Context, args: ListTables) -> CallResult<Vec<Value>> {
    Ok(list_json(context, "tables", &args.family)?.iter().filter_map(|object| object.get("table").cloned()).collect())
}

fn get_rules(context: &Context, args: GetRules) -> CallResult<Value> {
    let listing = context.host.query_tool(NFT, &["--numeric", "list", "ruleset", args.family.keyword])?;
    Ok(listing.split_inclusive("\n}\n").map(str::trim_end).collect())
}

fn get_rules_json(context: &Context, args: GetRulesJson) -> CallResult<Vec<Value>> {
    list_json(context, "ruleset", &args.family)
}

fn save(context: &Context, args: Save) -> CallResult<String> {
    let text = SaveRuleset::text(&context.host)?;
    context.host.write_file(saved_file(context, args.filename)?, text.as_bytes(), Attributes::KEEP)?;
    Ok(text)
}

/// The first copy of a rule, or Salt's sentence for what is missing.
fn find_rule(context: &Context, chain: &ChainName, rule: &Rule) -> CallResult<Result<ListedRule, String>> {
    let ruleset = Kernel::live(&context.host)?;
    if let Err(missing) = chain.find(&ruleset) {
        return Ok(Err(missing));
    }
    let printed = chain.printed(&context.host, &ruleset, rule)?;
    let copy = chain.copies(&ruleset, &printed).into_iter().next().cloned();
    Ok(copy.ok_or_else(|| format!("Rule {rule} in chain {} does not exist", chain.shown())))
}

fn get_rule_handle(context: &Context, args: GetRuleHandle) -> CallResult<Map> {
    match find_rule(context, &TableName::new(args.family, args.table).chain(args.chain), &args.rule)? {
        Ok(rule) => Ok(map! { "result" => true, "handle" => rule.handle.map(|handle| handle.to_string()) }),
        Err(missing) => answer(false, missing),
    }
}

fn check(context: &Context, args: Check) -> CallResult<Map> {
    let chain = TableName::new(args.family, args.table).chain(args.chain);
    match find_rule(context, &chain, &args.rule)? {
        Ok(_) => answer(true, format!("Rule {} in chain {} exists", args.rule, chain.shown())),
        Err(missing) => answer(false, missing),
    }
}

fn check_chain(context: &Context, args: CheckChain) -> CallResult<Map> {
    let chain = TableName::new(args.family, args.table).chain(args.chain);
    let exists = chain.find(&*Kernel::live(&context.host)?).is_ok();
    answer(exists, format!("Chain {} {}", chain.shown(), if exists { "exists" } else { "does not exist" }))
}

fn check_table(context: &Context, args: CheckTable) -> CallResult<Map> {
    let table = TableName::new(args.family, args.table);
    match table.find(&*Kernel::live(&context.host)?) {
        Ok(_) => answer(true, format!("Table {} exists", table.shown())),
        Err(missing) => answer(false, missing),
    }
}

fn new_table(context: &Context, args: NewTable) -> CallResult<Map> {
    let table = TableName::new(args.family, args.table);
    if table.find(&*Kernel::live(&context.host)?).is_ok() {
        return answer(true, format!("Table {} exists", table.shown()));
    }
    change(context, Ok(()), Change::AddTable(table.clone()), format!("Table {} created", table.shown()))
}

fn delete_table(context: &Context, args: DeleteTable) -> CallResult<Map> {
    let table = TableName::new(args.family, args.table);
    let done = format!("Table {} deleted", table.shown());
    change(context, table.find(&*Kernel::live(&context.host)?), Change::DeleteTable(table), done)
}

fn new_chain(context: &Context, args: NewChain) -> CallResult<Map> {
    let hook = hook_of(args.table_type, args.hook, args.priority)?;
    let chain = TableName::new(args.family, args.table).chain(args.chain);
    let ruleset = Kernel::live(&context.host)?;
    if chain.find(&ruleset).is_ok() {
        return answer(false, format!("Chain {} already exists", chain.shown()));
    }
    let done = format!("Chain {} created", chain.shown());
    change(context, chain.table.find(&ruleset), Change::AddChain(chain, hook), done)
}

fn delete_chain(context: &Context, args: DeleteChain) -> CallResult<Map> {
    let chain = TableName::new(args.family, args.table).chain(args.chain);
    let done = format!("Chain {} deleted", chain.shown());
    change(context, chain.find(&*Kernel::live(&context.host)?), Change::DeleteChain(chain), done)
}

fn add_rule(context: &Context, chain: ChainName, rule: Rule, place: Place) -> CallResult<Map> {
    let ruleset = Kernel::live(&context.host)?;
    let printed = chain.printed(&context.host, &ruleset, &rule)?;
    if !chain.copies(&ruleset, &printed).is_empty() {
        return answer(false, format!("Rule {rule} chain {} already exists", chain.shown()));
    }
    let done = format!("Added rule \"{rule}\" chain {}.", chain.shown());
    change(context, chain.find(&ruleset), Change::AddRule(PlacedRule { chain, rule, printed }, place), done)
}

fn append(context: &Context, args: Append) -> CallResult<Map> {
    add_rule(context, TableName::new(args.family, args.table).chain(args.chain), args.rule, Place::End)
}

fn insert(context: &Context, args: Insert) -> CallResult<Map> {
    add_rule(context, TableName::new(args.family, args.table).chain(args.chain), args.rule, Place::at(args.position))
}

fn delete(context: &Context, args: Delete) -> CallResult<Map> {
    let chain = TableName::new(args.family, args.table).chain(args.chain);
    let found = match (args.position, &args.rule) {
        (None, Some(rule)) => find_rule(context, &chain, rule)?,
        (Some(handle), None) => chain.find(&*Kernel::live(&context.host)?).and_then(|current| {
            let rule = current.rules.iter().find(|rule| rule.handle == Some(handle)).cloned();
            rule.ok_or_else(|| format!("Rule {handle} in chain {} does not exist", chain.shown()))
        }),
        (Some(_), Some(_)) => Err("Only specify a position or a rule, not both".to_owned()),
        (None, None) => Err("Rule needs to be specified".to_owned()),
    };
    let listed = match found {
        Ok(listed) => listed,
        Err(missing) => return answer(false, missing),
    };
    let shown = args.rule.map_or_else(|| listed.text.clone(), |rule| rule.to_string());
    let done = format!("Deleted rule \"{shown}\" in chain {}.", chain.shown());
    change(context, Ok(()), Change::DeleteRules(chain, vec![listed]), done)
}

fn flush(context: &Context, args: Flush) -> CallResult<Map> {
    let table = TableName::new(args.family, args.table);
    let ruleset = Kernel::live(&context.host)?;
    if args.chain.is_empty() {
        let done = format!("Flushed rules from table {}.", table.shown());
        return change(context, table.find(&ruleset), Change::FlushTable(table), done);
    }
    // The name is used only if the table has a chain that is called so.
    let chain = table.chain(Name(args.chain));
    let done = format!("Flushed rules from chain {}.", chain.shown());
    change(context, chain.find(&ruleset), Change::FlushChain(chain), done)
}

fn base_of(context: &Context, chain: &ChainName) -> CallResult<Option<Base>> {
    Ok(chain.find(&*Kernel::live(&context.host)?).ok().and_then(|chain| chain.base.clone()))
}

fn get_policy(context: &Context, args: GetPolicy) -> CallResult<Option<String>> {
    Ok(base_of(context, &TableName::new(args.family, args.table).chain(args.chain))?.map(|base| base.policy))
}

fn set_policy(context: &Context, args: SetPolicy) -> CallResult<bool> {
    let chain = TableName::new(args.family, args.table).chain(args.chain);
    let Some(base) = base_of(context, &chain)? else { return Ok(false) };
    Change::SetPolicy(chain, Base { policy: args.policy.0.to_lowercase(), ..base }).run(&context.host)?;
    Ok(true)
}
