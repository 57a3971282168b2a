//! The `iptables` states.

use natron_engine::{Library, Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_model::{CallError, CallResult, FromArgument, Keywords, ResourceId, arguments};
use natron_value::{Map, Value, map};

use super::actions::{ChangeChain, Operation, place_of};
use super::build::build;
use super::client::{ChainName, Family, Name, PlacedRule, Presence};
use super::rule::Rule;
use super::save::{Save, SaveRules};

pub fn register(library: &mut Library) {
    library.add(chain_present).add(chain_absent).add(set_policy).add(flush);
    library.add_open(append).add_open(insert).add_open(delete);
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

    /// Adds a rule to the end of a chain, unless the chain has it.
    #[unsupported(rules)]
    struct Append for "iptables.append" {
        /// A name for the report. It is no part of the rule.
        name: String,
        /// The chain's table.
        table: Name = "filter",
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
        /// The chain.
        chain: Name,
        /// Has no effect on the rule.
        position: Option<String>,
        /// Whether to save all rules to the system's usual file, or the path of another.
        save: Save = false,
        /// The rule: iptables' options without their dashes. A leading `!` or `not` negates a value.
        options: Keywords,
    }

    /// Inserts a rule into a chain, unless the chain has it anywhere.
    #[unsupported(rules)]
    struct Insert for "iptables.insert" {
        /// A name for the report. It is no part of the rule.
        name: String,
        /// The chain's table.
        table: Name = "filter",
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
        /// The chain.
        chain: Name,
        /// Where to put it: 1 is the top, and -1 is before the last rule.
        position: i64,
        /// Whether to save all rules to the system's usual file, or the path of another.
        save: Save = false,
        /// The rule, as for `iptables.append`.
        options: Keywords,
    }

    /// Removes a rule from a chain.
    #[unsupported(rules)]
    struct Delete for "iptables.delete" {
        /// A name for the report. It is no part of the rule.
        name: String,
        /// The chain's table.
        table: Name = "filter",
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
        /// The chain.
        chain: Name,
        /// If no rule is described, each run removes the one that stands here.
        position: Option<Value>,
        /// Whether to save all rules to the system's usual file, or the path of another.
        save: Save = false,
        /// The rule, as for `iptables.append`.
        options: Keywords,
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

/// What a state says in each case.
#[derive(Clone)]
struct Report {
    name: String,
    unchanged: String,
    pending: String,
    done: String,
    /// The reason follows it.
    failed: String,
    save: Option<SaveRules>,
}

impl Report {
    /// The kernel's rules are right. The saved ones may still be behind.
    fn at_rest<'a>(&self, state: Observer<'a>) -> CallResult<Proposal<'a>> {
        let Some(save) = &self.save else { return Ok(Proposal::nothing(&self.unchanged)) };
        if !save.is_needed(state)? {
            return Ok(Proposal::nothing(&self.unchanged));
        }
        let pending = format!("{}\nThe rules need to be saved to {}", self.unchanged, save.path.display());
        let done = format!("{}\nSaved iptables rules\n{}", self.unchanged, save.report());
        let done = Outcome::changed(done, map! { "saved" => save.path.clone() });
        Ok(Proposal::pending(pending, Map::new()).then(save.clone()).done(done))
    }

    fn changing<'a>(&self, changes: impl IntoIterator<Item = ChangeChain>) -> Proposal<'a> {
        let mut proposal = Proposal::pending(&self.pending, Map::new()).then_all(changes);
        let saving = self.save.clone().map(|save| proposal.push(save));
        let Report { name, done, failed, .. } = self.clone();
        proposal.done_with(move |applied| {
            let changes = map! { "locale" => name };
            Ok(match applied.check() {
                Ok(()) => Outcome::changed(done, changes),
                Err(error) if saving.is_some_and(|saving| applied.was_applied(&saving)) => {
                    Outcome::failed(format!("The rules were changed, but not saved: {error}")).with_changes(changes)
                }
                Err(error) => Outcome::failed(format!("{failed}\n{error}")),
            })
        })
    }

    fn doing<'a>(&self, chain: &ChainName, operation: Operation) -> Proposal<'a> {
        self.changing([ChangeChain { chain: chain.clone(), operation }])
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
    Ok(proposal.about(&chain))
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
    Ok(proposal.about(&chain))
}

/// Whether a chain has a rule, after what the earlier states of a dry run would have done.
fn presence(state: Observer<'_>, placed: &PlacedRule) -> CallResult<Presence> {
    let PlacedRule { chain, rule } = placed;
    let in_kernel = match state.awaits_program(chain.family.program()) {
        true => Presence::Absent,
        false => chain.look_for(state.view, rule)?,
    };
    let Some(ruleset) = state.simulated(&chain.family).flatten() else { return Ok(in_kernel) };
    let simulated = chain.in_ruleset(&ruleset)?.unwrap_or_default();
    if simulated.rules.iter().any(|other| other.resembles(rule)) {
        return Ok(Presence::Present);
    }
    let target = ChainName { name: rule.target().unwrap_or_default(), ..chain.clone() };
    let has_target = target.in_ruleset(&ruleset)?.is_some();
    let is_live_chain =
        || chain.family.live(state.view).is_ok_and(|live| live.chain(&target.table, &target.name).is_some());
    let is_gone = simulated.was_emptied
        || simulated.rules.is_empty()
        || simulated.removed.iter().any(|other| other.resembles(rule));
    Ok(match in_kernel {
        Presence::Present | Presence::Absent if !has_target && is_live_chain() => {
            Presence::LacksTarget(CallError::failed(target.missing()))
        }
        Presence::Present if is_gone => Presence::Absent,
        Presence::LacksTarget(_) if has_target => Presence::Absent,
        other => other,
    })
}

/// `position` is `None` for the end of the chain.
fn add_rule<'a>(state: Observer<'a>, placed: &PlacedRule, position: Option<i64>, report: &Report) -> Planned<'a> {
    let PlacedRule { chain, rule } = placed;
    if rule.0.is_empty() {
        return fail("Error: Rule needs to be specified");
    }
    let proposal = state.propose(|state| {
        let mut obstacles = match presence(state, placed)? {
            Presence::Present => return report.at_rest(state),
            Presence::Absent => Vec::new(),
            Presence::LacksTarget(error) | Presence::Invalid(error) => vec![error.to_string()],
        };
        let current = chain.in_ruleset(&*chain.family.current(state)?)?;
        obstacles.extend(current.is_none().then(|| chain.missing()));
        let length = current.map_or(0, |current| current.rules.len());
        let operation = match position.map(|position| place_of(position, length)).transpose()? {
            Some(place) => {
                obstacles.extend((place > length + 1).then(|| format!("The chain has only {length} rules")));
                Operation::Insert(place, rule.clone())
            }
            None => Operation::Append(rule.clone()),
        };
        Ok(report.doing(chain, operation).expect_failure(obstacles))
    });
    Ok(proposal.about(placed))
}

