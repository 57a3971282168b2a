//! The report of a state run.

use natron_model::{StateResult, Verdict};
use natron_value::{Value, map};

use super::page::{Color, Page};
use super::{Options, Returns, as_returns, nested};

/// The column where the values of a state's report begin.
const MARGIN: &str = "              ";

/// `--state-output`: which states get a full report, and which one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StateOutput {
    detail: Detail,
    /// Shows a state's ID in place of its name.
    by_id: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Detail {
    #[default]
    Full,
    Terse,
    Mixed,
    Changes,
    Filter,
}

impl StateOutput {
    pub fn from_name(name: &str) -> Result<StateOutput, String> {
        let lower = name.to_lowercase();
        let stem = lower.strip_suffix("_id");
        let detail = match stem.unwrap_or(&lower) {
            "full" => Detail::Full,
            "terse" => Detail::Terse,
            "mixed" => Detail::Mixed,
            "changes" => Detail::Changes,
            "filter" => Detail::Filter,
            _ => {
                let known = "full, terse, mixed, changes or filter, each with or without _id";
                return Err(format!("the state output '{name}' is not supported; use {known}"));
            }
        };
        Ok(StateOutput { detail, by_id: stem.is_some() })
    }
}

pub fn runs(returns: &Returns, options: &Options) -> Page {
    let mut page = Page::new(options.color);
    for (id, value) in returns {
        match (value.states(), value.as_data().and_then(Value::as_list)) {
            (Some(states), _) => write_run(&mut page, &id.to_string(), &states, options),
            (_, Some(errors @ [_, ..])) if errors.iter().all(|error| error.as_str().is_some()) => {
                write_errors(&mut page, &id.to_string(), errors);
            }
            _ => nested::write(&mut page, &map! { id => value.to_value() }.into(), 0, options.failed),
        }
    }
    page
}

fn write_errors(page: &mut Page, minion: &str, errors: &[Value]) {
    page.paint(Color::LightRed, &format!("{minion}:")).end_line();
    page.indent(4).paint(Color::LightRed, "Data failed to compile:").end_line();
    for error in errors {
        page.paint(Color::LightRed, &format!("----------\n    {error}")).end_line();
    }
}

fn write_run(page: &mut Page, minion: &str, states: &[StateResult], options: &Options) {
    let any = |verdict| states.iter().find(|state| state.verdict == verdict);
    let worst = any(Verdict::Failed).or(any(Verdict::Pending));
    page.paint(worst.map_or(Color::Green, color), &format!("{minion}:")).end_line();
    write_states(page, states, options);
    if states.is_empty() {
        page.indent(4).paint(Color::Red, "There were no states to apply.").end_line();
    }
    write_summary(page, minion, states);
}

pub fn write_states(page: &mut Page, states: &[StateResult], options: &Options) {
    let StateOutput { detail, by_id } = options.state_output;
    let is_shown = |state: &&StateResult| options.state_verbose || !state.is_clean() || !state.warnings.is_empty();
    for state in states.iter().filter(is_shown) {
        let is_among = |results: &[String]| results.contains(&Value::from(state.verdict).to_string());
        let is_terse = match detail {
            Detail::Full => false,
            Detail::Terse => true,
            Detail::Mixed => state.verdict != Verdict::Failed,
            Detail::Changes => state.is_clean(),
            Detail::Filter => is_among(&options.state_output_terse),
        };
        let listed_name = state.listed_name();
        let name = if by_id { &state.id } else { &*listed_name };
        if is_terse {
            write_terse(page, state, name);
        } else if detail != Detail::Filter || !is_among(&options.state_output_exclude) {
            write_full(page, state, name, options);
        }
    }
}

fn color(state: &StateResult) -> Color {
    match state.verdict {
        Verdict::Failed => Color::Red,
        Verdict::Pending => Color::LightYellow,
        Verdict::Succeeded if state.has_changes() => Color::Cyan,
        Verdict::Succeeded => Color::Green,
    }
}

fn write_terse(page: &mut Page, state: &StateResult, name: &str) {
    let result = match state.verdict {
        Verdict::Failed => "Failed",
        Verdict::Pending => "Differs",
        Verdict::Succeeded if state.has_changes() => "Changed",
        Verdict::Succeeded => "Clean",
    };
    let mut line = format!(" Name: {name} - Function: {}.{} - Result: {result}", state.module, state.function);
    if let Some((started, duration)) = timing(state) {
        line.push_str(&format!(" - Started: {started} - Duration: {duration}"));
    }
    page.indent(1).paint(color(state), &line).end_line();
    write_warnings(page, state);
}

