//! The outputters: from returned data to the text that the operator reads.
//!
//! The data may come from a hostile minion, so it can have any shape, and none of its control
//! characters may reach the terminal.

mod grouped;
mod highstate;
mod nested;
mod page;
mod pprint;
mod profile;
mod readable;
mod rows;
mod simple;
mod table;
#[cfg(test)]
mod tests;

use natron_model::Return;
use natron_value::{Map, Value};

use self::rows::Rows;

pub use highstate::StateOutput;
pub use page::printable;
pub use readable::Form;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outputter {
    #[default]
    Nested,
    Highstate,
    Json,
    Yaml,
    Txt,
    Raw,
    Quiet,
    NewlineValuesOnly,
    Grouped,
    Csv,
    Table,
    Pprint,
    Profile,
    /// The function's own [`Form`]. It has no name, since it is the default wherever there is one.
    Readable,
}

impl Outputter {
    const NAMES: [(&str, Outputter); 13] = [
        ("nested", Outputter::Nested),
        ("highstate", Outputter::Highstate),
        ("json", Outputter::Json),
        ("yaml", Outputter::Yaml),
        ("txt", Outputter::Txt),
        ("raw", Outputter::Raw),
        ("quiet", Outputter::Quiet),
        ("newline_values_only", Outputter::NewlineValuesOnly),
        ("grouped", Outputter::Grouped),
        ("csv", Outputter::Csv),
        ("table", Outputter::Table),
        ("pprint", Outputter::Pprint),
        ("profile", Outputter::Profile),
    ];

    pub fn from_name(name: &str) -> Result<Outputter, String> {
        let found = Outputter::NAMES.into_iter().find(|(known, _)| *known == name);
        found.map(|(_, outputter)| outputter).ok_or_else(|| {
            let known = Outputter::NAMES.map(|(name, _)| name).join(", ");
            format!("the outputter '{name}' is not supported; use one of {known}")
        })
    }

    /// Whether it sets minions side by side, and so must be given all the returns at once.
    pub fn needs_all_returns(self) -> bool {
        matches!(self, Outputter::Grouped | Outputter::Csv | Outputter::Table)
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    pub color: bool,
    /// `--out-indent`, for JSON and YAML. Below zero, the data is not laid out in lines.
    pub indent: Option<i32>,
    pub state_output: StateOutput,
    /// Whether to list the states that succeeded without changes.
    pub state_verbose: bool,
    /// The results (`True`, `False`, `None`) that the `filter` state output puts on one line.
    pub state_output_terse: Vec<String>,
    /// The results that the `filter` state output leaves out.
    pub state_output_exclude: Vec<String>,
    /// The function failed, so `nested` shows keys in red.
    pub failed: bool,
    /// The readable form of the function that was called, if it has one.
    pub form: Option<Form>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            color: false,
            indent: None,
            state_output: StateOutput::default(),
            state_verbose: true,
            state_output_terse: Vec::new(),
            state_output_exclude: Vec::new(),
            failed: false,
            form: None,
        }
    }
}

/// What each minion gave, by its id.
pub type Returns = [(Value, Return)];

/// The outputters that know a state run read its record. For the others it takes Salt's shape.
pub fn format_returns(outputter: Outputter, returns: &Returns, options: &Options) -> String {
    match outputter {
        Outputter::Highstate => with_line_end(highstate::runs(returns, options).into_text()),
        Outputter::Grouped => with_line_end(grouped::format(returns, options)),
        Outputter::Csv => table::csv(&Rows::by_minion(returns)),
        Outputter::Table => with_line_end(table::framed(&Rows::by_minion(returns), options)),
        Outputter::Profile => profile::format(returns, options),
        Outputter::Quiet => String::new(),
        _ => {
            let data: Map = returns.iter().map(|(id, value)| (id, value.to_value())).collect();
            format(outputter, &data.into(), options)
        }
    }
}

fn as_returns(data: &Map) -> Vec<(Value, Return)> {
    data.iter().map(|(id, value)| (id.clone(), Return::Data(value.clone()))).collect()
}

/// The returns by minion that a runner's data holds for the `highstate` outputter. An orchestration wraps its own.
pub fn runs_within(data: &Value) -> Option<&Map> {
    let is_wrapped = data.get("outputter").and_then(Value::as_str) == Some("highstate");
    data.get("data").filter(|_| is_wrapped).unwrap_or(data).as_map()
}

/// `data` is usually `{minion id: return}`. The text ends in a newline unless it is empty.
pub fn format(outputter: Outputter, data: &Value, options: &Options) -> String {
    let rows = options.form.and_then(|form| form.rows(data)).unwrap_or(data);
    let text = match outputter {
        Outputter::Nested => nested::format(data, options),
        Outputter::Highstate | Outputter::Profile => match runs_within(data) {
            Some(returns) => return format_returns(outputter, &as_returns(returns), options),
            None => nested::format(data, options),
        },
        Outputter::Json => simple::json(data, options.indent),
        Outputter::Yaml => simple::yaml(data, options.indent),
        Outputter::Pprint => pprint::format(data, options.indent),
        Outputter::Txt => simple::txt(data),
        Outputter::Raw => printable(&data.to_string()).into_owned(),
        Outputter::Quiet => String::new(),
        Outputter::NewlineValuesOnly => simple::values_only(data),
        Outputter::Grouped => match data.as_map() {
            Some(returns) => return format_returns(outputter, &as_returns(returns), options),
            None => nested::format(data, options),
        },
        Outputter::Csv | Outputter::Table if rows.as_list().is_some_and(<[Value]>::is_empty) => String::new(),
        Outputter::Csv => return table::csv(&Rows::new(rows)),
        Outputter::Table => table::framed(&Rows::new(rows), options),
        Outputter::Readable => readable::format(data, options),
    };
    with_line_end(text)
}

fn with_line_end(mut text: String) -> String {
    text.truncate(text.trim_end().len());
    if !text.is_empty() {
        text.push('\n');
    }
    text
}
