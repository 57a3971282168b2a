//! Readable forms: text that the client makes from a function's typed return.
//!
//! A function returns a type of `natron_model` through `to_data`, so history and `--out=json` hold plain data. To give
//! it a form, write a `fn(&mut Page, &ItsType)` and add a line to [`FORMS`]. A return of another shape, such as an
//! error, is shown as `nested` shows it.

mod check;
mod columns;
mod fleet_diff;
mod graph;
mod history;
mod plan;
mod provenance;

use natron_model::from_data;
use natron_value::Value;

use super::page::{Color, Page};
use super::{Options, nested};

const FORMS: &[Form] = &[
    Form::new("pillar.explain", Layout::UnderMinion, |page, data| typed(page, data, provenance::write)),
    Form::new("grains.explain", Layout::UnderMinion, |page, data| typed(page, data, provenance::write)),
    Form::new("config.explain", Layout::UnderMinion, |page, data| typed(page, data, provenance::write)),
    Form::new("state.plan", Layout::UnderMinion, |page, data| typed(page, data, plan::write_plan)),
    Form::new("state.why", Layout::UnderMinion, |page, data| typed(page, data, plan::write_why)),
    Form::new("state.graph", Layout::Source, |page, data| typed(page, data, graph::write)),
    Form::new("state.check", Layout::UnderMinion, |page, data| typed(page, data, check::write_for_machine)),
    Form::new("state.drift", Layout::UnderMinion, |page, data| typed(page, data, history::write_drift)),
    Form::new("state.owner", Layout::UnderMinion, |page, data| {
        typed(page, data, |page, owners: &Vec<_>| history::write_owners(page, owners))
    }),
    Form::new("fleet.status", Layout::Runner, |page, data| typed(page, data, history::write_status)),
    Form::new("history.changes", Layout::Runner, |page, data| typed(page, data, history::write_changes)),
    Form::new("history.drift", Layout::Runner, |page, data| typed(page, data, history::write_intervals)),
    Form::new("fleet.check", Layout::Runner, |page, data| typed(page, data, check::write_for_fleet)),
    Form::new("fleet.diff", Layout::Runner, |page, data| typed(page, data, fleet_diff::write)),
];

#[derive(Clone, Copy, Debug)]
pub struct Form {
    function: &'static str,
    layout: Layout,
    /// `None`, with nothing written, if the data does not fit.
    write: fn(&mut Page, &Value) -> Option<()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Layout {
    /// A minion's function: indented, under the minion's id.
    UnderMinion,
    /// A minion's function whose text is for another program: the id is only a `//` comment.
    Source,
    /// A function of `natron-run`.
    Runner,
}

impl Form {
    const fn new(function: &'static str, layout: Layout, write: fn(&mut Page, &Value) -> Option<()>) -> Form {
        Form { function, layout, write }
    }

    pub fn of_function(function: &str) -> Option<Form> {
        FORMS.iter().copied().find(|form| form.function == function && form.layout != Layout::Runner)
    }

    pub fn of_runner(function: &str) -> Option<Form> {
        FORMS.iter().copied().find(|form| form.function == function && form.layout == Layout::Runner)
    }

    /// The part of a runner's report that makes the rows of a table. Its other keys are not minions.
    pub(super) fn rows(self, data: &Value) -> Option<&Value> {
        let is_list = |rows: &&Value| rows.as_list().is_some();
        let mut lists = ["problems", "groups", "entries", "minions"].into_iter().filter_map(|key| data.get(key));
        lists.find(is_list).filter(|_| self.layout == Layout::Runner)
    }

    /// Whether the data fitted.
    pub(super) fn write_indented(self, page: &mut Page, data: &Value) -> bool {
        self.text(page, data).map(|text| page.embed(4, &text)).is_some()
    }

    fn text(self, like: &Page, data: &Value) -> Option<Page> {
        let mut page = like.blank();
        (self.write)(&mut page, data).map(|()| page)
    }
}

/// Gives `write` the data as its type.
fn typed<T: serde::de::DeserializeOwned>(page: &mut Page, data: &Value, write: fn(&mut Page, &T)) -> Option<()> {
    from_data(data).map(|report| write(page, &report))
}

pub fn format(data: &Value, options: &Options) -> String {
    let mut page = Page::new(options.color);
    match (options.form, data) {
        (Some(form), _) if form.layout == Layout::Runner && (form.write)(&mut page, data).is_some() => {}
        (Some(form), Value::Map(returns)) if form.layout != Layout::Runner => {
            returns.iter().for_each(|(id, value)| write_return(&mut page, form, &id.to_string(), value, options));
        }
        _ => nested::write(&mut page, data, 0, options.failed),
    }
    page.into_text()
}

fn write_return(page: &mut Page, form: Form, id: &str, value: &Value, options: &Options) {
    let text = form.text(page, value);
    if let (Some(text), Layout::Source) = (&text, form.layout) {
        page.plain("// ").plain(id).end_line();
        return page.embed(0, text);
    }
    page.paint(if options.failed { Color::Red } else { Color::Cyan }, id).plain(":").end_line();
    match text {
        Some(text) => page.embed(4, &text),
        None => nested::write(page, value, 4, options.failed),
    }
}
