//! `iptables.append`, `insert` and `delete`.

use natron_engine::{Library, Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_model::{Arguments, CallError, CallResult, FromArgument, Keywords, ResourceId, arguments};
use natron_value::{Map, Value, map};

use super::actions::{ChangeChain, Operation, place_of};
use super::build::build;
use super::client::{ChainName, Family, Name, PlacedRule, Presence};
use super::report::Report;
use super::save::{Save, SaveRules};

pub fn register(library: &mut Library) {
    library.add_open(plan::<Append>).add_open(plan::<Insert>).add_open(plan::<Delete>);
}

arguments! {
    /// Adds a rule to the end of a chain, unless the chain has it.
    struct Append for "iptables.append" {
        /// A name for the report. It is no part of the rule.
        name: String,
        /// The chain's table.
        table: Name = "filter",
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
        /// The chain. It is needed unless there are `rules`.
        chain: Option<Name>,
        /// Has no effect on the rule.
        position: Option<String>,
        /// Whether to save all rules to the system's usual file, or the path of another.
        save: Save = false,
        /// Several rules, each a mapping of this state's arguments. They take over only its `name` and `save`.
        rules: Option<Vec<Map>>,
        /// The rule: iptables' options without their dashes. A leading `!` or `not` negates a value.
        options: Keywords,
    }

    /// Inserts a rule into a chain, unless the chain has it anywhere.
    struct Insert for "iptables.insert" {
        /// A name for the report. It is no part of the rule.
        name: String,
        /// The chain's table.
        table: Name = "filter",
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
        /// The chain. It is needed unless there are `rules`.
        chain: Option<Name>,
        /// Where to put it: 1 is the top, and -1 is before the last rule. It is needed unless there are `rules`.
        position: Option<i64>,
        /// Whether to save all rules to the system's usual file, or the path of another.
        save: Save = false,
        /// Several rules, as for `iptables.append`.
        rules: Option<Vec<Map>>,
        /// The rule, as for `iptables.append`.
        options: Keywords,
    }

    /// Removes a rule from a chain.
    struct Delete for "iptables.delete" {
        /// A name for the report. It is no part of the rule.
        name: String,
        /// The chain's table.
        table: Name = "filter",
        /// `ipv4` or `ipv6`.
        family: Family = "ipv4",
        /// The chain. It is needed unless there are `rules`.
        chain: Option<Name>,
        /// If no rule is described, each run removes the one that stands here.
        position: Option<Value>,
        /// Whether to save all rules to the system's usual file, or the path of another.
        save: Save = false,
        /// Several rules, as for `iptables.append`.
        rules: Option<Vec<Map>>,
        /// The rule, as for `iptables.append`.
        options: Keywords,
    }
}

/// The arguments of one of the three states.
trait RuleArguments: Arguments {
    fn take_rules(&mut self) -> Option<Vec<Map>>;

    fn options(&self) -> &Map;

    fn request(self, state: Observer<'_>) -> CallResult<Request>;
}

/// What is to become of one rule.
struct Request {
    placed: PlacedRule,
    goal: Goal,
    report: Report,
}

#[derive(Clone, Copy)]
enum Goal {
    Append,
    Insert(i64),
    Delete,
    DeleteAt(usize),
}

/// What a request has to do.
struct Step {
    change: ChangeChain,
    /// Why iptables will refuse it.
    obstacles: Vec<String>,
}

fn plan<A: RuleArguments>(state: Observer<'_>, mut args: A) -> Planned<'_> {
    let Some(rules) = args.take_rules() else {
        let request = args.request(state)?;
        return Ok(state.propose(|state| propose_one(state, &request)).about_all([request.subject()]));
    };
    let placing =
        ["table", "family", "chain", "position"].into_iter().filter(|key| state.chunk.args.contains_key(*key));
    let options = args.options().keys().map(Value::to_string).filter(|key| !key.starts_with("__"));
    let idle: Vec<String> = placing.map(str::to_owned).chain(options).collect();
    let mut requests = Vec::new();
    for (index, rule) in rules.iter().enumerate() {
        let request = listed_request::<A>(state, rule);
        requests.push(request.or_else(|error| fail(format!("Item {} of 'rules': {error}", index + 1)))?);
    }
    let mut proposal = state.propose(|state| propose_several(state, &requests));
    for key in idle {
        proposal = proposal.warn(format!("'{key}' has no effect beside 'rules'. Each rule needs its own"));
    }
    Ok(proposal.about_all(requests.iter().map(Request::subject)))
}

fn listed_request<A: RuleArguments>(state: Observer<'_>, rule: &Map) -> CallResult<Request> {
    let save = state.chunk.args.get("save").cloned().unwrap_or(Value::Bool(false));
    let mut arguments = map! { "name" => &state.chunk.name, "save" => save };
    arguments.update(rule);
    let mut args = A::from_bound(A::SIGNATURE.bind(&[], &arguments)?)?;
    if args.take_rules().is_some() {
        return fail("It has 'rules' of its own");
    }
    args.request(state)
}

fn propose_one<'a>(state: Observer<'a>, request: &Request) -> CallResult<Proposal<'a>> {
    match request.step(state, &[])? {
        Some(step) => Ok(request.report.changing([step.change]).expect_failure(step.obstacles)),
        None => request.report.at_rest(state),
    }
}

/// The rules are changed in their order and saved once. A failure stops the rest, since a later rule may be safe only
/// after an earlier one.
fn propose_several<'a>(state: Observer<'a>, requests: &[Request]) -> CallResult<Proposal<'a>> {
    let mut changes = Vec::new();
    let mut obstacles = Vec::new();
    // Each request's words, and whether it has something to do.
    let mut reports = Vec::new();
    for request in requests {
        let step = request.step(state, &changes)?;
        reports.push((request.report.clone(), step.is_some()));
        if let Some(step) = step {
            changes.push(step.change);
            obstacles.extend(step.obstacles);
        }
    }
    let mut saves: Vec<SaveRules> = Vec::new();
    for save in requests.iter().filter_map(|request| request.report.save.as_ref()) {
        let is_outdated = changes.iter().any(|change| change.chain.family == save.family);
        if !saves.contains(save) && (is_outdated || save.is_needed(state)?) {
            saves.push(save.clone());
        }
    }

    let preview = |(report, is_due): &(Report, bool)| if *is_due { &report.pending } else { &report.unchanged }.clone();
    let mut lines: Vec<String> = reports.iter().map(preview).collect();
    if changes.is_empty() && saves.is_empty() {
        return Ok(Proposal::nothing(lines.join("\n")));
    }
    lines.extend(saves.iter().map(|save| format!("The rules need to be saved to {}", save.path.display())));
    let mut proposal = Proposal::pending(lines.join("\n"), Map::new());
    let mut tickets = changes.into_iter().map(|change| proposal.push(change)).collect::<Vec<_>>().into_iter();
    let saved: Vec<String> = saves.iter().map(|save| format!("Saved iptables rules\n{}", save.report())).collect();
    let proposal = proposal.then_all(saves).done_with(move |applied| {
        let mut lines = Vec::new();
        let mut names = Vec::new();
        let mut failure = None;
        for (report, is_due) in reports {
            let ticket = if is_due { tickets.next() } else { None };
            match ticket.map(|ticket| applied.output(ticket)) {
                None => lines.push(report.unchanged),
                Some(Ok(())) => {
                    lines.push(report.done);
                    names.push(report.name);
                }
                Some(Err(error)) => {
                    failure = Some(format!("{}\n{error}", report.failed));
                    break;
                }
            }
        }
        let failure = failure.or_else(|| applied.check().err().map(|error| format!("Saving failed: {error}")));
        if names.is_empty() {
            lines.extend(saved);
        }
        let changes = if names.is_empty() {
            Map::new()
        } else {
            map! { "locale" => names }
        };
        Ok(match failure {
            // The lines of the earlier rules would claim that they were saved.
            Some(failure) => Outcome::failed(failure).with_changes(changes),
            None => Outcome::changed(lines.join("\n"), changes),
        })
    });
    Ok(proposal.expect_failure(obstacles))
}