fn write_full(page: &mut Page, state: &StateResult, name: &str, options: &Options) {
    let color = color(state);
    page.paint(color, "----------").end_line();
    let mut field = |label: &str, text: &str| page.indent(4).paint(color, &format!("{label:>8}: {text}")).end_line();
    field("ID", &state.id);
    field("Function", &state.full_function());
    if name != state.id {
        field("Name", name);
    }
    field("Result", &Value::from(state.verdict).to_string());
    field("Comment", &state.comment.trim().replace('\n', &format!("\n{MARGIN}")));
    if !state.irreversible.is_empty() {
        field("Undo", &format!("not possible: {}", state.irreversible.join("; ")));
    }
    if let Some((started, duration)) = timing(state) {
        field("Started", &started);
        field("Duration", &duration);
    }

    page.start(color).plain("     Changes:   ");
    if state.has_changes() {
        page.end_line();
        let changes = state.extra.get("changes").cloned().unwrap_or_else(|| state.changes.clone().into());
        let holds_runs = changes.get("out").and_then(Value::as_str) == Some("highstate");
        match changes.get("ret").and_then(Value::as_map).filter(|_| holds_runs) {
            Some(returns) => page.embed(MARGIN.len(), &runs(&as_returns(returns), options)),
            None => nested::write(page, &changes, MARGIN.len(), false),
        }
        page.trim_end();
    }
    page.reset().end_line();
    write_warnings(page, state);
}

/// When the state started and how long it took, as they are shown.
fn timing(state: &StateResult) -> Option<(String, String)> {
    let duration = state.duration_ms().map(|duration| format!("{duration} ms"));
    Some((state.start_time()?, duration.unwrap_or_default()))
}

fn write_warnings(page: &mut Page, state: &StateResult) {
    if !state.warnings.is_empty() {
        let layout = textwrap::Options::new(80).initial_indent(MARGIN).subsequent_indent(MARGIN);
        let wrapped = textwrap::fill(&state.warnings.join(" ").replace('\n', " "), layout);
        page.indent(3).paint(Color::LightRed, &format!(" Warnings: {}", wrapped.trim_start())).end_line();
    }
}

fn write_summary(page: &mut Page, minion: &str, states: &[StateResult]) {
    let count = |test: &dyn Fn(&StateResult) -> bool| states.iter().filter(|state| test(state)).count();
    let [succeeded, failed, pending] =
        [Verdict::Succeeded, Verdict::Failed, Verdict::Pending].map(|verdict| count(&|state| state.verdict == verdict));
    let changed = count(&|state| state.has_changes());
    let warned = count(&|state| !state.warnings.is_empty());

    let digits = succeeded.max(failed).max(pending).max(warned).checked_ilog10().map_or(0, |log| log as usize + 1);
    let width = "Succeeded: ".len() + digits;
    let rule = "-".repeat(width);
    let counted = |label: &str, count: usize| format!("{label}: {count:>0$}", width - label.len() - 2);

    page.paint(Color::Cyan, &format!("\nSummary for {minion}\n{rule}")).end_line();
    page.paint(Color::Green, &counted("Succeeded", succeeded + pending));
    let notes = [(Color::LightYellow, "unchanged", pending), (Color::Green, "changed", changed)];
    for (index, (color, label, count)) in notes.into_iter().filter(|(.., count)| *count > 0).enumerate() {
        page.plain(if index == 0 { " (" } else { ", " }).paint(color, &format!("{label}={count}"));
    }
    page.plain(if pending + changed > 0 { ")" } else { "" }).end_line();
    page.paint(if failed > 0 { Color::Red } else { Color::Cyan }, &counted("Failed", failed)).end_line();
    if warned > 0 {
        page.paint(Color::LightRed, &counted("Warnings", warned)).end_line();
    }
    page.paint(Color::Cyan, &format!("{rule}\nTotal states run: {:>1$}", states.len(), width - 7)).end_line();

    let milliseconds = run_time(states);
    let (time, unit) = if milliseconds > 999.0 { (milliseconds / 1000.0, "s") } else { (milliseconds, "ms") };
    page.paint(Color::Cyan, &format!("Total run time: {time:>0$.3} {unit}", width - 5)).end_line();
}

/// In milliseconds. Of the states that ran in parallel only the longest counts.
fn run_time(states: &[StateResult]) -> f64 {
    let mut in_turn = 0.0;
    let mut in_parallel = 0.0f64;
    for state in states {
        let duration = state.duration_ms().and_then(|duration| duration.as_number()).unwrap_or_default();
        if state.extra.get("__parallel__").is_none_or(Value::is_null) {
            in_turn += duration
        } else {
            in_parallel = in_parallel.max(duration)
        }
    }
    in_turn + in_parallel
}
