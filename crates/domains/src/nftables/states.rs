//! The `nftables` states.

use std::path::PathBuf;

use natron_engine::{Library, Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_model::{CallResult, Keywords, arguments};
use natron_value::{Map, map};

use super::actions::{Change, Place, SaveRuleset, hook_of};
use super::build::build;
use super::client::{ChainName, Kernel, NFT, PlacedRule, TableName};
use super::ruleset::{Base, Chain, ListedRule, Ruleset};
use super::syntax::{Family, Name, Priority, Rule, targets};

pub fn register(library: &mut Library) {
    library.add(table_present).add(table_absent).add(chain_present).add(chain_absent).add(flush).add(set_policy);
    library.add_open(append).add_open(insert).add_open(delete);
}

arguments! {
    /// Creates a table.
    struct TablePresent for "nftables.table_present" {
        /// The table.
        name: Name,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Removes a table with all that it holds.
    struct TableAbsent for "nftables.table_absent" {
        /// The table.
        name: Name,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Creates a chain. One that exists is left as it is.
    struct ChainPresent for "nftables.chain_present" {
        /// The chain.
        name: Name,
        /// The table.
        table: Name = "filter",
        /// A base chain's type: `filter`, `nat` or `route`.
        table_type: Option<Name>,
        /// A base chain's hook, such as `input`.
        hook: Option<Name>,
        /// A base chain's priority.
        priority: Option<Priority>,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Removes a chain with its rules, unless another rule jumps to it.
    struct ChainAbsent for "nftables.chain_absent" {
        /// The chain.
        name: Name,
        /// The table.
        table: Name = "filter",
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
    }

    /// Adds a rule to the end of a chain, unless the chain has it.
    struct Append for "nftables.append" {
        /// A name for the report.
        name: String,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// Has no effect.
        _position: Option<String>,
        /// Whether to save the whole ruleset to `/etc/nftables`.
        save: bool = false,
        /// The rule: `if`, `of`, `connstate`, `icmp-type`, `icmpv6-type`, `pkttype`, `counter`, `source`,
        /// `destination`, `proto`, `dport`, `sport`, `dports`, `sports`, `jump`, `to-port`, `to-ports`, `to-source`,
        /// `to-destination`, `reject-with` and `comment`.
        options: Keywords,
    }

    /// Inserts a rule into a chain, unless the chain has it anywhere.
    struct Insert for "nftables.insert" {
        /// A name for the report.
        name: String,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// The handle of the rule to put it before. Without one, or with 1, it goes to the top.
        position: Option<u64>,
        /// Whether to save the whole ruleset to `/etc/nftables`.
        save: bool = false,
        /// The rule, as for the state `nftables.append`.
        options: Keywords,
    }

    /// Removes a rule from a chain.
    struct Delete for "nftables.delete" {
        /// A name for the report.
        name: String,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
        /// The table.
        table: Name = "filter",
        /// The chain.
        chain: Name,
        /// The rule's handle. It counts only if no rule is described.
        position: Option<u64>,
        /// Whether to save the whole ruleset to `/etc/nftables`.
        save: bool = false,
        /// The rule, as for the state `nftables.append`.
        options: Keywords,
    }

    /// Removes all rules of a chain or a table.
    struct Flush for "nftables.flush" {
        /// A name for the report.
        name: String,
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
        /// Whether a missing table or chain is no failure.
        ignore_absence: bool = false,
        /// The table.
        table: Name = "filter",
        /// The chain. Without one, all chains of the table.
        chain: Option<Name>,
        /// Whether to save the whole ruleset to `/etc/nftables`.
        save: bool = false,
    }

    /// Sets what a base chain does with a packet that no rule decides on.
    struct SetPolicy for "nftables.set_policy" {
        /// A name for the report.
        name: String,
        /// The table.
        table: Name = "filter",
        /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
        family: Family = "ipv4",
        /// The chain.
        chain: Name,
        /// `accept` or `drop`.
        policy: Name,
        /// Whether to save the whole ruleset to `/etc/nftables`.
        save: bool = false,
        /// Another file to save to.
        save_filename: Option<PathBuf>,
    }
}

/// What a state says in each case.
#[derive(Clone)]
struct Report {
    name: String,
    unchanged: String,
    pending: String,
    done: String,
    /// The reason follows it.
    failed: String,
    save: Option<SaveRuleset>,
}

impl Report {
    /// The kernel's rules are right. The saved ones may still be behind.
    fn at_rest<'a>(&self, state: Observer<'a>) -> CallResult<Proposal<'a>> {
        match &self.save {
            Some(save) if save.is_needed(state)? => {
                let path = save.path.display();
                let pending = format!("{}\nThe ruleset needs to be saved to {path}", self.unchanged);
                let done = format!("{}\nSaved the ruleset to {path}", self.unchanged);
                let done = Outcome::changed(done, map! { "saved" => save.path.clone() });
                Ok(Proposal::pending(pending, Map::new()).then(save.clone()).done(done))
            }
            _ => Ok(Proposal::nothing(&self.unchanged)),
        }
    }

    fn doing<'a>(&self, change: Change) -> Proposal<'a> {
        let mut proposal = Proposal::pending(&self.pending, Map::new());
        let changing = proposal.push(change);
        let Report { name, done, failed, save, .. } = self.clone();
        proposal.then_all(save).done_with(move |applied| {
            if let Err(error) = applied.output(changing) {
                return fail(format!("{failed}\n{error}"));
            }
            let outcome = match applied.check() {
                Ok(()) => Outcome::unchanged(done),
                Err(error) => Outcome::failed(format!("The ruleset was changed, but not saved: {error}")),
            };
            Ok(outcome.with_changes(map! { "locale" => name }))
        })
    }

    /// A change is due, but cannot be made.
    fn blocked<'a>(&self, reason: &str) -> Proposal<'a> {
        Proposal::pending(&self.pending, Map::new()).blocked_by(Some(format!("{}\n{reason}", self.failed)))
    }
}

fn saving(state: Observer<'_>, save: bool, path: Option<PathBuf>) -> CallResult<Option<SaveRuleset>> {
    save.then(|| SaveRuleset::new(path, |path| state.disk().is_dir(path))).transpose()
}

fn table_present(state: Observer<'_>, args: TablePresent) -> Planned<'_> {
    let table = TableName::new(args.family, args.name);
    let TableName { family, name } = &table;
    let report = Report {
        name: name.clone(),
        unchanged: format!("nftables table {name} already exists in family {family}"),
        pending: format!("nftables table {name} would be created in family {family}"),
        done: format!("nftables table {name} successfully created in family {family}"),
        failed: format!("Failed to create table {name} for family {family}"),
        save: None,
    };
    let proposal = state.propose(|state| match table.find(&*Kernel::current(state)?) {
        Ok(_) => report.at_rest(state),
        Err(_) => Ok(report.doing(Change::AddTable(table.clone()))),
    });
    Ok(proposal.about(&table).ignoring(&["objects", "chains"]))
}

fn table_absent(state: Observer<'_>, args: TableAbsent) -> Planned<'_> {
    let table = TableName::new(args.family, args.name);
    let TableName { family, name } = &table;
    let report = Report {
        name: name.clone(),
        unchanged: format!("nftables table {name} is already absent from family {family}"),
        pending: format!("nftables table {name} would be deleted from family {family}"),
        done: format!("nftables table {name} successfully deleted from family {family}"),
        failed: format!("Failed to delete table {name} from family {family}"),
        save: None,
    };
    let proposal = state.propose(|state| match table.find(&*Kernel::current(state)?) {
        Ok(_) => Ok(report.doing(Change::DeleteTable(table.clone()))),
        Err(_) => report.at_rest(state),
    });
    Ok(proposal.about(&table).ignoring(&["objects", "chains"]))
}

fn chain_present(state: Observer<'_>, args: ChainPresent) -> Planned<'_> {
    let hook = hook_of(args.table_type, args.hook, args.priority)?;
    let chain = TableName::new(args.family, args.table).chain(args.name);
    let ChainName { table: TableName { family, name: table }, name } = &chain;
    let report = Report {
        name: name.clone(),
        unchanged: format!("nftables {name} chain is already exist in {table} table for {family}"),
        pending: format!("nftables chain {name} would be created in table {table} for family {family}"),
        done: format!("nftables {name} chain in {table} table create success for {family}"),
        failed: format!("Failed to create {name} chain in {table} table for {family}:"),
        save: None,
    };
    let proposal = state.propose(|state| match chain.table.find(&*Kernel::current(state)?) {
        Ok(table) if table.chains.contains_key(name) => report.at_rest(state),
        Ok(_) => Ok(report.doing(Change::AddChain(chain.clone(), hook.clone()))),
        Err(missing) => Ok(report.blocked(&missing)),
    });
    Ok(proposal.about(&chain).ignoring(&["rules"]))
}

fn chain_absent(state: Observer<'_>, args: ChainAbsent) -> Planned<'_> {
    let chain = TableName::new(args.family, args.table).chain(args.name);
    let ChainName { table: TableName { family, name: table }, name } = &chain;
    let report = Report {
        name: name.clone(),
        unchanged: format!("nftables {name} chain is already absent in {table} table for {family}"),
        pending: format!("nftables chain {name} would be deleted from table {table} for family {family}"),
        done: format!("nftables {name} chain in {table} table delete success for {family}"),
        failed: format!("Failed to delete {name} chain in {table} table for {family}:"),
        save: None,
    };
    let proposal = state.propose(|state| {
        let ruleset = Kernel::current(state)?;
        let Some(table) = chain.table.find(&ruleset).ok().filter(|table| table.chains.contains_key(name)) else {
            return report.at_rest(state);
        };
        let jumps_here = |other: &Chain| other.rules.iter().any(|rule| targets(&rule.text).contains(name));
        Ok(match table.chains.iter().find(|(_, other)| jumps_here(other)) {
            Some((user, _)) => report.blocked(&format!("A rule of {user} jumps to it")),
            None => report.doing(Change::DeleteChain(chain.clone())),
        })
    });
    Ok(proposal.about(&chain).ignoring(&["rules"]))
}

fn printed(state: Observer<'_>, ruleset: &Ruleset, chain: &ChainName, rule: &Rule) -> CallResult<String> {
    if state.awaits_program(NFT) { Ok(rule.to_string()) } else { chain.printed(state.view, ruleset, rule) }
}

fn add_rule<'a>(state: Observer<'a>, chain: &ChainName, rule: &Rule, place: Place, report: &Report) -> Planned<'a> {
    let proposal = state.propose(|state| {
        let ruleset = Kernel::current(state)?;
        let printed = match printed(state, &ruleset, chain, rule) {
            Ok(printed) => printed,
            Err(error) => return Ok(report.blocked(&error.to_string())),
        };
        if !chain.copies(&ruleset, &printed).is_empty() {
            return report.at_rest(state);
        }
        if let Err(reason) = check_addition(&ruleset, chain, &printed, place) {
            return Ok(report.blocked(&reason));
        }
        Ok(report.doing(Change::AddRule(PlacedRule { chain: chain.clone(), rule: rule.clone(), printed }, place)))
    });
    Ok(proposal.about_all([PlacedRule::id_of(chain, rule)]).watching([chain.id()]))
}

/// An error says what a new rule needs and the ruleset lacks.
fn check_addition(ruleset: &Ruleset, chain: &ChainName, printed: &str, place: Place) -> Result<(), String> {
    let rules = &chain.find(ruleset)?.rules;
    for target in targets(printed) {
        if chain.table.chain(Name(target.clone())).find(ruleset)?.base.is_some() {
            return Err(format!("No rule can jump to {target}, which is a base chain"));
        }
    }
    match place {
        Place::Before(handle) if !rules.iter().any(|rule| rule.handle == Some(handle)) => {
            Err(format!("A position is a rule's handle, and no rule of the chain has the handle {handle}"))
        }
        _ => Ok(()),
    }
}

fn append(state: Observer<'_>, args: Append) -> Planned<'_> {
    let Append { name, family, .. } = args;
    let rule = build(args.options.0, &family)?;
    let verb = if args.save { "Set and Saved" } else { "Set" };
    let report = Report {
        unchanged: format!("nftables rule for {name} already set ({rule}) for {family}"),
        pending: format!("nftables rule for {name} needs to be set ({rule}) for {family}"),
        done: format!("{verb} nftables rule for {name} to: {rule} for {family}"),
        failed: format!("Failed to set nftables rule for {name}.\nAttempted rule was {rule} for {family}."),
        name,
        save: saving(state, args.save, None)?,
    };
    add_rule(state, &TableName::new(family, args.table).chain(args.chain), &rule, Place::End, &report)
}

fn insert(state: Observer<'_>, args: Insert) -> Planned<'_> {
    let Insert { name, family, .. } = args;
    let rule = build(args.options.0, &family)?;
    let verb = if args.save { "Set and Saved" } else { "Set" };
    let report = Report {
        unchanged: format!("nftables rule for {name} already set for {family} ({rule})"),
        pending: format!("nftables rule for {name} needs to be set for {family} ({rule})"),
        done: format!("{verb} nftables rule for {name} to: {rule} for {family}"),
        failed: format!("Failed to set nftables rule for {name}.\nAttempted rule was {rule}"),
        name,
        save: saving(state, args.save, None)?,
    };
    add_rule(state, &TableName::new(family, args.table).chain(args.chain), &rule, Place::at(args.position), &report)
}

fn delete(state: Observer<'_>, args: Delete) -> Planned<'_> {
    let Delete { name, family, position, .. } = args;
    let is_by_handle = position.is_some() && args.options.0.is_empty();
    let rule = if is_by_handle { None } else { Some(build(args.options.0, &family)?) };
    let shown = rule.as_ref().map_or_else(|| format!("handle {}", position.unwrap_or_default()), Rule::to_string);
    let report = Report {
        unchanged: format!("nftables rule for {name} already absent for {family} ({shown})"),
        pending: format!("nftables rule for {name} needs to be deleted for {family} ({shown})"),
        done: match args.save {
            true => format!("Deleted and Saved nftables rule for {name} for {shown}{family}"),
            false => format!("Delete nftables rule for {name} {shown}"),
        },
        failed: format!("Failed to delete nftables rule for {name}.\nAttempted rule was {shown}"),
        name,
        save: saving(state, args.save, None)?,
    };
    let chain = TableName::new(family, args.table).chain(args.chain);
    let proposal = state.propose(|state| {
        let ruleset = Kernel::current(state)?;
        let Ok(current) = chain.find(&ruleset) else { return report.at_rest(state) };
        let doomed: Vec<&ListedRule> = match &rule {
            Some(rule) => chain.copies(&ruleset, &printed(state, &ruleset, &chain, rule)?),
            None => current.rules.iter().filter(|rule| rule.handle == position).collect(),
        };
        if doomed.is_empty() {
            return report.at_rest(state);
        }
        Ok(report.doing(Change::DeleteRules(chain.clone(), doomed.into_iter().cloned().collect())))
    });
    Ok(proposal.about_all([rule.map_or_else(|| chain.id(), |rule| PlacedRule::id_of(&chain, &rule))]))
}

fn flush(state: Observer<'_>, args: Flush) -> Planned<'_> {
    let table = TableName::new(args.family, args.table);
    let chain = args.chain.map(|name| table.chain(name));
    let chain_name = chain.as_ref().map_or("", |chain| &chain.name);
    let place = format!("{} table {chain_name} chain {} family", table.name, table.family);
    let report = Report {
        name: args.name,
        unchanged: format!("nftables rules in {place} are already flushed"),
        pending: "nftables flush not performed in test mode.".to_owned(),
        done: format!("Flush nftables rules in {place}"),
        failed: "Failed to flush nftables rules".to_owned(),
        save: saving(state, args.save, None)?,
    };
    let proposal = state.propose(|state| {
        let ruleset = Kernel::current(state)?;
        let is_empty = match &chain {
            Some(chain) => chain.find(&ruleset).map(|chain| chain.rules.is_empty()),
            None => table.find(&ruleset).map(|table| table.chains.values().all(|chain| chain.rules.is_empty())),
        };
        match is_empty {
            Ok(false) => Ok(report.doing(chain.clone().map_or(Change::FlushTable(table.clone()), Change::FlushChain))),
            Err(missing) if !args.ignore_absence => Ok(report.blocked(&missing)),
            _ => report.at_rest(state),
        }
    });
    Ok(proposal.about_all([chain.as_ref().map_or_else(|| table.id(), ChainName::id)]))
}

fn set_policy(state: Observer<'_>, args: SetPolicy) -> Planned<'_> {
    let chain = TableName::new(args.family, args.table).chain(args.chain);
    let ChainName { table: TableName { family, name: table }, name } = &chain;
    let Name(written) = args.policy;
    let policy = written.to_lowercase();
    let subject = format!("nftables default policy for chain {name} on table {table} for {family}");
    let verb = if args.save { "Set and saved" } else { "Set" };
    let report = Report {
        name: args.name,
        unchanged: format!("{subject} already set to {written}"),
        pending: format!("{subject} needs to be set to {written}"),
        done: format!("{verb} default policy for {name} to {written} family {family}"),
        failed: "Failed to set nftables default policy".to_owned(),
        save: saving(state, args.save, args.save_filename)?,
    };
    let proposal = state.propose(|state| match chain.find(&*Kernel::current(state)?).map(|chain| chain.base.clone()) {
        Ok(Some(base)) if base.policy == policy => report.at_rest(state),
        Ok(Some(_)) if policy != "accept" && policy != "drop" => Ok(report.blocked("A policy is accept or drop")),
        Ok(Some(base)) => Ok(report.doing(Change::SetPolicy(chain.clone(), Base { policy: policy.clone(), ..base }))),
        Ok(None) => Ok(report.blocked("Only a base chain has a policy")),
        Err(missing) => Ok(report.blocked(&missing)),
    });
    Ok(proposal.about(&chain).ignoring(&["rules"]))
}
