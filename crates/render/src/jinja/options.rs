//! The settings of `jinja_env`, `jinja_sls_env` and a file's own `#jinja2:` line.

use std::borrow::Cow;

use minijinja::syntax::SyntaxConfig;
use natron_inputs::Inputs;
use natron_model::{Diagnostic, Scope};
use natron_value::{Map, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    block: [Cow<'static, str>; 2],
    variable: [Cow<'static, str>; 2],
    comment: [Cow<'static, str>; 2],
    line_statement_prefix: Cow<'static, str>,
    line_comment_prefix: Cow<'static, str>,
    trim_blocks: bool,
    lstrip_blocks: bool,
    keep_trailing_newline: bool,
    pub newline_sequence: Cow<'static, str>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            block: ["{%".into(), "%}".into()],
            variable: ["{{".into(), "}}".into()],
            comment: ["{#".into(), "#}".into()],
            line_statement_prefix: "".into(),
            line_comment_prefix: "".into(),
            trim_blocks: false,
            lstrip_blocks: false,
            keep_trailing_newline: false,
            newline_sequence: "\n".into(),
        }
    }
}

impl Options {
    pub fn configured(inputs: &Inputs, is_sls: bool) -> Result<Options, Diagnostic> {
        let mut options = Options::default();
        if let Some(Value::Map(settings)) = inputs.get(Scope::Opts, if is_sls { "jinja_sls_env" } else { "jinja_env" })
        {
            options.set(inputs, &settings)?;
        }
        let is_on = |key| inputs.get(Scope::Opts, key).is_some_and(|value| value.is_truthy());
        options.trim_blocks |= is_on("jinja_trim_blocks");
        options.lstrip_blocks |= is_on("jinja_lstrip_blocks");
        Ok(options)
    }

    fn set(&mut self, inputs: &Inputs, settings: &Map) -> Result<(), Diagnostic> {
        for (key, value) in settings {
            let text = Cow::Owned(value.as_str().unwrap_or_default().to_owned());
            match key.to_string().to_lowercase().as_str() {
                "block_start_string" => self.block[0] = text,
                "block_end_string" => self.block[1] = text,
                "variable_start_string" => self.variable[0] = text,
                "variable_end_string" => self.variable[1] = text,
                "comment_start_string" => self.comment[0] = text,
                "comment_end_string" => self.comment[1] = text,
                "line_statement_prefix" => self.line_statement_prefix = text,
                "line_comment_prefix" => self.line_comment_prefix = text,
                "trim_blocks" => self.trim_blocks = value.is_truthy(),
                "lstrip_blocks" => self.lstrip_blocks = value.is_truthy(),
                "keep_trailing_newline" => self.keep_trailing_newline = value.is_truthy(),
                "newline_sequence" if text == "\n" || text == "\r\n" => self.newline_sequence = text,
                "newline_sequence" => {
                    return Err(Diagnostic::new(format!(
                        "Natron does not support the newline_sequence {}",
                        value.repr()
                    )));
                }
                unknown => {
                    crate::warn(inputs, &format!("the Jinja setting '{unknown}' is not known, and has no effect"))
                }
            }
        }
        Ok(())
    }

    /// Applies a `#jinja2: {...}` line that comes first or after a renderer's shebang. Returns its number.
    pub fn apply_header(&mut self, inputs: &Inputs, source: &str) -> Result<Option<u32>, Diagnostic> {
        let skipped = usize::from(crate::pipeline::shebang(source).is_some());
        let header = source.lines().nth(skipped).and_then(|line| line.strip_prefix("#jinja2:"));
        match header.map(natron_value::json::load) {
            Some(Ok(Value::Map(settings))) => self.set(inputs, &settings).map(|()| Some(skipped as u32 + 1)),
            _ => Ok(None),
        }
    }

    pub fn syntax(&self) -> Result<SyntaxConfig, minijinja::Error> {
        let Options { block, variable, comment, .. } = self.clone();
        let [block_start, block_end] = block;
        let [start, end] = variable;
        let [comment_start, comment_end] = comment;
        SyntaxConfig::builder()
            .block_delimiters(block_start, block_end)
            .variable_delimiters(start, end)
            .comment_delimiters(comment_start, comment_end)
            .line_statement_prefix(self.line_statement_prefix.clone())
            .line_comment_prefix(self.line_comment_prefix.clone())
            .trim_blocks(self.trim_blocks)
            .lstrip_blocks(self.lstrip_blocks)
            .keep_trailing_newline(self.keep_trailing_newline)
            .build()
    }

    /// Whether rendering `source` would give it back as it is.
    pub fn leaves_alone(&self, source: &str) -> bool {
        !["{{", "{%", "{#", "\r"].iter().any(|special| source.contains(special)) && *self == Options::default()
    }
}
