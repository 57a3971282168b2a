//! `state.plan` and `state.why`.

use natron_model::plan::{OrderedChunk, Reason, Relation, RunOrder, StepName, Wait, Why, WhyOrder, WhyState};
use natron_value::Origin;

use super::columns::{Columns, shortened};
use crate::output::page::{Color, Page};

const WIDEST_NAME: usize = 48;
const MOST_RANGES: usize = 6;
/// Of the steps around a state. `--out=json` has them all.
const MOST_LISTED: usize = 20;

pub fn write_plan(page: &mut Page, plan: &RunOrder) {
    if plan.steps.is_empty() {
        return page.plain("No states would run.").end_line();
    }
    let groups: Vec<String> = plan.groups.iter().map(|group| group_label(plan, group)).collect();
    let width = plan.steps.len().to_string().len();
    let mut lines = Columns::default();
    let header = [&format!("{:>width$}", "#"), "ID", "FUNCTION", "NAME", "DEFINED AT", "WAITS FOR"];
    lines.row(None, header.map(str::to_owned));
    for step in &plan.steps {
        let number = format!("{:>width$}", step.number);
        let name = own_name(&step.id, &step.name);
        let id = shortened(&step.id, WIDEST_NAME);
        lines.row(None, [number, id, step.function.clone(), name, place(&step.place), waits(step, &groups)]);
    }
    lines.write(page, 0);
}

fn waits(step: &OrderedChunk, groups: &[String]) -> String {
    let mut parts: Vec<String> = Vec::new();
    for run in step.requisites.chunk_by(|a, b| (&a.requisite, a.relation) == (&b.requisite, b.relation)) {
        let targets = run.iter().filter_map(|tie| groups.get(tie.group)).filter(|label| !label.is_empty());
        let targets = targets.map(String::as_str).collect::<Vec<_>>().join(", ");
        let dry_run = if run[0].relation == Relation::Previews { "a dry run of " } else { "" };
        parts.extend((!targets.is_empty()).then(|| format!("{}: {dry_run}{targets}", run[0].requisite)));
    }
    parts.extend(step.order.as_ref().map(|order| format!("order: {}", order.value)));
    parts.join("; ")
}

/// One step by its ID, and several by their numbers.
fn group_label(plan: &RunOrder, numbers: &[usize]) -> String {
    if let [only] = numbers
        && let Some(step) = plan.steps.get(only.wrapping_sub(1))
    {
        return format!("#{only} {}", shortened(&step.id, WIDEST_NAME));
    }
    let runs: Vec<_> = numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b)).collect();
    let range = |run: &&[usize]| match run {
        [first, .., last] => format!("#{first}-{last}"),
        _ => format!("#{}", run[0]),
    };
    let shown = runs.iter().take(MOST_RANGES).map(range).collect::<Vec<_>>().join(", ");
    match runs.iter().skip(MOST_RANGES).map(|run| run.len()).sum() {
        0_usize => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// A name that only repeats the ID is left out.
fn own_name(id: &str, name: &str) -> String {
    if name == id { String::new() } else { shortened(name, WIDEST_NAME) }
}

fn place(place: &Option<Origin>) -> String {
    place.as_ref().map(Origin::to_string).unwrap_or_default()
}

fn label(step: &StepName) -> String {
    format!("#{} {}", step.number, shortened(&step.id, WIDEST_NAME))
}

pub fn write_why(page: &mut Page, why: &Why) {
    match why {
        Why::State(state) => write_state(page, state),
        Why::Order(order) => write_order(page, order),
    }
}

fn write_state(page: &mut Page, why: &WhyState) {
    let Some(first) = why.steps.first() else { return };
    for step in why.steps.iter().take(MOST_LISTED) {
        let call = format!("{} {}", step.function, own_name(&step.id, &step.name));
        page.plain(&format!("{} is step {} of {}: {}", step.id, step.number, why.total_steps, call.trim_end()));
        page.end_line();
    }
    if why.steps.len() > MOST_LISTED {
        page.plain(&format!("and {} more", why.steps.len() - MOST_LISTED)).end_line();
    }
    let mut lines = Columns::default();
    let mut add = |what: &str, rows: Vec<[String; 2]>| {
        let more = rows.len().checked_sub(MOST_LISTED).filter(|more| *more > 0);
        let more = more.map(|more| [format!("and {more} more"), String::new()]);
        for (at, [text, place]) in rows.into_iter().take(MOST_LISTED).chain(more).enumerate() {
            lines.row(Color::Cyan, [if at == 0 { what } else { "" }.to_owned(), text, place]);
        }
    };
    add(
        "defined in",
        vec![[why.sls.as_ref().map_or("the call".into(), |sls| format!("SLS {sls}")), place(&first.place)]],
    );
    let includes = why.route.included_from.iter().map(|place| ["an include".to_owned(), place.to_string()]);
    let start = match &why.route.top {
        Some(top) => [format!("top match '{}'", top.target), place(&top.place)],
        None => ["the SLS that you named".to_owned(), String::new()],
    };
    add("brought in by", includes.chain([start]).collect());
    add("extended with", why.extended_by.iter().map(|it| [extension(&it.arguments), place(&it.place)]).collect());
    add("order", first.order.iter().map(|order| [order.value.to_string(), order.place.to_string()]).collect());
    let related = |waits: &[Wait], relation, end: fn(&Wait) -> &StepName| {
        let waits = waits.iter().filter(|wait| wait.relation == relation);
        waits.map(|wait| [format!("{} ({})", label(end(wait)), wait.requisite), place(&wait.place)]).collect()
    };
    add("waits for", related(&why.waits_for, Relation::Waits, |wait| &wait.target));
    add("listens to", related(&why.waits_for, Relation::Listens, |wait| &wait.target));
    add("needed by", related(&why.needed_by, Relation::Waits, |wait| &wait.step));
    add("heard by", related(&why.needed_by, Relation::Listens, |wait| &wait.step));
    add("runs after", why.previous.iter().map(|step| [label(step), place(&step.place)]).collect());
    add("runs before", why.next.iter().map(|step| [label(step), place(&step.place)]).collect());
    lines.write(page, 2);
}

fn extension(arguments: &[String]) -> String {
    if arguments.is_empty() { "a function".to_owned() } else { arguments.join(", ") }
}

fn write_order(page: &mut Page, WhyOrder { first, second, reason, chain }: &WhyOrder) {
    let because = match reason {
        Reason::Requisites => ", because of requisites:",
        Reason::Definition => ". No requisite ties them: only definition order separates them.",
        Reason::Order => ". No requisite ties them: only 'order' separates them.",
        Reason::Name => ". No requisite ties them and their order is equal, so they go by module and name.",
        Reason::OtherRequisites => ". No requisite ties them, but other requisites move them out of turn:",
    };
    page.plain(&format!("{} runs before {}{because}", label(first), label(second))).end_line();
    let mut lines = Columns::default();
    for wait in chain {
        let verb = if wait.relation == Relation::Previews { "waits for a dry run of" } else { "waits for" };
        let cells = [label(&wait.step), verb.into(), label(&wait.target), wait.requisite.clone(), place(&wait.place)];
        lines.row(None, cells);
    }
    for step in [first, second].into_iter().filter(|_| chain.is_empty()) {
        match &step.order {
            Some(order) => lines.row(None, [label(step), format!("order: {}", order.value), order.place.to_string()]),
            None => lines.row(None, [label(step), String::new(), place(&step.place)]),
        }
    }
    lines.write(page, 2);
}