impl Request {
    fn subject(&self) -> ResourceId {
        match self.goal {
            Goal::DeleteAt(_) => self.placed.chain.id(),
            _ => self.placed.id(),
        }
    }

    /// `None` if there is nothing to do. `earlier` is what the same state does first.
    fn step(&self, state: Observer<'_>, earlier: &[ChangeChain]) -> CallResult<Option<Step>> {
        let PlacedRule { chain, rule } = &self.placed;
        let mut length_change = 0;
        for change in earlier.iter().filter(|change| change.chain == *chain) {
            match &change.operation {
                Operation::Append(same) | Operation::Insert(_, same) | Operation::Delete(same) if same == rule => {
                    return Ok(None);
                }
                Operation::Append(_) | Operation::Insert(..) => length_change += 1,
                _ => length_change -= 1,
            }
        }
        // `None` if there is no such chain.
        let length = || -> CallResult<Option<usize>> {
            let current = chain.in_ruleset(&*chain.family.current(state)?)?;
            Ok(current.map(|current| current.rules.len().saturating_add_signed(length_change)))
        };

        let mut obstacles = Vec::new();
        let operation = match self.goal {
            Goal::DeleteAt(place) if length()?.is_some_and(|length| place <= length) => Operation::DeleteAt(place),
            Goal::DeleteAt(_) => return Ok(None),
            Goal::Delete => match presence(state, &self.placed)? {
                Presence::Present => Operation::Delete(rule.clone()),
                Presence::Absent | Presence::LacksTarget(_) => return Ok(None),
                Presence::Invalid(error) => return Err(error),
            },
            Goal::Append | Goal::Insert(_) => {
                match presence(state, &self.placed)? {
                    Presence::Present => return Ok(None),
                    Presence::Absent => {}
                    Presence::LacksTarget(error) | Presence::Invalid(error) => obstacles.push(error.to_string()),
                }
                let length = length()?;
                obstacles.extend(length.is_none().then(|| chain.missing()));
                let length = length.unwrap_or_default();
                match self.goal {
                    Goal::Insert(position) => {
                        let place = place_of(position, length)?;
                        obstacles.extend((place > length + 1).then(|| format!("The chain has only {length} rules")));
                        Operation::Insert(place, rule.clone())
                    }
                    _ => Operation::Append(rule.clone()),
                }
            }
        };
        Ok(Some(Step { change: ChangeChain { chain: chain.clone(), operation }, obstacles }))
    }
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

fn placed_rule(family: Family, table: Name, chain: Option<Name>, options: Keywords) -> CallResult<PlacedRule> {
    let chain = chain.ok_or_else(|| CallError::arguments("Error: Chain needs to be specified"))?;
    Ok(PlacedRule { chain: ChainName::new(family, table, chain), rule: build(options.0)? })
}

fn require_rule(placed: &PlacedRule) -> CallResult<()> {
    if placed.rule.0.is_empty() { fail("Error: Rule needs to be specified") } else { Ok(()) }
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

impl RuleArguments for Append {
    fn take_rules(&mut self) -> Option<Vec<Map>> {
        self.rules.take()
    }

    fn options(&self) -> &Map {
        &self.options.0
    }

    fn request(self, state: Observer<'_>) -> CallResult<Request> {
        let Append { name, family, .. } = self;
        let placed = placed_rule(family, self.table, self.chain, self.options)?;
        require_rule(&placed)?;
        let command = shown(state, &placed, "-A", self.position);
        let save = self.save.action(state.minion, family)?;
        let report = Report {
            unchanged: format!("iptables rule for {name} already set ({command}) for {family}"),
            pending: format!("iptables rule for {name} needs to be set ({command}) for {family}"),
            done: rule_was_set(&name, family, &command, save.as_ref()),
            failed: format!("Failed to set iptables rule for {name}.\nAttempted rule was {command} for {family}"),
            name,
            save,
        };
        Ok(Request { placed, goal: Goal::Append, report })
    }
}

impl RuleArguments for Insert {
    fn take_rules(&mut self) -> Option<Vec<Map>> {
        self.rules.take()
    }

    fn options(&self) -> &Map {
        &self.options.0
    }

    fn request(self, state: Observer<'_>) -> CallResult<Request> {
        let Insert { name, family, .. } = self;
        let placed = placed_rule(family, self.table, self.chain, self.options)?;
        require_rule(&placed)?;
        let Some(position) = self.position else {
            return fail("Error: Position needs to be specified or use append (-A)");
        };
        let command = shown(state, &placed, "-I", Some(position.to_string()));
        let save = self.save.action(state.minion, family)?;
        let report = Report {
            unchanged: format!("iptables rule for {name} already set for {family} ({command})"),
            pending: format!("iptables rule for {name} needs to be set for {family} ({command})"),
            done: rule_was_set(&name, family, &command, save.as_ref()),
            failed: format!("Failed to set iptables rule for {name}.\nAttempted rule was {command}"),
            name,
            save,
        };
        Ok(Request { placed, goal: Goal::Insert(position), report })
    }
}

impl RuleArguments for Delete {
    fn take_rules(&mut self) -> Option<Vec<Map>> {
        self.rules.take()
    }

    fn options(&self) -> &Map {
        &self.options.0
    }

    fn request(self, state: Observer<'_>) -> CallResult<Request> {
        let Delete { name, family, .. } = self;
        let placed = placed_rule(family, self.table, self.chain, self.options)?;
        let command = shown(state, &placed, "-D", self.position.as_ref().map(Value::to_string));
        let goal = match self.position.map(usize::from_value) {
            _ if !placed.rule.0.is_empty() => Goal::Delete,
            Some(Ok(place @ 1..)) => Goal::DeleteAt(place),
            _ => return fail("iptables.delete needs a rule, or a position from 1 up"),
        };
        let save = self.save.action(state.minion, family)?;
        let done = match &save {
            Some(save) => format!("Deleted and saved iptables rule {name} for {family}\n{command}\n{}", save.report()),
            None => format!("Delete iptables rule for {name} {command}"),
        };
        let report = Report {
            unchanged: format!("iptables rule for {name} already absent for {family} ({command})"),
            pending: format!("iptables rule for {name} needs to be deleted for {family} ({command})"),
            done,
            failed: format!("Failed to delete iptables rule for {name}.\nAttempted rule was {command}"),
            name,
            save,
        };
        Ok(Request { placed, goal, report })
    }
}