/// The command line that Salt's comments show.
fn shown(state: Observer<'_>, placed: &PlacedRule, operation: &str, position: Option<String>) -> String {
    let PlacedRule { chain, rule } = placed;
    let start = chain.family.shown_command(state.view, &chain.table);
    format!("{start} {operation} {} {} {rule}", chain.name, position.unwrap_or_default()).trim_end().to_owned()
}

fn rule_was_set(name: &str, family: Family, command: &str, save: Option<&SaveRules>) -> String {
    match save {
        Some(save) => format!("Set and saved iptables rule {name} for {family}\n{command}\n{}", save.report()),
        None => format!("Set iptables rule for {name} to: {command} for {family}"),
    }
}

fn append(state: Observer<'_>, args: Append) -> Planned<'_> {
    let Append { name, family, .. } = args;
    let placed = PlacedRule { chain: ChainName::new(family, args.table, args.chain), rule: build(args.options.0)? };
    let command = shown(state, &placed, "-A", args.position);
    let save = args.save.action(state.minion, family)?;
    let report = Report {
        unchanged: format!("iptables rule for {name} already set ({command}) for {family}"),
        pending: format!("iptables rule for {name} needs to be set ({command}) for {family}"),
        done: rule_was_set(&name, family, &command, save.as_ref()),
        failed: format!("Failed to set iptables rule for {name}.\nAttempted rule was {command} for {family}"),
        name,
        save,
    };
    add_rule(state, &placed, None, &report)
}

fn insert(state: Observer<'_>, args: Insert) -> Planned<'_> {
    let Insert { name, family, .. } = args;
    let placed = PlacedRule { chain: ChainName::new(family, args.table, args.chain), rule: build(args.options.0)? };
    let command = shown(state, &placed, "-I", Some(args.position.to_string()));
    let save = args.save.action(state.minion, family)?;
    let report = Report {
        unchanged: format!("iptables rule for {name} already set for {family} ({command})"),
        pending: format!("iptables rule for {name} needs to be set for {family} ({command})"),
        done: rule_was_set(&name, family, &command, save.as_ref()),
        failed: format!("Failed to set iptables rule for {name}.\nAttempted rule was {command}"),
        name,
        save,
    };
    add_rule(state, &placed, Some(args.position), &report)
}

fn delete(state: Observer<'_>, args: Delete) -> Planned<'_> {
    let Delete { name, family, .. } = args;
    let placed = PlacedRule { chain: ChainName::new(family, args.table, args.chain), rule: build(args.options.0)? };
    let command = shown(state, &placed, "-D", args.position.as_ref().map(Value::to_string));
    let save = args.save.action(state.minion, family)?;
    let report = Report {
        unchanged: format!("iptables rule for {name} already absent for {family} ({command})"),
        pending: format!("iptables rule for {name} needs to be deleted for {family} ({command})"),
        done: match &save {
            Some(save) => format!("Deleted and saved iptables rule {name} for {family}\n{command}\n{}", save.report()),
            None => format!("Delete iptables rule for {name} {command}"),
        },
        failed: format!("Failed to delete iptables rule for {name}.\nAttempted rule was {command}"),
        name,
        save,
    };
    let chain = &placed.chain;
    if !placed.rule.0.is_empty() {
        let proposal = state.propose(|state| match presence(state, &placed)? {
            Presence::Present => Ok(report.doing(chain, Operation::Delete(placed.rule.clone()))),
            Presence::Absent | Presence::LacksTarget(_) => report.at_rest(state),
            Presence::Invalid(error) => Err(error),
        });
        return Ok(proposal.about(&placed));
    }
    let Some(Ok(place @ 1..)) = args.position.map(usize::from_value) else {
        return fail("iptables.delete needs a rule, or a position from 1 up");
    };
    let proposal = state.propose(|state| match chain.in_ruleset(&*family.current(state)?)? {
        Some(current) if place <= current.rules.len() => Ok(report.doing(chain, Operation::DeleteAt(place))),
        _ => report.at_rest(state),
    });
    Ok(proposal.about(chain))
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
    Ok(proposal.about(&chain))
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
    Ok(proposal.about_all([if only.is_empty() { whole_table } else { named(&only).id() }]))
}
