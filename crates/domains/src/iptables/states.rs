//! The `iptables` states for chains and tables.

use natron_engine::{Library, Observer, Planned, Resource};
use natron_model::{ResourceId, arguments};

use super::actions::{ChangeChain, Operation};
use super::client::{ChainName, Family, Name};
use super::report::Report;
use super::rule::Rule;
use super::save::Save;

pub fn register(library: &mut Library) {
    library.add(chain_present).add(chain_absent).add(set_policy).add(flush);
}

arguments! {
    /// Creates a chain.
    struct ChainPresent for "iptables.chain_present" {
        /// The chain.
        name: Name,
        /// Its table.
        table: Name = "filter",
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Removes a chain with its rules, unless another rule jumps to it.
    struct ChainAbsent for "iptables.chain_absent" {
        /// The chain.
        name: Name,
        /// Its table.
        table: Name = "filter",
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
    }

    /// Sets what a built-in chain does with a packet that no rule decides on.
    struct SetPolicy for "iptables.set_policy" {
        /// A name for the report.
        name: String,
        /// The chain's table.
        table: Name = "filter",
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
        /// The chain.
        chain: Name,
        /// `ACCEPT` or `DROP`.
        policy: Name,
        /// Whether to save all rules to the system's usual file, or the path of another.
        save: Save = false,
    }

    /// Removes all rules of a chain or a table.
    struct Flush for "iptables.flush" {
        /// A name for the report.
        name: String,
        /// The table.
        table: Name = "filter",
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
        /// The chain. Without one, all chains of the table.
        chain: Option<String>,
        /// Whether to save all rules to the system's usual file, or the path of another.
        save: Save = false,
    }
}

fn chain_present(state: Observer<'_>, args: ChainPresent) -> Planned<'_> {
    const LONGEST_NAME: usize = 28;
    let chain = ChainName::new(args.family, args.table, args.name);
    let ChainName { family, table, name } = &chain;
    let report = Report {
        name: name.clone(),
        unchanged: format!("iptables {name} chain is already exist in {table} table for {family}"),
        pending: format!("iptables {name} chain in {table} table needs to be set for {family}"),
        done: format!("iptables {name} chain in {table} table create success for {family}"),
        failed: format!("Failed to create {name} chain in {table} table for {family}:"),
        save: None,
    };
    let proposal = state.propose(|state| {
        if chain.in_ruleset(&*family.current(state)?)?.is_some() {
            return report.at_rest(state);
        }
        let too_long = (name.len() > LONGEST_NAME).then(|| format!("A chain's name has at most {LONGEST_NAME} bytes"));
        Ok(report.doing(&chain, Operation::Create).expect_failure(too_long))
    });
    Ok(proposal.about(&chain).ignoring(&["rules"]))
}

fn chain_absent(state: Observer<'_>, args: ChainAbsent) -> Planned<'_> {
    let chain = ChainName::new(args.family, args.table, args.name);
    let ChainName { family, table, name } = &chain;
    let report = Report {
        name: name.clone(),
        unchanged: format!("iptables {name} chain is already absent in {table} table for {family}"),
        pending: format!("iptables {name} chain in {table} table needs to be removed {family}"),
        done: format!("iptables {name} chain in {table} table delete success for {family}"),
        failed: format!("Failed to delete {name} chain in {table} table for {family}:"),
        save: None,
    };
    let proposal = state.propose(|state| {
        let ruleset = family.current(state)?;
        let Some(current) = chain.in_ruleset(&ruleset)? else { return report.at_rest(state) };
        // iptables would refuse only after the flush, and leave a chain that is in use without its rules.
        let jumps_here = |rule: &Rule| rule.target().as_ref() == Some(name);
        let user = ruleset.chains(table).into_iter().find(|(_, other)| other.rules.iter().any(jumps_here));
        let obstacle = match user {
            _ if current.policy.is_some() => Some(format!("{} it is built in", report.failed)),
            Some((user, _)) => Some(format!("{} a rule of {user} jumps to it", report.failed)),
            None => None,
        };
        Ok(report.doing(&chain, Operation::Remove).blocked_by(obstacle))
    });
    Ok(proposal.about(&chain).ignoring(&["rules"]))
}

fn set_policy(state: Observer<'_>, args: SetPolicy) -> Planned<'_> {
    let chain = ChainName::new(args.family, args.table, args.chain);
    let ChainName { family, table, name } = &chain;
    let policy = args.policy.0.to_uppercase();
    let subject = format!("iptables default policy for chain {name} on table {table} for {family}");
    let save = args.save.action(state.minion, *family)?;
    let verb = if save.is_some() { "Set and saved" } else { "Set" };
    let report = Report {
        name: args.name,
        unchanged: format!("{subject} already set to {policy}"),
        pending: format!("{subject} needs to be set to {policy}"),
        done: format!("{verb} default policy for {name} to {policy} family {family}"),
        failed: "Failed to set iptables default policy".to_owned(),
        save,
    };
    let proposal = state.propose(|state| {
        let obstacle = match chain.in_ruleset(&*family.current(state)?)?.map(|current| current.policy) {
            Some(Some(current)) if current == policy => return report.at_rest(state),
            Some(Some(_)) if policy == "ACCEPT" || policy == "DROP" => None,
            Some(Some(_)) => Some("A policy is ACCEPT or DROP".to_owned()),
            Some(None) => Some("Only a built-in chain has a policy".to_owned()),
            None => Some(chain.missing()),
        };
        Ok(report.doing(&chain, Operation::SetPolicy(policy.clone())).expect_failure(obstacle))
    });
    Ok(proposal.about(&chain).ignoring(&["rules"]))
}

fn flush(state: Observer<'_>, args: Flush) -> Planned<'_> {
    let Flush { name, family, table: Name(table), .. } = args;
    let only = args.chain.unwrap_or_default();
    let report = Report {
        unchanged: format!("iptables rules in {table} table {only} chain {family} family are already flushed"),
        pending: format!("iptables rules in {name} table {table} chain {family} family needs to be flushed"),
        done: format!("Flush iptables rules in {table} table {only} chain {family} family"),
        failed: "Failed to flush iptables rules".to_owned(),
        name,
        save: args.save.action(state.minion, family)?,
    };
    let named = |name: &String| ChainName { family, table: table.clone(), name: name.clone() };
    let proposal = state.propose(|state| {
        let ruleset = family.current(state)?;
        ruleset.check_table(&table)?;
        let mut chains = ruleset.chains(&table);
        if !only.is_empty() && !chains.contains_key(&only) {
            return Ok(report.changing([]).blocked_by(Some(format!("{}\n{}", report.failed, named(&only).missing()))));
        }
        chains.retain(|name, chain| !chain.rules.is_empty() && (only.is_empty() || *name == only));
        if chains.is_empty() {
            return report.at_rest(state);
        }
        Ok(report.changing(chains.keys().map(|name| ChangeChain { chain: named(name), operation: Operation::Flush })))
    });
    let whole_table = ResourceId::new("iptables_table", &table).within(family.to_string());
    Ok(proposal.about_all([if only.is_empty() { whole_table } else { named(&only).id() }]).watching([]))
}
