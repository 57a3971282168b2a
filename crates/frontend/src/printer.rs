//! Choosing an outputter, and writing what it gives.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use natron_config::Common;
use natron_value::Value;

use crate::output::{self, Form, Options, Outputter, Returns, StateOutput};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArguments {
    /// The outputter: nested, highstate, json, yaml, txt, raw, quiet, newline_values_only, grouped, csv, table,
    /// pprint or profile
    #[arg(long, visible_alias = "output", value_name = "NAME", value_parser = Outputter::from_name)]
    out: Option<Outputter>,

    /// The indentation of JSON and YAML. Below zero, each document is one line
    #[arg(long, visible_alias = "output-indent", value_name = "N", allow_negative_numbers = true)]
    out_indent: Option<i32>,

    /// Write the output to this file
    #[arg(long, visible_alias = "output-file", value_name = "FILE")]
    out_file: Option<PathBuf>,

    /// Add to the output file instead of replacing it
    #[arg(long, alias = "output-file-append")]
    out_file_append: bool,

    /// How to show each state: full, terse, mixed, changes or filter
    #[arg(long, alias = "state_output", value_name = "STYLE", value_parser = StateOutput::from_name)]
    state_output: Option<StateOutput>,

    /// Whether to show states that succeeded without changes
    #[arg(long, alias = "state_verbose", value_name = "BOOL", value_parser = clap::builder::BoolishValueParser::new())]
    state_verbose: Option<bool>,

    /// Use no colour, even on a terminal
    #[arg(long, alias = "no-colour")]
    no_color: bool,

    /// Use colour, even in a pipe
    #[arg(long, alias = "force-colour", conflicts_with = "no_color")]
    force_color: bool,
}

pub struct Printer {
    /// `None` leaves the choice to the data.
    outputter: Option<Outputter>,
    options: Options,
    sink: Box<dyn Write>,
}

impl Printer {
    pub fn new(arguments: &OutputArguments, config: &Common) -> anyhow::Result<Printer> {
        let configured = config.output.as_deref().map(Outputter::from_name).transpose().map_err(anyhow::Error::msg)?;
        let state_output = StateOutput::from_name(&config.state_output).map_err(anyhow::Error::msg)?;
        let is_terminal = arguments.out_file.is_none() && io::stdout().is_terminal();
        let wants_color = is_terminal && !arguments.no_color && std::env::var_os("NO_COLOR").is_none();
        let listed = |key| {
            config.opts.get(key).map_or(Vec::new(), |results: &Value| {
                let lists = results.one_or_many().iter().map(Value::to_string).collect::<Vec<_>>().join(",");
                lists.split(',').map(|result| result.trim().to_owned()).collect()
            })
        };
        let options = Options {
            color: arguments.force_color || wants_color,
            indent: arguments.out_indent,
            state_output: arguments.state_output.unwrap_or(state_output),
            state_verbose: arguments.state_verbose.unwrap_or(config.state_verbose),
            state_output_terse: listed("state_output_terse"),
            state_output_exclude: listed("state_output_exclude"),
            failed: false,
            form: None,
        };
        let sink: Box<dyn Write> = match &arguments.out_file {
            Some(path) => {
                let file = if arguments.out_file_append { natron_fs::append(path) } else { natron_fs::create(path) };
                Box::new(file.with_context(|| format!("cannot write {}", path.display()))?)
            }
            None => Box::new(io::stdout()),
        };
        Ok(Printer { outputter: arguments.out.or(configured), options, sink })
    }

    /// Shows returns in the function's readable form, if it has one and the user chose no outputter.
    pub fn expect(&mut self, form: Option<Form>) {
        self.options.form = form;
    }

    pub fn hide_unchanged_states(&mut self) {
        self.options.state_verbose = false;
    }

    /// Prints no returns, whatever outputter was chosen.
    pub fn silence(&mut self) {
        self.outputter = Some(Outputter::Quiet);
    }

    /// Drops all that is printed from now on.
    pub fn discard_all(&mut self) {
        self.sink = Box::new(io::sink());
    }

    /// The outputter that the user chose, if any.
    pub fn chosen(&self) -> Option<Outputter> {
        self.outputter
    }

    /// Whether printing minions one by one gives the same text as printing them together.
    pub fn prints_minions_apart(&self) -> bool {
        use Outputter::{Highstate, Nested, Quiet, Txt};
        matches!(self.outputter, None | Some(Nested | Highstate | Txt | Quiet))
    }

    pub fn print(&mut self, data: &Value, is_state_run: bool, failed: bool) -> anyhow::Result<()> {
        self.options.failed = failed;
        self.write(&output::format(self.outputter_for(is_state_run), data, &self.options))
    }

    pub fn print_returns(&mut self, returns: &Returns, is_state_run: bool, failed: bool) -> anyhow::Result<()> {
        self.options.failed = failed;
        self.write(&output::format_returns(self.outputter_for(is_state_run), returns, &self.options))
    }

    pub fn outputter_for(&self, is_state_run: bool) -> Outputter {
        self.outputter.unwrap_or(match self.options.form {
            Some(_) => Outputter::Readable,
            None if is_state_run => Outputter::Highstate,
            None => Outputter::Nested,
        })
    }

    /// Wraps `text` in an ANSI style, if colour is on.
    pub fn paint(&self, style: &str, text: &str) -> String {
        if self.options.color { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_owned() }
    }

    /// A closed pipe is not an error: the job goes on, and the exit code is still its own.
    pub fn write(&mut self, text: &str) -> anyhow::Result<()> {
        match self.sink.write_all(text.as_bytes()).and_then(|()| self.sink.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
            _ => Ok(()),
        }
    }
}
